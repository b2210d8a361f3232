//! `git harmonia check`

use std::ops::ControlFlow;

use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::progress::Progress;
use crate::cli::shared_run::{join_or_start_run, share_result, share_tree};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json, report};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::gate::progress::GateRun;
use crate::gate::progress::Progress::Started;
use crate::gate::test_suite::affected::AffectedTests;
use crate::model::evidence::Outcome;
use crate::text;
use crate::workflow::affected::{PlannedRun, plan_affected_runs, run_affected_tests};
use crate::workflow::check::{CheckRequest, run_gates};

/// The maximum number of selected test files printed for one gate.
const MAX_LISTED_FILES: usize = 30;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these gates
    #[arg(value_name = "GATE")]
    gates: Vec<String>,
    /// Also rerun gates that have passed
    #[arg(long)]
    force: bool,
    /// Run only the tests that the change can reach, and sign nothing
    #[arg(long, conflicts_with = "force")]
    affected: bool,
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let known_failures = match join_or_start_run(ui, &args.work.to_selector())? {
        ControlFlow::Continue(failed_gates) => failed_gates,
        ControlFlow::Break(status) => return Ok(status),
    };
    let project = ui.open_project()?;
    let mut context = Evaluation::load_selected(&project, &args.work.to_selector())?;
    if args.affected {
        return check_affected(&context, &args, ui);
    }
    let request =
        CheckRequest { gates: args.gates, force: args.force, format: true, known_failures };
    let mut progress = Progress::new(!args.format.json);
    let mut should_share_tree = context.revision.snapshot.is_some();
    let runs = run_gates(&mut context, &request, &mut |event| {
        // The tree is final only after the formatter has run.
        if should_share_tree
            && matches!(event, Started(name) if name != "format" && name != "setup")
        {
            should_share_tree = false;
            share_tree(&project);
        }
        progress.handle_event(ui, event);
    })?;
    drop(progress);
    share_result(&context, &runs);
    let worst_outcome = runs.iter().map(|run| run.result.outcome).max();
    if args.format.json {
        ui.print_json(&json::Check::new(context.revision.tree, &runs));
    } else if worst_outcome.is_none() {
        ui.print_line("there are no gates to run");
    }
    if !args.format.json && worst_outcome != Some(Outcome::Error) {
        report::print_next_step(ui, &context)?;
    }
    Ok(get_exit_status(&runs))
}

fn check_affected(evaluation: &Evaluation<'_>, args: &Args, ui: &mut Ui) -> Result<ExitStatus> {
    let plans = plan_affected_runs(evaluation, &args.gates)?;
    let (mut progress, mut runs) = (Progress::new(!args.format.json), Vec::new());
    for plan in &plans {
        if !args.format.json {
            ui.print_line(format_selection(plan));
        }
        runs.push(run_affected_tests(evaluation, plan, &mut |event| {
            progress.handle_event(ui, event)
        })?);
    }
    drop(progress);
    if args.format.json {
        ui.print_json(&json::Check::new(evaluation.revision.tree, &runs).with_selections(&plans));
    }
    Ok(get_exit_status(&runs))
}

fn format_selection(PlannedRun { gate, tests, .. }: &PlannedRun) -> String {
    match tests {
        AffectedTests::All(reason) => {
            format!("`{}` runs its whole command: {}", gate.name, text::escape_line(reason))
        }
        AffectedTests::Files(files) => {
            let mut lines = vec![format!(
                "`{}` runs {}",
                gate.name,
                text::format_count(files.len(), "test file")
            )];
            let listed = files.iter().take(MAX_LISTED_FILES);
            lines.extend(
                listed.map(|(path, reason)| text::escape_line(&format!("  {path}: {reason}"))),
            );
            lines.extend(
                (files.len() > MAX_LISTED_FILES).then(|| "  `--json` lists the rest".into()),
            );
            lines.join("\n")
        }
    }
}

fn get_exit_status(runs: &[GateRun]) -> ExitStatus {
    match runs.iter().map(|run| run.result.outcome).max() {
        Some(Outcome::Fail) => ExitStatus::Failure,
        Some(Outcome::Error) => ExitStatus::Indeterminate,
        _ => ExitStatus::Success,
    }
}
