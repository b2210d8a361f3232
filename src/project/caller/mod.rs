//! Identifies who runs this process, and tracks which parts of a change an agent was given.
//!
//! No environment variable makes an agent a separate reviewer. That takes a running
//! `ReviewSession`, or an `ObservedCall` that the host's hook attributed to the reviewer subagent.

pub(crate) mod observed_calls;
pub(crate) mod read_log;
pub(crate) mod review_session;

use std::collections::HashSet;
use std::path::Path;

use super::Project;
use crate::error::Result;
use crate::guard::agent_markers::detect_agent_hosts;
use crate::model::attribution::{AgentIdentity, Attribution};
use crate::model::host::{Host, SAFE_OUTPUT_BYTES};
use crate::{env, platform};
use observed_calls::{ObservedCall, take_own_call};
use read_log::{AUTHOR_READER, ReadEntry, UNOBSERVED_READER};
use review_session::ReviewSession;

/// Who runs this process.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    /// What a record states about the caller.
    pub attribution: Attribution,
    /// The ids of the read logs that count for the caller. It appends to the first.
    readers: Vec<String>,
    /// The hook's record of this command.
    call: Option<ObservedCall>,
}

/// Returns who runs this process. It does not apply to a hook, whose event names its actor.
pub(crate) fn identify_caller(project: &Project) -> Attribution {
    project.caller().attribution.clone()
}

impl Caller {
    /// Creates the caller that stands for the reviewer of `session`.
    pub(crate) fn for_session(session: &ReviewSession, attribution: Attribution) -> Self {
        Self { attribution, readers: vec![session.id()], call: None }
    }

    /// Detects the caller. It consumes the hook's record of this command, so call it once.
    pub(super) fn detect(common_dir: &Path, root: Option<&Path>) -> Self {
        // A script can clear the markers, but not those of the shell that started it.
        let detect_in_ancestors =
            || platform::list_ancestor_environments(root?).into_iter().find_map(detect_agent_hosts);
        let hosts = detect_agent_hosts(env::list_variables()).or_else(detect_in_ancestors);
        let marked_host = hosts.iter().flatten().next().map(|host| host.name);
        if let Some(session) = ReviewSession::find_active() {
            let call = take_own_call(common_dir, root, |call| call.agent == session.id());
            let mut agent = session.spec.reviewer.clone();
            agent.host = agent.host.or(marked_host.map(Into::into));
            agent.model =
                call.as_ref().and_then(|call| call.identity.model.clone()).or(agent.model);
            let mut caller = Self::for_session(session, Attribution::Agent(agent));
            if call.as_ref().is_some_and(|call| call.identity.role.is_none()) {
                caller.readers.clear();
            }
            return Self { call, ..caller };
        }
        let Some(hosts) = hosts else {
            return Self { attribution: Attribution::Person, readers: Vec::new(), call: None };
        };
        // One host's hook says nothing about a command in another host's shell.
        let call = take_own_call(common_dir, root, |call| {
            hosts.iter().all(|host| call.identity.host.as_deref() == Some(host.name))
        });
        let (agent, readers) = match &call {
            Some(call) if call.identity.is_separate => {
                (call.identity.clone(), [call.agent.as_str(), UNOBSERVED_READER])
            }
            Some(call) => (call.identity.clone(), [AUTHOR_READER, UNOBSERVED_READER]),
            None => {
                (AgentIdentity::new(marked_host, None, None), [UNOBSERVED_READER, AUTHOR_READER])
            }
        };
        Self {
            attribution: Attribution::Agent(agent),
            readers: readers.map(Into::into).into(),
            call,
        }
    }

    /// Returns the agent's identity, or `None` for a person.
    pub(crate) fn as_agent(&self) -> Option<&AgentIdentity> {
        match &self.attribution {
            Attribution::Agent(agent) => Some(agent),
            Attribution::Person | Attribution::Unknown => None,
        }
    }

    /// Returns the size up to which output reaches the agent whole.
    pub(crate) fn get_output_limit(&self) -> usize {
        match self.as_agent().map(|agent| (agent.host.as_deref(), agent.is_separate)) {
            Some((Some(host), _)) => {
                host.parse().map_or(SAFE_OUTPUT_BYTES, |host: &Host| host.max_output_bytes)
            }
            Some((None, false)) => SAFE_OUTPUT_BYTES,
            // A reviewer command outside any host reads the output itself.
            Some((None, true)) | None => usize::MAX,
        }
    }

    /// Records that output of `size` gave the agent `keys`. Returns `false` if the output does not
    /// reach the agent whole, and so does not count.
    pub(crate) fn record_read(&self, project: &Project, keys: Vec<String>, size: usize) -> bool {
        let Some(reader) = self.readers.first() else { return true };
        if self.call.as_ref().is_some_and(|call| call.is_output_diverted) {
            return false;
        }
        let tool_call = self.call.as_ref().map_or_else(|| fastrand::u64(..), |call| call.tool_call);
        let entry = ReadEntry { tool_call, size, keys };
        if let Err(error) = read_log::append_entry(project.repo.common_dir(), reader, &entry) {
            project.store.add_warning(format!("this output does not count as read: {error}"));
        }
        size <= self.get_output_limit()
    }

    /// Returns the keys that the agent was given.
    pub(crate) fn load_read_keys(&self, project: &Project) -> Result<HashSet<String>> {
        read_log::load_keys(project.repo.common_dir(), &self.readers, self.get_output_limit())
    }
}
