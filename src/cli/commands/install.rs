//! `git harmonia install`

use std::path::PathBuf;

use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, confirmation, json};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::host::install::{InstallPlan, InstallTarget, detect_hosts};
use crate::model::host::{HOSTS, Host, Scope};
use crate::project::settings::TRUNK;
use crate::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// claude, opencode, codex, gemini, copilot, cursor or qwen; or, with instructions only,
    /// windsurf, aider, kimi, openclaw, antigravity or other. With none, offers those that it finds
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Undo the last install or uninstall that changed something
    #[arg(long, requires = "hosts")]
    rollback: bool,
    #[command(flatten)]
    options: Options,
}

/// The options that `install` and `uninstall` share.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// In this repository, for everyone who works in it (the default in a repository)
    #[arg(long, group = "site")]
    project: bool,
    /// In your own settings, for every repository
    #[arg(long, visible_alias = "global", group = "site")]
    user: bool,
    /// In DIR, as the host's user settings directory
    #[arg(long, value_name = "DIR", group = "site")]
    target: Option<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Install,
    Uninstall,
    Rollback,
}

impl Options {
    pub(crate) fn is_any_set(&self) -> bool {
        self.project || self.user || self.target.is_some() || self.dry_run || self.json
    }

    fn resolve_target(
        &self,
        host: &'static Host,
        repo: &Result<Repo>,
        operation: Operation,
    ) -> Result<InstallTarget> {
        if let Some(directory) = &self.target {
            return InstallTarget::for_directory(host, directory);
        }
        if self.project {
            return InstallTarget::for_project(host, repo.as_ref().map_err(Clone::clone)?);
        }
        if self.user {
            return InstallTarget::for_user(host);
        }
        let repo = repo.as_ref().ok();
        let target = InstallTarget::select_default(host, repo)?;
        let installed = InstallTarget::list_installed(host, repo);
        match &installed[..] {
            [other_target]
                if operation == Operation::Uninstall && other_target.scope != target.scope =>
            {
                Err(Error::refused(format!(
                    "{} is installed elsewhere, not in {}",
                    host.title,
                    target.root.display()
                ))
                .hint(format!("run `{}`", other_target.format_command("uninstall"))))
            }
            _ => Ok(target),
        }
    }
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let hosts =
        if args.hosts.is_empty() { prompt_for_hosts(&args.options, ui)? } else { args.hosts };
    run_operation(
        if args.rollback { Operation::Rollback } else { Operation::Install },
        &hosts,
        &args.options,
        ui,
    )
}

/// Lists the detected hosts, and returns those that the user confirms.
fn prompt_for_hosts(options: &Options, ui: &mut Ui) -> Result<Vec<String>> {
    if options.target.is_some() {
        return Err(Error::usage("--target needs a host")
            .hint("run `git harmonia install HOST --target DIR`"));
    }
    let (detected_hosts, repo) = (detect_hosts(), Repo::discover(".".as_ref()));
    let is_installed = |host| !InstallTarget::list_installed(host, repo.as_ref().ok()).is_empty();
    if options.json {
        let to_json = |host: &&'static Host| json::DetectedHost {
            host: host.name,
            installed: is_installed(host),
        };
        ui.print_json(&detected_hosts.iter().map(to_json).collect::<Vec<_>>());
        return Ok(Vec::new());
    }
    if detected_hosts.is_empty() {
        ui.print_line("found no agent host on PATH or in your home directory");
        let names: Vec<_> = HOSTS.iter().map(|host| host.name).collect();
        ui.print_hint(format!("run `git harmonia install HOST` with one of {}", names.join(", ")));
    }
    let mut selected_hosts = Vec::new();
    for host in detected_hosts {
        if is_installed(host) {
            ui.print_line(format!("{host:12} {} is set up", host.title));
            continue;
        }
        let Ok(target) = options.resolve_target(host, &repo, Operation::Install) else { continue };
        let line = format!("{host:12} found {}: {}", host.title, target.format_command("install"));
        if confirmation::ensure_interactive("install").is_err() {
            ui.print_line(line);
        } else if confirmation::confirm_action("install", &line, "Run that?").is_ok() {
            selected_hosts.push(host.name.into());
        }
    }
    Ok(selected_hosts)
}

pub(crate) fn run_operation(
    operation: Operation,
    hosts: &[String],
    options: &Options,
    ui: &mut Ui,
) -> Result<ExitStatus> {
    let repo = Repo::discover(".".as_ref());
    let targets = hosts.iter().map(|name| options.resolve_target(name.parse()?, &repo, operation));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    if options.target.is_some() && targets.len() > 1 {
        return Err(Error::usage("--target names one host's directory")
            .hint("install the hosts one at a time"));
    }
    let plan = |target| match operation {
        Operation::Install => InstallPlan::for_install(target),
        Operation::Uninstall => InstallPlan::for_uninstall(target),
        Operation::Rollback => InstallPlan::for_rollback(target),
    };
    // Plan every target first, so that an error in any of them aborts before a file is modified.
    targets.iter().try_for_each(|target| plan(target).map(drop))?;
    let mut results = Vec::new();
    for target in &targets {
        let lock = (!options.dry_run).then(|| InstallPlan::lock_target(target)).transpose()?;
        let plan = plan(target)?;
        if lock.is_some() {
            plan.apply()?;
        }
        results.push(json::Installation::new(target, &plan));
        if !options.json {
            print_report(operation, target, &plan, options.dry_run, ui);
        }
        if operation == Operation::Install && !options.dry_run {
            print_post_install_hints(target, repo.as_ref().ok(), !plan.changes.is_empty(), ui);
        }
    }
    if options.json && !targets.is_empty() {
        ui.print_json(&results);
    }
    Ok(ExitStatus::Success)
}

fn print_report(
    operation: Operation,
    target: &InstallTarget,
    plan: &InstallPlan<'_>,
    dry_run: bool,
    ui: &mut Ui,
) {
    for change in &plan.changes {
        let path = target.format_path(&change.path);
        if dry_run {
            ui.print_line(format!("would {} {path}", change.action()));
        } else if change.overwrites_user_edit {
            ui.print_warning(&format!(
                "{path} had been edited; `{} --rollback` restores it",
                target.format_command("install")
            ));
        }
    }
    let location = match (target.scope, &plan.changes[..]) {
        (_, [change, _manifest]) => target.format_path(&change.path),
        (Scope::Project, _) if target.adapter().is_some() => {
            target.format_path(target.host.project_directory)
        }
        _ => text::escape_line(&target.root.to_string_lossy()),
    };
    let (title, changed) = (target.host.title, text::format_count(plan.changes.len(), "file"));
    match (operation, plan.changes.is_empty()) {
        (Operation::Install, true) => ui.print_line(format!("{title} is up to date in {location}")),
        (_, true) => {
            ui.print_line(format!("{title}: no git-harmonia file to change in {location}"))
        }
        _ if dry_run => {}
        (Operation::Install, _) => {
            ui.print_line(format!("installed for {title} in {location} ({changed} changed)"))
        }
        (Operation::Uninstall, _) => {
            ui.print_line(format!("uninstalled for {title} from {location} ({changed} changed)"))
        }
        (Operation::Rollback, _) => {
            ui.print_line(format!("rolled back for {title} in {location} ({changed} changed)"))
        }
    }
}

/// Prints the steps that remain before the installation at `target` is enforced.
fn print_post_install_hints(target: &InstallTarget, repo: Option<&Repo>, changed: bool, ui: &Ui) {
    let host = target.host;
    let requires_path_lookup = target.adapter().is_some() && target.scope == Scope::Project;
    if requires_path_lookup && which::which("git-harmonia").is_err() {
        ui.print_warning("git-harmonia is not on PATH, where the hooks look for it");
    }
    if repo.is_some_and(|repo| repo.config_string(TRUNK).is_none()) {
        ui.print_hint("run `git harmonia init`: nothing is enforced in this clone until then");
    }
    if changed && !host.post_install_note.is_empty() {
        ui.print_hint(host.post_install_note);
    }
    match target.adapter().filter(|_| changed) {
        Some(adapter) => ui.print_hint(format!(
            "start a new session, and type {}quick REQUEST",
            adapter.command_prefix()
        )),
        None if changed => {
            ui.print_hint("this host gets instructions only; the push gate enforces them")
        }
        None => {}
    }
}
