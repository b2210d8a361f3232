//! A finding, in the output of `finding`, `check`, `status`, `verify`, `log` and `report`.

use serde::Serialize;

use super::{JsonOutput, convert_all};
use crate::model::finding::{self, FindingState, ReplyAction, Severity};

#[derive(Serialize)]
struct Reply<'a> {
    action: ReplyAction,
    by: &'a str,
    message: &'a str,
}

impl<'a> From<&'a finding::Reply> for Reply<'a> {
    fn from(reply: &'a finding::Reply) -> Self {
        Self { action: reply.action, by: &reply.author, message: &reply.message }
    }
}

#[derive(Serialize)]
pub(crate) struct Finding<'a> {
    id: &'a str,
    source: &'a str,
    rule: &'a str,
    severity: Severity,
    path: &'a str,
    line: Option<u32>,
    state: FindingState,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    by: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replies: Vec<Reply<'a>>,
}

impl<'a> From<&'a finding::Finding> for Finding<'a> {
    fn from(finding: &'a finding::Finding) -> Self {
        Self {
            id: &finding.id,
            source: &finding.source,
            rule: &finding.rule,
            severity: finding.severity,
            path: &finding.path,
            line: finding.line,
            state: finding.state,
            message: &finding.message,
            run: finding.run.as_deref(),
            by: &finding.author,
            replies: convert_all(&finding.replies),
        }
    }
}

impl JsonOutput for Finding<'_> {}
