//! Linux and macOS.

use std::ffi::OsString;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal};

use super::{FileStat, FileTime, Termination};
use crate::error::{Context, Result};

/// Whether every agent host runs hook commands in a POSIX shell.
pub(crate) const HOSTS_RUN_HOOKS_IN_SH: bool = true;

/// Adds `script` to the arguments of `shell`, which runs `sh`.
pub(crate) fn add_script_argument(shell: &mut Command, script: &str) {
    shell.arg(script);
}

/// Converts `path`, which may be the path of a file URI, to a file system path.
pub(crate) fn convert_uri_path(path: &str) -> PathBuf {
    path.into()
}

impl FileStat {
    /// Extracts the stat data from `metadata`.
    pub(crate) fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            modified: (metadata.mtime() as u32, metadata.mtime_nsec() as u32),
            changed: (metadata.ctime() as u32, metadata.ctime_nsec() as u32),
            inode: metadata.ino() as u32,
            size: metadata.len() as u32,
        }
    }

    /// Returns the best available time of the file's last change: its ctime.
    pub(crate) fn last_change_time(&self) -> FileTime {
        self.changed
    }
}

/// Returns whether git considers a file with `metadata` executable.
pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// Returns whether `path` is a file that the current user can execute.
pub(crate) fn can_execute(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Returns whether `metadata` describes a character device, such as `/dev/null`.
pub(crate) fn is_character_device(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device()
}

/// Returns whether `path` exists on a read-only mount.
pub(crate) fn is_mounted_read_only(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK) == Err(rustix::io::Errno::ROFS)
}

/// Returns the mount points of all tmpfs file systems. Only Linux reports any.
pub(crate) fn list_tmpfs_mount_points() -> Vec<PathBuf> {
    const ESCAPES: [(&str, &str); 4] =
        [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    let parse_mount_point = |line: &[u8]| {
        let mut fields = line.split_str(" ").skip(1);
        let escaped = fields.next().filter(|_| fields.next() == Some(b"tmpfs"))?.to_vec();
        let path = ESCAPES.iter().fold(escaped, |path, (escape, text)| path.replace(escape, text));
        Some(path.to_path_lossy().into_owned())
    };
    mounts.lines().filter_map(parse_mount_point).collect()
}

/// Sets a file's permission bits.
pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Creates the symlink `link` to `target`, which is relative to the link's directory.
pub(crate) fn create_link(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Fills `bytes` from `file` at `offset`. Threads may share `file`.
pub(crate) fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

/// Makes `command` the leader of a new process group, so that its descendants can be terminated
/// with it.
pub(crate) fn set_new_process_group(command: &mut Command) {
    command.process_group(0);
}

/// Completes `set_new_process_group` after the command has been spawned. A no-op on Unix.
pub(crate) fn register_process_group(_leader: &Child) {}

/// Terminates the process group of `leader`. A group that no longer exists is ignored.
pub(crate) fn terminate_process_group(leader: u32, termination: Termination) {
    let signal = match termination {
        Termination::Graceful => Signal::TERM,
        Termination::Forced => Signal::KILL,
    };
    if let Some(leader) = Pid::from_raw(leader as i32) {
        let _ = rustix::process::kill_process_group(leader, signal);
    }
}

/// The signals that are handled as an interrupt.
pub(crate) const INTERRUPT_SIGNALS: &[i32] =
    &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM, signal_hook::consts::SIGHUP];

/// Opens the controlling terminal, regardless of redirections. Returns `None` if there is none or
/// this process is in the background.
pub(crate) fn open_terminal() -> Option<File> {
    let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
    (rustix::termios::tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp()).then_some(terminal)
}

/// Returns the command lines of the ancestor processes, starting with the parent.
pub(crate) fn list_ancestor_command_lines() -> impl Iterator<Item = Vec<String>> {
    let mut next_pid = std::os::unix::process::parent_id();
    std::iter::from_fn(move || {
        let (parent_pid, arguments) = read_process_info(next_pid)?;
        next_pid = parent_pid;
        Some(arguments)
    })
}

/// Returns the initial environments of the ancestor processes whose working directory is in
/// `directory`. Only Linux reports any.
pub(crate) fn list_ancestor_environments(directory: &Path) -> Vec<Vec<(OsString, OsString)>> {
    let parent_pid = cfg!(target_os = "linux").then(std::os::unix::process::parent_id);
    let pids = std::iter::successors(parent_pid, |&pid| Some(read_process_info(pid)?.0));
    let parse_variable = |entry: &[u8]| {
        let (name, value) = entry.split_once_str("=")?;
        Some((name.to_os_str_lossy().into_owned(), value.to_os_str_lossy().into_owned()))
    };
    let read_environment = |pid| {
        let cwd = std::fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
        cwd.starts_with(directory).then_some(())?;
        let entries = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
        Some(entries.split_str("\0").filter_map(parse_variable).collect())
    };
    pids.filter_map(read_environment).collect()
}

#[cfg(target_os = "linux")]
fn read_process_info(pid: u32) -> Option<(u32, Vec<String>)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The executable name comes first, in parentheses, and may contain any character.
    let parent_pid = stat.rsplit_once_str(")")?.1.fields().nth(1)?.to_str().ok()?.parse().ok()?;
    let command_line = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some((
        parent_pid,
        command_line.split_str("\0").map(|argument| argument.to_str_lossy().into_owned()).collect(),
    ))
}

#[cfg(not(target_os = "linux"))]
fn read_process_info(pid: u32) -> Option<(u32, Vec<String>)> {
    let mut ps = super::new_command("ps");
    let output = ps.args(["-ww", "-o", "ppid=,command=", "-p", &pid.to_string()]).output().ok()?;
    let mut arguments = output.stdout.fields().map(|argument| argument.to_str_lossy().into_owned());
    Some((arguments.next()?.parse().ok()?, arguments.collect()))
}

/// Sends SIGTERM to the child process with ID `child`.
pub(crate) fn terminate_process(child: u32) {
    if let Some(child) = Pid::from_raw(child as i32) {
        let _ = rustix::process::kill_process(child, Signal::TERM);
    }
}

/// Whether a `FileStat` has a change time that no program can set.
pub(crate) const HAS_CHANGE_TIME: bool = true;

/// Returns whether the file system of `root` always updates a directory's stat data when an entry
/// is added or removed. Network and virtual file systems may not.
#[allow(clippy::unnecessary_cast, reason = "the field's type differs between systems")]
pub(crate) fn has_reliable_directory_stat(root: &Path) -> bool {
    // The magic numbers of ext4, XFS, Btrfs and tmpfs.
    const RELIABLE_FILE_SYSTEMS: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994];
    cfg!(target_os = "linux")
        && rustix::fs::statfs(root)
            .is_ok_and(|file_system| RELIABLE_FILE_SYSTEMS.contains(&(file_system.f_type as u32)))
}

/// Runs `script` in `directory` on a new pseudo-terminal, with exactly the environment `env`, and
/// answers `y` to each y/N prompt. Returns the exit status and the terminal output.
pub(crate) fn run_in_pty(
    script: &str,
    directory: &Path,
    env: &[(&str, OsString)],
) -> Result<(ExitStatus, Vec<u8>)> {
    use pty_process::blocking::{Command, open};

    let (mut terminal, child_pty) = open().context("open a terminal")?;
    let shell = Command::new("sh").args(["-c", script]).current_dir(directory);
    let shell = shell.env_clear().envs(env.iter().cloned());
    let mut child = shell.spawn(child_pty).context("run sh")?;
    let (mut output, mut chunk) = (Vec::new(), [0; 4096]);
    // Reading from a closed pseudo-terminal returns an error instead of EOF.
    while let Ok(length @ 1..) = terminal.read(&mut chunk) {
        output.extend(&chunk[..length]);
        if output.ends_with(b"[y/N] ") {
            terminal.write_all(b"y\n").context("answer at the terminal")?;
        }
    }
    Ok((child.wait().context("wait for sh")?, output))
}

/// Returns the stat data of the regular file `name` in the open `directory`, and whether it is
/// executable. Avoids resolving the full path.
#[allow(clippy::unnecessary_cast, reason = "the widths differ between systems")]
pub(crate) fn stat_file_at(directory: &File, name: &[u8]) -> Option<(FileStat, bool)> {
    use rustix::fs::{AtFlags, FileType};
    let stat = rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let file_stat = FileStat {
        modified: (stat.st_mtime as u32, stat.st_mtime_nsec as u32),
        changed: (stat.st_ctime as u32, stat.st_ctime_nsec as u32),
        inode: stat.st_ino as u32,
        size: stat.st_size as u32,
    };
    FileType::from_raw_mode(stat.st_mode)
        .is_file()
        .then_some((file_stat, stat.st_mode & 0o100 != 0))
}

/// Opens the directory at `path` for `stat_file_at`. Any other file type, such as a FIFO, is an
/// error.
pub(crate) fn open_directory(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    Ok(rustix::fs::open(
        path,
        OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )?
    .into())
}
