//! Git's pre-push hook: evaluates each ref, prompts the user if one is present, then publishes the
//! evidence.

use std::rc::Rc;

use bstr::ByteSlice;

use super::push_approval::{ApprovalPlan, PromptCallback, PromptOutcome};
use super::push_command::PushCommand;
use crate::error::{Error, Result};
use crate::evaluation::push::{Push, RefEvaluation, RefUpdate};
use crate::git::Repo;
use crate::guard::agent_markers::find_agent_marker;
use crate::model::ids::Oid;
use crate::project::settings::TRUNK;
use crate::provenance::record_patches;
use crate::publish::{
    PublishSelection, SearchDepth, build_pending_error, build_rejection_error,
    build_unapproved_error, find_remote_by_url, publish_records, resolve_destination,
};
use crate::status::summary::{Status, list_applied_waivers};
use crate::store::PublishOutcome;
use crate::text;
use crate::workflow::pushed::{record_completed_tasks, record_pushed_tasks};

/// A message in the hook's output.
pub(crate) enum Message {
    /// The named ref is not cleared.
    Refusal(String, Box<Status>),
    /// The named ref could not be evaluated, or may never be pushed.
    Failure(String, Error),
    /// An informational message.
    Info(String),
    /// A non-fatal error.
    Warning(String),
}

impl Message {
    /// Returns whether the message blocks the push.
    pub(crate) fn blocks_push(&self) -> bool {
        matches!(self, Self::Refusal(..) | Self::Failure(..))
    }
}

/// Parses the ref updates that git writes to the hook's standard input.
fn parse_updates(input: &[u8]) -> Result<Vec<RefUpdate>> {
    let parse_line = |line: &[u8]| {
        let line = line.to_str_lossy();
        // The source is the expression that the user typed, and may contain spaces.
        let [old, name, new, source] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let id = |hex: &str| {
            hex.parse::<Oid>()
                .ok()
                .map(|id| id.as_bytes().iter().any(|byte| *byte != 0).then_some(id))
        };
        Some(RefUpdate { source: source.into(), new: id(new)?, name: name.into(), old: id(old)? })
    };
    let updates =
        input.lines().filter(|line| !line.is_empty()).map(parse_line).collect::<Option<_>>();
    updates.ok_or_else(|| {
        Error::indeterminate("the hook's input is not what git sends")
            .hint("run `git harmonia init` to repair the hook")
    })
}

/// Runs the hook for a push to `remote` at `url`, and returns the messages to print.
pub(crate) fn run(
    repo: Rc<Repo>,
    remote: &str,
    url: &str,
    input: &[u8],
    mut prompt: Option<PromptCallback<'_>>,
) -> Result<Vec<Message>> {
    if repo.config_string(TRUNK).is_none() {
        if crate::setup::is_hook_configured(&repo) {
            return Err(Error::indeterminate(format!(
                "the hook is installed, but `{TRUNK}` is missing from git's configuration"
            ))
            .hint("run `git harmonia init`"));
        }
        return Ok(Vec::new());
    }
    let mut updates = parse_updates(input)?;
    let push = Push::new(repo, remote, url, &updates)?;
    let command = PushCommand::detect(&push.project.repo, remote);
    let will_be_pushed =
        |update: &RefUpdate| !command.dry_run && !command.will_reject(&push.project.repo, update);
    let is_agent = find_agent_marker().is_some();
    // Git does not report the deletions of a mirror push to the hook.
    if let Some(name) = push.get_trunk_ref().filter(|_| is_agent && command.is_mirror)
        && push.project.repo.find_ref_target(name)?.is_none()
    {
        updates.push(RefUpdate { source: String::new(), new: None, name: name.into(), old: None });
    }
    let evaluate = |update: &RefUpdate| -> Result<_> {
        let evaluation = push.evaluate_ref(update)?;
        if is_agent {
            push.ensure_trunk_advances(update)?;
        }
        Ok(evaluation)
    };
    let evaluate_all =
        || updates.iter().map(|update| (update, evaluate(update))).collect::<Vec<_>>();
    let mut evaluations = evaluate_all();
    while let Some(callback) =
        prompt.as_mut().filter(|_| evaluations.iter().all(|(_, evaluation)| evaluation.is_ok()))
    {
        let uncleared = evaluations.iter().filter_map(|(update, evaluation)| match evaluation {
            Ok(RefEvaluation::Evaluated(context))
                if !context.clearance().is_cleared()
                    && context.clearance().missing_signatures.is_empty()
                    && will_be_pushed(update) =>
            {
                Some((format_ref_name(&update.name), &**context))
            }
            _ => None,
        });
        let mut plans = ApprovalPlan::list_plans(&uncleared.collect::<Vec<_>>())?;
        let outcome =
            if plans.is_empty() { PromptOutcome::Declined } else { callback(&mut plans)? };
        if outcome != PromptOutcome::Declined {
            evaluations = evaluate_all();
        }
        if outcome != PromptOutcome::RanGates {
            break;
        }
    }

    let mut messages = Vec::new();
    for (update, evaluation) in &evaluations {
        let name = format_ref_name(&update.name);
        messages.push(match evaluation {
            // A mirror push would repeat the same error for each Harmonia ref.
            Err(error)
                if messages.iter().any(
                    |message| matches!(message, Message::Failure(_, old) if old.message == error.message),
                ) =>
            {
                continue;
            }
            Err(error) => Message::Failure(name, error.clone()),
            Ok(RefEvaluation::Evaluated(context)) if !context.clearance().is_cleared() => {
                Message::Refusal(name, Box::new(Status::explain_refusal(context)?))
            }
            Ok(RefEvaluation::Evaluated(context)) => {
                match list_applied_waivers(context).last() {
                    Some(waiver) => Message::Info(format!(
                        "{name} is cleared by a waiver: {}",
                        text::escape_line(&waiver.reason)
                    )),
                    None => Message::Info(format!("{name} is cleared")),
                }
            }
            Ok(_) => continue,
        });
    }
    if !messages.iter().any(Message::blocks_push) && !command.dry_run {
        let pushed_updates = evaluations.iter().filter(|(update, _)| will_be_pushed(update));
        let pushed_updates: Vec<_> = pushed_updates
            .filter_map(|(update, evaluation)| Some((*update, evaluation.as_ref().ok()?)))
            .collect();
        // Evaluation fails closed, but publishing fails open.
        let name = text::redact_url(remote);
        messages.extend(match publish_evidence(&push, remote, url, &pushed_updates) {
            Ok(Some(PublishOutcome::UpToDate)) => None,
            Ok(Some(PublishOutcome::Updated(_))) => {
                Some(Message::Info(format!("published the evidence to {name}")))
            }
            Ok(Some(PublishOutcome::Rejected(reason))) => Some(Message::Warning(
                build_rejection_error(&push.project.repo, &name, &reason).format_with_hint(),
            )),
            Ok(None) => {
                let has_evidence = pushed_updates
                    .iter()
                    .any(|(_, evaluation)| !matches!(evaluation, RefEvaluation::Exempt));
                (has_evidence && !push.project.is_local())
                    .then(|| Message::Warning(build_unapproved_error(remote).format_with_hint()))
            }
            Err(error) => Some(Message::Warning(format!(
                "the evidence is pending for {}",
                build_pending_error(&name, error).format_with_hint()
            ))),
        });
    }
    messages.extend(push.project.store.take_warnings().into_iter().map(Message::Warning));
    Ok(messages)
}

fn format_ref_name(name: &str) -> String {
    text::escape_line(name.trim_prefix("refs/heads/"))
}

/// Publishes the evidence of `pushed_updates`. Returns `None` if `url` is not approved.
fn publish_evidence(
    push: &Push,
    remote: &str,
    url: &str,
    pushed_updates: &[(&RefUpdate, &RefEvaluation<'_>)],
) -> Result<Option<PublishOutcome>> {
    let project = &push.project;
    record_completed_tasks(project)?;
    let (mut selection, mut tips, mut search) =
        (PublishSelection::default(), Vec::new(), SearchDepth::New);
    for (update, evaluation) in pushed_updates {
        let Some(tip) = update.new.map(|id| project.repo.peel_to_commit(id)).transpose()?.flatten()
        else {
            continue;
        };
        selection.add_commit(tip, project.repo.read_tree_id(tip)?);
        selection.pushed_refs.insert(update.name.clone());
        if let RefEvaluation::Evaluated(context) = evaluation {
            let clearance = context.clearance();
            record_pushed_tasks(update, context)?;
            // Provenance is informational, so a failure must not withhold the evidence.
            if let Err(error) = record_patches(context) {
                tracing::debug!(%error, "recorded no patch");
            }
            for commit in &context.commit_range.commits {
                selection.add_commit(commit.id, commit.tree);
            }
            selection.approved_changes.extend(clearance.chain.iter().flatten().cloned());
            selection.withhold_text |= context.policies.should_withhold_text();
            tips.push(tip);
        }
    }
    if pushed_updates.is_empty() {
        search = SearchDepth::Recent;
    }
    // A push to a plain URL belongs to the remote that has that URL, if any.
    let remote_name = project.repo.list_remotes().into_iter().find(|name| name == remote);
    let remote_name = remote_name.or_else(|| find_remote_by_url(&project.repo, url));
    let destination = resolve_destination(project, remote_name.as_deref().unwrap_or(url), url);
    let Some(destination) = destination else { return Ok(None) };
    let remote = remote_name.as_ref().unwrap_or(&destination.name);
    publish_records(project, remote, &destination, selection, &tips, search).map(Some)
}
