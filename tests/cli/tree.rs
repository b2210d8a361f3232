//! Tests that compare `tree` with the tree id that git computes.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::TestUser;

/// Runs `git add -A && git write-tree` on a copy of the index. Returns the tree id, or `None` if
/// git fails.
fn compute_tree_with_git(user: &TestUser) -> Option<String> {
    let script =
        "copy=$HOME/index; rm -f \"$copy\"; cp -p \"$(git rev-parse --git-path index)\" \"$copy\"
        export GIT_INDEX_FILE=$copy; git add -A && git write-tree";
    Some(user.sh(script))
        .filter(|output| output.exit_code == 0)
        .map(|output| output.stdout.trim().to_owned())
}

#[track_caller]
fn assert_tree_matches_git(user: &TestUser, history: &str) {
    let actual = user.run("tree");
    match compute_tree_with_git(user) {
        Some(expected) => {
            assert_eq!(actual.stdout.trim(), expected, "after:\n{history}\n{}", actual.stderr)
        }
        None => assert_eq!(
            actual.exit_code, 3,
            "expected exit code 3 because git failed after:\n{history}"
        ),
    }
}

fn generate_step(rng: &mut fastrand::Rng) -> String {
    const NAMES: [&str; 8] = ["a", "a.b", "a-b", "b", "c.log", "d e", "é", "build"];
    const IGNORE_PATTERNS: [&str; 12] = [
        "*.log", "build/", "/a", "!c.log", "b", "!b/", "a/*", "!a/b", "**/é", "*", "!*/", "a/**/b",
    ];
    let mut generate_path =
        || (0..rng.usize(1..=3)).map(|_| rng.choice(NAMES).unwrap()).collect::<Vec<_>>().join("/");
    let (first_path, second_path) = (generate_path(), generate_path());
    let directory = first_path.rsplit_once('/').map_or(".", |(directory, _)| directory);
    let prepare_directory = format!(
        "mkdir -p '{directory}' || {{ rm -rf '{}'; mkdir -p '{directory}'; }};",
        first_path.split('/').next().unwrap()
    );
    let (pattern, digit) = (rng.choice(IGNORE_PATTERNS).unwrap(), rng.u8(0..4));
    match rng.u8(0..26) {
        0..=4 => {
            format!("{prepare_directory} rm -rf '{first_path}'; echo {digit} > '{first_path}'")
        }
        5 => {
            format!("for f in $(git ls-files | head -n 3); do [ -L $f ] || echo {digit} > $f; done")
        }
        6 => format!(
            "{prepare_directory} rm -rf '{first_path}'; printf 'x\\r\\n{digit}\\r\\n' > '{first_path}'"
        ),
        7 => format!(
            "rm -rf '{}'",
            rng.choice([first_path.as_str(), directory.trim_matches('.')]).unwrap()
        ),
        8 => format!(
            "chmod {}x '{first_path}' $(git ls-files | head -n 1)",
            rng.choice(['+', '-']).unwrap()
        ),
        9 => format!(
            "{prepare_directory} rm -rf '{first_path}'; ln -s '{}' '{first_path}'",
            rng.choice(NAMES).unwrap()
        ),
        10 => format!("mv '{}' '{second_path}'", first_path.split('/').next().unwrap()),
        11..=12 => "git add -A".into(),
        13 => format!("git add -f '{}'", first_path.split('/').next().unwrap()),
        14 => "git add -N .".into(),
        15 => format!("git rm -rq --cached '{}'", first_path.split('/').next().unwrap()),
        16..=17 => "git add -A; git commit -qm step".into(),
        18 => rng
            .choice([
                "git reset -q",
                "git reset -q --hard",
                "git stash -q",
                "git stash pop",
                "git write-tree",
            ])
            .unwrap()
            .into(),
        19..=20 => format!("echo '{pattern}' >> '{directory}/.gitignore'"),
        21 => format!("echo '{pattern}' >> .git/info/exclude; rm -f '{directory}/.gitignore'"),
        22 => format!(
            "echo '* {}' > .gitattributes",
            rng.choice(["text=auto", "text eol=crlf", "-text", "ident"]).unwrap()
        ),
        23 => {
            let settings = [
                "core.autocrlf true",
                "core.fileMode false",
                "core.symlinks false",
                "core.ignoreCase true",
            ];
            format!("git config {}", rng.choice(settings).unwrap())
        }
        24 => format!(
            "git update-index {}",
            rng.choice(["--index-version 4", "--split-index", "--refresh"]).unwrap()
        ),
        _ => format!("{prepare_directory} mkdir '{first_path}'"),
    }
}

#[test]
fn random_file_index_and_ignore_changes_match_git_tree_id() {
    let seed_count =
        std::env::var("HARMONIA_TEST_SEEDS").map_or(12, |seed_count| seed_count.parse().unwrap());
    for seed in 0..seed_count {
        let (alice, mut rng, mut history) =
            (TestUser::in_repo(), fastrand::Rng::with_seed(seed), format!("seed {seed}"));
        for _ in 0..40 {
            let step = generate_step(&mut rng);
            alice.sh(&step);
            // Git trusts cached timestamps at one-second granularity, so it misses that line-ending
            // conversion has changed.
            if step.contains("gitattributes") || step.contains("autocrlf") {
                alice.sh("git ls-files -z | xargs -0 touch -c -h -d '+1 minute'");
            }
            history = format!("{history}\n{step}");
            assert_tree_matches_git(&alice, &history);
        }
    }
}

#[test]
fn special_index_states_match_git_tree_id() {
    let scripts = [
        "git update-index --assume-unchanged README.md; echo edit >> README.md",
        "git update-index --skip-worktree README.md; rm README.md",
        "git switch -qc side; echo a > README.md; git commit -qam a; git switch -q main; echo b > README.md; git commit -qam b; git merge side",
        "git init -q nested; git -C nested commit -q --allow-empty -m a",
        "git init -q nested-without-a-commit",
        "git config filter.up.clean 'tr a-z A-Z'; echo '*.txt filter=up' > .gitattributes; echo abc > a.txt",
        "echo '*.txt working-tree-encoding=UTF-16' > .gitattributes; printf '\\377\\376a\\0' > a.txt",
        "echo '* text' > .gitattributes; printf 'a\\r\\n' > a; git add .; rm .gitattributes; git rm -q --cached .gitattributes",
        "mkdir -p a/b; echo > a/b/c; git add .; rm -r a; ln -s a a; echo a > .gitignore",
        "mkfifo pipe; mkdir -p empty/directory",
        "mkdir -p in out; echo > in/a; echo > out/b; git add .; git commit -qm a; git sparse-checkout set --sparse-index in; echo x > in/c",
        "mkdir -p in out; echo > in/a; echo > out/b; git add .; git commit -qm a; git sparse-checkout set in",
        "mkdir real other; echo a > real/f; echo a > other/f; git add .; git commit -qm a; rm -r real; ln -s other real",
        "echo a > $HOME/ignore; git config --global core.excludesFile '~/ignore'; echo > a",
        "printf '\\357\\273\\277a\\r\\nb \\n\\\\#c\\n' > .gitignore; touch a b '#c' d",
    ];
    for script in scripts {
        let alice = TestUser::in_repo();
        alice.sh(script);
        assert_tree_matches_git(&alice, script);
    }
}

#[test]
fn unusual_file_names_and_any_working_directory_match_git_tree_id() {
    let alice = TestUser::without_repo();
    alice.git("init").assert_ok();
    assert_tree_matches_git(&alice, "no commit");
    for name in [
        // APFS refuses a name that is not UTF-8.
        if cfg!(target_os = "macos") { "café".as_bytes() } else { &b"caf\xe9"[..] },
        b"new\nline",
        b"-dash",
        b"\"quoted\"",
        b"back\\slash",
        b"\x1b[2J",
        b":(glob)*",
    ] {
        fs::write(alice.dir.join(OsStr::from_bytes(name)), name).unwrap();
    }
    alice.write_file("sub/directory/file", "x");
    assert_tree_matches_git(&alice, "odd names");
    assert_eq!(
        alice.in_directory("sub/directory").run("tree").trimmed_stdout(),
        compute_tree_with_git(&alice).unwrap()
    );
    assert_eq!(
        alice.in_directory("..").run("-C alice/sub tree").trimmed_stdout(),
        compute_tree_with_git(&alice).unwrap()
    );
}

#[test]
fn edit_that_preserves_size_and_mtime_is_detected() {
    let alice = TestUser::in_repo();
    let before = alice.run("tree").trimmed_stdout();
    alice
        .sh("cp -p README.md ../stamp; echo 'A PROJECT' > README.md; touch -r ../stamp README.md")
        .assert_ok();
    assert_ne!(alice.run("tree").trimmed_stdout(), before);
}

#[test]
fn snapshot_does_not_modify_index_or_object_database() {
    let alice = TestUser::with_default_policy();
    alice.start_quick_task("look");
    alice.write_file("notes.txt", "private words\n");
    let index = fs::read(alice.dir.join(".git/index")).unwrap();
    alice.pass_review().run("diff").assert_ok().assert_contains("+private words");
    assert_eq!(fs::read(alice.dir.join(".git/index")).unwrap(), index);
    assert!(!alice.dump_objects().contains("private words"));
}

#[test]
fn stat_cache_hides_no_change() {
    let alice = TestUser::in_repo();
    for n in 0..2400 {
        alice.write_file(&format!("{}/{n}", n / 8), "text\r\n");
    }
    alice.commit_all("Add files").write_file("large", vec![b'a'; 3 << 20]);
    let steps = [
        "touch 7/new",
        "rm 8/64",
        "echo TEXT > 20/160; chmod +x 21/168",
        "cp -pR 9 ../copy; mv 9/72 9/renamed; touch -r ../copy 9",
        "git rm -q --cached 10/80; echo 80 > .gitignore",
        "cp -p large ../stamp; printf b | dd of=large conv=notrunc; touch -r ../stamp large",
        "rm -r 11; ln -s 12 11",
        "find . -name '1*' -type f -exec touch -t 202001020000 {} +",
        "echo '1*/1* text' > .gitattributes; find . -name '1*' -type f -exec touch -t 202001010000 {} +",
        "rm .gitattributes",
        "printf damage | dd of=.git/harmonia/stamps bs=1 seek=20 conv=notrunc",
    ];
    for step in steps {
        alice.sh("sleep 0.15; git harmonia tree && test -s .git/harmonia/stamps").assert_ok();
        alice.sh(step).assert_ok();
        assert_tree_matches_git(&alice, step);
    }
}

#[test]
fn tree_matches_git_when_attributes_come_from_a_tree() {
    let alice = TestUser::in_repo();
    alice.write_file(".gitattributes", "*.txt text\n").commit_all("Attributes");
    alice.write_file(".gitattributes", "").write_file("crlf.txt", "line\r\n");
    assert_tree_matches_git(&alice.with_env("GIT_ATTR_SOURCE", "HEAD"), "GIT_ATTR_SOURCE");
    alice.git("config attr.tree HEAD").assert_ok();
    assert_tree_matches_git(&alice, "attr.tree");
}
