//! Tests the findings that reviewers and people record.

mod commands;
mod import;
mod team;

use serde_json::Value;

use crate::sandbox::TestUser;

const SOURCE: &str = "one\ntwo\nthree\nfour\nfive\n";

/// Returns Alice on the branch `topic`, in a quick task that adds `app.txt` and passes its gates.
fn setup_task(policy: &str) -> TestUser {
    let alice = TestUser::with_policy(policy);
    alice.git("switch -c topic").assert_ok();
    alice.start_quick_task("add the app");
    alice.write_file("app.txt", SOURCE).run("check").assert_ok();
    alice
}

fn setup_default_task() -> TestUser {
    setup_task(crate::sandbox::POLICY)
}

impl TestUser {
    #[track_caller]
    fn add_finding(&self, arguments: &str) -> String {
        self.run(&format!("finding add {arguments}")).trimmed_stdout()
    }

    /// Returns `state severity path:line message` for each finding.
    #[track_caller]
    fn list_findings(&self) -> Vec<String> {
        let findings = self.run("finding list --all --json").assert_ok().parse_json();
        let format_finding = |finding: &Value| {
            let [state, severity, path, message] =
                ["state", "severity", "path", "message"].map(|key| finding[key].as_str().unwrap());
            format!("{state} {severity} {path}:{} {message}", finding["line"])
        };
        findings.as_array().unwrap().iter().map(format_finding).collect()
    }

    #[track_caller]
    fn assert_next_action(&self, expected: &str) {
        let step = self.run("next --json").assert_ok().parse_json();
        assert_eq!(step["step"], expected, "{step}");
    }
}

#[test]
fn blocking_finding_stops_the_verdict_until_a_reviewer_resolves_it() {
    let alice = setup_default_task();
    let agent = alice.as_agent();
    let id = alice.add_finding("app.txt:3 -m 'off by one'");
    assert_eq!(agent.add_finding("app.txt:3 -m 'off by one' --advisory"), id);
    alice.add_finding("app.txt -m 'a long file' --advisory");
    let finding = &alice.get_status()["findings"][0];
    assert_eq!((&finding["id"], &finding["source"]), (&id.as_str().into(), &"person".into()));
    alice.run("verdict pass -m fine").assert_exit_code(1).assert_contains("off by one");
    alice.assert_next_action("rework");

    agent.write_file("app.txt", format!("zero\n{}", SOURCE.replace("three", "3")));
    agent.sh("mv app.txt main.txt").assert_ok();
    agent.run("check").assert_ok();
    alice.assert_next_action("review");
    agent.run(&format!("finding resolve {id} -m fixed")).assert_exit_code(1);
    agent.run_confirmed(&format!("finding dismiss {id} -m no")).assert_exit_code(1);
    alice.run(&format!("finding dismiss {id} -m no")).assert_exit_code(1);
    assert_eq!(
        alice.list_findings(),
        ["open blocking main.txt:4 off by one", "open advisory main.txt:null a long file"]
    );

    alice.run(&format!("finding resolve {id} -m 'counts right now'")).assert_ok();
    alice.pass_review().commit_all("Add the app").git("push origin topic").assert_ok();
    alice.run("report").assert_contains("counts right now").assert_contains("a long file");
    let bob = alice.create_teammate("bob");
    bob.git("switch topic").assert_ok();
    bob.run("log").assert_contains(&format!("off by one [{id}, resolved]"));
    bob.run("verify").assert_ok().assert_contains("a long file");
}

#[test]
fn invalid_finding_records_nothing() {
    let alice = setup_default_task();
    let token = format!("ghp_{}", "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3hJ5");
    for (arguments, exit_code, expected) in [
        ("add missing.txt:1 -m x", 2, "has `missing.txt`"),
        ("add ../outside -m x", 2, "has `../outside`"),
        ("add app.txt:0 -m x", 2, "has no line 0"),
        ("add app.txt:6 -m x", 2, "it has 5 lines"),
        ("add app.txt -m ' '", 2, "the message is empty"),
        (&format!("add app.txt -m 'uses {token}'"), 1, "looks like a secret"),
        (&format!("add app.txt -m x --run 'false {token}'"), 1, "looks like a secret"),
        ("add app.txt -m x --run true", 1, "passes now"),
        ("add app.txt -m x --run no-such-program", 1, "could not start"),
        ("add app.txt -m x --run 'no-such-program | grep x'", 1, "could not start"),
        ("add app.txt -m x --run 'if ('", 1, "could not start"),
        ("add app.txt -m x --run 'kill -9 $$'", 3, "ended in an error"),
        ("resolve 0123abcd -m x", 2, "has no finding"),
    ] {
        alice
            .run(&format!("finding {arguments}"))
            .assert_exit_code(exit_code)
            .assert_contains(expected);
    }
    assert!(alice.list_findings().is_empty());
}

#[test]
fn upheld_dispute_ends_with_a_person() {
    let alice = setup_default_task();
    let (agent, id) = (alice.as_agent(), alice.add_finding("app.txt:3 -m 'off by one'"));
    alice.run("verdict fail -m 'see the finding'").assert_ok();
    agent.run(&format!("finding dispute {id} -m 'it is one-based'")).assert_ok();
    alice.assert_next_action("review");
    alice.run("verdict pass -m fine").assert_exit_code(1);
    alice.run("verdict fail -m 'it is not'").assert_ok();
    agent.run(&format!("finding dispute {id} -m again")).assert_exit_code(1);
    alice.assert_next_action("decide");
    assert_eq!(alice.list_findings(), ["disputed blocking app.txt:3 off by one"]);

    alice.run_confirmed("accept").assert_ok().assert_contains("off by one");
    assert_eq!(alice.list_findings(), ["dismissed blocking app.txt:3 off by one"]);
    alice.commit_all("Add the app").git("push origin topic").assert_ok();
}

#[test]
fn findings_and_failed_verdicts_outlive_rounds_tasks_and_branches() {
    let alice = setup_default_task();
    alice.run("verdict fail -m 'first problem'").assert_ok();
    alice.write_file("app.txt", SOURCE.replace("one", "1")).run("check").assert_ok();
    let agent = alice.as_agent();
    agent.run("finding add app.txt:4 -m late").assert_exit_code(1).assert_contains("unchanged");
    agent.add_finding("app.txt:4 -m late --advisory");
    let id = agent.add_finding("app.txt:1 -m 'second problem'");
    alice.run_confirmed("abandon").assert_ok();
    alice.commit_all("Add the app").start_quick_task("try again");
    let expected = [
        "open blocking :null first problem",
        "open blocking app.txt:1 second problem",
        "open advisory app.txt:4 late",
    ];
    assert_eq!(alice.list_findings(), expected);

    alice.sh("git switch -c other main && git harmonia start --quick unrelated").assert_ok();
    assert!(alice.list_findings().is_empty());
    alice.sh("git checkout topic -- app.txt && rm -r .git/harmonia/cache").assert_ok();
    assert_eq!(alice.write_file("other.txt", "").list_findings(), expected[..2]);

    alice.run_confirmed(&format!("finding dismiss {id} -m intended")).assert_ok();
    alice.pass_review();
    assert_eq!(alice.get_status()["findings"], serde_json::json!([]));
}

#[test]
fn dispute_goes_to_the_reviewer_although_the_task_has_no_edit() {
    let alice = setup_default_task();
    alice.pass_review().commit_all("Add the app").git("push origin topic").assert_ok();
    let id = alice.add_finding("app.txt:3 -m 'off by one'");
    alice.start_quick_task("answer the comments");

    alice.as_agent().run(&format!("finding dispute {id} -m 'it is one-based'")).assert_ok();

    alice.run("check").assert_ok();
    alice.assert_next_action("review");
    alice.run("next review").assert_ok();
}

#[test]
fn failed_verdict_whose_findings_are_closed_suggests_an_acceptance() {
    let alice = setup_default_task();
    let id = alice.add_finding("app.txt:3 -m 'off by one'");
    alice.run("verdict fail -m 'see the finding'").assert_ok();

    alice
        .run(&format!("finding resolve {id} -m 'it is one-based'"))
        .assert_contains("`git harmonia accept` as a person");

    alice.run_confirmed("accept").assert_ok();
    assert!(alice.is_cleared());
}
