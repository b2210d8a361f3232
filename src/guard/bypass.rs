//! Detects commands that commit, push or merge without running the hooks.

use super::agent_markers::hides_agent_marker;
use super::forge::is_write_request;
use super::git::{GitInvocation, HarmoniaInvocation};
use super::{Violation, quote_command, user_actions};
use crate::env::{REVIEW_TOKEN, TRUST_DIGEST, WORKER_MARKER};
use crate::syntax::shell::{Command, ENV_CLEARED, Options, is_one_of};

const GUARD_NAME: &str = "bypass";
const HOOK_SUBCOMMANDS: &str = "commit push merge pull rebase am cherry-pick revert";
const HINT: &str = "If a hook refuses, fix what it names: `git harmonia next` gives the next step.";

pub(super) fn check_command(command: &Command) -> Option<Violation> {
    let description = detect_env_bypass(command)
        .or_else(|| detect_hook_skip(command).map(str::to_owned))
        .or_else(|| detect_trust_argument(command))
        .or_else(|| detect_reviewer_override(command))?;
    Some(Violation::deny(GUARD_NAME, format!("{} {description}. {HINT}", quote_command(command))))
}

/// Returns a description if `command` is a task runner that exports `HARMONIA_TRUST` from an argument.
fn detect_trust_argument(command: &Command) -> Option<String> {
    let assigns_digest = |arg: &String| arg.starts_with(TRUST_DIGEST) && arg.contains('=');
    (command.args.iter().any(assigns_digest) && command.is_program("make gmake just task rake"))
        .then(describe_trust_assignment)
}

fn describe_trust_assignment() -> String {
    format!("sets {TRUST_DIGEST}, which is a person's consent to run commands")
}

/// Returns a description if `command` runs `review` with a variable of its own, which could select
/// the reviewer's program, endpoint or configuration.
fn detect_reviewer_override(command: &Command) -> Option<String> {
    HarmoniaInvocation::from_command(command)
        .filter(|invocation| invocation.is_any_of("review"))?;
    let harmless_names = "HARMONIA_LOG HARMONIA_PROGRESS_INTERVAL NO_COLOR PAGER GIT_PAGER";
    let (name, _) = command.env.iter().find(|(name, _)| !is_one_of(name, harmless_names))?;
    Some(format!("changes {name}, which could replace the reviewer. Run it without that"))
}

fn detect_hook_skip(command: &Command) -> Option<&'static str> {
    if let Some(git) = GitInvocation::from_command(command) {
        let options = git.parse_options();
        // In `-uno` and `-Sname`, the characters after the first letter are the option's value.
        let n_is_value = git.args.iter().any(|arg| arg.starts_with("-un") || arg.starts_with("-S"));
        let has_short_flag =
            options.has_option("-n") && (!n_is_value || git.args.iter().any(|arg| arg == "-n"));
        let has_no_verify = git.is_any_of(HOOK_SUBCOMMANDS) && options.has_option("--no-veri[fy]")
            || git.is_any_of("commit am") && has_short_flag;
        let is_push_plumbing = git.is_any_of("send-pack http-push");
        return (has_no_verify || is_push_plumbing).then_some("skips the repository's hooks");
    }
    let options = command.parse_options("--settings --setting-sources");
    if user_actions::is_agent_client(command) {
        if options.operands.windows(2).any(|pair| matches!(pair, ["hooks", "disable" | "remove"])) {
            return Some("switches an agent's hooks off");
        }
        let settings = options.get_value("--settings").unwrap_or_default();
        let disables_hooks = options.has_option("--bare --safe-mode --setting-sources")
            || settings.contains("disableAllHooks");
        return disables_hooks.then_some("starts an agent without its hooks");
    }
    let uninstalls_hooks = command.is_program("husky lefthook pre-commit prek")
        && options.get_operand(0) == "uninstall";
    let skips_commit_hooks =
        command.is_program("npm yarn pnpm") && options.has_option("--no-commit-hooks");
    (uninstalls_hooks || skips_commit_hooks).then_some("switches the repository's hooks off")
}

/// Returns a description if `command` is affected by an environment variable that disables hooks or
/// hides an agent marker.
fn detect_env_bypass(command: &Command) -> Option<String> {
    let git = GitInvocation::from_command(command);
    let runs_hooks = git.as_ref().is_some_and(|git| git.is_any_of(HOOK_SUBCOMMANDS))
        || command.is_program("gh")
        || command.is_program("npm yarn pnpm")
            && command.args.iter().any(|a| is_one_of(a, "version release"));
    let checks_witness = HarmoniaInvocation::from_command(command).is_some()
        || git.is_some_and(|git| git.is_any_of("push"));
    let exports_variable = command.is_program("export declare typeset");
    let name = command.env.iter().map(|(name, _)| name.as_str()).find(|&name| {
        let value = command.get_env(name).unwrap_or_default();
        let mentions_hooks =
            value.to_lowercase().contains("hookspath") || value.starts_with("hook.");
        match name {
            "HUSKY" | "LEFTHOOK" | "HK" => {
                (runs_hooks || exports_variable) && is_one_of(value, "0 false")
            }
            "HUSKY_SKIP_HOOKS"
            | "LEFTHOOK_EXCLUDE"
            | "OVERCOMMIT_DISABLE"
            | "SKIP_SIMPLE_GIT_HOOKS"
            | "PREK_SKIP"
            | "HK_SKIP_HOOK"
            | "HK_SKIP_STEPS"
            | "PRE_COMMIT_ALLOW_NO_CONFIG" => (runs_hooks || exports_variable) && !value.is_empty(),
            "SKIP" | "SKIP_HOOKS" | "NO_VERIFY" => runs_hooks && !value.is_empty(),
            // `export NAME` exports a value that the parser may not have seen assigned.
            TRUST_DIGEST => !value.is_empty() || command.is_program("export"),
            "QWEN_CODE_SAFE_MODE" | "QWEN_CODE_SIMPLE" => {
                user_actions::is_agent_client(command) && !value.is_empty()
            }
            "HARMONIA_DISABLE" => {
                runs_hooks
                    || exports_variable
                    || checks_witness
                    || user_actions::is_agent_client(command)
            }
            "HARMONIA_HOME" | "HOME" | REVIEW_TOKEN | ENV_CLEARED => checks_witness,
            _ if name.starts_with("GIT_CONFIG_") => {
                (runs_hooks || exports_variable) && mentions_hooks
            }
            _ => {
                // A nested host sets its own marker again, but nothing restores the worker marker.
                let affects_witness = checks_witness
                    || name == WORKER_MARKER && user_actions::is_agent_client(command);
                affects_witness && hides_agent_marker(name, value)
            }
        }
    })?;
    Some(match name {
        ENV_CLEARED => {
            "runs with its environment cleared, which hides that an agent is at work".into()
        }
        TRUST_DIGEST => describe_trust_assignment(),
        _ => format!("changes {name} to get around the hooks"),
    })
}

/// Returns whether `command` pushes, or is a kind of command that often pushes.
pub(crate) fn may_push(command: &Command) -> bool {
    let mentions_publishing = |arg: &String| {
        ["push", "release", "publish", "deploy"].iter().any(|keyword| arg.contains(keyword))
    };
    match GitInvocation::from_command(command) {
        Some(git) => {
            git.is_any_of("push")
                || git.is_any_of("subtree submodule flow")
                    && git.args.iter().any(mentions_publishing)
        }
        None => {
            let is_script_runner = command
                .is_program("sh bash make just task npm npx yarn pnpm cargo")
                || command.path.contains('/');
            command.is_program("gh glab gt")
                || is_script_runner
                    && (mentions_publishing(&command.path)
                        || command.args.iter().any(mentions_publishing))
        }
    }
}

/// The target of a merge on the forge, which does not run the pre-push hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MergeTarget<'a> {
    /// The pull request of the current branch.
    Current,
    /// A branch or commit.
    Named(&'a str),
    /// A pull request identified by number or URL, whose branch is known only to the forge.
    Numbered,
}

/// Returns the merge target if `command` requests a merge on a forge.
pub(crate) fn parse_forge_merge(command: &Command) -> Option<MergeTarget<'_>> {
    if !command.is_program("gh glab") {
        return None;
    }
    let value_options = "-R -b -t -F -A -X -f -H --repo --body --subject --body-file --author-email \
        --match-head-commit --sha --method";
    let options = command.parse_options(value_options);
    let merge = match options.operands.as_slice() {
        _ if options.has_option("--help --disable-auto") => return None,
        ["pr" | "mr", "merge"] => MergeTarget::Current,
        ["pr" | "mr", "merge", selector, ..] => {
            let is_number = selector.trim_start_matches('#').parse::<u64>().is_ok();
            if is_number || selector.contains("://") {
                MergeTarget::Numbered
            } else {
                MergeTarget::Named(selector)
            }
        }
        ["api", path, ..] if is_api_merge(path, command, &options) => MergeTarget::Numbered,
        _ => return None,
    };
    Some(options.get_value("--match-head-commit --sha").map_or(merge, MergeTarget::Named))
}

fn is_api_merge(path: &str, command: &Command, options: &Options<'_>) -> bool {
    let mutations = ["mergePullRequest", "mergeBranch", "enablePullRequestAutoMerge"];
    let contains_mutation = |text: &String| mutations.iter().any(|name| text.contains(name));

    match path.rsplit('/').next() {
        Some("merge" | "merges") => is_write_request(options),
        Some("graphql") => command.args.iter().chain(&command.stdin).any(contains_mutation),
        _ => false,
    }
}
