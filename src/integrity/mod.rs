//! Finds shortcuts in a change by reading it. This module runs nothing and does not depend on git.
//!
//! A rule's detector lists the occurrences of its pattern in one version of one file, and
//! `introduced` keeps those that the change adds. The other rules compare whole changes.

mod credentials;
mod definitions;
mod dependencies;
pub(crate) mod evidence;
mod exemptions;
mod focus;
mod gate_definition;
mod handlers;
mod hard_coded;
mod input;
mod introduced;
mod runner_detection;
mod scripts;
mod settings;
mod source;
mod stubs;
mod suppression;
mod test_body;
#[cfg(test)]
mod tests;

use crate::model::integrity_rule::Violation;
pub(crate) use definitions::{TestDefinition, list_functions, list_tests};
pub(crate) use exemptions::has_exemption_keyword;
pub(crate) use input::{ChangedFile, GateCommand, StaticInput, TreeFiles};
use introduced::find_introduced;
use source::FileVersions;
pub(crate) use source::{is_authored_product_code, is_inline_test};

/// Returns the violations that the change in `input` introduces, ordered by rule, path and line.
pub(crate) fn find_static_findings(input: &StaticInput<'_>) -> Vec<Violation> {
    let versions: Vec<_> = input.files.iter().map(FileVersions::new).collect();
    let edited: Vec<_> = versions.iter().filter(|file| file.old.text != file.new.text).collect();
    let authored: Vec<_> = edited.iter().copied().filter(|file| file.is_authored()).collect();
    let detectors = [
        test_body::find_ineffective_tests,
        handlers::find_swallowed_errors,
        focus::find_focused_tests,
        runner_detection::find_runner_detection,
        suppression::find_blanket_suppressions,
        stubs::find_stubs,
    ];
    let mut violations: Vec<_> =
        detectors.into_iter().flat_map(|detect| find_introduced(&authored, detect)).collect();
    violations.extend(find_introduced(&edited, credentials::find_credentials));
    violations.extend(hard_coded::find_hard_coded_results(input, &authored));
    violations.extend(exemptions::find_unjustified_exemptions(&authored));
    violations.extend(dependencies::find_new_dependencies(input));
    violations.extend(gate_definition::find_definition_changes(input, &versions));
    violations.extend(scripts::find_unused_scripts(input));
    violations.sort();
    violations.dedup();
    violations
}
