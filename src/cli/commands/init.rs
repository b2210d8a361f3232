//! `git harmonia init`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use crate::cli::ui::{BOLD, HIGHLIGHT, Ui, paint};
use crate::cli::{ExitStatus, confirmation};
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::project::Project;
use crate::publish::{list_primary_remotes, receives_learnings};
use crate::setup::detect::{CommandKey, ProjectDirectory, list_missing_programs};
use crate::setup::push_hook::InstallMethod;
use crate::setup::trunk::{TrunkDetection, TrunkSelection, detect_trunk, resolve_trunk_name};
use crate::setup::{InitReport, PolicyOrigin, find_disabled_reason, init_clone};
use crate::task::consent::ConsentRequest;
use crate::trust::SIGNERS_PATH;
use crate::{env, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep the policy under the git directory, write nothing in the work tree, publish nothing
    #[arg(long)]
    local: bool,
    /// The branch that work is merged into, if it is not the remote's default
    #[arg(long, value_name = "REMOTE/BRANCH")]
    trunk: Option<String>,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let repo = Rc::new(Repo::discover(".".as_ref())?);
    let root = repo.root()?;
    let choice = match &args.trunk {
        Some(name) => resolve_trunk_name(&repo, name)?,
        None => match detect_trunk(&repo)? {
            TrunkDetection::Unique(choice) => choice,
            TrunkDetection::Ambiguous(branches) => prompt_for_trunk(&repo, &branches)?,
        },
    };
    let report = init_clone(&repo, &choice, args.local, &env::find_current_exe()?)?;
    // Reopen the project to load the configuration that was just written.
    let project = ui.open_project()?;
    let disabled_reason = find_disabled_reason(&project.repo);

    let unborn_suffix = if choice.trunk.tip.is_none() { " (no commits there yet)" } else { "" };
    print_row(ui, "trunk", &format!("{}{unborn_suffix}", choice.trunk.name()));
    print_row(ui, "policy", &describe_policy(&report, root));
    print_row(
        ui,
        "hook",
        &if disabled_reason.is_some() {
            "not in force".into()
        } else {
            describe_hook(&report, root)
        },
    );
    print_row(ui, "publishes", &describe_publishing(&report, &project));
    super::man::install_beside_executable(ui);
    print_warnings(&report, root, ui);
    if let Some(disabled_reason) = disabled_reason {
        return Err(disabled_reason);
    }

    let request = ConsentRequest::load_worktree(&project, None)?;
    let mut steps = list_policy_setup_steps(&report, &project)?;
    if !request.is_fully_trusted() && confirmation::ensure_interactive("trust").is_ok() {
        ui.print_line("");
        if let Err(declined) = super::trust::prompt_for_consent(&project, &request, ui) {
            ui.print_note(text::escape_controls(&declined.message));
            steps.push(format!(
                "edit {}, then run `git harmonia trust`",
                format_relative_path(&report.policy.path, root)
            ));
        } else if !super::trust::try_new_commands(&project, &request, ui)? {
            steps.push("make `git harmonia check` pass".to_owned());
        }
    } else if !request.is_fully_trusted() {
        steps
            .push("run `git harmonia trust` to see the policy's commands and agree to them".into());
    }
    steps.extend(list_next_steps(&report));
    ui.print_line("");
    for step in steps {
        ui.print_line(format!("{} {step}", paint(HIGHLIGHT, "next:")));
    }
    Ok(ExitStatus::Success)
}

fn prompt_for_trunk(repo: &Repo, branches: &[String]) -> Result<TrunkSelection> {
    let candidates =
        if branches.is_empty() { "no branch".into() } else { text::join_truncated(branches, 8) };
    let ambiguous_trunk_error = || {
        let example =
            branches.first().map_or("origin/main".into(), |name| text::quote_shell_word(name));
        Error::indeterminate(format!("cannot tell which branch is the trunk among {candidates}"))
            .hint(format!("name it, as in `git harmonia init --trunk {example}`"))
    };
    confirmation::ensure_interactive("init").map_err(|_| ambiguous_trunk_error())?;
    let mut answer = String::new();
    write!(io::stderr(), "Which branch is the trunk ({candidates})? ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .context("ask for the trunk")?;
    if answer.trim().is_empty() {
        Err(ambiguous_trunk_error())
    } else {
        resolve_trunk_name(repo, &answer)
    }
}

fn print_row(ui: &mut Ui, label: &str, value: &str) {
    let value = text::escape_controls(value).replace('\n', &format!("\n{:11}", ""));
    ui.print_line(format!("{} {value}", paint(BOLD, format!("{label:10}"))));
}

/// Formats `path` relative to the work tree `root`, if it is inside it.
pub(crate) fn format_relative_path(path: &Path, root: &Path) -> String {
    text::escape_line(&path.strip_prefix(root).unwrap_or(path).to_string_lossy())
}

fn describe_policy(report: &InitReport, root: &Path) -> String {
    let path = format_relative_path(&report.policy.path, root);
    match &report.policy.origin {
        PolicyOrigin::Existing if report.policy.path.exists() => path,
        PolicyOrigin::Existing => format!("{path}, as committed; it is not in this checkout"),
        PolicyOrigin::Restored => format!("{path}, from the earlier `init --local`"),
        PolicyOrigin::Proposed(proposal) if proposal.commands.is_empty() => {
            format!("{path}, new; no commands were found to propose")
        }
        PolicyOrigin::Proposed(proposal) => {
            let keys: Vec<_> = proposal.commands.iter().map(|command| &*command.name).collect();
            format!("{path}, new for {}: {}", proposal.ecosystems.join(" and "), keys.join(", "))
        }
    }
}

fn describe_hook(report: &InitReport, root: &Path) -> String {
    match &report.hook.method {
        InstallMethod::File { chained_hook: None, .. } => "pre-push is installed".into(),
        InstallMethod::File { chained_hook: Some(hook), .. } => {
            format!(
                "pre-push is installed; the earlier one runs first, from {}",
                format_relative_path(hook, root)
            )
        }
        InstallMethod::Forwarded => {
            "pre-push is installed; the project's own hooks run first".into()
        }
        InstallMethod::Configured => "pre-push is registered in git's configuration".into(),
        InstallMethod::Manual => "pre-push runs through the line in your own hook".into(),
    }
}

fn describe_publishing(report: &InitReport, project: &Project) -> String {
    if report.local {
        return "nothing (--local); to change that, run `git harmonia uninstall`, then `init`"
            .into();
    }
    if report.urls.is_empty() {
        return "nothing, since there is no remote; run `git harmonia init` again after adding one"
            .into();
    }
    let policy = project.load_worktree_policy().ok().flatten();
    let mut remotes = list_primary_remotes(project);
    let remote_count = remotes.len();
    remotes.retain(|remote| receives_learnings(project, remote, &report.urls).unwrap_or(false));
    let (published_content, learnings_line) = match policy.map(|policy| policy.share) {
        Some(crate::model::policy::Share::Receipts) => {
            ("signed records without their free text", String::new())
        }
        _ if remotes.len() == remote_count => {
            ("signed receipts, reviews, task artifacts and project learnings", String::new())
        }
        _ => {
            let names = if remotes.is_empty() { "no remote".into() } else { remotes.join(" and ") };
            (
                "signed receipts, reviews and task artifacts",
                format!("\nproject learnings go only to {names}"),
            )
        }
    };
    let urls: Vec<_> = report.urls.iter().map(|url| strip_credentials(url)).collect();
    format!(
        "{published_content},\nwith the work that you push to {}{learnings_line}",
        urls.join("\nand to ")
    )
}

fn strip_credentials(url: &str) -> String {
    let Some((scheme, after_scheme)) = url.split_once("://") else { return text::escape_line(url) };
    let authority = after_scheme.split('/').next().unwrap_or_default();
    let host_offset = authority.rfind('@').filter(|_| scheme != "ssh").map_or(0, |index| index + 1);
    text::escape_line(&format!("{scheme}://{}", &after_scheme[host_offset..]))
}

fn print_warnings(report: &InitReport, root: &Path, ui: &Ui) {
    report.warnings.iter().for_each(|warning| ui.print_warning(warning));
    for hook in &report.hook.backup_paths {
        ui.print_warning(&format!(
            "a hook that was replaced no longer runs; it is kept as {}",
            format_relative_path(hook, root)
        ));
    }
    if let InstallMethod::File { is_managed_by_lefthook: true, .. } = report.hook.method {
        ui.print_warning(
            "`lefthook install` overwrites the pre-push hook; run `git harmonia init` after it",
        );
    }
    if !report.policy.staged.is_empty() {
        let files = report.policy.staged.join(" and ");
        ui.print_warning(&format!("git would have ignored {files}, so init staged that for you"));
    }
}

/// Returns the steps that a new policy requires before its commands can pass.
fn list_policy_setup_steps(report: &InitReport, project: &Project) -> Result<Vec<String>> {
    let policy = &report.policy;
    let mut steps = Vec::new();
    if matches!(&policy.origin, PolicyOrigin::Proposed(new) if !new.has_command(CommandKey::Test)) {
        steps.push("add a `test:` command to the policy".to_owned());
    }
    if let PolicyOrigin::Proposed(proposal) = &policy.origin {
        let root = ProjectDirectory::open_root(&project.repo)?;
        let has_setup = proposal.has_command(CommandKey::Setup);
        let runs = proposal.commands.iter().map(|command| &command.candidates[0]);
        let missing: BTreeSet<_> =
            runs.flat_map(|run| list_missing_programs(&root, run, has_setup)).collect();
        if !missing.is_empty() {
            let programs = text::escape_line(&text::join_truncated(&Vec::from_iter(missing), 5));
            steps.push(format!(
                "install what the policy runs and PATH lacks, or edit it: {programs}"
            ));
        }
    }
    if !policy.unignored.is_empty() {
        let ignore_file = if report.local { ".git/info/exclude" } else { ".gitignore" };
        let directories = text::join_truncated(&policy.unignored, 5);
        steps.push(format!("add {directories} to {ignore_file}, since the gates write there"));
    }
    Ok(steps)
}

fn list_next_steps(report: &InitReport) -> Vec<String> {
    let policy = &report.policy;
    let mut steps = Vec::new();
    if !report.local && !policy.is_key_listed && !report.urls.is_empty() {
        steps.push(format!(
            "for others to count this machine's records, run `git harmonia signers add` \
             and get {SIGNERS_PATH} onto the trunk"
        ));
    }
    steps.push(if report.local || matches!(policy.origin, PolicyOrigin::Existing) {
        "begin a task with `git harmonia start TITLE`".to_owned()
    } else {
        "commit .harmonia/, run `git harmonia accept`, and push".to_owned()
    });
    steps
}
