//! Access to environment variables and the clock. No other module reads them.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::error::{Context, Error, Result};

/// The environment variable that marks the non-interactive agents that `run` spawns.
pub(crate) const WORKER_MARKER: &str = "HARMONIA_AGENT";

/// The environment variable with the token of the reviewer that `review` spawns.
pub(crate) const REVIEW_TOKEN: &str = "HARMONIA_REVIEW";

/// The environment variable with the shared git directory of a headless agent's repository.
pub(crate) const WORKER_GIT_DIR: &str = "HARMONIA_GIT_DIR";
/// The environment variable by which an environment's owner consents to a policy's commands.
pub(crate) const TRUST_DIGEST: &str = "HARMONIA_TRUST";

/// The environment variable that gives a copy of this program its role as a subprocess.
pub(crate) const SUBPROCESS_ROLE: &str = "HARMONIA_SUBPROCESS";
/// The role of the subprocess that moves its process group to the terminal's foreground.
pub(crate) const FOREGROUND_ROLE: &str = "foreground";

/// Returns whether this process runs in Claude Code's sandbox.
pub(crate) fn is_sandboxed() -> bool {
    var("SANDBOX_RUNTIME").is_some()
}

/// Returns whether `run` spawned this process, or an ancestor of it, to work on a ticket.
pub(crate) fn is_worker() -> bool {
    var("HARMONIA_TICKET").is_some()
}

/// Returns the value of the environment variable `name`, or `None` if it is unset or empty.
pub(crate) fn var(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Returns the names of the `GIT_*` environment variables, except those that configure the
/// transport.
pub(crate) fn list_git_variables() -> impl Iterator<Item = OsString> {
    const TRANSPORT_PREFIXES: [&str; 4] = ["GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_"];
    env::vars_os().map(|(name, _)| name).filter(|name| {
        let name = name.to_string_lossy();
        name.starts_with("GIT_")
            && !TRANSPORT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    })
}

/// Returns all environment variables, to pass to a process that does not inherit them.
pub(crate) fn list_variables() -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os()
}

/// Returns the user's home directory.
pub(crate) fn find_user_home() -> Result<PathBuf> {
    env::home_dir()
        .ok_or_else(|| Error::indeterminate("cannot find your home directory").hint("set HOME"))
}

/// Returns the directory that contains the machine key, consents and global learnings:
/// `HARMONIA_HOME`, or `~/.harmonia` by default.
pub(crate) fn find_harmonia_home() -> Result<PathBuf> {
    match var("HARMONIA_HOME").map(PathBuf::from) {
        Some(path) if path.is_absolute() => Ok(path),
        // A relative path would depend on the working directory and could put the private key in
        // the work tree.
        Some(_) => Err(Error::usage("HARMONIA_HOME is a relative path")
            .hint("set it to a full path outside the repository")),
        None => Ok(find_user_home()?.join(".harmonia")),
    }
}

/// Returns the path of the running executable.
pub(crate) fn find_current_exe() -> Result<PathBuf> {
    env::current_exe().context("find the path of the running executable")
}

/// Returns the current time. The only decision that it affects is a signer's `valid-after`.
pub(crate) fn now_utc() -> OffsetDateTime {
    OffsetDateTime::now_utc()
}

/// Returns the current time as `YYYY-MM-DDTHH:MM:SSZ`. It is for display only.
pub(crate) fn now_rfc3339() -> String {
    now_utc().truncate_to_second().format(&Rfc3339).expect("the year has four digits")
}

/// Returns the minutes since the Unix epoch, which agent hooks use to detect idle sessions.
pub(crate) fn now_unix_minutes() -> u64 {
    OffsetDateTime::now_utc().unix_timestamp().unsigned_abs() / 60
}

/// Returns whether `HARMONIA_DISABLE` disables the agent hooks. The push gate ignores it.
pub(crate) fn are_hooks_disabled() -> bool {
    var("HARMONIA_DISABLE").is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}

/// Returns the directory in which the agent host was started. Most hosts set `CLAUDE_PROJECT_DIR`.
pub(crate) fn find_host_project_dir() -> Option<PathBuf> {
    var("CLAUDE_PROJECT_DIR").map(PathBuf::from)
}
