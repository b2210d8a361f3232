//! Process trees on Linux and macOS.

use bstr::ByteSlice;
use rustix::process::{Pid, Signal};

/// Whether a process can fork, and descendants can be listed.
pub(crate) const HAS_PROCESS_TREES: bool = true;

/// Returns the ID and the resident bytes of the process `root`, and of each of its descendants.
pub(crate) fn list_process_tree(root: u32) -> Vec<(u32, u64)> {
    let processes = list_processes();
    let mut tree: Vec<_> = processes.iter().filter(|[pid, ..]| *pid == u64::from(root)).collect();
    let mut index = 0;
    while let Some(&&[parent, ..]) = tree.get(index).filter(|_| tree.len() <= processes.len()) {
        tree.extend(processes.iter().filter(|process| process[1] == parent));
        index += 1;
    }
    tree.into_iter().map(|&[pid, _, kibibytes]| (pid as u32, kibibytes << 10)).collect()
}

/// Sends SIGKILL to the process `pid`.
pub(crate) fn kill_process(pid: u32) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

fn parse_number(field: &[u8]) -> Option<u64> {
    field.to_str().ok()?.parse().ok()
}

/// Returns the ID, the parent's ID and the resident kibibytes of every process.
#[cfg(target_os = "linux")]
fn list_processes() -> Vec<[u64; 3]> {
    let read_process = |entry: std::fs::DirEntry| {
        let pid = parse_number(entry.file_name().as_encoded_bytes())?;
        let status = std::fs::read(entry.path().join("status")).ok()?;
        let find_value = |key| parse_number(status.split_once_str(key)?.1.fields().next()?);
        Some([pid, find_value("\nPPid:")?, find_value("\nVmRSS:").unwrap_or(0)])
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read_process).collect()
}

#[cfg(not(target_os = "linux"))]
fn list_processes() -> Vec<[u64; 3]> {
    let output = super::new_command("ps").args(["-A", "-o", "pid=,ppid=,rss="]).output();
    let parse_line =
        |line: &[u8]| Vec::from_iter(line.fields().filter_map(parse_number)).try_into();
    output.map_or_default(|it| it.stdout.lines().filter_map(|line| parse_line(line).ok()).collect())
}
