//! Finds the tests in a tree: whole files, test items in Rust files, and test runner configuration.

use std::cell::RefCell;
use std::collections::{HashMap, hash_map};

use super::test_modules::TestModules;
use crate::error::Result;
use crate::git::{Entry, Repo};
use crate::model::ids::{Change, TreeId};
use crate::model::test_paths::{TestPaths, is_runner_config, may_contain_pytest_config};
use crate::syntax::MAX_SOURCE_BYTES;
use crate::syntax::inline_tests::extract_locked_text;
use crate::text;

/// Identifies tests by the policy's `tests:` patterns, or by conventional layouts.
pub(crate) struct TestFiles<'r> {
    repo: &'r Repo,
    paths: TestPaths,
    modules: RefCell<HashMap<TreeId, TestModules>>,
}

/// A file whose tests differ between two trees.
#[derive(Debug)]
pub(crate) struct TestEdit {
    /// The file's path.
    pub path: String,
    /// The fingerprint of the file's tests in the old tree, if it has any.
    pub old: Option<String>,
    /// The fingerprint of the file's tests in the new tree, if it has any.
    pub new: Option<String>,
}

impl std::fmt::Display for TestEdit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let change_kind = match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "edited",
        };
        write!(f, "{} ({change_kind})", text::escape_line(&self.path))
    }
}

impl<'r> TestFiles<'r> {
    /// Creates a finder. `patterns` is the policy's `tests:`.
    pub(crate) fn new(repo: &'r Repo, patterns: &[String]) -> Result<Self> {
        let paths = TestPaths::new(patterns)?;
        Ok(Self { repo, paths, modules: RefCell::default() })
    }

    /// Returns whether the entire file at `path` is test code.
    pub(crate) fn is_test(&self, tree: TreeId, path: &str) -> Result<bool> {
        Ok(self.paths.contains(path) || path.ends_with(".rs") && self.is_test_module(tree, path)?)
    }

    /// Returns whether the Rust file at `path` is compiled only for tests.
    fn is_test_module(&self, tree: TreeId, path: &str) -> Result<bool> {
        let mut cache = self.modules.borrow_mut();
        let modules = match cache.entry(tree) {
            hash_map::Entry::Occupied(occupied) => occupied.into_mut(),
            hash_map::Entry::Vacant(vacant) => vacant.insert(TestModules::load(self.repo, tree)?),
        };
        Ok(modules.contains(path, &self.paths))
    }

    /// Returns the test edits in `change`, in path order.
    pub(crate) fn list_test_edits(&self, change: Change) -> Result<Vec<TestEdit>> {
        let mut edits = Vec::new();
        for difference in self.repo.diff_trees(change.base, change.tree)? {
            let path = difference.path.to_string();
            let old = self.compute_fingerprint(change.base, &path, difference.old)?;
            let new = self.compute_fingerprint(change.tree, &path, difference.new)?;
            if old != new {
                edits.push(TestEdit { path, old, new });
            }
        }
        Ok(edits)
    }

    fn compute_fingerprint(
        &self,
        tree: TreeId,
        path: &str,
        entry: Option<Entry>,
    ) -> Result<Option<String>> {
        let Some(entry) = entry else { return Ok(None) };
        let file_fingerprint = format!("{:?} {}", entry.mode, entry.id);
        if is_runner_config(path) || self.is_test(tree, path)? {
            return Ok(Some(file_fingerprint));
        }
        let is_rust = path.ends_with(".rs");
        let Some(blob) = entry.blob_id().filter(|_| is_rust || may_contain_pytest_config(path))
        else {
            return Ok(None);
        };
        let Some(bytes) = self.repo.read_blob_with_limit(blob, MAX_SOURCE_BYTES as u64)? else {
            return Ok(Some(file_fingerprint));
        };
        let source = String::from_utf8_lossy(&bytes);
        if !is_rust {
            let settings = extract_pytest_sections(&source);
            return Ok((!settings.is_empty()).then(|| text::sha256_hex(settings)));
        }
        Ok(match extract_locked_text(&source) {
            Some(items) => (!items.is_empty()).then(|| text::sha256_hex(items.join("\0"))),
            // Too large to parse, so any edit may be to a test.
            None => Some(file_fingerprint),
        })
    }
}

/// Returns the pytest sections of the INI or TOML text `content`, without comments.
fn extract_pytest_sections(content: &str) -> String {
    let mut is_in_pytest_section = false;
    let lines = content.lines().map(str::trim).filter(|line| {
        if line.starts_with('[') {
            is_in_pytest_section = line.contains("pytest");
        }
        is_in_pytest_section && !line.is_empty() && !line.starts_with('#')
    });
    lines.collect::<Vec<_>>().join("\n")
}
