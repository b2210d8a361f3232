//! The user's consent to run specific commands in one repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::error::{Context, Result};
use crate::model::evidence::Witness;
use crate::platform::FileStat;
use crate::{env, files, text};

/// The file in the common git directory that contains the clone's random id.
const CLONE_ID_FILE: &str = "harmonia-id";

/// The commands that the user has approved. They are stored outside the repository that defines
/// them.
pub(crate) struct Consent {
    clone_id_path: PathBuf,
    /// The directory that contains a consent file for each clone.
    directory: PathBuf,
    /// The witness of each approval, keyed by the SHA-256 of the command.
    approved: BTreeMap<String, Witness>,
}

impl Consent {
    /// Loads the consent for the repository whose common git directory is `common_dir`.
    pub(crate) fn load(common_dir: &Path) -> Result<Self> {
        Ok(Self::load_from(common_dir, env::find_harmonia_home()?.join("consent")))
    }

    fn load_from(common_dir: &Path, directory: PathBuf) -> Self {
        let clone_id_path = common_dir.join(CLONE_ID_FILE);
        let mut consent = Self { clone_id_path, directory, approved: BTreeMap::new() };
        // A missing or corrupt file is treated as no consent, so the user is prompted again.
        consent.approved = consent.compute_path().map_or_default(|path| files::read_cache(&path));
        consent
    }

    /// Returns the path of the clone's consent file. It depends on the content, the inode and the
    /// creation time of `CLONE_ID_FILE`: a rename preserves all three, and a copy only the first.
    fn compute_path(&self) -> Result<PathBuf> {
        let action = format!("read {}", self.clone_id_path.display());
        let metadata = self.clone_id_path.symlink_metadata().context(&action)?;
        let clone_id = files::read_prefix(&self.clone_id_path, 64)?.unwrap_or_default();
        let creation_time =
            metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let identity = format!(
            "{} {} {}",
            text::sha256_hex(clone_id),
            FileStat::from_metadata(&metadata).inode,
            creation_time.unwrap_or_default().as_nanos()
        );
        Ok(self.directory.join(text::sha256_hex(identity)))
    }

    /// Returns whether exactly `command` is approved.
    pub(crate) fn is_approved(&self, command: &str) -> bool {
        self.approved.contains_key(&text::sha256_hex(command))
    }

    /// Approves `commands` with `witness` in memory.
    pub(crate) fn add_unsaved<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a str>,
        witness: &Witness,
    ) {
        self.approved.extend(
            commands.into_iter().map(|command| (text::sha256_hex(command), witness.clone())),
        );
    }

    /// Approves `commands` with `witness`, and saves the consent file.
    pub(crate) fn approve_commands<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a str>,
        witness: &Witness,
    ) -> Result<()> {
        let _lock = files::acquire_lock(&self.directory.join("write.lock"))?;
        // An id without consent may have come with a copy of the repository, so it is not reused.
        if !self.compute_path().is_ok_and(|path| path.exists()) {
            files::write_atomic(&self.clone_id_path, format!("{:032x}\n", fastrand::u128(..)))?;
        }
        let path = self.compute_path()?;
        self.approved = files::read_cache(&path);
        self.add_unsaved(commands, witness);
        files::write_atomic(
            &path,
            serde_json::to_vec_pretty(&self.approved).context("record consent")?,
        )
    }
}

/// Returns a digest of `commands` that is independent of order and duplicates.
pub(crate) fn compute_digest<'a>(commands: impl IntoIterator<Item = &'a str>) -> String {
    let command_digests: BTreeSet<_> = commands.into_iter().map(text::sha256_hex).collect();
    text::sha256_hex(command_digests.into_iter().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consent_matches_exact_commands_and_preserves_concurrent_approvals() {
        let directory = tempfile::tempdir().unwrap();
        let empty_consent =
            || Consent::load_from(directory.path(), directory.path().join("consent"));
        let (mut first, mut second, witness) =
            (empty_consent(), empty_consent(), Witness("terminal".into()));
        first.approve_commands(["make"], &witness).unwrap();
        second.approve_commands(["make lint"], &witness).unwrap();
        assert!(second.is_approved("make") && second.is_approved("make lint"));
        assert!(!second.is_approved("make install"));
    }

    #[test]
    fn digest_depends_only_on_set_of_commands() {
        assert_eq!(compute_digest(["a", "b"]), compute_digest(["b", "a", "b"]));
        assert_ne!(compute_digest(["a", "b"]), compute_digest(["ab"]));
    }
}
