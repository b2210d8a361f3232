//! Tests for `verify` as a required check, in checkouts like those that forges create.

use serde_json::json;

use crate::sandbox::{POLICY, SCOPE, TestUser};

/// Sets up a CI job for a pull request from the HEAD of `author`, in a depth-1 checkout of the
/// forge's test merge commit. `logins` are the pull request's author and the event's sender.
fn setup_ci_job(
    author: &TestUser,
    logins: [&str; 2],
    fork: Option<&TestUser>,
    filter: &str,
) -> TestUser {
    let (base_repository, head) = (author.in_remote(), author.rev_parse("HEAD"));
    let forge = author.in_directory("../forge");
    for directory in ["../forge", "../ci"] {
        let _ = std::fs::remove_dir_all(author.dir.join(directory));
    }
    author.clone_remote("forge", "");
    forge.git(&format!("fetch '{}' HEAD", author.dir.display())).assert_ok();
    forge.git("merge --no-ff -m Trial FETCH_HEAD").assert_ok();
    forge.git("push -f origin HEAD:refs/pull/1/merge FETCH_HEAD:refs/pull/1/head").assert_ok();
    base_repository.git("config uploadpack.allowFilter true").assert_ok();

    let format_url = |repository: &TestUser| format!("file://{}", repository.dir.display());
    let ci = TestUser { home: author.dir.join("../home-ci"), ..author.in_directory("../ci") };
    let ci = ci.with_env("HOME", &ci.home).with_env("CI", "true");
    let event = json!({
        "pull_request": {
            "user": { "login": logins[0] },
            "head": { "sha": head, "repo": { "clone_url": format_url(fork.unwrap_or(&base_repository)) } },
            "base": { "ref": "main", "repo": { "clone_url": format_url(&base_repository) } },
        },
        "sender": { "login": logins[1] },
    });
    std::fs::create_dir_all(&ci.dir).unwrap();
    ci.write_file("../event.json", event.to_string()).git("init").assert_ok();
    ci.git(&format!("remote add origin '{}'", format_url(&base_repository))).assert_ok();
    ci.git(&format!(
        "fetch --depth 1 {filter} origin +refs/pull/1/merge:refs/remotes/pull/1/merge"
    ))
    .assert_ok();
    ci.git("checkout --detach pull/1/merge").assert_ok();
    ci.with_env("GITHUB_EVENT_PATH", ci.dir.join("../event.json"))
        .with_env("GITHUB_STEP_SUMMARY", ci.dir.join("../summary.md"))
}

fn setup_default_ci_job(author: &TestUser) -> TestUser {
    setup_ci_job(author, ["someone"; 2], None, "")
}

#[test]
fn the_head_is_verified_in_a_shallow_or_blobless_checkout_of_the_trial_merge() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").run("start 'Retry'").assert_ok();
    alice.run_with_stdin("put scope", SCOPE).assert_ok();
    alice
        .write_file("first.txt", "")
        .commit_all("First")
        .write_file("second.txt", "")
        .commit_all("Second");
    alice.pass_review().run_confirmed("accept").assert_ok();
    alice.push_branch().push_upstream_commit("other.txt", "");
    for filter in ["", "--filter=blob:none", "--filter=tree:0"] {
        let ci = setup_ci_job(&alice, ["alice"; 2], None, filter);
        ci.run("verify --format github").assert_ok().assert_contains("::notice title=Cleared::");
        let result = ci.run("verify --rerun --json").assert_ok().parse_json();
        assert_eq!(result["commit"], alice.rev_parse("HEAD"));
        assert_eq!(result["basis"], "evidence");
        let rerun = result["rerun"].to_string();
        assert!(rerun.contains("\"test\"") && rerun.contains("\"criteria\""), "{rerun}");
    }
    let summary = alice.read_file("../summary.md");
    for expected in ["Evidence: cleared", "A goal.", "`test`: fresh", "reads well", "Acceptance"] {
        assert!(summary.contains(expected), "no {expected} in {summary}");
    }

    alice.write_file("late.txt", "").commit_all("Late");
    setup_default_ci_job(&alice)
        .run("verify --rerun --format github")
        .assert_exit_code(1)
        .assert_contains("::error title=Not cleared::");
}

#[test]
fn rejection_beyond_shallow_boundary_is_found() {
    let alice = TestUser::with_default_policy();
    alice
        .create_branch("topic")
        .write_file("bad.txt", "")
        .commit_all("Bad")
        .git("push --no-verify origin HEAD")
        .assert_ok();
    let bob = alice.create_teammate("bob");
    alice.commit_all("Filler").commit_all("Filler").push_upstream_commit("other.txt", "");
    alice.git("merge --no-edit origin/main").assert_ok();
    alice.commit_reviewed_file("work.txt");
    alice.push_branch();
    bob.run_confirmed("reject --rev origin/topic -m no").assert_ok();
    bob.run("sync").assert_ok();
    setup_default_ci_job(&alice).run("verify").assert_exit_code(1).assert_contains("rejected");

    let shallow = alice.clone_remote("shallow", "--depth 3 --no-single-branch");
    shallow.run("verify origin/topic").assert_exit_code(3).assert_contains("git fetch --unshallow");
}

#[test]
fn generic_ci_verifies_with_one_command_in_depth_1_clone() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.push_branch().push_upstream_commit("other.txt", "");
    alice.clone_remote("first", "--depth 1 --branch topic").run("verify --fetch").assert_ok();
    alice
        .clone_remote("second", "--depth 1 --branch topic")
        .with_env("CI", "1")
        .run("verify --base origin/main")
        .assert_ok();
}

#[test]
fn gitlab_verifies_the_source_of_a_merged_result() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.push_branch().push_upstream_commit("other.txt", "");
    let mut ci = setup_default_ci_job(&alice);
    ci.env.retain(|(name, _)| !name.starts_with("GITHUB_"));
    let ci = ci
        .with_env("GITLAB_CI", "true")
        .with_env("CI_COMMIT_SHA", ci.rev_parse("HEAD"))
        .with_env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main");
    ci.run("verify").assert_exit_code(1);
    ci.with_env("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", alice.rev_parse("HEAD"))
        .run("verify --rerun")
        .assert_ok();
}

#[test]
fn evidence_is_fetched_from_a_fork() {
    let alice = TestUser::with_default_policy();
    let bob = alice.clone_remote("bob", "--origin upstream");
    bob.git("clone --bare ../remote.git ../fork.git").assert_ok();
    let fork = bob.in_directory("../fork.git");
    bob.git(&format!("remote add origin '{}'", fork.dir.display())).assert_ok();
    bob.init_and_trust().create_branch("topic").commit_reviewed_file("work.txt");
    bob.push_branch();
    setup_default_ci_job(&bob).run("verify").assert_exit_code(1);
    setup_ci_job(&bob, ["bob"; 2], Some(&fork), "--filter=blob:none")
        .run("verify --rerun")
        .assert_ok()
        .assert_contains("1 file changed");

    // GitLab runs a fork's pipeline in the fork, whose `main` must not be treated as the trunk.
    let in_fork = bob.in_directory("../in-fork");
    bob.git("clone --branch topic ../fork.git ../in-fork").assert_ok();
    let in_fork = in_fork
        .with_env("GITLAB_CI", "true")
        .with_env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")
        .with_env("CI_MERGE_REQUEST_PROJECT_URL", alice.in_remote().dir);
    in_fork.run("verify").assert_ok();
    alice.push_upstream_commit(".harmonia/signers", &alice.run("key").assert_ok().stdout);
    in_fork.run("verify").assert_exit_code(1).assert_contains("untrusted");
}

#[test]
fn rerun_ignores_receipts_and_requires_consent_outside_ci() {
    for (policy, criterion) in [("test: test -e ignored\n", "true"), (POLICY, "test -e ignored")] {
        let alice = TestUser::with_policy(policy);
        alice
            .write_file(".git/info/exclude", "ignored\n")
            .write_file("ignored", "")
            .create_branch("topic")
            .start_quick_task("work");
        alice
            .run_with_stdin("put scope", format!("## Success Criteria\n\n- run: {criterion}\n"))
            .assert_ok();
        alice.write_file("work.txt", "").pass_review().commit_all("Work").push_branch();
        let ci = setup_default_ci_job(&alice);
        ci.run("verify").assert_ok();
        ci.as_agent()
            .run(&format!("verify --rerun --base origin/main {}", alice.rev_parse("HEAD")))
            .assert_exit_code(1)
            .assert_contains("git harmonia trust");
        ci.run("verify --rerun").assert_exit_code(1).assert_contains("failed");
        alice
            .clone_remote("carol", "")
            .run("verify --rerun origin/topic")
            .assert_exit_code(1)
            .assert_contains("git harmonia trust");
    }
}

#[test]
fn an_exempt_login_gets_the_gates_rerun_and_nothing_else_is_exempt() {
    let alice = TestUser::with_policy("test: test ! -e broken\nexempt:\n  - Dependabot[bot]\n");
    let bot = alice.clone_remote("dependabot[bot]", "");
    bot.create_branch("bump").write_file("lock.txt", "2").commit_all("Bump");
    let setup_bot_job = || setup_ci_job(&bot, ["dependabot[bot]"; 2], None, "");
    let result = setup_bot_job().run("verify --json").assert_ok().parse_json();
    assert_eq!((&result["basis"], &result["rerun"][0]["name"]), (&json!("exempt"), &json!("test")));
    setup_bot_job().run("verify --format github").assert_ok().assert_contains("not reviewed here");

    // The bot is the commit author in each of the following cases.
    setup_default_ci_job(&bot).run("verify").assert_exit_code(1);
    setup_ci_job(&bot, ["dependabot[bot]", "someone"], None, "")
        .run("verify")
        .assert_exit_code(1)
        .assert_contains("who triggered this run");
    bot.write_file("broken", "").commit_all("Break");
    setup_bot_job().run("verify").assert_exit_code(1).assert_contains("failed");
    bot.write_file(".harmonia/project.yaml", "test: 'true'\nexempt: [someone]\n")
        .commit_all("Loosen");
    setup_bot_job().run("verify").assert_exit_code(1).assert_contains("does not cover");
    setup_default_ci_job(&bot).run("verify").assert_exit_code(1);
}

#[test]
fn exemption_does_not_validate_a_waiver_that_violates_the_signing_policy() {
    let alice =
        TestUser::with_policy(&format!("{POLICY}exempt: [bot]\nsigning:\n  acceptance: person\n"));
    alice.create_branch("bump").write_file("broken", "").commit_all("Break");
    alice.run_confirmed("waive -m outage").assert_ok();
    setup_ci_job(alice.push_branch(), ["bot"; 2], None, "")
        .run("verify")
        .assert_exit_code(1)
        .assert_contains("bot is exempt, so only the gates were rerun")
        .assert_contains("is not cleared");
}

/// Sets the fields of `overrides` in the GitHub event of the job `ci`.
fn update_event(ci: &TestUser, overrides: &serde_json::Value) {
    let mut event: serde_json::Value =
        serde_json::from_str(&ci.read_file("../event.json")).unwrap();
    event.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    ci.write_file("../event.json", event.to_string());
}

#[test]
fn exemption_covers_only_commits_that_an_exempt_login_pushed() {
    let alice = TestUser::with_policy("test: 'true'\nexempt: [bot]\n");
    let bot = alice.clone_remote("bot", "");
    bot.create_branch("bump").write_file("lock.txt", "2").commit_all("Bump");
    bot.write_file("lock.txt", "3").commit_all("Bump again");
    let [base, first, head] = ["HEAD~2", "HEAD~", "HEAD"].map(|rev| bot.rev_parse(rev));
    let ci = setup_ci_job(&bot, ["bot"; 2], None, "");
    for (action, before, pushes, expected) in [
        ("opened", &base, String::new(), 0),
        ("synchronize", &base, String::new(), 0),
        ("synchronize", &first, String::new(), 1),
        ("edited", &base, String::new(), 1),
        ("reopened", &base, String::new(), 1),
        ("edited", &base, format!("{head} bot\n{first} bot"), 0),
        ("edited", &base, format!("{first} bot"), 1),
        ("synchronize", &first, format!("{head} bot\n{first} alice"), 1),
    ] {
        update_event(&ci, &json!({ "action": action, "before": before }));
        let output = ci.with_env("HARMONIA_PUSHES", &pushes).run("verify");
        assert_eq!(output.exit_code, expected, "{action} {pushes}: {}", output.combined_output());
    }

    let mut gitlab = ci
        .with_env("GITLAB_CI", "true")
        .with_env("GITLAB_USER_LOGIN", "bot")
        .with_env("CI_COMMIT_SHA", &head)
        .with_env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main");
    gitlab.env.retain(|(name, _)| !name.starts_with("GITHUB_"));
    gitlab.with_env("GITLAB_USER_EMAIL", "bot@example.com").run("verify").assert_ok();
    gitlab.with_env("GITLAB_USER_EMAIL", "other@example.com").run("verify").assert_exit_code(1);
}

#[test]
fn rejection_of_a_pull_request_from_a_fork_fails_verification() {
    let alice = TestUser::with_default_policy();
    let bob = alice.clone_remote("bob", "--origin upstream");
    bob.git("clone --bare ../remote.git ../fork.git").assert_ok();
    let fork = bob.in_directory("../fork.git");
    bob.git(&format!("remote add origin '{}'", fork.dir.display())).assert_ok();
    bob.init_and_trust().create_branch("topic").commit_reviewed_file("work.txt");
    setup_ci_job(bob.push_branch(), ["bob"; 2], Some(&fork), "").run("verify").assert_ok();

    alice.git("fetch origin pull/1/head:request").assert_ok();
    alice.sh("mv ../remote.git ../offline.git").assert_ok();
    alice
        .run_confirmed("reject --rev request -m 'not this way'")
        .assert_ok()
        .assert_contains("run `git harmonia sync`");
    alice.sh("mv ../offline.git ../remote.git && git branch -D request").assert_ok();
    alice.run("sync").assert_ok().assert_contains("fetched and published");
    setup_ci_job(&bob, ["bob"; 2], Some(&fork), "")
        .run("verify")
        .assert_exit_code(1)
        .assert_contains("not this way");
}

#[test]
fn first_adoption_and_new_signer_defer_to_forge_review() {
    let alice = TestUser::with_default_policy();
    let carol = alice.create_teammate("carol");
    carol.create_branch("join").run("signers add").assert_ok();
    setup_default_ci_job(carol.commit_all("Join"))
        .run("verify")
        .assert_ok()
        .assert_contains("only adds a signer")
        .assert_contains("forge's own review");

    let signers = carol.read_file(".harmonia/signers");
    let first_signer = signers.lines().next().unwrap();
    let invalid_lists = [
        signers.replace(first_signer, ""),
        signers.replace(
            first_signer,
            &first_signer.replace(" ssh-", ",valid-before=\"20200101\" ssh-"),
        ),
        format!("{signers}{}\n", first_signer.replace(".com ", ".com,role:person ")),
        format!("{signers}no key here\n"),
    ];
    for list in invalid_lists {
        carol
            .write_file(".harmonia/signers", list)
            .commit_all("More")
            .run("verify")
            .assert_exit_code(1);
    }
    carol
        .write_file(".harmonia/signers", &signers)
        .write_file("code.txt", "")
        .commit_all("Code")
        .run_confirmed("accept")
        .assert_ok();
    setup_default_ci_job(carol.push_branch())
        .run("verify --rerun")
        .assert_exit_code(1)
        .assert_contains("untrusted");

    alice.sh("git rm -r .harmonia && git commit -m Before && git push --no-verify").assert_ok();
    alice.create_branch("adopt").git("revert --no-edit HEAD").assert_ok();
    assert_eq!(
        setup_default_ci_job(&alice).run("verify --rerun --json").assert_ok().parse_json()["basis"],
        "first-adoption"
    );
}

#[test]
fn unreadable_remote_or_event_is_indeterminate() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    let ci = setup_default_ci_job(alice.push_branch());
    ci.run("verify").assert_ok();
    ci.git("remote set-url origin ../gone").assert_ok();
    ci.run("verify --format github")
        .assert_exit_code(3)
        .assert_contains("::error title=Could not verify::");
    ci.run("verify --offline").assert_ok();
    ci.write_file("../event.json", "{")
        .run("verify --offline")
        .assert_exit_code(3)
        .assert_contains("CI event");
}

#[test]
fn shallow_checkout_is_deepened_only_as_far_as_the_change() {
    let alice = TestUser::with_default_policy();
    alice
        .sh("for i in $(seq 60); do git commit -q --allow-empty -m $i; done; git push --no-verify")
        .assert_ok();
    alice
        .create_branch("topic")
        .commit_all("Filler")
        .commit_all("Filler")
        .commit_reviewed_file("work.txt");
    alice.push_branch().push_upstream_commit("other.txt", "");
    let pull_request = setup_default_ci_job(&alice);
    let single_branch =
        alice.clone_remote("single", "--depth 1 --branch topic").with_env("CI", "1");
    for ci in [pull_request, single_branch] {
        ci.run("verify").assert_ok();
        let commit_count: usize =
            ci.git("rev-list --count origin/main").trimmed_stdout().parse().unwrap();
        assert!(commit_count < 15, "{commit_count} commits were fetched");
        // A commit beyond the shallow boundary is not counted, even if it was fetched.
        ci.git(&format!("cat-file -e {}", alice.rev_parse("origin/main~50"))).assert_exit_code(1);
    }
}

#[test]
fn gitlab_job_refuses_an_unpinned_commit_and_a_wrong_checksum() {
    let job = include_str!("../../../docs/ci/gitlab.yml");
    let install_step = job.split("\n    - ").find_map(|step| step.strip_prefix('|')).unwrap();
    let alice = TestUser::with_default_policy();
    alice.write_file("archive", "");
    for (variables, expected) in [
        ("HARMONIA_ARCHIVE_URL= HARMONIA_SOURCE_COMMIT=main", "must be a full commit id"),
        ("HARMONIA_ARCHIVE_URL=url HARMONIA_ARCHIVE_SHA256=0", "is not HARMONIA_ARCHIVE_SHA256"),
    ] {
        let script = format!("curl() {{ :; }}; tools=. {variables}{install_step}");
        alice.sh(&script).assert_exit_code(1).assert_contains(expected);
    }
}

#[test]
fn merge_queue_verifies_the_head_of_its_pull_request() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.push_branch().push_upstream_commit("other.txt", "");
    let verify_in_queue = || {
        let ci = setup_default_ci_job(&alice);
        let event = json!({"merge_group": {
            "head_sha": ci.rev_parse("HEAD"),
            "head_ref": format!("refs/heads/gh-readonly-queue/main/pr-1-{}", alice.rev_parse("origin/main")),
            "base_ref": "refs/heads/main",
        }});
        ci.write_file("../event.json", event.to_string()).run("verify --rerun --json")
    };
    assert_eq!(verify_in_queue().assert_ok().parse_json()["commit"], alice.rev_parse("HEAD"));
    alice.write_file("late.txt", "").commit_all("Late");
    verify_in_queue().assert_exit_code(1);
}

#[test]
fn unreadable_fork_is_indeterminate_unless_the_evidence_is_here() {
    let alice = TestUser::with_default_policy();
    let fork = alice.in_directory("../private.git");
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    setup_ci_job(&alice, ["alice"; 2], Some(&fork), "")
        .run("verify")
        .assert_exit_code(3)
        .assert_contains("read access to the fork");
    setup_ci_job(alice.push_branch(), ["alice"; 2], Some(&fork), "").run("verify").assert_ok();
}

#[test]
fn findings_become_annotations_and_a_page_on_each_forge() {
    let alice = TestUser::with_default_policy();
    alice.create_branch("topic").start_quick_task("Work");
    alice.write_file("a,b.txt", "one\ntwo\n").commit_all("Work");
    alice.run("finding add a,b.txt:2 --advisory -m '100% odd\n::error::forged'").assert_ok();
    let ci = setup_default_ci_job(alice.pass_review().push_branch());
    ci.run("verify --rerun --format github --html ../report.html")
        .assert_ok()
        .assert_contains("\n::warning file=a%2Cb.txt,line=2,title=person (review)::100%25 odd%0A::error::forged\n")
        .assert_not_contains("\n::error::forged");
    assert!(ci.read_file("../report.html").contains("100% odd"));

    ci.run("verify --format gitlab").assert_ok();
    let issues: serde_json::Value =
        serde_json::from_str(&ci.read_file("gl-code-quality-report.json")).unwrap();
    assert_eq!(issues[0]["location"], json!({"path": "a,b.txt", "lines": {"begin": 2}}));
    assert_eq!(issues[0]["severity"], "minor");
}
