//! Omits from a `go test` command the packages whose tests cannot execute a mutated file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::build::run_command;
use super::recording::RecordedCommand;
use crate::process::ExitReason;
use crate::syntax::shell::is_one_of;

const BOOLEAN_FLAGS: &str = "-v -json -race -short -cover -failfast -fullpath -trimpath";
/// The flags that decide which files and dependencies a package has.
const BUILD_FLAGS: &str = "-tags -mod -modfile -overlay -race";
const PACKAGE_FORMAT: &str = "-f={{if not .Standard}}{{.ImportPath}}\t{{.Dir}}\t\
    {{join .Imports \",\"}}\t{{join .Deps \",\"}}{{end}}";

/// Replaces the package patterns of `command` with the packages whose tests depend on a package in
/// one of `directories`, or can start a process. Leaves `command` as it is if they are unknown.
pub(super) fn narrow_packages(
    command: &mut RecordedCommand,
    directories: &BTreeSet<PathBuf>,
    deadline: Instant,
) {
    let mut list_args = Vec::from(["list", "-deps", "-test", PACKAGE_FORMAT].map(String::from));
    let (mut kept_args, mut patterns, mut insertion_index) = (Vec::new(), Vec::new(), None);
    let mut args = command.args.iter().skip(1).cloned();
    while let Some(arg) = args.next() {
        if !arg.starts_with('-') {
            insertion_index.get_or_insert(kept_args.len());
            patterns.push(arg);
            continue;
        }
        let name = arg.split('=').next().unwrap_or_default().replacen("--", "-", 1);
        let value_count = match name.as_str() {
            "-args" => usize::MAX,
            _ => usize::from(!arg.contains('=') && !is_one_of(&name, BOOLEAN_FLAGS)),
        };
        let words = Vec::from_iter([arg].into_iter().chain(args.by_ref().take(value_count)));
        if is_one_of(&name, BUILD_FLAGS) {
            list_args.extend_from_slice(&words);
        } else if words.len() == 2 && name != "-args" && words[1].starts_with('-') {
            // The flag is an unknown one that takes no value.
            return;
        }
        kept_args.extend(words);
    }
    let Some(index) = insertion_index.filter(|_| !patterns.iter().any(|it| it.ends_with(".go")))
    else {
        return;
    };
    let list_command = RecordedCommand { args: [list_args, patterns].concat(), ..command.clone() };
    let (exit_reason, output) = run_command(&list_command, deadline);
    let packages = select_packages(&output, directories);
    if exit_reason == ExitReason::Exited(0) && !packages.is_empty() {
        kept_args.splice(index..index, packages);
        command.args.splice(1.., kept_args);
    }
}

/// Returns the packages to test, given the `output` of `go list` in `PACKAGE_FORMAT`.
fn select_packages(output: &str, directories: &BTreeSet<PathBuf>) -> Vec<String> {
    let parse_line = |line| <[&str; 4]>::try_from(Vec::from_iter(str::split(line, '\t'))).ok();
    let packages = Vec::from_iter(output.lines().filter_map(parse_line));
    let relevant = packages.iter().filter(|[_, directory, imports, _]| {
        imports.split(',').any(|import| import == "os/exec")
            || dunce::canonicalize(Path::new(directory)).is_ok_and(|it| directories.contains(&it))
    });
    let relevant = BTreeSet::from_iter(relevant.map(|[name, ..]| *name));
    let tests =
        packages.iter().filter(|[.., deps]| deps.split(',').any(|it| relevant.contains(it)));
    tests.filter_map(|[name, ..]| name.strip_suffix(".test")).map(String::from).collect()
}
