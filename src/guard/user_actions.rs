//! Detects agent attempts to run user-only commands or to impersonate the user.

use super::Violation;
use super::git::HarmoniaInvocation;
use crate::model::host::HOSTS;
use crate::model::mode::Mode;
use crate::syntax::shell::{Command, is_one_of};

/// The subcommands that require a person as their witness.
pub(crate) const USER_ONLY_SUBCOMMANDS: &str = "accept reject abandon waive trust";
const GUARD_NAME: &str = "human-act";

/// Returns a violation if the command `name` is reserved for the user.
pub(crate) fn check_command_name(name: &str) -> Option<Violation> {
    if Mode::from_command(name).is_some() {
        let reason =
            format!("Only a person starts, approves or cancels this, by typing /harmonia:{name}.");
        return Some(Violation::deny(GUARD_NAME, reason));
    }
    is_one_of(name, USER_ONLY_SUBCOMMANDS).then(|| {
        let reason = format!(
            "`{name}` is a person's decision, and no agent may make it. \
             Say what is ready and ask them to type /harmonia:{name}, or to run it in their own terminal."
        );
        Violation::deny(GUARD_NAME, reason)
    })
}

/// Returns a violation if the agent-written `prompt` contains a slash command that is reserved for
/// the user.
pub(crate) fn check_prompt(prompt: &str) -> Option<Violation> {
    prompt.lines().find_map(|line| {
        let name = line.split_whitespace().next()?.strip_prefix('/')?.to_ascii_lowercase();
        // Hosts have their own `/loop` command.
        Mode::from_command(&name).is_none().then_some(())?;
        check_command_name(name.trim_start_matches("harmonia").trim_start_matches([':', '-']))
    })
}

pub(super) fn check_command(command: &Command) -> Option<Violation> {
    if let Some(invocation) = HarmoniaInvocation::from_command(command) {
        if invocation.is_any_of("sync") && invocation.options.has_option("--approve") {
            let reason = "Where evidence is published is a person's decision, and no agent may make \
                it. Ask them to run this command in their own terminal.";
            return Some(Violation::deny(GUARD_NAME, reason));
        }
        if invocation.is_finding_action("dismiss") {
            let reason = "Dismissing a finding is a person's decision, and no agent may make it. Fix \
                it, or answer it with `git harmonia finding dispute ID -m REASON`.";
            return Some(Violation::deny(GUARD_NAME, reason));
        }
        let reason = "`hook` is for git and the agent host to call: its input is taken as what \
            really happened. `git harmonia status` shows the current state.";
        return check_command_name(invocation.subcommand)
            .or_else(|| invocation.is_any_of("hook").then(|| Violation::deny(GUARD_NAME, reason)));
    }
    if !is_agent_client(command) {
        return None;
    }
    let options = command.parse_options("--command");
    let command_violation =
        options.get_value("--command").and_then(|name| check_prompt(&format!("/{name}")));
    let texts = command.args.iter().chain(&command.stdin).map(String::as_str);
    let values = options.flags.iter().filter_map(|(_, value)| *value);
    // Streamed input wraps the prompt in JSON.
    command_violation
        .or_else(|| texts.chain(values).flat_map(|text| text.split('"')).find_map(check_prompt))
}

/// Returns whether `command` starts an agent client, including the `name@version` form that `npx`
/// uses.
pub(super) fn is_agent_client(command: &Command) -> bool {
    let program = command.program.split('@').next().unwrap_or_default();
    HOSTS.iter().any(|host| host.client_programs.contains(&program))
}
