//! The executor for Python, JavaScript and TypeScript.
//!
//! All mutants are written into the checkout once, behind a switch. The trusted script reveals each
//! runner's command, and a shim keeps that runner loaded and runs tests on request.

mod capture;
mod channel;
mod driver;
mod executor;
mod instrument;
#[cfg(test)]
mod real_runners;
mod server;
mod servers;
mod survey;

use std::path::Path;

use capture::{Capture, CaptureError};
use channel::Channel;
use executor::InterpretedExecutor;
use instrument::InstrumentedFile;
use servers::Servers;
use survey::{Status, Survey, SurveyedTest};

use super::interface::{Preparation, Reach, Test, TestMap, Workspace};
use super::script::write_source;
use crate::error::Result;
use crate::mutation::mutant::Mutant;
use crate::platform;

/// Prepares the Python runners of the script of `workspace`.
pub(super) fn prepare_python(workspace: &Workspace, mutants: &[Mutant]) -> Result<Preparation> {
    prepare_executor(workspace, mutants, true)
}

/// Prepares the JavaScript runners of the script of `workspace`.
pub(super) fn prepare_javascript(workspace: &Workspace, mutants: &[Mutant]) -> Result<Preparation> {
    prepare_executor(workspace, mutants, false)
}

fn prepare_executor(
    workspace: &Workspace,
    mutants: &[Mutant],
    is_python: bool,
) -> Result<Preparation> {
    let refuse = |reason: &str| Ok(Preparation::Unsupported(reason.into()));
    if !platform::HAS_PROCESS_TREES {
        return refuse("this operating system cannot fork a test runner");
    }
    let channel = Channel::create(&workspace.scratch_directory)?;
    let files = instrument::instrument_files(&workspace.root, mutants, channel.path())?;
    let write_sources = |is_instrumented| {
        files.iter().try_for_each(|file| {
            let text = if is_instrumented { &file.instrumented_source } else { &file.source };
            write_source(workspace, &file.path, text)
        })
    };
    // A build step needs the instrumented files, and a linter that cannot be omitted the originals.
    write_sources(true)?;
    let mut capture = Capture::run_script(workspace)?;
    if matches!(capture, Err(CaptureError::ScriptFailed)) {
        write_sources(false)?;
        capture = Capture::run_script(workspace)?;
        write_sources(true)?;
    }
    let Ok(capture) = capture else { return refuse("the script's test runner has no shim") };
    let mut commands = capture.commands.clone();
    commands.retain(|command| command.driver.is_python() == is_python);
    if let Some(option) = commands.iter().find_map(|command| command.find_unsupported_option()) {
        return refuse(&format!("the test runner has the option {option}"));
    }
    let mut servers = Servers::new(channel, commands);
    let survey = match servers.run_survey(workspace, mutants.len(), mutants.len() + files.len())? {
        Ok(survey) => survey,
        Err(reason) => return refuse(&reason),
    };
    if let Some(message) = files.iter().find_map(|file| find_foreign_copy(workspace, &survey, file))
    {
        return Ok(Preparation::ForeignCode(message));
    }
    let passed_tests: Vec<_> = (0..survey.tests.len())
        .filter(|&index| survey.tests[index].status == Status::Passed)
        .collect();
    if passed_tests.is_empty() {
        return refuse("the test runner reported no test");
    }
    let mut reach = vec![Reach::Unsupported; mutants.len()];
    // A file that executed no probe may have been bundled, or be loaded from another checkout.
    for file in files.iter().filter(|file| is_loaded(&survey, file)) {
        for &mutant in &file.mutants {
            reach[mutant] = compute_reach(&survey, &passed_tests, mutant);
        }
    }
    let tests =
        passed_tests.iter().map(|&index| describe_test(workspace, &survey.tests[index])).collect();
    let executor = InterpretedExecutor::new(servers, survey, passed_tests, capture);
    Ok(Preparation::Ready(Box::new(executor), TestMap { tests, reach }))
}

fn is_loaded(survey: &Survey, file: &InstrumentedFile) -> bool {
    file.mutants.iter().chain([&file.probe]).any(|&probe| !survey.list_dependents(probe).is_empty())
}

fn compute_reach(survey: &Survey, passed_tests: &[usize], mutant: usize) -> Reach {
    let dependents = survey.list_dependents(mutant);
    let has_failed = |&test: &usize| survey.tests[test].status == Status::Failed;
    // A configuration file or a global setup is executed once for all requests.
    let is_in_setup = |&runner: &usize| !survey.drivers[runner].shares_modules();
    if dependents.iter().any(has_failed)
        || survey.shared_uses[mutant].loading_runners.iter().any(is_in_setup)
    {
        return Reach::Unsupported;
    }
    Reach::Tests(
        dependents.iter().filter_map(|test| passed_tests.binary_search(test).ok()).collect(),
    )
}

fn describe_test(workspace: &Workspace, test: &SurveyedTest) -> Test {
    let canonical_root = dunce::canonicalize(&workspace.root).unwrap_or_default();
    let strip_root =
        |root| Some(Path::new(&test.id.file).strip_prefix(root).ok()?.to_str()?.to_owned());
    let file = strip_root(&workspace.root).or_else(|| strip_root(&canonical_root));
    let name = match &file {
        Some(file) if test.id.name == test.id.file => file.clone(),
        Some(file) if !file.ends_with(".py") => format!("{file} > {}", test.id.name),
        _ => test.id.name.clone(),
    };
    Test { name, file, duration: test.duration }
}

/// Returns a message if the tests import a copy of `file` from outside the checkout instead of it.
fn find_foreign_copy(
    workspace: &Workspace,
    survey: &Survey,
    file: &InstrumentedFile,
) -> Option<String> {
    (!file.mutants.is_empty() && !is_loaded(survey, file)).then_some(())?;
    let copy = survey.modules.iter().find(|path| {
        path.file_name() == Path::new(&file.path).file_name()
            && !path.starts_with(&workspace.root)
            && std::fs::read_to_string(path).is_ok_and(|text| text == file.source)
    })?;
    Some(format!("the tests import {} instead of {}", copy.display(), file.path))
}
