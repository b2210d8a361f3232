//! Fetch and push. Always uses the git binary, so that it works wherever `git push` does.

use std::time::Instant;

use bstr::ByteSlice;

use super::Repo;
use crate::error::{Error, Result};
use crate::model::ids::CommitId;
use crate::process;

/// The outcome of a push.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum PushOutcome {
    /// The remote accepted every ref update.
    Accepted,
    /// Another client updated a ref concurrently.
    Conflict,
    /// The remote rejected the refs, with this reason.
    Rejected(String),
}

/// The branches of a remote, without `refs/heads/`.
#[derive(Debug, Default)]
pub(crate) struct RemoteBranches {
    /// The branch that the remote's HEAD points to, if that branch exists.
    pub default: Option<String>,
    /// All branch names.
    pub names: Vec<String>,
}

/// How much history a fetch adds to a shallow clone.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FetchDepth {
    /// Git's default depth.
    Default,
    /// Only the fetched commit itself.
    Tip,
    /// This many commits beyond the current shallow boundary.
    Deepen(u32),
    /// The full history.
    Unshallow,
}

fn timeout_error() -> Error {
    Error::indeterminate("the remote did not answer in time")
}

/// Appends to `reason` the distinct lines that the server printed, which git relays on `stderr`.
fn append_server_messages(reason: &str, stderr: &[u8]) -> String {
    const MAX_MESSAGE_COUNT: usize = 12;
    let (stderr, mut messages) = (stderr.to_str_lossy(), Vec::new());
    for message in stderr.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim) {
        let is_text = message.contains(char::is_alphanumeric) && !message.contains('\r');
        if is_text && !messages.contains(&message) && messages.len() < MAX_MESSAGE_COUNT {
            messages.push(message);
        }
    }
    if messages.is_empty() { reason.into() } else { format!("{reason}: {}", messages.join("; ")) }
}

impl Repo {
    /// Runs `git ls-remote` with `args` and returns its output. Fails at `deadline`.
    fn run_ls_remote(&self, args: &[&str], deadline: Instant) -> Result<String> {
        let mut git = self.git_command();
        let output = process::capture_output_until(git.arg("ls-remote").args(args), deadline)?
            .ok_or_else(timeout_error)?;
        if !output.status.success() {
            return Err(process::command_error(&output, "list the remote's refs"));
        }
        Ok(output.stdout.to_str_lossy().into_owned())
    }

    /// Returns the URL that a push to `url` goes to, after `insteadOf` and `pushInsteadOf`.
    pub(crate) fn expand_push_url(&self, url: &str) -> Result<String> {
        // `git remote get-url` ignores a remote that is defined on the command line.
        let setting = format!("remote.@expanded.url={url}");
        let listing = self.run_git(&["-c", &setting, "remote", "--verbose"], "expand a URL")?;
        let mut urls =
            listing.lines().filter_map(|line| line.strip_circumfix("@expanded\t", " (push)"));
        Ok(urls.next().unwrap_or(url).to_owned())
    }

    /// Lists the full name and tip of each branch at `url`. Fails at `deadline`.
    pub(crate) fn list_remote_tips(
        &self,
        url: &str,
        deadline: Instant,
    ) -> Result<Vec<(String, CommitId)>> {
        let listing = self.run_ls_remote(&["--heads", "--", url], deadline)?;

        let pairs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(pairs.filter_map(|(id, name)| Some((name.to_owned(), id.parse().ok()?))).collect())
    }

    /// Returns the names of the configured remotes.
    pub(crate) fn list_remotes(&self) -> Vec<String> {
        self.gix.remote_names().iter().map(ToString::to_string).collect()
    }

    /// Returns the push URLs of `remote`, in the form that git passes to a pre-push hook.
    pub(crate) fn list_push_urls(&self, remote: &str) -> Result<Vec<String>> {
        let urls = self.run_git(
            &["remote", "get-url", "--push", "--all", "--", remote],
            "read a remote's URLs",
        )?;
        Ok(urls.lines().map(str::to_owned).collect())
    }

    /// Lists the branches of `remote` with `git ls-remote`. Fails at `deadline`.
    pub(crate) fn list_remote_branches(
        &self,
        remote: &str,
        deadline: Instant,
    ) -> Result<RemoteBranches> {
        let listing =
            self.run_ls_remote(&["--symref", "--", remote, "HEAD", "refs/heads/*"], deadline)?;
        let mut branches = RemoteBranches::default();
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: refs/heads/") {
                Some(target) if name == "HEAD" => branches.default = Some(target.to_owned()),
                Some(_) => {}
                None => branches.names.extend(name.strip_prefix("refs/heads/").map(str::to_owned)),
            }
        }
        branches.default.take_if(|default| !branches.names.contains(default));
        Ok(branches)
    }

    /// Lists the full name of every ref of `remote`. Fails at `deadline`.
    pub(crate) fn list_remote_ref_names(
        &self,
        remote: &str,
        deadline: Instant,
    ) -> Result<Vec<String>> {
        let listing = self.run_ls_remote(&["--refs", "--", remote], deadline)?;

        Ok(listing.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned())).collect())
    }

    /// Fetches only `refspecs` from `source`, a remote name or a URL.
    pub(crate) fn fetch_refspecs(
        &self,
        source: &str,
        refspecs: &[String],
        deadline: Instant,
    ) -> Result<()> {
        let mut git = self.plumbing_command();
        // Without `--no-filter`, a partial clone would fetch the trees of the record refs but not
        // their blobs.
        git.args([
            "fetch",
            "--quiet",
            "--prune",
            "--no-prune-tags",
            "--no-tags",
            "--no-write-fetch-head",
        ]);
        git.args([
            "--no-filter",
            "--no-recurse-submodules",
            "--no-auto-gc",
            "--refmap=",
            "--",
            source,
        ])
        .args(refspecs);
        let output =
            process::capture_output_until(&mut git, deadline)?.ok_or_else(timeout_error)?;
        if output.status.success() {
            Ok(())
        } else {
            Err(process::command_error(&output, "fetch evidence"))
        }
    }

    /// Fetches one commit or `refspec` of project code, using the clone's partial clone filter, if
    /// any.
    pub(crate) fn fetch_code(
        &self,
        source: &str,
        refspec: &str,
        depth: FetchDepth,
        deadline: Instant,
    ) -> Result<()> {
        let mut git = self.plumbing_command();
        git.args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"]);
        git.args(["--no-recurse-submodules", "--no-auto-gc", "--refmap="]);
        git.args(match depth {
            FetchDepth::Default => None,
            FetchDepth::Tip => Some("--depth=1".into()),
            FetchDepth::Deepen(commit_count) => Some(format!("--deepen={commit_count}")),
            FetchDepth::Unshallow => Some("--unshallow".into()),
        });
        let output = process::capture_output_until(git.args(["--", source, refspec]), deadline)?;
        let output = output.ok_or_else(timeout_error)?;
        if output.status.success() {
            Ok(())
        } else {
            Err(process::command_error(&output, &format!("fetch {refspec}")))
        }
    }

    /// Pushes only `refspecs`, each `<commit>:<ref>`, to `target`, a remote name or a URL.
    pub(crate) fn push_refspecs(
        &self,
        target: &str,
        options: &[String],
        refspecs: &[String],
        deadline: Instant,
    ) -> Result<PushOutcome> {
        // Do not override `core.hooksPath`: for a local remote, that would also disable the
        // remote's hooks.
        let mut git = self.git_command();
        git.env("LC_ALL", "C").args([
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
        ]);
        git.arg("--recurse-submodules=no").args(options).args(["--", target]).args(refspecs);
        let output =
            process::capture_output_until(&mut git, deadline)?.ok_or_else(timeout_error)?;
        if output.status.success() {
            return Ok(PushOutcome::Accepted);
        }
        let stdout = output.stdout.to_str_lossy();
        let rejections = stdout
            .lines()
            .filter(|line| line.starts_with('!'))
            .filter_map(|line| line.rsplit('\t').next());
        let rejections: Vec<_> = rejections.collect();
        let is_race = |reason: &str| {
            let race_markers = [
                "[rejected]",
                "failed to update ref",
                "lock",
                "incorrect old value",
                "already exists",
            ];
            race_markers.iter().any(|marker| reason.replace("block", "").contains(marker))
        };
        match rejections.iter().find(|reason| !is_race(reason)) {
            Some(reason) => {
                Ok(PushOutcome::Rejected(append_server_messages(reason, &output.stderr)))
            }
            None if rejections.is_empty() => Err(process::command_error(&output, "push evidence")),
            None => Ok(PushOutcome::Conflict),
        }
    }
}
