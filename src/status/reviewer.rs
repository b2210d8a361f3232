//! Decides when the review step is `review` instead of the reviewer subagent.

use super::command::SuggestedCommand;
use crate::env;
use crate::evaluation::Evaluation;
use crate::guard::agent_markers::detect_agent_hosts;
use crate::model::host::{Host, Support};
use crate::project::caller::review_session::ReviewSession;

/// Returns the host in whose shell this process runs, if `review` can start its client.
fn find_startable_host() -> Option<&'static Host> {
    detect_agent_hosts(env::list_variables())?
        .into_iter()
        .find(|host| host.support == Support::Hooks)
}

/// Returns the `review` command for the policy's reviewer, or else for the caller's host.
pub(crate) fn suggest_review_command(evaluation: &Evaluation<'_>) -> SuggestedCommand {
    let host = || find_startable_host().map_or("HOST", |host| host.name);
    SuggestedCommand::Review { agent: evaluation.policies.find_reviewer().is_none().then(host) }
}

/// Returns whether an agent should run `review`: the policy names a reviewer, or the host cannot
/// show that a verdict is its reviewer subagent's. A ticket needs one only to resolve a finding.
pub(super) fn needs_headless_reviewer(evaluation: &Evaluation<'_>) -> bool {
    if detect_agent_hosts(env::list_variables()).is_none() || ReviewSession::find_active().is_some()
    {
        return false;
    }
    let lacks_subagent_identity =
        find_startable_host().is_some_and(|host| !host.identifies_subagents);
    if evaluation.is_ticket() {
        let findings = evaluation.list_recorded_findings().unwrap_or_default();
        lacks_subagent_identity && findings.iter().any(|recorded| recorded.blocks_push())
    } else {
        lacks_subagent_identity || evaluation.policies.find_reviewer().is_some()
    }
}
