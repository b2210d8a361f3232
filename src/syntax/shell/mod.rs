//! Static analysis of the commands that a shell command line would run.
//!
//! Quotes are removed, variables that the line sets are expanded, and wrappers such as `sudo` and
//! `sh -c` yield both themselves and the wrapped command. Text that is known only at run time is
//! replaced by a marker character, which propagates through words and pipes like any other
//! character.

mod evaluator;
mod heredoc;
mod inferred;
mod inline;
mod options;
mod output;
mod powershell;
mod prefix;
mod programs;
mod source;
mod walk;
mod word;
mod wrapper;

pub(crate) use options::{Options, is_one_of};
pub(crate) use output::compute_find_globs;
pub(crate) use powershell::{Dialect, translate_to_bash};
pub(crate) use prefix::unwrap_command;
pub(crate) use programs::is_shell;
pub(crate) use programs::is_text_program;
pub(crate) use source::{SourceCommand, SourceScript, Word};
pub(crate) use walk::MAX_BYTES;

use std::path::{Component, Path, PathBuf};

use evaluator::Evaluator;

/// Marker for text that cannot be known without running the line.
pub(crate) const UNKNOWN: char = '\u{e000}';
/// Marker for text that is downloaded or decoded at run time.
pub(crate) const FETCHED: char = '\u{e001}';
/// Marker for the name of a temporary file or directory that the line creates.
pub(crate) const TEMP_NAME: char = '\u{e002}';
/// The pseudo-variable in `Command::env` that records that `env -i` cleared the environment.
pub(crate) const ENV_CLEARED: &str = "*";

/// The shell's state before it runs a line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InitialState<'a> {
    /// The working directory.
    pub cwd: &'a Path,
    /// The root of the work tree.
    pub root: &'a Path,
    /// Variables with known values, including `HOME`.
    pub variables: &'a [(String, String)],
}

/// The commands that one line runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    /// The commands, in start order.
    pub commands: Vec<Command>,
    /// Source that the grammar rejected or that exceeded a limit. `commands` may omit the commands
    /// in it.
    pub unparsed: Vec<String>,
    /// Whether it uses more than words, quotes, pipes, lists and redirections.
    pub is_complex: bool,
}

/// One simple command.
#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    /// The program as written. Empty for a bare assignment or redirection.
    pub path: String,
    /// The program's lower-case file name, without `.exe`.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that the line sets for it. An unset variable has an empty value.
    pub env: Vec<(String, String)>,
    /// The directory that it runs in.
    pub cwd: PathBuf,
    /// Its standard input.
    pub stdin: Option<String>,
    /// Files that its output is redirected to.
    pub writes: Vec<String>,
    /// Whether its standard output goes to a file, a filter or a substitution.
    pub is_output_diverted: bool,
    /// Files that its input is redirected from.
    pub reads: Vec<String>,
    /// Whether it was inferred from the arguments of an unknown program, which may not run it.
    pub is_inferred: bool,
}

impl Script {
    /// Parses the command line `line`, starting from `initial_state`.
    pub(crate) fn parse(line: &str, initial_state: InitialState<'_>) -> Self {
        Evaluator::new(initial_state).eval_line(line)
    }
}

impl Command {
    /// Returns whether the program is one of the space-separated `names`.
    pub(crate) fn is_program(&self, names: &str) -> bool {
        is_one_of(&self.program, names)
    }

    /// Parses the arguments into options and operands. `value_options` lists the options that take
    /// a value.
    pub(crate) fn parse_options(&self, value_options: &str) -> Options<'_> {
        Options::parse(&self.args, value_options)
    }

    /// Returns the value that the line assigns to the variable `name` for this command.
    pub(crate) fn get_env(&self, name: &str) -> Option<&str> {
        self.env.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Formats the command as one line, for a message or a pattern match.
    pub(crate) fn to_command_line(&self) -> String {
        let words: Vec<&str> =
            std::iter::once(&self.program).chain(&self.args).map(String::as_str).collect();
        replace_markers(&words.join(" "))
    }

    /// Returns a command that runs `words` with the same environment, working directory and
    /// standard input.
    pub(crate) fn with_argv(&self, words: &[String]) -> Self {
        let path = words.first().cloned().unwrap_or_default();
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
        Self {
            program: name.trim_suffix(".exe").to_owned(),
            path,
            args: words.iter().skip(1).cloned().collect(),
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            stdin: self.stdin.clone(),
            is_inferred: self.is_inferred,
            ..Self::default()
        }
    }
}

/// Returns whether `text` is statically known: it contains no `UNKNOWN` or `FETCHED` marker.
pub(crate) fn is_known(text: &str) -> bool {
    !text.contains([UNKNOWN, FETCHED])
}

/// Returns `text` with each marker replaced by an ellipsis.
pub(crate) fn replace_markers(text: &str) -> String {
    text.replace([UNKNOWN, FETCHED, TEMP_NAME], "…")
}

/// Joins `path` to `directory` and normalizes `.` and `..` lexically.
///
/// A path that starts with unknown text could be absolute, so it is not joined to `directory`.
pub(crate) fn join_normalized(directory: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let has_unknown_prefix = path.to_string_lossy().starts_with([UNKNOWN, FETCHED]);
    let mut joined = PathBuf::new();
    for component in
        if has_unknown_prefix { Path::new("/") } else { directory }.join(path).components()
    {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(joined.pop()),
            component => joined.push(component),
        }
    }
    joined
}

/// Quotes and joins `words` so that a shell parses them back to the same words.
pub(crate) fn quote_words(words: &[String]) -> String {
    words.iter().map(|word| crate::text::quote_shell_word(word)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_script(line: &str) -> Script {
        let variables = [("HOME".to_owned(), "/home/me".to_owned())];
        let root = Path::new("/repo");
        Script::parse(line, InitialState { cwd: root, root, variables: &variables })
    }

    fn parse_last_command(line: &str) -> Command {
        parse_script(line).commands.pop().unwrap()
    }

    #[test]
    fn equivalent_command_lines_parse_to_same_command() {
        for line in [
            "rm -r ~/a",
            r#"\r"m" '-r' "$HOME"/a"#,
            r"$'\x72m' -r ${HOME:?}/a",
            "sudo -u root env A=1 timeout -s KILL 5 /bin/rm -r ~/a",
            r#"bash -lc 'eval "rm -r ~/a"'"#,
            "c='rm -r'; $c ~/a",
            "echo ~/a | xargs -n1 rm -r",
            "sh <<EOF\nrm -r ~/a\nEOF",
            "cat <<'EOF' | sh\nrm -r ~/a\nEOF",
            "echo 'rm -r ~/a' > x.sh && sh x.sh",
            "rm 2>/dev/null -r ~/a",
            "$(which rm) -r ~/a",
            "sh -c 'rm -r \"$1\"' _ ~/a",
            "for d in ~/a; do rm -r $d; done",
            "python3 -c 'import os; os.system(\"rm -r ~/a\")'",
        ] {
            assert_eq!(parse_last_command(line).to_command_line(), "rm -r /home/me/a", "{line}");
        }
    }

    #[test]
    fn quoted_text_is_not_parsed_as_command() {
        for line in ["echo 'rm -r $(ls)'", "echo <<'EOF'\n$(rm x) `rm y`\nEOF", "echo a # ; rm x"] {
            let programs: Vec<_> =
                parse_script(line).commands.into_iter().map(|c| c.program).collect();
            assert_eq!(programs, ["echo"], "{line}");
        }
    }

    #[test]
    fn substitutions_run_even_inside_a_heredoc() {
        for line in ["cat <<EOF\na $(rm x)\nEOF", "cat <<EOF\na `rm x`\nEOF", "a=\"${b:-$(rm x)}\""]
        {
            assert!(
                parse_script(line).commands.iter().any(|c| c.to_command_line() == "rm x"),
                "{line}"
            );
        }
    }

    #[test]
    fn cd_is_scoped_to_its_subshell() {
        assert_eq!(parse_last_command("cd a/b && cd .. && ls").cwd, Path::new("/repo/a"));
        assert_eq!(parse_last_command("(cd /etc); ls").cwd, Path::new("/repo"));
        let redirected = parse_last_command("cd a && echo x > f");
        assert_eq!((redirected.cwd, redirected.writes), ("/repo/a".into(), vec!["f".to_owned()]));
    }

    #[test]
    fn excessive_nesting_is_reported_as_unparsed() {
        assert!(
            !parse_script(&format!("{}a{}", "$(".repeat(3000), ")".repeat(3000)))
                .unparsed
                .is_empty()
        );
        assert!(!parse_script("a='eval $a'; eval $a").unparsed.is_empty());
    }

    proptest::proptest! {
        #[test]
        fn arbitrary_line_does_not_panic(line in r#"([ a-z$(){}<>|&;'"`\\\n=~é*,-]|sh -c |xargs |EOF|env ){0,40}"#) {
            let script = parse_script(&line);
            proptest::prop_assert!(script.commands.iter().all(|command| command.cwd.has_root()));
        }
    }
}
