//! Decides which mutants are tried, in which order, and by which executor.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::cache::CacheKeys;
use super::effects::Purpose;
use super::executor::find_fast_executor;
use super::executor::interface::{Executor, Preparation, Reach, TestMap, Workspace};
use super::executor::script::{ScriptExecutor, write_source};
use super::mutant::{Mutant, Operator};
use super::plan::{MutantStatus, MutationPlan};
use super::reference::confirm_survivors;
use super::settings::{RunResult, RunSettings, find_covered_unloaded_path, get_family};
use super::trial::Trials;
use crate::error::Result;
use crate::syntax::Language;
use crate::{process, text};

/// The default budget is the longer of this and twice the suite's run time.
const MIN_BUDGET: Duration = Duration::from_secs(30);
/// The number of mutants that are given to one executor. The rest are skipped.
const MAX_MUTANTS: usize = 3000;

/// Tries the mutants of `settings.plan`. `on_progress` receives the numbers of finished and of all
/// mutants.
pub(crate) fn run_mutants(
    settings: &RunSettings<'_>,
    on_progress: &mut dyn FnMut(usize, usize),
) -> Result<RunResult> {
    let plan = settings.plan;
    let mut scheduler = Scheduler {
        settings,
        on_progress,
        statuses: vec![MutantStatus::NotReached; plan.mutants.len()],
        result: RunResult::default(),
        suite_duration: Duration::ZERO,
        elapsed: Duration::ZERO,
        finished_count: 0,
        remaining_batch_count: 0,
        unloaded_paths: Vec::new(),
    };
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for index in order_mutants(plan) {
        families.entry(get_family(&plan.mutants[index].path)).or_default().push(index);
    }
    let mut batches = Vec::new();
    for (language, indices) in &families {
        let suites = settings
            .suites
            .iter()
            .filter(|suite| language.is_some_and(|it| suite.languages.contains(&it)));
        if suites.clone().next().is_none() {
            scheduler.mark_unmeasured(indices, UNDRIVEN_REASON);
        }
        batches.extend(suites.filter_map(|suite| Some((&suite.workspace, (*language)?, indices))));
    }
    for (batch_index, &(workspace, language, indices)) in batches.iter().enumerate() {
        scheduler.remaining_batch_count = (batches.len() - batch_index) as u32;
        let mut indices = indices.clone();
        indices.retain(|&index| scheduler.statuses[index] != MutantStatus::Killed);
        scheduler.record_statuses(
            indices.drain(indices.len().min(MAX_MUTANTS)..).map(|it| (it, MutantStatus::Skipped)),
        );
        if !indices.is_empty() && scheduler.result.foreign_code.is_none() {
            scheduler.run_batch(workspace, language, &indices)?;
        }
    }
    if let Some(path) = find_covered_unloaded_path(settings, &scheduler.unloaded_paths) {
        scheduler.result.foreign_code =
            Some(format!("{} is covered, but the tests pass without it", text::escape_line(path)));
    }
    if scheduler.result.foreign_code.is_none() {
        for suite in settings.suites {
            confirm_survivors(&suite.workspace, plan, &mut scheduler.statuses)?;
        }
    }
    scheduler.result.cache.statuses = scheduler.statuses;
    Ok(scheduler.result)
}

/// The reason for `unmeasured` if no suite can judge a language.
pub(crate) const UNDRIVEN_REASON: &str = "no test runner for the changed code can be driven";

/// Returns the indices of the mutants in an order that depends only on the change, and that spreads
/// a short budget over all functions.
fn order_mutants(plan: &MutationPlan) -> Vec<usize> {
    let seed = text::sha256_hex(format!("{:?}", plan.sources));
    let mut indices: Vec<_> = (0..plan.mutants.len()).collect();
    indices.sort_by_cached_key(|&index| {
        let mutant = &plan.mutants[index];
        (
            mutant.operator != Operator::Body,
            mutant.function.is_none(),
            text::sha256_hex(format!("{seed}{index}")),
        )
    });
    indices
}

struct Scheduler<'a> {
    settings: &'a RunSettings<'a>,
    on_progress: &'a mut dyn FnMut(usize, usize),
    statuses: Vec<MutantStatus>,
    result: RunResult,
    suite_duration: Duration,
    /// The part of the budget that is spent.
    elapsed: Duration,
    finished_count: usize,
    /// The pairs of a suite and a language that share the rest of the budget.
    remaining_batch_count: u32,
    /// Each mutated file, once for each suite that does not load it.
    unloaded_paths: Vec<String>,
}

impl Scheduler<'_> {
    fn record_statuses(&mut self, statuses: impl IntoIterator<Item = (usize, MutantStatus)>) {
        for (index, status) in statuses {
            self.statuses[index] = self.statuses[index].max(status);
        }
    }

    fn mark_unmeasured(&mut self, indices: &[usize], reason: &'static str) {
        self.record_statuses(indices.iter().map(|&index| (index, MutantStatus::Skipped)));
        self.result.unmeasured_reason = Some(reason);
    }

    fn list_mutants(&self, indices: &[usize]) -> Vec<Mutant> {
        indices.iter().map(|&index| self.settings.plan.mutants[index].clone()).collect()
    }

    /// Tries the mutants `indices` with the fast executor, and what that leaves with the script.
    fn run_batch(
        &mut self,
        workspace: &Workspace,
        language: Language,
        indices: &[usize],
    ) -> Result<()> {
        let (plan, mutants) = (self.settings.plan, self.list_mutants(indices));
        let mut remaining = indices.to_vec();
        match find_fast_executor(language).map(|prepare| prepare(workspace, &mutants)) {
            Some(Ok(Preparation::Ready(mut executor, mut map))) => {
                if self.settings.is_covered && self.settings.suites.len() == 1 {
                    map.distrust_unreached_functions(&mutants);
                }
                remaining =
                    self.run_executor(workspace, &mut *executor, &map, indices, &mutants)?;
            }
            Some(Ok(Preparation::ForeignCode(message))) => self.result.foreign_code = Some(message),
            Some(Ok(Preparation::Unsupported(reason))) => self.result.notes.push(reason),
            Some(Err(error)) => self.result.notes.push(error.message),
            None => {}
        }
        for (path, source) in &plan.sources {
            write_source(workspace, path, source)?;
        }
        if remaining.is_empty() || self.result.foreign_code.is_some() {
            return Ok(());
        }
        if self.compute_remaining_budget().is_zero() {
            self.record_statuses(remaining.into_iter().map(|index| (index, MutantStatus::Skipped)));
            return Ok(());
        }
        let mutants = self.list_mutants(&remaining);
        let Some((mut executor, map)) = ScriptExecutor::prepare(workspace, &mutants, true)? else {
            self.mark_unmeasured(&remaining, "the tests do not pass in a temporary checkout");
            return Ok(());
        };
        let unreached = self.run_executor(workspace, &mut executor, &map, &remaining, &mutants)?;
        self.finished_count += unreached.len();
        let paths: BTreeSet<_> = indices.iter().map(|&it| &plan.mutants[it].path).collect();
        let unloaded_paths: Vec<_> = paths.iter().filter(|it| executor.is_unloaded(it)).collect();
        if unloaded_paths.len() == paths.len() && executor.ignores_checkout()? {
            self.result.foreign_code =
                Some("the tests pass without any source file of the checkout".into());
        }
        self.unloaded_paths.extend(unloaded_paths.into_iter().map(|path| path.to_string()));
        Ok(())
    }

    fn compute_remaining_budget(&self) -> Duration {
        let budget = self.settings.budget.unwrap_or(MIN_BUDGET.max(self.suite_duration * 2));
        budget.saturating_sub(self.elapsed)
    }

    /// Tries `mutants`, which are those at `indices` of the plan. Returns the indices of those about
    /// which `executor` cannot tell.
    fn run_executor(
        &mut self,
        workspace: &Workspace,
        executor: &mut dyn Executor,
        map: &TestMap,
        indices: &[usize],
        mutants: &[Mutant],
    ) -> Result<Vec<usize>> {
        let RunSettings { plan, files, cache, .. } = *self.settings;
        self.suite_duration =
            self.suite_duration.max(map.tests.iter().map(|test| test.duration).sum());
        let keys = CacheKeys::new(workspace, files, &plan.sources, map);
        let compute_key = |(mutant, reach): (&Mutant, &Reach)| match reach {
            Reach::Tests(tests) if !tests.is_empty() => {
                Some(keys.compute_key(mutant, &plan.sources[&mutant.path], tests))
            }
            _ => None,
        };
        let keys: Vec<_> = mutants.iter().zip(&map.reach).map(compute_key).collect();
        let positions: HashMap<_, _> =
            indices.iter().enumerate().map(|(position, &index)| (index, position)).collect();
        let get_cached =
            |index: usize| cache.entries.get(keys[positions[&index]].as_ref()?).copied();
        let mut trials = Trials::new(executor, map, mutants);
        let (start_time, budget) = (Instant::now(), self.compute_remaining_budget());
        let mut results = HashMap::<usize, Option<MutantStatus>>::new();

        // The blocking question comes first: a function's mutants are tried until one is noticed.
        // The cache only orders them, since a caller or a callee may have changed.
        let mut functions: Vec<_> =
            plan.functions.iter().filter(|it| it.purpose == Purpose::Behaviour).collect();
        functions.sort_by_cached_key(|it| {
            it.mutants.clone().filter_map(|index| positions.get(&index)).min().copied()
        });
        let mut queue = Vec::new();
        for function in functions {
            let mut own: Vec<_> =
                function.mutants.clone().filter(|index| positions.contains_key(index)).collect();
            own.sort_by_key(|&it| {
                (get_cached(it) != Some(MutantStatus::Killed), plan.mutants[it].operator, it)
            });
            queue.extend(own.into_iter().map(|index| (index, Some(function))));
        }
        if !self.settings.is_blocking_only {
            queue.extend(indices.iter().map(|&index| (index, None)));
        }

        // Other mutants leave time for the blocking questions of later executors.
        let has_later_question = mutants
            .iter()
            .zip(&map.reach)
            .any(|(it, reach)| it.operator == Operator::Body && *reach == Reach::Unsupported);
        let share = budget / (self.remaining_batch_count + u32::from(has_later_question));
        for (index, function) in queue {
            let is_cleared = function.is_some_and(|it| {
                self.statuses[it.mutants.clone()].iter().any(|status| status.is_noticed())
            });
            if is_cleared || results.contains_key(&index) || process::is_interrupted() {
                continue;
            }
            let cached = get_cached(index);
            let deadline = start_time + if function.is_some() { budget } else { share };
            let status = match (cached, function) {
                (Some(status), None) => {
                    self.result.reused_count += 1;
                    Some(status)
                }
                _ => {
                    let is_decisive = function.is_some() && cached != Some(MutantStatus::Killed);
                    trials.try_mutant(positions[&index], is_decisive, deadline)?
                }
            };
            results.insert(index, status);
            let Some(status) = status else { continue };
            self.record_statuses([(index, status)]);
            if let (
                Some(key),
                MutantStatus::Killed | MutantStatus::Survived | MutantStatus::Timeout,
            ) = (&keys[positions[&index]], status)
            {
                self.result.cache.entries.insert(key.clone(), status);
            }
            self.finished_count += 1;
            (self.on_progress)(self.finished_count.min(plan.mutants.len()), plan.mutants.len());
        }
        self.elapsed += start_time.elapsed();
        Ok(indices.iter().copied().filter(|index| results.get(index) == Some(&None)).collect())
    }
}
