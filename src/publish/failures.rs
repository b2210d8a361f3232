//! The errors that say why evidence did not reach a remote, each with the command that repairs it.

use crate::error::Error;
use crate::git::Repo;
use crate::store::layout;
use crate::text;

/// Returns the error for a push to `target`, a remote name or a URL, that is not approved.
pub(crate) fn build_unapproved_error(target: &str) -> Error {
    let redacted = text::redact_url(target);
    // The user name of an SSH URL is no credential.
    let command = if redacted == target || target.starts_with("ssh://") {
        format!("`git harmonia sync --approve {}`", text::quote_shell_word(target))
    } else {
        "`git harmonia sync --approve URL` with the URL that you pushed to".into()
    };
    Error::refused(format!(
        "nothing is published to {}, since its URL is not one that was approved",
        text::escape_line(&redacted)
    ))
    .hint(format!("if the evidence belongs there, a person has to run {command}"))
}

/// Returns the error for a `remote` that rejected the record refs with `reason`.
pub(crate) fn build_rejection_error(repo: &Repo, remote: &str, reason: &str) -> Error {
    let lowercase_reason = reason.to_lowercase();
    let requires_signature = lowercase_reason.split(|c: char| !c.is_alphabetic()).any(|word| {
        ["sign", "signed", "unsigned", "signature", "signatures", "signing", "gpg"].contains(&word)
    }) && !lowercase_reason.contains("signed-off-by");
    let hint = if requires_signature && repo.is_commit_signing_enabled() {
        "register your signing key with the server, then run `git harmonia sync`".into()
    } else if requires_signature {
        "run `git config commit.gpgSign true && git harmonia sync`".into()
    } else if repo.config_string(layout::PREFIX_CONFIG_KEY).is_some() {
        "have its administrator allow those branches, then run `git harmonia sync`".into()
    } else {
        format!(
            "if it accepts only branches, run `git harmonia sync --ref-prefix {}`",
            layout::BRANCH_PREFIX
        )
    };
    Error::refused(format!(
        "{remote} rejects git-harmonia's refs: {}; the evidence is pending",
        text::escape_line(reason)
    ))
    .hint(hint)
}

/// Returns the error for a transfer to `remote` that failed with `error`.
pub(crate) fn build_pending_error(remote: &str, error: Error) -> Error {
    Error { message: format!("{remote}: {error}"), ..error }
        .or_hint("once that is resolved, run `git harmonia sync`")
}
