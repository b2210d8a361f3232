//! Terminal output: results go to stdout and diagnostics to stderr. Colour is used only on a
//! terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::rc::Rc;

use super::ExitStatus;
use super::json::JsonOutput;
use super::recorder::record_event;
use crate::error::{Error, ErrorKind, Result};
use crate::project::Project;
use crate::project::shared_run::RunEvent;
pub(crate) use crate::report::style::{BOLD, DIM, ERROR, HIGHLIGHT, SUCCESS, WARNING, paint};
use crate::text;

#[derive(Default)]
pub(crate) struct Ui {
    /// The open projects, whose warnings `finish` prints.
    projects: Vec<Rc<Project>>,
    /// The first error that occurred while writing to stdout.
    write_error: Option<io::Error>,
}

impl Ui {
    /// Opens the project that contains the working directory.
    pub(crate) fn open_project(&mut self) -> Result<Rc<Project>> {
        Ok(self.register_project(Project::open(Path::new("."))?))
    }

    /// Registers `project`, so that `finish` prints its warnings.
    pub(crate) fn register_project(&mut self, project: Project) -> Rc<Project> {
        let project = Rc::new(project);
        self.projects.push(Rc::clone(&project));
        project
    }

    fn record_write_result(&mut self, result: io::Result<()>) {
        // A broken pipe means that the reader exited early, which must not change the exit status.
        if let Err(error) = result
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.write_error.get_or_insert(error);
        }
    }

    /// Prints `lines` and a newline to stdout. The caller must escape any untrusted text.
    pub(crate) fn print_line(&mut self, lines: impl Display) {
        record_event(|| RunEvent::Line(lines.to_string()));
        self.record_write_result(anstream::stdout().write_all(format!("{lines}\n").as_bytes()));
    }

    /// Prints `content` to stdout: verbatim if redirected, and with control characters escaped on a
    /// terminal.
    pub(crate) fn print_document(&mut self, content: &str) {
        self.print_bytes(
            if io::stdout().is_terminal() {
                text::escape_controls(content)
            } else {
                content.into()
            }
            .as_bytes(),
        );
    }

    /// Writes `bytes` to stdout verbatim.
    pub(crate) fn print_bytes(&mut self, bytes: &[u8]) {
        record_event(|| RunEvent::Text(String::from_utf8_lossy(bytes).into_owned()));
        let mut stdout = io::stdout();
        self.record_write_result(stdout.write_all(bytes).and_then(|()| stdout.flush()));
    }

    /// Prints `value` to stdout as one line of JSON.
    pub(crate) fn print_json(&mut self, value: &impl JsonOutput) {
        let mut json = serde_json::to_vec(value).expect("command results always serialize to JSON");
        json.push(b'\n');
        self.print_bytes(&json);
    }

    /// Prints `lines` and a newline to stderr.
    pub(crate) fn print_note(&self, lines: impl Display) {
        record_event(|| RunEvent::Note(lines.to_string()));
        let _ = anstream::stderr().write_all(format!("{lines}\n").as_bytes());
    }

    pub(crate) fn print_warning(&self, warning: &str) {
        self.print_note(format!(
            "{} {}",
            paint(WARNING, "warning:"),
            text::escape_controls(warning)
        ));
    }

    pub(crate) fn print_hint(&self, hint: impl Display) {
        self.print_note(format!(
            "{} {}",
            paint(HIGHLIGHT, "hint:"),
            text::escape_controls(&hint.to_string())
        ));
    }

    pub(crate) fn print_error(&self, error: &Error) {
        self.print_note(format!(
            "{} {}",
            paint(ERROR, "error:"),
            text::escape_controls(&error.message)
        ));
        error.hint.iter().for_each(|hint| self.print_hint(hint));
    }

    /// Prints the pending warnings and any error, and returns the final exit status or error kind.
    pub(crate) fn finish(mut self, result: Result<ExitStatus>) -> Result<ExitStatus, ErrorKind> {
        let mut warnings: Vec<_> =
            self.projects.iter().flat_map(|project| project.store.take_warnings()).collect();
        warnings.dedup();
        warnings.iter().for_each(|warning| self.print_warning(warning));
        let write_error = self.write_error.take().map(|error| {
            Error::indeterminate(format!("cannot write the result: {error}")).with_source(error)
        });
        result.and_then(|exit| write_error.map_or(Ok(exit), Err)).map_err(|error| {
            for cause in error.iter_causes() {
                tracing::debug!(%cause, "command failed");
            }
            self.print_error(&error);
            error.kind
        })
    }
}
