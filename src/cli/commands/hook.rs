//! `git harmonia hook`

use std::io::{self, Read};
use std::rc::Rc;

use crate::cli::console::Console;
use crate::cli::push_prompt::prompt_for_push;
use crate::cli::ui::{DIM, ERROR, Ui, paint};
use crate::cli::{ExitStatus, report};
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::guard::agent_markers::find_agent_marker;
use crate::hook::dispatch;
use crate::hook::git::pre_push::{self, Message};
use crate::hook::git::pre_receive;
use crate::hook::git::push_approval::{ApprovalPlan, PromptCallback, PromptOutcome};
use crate::host::registry::{Caller, find_adapter};
use crate::model::host::{Host, Scope};
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The caller: pre-push, pre-receive, or an agent host
    host: String,
    /// For pre-push, git's own arguments; for a host, --project or --user if `install` wrote the hook
    #[arg(allow_hyphen_values = true)]
    args: Vec<String>,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    match (args.host.as_str(), &args.args[..]) {
        ("pre-push", [remote, url]) => run_pre_push(remote, url, ui),
        ("pre-receive", _) => run_pre_receive(ui),
        ("pre-push", _) => {
            Err(Error::usage("the pre-push hook needs git's two arguments, the remote and its URL"))
        }
        (name, options) => Ok(run_agent_hook(parse_caller(name, options)?, ui)),
    }
}

/// Handles an agent host's hook call without building the argument parser, which would take longer
/// than the hook itself. Returns `None` for any other command line.
pub(crate) fn run_fast_path(ui: &mut Ui) -> Option<ExitStatus> {
    let args = std::env::args_os().skip(1).map(|arg| arg.into_string().ok());
    let args: Vec<_> = args.collect::<Option<_>>()?;
    let [command, name, options @ ..] = args.as_slice() else { return None };
    let is_agent_hook =
        command == "hook" && options.iter().all(|option| parse_scope(option).is_some());
    is_agent_hook
        .then(|| parse_caller(name, options).ok())
        .flatten()
        .map(|caller| run_agent_hook(caller, ui))
}

fn parse_scope(option: &str) -> Option<Scope> {
    [Scope::Project, Scope::User].into_iter().find(|scope| scope.as_flag() == option)
}

/// Parses the host `name` and its `options`. Unknown options, as from a later release, are ignored,
/// since a usage error would deny every tool call.
fn parse_caller(name: &str, options: &[String]) -> Result<Caller> {
    let host: &Host = name.parse()?;
    let adapter = find_adapter(host.name)
        .ok_or_else(|| Error::usage(format!("{host} has no hooks that git-harmonia supports")))?;
    Ok(Caller { adapter, scope: options.iter().find_map(|option| parse_scope(option)) })
}

fn run_agent_hook(caller: Caller, ui: &mut Ui) -> ExitStatus {
    let reply = dispatch::handle_event(caller, io::stdin());
    ui.print_bytes(reply.stdout.as_bytes());
    if !reply.stderr.is_empty() {
        ui.print_note(reply.stderr.trim_end());
    }
    ExitStatus::Host(reply.exit_code)
}

fn read_ref_updates() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).context("read the ref updates from standard input")?;
    Ok(input)
}

fn run_pre_receive(ui: &Ui) -> Result<ExitStatus> {
    Ok(print_messages(&pre_receive::run(Repo::discover(".".as_ref())?, &read_ref_updates()?)?, ui))
}

fn run_pre_push(remote: &str, url: &str, ui: &mut Ui) -> Result<ExitStatus> {
    let input = read_ref_updates()?;
    let repo = Rc::new(Repo::discover(".".as_ref())?);
    // Git uses standard input during a push.
    let mut console = Console::from_terminal().filter(|_| find_agent_marker().is_none());
    let is_interactive = console.is_some();
    let mut prompt = |plans: &mut [ApprovalPlan<'_>]| match &mut console {
        Some(console) => prompt_for_push(console, ui, plans),
        None => Ok(PromptOutcome::Declined),
    };
    let prompt = is_interactive.then_some(&mut prompt as PromptCallback<'_>);
    let messages = pre_push::run(repo, remote, url, &input, prompt)?;
    Ok(print_messages(&messages, ui))
}

fn print_messages(messages: &[Message], ui: &Ui) -> ExitStatus {
    let is_allowed = !messages.iter().any(Message::blocks_push);
    tracing::debug!(is_allowed, "handled a push hook");
    for message in messages {
        match message {
            Message::Refusal(name, status) => {
                ui.print_note(format!(
                    "{} cannot push {name}: tree {} is not cleared",
                    paint(ERROR, "error:"),
                    status.tree.short()
                ));
                ui.print_note(report::format_claims(status).join("\n"));
                status.warnings.iter().for_each(|warning| ui.print_warning(warning));
                ui.print_hint(&status.next);
            }
            Message::Failure(name, error) => ui.print_error(&Error {
                message: format!("cannot push {name}: {error}"),
                ..error.clone()
            }),
            Message::Info(notice) => {
                ui.print_note(paint(DIM, format!("harmonia: {}", text::escape_controls(notice))))
            }
            Message::Warning(warning) => ui.print_warning(warning),
        }
    }
    ExitStatus::from_success(is_allowed)
}
