//! The recorded findings of a change: which ones apply, and where their lines are now.

mod location;
mod selection;

pub(crate) use location::{LineTracker, Location};
pub(crate) use selection::get_finding_branch;
pub(super) use selection::load_recorded_findings;

use super::Evaluation;
use crate::error::Result;
use crate::model::finding::Finding;
use crate::model::record::RecordedFinding;
use crate::project::Project;
use crate::project::revision::Selector;
use crate::task::consent::ConsentRequest;

/// Returns the recorded findings of `evaluation`, with their paths and lines in its tree.
pub(super) fn locate_findings(evaluation: &Evaluation<'_>) -> Result<Vec<Finding>> {
    let mut tracker = LineTracker::new(evaluation.project, evaluation.revision.tree);
    let locate = |recorded: &RecordedFinding| {
        let finding = &recorded.finding;
        let location = tracker.track_line(recorded.reported.tree, &finding.path, finding.line);
        Finding { path: location.path, line: location.line, ..finding.clone() }
    };
    Ok(evaluation.list_recorded_findings()?.iter().map(locate).collect())
}

/// Returns the findings of the selected change that have a command. Takes no snapshot unless some
/// finding in the repository has one.
pub(crate) fn load_runnable_findings(
    project: &Project,
    selector: &Selector,
) -> Result<Vec<RecordedFinding>> {
    if !project.store.list_indexed_findings()?.iter().any(|indexed| indexed.has_command) {
        return Ok(Vec::new());
    }
    let evaluation = Evaluation::load_selected(project, selector)?;
    let findings = evaluation.list_recorded_findings()?.iter();
    Ok(findings.filter(|recorded| recorded.get_command().is_some()).cloned().collect())
}

/// Loads every command of the selected change that needs consent, those of findings included.
pub(crate) fn load_consent_request(
    project: &Project,
    selector: &Selector,
) -> Result<ConsentRequest> {
    let request = match selector.rev {
        Some(_) => ConsentRequest::load_for_change(&*Evaluation::load_selected(project, selector)?),
        None => ConsentRequest::load_worktree(project, selector.task.as_deref()),
    }?;
    // If the change cannot be evaluated, no finding's command can run either.
    request.with_findings(project, &load_runnable_findings(project, selector).unwrap_or_default())
}
