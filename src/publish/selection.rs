//! Selects the records to publish: only this machine's, and only about work that the remote has.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::baseline::{Baseline, open_baseline_cache};
use super::candidates::{Candidates, find_ref_tree};
use super::destinations::is_fork_without_learnings;
use super::findings::add_finding_edits;
use super::history::{CommitsByTree, list_all_commits, list_recent_commits};
use super::notes::{NoteRules, build_note_edits};
use super::pushed_work::{PushedWork, PushedWorkSearch};
use super::receives_learnings;
use super::tasks::TaskRules;
use crate::error::{Error, Result};
use crate::model::clearing::ApprovedChange;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::learning::Tier;
use crate::model::policy::Policy;

use crate::model::task::Task;
use crate::project::Project;
use crate::project::policies::Policies;
use crate::project::settings::PUBLISH;
use crate::project::trunk::list_remote_branches;
use crate::store::layout::REMOTE_VETOES_FILE;
use crate::store::{Destination, Edits, Namespace, PublishBatch};

/// The work whose evidence is to be published.
#[derive(Clone, Debug, Default)]
pub(crate) struct PublishSelection {
    /// Trees that the remote has or is getting, each with its known commits there.
    commits_by_tree: CommitsByTree,
    /// The approved changes that clear the commits being pushed.
    pub approved_changes: Vec<ApprovedChange>,
    /// The full names of the refs being pushed.
    pub pushed_refs: BTreeSet<String>,
    /// Tasks that exist on the remote, whose state changes are published.
    published_tasks: BTreeSet<TaskId>,
    /// Unfinished tasks that the user explicitly publishes.
    handed_over_tasks: BTreeSet<TaskId>,
    /// Whether a policy that applies to this push forbids publishing free text.
    pub withhold_text: bool,
    /// Tasks that exist on the remote and have nothing to publish.
    settled_tasks: BTreeSet<TaskId>,
    /// The inputs of a full search, which `build_batch` stores for the next one.
    baseline: Option<Baseline>,
}

impl PublishSelection {
    /// Selects `task` in its current state, with its artifacts.
    pub(crate) fn select_task(project: &Project, task: &Task) -> Result<Self> {
        project.ensure_initialised()?;
        let reason =
            match (project.is_local(), load_sharing_policies(project).should_withhold_text()) {
                (true, _) => "this clone was set up with `init --local`, and publishes nothing",
                (_, true) => {
                    "the policy says `share: receipts`, which forbids publishing a task's text"
                }
                _ => {
                    return Ok(Self {
                        handed_over_tasks: [task.id().clone()].into(),
                        ..Self::default()
                    });
                }
            };
        Err(Error::refused(format!("cannot hand {} over: {reason}", task.id()))
            .hint("pass on what `git harmonia show scope` prints instead"))
    }

    /// Adds `commit`, which has `tree`, as a commit that the remote has or is getting.
    pub(crate) fn add_commit(&mut self, commit: CommitId, tree: TreeId) {
        self.commits_by_tree.entry(tree).or_default().insert(commit);
    }

    /// Adds the trees of the newest `depth` commits reachable from the remote's `tips`.
    pub(super) fn add_history(
        &mut self,
        project: &Project,
        tips: &[CommitId],
        depth: usize,
    ) -> Result<()> {
        for (tree, commit) in list_recent_commits(&project.repo, tips, depth)? {
            self.add_commit(commit, tree);
        }
        Ok(())
    }

    /// Adds every local record that `destination` lacks, if it concerns work that `remote` has.
    ///
    /// `depth` limits the commits that are searched if no earlier full search is cached.
    pub(super) fn add_unpublished(
        &mut self,
        project: &Project,
        remote: &str,
        destination: &Destination,
        depth: Option<usize>,
    ) -> Result<()> {
        let (repo, store) = (&project.repo, &project.store);
        let branches = list_remote_branches(repo, remote)?;
        let mut baseline = Baseline::capture(project, &branches)?;
        let cache = open_baseline_cache(project, destination, &load_sharing_policies(project))?;
        let previous = cache.load_value::<Baseline>();
        let mut scope =
            previous.as_ref().and_then(|previous| baseline.compute_scope(project, previous).ok());
        // No branch of the remote has the head of a pull request from a fork.
        let vetoes = store.read_records(Namespace::Journal, REMOTE_VETOES_FILE)?;
        for tree in vetoes.iter().filter_map(|veto| veto.tree()) {
            self.commits_by_tree.entry(tree).or_default();
            scope.iter_mut().for_each(|scope| _ = scope.trees.insert(tree));
        }
        let candidates = Candidates::find(project, destination, scope.as_ref())?;
        if let Some(previous) = previous.filter(|_| scope.is_some()) {
            self.settled_tasks = &previous.published_tasks - &candidates.examined_tasks;
        }
        self.published_tasks.extend(candidates.published_tasks);
        let tips = BTreeSet::from_iter(branches.into_iter().map(|(_, tip)| tip));
        let tips = Vec::from_iter(tips);
        let history = match depth.filter(|_| scope.is_none()) {
            _ if candidates.trees.is_empty() => Vec::new(),
            Some(depth) => list_recent_commits(repo, &tips, depth)?,
            None => list_all_commits(repo, remote, &tips)?,
        };
        for (tree, commit) in
            history.into_iter().filter(|(tree, _)| candidates.trees.contains(tree))
        {
            self.add_commit(commit, tree);
        }
        let remote_notes = find_ref_tree(
            project,
            Namespace::Notes,
            &Namespace::Notes.fetched_ref(&destination.name),
        )?;
        for tree in candidates.trees {
            // An existing remote note shows that the tree was pushed, even if its branch was
            // deleted.
            if !self.commits_by_tree.contains_key(&tree) && store.has_note(remote_notes, tree)? {
                self.commits_by_tree.entry(tree).or_default();
            }
        }
        baseline.published_tasks = &self.published_tasks | &self.settled_tasks;
        self.baseline = depth.is_none().then_some(baseline);
        Ok(())
    }

    /// Decides the text of the vetoes on fetched commits that no branch of the remote has. Such a
    /// commit may come from a fork or from a private remote, so the remark goes only if
    /// `include_new_text` is set.
    fn add_fetched_vetoes(
        &self,
        project: &Project,
        include_new_text: bool,
        work: &mut PushedWork,
    ) -> Result<()> {
        for veto in project.store.read_records(Namespace::Journal, REMOTE_VETOES_FILE)? {
            let commits = veto.tree().and_then(|tree| self.commits_by_tree.get(&tree));
            if !commits.is_some_and(BTreeSet::is_empty) {
                continue;
            }
            if !include_new_text {
                work.private_vetoes.insert(veto.id);
            } else if let Some(id) = veto.task()
                && project
                    .store
                    .load_task(id)?
                    .is_none_or(|task| !task.start_record.is_written_here())
            {
                work.tasks.insert(id.clone());
            }
        }
        Ok(())
    }

    /// Returns the edits that publish the selection to `destination`, which belongs to `remote`.
    pub(crate) fn build_batch(
        &self,
        project: &Project,
        remote: &str,
        destination: &Destination,
    ) -> Result<PublishBatch> {
        let (store, handed_over_tasks) = (&project.store, &self.handed_over_tasks);
        let policies = load_sharing_policies(project);
        let include_text = !self.withhold_text && !policies.should_withhold_text();
        let notes_ref = Namespace::Notes.fetched_ref(&destination.name);
        let remote_notes = find_ref_tree(project, Namespace::Notes, &notes_ref)?;
        let mut search = PushedWorkSearch {
            project,
            policies: &policies,
            local_notes: find_ref_tree(project, Namespace::Notes, &Namespace::Notes.local_ref())?,
            remote_notes,
            work: PushedWork {
                tasks: [&self.published_tasks, &self.settled_tasks, handed_over_tasks]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect(),
                ..PushedWork::default()
            },
        };
        self.approved_changes.iter().try_for_each(|approved| search.add_change(approved))?;
        let mut work = search.search_trees(&self.commits_by_tree)?;
        let include_new_text =
            receives_learnings(project, remote, &project.repo.config_strings(PUBLISH))?
                && !is_fork_without_learnings(&project.repo, destination);
        self.add_fetched_vetoes(project, include_new_text, &mut work)?;
        let work = &work;
        let rules = NoteRules { store, work, handed_over_tasks, include_text, remote_notes };
        let mut notes = build_note_edits(rules)?;
        add_finding_edits(&rules, &mut notes)?;
        let mut batch = PublishBatch::from([(Namespace::Notes, notes)]);
        if include_text {
            self.add_text_edits(
                project,
                (remote, destination),
                work,
                include_new_text,
                &mut batch,
            )?;
        }
        if let Some(mut baseline) = self.baseline.clone() {
            baseline.set_pending_work(
                project,
                destination,
                &batch,
                work.list_waiting_trees(store)?,
            )?;
            open_baseline_cache(project, destination, &policies)?.save_value(&baseline);
        }
        Ok(batch)
    }

    /// Adds the tasks and the learnings to `batch`.
    fn add_text_edits(
        &self,
        project: &Project,
        (remote, destination): (&str, &Destination),
        work: &PushedWork,
        include_new_text: bool,
        batch: &mut PublishBatch,
    ) -> Result<()> {
        let (store, handed_over_tasks) = (&project.store, &self.handed_over_tasks);
        let tasks_ref = Namespace::Tasks.fetched_ref(&destination.name);

        let mut branches = self.pushed_refs.clone();
        branches
            .extend(list_remote_branches(&project.repo, remote)?.into_iter().map(|(name, _)| name));
        let remote_tasks = store.find_ref_tip(Namespace::Tasks, &tasks_ref)?;
        let rules =
            TaskRules { project, work, handed_over_tasks, branches: &branches, remote_tasks };
        let mut tasks = Edits::default();
        for id in &(&work.approving_tasks | &self.published_tasks) | handed_over_tasks {
            if let Some(task) = store.load_task(&id)? {
                rules.add_task_edits(&task, &mut tasks)?;
            }
        }
        batch.insert(Namespace::Tasks, tasks);
        batch.insert(
            Namespace::Learnings,
            store.select_learnings_to_publish(
                Tier::Project,
                destination,
                &work.tasks,
                include_new_text,
            )?,
        );
        Ok(())
    }
}

/// Returns the policies that control sharing. If either fails to load, the strictest policy is
/// used, which withholds text.
fn load_sharing_policies(project: &Project) -> Policies {
    let tip = project.trunk().ok().and_then(|trunk| trunk.tip);
    let [own_policy, trunk] = [project.load_worktree_policy(), project.load_trunk_policy(tip)]
        .map(|policy| policy.unwrap_or_else(|_| Some(Rc::new(Policy::strictest()))));
    let own_policy = own_policy.unwrap_or_default();
    Policies { trunk: trunk.unwrap_or_else(|| Rc::clone(&own_policy)), own: own_policy }
}
