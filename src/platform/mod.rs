//! Operating-system-specific code. `unix.rs` and `windows.rs` export the same names, as do
//! the other pairs of files.

#[cfg_attr(unix, path = "unix_jobs.rs")]
#[cfg_attr(windows, path = "windows_jobs.rs")]
mod jobs;
#[cfg_attr(unix, path = "unix_processes.rs")]
#[cfg_attr(windows, path = "windows_processes.rs")]
mod processes;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(any(windows, test))]
mod windows_syntax;

use std::ffi::OsStr;
use std::process::{Command, Stdio};

pub(crate) use jobs::*;
pub(crate) use processes::*;
pub(crate) use system::*;

/// A file timestamp: seconds and nanoseconds, truncated to the 32 bits that git's index stores.
pub(crate) type FileTime = (u32, u32);

/// The stat data that git's index stores to detect that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileStat {
    /// The modification time (mtime), which a program can set.
    pub modified: FileTime,
    /// The status change time (ctime), which no program can set.
    pub changed: FileTime,
    /// The inode number.
    pub inode: u32,
    /// The size in bytes.
    pub size: u32,
}

/// How to terminate a process group.
#[derive(Clone, Copy)]
pub(crate) enum Termination {
    /// Allows the processes to clean up.
    Graceful,
    /// Kills the processes immediately.
    Forced,
}

/// Creates a command for `program` with a null standard input.
#[expect(
    clippy::disallowed_methods,
    reason = "this is the only permitted caller of `Command::new`"
)]
pub(crate) fn new_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command
}
