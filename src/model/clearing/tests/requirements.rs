//! Tests the inputs of the clearing rule that do not come from records.

use super::*;

fn list_blockers(input: &ClearanceInput<'_>, history: &[&Value]) -> Vec<Blocker> {
    evaluate_clearance(input, &make_evidence(history)).blockers().to_vec()
}

fn make_test_gate() -> Vec<Gate> {
    Policy::parse(b"test: make").unwrap().list_gates()
}

fn make_test_receipt(outcome: &str) -> Value {
    let tree = make_tree_id(TIP);
    make_receipt(&make_test_gate()[0].compute_digest(Change { base: tree, tree }), outcome, &[])
}

/// Returns a rerun in which `failed_gates` failed, and before which the records were `history`.
fn make_rerun(history: &[&Value], failed_gates: &[&str]) -> Rerun {
    Rerun {
        failed_gates: failed_gates.iter().map(ToString::to_string).collect(),
        before: evaluate_tip(&make_evidence(history), &[]),
    }
}

#[test]
fn only_earlier_waiver_excuses_failed_rerun_of_tree_gate() {
    let (waiver, verdict) = (make_statement("waiver", json!({})), make_verdict(json!({})));
    let evaluate_rerun = |before: &[&Value], failed_gates: &[&str], requires_review| {
        let rerun = Some(make_rerun(before, failed_gates));
        let requirements =
            Requirements { rerun, requires_review, ..make_requirements(&make_test_gate()) };
        list_blockers(&make_input(&requirements), &[&waiver])
    };
    assert_eq!(evaluate_rerun(&[&waiver], &["test"], true), []);
    assert_eq!(evaluate_rerun(&[&waiver], &["criteria"], true), [Blocker::FailedRerun]);
    assert_eq!(evaluate_rerun(&[&waiver], &["test"], false), [Blocker::FailedRerun]);
    assert_eq!(evaluate_rerun(&[&verdict], &["test"], true), [Blocker::FailedRerun]);
    assert_eq!(evaluate_rerun(&[], &[], true), [Blocker::ReviewGap]);
}

#[test]
fn every_unmet_condition_is_reported() {
    let requirements = Requirements {
        rerun: Some(make_rerun(&[], &["criteria"])),
        ..make_requirements(&make_test_gate())
    };
    let input = ClearanceInput {
        has_unhashed_changes: true,
        is_empty_task: true,
        ..make_input(&requirements)
    };
    assert_eq!(
        list_blockers(&input, &[&make_statement("rejection", json!({}))]),
        [
            Blocker::UnmetGates,
            Blocker::FailedRerun,
            Blocker::ReviewGap,
            Blocker::EmptyTask,
            Blocker::Veto,
            Blocker::UnhashedChanges
        ]
    );
}

#[test]
fn gates_are_satisfied_by_passes_or_by_waiver() {
    let are_satisfied = |record: Value| {
        evaluate_tip(&make_evidence(&[&record]), &make_test_gate()).are_gates_satisfied()
    };
    assert!(are_satisfied(make_test_receipt("pass")));
    assert!(are_satisfied(make_statement("waiver", json!({}))));
    assert!(!are_satisfied(make_test_receipt("fail")));
}

#[test]
fn published_commit_needs_no_evidence_unless_worktree_has_unhashed_changes() {
    let requirements = make_requirements(&make_test_gate());
    let published = ClearanceInput { is_published: true, ..make_input(&requirements) };
    assert_eq!(list_blockers(&published, &[]), []);
    let dirty = ClearanceInput { has_unhashed_changes: true, ..published };
    assert_eq!(list_blockers(&dirty, &[]), [Blocker::UnhashedChanges]);
}

#[test]
fn empty_task_is_not_cleared_by_approval_of_its_base() {
    let requirements = make_requirements(&[]);
    let input = ClearanceInput { is_empty_task: true, ..make_input(&requirements) };
    let base_verdict = make_verdict(json!({"task": OTHER_TASK}));
    assert_eq!(list_blockers(&input, &[&base_verdict]), [Blocker::EmptyTask]);
    let own_verdict = make_verdict(json!({"base": make_tree_id(TIP)}));
    assert_eq!(list_blockers(&input, &[&base_verdict, &own_verdict]), []);
}

#[test]
fn change_that_forge_reviews_needs_no_chain_but_is_blocked_by_veto() {
    let requirements = Requirements { requires_review: false, ..make_requirements(&[]) };
    assert_eq!(list_blockers(&make_input(&requirements), &[]), []);
    let rejection = make_statement("rejection", json!({}));
    assert_eq!(list_blockers(&make_input(&requirements), &[&rejection]), [Blocker::Veto]);
}

fn list_signatures(signing: SigningRequirements, history: &[&Value]) -> Vec<MissingSignature> {
    let requirements = Requirements { signing, ..make_requirements(&make_test_gate()) };
    let clearance = evaluate_clearance(&make_input(&requirements), &make_evidence(history));
    let is_blocked = clearance.blockers().contains(&Blocker::MissingSignature);
    assert_eq!(is_blocked, !clearance.missing_signatures.is_empty());
    clearance.missing_signatures
}

#[test]
fn non_compliant_acceptance_blocks_only_if_clearance_depends_on_it() {
    let first_violates = || SigningRequirements {
        violations: HashMap::from([(make_record_id(0), MissingSignature::PersonalKey)]),
        ci_records: None,
    };
    let (acceptance, pass) = (make_statement("acceptance", json!({})), make_test_receipt("pass"));
    assert_eq!(
        list_signatures(first_violates(), &[&acceptance, &pass]),
        [MissingSignature::PersonalKey]
    );
    assert_eq!(list_signatures(first_violates(), &[&acceptance, &acceptance, &pass]), []);
    // Work that is not cleared anyway does not wait for a signature.
    assert_eq!(list_signatures(first_violates(), &[&acceptance]), []);
}

#[test]
fn gate_must_pass_among_ci_records_unless_waived() {
    let signed_by_ci = |indexes: &[u8]| SigningRequirements {
        ci_records: Some(indexes.iter().copied().map(make_record_id).collect()),
        ..SigningRequirements::default()
    };
    let (pass, verdict) = (make_test_receipt("pass"), make_verdict(json!({})));
    let missing = [MissingSignature::Ci("test".into())];
    assert_eq!(list_signatures(signed_by_ci(&[0]), &[&pass, &verdict]), []);
    assert_eq!(list_signatures(signed_by_ci(&[]), &[&pass, &verdict]), missing);
    let local_retry = merge_fields(pass, json!({"supersedes": [make_record_id(0)]}));
    let history = [&make_test_receipt("fail"), &local_retry, &verdict];
    assert_eq!(list_signatures(signed_by_ci(&[0]), &history), missing);
    assert_eq!(list_signatures(signed_by_ci(&[]), &[&make_statement("waiver", json!({}))]), []);
}

#[test]
fn blocking_finding_blocks_a_tree_that_needs_nothing_else() {
    for (has_blocking_finding, expected) in [(false, &[][..]), (true, &[Blocker::Finding])] {
        let requirements =
            Requirements { has_blocking_finding, requires_review: false, ..make_requirements(&[]) };
        let clearance = evaluate_clearance(&make_input(&requirements), &Evidence::default());
        assert_eq!(clearance.blockers(), expected);
    }
}
