//! The install manifest: SHA-256 digests of the installed content, used to detect drift.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::target::InstallTarget;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::host::managed_file::{ManagedFile, Ownership, read_text_file};
use crate::model::host::Host;
use crate::text;

/// The record of one install.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The version of git-harmonia that wrote the manifest.
    pub version: String,
    pub(super) files: BTreeMap<String, ManifestEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ManifestEntry {
    #[serde(rename = "share")]
    pub ownership: Ownership,
    /// The digest of the managed content only, with LF line endings.
    pub sha256: String,
}

impl Manifest {
    pub(super) fn from_files(managed_files: &[ManagedFile]) -> Self {
        let to_entry = |managed_file: &ManagedFile| ManifestEntry {
            ownership: managed_file.ownership,
            sha256: text::sha256_hex(&managed_file.text),
        };
        let files = managed_files
            .iter()
            .map(|managed_file| (managed_file.path.clone(), to_entry(managed_file)))
            .collect();
        Self { version: env!("CARGO_PKG_VERSION").into(), files }
    }

    /// Loads the manifest of `target`, or returns `None` if nothing is installed.
    pub(crate) fn load(target: &InstallTarget) -> Result<Option<Self>> {
        let path = target.manifest_path();
        let Some(json) = read_text_file(&target.root.join(&path))? else {
            return Ok(None);
        };
        let corrupt_error = |reason: String| {
            Error::indeterminate(format!(
                "the manifest {} is damaged: {reason}",
                target.format_path(&path)
            ))
            .hint(format!("run `{}`", target.format_command("install")))
        };
        let manifest: Self = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| corrupt_error(error.to_string()))?;
        match manifest.files.keys().find(|path| !target.is_installable_path(path)) {
            Some(path) => Err(corrupt_error(format!("it lists {}", text::escape_line(path)))),
            None => Ok(Some(manifest)),
        }
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest is plain data") + "\n"
    }

    /// Returns whether the managed content of `file` matches the digest recorded for `path`.
    pub(super) fn matches_content(&self, path: &str, file: &str) -> bool {
        self.files.get(path).is_some_and(|entry| {
            let managed_content = entry.ownership.extract_content(file).ok().flatten();
            managed_content
                .is_some_and(|managed_content| text::sha256_hex(managed_content) == entry.sha256)
        })
    }

    /// Returns a description of each installed file of `target` that is missing or modified.
    pub(crate) fn list_drift(target: &InstallTarget) -> Vec<String> {
        let manifest = match Self::load(target) {
            Ok(Some(manifest)) => manifest,
            Ok(None) => {
                return vec![format!("{} is missing", target.format_path(&target.manifest_path()))];
            }
            Err(error) => return vec![error.message],
        };
        let describe_drift = |path: &String| {
            let description = match read_text_file(&target.root.join(path)) {
                _ if target.host.legacy_instructions_file == Some(path.as_str()) => {
                    "was installed without hooks"
                }
                Ok(Some(file)) if manifest.matches_content(path, &file) => return None,
                Ok(None) => "is missing",
                _ => "was edited",
            };
            Some(format!("{} {description}", target.format_path(path)))
        };
        manifest.files.keys().filter_map(describe_drift).collect()
    }
}

/// Returns the session-start warning for installations of `host` that have drifted, if any.
pub(crate) fn format_drift_notice(host: &'static Host, repo: Option<&Repo>) -> Option<String> {
    let notice = |target: InstallTarget| {
        let drift = Manifest::list_drift(&target);
        let (description, fix_command) =
            (text::join_truncated(&drift, 3), target.format_command("install"));
        (!drift.is_empty()).then(|| {
            format!(
                "harmonia: its install has drifted: {description}. `{fix_command}` restores it."
            )
        })
    };
    let notices: Vec<_> =
        InstallTarget::list_installed(host, repo).into_iter().filter_map(notice).collect();
    (!notices.is_empty()).then(|| notices.join("\n"))
}
