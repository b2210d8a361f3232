//! Resolves `--agent` and `--model` to the reviewer's command, prompt and identity.

use std::ffi::OsString;
use std::path::Path;

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::host::adapter::HostAdapter;
use crate::host::registry::{ADAPTERS, find_adapter};
use crate::model::attribution::{AgentIdentity, is_model_id};
use crate::model::frontmatter;
use crate::model::globs::Globs;
use crate::model::host::{HOSTS, Host};
use crate::model::role::Role;
use crate::project::overrides::resolve_role_model;
use crate::syntax::shell::{InitialState, Script};
use crate::task::consent::ensure_commands_trusted;
use crate::{assets, text};

/// The agent that `review` starts.
pub(crate) struct Reviewer {
    program: Program,
    model: Option<String>,
}

enum Program {
    Preset(&'static dyn HostAdapter),
    /// A shell command that reads `$HARMONIA_PROMPT`.
    Command(String),
}

fn format_presets() -> String {
    ADAPTERS.iter().map(|adapter| adapter.name()).collect::<Vec<_>>().join(", ")
}

/// Returns the program `agent`. An agent may choose no command but the policy's, since one of its
/// own could pass anything.
fn resolve_program(evaluation: &Evaluation<'_>, agent: &str) -> Result<Program> {
    let project = evaluation.project;
    let hint = || format!("pass `--agent HOST`, where HOST is one of {}", format_presets());
    if let Ok(host) = agent.parse::<&Host>() {
        return find_adapter(host.name).map(Program::Preset).ok_or_else(|| {
            Error::usage(format!("{} has no preset", host.title))
                .hint(hint() + ", or a command that reads $HARMONIA_PROMPT")
        });
    }
    if agent.is_empty() {
        return Err(Error::usage("`--agent` is empty").hint(hint()));
    }
    let is_agent = project.caller().as_agent().is_some();
    if evaluation.policies.find_reviewer() == Some(agent) {
        let is_only_on_trunk =
            evaluation.policies.own.reviewer.as_ref().is_none_or(|it| it.0 != agent);
        let trunk_tip = project.trunk()?.tip.filter(|_| is_only_on_trunk).map(|tip| tip.short());
        let rev = trunk_tip.as_deref().or(evaluation.revision.rev.as_deref());
        ensure_commands_trusted(project, &[("reviewer", agent)], rev)?;
    } else if is_agent {
        let message = "an agent may start only a host's preset, or the policy's `reviewer`";
        return Err(Error::refused(message).hint(hint()));
    }
    Ok(Program::Command(agent.into()))
}

/// Returns the relative paths that the shell `command` may run as a program or a script.
fn list_scripts(command: &str) -> Vec<String> {
    const INTERPRETERS: &str =
        ". source sh bash zsh python python3 node bun deno tsx ruby perl php";
    let root = Path::new("/");
    let script = Script::parse(command, InitialState { cwd: root, root, variables: &[] });
    let mut paths = Vec::new();
    for command in &script.commands {
        let arguments = command.args.iter().filter(|_| command.is_program(INTERPRETERS));
        paths
            .extend(arguments.chain([&command.path]).map(|path| path.trim_prefix("./").to_owned()));
    }
    paths
}

impl Reviewer {
    /// Resolves the arguments `agent` and `model`, which default to the policy's.
    pub(crate) fn resolve(
        evaluation: &Evaluation<'_>,
        agent: Option<&str>,
        model: Option<String>,
    ) -> Result<Self> {
        let policy_agent = evaluation.policies.find_reviewer();
        let agent = agent.map(str::trim).or(policy_agent).ok_or_else(|| {
            Error::usage("the policy names no `reviewer`")
                .hint(format!("pass `--agent HOST`, where HOST is one of {}", format_presets()))
        })?;
        let program = resolve_program(evaluation, agent)?;
        // The policy's model is for the policy's reviewer, if it names one.
        let model = match model {
            None if policy_agent.is_none_or(|policy_agent| policy_agent == agent) => {
                let (policy, tree) = (&evaluation.policies.trunk, evaluation.base.tree);
                resolve_role_model(evaluation.project, tree, policy, Role::Reviewer)?
            }
            model => model,
        };
        if let Some(model) = model.as_deref().filter(|model| !is_model_id(model)) {
            return Err(Error::usage(format!("`{}` is not a model id", text::escape_line(model)))
                .hint("pass `--model` the id that the host takes"));
        }
        Ok(Self { program, model })
    }

    /// Returns the reviewer's identity. It is not separate if the change modifies what it runs: a
    /// script that its command names, or its host's hooks.
    pub(super) fn compute_identity(&self, evaluation: &Evaluation<'_>) -> Result<AgentIdentity> {
        let paths = evaluation.list_changed_paths()?;
        let (host, is_modified) = match &self.program {
            Program::Preset(adapter) => {
                let patterns = adapter.host().protected_globs.iter().map(ToString::to_string);
                let globs = Globs::new(&patterns.collect::<Vec<_>>())?;
                (Some(adapter.name()), paths.iter().any(|path| globs.matches(path)))
            }
            Program::Command(command) => {
                (None, list_scripts(command).iter().any(|script| paths.contains(script)))
            }
        };
        let identity = AgentIdentity::new(host, Some(Role::Reviewer), self.model.as_deref());
        Ok(AgentIdentity { is_separate: !is_modified, ..identity })
    }

    /// Returns the shell script that runs the reviewer.
    pub(super) fn build_script(&self) -> String {
        // The markers of the author's host would make the reviewer's client appear to be nested.
        let markers =
            HOSTS.iter().flat_map(|host| host.agent_markers.iter().chain(&host.shell_only_marker));
        let command = match (&self.program, &self.model) {
            (Program::Preset(adapter), Some(_)) => {
                &format!("{} --model \"$HARMONIA_MODEL\"", adapter.reviewer_command())
            }
            (Program::Preset(adapter), None) => adapter.reviewer_command(),
            (Program::Command(command), _) => command,
        };
        format!("unset {}\n{command}", markers.copied().collect::<Vec<_>>().join(" "))
    }

    /// Returns the variables that `build_script` reads.
    pub(super) fn list_variables(
        &self,
        evaluation: &Evaluation<'_>,
    ) -> Result<[(OsString, OsString); 2]> {
        let charter = assets::find_asset(assets::CHARTERS, Role::Reviewer.name())
            .and_then(|asset| frontmatter::split(asset.text));
        let prompt = format!(
            "You are the reviewer of task {}, in a temporary checkout of its change. \
             Nobody reads your reply or answers a question: only your `git harmonia finding` and \
             `git harmonia verdict` commands count. Changing any file here voids your pass. \
             Run each `git harmonia` command in this directory, in a call of its own, and apply \
             the lenses yourself.\n\n{}",
            evaluation.get_required_task()?.id(),
            charter.map_or("", |(_, body)| body)
        );
        let model = self.model.clone().unwrap_or_default();
        Ok([("HARMONIA_PROMPT".into(), prompt.into()), ("HARMONIA_MODEL".into(), model.into())])
    }
}
