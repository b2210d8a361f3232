//! A user's command that runs while this program does other work.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::interrupt::is_interrupted;
use super::subprocess_roles::set_run_variables;
use crate::error::{Context, Result};
use crate::platform::{self, Termination};

/// A child in its own process group. Dropping it kills the group and every descendant.
pub(crate) struct BackgroundProcess {
    child: Child,
}

impl BackgroundProcess {
    /// Spawns `command` with both of its output streams redirected to the file `log_path`.
    pub(crate) fn spawn(mut command: Command, log_path: &Path) -> Result<Self> {
        platform::set_new_process_group(&mut command);
        set_run_variables(&mut command);
        let action = format!("run {}", command.get_program().display());
        let log = File::create(log_path).context(&action)?;
        command.stdout(log.try_clone().context(&action)?).stderr(log);
        let child = command.spawn().inspect(platform::register_process_group).context(action)?;
        Ok(Self { child })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns how the child exited, or `None` while it runs.
    pub(crate) fn get_exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits until the child exits, `timeout` passes, or this program is interrupted.
    pub(crate) fn wait_for_exit(&mut self, timeout: Duration) {
        let start_time = Instant::now();
        while !self.has_exited() && start_time.elapsed() < timeout && !is_interrupted() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Kills the process `pid` and its descendants, if it is the child or a descendant of it.
    pub(crate) fn kill_subtree(&mut self, pid: u32) {
        if !self.has_exited() && platform::list_process_tree(self.id()).iter().any(|it| it.0 == pid)
        {
            for (descendant, _) in platform::list_process_tree(pid) {
                platform::kill_process(descendant);
            }
        }
    }

    /// Returns the resident memory of the child and its descendants, in bytes.
    pub(crate) fn measure_memory(&self) -> u64 {
        platform::list_process_tree(self.id()).iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        self.kill_subtree(self.id());
        platform::terminate_process_group(self.id(), Termination::Forced);
        let _ = self.child.wait();
    }
}
