//! Interactive confirmation on a terminal, which is the witness for a user action.

use std::io::{self, IsTerminal};

use super::ExitStatus;
use super::args::DecisionArgs;
use super::comment_prompt::RejectionDraft;
use super::console::Console;
use super::decision_prompt::{
    Answer, Key, Subject, ask_decision, build_declined_error, ensure_overrides_unchanged,
    show_screens,
};
use super::progress::Progress;
use super::ui::Ui;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::guard::agent_markers::find_agent_marker;
use crate::model::evidence::Witness;
use crate::project::Project;
use crate::project::revision::Selector;
use crate::publish::{PublishSelection, SyncResult, sync_remotes};
use crate::report::overview::Overview;
use crate::store::PublishOutcome;
use crate::text;
use crate::workflow::approval::UserAction;
use crate::workflow::findings::{add_findings, run_trusted_finding_commands};
use crate::workflow::vetoes::is_remote_commit;

const REJECT: Key = Key("r", "reject", "reject with comments");

/// Returns the arguments of this process as shell words if it runs `command`, and otherwise
/// `command`. Without its options, a hint would act on another revision or lack a reason.
fn format_arguments(command: &str) -> String {
    let arguments =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let words: Vec<_> = arguments.map(|word| text::quote_shell_word(&word).into_owned()).collect();
    // A person has to see the commands that a digest stands for.
    if command != "trust" && command.split(' ').all(|name| words.iter().any(|word| word == name)) {
        words.join(" ")
    } else {
        command.into()
    }
}

/// Refuses `command` if an agent marker variable is set.
pub(crate) fn ensure_not_agent(command: &str) -> Result<()> {
    find_agent_marker().map_or(Ok(()), |marker| {
        // A command of two words has no slash command.
        let slash_command = if command.contains(' ') {
            String::new()
        } else {
            format!("to type /harmonia:{command}, or ")
        };
        Err(Error::refused(format!(
            "`{command}` is a person's decision, and this is an agent's shell ({marker} is set)"
        ))
        .hint(format!(
            "ask the person {slash_command}to run `git harmonia {}` in their own terminal",
            format_arguments(command)
        )))
    })
}

/// Refuses `command` if an agent marker variable is set or standard input is not a terminal.
pub(crate) fn ensure_interactive(command: &str) -> Result<()> {
    ensure_not_agent(command)?;
    if io::stdin().is_terminal() {
        return Ok(());
    }
    Err(Error::refused(format!(
        "`{command}` is a person's decision, and there is no terminal to ask at"
    ))
    .hint(format!("run `git harmonia {}` in a terminal", format_arguments(command))))
}

/// Prints `description` and `question`, and refuses unless the user answers yes.
pub(crate) fn confirm_action(command: &str, description: &str, question: &str) -> Result<Witness> {
    ensure_interactive(command)?;
    let answer = Console::from_stdin().ask_question(&format!("{description}\n{question}"));
    answer.map_err(|_| build_declined_error())
}

/// Shows the screen for `evaluation` and asks `question`. Returns the action that the person
/// confirmed, which is a rejection if they chose to write one. Its comments are then recorded.
fn prompt_for_acceptance(
    evaluation: &mut Evaluation<'_>,
    question: &str,
) -> Result<(UserAction, Witness)> {
    let (overview, mut console) = (Overview::load(evaluation)?, Console::from_stdin());
    let subjects = [Subject { evaluation, overview: &overview, heading: Vec::new() }];
    show_screens(&mut console, &subjects)?;
    let mut draft = RejectionDraft::default();
    loop {
        match ask_decision(&mut console, &subjects, question, Some(REJECT)) {
            Answer::No => return Err(build_declined_error()),
            Answer::Yes(witness) => {
                ensure_overrides_unchanged(evaluation, &overview)?;
                return Ok((UserAction::Accept, witness));
            }
            Answer::ExtraKey => draft.read_lines(&mut console, evaluation),
        }
        if let Some(reason) = draft.format_reason() {
            let comments = text::format_count(draft.comments.len(), "comment");
            let question = format!("Reject this change, with {comments} on lines?");
            if let Ok(witness) = console.ask_question(&question) {
                if !draft.comments.is_empty() {
                    add_findings(evaluation, &draft.comments, &mut |_| {})?;
                }
                return Ok((UserAction::Reject(reason), witness));
            }
            console.write_line("not rejected; `r` adds to what you typed");
        }
        console.write_line("");
    }
}

/// Prepares `action`, prompts for confirmation, and records it.
pub(crate) fn run_user_action(
    ui: &mut Ui,
    action: &UserAction,
    selector: &Selector,
) -> Result<ExitStatus> {
    let (command, question, mut past_tense) = match action {
        UserAction::Accept => ("accept", "Accept this change?", "accepted"),
        UserAction::Reject(_) => ("reject", "Reject this change?", "rejected"),
        UserAction::Waive(_) => {
            ("waive", "Let this change be pushed without its evidence?", "waived")
        }
        UserAction::Abandon => {
            ("abandon", "Abandon this task? Its files stay as they are.", "abandoned")
        }
    };
    ensure_interactive(command)?;
    let project = ui.open_project()?;
    let mut context = Evaluation::load_selected(&project, selector)?;
    let mut progress = Progress::new(false);
    if matches!(action, UserAction::Accept) {
        run_trusted_finding_commands(&mut context, &mut |event| progress.handle_event(ui, event))?;
    }
    action.check_preconditions(&mut context, &mut |event| progress.handle_event(ui, event))?;
    drop(progress);
    let mut exit_status = ExitStatus::Success;
    let (chosen_action, witness) = match action {
        UserAction::Accept => prompt_for_acceptance(&mut context, question)?,
        _ => {
            (action.clone(), confirm_action(command, &action.format_summary(&context)?, question)?)
        }
    };
    if let (UserAction::Accept, UserAction::Reject(_)) = (action, &chosen_action) {
        (past_tense, exit_status) = ("rejected", ExitStatus::Failure);
    }
    let action = &chosen_action;
    action.sign_and_record(&mut context, witness)?;
    if let (UserAction::Abandon, Some(task)) = (action, &context.task) {
        ui.print_line(format!("{past_tense} {}", task.id()));
    } else {
        ui.print_line(format!("{past_tense} tree {}", context.revision.tree.short()));
        if matches!(action, UserAction::Reject(_))
            && !project.is_local()
            && is_remote_commit(&context)?
        {
            publish_decision(ui, &project, "rejection", true);
        }
        // No push of this person's will publish the review of someone else's branch.
        if matches!(action, UserAction::Accept)
            && !project.is_local()
            && context.task.as_ref().is_some_and(|task| task.is_started_by_review())
            && is_remote_commit(&context)?
        {
            publish_decision(ui, &project, "acceptance", true);
        }
        if context.revision.snapshot.is_some()
            && project.repo.take_snapshot()?.tree != context.revision.tree
        {
            ui.print_warning(&format!(
                "the working tree changed while the prompt waited; those edits are not {past_tense}"
            ));
            context = Evaluation::load_selected(&project, selector)?;
        }
        super::report::print_next_step(ui, &context)?;
    }
    Ok(exit_status)
}

/// Publishes the record `noun` on a commit that others have, and prints the result.
pub(crate) fn publish_decision(ui: &mut Ui, project: &Project, noun: &str, prints_to_stdout: bool) {
    for SyncResult { remote, published, .. } in sync_remotes(project, &PublishSelection::default())
    {
        let is_stored = |outcome: &PublishOutcome| !matches!(outcome, PublishOutcome::Rejected(_));
        if published.is_ok_and(|outcomes| !outcomes.is_empty() && outcomes.iter().all(is_stored)) {
            let line = format!("published the {noun} to {remote}");
            if prints_to_stdout { ui.print_line(line) } else { ui.print_note(line) }
        } else {
            ui.print_warning(&format!(
                "the {noun} is not published to {remote}; run `git harmonia sync`"
            ));
        }
    }
}

/// The arguments of a user action that requires a reason.
#[derive(clap::Args)]
pub(crate) struct ReasonArgs {
    /// The reason
    #[arg(short, long, value_name = "REASON", allow_hyphen_values = true)]
    pub message: String,
    #[command(flatten)]
    pub selection: DecisionArgs,
}
