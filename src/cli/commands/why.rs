//! `git harmonia why`

use std::ops::RangeInclusive;

use crate::cli::args::JsonArg;
use crate::cli::log_lines::{
    SAME_PATCH_LABEL, format_decision_lines, format_gates, format_task_suffix,
};
use crate::cli::ui::{BOLD, DIM, HIGHLIGHT, Ui, WARNING, paint};
use crate::cli::{ExitStatus, json, report};
use crate::error::{Error, Result};
use crate::git::Mode;
use crate::learning::LearningEntry;
use crate::model::ids::CommitId;
use crate::project::Project;
use crate::provenance::{LineGroup, LineOrigin};
use crate::report::fetch::fetch_missing_evidence;
use crate::report::why::{ChangeDetails, Explanation, WhyRequest, explain_lines};
use crate::text;

/// The maximum number of line ranges or test files in one list.
const MAX_LISTED_ITEMS: usize = 8;
/// The maximum number of commits without a task that each get a block.
const MAX_UNREVIEWED_BLOCKS: usize = 3;
const LABEL_WIDTH: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, and optionally a line or a range, as in src/app.py:10-20
    #[arg(value_name = "PATH[:LINE[-LINE]]")]
    location: String,
    /// Read the file in this commit instead of the work tree
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// Also show text whose signer is not listed on the trunk
    #[arg(long)]
    untrusted: bool,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let project = ui.open_project()?;
    let commit = args.rev.map(|rev| project.repo.resolve_revision(&rev)).transpose()?;
    let (path, lines) = parse_location(&project, &args.location, commit)?;
    fetch_missing_evidence(&project)?;
    let request = WhyRequest { path, lines, commit, include_untrusted: args.untrusted };
    let explanation = explain_lines(&project, &request)?;
    if args.format.json {
        ui.print_json(&json::list_why_entries(&explanation));
    } else {
        ui.print_line(format_explanation(&request.path, &explanation));
    }
    if explanation.changes.iter().any(|details| !details.is_trusted) {
        ui.print_warning("untrusted records prove nothing: their key is not in .harmonia/signers on the trunk, or is retired");
        if !args.untrusted {
            ui.print_hint("a person can read their text with `--untrusted`");
        }
    }
    if explanation.groups.iter().any(|(it, _)| matches!(it.origin, LineOrigin::ShallowBoundary)) {
        ui.print_hint("run `git fetch --unshallow`");
    }
    Ok(ExitStatus::Success)
}

/// Parses `LINE`, `START-END`, `START,END` or `LINE:COLUMN`.
fn parse_line_range(input: &str) -> Option<RangeInclusive<u32>> {
    let (start, end) = match input.split_once(':') {
        Some((line, column)) => column.parse::<u32>().map(|_| (line, line)).ok()?,
        None => input.split_once(['-', ',']).unwrap_or((input, input)),
    };
    let range = start.parse().ok()?..=end.parse().ok()?;
    (*range.start() > 0 && !range.is_empty()).then_some(range)
}

/// Splits `location` after its longest prefix that names a file, so that a path may contain a colon.
/// Returns that path relative to the repository root.
fn parse_location(
    project: &Project,
    location: &str,
    commit: Option<CommitId>,
) -> Result<(String, Option<RangeInclusive<u32>>)> {
    let repo = &project.repo;
    let colons = location.rmatch_indices(':').map(|(index, _)| index);
    for end in [location.len()].into_iter().chain(colons) {
        let (input, suffix) = location.split_at(end);
        let path = project.resolve_path(input)?;
        let is_directory = match commit {
            Some(_) => {
                repo.find_entry(repo.read_tree_id(commit)?, &path)?.map(|it| it.mode == Mode::Tree)
            }
            None => repo.root()?.join(&path).symlink_metadata().ok().map(|it| it.is_dir()),
        };
        let Some(is_directory) = is_directory else { continue };
        if is_directory {
            return Err(Error::usage(format!("`{}` is a directory", text::escape_line(input)))
                .hint(format!("run `git harmonia log -- {}`", text::quote_shell_word(input))));
        }
        let Some(lines) = suffix.strip_prefix(':') else { return Ok((path, None)) };
        let range = parse_line_range(lines).ok_or_else(|| {
            Error::usage(format!(
                "`{}` is not a line or a range of lines",
                text::escape_line(lines)
            ))
            .hint("write PATH:10 or PATH:10-20; the first line is 1")
        })?;
        return Ok((path, Some(range)));
    }
    let scope =
        commit.map_or("the work tree".into(), |commit| format!("commit {}", commit.short()));
    Err(Error::usage(format!("`{}` names no file in {scope}", text::escape_line(location)))
        .hint("for a deleted file, name a commit that has it with `--rev REV`"))
}

/// Formats the lines and the commit of `group`.
fn format_group_heading(path: &str, group: &LineGroup) -> String {
    let format_range = |(start, end): (u32, u32)| {
        if start == end { start.to_string() } else { format!("{start}-{end}") }
    };
    let ranges = Vec::from_iter(group.list_ranges().into_iter().map(format_range));
    let lines =
        format!("{}:{}", text::escape_line(path), text::join_truncated(&ranges, MAX_LISTED_ITEMS));
    let mut heading = paint(HIGHLIGHT, lines);
    if let Some(commit) = &group.commit {
        let subject = text::escape_line(&commit.subject);
        heading += &format!("  {} {subject}", paint(WARNING, commit.id.short()));
        if group.original_path != path {
            let original_path = text::escape_line(&group.original_path.to_string());
            heading += &paint(DIM, format!(" (in {original_path})"));
        }
    }
    heading
}

fn format_details(details: &ChangeDetails, is_same_patch: bool) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add_field = |label: &str, values: Vec<String>| {
        for (index, value) in values.iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            lines.push(format!("  {} {value}", paint(DIM, format!("{label:LABEL_WIDTH$}"))));
        }
    };
    let escape_all =
        |texts: &[String]| Vec::from_iter(texts.iter().map(|it| text::escape_line(it)));
    let trust = if details.is_trusted { "" } else { " (untrusted)" };
    let task = match (&details.task, details.title.as_deref().zip(details.lane)) {
        (None, _) => format!("none: no task produced this, and it was approved by itself{trust}"),
        (Some(id), None) if details.is_trusted => format!("{id} (its text was not shared)"),
        (Some(id), None) => format!("{id}{trust}"),
        (Some(id), Some((title, lane))) => {
            format!("{} ({id}, {lane} lane){trust}", paint(BOLD, text::escape_line(title)))
        }
    };
    add_field("Task", vec![task]);
    let label = format!("{SAME_PATCH_LABEL}: the evidence below is not for this commit's tree");
    add_field("Match", Vec::from_iter(is_same_patch.then(|| paint(WARNING, label))));
    add_field("Goal", escape_all(details.goal.as_slice()));
    add_field("Decisions", escape_all(&details.rationale.decisions));
    add_field("Rejected", escape_all(&details.rationale.alternatives));
    add_field("Findings", details.findings.iter().map(report::format_finding).collect());
    let test_files = text::join_truncated(&details.test_files, MAX_LISTED_ITEMS);
    add_field("Tests", Vec::from_iter(Some(test_files).filter(|files| !files.is_empty())));
    add_field("Criteria", escape_all(&details.criteria));
    add_field("Gates", Vec::from_iter(format_gates(&details.gates)));
    let decisions = details.decisions.iter().flat_map(|decision| {
        let suffix = decision.ticket_of.as_ref().map_or_default(|_| format_task_suffix(decision));
        format_decision_lines(decision, &suffix)
    });
    add_field("Review", decisions.collect());
    let other_decisions = details.other_decisions.iter().flat_map(|(tree, decision)| {
        format_decision_lines(decision, &format!(" on tree {}", tree.short()))
    });
    add_field("Rounds", other_decisions.collect());
    add_field("Learnings", details.learnings.iter().map(LearningEntry::format_line).collect());
    lines
}

/// Formats a block for each change, and one for each other group of lines.
fn format_explanation(path: &str, explanation: &Explanation) -> String {
    let (groups, mut blocks) = (&explanation.groups, Vec::new());
    let unreviewed =
        groups.iter().filter(|(group, _)| matches!(group.origin, LineOrigin::Unreviewed));
    let line_counts = Vec::from_iter(unreviewed.map(|(group, _)| group.lines.len()));
    let is_summarized = line_counts.len() > MAX_UNREVIEWED_BLOCKS;
    for (position, (group, index)) in groups.iter().enumerate() {
        let note = match (&group.origin, *index) {
            (LineOrigin::Change(..), Some(index)) => {
                let is_member = |(_, other): &&(LineGroup, _)| *other == Some(index);
                if groups[..position].iter().any(|it| is_member(&it)) {
                    continue;
                }
                let members = groups.iter().filter(is_member).map(|(group, _)| group);
                let is_same_patch = members.clone().any(LineGroup::is_same_patch);
                let mut lines = Vec::from_iter(members.map(|it| format_group_heading(path, it)));
                lines.extend(format_details(&explanation.changes[index], is_same_patch));
                blocks.push(lines.join("\n"));
                continue;
            }
            (LineOrigin::Unreviewed, _) if is_summarized => continue,
            (LineOrigin::Uncommitted, _) => "not committed yet".into(),
            (LineOrigin::ShallowBoundary, _) => "unknown: this shallow clone ends here".into(),
            (LineOrigin::Ambiguous(provenance), _) => {
                let tasks = Vec::from_iter(provenance.iter_tasks().map(ToString::to_string));
                let trust = if provenance.is_trusted() { "" } else { " (untrusted)" };
                let tasks = text::join_truncated(&tasks, MAX_LISTED_ITEMS);
                format!("unknown: the commit combines several changes, from {tasks}{trust}")
            }
            _ if group.lines.len() == 1 => "no task produced this line".into(),
            _ => "no task produced these lines".into(),
        };
        blocks.push(format!("{}\n  {note}", format_group_heading(path, group)));
    }
    blocks.extend(is_summarized.then(|| {
        let (line_count, commit_count) = (line_counts.iter().sum::<usize>(), line_counts.len());
        let location = paint(HIGHLIGHT, text::escape_line(path));
        format!("{location}  {line_count} lines from {commit_count} commits\n  no task produced these lines")
    }));
    let listed = explanation.changes.iter().flat_map(|details| &details.learnings);
    let listed_ids = Vec::from_iter(listed.map(LearningEntry::id));
    let learnings = explanation.file_learnings.iter().filter(|it| !listed_ids.contains(&it.id()));
    let learnings: String = learnings.map(|it| format!("\n  {}", it.format_line())).collect();
    blocks.extend((!learnings.is_empty()).then(|| format!("Learnings about the file{learnings}")));
    if blocks.is_empty() {
        format!("{} is empty", text::escape_line(path))
    } else {
        blocks.join("\n\n")
    }
}
