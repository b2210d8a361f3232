//! Tests findings that have a command.

use super::{SOURCE, setup_default_task};

const FINDING: &str = "app.txt:3 -m 'wrong word' --run 'grep -q THREE app.txt'";

#[test]
fn only_a_passing_command_resolves_its_finding() {
    let alice = setup_default_task();
    let id = alice.add_finding(FINDING);
    alice
        .run(&format!("finding resolve {id} -m fixed"))
        .assert_exit_code(1)
        .assert_contains("check");
    alice.run("check").assert_exit_code(1).assert_contains(&id);
    alice.assert_next_action("rework");

    let fixed = SOURCE.replace("three", "THREE");
    alice.write_file("app.txt", &fixed).run("check").assert_ok();
    assert_eq!(alice.list_findings(), ["resolved blocking app.txt:3 wrong word"]);

    alice
        .write_file("app.txt", SOURCE.replace("three", "3"))
        .run("check test integrity")
        .assert_ok();
    alice.run("verdict pass -m fine").assert_exit_code(1);
    alice.assert_next_action("check");
    alice.run("check").assert_exit_code(1);
    assert_eq!(alice.list_findings(), ["open blocking app.txt:3 wrong word"]);

    alice.write_file("app.txt", &fixed).pass_review().commit_all("Add the app");
    alice.git("push origin topic").assert_ok();
}

#[test]
fn command_of_a_teammate_needs_consent_and_is_rerun() {
    let alice = setup_default_task();
    alice.add_finding(
        "app.txt:3 -m 'no marker' --run 'touch \"$HOME/ran\"; test -e \"$HOME/marker\"'",
    );
    std::fs::write(alice.home.join("marker"), "").unwrap();
    alice.pass_review().commit_all("Add the app").git("push origin topic").assert_ok();

    let bob = alice.create_teammate("bob");
    bob.git("switch topic").assert_ok();
    bob.run("verify").assert_ok();
    for command in ["verify --rerun", "check --force"] {
        bob.run(command).assert_exit_code(1).assert_contains("git harmonia trust");
    }
    assert!(!bob.home.join("ran").exists());
    bob.trust_commands().run("verify --rerun").assert_exit_code(1).assert_contains("no marker");
    assert!(bob.home.join("ran").exists());
}

#[test]
fn waiver_shows_a_resolved_finding_whose_command_has_not_run() {
    let alice = setup_default_task();
    alice.add_finding(FINDING);
    alice.write_file("app.txt", SOURCE.replace("three", "THREE")).run("check").assert_ok();
    alice.write_file("app.txt", SOURCE.replace("three", "3"));

    alice
        .run_confirmed("waive -m urgent")
        .assert_ok()
        .assert_contains("dismisses finding: app.txt:3: wrong word");
}

#[test]
fn acceptance_runs_the_command_of_a_finding_before_it_dismisses_it() {
    let alice = setup_default_task();
    alice.add_finding(FINDING);
    alice.write_file("app.txt", SOURCE.replace("three", "THREE"));

    alice.run_confirmed("accept --mine").assert_ok().assert_not_contains("dismisses finding");

    assert_eq!(alice.list_findings(), ["resolved blocking app.txt:3 wrong word"]);
}
