//! Remembering, amending, sharing and forgetting one entry.

use super::entry::make_unknown_id_error;
use super::{LearningEntry, LearningStore, retry_with_rebuild};
use crate::env;
use crate::error::{Error, Result};
use crate::model::ids::{TaskId, TreeId};
use crate::model::language::Languages;
use crate::model::learning::{Content, Kind, Learning, LearningId, Retraction, Tier, Timestamp};
use crate::model::policy::Share;
use crate::model::record::{self, Body};
use crate::project::Project;
use crate::secrets;
use crate::store::index::EntryStatus;
use crate::store::{Store, reject_secrets};
use crate::task::current::load_current_task;

/// The result of writing a learning.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WriteOutcome {
    /// The id of the entry.
    pub id: LearningId,
    /// Whether a record was written. If not, the entry already had this content.
    pub is_new: bool,
    /// Whether it stays in this clone until it is shared.
    pub is_private: bool,
}

/// The fields to change in an entry. A `None` field is left unchanged.
#[derive(Clone, Debug, Default)]
pub(crate) struct Amendment {
    /// A new kind.
    pub kind: Option<Kind>,
    /// A new title.
    pub title: Option<String>,
    /// A new body.
    pub body: Option<String>,
    /// Replacement tags.
    pub tags: Option<Vec<String>>,
    /// Replacement linked paths.
    pub paths: Option<Vec<String>>,
}

/// Rejects secrets in `content` and then normalizes it, in that order so that an error's line
/// number refers to the user's input.
pub(super) fn validate_content(content: Content) -> Result<Content> {
    reject_secrets(&content.title, "title")?;
    reject_secrets(&content.body, "body")?;
    reject_secrets(&content.tags.join(" "), "tags")?;
    // A path is an identifier, so only a vendor's token format counts there.
    for path in content.paths.iter().filter(|path| !secrets::list_credentials(path).is_empty()) {
        reject_secrets(path, "paths")?;
    }
    content.normalize()
}

fn ensure_language_tag(tier: Tier, content: &Content) -> Result<()> {
    if tier == Tier::Global && !has_language_tag(content) {
        return Err(Error::refused("a global learning needs a language among its tags, or no repository would recall it")
            .hint("add one, as in `--tags rust,http`; with `--force` it is kept, and found only by searching"));
    }
    Ok(())
}

fn make_version_conflict_error(versions: &[LearningEntry]) -> Error {
    let id = versions[0].id();
    Error::refused(format!("learning {id} has {} conflicting versions", versions.len())).hint(format!(
        "read them with `git harmonia show {id}`, and give the text that resolves them to `git harmonia amend {id}`"
    ))
}

fn has_language_tag(content: &Content) -> bool {
    !Languages::from_tags(content.tags.iter().map(String::as_str)).is_empty()
}

/// Writes a record that supersedes every trusted record of entry `id`. Listing them all lets
/// earlier ones remain unpublished.
fn write_superseding_record(store: &Store, id: LearningId, body: Body, action: &str) -> Result<()> {
    let history = store.load_learning_history(id)?;
    let record = store.sign_record(
        body,
        record::collect_ids(history.records.iter().filter(|record| record.is_trusted())),
    )?;
    store.add_learnings(&[record], &format!("{action} {id}"))
}

impl LearningStore<'_> {
    /// Returns the current task and the work tree's id. An error in either is only a warning, so
    /// that the user's text is not lost.
    pub(super) fn find_current_task_and_tree(&self) -> (Option<TaskId>, Option<TreeId>) {
        let Some(project) = self.project.filter(|_| self.worktree_root().is_some()) else {
            return (None, None);
        };
        let warn_on_error =
            |error: &Error| self.add_warning(format!("stored without its task or tree: {error}"));
        let task = load_current_task(project).inspect_err(warn_on_error).ok().flatten();
        let snapshot = project.repo.take_snapshot().inspect_err(warn_on_error).ok();
        (task.map(|task| task.id().clone()), snapshot.map(|snapshot| snapshot.tree))
    }

    fn build_version(&self, id: LearningId, content: Content, is_private: bool) -> Body {
        let (task, tree) = self.find_current_task_and_tree();
        Body::Learning(Learning {
            id,
            content,
            learned_at: Timestamp::from_datetime(env::now_utc()),
            task,
            tree,
            is_local: is_private,
        })
    }

    /// Stores a learning, unless `tier` has one with identical content. `force` allows a global
    /// learning without a language tag.
    pub(crate) fn remember(
        &self,
        tier: Tier,
        content: Content,
        force: bool,
    ) -> Result<WriteOutcome> {
        let content = validate_content(content)?;
        if tier == Tier::Global {
            self.ensure_not_client_work()?;
        }
        if !force {
            ensure_language_tag(tier, &content)?;
        }
        let store = self.open_writable_store(tier)?;
        let (index, purged, mut id) = (
            retry_with_rebuild(|| store.load_index(tier))?,
            store.load_trusted_purges()?.learnings,
            content.compute_id(tier),
        );
        if purged.contains(&id) {
            return Err(Error::refused(format!("this text was purged as learning {id}"))
                .hint("leave out what it was purged for, and try again"));
        }
        let active_rows =
            || index.iter_rows().map(|(_, row)| row).filter(|row| row.status.is_active());
        if let Some(row) =
            active_rows().find(|row| row.content_id == id && !purged.contains(&row.id))
        {
            return Ok(WriteOutcome {
                id: row.id,
                is_new: false,
                is_private: row.status == EntryStatus::Held,
            });
        }
        // An entry that originally had this content and was since amended keeps its id.
        while purged.contains(&id) || active_rows().any(|row| row.id == id) {
            id = id.next();
        }
        let is_private = tier == Tier::Project && content.kind == Kind::Handoff;
        write_superseding_record(
            store,
            id,
            self.build_version(id, content, is_private),
            "Remember",
        )?;
        Ok(WriteOutcome { id, is_new: true, is_private })
    }

    /// Gives an entry a new version under the same id.
    pub(crate) fn amend(&self, id_prefix: &str, amendment: Amendment) -> Result<WriteOutcome> {
        let versions = self.get_current_versions(id_prefix, false)?;
        let (old_version, id) = (&versions[0], versions[0].id());
        if let Some(file) = &old_version.entry.file {
            return Err(Error::refused(format!(
                "learning {id} is the file {file}, which is only read"
            ))
            .hint("edit that file"));
        }
        if amendment.body.is_none()
            && versions
                .iter()
                .any(|other_version| other_version.content().body != old_version.content().body)
        {
            return Err(make_version_conflict_error(&versions));
        }
        let Content { kind, title, body, tags, paths } = old_version.content().clone();
        let content = validate_content(Content {
            kind: amendment.kind.unwrap_or(kind),
            title: amendment.title.unwrap_or(title),
            body: amendment.body.unwrap_or(body),
            tags: amendment.tags.unwrap_or(tags),
            paths: amendment.paths.unwrap_or(paths),
        })?;
        if has_language_tag(old_version.content()) {
            ensure_language_tag(old_version.tier, &content)?;
        }
        let becomes_handoff = old_version.tier == Tier::Project
            && content.kind == Kind::Handoff
            && kind != Kind::Handoff;
        let is_private = old_version.status == EntryStatus::Held || becomes_handoff;
        let is_new = versions.len() > 1 || content != *old_version.content();
        if is_new {
            write_superseding_record(
                self.open_writable_store(old_version.tier)?,
                id,
                self.build_version(id, content, is_private),
                "Amend",
            )?;
        }
        Ok(WriteOutcome { id, is_new, is_private })
    }

    /// Marks a handoff, an imported entry or an unimported file for publication. `is_new` is false
    /// if it was already shared.
    pub(crate) fn share(&self, id_prefix: &str) -> Result<WriteOutcome> {
        let versions = self.get_current_versions(id_prefix, false)?;
        let id = versions[0].id();
        if versions[0].tier == Tier::Global {
            return Err(Error::refused(format!(
                "learning {id} is global, and those never go to a project's remote"
            ))
            .hint("write what the team should know with `git harmonia remember --tier project`"));
        }
        if versions.len() > 1 {
            return Err(make_version_conflict_error(&versions));
        }
        let unshared_version =
            versions.into_iter().find(|version| version.status != EntryStatus::Shared);
        let is_new = unshared_version.is_some();
        if let Some(LearningEntry { entry, .. }) = unshared_version {
            let body = Body::Learning(Learning { is_local: false, ..entry.learning });
            write_superseding_record(self.open_writable_store(Tier::Project)?, id, body, "Share")?;
        }
        Ok(WriteOutcome { id, is_new, is_private: false })
    }

    /// Returns a message that says when shared entries are published, or why they are not.
    pub(crate) fn describe_publication(&self) -> &'static str {
        let withholds_text = |project: &Project| {
            project
                .load_worktree_policy()
                .ok()
                .flatten()
                .is_some_and(|policy| policy.share == Share::Receipts)
        };
        match self.project {
            Some(project) if project.is_local() => {
                "this clone publishes nothing: it was set up with `--local`"
            }
            Some(project) if withholds_text(project) => {
                "the policy says `share: receipts`, so no learning is published"
            }
            Some(project) if project.is_initialised() => {
                "it goes with the next `git push` or `git harmonia sync`"
            }
            _ => "nothing is published until you run `git harmonia init`",
        }
    }

    /// Retracts an entry. `is_new` is false if it was forgotten already.
    pub(crate) fn forget(&self, id_prefix: &str) -> Result<WriteOutcome> {
        let entry = self
            .find_by_id_prefix(id_prefix)?
            .into_iter()
            .next()
            .ok_or_else(|| make_unknown_id_error(id_prefix))?;
        let (id, store) = (entry.id(), self.open_writable_store(entry.tier)?);
        let was_shared = |record: &std::rc::Rc<record::Record>| matches!(record.body(), Body::Learning(version) if !version.is_local);
        let is_private = entry.tier == Tier::Project
            && !store.load_learning_history(id)?.records.iter().any(was_shared);
        let is_new = entry.status != EntryStatus::Retracted;
        if is_new {
            write_superseding_record(
                store,
                id,
                Body::Retraction(Retraction { id, is_local: is_private }),
                "Forget",
            )?;
        }
        Ok(WriteOutcome { id, is_new, is_private })
    }
}
