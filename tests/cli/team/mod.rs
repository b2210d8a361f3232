//! Tests for verifying evidence elsewhere: in teammates' clones, in CI and on the server.

mod caches;
mod carry;
mod ci;
mod cloud;
mod corruption;
mod doctor;
mod format;
mod history;
mod long_stacks;
mod pruning;
mod report;
mod secret_scan;
mod server;
mod sharing;
mod signing;
mod simulation;

use crate::sandbox::TestUser;

const NOTES_REF: &str = "refs/notes/harmonia";

impl TestUser {
    fn rev_parse(&self, rev: &str) -> String {
        self.git(&format!("rev-parse {rev}")).trimmed_stdout()
    }

    /// Pushes a commit that writes `content` to `path` to the remote's `main`, from a clone without
    /// hooks, and fetches it.
    pub fn push_upstream_commit(&self, path: &str, content: &str) {
        let upstream_user = self.in_directory("../upstream");
        if !upstream_user.dir.exists() {
            self.clone_remote("upstream", "");
        }
        upstream_user.git("pull --ff-only").assert_ok();
        upstream_user.write_file(path, content).commit_all("Upstream").git("push").assert_ok();
        self.git("fetch").assert_ok();
    }

    /// Commits `content` at `path` on the trunk, and fast-forwards this clone to it.
    fn add_file_to_trunk(&self, path: &str, content: &str) -> &Self {
        self.push_upstream_commit(path, content);
        self.git("merge --ff-only origin/main").assert_ok();
        self
    }

    pub fn create_branch(&self, name: &str) -> &Self {
        self.git(&format!("switch -c {name}")).assert_ok();
        self
    }

    /// Pushes the checked-out branch, running the pre-push hook.
    #[track_caller]
    pub fn push_branch(&self) -> &Self {
        self.git("push -u origin HEAD").assert_ok();
        self
    }

    /// Returns the lines of the note on the tree of `rev`, as `git notes` shows them.
    fn read_note(&self, rev: &str) -> Vec<String> {
        let note = self.git(&format!("notes --ref harmonia show {rev}^{{tree}}")).trimmed_stdout();
        note.lines().map(str::to_owned).collect()
    }

    fn write_note(&self, rev: &str, lines: &[String]) {
        self.run_git_with_stdin(
            &format!("notes --ref harmonia add -f -F - {rev}^{{tree}}"),
            &lines.join("\n"),
        );
    }

    fn run_git_with_stdin(&self, line: &str, input: &str) -> String {
        self.run_program("git", &line.split(' ').collect::<Vec<_>>(), input.as_bytes())
            .trimmed_stdout()
    }

    /// Runs `verify` on the remote's `branch` in a fresh clone.
    fn verify_in_fresh_clone(&self, branch: &str) -> crate::sandbox::CommandOutput {
        let _ = std::fs::remove_dir_all(self.dir.join("../fresh"));
        self.clone_remote("fresh", "").run(&format!("verify origin/{branch}"))
    }
}
