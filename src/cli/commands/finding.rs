//! `git harmonia finding`

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::cli::args::{JsonArg, RevisionArgs, read_message};
use crate::cli::progress::Progress;
use crate::cli::ui::{BOLD, DIM, Ui, paint};
use crate::cli::{ExitStatus, confirmation, json, report};
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::model::attribution::Attribution;
use crate::model::finding::{Finding, ReplyAction, Severity, select_source};
use crate::project::caller::identify_caller;
use crate::task::remark::validate_review_message;
use crate::workflow::findings::{
    MAX_IMPORT_BYTES, add_findings, ensure_within_round, find_unresolved_finding, import_findings,
    parse_location, record_reply,
};
use crate::workflow::vetoes::is_remote_commit;
use crate::{files, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Record a problem at a location, and print its id
    Add(AddArgs),
    /// List the unresolved findings of the change
    List {
        /// Include the resolved and the dismissed ones
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        common: CommonArgs,
    },
    /// Close a finding, as a reviewer or a person
    Resolve(ReplyArgs),
    /// Disagree with a finding, and pass it back to the reviewer
    Dispute(ReplyArgs),
    /// Overrule a finding, as a person
    Dismiss(ReplyArgs),
    /// Record GitHub's review comments, or lines of `path:line: text`
    Import(ImportArgs),
}

#[derive(clap::Args)]
struct CommonArgs {
    #[command(flatten)]
    work: RevisionArgs,
    #[command(flatten)]
    format: JsonArg,
}

#[derive(clap::Args)]
struct AddArgs {
    /// Where the problem is; `.` is the whole change
    #[arg(value_name = "PATH[:LINE]")]
    location: String,
    /// What is wrong; `-` reads it from standard input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// Let the finding stop nothing
    #[arg(long)]
    advisory: bool,
    /// A command that fails now; `check` resolves the finding once it passes
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct ReplyArgs {
    /// The finding
    id: String,
    /// The reason; `-` reads it from standard input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct ImportArgs {
    /// The output of `gh api`, or plain text; by default standard input
    file: Option<PathBuf>,
    /// Let the findings stop nothing
    #[arg(long)]
    advisory: bool,
    #[command(flatten)]
    common: CommonArgs,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    match args.action {
        Action::Add(args) => add_finding(args, ui),
        Action::List { all, common } => list_findings(all, &common, ui),
        Action::Resolve(args) => add_reply(args, ReplyAction::Resolved, ui),
        Action::Dispute(args) => add_reply(args, ReplyAction::Disputed, ui),
        Action::Dismiss(args) => add_reply(args, ReplyAction::Dismissed, ui),
        Action::Import(args) => import_comments(&args, ui),
    }?;
    Ok(ExitStatus::Success)
}

fn select_severity(is_advisory: bool) -> Severity {
    if is_advisory { Severity::Advisory } else { Severity::Blocking }
}

fn add_finding(args: AddArgs, ui: &mut Ui) -> Result<()> {
    let (project, message) = (ui.open_project()?, read_message(args.message)?);
    let mut evaluation = Evaluation::load_selected(&project, &args.common.work.to_selector())?;
    let (path, line) = parse_location(&evaluation, &args.location)?;
    let caller = identify_caller(&project);
    let draft = Finding {
        source: select_source(&caller).into(),
        severity: select_severity(args.advisory),
        run: args.run,
        path,
        line,
        message,
        ..Finding::default()
    };
    if caller != Attribution::Person {
        ensure_within_round(&evaluation, &draft)?;
    }
    let mut progress = Progress::new(false);
    let added = add_findings(&mut evaluation, &[draft], &mut |it| progress.handle_event(ui, it))?;
    drop(progress);
    for finding in &added {
        match args.common.format.json {
            true => ui.print_json(&json::Finding::from(finding)),
            false => ui.print_line(&finding.id),
        }
    }
    if !args.advisory
        && !project.is_local()
        && !evaluation.is_on_trunk()
        && is_remote_commit(&evaluation)?
    {
        match caller {
            Attribution::Person => confirmation::publish_decision(ui, &project, "finding", false),
            _ => ui.print_hint("run `git harmonia sync` to publish it"),
        }
    }
    Ok(())
}

/// Formats `finding` with its whole text, its command and its replies.
fn format_details(finding: &Finding) -> String {
    let author = match finding.author.as_str() {
        "" => String::new(),
        author => format!(", by {}", text::escape_line(author)),
    };
    let origin = format!("{} {}{author}", finding.source, finding.rule);
    let mut lines = vec![format!(
        "{}  {} {}  {}  {}",
        paint(BOLD, &finding.id),
        finding.state,
        finding.severity,
        finding.format_path(),
        paint(DIM, origin)
    )];
    // The bar keeps a line of the text from passing for a reply or for another finding.
    let message = text::escape_controls(finding.get_message());
    lines.extend(message.lines().map(|line| format!("  | {line}")));
    lines.extend(finding.run.iter().map(|run| format!("  run: {}", text::escape_line(run))));
    lines.extend(finding.replies.iter().map(|reply| format!("  {reply}")));
    lines.join("\n")
}

fn list_findings(includes_closed: bool, args: &CommonArgs, ui: &mut Ui) -> Result<()> {
    let project = ui.open_project()?;
    let mut findings =
        Evaluation::load_selected(&project, &args.work.to_selector())?.list_findings()?;
    findings.retain(|finding| includes_closed || finding.is_unresolved());
    if args.format.json {
        ui.print_json(&json::convert_all::<_, json::Finding>(&findings));
    } else if findings.is_empty() {
        ui.print_note(if includes_closed {
            "there are no findings"
        } else {
            "no finding is unresolved"
        });
    } else {
        findings.iter().for_each(|finding| ui.print_line(format_details(finding)));
    }
    Ok(())
}

fn add_reply(args: ReplyArgs, action: ReplyAction, ui: &mut Ui) -> Result<()> {
    const DISMISS_COMMAND: &str = "finding dismiss";
    if action == ReplyAction::Dismissed {
        confirmation::ensure_interactive(DISMISS_COMMAND)?;
    }
    let (project, message) = (ui.open_project()?, read_message(args.message)?);
    validate_review_message(&message)?;
    let mut evaluation = Evaluation::load_selected(&project, &args.common.work.to_selector())?;
    let finding = find_unresolved_finding(&evaluation, &args.id)?;
    let id = &finding.id;
    // For a finding with a command, `record_reply` gives the more useful refusal.
    if action == ReplyAction::Resolved
        && finding.run.is_none()
        && !identify_caller(&project).is_independent()
    {
        return Err(Error::refused(format!(
            "only a separate reviewer or a person resolves finding {id}, and this agent may be the author"
        ))
        .hint(format!(
            "fix it, or run `git harmonia finding dispute {id} -m REASON`; then have it reviewed, as `git harmonia review --agent HOST` does"
        )));
    }
    let confirm = || {
        confirmation::confirm_action(
            DISMISS_COMMAND,
            &format_details(&finding),
            "Dismiss this finding?",
        )
    };
    let witness = (action == ReplyAction::Dismissed).then(confirm).transpose()?;
    record_reply(&mut evaluation, id, action, &message, witness)?;
    let updated = evaluation.list_located_findings()?.iter().find(|other| other.id == *id);
    let updated = updated.unwrap_or(&finding);
    if args.common.format.json {
        ui.print_json(&json::Finding::from(updated));
        return Ok(());
    }
    ui.print_line(format!("finding {id} is {}", updated.state));
    report::print_next_step(ui, &evaluation)
}

fn read_input(file: Option<&Path>) -> Result<String> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return files::read_text(io::stdin(), "the input", MAX_IMPORT_BYTES);
    };
    let name = text::escape_line(&path.to_string_lossy());
    let file = File::open(path).map_err(|error| {
        Error::usage(format!("cannot read {name}: {error}"))
            .hint("name a file, or pipe the comments to `git harmonia finding import`")
    })?;
    files::read_text(file, &name, MAX_IMPORT_BYTES)
}

fn import_comments(args: &ImportArgs, ui: &mut Ui) -> Result<()> {
    let (project, input) = (ui.open_project()?, read_input(args.file.as_deref())?);
    let mut evaluation = Evaluation::load_selected(&project, &args.common.work.to_selector())?;
    // Other agents import what people wrote. A reviewer would only go around its round's limit.
    let is_reviewer = matches!(identify_caller(&project), Attribution::Agent(it) if it.is_separate);
    let summary = import_findings(
        &mut evaluation,
        &input,
        select_severity(args.advisory),
        |evaluation, draft| {
            if is_reviewer { ensure_within_round(evaluation, draft) } else { Ok(()) }
        },
    )?;
    if args.common.format.json {
        ui.print_json(&json::convert_all::<_, json::Finding>(&summary.added));
        return Ok(());
    }
    summary.added.iter().for_each(|finding| ui.print_line(report::format_finding(finding)));
    let mut counts =
        vec![format!("imported {}", text::format_count(summary.added.len(), "finding"))];
    let replies = text::format_count(summary.reply_count, "comment");
    counts.extend((summary.reply_count > 0).then(|| format!("added {replies} to threads")));
    let known = text::format_count(summary.known_count, "known comment");
    counts.extend((summary.known_count > 0).then(|| format!("skipped {known}")));
    ui.print_line(counts.join(", "));
    report::print_next_step(ui, &evaluation)
}
