//! The lifecycle: the table of stages, steps and roles, and the rule that selects the next step.

#[cfg(test)]
mod tests;
mod transition;

pub(crate) use transition::{
    GateSummary, ReviewState, StageBlocker, TaskProgress, TicketState, select_next_step,
    select_step_in_stage,
};

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::role::Role;
use super::task_record::Lane;

/// A stage, which is also the name of the command that runs it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    /// Explore directions.
    Ideate,
    /// Agree on the scope.
    Discuss,
    /// Design the change.
    Plan,
    /// Tests, then code, until the gates pass.
    Implement,
    /// Judge the change.
    Review,
    /// Accept, learn, commit and close.
    Capture,
    /// The whole of the quick lane.
    Quick,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The name of a step in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    /// Propose directions.
    Ideate,
    /// Write the scope.
    Scope,
    /// Write the design.
    Design,
    /// Approve autopilot's plan.
    Approve,
    /// Write the tests and lock them.
    Test,
    /// Make the change.
    Build,
    /// Consent to the gates' commands.
    Trust,
    /// Run the gates.
    Check,
    /// Repair a gate that repeatedly gives `error`.
    Repair,
    /// Resolve an edit to the locked tests.
    Relock,
    /// Fix a failing gate.
    Fix,
    /// Test uncovered lines.
    Cover,
    /// Write tests that fail for the surviving mutants.
    Strengthen,
    /// Record a verdict.
    Review,
    /// Address a failed verdict, a rejection or a gate's findings.
    Rework,
    /// Decide an issue that the agents could not resolve.
    Decide,
    /// Accept or reject.
    Accept,
    /// Record learnings.
    Curate,
    /// Commit the change.
    Commit,
    /// Complete the tickets of a split task.
    Tickets,
    /// Create a ticket's worktree.
    Open,
    /// Resolve a ticket's conflicts with previously merged tickets.
    Resolve,
    /// Commit a ticket's work.
    Save,
    /// Merge a ticket.
    Merge,
    /// Move a split task's own branch to its integrated work.
    Promote,
    /// Close the task.
    Close,
}

/// The actor that performs a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Actor {
    /// Whoever is running the lifecycle.
    Caller,
    /// A person, and never an agent.
    Person,
    /// The agent that has this role.
    #[serde(untagged)]
    Agent(Role),
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Caller => "caller",
            Self::Person => "person",
            Self::Agent(role) => role.name(),
        })
    }
}

/// A section of a brief, other than an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BriefSectionKind {
    /// The policy's commands.
    Commands,
    /// The last failed verdict, and the rejections.
    Findings,
    /// Every verdict and rejection.
    History,
    /// Each claim, and the output of the gates that failed.
    Receipts,
    /// The depth of the review, with its lenses and panel.
    Lenses,
    /// The files related to the request.
    #[serde(rename = "related-files")]
    RelatedFiles,
    /// The tests that the change can reach.
    Affected,
    /// Untouched files that depend on the change.
    Dependents,
    /// The learnings relevant to the task.
    Learnings,
    /// The decisions of the earlier tasks whose lines the change touches.
    Decisions,
    /// The decisions of the earlier tasks on files within the boundary.
    #[serde(rename = "boundary-decisions")]
    BoundaryDecisions,
    /// The change's diffstat.
    Files,
    /// The change's diffstat and patch.
    Change,
}

/// A stage's row in the table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StageRow {
    /// The lane of the task that this stage may start.
    pub starts: Option<Lane>,
    /// The steps that can occur in it.
    #[allow(dead_code, reason = "a test checks the transitions against it")]
    pub steps: Vec<Action>,
    /// The change gates that the stage must pass, in addition to the policy's gates.
    #[serde(default)]
    pub gates: Vec<String>,
    /// The roles that the stage's lead consults in a deep review.
    #[serde(default)]
    pub panel: Vec<Role>,
}

/// A step's row in the table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct StepRow {
    /// The actor that performs the step.
    pub actor: Actor,
    /// The instruction for the actor.
    pub instruction: String,
    /// The slash command that triggers the step in an agent host.
    #[serde(rename = "typed")]
    pub slash_command: Option<String>,
    /// The outputs of the step.
    #[serde(default)]
    pub produces: Vec<String>,
    /// Whether the step runs only when the user requests it.
    #[serde(default)]
    pub on_request: bool,
}

/// A role's row in the table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoleRow {
    /// The artifacts that the role reads, if they exist.
    pub reads: Vec<String>,
    /// The other sections of the role's brief, in order.
    #[serde(rename = "sees")]
    pub sections: Vec<BriefSectionKind>,
}

/// The lifecycle definition.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    /// The maximum number of failed rounds per task.
    #[serde(rename = "rounds")]
    pub max_rounds: usize,
    /// Every stage.
    pub stages: BTreeMap<Stage, StageRow>,
    /// Every step.
    pub steps: BTreeMap<Action, StepRow>,
    /// Every role.
    pub roles: BTreeMap<Role, RoleRow>,
}

/// The embedded table, parsed on first use.
pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("stages.yaml"))
        .expect("the embedded `stages.yaml` is valid")
});

/// Returns the autopilot phase of `action`, or `None` for the acceptance and later steps.
pub(crate) fn get_phase(action: Action) -> Option<&'static str> {
    use Action::*;
    Some(match action {
        Ideate | Scope => "understand",
        Design | Approve => "plan",
        Test | Build | Relock | Fix | Cover | Strengthen | Rework => "execute",
        Tickets | Open | Resolve | Save | Merge => "execute",
        Trust | Check | Repair | Review | Decide => "verify",
        Accept | Promote | Curate | Commit | Close => return None,
    })
}
