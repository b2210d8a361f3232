//! Dispatches a payload to its host's adapter, and adapts the decision to that host's capabilities.

use std::io::Read;
use std::time::Instant;

use serde_json::Value;

use super::{agent, logging};
use crate::git::Repo;
use crate::host::adapter::HostAdapter;
use crate::host::event::{Decision, Event, EventKind, Permission, Reply, Tool};
use crate::host::install::{InstallTarget, Manifest};
use crate::host::payload::STOP_REFUSAL_PREFIX;
use crate::host::registry::Caller;
use crate::model::host::Scope;
use crate::project::settings::TRUNK;
use crate::setup::push_hook::write_pre_push_only_directory;
use crate::{env, files};

/// The maximum payload size. A payload may contain an entire file that an agent writes.
const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

/// Reads one payload from `input` and returns the reply. A malformed payload yields an empty reply,
/// because an error would halt some hosts.
pub(crate) fn handle_event(caller: Caller, input: impl Read) -> Reply {
    let try_handle = || {
        let (start_time, mut bytes) = (Instant::now(), Vec::new());
        let byte_count = input
            .take(MAX_PAYLOAD_BYTES + 1)
            .read_to_end(&mut bytes)
            .inspect_err(|error| tracing::warn!(%error, "cannot read the hook payload"))
            .ok()?;
        if byte_count as u64 > MAX_PAYLOAD_BYTES {
            tracing::warn!(limit = MAX_PAYLOAD_BYTES, "denied an oversized hook payload");
            // Fail closed: the payload may contain a call that the guards would deny.
            let stderr =
                format!("harmonia: {}", files::size_limit_error("this event", MAX_PAYLOAD_BYTES));
            return Some(Reply { stderr, exit_code: 2, ..Reply::default() });
        }
        let payload = parse_payload(&bytes)?;
        let detected_host = caller.detect_calling_host(&payload);
        let (configured_caller, caller) =
            (caller, Caller { adapter: detected_host.unwrap_or(caller.adapter), ..caller });
        tracing::debug!(host = caller.adapter.name(), byte_count, "received a hook payload");
        let Some(event) = caller.adapter.parse_event(&payload) else {
            tracing::debug!(
                "ignored the hook payload: its event is not handled, or a required field is missing"
            );
            return None;
        };
        if is_handled_by_other_install(configured_caller, detected_host, &event) {
            tracing::debug!("ignored the hook event: another installation handles it");
            return None;
        }
        let decision = agent::handle_event(&event, caller, payload["model"].as_str());
        logging::log_decision(&event, &decision, start_time);
        Some(build_reply(caller, &payload, &event, decision))
    };
    try_handle().unwrap_or_default()
}

/// Parses `bytes` as JSON. Logs the error and returns `None` if they are malformed.
fn parse_payload(bytes: &[u8]) -> Option<Value> {
    let log_error =
        |error: &dyn std::fmt::Display| tracing::warn!(%error, "malformed hook payload");
    let Some(json) = crate::text::decode(bytes) else {
        log_error(&"the payload is not UTF-8 text");
        return None;
    };
    serde_json::from_str(&json).inspect_err(|error| log_error(error)).ok()
}

/// Returns whether another installation's hook also handles `event`. Handling it twice would
/// duplicate the session context and count a stop refusal twice. Guards are idempotent, so they
/// always run.
fn is_handled_by_other_install(
    caller: Caller,
    detected_host: Option<&dyn HostAdapter>,
    event: &Event,
) -> bool {
    if matches!(&event.kind, EventKind::BeforeTool(tool) if !matches!(tool, Tool::Spawn(_))) {
        return false;
    }
    let has_own_install = |detected_host: &dyn HostAdapter| {
        !InstallTarget::list_installed(
            detected_host.host(),
            Repo::discover(&event.cwd).ok().as_ref(),
        )
        .is_empty()
    };
    // The user installation takes precedence, because a host loads it wherever it loads the project
    // installation.
    let is_intact = |target: InstallTarget| Manifest::list_drift(&target).is_empty();
    // The plugin defers to either installation, because an installation cannot detect whether the
    // plugin is loaded.
    let has_project_install = || {
        let launch_directory =
            env::find_host_project_dir().and_then(|path| dunce::canonicalize(path).ok());
        let repo = Repo::discover(&event.cwd).ok();
        let repo = repo.filter(|repo| repo.config_string(TRUNK).is_some());
        let target = repo.and_then(|repo| InstallTarget::for_project(caller.host(), &repo).ok());
        target
            .filter(|target| Some(&target.root) == launch_directory.as_ref())
            .is_some_and(is_intact)
    };
    let is_plugin = caller.is_plugin() && detected_host.is_none();
    detected_host.is_some_and(has_own_install)
        || (is_plugin || caller.scope == Some(Scope::Project))
            && InstallTarget::for_user(caller.host()).is_ok_and(is_intact)
        || is_plugin && has_project_install()
}

/// Encodes `decision` in the protocol of `caller`, with that host's command names.
fn build_reply(caller: Caller, payload: &Value, event: &Event, decision: Decision) -> Reply {
    if caller.is_plugin() {
        return caller.adapter.build_reply(payload, event, &decision);
    }
    let (adapter, capabilities) = (caller.adapter, caller.adapter.get_capabilities(payload));
    let permission = match decision.permission {
        Permission::Ask(reason) if capabilities.can_ask => {
            Permission::Ask(adapter.translate_command_names(&reason))
        }
        Permission::Ask(reason) => Permission::Deny(format!(
            "{} This host cannot ask the user, so tell them what you intended to run and leave it to them.",
            adapter.translate_command_names(&reason)
        )),
        Permission::Deny(reason)
            if matches!(event.kind, EventKind::Stop { .. })
                && capabilities.resubmits_stop_refusal =>
        {
            Permission::Deny(format!(
                "{} {}",
                STOP_REFUSAL_PREFIX,
                adapter.translate_command_names(&reason)
            ))
        }
        Permission::Deny(reason) => Permission::Deny(adapter.translate_command_names(&reason)),
        Permission::Allow(_) if !capabilities.can_allow => Permission::Pass,
        permission => permission,
    };
    // The session-start context explains both name forms, so it is not translated.
    let is_session_start = matches!(event.kind, EventKind::SessionStart | EventKind::Compacted);
    let context = decision
        .context
        .map(|text| if is_session_start { text } else { adapter.translate_command_names(&text) });
    let notice = decision.notice.map(|notice| adapter.translate_command_names(&notice));
    let mut decision = Decision { permission, context, notice, ..decision };
    if caller.host().git_hooks_disabled_marker.is_some() {
        provide_git_hooks_directory(&mut decision);
    }
    adapter.build_reply(payload, event, &decision)
}

/// Sets `git_hooks_directory` if `decision` permits a push. Denies the push if that directory
/// cannot be written.
fn provide_git_hooks_directory(decision: &mut Decision) {
    let is_denied = matches!(decision.permission, Permission::Deny(_));
    let git_dir = decision.push_git_dir.as_deref().filter(|_| !is_denied);
    match git_dir.map(write_pre_push_only_directory).transpose() {
        Ok(directory) => decision.git_hooks_directory = directory,
        Err(error) => {
            decision.permission =
                Permission::Deny(format!("harmonia: this push would not be checked: {error}"));
        }
    }
}
