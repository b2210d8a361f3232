//! Passes the identity of an agent from the pre-tool hook to the command that the agent then runs.
//!
//! A subagent's shell has the same environment as its parent's, so only the hook can tell them
//! apart. The command finds its record by its arguments.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::attribution::AgentIdentity;
use crate::syntax::shell::replace_markers;
use crate::{env, files, text};

const CALLS_FILE: &str = "harmonia/calls.json";
/// The time within which a command must start, which may include a permission prompt.
const CALL_TTL_MINUTES: u64 = 60;
const MAX_CALLS: usize = 512;

/// A `git harmonia` command that a hook allowed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ObservedCall {
    /// The id of the agent, which is also that of its read log.
    pub agent: String,
    /// What the hook knows about the agent.
    pub identity: AgentIdentity,
    /// Identifies the tool call that contains the command.
    pub tool_call: u64,
    /// The command's working directory, as far as the hook knows it.
    pub cwd: PathBuf,
    /// The command's arguments.
    pub arguments: ArgumentPattern,
    /// Whether the command may run several times, as in a loop over unknown values.
    pub is_repeatable: bool,
    /// Whether the command's output is redirected or filtered.
    pub is_output_diverted: bool,
    /// The minute of the hook event.
    pub minute: u64,
}

/// The arguments of a command, up to the first that is known only at run time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ArgumentPattern {
    /// A digest of each argument, since a message may contain a secret.
    digests: Vec<String>,
    /// Whether every argument is known.
    pub is_exact: bool,
}

fn hash_argument(argument: &str) -> String {
    text::sha256_hex(argument.split_whitespace().collect::<String>())[..16].into()
}

/// Returns the digests of `arguments`, without any `-`: the shell parser omits one that precedes a
/// heredoc, as in `-m - <<EOF`.
fn hash_arguments(arguments: &[String]) -> Vec<String> {
    let operands = arguments.iter().filter(|argument| argument.as_str() != "-");
    operands.map(|argument| hash_argument(argument)).collect()
}

impl ArgumentPattern {
    /// Creates the pattern for `arguments`, which come from the shell parser.
    pub(crate) fn new(arguments: &[String]) -> Self {
        let is_known = |argument: &&String| replace_markers(argument) == **argument;
        let known: Vec<_> = arguments.iter().take_while(is_known).cloned().collect();
        Self { is_exact: known.len() == arguments.len(), digests: hash_arguments(&known) }
    }

    fn matches(&self, digests: &[String]) -> bool {
        if self.is_exact { digests == self.digests } else { digests.starts_with(&self.digests) }
    }
}

/// Applies `mutate` to the stored calls under a lock. A failure leaves a command unidentified.
fn update_calls<T>(
    common_dir: &Path,
    mutate: impl FnOnce(&mut Vec<ObservedCall>) -> T,
) -> Option<T> {
    let path = common_dir.join(CALLS_FILE);
    let _lock = files::acquire_lock(&path.with_extension("lock")).ok()?;
    let mut calls: Vec<ObservedCall> = files::read_cache(&path);
    calls.retain(|call| env::now_unix_minutes().abs_diff(call.minute) <= CALL_TTL_MINUTES);
    let result = mutate(&mut calls);
    calls.drain(..calls.len().saturating_sub(MAX_CALLS));
    files::write_atomic(&path, serde_json::to_vec(&calls).ok()?).ok()?;
    Some(result)
}

/// Stores the commands of one tool call. They replace equal ones, since several hooks may report
/// the same call.
pub(crate) fn add_calls(common_dir: &Path, new_calls: Vec<ObservedCall>) {
    update_calls(common_dir, |calls| {
        calls.retain(|old| {
            !new_calls.iter().any(|new| new.agent == old.agent && new.arguments == old.arguments)
        });
        calls.extend(new_calls);
    });
}

/// Removes the calls of `agent`, which has stopped.
pub(crate) fn remove_calls(common_dir: &Path, agent: &str) {
    update_calls(common_dir, |calls| calls.retain(|call| call.agent != agent));
}

/// Returns and consumes the newest call that has this process's arguments and satisfies
/// `is_candidate`. One in the worktree `root` takes precedence.
pub(super) fn take_own_call(
    common_dir: &Path,
    root: Option<&Path>,
    is_candidate: impl Fn(&ObservedCall) -> bool,
) -> Option<ObservedCall> {
    common_dir.join(CALLS_FILE).exists().then_some(())?;
    let arguments = std::env::args_os().skip(1);
    let arguments: Vec<_> = arguments.map(|word| word.to_string_lossy().into_owned()).collect();
    let digests = hash_arguments(&arguments);
    update_calls(common_dir, |calls| {
        let (index, call) = calls
            .iter()
            .enumerate()
            .filter(|(_, call)| is_candidate(call) && call.arguments.matches(&digests))
            .max_by_key(|(_, call)| root.is_some_and(|root| call.cwd.starts_with(root)))?;
        Some(if call.is_repeatable { call.clone() } else { calls.remove(index) })
    })?
}
