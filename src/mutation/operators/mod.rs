//! The mutation operators of each language.

mod binary;
#[cfg(test)]
mod compiled_tests;
mod go;
mod integer;
mod javascript;
mod literal;
mod python;
mod rust;
pub(super) mod table;

use table::OperatorTable;

use crate::syntax::Language;

/// Returns the operators of `language`, if its code is mutated.
pub(super) fn find_operator_table(language: Language) -> Option<&'static OperatorTable> {
    match language {
        Language::Python => Some(&python::OPERATORS),
        Language::JavaScript | Language::TypeScript | Language::Tsx => Some(&javascript::OPERATORS),
        Language::Bash | Language::Java => None,
        Language::Go => Some(&go::OPERATORS),
        Language::Rust => Some(&rust::OPERATORS),
    }
}
