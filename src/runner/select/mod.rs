//! Rewrites a test script so that it runs selected tests and reports each of them.
//!
//! Each runner's command is replaced in the script's source, so the script's own directories,
//! variables and build steps stay as they are. Package scripts are inlined.

mod arguments;
mod cargo;
mod go;
mod javascript;
mod python;
mod request;
mod unrelated;

use std::cell::Cell;

use request::{Request, Target};

use super::kind::{Ecosystem, Runner};
use super::project::{ProjectFiles, format_relative_path, iter_ancestors};
use super::script::{Body, DefinitionKind, Step};
use crate::model::test_case::TestSelection;
use crate::syntax::shell::is_known;
use crate::text::quote_shell_word;

/// Maximum length of a selected script, which is one argument of a command line. Windows allows
/// 32,767 characters, and escaping can double the length.
const MAX_SCRIPT_BYTES: usize = 16_000;
/// The file that records a runner's failure, so that the remaining runners still run.
const FAILURE_MARKER: &str = "\"$HARMONIA_OUT/runner-failed\"";

/// Returns a variant of `script` that runs at least the tests of `selection` that `script` runs,
/// and reports every test. It is run from the root with `$HARMONIA_OUT` set.
///
/// Returns `None` if a runner that is needed cannot be driven, or if no runner has a selected test.
pub(crate) fn build_selected_script(
    script: &str,
    project: &ProjectFiles<'_>,
    selection: &TestSelection,
) -> Option<String> {
    let body = Body::parse(script, project);
    let mut targets = request::list_targets(selection, project);
    loop {
        let selected_script = rewrite_script(&body, project, targets.as_deref(), None)?;
        match targets {
            Some(too_many) if selected_script.len() > MAX_SCRIPT_BYTES => {
                targets = request::widen_targets(too_many);
            }
            _ => return Some(selected_script),
        }
    }
}

/// Returns a variant of `script` that runs all tests of `runners`, and no other runner.
pub(crate) fn build_runner_script(
    script: &str,
    project: &ProjectFiles<'_>,
    runners: &[Runner],
) -> Option<String> {
    rewrite_script(&Body::parse(script, project), project, None, Some(runners))
}

fn rewrite_script(
    body: &Body,
    project: &ProjectFiles<'_>,
    targets: Option<&[Target<'_>]>,
    runners: Option<&[Runner]>,
) -> Option<String> {
    let rewriter = Rewriter { project, targets, runners, command_count: Cell::new(0) };
    let text = rewriter.rewrite_body(body)?;
    let has_undriven_runner = body
        .list_steps()
        .iter()
        .any(|step| matches!(step.invocation.runner, Some(Runner::Mocha | Runner::Other)));
    // Paths do not show which of two JavaScript runners a file belongs to.
    let is_certain = |target: &Target<'_>| {
        target.is_claimed.get()
            && target
                .file
                .and_then(Ecosystem::from_path)
                .is_some_and(|ecosystem| ecosystem != Ecosystem::JavaScript)
    };
    let is_covered =
        !has_undriven_runner || targets.is_some_and(|targets| targets.iter().all(is_certain));
    (is_covered && rewriter.command_count.get() > 0)
        .then(|| format!("rm -f {FAILURE_MARKER}\n(\n{text}\n) && test ! -e {FAILURE_MARKER}"))
}

struct Rewriter<'a> {
    project: &'a ProjectFiles<'a>,
    targets: Option<&'a [Target<'a>]>,
    /// The runners that are kept, or `None` for all.
    runners: Option<&'a [Runner]>,
    /// The number of runner commands that have been written.
    command_count: Cell<usize>,
}

impl Rewriter<'_> {
    fn rewrite_body(&self, body: &Body) -> Option<String> {
        (!body.is_partial).then_some(())?;
        let source = &body.definition.text;
        let (mut text, mut offset) = (String::new(), 0);
        for step in &body.steps {
            let start = step.command.range.start;
            let has_runner = step.list_steps().iter().any(|step| step.invocation.runner.is_some());
            let (replacement, end) = match step.command.statement_end {
                // The step consumes the output of a command that has been replaced.
                _ if start < offset && !has_runner => continue,
                end if has_runner => (self.rewrite_step(step)?, end?),
                Some(end) if unrelated::is_unrelated(step) => (":".to_owned(), end),
                _ => continue,
            };
            text.extend([source.get(offset..start)?, &replacement]);
            offset = end;
        }
        Some(text + source.get(offset..)?)
    }

    /// Returns the replacement for `step`, which is a runner or reaches one.
    fn rewrite_step(&self, step: &Step) -> Option<String> {
        (step.is_local && is_known(&step.invocation.directory)).then_some(())?;
        let Some(runner) = step.invocation.runner else { return self.inline_bodies(step) };
        let report_stem = format!("$HARMONIA_OUT/selected-{}", self.command_count.get());
        let request = Request { step, project: self.project, targets: self.targets, report_stem };
        let commands = match runner {
            _ if self.runners.is_some_and(|runners| !runners.contains(&runner)) => Some(Vec::new()),
            Runner::Pytest => python::build_pytest_commands(&request),
            Runner::Unittest => python::build_unittest_commands(&request),
            Runner::Vitest => javascript::build_vitest_commands(&request),
            Runner::Jest => javascript::build_jest_commands(&request),
            Runner::Node => javascript::build_node_commands(&request),
            Runner::Go => go::build_commands(&request),
            Runner::Cargo | Runner::Nextest => cargo::build_commands(&request),
            Runner::Mocha | Runner::Other => Some(Vec::new()),
        }?;
        self.command_count.update(|count| count + commands.len());
        let commands: String = commands
            .iter()
            .map(|command| format!("{command} || true >{FAILURE_MARKER}; "))
            .collect();
        Some(if commands.is_empty() { ":".into() } else { format!("{{ {commands}}}") })
    }

    /// Returns a command that runs the rewritten scripts of `step` in their own context.
    fn inline_bodies(&self, step: &Step) -> Option<String> {
        let mut commands = Vec::new();
        for body in &step.bodies {
            let (definition, text) = (&body.definition, self.rewrite_body(body)?);
            let (shell, text) = match &definition.kind {
                DefinitionKind::Inline if is_known(&text) => {
                    (arguments::join_words(&step.words[..step.words.len() - 1]), text)
                }
                DefinitionKind::Package(variables) => {
                    let directory =
                        format_relative_path(&definition.directory, &step.invocation.directory);
                    let search_path: String = iter_ancestors(&definition.directory)
                        .enumerate()
                        .map(|(depth, _)| format!("$PWD/{}node_modules/.bin:", "../".repeat(depth)))
                        .collect();
                    let variables: String = variables
                        .iter()
                        .map(|(name, value)| format!(" {name}={}", quote_shell_word(value)))
                        .collect();
                    let directory = quote_shell_word(&directory);
                    let setup = format!(
                        "export INIT_CWD=\"$PWD\"; cd {directory} || exit; export PATH=\"{search_path}$PATH\"{variables}"
                    );
                    ("sh -c".to_owned(), format!("{setup}; {text}"))
                }
                _ => return None,
            };
            // A package launcher would look for a package named `sh`.
            let launcher_index = step.prefix.iter().position(|word| {
                ["npx", "bunx", "npm", "pnpm", "yarn"].contains(&word.value.as_str())
            });
            let prefix = [
                &step.command.assignments,
                &step.prefix[..launcher_index.unwrap_or(step.prefix.len())],
            ]
            .concat();
            let command =
                format!("{} {shell} {}", arguments::join_words(&prefix), quote_script(&text));
            commands.push(command.trim_start().to_owned());
        }
        Some(format!("{{ {}; }}", commands.join(" && ")))
    }
}

/// Quotes `script` as one word, in a form that stays readable in a log.
fn quote_script(script: &str) -> String {
    format!("'{}'", script.replace('\'', r"'\''"))
}
