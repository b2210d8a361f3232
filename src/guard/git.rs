//! Parses git and harmonia invocations, including the global options before the subcommand.

use std::path::{Path, PathBuf};

use crate::syntax::shell::{Command, Options, Script, is_one_of, join_normalized, quote_words};

/// Subcommands that need no alias lookup, because git does not let an alias override them.
pub(super) const BUILTIN_SUBCOMMANDS: &str = "add am apply bisect blame branch cat-file check-ignore checkout cherry-pick \
    clean clone commit config describe diff fetch for-each-ref grep harmonia init log ls-files \
    ls-remote ls-tree merge merge-base mv notes pull push rebase reflog remote reset restore \
    rev-list rev-parse revert rm shortlog show stash status submodule switch tag update-ref worktree";
/// Bounds recursive aliases. A later expansion is reported as unparsed.
const MAX_ALIAS_EXPANSIONS: usize = 64;

/// A parsed git invocation.
#[derive(Clone, Debug)]
pub(crate) struct GitInvocation<'a> {
    /// The subcommand.
    pub subcommand: &'a str,
    /// The arguments after the subcommand.
    pub args: &'a [String],
    /// The working directory after applying every `-C` option.
    pub cwd: PathBuf,
    /// The options before the subcommand.
    pub global_options: Options<'a>,
}

impl<'a> GitInvocation<'a> {
    /// Parses `command`. Returns `None` if it does not invoke git.
    pub(crate) fn from_command(command: &'a Command) -> Option<Self> {
        let (global_options, subcommand, args) = if command.program == "git" {
            let value_options =
                "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
            let (global_options, remaining_args) =
                Options::parse_leading(&command.args, value_options);
            (global_options, remaining_args.first()?.as_str(), &remaining_args[1..])
        } else {
            (Options::default(), command.program.strip_prefix("git-")?, &command.args[..])
        };
        let cwd = global_options
            .get_values("-C")
            .iter()
            .fold(command.cwd.clone(), |cwd, directory| join_normalized(&cwd, directory));
        Some(Self { subcommand, args, cwd, global_options })
    }

    /// Returns whether the subcommand is in the space-separated list `subcommands`.
    pub(crate) fn is_any_of(&self, subcommands: &str) -> bool {
        is_one_of(self.subcommand, subcommands)
    }

    /// Parses the subcommand's options. A message or pattern is parsed as an option value even if
    /// it starts with `-`.
    pub(crate) fn parse_options(&self) -> Options<'a> {
        let value_options = match self.subcommand {
            "commit" => {
                "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer"
            }
            "merge" | "pull" | "rebase" => "-m -F -s -X -x --message --strategy --onto --exec",
            "push" => "-o --push-option --repo --receive-pack --exec",
            "clean" => "-e --exclude",
            "checkout" | "switch" => "-b -B -c -C --orphan",
            "restore" => "-s --source",
            "config" => "-f -t --file --blob --type --default --comment --value",
            "notes" => "-m -F -C -c --ref --message",
            "stash" | "tag" | "update-ref" | "symbolic-ref" => "-m --message",
            _ => "",
        };
        Options::parse(self.args, value_options)
    }

    /// Returns the `key=value` arguments of `-c` and `--config-env`.
    pub(crate) fn config_overrides(&self) -> Vec<&'a str> {
        self.global_options.get_values("-c --config-env")
    }
}

/// A parsed `git harmonia` invocation.
#[derive(Clone, Debug)]
pub(crate) struct HarmoniaInvocation<'a> {
    /// The subcommand.
    pub subcommand: &'a str,
    /// The options, and the operands after the subcommand.
    pub options: Options<'a>,
    /// The working directory after applying every `-C` option.
    pub cwd: PathBuf,
}

impl<'a> HarmoniaInvocation<'a> {
    /// Parses `command`. Returns `None` if it does not invoke `git harmonia`.
    pub(crate) fn from_command(command: &'a Command) -> Option<Self> {
        let git =
            GitInvocation::from_command(command).filter(|git| git.subcommand == "harmonia")?;
        let value_options = "-C -m --message --task --rev --tree --base --title --tags --path --lens \
            --agent --model --page --timeout --command --after --run --boundary --scope";
        let mut options = Options::parse(git.args, value_options);
        let asks_for_help = options.has_option("-h --help") || options.operands.is_empty();
        let subcommand = if asks_for_help { "help" } else { options.operands.remove(0) };
        let cwd = options
            .get_values("-C")
            .iter()
            .fold(git.cwd, |cwd, directory| join_normalized(&cwd, directory));
        Some(Self { subcommand, options, cwd })
    }

    /// Returns whether the subcommand is in the space-separated list `subcommands`.
    pub(crate) fn is_any_of(&self, subcommands: &str) -> bool {
        is_one_of(self.subcommand, subcommands)
    }

    /// Returns whether this is `finding` with an action in the space-separated list `actions`.
    pub(crate) fn is_finding_action(&self, actions: &str) -> bool {
        self.subcommand == "finding" && is_one_of(self.options.get_operand(0), actions)
    }

    /// Returns whether this is a `finding` command that only reads or adds local records.
    pub(crate) fn is_safe_finding_action(&self) -> bool {
        self.is_finding_action("add list resolve dispute import")
            && !self.options.has_option("--run")
    }
}

/// Appends the expansion of each git alias in `script` to its commands.
pub(super) fn expand_aliases(
    script: &mut Script,
    lookup_alias: &dyn Fn(&str) -> Option<String>,
    parse: impl Fn(&str, &Path) -> Script,
) {
    let mut inline_aliases: Vec<(String, String)> = Vec::new();
    let (mut command_index, mut expansion_count) = (0, 0);
    while let Some(command) = script.commands.get(command_index) {
        command_index += 1;
        let Some(git) = GitInvocation::from_command(command) else { continue };
        let mut settings: Vec<_> =
            git.config_overrides().iter().filter_map(|s| s.split_once('=')).collect();
        if let ("config", [.., key, value]) =
            (git.subcommand, git.parse_options().operands.as_slice())
        {
            settings.push((key, value));
        }
        let aliases = settings.iter().filter_map(|(k, v)| Some((k.strip_prefix("alias.")?, *v)));
        inline_aliases.extend(aliases.map(|(name, body)| (name.to_owned(), body.to_owned())));
        if git.is_any_of(BUILTIN_SUBCOMMANDS) {
            continue;
        }
        let inline_alias = inline_aliases.iter().rev().find(|(name, _)| name == git.subcommand);
        let Some(body) =
            inline_alias.map(|(_, body)| body.clone()).or_else(|| lookup_alias(git.subcommand))
        else {
            continue;
        };
        let expansion = body.strip_prefix('!').map_or_else(|| format!("git {body}"), str::to_owned);
        let line = format!("{expansion} {}", quote_words(git.args));
        if expansion_count == MAX_ALIAS_EXPANSIONS {
            script.unparsed.push(line);
            continue;
        }
        let mut expanded_script = parse(&line, &git.cwd);
        for expanded in &mut expanded_script.commands {
            expanded.env.splice(..0, command.env.iter().cloned());
            expanded.is_inferred |= command.is_inferred;
        }
        script.commands.append(&mut expanded_script.commands);
        script.unparsed.append(&mut expanded_script.unparsed);
        expansion_count += 1;
    }
}
