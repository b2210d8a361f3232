//! The sections of a brief other than artifacts.

use super::code::{
    build_affected_tests_section, build_dependents_section, build_related_files_section,
};
use super::decisions::build_decisions_section;
use super::{Section, findings, warnings};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::evaluation::claims::{Claim, ClaimState};
use crate::gate::progress::get_gate_log_path;
use crate::gate::test_suite::failure_report::format_kept_failures;
use crate::learning::LearningStore;
use crate::model::depth::Depth;
use crate::model::lifecycle::{BriefSectionKind, Stage, TABLE};
use crate::project::diff::{format_diffstat, read_diff_text};
use crate::project::overrides::resolve_role_model;
use crate::status::depth::ReviewDepth;
use crate::{files, text};

/// The number of trailing lines quoted from a failed gate's output.
const LOG_TAIL_LINES: usize = 60;
/// Limits on the learnings listed, the learnings quoted, and the bytes of each excerpt.
const MAX_LEARNINGS: usize = 12;
const MAX_QUOTED_LEARNINGS: usize = 4;
const MAX_EXCERPT_BYTES: usize = 500;

/// Returns the sections for `kind`. A section without content has empty text.
pub(crate) fn build_sections(
    evaluation: &Evaluation<'_>,
    claims: &[Claim],
    kind: BriefSectionKind,
) -> Result<Vec<Section>> {
    Ok(match kind {
        BriefSectionKind::Commands => vec![build_commands_section(evaluation)],
        BriefSectionKind::Findings => findings::build_sections(evaluation, false)?,
        BriefSectionKind::History => findings::build_history_sections(evaluation)?,
        BriefSectionKind::Receipts => build_receipt_sections(evaluation, claims)?,
        BriefSectionKind::Lenses => build_lens_and_panel_sections(evaluation)?,
        BriefSectionKind::RelatedFiles => vec![build_related_files_section(evaluation)],
        BriefSectionKind::Affected => vec![build_affected_tests_section(evaluation)],
        BriefSectionKind::Dependents => vec![build_dependents_section(evaluation)],
        BriefSectionKind::Decisions => vec![build_decisions_section(evaluation, false)],
        BriefSectionKind::BoundaryDecisions => vec![build_decisions_section(evaluation, true)],
        BriefSectionKind::Files => build_change_sections(evaluation, false)?,
        BriefSectionKind::Change => build_change_sections(evaluation, true)?,
        BriefSectionKind::Learnings => vec![build_learnings_section(evaluation)],
    })
}

/// Returns the learnings most relevant to the task: one line each, plus an excerpt of the first
/// few.
fn build_learnings_section(evaluation: &Evaluation<'_>) -> Section {
    let learning_store = LearningStore::new(Some(evaluation.project))
        .with_changed_paths(evaluation.list_changed_paths().ok())
        .with_task_boundary(evaluation.task.as_ref());
    let query = evaluation.task.as_ref().map_or("", |task| &task.started.title);
    let title = "Learnings: notes from earlier work (`git harmonia show ID` prints one)";
    let recalled = learning_store.build_digest(query, MAX_LEARNINGS);
    learning_store
        .take_warnings()
        .into_iter()
        .for_each(|warning| evaluation.project.store.add_warning(warning));
    // Learnings are advisory, so a corrupt store must not fail the brief.
    let entries = match recalled {
        Ok(recalled) => recalled.entries,
        Err(error) => return Section::quote(title, format!("They could not be read: {error}")),
    };
    let mut lines = String::new();
    for (rank, recalled) in entries.iter().enumerate() {
        lines += &format!("{}\n", recalled.format_line());
        let body = recalled.content().body.split_whitespace().collect::<Vec<_>>().join(" ");
        if rank < MAX_QUOTED_LEARNINGS && !body.is_empty() {
            let excerpt = &body[..body.floor_char_boundary(MAX_EXCERPT_BYTES)];
            lines +=
                &format!("    {excerpt}{}\n", if excerpt.len() < body.len() { "…" } else { "" });
        }
    }
    Section::quote(title, lines).with_full_output_command("git harmonia recall")
}

fn build_commands_section(evaluation: &Evaluation<'_>) -> Section {
    let commands = evaluation.policies.own.list_commands();
    let lines: String =
        commands.iter().map(|(name, command)| format!("{name}: {command}\n")).collect();
    Section::quote("The project's commands", lines)
}

fn build_receipt_sections(evaluation: &Evaluation<'_>, claims: &[Claim]) -> Result<Vec<Section>> {
    let mut sections = vec![Section::list(
        "Receipts and review decisions",
        claims.iter().map(ToString::to_string),
    )];
    let is_failed_gate = |claim: &&Claim| {
        claim.is_gate()
            && (claim.is_blocking() || claim.is_base_failure)
            && matches!(claim.state, ClaimState::Failed | ClaimState::Error)
    };
    let gates = evaluation.policies.own.list_gates();
    for claim in claims.iter().filter(is_failed_gate) {
        let path = get_gate_log_path(evaluation, &claim.name);
        let gate =
            gates.iter().find(|gate| gate.name == claim.name && claim.state == ClaimState::Failed);
        if let Some(failures) = gate.and_then(|gate| format_kept_failures(evaluation, gate)) {
            let path = text::escape_line(&path.to_string_lossy());
            let title = format!("The tests of `{}` (the whole output is in {path})", claim.name);
            sections.push(Section::quote(title, failures));
            continue;
        }
        if claim.is_base_failure {
            continue;
        }
        let log = files::read_optional(&path)?.unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let log_tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        let title = format!(
            "How the last run of `{}` ended (all of it is in {})",
            claim.name,
            text::escape_line(&path.to_string_lossy())
        );
        sections.push(Section::quote(title, log_tail));
    }
    sections.extend(warnings::build_sections(evaluation)?);
    Ok(sections)
}

/// Returns the sections with the depth of the review, its lenses and its panel.
fn build_lens_and_panel_sections(evaluation: &Evaluation<'_>) -> Result<Vec<Section>> {
    let depth = ReviewDepth::compute(evaluation)?;
    let mut lines = Vec::new();
    for lens in &depth.lenses {
        let requirement = if lens.auto {
            "your verdict must account for it"
        } else {
            "apply it if you see the need"
        };
        lines.push(format!(
            "`{}`, {requirement}: {}",
            lens.name,
            text::join_truncated(&lens.reasons, 4)
        ));
    }
    let mut panel_members = Vec::new();
    for &role in TABLE.stages[&Stage::Review].panel.iter().filter(|_| depth.level == Depth::Deep) {
        let model = resolve_role_model(
            evaluation.project,
            evaluation.revision.tree,
            &evaluation.policies.own,
            role,
        )?
        .map(|model| format!(", with the model `{model}`"));
        panel_members.push(format!("{role}{}", model.unwrap_or_default()));
    }
    Ok(vec![
        Section::new("Depth", depth.to_string()),
        Section::list("Lenses", lines).with_full_output_command("git harmonia lenses"),
        Section::list("Panel", panel_members),
    ])
}

fn build_change_sections(evaluation: &Evaluation<'_>, with_patch: bool) -> Result<Vec<Section>> {
    let (project, change) = (evaluation.project, evaluation.change());
    let mut sections = vec![Section::quote("Changed files", format_diffstat(project, change)?)];
    if with_patch {
        sections.push(
            Section::quote("The change", read_diff_text(project, change, &[])?)
                .with_full_output_command("git harmonia diff"),
        );
    }
    Ok(sections)
}
