//! Runs the guards on a shell command line, with the repository state that they require.

use super::context::HookContext;
use super::guard_result::{GuardResult, ToolEffects};
use super::sessions::suggest_worktree_if_busy;
use super::{authorship, criteria, edit, enforcement, format_error, modes, pushes, tickets};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::guard::approve::{self, Approval};
use crate::guard::bypass::{self, MergeTarget};
use crate::guard::git::{GitInvocation, HarmoniaInvocation};
use crate::guard::writes::{self, Change, Effect};
use crate::guard::{self, Violation, forge, restores, roles, rules};
use crate::host::event::Actor;
use crate::project::revision::Revision;
use crate::syntax::shell::{Command, Script};
use crate::task::current::get_current_branch_name;
use crate::text;

/// Parses `line` in the agent's working directory, with the repository's git aliases.
pub(super) fn parse_command_line(context: &HookContext<'_>, line: &str) -> Script {
    let resolve_alias =
        |name: &str| context.open_project().ok()?.repo.config_string(&format!("alias.{name}"));
    guard::parse_command_line(line, &context.cwd, &context.paths, &resolve_alias)
}

pub(crate) fn check_command_line(context: &HookContext<'_>, line: &str) -> GuardResult {
    let script = parse_command_line(context, line);
    let invocations: Vec<_> =
        script.commands.iter().filter_map(HarmoniaInvocation::from_command).collect();
    let mut violations = Vec::from_iter(guard::check_script(&script, &context.paths));
    violations.extend(enforcement::check_script(context, &script));
    let mut approval = approve::evaluate_approval(&script, &context.paths);
    if !context.is_initialised() {
        return GuardResult {
            is_auto_approved: approval == Some(Approval::Unconditional),
            ..Violation::most_severe(violations).into()
        };
    }
    // Hooks run outside the sandbox, so this snapshot records the real entries of masked paths.
    if !invocations.is_empty() && context.has_masked_paths() {
        let _ = context.open_project().and_then(|project| project.repo.take_snapshot());
    }
    // In `npm rm NAME`, the inferred `rm NAME` changes no file.
    let certain_commands = script.commands.iter().filter(|command| !command.is_inferred);
    let changes: Vec<Change> = certain_commands.flat_map(writes::list_changes).collect();
    violations.extend(pushes::check_pushes(context, &script));
    let forge_writes = script.commands.iter().filter_map(forge::parse_forge_write);
    violations.extend(forge_writes.filter_map(|write| pushes::check_forge_write(context, &write)));
    let restores: Vec<_> = script.commands.iter().filter_map(restores::parse_restore).collect();
    violations
        .extend(restores.iter().filter_map(|restore| authorship::check_restore(context, restore)));
    violations.extend(rules::check_policy(&script, &context.load_policy_for_key("guards").guards));
    violations.extend(edit::check_shell_changes(context, &changes));
    violations.extend(
        script
            .commands
            .iter()
            .filter_map(bypass::parse_forge_merge)
            .filter_map(|merge| check_forge_merge(context, &merge)),
    );
    violations.extend(
        invocations
            .iter()
            .filter_map(|invocation| check_harmonia_command(context, &script, invocation)),
    );
    violations.extend(
        invocations.iter().filter_map(|invocation| modes::check_command(context, invocation)),
    );
    violations.extend(
        invocations.iter().filter_map(|invocation| tickets::check_command(context, invocation)),
    );
    let git_invocations = script.commands.iter().filter_map(GitInvocation::from_command);
    violations.extend(git_invocations.filter_map(|git| tickets::check_git_command(context, &git)));
    violations.extend(
        script.commands.iter().filter_map(|command| criteria::check_new_ticket(context, command)),
    );
    violations.extend(invocations.iter().filter_map(|it| criteria::check_new_finding(context, it)));
    for check in invocations.iter().filter(|it| it.is_any_of("check lock carry review")) {
        let criteria_check = criteria::check_criteria(
            context.for_sibling_worktree(&check.cwd).as_ref().unwrap_or(context),
            &script,
            check,
        );
        violations.extend(criteria_check.violation);
        approval = approval.filter(|_| criteria_check.is_trusted);
    }
    if violations.is_empty() && restores.is_empty() {
        for change in changes.iter().filter(|change| change.effect == Effect::Write) {
            authorship::record_edit(context, &change.path, || None);
        }
    }
    let runs_any =
        |subcommands| invocations.iter().any(|invocation| invocation.is_any_of(subcommands));
    GuardResult {
        violation: Violation::most_severe(violations),
        is_auto_approved: approval.is_some(),
        effects: ToolEffects {
            edits_files: changes
                .iter()
                .any(|change| context.paths.to_worktree_path(&change.path).is_some()),
            is_opaque: !script.unparsed.is_empty()
                || script.commands.iter().any(writes::may_hide_changes),
            may_push: script.commands.iter().any(bypass::may_push),
            runs_formatter: runs_any("check lock"),
            runs_gates: runs_any("check lock carry verify review"),
            uses_current_task: runs_any("start switch put check lock verdict"),
        },
    }
}

fn check_harmonia_command(
    context: &HookContext<'_>,
    script: &Script,
    invocation: &HarmoniaInvocation<'_>,
) -> Option<Violation> {
    if invocation.is_any_of("start") {
        return suggest_worktree_if_busy(context)
            .map(|suggestion| Violation::ask("busy", suggestion));
    }
    if context.event.actor == Actor::Unnamed {
        return None;
    }
    let check_tree = || check_verdict_tree(context, script, invocation).ok().flatten();
    roles::check_command(invocation, context.role())
        .or_else(|| invocation.is_any_of("verdict").then(check_tree)?)
}

/// Denies a verdict on any tree other than the one that the reviewer started with.
fn check_verdict_tree(
    context: &HookContext<'_>,
    script: &Script,
    invocation: &HarmoniaInvocation<'_>,
) -> Result<Option<Violation>> {
    let subagent =
        context.event.actor.id().and_then(|id| context.read_registry().subagents.remove(id));
    let Some(start_tree) = subagent
        .filter(|subagent| {
            subagent.root == context.paths.root && invocation.cwd.starts_with(&subagent.root)
        })
        .and_then(|subagent| subagent.start_tree)
    else {
        return Ok(None);
    };
    // An earlier command in the same line may change the tree after this check.
    let is_verdict = |command: &Command| {
        HarmoniaInvocation::from_command(command)
            .is_some_and(|invocation| invocation.is_any_of("verdict"))
    };
    let mut preceding_commands = script.commands.iter().take_while(|command| !is_verdict(command));
    let is_tree_pinned = invocation
        .options
        .get_value("--tree")
        .is_some_and(|id| start_tree.to_string().starts_with(id));
    if !is_tree_pinned
        && preceding_commands.any(|command| {
            HarmoniaInvocation::from_command(command).is_none() && writes::may_hide_changes(command)
        })
    {
        let reason =
            format!("Record the verdict in a call of its own, or add `--tree {start_tree}`.");
        return Ok(Some(Violation::deny("role", reason)));
    }
    let repo = &context.open_project()?.repo;
    let verdict_tree = match invocation.options.get_value("--rev") {
        Some(rev) => repo.read_tree_id(repo.resolve_revision(rev)?)?,
        None => repo.take_snapshot()?.tree,
    };
    if verdict_tree == start_tree {
        return Ok(None);
    }
    let changed = text::join_truncated(
        &repo.list_changed_paths(start_tree, verdict_tree).unwrap_or_default(),
        8,
    );
    let reason = format!(
        "You were given tree {} to review, and this verdict would be on {}, which differs in: {changed}. \
         Stop and report that, with your findings: the new tree needs a review of its own.",
        start_tree.short(),
        verdict_tree.short()
    );
    Ok(Some(Violation::deny("role", reason)))
}

/// Checks clearance for a forge merge, which bypasses the pre-push hook. Fails closed.
fn check_forge_merge(context: &HookContext<'_>, merge: &MergeTarget<'_>) -> Option<Violation> {
    let branch = if let MergeTarget::Named(branch) = merge { branch } else { "HEAD" };
    let display_name = text::escape_line(&crate::syntax::shell::replace_markers(branch));
    let reason = match (is_branch_cleared(context, branch), merge) {
        (Ok(true), MergeTarget::Numbered) => {
            let reason = "The current branch is cleared, but only the forge knows whether this pull \
                request is that branch. Naming the branch instead lets it be checked.";
            return Some(Violation::ask("bypass", reason));
        }
        (Ok(true), _) => return None,
        (_, MergeTarget::Numbered) => {
            "Nothing shows that this pull request is cleared. Name its branch \
            instead, so that it can be checked."
                .into()
        }
        (Ok(false), _) => format!(
            "{display_name} is not cleared, so it may not be merged. `git harmonia verify {}` says what is missing.",
            text::quote_shell_word(&display_name)
        ),
        (Err(error), _) => {
            format!("Cannot tell whether {display_name} is cleared: {}", format_error(&error))
        }
    };
    Some(Violation::deny("bypass", reason))
}

/// Returns whether `branch` is cleared. The forge merges the pushed commit, so the remote-tracking
/// ref is used if it exists.
fn is_branch_cleared(context: &HookContext<'_>, branch: &str) -> Result<bool> {
    let project = context.open_project()?;
    let repo = &project.repo;
    let branch = if branch == "HEAD" { get_current_branch_name(repo)? } else { branch.to_owned() };
    let remote =
        repo.config_string(&format!("branch.{branch}.remote")).unwrap_or_else(|| "origin".into());
    let pushed_commit = repo
        .resolve_revision(&format!("refs/remotes/{remote}/{branch}"))
        .ok()
        .filter(|_| branch != "HEAD");
    let commit = pushed_commit.map_or_else(|| repo.resolve_revision(&branch), Ok)?;
    let change_context =
        Evaluation::load(project, Revision::from_commit(project, commit, &branch)?, None)?;
    Ok(!change_context.is_on_trunk() && change_context.clearance().is_cleared())
}
