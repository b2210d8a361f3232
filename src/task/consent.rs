//! Checks and records a person's consent to run commands.

use super::artifact::list_foreign_criteria;
use super::context::ChangeContext;
use super::current::{get_current_task_id, load_current_task};
use super::lookup::find_task;
use crate::error::{Error, Result};
use crate::model::evidence::Witness;
use crate::model::gate::Gate;
use crate::model::policy::{self, Policy};
use crate::model::record::RecordedFinding;
use crate::model::task::Task;
use crate::project::Project;
use crate::trust::consent::{Consent, compute_digest};
use crate::{env, text};

/// The minimum number of hex digits of a digest that identify a set of commands.
pub(crate) const MIN_DIGEST_PREFIX_LENGTH: usize = 12;

fn matches_digest(digest: &str, input: &str) -> bool {
    input.len() >= MIN_DIGEST_PREFIX_LENGTH && digest.starts_with(&input.to_lowercase())
}

/// Loads the stored consent, and adds the commands of the working tree's or the trunk's policy if
/// `HARMONIA_TRUST` is their digest.
pub(crate) fn load_consent(project: &Project) -> Result<Consent> {
    let mut consent = Consent::load(project.repo.common_dir())?;
    let Some(input) = env::var(env::TRUST_DIGEST) else { return Ok(consent) };
    let trunk_policy = project.trunk().and_then(|trunk| project.load_trunk_policy(trunk.tip));
    for policy in [project.load_worktree_policy(), trunk_policy].into_iter().flatten().flatten() {
        let commands = Vec::from_iter(policy.list_commands().into_iter().map(|(_, run)| run));
        if matches_digest(&compute_digest(commands.iter().copied()), input.to_string_lossy().trim())
        {
            consent.add_unsaved(commands, &Witness("environment".into()));
        }
    }
    Ok(consent)
}

/// A command that needs consent.
#[derive(Clone, Debug)]
pub(crate) struct ConsentCommand {
    /// The command's key in the policy, `criteria` or `finding`.
    pub name: String,
    /// The shell command.
    pub run: String,
    /// Whether the command already has consent.
    pub trusted: bool,
    /// Whether the command comes from the task's scope rather than from the policy.
    is_from_scope: bool,
}

/// The commands that `trust` shows.
#[derive(Clone, Debug)]
pub(crate) struct ConsentRequest {
    /// The policy's commands, and the task's criteria from other machines.
    pub commands: Vec<ConsentCommand>,
    /// The digest that identifies exactly this set of commands.
    pub digest: String,
}

impl ConsentRequest {
    /// Loads the commands of the working tree, and those of the task that `task_query` identifies
    /// or else of the current one.
    pub(crate) fn load_worktree(project: &Project, task_query: Option<&str>) -> Result<Self> {
        let policy = project.load_worktree_policy()?.ok_or_else(|| {
            Error::refused(format!("there is no {} to trust", policy::PATH))
                .hint("run `git harmonia init`")
        })?;
        let selected_task = task_query.map(|id| find_task(project, id).map(Some));
        Self::new(
            project,
            &policy,
            selected_task.unwrap_or_else(|| load_current_task(project))?.as_ref(),
        )
    }

    /// Loads the commands of the policy and the task of `context`.
    pub(crate) fn load_for_change(context: &ChangeContext<'_>) -> Result<Self> {
        Self::new(context.project, &context.policies.own, context.task.as_ref())
    }

    fn new(project: &Project, policy: &Policy, task: Option<&Task>) -> Result<Self> {
        let consent = load_consent(project)?;
        let criteria =
            task.map(|task| list_foreign_criteria(project, task)).transpose()?.unwrap_or_default();
        let named_commands = policy
            .list_commands()
            .into_iter()
            .map(|(name, run)| (name, run, false))
            .chain(criteria.iter().map(|run| ("criteria", run.as_str(), true)));
        let commands: Vec<_> = named_commands
            .map(|(name, run, is_from_scope)| ConsentCommand {
                name: name.into(),
                run: run.into(),
                trusted: consent.is_approved(run),
                is_from_scope,
            })
            .collect();
        Ok(Self {
            digest: compute_digest(commands.iter().map(|command| command.run.as_str())),
            commands,
        })
    }

    /// Adds the commands of those `findings` that another machine wrote.
    pub(crate) fn with_findings(
        mut self,
        project: &Project,
        findings: &[RecordedFinding],
    ) -> Result<Self> {
        let consent = load_consent(project)?;
        self.commands.extend(list_foreign_commands(findings).into_iter().map(|(name, run)| {
            let trusted = consent.is_approved(run);
            ConsentCommand { name: name.into(), run: run.into(), trusted, is_from_scope: true }
        }));
        self.digest = compute_digest(self.commands.iter().map(|command| command.run.as_str()));
        Ok(self)
    }

    /// Formats the commands and their digest, with control characters escaped.
    pub(crate) fn format_commands(&self) -> String {
        let format_line = |command: &ConsentCommand| {
            let new_marker = if command.trusted || self.commands.iter().all(|other| !other.trusted)
            {
                ""
            } else {
                "  (new)"
            };
            format!(
                "  {}: {}{new_marker}\n",
                command.name,
                text::escape_controls(&command.run).replace('\n', "\n    ")
            )
        };
        format!(
            "{}digest: {}",
            self.commands.iter().map(format_line).collect::<String>(),
            self.digest
        )
    }

    /// Returns whether every command already has consent.
    pub(crate) fn is_fully_trusted(&self) -> bool {
        self.commands.iter().all(|command| command.trusted)
    }

    /// Fails unless `input` is a prefix of the digest with at least `MIN_DIGEST_PREFIX_LENGTH`
    /// digits.
    pub(crate) fn ensure_digest_matches(&self, input: &str) -> Result<()> {
        if matches_digest(&self.digest, input) {
            return Ok(());
        }
        Err(Error::refused("that is not the digest of the current commands")
            .hint("a person has to run `git harmonia trust` to see them"))
    }

    /// Records consent to these commands.
    pub(crate) fn grant_consent(&self, project: &Project, witness: &Witness) -> Result<()> {
        Consent::load(project.repo.common_dir())?
            .approve_commands(self.commands.iter().map(|command| command.run.as_str()), witness)
    }
}

fn list_foreign_commands(findings: &[RecordedFinding]) -> Vec<(&'static str, &str)> {
    let foreign = findings.iter().filter(|recorded| recorded.is_foreign);
    foreign.filter_map(|recorded| Some(("finding", recorded.get_command()?))).collect()
}

/// Fails unless the command of each of `findings` was written on this machine or has consent.
pub(crate) fn ensure_findings_trusted(
    context: &ChangeContext<'_>,
    findings: &[RecordedFinding],
) -> Result<()> {
    match &list_foreign_commands(findings)[..] {
        [] => Ok(()),
        commands => {
            ensure_commands_trusted(context.project, commands, context.revision.rev.as_deref())
        }
    }
}

/// Returns the commands of `gates` that lack consent.
pub(crate) fn list_untrusted_commands(
    context: &ChangeContext<'_>,
    gates: &[Gate],
) -> Result<Vec<ConsentCommand>> {
    if context.project.is_unattended() {
        return Ok(Vec::new());
    }
    let request = ConsentRequest::load_for_change(context)?;
    let is_used = |command: &ConsentCommand| {
        let runs_command = |gate: &Gate| {
            gate.commands().contains(&command.run)
                && gate.runs_scope_commands() == command.is_from_scope
        };
        gates.iter().any(runs_command)
    };
    Ok(request
        .commands
        .into_iter()
        .filter(|command| !command.trusted && is_used(command))
        .collect())
}

/// Fails unless every command of `gates` and every `(name, command)` in `extra_commands` has
/// consent.
pub(crate) fn ensure_gates_trusted(
    context: &ChangeContext<'_>,
    gates: &[Gate],
    extra_commands: &[(&str, &str)],
) -> Result<()> {
    let untrusted = list_untrusted_commands(context, gates)?;
    let has_scope_command = untrusted.iter().any(|command| command.is_from_scope);
    let untrusted = untrusted.iter().map(|command| (command.name.as_str(), command.run.as_str()));
    let commands: Vec<_> = untrusted.chain(extra_commands.iter().copied()).collect();
    let mut result =
        ensure_commands_trusted(context.project, &commands, context.revision.rev.as_deref());
    // A bare `trust` shows only the current task's criteria.
    if let (Err(Error { hint: Some(hint), .. }), Some(task)) = (&mut result, &context.task)
        && has_scope_command
        && get_current_task_id(&context.project.repo)?.as_ref() != Some(task.id())
    {
        *hint = hint.replacen("harmonia trust", &format!("harmonia trust --task {}", task.id()), 1);
    }
    result
}

/// Fails unless every `(name, command)` in `commands` has consent. `rev` is the commit that defines
/// them, for the hint.
pub(crate) fn ensure_commands_trusted(
    project: &Project,
    commands: &[(&str, &str)],
    rev: Option<&str>,
) -> Result<()> {
    let consent = load_consent(project)?;
    let untrusted = commands.iter().filter(|(_, run)| !consent.is_approved(run));
    let lines: String =
        untrusted.map(|(name, run)| format!("\n  {name}: {}", text::escape_line(run))).collect();
    if lines.is_empty() || project.is_unattended() {
        return Ok(());
    }
    let rev = rev.map_or_default(|rev| format!(" --rev {}", text::quote_shell_word(rev)));
    let digest_advice = env::var(env::TRUST_DIGEST).map_or_default(|_| {
        format!(", and set {} to the digest that it prints", env::TRUST_DIGEST)
    });
    Err(Error::refused(format!("nobody has trusted these commands in this repository yet:{lines}"))
        .hint(format!("a person has to run `git harmonia trust{rev}`{digest_advice}")))
}
