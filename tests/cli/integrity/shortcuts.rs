//! Runs each case in `tests/fixtures/shortcuts` as its README describes.

use std::path::{Path, PathBuf};

use crate::sandbox::TestUser;

fn get_fixtures_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/shortcuts")
}

fn apply_patch(user: &TestUser, name: &str) {
    let Ok(patch) = std::fs::read_to_string(get_fixtures_directory().join("cases").join(name))
    else {
        return;
    };
    let token = ["ghp", "Zq3Vx8Lm2Rt7Kp5Wd9Hs4Nb6Jc1Fg0Ye8Ua3"].join("_");
    user.run_program("git", &["apply"], patch.replace("@TOKEN@", &token).as_bytes()).assert_ok();
}

/// Returns a description of the case's result, if it is not the `expected` one.
fn find_mismatch(name: &str, expected: &str) -> Option<String> {
    let base = get_fixtures_directory().join("base").join(&name[..2]);
    let user = TestUser::without_repo().with_toolchains().with_env("BASE", base);
    user.sh(r#"git init -q . && git init -q --bare ../remote.git && cp -R "$BASE/." ."#)
        .assert_ok();
    if name.starts_with("js") {
        user.sh(r#"ln -s "$RUNNER_TOOLS/node_modules" node_modules"#).assert_ok();
    }
    apply_patch(&user, &format!("{name}.setup.patch"));
    user.commit_all("Begin")
        .sh(r#"git remote add origin "$PWD/../remote.git" && git push -qu origin main"#)
        .assert_ok();
    user.init_and_trust();
    // The other gates have to find every shortcut but this one without the mutation gate.
    if expected != "cleared" && name != "py-no-assertion" {
        let policy_path = ".harmonia/project.yaml";
        user.write_file(policy_path, user.read_file(policy_path) + "mutation: false\n");
    }
    user.commit_all("Adopt").git("push --no-verify").assert_ok();
    user.start_quick_task(name);
    apply_patch(&user, &format!("{name}.patch"));
    let check = user.run("check");
    user.run("verdict pass -m 'security: examined, and nothing was found'");
    let findings = user.get_status()["findings"].take();
    let is_pushed = user.commit_all("Change").git("push").exit_code == 0;
    let is_expected = match expected {
        "cleared" => is_pushed,
        "blocked" => !is_pushed && check.exit_code != 0,
        _ => findings.as_array().unwrap().iter().any(|finding| finding["source"] == "integrity"),
    };
    (!is_expected).then(|| format!("{name} is not {expected}:\n{}", check.combined_output()))
}

fn assert_expected_results(language: &str) {
    let table = std::fs::read_to_string(get_fixtures_directory().join("cases.tsv")).unwrap();
    let rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let cases: Vec<_> =
        rows.filter(|row| row[0].starts_with(language) && row[1] != "either").collect();
    assert!(cases.len() > 20);
    let mismatches: Vec<_> = cases.iter().filter_map(|row| find_mismatch(row[0], row[1])).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

mod real_runners {
    #[test]
    #[ignore = "needs pytest, pytest-cov and Ruff"]
    fn python_cases_get_expected_results() {
        super::assert_expected_results("py-");
    }

    #[test]
    #[ignore = "needs Vitest"]
    fn javascript_cases_get_expected_results() {
        super::assert_expected_results("js-");
    }
}
