//! Auto-approval of command lines that contain only safe harmonia commands.

use super::GuardPaths;
use super::git::{GitInvocation, HarmoniaInvocation};
use crate::syntax::shell::{Command, Script, is_known, join_normalized};

/// Subcommands that only read, or only add local records. None runs a project command by default.
pub(crate) const SAFE_SUBCOMMANDS: &str = "help status next log why tree tasks show diff brief lenses recall map route \
    stats statusline key verify coverage put start switch done verdict remember skip ticket";

/// Subcommands that run the policy's gates and the task's criteria, and are otherwise safe.
const GATE_SUBCOMMANDS: &str = "check lock";

/// The condition under which a command line runs without a permission prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Approval {
    /// No further condition applies.
    Unconditional,
    /// The line runs `check` or `lock`, so every gate must be trusted and every criterion must have
    /// been shown to the user.
    IfCommandsTrusted,
}

/// Returns the approval condition for `script`, or `None` to defer to the host's permission system.
pub(crate) fn evaluate_approval(script: &Script, guard_paths: &GuardPaths) -> Option<Approval> {
    let invocations: Vec<_> =
        script.commands.iter().filter_map(HarmoniaInvocation::from_command).collect();
    let is_simple = !script.is_complex && script.unparsed.is_empty() && !invocations.is_empty();
    if !is_simple || !script.commands.iter().all(|command| is_safe_command(command, guard_paths)) {
        return None;
    }
    if !invocations.iter().any(|invocations| invocations.is_any_of(GATE_SUBCOMMANDS)) {
        return Some(Approval::Unconditional);
    }
    // The trust check covers only the current scope of the current task.
    let changes_context = invocations.iter().any(|invocation| {
        invocation.is_any_of("put start switch ticket")
            || invocation.options.has_option("--task --rev")
    });
    (!changes_context).then_some(Approval::IfCommandsTrusted)
}

fn is_safe_command(command: &Command, guard_paths: &GuardPaths) -> bool {
    let is_in_worktree = |cwd, name: &str| {
        guard_paths
            .to_worktree_path(&GuardPaths::canonicalize_existing(&join_normalized(cwd, name)))
            .is_some()
    };
    let is_unmodified_call = command.path == command.program && command.env.is_empty();
    let has_safe_redirections = command.writes.iter().all(|file| file == "/dev/null")
        && command.reads.iter().all(|file| is_in_worktree(&command.cwd, file));
    if !is_unmodified_call
        || !has_safe_redirections
        || !command.args.iter().all(|arg| is_known(arg))
    {
        return false;
    }
    if let Some(invocation) = HarmoniaInvocation::from_command(command) {
        let only_changes_directory =
            |git: GitInvocation<'_>| git.global_options.flags.iter().all(|(flag, _)| flag == "-C");
        let files = invocation
            .options
            .operands
            .iter()
            .skip(1)
            .filter(|_| invocation.is_any_of("put") || invocation.is_finding_action("import"));
        let files = files.copied().chain(invocation.options.get_values("--scope"));
        return (invocation.is_any_of(SAFE_SUBCOMMANDS)
            || invocation.is_any_of(GATE_SUBCOMMANDS)
            || invocation.is_safe_finding_action())
            && !invocation.options.has_option("--rerun --fetch --untrusted")
            && GitInvocation::from_command(command).is_some_and(only_changes_directory)
            && is_in_worktree(&invocation.cwd, ".")
            && files.into_iter().all(|file| is_in_worktree(&invocation.cwd, file));
    }
    match command.program.as_str() {
        "echo" | "true" => true,
        "printf" => !command.parse_options("").has_option("-v"),
        "cd" => matches!(command.args.as_slice(), [to] if is_in_worktree(&command.cwd, to)),
        "cat" | "head" | "tail" | "wc" => {
            command.parse_options("-n -c").operands.is_empty()
                && !command.args.iter().any(|arg| arg.contains('='))
        }
        _ => false,
    }
}
