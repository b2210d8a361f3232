//! Runs a separate headless reviewer in a temporary checkout, and records its verdict.

mod checkout;
mod reviewer;
mod task;

pub(crate) use reviewer::Reviewer;
pub(crate) use task::load_review_subject;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::error::{Context, Error, Result};
use crate::evaluation::Evaluation;
use crate::gate::progress::{Observer, Progress};
use crate::model::attribution::Attribution;
use crate::model::evidence::Outcome;
use crate::model::finding::ReplyAction;
use crate::model::task_record::State;
use crate::project::Project;
use crate::project::caller::Caller;
use crate::project::caller::review_session::{PendingVerdict, ReviewSession, SessionSpec};
use crate::project::revision::Selector;
use crate::status::next_step::list_unmet_gates;
use crate::task::record::set_task_state;
use crate::ticket::run::worker::{WorkerFiles, WorkerSpec};
use crate::workflow::check::{CheckRequest, run_gates};
use crate::workflow::findings::record_reply;
use crate::workflow::verdict::record_verdict;
use crate::{env, process, text};
use checkout::ReviewCheckout;

/// The number of trailing lines of the reviewer's output that an error quotes.
const OUTPUT_TAIL_LINES: usize = 8;
const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs the gates that lack a fresh pass. Fails if one still blocks, since no review could pass.
pub(crate) fn run_missing_gates(
    evaluation: &mut Evaluation<'_>,
    observer: Observer<'_>,
) -> Result<()> {
    evaluation.ensure_snapshot_complete()?;
    if list_unmet_gates(evaluation)?.is_empty() {
        return Ok(());
    }
    let request = CheckRequest { format: evaluation.revision.rev.is_none(), ..Default::default() };
    let runs = run_gates(evaluation, &request, observer)?;
    let unmet_gates = list_unmet_gates(evaluation)?;
    if unmet_gates.is_empty() {
        return Ok(());
    }
    let message = format!("no reviewer was started, because {}", unmet_gates.join(" and "));
    let is_failure = runs.iter().any(|run| run.result.outcome == Outcome::Fail);
    let error = if is_failure { Error::refused(message) } else { Error::indeterminate(message) };
    Err(error.hint("fix that, then run the same command again"))
}

/// Runs `reviewer` on the change of `evaluation`, and returns the verdict that was recorded.
pub(crate) fn run_review(
    evaluation: &mut Evaluation<'_>,
    reviewer: &Reviewer,
    timeout: Duration,
    observer: Observer<'_>,
) -> Result<PendingVerdict> {
    let (repo, task) = (&evaluation.project.repo, evaluation.get_required_task()?.id().clone());
    let checkout = ReviewCheckout::create(evaluation, observer)?;
    let spec = SessionSpec {
        root: dunce::canonicalize(repo.root()?).context("resolve the work tree")?,
        checkout: checkout.root().into(),
        task: task.clone(),
        rev: evaluation.revision.rev.clone(),
        tree: evaluation.revision.tree,
        reviewer: reviewer.compute_identity(evaluation)?,
    };
    let common_dir = dunce::canonicalize(repo.common_dir()).context("resolve the git directory")?;
    let (session, token) = ReviewSession::create(&common_dir, spec)?;
    let mut variables = checkout.list_variables();
    variables.extend(reviewer.list_variables(evaluation)?);
    variables.push((env::REVIEW_TOKEN.into(), token.into()));
    variables.push((env::WORKER_GIT_DIR.into(), OsString::from(common_dir)));
    let worker_spec = WorkerSpec {
        command: reviewer.build_script(),
        working_directory: checkout.root().into(),
        timeout,
        env: variables,
        use_tmux: false,
    };
    let worker_files = WorkerFiles::from_path(&session.directory.join("worker"));
    let is_success = run_worker(&worker_files, worker_spec, observer)?;
    let log_path = repo.worktree_file_path("reviewer.log");
    let _ = log_path.parent().map(fs::create_dir_all);
    let _ = fs::rename(worker_files.log_path(), &log_path);

    let edit_check = checkout.ensure_unedited(evaluation);
    // A reviewer that edits its checkout may have resolved a finding by fixing it only there.
    if is_success && edit_check.is_ok() {
        record_deferred_resolutions(&session)?;
    }
    let verdict = match session.read_verdict() {
        Some(verdict) if verdict.outcome == Outcome::Fail => verdict,
        Some(verdict) if is_success => edit_check.map(|()| verdict)?,
        Some(_) => return Err(build_run_error("did not finish, so its pass is void", log_path)),
        None => return Err(build_run_error("recorded no verdict", log_path)),
    };
    record_deferred_verdict(&session, &verdict)?;
    evaluation.project.store.invalidate_ref_tips();
    evaluation.reload_evidence()?;
    Ok(verdict)
}

/// Runs the worker until it exits or this process is interrupted. Returns whether the reviewer
/// exited with code 0.
fn run_worker(files: &WorkerFiles, spec: WorkerSpec, observer: Observer<'_>) -> Result<bool> {
    observer(Progress::Started("reviewer"));
    // Installs the signal handler before there is a worker to terminate.
    if process::is_interrupted() {
        return Ok(false);
    }
    let (sender, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(INTERRUPT_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if process::is_interrupted() {
                    files.terminate_worker();
                }
            }
        });
        let result = files.spawn_and_wait(spec, &mut |line| observer(Progress::OutputLine(&line)));
        drop(sender);
        Ok(result? && !process::is_interrupted())
    })
}

/// Opens the project of `session`, with its records attributed to `reviewer`.
fn open_session_project(session: &ReviewSession, reviewer: Attribution) -> Result<Project> {
    Ok(Project::open(&session.spec.root)?.with_caller(Caller::for_session(session, reviewer)))
}

/// Evaluates the change of `session` again. Fails if its tree has changed since the review started.
fn reload_reviewed_change<'p>(
    project: &'p Project,
    session: &ReviewSession,
) -> Result<Evaluation<'p>> {
    let SessionSpec { task, rev, tree, .. } = &session.spec;
    let selector =
        Selector { task: Some(task.to_string()), rev: rev.clone(), ..Default::default() };
    let evaluation = Evaluation::load_selected(project, &selector)?;
    if evaluation.revision.tree == *tree {
        return Ok(evaluation);
    }
    let paths = project.repo.list_changed_paths(*tree, evaluation.revision.tree)?;
    let failure = session.read_verdict().filter(|verdict| verdict.outcome == Outcome::Fail);
    let failure = failure.map_or_default(|verdict| {
        format!(
            "; the reviewer failed the earlier tree:\n{}",
            text::escape_controls(&verdict.message)
        )
    });
    Err(Error::refused(format!(
        "the verdict is void, because {} changed during the review{failure}",
        text::join_truncated(&paths, 8)
    ))
    .hint("run the same command again"))
}

/// Records the resolutions of `session` in the reviewer's name.
fn record_deferred_resolutions(session: &ReviewSession) -> Result<()> {
    let resolutions = session.read_resolutions();
    if resolutions.is_empty() {
        return Ok(());
    }
    let project = open_session_project(session, Attribution::Agent(session.spec.reviewer.clone()))?;
    let mut evaluation = reload_reviewed_change(&project, session)?;
    for (id, message) in &resolutions {
        record_reply(&mut evaluation, id, ReplyAction::Resolved, message, None)?;
    }
    Ok(())
}

/// Validates `verdict` against the present state, and records it in the reviewer's name.
fn record_deferred_verdict(session: &ReviewSession, verdict: &PendingVerdict) -> Result<()> {
    let project = open_session_project(session, verdict.given_by.clone())?;
    let mut evaluation = reload_reviewed_change(&project, session)?;
    record_verdict(&mut evaluation, verdict.outcome, &verdict.message, None)?;
    let task = evaluation.get_required_task()?;
    // No later push closes the task of commits that are already on the remote.
    if verdict.outcome == Outcome::Pass && task.is_started_by_review() {
        set_task_state(&project, task, State::Done, None)?;
    }
    Ok(())
}

/// Returns the error for a reviewer that `problem` describes, with the end of its output.
fn build_run_error(problem: &str, log_path: PathBuf) -> Error {
    let log = fs::read_to_string(&log_path).unwrap_or_default();
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let tail = lines[lines.len().saturating_sub(OUTPUT_TAIL_LINES)..].iter();
    let tail = tail.map(|line| format!("\n  {}", &line[..line.floor_char_boundary(300)]));
    Error::indeterminate(format!("the reviewer {problem}{}", tail.collect::<String>())).hint(format!(
        "its output is in {}; run the same command again, or with another `--agent` or `--timeout`",
        log_path.display()
    ))
}
