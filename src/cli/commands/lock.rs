//! `git harmonia lock`

use std::ops::ControlFlow;

use crate::cli::args::{JsonArg, TaskArg};
use crate::cli::progress::Progress;
use crate::cli::shared_run::{join_or_start_run, share_result};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json, report};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::evidence::Outcome;
use crate::text;
use crate::workflow::lock::{LockSummary, lock_tests};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    if let ControlFlow::Break(status) = join_or_start_run(ui, &args.task.to_selector())? {
        return Ok(status);
    }
    let project = ui.open_project()?;
    let mut context = Evaluation::load_selected(&project, &args.task.to_selector())?;
    let mut progress = Progress::new(false);
    let summary = lock_tests(&mut context, &mut |event| progress.handle_event(ui, event))?;
    drop(progress);
    share_result(&context, &[]);
    if args.format.json {
        ui.print_json(&json::Lock::new(context.revision.tree, &summary));
        return Ok(ExitStatus::Success);
    }
    let LockSummary { edits, is_relock, criteria } = summary;
    let edits: Vec<_> = edits.iter().map(ToString::to_string).collect();
    let edits =
        if edits.is_empty() { "no test changed".into() } else { text::join_truncated(&edits, 10) };
    ui.print_line(format!("{} the tests: {edits}", if is_relock { "relocked" } else { "locked" }));
    for (run, outcome) in &criteria {
        let result = match outcome {
            Outcome::Fail => "fails for now",
            Outcome::Error => "ended in an error",
            Outcome::Pass | Outcome::Unmeasured => "passes already",
        };
        ui.print_line(format!("  {result:14}  {}", text::escape_line(run)));
    }
    let task = context.get_required_task()?;
    if !criteria.is_empty() && !criteria.iter().any(|(run, _)| task.has_criterion_failed(run)) {
        ui.print_note("the criteria never failed: that suits a refactoring, and shows nothing about new behaviour");
    }
    report::print_next_step(ui, &context)?;
    Ok(ExitStatus::Success)
}
