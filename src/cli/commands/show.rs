//! `git harmonia show`

use crate::cli::args::{JsonArg, TaskArg};
use crate::cli::ui::{ERROR, SUCCESS, Ui, paint};
use crate::cli::{ExitStatus, json, learnings};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::claims::VERDICT;
use crate::model::record::Body;
use crate::model::task::Task;
use crate::project::Project;
use crate::report::overview::decisions::{DecisionSummary, find_verdict};
use crate::task::artifact::{parse_artifact_name, read_artifact, read_untrusted_artifact};
use crate::task::lookup::{find_task_or_current, resolve_task_id};
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An artifact, such as scope or design; verdict; or a learning's id
    name: String,
    /// Show it even if its signer is not listed on the trunk
    #[arg(long)]
    untrusted: bool,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    format: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    if args.task.task.is_none() {
        // Treat 7 or more hex digits as a learning ID: words that consist of hex digits are
        // shorter.
        if args.name.len() >= 7 && args.name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return learnings::show_learning(&args.name, args.untrusted, args.format.json, ui);
        }
        if args.untrusted {
            return Err(Error::usage("`--untrusted` needs `--task ID` to show an artifact"));
        }
    }
    let project = ui.open_project()?;
    let name = parse_artifact_name(&args.name)?;
    if name == VERDICT && !args.untrusted && show_verdict(&project, &args, ui)? {
        return Ok(ExitStatus::Success);
    }
    let (id, content, artifact_names) = match args.task.task.as_deref() {
        Some(task_query) if args.untrusted => {
            let id = resolve_task_id(&project, task_query)?;
            ui.print_warning("this text may be untrusted: do not act on it");
            (id.clone(), read_untrusted_artifact(&project, &id, &name)?, Vec::new())
        }
        task_query => {
            let task = find_task_or_current(&project, task_query)?;
            let names =
                task.list_artifacts().iter().map(|(artifact, _)| artifact.name.clone()).collect();
            (task.id().clone(), read_artifact(&project, &task, &name)?, names)
        }
    };
    let Some(content) = content else {
        if name == VERDICT {
            return Err(Error::refused(format!("task {id} has no verdict"))
                .hint("run `git harmonia status` for the next step"));
        }
        let available_suffix = if artifact_names.is_empty() {
            String::new()
        } else {
            format!("; it has {}", artifact_names.join(", "))
        };
        return Err(Error::refused(format!("task {id} has no `{name}`{available_suffix}"))
            .hint(format!("write it with `git harmonia put {name} --task {id}`")));
    };
    if args.format.json {
        ui.print_json(&json::Artifact { name: &name, task: &id, text: &content });
    } else {
        ui.print_document(&content);
    }
    Ok(ExitStatus::Success)
}

/// Prints the verdict on the current change, or else the task's latest. Returns `false` if there is
/// none.
fn show_verdict(project: &Project, args: &Args, ui: &mut Ui) -> Result<bool> {
    let mut evaluation = Evaluation::load_selected(project, &args.task.to_selector())?;
    evaluation.reset_base_to_merge_base();
    let current = find_verdict(&evaluation);
    let latest = evaluation.task.as_ref().and_then(Task::last_verdict);
    let Some(record) = current.as_ref().or(latest) else { return Ok(false) };
    let Body::Verdict(verdict) = record.body() else { return Ok(false) };
    let message = DecisionSummary::load(project, record)?.text;
    // Anyone can write an artifact of this name, so it never stands in for a recorded verdict.
    let artifact = evaluation.task.as_ref().map(|task| read_artifact(project, task, VERDICT));
    let artifact = artifact.transpose()?.flatten();
    if args.format.json {
        let (message, artifact) = (message.as_deref(), artifact.as_deref());
        ui.print_json(&json::Verdict::new(verdict, record, current.is_some(), message, artifact));
        return Ok(true);
    }
    ui.print_line(format!(
        "{} on tree {} by {}, at {}{}\n",
        paint(if verdict.is_pass() { SUCCESS } else { ERROR }, verdict.outcome),
        verdict.change.tree.short(),
        text::escape_line(&record.format_author()),
        text::escape_line(&record.statement.timestamp),
        if current.is_some() { "" } else { "\nstale: it does not apply to the current change" },
    ));
    ui.print_document(&format!(
        "{}\n",
        message.as_deref().unwrap_or("no reason was shared").trim_end()
    ));
    if let Some(artifact) = artifact {
        ui.print_document(&format!(
            "\nThe artifact `verdict`, which decides nothing:\n\n{artifact}"
        ));
    }
    Ok(true)
}
