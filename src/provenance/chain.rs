//! Chains of reviewed changes, including those that unlisted keys signed.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::error::Result;
use crate::model::ids::{Change, TaskId, TreeId};
use crate::model::record::{Body, Record};
use crate::model::task::Task;
use crate::model::task_record::State;
use crate::store::Store;

/// The maximum number of changes that one search visits.
const MAX_VISITED_CHANGES: usize = 1024;

/// A change that has a passing verdict, an acceptance or a waiver. It need not be approved.
#[derive(Clone, Debug)]
pub(crate) struct ReviewedChange {
    pub change: Change,
    /// The task, or `None` for work outside any task.
    pub task: Option<TaskId>,
    /// Whether this clone trusts the record that names the task.
    pub is_trusted: bool,
}

/// Reads and caches the changes that end at each tree, and their tasks.
pub(super) struct ChainFinder<'s> {
    store: &'s Store,
    changes_by_tree: RefCell<HashMap<TreeId, Vec<ReviewedChange>>>,
    tasks: RefCell<HashMap<TaskId, Option<Rc<Task>>>>,
}

impl<'s> ChainFinder<'s> {
    pub(super) fn new(store: &'s Store) -> Self {
        Self { store, changes_by_tree: RefCell::default(), tasks: RefCell::default() }
    }

    /// Loads task `id`. Returns `None` if it is unpublished or untrusted.
    pub(super) fn load_task(&self, id: &TaskId) -> Result<Option<Rc<Task>>> {
        if let Some(task) = self.tasks.borrow().get(id) {
            return Ok(task.clone());
        }
        let task = self.store.load_task(id)?.map(Rc::new);
        self.tasks.borrow_mut().insert(id.clone(), task.clone());
        Ok(task)
    }

    /// Returns the changes that end at `tree`: trusted ones first, then those of a task, then the
    /// newest. A ticket's change is part of its parent's, and is omitted.
    fn list_changes(&self, tree: TreeId) -> Result<Vec<ReviewedChange>> {
        if let Some(changes) = self.changes_by_tree.borrow().get(&tree) {
            return Ok(changes.clone());
        }
        let mut note = self.store.read_note(tree)?;
        note.retain(|record| match record.body() {
            Body::Verdict(verdict) => verdict.is_pass() && verdict.parent.is_none(),
            body => matches!(body, Body::Acceptance(_) | Body::Waiver(_)),
        });
        // Within one second, a later line is the newer record.
        note.reverse();
        let get_rank = |record: &Rc<Record>| {
            let is_opaque = record.task().map(TaskId::is_opaque);
            let timestamp = Reverse(record.statement.timestamp.clone());
            (!record.is_trusted(), is_opaque.is_none(), timestamp, is_opaque)
        };
        note.sort_by_cached_key(get_rank);
        let mut changes = Vec::new();
        for record in &note {
            let task = record.task().map(|id| self.load_task(id)).transpose()?.flatten();
            if let Some(change) = record.reviewed_change().filter(|change| change.base != tree)
                && task.is_none_or(|task| task.state() != State::Abandoned)
            {
                let (task, is_trusted) = (record.task().cloned(), record.is_trusted());
                changes.push(ReviewedChange { change, task, is_trusted });
            }
        }
        self.changes_by_tree.borrow_mut().insert(tree, changes.clone());
        Ok(changes)
    }

    /// Returns the shortest chain, oldest first, that leads to `tree` from a tree that satisfies
    /// `is_root`. A chain of trusted tasks is preferred, then any trusted chain.
    pub(super) fn find_chain(
        &self,
        tree: TreeId,
        mut is_root: impl FnMut(TreeId) -> Result<bool>,
    ) -> Result<Option<Vec<ReviewedChange>>> {
        let filters: [fn(&ReviewedChange) -> bool; 3] =
            [|it| it.is_trusted && it.task.is_some(), |it| it.is_trusted, |_| true];
        for is_usable in filters {
            // Each change, with the index of the change that follows it.
            let mut nodes = Vec::<(ReviewedChange, Option<usize>)>::new();
            let (mut seen_trees, mut index) = (HashSet::from([tree]), None::<usize>);
            loop {
                let end = index.map_or(tree, |index| nodes[index].0.change.base);
                for change in self.list_changes(end)?.into_iter().filter(is_usable) {
                    if !seen_trees.insert(change.change.base) {
                        continue;
                    }
                    if is_root(change.change.base)? {
                        let later = std::iter::successors(index, |index| nodes[*index].1);
                        let later = later.map(|index| nodes[index].0.clone());
                        return Ok(Some([change].into_iter().chain(later).collect()));
                    }
                    nodes.push((change, index));
                }
                let next_index = index.map_or(0, |index| index + 1);
                if next_index >= nodes.len().min(MAX_VISITED_CHANGES) {
                    break;
                }
                index = Some(next_index);
            }
        }
        Ok(None)
    }

    /// Returns the chain from the base of `span` to its tree.
    pub(super) fn find_span_chain(&self, span: Change) -> Result<Option<Vec<ReviewedChange>>> {
        self.find_chain(span.tree, |tree| Ok(tree == span.base))
    }
}
