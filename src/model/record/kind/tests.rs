use serde_json::{Value, json};

use super::Namespace::{Journal, Learnings, Notes, Tasks};
use super::*;
use crate::model::record::Statement;
use crate::model::record::Visibility::{HandoverOnly, Local, Published, PublishedWithText};
use crate::model::task_record::GATE_REPORT;

/// Returns a `kind_name` statement that has every required field, with `overrides` applied.
fn build_statement(kind_name: &str, overrides: Value) -> Statement {
    let (oid, task) = ("1".repeat(40), "2027-01-09-sample");
    let mut body = json!({
        "kind": kind_name, "tree": oid, "base": oid, "commit": oid, "blob": oid, "task": task,
        "about": "2".repeat(64), "id": "3".repeat(12), "outcome": "pass", "state": "done",
        "lane": "quick", "need": "policy", "type": "learning", "mode": "loop",
        "gates": {}, "receipts": [], "needs_acceptance": [], "criteria": [], "tags": [], "paths": [],
        "v": 1, "by": "", "at": "", "learned": 0, "round": 0, "approved": false, "ended": false,
    });
    let text_fields = "gate digest witness text title branch problem attempt name sha256 from \
                       source reason session mark body";
    for name in text_fields.split(' ') {
        body[name] = "text".into();
    }
    if kind_name == "rejection" {
        body["branch"] = Value::Null;
    }
    if kind_name == "split" {
        body["ticket"] = task.into();
    }
    body.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    serde_json::from_value(body).expect(kind_name)
}

#[test]
fn each_kind_has_its_namespace_visibility_and_retired_trust() {
    for (kind_names, overrides, namespace, visibility, is_trusted_when_retired) in [
        ("receipt verdict acceptance waiver patch", json!({}), Some(Notes), Published, false),
        ("receipt", json!({"outcome": "fail"}), Some(Notes), Published, false),
        ("receipt", json!({"outcome": "fail", "detail": "a path"}), Some(Notes), Local, false),
        ("rejection", json!({"branch": "topic"}), Some(Notes), Local, true),
        ("artifact", json!({"name": "request"}), Some(Tasks), HandoverOnly, false),
        ("verdict rejection", json!({"outcome": "fail"}), Some(Notes), Published, true),
        ("remark", json!({}), Some(Notes), PublishedWithText, true),
        ("task demand", json!({}), Some(Tasks), PublishedWithText, true),
        ("state", json!({"state": "abandoned"}), Some(Tasks), PublishedWithText, true),
        ("state", json!({"state": "open"}), Some(Tasks), PublishedWithText, false),
        ("state pushed round lock red artifact", json!({}), Some(Tasks), PublishedWithText, false),
        ("split opened promoted", json!({}), Some(Tasks), PublishedWithText, false),
        ("artifact", json!({"name": GATE_REPORT}), Some(Tasks), Local, false),
        ("incident skip mode", json!({}), Some(Journal), Local, false),
        ("learning retraction", json!({}), Some(Learnings), PublishedWithText, false),
        ("learning retraction", json!({"held": true}), Some(Learnings), Local, false),
        ("purge", json!({}), Some(Learnings), Published, false),
        ("future", json!({}), None, Local, false),
    ] {
        let expected = (RecordKind { namespace, is_trusted_when_retired }, visibility);
        for kind_name in kind_names.split(' ') {
            let statement = build_statement(kind_name, overrides.clone());
            let actual = (statement.body.kind(), statement.classify().visibility);
            assert_eq!(actual, expected, "{kind_name} {overrides}");
        }
    }
}
