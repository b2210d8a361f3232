//! Progress display for running gates.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::heartbeat::Heartbeat;
use super::report;
use super::ui::{DIM, Ui, paint};
use crate::gate::progress::{self, GateRun};
use crate::model::evidence::Outcome;
use crate::text;

/// Creates a spinner labelled `name`, and adds it to `multi_progress` if that is given.
pub(crate) fn create_spinner(name: &str, multi_progress: Option<&MultiProgress>) -> ProgressBar {
    let style =
        ProgressStyle::with_template("  {spinner} {prefix:11} {elapsed:>4}  {wide_msg:.dim}");
    let spinner = multi_progress.map_or_else(ProgressBar::new_spinner, |multi_progress| {
        multi_progress.add(ProgressBar::new_spinner())
    });
    let spinner =
        spinner.with_style(style.expect("the template is valid")).with_prefix(name.to_owned());
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

pub(crate) struct Progress {
    /// Drawn only if stderr is a terminal.
    spinner: Option<ProgressBar>,
    /// Whether the gate lines are the command's result, and are therefore printed to stdout.
    prints_to_stdout: bool,
    heartbeat: Heartbeat,
}

impl Progress {
    pub(crate) fn new(prints_to_stdout: bool) -> Self {
        Self { spinner: None, prints_to_stdout, heartbeat: Heartbeat::start() }
    }

    fn clear_spinner(&mut self) {
        self.spinner.take().inspect(|spinner| spinner.finish_and_clear());
    }

    pub(crate) fn handle_event(&mut self, ui: &mut Ui, event: progress::Progress<'_>) {
        self.heartbeat.handle_event(&event);
        match event {
            progress::Progress::Started(name) => {
                self.clear_spinner();
                self.spinner = Some(create_spinner(name, None));
            }
            progress::Progress::OutputLine(line) => {
                self.spinner.iter().for_each(|spinner| spinner.set_message(text::escape_line(line)))
            }
            progress::Progress::Advanced { completed, total } => {
                if let Some(spinner) = &self.spinner {
                    let template = "  {spinner} {prefix:11} {elapsed:>4}  {bar:30.dim} {pos}/{len}";
                    spinner.set_style(
                        ProgressStyle::with_template(template).expect("the template is valid"),
                    );
                    spinner.set_length(total as u64);
                    spinner.set_position(completed as u64);
                }
            }
            progress::Progress::Notice(notice) => {
                let print_notice = || ui.print_note(paint(DIM, text::escape_controls(&notice)));
                self.spinner
                    .as_ref()
                    .map_or_else(print_notice, |spinner| spinner.suspend(print_notice));
            }
            progress::Progress::Finished(run) => {
                self.clear_spinner();
                self.print_gate_result(ui, run);
            }
        }
    }

    fn print_gate_result(&self, ui: &mut Ui, run: &GateRun) {
        let result = &run.result;
        let reused_label = if std::io::stdout().is_terminal() { "cached" } else { "fresh" };
        let duration = run
            .duration
            .map_or(reused_label.into(), |duration| format!("{:.1}s", duration.as_secs_f32()));
        let counts = result.test_counts.map(|counts| counts.to_string());
        let counts = counts.or(result.mutant_counts.map(|counts| counts.to_string()));
        let detail = (!result.detail.is_empty()).then(|| text::escape_line(&result.detail));
        let details =
            counts.into_iter().chain(detail).chain([duration]).collect::<Vec<_>>().join("; ");
        let line = report::format_row(
            result.outcome.into(),
            &run.name,
            &result.outcome.to_string(),
            &details,
        );
        if self.prints_to_stdout {
            ui.print_line(line)
        } else {
            ui.print_note(line)
        }
        if !result.excerpt.trim().is_empty() {
            let lines: Vec<_> = text::escape_controls(result.excerpt.trim_end())
                .lines()
                .map(|line| format!("    {line}"))
                .collect();
            ui.print_note(lines.join("\n"));
        }
        if let Some(log) = run
            .log
            .as_ref()
            .filter(|_| result.outcome > Outcome::Unmeasured && !result.output.is_empty())
        {
            ui.print_note(paint(
                DIM,
                format!("    log: {}", text::escape_line(&log.to_string_lossy())),
            ));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear_spinner();
    }
}
