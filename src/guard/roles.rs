//! Per-role permissions for recording evidence and editing files.

use super::Violation;
use super::git::HarmoniaInvocation;
use crate::model::role::{EditPermission, Role};

const GUARD_NAME: &str = "role";

/// The properties of a file that determine which roles may edit it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileKind {
    /// Whether the file is a test or is used only by tests.
    pub is_test: bool,
    /// Whether the task's test lock covers the file.
    pub is_locked: bool,
}

/// Returns a violation if `role` may not run `invocation`. A `role` of `None` is an agent without a
/// role.
pub(crate) fn check_command(
    invocation: &HarmoniaInvocation<'_>,
    role: Option<Role>,
) -> Option<Violation> {
    let reason = match (invocation.subcommand, role) {
        ("verdict", Some(Role::Reviewer)) | ("lock", None | Some(Role::TestEngineer)) => {
            return None;
        }
        ("verdict", _) => {
            "Only the reviewer records a verdict, so that nobody reviews their own work. \
            Hand the change to the harmonia:reviewer agent."
                .to_owned()
        }
        (_, role) if role != Some(Role::Reviewer) && invocation.is_finding_action("resolve") => {
            "Only the reviewer resolves a finding. Fix it, or answer it with \
             `git harmonia finding dispute ID -m REASON`, and have the change reviewed."
                .to_owned()
        }
        ("lock", Some(role)) => format!(
            "The {role} cannot lock the tests: that would approve whatever they now say. {DISPUTE_HINT}"
        ),
        (_, Some(role)) if role != Role::Scoper && changes_scope(invocation) => {
            format!(
                "The scope is what the work is reviewed against, so the {role} cannot change it. Report what is wrong with it."
            )
        }
        _ => return None,
    };
    Some(Violation::deny(GUARD_NAME, reason))
}

/// Returns whether `invocation` writes the scope artifact.
pub(crate) fn changes_scope(invocation: &HarmoniaInvocation<'_>) -> bool {
    invocation.is_any_of("put edit") && is_scope_name(invocation.options.get_operand(0))
}

/// Returns whether the user-supplied artifact `name` refers to the scope.
pub(crate) fn is_scope_name(name: &str) -> bool {
    matches!(name.to_ascii_lowercase().as_str(), "scope" | "scope.md")
}

const DISPUTE_HINT: &str =
    "If a test is wrong, leave it failing and say why under `## Dispute` in your summary.";

/// Returns a violation if `role` may not edit `path`.
pub(crate) fn check_edit(role: Role, path: &str, kind: FileKind) -> Option<Violation> {
    let path = crate::text::escape_line(path);
    let reason = match role.edit_permission() {
        EditPermission::AllButTests if kind.is_locked => {
            format!("The {role} cannot change {path}: the tests are locked. {DISPUTE_HINT}")
        }
        EditPermission::Tests if !kind.is_test => format!(
            "The {role} changes only tests, and {path} contains product code. Leave the test \
             failing for the implementer. An inline test module can be changed with the edit tool."
        ),
        EditPermission::Docs if !is_documentation(&path) => {
            format!(
                "The {role} changes only documentation, which {path} is not. Report what you found."
            )
        }
        EditPermission::Nothing => format!(
            "The {role} changes no file, so not {path}. Report what you found, \
             store artifacts with `git harmonia put`, and keep scratch files in `mktemp -d`."
        ),
        _ => return None,
    };
    Some(Violation::deny(GUARD_NAME, reason))
}

fn is_documentation(path: &str) -> bool {
    let path = path.to_lowercase();
    let (directories, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    matches!(extension, "md" | "mdx" | "markdown" | "rst" | "adoc" | "org" | "1")
        || matches!(stem, "readme" | "changelog" | "changes" | "news" | "contributing" | "mkdocs")
        || directories.split('/').any(|directory| {
            matches!(directory, "doc" | "docs" | "documentation" | "man" | "examples")
        })
}
