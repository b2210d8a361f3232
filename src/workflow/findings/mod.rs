//! Records reviewers' and people's findings, and the replies to them.

mod add;
mod commands;
mod import;
mod legacy_veto;
mod location;
mod reply;
mod signing;
mod verdict;

pub(crate) use add::{add_findings, ensure_within_round};
pub(crate) use commands::{list_due_findings, run_finding_commands, run_trusted_finding_commands};
pub(crate) use import::{MAX_IMPORT_BYTES, import_findings};
pub(crate) use legacy_veto::list_legacy_rejections;
pub(crate) use location::parse_location;
pub(crate) use reply::{
    ensure_no_blocking_finding, find_unresolved_finding, list_findings_to_dismiss, record_reply,
    sign_dismissals,
};
pub(crate) use verdict::sign_verdict_replies;
