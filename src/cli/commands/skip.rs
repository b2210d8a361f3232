//! `git harmonia skip`

use crate::cli::ExitStatus;
use crate::cli::ui::Ui;
use crate::error::Result;
use crate::task::audit::record_skip;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Why the turn ends with a step left
    #[arg(short, long, value_name = "REASON", allow_hyphen_values = true)]
    message: String,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    record_skip(&*ui.open_project()?, &args.message)?;
    ui.print_line("the agent may stop once, which is recorded; nothing is cleared for a push");
    Ok(ExitStatus::Success)
}
