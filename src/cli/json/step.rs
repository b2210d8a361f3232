//! The output of `next` and `brief`.

use std::borrow::Cow;

use serde::Serialize;

use super::{JsonOutput, convert_all};
use crate::brief;
use crate::model::depth::Depth;
use crate::model::ids::{TaskId, TreeId};
use crate::model::lifecycle::{Action, Stage};
use crate::status::next_step;

/// The output of `next`.
#[derive(Serialize)]
pub(crate) struct NextStep<'a> {
    task: Option<&'a TaskId>,
    stage: Option<Stage>,
    step: Option<Action>,
    actor: String,
    model: Option<&'a str>,
    instruction: &'a str,
    why: &'a [String],
    command: String,
    typed: Option<&'a str>,
    inputs: &'a [String],
    produces: &'a [String],
    gates: &'a [String],
    round: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<ReviewDepth<'a>>,
    agent_can_take: bool,
    completed: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<&'a TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    meanwhile: Vec<NextStep<'a>>,
}

impl<'a> From<&'a next_step::NextStep> for NextStep<'a> {
    fn from(step: &'a next_step::NextStep) -> Self {
        Self {
            task: step.task.as_ref(),
            stage: step.stage,
            step: step.action,
            actor: step.actor.to_string(),
            model: step.model.as_deref(),
            instruction: &step.instruction,
            why: &step.reasons,
            command: step.command.to_string(),
            typed: step.slash_command.as_deref(),
            inputs: &step.inputs,
            produces: &step.produces,
            gates: &step.gates,
            round: step.round,
            depth: step
                .depth
                .as_ref()
                .map(|depth| ReviewDepth { level: depth.level, why: &depth.reasons }),
            agent_can_take: step.agent_can_take,
            completed: step.completed,
            ticket: step.ticket.as_ref(),
            worktree: step.worktree.as_ref().map(|path| path.to_string_lossy()),
            meanwhile: convert_all(&step.parallel_steps),
        }
    }
}

impl JsonOutput for NextStep<'_> {}

#[derive(Serialize)]
struct ReviewDepth<'a> {
    level: Depth,
    why: &'a [String],
}

/// The output of `brief`.
#[derive(Serialize)]
pub(crate) struct Brief<'a> {
    role: &'a str,
    task: Option<&'a TaskId>,
    tree: TreeId,
    sections: Vec<Section<'a>>,
}

impl<'a> Brief<'a> {
    pub(crate) fn new(brief: &'a brief::Brief, sections: &'a [brief::Section]) -> Self {
        Self {
            role: &brief.role,
            task: brief.task.as_ref(),
            tree: brief.tree,
            sections: convert_all(sections),
        }
    }
}

impl JsonOutput for Brief<'_> {}

#[derive(Serialize)]
struct Section<'a> {
    title: &'a str,
    text: &'a str,
    quoted: bool,
}

impl<'a> From<&'a brief::Section> for Section<'a> {
    fn from(section: &'a brief::Section) -> Self {
        Self { title: &section.title, text: &section.text, quoted: section.quoted }
    }
}
