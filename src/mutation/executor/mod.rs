//! Executors run tests against mutants. Each drives one family of test runners.

mod compiled;
pub(super) mod interface;
mod interpreted;
mod leftovers;
mod schemata;
pub(super) mod script;

use interface::PrepareExecutor;

use crate::syntax::Language;

/// Returns the executor that keeps a test runner of `language` warm, or compiles all mutants once.
pub(super) fn find_fast_executor(language: Language) -> Option<PrepareExecutor> {
    match language {
        Language::Python => Some(interpreted::prepare_python),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            Some(interpreted::prepare_javascript)
        }
        Language::Bash | Language::Java => None,
        Language::Go => Some(compiled::prepare_go),
        Language::Rust => Some(compiled::prepare_rust),
    }
}
