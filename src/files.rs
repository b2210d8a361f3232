//! File utilities: size-limited reads, atomic writes, and locks that are released on process exit.

pub(crate) mod cache;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::text;

/// The default size limit, in bytes, for reading a whole file.
pub(crate) const MAX_FILE_SIZE: u64 = 64 << 20;

/// Reads the file at `path`, or returns `None` if it does not exist. Fails above `MAX_FILE_SIZE`.
pub(crate) fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match read_prefix(path, MAX_FILE_SIZE + 1)? {
        Some(bytes) if bytes.len() as u64 > MAX_FILE_SIZE => {
            Err(size_limit_error(path.display(), MAX_FILE_SIZE))
        }
        bytes => Ok(bytes),
    }
}

/// Like `read_optional`, but reads at most the first `length` bytes.
pub(crate) fn read_prefix(path: &Path, length: u64) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(|_| Some(bytes)).context(format_args!("read {}", path.display())),
    }
}

/// Returns the sorted paths in `directory`, or none if it cannot be read.
pub(crate) fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the error for `subject` exceeding `limit` bytes.
pub(crate) fn size_limit_error(subject: impl Display, limit: u64) -> Error {
    Error::indeterminate(format!("{subject} is over the limit of {}", text::format_size(limit)))
}

/// Returns the modification time of `path`, or `None` if it is unavailable.
pub(crate) fn read_modified_time(path: &Path) -> Option<std::time::SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Returns whether `path` exists and was last modified more than `age` ago.
pub(crate) fn is_older_than(path: &Path, age: std::time::Duration) -> bool {
    read_modified_time(path).is_some_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// Reads and decodes at most `limit` bytes of text from `source`. `subject` names the input in
/// errors.
pub(crate) fn read_text(source: impl Read, subject: &str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .context(format_args!("read {subject}"))?;
    if bytes.len() > limit {
        let limit = text::format_size(limit as u64);
        return Err(Error::refused(format!("{subject} is over the limit of {limit}")));
    }
    let text = text::decode(&bytes);
    Ok(text
        .ok_or_else(|| {
            Error::refused(format!("{subject} is not UTF-8 text")).hint("save it as UTF-8")
        })?
        .into_owned())
}

fn write_temp_file(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Atomically writes an internal file that only its owner can read.
pub(crate) fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let try_write = || Ok::<_, io::Error>(write_temp_file(path, bytes.as_ref())?.persist(path)?);
    try_write().map(drop).context(format_args!("write {}", path.display()))
}

/// Atomically replaces a user's file, preserving its permissions. If `path` is a symlink, its
/// target is replaced.
pub(crate) fn replace_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let try_replace = || {
        let resolved_path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let file = write_temp_file(&resolved_path, bytes.as_ref())?;
        match resolved_path.metadata() {
            Ok(metadata) => file.as_file().set_permissions(metadata.permissions())?,
            Err(_) => crate::platform::set_mode(file.as_file(), 0o644)?,
        }
        Ok::<_, io::Error>(file.persist(resolved_path)?)
    };
    try_replace().map(drop).context(format_args!("write {}", path.display()))
}

/// Like `write_atomic`, for a write-once file: syncs it to disk, and leaves an existing file
/// unchanged.
pub(crate) fn create_if_absent(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let try_create = || {
        let file = write_temp_file(path, bytes.as_ref())?;
        file.as_file().sync_all()?;
        Ok::<_, io::Error>(file.persist_noclobber(path)?)
    };
    match try_create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result.map(drop).context(format_args!("write {}", path.display())),
    }
}

/// Appends `lines` to a user's file, creating it if necessary.
pub(crate) fn append_lines(path: &Path, lines: impl AsRef<[u8]>) -> Result<()> {
    let lacks_final_newline = read_optional(path)?
        .is_some_and(|content| content.last().is_some_and(|&last| last != b'\n'));
    let try_append = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.write_all(
            &[if lacks_final_newline { &b"\n"[..] } else { b"" }, lines.as_ref()].concat(),
        )
    };
    try_append().context(format_args!("write {}", path.display()))
}

/// Reads a JSON cache file. Returns the default value if it is missing or corrupt.
pub(crate) fn read_cache<T: DeserializeOwned + Default>(path: &Path) -> T {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Writes a JSON cache file. Errors are ignored, since they only cause a later cache miss.
pub(crate) fn write_cache(path: &Path, value: &impl Serialize) {
    if let Ok(json) = serde_json::to_vec(value) {
        let _ = write_atomic(path, json);
    }
}

/// Opens or creates the lock file at `path`, without acquiring the lock.
pub(crate) fn open_lock_file(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    File::options().create(true).read(true).append(true).open(path)
}

/// Blocks until it acquires an exclusive lock on `path`. The lock is released when the file is
/// dropped or the process exits.
pub(crate) fn acquire_lock(path: &Path) -> Result<File> {
    let locked = open_lock_file(path).and_then(|file| file.lock().map(|()| file));
    locked.context(format_args!("lock {}", path.display()))
}
