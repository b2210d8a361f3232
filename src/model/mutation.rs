//! The counts and the rules of the mutation gate.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The rule for a function of which every mutant survives.
pub(crate) const UNCONSTRAINED_RULE: &str = "unconstrained-function";
/// The rule for any other surviving mutant.
pub(crate) const SURVIVOR_RULE: &str = "surviving-mutant";
/// The rule for the functions that the budget left without an answer.
pub(crate) const SKIPPED_RULE: &str = "skipped-mutants";

/// The number of mutants with each result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MutantCounts {
    /// The mutants with which a test failed.
    pub killed: usize,
    /// The mutants with which every test passed.
    pub survived: usize,
    /// The mutants that were not tried.
    pub skipped: usize,
    /// The mutants with which the tests did not finish.
    #[serde(skip_serializing_if = "is_zero")]
    pub timeout: usize,
    /// The survivors that `harmonia:exempt` excuses.
    #[serde(skip_serializing_if = "is_zero")]
    pub exempt: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl fmt::Display for MutantCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::default() {
            return f.write_str("no mutants");
        }
        write!(f, "{} killed", self.killed)?;
        let others = [
            (self.survived, "survived"),
            (self.timeout, "timed out"),
            (self.exempt, "exempt"),
            (self.skipped, "skipped"),
        ];
        others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, label)| write!(f, ", {count} {label}"))
    }
}
