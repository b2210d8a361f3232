//! Shows text and patches in git's pager.

use std::io::{self, IsTerminal, Write};
use std::process::Stdio;

use crate::error::{Context, Result};
use crate::project::Project;
use crate::report::style::{BOLD, DIM, HIGHLIGHT, REMOVED, SUCCESS, paint};
use crate::{env, process, text};

/// The pagers that show their input as it is. Others, such as delta, parse a patch.
const PLAIN_PAGERS: [&str; 4] = ["less", "more", "most", "cat"];

/// Git's configured pager.
pub(crate) struct Pager {
    command: String,
}

impl Pager {
    pub(crate) fn find(project: &Project) -> Result<Self> {
        Ok(Self { command: project.repo.run_git(&["var", "GIT_PAGER"], "find your pager")? })
    }

    /// Returns whether the pager is known not to parse its input.
    pub(crate) fn is_plain(&self) -> bool {
        let program = self.command.split_whitespace().next().unwrap_or_default();
        PLAIN_PAGERS.contains(&text::file_name(program)) || program == "pager"
    }

    /// Shows the styled `content` on standard output, or on standard error if only that is a
    /// terminal.
    pub(crate) fn show_text(&self, content: &str) -> Result<()> {
        let uses_stdout = io::stdout().is_terminal();
        let color_choice = match uses_stdout {
            true => anstream::AutoStream::choice(&io::stdout()),
            false => anstream::AutoStream::choice(&io::stderr()),
        };
        let content = match color_choice {
            anstream::ColorChoice::Never => anstream::adapter::strip_str(content).to_string(),
            _ => content.to_owned(),
        };
        let mut pager = process::build_shell_command(&self.command, ".".as_ref());
        pager.env("LESS", env::var("LESS").unwrap_or_else(|| "FRX".into())).stdin(Stdio::piped());
        if !uses_stdout {
            pager.stdout(io::stderr());
        }
        let mut pager = pager.spawn().context("start your pager")?;
        // Quitting the pager early closes the pipe.
        let _ = pager.stdin.take().expect("stdin is piped").write_all(content.as_bytes());
        match pager.wait().context("run your pager")?.code() {
            Some(127) if uses_stdout => io::stdout().write_all(content.as_bytes()),
            Some(127) => io::stderr().write_all(content.as_bytes()),
            _ => Ok(()),
        }
        .context("show the change")
    }
}

/// Escapes and colours `patch`. Git would pass a file's escape sequences through, and those could
/// hide lines from a reviewer. With `has_line_numbers`, a gutter shows the new version's lines.
pub(crate) fn colorize_patch(patch: &str, has_line_numbers: bool) -> String {
    let (mut output, mut next_number) = (String::new(), None::<u64>);
    for line in text::escape_controls(patch).lines() {
        if line.starts_with("diff --git") {
            next_number = None;
        } else if line.starts_with("@@") {
            let range = line.split_once('+').map(|(_, range)| range);
            next_number = range.and_then(|range| range.split([',', ' ']).next()?.parse().ok());
        } else if let Some(number) = next_number.as_mut().filter(|_| has_line_numbers) {
            let is_in_new_version = line.starts_with(['+', ' ']);
            let label = if is_in_new_version { number.to_string() } else { String::new() };
            output += &paint(DIM, format!("{label:>7} "));
            *number += u64::from(is_in_new_version);
        }
        output += &match line.chars().next() {
            _ if line.starts_with("diff --git") => paint(BOLD, line),
            Some('+') => paint(SUCCESS, line),
            Some('-') => paint(REMOVED, line),
            Some('@') => paint(HIGHLIGHT, line),
            _ => line.to_owned(),
        };
        output.push('\n');
    }
    output
}
