//! The Go toolchain: `go test -exec`, and the flags of a test binary.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::recording::RecordedCommand;
use super::toolchain::{BuildReport, Location, Span, Toolchain, to_relative_path};
use super::{go_packages, go_switches};
use crate::mutation::executor::interface::Workspace;
use crate::mutation::executor::schemata::Switch;
use crate::mutation::mutant::Mutant;
use crate::runner::{Runner, iter_test_files, iter_test_functions};
use crate::syntax::Language;
use crate::syntax::tree::Node;

/// The flags of a test binary that name files in a directory that `go test` deletes.
const OUTPUT_FLAGS: [&str; 3] = ["-test.coverprofile=", "-test.gocoverdir=", "-test.testlogfile="];

static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(\S.*?\.go):(\d+)(?::\d+)?: ").expect("the pattern is valid")
});

pub(super) struct Go;

impl Toolchain for Go {
    fn get_language(&self) -> Language {
        Language::Go
    }

    fn get_program(&self) -> (&'static str, &'static [Runner]) {
        ("go", &[Runner::Go])
    }

    fn build_switches(
        &self,
        node: Node<'_>,
        mutant: &Mutant,
        index: usize,
        file_id: usize,
    ) -> Option<Vec<Switch>> {
        go_switches::build_switches(node, mutant, index, file_id)
    }

    fn get_runtime_template(&self) -> &'static str {
        include_str!("runtime.go.in")
    }

    fn build_imports(&self, root: Node<'_>) -> Option<(usize, &'static str)> {
        const IMPORTS: &str = r#"; import (harmoniaOS "os"; harmoniaStrconv "strconv"; harmoniaStrings "strings"; harmoniaAtomic "sync/atomic")"#;
        Some((root.children().find(|child| child.kind() == "package_clause")?.bytes().end, IMPORTS))
    }

    fn narrow_command(
        &self,
        command: &mut RecordedCommand,
        directories: &BTreeSet<PathBuf>,
        deadline: Instant,
    ) {
        go_packages::narrow_packages(command, directories, deadline);
    }

    fn redirect_tests(
        &self,
        mut command: RecordedCommand,
        recorder: &[String],
    ) -> Option<RecordedCommand> {
        let flags = command.variables.get(std::ffi::OsStr::new("GOFLAGS"));
        if command.has_option(&["-exec", "--exec"])
            || flags.is_some_and(|it| it.to_string_lossy().contains("-exec"))
        {
            return None;
        }
        // `-exec` has quotes, but no escapes.
        let quote_word = |word: &String| {
            if word.contains('\'') { format!("\"{word}\"") } else { format!("'{word}'") }
        };
        let exec_flag =
            format!("-exec={}", Vec::from_iter(recorder.iter().map(quote_word)).join(" "));
        // `-e` reports all errors. The last value of a flag counts, so the script's `-gcflags` stays.
        let index = command.args.iter().position(|arg| arg == "test")? + 1;
        command.args.insert(index, "-gcflags=-e".into());
        command.insert_options("-args", &["-json=false", "-vet=off", &exec_flag]);
        Some(command)
    }

    fn parse_build_output(&self, output: &str, is_success: bool, directory: &Path) -> BuildReport {
        let errors = ERROR_LINE.captures_iter(output).filter_map(|captures| {
            let path = dunce::canonicalize(directory.join(&captures[1])).ok()?;
            Some(vec![Location { path, span: Span::Line(captures[2].parse().ok()?) }])
        });
        BuildReport { is_complete: is_success, errors: errors.collect(), ..BuildReport::default() }
    }

    fn build_list_args(&self, command: &RecordedCommand) -> Option<Vec<String>> {
        // The list ignores these filters.
        (!command.has_option(&["-test.run", "-test.bench", "-test.fuzz"])).then(|| {
            [vec!["-test.list=.".to_owned()], self.select_tests(command, &[]).args].concat()
        })
    }

    fn parse_listed_test<'a>(&self, line: &'a str) -> Option<&'a str> {
        let is_name = line.chars().all(|character| character.is_alphanumeric() || character == '_');
        (is_name && ["Test", "Example", "Fuzz"].iter().any(|it| line.starts_with(it)))
            .then_some(line)
    }

    fn parse_failed_test<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.strip_prefix("--- FAIL: ")?.split(' ').next()
    }

    fn select_tests(&self, command: &RecordedCommand, names: &[String]) -> RecordedCommand {
        let mut command = command.clone();
        command.args.retain(|arg| !OUTPUT_FLAGS.iter().any(|flag| arg.starts_with(flag)));
        command.args.insert(0, "-test.failfast".into());
        if !names.is_empty() {
            command.args.insert(0, format!("-test.run=^({})$", names.join("|")));
        }
        command
    }

    fn locate_tests(
        &self,
        workspace: &Workspace,
        _report: &BuildReport,
        command: &RecordedCommand,
        names: &[String],
    ) -> (String, Vec<Option<String>>) {
        let directory = to_relative_path(workspace, &command.directory).unwrap_or_default();
        let mut files = BTreeMap::new();
        workspace.query_project(|project| {
            for path in iter_test_files(project, &directory) {
                let source = (project.read_file)(path).unwrap_or_default();
                files.extend(
                    iter_test_functions(&source).map(|name| (name.to_owned(), path.to_owned())),
                );
            }
        });
        (format!("./{directory}"), names.iter().map(|name| files.get(name).cloned()).collect())
    }
}
