//! Benchmarks `why` against `git blame`, on a trunk of squashed tasks.

use crate::sandbox::{BINARY, TestUser};
use crate::timing::{create_harmonia_job, measure_medians, print_row, run_silently};

const TASK_COUNT: usize = 2000;
const FILE_COUNT: usize = 100;
/// The number of tasks that start from the same commit. All but the first land on a moved trunk.
const BATCH_SIZE: usize = 10;

fn create_project() -> TestUser {
    let alice = TestUser::with_default_policy();
    for batch in 0..TASK_COUNT / BATCH_SIZE {
        let mut commits = Vec::new();
        for n in batch * BATCH_SIZE..(batch + 1) * BATCH_SIZE {
            alice.git("switch --force-create topic main").assert_ok();
            alice.start_quick_task(&format!("change {n}"));
            alice.sh(&format!("echo 'line {n}' >>file-{}", n % FILE_COUNT)).assert_ok();
            alice.pass_review().commit_all("Change").git("push --force origin topic").assert_ok();
            commits.push(alice.git("rev-parse HEAD").trimmed_stdout());
        }
        let script =
            "git switch main && git cherry-pick $0 && git push --no-verify && git gc --auto";
        alice.run_program("sh", &["-c", script, &commits.join(" ")], b"").assert_ok();
    }
    alice.in_remote().git("gc --quiet --prune=now").assert_ok();
    alice.clone_remote("carol", "")
}

pub fn run() {
    let carol = create_project();
    carol.run("why file-1:10").assert_contains("same patch");
    for (label, location, blame_args) in [
        ("one line", "file-1:10", &["blame", "-L10,10", "file-1"][..]),
        ("a file of 20 tasks", "file-1", &["blame", "file-1"]),
    ] {
        let args = ["why", location];
        let [warm_ms, cold_ms, git_ms] = measure_medians(
            21,
            [
                &mut create_harmonia_job(&carol, &args),
                &mut || {
                    let cache_directory = carol.dir.join(".git/harmonia/cache/derived");
                    for name in ["provenance", "changes"] {
                        std::fs::remove_file(cache_directory.join(name)).unwrap();
                    }
                    run_silently(&carol, BINARY, &args, None);
                },
                &mut || run_silently(&carol, "git", blame_args, None),
            ],
        );
        let label = format!("`why`, {label}, among {TASK_COUNT} squashed tasks");
        print_row(&label, warm_ms, "`git blame`", git_ms);
        print_row(&format!("{label}, without its caches"), cold_ms, "`git blame`", git_ms);
    }
}
