//! Tests for the signers file, and for the signing requirements in the trunk's policy.

use crate::sandbox::{POLICY, TestUser};

const SIGNERS_PATH: &str = ".harmonia/signers";

/// Commits the working tree's signers file to the trunk.
fn push_signers_to_trunk(user: &TestUser) {
    let signers = user.read_file(SIGNERS_PATH);
    user.git("restore .harmonia").assert_ok();
    user.add_file_to_trunk(SIGNERS_PATH, &signers);
}

#[test]
fn pending_records_are_trusted_once_their_key_is_added() {
    let alice = TestUser::with_default_policy();
    let carol = alice.create_teammate("carol");
    carol.create_branch("topic").commit_reviewed_file("work.txt");
    carol.push_branch();
    alice.git("fetch").assert_ok();
    alice.run("verify origin/topic").assert_exit_code(1).assert_contains("untrusted");
    alice.run("signers").assert_ok().assert_contains("carol@example.com: 6 records waiting");
    let fingerprint =
        alice.run("signers --json").parse_json()[2]["fingerprint"].as_str().unwrap().to_owned();
    carol.sh("ssh-keygen -l -f ~/.harmonia/key").assert_ok().assert_contains(&fingerprint);

    alice.as_agent().run(&format!("signers add {fingerprint}")).assert_exit_code(1);
    alice.run(&format!("signers add {fingerprint}")).assert_ok();
    alice.run("signers").assert_ok().assert_contains("proposed");
    alice.run("verify origin/topic").assert_exit_code(1);
    push_signers_to_trunk(&alice);
    alice.run("verify origin/topic").assert_ok();
}

#[test]
fn invalid_key_is_rejected_and_signers_file_keeps_its_formatting() {
    let alice = TestUser::with_default_policy();
    let signers = format!("# the team\n{}", alice.read_file(SIGNERS_PATH)).replace('\n', "\r\n");
    alice
        .write_file(SIGNERS_PATH, &signers)
        .sh("ssh-keygen -q -t ed25519 -N '' -f ../id")
        .assert_ok();
    alice.run("signers add ../id").assert_exit_code(2).assert_contains("private key");
    alice.run("signers add 'ssh-ed25519 AAAAC3Nza'").assert_exit_code(2);
    alice.run("signers add --person").assert_exit_code(2);
    alice.run("signers retire nobody").assert_exit_code(2);
    alice.run("signers add").assert_ok().assert_contains("already");
    assert_eq!(alice.read_file(SIGNERS_PATH), signers);
    alice.run("signers add ../id.pub --name dave@example.com").assert_ok();
    assert!(
        alice
            .read_file(SIGNERS_PATH)
            .strip_prefix(&signers)
            .unwrap()
            .starts_with("dave@example.com ")
    );
}

#[test]
fn retired_key_passes_are_untrusted_and_its_vetoes_remain() {
    let alice = TestUser::with_default_policy();
    let bob = alice.create_teammate("bob");
    bob.create_branch("by-bob").commit_reviewed_file("bob.txt");
    bob.push_branch();
    alice.create_branch("by-alice").commit_reviewed_file("alice.txt");
    alice.push_branch().git("switch main").assert_ok();
    bob.git("fetch").assert_ok();
    bob.run_confirmed("reject --rev origin/by-alice -m 'not like this'").assert_ok();
    bob.run("sync").assert_ok();
    alice.verify_in_fresh_clone("by-bob").assert_ok();

    alice.run("signers retire Bob@example.com").assert_ok();
    push_signers_to_trunk(&alice);
    alice.verify_in_fresh_clone("by-bob").assert_exit_code(1);
    alice.verify_in_fresh_clone("by-alice").assert_exit_code(1).assert_contains("not like this");
    bob.git("fetch").assert_ok();
    bob.run("status").assert_ok().assert_contains("not cleared").assert_contains("retired");
    bob.run("signers add").assert_exit_code(1).assert_contains("retired");
}

#[test]
fn trunk_policy_can_require_gates_signed_by_ci() {
    let alice = TestUser::with_policy("test: test ! -e \"$HOME/broken\"\nsigning:\n  gates: ci\n");
    alice.run("doctor").assert_exit_code(1).assert_contains("requires a ci key");
    let ci = alice.create_teammate("ci");
    alice.run(&format!("signers add --ci '{}'", ci.run("key").trimmed_stdout())).assert_ok();
    push_signers_to_trunk(&alice);
    alice.create_branch("topic").commit_reviewed_file("work.txt");
    alice.git("push origin HEAD:main").assert_exit_code(1).assert_contains("CI key");
    alice
        .push_branch()
        .verify_in_fresh_clone("topic")
        .assert_exit_code(1)
        .assert_contains("CI key");

    let run_ci_job = |expected_code| {
        ci.with_env("CI", "true")
            .run("verify --rerun --base origin/main origin/topic")
            .assert_exit_code(expected_code);
        ci.run("sync").assert_ok();
        alice.git("fetch").assert_ok();
    };
    ci.git("fetch").assert_ok();
    ci.write_file("../home-ci/broken", "");
    run_ci_job(1);
    alice.run("check --force").assert_ok();
    alice.git("push origin HEAD:main").assert_exit_code(1).assert_contains("CI key");
    ci.sh("rm ~/broken").assert_ok();
    run_ci_job(0);
    alice.verify_in_fresh_clone("topic").assert_ok();
    alice.git("push origin HEAD:main").assert_ok();
}

#[test]
fn trunk_policy_can_require_personal_key_of_any_type() {
    for key_type in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let alice = TestUser::with_policy(&format!("{POLICY}signing: {{acceptance: person}}\n"));
        alice.sh(&format!("ssh-keygen -q -t {key_type} -N '' -f ~/id")).assert_ok();
        alice.run("signers add --person ../home-alice/id.pub").assert_ok();
        push_signers_to_trunk(&alice);
        alice
            .create_branch("topic")
            .write_file("work.txt", "")
            .commit_all("Work")
            .run_confirmed("accept")
            .assert_ok();
        alice.run_confirmed("waive -m urgent").assert_ok();
        alice.git("push origin HEAD:main").assert_exit_code(1).assert_contains("own SSH key");

        // Only `ssh-agent` has the private key.
        alice.git("config harmonia.signingKey ~/id.pub").assert_ok();
        alice.sh("mv ~/id ~/vault").assert_ok();
        let accept = "ssh-agent sh -c 'ssh-add -q ~/vault && git harmonia accept'";
        alice.write_script("../signer", "touch ~/signer-ran; exec ssh-keygen \"$@\"");
        alice.sh("git config gpg.ssh.program \"$PWD/../signer\"").assert_ok();
        alice.run_in_pty(accept, "y\n").assert_ok();
        assert!(alice.home.join("signer-ran").exists());
        alice.push_branch().verify_in_fresh_clone("topic").assert_ok();

        alice.push_upstream_commit("other.txt", "");
        alice.git("rebase origin/main").assert_ok();
        alice.run("carry").assert_ok();
        alice.git("push origin HEAD:main").assert_exit_code(1).assert_contains("own SSH key");
    }
}

#[test]
fn trunk_policy_can_require_accepter_other_than_author() {
    let alice = TestUser::with_policy(&format!(
        "{POLICY}acceptance: always\nsigning: {{accepter: not-author}}\n"
    ));
    alice.create_branch("topic").start_quick_task("work");
    alice.write_file("work.txt", "").pass_review();
    alice.sh("git add -A && git commit -m Work --author 'Nobody <nobody@example.com>'").assert_ok();
    alice.with_env("GIT_COMMITTER_EMAIL", "bob@example.com").run_confirmed("accept").assert_ok();
    alice.run_confirmed("accept --mine").assert_ok();
    alice
        .run_in_pty("git push origin HEAD:main", "y\n")
        .assert_exit_code(1)
        .assert_contains("other than the author");
    alice.push_branch().verify_in_fresh_clone("topic").assert_exit_code(1);

    let bob = alice.create_teammate("bob");
    bob.run_confirmed("accept --rev origin/topic").assert_ok().assert_contains("work.txt");
    bob.run("sync").assert_ok();
    alice.verify_in_fresh_clone("topic").assert_ok();
}
