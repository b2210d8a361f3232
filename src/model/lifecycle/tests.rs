use clap::ValueEnum;
use proptest::prelude::*;

use super::ReviewState::{Pending, Rejected, Satisfied};
use super::*;

const NOT_RUN: GateSummary = GateSummary {
    needs_run: true,
    untrusted: false,
    has_repeated_error: false,
    failed: false,
    lock_broken: false,
    uncovered: false,
    has_new_findings: false,
    has_new_survivors: false,
    criteria_checked: false,
};
const PASSING: GateSummary = GateSummary { needs_run: false, criteria_checked: true, ..NOT_RUN };
const FAILING: GateSummary = GateSummary { failed: true, ..PASSING };

const STARTED: TaskProgress = TaskProgress {
    lane: Lane::Full,
    ticket_state: TicketState::Standalone,
    needs_plan_approval: false,
    has_ideas: false,
    has_criteria: false,
    has_design: false,
    is_small_scope: false,
    design_outdated: false,
    locked: false,
    changed: false,
    implementation_started: false,
    gates: NOT_RUN,
    failed_rounds: 0,
    verdict: Pending,
    acceptance: Pending,
    has_setbacks: false,
    curated: false,
    awaits_decision: false,
    committed: false,
};
const SCOPED: TaskProgress = TaskProgress { has_criteria: true, ..STARTED };
const LOCKED: TaskProgress =
    TaskProgress { has_design: true, locked: true, changed: true, ..SCOPED };
const BUILT: TaskProgress = TaskProgress { implementation_started: true, ..LOCKED };
const REVIEWED: TaskProgress = TaskProgress { gates: PASSING, verdict: Satisfied, ..BUILT };
const ACCEPTED: TaskProgress = TaskProgress { acceptance: Satisfied, ..REVIEWED };

fn select_action(progress: TaskProgress) -> Action {
    select_next_step(&progress).1
}

#[test]
fn full_lane_steps_occur_in_order() {
    for (progress, expected) in [
        (STARTED, (Stage::Discuss, Action::Scope)),
        (SCOPED, (Stage::Plan, Action::Design)),
        (TaskProgress { has_design: true, ..SCOPED }, (Stage::Implement, Action::Test)),
        (LOCKED, (Stage::Implement, Action::Build)),
        (BUILT, (Stage::Implement, Action::Check)),
        (TaskProgress { gates: PASSING, ..BUILT }, (Stage::Review, Action::Review)),
        (REVIEWED, (Stage::Capture, Action::Accept)),
        (ACCEPTED, (Stage::Capture, Action::Curate)),
        (TaskProgress { curated: true, ..ACCEPTED }, (Stage::Capture, Action::Commit)),
        (
            TaskProgress { curated: true, committed: true, ..ACCEPTED },
            (Stage::Capture, Action::Close),
        ),
    ] {
        assert_eq!(select_next_step(&progress), expected);
    }
}

#[test]
fn small_scope_skips_design_unless_requested_or_awaiting_approval() {
    let small = TaskProgress { is_small_scope: true, ..SCOPED };
    assert_eq!(select_action(small), Action::Test);
    assert_eq!(select_step_in_stage(Stage::Plan, &small), Ok(Some(Action::Design)));
    assert_eq!(select_action(TaskProgress { needs_plan_approval: true, ..small }), Action::Design);
}

#[test]
fn curator_runs_after_design_or_setback_and_on_request_in_quick_lane() {
    let full = TaskProgress { has_design: false, ..ACCEPTED };
    let quick = TaskProgress { lane: Lane::Quick, ..full };
    for (progress, next_action, capture_action) in [
        (full, Action::Commit, Action::Commit),
        (TaskProgress { has_setbacks: true, ..full }, Action::Curate, Action::Curate),
        (quick, Action::Close, Action::Curate),
        (TaskProgress { has_setbacks: true, ..quick }, Action::Curate, Action::Curate),
        (TaskProgress { has_setbacks: true, curated: true, ..quick }, Action::Close, Action::Close),
    ] {
        assert_eq!(select_action(progress), next_action);
        assert_eq!(select_step_in_stage(Stage::Capture, &progress), Ok(Some(capture_action)));
    }
}

#[test]
fn quick_lane_skips_scope_tests_and_capture() {
    let started = TaskProgress { lane: Lane::Quick, acceptance: Satisfied, ..STARTED };
    let built = TaskProgress { changed: true, implementation_started: true, ..started };
    for (progress, expected) in [
        (started, Action::Build),
        // Files that were dirty before the task began are not the requested change.
        (TaskProgress { changed: true, ..started }, Action::Build),
        (built, Action::Check),
        (TaskProgress { gates: GateSummary { uncovered: true, ..PASSING }, ..built }, Action::Fix),
        (TaskProgress { gates: PASSING, ..built }, Action::Review),
        (TaskProgress { gates: PASSING, verdict: Satisfied, ..built }, Action::Close),
        (
            TaskProgress { gates: PASSING, verdict: Satisfied, acceptance: Pending, ..built },
            Action::Accept,
        ),
    ] {
        assert_eq!(select_next_step(&progress), (Stage::Quick, expected));
    }
}

#[test]
fn each_failure_selects_its_corrective_action() {
    let select_for_gates = |gates| select_action(TaskProgress { gates, ..BUILT });
    assert_eq!(select_for_gates(FAILING), Action::Fix);
    assert_eq!(select_for_gates(GateSummary { lock_broken: true, ..FAILING }), Action::Relock);
    assert_eq!(select_for_gates(GateSummary { uncovered: true, ..PASSING }), Action::Cover);
    assert_eq!(
        select_for_gates(GateSummary { has_new_survivors: true, ..PASSING }),
        Action::Strengthen
    );
    assert_eq!(select_for_gates(GateSummary { untrusted: true, ..NOT_RUN }), Action::Trust);
    assert_eq!(
        select_for_gates(GateSummary { has_repeated_error: true, ..NOT_RUN }),
        Action::Repair
    );
    assert_eq!(select_action(TaskProgress { verdict: Rejected, ..REVIEWED }), Action::Rework);
    assert_eq!(select_action(TaskProgress { acceptance: Rejected, ..REVIEWED }), Action::Rework);
}

#[test]
fn round_limit_escalates_to_review_then_user_decision() {
    assert_eq!(
        select_action(TaskProgress { gates: FAILING, failed_rounds: 5, ..BUILT }),
        Action::Fix
    );
    let at_round_limit = TaskProgress { gates: FAILING, failed_rounds: 6, ..BUILT };
    assert_eq!(select_action(at_round_limit), Action::Review);
    assert_eq!(select_action(TaskProgress { verdict: Rejected, ..at_round_limit }), Action::Decide);
}

#[test]
fn passing_work_requires_no_design_or_lock() {
    let manual_change = TaskProgress { changed: true, implementation_started: true, ..SCOPED };
    assert_eq!(select_action(manual_change), Action::Test);
    assert_eq!(select_action(TaskProgress { gates: PASSING, ..manual_change }), Action::Review);
    assert_eq!(
        select_action(TaskProgress {
            gates: GateSummary { criteria_checked: true, ..NOT_RUN },
            ..manual_change
        }),
        Action::Check
    );
}

#[test]
fn revised_scope_requires_new_design_and_tests() {
    let revised = TaskProgress { design_outdated: true, locked: false, gates: FAILING, ..BUILT };
    assert_eq!(select_action(revised), Action::Design);
    assert_eq!(select_action(TaskProgress { design_outdated: false, ..revised }), Action::Test);
}

#[test]
fn final_gates_run_between_verdict_and_acceptance() {
    assert_eq!(
        select_next_step(&TaskProgress { gates: NOT_RUN, ..REVIEWED }),
        (Stage::Review, Action::Check)
    );
    assert_eq!(select_action(TaskProgress { gates: FAILING, ..REVIEWED }), Action::Fix);
}

#[test]
fn stage_is_blocked_by_unmet_preconditions() {
    assert_eq!(select_step_in_stage(Stage::Implement, &STARTED), Err(StageBlocker::NoCriteria));
    assert_eq!(select_step_in_stage(Stage::Review, &SCOPED), Err(StageBlocker::NoChange));
    assert_eq!(select_step_in_stage(Stage::Capture, &REVIEWED), Err(StageBlocker::NotAccepted));
    assert_eq!(select_step_in_stage(Stage::Implement, &SCOPED), Ok(Some(Action::Test)));
    assert_eq!(
        select_step_in_stage(Stage::Review, &TaskProgress { gates: FAILING, ..BUILT }),
        Ok(Some(Action::Review))
    );
}

#[test]
fn table_defines_every_stage_and_role() {
    assert!(Stage::value_variants().iter().eq(TABLE.stages.keys()));
    assert!(Role::ALL.iter().eq(TABLE.roles.keys()));
}

prop_compose! {
    fn generate_progress()(b in any::<[bool; 20]>(), rounds in 0..8usize, v in 0..3usize, a in 0..3usize) -> TaskProgress {
        let states = [Pending, Rejected, Satisfied];
        TaskProgress {
awaits_decision: false,
            lane: if b[0] { Lane::Full } else { Lane::Quick },
            ticket_state: TicketState::Standalone,
            needs_plan_approval: false,
            has_ideas: b[1],
            has_criteria: b[2],
            has_design: b[3],
            is_small_scope: b[17],
            design_outdated: b[4],
            locked: b[5],
            changed: b[6],
            implementation_started: b[7],
            gates: GateSummary {
                needs_run: b[8],
                untrusted: b[9],
                has_repeated_error: b[18],
                failed: b[10],
                lock_broken: b[11],
                uncovered: b[12],
                has_new_findings: b[16],
                has_new_survivors: false,
                criteria_checked: b[13],
            },
            failed_rounds: rounds,
            verdict: states[v],
            acceptance: states[a],
            has_setbacks: b[19],
            curated: b[14],
            committed: b[15],
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4096))]

    #[test]
    fn step_belongs_to_its_stage_and_capture_requires_all_evidence(facts in generate_progress()) {
        let (stage, select_action) = select_next_step(&facts);
        prop_assert!(TABLE.stages[&stage].steps.contains(&select_action) && TABLE.steps.contains_key(&select_action));
        if matches!(select_action, Action::Curate | Action::Commit | Action::Close) {
            let GateSummary { needs_run: unrun, failed, lock_broken, .. } = facts.gates;
            prop_assert!(!(unrun || failed || lock_broken));
            prop_assert_eq!((facts.verdict, facts.acceptance), (Satisfied, Satisfied));
        }
    }
}
