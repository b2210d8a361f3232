//! Syntax highlighting, with the queries that each grammar ships.

use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use super::Language;

/// The maximum size of a highlighted source. Larger ones are mostly generated.
const MAX_HIGHLIGHTED_BYTES: usize = 512 << 10;
/// The capture names that are reported. Each also matches its more specific names.
const TOKEN_KINDS: [&str; 11] = [
    "attribute",
    "comment",
    "constant",
    "constructor",
    "escape",
    "function",
    "keyword",
    "number",
    "string",
    "tag",
    "type",
];

/// A range of bytes, and its name in `TOKEN_KINDS`.
pub(crate) type Token = (Range<usize>, &'static str);

fn build_query(language: Language) -> String {
    use tree_sitter_javascript::{HIGHLIGHT_QUERY as JAVASCRIPT, JSX_HIGHLIGHT_QUERY as JSX};
    use tree_sitter_typescript::HIGHLIGHTS_QUERY as TYPESCRIPT;
    match language {
        Language::Bash => tree_sitter_bash::HIGHLIGHT_QUERY.into(),
        Language::Rust => tree_sitter_rust::HIGHLIGHTS_QUERY.into(),
        Language::Python => tree_sitter_python::HIGHLIGHTS_QUERY.into(),
        Language::JavaScript => [JAVASCRIPT, JSX].concat(),
        Language::TypeScript => [JAVASCRIPT, TYPESCRIPT].concat(),
        Language::Tsx => [JAVASCRIPT, JSX, TYPESCRIPT].concat(),
        Language::Go => tree_sitter_go::HIGHLIGHTS_QUERY.into(),
        Language::Java => tree_sitter_java::HIGHLIGHTS_QUERY.into(),
    }
}

fn load_configuration(language: Language) -> &'static HighlightConfiguration {
    static CONFIGURATIONS: [OnceLock<HighlightConfiguration>; 8] = [const { OnceLock::new() }; 8];
    CONFIGURATIONS[language as usize].get_or_init(|| {
        let query = build_query(language);
        let mut configuration = HighlightConfiguration::new(language.grammar(), "", &query, "", "")
            .expect("the grammars' queries are tested");
        configuration.configure(&TOKEN_KINDS);
        configuration
    })
}

/// Returns the disjoint tokens of `source` that start before the offset `end_offset`, in order.
pub(crate) fn list_tokens(language: Language, source: &str, end_offset: usize) -> Vec<Token> {
    let (mut highlighter, mut open_kinds, mut tokens) =
        (Highlighter::new(), Vec::new(), Vec::new());
    if end_offset == 0 || source.len() > MAX_HIGHLIGHTED_BYTES {
        return tokens;
    }
    let configuration = load_configuration(language);
    let events = highlighter.highlight(configuration, source.as_bytes(), None, None, |_| None);
    for event in events.into_iter().flatten().map_while(Result::ok) {
        match event {
            HighlightEvent::HighlightStart(kind) => open_kinds.push(TOKEN_KINDS[kind.0]),
            HighlightEvent::HighlightEnd => _ = open_kinds.pop(),
            HighlightEvent::Source { start, .. } if start >= end_offset => break,
            HighlightEvent::Source { start, end } => {
                tokens.extend(open_kinds.last().map(|kind| (start..end, *kind)))
            }
        }
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_keywords_and_strings() {
        for (path, source) in [
            ("a.sh", "if \"é\"; then :; fi"),
            ("a.rs", "fn a() { if b == \"é\" {} }"),
            ("a.py", "if \"é\": pass"),
            ("a.js", "if (\"é\") <b/>;"),
            ("a.ts", "if (\"é\" as A) {}"),
            ("a.tsx", "if (\"é\" as A) <b/>;"),
            ("a.go", "func a() { if b == \"é\" {} }"),
            ("A.java", "if (b == \"é\") {}"),
        ] {
            let tokens = list_tokens(Language::from_path(path).unwrap(), source, source.len());
            let texts =
                Vec::from_iter(tokens.into_iter().map(|(span, kind)| (&source[span], kind)));
            assert!(texts.contains(&("if", "keyword")), "{path}: {texts:?}");
            assert!(texts.contains(&("\"é\"", "string")), "{path}: {texts:?}");
        }
    }
}
