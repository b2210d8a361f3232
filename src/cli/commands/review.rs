//! `git harmonia review`

use crate::cli::args::RevisionArgs;
use crate::cli::progress::Progress;
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, report};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::attribution::format_attribution;
use crate::model::evidence::Outcome;
use crate::model::policy::values::Timeout;
use crate::review::{Reviewer, load_review_subject, run_missing_gates, run_review};
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A host (claude, codex, copilot, cursor, gemini, opencode, qwen), or a shell command that reads $HARMONIA_PROMPT; by default the policy's `reviewer`
    #[arg(long, value_name = "HOST|COMMAND")]
    agent: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "MODEL")]
    model: Option<String>,
    /// How long the reviewer may take
    #[arg(long, default_value = "30m", value_name = "TIME", value_parser = |text: &str| Timeout::try_from(text.to_owned()))]
    timeout: Timeout,
    #[command(flatten)]
    work: RevisionArgs,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let evaluation = Evaluation::load_selected(&project, &args.work.to_selector())?;
    let reviewer = Reviewer::resolve(&evaluation, args.agent.as_deref(), args.model)?;
    let mut evaluation = load_review_subject(evaluation)?;
    let mut progress = Progress::new(false);
    let observer =
        &mut |event: crate::gate::progress::Progress<'_>| progress.handle_event(ui, event);
    run_missing_gates(&mut evaluation, observer)?;
    let verdict = run_review(&mut evaluation, &reviewer, args.timeout.0, observer)?;
    drop(progress);
    ui.print_line(format!(
        "verdict {} on tree {}, by {}",
        verdict.outcome,
        evaluation.revision.tree.short(),
        format_attribution(Some(&verdict.given_by), "")
    ));
    for line in text::escape_controls(verdict.message.trim()).lines() {
        ui.print_line(format!("  {line}"));
    }
    for finding in evaluation.list_findings()?.iter().filter(|finding| finding.is_unresolved()) {
        ui.print_line(format!("{}: {finding}", finding.severity));
    }
    let is_pass = verdict.outcome == Outcome::Pass;
    let is_vetoed = is_pass && report::warn_about_earlier_veto(ui, &evaluation);
    report::print_next_step(ui, &evaluation)?;
    Ok(ExitStatus::from_success(is_pass && !is_vetoed))
}
