//! Reads the event that triggered a forge's CI job.

use std::path::Path;

use serde_json::Value;

use crate::error::{Context, Error, Result};
use crate::guard::agent_markers::find_agent_marker;
use crate::model::ids::CommitId;
use crate::{env, files};

/// The maximum size of an event file. GitHub limits its payloads to 25 MB.
const MAX_EVENT_BYTES: usize = 32 << 20;

/// A pull request, a merge request or a push.
#[derive(Debug, Default)]
pub(crate) struct CiEvent {
    /// The proposed commit itself, never the forge's trial merge of it.
    pub head: Option<CommitId>,
    /// The number of the pull request that a merge queue is testing.
    pub queued_pull_request: Option<u64>,
    /// The target branch.
    pub target_branch: Option<String>,
    /// The URL of the target branch's repository, if the job runs in a clone of another one.
    pub target_url: Option<String>,
    /// The URL of the head's repository, if that is a fork.
    pub fork_url: Option<String>,
    /// The login that opened the request, followed by the one that triggered this run.
    pub logins: Vec<String>,
    /// What the event shows about who pushed the commits.
    pub push: PushEvidence,
}

/// What a CI job knows about the pushes to a request's branch.
#[derive(Debug, Default)]
pub(crate) enum PushEvidence {
    /// Nothing: the event is not a push, as when a description is edited.
    #[default]
    Unknown,
    /// The triggering login opened the request.
    Opened,
    /// The triggering login pushed the head over the commit `before`.
    Synchronized { before: Option<CommitId> },
    /// The user with this `email` started the pipeline, by a push or otherwise.
    Pipeline { email: Option<String> },
    /// The forge's log of the branch: the new tip and the login of each push.
    Log(Vec<(String, String)>),
}

/// Parses `HARMONIA_PUSHES`, which has a line `COMMIT LOGIN` for each push to the branch.
fn read_push_log() -> Option<PushEvidence> {
    let log = get_env_var("HARMONIA_PUSHES").filter(|log| !log.trim().is_empty())?;
    let pushes = log.trim().lines().map(|line| line.trim().split_once(' ').unwrap_or((line, "")));
    Some(PushEvidence::Log(pushes.map(|(tip, login)| (tip.into(), login.into())).collect()))
}

fn get_env_var(name: &str) -> Option<String> {
    env::var(name).map(|value| value.to_string_lossy().into_owned())
}

fn parse_commit_id(id: Option<String>) -> Result<Option<CommitId>> {
    let parse = |id: String| {
        id.parse().map_err(|_| Error::indeterminate("the CI event's head is no commit id"))
    };
    id.map(parse).transpose()
}

/// Returns the pull request's number in `name`, which is `refs/heads/gh-readonly-queue/BRANCH/pr-NUMBER-COMMIT`.
fn parse_queue_ref(name: &str) -> Option<u64> {
    name.rsplit('/').next()?.strip_prefix("pr-")?.split('-').next()?.parse().ok()
}

/// Returns whether this process was started by a CI job and not by an agent.
pub(crate) fn is_ci() -> bool {
    let has_ci_flag = get_env_var("CI")
        .is_some_and(|value| !["false", "0"].contains(&value.to_lowercase().as_str()));
    let ci_variables = ["GITHUB_EVENT_PATH", "GITHUB_ACTIONS", "GITLAB_CI"];
    (has_ci_flag || ci_variables.iter().any(|name| get_env_var(name).is_some()))
        && find_agent_marker().is_none()
}

impl CiEvent {
    /// Returns the event of the current GitHub Actions or GitLab job, or `None` outside CI.
    pub(crate) fn detect() -> Result<Option<Self>> {
        match env::var("GITHUB_EVENT_PATH") {
            _ if !is_ci() => Ok(None),
            Some(path) => Self::from_github(Path::new(&path)).map(Some),
            None => get_env_var("GITLAB_CI").map(|_| Self::from_gitlab()).transpose(),
        }
    }

    fn from_github(path: &Path) -> Result<Self> {
        let action = format!("read the CI event {}", path.display());
        let file = std::fs::File::open(path).context(&action)?;
        let event: Value =
            serde_json::from_str(&files::read_text(file, "the CI event", MAX_EVENT_BYTES)?)
                .context(&action)?;
        let field =
            |pointer: &str| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        if event.get("pull_request").is_none() {
            let queue_branch = field("/merge_group/base_ref")
                .map(|name| name.trim_prefix("refs/heads/").to_owned());
            return Ok(Self {
                queued_pull_request: field("/merge_group/head_ref")
                    .and_then(|name| parse_queue_ref(&name)),
                target_branch: queue_branch.or(field("/repository/default_branch")),
                ..Self::default()
            });
        }
        let base_url = field("/pull_request/base/repo/clone_url");
        let author = field("/pull_request/user/login");
        Ok(Self {
            head: parse_commit_id(field("/pull_request/head/sha").or(Some(String::new())))?,
            target_branch: field("/pull_request/base/ref"),
            queued_pull_request: None,
            target_url: None,
            push: read_push_log().unwrap_or_else(|| match field("/action").as_deref() {
                _ if event.get("merge_group").is_some() => PushEvidence::Unknown,
                None | Some("opened") => PushEvidence::Opened,
                Some("synchronize") => PushEvidence::Synchronized {
                    before: field("/before").and_then(|id| id.parse().ok()),
                },
                Some(_) => PushEvidence::Unknown,
            }),
            fork_url: field("/pull_request/head/repo/clone_url")
                .filter(|url| Some(url) != base_url.as_ref()),
            logins: author.map_or_default(|author| {
                [author].into_iter().chain(field("/sender/login")).collect()
            }),
        })
    }

    fn from_gitlab() -> Result<Self> {
        let Some(branch) = get_env_var("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") else {
            return Ok(Self { target_branch: get_env_var("CI_DEFAULT_BRANCH"), ..Self::default() });
        };
        let project_url = get_env_var("CI_PROJECT_URL");
        let other_project_url =
            |name| get_env_var(name).filter(|url| Some(url) != project_url.as_ref());
        Ok(Self {
            // Only a merged results pipeline sets the first, and there the second is the trial merge.
            head: parse_commit_id(
                get_env_var("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or(get_env_var("CI_COMMIT_SHA")),
            )?,
            queued_pull_request: None,
            target_branch: Some(branch),
            target_url: other_project_url("CI_MERGE_REQUEST_PROJECT_URL"),
            fork_url: other_project_url("CI_MERGE_REQUEST_SOURCE_PROJECT_URL"),
            logins: get_env_var("GITLAB_USER_LOGIN").into_iter().collect(),
            push: read_push_log().unwrap_or_else(|| PushEvidence::Pipeline {
                email: get_env_var("GITLAB_USER_EMAIL"),
            }),
        })
    }
}
