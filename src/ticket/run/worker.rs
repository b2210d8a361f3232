//! A worker: a git-harmonia process that enforces one agent's timeout, even if the run that started
//! it is killed.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::git::{Repo, RepoPaths};
use crate::model::ids::TaskId;
use crate::process::{self, ExitReason};
use crate::project::shared_run::RunFiles;
use crate::{env, files, platform};

/// The tmux session for worker windows when this process is not already inside tmux.
pub(crate) const TMUX_SESSION: &str = "harmonia";

/// The command and settings of a worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerSpec {
    pub command: String,
    #[serde(rename = "folder")]
    pub working_directory: PathBuf,
    pub timeout: Duration,
    pub env: Vec<(OsString, OsString)>,
    #[serde(rename = "in_window")]
    pub use_tmux: bool,
}

/// The files of one worker. The worker holds a lock on the file that contains its process
/// id for as long as it runs.
pub(crate) struct WorkerFiles(PathBuf);

impl WorkerFiles {
    /// Returns the worker files of `ticket`.
    pub(crate) fn for_ticket(repo: &Repo, ticket: &TaskId) -> Self {
        Self(repo.shared_file_path(&format!("workers/{ticket}")))
    }

    /// Returns the worker files at the base `path` passed to a worker.
    pub(crate) fn from_path(path: &Path) -> Self {
        Self(path.to_owned())
    }

    fn path_with_extension(&self, extension: &str) -> PathBuf {
        self.0.with_extension(extension)
    }

    /// Returns the path of the last attempt's output.
    pub(crate) fn log_path(&self) -> PathBuf {
        self.path_with_extension("log")
    }

    /// Blocks until no worker holds the lock.
    pub(super) fn wait_for_exit(&self) -> Result<()> {
        files::open_lock_file(&self.path_with_extension("pid"))
            .and_then(|file| file.lock_shared())
            .context("wait for a worker")
    }

    /// Signals the worker, if any, to terminate its agent. The lock proves that the process id was
    /// not reused.
    pub(crate) fn terminate_worker(&self) {
        let is_locked = files::open_lock_file(&self.path_with_extension("pid"))
            .is_ok_and(|file| file.try_lock_shared().is_err());
        if let Some(pid) = self.read_pid().filter(|_| is_locked) {
            platform::terminate_process(pid);
        }
    }

    fn read_pid(&self) -> Option<u32> {
        fs::read_to_string(self.path_with_extension("pid")).ok()?.parse().ok()
    }

    /// Starts a worker and waits for it. Returns whether its agent is known to have exited with
    /// code 0.
    pub(crate) fn spawn_and_wait(
        &self,
        mut spec: WorkerSpec,
        on_output: &mut dyn FnMut(String),
    ) -> Result<bool> {
        const ACTION: &str = "start a worker";
        if spec.use_tmux {
            // A window inherits the tmux server's environment, which may be stale.
            let inherited = env::list_variables().filter(|(name, _)| {
                !["TERM", "TMUX", "TMUX_PANE"].iter().any(|excluded| name == excluded)
            });
            spec.env = inherited.chain(spec.env).collect();
        }
        fs::write(self.path_with_extension("pid"), "").context(ACTION)?;
        files::write_atomic(
            &self.path_with_extension("order"),
            serde_json::to_vec(&spec).context(ACTION)?,
        )?;
        let program = std::env::current_exe().context(ACTION)?;
        let argv = [program.into_os_string(), "run".into(), "--desk".into(), self.0.clone().into()];
        if spec.use_tmux {
            let opened = self.open_tmux_window(&argv);
            let _ = fs::remove_file(self.path_with_extension("order"));
            return opened.and_then(|()| self.wait_for_exit()).map(|()| false);
        }
        let mut command = process::new_command(&argv[0]);
        platform::set_new_process_group(
            command.args(&argv[1..]).stdout(Stdio::piped()).stderr(Stdio::null()),
        );
        let mut child = command.spawn().context(ACTION)?;
        BufReader::new(child.stdout.take().expect("stdout is piped"))
            .lines()
            .map_while(Result::ok)
            .for_each(on_output);
        child.wait().map(|status| status.success()).context(ACTION)
    }

    /// Runs `argv` in a tmux window. Returns once that worker has read its spec and acquired the
    /// lock.
    fn open_tmux_window(&self, argv: &[OsString]) -> Result<()> {
        let name = self.0.file_name().unwrap_or_default();
        let tmux = |args: &[&str]| {
            process::read_stdout(
                process::new_command("tmux").args(args).args(["-d", "-n"]).arg(name).args(argv),
                b"",
                "open a tmux window",
            )
        };
        let in_session = || tmux(&["new-window", "-t", &format!("={TMUX_SESSION}:")]);
        match env::var("TMUX") {
            Some(_) => tmux(&["new-window"]),
            // Another worker may create the session between the first two attempts.
            None => in_session()
                .or_else(|_| tmux(&["new-session", "-s", TMUX_SESSION]))
                .or_else(|_| in_session()),
        }?;
        let started = Instant::now();
        while self.read_pid().is_none() {
            if started.elapsed() > Duration::from_secs(30) {
                return Err(Error::indeterminate("the worker in the tmux window did not start"));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// The worker's entry point: reads the spec file and runs the agent. Periodically calls
    /// `on_output` with the agent's latest line. Returns whether the agent exited with code 0.
    pub(crate) fn run_worker(&self, on_output: &mut dyn FnMut(&str)) -> Result<bool> {
        const ACTION: &str = "read the worker's spec file";
        let spec = fs::read(self.path_with_extension("order")).context(ACTION)?;
        let spec: WorkerSpec = serde_json::from_slice(&spec).context(ACTION)?;
        fs::remove_file(self.path_with_extension("order")).context(ACTION)?;
        let _lock = files::acquire_lock(&self.path_with_extension("pid"))?;
        // Installs the signal handler, so that a signal terminates the agent first.
        process::is_interrupted();
        fs::write(self.path_with_extension("pid"), std::process::id().to_string())
            .context(ACTION)?;

        let script = if spec.use_tmux {
            format!("(\n{}\n) 2>&1 | tee /dev/tty", spec.command)
        } else {
            spec.command
        };
        let mut agent = process::build_shell_command(&script, &spec.working_directory);
        agent.envs(spec.env).env(crate::env::WORKER_MARKER, "run");
        let finished = process::run_supervised(agent, spec.timeout, &mut |line| {
            if !spec.use_tmux {
                on_output(line);
            }
        });
        // A detached `check` is outside the agent's process group.
        if let Some(paths) = RepoPaths::discover(&spec.working_directory) {
            RunFiles::new(&paths).cancel_detached_run();
        }
        let is_success = matches!(finished.exit_reason, ExitReason::Exited(0));
        let exit_description = match finished.exit_reason {
            ExitReason::Exited(code) => format!("exited with code {code}"),
            ExitReason::Aborted(reason) => reason,
        };
        files::write_atomic(
            &self.log_path(),
            format!("{}\n[the agent {exit_description}]\n", finished.output),
        )?;
        Ok(is_success)
    }
}
