//! `git harmonia report`

use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json};
use crate::error::Result;
use crate::report::html::{open_page, render_page};
use crate::report::markdown::render_report;
use crate::report::sections::build_report;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    work: RevisionArgs,
    /// Print one self-contained page, with the diff
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// Show that page in a browser
    #[arg(long, conflicts_with = "json")]
    open: bool,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let report = build_report(&project, &args.work.to_selector(), args.html || args.open)?;
    if args.open {
        ui.print_line(open_page(&project, &report)?);
    } else if args.html {
        ui.print_bytes(render_page(&project, &report, None)?.as_bytes());
    } else if args.format.json {
        ui.print_json(&json::Report::from(&report));
    } else {
        ui.print_document(&render_report(&report));
    }
    Ok(ExitStatus::Success)
}
