//! The environment variables that indicate an agent's shell.
//!
//! A variable that an IDE also sets in the user's terminal, such as `CURSOR_TRACE_ID`, or that a
//! user sets as configuration, such as `CODEX_HOME`, is not a marker.

use std::ffi::OsString;

use crate::env;
use crate::model::host::{HOSTS, Host};
use crate::syntax::shell::is_one_of;

/// The generic marker, which build servers and key agents also use as a name.
const GENERIC_MARKER: &str = "AGENT";
/// The markers that no row of `HOSTS` has.
const OTHER_MARKERS: &str = "AI_AGENT AMP_CURRENT_THREAD_ID AUGMENT_AGENT CLINE_ACTIVE CRUSH \
    GOOSE_TERMINAL JUNIE_SHIM_PATH PI_CODING_AGENT ROO_ACTIVE TRAE_AI_SHELL_ID VSCODE_AGENT \
    CURSOR_EXTENSION_HOST_ROLE AWS_EXECUTION_ENV";
/// The values of `GENERIC_MARKER`, other than the names in `HOSTS`, that count in CI too.
const AGENT_VALUES: &str = "1 true amp goose crush";
/// Words that identify a value of `GENERIC_MARKER` as the name of a machine or a key agent.
const UNRELATED_WORDS: &str = "ssh gpg ci build runner jenkins docker linux ubuntu macos windows";
const CI_VARIABLES: [&str; 4] = ["CI", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION"];

fn list_agent_markers() -> impl Iterator<Item = &'static str> {
    let host_markers = HOSTS.iter().flat_map(|host| host.agent_markers).copied();
    let other_markers = OTHER_MARKERS.split_whitespace().chain([GENERIC_MARKER]);
    [env::WORKER_MARKER].into_iter().chain(host_markers).chain(other_markers)
}

/// Returns whether the marker `name` indicates an agent's shell when it is set to `value`.
fn indicates_agent(name: &str, value: &str) -> bool {
    let value = value.to_lowercase();
    let is_enabled = !value.is_empty() && !is_one_of(&value, "0 false no off none");
    match name {
        "AI_AGENT" => is_enabled,
        "CURSOR_EXTENSION_HOST_ROLE" => value == "agent-exec",
        "AWS_EXECUTION_ENV" => value.contains("amazonq"),
        GENERIC_MARKER => {
            let mut words = value.split('@').next().unwrap_or_default().split(['-', '_']);
            let is_known = words.clone().next().is_some_and(|word| {
                is_one_of(word, AGENT_VALUES) || HOSTS.iter().any(|host| host.name == word)
            });
            let is_product_name = words.all(|word| {
                word.chars().all(char::is_alphabetic) && !is_one_of(word, UNRELATED_WORDS)
            });
            let is_ci = CI_VARIABLES.iter().any(|name| env::var(name).is_some());
            is_known || is_enabled && is_product_name && !is_ci
        }
        _ => !value.is_empty(),
    }
}

/// Returns whether setting the variable `name` to `value` can hide an agent's marker.
pub(crate) fn hides_agent_marker(name: &str, value: &str) -> bool {
    list_agent_markers().any(|marker| marker == name)
        && (value == "0" || !indicates_agent(name, value))
}

/// Returns the name of the environment variable that indicates an agent's shell, if one is set.
pub(crate) fn find_agent_marker() -> Option<&'static str> {
    list_agent_markers().find(|name| {
        env::var(name).is_some_and(|value| indicates_agent(name, &value.to_string_lossy()))
    })
}

/// Returns the hosts whose markers are among `variables`, or `None` if there is no marker at all.
pub(crate) fn detect_agent_hosts(
    variables: impl IntoIterator<Item = (OsString, OsString)>,
) -> Option<Vec<&'static Host>> {
    let find_marker = |(name, value): (OsString, OsString)| {
        list_agent_markers()
            .find(|marker| name == **marker && indicates_agent(marker, &value.to_string_lossy()))
    };
    let markers: Vec<_> = variables.into_iter().filter_map(find_marker).collect();
    let is_marked = |host: &&Host| host.agent_markers.iter().any(|name| markers.contains(name));
    (!markers.is_empty()).then(|| HOSTS.iter().filter(is_marked).collect())
}

/// Returns whether this process descends from an agent's shell, as a host's own hook never does.
pub(crate) fn has_shell_only_marker() -> bool {
    HOSTS.iter().filter_map(|host| host.shell_only_marker).any(|name| env::var(name).is_some())
}
