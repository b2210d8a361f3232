//! Denies a push that nothing would check: the clone is not initialised, or git would not run the
//! pre-push hook.

use std::path::Path;

use super::context::HookContext;
use super::format_error;
use crate::git::Repo;
use crate::guard::git::GitInvocation;
use crate::guard::{Violation, bypass, forge, pushes};
use crate::model::policy;
use crate::project::settings::TRUNK;
use crate::project::trunk::Trunk;
use crate::setup::find_disabled_reason;
use crate::syntax::shell::{Command, Script, is_known};

/// Returns a violation for the first command in `script` that would write to a remote unchecked.
pub(super) fn check_script(context: &HookContext<'_>, script: &Script) -> Option<Violation> {
    script.commands.iter().find_map(|command| {
        let check = |cwd: &Path, needs_hook| {
            let is_resolved = is_known(&cwd.to_string_lossy());
            check_directory(if is_resolved { cwd } else { &context.cwd }, needs_hook)
        };
        if let Some(push) = pushes::parse_hookless_push(command) {
            check(&push.cwd, false)
        } else if is_hooked_push(command) {
            let git = GitInvocation::from_command(command);
            check(git.as_ref().map_or(&command.cwd, |git| &git.cwd), true)
        } else if bypass::parse_forge_merge(command).is_some()
            || forge::parse_forge_write(command).is_some()
        {
            check(&command.cwd, false)
        } else {
            None
        }
    })
}

/// Returns whether `command` pushes and relies on the pre-push hook.
fn is_hooked_push(command: &Command) -> bool {
    let is_push = match GitInvocation::from_command(command) {
        Some(git) if git.is_any_of("push") => true,
        Some(git) if git.is_any_of("subtree") => git.args.iter().any(|arg| arg == "push"),
        _ => pushes::is_stack_push(command),
    };
    is_push && !command.parse_options("-o").has_option("-n --dry-run -h --help")
}

/// Checks the repository at `directory`. Without `needs_hook`, the guards evaluate the push
/// themselves, which requires only that `init` has run.
fn check_directory(directory: &Path, needs_hook: bool) -> Option<Violation> {
    let repo = Repo::discover(directory).ok()?;
    let is_initialised = repo.config_string(TRUNK).is_some();
    let is_required = if is_initialised { needs_hook } else { has_trunk_policy(&repo) };
    let error = is_required.then(|| find_disabled_reason(&repo))??;
    let reason = format!(
        "This push would not be checked: {}\nRepair that in a call of its own, then push again.",
        format_error(&error)
    );
    Some(Violation::deny("bypass", reason))
}

/// Returns whether the trunk has a policy. If the trunk is ambiguous, `HEAD` is used instead.
pub(super) fn has_trunk_policy(repo: &Repo) -> bool {
    let trunk_tip = Trunk::detect(repo).ok().flatten().and_then(|trunk| trunk.tip);
    let tip = trunk_tip.or_else(|| repo.read_head().ok().flatten());
    let content = repo.read_tree_id(tip).and_then(|tree| repo.read_file(tree, policy::PATH));
    content.is_ok_and(|content| content.is_some())
}
