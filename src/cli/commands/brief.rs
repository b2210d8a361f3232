//! `git harmonia brief`

use std::num::NonZeroUsize;

use crate::brief::Brief;
use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json, report};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::model::host::measure_output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A role, such as implementer or reviewer, or a charter that the project added
    role: String,
    /// Include the role's charter, for a host that has no subagents
    #[arg(long)]
    charter: bool,
    /// Print this page of the reviewer's brief
    #[arg(long, default_value = "1", value_name = "N", conflicts_with = "json")]
    page: NonZeroUsize,
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    project.ensure_initialised()?;
    let context = Evaluation::load_selected(&project, &args.work.to_selector())?;
    let brief = Brief::build(&context, &args.role, args.charter)?;
    let (keys, size) = if args.format.json {
        let (sections, keys) = brief.list_sections();
        let output = json::Brief::new(&brief, &sections);
        ui.print_json(&output);
        (keys, json::measure_json(&output))
    } else {
        let page = brief.render_page(args.page.get())?;
        ui.print_line(&page.text);
        (page.keys, measure_output(&page.text))
    };
    report::record_read(ui, &project, keys, size);
    Ok(ExitStatus::Success)
}
