//! What the static rules read: the changed files, both trees and the gates' commands.

use std::ops::RangeInclusive;

use crate::model::integrity_rule::{Rule, Violation};

/// One file that a change adds, modifies, renames or deletes.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChangedFile {
    /// Its path in the new tree, or in the base if the change deletes it.
    pub path: String,
    /// Its path in the base, if the change renames it.
    pub old_path: Option<String>,
    /// Its text in the base. `None` if it is new, and empty if it is binary or too large.
    pub old_text: Option<String>,
    /// Its text in the new tree. `None` if it is deleted, and empty if it is binary or too large.
    pub new_text: Option<String>,
    /// The 1-based numbers of its added lines, in ascending order.
    pub added_lines: Vec<u32>,
    /// Whether the whole file is test code.
    pub is_test: bool,
}

impl ChangedFile {
    /// Returns the file's path in the base.
    pub(super) fn get_base_path(&self) -> &str {
        self.old_path.as_deref().unwrap_or(&self.path)
    }

    /// Returns whether the change adds one of `lines`.
    pub(crate) fn adds_any_line(&self, lines: &RangeInclusive<u32>) -> bool {
        let index = self.added_lines.partition_point(|line| line < lines.start());
        self.added_lines.get(index).is_some_and(|line| lines.contains(line))
    }

    /// Returns the number of the first added line whose text satisfies `predicate`.
    pub(super) fn find_added_line(&self, predicate: impl Fn(&str) -> bool) -> Option<u32> {
        let mut lines = (1..).zip(self.new_text.as_deref()?.lines());
        let found = lines
            .find(|(number, line)| self.adds_any_line(&(*number..=*number)) && predicate(line));
        found.map(|(number, _)| number)
    }

    /// Builds a violation of `rule` in this file.
    pub(super) fn build_violation(
        &self,
        rule: Rule,
        line: Option<u32>,
        message: String,
    ) -> Violation {
        Violation { rule, path: self.path.clone(), line, message }
    }
}

/// Read access to one tree.
#[derive(Clone, Copy)]
pub(crate) struct TreeFiles<'a> {
    /// The paths of all files, sorted.
    pub paths: &'a [String],
    /// Returns the text of a file, or `None` if it is missing, binary or too large. It is called
    /// only on the caller's thread.
    pub read_file: &'a dyn Fn(&str) -> Option<String>,
}

impl TreeFiles<'_> {
    pub(super) fn has_file(&self, path: &str) -> bool {
        self.paths.binary_search_by(|candidate| candidate.as_str().cmp(path)).is_ok()
    }

    /// Returns whether `path` is a file or a directory.
    pub(super) fn has_path(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        let index = self.paths.partition_point(|candidate| *candidate < prefix);
        self.has_file(path) || self.paths.get(index).is_some_and(|first| first.starts_with(&prefix))
    }
}

/// The shell command of one gate in the trusted policy.
#[derive(Clone, Debug)]
pub(crate) struct GateCommand {
    /// The gate's name.
    pub gate: String,
    /// The command, which runs in the repository's root.
    pub script: String,
}

/// One change, as the static rules see it.
#[derive(Clone, Copy)]
pub(crate) struct StaticInput<'a> {
    /// The changed files, including deleted ones.
    pub files: &'a [ChangedFile],
    /// The tree before the change.
    pub base: TreeFiles<'a>,
    /// The tree after the change.
    pub tree: TreeFiles<'a>,
    /// Returns whether the whole file at a path of the base is test code.
    pub is_base_test: &'a dyn Fn(&str) -> bool,
    /// The commands of all gates, including the coverage command.
    pub commands: &'a [GateCommand],
}
