//! Benchmarks every repeatable command and every hook event in projects of three sizes.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::hook::create_event_job;
use crate::large_project::{self, EDITED_FILE, ProjectSize};
use crate::sandbox::{BINARY, TestUser};
use crate::timing::{Job, measure_medians, run_for_exit_code, run_silently};

const SIZES: [ProjectSize; 3] = [
    ProjectSize { file_count: 50, commit_count: 500, task_count: 500 },
    ProjectSize { file_count: 10_000, commit_count: 10_000, task_count: 500 },
    ProjectSize { file_count: 100_000, commit_count: 100_000, task_count: 5000 },
];

/// The numbers of unpushed tasks on one branch.
const STACK_SIZES: [usize; 2] = [70, 300];

/// Each command reads the file `../body` as its standard input.
const COMMANDS: &[&str] = &[
    "tree",
    "status",
    "statusline",
    "next",
    "check",
    "diff",
    "verify",
    "log",
    "report",
    "why src/lib.rs",
    "tasks",
    "show design",
    "brief reviewer",
    "lenses",
    "route",
    "ticket list",
    "stats",
    "signers",
    "recall w70",
    "recall --changed",
    "map dependents src/lib.rs",
    "map affected",
    "map search parse",
    "put design",
    "check --force",
    "verdict pass -m fine",
    "carry",
    "sync",
    "init",
    "doctor",
];

/// The commands that cache what they derive from all past tasks.
const INCREMENTAL_COMMANDS: [&str; 4] = ["sync", "tasks", "stats", "doctor"];

/// The timings of one project, by label.
#[derive(Default)]
struct Column(Vec<(String, f64)>);

impl Column {
    /// Records the median time of `job` under `label`. Slow jobs run fewer rounds.
    fn measure_job(&mut self, label: impl Into<String>, job: Job<'_>) {
        job();
        let started = Instant::now();
        job();
        let rounds = Duration::from_secs(1).div_duration_f64(started.elapsed()) as usize;
        self.0.push((label.into(), measure_medians(rounds.clamp(3, 51), [job])[0]));
    }

    fn measure_command(&mut self, user: &TestUser, program: &str, line: &str, label: &str) {
        let args: Vec<_> = line.split(' ').collect();
        self.measure_job(label, &mut || {
            let code = run_for_exit_code(user, program, &args, Some("../body"));
            // `map` exits with 3 when it returns a result but some imports in the vendored crates
            // are unresolved.
            assert!(code == 0 || code == 3 && args[0] == "map", "{line} exited with {code}");
        });
    }

    /// Records the time of one successful run of `program` under `label`.
    fn measure_once(&mut self, user: &TestUser, program: &str, line: &str, label: String) {
        let started = Instant::now();
        run_silently(user, program, &line.split(' ').collect::<Vec<_>>(), None);
        self.0.push((label, started.elapsed().as_secs_f64() * 1000.0));
    }

    /// Measures each of `INCREMENTAL_COMMANDS` after one more task was pushed, and without caches.
    fn measure_incremental_commands(&mut self, user: &TestUser) {
        user.git("push origin topic").assert_ok();
        for line in INCREMENTAL_COMMANDS {
            user.run(line).assert_ok();
            user.commit_reviewed_file(&format!("{line}.txt"));
            user.git("push origin topic").assert_ok();
            self.measure_once(user, BINARY, line, format!("`{line}` after a new task"));
            user.sh("rm -r .git/harmonia/cache/derived").assert_ok();
            self.measure_once(user, BINARY, line, format!("`{line}` without its cache"));
        }
    }

    /// Measures `tree` with a cold and a warm stat cache, for a stale index or a large untracked
    /// file.
    fn measure_tree(&mut self, user: &TestUser, scenario: &str) {
        // The stat cache stores only files that are older than the file system's timestamp
        // resolution.
        std::thread::sleep(Duration::from_secs(3));
        let started = Instant::now();
        run_silently(user, BINARY, &["tree"], None);
        self.0
            .push((format!("`tree` {scenario}, first"), started.elapsed().as_secs_f64() * 1000.0));
        self.measure_command(user, BINARY, "tree", &format!("`tree` {scenario}, again"));
    }
}

fn list_hook_events() -> Vec<(&'static str, &'static str, Value)> {
    let bash = |line| json!({"tool_name": "Bash", "tool_input": {"command": line}});
    let edit = json!({"tool_name": "Edit", "tool_input": {"file_path": EDITED_FILE}});
    let reviewer = json!({"agent_id": "a", "agent_type": "harmonia:reviewer"});
    vec![
        ("SessionStart", "", json!({"source": "startup"})),
        ("UserPromptSubmit", "", json!({"prompt": "Go on."})),
        ("UserPromptExpansion", "", json!({"command_name": "harmonia:status"})),
        ("PreToolUse", ", a command", bash("cargo test 2>&1 | tail")),
        ("PreToolUse", ", `git harmonia check`", bash("git harmonia check")),
        ("PreToolUse", ", an edit", edit.clone()),
        ("PostToolUse", "", edit),
        ("SubagentStart", "", reviewer.clone()),
        ("SubagentStop", "", reviewer),
        ("Stop", "", json!({})),
        ("ConfigChange", "", json!({"file_path": ".claude/settings.json"})),
        ("SessionEnd", "", json!({})),
    ]
}

fn measure_project(size: &ProjectSize) -> Column {
    let (alice, mut column) = (large_project::create_project(size), Column::default());
    alice.write_file("../body", "One function more.\n");
    let push_without_hook = "push --dry-run --no-verify origin topic";
    for line in [
        "rev-parse HEAD",
        "status",
        "harmonia status",
        push_without_hook,
        "push --dry-run origin topic",
    ] {
        column.measure_command(
            &alice,
            "git",
            line,
            &format!("`git {}`", line.trim_suffix(" origin topic")),
        );
    }
    for (name, detail, payload) in list_hook_events() {
        column.measure_job(
            format!("{name} hook{detail}"),
            &mut create_event_job(&alice, name, payload),
        );
    }
    for line in COMMANDS {
        column.measure_command(
            &alice,
            BINARY,
            line,
            &format!("`{}`", line.trim_suffix(" -m fine")),
        );
    }
    column.measure_incremental_commands(&alice);
    column.measure_command(&alice, BINARY, "start --quick more", "`start`");

    let mut large_file = File::create(alice.dir.join("large")).unwrap();
    let mut block = vec![0; 1_000_000];
    fastrand::fill(&mut block);
    (0..500).for_each(|_| large_file.write_all(&block).unwrap());
    column.measure_tree(&alice, "with 500 MB untracked");
    alice.sh("rm large; git ls-files -z | xargs -0 touch").assert_ok();
    column.measure_tree(&alice, "with every stamp stale");
    column
}

/// Measures a branch of `task_count` unpushed tasks after a rebase, and after a squash.
fn measure_stack(task_count: usize) -> Column {
    let (alice, mut column) = (TestUser::with_default_policy(), Column::default());
    alice.git("switch -c topic").assert_ok();
    for index in 0..task_count {
        alice.commit_reviewed_file(&format!("file-{index}"));
        alice.run("done").assert_ok();
    }
    alice.git("switch main").assert_ok();
    alice.write_file("other", "").commit_all("Other").git("push --no-verify").assert_ok();
    alice.git("rebase main topic").assert_ok();
    column.measure_once(&alice, BINARY, "carry", "`carry` after a rebase".into());
    column.measure_once(&alice, BINARY, "verify", "`verify`".into());
    alice.git("reset --soft main").assert_ok();
    alice.commit_all("Squash");
    column.measure_once(&alice, BINARY, "verify", "`verify` after a squash".into());
    column.measure_once(&alice, "git", "push origin topic", "`git push` after a squash".into());
    column
}

fn print_table(headers: &[String], columns: &[Column]) {
    println!("\n| Milliseconds | {} |\n|---|{}", headers.join(" | "), "--:|".repeat(headers.len()));
    for (row_index, (label, _)) in columns[0].0.iter().enumerate() {
        let times = columns.iter().map(|column| format!("{:.1}", column.0[row_index].1));
        println!("| {label} | {} |", times.collect::<Vec<_>>().join(" | "));
    }
}

pub fn run() {
    print_table(
        &STACK_SIZES.map(|count| format!("{count} tasks")),
        &STACK_SIZES.map(measure_stack),
    );
    let columns = SIZES.each_ref().map(measure_project);
    let headers = SIZES.map(|size| {
        format!(
            "{} files, {} commits, {} tasks",
            size.file_count, size.commit_count, size.task_count
        )
    });
    print_table(&headers, &columns);
}
