//! Checks the installations in agent hosts. A host silently skips a broken hook, so each hook is
//! probed.

use super::Diagnostic;
use crate::error::Result;
use crate::host::adapter::HostAdapter;
use crate::host::directories::find_user_directory;
use crate::host::install::{InstallPlan, InstallTarget, Manifest, ProbeResult, probe_hook};
use crate::model::host::{HOSTS, Scope};
use crate::project::Project;
use crate::text;

pub(crate) fn check_hosts(project: &Project) -> Result<Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    for target in
        HOSTS.iter().flat_map(|host| InstallTarget::list_all_installed(host, Some(&project.repo)))
    {
        diagnostics.extend(check_drift(&target));
        let Some(adapter) = target.adapter() else { continue };
        diagnostics.extend(check_hooks_enabled(adapter, &target));
        // A project's hooks are inactive until `init`, whose absence another check reports.
        if target.scope == Scope::Project && !project.is_initialised() {
            continue;
        }
        if let ProbeResult::Allowed(stderr) = probe_hook(adapter, &target, project.repo.root()?)? {
            let problem = format!(
                "the hook for {} allowed a call that it must deny {stderr}",
                target.host.title
            );
            let hint = "put this git-harmonia first on PATH, and unset HARMONIA_DISABLE";
            diagnostics.push(Diagnostic::new(problem.trim_end(), hint));
        }
    }
    Ok(diagnostics)
}

fn check_drift(target: &InstallTarget) -> Option<Diagnostic> {
    let drift = Manifest::list_drift(target);
    let problem = if drift.is_empty() {
        // The manifest may have been edited too, so the embedded assets are authoritative.
        let plan = match InstallPlan::for_install(target) {
            Ok(plan) => plan,
            Err(error) => return Some(error.into()),
        };
        let paths: Vec<_> =
            plan.changes.iter().map(|change| target.format_path(&change.path)).collect();
        (!paths.is_empty()).then(|| {
            format!("differs from what this version installs: {}", text::join_truncated(&paths, 5))
        })?
    } else {
        format!("has drifted: {}", text::join_truncated(&drift, 5))
    };
    let hint = format!("run `{}`, which keeps what it replaces", target.format_command("install"));
    let target = target.clone();
    Some(
        Diagnostic::new(format!("the install for {} {problem}", target.host.title), hint).with_fix(
            move |_| {
                let _lock = InstallPlan::lock_target(&target)?;
                InstallPlan::for_install(&target)?.apply()
            },
        ),
    )
}

/// Returns a diagnostic if a host setting prevents the installed hooks from running.
fn check_hooks_enabled(adapter: &dyn HostAdapter, target: &InstallTarget) -> Option<Diagnostic> {
    let user_directory = match target.scope {
        Scope::User => Some(target.root.clone()),
        Scope::Project => find_user_directory(target.host).ok(),
    };
    let disabled =
        adapter.find_disabled_hooks(&target.host_directory(), user_directory.as_deref())?;
    Some(Diagnostic::new(disabled.problem, disabled.hint))
}
