//! `git harmonia diff`

use std::collections::BTreeSet;
use std::io::IsTerminal;

use crate::cli::args::{JsonArg, RevisionArgs};
use crate::cli::pager::{Pager, colorize_patch};
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json, report};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::review_patch::ReviewPatch;
use crate::evaluation::selected_change::compute_change_since_review;
use crate::model::host::measure_output;
use crate::model::ids::Change;
use crate::project::Project;
use crate::project::file_patch::{FilePatch, read_selected_diff, select_file_patches};
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show only these files or directories
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Show only the changes since the last verdict
    #[arg(long)]
    since_review: bool,
    /// Show a diffstat
    #[arg(long)]
    stat: bool,
    /// Show only the paths
    #[arg(long, conflicts_with = "stat")]
    name_only: bool,
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let mut context = Evaluation::load_selected(&project, &args.work.to_selector())?;
    context.reset_base_to_merge_base();
    let change =
        if args.since_review { compute_change_since_review(&context)? } else { context.change() };
    let options = [("--stat", args.stat), ("--name-only", args.name_only)];
    let options: Vec<_> = options
        .into_iter()
        .filter_map(|(option, is_enabled)| is_enabled.then_some(option))
        .collect();
    let pathspecs = resolve_pathspecs(&project, &args.paths)?;
    let patches = select_file_patches(&project, change, &pathspecs)?;
    if patches.is_empty() {
        ensure_paths_exist(&project, change, &pathspecs)?;
    }
    let output = if options.is_empty() {
        patches.iter().flat_map(|patch| &patch.bytes).copied().collect()
    } else {
        read_selected_diff(&project, change, &options, &pathspecs)?
    };
    let mut size = measure_output(&output);
    if args.format.json {
        let paths = patches.iter().flat_map(|patch| patch.old_path.iter().chain([&patch.path]));
        let paths = Vec::from_iter(BTreeSet::from_iter(paths.cloned()));
        let patch = String::from_utf8_lossy(&output);
        let diff =
            json::Diff { base: change.base, patch: &patch, paths: &paths, tree: change.tree };
        ui.print_json(&diff);
        size = json::measure_json(&diff);
    } else if std::io::stdout().is_terminal() {
        Pager::find(&project)?
            .show_text(&colorize_patch(&String::from_utf8_lossy(&output), false))?;
    } else {
        ui.print_bytes(&output);
    }
    if options.is_empty() && project.caller().as_agent().is_some() {
        // A host shows at least as much of a file as the brief's abridged form.
        if patches.len() == 1 && ReviewPatch::from_patches(&context, &patches)?.files[0].is_abridged
        {
            size = 0;
        }
        report::record_read(
            ui,
            &project,
            patches.iter().map(FilePatch::compute_key).collect(),
            size,
        );
    }
    Ok(ExitStatus::Success)
}

/// Converts `paths`, which are relative to the working directory, to pathspecs from the root.
fn resolve_pathspecs(project: &Project, paths: &[String]) -> Result<Vec<String>> {
    let resolve_path = |path: &String| {
        if path.starts_with(':') {
            return Ok(path.clone());
        }
        let path = project.resolve_path(path)?;
        Ok(format!(":(top){}", if path == "." { "" } else { path.as_str() }))
    };
    paths.iter().map(resolve_path).collect()
}

/// Fails if one of the literal `pathspecs` names nothing in the tree of `change`.
fn ensure_paths_exist(project: &Project, change: Change, pathspecs: &[String]) -> Result<()> {
    for path in pathspecs.iter().filter_map(|pathspec| pathspec.strip_prefix(":(top)")) {
        let is_literal = !path.is_empty() && !path.contains(['*', '?', '[']);
        if is_literal && project.repo.find_entry(change.tree, path)?.is_none() {
            return Err(Error::usage(format!("there is no file `{}`", text::escape_line(path)))
                .hint("run `git harmonia diff --name-only` for the changed files"));
        }
    }
    Ok(())
}
