//! Imports review comments as findings. Imported text is data, and never has a command.

mod github;

use std::collections::HashMap;

use super::add::{sign_finding, validate_draft};
use super::location::parse_location;
use super::signing::sign_reply_record;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::findings::LineTracker;
use crate::model::finding::{Finding, IMPORTED_RULE, PERSON_SOURCE, ReplyAction, Severity};
use crate::model::ids::{CommitId, RecordId, TreeId};
use crate::model::record::{Records, format_finding_id};
use crate::task::remark::attach_details;
use crate::text;
use crate::workflow::transaction::store_records;

pub(crate) const MAX_IMPORT_BYTES: usize = 32 << 20;
const MAX_COMMENT_COUNT: usize = 1000;

/// A parsed comment.
struct Draft {
    finding: Finding,
    /// The `origin` of the comment that this one replies to.
    parent_origin: Option<String>,
    /// Where the input has the comment, for errors.
    label: String,
}

/// What an import changed.
pub(crate) struct ImportSummary {
    pub added: Vec<Finding>,
    pub reply_count: usize,
    /// The number of comments that were imported before.
    pub known_count: usize,
}

/// A finding that replies can be added to.
struct Thread {
    subject: (RecordId, TreeId),
    severity: Severity,
    last_reply: Option<RecordId>,
}

fn label_error(label: &str, error: Error) -> Error {
    Error { message: format!("nothing was imported: {label}: {}", error.message), ..error }
}

fn ensure_within_limit(comment_count: usize) -> Result<()> {
    if comment_count <= MAX_COMMENT_COUNT {
        return Ok(());
    }
    Err(Error::refused(format!("the input is over the limit of {MAX_COMMENT_COUNT} comments"))
        .hint("import a part of it at a time"))
}

/// Parses `path:line[:column]: text` lines. An indented line continues the text before it.
fn parse_lines(evaluation: &Evaluation<'_>, input: &str) -> Result<Vec<Draft>> {
    let mut drafts = Vec::<Draft>::new();
    for (index, line) in input.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        if let Some(last) = drafts.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            last.finding.message.extend(["\n", line.trim_end()]);
            continue;
        }
        let (label, line) = (format!("line {}", index + 1), line.trim());
        // The location ends at the first colon that no further number follows.
        let is_number_next = |rest: &str| {
            rest.split_once(':').is_some_and(|(number, _)| number.parse::<u64>().is_ok())
        };
        let ends = line.match_indices(':').map(|(end, _)| end);
        let candidates = ends.filter(|end| !is_number_next(&line[end + 1..])).take(3);
        let candidates = candidates.map(|end| Ok((parse_location(evaluation, &line[..end])?, end)));
        let ((path, number), end) = candidates
            .reduce(Result::or)
            .unwrap_or_else(|| Err(Error::usage("expected `path:line: text`").hint(github::HINT)))
            .map_err(|error| label_error(&label, error))?;
        let message = line[end + 1..].trim().into();
        let finding = Finding { path, line: number, message, ..Finding::default() };
        drafts.push(Draft { finding, parent_origin: None, label });
        ensure_within_limit(drafts.len())?;
    }
    for Draft { finding, .. } in &mut drafts {
        let key = format!("{}\n{:?}\n{}", finding.path, finding.line, finding.message);
        finding.origin = format!("text:{:.16}", text::sha256_hex(key));
    }
    Ok(drafts)
}

/// Returns the path and the line of `comment` in the revision's tree.
fn locate_comment(
    evaluation: &Evaluation<'_>,
    tracker: &mut LineTracker<'_>,
    comment: &github::Comment,
) -> (String, Option<u32>) {
    let (path, positions) = (comment.path.as_deref().unwrap_or_default(), comment.list_positions());
    let find_tree = |commit: Option<&str>| {
        if comment.is_on_base() {
            return Some(evaluation.commit_range.merge_base_tree);
        }
        evaluation.project.repo.read_tree_id(commit?.parse::<CommitId>().ok()?).ok()
    };
    let known = positions.iter().find_map(|&(line, commit)| Some((find_tree(commit)?, line)));
    match known {
        Some((tree, line)) => {
            let location = tracker.track_line(tree, path, Some(line));
            (location.path, location.line)
        }
        None => (path.into(), positions.first().map(|(line, _)| *line)),
    }
}

fn parse_github_comments(evaluation: &Evaluation<'_>, input: &str) -> Result<Vec<Draft>> {
    let mut comments = github::parse_comments(input)?;
    ensure_within_limit(comments.len())?;
    comments.sort_by_key(|comment| comment.in_reply_to_id.is_some());
    let mut tracker = LineTracker::new(evaluation.project, evaluation.revision.tree);
    let mut drafts = Vec::new();
    for comment in &comments {
        let message = comment.body.as_deref().unwrap_or_default().trim().replace("\r\n", "\n");
        let state = comment.state.as_deref();
        if message.is_empty() || matches!(state, Some("DISMISSED" | "PENDING")) {
            continue;
        }
        let label = comment.id.map_or("a comment".into(), |id| format!("comment {id}"));
        if let Some(path) = &comment.path
            && path.split('/').any(|name| ["", ".", ".."].contains(&name))
        {
            let message = format!("`{}` is no path in a repository", text::escape_line(path));
            return Err(label_error(&label, Error::usage(message).hint(github::HINT)));
        }
        // Comments on lines, reviews and other comments have separate sequences of ids.
        let (kind, is_blocking) = match (&comment.path, state) {
            (Some(_), _) => ("comment", true),
            (None, Some(state)) => ("review", state == "CHANGES_REQUESTED"),
            (None, None) if comment.in_reply_to_id.is_some() => ("comment", true),
            (None, None) => ("discussion", false),
        };
        let content = format!("{:?}\n{:?}\n{message}", comment.path, comment.list_positions());
        let key = comment.id.map_or_else(|| text::sha256_hex(content), |id| id.to_string());
        let (path, line) = locate_comment(evaluation, &mut tracker, comment);
        let finding = Finding {
            severity: if is_blocking { Severity::Blocking } else { Severity::Advisory },
            author: comment.user.as_ref().and_then(|user| user.login.clone()).unwrap_or_default(),
            origin: format!("github-{kind}:{key:.20}"),
            path,
            line,
            message,
            ..Finding::default()
        };
        let parent_origin = comment.in_reply_to_id.map(|id| format!("github-comment:{id}"));
        drafts.push(Draft { finding, parent_origin, label });
    }
    Ok(drafts)
}

/// Returns the thread of each imported comment of `evaluation`, by `origin`.
fn load_threads(evaluation: &Evaluation<'_>) -> Result<HashMap<String, Thread>> {
    let mut threads = HashMap::new();
    // Blocking findings come last, and so replace advisory ones of the same comment.
    for recorded in evaluation.list_recorded_findings()?.iter().rev() {
        threads.extend(recorded.origins.iter().map(|origin| {
            let thread = Thread {
                subject: (recorded.record_id, recorded.reported.tree),
                severity: recorded.finding.severity,
                last_reply: recorded.reply_records.last().map(|record| record.id),
            };
            (origin.clone(), thread)
        }));
    }
    Ok(threads)
}

/// Imports all comments in `input` or none. No finding is more severe than `max_severity`, and
/// `validate` can refuse each new one. A comment that was imported before keeps its state.
pub(crate) fn import_findings(
    evaluation: &mut Evaluation<'_>,
    input: &str,
    max_severity: Severity,
    validate: impl Fn(&Evaluation<'_>, &Finding) -> Result<()>,
) -> Result<ImportSummary> {
    evaluation.project.ensure_initialised()?;
    let parse = if github::is_json(input) { parse_github_comments } else { parse_lines };
    let mut threads = load_threads(evaluation)?;
    let (mut records, mut ids) = (Records::new(), Vec::new());
    let (mut reply_count, mut known_count) = (0, 0);
    for Draft { mut finding, parent_origin, label } in parse(evaluation, input)? {
        finding.severity = finding.severity.max(max_severity);
        (finding.source, finding.rule) = (PERSON_SOURCE.into(), IMPORTED_RULE.into());
        let (origin, severity) = (finding.origin.clone(), finding.severity);
        if threads.get(&origin).is_some_and(|it| it.severity <= severity || parent_origin.is_some())
        {
            known_count += 1;
            continue;
        }
        validate_draft(&finding).map_err(|error| label_error(&label, error))?;
        let subject = if let Some(thread) = parent_origin.and_then(|it| threads.get_mut(&it)) {
            let (action, previous) = ((ReplyAction::Commented, None), thread.last_reply);
            let reply =
                sign_reply_record(evaluation, thread.subject, action, Vec::from_iter(previous))?;
            thread.last_reply = Some(reply.id);
            let source =
                Finding { origin: finding.origin, author: finding.author, ..Finding::default() };
            records.extend(attach_details(
                evaluation.project,
                reply,
                &finding.message,
                vec![source],
            )?);
            reply_count += 1;
            thread.subject
        } else {
            validate(evaluation, &finding).map_err(|error| label_error(&label, error))?;
            let signed = sign_finding(evaluation, &finding)?;
            let subject = (signed[0].id, signed[0].tree().expect("a finding has a tree"));
            ids.push(format_finding_id(subject.0));
            records.extend(signed);
            subject
        };
        threads.insert(origin, Thread { subject, severity, last_reply: None });
    }
    if !records.is_empty() {
        store_records(evaluation, &records)?;
    }
    let findings = evaluation.list_located_findings()?.iter();
    let added = findings.filter(|finding| ids.contains(&finding.id)).cloned().collect();
    Ok(ImportSummary { added, reply_count, known_count })
}
