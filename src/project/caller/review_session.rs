//! The state that `review` shares with the commands of the reviewer that it starts.
//!
//! The reviewer gets a random token, whose digest names the session's directory. The session is
//! active while `review` holds the lock in that directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::git::RepoPaths;
use crate::model::attribution::{AgentIdentity, Attribution};
use crate::model::evidence::Outcome;
use crate::model::ids::{TaskId, TreeId};
use crate::{env, files, text};

const SESSIONS_DIRECTORY: &str = "harmonia/reviews";
const SPEC_FILE: &str = "session.json";
const LOCK_FILE: &str = "lock";
const VERDICT_FILE: &str = "verdict.json";
const RESOLUTIONS_FILE: &str = "resolutions.json";
/// The age after which the directory of a killed `review` is deleted.
const ABANDONED_SESSION_TTL: Duration = Duration::from_hours(7 * 24);

/// What is reviewed, where, and by whom.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SessionSpec {
    /// The root of the worktree in which `review` runs.
    pub root: PathBuf,
    /// The root of the reviewer's temporary checkout.
    pub checkout: PathBuf,
    /// The reviewed task.
    pub task: TaskId,
    /// The reviewed commit, or `None` for the working tree.
    pub rev: Option<String>,
    /// The reviewed tree.
    pub tree: TreeId,
    /// The reviewer.
    pub reviewer: AgentIdentity,
}

/// A verdict that `review` records once the reviewer has exited.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PendingVerdict {
    pub outcome: Outcome,
    pub message: String,
    pub given_by: Attribution,
}

/// One run of `review`.
#[derive(Debug)]
pub(crate) struct ReviewSession {
    /// What is reviewed.
    pub spec: SessionSpec,
    /// The directory with the session's files.
    pub directory: PathBuf,
    /// Held by `review` only, which deletes `directory` on drop.
    lock: Option<File>,
}

fn get_session_directory(common_dir: &Path, token: &[u8]) -> PathBuf {
    common_dir.join(SESSIONS_DIRECTORY).join(&text::sha256_hex(token)[..32])
}

impl ReviewSession {
    /// Creates a session, and returns it with its token.
    pub(crate) fn create(common_dir: &Path, spec: SessionSpec) -> Result<(Self, String)> {
        for path in files::list_directory(&common_dir.join(SESSIONS_DIRECTORY)) {
            if files::is_older_than(&path, ABANDONED_SESSION_TTL) {
                let _ = fs::remove_dir_all(path);
            }
        }
        let token = format!("{:032x}", fastrand::u128(..));
        let directory = get_session_directory(common_dir, token.as_bytes());
        let json = serde_json::to_vec(&spec).context("encode the review session")?;
        files::write_atomic(&directory.join(SPEC_FILE), json)?;
        let lock = Some(files::acquire_lock(&directory.join(LOCK_FILE))?);
        Ok((Self { spec, directory, lock }, token))
    }

    /// Returns the session whose reviewer runs this process, unless it runs in another repository.
    pub(crate) fn find_active() -> Option<&'static Self> {
        static SESSION: OnceLock<Option<ReviewSession>> = OnceLock::new();
        SESSION.get_or_init(Self::load_active).as_ref()
    }

    fn load_active() -> Option<Self> {
        let token = env::var(env::REVIEW_TOKEN)?;
        let common_dir = dunce::canonicalize(env::var(env::WORKER_GIT_DIR)?).ok()?;
        let directory = get_session_directory(&common_dir, token.as_encoded_bytes());
        let spec: SessionSpec =
            serde_json::from_slice(&fs::read(directory.join(SPEC_FILE)).ok()?).ok()?;
        let cwd = dunce::canonicalize(".").ok()?;
        let is_active = File::open(directory.join(LOCK_FILE)).ok()?.try_lock_shared().is_err()
            && RepoPaths::discover(&spec.root)?.common_dir == common_dir
            && (cwd.starts_with(&spec.checkout) || cwd.starts_with(&spec.root));
        is_active.then_some(Self { spec, directory, lock: None })
    }

    /// Returns the id of the reviewer's calls and read log.
    pub(crate) fn id(&self) -> String {
        self.directory.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Changes from the temporary checkout, which has no records, to the same directory of the
    /// worktree in which `review` runs.
    pub(crate) fn enter_worktree(&self) -> Result<()> {
        let SessionSpec { root, checkout, .. } = &self.spec;
        let cwd = dunce::canonicalize(".").context("resolve the working directory")?;
        let Ok(relative_path) = cwd.strip_prefix(checkout) else { return Ok(()) };
        std::env::set_current_dir(root.join(relative_path))
            .or_else(|_| std::env::set_current_dir(root))
            .context("change to the reviewed worktree")
    }

    /// Returns the reviewer's verdict, if it gave one.
    pub(crate) fn read_verdict(&self) -> Option<PendingVerdict> {
        files::read_cache(&self.directory.join(VERDICT_FILE))
    }

    /// Stores `verdict` in place of an earlier one.
    pub(crate) fn write_verdict(&self, verdict: &PendingVerdict) -> Result<()> {
        let json = serde_json::to_vec(verdict).context("encode the verdict")?;
        files::write_atomic(&self.directory.join(VERDICT_FILE), json)
    }

    /// Returns the message of each resolution that the reviewer gave, by the finding's id.
    pub(crate) fn read_resolutions(&self) -> BTreeMap<String, String> {
        files::read_cache(&self.directory.join(RESOLUTIONS_FILE))
    }

    /// Stores a resolution, which `review` records only if the reviewer's run is valid.
    pub(crate) fn add_resolution(&self, finding_id: &str, message: &str) -> Result<()> {
        let path = self.directory.join(RESOLUTIONS_FILE);
        let _lock = files::acquire_lock(&path.with_extension("lock"))?;
        let mut resolutions = self.read_resolutions();
        resolutions.insert(finding_id.into(), message.into());
        let json = serde_json::to_vec(&resolutions).context("encode the resolutions")?;
        files::write_atomic(&path, json)
    }
}

impl Drop for ReviewSession {
    fn drop(&mut self) {
        if self.lock.take().is_some() {
            let _ = fs::remove_dir_all(&self.directory);
        }
    }
}
