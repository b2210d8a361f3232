//! The Rust toolchain: Cargo's target runner and JSON messages, and the options of libtest.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::Deserialize;

use super::recording::{RecordedCommand, Variables, write_script};
use super::rust_switches;
use super::toolchain::{BuildReport, Location, Span, Toolchain, to_relative_path};
use crate::error::{Context, Result};
use crate::files;
use crate::mutation::executor::interface::Workspace;
use crate::mutation::executor::schemata::Switch;
use crate::mutation::mutant::Mutant;
use crate::runner::{Runner, find_module_file};
use crate::syntax::Language;
use crate::syntax::tree::Node;

/// The wrappers that turn lint errors into warnings in the workspace's crates, each as its variable
/// and its command. Unlike `RUSTFLAGS`, they neither replace the project's flags nor apply to
/// dependencies.
const WRAPPERS: [(&str, &str); 2] =
    [("RUSTC_WORKSPACE_WRAPPER", "\"$@\""), ("RUSTDOC", "rustdoc \"$@\"")];
/// The lints that are errors by default and that a mutant can trigger.
const DENIED_LINTS: [&str; 3] =
    ["arithmetic_overflow", "overflowing_literals", "unconditional_panic"];

/// The symbol of a doctest's function, which has the sanitized path of its file and its line.
static DOCTEST_SYMBOL: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r"(?-u)_doctest_main_(\w+?_rs)_(\d+)_").expect("the pattern is valid")
});

/// A line of `--message-format=json`.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerMessage { manifest_path: PathBuf, message: Diagnostic },
    CompilerArtifact { executable: Option<PathBuf>, target: Target },
}

#[derive(Deserialize)]
struct Target {
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    code: Option<DiagnosticCode>,
    spans: Vec<DiagnosticSpan>,
}

#[derive(Deserialize)]
struct DiagnosticCode {
    code: String,
}

#[derive(Deserialize)]
struct DiagnosticSpan {
    file_name: PathBuf,
    byte_start: usize,
    byte_end: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: DiagnosticSpan,
}

impl Diagnostic {
    /// Returns the locations, the primary ones first, each followed by the calls of its macros.
    fn list_locations(mut self, manifest_path: &Path) -> Vec<Location> {
        self.spans.sort_by_key(|span| !span.is_primary);
        let spans = self.spans.iter().flat_map(|span| {
            std::iter::successors(Some(span), |span| span.expansion.as_ref().map(|it| &it.span))
        });
        let to_location = |span: &DiagnosticSpan| {
            // The name is relative to the workspace's root, which the message does not give.
            let mut paths = manifest_path.ancestors().map(|base| base.join(&span.file_name));
            let path = paths.find_map(|path| dunce::canonicalize(path).ok())?;
            Some(Location { path, span: Span::Bytes(span.byte_start..span.byte_end) })
        };
        spans.filter_map(to_location).collect()
    }
}

pub(super) struct Cargo;

/// Writes `WRAPPERS` to `directory`, and returns the variables that select them.
fn write_wrappers(directory: &Path) -> Result<Variables> {
    // dash does not pass on variables such as CARGO_BIN_EXE_my-tool.
    let shell = if which::which("bash").is_ok() { "bash" } else { "sh" };
    let write_wrapper = |(name, command): (&str, &str)| {
        let path = directory.join(name.to_ascii_lowercase());
        let script = format!(
            "#!/usr/bin/env {shell}\ncase \" $* \" in *' --cap-lints'*) exec {command} ;; esac\n\
             exec {command} --cap-lints warn\n"
        );
        write_script(&path, &script).map(|()| (name.into(), path.into()))
    };
    WRAPPERS.into_iter().map(write_wrapper).collect()
}

fn is_doctest(command: &RecordedCommand) -> bool {
    command.program.ends_with("rust_out")
}

/// Returns the name of the only test that `command` runs, if nextest started it.
fn get_nextest_name(command: &RecordedCommand) -> Option<&String> {
    match command.args.as_slice() {
        [exact, name, nocapture, ..] if exact == "--exact" && nocapture == "--nocapture" => {
            Some(name)
        }
        _ => None,
    }
}

/// Returns the name and the file of the doctest binary `command` of the package in `directory`.
fn locate_doctest(
    workspace: &Workspace,
    command: &RecordedCommand,
    directory: &str,
) -> (String, Option<String>) {
    let program = fs::read(&command.program).unwrap_or_default();
    let Some(captures) = DOCTEST_SYMBOL.captures(&program) else {
        return (format!("./{directory} doctests"), None);
    };
    let [stem, line] = captures.extract().1.map(String::from_utf8_lossy);
    let is_source = |path: &&String| {
        path.starts_with(directory)
            && path.replace(|it: char| !it.is_ascii_alphanumeric(), "_").ends_with(&*stem)
    };
    let file = workspace.paths.iter().filter(is_source).min_by_key(|path| path.len());
    (format!("{} doctest (line {line})", file.map_or(&*stem, String::as_str)), file.cloned())
}

impl Toolchain for Cargo {
    fn get_language(&self) -> Language {
        Language::Rust
    }

    fn get_program(&self) -> (&'static str, &'static [Runner]) {
        ("cargo", &[Runner::Cargo, Runner::Nextest])
    }

    fn build_switches(
        &self,
        node: Node<'_>,
        mutant: &Mutant,
        index: usize,
        file_id: usize,
    ) -> Option<Vec<Switch>> {
        Some(vec![rust_switches::build_switch(node, mutant, index, file_id)?])
    }

    fn get_runtime_template(&self) -> &'static str {
        include_str!("runtime.rs.in")
    }

    fn isolate_build(&self, workspace: &Workspace) -> Result<(Variables, Option<File>)> {
        let cache = workspace.cache_directory.join("cargo");
        let lock =
            files::open_lock_file(&cache.join("lock")).ok().filter(|lock| lock.try_lock().is_ok());
        let directory =
            if lock.is_some() { cache } else { workspace.scratch_directory.join("cargo-build") };
        let mut variables = write_wrappers(&directory)?;
        // Cargo accepts an artifact that is newer than its sources, even that of another checkout.
        let paths = workspace.paths.iter().map(|path| workspace.root.join(path));
        for path in paths.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file())) {
            let result = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            result.context(format_args!("set the modification time of {}", path.display()))?;
        }
        // Tests may expect programs in `target`, but a link would lead out of the checkout.
        let target = Some(workspace.root.join("target")).filter(|path| !path.is_symlink());
        let settings = [
            (
                "CARGO_TARGET_DIR",
                target.unwrap_or_else(|| workspace.scratch_directory.join("target")),
            ),
            ("CARGO_BUILD_BUILD_DIR", directory.join("build")),
            ("CARGO_PROFILE_DEV_DEBUG", "0".into()),
            ("CARGO_PROFILE_TEST_DEBUG", "0".into()),
        ];
        variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
        Ok((variables, lock))
    }

    fn redirect_tests(
        &self,
        mut command: RecordedCommand,
        recorder: &[String],
    ) -> Option<RecordedCommand> {
        let is_runner = |name: &str| name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER");
        if command.variables.keys().any(|name| is_runner(&name.to_string_lossy())) {
            return None;
        }
        for name in ["--target-dir", "--message-format", "--cargo-message-format"] {
            while let Some(index) =
                command.args.iter().position(|arg| arg.split('=').next() == Some(name))
            {
                let count = if command.args[index] == name { 2 } else { 1 };
                command.args.drain(index..command.args.len().min(index + count));
            }
        }
        let runner =
            format!("target.'cfg(all())'.runner={}", serde_json::to_string(recorder).ok()?);
        command.insert_options("--", &["--config", &runner]);
        if command.has_option(&["nextest"]) {
            command.insert_options("--", &["--cargo-message-format=json"]);
        } else {
            command.args.retain(|arg| arg != "--no-fail-fast");
            command.insert_options("--", &["--message-format=json", "--no-fail-fast"]);
        }
        Some(command)
    }

    fn parse_build_output(&self, output: &str, is_success: bool, _directory: &Path) -> BuildReport {
        let mut report = BuildReport::default();
        for message in output.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match message {
                Message::CompilerArtifact { executable, target } => {
                    report.root_files.extend(executable.map(|path| (path, target.src_path)));
                }
                Message::CompilerMessage { manifest_path, message } if message.level == "error" => {
                    report.errors.push(message.list_locations(&manifest_path));
                }
                Message::CompilerMessage { manifest_path, message } => {
                    if message
                        .code
                        .as_ref()
                        .is_some_and(|it| DENIED_LINTS.contains(&it.code.as_str()))
                    {
                        report.capped_errors.extend(message.list_locations(&manifest_path));
                    }
                }
            }
        }
        // The recorder succeeds, so rustdoc reports each `should_panic` doctest as failed.
        report.expected_failure_count =
            output.matches("succeeded, but it's marked `should_panic`").count();
        let failure_count = output.lines().filter(|line| line.starts_with("---- ")).count();
        report.is_complete =
            is_success || failure_count > 0 && failure_count == report.expected_failure_count;
        report
    }

    fn build_list_args(&self, command: &RecordedCommand) -> Option<Vec<String>> {
        (!is_doctest(command) && !command.has_option(&["--exact"]))
            .then(|| [command.args.as_slice(), &["--list".to_owned()]].concat())
    }

    fn parse_listed_test<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.strip_suffix(": test").or(line.strip_suffix(": benchmark"))
    }

    fn parse_failed_test<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.strip_circumfix("---- ", " stdout ----")
    }

    fn select_tests(&self, command: &RecordedCommand, names: &[String]) -> RecordedCommand {
        let mut command = command.clone();
        // Symbolizing a backtrace takes longer than most tests.
        command.variables.insert("RUST_BACKTRACE".into(), "0".into());
        if is_doctest(&command) {
            // With this path, a binary of merged doctests runs each in its own process.
            command
                .variables
                .insert("RUSTDOC_DOCTEST_BIN_PATH".into(), command.program.clone().into());
        } else if !names.is_empty() {
            command.args.push("--exact".into());
            command.args.extend_from_slice(names);
        }
        command
    }

    fn locate_tests(
        &self,
        workspace: &Workspace,
        report: &BuildReport,
        command: &RecordedCommand,
        names: &[String],
    ) -> (String, Vec<Option<String>>) {
        let directory = to_relative_path(workspace, &command.directory).unwrap_or_default();
        if is_doctest(command) {
            let (name, file) = locate_doctest(workspace, command, &directory);
            return (name, vec![file]);
        }
        let root_file = report.root_files.get(&command.program);
        let Some(root_file) = root_file.and_then(|path| to_relative_path(workspace, path)) else {
            return (format!("./{directory}"), Vec::new());
        };
        let find_file = |name: &String| {
            Some(workspace.query_project(|project| find_module_file(project, &root_file, name)))
        };
        match get_nextest_name(command) {
            Some(name) => (format!("{root_file} {name}"), vec![find_file(name)]),
            None => (root_file.clone(), names.iter().map(find_file).collect()),
        }
    }
}
