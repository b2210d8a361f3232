//! `git harmonia verdict`

use crate::cli::args::{RevisionArgs, read_message};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, report};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::evidence::Outcome;
use crate::project::caller::identify_caller;
use crate::project::caller::review_session::ReviewSession;
use crate::status::command::CommandLine;
use crate::status::reviewer::suggest_review_command;
use crate::workflow::verdict::record_verdict;

#[derive(Clone, Copy, clap::ValueEnum)]
enum VerdictArg {
    Pass,
    Fail,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The reviewer's answer
    answer: VerdictArg,
    /// Why it passes or fails; `-` reads them from standard input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// Refuse unless the tree is still this one
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    #[command(flatten)]
    work: RevisionArgs,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let message = read_message(args.message)?;
    let mut context = Evaluation::load_selected(&project, &args.work.to_selector())?;
    let outcome = match args.answer {
        VerdictArg::Pass => Outcome::Pass,
        VerdictArg::Fail => Outcome::Fail,
    };
    record_verdict(&mut context, outcome, &message, args.tree.as_deref())?;
    ui.print_line(format!("verdict {outcome} on tree {}", context.revision.tree.short()));
    if ReviewSession::find_active().is_some() {
        ui.print_note("it is recorded once you exit, so stop now");
        return Ok(ExitStatus::Success);
    }
    if outcome == Outcome::Pass
        && !context.is_ticket()
        && !identify_caller(&project).is_independent()
    {
        ui.print_warning(&format!(
            "nothing shows that you are not the author, so a person must accept this change, unless `{}` passes it",
            CommandLine { rev: context.revision.rev.clone(), ..suggest_review_command(&context).into() }
        ));
    }
    if outcome == Outcome::Pass {
        report::warn_about_earlier_veto(ui, &context);
    }
    report::print_next_step(ui, &context)?;
    Ok(ExitStatus::Success)
}
