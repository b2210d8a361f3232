//! The depth of a review, and the rule that derives it from a change's risks.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// The maximum number of changed lines of code in a follow-up to a reviewed change.
pub(crate) const MAX_FOLLOW_UP_LINES: usize = 10;
/// The maximum number of changed lines of code in a small change.
pub(crate) const MAX_SMALL_LINES: usize = 100;
/// The maximum number of changed lines of code that a reviewer assesses without the panel.
pub(crate) const MAX_STANDARD_LINES: usize = 400;

/// How much a review does.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Depth {
    /// The reviewer alone, with the automatic lenses.
    #[default]
    Light,
    /// The reviewer alone, with every matching lens.
    Standard,
    /// The reviewer with every matching lens, and the panel.
    Deep,
}

impl fmt::Display for Depth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A property of a change that raises the depth of its review.
#[derive(Clone, Debug)]
pub(crate) struct Risk {
    /// The minimum depth that the risk requires.
    pub depth: Depth,
    pub description: String,
    /// Whether an earlier review covered the same risk in the same files.
    pub is_reviewed: bool,
}

/// The inputs of `select_depth`.
pub(crate) struct DepthInput {
    /// The number of changed lines of code. Any value above `MAX_STANDARD_LINES` is a lower bound.
    pub line_count: usize,
    /// Whether the task has a verdict, so that the other fields describe only the edits since.
    pub is_later_round: bool,
    pub risks: Vec<Risk>,
    /// The policy's `depth`.
    pub floor: Depth,
}

/// Returns the depth for `input`, and the reasons that require that depth.
pub(crate) fn select_depth(input: DepthInput) -> (Depth, Vec<String>) {
    let DepthInput { line_count, is_later_round, risks, floor } = input;
    let is_follow_up = line_count <= MAX_FOLLOW_UP_LINES;
    let (size_depth, size) = match line_count {
        _ if line_count <= MAX_SMALL_LINES => {
            (Depth::Light, text::format_count(line_count, "line"))
        }
        ..=MAX_STANDARD_LINES => (Depth::Standard, format!("{line_count} lines")),
        _ => (Depth::Deep, format!("over {MAX_STANDARD_LINES} lines")),
    };
    let (since, new) = if is_later_round { (" since the last verdict", "new ") } else { ("", "") };
    let size = format!("{size} of code changed{since}");
    let mut reasons = vec![(size_depth, size.clone())];
    let applicable_risks = risks.into_iter().filter(|risk| !(is_follow_up && risk.is_reviewed));
    reasons.extend(applicable_risks.map(|risk| (risk.depth, risk.description)));
    // The task's earlier review met the floor.
    if !(is_follow_up && is_later_round) {
        reasons.push((floor, format!("the policy sets `depth: {floor}`")));
    }
    let depth = reasons.iter().map(|(depth, _)| *depth).max().unwrap_or_default();
    if depth == Depth::Light {
        return (depth, vec![format!("{size}, with no {new}risk")]);
    }
    reasons.retain(|(required_depth, _)| *required_depth == depth);
    (depth, reasons.into_iter().map(|(_, reason)| reason).collect())
}

#[cfg(test)]
mod tests {
    use super::Depth::{Deep, Light, Standard};
    use super::*;

    #[test]
    fn depth_is_maximum_of_size_risks_and_floor() {
        // Line count, later round, a deep risk and whether it is reviewed, floor.
        for (line_count, is_later_round, risk, floor, expected_depth, expected_reason) in [
            (100, false, None, Light, Light, "100 lines of code changed, with no risk"),
            (101, false, None, Light, Standard, "101 lines of code changed"),
            (400, false, None, Light, Standard, "400 lines of code changed"),
            (401, false, None, Standard, Deep, "over 400 lines of code changed"),
            (1, false, Some(false), Light, Deep, "risk"),
            (1, false, None, Standard, Standard, "the policy sets `depth: standard`"),
            (1, false, Some(true), Deep, Deep, "the policy sets `depth: deep`"),
            (1, true, Some(false), Light, Deep, "risk"),
            (11, true, Some(true), Light, Deep, "risk"),
            (11, true, None, Deep, Deep, "the policy sets `depth: deep`"),
            (
                10,
                true,
                Some(true),
                Deep,
                Light,
                "10 lines of code changed since the last verdict, with no new risk",
            ),
        ] {
            let build_risk =
                |is_reviewed| Risk { depth: Deep, description: "risk".into(), is_reviewed };
            let risks = Vec::from_iter(risk.map(build_risk));
            let actual = select_depth(DepthInput { line_count, is_later_round, risks, floor });
            assert_eq!(actual, (expected_depth, vec![expected_reason.to_owned()]));
        }
    }
}
