//! The executor that writes a mutant to its file, and runs the whole suite in a fresh process. It
//! is the fallback, and the reference for the other executors.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use super::interface::{Executor, Outcome, Reach, RunRequest, Test, TestMap, Workspace};
use crate::error::{Context, Result};
use crate::files;
use crate::model::test_case::{TestId, TestOutcome, TestResults, TestSelection};
use crate::mutation::mutant::{Mutant, NodeKind};
use crate::mutation::operators::find_operator_table;
use crate::process::{self, ExitReason};
use crate::runner::{self, ReportContext, ResultCollector};
use crate::syntax::Language;
use crate::syntax::expression::FUNCTION_KINDS;
use crate::syntax::tree::SyntaxTree;

/// A file content that no language parses.
const INVALID_SOURCE: &str = ")(\n";
/// Output that shows a failure to compile.
const COMPILE_ERROR_MARKERS: [&str; 3] = ["error TS", "[build failed]", "could not compile"];
/// Output that shows a failure to load, from a runner that reports no results.
const LOAD_ERROR_MARKERS: [&str; 5] =
    ["SyntaxError", "ImportError", "[setup failed]", "during collection", "Exception during run"];

pub(crate) struct ScriptExecutor<'a> {
    workspace: &'a Workspace,
    mutants: &'a [Mutant],
    script: String,
    /// The tests that passed. Empty if the script names none, and is then the only test.
    test_ids: Vec<TestId>,
    /// Whether a survivor is checked for being executed, which costs further runs.
    checks_reach: bool,
    /// Whether the tests load a file, by path.
    loaded_files: HashMap<&'a str, bool>,
    /// Whether the tests call a function, by path and offset.
    called_functions: HashMap<(&'a str, usize), bool>,
    /// The lock on Cargo's persistent build directory.
    build_lock: Option<File>,
}

struct FinishedRun {
    exit_reason: ExitReason,
    is_timeout: bool,
    has_compile_error: bool,
    has_load_error: bool,
    results: Option<TestResults>,
}

/// Writes `text` to the tracked file `path`.
pub(crate) fn write_source(
    workspace: &Workspace,
    path: &str,
    text: impl AsRef<[u8]>,
) -> Result<()> {
    let path = workspace.root.join(path);
    // Python compares a cached module's time to the second.
    if let Some(stem) = path.file_stem().filter(|_| path.extension().is_some_and(|it| it == "py")) {
        let mut cached = files::list_directory(&path.with_file_name("__pycache__"));
        cached.retain(|it| it.file_prefix() == Some(stem));
        cached.iter().for_each(|it| drop(fs::remove_file(it)));
    }
    fs::write(&path, text).context(format!("write {}", path.display()))
}

impl<'a> ScriptExecutor<'a> {
    /// Runs the suite without a mutant. Returns `None` if no test passes.
    pub(crate) fn prepare(
        workspace: &'a Workspace,
        mutants: &'a [Mutant],
        checks_reach: bool,
    ) -> Result<Option<(Self, TestMap)>> {
        // The selected script reports each test, and omits linters and coverage thresholds.
        let script = workspace.query_project(|project| {
            runner::build_selected_script(&workspace.script, project, &TestSelection::All)
        });
        let mut executor = Self {
            workspace,
            mutants,
            script: script.unwrap_or_else(|| workspace.script.clone()),
            test_ids: Vec::new(),
            checks_reach,
            loaded_files: HashMap::new(),
            called_functions: HashMap::new(),
            build_lock: lock_build_directory(workspace),
        };
        let start_time = Instant::now();
        let run = executor.run_script(workspace.timeout)?;
        let duration = start_time.elapsed();
        let is_complete = matches!(run.exit_reason, ExitReason::Exited(_));
        let results = run
            .results
            .filter(|it| is_complete && it.incomplete_reason.is_none() && it.unlisted.passed == 0);
        let mut cases = results.map_or_default(|results| results.cases);
        let failed_ids: HashSet<_> = cases
            .iter()
            .filter(|it| it.outcome != TestOutcome::Passed)
            .map(|it| it.id.clone())
            .collect();
        cases.retain(|case| !failed_ids.contains(&case.id));
        let share = duration / cases.len().max(1) as u32;
        let mut tests = Vec::new();
        for case in cases {
            tests.push(Test { name: case.id.to_string(), file: case.file, duration: share });
            executor.test_ids.push(case.id);
        }
        if tests.is_empty() {
            if run.exit_reason != ExitReason::Exited(0) {
                return Ok(None);
            }
            tests.push(Test { name: "the suite".into(), file: None, duration });
        }
        let reach = vec![Reach::Tests((0..tests.len()).collect()); mutants.len()];
        Ok(Some((executor, TestMap { tests, reach })))
    }

    fn run_script(&self, timeout: Duration) -> Result<FinishedRun> {
        let Workspace { root, paths, scratch_directory, cache_directory, .. } = self.workspace;
        let output_directory = tempfile::tempdir_in(scratch_directory)
            .context("create the directory for $HARMONIA_OUT")?;
        let mut command = self.workspace.build_command(&self.script);
        // A mutated artifact must not reach a build directory that gates use.
        let build_directory =
            if self.build_lock.is_some() { cache_directory } else { scratch_directory };
        command.env("CARGO_BUILD_BUILD_DIR", build_directory.join("script"));
        command.env("HARMONIA_OUT", output_directory.path()).env_remove("PYTHONPYCACHEPREFIX");
        let (mut collector, start_time) = (ResultCollector::new(), Instant::now());
        let output =
            process::run_supervised_streaming(command, timeout, &mut |_| {}, &mut |bytes| {
                collector.push_output(bytes)
            });
        let context = ReportContext {
            output_directory: output_directory.path(),
            root,
            script: &self.script,
            tracked_paths: paths,
        };
        let has_marker = |markers: &[&str]| markers.iter().any(|it| output.output.contains(*it));
        let has_compile_error = has_marker(&COMPILE_ERROR_MARKERS);
        let has_load_error = has_marker(&LOAD_ERROR_MARKERS);
        Ok(FinishedRun {
            is_timeout: matches!(output.exit_reason, ExitReason::Aborted(_))
                && start_time.elapsed() >= timeout,
            has_compile_error,
            has_load_error,
            exit_reason: output.exit_reason,
            results: collector.finish(&context).ok().flatten(),
        })
    }

    /// Runs the suite while each file of `edits` has the given text.
    fn run_with_edits(&self, edits: &[(&str, &str)], request: RunRequest<'_>) -> Result<Outcome> {
        let mut originals = Vec::new();
        for (path, text) in edits {
            originals.push((
                path,
                fs::read(self.workspace.root.join(path)).context(format!("read {path}"))?,
            ));
            write_source(self.workspace, path, text)?;
        }
        let run = self.run_script(request.timeout);
        originals
            .into_iter()
            .try_for_each(|(path, bytes)| write_source(self.workspace, path, bytes))?;
        Ok(self.interpret_run(&run?, request.tests))
    }

    fn interpret_run(&self, run: &FinishedRun, tests: &[usize]) -> Outcome {
        if run.is_timeout {
            return Outcome::Timeout;
        }
        let cases = run.results.as_ref().map_or_default(|results| results.cases.as_slice());
        let collect_ids = |outcome| {
            HashSet::<&TestId>::from_iter(
                cases.iter().filter(|it| it.outcome == outcome).map(|it| &it.id),
            )
        };
        if self.test_ids.is_empty() {
            return match run.exit_reason {
                ExitReason::Exited(0) => Outcome::Survived,
                _ if run.has_compile_error => Outcome::CompileError,
                ExitReason::Exited(_)
                    if !run.has_load_error && collect_ids(TestOutcome::LoadFailed).is_empty() =>
                {
                    Outcome::Killed(0)
                }
                _ => Outcome::BuildError,
            };
        }
        let (failed, passed) = (collect_ids(TestOutcome::Failed), collect_ids(TestOutcome::Passed));
        match tests.iter().find(|&&test| failed.contains(&self.test_ids[test])) {
            Some(&test) => Outcome::Killed(test),
            None if run.exit_reason == ExitReason::Exited(0) => Outcome::Survived,
            None if tests.iter().all(|&test| passed.contains(&self.test_ids[test])) => {
                Outcome::Survived
            }
            None if run.has_compile_error => Outcome::CompileError,
            None => Outcome::BuildError,
        }
    }

    /// Returns whether the tests load the file of `mutant`, and call its function.
    fn is_executed(
        &mut self,
        mutant: &'a Mutant,
        source: &str,
        request: RunRequest<'_>,
    ) -> Result<bool> {
        let path = mutant.path.as_str();
        if !self.loaded_files.contains_key(path) {
            let outcome = self.run_with_edits(&[(path, INVALID_SOURCE)], request)?;
            self.loaded_files.insert(path, outcome != Outcome::Survived);
        }
        let Some(function) = mutant.function.as_ref().filter(|_| self.loaded_files[path]) else {
            return Ok(self.loaded_files[path]);
        };
        let key = (path, function.range.start);
        if !self.called_functions.contains_key(&key) {
            let replacement = build_failing_body(mutant, source).unwrap_or_default();
            let failing = Mutant {
                range: function.body.clone(),
                replacement,
                node_kind: NodeKind::Block,
                ..mutant.clone()
            };
            let text = apply_compilably(&failing, source);
            let outcome = self.run_with_edits(&[(path, &text)], request)?;
            self.called_functions
                .insert(key, matches!(outcome, Outcome::Killed(_) | Outcome::Timeout));
        }
        Ok(self.called_functions[&key])
    }

    /// Returns whether the tests were found not to load the file `path`.
    pub(crate) fn is_unloaded(&self, path: &str) -> bool {
        self.loaded_files.get(path) == Some(&false)
    }

    /// Returns whether the suite passes although no source file can be parsed.
    pub(crate) fn ignores_checkout(&self) -> Result<bool> {
        let is_source = |path: &&'a String| {
            let is_regular =
                self.workspace.root.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
            is_regular && Language::from_path(path).and_then(find_operator_table).is_some()
        };
        let edits: Vec<_> = self
            .workspace
            .paths
            .iter()
            .filter(is_source)
            .map(|it| (it.as_str(), INVALID_SOURCE))
            .collect();
        let tests: Vec<_> = (0..self.test_ids.len().max(1)).collect();
        let request = RunRequest { mutant: None, tests: &tests, timeout: self.workspace.timeout };
        Ok(self.run_with_edits(&edits, request)? == Outcome::Survived)
    }
}

impl Executor for ScriptExecutor<'_> {
    fn run_tests(&mut self, request: RunRequest<'_>) -> Result<Outcome> {
        let Some(mutant) = request.mutant.map(|index| &self.mutants[index]) else {
            return self.run_with_edits(&[], request);
        };
        let path = mutant.path.as_str();
        let key = mutant.function.as_ref().map(|function| (path, function.range.start));
        if self.is_unloaded(path)
            || key.is_some_and(|key| self.called_functions.get(&key) == Some(&false))
        {
            return Ok(Outcome::NotReached);
        }
        let source =
            fs::read_to_string(self.workspace.root.join(path)).context(format!("read {path}"))?;
        let outcome =
            self.run_with_edits(&[(path, &apply_compilably(mutant, &source))], request)?;
        if let Outcome::Killed(_) = outcome {
            self.loaded_files.insert(path, true);
            self.called_functions.extend(key.map(|key| (key, true)));
        }
        let is_unreached = outcome == Outcome::Survived
            && self.checks_reach
            && !self.is_executed(mutant, &source, request)?;
        Ok(if is_unreached { Outcome::NotReached } else { outcome })
    }
}

/// Returns `source` with `mutant`. In Go and Rust the replaced code stays in a dead branch, since an
/// unused variable or import can be an error.
fn apply_compilably(mutant: &Mutant, source: &str) -> String {
    let original = &source[mutant.range.clone()];
    let signature =
        mutant.function.as_ref().map_or("", |it| &source[it.range.start..it.body.start]);
    let is_compiled =
        matches!(Language::from_path(&mutant.path), Some(Language::Go | Language::Rust));
    let replacement = match mutant.node_kind {
        NodeKind::Statement if is_compiled && mutant.replacement == "{}" => {
            format!("if false {{ {original} }}")
        }
        // The branches of an `impl Trait` would have different types.
        NodeKind::Block
            if is_compiled && original.starts_with('{') && !signature.contains("-> impl") =>
        {
            format!("{{ if true {} else {original} }}", mutant.replacement)
        }
        _ => return mutant.apply(source),
    };
    Mutant { replacement, ..mutant.clone() }.apply(source)
}

/// Returns a body that fails for the function of `mutant`.
fn build_failing_body(mutant: &Mutant, source: &str) -> Option<String> {
    let (language, range) = (Language::from_path(&mutant.path)?, &mutant.function.as_ref()?.range);
    let tree = SyntaxTree::parse(language, source)?;
    let function =
        tree.root().descendants().find(|it| it.bytes() == *range && it.has_kind(FUNCTION_KINDS))?;
    Some((find_operator_table(language)?.build_failing_body)(function))
}

/// Locks Cargo's build directory in the cache, and makes every Rust source newer than its artifacts.
fn lock_build_directory(workspace: &Workspace) -> Option<File> {
    let sources: Vec<_> = workspace.paths.iter().filter(|path| path.ends_with(".rs")).collect();
    sources.first()?;
    let lock = files::open_lock_file(&workspace.cache_directory.join("script.lock")).ok()?;
    lock.try_lock().ok()?;
    for path in sources.iter().map(|path| workspace.root.join(path)).filter(|it| !it.is_symlink()) {
        File::options().append(true).open(path).ok()?.set_modified(SystemTime::now()).ok()?;
    }
    Some(lock)
}
