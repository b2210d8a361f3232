//! Builds a brief: all the context that a role needs to start, in one call.

mod code;
mod decisions;
mod findings;
mod page;
mod review;
mod sections;
mod ticket;
mod warnings;

pub(crate) use page::Section;
pub(crate) use review::Page;

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::evaluation::review_patch::PAGE_BYTES;
use crate::model::frontmatter;
use crate::model::ids::{TaskId, TreeId};
use crate::model::lifecycle::{Action, Actor, BriefSectionKind, Stage, TABLE};
use crate::model::role::Role;
use crate::project::caller::review_session::ReviewSession;
use crate::project::overrides::load_charter;
use crate::status::next_step::NextStep;
use crate::task::artifact::read_artifact;
use crate::{assets, text};
use page::render_page;
use review::ReviewRound;
use ticket::build_sections;

/// A role's brief.
#[derive(Clone, Debug)]
pub(crate) struct Brief {
    /// The name of the role.
    pub role: String,
    /// The task, if there is one.
    pub task: Option<TaskId>,
    /// The tree that the brief describes.
    pub tree: TreeId,
    /// The sections in reading order, without the patch of `round`.
    sections: Vec<Section>,
    /// The number of sections up to the last one with findings.
    leading_count: usize,
    /// For the reviewer, the patch to review.
    round: Option<ReviewRound>,
}

impl Brief {
    /// Builds the brief for `name`, which is a built-in role or a charter defined by the project.
    pub(crate) fn build(
        evaluation: &Evaluation<'_>,
        name: &str,
        with_charter: bool,
    ) -> Result<Self> {
        let role = name.parse::<Role>();
        let name = role.as_ref().map_or_else(|_| name.trim().to_lowercase(), ToString::to_string);
        let charter = load_charter(evaluation.project, evaluation.revision.tree, &name)?
            .filter(|charter| !charter.text.is_empty());
        let role = if charter.is_some() { role.ok() } else { Some(role?) };
        if matches!(role, Some(Role::TestEngineer | Role::Implementer)) {
            // Fails if the task has no executable success criteria.
            NextStep::compute_for_stage(evaluation, Stage::Implement)?;
        } else if matches!(role, Some(Role::Scoper | Role::Planner | Role::Reviewer)) {
            evaluation.get_required_task()?;
        }

        let round =
            (role == Some(Role::Reviewer)).then(|| ReviewRound::load(evaluation)).transpose()?;
        let is_later_round = round.as_ref().is_some_and(|round| round.previous.is_some());
        let mut sections =
            Vec::from_iter((!is_later_round).then(|| Section::new("Rules", assets::RULES)));
        if let Some(charter) = charter {
            let title =
                format!("Your charter, from {}, in place of any other", charter.display_path);
            sections.push(Section::new(title, charter.text));
        } else if with_charter {
            let built_in = assets::find_asset(assets::CHARTERS, &name)
                .and_then(|asset| frontmatter::split(asset.text));
            sections.extend(built_in.map(|(_, body)| Section::new("Your charter", body)));
        }
        sections.push(build_task_section(evaluation, role)?);
        // A project-defined role most likely only reads the change, so it gets the doc producer's
        // sections.
        let role_definition = &TABLE.roles[&role.unwrap_or(Role::DocProducer)];
        let mut kinds = role_definition.sections.clone();
        if round.is_some() {
            sections.extend(findings::build_sections(evaluation, is_later_round)?);
            kinds.retain(|kind| {
                !matches!(kind, BriefSectionKind::Findings | BriefSectionKind::Change)
            });
            kinds.push(BriefSectionKind::Files);
        }
        sections.retain(|section| !section.text.trim().is_empty());
        let leading_count = sections.len();
        if !is_later_round {
            sections.extend(build_sections(evaluation, role)?);
        }
        if let Some(task) = &evaluation.task {
            for name in &role_definition.reads {
                let is_needed = |text: &String| {
                    round.as_ref().is_none_or(|round| round.needs_artifact(evaluation, name, text))
                };
                let text = read_artifact(evaluation.project, task, name)?.filter(is_needed);
                let quote = |text| Section::quote(format!("Artifact `{name}`"), text);
                sections.extend(text.map(|text| {
                    quote(text).with_full_output_command(format!("git harmonia show {name}"))
                }));
            }
        }
        let mut claims = evaluation.claims()?.to_vec();
        if is_later_round {
            claims.retain(|claim| claim.is_gate() && (claim.is_blocking() || claim.is_overridable));
            kinds.retain(|kind| {
                matches!(kind, BriefSectionKind::Receipts | BriefSectionKind::Lenses)
            });
        }
        for kind in kinds {
            sections.extend(sections::build_sections(evaluation, &claims, kind)?);
        }
        sections.retain(|section| !section.text.trim().is_empty());
        let task = evaluation.task.as_ref().map(|task| task.id().clone());
        let (role, tree) = (text::escape_line(&name), evaluation.revision.tree);
        Ok(Self { role, task, tree, sections, leading_count, round })
    }

    /// Returns all sections untruncated, and the read log's keys of the patches in them.
    pub(crate) fn list_sections(&self) -> (Vec<Section>, Vec<String>) {
        let (patch, keys) = self.round.as_ref().map(ReviewRound::build_whole_patch).unzip();
        (self.sections.iter().cloned().chain(patch).collect(), keys.unwrap_or_default())
    }

    /// Renders page `number`, counted from 1, as Markdown. Only the reviewer's brief has several.
    pub(crate) fn render_page(&self, number: usize) -> Result<Page> {
        let page = match &self.round {
            Some(round) => round.render_page(&self.sections, self.leading_count, number)?,
            None if number == 1 => {
                let command =
                    format!("git harmonia brief {} --json", text::quote_shell_word(&self.role));
                Page { text: render_page(&self.sections, &command, PAGE_BYTES), keys: Vec::new() }
            }
            None => return Err(Error::usage("only the reviewer's brief has several pages")),
        };
        Ok(Page {
            text: format!("# Brief for the {}\n{}", self.role, page.text.trim_end()),
            ..page
        })
    }
}

/// Returns the section that identifies the task, the tree and the next step for `role`.
fn build_task_section(evaluation: &Evaluation<'_>, role: Option<Role>) -> Result<Section> {
    let tree = format!("Tree: {}", evaluation.revision.tree);
    let Some(task) = &evaluation.task else {
        return Ok(Section::list(
            "Task",
            ["There is none, so work from what you were asked.".into(), tree],
        ));
    };
    let title = text::escape_line(&task.started.title);
    let headline = format!("{} ({} lane): {title}", task.id(), task.started.lane);
    if role == Some(Role::Reviewer) && ReviewSession::find_active().is_some() {
        let step_line = "Your step: review the change and record a verdict".into();
        return Ok(Section::list("Task", [headline, tree, step_line]));
    }
    let step = NextStep::compute(evaluation)?;
    if step.ticket.as_ref().is_some_and(|ticket| ticket != task.id()) {
        let redirect =
            format!("This is the parent {}, whose tickets are not all merged.", task.id());
        let instruction =
            "If you were sent for a ticket, run this command again in that ticket's worktree.";
        return Ok(Section::list("Task", [redirect, instruction.into(), tree]));
    }
    // The review is the caller's step if it starts a headless reviewer.
    let is_own_step = role.is_some_and(|role| step.actor == Actor::Agent(role))
        || role == Some(Role::Reviewer) && step.action == Some(Action::Review);
    let on_panel = step.actor == Actor::Agent(Role::Reviewer)
        && role.is_some_and(|role| TABLE.stages[&Stage::Review].panel.contains(&role));
    let step_line = match (is_own_step, on_panel) {
        (true, _) => format!("Your step: {}", step.instruction),
        (_, true) => "Your step: the change is in review, so report findings to the reviewer and edit nothing".into(),
        _ => format!("The task's next step is the {}'s: {}", step.actor, step.instruction),
    };
    let mut lines = vec![headline, tree, step_line];
    lines.extend(step.reasons.iter().map(|reason| format!("Because {reason}")));
    lines.extend(step.round.map(|round| format!("Round {round} of {}", TABLE.max_rounds)));
    Ok(Section::list("Task", lines))
}
