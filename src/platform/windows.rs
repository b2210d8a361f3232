//! Windows, with Git for Windows and its bundled `sh`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read, Write};
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use win32job::{ExtendedLimitInfo, Job};

use super::windows_syntax::{quote_msys_argument, strip_slash_before_drive};
use super::{FileStat, FileTime, Termination, new_command};
use crate::error::{Error, Result};

/// Whether every agent host runs hook commands in a POSIX shell.
pub(crate) const HOSTS_RUN_HOOKS_IN_SH: bool = false;

/// Adds `script` to the arguments of `shell`, which runs `sh`.
pub(crate) fn add_script_argument(shell: &mut Command, script: &str) {
    shell.raw_arg(quote_msys_argument(script));
}

/// Converts `path`, which may be the path of a file URI, to a file system path.
pub(crate) fn convert_uri_path(path: &str) -> PathBuf {
    strip_slash_before_drive(path).into()
}

impl FileStat {
    /// Extracts the stat data from `metadata`. Git for Windows stores the creation time as
    /// `changed`, and no inode.
    pub(crate) fn from_metadata(metadata: &Metadata) -> Self {
        let time = |time: io::Result<SystemTime>| {
            let since_epoch = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            since_epoch.map_or((0, 0), |since_epoch| {
                (since_epoch.as_secs() as u32, since_epoch.subsec_nanos())
            })
        };
        let (modified, changed) = (time(metadata.modified()), time(metadata.created()));
        Self { modified, changed, inode: 0, size: metadata.len() as u32 }
    }

    /// Returns the best available time of the file's last change: the later of its modification and
    /// creation times.
    pub(crate) fn last_change_time(&self) -> FileTime {
        self.modified.max(self.changed)
    }
}

/// Returns `false`: on Windows, only git's index records the executable bit.
pub(crate) fn is_executable(_metadata: &Metadata) -> bool {
    false
}

/// Returns whether `path` is a file that the current user can execute.
pub(crate) fn can_execute(path: &Path) -> bool {
    path.is_file()
}

/// Returns `false`, since Windows has no device files.
pub(crate) fn is_character_device(_metadata: &Metadata) -> bool {
    false
}

/// Returns `false`, since no sandbox on Windows uses read-only mounts.
pub(crate) fn is_mounted_read_only(_path: &Path) -> bool {
    false
}

/// Returns no path, since Windows has no tmpfs.
pub(crate) fn list_tmpfs_mount_points() -> Vec<PathBuf> {
    Vec::new()
}

/// A no-op, since Windows has no permission bits.
pub(crate) fn set_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// Creates the symlink `link` to `target`, which is relative to the link's directory. Without the
/// privilege to create symlinks, a file is hard-linked and a directory is skipped.
pub(crate) fn create_link(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let resolved_target = link.as_ref().with_file_name("").join(&target);
    if resolved_target.is_dir() {
        let _ = std::os::windows::fs::symlink_dir(target, link);
        return Ok(());
    }
    std::os::windows::fs::symlink_file(target, &link)
        .or_else(|_| fs::hard_link(resolved_target, link))
}

/// Fills `bytes` from `file` at `offset`. Threads may share `file`.
pub(crate) fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let is_complete = file.seek_read(bytes, offset)? == bytes.len();
    if is_complete { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// The job objects by group leader ID. Dropping a job terminates every process in it.
static JOBS: Mutex<BTreeMap<u32, Job>> = Mutex::new(BTreeMap::new());

/// Makes `command` the leader of a new process group, so that its descendants can be terminated
/// with it.
pub(crate) fn set_new_process_group(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Completes `set_new_process_group` by assigning the spawned `leader` to a job object.
pub(crate) fn register_process_group(leader: &Child) {
    if let Ok(job) = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())
        && job.assign_process(leader.as_raw_handle() as isize).is_ok()
    {
        JOBS.lock().unwrap_or_else(PoisonError::into_inner).insert(leader.id(), job);
    }
}

/// Terminates the process group of `leader`. Windows has no graceful termination, so it is always
/// forced.
pub(crate) fn terminate_process_group(leader: u32, _termination: Termination) {
    JOBS.lock().unwrap_or_else(PoisonError::into_inner).remove(&leader);
}

/// Kills the child process with ID `child`, and its descendants.
pub(crate) fn terminate_process(child: u32) {
    let _ = new_command("taskkill").args(["/T", "/F", "/PID", &child.to_string()]).output();
}

/// The signals that are handled as an interrupt.
pub(crate) const INTERRUPT_SIGNALS: &[i32] =
    &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

/// The console, which has separate input and output handles.
pub(crate) struct Terminal {
    input: File,
    output: File,
}

/// Opens the console, regardless of standard input. GUI programs give git an invisible console, so
/// this returns `None` unless standard error is a terminal.
pub(crate) fn open_terminal() -> Option<Terminal> {
    let open = |name| File::options().read(true).write(true).open(name).ok();
    io::stderr()
        .is_terminal()
        .then_some(Terminal { input: open("CONIN$")?, output: open("CONOUT$")? })
}

impl Read for Terminal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer)
    }
}

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the command lines of the ancestor processes, starting with the parent.
pub(crate) fn list_ancestor_command_lines() -> impl Iterator<Item = Vec<String>> {
    // Process IDs are reused, so the parent chain can contain a cycle. The depth is therefore
    // limited.
    let script = format!(
        "$all = @{{}}; Get-CimInstance Win32_Process | % {{ $all[[int]$_.ProcessId] = $_ }}; $p = $all[{}]; \
         1..16 | % {{ if ($p) {{ $p = $all[[int]$p.ParentProcessId]; $p.CommandLine }} }}",
        std::process::id()
    );
    let output = new_command("powershell").args(["-NoProfile", "-Command", &script]).output();
    let lines =
        String::from_utf8_lossy(&output.map_or_default(|output| output.stdout)).replace('\\', "/");
    lines.lines().filter_map(shlex::split).collect::<Vec<_>>().into_iter()
}

/// Whether a `FileStat` has a change time that no program can set.
pub(crate) const HAS_CHANGE_TIME: bool = false;

/// Returns whether a directory's stat data always changes when an entry is added or removed.
pub(crate) fn has_reliable_directory_stat(_root: &std::path::Path) -> bool {
    false
}

/// Always fails, since pseudo-terminals are not supported on Windows.
pub(crate) fn run_in_pty(
    _: &str,
    _: &Path,
    _: &[(&str, OsString)],
) -> Result<(ExitStatus, Vec<u8>)> {
    Err(Error::refused("the demo needs a Unix terminal").hint("run it in WSL"))
}

/// Always returns `None`, since Windows has no equivalent of `fstatat`.
pub(crate) fn stat_file_at(_directory: &File, _name: &[u8]) -> Option<(FileStat, bool)> {
    None
}

/// Always fails, since `stat_file_at` is not supported on Windows.
pub(crate) fn open_directory(_path: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Returns no environment: Windows does not expose those of other processes.
pub(crate) fn list_ancestor_environments(
    _directory: &Path,
) -> Vec<Vec<(std::ffi::OsString, std::ffi::OsString)>> {
    Vec::new()
}
