//! `git harmonia trust`

use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::progress::Progress;
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, confirmation, json};
use crate::error::Result;
use crate::evaluation::findings::load_consent_request;
use crate::gate::progress;
use crate::guard::agent_markers::find_agent_marker;
use crate::model::evidence::Witness;
use crate::project::Project;
use crate::setup::trial::{TrialObserver, is_policy_pending, try_policy};
use crate::task::consent::ConsentRequest;
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Consent without a terminal to the commands whose digest a bare `trust` prints
    #[arg(long, value_name = "DIGEST")]
    digest: Option<String>,
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let request = load_consent_request(&project, &args.work.to_selector())?;
    if let Some(digest) = args.digest {
        confirmation::ensure_not_agent("trust")?;
        request.ensure_digest_matches(&digest)?;
        request.grant_consent(&project, &Witness("digest".into()))?;
        ui.print_line(format!("trusted {}", text::format_count(request.commands.len(), "command")));
        return Ok(ExitStatus::Success);
    }
    if args.format.json {
        ui.print_json(&json::ConsentRequest::from(&request));
        return Ok(ExitStatus::from_success(request.is_fully_trusted()));
    }
    prompt_for_consent(&project, &request, ui)?;
    if args.work.to_selector().rev.is_none() {
        try_new_commands(&project, &request, ui)?;
    }
    Ok(ExitStatus::Success)
}

struct TerminalObserver<'a> {
    ui: &'a mut Ui,
    progress: Progress,
}

impl TrialObserver for TerminalObserver<'_> {
    fn handle_event(&mut self, event: progress::Progress<'_>) {
        self.progress.handle_event(self.ui, event);
    }

    fn confirm(&mut self, description: &str, question: &str) -> Option<Witness> {
        // Dropping the display clears its spinner.
        self.progress = Progress::new(true);
        confirmation::confirm_action("trust", description, question).ok()
    }
}

/// If the policy is not adopted yet, tries the commands of `request` that have just got consent at
/// a terminal. Returns whether none of them is left failing.
pub(crate) fn try_new_commands(
    project: &Project,
    request: &ConsentRequest,
    ui: &mut Ui,
) -> Result<bool> {
    let new_commands = request.commands.iter().filter(|command| !command.trusted);
    let mut names: Vec<_> = new_commands.map(|command| command.name.as_str()).collect();
    names.retain(|name| !["criteria", "finding"].contains(name));
    if names.is_empty() || !is_policy_pending(project)? {
        return Ok(true);
    }
    ui.print_line("trying them in a temporary checkout");
    let mut observer = TerminalObserver { ui, progress: Progress::new(true) };
    let failed_names = try_policy(project, &names, &mut observer)?;
    drop(observer);
    if !failed_names.is_empty() {
        let names: Vec<_> = failed_names.iter().map(|name| format!("`{name}`")).collect();
        ui.print_warning(&format!(
            "{} did not pass; fix that before you commit the policy, and run `git harmonia check`",
            names.join(", ")
        ));
    }
    Ok(failed_names.is_empty())
}

/// Prints the commands in `request` and, on a terminal, prompts for consent.
pub(crate) fn prompt_for_consent(
    project: &Project,
    request: &ConsentRequest,
    ui: &mut Ui,
) -> Result<()> {
    let description = request.format_commands();
    if request.is_fully_trusted() {
        ui.print_line(format!("{description}\nall of these are trusted"));
        return Ok(());
    }
    if let Err(refusal) = confirmation::ensure_interactive("trust") {
        ui.print_line(description);
        let non_interactive_hint = format!(
            "run `git harmonia trust` in a terminal, or `git harmonia trust --digest {}`",
            request.digest
        );
        return Err(if find_agent_marker().is_some() {
            refusal
        } else {
            refusal.hint(non_interactive_hint)
        });
    }
    request.grant_consent(
        project,
        &confirmation::confirm_action(
            "trust",
            &description,
            "Let git-harmonia run these commands in this repository?",
        )?,
    )?;
    ui.print_line(format!("trusted {}", text::format_count(request.commands.len(), "command")));
    Ok(())
}
