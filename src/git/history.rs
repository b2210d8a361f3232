//! Commits and their ancestry.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use gix::objs::{Kind, WriteTo};

use super::{Repo, from_gix_oid, to_gix_oid};
use crate::error::{Context, Error, Result};
use crate::model::ids::{CommitId, Oid, TreeId};
use crate::{process, text};

/// A parsed commit.
#[derive(Clone, Debug)]
pub(crate) struct Commit {
    /// The commit id.
    pub id: CommitId,
    /// The root tree id.
    pub tree: TreeId,
    /// The parent ids. The objects may be missing in a shallow clone.
    pub parents: Vec<CommitId>,
    /// The first line of the commit message.
    pub subject: String,
    /// The author's email address.
    pub author: String,
    /// The committer's email address.
    pub committer: String,
    /// The committer's time, in seconds since the Unix epoch.
    pub commit_time: i64,
}

/// Finds commits by tree in a history that is read on demand.
pub(crate) struct Ancestors<I> {
    unread: I,
    read_count: usize,
    commit_by_tree: HashMap<TreeId, CommitId>,
}

impl<I: Iterator<Item = Result<Commit>>> Ancestors<I> {
    pub(crate) fn new(commits: I) -> Self {
        Self { unread: commits, read_count: 0, commit_by_tree: HashMap::new() }
    }

    /// Returns a commit that has `tree`, reading at most `max_count` commits over all calls.
    pub(crate) fn find_commit(
        &mut self,
        tree: TreeId,
        max_count: usize,
    ) -> Result<Option<CommitId>> {
        while !self.commit_by_tree.contains_key(&tree) && self.read_count < max_count {
            let Some(commit) = self.unread.next().transpose()? else { break };
            self.commit_by_tree.insert(commit.tree, commit.id);
            self.read_count += 1;
        }
        Ok(self.commit_by_tree.get(&tree).copied())
    }
}

impl Repo {
    /// Reads and parses the commit `id`.
    pub(crate) fn read_commit(&self, id: CommitId) -> Result<Commit> {
        let data = self.read_object(id.0, Kind::Commit)?;
        let commit = gix::objs::CommitRef::from_bytes(&data, self.gix.object_hash());
        let commit = commit.context(format_args!("read commit {id}"))?;
        Ok(Commit {
            id,
            tree: TreeId(from_gix_oid(commit.tree())),
            parents: commit.parents().map(|parent| CommitId(from_gix_oid(parent))).collect(),
            subject: commit.message.lines().next().unwrap_or_default().to_str_lossy().into_owned(),
            author: commit.author().map_or_default(|author| author.email.to_string()),
            committer: commit.committer().map_or_default(|committer| committer.email.to_string()),
            commit_time: commit.committer().map_or_default(|committer| committer.seconds()),
        })
    }

    /// Returns the tree id of `commit`, or the empty tree if `commit` is `None`.
    pub(crate) fn read_tree_id(&self, commit: impl Into<Option<CommitId>>) -> Result<TreeId> {
        commit.into().map_or(Ok(self.empty_tree()), |id| Ok(self.read_commit(id)?.tree))
    }

    /// Writes a commit with the user's identity. Does not update any ref.
    pub(crate) fn write_commit(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        if tree == self.empty_tree() {
            self.write_object(Kind::Tree, b"")?;
        }
        let (name, email) = self.get_user_identity();
        let time = gix::date::Time::now_utc();
        let signature = gix::actor::Signature { name: name.into(), email: email.into(), time };
        let commit = gix::objs::Commit {
            tree: to_gix_oid(tree.0),
            parents: parents.iter().map(|parent| to_gix_oid(parent.0)).collect(),
            author: signature.clone(),
            committer: signature,
            encoding: None,
            message: format!("{message}\n").into(),
            extra_headers: Vec::new(),
        };
        let mut bytes = Vec::new();
        commit.write_to(&mut bytes).context("write a commit")?;
        self.write_object(Kind::Commit, &bytes).map(CommitId)
    }

    /// Peels the object `id` through tags to a commit. Returns `None` for a tree or a blob.
    pub(crate) fn peel_to_commit(&self, id: Oid) -> Result<Option<CommitId>> {
        let action = format_args!("read object {id}");
        let object = self
            .gix
            .find_object(to_gix_oid(id))
            .context(action)?
            .peel_tags_to_end()
            .context(action)?;
        Ok((object.kind == Kind::Commit).then(|| CommitId(from_gix_oid(object.id))))
    }

    /// Resolves the user-supplied revision `rev` to a commit.
    pub(crate) fn resolve_revision(&self, rev: &str) -> Result<CommitId> {
        let spec = format!("{rev}^{{commit}}");
        let is_simple_revision =
            rev.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~^".contains(c));
        if is_simple_revision
            && !self.uses_reftable
            && let Ok(id) = self.gix.rev_parse_single(spec.as_str())
        {
            return Ok(CommitId(from_gix_oid(id.detach())));
        }
        let output = process::capture_output(
            self.git_command().args(["rev-parse", "-q", "--verify", "--end-of-options", &spec]),
            b"",
        )?;
        let id = output.stdout.to_str_lossy().trim().parse();
        id.map_err(|error| {
            Error::usage(format!("`{}` names no commit", text::escape_line(rev))).with_source(error)
        })
    }

    /// Returns the best common ancestor of `commit` and a hypothetical merge of `others`.
    pub(crate) fn find_merge_base(
        &self,
        commit: CommitId,
        others: &[CommitId],
    ) -> Result<Option<CommitId>> {
        if others.is_empty() {
            return Ok(None);
        }
        let others: Vec<_> = others.iter().map(|other| to_gix_oid(other.0)).collect();
        let bases = self
            .gix
            .merge_bases_many(to_gix_oid(commit.0), &others)
            .context("find a merge base")?;
        Ok(bases.first().map(|base| CommitId(from_gix_oid(base.detach()))))
    }

    /// Returns whether `ancestor` equals `tip` or is reachable from it. Returns `false` if the
    /// `ancestor` object is missing.
    pub(crate) fn has_ancestor(&self, tip: CommitId, ancestor: CommitId) -> Result<bool> {
        Ok(tip == ancestor
            || self.has_object(ancestor.0)
                && self.find_merge_base(ancestor, &[tip])? == Some(ancestor))
    }

    /// Returns whether the repository is a shallow clone.
    pub(crate) fn is_shallow(&self) -> bool {
        self.list_shallow_boundary().is_ok_and(|boundary| !boundary.is_empty())
    }

    /// Returns the boundary commits of a shallow clone.
    pub(crate) fn list_shallow_boundary(&self) -> Result<Vec<CommitId>> {
        let boundary = self.gix.shallow_commits().context("read the shallow boundary")?;
        Ok(boundary
            .iter()
            .flat_map(|to_gix_ids| to_gix_ids.iter())
            .map(|id| CommitId(from_gix_oid(id)))
            .collect())
    }

    /// Iterates over the commits reachable from `tips` but not from `hidden`, newest first.
    pub(crate) fn walk_commits(
        &self,
        tips: &[CommitId],
        hidden: &[CommitId],
    ) -> Result<impl Iterator<Item = Result<Commit>>> {
        let to_gix_ids = |commits: &[CommitId]| {
            commits.iter().map(|commit| to_gix_oid(commit.0)).collect::<Vec<_>>()
        };
        let newest_first = gix::revision::walk::Sorting::ByCommitTime(Default::default());
        let walk = self
            .gix
            .rev_walk(to_gix_ids(tips))
            .with_hidden(to_gix_ids(hidden))
            .sorting(newest_first);
        let walk = walk.all().context("walk the history")?;
        Ok(walk.map(|step| {
            self.read_commit(CommitId(from_gix_oid(step.context("walk the history")?.id)))
        }))
    }

    /// Like `walk_commits`, but in topological order: each commit precedes its parents regardless
    /// of timestamps.
    pub(crate) fn list_commits_topologically(
        &self,
        tips: &[CommitId],
        hidden: &[CommitId],
    ) -> Result<Vec<Commit>> {
        let tips: Vec<_> = tips.iter().copied().filter(|tip| !hidden.contains(tip)).collect();
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let mut pending = HashMap::new();
        for commit in self.walk_commits(&tips, hidden)? {
            let commit = commit?;
            pending.insert(commit.id, commit);
        }
        let (mut sorted, mut visited) = (Vec::new(), HashSet::new());
        let mut stack = tips;
        while let Some(&id) = stack.last() {
            match pending.get(&id) {
                Some(commit) if visited.insert(id) => stack.extend(&commit.parents),
                _ => sorted.extend(stack.pop().and_then(|id| pending.remove(&id))),
            }
        }
        sorted.reverse();
        Ok(sorted)
    }
}
