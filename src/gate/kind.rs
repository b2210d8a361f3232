//! The interface that every kind of gate implements.

use super::checkout::Checkout;
use super::progress::Observer;
use super::report_section::{SectionInput, format_code_block};
use super::result::GateResult;
use crate::error::Result;
use crate::model::evidence::AcceptanceReason;
use crate::model::gate::{ChangeGateDefinition, Gate};
use crate::model::policy::Policy;
use crate::model::scope::Scope;
use crate::task::context::ChangeContext;
use crate::text;

/// How the lifecycle handles a gate's failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureHandling {
    /// The failure blocks the change until the implementation is fixed.
    Blocking,
    /// The failure blocks the change until the tests are restored or locked again.
    RequiresRelock,
    /// A failure with `GateResult::locations` returns to the test engineer, and an acceptance can
    /// override it. A failure without locations is `Blocking`.
    Overridable(AcceptanceReason),
}

/// All behaviour that depends on the kind of a gate.
pub(crate) trait GateKind: Sync {
    /// Returns the name of the gate and of its claim.
    fn name(&self) -> &'static str;

    /// Returns the gate's definition for a task with `scope`, or `None` if it does not apply. Its
    /// fields must include every input of `run` other than the change.
    fn define(
        &self,
        context: &ChangeContext<'_>,
        scope: &Scope,
    ) -> Result<Option<ChangeGateDefinition>>;

    /// Runs `gate` once. The caller verifies that the tree did not change during the run.
    fn run(
        &self,
        context: &ChangeContext<'_>,
        gate: &Gate,
        checkout: &Checkout,
        observer: Observer<'_>,
    ) -> Result<GateResult>;

    /// Returns the tree gates whose output this gate reads and lacks. `check` runs them first, and
    /// skips this gate if one of them does not pass.
    fn list_missing_inputs(&self, _context: &ChangeContext<'_>) -> Result<Vec<Gate>> {
        Ok(Vec::new())
    }

    /// Returns whether the gate compares a test gate's runs on one tree, so that a retry outdates it.
    fn reads_earlier_runs(&self) -> bool {
        false
    }

    /// Deletes the results that the gate would reuse from its earlier runs.
    fn discard_cache(&self, _context: &ChangeContext<'_>) {}

    /// Returns how the lifecycle handles the gate's failure.
    fn failure_handling(&self) -> FailureHandling {
        FailureHandling::Blocking
    }

    /// Returns whether the gate runs commands from the task's scope, which an agent writes. Hooks
    /// guard such commands and never run them.
    fn runs_scope_commands(&self) -> bool {
        false
    }

    /// Fails if no gate, of this or any other kind, may run.
    fn check_preconditions(&self, _context: &ChangeContext<'_>) -> Result<()> {
        Ok(())
    }

    /// Returns the detail of the gate's `unmeasured` claim if `policy` does not configure it.
    fn describe_missing_config(&self, _policy: &Policy) -> Option<&'static str> {
        None
    }

    /// Returns a warning if `verify --rerun` cannot rerun the gate in this clone.
    fn find_rerun_blocker(&self, _context: &ChangeContext<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns the lines that `accept` shows for the `locations` of an overridable failure.
    fn format_locations(
        &self,
        _context: &ChangeContext<'_>,
        locations: &[String],
    ) -> Result<Vec<String>> {
        let format_line =
            |location: &String| format!("{}: {}", self.name(), text::escape_line(location));
        Ok(locations.iter().map(format_line).collect())
    }

    /// Returns the title of the gate's section in the gate report.
    fn report_title(&self) -> &'static str {
        self.name()
    }

    /// Returns the body of the gate's section in the gate report. An empty body omits the section.
    fn format_report_section(
        &self,
        context: &ChangeContext<'_>,
        input: &SectionInput<'_>,
    ) -> Result<String> {
        Ok(match (input.run_report, input.previous_body) {
            (Some(run_report), _) => format_code_block(run_report),
            (None, Some(previous_body)) => previous_body.to_owned(),
            (None, None) => {
                format_code_block(&self.format_locations(context, input.locations)?.join("\n"))
            }
        })
    }
}
