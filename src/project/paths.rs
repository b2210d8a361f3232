//! Resolves the paths that users type.

use std::path::{Component, Path, PathBuf};

use super::Project;
use super::caller::review_session::ReviewSession;
use crate::error::{Context, Error, Result};
use crate::text;

impl Project {
    /// Converts `input` from relative to the working directory to relative to the repository root,
    /// which itself is `.`. The checkout of the reviewer that `review` started is a root too.
    pub(crate) fn resolve_path(&self, input: &str) -> Result<String> {
        let root = self.repo.root()?;
        let current_directory = std::env::current_dir().context("find the working directory")?;
        let mut path = PathBuf::new();
        for component in current_directory.join(input).components() {
            if component == Component::ParentDir {
                path.pop();
            } else {
                path.push(component);
            }
        }
        // The path to the repository may contain a symlink.
        let find_ancestor = |directory: &Path| {
            let is_directory = |ancestor: &&Path| {
                *ancestor == directory
                    || dunce::canonicalize(ancestor).is_ok_and(|canonical| canonical == directory)
            };
            path.ancestors().filter(is_directory).last()
        };
        let root_ancestor = ReviewSession::find_active()
            .and_then(|session| find_ancestor(&session.spec.checkout))
            .or_else(|| find_ancestor(root))
            .filter(|_| !input.is_empty());
        let relative_path = root_ancestor.and_then(|ancestor| path.strip_prefix(ancestor).ok());
        let relative_path = relative_path.ok_or_else(|| {
            Error::usage(format!("`{}` is not a path in the repository", text::escape_line(input)))
        })?;
        let names: Vec<_> = relative_path.iter().map(|name| name.to_string_lossy()).collect();
        Ok(if names.is_empty() { ".".into() } else { names.join("/") })
    }
}
