//! `git harmonia log`

use std::path::Path;

use crate::cli::args::JsonArg;
use crate::cli::log_lines::{
    SAME_PATCH_LABEL, format_decision_lines, format_gates, format_task_suffix,
};
use crate::cli::ui::{Ui, WARNING, paint};
use crate::cli::{ExitStatus, json, report};
use crate::error::Result;
use crate::report::fetch::fetch_missing_evidence;
use crate::report::log::{LogEntry, RecordSummary, load_commit_log};
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit to start from, and the paths that a commit must modify
    #[arg(value_name = "REV|PATH")]
    operands: Vec<String>,
    /// Paths that may no longer exist
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
    /// How many commits to show
    #[arg(short = 'n', long, default_value_t = 20, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let (project, mut paths) = (ui.open_project()?, args.operands);
    let is_path = |operand: &str| Path::new(operand).exists() || operand.contains('*');
    let tip = match paths.first().map(|operand| project.repo.resolve_revision(operand)) {
        Some(Ok(tip)) => {
            paths.remove(0);
            Some(tip)
        }
        Some(Err(error)) if !is_path(&paths[0]) => {
            return Err(error.hint("put `--` before a path that no longer exists"));
        }
        _ => project.repo.read_head()?,
    };
    paths.extend(args.paths);
    fetch_missing_evidence(&project)?;
    let entries = tip.map(|tip| load_commit_log(&project, tip, &paths, args.limit));
    let entries = entries.transpose()?.unwrap_or_default();
    project.store.rebuild_notes_view();
    if args.format.json {
        ui.print_json(&json::convert_all::<_, json::LogEntry>(&entries));
    } else {
        entries.iter().for_each(|entry| ui.print_line(format_entry(entry).join("\n        ")));
    }
    Ok(ExitStatus::Success)
}

fn format_records(records: &[RecordSummary]) -> Vec<String> {
    let (decisions, gates): (Vec<_>, Vec<_>) =
        records.iter().partition(|record| record.is_review_decision());
    let format_decision = |decision| format_decision_lines(decision, &format_task_suffix(decision));
    format_gates(gates).into_iter().chain(decisions.into_iter().flat_map(format_decision)).collect()
}

fn format_entry(entry: &LogEntry) -> Vec<String> {
    let subject = text::escape_line(&entry.subject);
    let mut lines = vec![format!("{} {subject}", paint(WARNING, entry.commit.short()))];
    lines.extend(format_records(&entry.records));
    for (reviewed, records) in entry.changes.iter().rev() {
        let Some(location) = entry.location.filter(|_| reviewed.change.tree != entry.tree) else {
            continue;
        };
        let name =
            reviewed.task.as_ref().map_or("work outside any task".into(), ToString::to_string);
        let tree = reviewed.change.tree.short();
        lines.push(if location.is_same_patch() {
            format!("{}: {name}, on tree {tree}", paint(WARNING, format!("~ {SAME_PATCH_LABEL}")))
        } else if location.last_commit == entry.commit {
            format!("includes {name}, on tree {tree}")
        } else {
            format!("part of {name}, up to commit {}", location.last_commit.short())
        });
        if location.last_commit == entry.commit || !reviewed.is_trusted {
            lines.extend(format_records(records).into_iter().map(|line| format!("  {line}")));
        }
    }
    lines.extend(entry.findings.iter().map(|it| format!("finding {}", report::format_finding(it))));
    lines
}
