//! What differs between the toolchains of compiled languages.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::recording::{RecordedCommand, Variables};
use crate::error::Result;
use crate::mutation::executor::interface::Workspace;
use crate::mutation::executor::schemata::Switch;
use crate::mutation::mutant::Mutant;
use crate::runner::Runner;
use crate::syntax::Language;
use crate::syntax::tree::Node;

/// A compiler with its test harness.
pub(super) trait Toolchain: Sync {
    fn get_language(&self) -> Language;

    /// Returns the name of the program that builds and runs tests, and the runners that call it.
    fn get_program(&self) -> (&'static str, &'static [Runner]);

    /// Returns the switches of `mutant`, which has `index` and replaces `node`, or `None` if it
    /// cannot be switched at run time. `file_id` identifies the file's copy of the runtime.
    fn build_switches(
        &self,
        node: Node<'_>,
        mutant: &Mutant,
        index: usize,
        file_id: usize,
    ) -> Option<Vec<Switch>>;

    /// Returns the template of the code that is appended to an instrumented file.
    fn get_runtime_template(&self) -> &'static str;

    /// Returns the offset in the file `root` and the text of the imports that the runtime needs.
    fn build_imports(&self, _root: Node<'_>) -> Option<(usize, &'static str)> {
        None
    }

    /// Returns the variables that keep mutated artifacts apart from all others, and a lock that
    /// must be held while the artifacts are in use.
    fn isolate_build(&self, _workspace: &Workspace) -> Result<(Variables, Option<File>)> {
        Ok((Variables::new(), None))
    }

    /// Omits from the script's `command` tests that cannot execute a file in `directories`.
    fn narrow_command(
        &self,
        _command: &mut RecordedCommand,
        _directories: &BTreeSet<PathBuf>,
        _deadline: Instant,
    ) {
    }

    /// Changes the script's `command` so that it passes each test binary to the program and
    /// arguments `recorder`. Returns `None` if that would change how the tests run.
    fn redirect_tests(
        &self,
        command: RecordedCommand,
        recorder: &[String],
    ) -> Option<RecordedCommand>;

    /// Parses the `output` of a redirected command that ran in `directory`.
    fn parse_build_output(&self, output: &str, is_success: bool, directory: &Path) -> BuildReport;

    /// Returns the arguments with which the test binary `command` lists its tests, or `None` if it
    /// must run as recorded.
    fn build_list_args(&self, command: &RecordedCommand) -> Option<Vec<String>>;

    /// Returns the name of the test on `line` of a test binary's list.
    fn parse_listed_test<'a>(&self, line: &'a str) -> Option<&'a str>;

    /// Returns the name of the test that `line` of a test binary's output reports as failed.
    fn parse_failed_test<'a>(&self, line: &'a str) -> Option<&'a str>;

    /// Returns the command that runs the tests `names` of the test binary `command`, or all of its
    /// tests if `names` is empty.
    fn select_tests(&self, command: &RecordedCommand, names: &[String]) -> RecordedCommand;

    /// Returns the name of the test binary `command`, and the file of each test in `names`. If
    /// `names` is empty, returns the file of all its tests instead.
    fn locate_tests(
        &self,
        workspace: &Workspace,
        report: &BuildReport,
        command: &RecordedCommand,
        names: &[String],
    ) -> (String, Vec<Option<String>>);
}

/// The result of building the instrumented tests.
#[derive(Debug, Default)]
pub(super) struct BuildReport {
    /// Whether every test binary was built and recorded.
    pub is_complete: bool,
    /// The locations of each compiler error, the primary one first.
    pub errors: Vec<Vec<Location>>,
    /// The locations of warnings that are errors in an ordinary build.
    pub capped_errors: Vec<Location>,
    /// The number of test binaries that pass by exiting with an error.
    pub expected_failure_count: usize,
    /// The root source file of each test binary.
    pub root_files: BTreeMap<PathBuf, PathBuf>,
}

/// A part of an instrumented file.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Location {
    /// The canonical path.
    pub path: PathBuf,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Span {
    Bytes(Range<usize>),
    /// A line, starting at 1.
    Line(usize),
}

/// Returns `path` relative to the root of `workspace`, if it is inside.
pub(super) fn to_relative_path(workspace: &Workspace, path: &Path) -> Option<String> {
    let (root, path) =
        (dunce::canonicalize(&workspace.root).ok()?, dunce::canonicalize(path).ok()?);
    Some(path.strip_prefix(root).ok()?.to_str()?.replace('\\', "/"))
}
