//! Records new findings.

use super::commands::ensure_command_fails;
use super::legacy_veto::{list_tip_trees, sign_legacy_vetoes};
use super::signing::build_reported;
use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::findings::{LineTracker, Location};
use crate::evaluation::review_round::find_previous_review;
use crate::gate::progress::Observer;
use crate::model::finding::{Finding, REVIEW_RULE};
use crate::model::record::{Body, Records, format_finding_id};
use crate::store::reject_secrets;
use crate::task::remark::{attach_details, validate_review_message};
use crate::workflow::transaction::store_records;

/// Fails if the text of `draft` cannot be stored.
pub(super) fn validate_draft(draft: &Finding) -> Result<()> {
    validate_review_message(&draft.message)?;
    reject_secrets(&draft.path, "path")?;
    match &draft.run {
        Some(command) if command.trim().is_empty() => Err(Error::usage("the command is empty")
            .hint("give `--run` a command that fails while the problem exists")),
        Some(command) => reject_secrets(command, "command"),
        None => Ok(()),
    }
}

/// Fails if an agent may not add `draft` in a later round: it blocks, has no command, and is on a
/// line that has not changed since the previous verdict.
pub(crate) fn ensure_within_round(evaluation: &Evaluation<'_>, draft: &Finding) -> Result<()> {
    let Some(previous) = find_previous_review(evaluation)? else { return Ok(()) };
    let mut tracker = LineTracker::new(evaluation.project, previous.change_since.base);
    if !draft.is_blocking()
        || draft.run.is_some()
        || !tracker.track_line(evaluation.revision.tree, &draft.path, draft.line).is_unchanged
    {
        return Ok(());
    }
    Err(Error::refused(format!(
        "{} is unchanged since the previous review, so a blocking finding there needs proof",
        draft.format_path()
    ))
    .hint("add `--run COMMAND` with a command that fails now, or `--advisory`"))
}

/// Signs `draft`, whose path and line refer to the revision's tree. The first record is the
/// finding's own.
pub(super) fn sign_finding(evaluation: &Evaluation<'_>, draft: &Finding) -> Result<Records> {
    let (project, mut tree) = (evaluation.project, evaluation.revision.tree);
    let mut finding = draft.clone();
    finding.message = finding.message.trim().into();
    if finding.rule.is_empty() {
        finding.rule = REVIEW_RULE.into();
    }
    // Other clones have the tree of a commit, and never that of a working tree.
    if let (Some(&head), false) =
        (evaluation.revision.heads.first(), evaluation.commit_range.commits.is_empty())
    {
        let head_tree = project.repo.read_tree_id(head)?;
        let Location { path, line, is_unchanged } =
            LineTracker::new(project, head_tree).track_line(tree, &draft.path, draft.line);
        if is_unchanged || draft.path.is_empty() && evaluation.task.is_none() {
            (tree, finding.path, finding.line) = (head_tree, path, line);
        }
    }
    let mut reported = build_reported(evaluation, &finding, tree)?;
    // A line that an earlier approved change wrote blocks that change too.
    let has_line = |other_tree| {
        LineTracker::new(project, other_tree)
            .track_line(tree, &finding.path, finding.line)
            .is_unchanged
    };
    let lower_tree =
        Some(reported.base).filter(|it| has_line(*it) && !has_line(reported.merge_base_tree));
    if lower_tree.is_some() {
        reported.base = reported.merge_base_tree;
    }
    let base = reported.base;
    let record = project.store.sign_record(Body::Finding(reported), Vec::new())?;
    finding.id = format_finding_id(record.id);
    let mut vetoes = Records::new();
    if finding.is_blocking() {
        let mut trees = list_tip_trees(evaluation)?;
        trees.remove(&base);
        trees.extend(lower_tree.into_iter().chain([tree]));
        vetoes = sign_legacy_vetoes(evaluation, &finding, &Vec::from_iter(trees))?;
    }
    Ok([attach_details(project, record, "", vec![finding])?, vetoes].concat())
}

/// Records all of `drafts` or none, and returns the findings. A draft that repeats an unresolved
/// finding of at least its severity returns that finding.
pub(crate) fn add_findings(
    evaluation: &mut Evaluation<'_>,
    drafts: &[Finding],
    observer: Observer<'_>,
) -> Result<Vec<Finding>> {
    evaluation.project.ensure_initialised()?;
    drafts.iter().try_for_each(validate_draft)?;
    let existing = evaluation.list_located_findings()?;
    let (mut ids, mut records) = (Vec::new(), Records::new());
    for draft in drafts {
        let is_repeated = |old: &&Finding| {
            old.is_unresolved()
                && old.severity <= draft.severity
                && (&old.path, old.line, old.message.as_str(), &old.run)
                    == (&draft.path, draft.line, draft.message.trim(), &draft.run)
        };
        if let Some(old) = existing.iter().find(is_repeated) {
            ids.push(old.id.clone());
            continue;
        }
        if let Some(command) = &draft.run {
            ensure_command_fails(evaluation, command, observer)?;
        }
        let signed = sign_finding(evaluation, draft)?;
        ids.push(format_finding_id(signed[0].id));
        records.extend(signed);
    }
    if !records.is_empty() {
        store_records(evaluation, &records)?;
    }
    let findings = evaluation.list_located_findings()?;
    Ok(ids.iter().filter_map(|id| findings.iter().find(|it| it.id == *id).cloned()).collect())
}
