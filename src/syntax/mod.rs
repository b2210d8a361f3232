//! The entry point to tree-sitter: language detection and parsing.

pub(crate) mod outline;
pub(crate) mod shell;

pub(crate) mod expression;
pub(crate) mod highlight;
pub(crate) mod inline_tests;
pub(crate) mod runnable;
pub(crate) mod tree;

use tree_sitter::{Node, Parser, Tree};

/// Maximum size of a parsed source. A syntax tree takes about 30 times the memory of its text.
pub(crate) const MAX_SOURCE_BYTES: usize = 4 << 20;

/// A language with a bundled grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Language {
    /// Bash, and POSIX shell.
    Bash,
    /// Rust.
    Rust,
    /// Python.
    Python,
    /// JavaScript, with JSX.
    JavaScript,
    /// TypeScript.
    TypeScript,
    /// TypeScript with JSX.
    Tsx,
    /// Go.
    Go,
    /// Java.
    Java,
}

impl Language {
    /// Detects the language from the extension of `path`.
    pub(crate) fn from_path(path: &str) -> Option<Self> {
        let (_, extension) = path.rsplit_once('.')?;
        Some(match extension.to_ascii_lowercase().as_str() {
            "sh" | "bash" => Self::Bash,
            "rs" => Self::Rust,
            "py" | "pyi" | "pyw" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            _ => return None,
        })
    }

    /// Detects the language from the shebang of `source`.
    pub(crate) fn from_shebang(source: &str) -> Option<Self> {
        Some(match runnable::parse_shebang(source)? {
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "bats" => Self::Bash,
            "python" | "pypy" | "uv" | "pipx" => Self::Python,
            "node" | "nodejs" | "zx" => Self::JavaScript,
            "deno" | "bun" | "tsx" | "ts-node" => Self::TypeScript,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Bash => tree_sitter_bash::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
        }
        .into()
    }
}

/// Parses `source`, or returns `None` if it is over [`MAX_SOURCE_BYTES`].
///
/// Text that is not valid in the language still gives a tree, with error nodes in it.
pub(crate) fn parse_source(language: Language, source: &str) -> Option<Tree> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).expect("the grammars are built for this tree-sitter");
    parser.parse(source, None)
}

/// Visits `root` and its descendants in source order; `enter` returns whether to visit a node's
/// children.
///
/// The traversal is iterative, so deeply nested input cannot overflow the stack.
pub(crate) fn walk_tree<'tree>(root: Node<'tree>, mut enter: impl FnMut(Node<'tree>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_grammar_loads_and_parses() {
        for (path, source) in [
            ("a.sh", "echo hi"),
            ("a.rs", "fn a() {}"),
            ("a.py", "a = 1"),
            ("a.jsx", "const a = <b/>;"),
            ("a.d.ts", "type A = 1;"),
            ("A.TSX", "const a: A = <b/>;"),
            ("a.go", "package a\n"),
            ("A.java", "class A {}"),
        ] {
            let tree = parse_source(Language::from_path(path).unwrap(), source).unwrap();
            assert!(!tree.root_node().has_error(), "{path}");
        }
        assert_eq!(Language::from_path("a.rs/Makefile"), None);
    }

    #[test]
    fn oversized_source_is_not_parsed() {
        assert!(parse_source(Language::Python, &"#".repeat(MAX_SOURCE_BYTES + 1)).is_none());
    }
}
