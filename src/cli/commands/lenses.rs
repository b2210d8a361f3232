//! `git harmonia lenses`

use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::ui::{DIM, HIGHLIGHT, Ui, WARNING, paint};
use crate::cli::{ExitStatus, json};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::status::lenses::{LensMatch, find_lens, load_lenses, match_lenses};
use crate::text;

/// The maximum number of reasons listed per lens.
const MAX_REASONS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print this lens, to apply it
    #[arg(conflicts_with = "all")]
    name: Option<String>,
    /// Also list the lenses that the change does not match
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    project.ensure_initialised()?;
    let context = Evaluation::load_selected(&project, &args.work.to_selector())?;
    let tree = context.revision.tree;
    if let Some(name) = &args.name {
        let lens = find_lens(&project, tree, name)?;
        if args.format.json {
            ui.print_json(&json::Lens { auto: lens.auto, name: &lens.name, text: &lens.text });
        } else {
            ui.print_line(text::escape_controls(&lens.text));
        }
        return Ok(ExitStatus::Success);
    }
    let [mut lens_matches] =
        match_lenses(&context, &load_lenses(&project, tree)?, [context.change()])?;
    lens_matches.retain(|lens| args.all || !lens.reasons.is_empty());
    if args.format.json {
        ui.print_json(&json::convert_all::<_, json::LensMatch>(&lens_matches));
    } else if lens_matches.is_empty() {
        ui.print_line("The change matches no lens.");
    } else {
        lens_matches.iter().for_each(|lens| print_lens(ui, lens));
        ui.print_hint("`git harmonia lenses NAME` prints one, to apply it");
    }
    Ok(ExitStatus::Success)
}

fn print_lens(ui: &mut Ui, lens: &LensMatch) {
    let label = match (lens.auto, lens.reasons.is_empty()) {
        (true, false) => paint(WARNING, "automatic: a passing verdict must account for it"),
        (false, false) => "suggested".into(),
        (true, true) => paint(DIM, "automatic, not matched"),
        (false, true) => paint(DIM, "optional, not matched"),
    };
    let line = format!(
        "{} ({label}) {}",
        paint(HIGHLIGHT, &lens.name),
        text::escape_line(&lens.description)
    );
    ui.print_line(line.trim_end());
    for reason in lens.reasons.iter().take(MAX_REASONS) {
        ui.print_line(format!("  {reason}"));
    }
    if lens.reasons.len() > MAX_REASONS {
        ui.print_line(format!("  and {} more", lens.reasons.len() - MAX_REASONS));
    }
}
