//! Entry points for the benchmarks and the fuzz target. They are not a stable API.

mod mutation;
mod parsers;

pub use mutation::{MutationMeasurement, MutationMode, measure_mutants};
pub use parsers::run_parser;

use std::borrow::Cow;

use crate::syntax::{self, Language, outline};
use crate::{secrets, text};

/// Decodes `bytes` as the secret scanner's callers do. Returns `None` for malformed input.
pub fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    text::decode(bytes)
}

/// Returns the line number and the class of the first secret in `text`.
pub fn find_secret(text: &str) -> Option<(usize, &'static str)> {
    secrets::scan_text(text).map(|finding| (finding.line, finding.class))
}

/// Returns whether the code map supports the language of `path`.
pub fn is_mapped_source(path: &str) -> bool {
    Language::from_path(path).is_some_and(outline::is_supported)
}

/// Parses `source` in the language of `path`, and discards the syntax tree.
pub fn parse_source(path: &str, source: &str) {
    drop(Language::from_path(path).map(|language| syntax::parse_source(language, source)));
}
