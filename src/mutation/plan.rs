//! The mutants of a change, and what is known about each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::effects::Purpose;
use super::mutant::{Function, Mutant, Operator};

/// The mutants of a change, with the functions that contain them.
#[derive(Debug, Default)]
pub(crate) struct MutationPlan {
    /// The text of each file that has a mutant, by path.
    pub sources: BTreeMap<String, String>,
    /// The mutants, in source order.
    pub mutants: Vec<Mutant>,
    /// The reason that excuses a mutant, by its index.
    pub(super) exemptions: BTreeMap<usize, String>,
    pub(super) functions: Vec<ChangedFunction>,
}

/// A named function that the change adds or modifies.
#[derive(Debug)]
pub(super) struct ChangedFunction {
    pub path: String,
    pub function: Function,
    pub purpose: Purpose,
    /// The indices of its mutants, including those of its nested functions.
    pub mutants: std::ops::Range<usize>,
}

/// The result for one mutant. If several suites disagree, the greatest applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum MutantStatus {
    /// No test executes it.
    NotReached,
    /// It does not compile.
    Invalid,
    Survived,
    /// It survived, apart from the failure of a flaky test.
    SurvivedFlakyTest,
    /// The tests do not load with it.
    LoadError,
    /// It was not tried.
    Skipped,
    Timeout,
    Killed,
}

impl MutantStatus {
    pub(crate) fn is_survivor(self) -> bool {
        matches!(self, Self::Survived | Self::SurvivedFlakyTest)
    }

    /// Returns whether the suite does not pass with the mutant.
    pub(super) fn is_noticed(self) -> bool {
        matches!(self, Self::Killed | Self::Timeout | Self::LoadError)
    }
}

impl MutationPlan {
    /// Iterates over the indices of the mutants that replace the body of `function`.
    pub(super) fn iter_bodies(&self, function: &ChangedFunction) -> impl Iterator<Item = usize> {
        function.mutants.clone().filter(|&index| {
            let mutant = &self.mutants[index];
            mutant.operator == Operator::Body && mutant.range == function.function.body
        })
    }

    /// Returns a surviving replacement of the body of `function`, if all of its mutants were tried
    /// and none was noticed.
    pub(super) fn find_unnoticed_body(
        &self,
        function: &ChangedFunction,
        statuses: &[MutantStatus],
    ) -> Option<usize> {
        let is_unnoticed =
            statuses[function.mutants.clone()].iter().all(|it| *it < MutantStatus::LoadError);
        self.iter_bodies(function).find(|&index| is_unnoticed && statuses[index].is_survivor())
    }
}
