//! Keeps the links through which hooks reach an executable that pip or npm installed.
//!
//! Such an executable is often not on a hook's `PATH`, or is there only as npm's Node.js launcher,
//! and it moves with its environment. `hooks/hooks.json` and `git-hooks/pre-push` search both links.

use std::fs;
use std::path::{Path, PathBuf};

use super::man_page::{is_from_cargo, is_from_environment};
use crate::{env, platform};

/// The path of a link, relative to `HARMONIA_HOME` or to a clone's `harmonia-hooks` directory.
const LINK_PATH: &str = "bin/git-harmonia";

/// Returns whether `binary` belongs to an npm package, a virtual environment or a conda environment.
fn is_from_package(binary: &Path) -> bool {
    binary.iter().any(|name| name == "node_modules") || is_from_environment(binary)
}

/// Returns a path of `binary` that remains valid after an upgrade. pnpm has the version in the real
/// path, and a link to the current version's directory.
fn find_stable_path(binary: &Path) -> PathBuf {
    let find_pnpm_path = || {
        let modules = binary.ancestors().find(|path| path.ends_with(".pnpm"))?.parent()?;
        let package = binary.parent()?.parent()?.file_name()?;
        let path = modules.join("git-harmonia/..").join(package).join(LINK_PATH);
        dunce::canonicalize(&path).is_ok_and(|target| target == binary).then_some(path)
    };
    find_pnpm_path().unwrap_or_else(|| binary.to_owned())
}

/// Atomically points `link` at `target`. Returns whether it does so afterwards.
fn replace_link(link: &Path, target: &Path) -> bool {
    let points_at_target = || fs::read_link(link).is_ok_and(|current| current == target);
    if !points_at_target() {
        let directory = link.with_file_name("");
        let _ = fs::create_dir_all(&directory).and_then(|()| {
            let temp_link = tempfile::Builder::new()
                .make_in(&directory, |path| platform::create_link(target, path))?;
            Ok(temp_link.persist(link)?)
        });
    }
    points_at_target()
}

/// Makes the user's hooks run `binary`, the installation that ran last. Returns the link to it, or
/// `None` if it needs none or none can be written.
pub(crate) fn update_user_link(binary: &Path) -> Option<PathBuf> {
    let link = env::find_harmonia_home().ok()?.join(LINK_PATH);
    if is_from_package(binary) {
        return replace_link(&link, &find_stable_path(binary)).then_some(link);
    }
    if is_from_cargo(binary) {
        let _ = fs::remove_file(link);
    }
    None
}

/// Makes a clone's hooks prefer `binary` if a package manager installed it in the main worktree.
/// The link is relative, so it survives a move of the project.
pub(super) fn update_clone_link(hooks_directory: &Path, binary: &Path) {
    let link = hooks_directory.join(LINK_PATH);
    let stable_path = find_stable_path(binary);
    let relative_path = hooks_directory
        .parent()
        .filter(|common_dir| common_dir.ends_with(".git") && is_from_package(binary))
        .and_then(|common_dir| dunce::canonicalize(common_dir.parent()?).ok())
        .and_then(|work_tree| stable_path.strip_prefix(work_tree).ok());
    match relative_path {
        Some(path) => _ = replace_link(&link, &Path::new("../../..").join(path)),
        None => _ = fs::remove_file(link),
    }
}
