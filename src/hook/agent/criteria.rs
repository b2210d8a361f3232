//! Applies the command guards to criteria, which are agent-written commands that `check` runs.

use super::context::HookContext;
use crate::error::Result;
use crate::evaluation::claims::FINDINGS;
use crate::evaluation::findings::{load_consent_request, load_runnable_findings};
use crate::gate::registry::runs_scope_commands;
use crate::guard::git::HarmoniaInvocation;
use crate::guard::{self, Severity, Violation, roles, rules};
use crate::model::scope::Scope;
use crate::project::revision::Selector;
use crate::project::seen_criteria::{filter_unseen_criteria, mark_criteria_seen};
use crate::syntax::shell::{Command, Script, join_normalized};
use crate::task::artifact::load_scope;
use crate::task::consent::load_consent;
use crate::task::current::load_current_task;
use crate::task::lookup::find_task;
use crate::task::tickets::list_tickets;
use crate::text;

#[derive(Default)]
pub(crate) struct CriteriaCheck {
    pub violation: Option<Violation>,
    /// Whether `check` would run only commands that the user has trusted or seen.
    pub is_trusted: bool,
}

/// Checks the criteria that `invocation`, a `check`, `lock`, `carry` or `review` command in
/// `script`, would run.
pub(crate) fn check_criteria(
    context: &HookContext<'_>,
    script: &Script,
    invocation: &HarmoniaInvocation<'_>,
) -> CriteriaCheck {
    let gates = &invocation.options.operands;
    let runs_criteria = !invocation.is_any_of("check")
        || gates.is_empty()
        || gates.iter().copied().any(runs_scope_commands);
    // `check` itself fails if the task cannot be read.
    let Ok(mut criteria) = load_criteria(context, invocation.options.get_value("--task")) else {
        return CriteriaCheck::default();
    };
    criteria.extend(extract_pending_criteria(script));
    let mut finding_commands = Vec::new();
    criteria.retain(|_| runs_criteria);
    if !invocation.is_any_of("lock") && (runs_criteria || gates.contains(&FINDINGS)) {
        let get_value = |option| invocation.options.get_value(option).map(Into::into);
        let selector =
            Selector { task: get_value("--task"), rev: get_value("--rev"), ..Selector::default() };
        finding_commands = load_finding_commands(context, &selector);
    }
    CriteriaCheck {
        violation: Violation::most_severe(
            (criteria.iter().filter_map(|criterion| check_criterion(context, criterion)))
                .chain(finding_commands.iter().filter_map(|it| check_finding_command(context, it))),
        ),
        is_trusted: are_trusted_or_seen(context, &[&criteria[..], &finding_commands].concat())
            .unwrap_or(false),
    }
}

/// Returns the criteria of the task `task_id`, or of the current task if it is `None`.
pub(crate) fn load_criteria(
    context: &HookContext<'_>,
    task_id: Option<&str>,
) -> Result<Vec<String>> {
    let project = context.open_project()?;
    let task = task_id.map_or_else(
        || load_current_task(project),
        |task_id| find_task(project, task_id).map(Some),
    )?;
    task.map_or(Ok(Vec::new()), |task| Ok(load_scope(project, &task)?.criteria))
}

/// Returns the commands of the selected change's findings. If they cannot be read, `check` fails too.
fn load_finding_commands(context: &HookContext<'_>, selector: &Selector) -> Vec<String> {
    let findings = context.open_project().and_then(|it| load_runnable_findings(it, selector));
    findings.unwrap_or_default().into_iter().filter_map(|recorded| recorded.finding.run).collect()
}

/// Checks the command that `invocation` would run, if it is `finding add --run`.
pub(crate) fn check_new_finding(
    context: &HookContext<'_>,
    invocation: &HarmoniaInvocation<'_>,
) -> Option<Violation> {
    let commands =
        invocation.is_any_of("finding").then(|| invocation.options.get_values("--run"))?;
    Violation::most_severe(commands.into_iter().filter_map(|it| check_finding_command(context, it)))
}

/// Returns the criteria of the scopes that `script` stores with `put`.
fn extract_pending_criteria(script: &Script) -> Vec<String> {
    let scopes = script.commands.iter().filter_map(|command| {
        let put = HarmoniaInvocation::from_command(command).filter(|invocation| {
            invocation.is_any_of("put") && roles::is_scope_name(invocation.options.get_operand(0))
        })?;
        match put.options.get_operand(1) {
            "" | "-" => command.stdin.clone(),
            file => std::fs::read_to_string(join_normalized(&put.cwd, file)).ok(),
        }
    });
    scopes.filter_map(|text| Scope::parse(&text).ok()).flat_map(|scope| scope.criteria).collect()
}

/// Checks the criteria that `ticket add` would store, because `run` executes them without invoking
/// a hook.
pub(crate) fn check_new_ticket(context: &HookContext<'_>, command: &Command) -> Option<Violation> {
    let add = HarmoniaInvocation::from_command(command)
        .filter(|invocation| invocation.is_any_of("ticket"))?;
    let scope = add.options.get_value("--scope").and_then(|file| match file {
        "-" => command.stdin.clone(),
        file => std::fs::read_to_string(join_normalized(&add.cwd, file)).ok(),
    });
    let scope_criteria =
        scope.and_then(|text| Scope::parse(&text).ok()).map(|scope| scope.criteria);
    let all_criteria = add
        .options
        .get_values("--run")
        .into_iter()
        .chain(scope_criteria.iter().flatten().map(String::as_str));
    Violation::most_severe(all_criteria.filter_map(|criterion| check_criterion(context, criterion)))
}

/// Returns the violation that denies `criterion` or requires confirmation for it, if any.
pub(crate) fn check_criterion(context: &HookContext<'_>, criterion: &str) -> Option<Violation> {
    check_stored_command(context, criterion, "criterion", " Take it out of the scope.")
}

fn check_finding_command(context: &HookContext<'_>, command: &str) -> Option<Violation> {
    let hint = " If it is recorded already, ask the user to dismiss that finding.";
    check_stored_command(context, command, "finding's command", hint)
}

/// Checks a `criterion` that the message calls `noun`. A denial ends with `hint`.
fn check_stored_command(
    context: &HookContext<'_>,
    criterion: &str,
    noun: &str,
    hint: &str,
) -> Option<Violation> {
    let script =
        guard::parse_command_line(criterion, &context.paths.root, &context.paths, &|_| None);
    let policy_violations =
        rules::check_policy(&script, &context.load_policy_for_key("guards").guards);
    let violation = Violation::most_severe(
        guard::check_criterion(criterion, &context.paths).into_iter().chain(policy_violations),
    )?;
    let hint = if violation.severity == Severity::Deny { hint } else { "" };
    let reason = format!(
        "The {noun} `{}` would run. {}{hint}",
        text::escape_line(criterion),
        violation.reason
    );
    Some(Violation { reason, ..violation })
}

fn are_trusted_or_seen(context: &HookContext<'_>, criteria: &[String]) -> Result<bool> {
    let project = context.open_project()?;
    let consent = load_consent(project)?;
    Ok(load_consent_request(project, &Selector::default())?.is_fully_trusted()
        && filter_unseen_criteria(&project.repo, criteria)
            .iter()
            .all(|criterion| consent.is_approved(criterion)))
}

/// Returns a listing of the criteria of the current task and its tickets, and marks them as seen.
/// Returns `None` if the user has already seen all of them.
pub(crate) fn show_criteria(context: &HookContext<'_>) -> Result<Option<String>> {
    let project = context.open_project()?;
    let (repo, mut all_criteria) = (&project.repo, load_criteria(context, None)?);
    for ticket in
        load_current_task(project)?.map_or(Ok(Vec::new()), |task| list_tickets(project, &task))?
    {
        let mut ticket_criteria = load_scope(project, &ticket)?.criteria;
        ticket_criteria.retain(|criterion| !all_criteria.contains(criterion));
        all_criteria.append(&mut ticket_criteria);
    }
    all_criteria.extend(load_finding_commands(context, &Selector::default()));
    if filter_unseen_criteria(repo, &all_criteria).is_empty() {
        return Ok(None);
    }
    mark_criteria_seen(repo, &all_criteria);
    let format_line = |criterion: &String| {
        let flag_suffix = if check_criterion(context, criterion).is_some() {
            "  (flagged: will not run unasked)"
        } else {
            ""
        };
        format!("\n  {}{flag_suffix}", text::escape_line(criterion))
    };
    let lines: String = all_criteria.iter().map(format_line).collect();
    Ok(Some(format!(
        "harmonia: `check` will run these criteria without asking. Interrupt if one is wrong.{lines}"
    )))
}
