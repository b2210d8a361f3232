//! Test runners: reading their results, finding them in a script, and running selected tests.

mod cargo_packages;
mod go_packages;
mod kind;
mod project;
mod report;
mod script;
mod select;
#[cfg(test)]
mod tests;

pub(crate) use cargo_packages::find_module_file;
pub(crate) use go_packages::{iter_test_files, iter_test_functions};
pub(crate) use kind::Runner;
pub(crate) use project::ProjectFiles;
pub(crate) use report::{ReportContext, ResultCollector, format_go_event};
pub(crate) use script::{Invocation, ROOT, expand_script};
pub(crate) use select::{build_runner_script, build_selected_script};
