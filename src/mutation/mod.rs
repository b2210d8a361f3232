//! Mutation testing: generates mutants of changed code, runs the tests against them, and decides
//! what the survivors mean.

mod cache;
mod effects;
mod executor;
mod generate;
mod mutant;
mod operators;
mod plan;
mod reference;
mod schedule;
mod settings;
#[cfg(test)]
mod tests;
mod trial;
mod unchanged;
mod verdict;

pub(crate) use cache::{ResultCache, TrackedFile};
pub(crate) use executor::interface::Workspace;
pub(crate) use generate::{has_operators, plan_mutants};
pub(crate) use plan::{MutantStatus, MutationPlan};
pub(crate) use reference::run_reference;
pub(crate) use schedule::{UNDRIVEN_REASON, run_mutants};
pub(crate) use settings::{RunResult, RunSettings, Suite, get_family};
pub(crate) use verdict::{
    Weakness, count_mutants, describe_undecided_functions, format_mutant, list_exempt_survivors,
    list_weaknesses,
};
