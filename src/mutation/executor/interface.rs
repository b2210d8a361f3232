//! The interface between the scheduler and the executors.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::error::Result;
use crate::mutation::mutant::Mutant;
use crate::process;
use crate::runner::ProjectFiles;

/// A temporary checkout with its dependencies, and the trusted command that tests it.
///
/// An executor may write any file below `root`. Its caller restores the files of the mutants, and
/// the executor restores any other tracked file when it is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Workspace {
    /// The checkout's root directory.
    pub root: PathBuf,
    /// The sorted paths of the tracked files, relative to `root`.
    pub paths: Vec<String>,
    /// The test gate's script, which has passed on this tree.
    pub script: String,
    /// The time limit for preparing an executor.
    pub timeout: Duration,
    /// The variables that are set, or removed, for every command.
    pub variables: Vec<(OsString, Option<OsString>)>,
    /// A directory outside `root` for shims and sockets, which outlives the executor.
    pub scratch_directory: PathBuf,
    /// A directory for build output that later runs reuse. It may not exist.
    pub cache_directory: PathBuf,
}

impl Workspace {
    /// Builds the command that runs `script` with `sh` in `root`, in the environment of a gate.
    /// `$HARMONIA_OUT` is an existing directory that all commands share.
    pub(crate) fn build_command(&self, script: &str) -> Command {
        let mut command = process::build_shell_command(script, &self.root);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(std::process::Stdio::null());
        command
    }

    /// Calls `query` with the checkout's files, in the form in which `runner` reads them.
    pub(crate) fn query_project<T>(&self, query: impl FnOnce(&ProjectFiles<'_>) -> T) -> T {
        let read_file = |path: &str| std::fs::read_to_string(self.root.join(path)).ok();
        query(&ProjectFiles { paths: &self.paths, read_file: &read_file })
    }
}

/// Prepares to run any of the mutants, which are in files of one language family, and runs the
/// unmutated tests once to find which of them reach each mutant.
pub(crate) type PrepareExecutor = fn(&Workspace, &[Mutant]) -> Result<Preparation>;

/// The result of [`PrepareExecutor`].
pub(crate) enum Preparation {
    Ready(Box<dyn Executor>, TestMap),
    /// The executor cannot drive this script, for this reason. The script itself is run instead.
    Unsupported(String),
    /// The tests load a mutated file from outside the checkout, as this message describes.
    ForeignCode(String),
}

/// The smallest unit that an executor can select: a test, or else a file or a package.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    /// A name that is equal in every checkout of the tree.
    pub name: String,
    /// The file that defines the test, relative to the checkout's root.
    pub file: Option<String>,
    /// The run time without a mutant.
    pub duration: Duration,
}

/// The tests that passed without a mutant, and the mutants that they reach.
#[derive(Clone, Debug, Default)]
pub(crate) struct TestMap {
    /// The tests, in the runner's order.
    pub tests: Vec<Test>,
    /// One entry for each mutant.
    pub reach: Vec<Reach>,
}

impl TestMap {
    /// Marks the mutants of each function that no test reaches as `Unsupported`. It is for changed
    /// lines that a coverage report shows to run, so that the executor has missed their tests.
    pub(crate) fn distrust_unreached_functions(&mut self, mutants: &[Mutant]) {
        let get_key = |it: &Mutant| Some((it.path.clone(), it.function.as_ref()?.range.start));
        let is_reached = |reach: &Reach| matches!(reach, Reach::Tests(tests) if !tests.is_empty());
        let pairs = mutants.iter().zip(&self.reach);
        let reached: HashSet<_> =
            pairs.filter(|pair| is_reached(pair.1)).filter_map(|pair| get_key(pair.0)).collect();
        for (mutant, reach) in mutants.iter().zip(&mut self.reach) {
            let is_unreached = get_key(mutant).is_some_and(|key| !reached.contains(&key));
            if is_unreached && *reach != Reach::BuildError {
                *reach = Reach::Unsupported;
            }
        }
    }
}

/// The tests that execute the node of one mutant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// These indices of [`TestMap::tests`]. Code that runs while a module loads or in a shared
    /// fixture lists every test that may depend on it. Empty if the node is never executed.
    Tests(Vec<usize>),
    /// The mutant does not compile.
    BuildError,
    /// The executor cannot activate this mutant or see its tests. The script is run for it instead.
    Unsupported,
}

/// One run of tests.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunRequest<'a> {
    /// The index of the active mutant, or `None` for a control run.
    pub mutant: Option<usize>,
    /// Indices of [`TestMap::tests`], in the preferred order. The run stops at the first failure.
    pub tests: &'a [usize],
    /// The time limit for the tests. The executor adds the time that it needs to start.
    pub timeout: Duration,
}

/// The outcome of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The test with this index failed, or crashed its process.
    Killed(usize),
    /// Every test ran and passed.
    Survived,
    /// The time limit passed. No process of the run remains.
    Timeout,
    /// The compiler rejected the code, which says nothing about the tests.
    CompileError,
    /// The code did not load, or the run was interrupted.
    BuildError,
    /// The tests passed without executing the mutant.
    NotReached,
}

/// Runs tests against one mutant at a time. No state of one run may affect the next, and dropping
/// the executor terminates its processes.
pub(crate) trait Executor: Send {
    fn run_tests(&mut self, request: RunRequest<'_>) -> Result<Outcome>;
}
