//! The executor for Go and Rust. It compiles all mutants into the test binaries once, and runs
//! those directly with one mutant active.

mod activation;
mod baseline;
mod build;
mod cargo;
mod execution;
mod go;
mod go_packages;
mod go_switches;
mod launcher;
#[cfg(test)]
mod real_runners;
mod recording;
mod rust_switches;
mod sources;
mod toolchain;

use std::collections::BTreeSet;
use std::time::Instant;

use activation::{ReachLog, Selection};
use baseline::{Baseline, TestBinary};
use execution::CompiledTests;
use recording::{record_script, reset_directory};
use sources::Sources;
use toolchain::Toolchain;

use super::interface::{Preparation, Reach, Test, TestMap, Workspace};
use super::leftovers::DirectorySnapshot;
use crate::error::Result;
use crate::mutation::mutant::Mutant;
use crate::platform;

/// Prepares the executor for `go test` and gotestsum.
pub(super) fn prepare_go(workspace: &Workspace, mutants: &[Mutant]) -> Result<Preparation> {
    Ok(prepare_or_decline(&go::Go, workspace, mutants))
}

/// Prepares the executor for `cargo test`, `cargo llvm-cov` and nextest.
pub(super) fn prepare_rust(workspace: &Workspace, mutants: &[Mutant]) -> Result<Preparation> {
    Ok(prepare_or_decline(&cargo::Cargo, workspace, mutants))
}

fn prepare_or_decline(
    toolchain: &'static dyn Toolchain,
    workspace: &Workspace,
    mutants: &[Mutant],
) -> Preparation {
    if !platform::HAS_PROCESS_TREES {
        return Preparation::Unsupported(
            "test binaries cannot be recorded on this platform".into(),
        );
    }
    prepare_executor(toolchain, workspace, mutants)
        .unwrap_or_else(|error| Preparation::Unsupported(error.message))
}

fn prepare_executor(
    toolchain: &'static dyn Toolchain,
    workspace: &Workspace,
    mutants: &[Mutant],
) -> Result<Preparation> {
    let deadline = Instant::now() + workspace.timeout;
    let program = toolchain.get_program();
    let directory = workspace.scratch_directory.join(program.0);
    reset_directory(&directory)?;
    let (variables, build_lock) = toolchain.isolate_build(workspace)?;
    let mut script = record_script(workspace, program, &variables, &directory, deadline)?;
    let paths =
        mutants.iter().filter_map(|it| dunce::canonicalize(workspace.root.join(&it.path)).ok());
    let directories = BTreeSet::from_iter(paths.filter_map(|path| Some(path.parent()?.to_owned())));
    for command in &mut script.commands {
        command.variables.extend(variables.clone());
        toolchain.narrow_command(command, &directories, deadline);
    }

    let log = ReachLog { directory: directory.clone() };
    log.start_logging(Selection::All)?;
    let mut sources = Sources::load(toolchain, &workspace.root, mutants, &directory)?;
    let (commands, report) =
        build::build_tests(toolchain, &script.commands, &mut sources, &directory, deadline)?;
    if script.has_build_step {
        record_script(workspace, program, &variables, &directory, deadline)?;
    }
    // What a procedural macro, a build script or a generator computed is fixed in the binaries.
    for mutant in log.read_mutants()? {
        sources.excluded.entry(mutant).or_insert(Reach::Unsupported);
    }

    let mut baseline = Baseline {
        toolchain,
        log: &log,
        deadline,
        expected_failure_count: report.expected_failure_count,
        peak_memory: 0,
        snapshot: DirectorySnapshot::take(workspace),
    };
    let mut binaries = Vec::new();
    for command in commands {
        let binary = baseline.measure_binary(command)?;
        let names: Vec<_> = binary.groups.iter().flat_map(|group| group.names.clone()).collect();
        let (name, files) = toolchain.locate_tests(workspace, &report, &binary.command, &names);
        binaries.push((name, files, binary));
    }
    binaries.sort_by(|left, right| left.0.cmp(&right.0));

    let (mut test_map, tests) = build_test_map(&binaries, mutants.len());
    for (mutant, reach) in sources.excluded {
        test_map.reach[mutant] = reach;
    }
    let binaries = binaries.into_iter().map(|(_, _, binary)| binary).collect();
    let Baseline { peak_memory, snapshot, .. } = baseline;
    let executor = CompiledTests {
        toolchain,
        log,
        binaries,
        tests,
        peak_memory,
        snapshot,
        _build_lock: build_lock,
    };
    Ok(Preparation::Ready(Box::new(executor), test_map))
}

/// Returns the test map of `binaries`, each of which follows its name and the files of its tests.
/// Also returns the indices of the binary and of the group that each test stands for.
fn build_test_map(
    binaries: &[(String, Vec<Option<String>>, TestBinary)],
    mutant_count: usize,
) -> (TestMap, Vec<(usize, usize)>) {
    let (mut tests, mut indices, mut reach) =
        (Vec::new(), Vec::new(), vec![Vec::new(); mutant_count]);
    for (binary_index, (binary_name, files, binary)) in binaries.iter().enumerate() {
        // Any test may have set up the state in which only the complete run executes a mutant.
        let mut shared_mutants =
            binary.complete_run.as_ref().map_or_default(|run| run.mutants.clone());
        shared_mutants.retain(|it| !binary.groups.iter().any(|group| group.mutants.contains(it)));
        let mut files = files.iter();
        for (group_index, group) in binary.groups.iter().enumerate() {
            for &mutant in group.mutants.union(&shared_mutants).filter(|it| **it < mutant_count) {
                reach[mutant].push(tests.len());
            }
            let name = match group.names.as_slice() {
                [] => binary_name.clone(),
                [name] => format!("{binary_name} {name}"),
                [first, .., last] => format!("{binary_name} {first} to {last}"),
            };
            let mut files: BTreeSet<_> = files.by_ref().take(group.names.len().max(1)).collect();
            let file = files.pop_first().filter(|_| files.is_empty()).cloned().flatten();
            tests.push(Test { name, file, duration: group.duration });
            indices.push((binary_index, group_index));
        }
    }
    (TestMap { tests, reach: reach.into_iter().map(Reach::Tests).collect() }, indices)
}
