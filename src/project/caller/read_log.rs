//! For each agent, a local log of the patches that `brief` and `diff` gave it, by content digest.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::{files, text};

/// The reader of commands that a hook attributed to any agent other than a reviewer.
pub(super) const AUTHOR_READER: &str = "author";
/// The reader of commands that no hook saw.
pub(super) const UNOBSERVED_READER: &str = "unobserved";

const LOGS_DIRECTORY: &str = "harmonia/reads";
/// The idle time after which a log is deleted.
const LOG_TTL: Duration = Duration::from_hours(24);
/// The size after which a log starts over.
const MAX_LOG_BYTES: u64 = 8 << 20;

/// The output of one command.
#[derive(Serialize, Deserialize)]
pub(super) struct ReadEntry {
    /// Identifies the tool call. A host truncates the combined output of its commands.
    pub tool_call: u64,
    /// The result of `measure_output`.
    pub size: usize,
    /// The keys of the patches in the output.
    pub keys: Vec<String>,
}

fn get_log_path(common_dir: &Path, reader: &str) -> PathBuf {
    common_dir.join(LOGS_DIRECTORY).join(&text::sha256_hex(reader)[..32])
}

/// Appends `entry` to the log of `reader`, and deletes expired logs.
pub(super) fn append_entry(common_dir: &Path, reader: &str, entry: &ReadEntry) -> Result<()> {
    const ACTION: &str = "write the read log";
    let directory = common_dir.join(LOGS_DIRECTORY);
    let is_expired = |path: &PathBuf| {
        files::is_older_than(path, LOG_TTL)
            || fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES)
    };
    for path in files::list_directory(&directory).into_iter().filter(is_expired) {
        let _ = fs::remove_file(path);
    }
    fs::create_dir_all(directory).context(ACTION)?;
    let line = serde_json::to_string(entry).context(ACTION)? + "\n";
    let file = fs::File::options().append(true).create(true).open(get_log_path(common_dir, reader));
    file.and_then(|mut file| file.write_all(line.as_bytes())).context(ACTION)
}

/// Returns the keys in the logs of `readers`, except those of tool calls larger than `limit`.
pub(super) fn load_keys(
    common_dir: &Path,
    readers: &[String],
    limit: usize,
) -> Result<HashSet<String>> {
    let mut entries = Vec::<ReadEntry>::new();
    for reader in readers {
        let log = files::read_optional(&get_log_path(common_dir, reader))?.unwrap_or_default();
        entries.extend(log.lines().filter_map(|line| serde_json::from_slice(line).ok()));
    }
    let mut sizes = HashMap::<u64, usize>::new();
    for entry in &entries {
        *sizes.entry(entry.tool_call).or_default() += entry.size;
    }
    entries.retain(|entry| sizes[&entry.tool_call] <= limit);
    Ok(entries.into_iter().flat_map(|entry| entry.keys).collect())
}

/// Forgets the commands that no hook saw. A reviewer that starts now has run none of them.
pub(crate) fn clear_unobserved_reads(common_dir: &Path) {
    let _ = fs::remove_file(get_log_path(common_dir, UNOBSERVED_READER));
}
