//! Tests for the integrity gate.

mod findings;
mod real_runners;
mod shortcuts;

use serde_json::Value;

use crate::sandbox::TestUser;

/// Returns a user on a branch with a quick task, whose trunk has `policy` and `files`.
pub(crate) fn setup_task(policy: &str, files: &[(&str, &str)]) -> TestUser {
    let alice = TestUser::with_policy(policy).with_toolchains();
    for (path, content) in files {
        alice.write_file(path, content);
    }
    alice.commit_all("Add the project").git("push --no-verify origin main").assert_ok();
    alice.git("switch -c topic").assert_ok();
    alice.start_quick_task("Change");
    alice
}

/// Returns the findings in the JSON `output`, each as `severity rule path:line message`.
pub(crate) fn format_findings(output: &Value) -> Vec<String> {
    let format_finding = |finding: &Value| {
        let [severity, rule, path, message] =
            ["severity", "rule", "path", "message"].map(|key| finding[key].as_str().unwrap());
        format!("{severity} {rule} {path}:{} {message}", finding["line"])
    };
    output["findings"].as_array().unwrap().iter().map(format_finding).collect()
}

/// Runs `check`, and asserts that there is one finding that starts with each of `expected`.
#[track_caller]
pub(crate) fn assert_findings(user: &TestUser, expected: &[&str]) -> Vec<String> {
    let (check, findings) = (user.run("check"), format_findings(&user.get_status()));
    let is_expected = findings.len() == expected.len()
        && findings.iter().zip(expected).all(|(finding, prefix)| finding.starts_with(prefix));
    assert!(is_expected, "expected {expected:#?}, got {findings:#?}\n{}", check.combined_output());
    check.assert_exit_code(expected.iter().any(|prefix| prefix.starts_with("blocking")).into());
    findings
}
