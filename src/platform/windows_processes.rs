//! Process trees on Windows, where a job object terminates a command's descendants.

/// Whether a process can fork, and descendants can be listed.
pub(crate) const HAS_PROCESS_TREES: bool = false;

/// Returns no process.
pub(crate) fn list_process_tree(_root: u32) -> Vec<(u32, u64)> {
    Vec::new()
}

/// Kills the process `pid`.
pub(crate) fn kill_process(pid: u32) {
    super::system::terminate_process(pid);
}
