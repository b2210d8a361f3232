//! `git harmonia next`

use crate::cli::args::{JsonArg, TaskArg};
use crate::cli::ui::{BOLD, DIM, HIGHLIGHT, SUCCESS, Ui, paint};
use crate::cli::{ExitStatus, json};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::model::lifecycle::{Stage, TABLE};
use crate::status::command::{SuggestedCommand, Suggestion};
use crate::status::next_step::NextStep;

const INIT_REASON: &str =
    "to set up this clone, or `git harmonia init --local` to keep it all on this machine";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ask about this stage only; refused if the task is not ready for it
    #[arg(ignore_case = true)]
    stage: Option<Stage>,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let load_context = || Evaluation::load_selected(&project, &args.task.to_selector());
    let init_step = NextStep::without_task(Suggestion::new(SuggestedCommand::Init, INIT_REASON));
    let mut step = match (args.stage, project.ensure_initialised()) {
        (Some(stage), Ok(())) => NextStep::compute_for_stage(&load_context()?, stage)?,
        (None, Ok(())) => NextStep::compute(&load_context()?)?,
        (Some(_), Err(error)) => return Err(Error::hint(error, init_step.format_instruction())),
        (None, Err(_)) => init_step,
    };
    // Otherwise the command would act on the current task.
    if let (Some(_), Some(_), Some(task), None) =
        (&args.task.task, step.action, &step.task, &step.ticket)
    {
        step.command.task = Some(task.clone());
    }
    if args.format.json {
        ui.print_json(&json::NextStep::from(&step))
    } else {
        print_step(ui, &step)
    }
    Ok(ExitStatus::Success)
}

fn print_step(ui: &mut Ui, step: &NextStep) {
    if let Some(stage) = step.completed {
        ui.print_line(paint(
            SUCCESS,
            format!("The {stage} stage is complete. What follows belongs to another."),
        ));
    }
    if let Some((task, stage)) = step.task.as_ref().zip(step.stage) {
        let round = step.round.map(|round| format!(", round {round} of {}", TABLE.max_rounds));
        ui.print_line(format!(
            "Task {}: {stage}{}",
            paint(HIGHLIGHT, task),
            round.unwrap_or_default()
        ));
    }
    ui.print_line(format!("{} {}", paint(BOLD, "Next:"), step.format_instruction()));
    let slash_command = step
        .slash_command
        .as_ref()
        .filter(|_| step.action.is_some_and(|action| TABLE.steps[&action].on_request));
    let parallel_steps: Vec<_> =
        step.parallel_steps.iter().map(NextStep::format_instruction).collect();
    for (label, value) in [
        ("because", step.reasons.join("\n           ")),
        ("depth", step.depth.as_ref().map_or_default(ToString::to_string)),
        ("reads", step.inputs.join(", ")),
        ("produces", step.produces.join(", ")),
        ("also", parallel_steps.join("\n           ")),
        ("part of", slash_command.cloned().unwrap_or_default()),
    ] {
        if !value.is_empty() {
            ui.print_line(format!("  {} {value}", paint(DIM, format!("{label:<8}"))));
        }
    }
}
