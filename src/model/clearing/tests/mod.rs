//! Tests each clause of the clearing rule with a minimal record history.

mod base_failures;
mod properties;
mod requirements;
mod review;

use serde_json::{Value, json};

use std::collections::HashMap;

use super::*;
use crate::model::evidence::{AcceptanceReason, Outcome};
use crate::model::ids::{Oid, RecordId, TaskId};
use crate::model::policy::Policy;
use crate::model::record::{self, Trust};

const TASK: &str = "2027-01-02-a-aaaa";
const OTHER_TASK: &str = "2027-01-02-b-bbbb";
const TRUNK: u8 = 0;
const ANCESTOR: u8 = 1;
const TIP: u8 = 2;

fn make_tree_id(n: u8) -> TreeId {
    TreeId(Oid::new(&[n; 20]))
}

/// Returns the id of the record at `index` in a history.
fn make_record_id(index: u8) -> RecordId {
    RecordId(Oid::new(&[index; 32]))
}

fn merge_fields(mut statement: Value, fields: Value) -> Value {
    statement.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    statement
}

/// Builds a statement of `kind` for the change from `TRUNK` to `TIP`. `fields` override the
/// defaults.
fn make_statement(kind: &str, fields: Value) -> Value {
    let (base, tree) = (make_tree_id(TRUNK), make_tree_id(TIP));
    let common = json!({"v": 1, "by": "", "at": "", "witness": "terminal"});
    merge_fields(merge_fields(common, json!({"kind": kind, "base": base, "tree": tree})), fields)
}

fn make_receipt(digest: &str, outcome: &str, locations: &[&str]) -> Value {
    make_statement(
        "receipt",
        json!({"gate": "any", "digest": digest, "outcome": outcome, "gaps": locations}),
    )
}

fn make_verdict(fields: Value) -> Value {
    let defaults = json!({"outcome": "pass", "task": TASK, "gates": {}, "receipts": [], "needs_acceptance": []});
    make_statement("verdict", merge_fields(defaults, fields))
}

fn make_acceptance(fields: Value) -> Value {
    make_statement("acceptance", merge_fields(json!({"task": TASK}), fields))
}

fn make_evidence(history: &[&Value]) -> Evidence {
    let mut evidence = Evidence::default();
    for (&statement, index) in history.iter().zip(0..) {
        let statement = serde_json::from_value(statement.clone()).unwrap();
        let (line, key) = Default::default();
        let record =
            Record { id: make_record_id(index), line, statement, key, trust: Trust::Listed };
        evidence.notes.entry(record.tree().unwrap()).or_default().push(Rc::new(record));
    }
    evidence
}

/// Returns the requirements for a push to the trunk with the tree gates `gates`.
fn make_requirements(gates: &[Gate]) -> Requirements {
    Requirements {
        gates: gates.to_vec(),
        rerun: None,
        requires_review: true,
        chain_roots: HashSet::from([make_tree_id(TRUNK)]),
        ancestor_trees: vec![make_tree_id(ANCESTOR)],
        added_secrets: Some(Vec::new()),
        has_blocking_finding: false,
        signing: SigningRequirements::default(),
    }
}

fn make_input(requirements: &Requirements) -> ClearanceInput<'_> {
    ClearanceInput {
        tree: make_tree_id(TIP),
        is_published: false,
        has_unhashed_changes: false,
        is_empty_task: false,
        requirements,
    }
}

fn make_task_id() -> TaskId {
    TaskId::try_from(TASK.to_owned()).unwrap()
}

fn evaluate_tip(evidence: &Evidence, gates: &[Gate]) -> Clearance {
    evaluate_clearance(&make_input(&make_requirements(gates)), evidence)
}

fn is_tip_cleared(history: &[&Value]) -> bool {
    evaluate_tip(&make_evidence(history), &[]).is_cleared()
}

/// Returns whether the change to `TIP` is approved when the first record of `history` has `status`.
fn is_approved_with_status(status: &VerdictStatus, history: &[&Value]) -> bool {
    let verdict_statuses = HashMap::from([(make_record_id(0), status.clone())]);
    evaluate_tip(&Evidence { verdict_statuses, ..make_evidence(history) }, &[]).chain.is_some()
}

fn is_approved(history: &[&Value]) -> bool {
    is_approved_with_status(&VerdictStatus::default(), history)
}

#[test]
fn tree_gate_requires_only_passes_for_current_definition_or_waiver() {
    let parse_gates = |policy: &str| Policy::parse(policy.as_bytes()).unwrap().list_gates();
    let identity_change = Change { base: make_tree_id(TIP), tree: make_tree_id(TIP) };
    let make_gate_receipt = |policy, outcome| {
        make_receipt(&parse_gates(policy)[0].compute_digest(identity_change), outcome, &[])
    };
    let evaluate_history =
        |history: &[&Value]| evaluate_tip(&make_evidence(history), &parse_gates("test: make"));
    let (review, pass) = (make_verdict(json!({})), make_gate_receipt("test: make", "pass"));

    assert!(evaluate_history(&[&review, &pass]).is_cleared());
    assert!(!evaluate_history(&[&review]).is_cleared());
    assert!(!evaluate_history(&[&pass]).is_cleared());
    assert_eq!(
        evaluate_history(&[&review, &make_gate_receipt("test: make less", "pass")]).unmet_gates,
        ["test"]
    );
    for worse_outcome in ["unmeasured", "error", "fail"] {
        assert_eq!(
            evaluate_history(&[&review, &make_gate_receipt("test: make", worse_outcome), &pass])
                .unmet_gates,
            ["test"],
            "{worse_outcome}"
        );
    }
    assert!(evaluate_history(&[&make_statement("waiver", json!({}))]).is_cleared());
}

#[test]
fn approved_changes_must_form_complete_chain_from_trunk() {
    let lower = make_verdict(json!({"tree": make_tree_id(ANCESTOR)}));
    let upper = make_statement("acceptance", json!({"base": make_tree_id(ANCESTOR)}));
    assert!(!is_tip_cleared(&[&lower]));
    assert!(!is_tip_cleared(&[&upper]));
    let chain = evaluate_tip(&make_evidence(&[&upper, &lower]), &[]).chain.unwrap();
    let tasks: Vec<_> =
        chain.iter().map(|approved| approved.task().map(TaskId::to_string)).collect();
    assert_eq!(tasks, [Some(TASK.to_owned()), None]);
}

#[test]
fn cyclic_changes_do_not_form_chain() {
    let forward = make_verdict(json!({"base": make_tree_id(ANCESTOR)}));
    let backward = make_verdict(json!({"base": make_tree_id(TIP), "tree": make_tree_id(ANCESTOR)}));
    assert!(!is_tip_cleared(&[&forward, &backward]));
}

#[test]
fn chain_prefers_verdict_over_waiver() {
    let clearance = evaluate_tip(
        &make_evidence(&[&make_statement("waiver", json!({})), &make_verdict(json!({}))]),
        &[],
    );
    assert_eq!(clearance.chain.unwrap()[0].approvals[0].id, make_record_id(1));
}

#[test]
fn record_copied_from_another_note_is_ignored() {
    let mut evidence =
        make_evidence(&[&make_statement("waiver", json!({"tree": make_tree_id(ANCESTOR)}))]);
    evidence.notes.insert(make_tree_id(TIP), evidence.notes[&make_tree_id(ANCESTOR)].clone());
    let clearance = evaluate_tip(&evidence, &[]);
    assert!(clearance.waiver.is_none() && clearance.chain.is_none());
}

#[test]
fn superseded_review_decision_is_not_an_approval() {
    let narrower = json!({"base": make_tree_id(ANCESTOR), "supersedes": [make_record_id(0)]});
    for old in [
        make_verdict(json!({})),
        make_statement("acceptance", json!({})),
        make_statement("waiver", json!({})),
    ] {
        assert!(is_approved(&[&old]), "{old}");
        assert!(!is_approved(&[&old, &merge_fields(old.clone(), narrower.clone())]), "{old}");
    }
}

#[test]
fn task_acceptance_requires_verdict() {
    assert!(!is_approved(&[&make_acceptance(json!({}))]));
}

#[test]
fn invalidated_verdict_is_not_an_approval() {
    let invalidated = VerdictStatus { is_invalidated: true, ..VerdictStatus::default() };
    assert!(!is_approved_with_status(
        &invalidated,
        &[&make_verdict(json!({})), &make_acceptance(json!({}))]
    ));
}

#[test]
fn required_acceptance_must_match_task_and_change() {
    let rejected = VerdictStatus {
        acceptance_reasons: vec![AcceptanceReason::Rejected],
        ..VerdictStatus::default()
    };
    for (status, review) in [
        (VerdictStatus::default(), make_verdict(json!({"needs_acceptance": ["full-lane"]}))),
        (
            VerdictStatus::default(),
            make_verdict(json!({"needs_acceptance": ["from-a-later-release"]})),
        ),
        (rejected, make_verdict(json!({}))),
    ] {
        let accepted =
            |fields| is_approved_with_status(&status, &[&review, &make_acceptance(fields)]);
        assert!(!is_approved_with_status(&status, &[&review]), "{review}");
        assert!(accepted(json!({})), "{review}");
        assert!(!accepted(json!({"task": OTHER_TASK})), "{review}");
        assert!(!accepted(json!({"base": make_tree_id(ANCESTOR)})), "{review}");
    }
}

#[test]
fn acceptance_does_not_override_blocking_change_gate() {
    let (review, accepted) =
        (make_verdict(json!({"gates": {"criteria": "c"}})), make_acceptance(json!({})));
    let pass = make_receipt("c", "pass", &[]);
    assert!(is_approved(&[&review, &pass]));
    assert!(is_approved(&[&review, &make_receipt("c", "unmeasured", &[])]));
    assert!(!is_approved(&[&review, &accepted, &make_receipt("stale", "pass", &[])]));
    for worse_outcome in ["error", "fail"] {
        assert!(
            !is_approved(&[&review, &accepted, &pass, &make_receipt("c", worse_outcome, &[])]),
            "{worse_outcome}"
        );
    }
}

#[test]
fn lock_newer_than_verdict_requires_own_passing_receipt() {
    let locked = VerdictStatus { lock_digest: Some("new".into()), ..VerdictStatus::default() };
    let review = make_verdict(json!({}));
    assert!(!is_approved_with_status(&locked, &[&review]));
    assert!(is_approved_with_status(&locked, &[&review, &make_receipt("new", "pass", &[])]));
}

#[test]
fn overridable_failure_requires_acceptance_of_every_location() {
    let review = make_verdict(json!({"gates": {"coverage": "c"}}));
    let locations = ["a.rs:1", "b.rs:2"];
    let make_override = |locations: &[&str]| make_acceptance(json!({"overrides": locations}));
    let overridable_failure = make_receipt("c", "fail", &locations);
    assert!(is_approved(&[&review, &overridable_failure, &make_override(&locations)]));
    assert!(!is_approved(&[&review, &overridable_failure]));
    assert!(!is_approved(&[&review, &overridable_failure, &make_override(&locations[..1])]));
    assert!(!is_approved(&[
        &review,
        &make_receipt("c", "error", &locations),
        &make_override(&locations)
    ]));
}

#[test]
fn failed_verdict_blocks_until_acceptance_supersedes_it() {
    let (failed, supersedes_first) =
        (make_verdict(json!({"outcome": "fail"})), json!({"supersedes": [make_record_id(0)]}));
    assert!(is_tip_cleared(&[&failed, &make_acceptance(supersedes_first.clone())]));
    assert!(!is_tip_cleared(&[&failed, &make_statement("waiver", supersedes_first.clone())]));
    assert!(!is_approved(&[&failed, &make_verdict(supersedes_first.clone())]));
    assert!(!is_approved(&[&failed, &make_acceptance(json!({}))]));

    // An acceptance for another task removes the veto, but does not turn the verdict into an
    // approval.
    let other_task_acceptance =
        make_acceptance(merge_fields(supersedes_first, json!({"task": OTHER_TASK})));
    assert!(
        evaluate_tip(&make_evidence(&[&failed, &other_task_acceptance]), &[]).vetoes.is_empty()
    );
    assert!(!is_approved(&[&failed, &other_task_acceptance]));
    assert!(!is_approved(&[&failed, &other_task_acceptance, &make_acceptance(json!({}))]));
}

#[test]
fn ancestor_rejection_blocks_but_ancestor_failed_verdict_does_not() {
    let review = make_verdict(json!({}));
    let rejection = make_statement("rejection", json!({"tree": make_tree_id(ANCESTOR)}));
    assert!(is_tip_cleared(&[
        &make_verdict(json!({"outcome": "fail", "tree": make_tree_id(ANCESTOR)})),
        &review
    ]));
    assert!(!is_tip_cleared(&[&rejection, &review]));

    let make_superseding_acceptance = |tree_number| {
        make_acceptance(
            json!({"tree": make_tree_id(tree_number), "supersedes": [make_record_id(0)]}),
        )
    };
    assert!(is_tip_cleared(&[&rejection, &review, &make_superseding_acceptance(TIP)]));
    assert!(!is_tip_cleared(&[&rejection, &review, &make_superseding_acceptance(9)]));
}

#[test]
fn ticket_verdict_allows_merge_without_acceptance_but_not_push() {
    let is_mergeable = |verdict: &Value| {
        let verdict_scope = VerdictScope::Ticket(make_task_id());
        evaluate_tip(&Evidence { verdict_scope, ..make_evidence(&[verdict]) }, &[]).chain.is_some()
    };
    let ticket = make_verdict(json!({"parent": OTHER_TASK, "needs_acceptance": ["protected"]}));
    assert!(is_mergeable(&ticket));
    assert!(!is_mergeable(&merge_fields(ticket.clone(), json!({"outcome": "fail"}))));
    assert!(!is_mergeable(&make_verdict(json!({"task": OTHER_TASK}))));
    assert!(!is_approved(&[&ticket, &make_acceptance(json!({}))]));
}

#[test]
fn record_sorts_after_superseded_record_regardless_of_timestamp() {
    let make_verdict_at = |at: &str, supersedes: &[RecordId]| {
        make_verdict(json!({"at": at, "supersedes": supersedes}))
    };
    let history = [
        make_verdict_at("9", &[]),
        make_verdict_at("5", &[make_record_id(0)]),
        make_verdict_at("1", &[make_record_id(1), make_record_id(7)]),
        make_verdict_at("0", &[]),
    ];
    let records = make_evidence(&history.each_ref()).notes.remove(&make_tree_id(TIP)).unwrap();
    assert_eq!(
        record::collect_ids(&record::sort_causally(records)),
        [3, 0, 1, 2].map(make_record_id)
    );
}

#[test]
fn display_describes_outcomes_and_missing_requirements() {
    assert_eq!(format!("{:<6}|", Outcome::Error), "error |");
    assert!(AcceptanceReason::Protected.to_string().contains("protected path"));
    assert!(MissingSignature::SecondPerson.to_string().contains("other than the author"));
}
