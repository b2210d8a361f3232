//! Handles slash commands typed by the user: user actions and lifecycle stages.

use super::context::HookContext;
use super::criteria::show_criteria;
use super::sessions::suggest_worktree_if_busy;
use super::shown_overrides::{Page, take_unseen_page};
use super::{format_error, modes};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::findings::load_consent_request;
use crate::gate::registry::runs_scope_commands;
use crate::guard::user_actions;
use crate::host::event::Decision;
use crate::model::evidence::Witness;
use crate::model::mode::Mode;
use crate::project::revision::Selector;
use crate::report::overview::Overview;
use crate::report::overview::overrides::Override;
use crate::report::screen::{Limits, format_entries, render_facts};
use crate::syntax::shell::is_one_of;
use crate::task::consent::MIN_DIGEST_PREFIX_LENGTH;
use crate::workflow::approval::{
    UserAction, ensure_verdict_exists, format_added_secrets, list_secret_digests,
};
use crate::workflow::vetoes::is_remote_commit;
use crate::{env, text};

/// The stage commands that may start a task, and those that continue one.
const START_COMMANDS: &str = "ideate discuss quick autopilot";
const CONTINUE_COMMANDS: &str = "plan implement review flow capture loop";

/// The width of the rows that describe a change in a message.
const FACTS_WIDTH: usize = 160;

pub(crate) fn handle_command(
    context: &HookContext<'_>,
    host: &str,
    name: &str,
    arguments: &str,
) -> Decision {
    let is_user_action = is_one_of(name, user_actions::USER_ONLY_SUBCOMMANDS);
    // Input to a subagent never comes from the user.
    if context.event.actor.id().is_some()
        || !(is_user_action
            || is_one_of(name, START_COMMANDS)
            || is_one_of(name, CONTINUE_COMMANDS))
    {
        return Decision::pass();
    }
    if !context.is_initialised() {
        return Decision::from_context(
            "harmonia: this repository is not set up, so that command can do nothing yet. Offer the user \
             `git harmonia init`, which proposes a policy to commit and share, or \
             `git harmonia init --local`, which keeps everything out of the work tree and off the \
             remote. Wait for their choice.",
        );
    }
    if let Some(mode) = Mode::from_command(name) {
        return modes::handle_command(context, mode, arguments);
    }
    if !is_user_action {
        return handle_stage_command(context, name);
    }
    if is_worker() {
        return Decision::deny(format!(
            "harmonia: `{name}` was not recorded: {} is set, so a program started this session and \
             no person types in it. A person can run `git harmonia {name}` in their own terminal.",
            env::WORKER_MARKER
        ));
    }
    let witness = Witness(host.into());
    let result = if name == "trust" {
        handle_trust(context, arguments, &witness)
    } else {
        record_user_action(context, name, arguments, witness)
    };
    let message = result
        .unwrap_or_else(|error| format!("`{name}` was not recorded: {}", format_error(&error)));
    // The message is also shown to the user directly, so the agent cannot misreport it.
    Decision::from_context(format!("harmonia: {message}"))
        .with_notice(format!("harmonia: {message}"))
}

/// Returns whether Harmonia started the host. The host's own marker variable is not evidence,
/// because it is always set in hooks.
fn is_worker() -> bool {
    env::var(env::WORKER_MARKER).is_some()
}

fn handle_trust(context: &HookContext<'_>, arguments: &str, witness: &Witness) -> Result<String> {
    let project = context.open_project()?;
    let request = load_consent_request(project, &Selector::default())?;
    let input_digest = arguments
        .split_whitespace()
        .last()
        .map(|digest| digest.trim_matches(['`', '"', '\'', '.']));
    if input_digest.is_some_and(|digest| request.ensure_digest_matches(digest).is_ok()) {
        request.grant_consent(project, witness)?;
        return Ok(format!(
            "consent is recorded for {}",
            text::format_count(request.commands.len(), "command")
        ));
    }
    let short_digest = &request.digest[..MIN_DIGEST_PREFIX_LENGTH];
    let command_list = request.format_commands().replace(&request.digest, short_digest);
    let mismatch_prefix = if input_digest.is_some() {
        "that is not the digest of the current commands, so "
    } else {
        ""
    };
    Ok(if request.is_fully_trusted() {
        format!("these commands are trusted already:\n{command_list}")
    } else {
        format!(
            "{mismatch_prefix}nothing is trusted yet. The commands are:\n{command_list}\nTo consent, type /harmonia:trust {short_digest}"
        )
    })
}

fn record_user_action(
    context: &HookContext<'_>,
    name: &str,
    arguments: &str,
    witness: Witness,
) -> Result<String> {
    let (selector, secrets_digest, reason) = parse_arguments(arguments)?;
    let (action, action_name) = match name {
        "accept" => (UserAction::Accept, "acceptance"),
        "abandon" => (UserAction::Abandon, "abandonment"),
        _ if reason.is_empty() => {
            return Err(
                Error::usage("it needs a reason").hint(format!("type /harmonia:{name} REASON"))
            );
        }
        "reject" => (UserAction::Reject(reason), "rejection"),
        _ => (UserAction::Waive(reason), "waiver"),
    };
    let mut change_context = Evaluation::load_selected(context.open_project()?, &selector)?;
    if matches!(action, UserAction::Accept) {
        ensure_criteria_checked(&change_context)?;
    }
    action.check_preconditions(&mut change_context, &mut |_| {})?;
    let mut description = match action {
        UserAction::Accept => String::new(),
        _ => action.format_summary(&change_context)?,
    };
    if matches!(action, UserAction::Accept | UserAction::Waive(_)) {
        let mut overview = Overview::load(&change_context)?;
        let facts = render_facts(&overview, FACTS_WIDTH, Limits::COMPACT).join("\n");
        let facts = anstream::adapter::strip_str(&facts).to_string();
        if matches!(action, UserAction::Waive(_)) {
            // The person asked to waive the gates, but may not know of the findings.
            overview.overrides.retain(
                |item| matches!(item, Override::Finding { finding, .. } if finding.is_recorded()),
            );
        }
        if let Some(page) = take_unseen_page(change_context.project, name, &overview)? {
            return format_preview(&change_context, name, &facts, &page);
        }
        ensure_secrets_shown(&change_context, name, secrets_digest)?;
        if description.is_empty() {
            let entries = format_entries(&overview.overrides, Limits::MINIMAL);
            let overridden = (!entries.is_empty())
                .then(|| format!("\noverrides  {}", text::join_truncated(&entries, 3)));
            description = facts + &overridden.unwrap_or_default();
        }
    }
    action.sign_and_record(&mut change_context, witness)?;
    let is_publishable = matches!(action, UserAction::Reject(_))
        && !change_context.project.is_local()
        && is_remote_commit(&change_context)?;
    let hint = if is_publishable { "; run `git harmonia sync` to publish it" } else { "" };
    Ok(format!("your {action_name} is recorded{hint}\n{}", text::escape_controls(&description)))
}

/// Formats the answer to a command that showed `page` instead of signing.
fn format_preview(
    evaluation: &Evaluation<'_>,
    command_name: &str,
    facts: &str,
    page: &Page,
) -> Result<String> {
    let instruction = match (page.remaining_count, find_secrets_digest(evaluation)?) {
        (0, None) => "To sign for exactly these, type the same command again.".into(),
        (0, Some(digest)) => format!(
            "If none is a credential, sign by typing the command again as /harmonia:{command_name} --secrets {digest}"
        ),
        (count, _) => format!("Type the same command again to see the other {count}."),
    };
    Ok(format!(
        "`{command_name}` was not recorded yet: read what it overrides first.\n{facts}\n\n{}\n\n{instruction}",
        page.text
    ))
}

/// Returns the digest that identifies the added credentials, if any of them needs an approval.
fn find_secrets_digest(evaluation: &Evaluation<'_>) -> Result<Option<String>> {
    let digest = text::sha256_hex(list_secret_digests(evaluation)?.concat());
    let is_required = !evaluation.clearance().unapproved_secrets.is_empty();
    Ok(is_required.then(|| digest[..MIN_DIGEST_PREFIX_LENGTH].into()))
}

/// Fails with a list of the added credentials unless `input_digest` identifies that list. A slash
/// command has no prompt, so the person sees its summary only after it is recorded.
fn ensure_secrets_shown(
    evaluation: &Evaluation<'_>,
    command_name: &str,
    input_digest: Option<&str>,
) -> Result<()> {
    let Some(digest) =
        find_secrets_digest(evaluation)?.filter(|it| Some(it.as_str()) != input_digest)
    else {
        return Ok(());
    };
    Err(Error::refused(format!("it {}", format_added_secrets(evaluation)?.join("\nit "))).hint(format!(
        "if none is a credential, type the command again as /harmonia:{command_name} --secrets {digest}"
    )))
}

/// Fails if the `criteria` claim is blocking. Accepting runs missing gates, and a hook must never
/// run a criterion.
fn ensure_criteria_checked(change_context: &Evaluation<'_>) -> Result<()> {
    ensure_verdict_exists(change_context)?;
    let claims = change_context.claims()?;
    match claims.iter().find(|claim| runs_scope_commands(&claim.name) && claim.is_blocking()) {
        Some(claim) => {
            Err(Error::refused(claim.to_string()).hint("run `git harmonia check` first"))
        }
        None => Ok(()),
    }
}

/// Parses `input` as the options of the equivalent terminal command, followed by free text. Returns
/// the selector, the value of `--secrets` and the text.
fn parse_arguments(mut input: &str) -> Result<(Selector, Option<&str>, String)> {
    fn take_word<'a>(input: &mut &'a str) -> &'a str {
        let (word, after) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
        *input = after.trim_start();
        word
    }
    let (mut selector, mut secrets_digest) = (Selector::default(), None);
    while input.starts_with("--") || input.starts_with("-m ") {
        match take_word(&mut input) {
            "-m" | "--message" | "--" => break,
            "--mine" => selector.ignore_current_task = true,
            "--task" => selector.task = Some(take_word(&mut input).into()),
            "--rev" => selector.rev = Some(take_word(&mut input).into()),
            "--base" => selector.base = Some(take_word(&mut input).into()),
            "--secrets" => secrets_digest = Some(take_word(&mut input)),
            unknown_option => {
                return Err(Error::usage(format!("there is no option `{unknown_option}`"))
                    .hint("the options are --mine, --task, --rev and --base"));
            }
        }
    }
    let unquoted =
        ['"', '\''].iter().find_map(|&q| input.strip_circumfix(q, q).filter(|r| !r.contains(q)));
    Ok((selector, secrets_digest, unquoted.unwrap_or(input).trim().to_owned()))
}

fn handle_stage_command(context: &HookContext<'_>, name: &str) -> Decision {
    if is_one_of(name, START_COMMANDS) {
        let suggestion =
            suggest_worktree_if_busy(context).map(|suggestion| format!("harmonia: {suggestion}"));
        return suggestion.map_or_else(Decision::pass, |suggestion| {
            Decision::from_context(&suggestion).with_notice(suggestion)
        });
    }
    let has_scheduled_command = context.update_registry(|registry| {
        let session = registry.touch_session(&context.event.session, &context.paths.root);
        session.join_current_task(&context.paths.root);
        session.has_scheduled_command
    });
    let listing = if has_scheduled_command || is_worker() {
        None
    } else {
        show_criteria(context).ok().flatten()
    };
    listing.map_or_else(Decision::pass, |listing| Decision::pass().with_notice(listing))
}
