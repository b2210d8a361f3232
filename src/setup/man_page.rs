//! Installs the manual page. Git handles `git harmonia --help` by running `man`, not git-harmonia.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::files;

/// Returns the parent of the `bin` directory that contains `binary`. `man` searches it whenever
/// `bin` is on `PATH`.
fn find_install_prefix(binary: &Path) -> Option<&Path> {
    binary.parent().filter(|directory| directory.ends_with("bin"))?.parent()
}

/// Returns whether `cargo install` installed `binary`.
pub(crate) fn is_from_cargo(binary: &Path) -> bool {
    find_install_prefix(binary).is_some_and(|prefix| prefix.join(".crates.toml").is_file())
}

/// Returns whether `binary` is in a Python virtual environment or a conda environment.
pub(crate) fn is_from_environment(binary: &Path) -> bool {
    find_install_prefix(binary).is_some_and(|prefix| {
        ["pyvenv.cfg", "conda-meta"].iter().any(|name| prefix.join(name).exists())
    })
}

/// Writes `page` where `man` will find it. Returns its path, or `None` if it was already up to
/// date.
pub(crate) fn install_man_page(binary: &Path, page: &[u8]) -> Result<Option<PathBuf>> {
    let prefix = find_install_prefix(binary).ok_or_else(|| {
        Error::refused(format!("{} is not in a `bin` directory, so man would not look beside it", binary.display()))
            .hint("save the output of `git harmonia man` as man1/git-harmonia.1 in a directory that `manpath` prints")
    })?;
    let directory = prefix.join("share/man/man1");
    let path = directory.join("git-harmonia.1");
    if files::read_optional(&path)?.as_deref() == Some(page) {
        return Ok(None);
    }
    let result = fs::create_dir_all(&directory).and_then(|()| fs::write(&path, page));
    result.context(format_args!("write {}", path.display()))?;
    Ok(Some(path))
}
