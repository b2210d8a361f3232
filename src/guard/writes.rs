//! Infers from a command's arguments which files it would change.

use std::path::{Path, PathBuf};

use super::GuardPaths;
use super::git::{GitInvocation, HarmoniaInvocation};
use crate::syntax::shell::{
    Command, Options, compute_find_globs, is_known, is_one_of, join_normalized,
};

/// The effect of a command on a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The content changes.
    Write,
    /// The mode or owner changes.
    Mode,
    /// The path and its descendants are moved.
    Move,
    /// The path is deleted if it is a file.
    Remove,
    /// The path is deleted recursively.
    RemoveTree,
}

/// A path that a command changes. The path may contain globs and placeholders for unknown text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    /// The absolute path, with symlinks resolved.
    pub path: PathBuf,
    /// The effect on the path.
    pub effect: Effect,
}

/// Returns every change that can be inferred from the arguments and redirections of `command`.
pub(crate) fn list_changes(command: &Command) -> Vec<Change> {
    let redirected = command.writes.iter().map(|file| (file.clone(), Effect::Write));
    let (cwd, argument_targets) = match GitInvocation::from_command(command) {
        Some(git) => (git.cwd.clone(), list_git_targets(&git)),
        None => (command.cwd.clone(), list_program_targets(command)),
    };
    let redirected = redirected.map(|target| (&command.cwd, target));
    redirected
        .chain(argument_targets.into_iter().map(|target| (&cwd, target)))
        .filter(|(_, (name, _))| !name.is_empty())
        .map(|(cwd, (name, effect))| {
            // Deleting the matches of a recursive search is a recursive removal.
            let is_recursive = effect == Effect::Remove && name.contains("/**/");
            let effect = if is_recursive { Effect::RemoveTree } else { effect };
            let name = name.replace("/**/", "/");
            let path = match (effect, join_normalized(cwd, &name)) {
                // Symlinks such as `/dev/stdout` resolve differently in this process than in the
                // command's process.
                (_, path) if path.starts_with("/dev") => path,
                (Effect::Write | Effect::Mode, path) => GuardPaths::canonicalize_existing(&path),
                _ => GuardPaths::resolve_entry(cwd, &name),
            };
            Change { path, effect }
        })
        .collect()
}

/// Returns whether `command` may change files that its arguments do not name.
pub(crate) fn may_hide_changes(command: &Command) -> bool {
    const READ_ONLY_PROGRAMS: &str = "cat cd cmp cut diff echo false grep head jq ls nl printf pwd rg sleep stat \
        tail test tr tree true wc which";
    const READ_ONLY_GIT_SUBCOMMANDS: &str =
        "blame cat-file diff grep log ls-files ls-tree rev-parse show status";
    let is_read_only =
        match (HarmoniaInvocation::from_command(command), GitInvocation::from_command(command)) {
            (Some(invocation), _) => {
                invocation.is_any_of(super::approve::SAFE_SUBCOMMANDS)
                    || invocation.is_safe_finding_action()
            }
            (None, Some(git)) => git.is_any_of(READ_ONLY_GIT_SUBCOMMANDS),
            (None, None) => command.program.is_empty() || command.is_program(READ_ONLY_PROGRAMS),
        };
    !is_read_only || !command.writes.iter().all(|file| is_known(file))
}

type Targets = Vec<(String, Effect)>;

fn build_targets(names: &[impl AsRef<str>], effect: Effect) -> Targets {
    names.iter().map(|name| (name.as_ref().to_owned(), effect)).collect()
}

fn list_program_targets(command: &Command) -> Targets {
    let operands = |value_options| command.parse_options(value_options).operands;
    let skip_first_operand =
        |names: Vec<&str>, effect| build_targets(names.get(1..).unwrap_or_default(), effect);
    match command.program.as_str() {
        "rm" if command.parse_options("").has_option("-r -R --r[ecursive]") => {
            build_targets(&operands(""), Effect::RemoveTree)
        }
        "rimraf" | "remove-item" => build_targets(&operands(""), Effect::RemoveTree),
        "rm" | "unlink" | "rmdir" => build_targets(&operands(""), Effect::Remove),
        "trash" | "trash-put" => build_targets(&operands(""), Effect::Move),
        "find" if command.args.iter().any(|arg| arg == "-delete") => {
            build_targets(&compute_find_globs(command), Effect::RemoveTree)
        }
        "tee" | "sponge" | "shred" => build_targets(&operands("-n -s"), Effect::Write),
        "touch" | "truncate" => build_targets(&operands("-s -r -d -t --size"), Effect::Write),
        "ed" | "ex" | "vi" | "vim" | "nvim" | "nano" => {
            build_targets(&operands("-c"), Effect::Write)
        }
        "patch" => build_targets(
            &operands("-p -i -d").into_iter().take(1).collect::<Vec<_>>(),
            Effect::Write,
        ),
        // A mode such as `-x` looks like an option.
        "chmod" | "chown" | "chgrp" | "chattr" => {
            let args = command.args.iter().filter(|arg| !is_one_of(arg, "-R -f -v -c -h"));
            skip_first_operand(
                args.filter(|a| !a.starts_with("--")).map(|a| &**a).collect(),
                Effect::Mode,
            )
        }
        "dd" => {
            let outputs = command.args.iter().filter_map(|arg| arg.strip_prefix("of="));
            build_targets(&outputs.collect::<Vec<_>>(), Effect::Write)
        }
        "sed" | "gsed" | "perl" | "ruby" => {
            let options = command.parse_options("-e -f -M -I --expression --file");
            match (
                options.has_option("-i --in-place"),
                options.has_option("-e -f --expression --file"),
            ) {
                (false, _) => Vec::new(),
                (true, true) => build_targets(&options.operands, Effect::Write),
                // BSD sed takes an empty backup suffix as an argument of its own.
                (true, false) => {
                    let operands =
                        options.operands.into_iter().filter(|operand| !operand.is_empty());
                    skip_first_operand(operands.collect(), Effect::Write)
                }
            }
        }
        "curl" => build_targets(
            &command.parse_options("-o --output").get_values("-o --output"),
            Effect::Write,
        ),
        "wget" => build_targets(
            &command.parse_options("-O").get_values("-O --output-document"),
            Effect::Write,
        ),
        "cp" | "mv" | "ln" | "install" | "rsync" => {
            let value_options =
                if command.is_program("rsync") { "-e --exclude --include" } else { "-t -m -S" };
            list_copy_targets(
                &command.cwd,
                command.is_program("mv"),
                command.parse_options(value_options),
            )
        }
        _ => Vec::new(),
    }
}

fn list_copy_targets(cwd: &Path, is_move: bool, options: Options<'_>) -> Targets {
    let mut sources = options.operands.clone();
    let Some(target) = options.get_value("-t --target-directory").or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let mut targets = if is_move { build_targets(&sources, Effect::Move) } else { Vec::new() };
    let into_directory = target.ends_with('/') || join_normalized(cwd, target).is_dir();
    for source in sources {
        let name = source.rsplit('/').next().filter(|_| into_directory);
        targets
            .push((name.map_or(target.into(), |name| format!("{target}/{name}")), Effect::Write));
    }
    let deletes_extraneous = options.flags.iter().any(|(flag, _)| flag.starts_with("--delete"));
    if deletes_extraneous && !options.has_option("-n --dry-run") {
        targets.push((format!("{target}/*"), Effect::RemoveTree));
    }
    targets
}

fn list_git_targets(git: &GitInvocation<'_>) -> Targets {
    let options = git.parse_options();
    match git.subcommand {
        "rm" if !options.has_option("--cached -n --dry-run") => {
            build_targets(&options.operands, Effect::Move)
        }
        "mv" => list_copy_targets(&git.cwd, true, options),
        "restore" if !options.has_option("-S --staged") || options.has_option("-W --worktree") => {
            build_targets(&options.operands, Effect::Write)
        }
        "checkout" => match git.args.iter().position(|arg| arg == "--") {
            Some(separator_index) => build_targets(&git.args[separator_index + 1..], Effect::Write),
            None => {
                let is_path = |name: &&str| {
                    *name == "*"
                        || join_normalized(&git.cwd, name).is_file()
                        || name.starts_with(['.', ':'])
                };
                build_targets(
                    &options.operands.into_iter().filter(is_path).collect::<Vec<_>>(),
                    Effect::Write,
                )
            }
        },
        _ => Vec::new(),
    }
}
