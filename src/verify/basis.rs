//! Identifies changes that pass without a recorded review, because the forge's own review must
//! decide them.

use std::fmt;

use super::forge::{CiEvent, PushEvidence};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::task::context::ChangeContext;
use crate::text;
use crate::trust::{SIGNERS_PATH, Signers};

/// The basis of a verification result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum VerificationBasis {
    /// The clearing rule.
    Evidence,
    /// The trunk has no policy yet, and therefore no trusted signers.
    FirstAdoption,
    /// The change only adds signer keys, whose holders cannot approve their own addition.
    NewSigner,
    /// The trunk's policy exempts the author of the pull request.
    Exempt {
        /// Their login on the forge.
        login: String,
    },
}

impl fmt::Display for VerificationBasis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self {
            Self::Evidence => return f.write_str("judged on its evidence"),
            Self::FirstAdoption => {
                "this is the first adoption, and the trunk has no policy yet".into()
            }
            Self::NewSigner => "the change only adds a signer".into(),
            Self::Exempt { login } => {
                format!("{} is exempt, so only the gates were rerun", text::escape_line(login))
            }
        };
        write!(f, "not reviewed here, and left to the forge's own review: {reason}")
    }
}

/// Returns the reason why a commit without evidence needs none, or `VerificationBasis::Evidence` if
/// it does need it.
pub(crate) fn determine_basis(
    evaluation: &Evaluation<'_>,
    event: Option<&CiEvent>,
) -> Result<VerificationBasis> {
    let ChangeContext { project, commit_range, revision, .. } = evaluation.context();
    if commit_range.merge_base.is_none() {
        return Ok(VerificationBasis::Evidence);
    }
    let policy = match project.load_trunk_policy(commit_range.trunk) {
        Ok(Some(policy)) => policy,
        Ok(None) => return Ok(VerificationBasis::FirstAdoption),
        Err(_) => return Ok(VerificationBasis::Evidence),
    };
    let paths = project.repo.list_changed_paths(commit_range.merge_base_tree, revision.tree)?;
    if paths == [SIGNERS_PATH] && is_key_addition_only(evaluation)? {
        return Ok(VerificationBasis::NewSigner);
    }
    let is_exempt = |login: &String| {
        policy.exempt.iter().any(|exempt_login| {
            exempt_login.trim().trim_start_matches('@').eq_ignore_ascii_case(login)
        })
    };
    // Otherwise anyone who can push to a bot's branch could use its exemption.
    let Some((event, login)) = event
        .filter(|event| event.head.as_slice() == revision.heads)
        .and_then(|event| Some((event, event.logins.first().filter(|login| is_exempt(login))?)))
    else {
        return Ok(VerificationBasis::Evidence);
    };
    let reason = match find_unexempt_push(evaluation, event, is_exempt)? {
        Some(reason) => reason,
        // The rerun gates are defined by the head commit, so the change must not modify their
        // definitions.
        None if paths.iter().any(|path| path.to_lowercase().starts_with(".harmonia")) => {
            "that does not cover a change to .harmonia/".into()
        }
        None => return Ok(VerificationBasis::Exempt { login: login.clone() }),
    };
    project.store.add_warning(format!("{login} is exempt, but {reason}"));
    Ok(VerificationBasis::Evidence)
}

/// Returns why `event` does not show that exempt logins pushed every commit of the change, or `None`
/// if it does.
fn find_unexempt_push(
    evaluation: &Evaluation<'_>,
    event: &CiEvent,
    is_exempt: impl Fn(&String) -> bool,
) -> Result<Option<String>> {
    let ChangeContext { project, commit_range, .. } = evaluation.context();
    let (repo, commits) = (&project.repo, &commit_range.commits);
    let triggering_login = event.logins.iter().find(|login| !is_exempt(login));
    // A commit's identity can be forged, so it can refute an exemption and never grants one.
    let has_one_identity = commits
        .windows(2)
        .all(|pair| (&pair[0].author, &pair[0].committer) == (&pair[1].author, &pair[1].committer));
    let is_shown = match (&event.push, triggering_login) {
        (PushEvidence::Log(pushes), _) => {
            if let Some((_, login)) = pushes.iter().find(|(_, login)| !is_exempt(login)) {
                return Ok(Some(format!(
                    "{}, who pushed to the branch, is not",
                    text::escape_line(login)
                )));
            }
            pushes.iter().any(|(tip, _)| tip.parse().ok() == event.head)
        }
        (_, Some(login)) => return Ok(Some(format!("{login}, who triggered this run, is not"))),
        (PushEvidence::Unknown, _) => false,
        (PushEvidence::Opened, _) => has_one_identity,
        (PushEvidence::Synchronized { before }, _) => {
            // A commit that the branch had before this push may be anybody's.
            let has_earlier_commits = match before.filter(|before| repo.has_object(before.0)) {
                Some(before) => {
                    let shared = repo.find_merge_base(before, event.head.as_slice())?;
                    commits.iter().any(|commit| Some(commit.id) == shared)
                }
                None => commits.len() > 1,
            };
            has_one_identity && !has_earlier_commits
        }
        (PushEvidence::Pipeline { email }, _) => {
            let is_own_address = |address: &str| {
                email.as_ref().is_none_or(|email| email.eq_ignore_ascii_case(address))
                    || event
                        .logins
                        .iter()
                        .any(|login| address.contains(&format!("-{login}@users.noreply.")))
            };
            has_one_identity && commits.iter().all(|commit| is_own_address(&commit.committer))
        }
    };
    Ok((!is_shown).then(|| "this run does not show who pushed each commit; set `HARMONIA_PUSHES` as the CI template does".into()))
}

/// Returns whether the signers file keeps every existing line and gains only comments and keys that
/// are new to the trunk.
fn is_key_addition_only(evaluation: &Evaluation<'_>) -> Result<bool> {
    let repo = &evaluation.project.repo;
    let old =
        repo.read_file(evaluation.commit_range.merge_base_tree, SIGNERS_PATH)?.unwrap_or_default();
    let Some(new) = repo.read_file(evaluation.revision.tree, SIGNERS_PATH)? else {
        return Ok(false);
    };
    let (Some(old), Some(new)) = (text::decode(&old), text::decode(&new)) else { return Ok(false) };
    let mut added: Vec<_> = new.lines().map(str::trim).collect();
    for line in old.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let Some(index) = added.iter().position(|added_line| *added_line == line) else {
            return Ok(false);
        };
        added.remove(index);
    }
    added.retain(|line| !line.is_empty() && !line.starts_with('#'));
    let new_signers = Signers::parse(added.join("\n").as_bytes()).entries;
    let keyring = evaluation.project.store.keyring();
    let is_new = |key| keyring.signers.find_by_key(key).is_none();
    Ok(!added.is_empty()
        && new_signers.len() == added.len()
        && new_signers.iter().all(|signer| !signer.retired && is_new(&signer.key)))
}
