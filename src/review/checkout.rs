//! The reviewer's temporary checkout, in which an edit harms nothing and voids the pass.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::evaluation::Evaluation;
use crate::gate::checkout::Checkout;
use crate::gate::progress::Observer;
use crate::git::TreeDiffEntry;
use crate::model::generated::is_cache_name;
use crate::model::host::HOSTS;
use crate::model::manifest::is_lock_file;
use crate::text;

/// A checkout of the reviewed tree, with its dependencies.
pub(super) struct ReviewCheckout {
    checkout: Checkout,
    root: PathBuf,
    /// The files that the installation of the dependencies wrote.
    setup_edits: Vec<TreeDiffEntry>,
}

impl ReviewCheckout {
    /// Checks out the revision of `evaluation`.
    pub(super) fn create(evaluation: &Evaluation<'_>, observer: Observer<'_>) -> Result<Self> {
        let mut checkout = Checkout::create_temporary(evaluation, evaluation.revision.tree)?;
        if evaluation.revision.rev.is_none() {
            checkout.prefer_linked_dependencies();
        }
        checkout.prepare(evaluation, observer)?;
        if let Some(error) = &checkout.error {
            let message = format!("cannot prepare the reviewer's checkout: {}", error.detail);
            return Err(Error::indeterminate(message).hint(error.excerpt.trim_end()));
        }
        let root = dunce::canonicalize(&checkout.root).context("resolve the checkout")?;
        Ok(Self { setup_edits: checkout.list_edits(evaluation)?, checkout, root })
    }

    /// Returns the checkout's canonical root.
    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the variables that make the project's commands load this checkout's code.
    pub(super) fn list_variables(&self) -> Vec<(OsString, OsString)> {
        let command = self.checkout.build_command("");
        command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
    }

    /// Fails if the reviewer changed, deleted or added a file.
    pub(super) fn ensure_unedited(&self, evaluation: &Evaluation<'_>) -> Result<()> {
        let mut edits = self.checkout.list_edits(evaluation)?;
        edits.retain(|edit| {
            !is_tool_output(edit)
                && !self.setup_edits.iter().any(|it| it.path == edit.path && it.new == edit.new)
        });
        if edits.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = edits.iter().map(|edit| edit.path.to_string()).collect();
        Err(Error::refused(format!(
            "the reviewer changed {} in its checkout, so its pass is void",
            text::join_truncated(&paths, 8)
        ))
        .hint("your files are unchanged; run the same command again, or with another `--agent`"))
    }
}

/// Returns whether `edit` adds a file that test runners, package managers or clients write.
fn is_tool_output(edit: &TreeDiffEntry) -> bool {
    let path = edit.path.to_string();
    let is_host_directory = |name| HOSTS.iter().any(|host| host.project_directory == name);
    edit.old.is_none()
        && (is_lock_file(&path)
            || path.split('/').any(is_cache_name)
            || path.split('/').next().is_some_and(is_host_directory))
}
