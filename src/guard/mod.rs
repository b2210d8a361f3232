//! Guards: checks that deny an agent's action or require confirmation for it. There is one module
//! per concern.
//!
//! Guards inspect a command line or an edit and return violations. They run no commands and are
//! independent of the host. They stop careless agents and are not a security boundary against
//! malicious ones.

pub(crate) mod agent_markers;
pub(crate) mod approve;
mod browsers;
pub(crate) mod bypass;
mod containers;
mod data;
mod destructive;
pub(crate) mod forge;
pub(crate) mod git;
mod paths;
pub(crate) mod pushes;
pub(crate) mod restores;
pub(crate) mod roles;
pub(crate) mod rules;
pub(crate) mod settings;
pub(crate) mod tamper;
mod temp;
#[cfg(test)]
mod tests;
pub(crate) mod user_actions;
pub(crate) mod writes;

pub(crate) use paths::GuardPaths;

use std::path::Path;

use crate::syntax::shell::{Command, InitialState, Script};

/// The guard name and the hint that `tamper` and `settings` both report.
const TAMPER_GUARD: &str = "tamper";
const TAMPER_HINT: &str = "If it is broken, run `git harmonia doctor` and tell the user.";

/// The severity of a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// The action requires the user's confirmation.
    Ask,
    /// The action is blocked.
    Deny,
}

/// A guard's reason to block an action or to require confirmation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Violation {
    /// Whether the action is blocked or requires confirmation.
    pub severity: Severity,
    /// The guard's name, by which `stats` groups its counts.
    pub guard: &'static str,
    /// What is wrong and what to do instead.
    pub reason: String,
}

impl Violation {
    fn new(severity: Severity, guard: &'static str, reason: String) -> Self {
        // `reason` is not logged, because it quotes the agent's command line.
        tracing::debug!(guard, ?severity, "a guard matched");
        Self { severity, guard, reason }
    }

    /// Creates a violation that requires the user's confirmation.
    pub(crate) fn ask(guard: &'static str, reason: impl Into<String>) -> Self {
        Self::new(Severity::Ask, guard, reason.into())
    }

    /// Creates a violation that blocks the action.
    pub(crate) fn deny(guard: &'static str, reason: impl Into<String>) -> Self {
        Self::new(Severity::Deny, guard, reason.into())
    }

    /// Returns the first of `violations` that has the highest severity.
    pub(crate) fn most_severe(violations: impl IntoIterator<Item = Self>) -> Option<Self> {
        violations.into_iter().min_by_key(|violation| std::cmp::Reverse(violation.severity))
    }
}

/// Parses `line` with working directory `cwd`, and expands git aliases with `lookup_alias`.
pub(crate) fn parse_command_line(
    line: &str,
    cwd: &Path,
    guard_paths: &GuardPaths,
    lookup_alias: &dyn Fn(&str) -> Option<String>,
) -> Script {
    let mut variables = guard_paths.list_shell_variables();
    variables.extend(temp::TEMP_VARIABLES.map(|name| (name.into(), temp::get_temp_variable(name))));
    let parse = |line: &str, cwd: &Path| {
        Script::parse(line, InitialState { cwd, root: &guard_paths.root, variables: &variables })
    };
    let mut script = parse(line, cwd);
    git::expand_aliases(&mut script, lookup_alias, parse);
    script
}

/// Returns the most severe violation in `script` among the guards that apply to every role.
pub(crate) fn check_script(script: &Script, guard_paths: &GuardPaths) -> Option<Violation> {
    let command_violations = script.commands.iter().flat_map(|command| {
        [
            user_actions::check_command(command),
            tamper::check_command(command, guard_paths),
            guard_paths.git_dir.as_ref().and_then(|_| bypass::check_command(command)),
            destructive::check_command(command, guard_paths),
        ]
    });
    let unparsed = script.unparsed.iter().map(|source| destructive::check_unparsed_line(source));
    Violation::most_severe(command_violations.chain(unparsed).flatten())
}

/// Returns a violation if the success criterion `line`, which runs at the working tree root, is
/// unsafe or runs `verdict`, `lock` or `review`.
pub(crate) fn check_criterion(line: &str, guard_paths: &GuardPaths) -> Option<Violation> {
    let script = parse_command_line(line, &guard_paths.root, guard_paths, &|_| None);
    let role_command =
        script.commands.iter().filter_map(git::HarmoniaInvocation::from_command).find(
            |invocation| {
                invocation.is_any_of("verdict lock review")
                    || invocation.is_finding_action("add resolve")
            },
        );
    let role_command = role_command.map(|invocation| {
        Violation::deny(
            "role",
            format!(
                "`{}` is reserved for a role and cannot be a success criterion.",
                invocation.subcommand
            ),
        )
    });
    Violation::most_severe(check_script(&script, guard_paths).into_iter().chain(role_command))
}

/// Formats `command` for a message: in backticks, on one line, truncated to 120 characters.
fn quote_command(command: &Command) -> String {
    let text = crate::text::escape_line(command.to_command_line().trim());
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// Returns whether `text` matches `pattern`, in which `*` matches any text and `?` matches one
/// character.
fn matches_wildcard(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}
