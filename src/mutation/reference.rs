//! Runs the whole suite on a mutant in a fresh process, as the reference for the fast executors.

use std::time::{Duration, Instant};

use super::effects::Purpose;
use super::executor::interface::{Executor, Outcome, RunRequest, Workspace};
use super::executor::script::ScriptExecutor;
use super::plan::{MutantStatus, MutationPlan};
use super::trial::Trials;
use crate::error::{Error, Result};

/// The number of blocking findings that are confirmed, outside the budget.
const MAX_CONFIRMATIONS: usize = 3;

/// Runs the suite of `workspace` on the replaced body of each function that would block, and updates
/// `statuses`. A test may depend on a function in a way that an executor does not see.
pub(super) fn confirm_survivors(
    workspace: &Workspace,
    plan: &MutationPlan,
    statuses: &mut [MutantStatus],
) -> Result<()> {
    let functions = plan.functions.iter().filter(|it| it.purpose == Purpose::Behaviour);
    let mut indices: Vec<_> =
        functions.filter_map(|it| plan.find_unnoticed_body(it, statuses)).collect();
    indices.retain(|&index| statuses[index] == MutantStatus::Survived);
    let mutants: Vec<_> = indices.iter().map(|&index| plan.mutants[index].clone()).collect();
    if mutants.is_empty() {
        return Ok(());
    }
    let Some((mut executor, map)) = ScriptExecutor::prepare(workspace, &mutants, false)? else {
        return Ok(());
    };
    let (mut trials, mut confirmed_count) = (Trials::new(&mut executor, &map, &mutants), 0);
    for (position, &index) in indices.iter().enumerate() {
        if confirmed_count == MAX_CONFIRMATIONS {
            break;
        }
        match trials.try_mutant(position, true, Instant::now() + workspace.timeout)? {
            Some(MutantStatus::Killed) => statuses[index] = MutantStatus::Killed,
            _ => confirmed_count += 1,
        }
    }
    Ok(())
}

/// Returns the status of each mutant of `plan` according to the whole suite. It cannot tell a
/// survivor from a mutant that no test reaches.
pub(crate) fn run_reference(
    workspace: &Workspace,
    plan: &MutationPlan,
) -> Result<Vec<MutantStatus>> {
    let (mut executor, map) = ScriptExecutor::prepare(workspace, &plan.mutants, false)?
        .ok_or_else(|| Error::indeterminate("the tests do not pass without a mutant"))?;
    let tests: Vec<_> = (0..map.tests.len()).collect();
    let duration: Duration = map.tests.iter().map(|test| test.duration).sum();
    let timeout = duration * 3 + Duration::from_secs(3);
    let run_mutant = |index| {
        Ok(
            match executor.run_tests(RunRequest { mutant: Some(index), tests: &tests, timeout })? {
                Outcome::Killed(_) => MutantStatus::Killed,
                Outcome::Survived | Outcome::NotReached => MutantStatus::Survived,
                Outcome::Timeout => MutantStatus::Timeout,
                Outcome::CompileError | Outcome::BuildError => MutantStatus::LoadError,
            },
        )
    };
    (0..plan.mutants.len()).map(run_mutant).collect()
}
