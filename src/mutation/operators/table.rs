//! What the generator needs to know about a language.

use crate::mutation::mutant::{NodeKind, Operator};
use crate::syntax::tree::Node;

/// The operators of one language. The generator walks the tree, and itself omits unchanged lines,
/// inline tests, calls that log, and replacements that equal the original.
pub(crate) struct OperatorTable {
    /// Returns the replacements of a named node. None may be a syntax error.
    pub list_edits: fn(Node<'_>) -> Vec<Edit>,
    /// Returns whether a node and its descendants are never mutated, such as a type or an import.
    pub is_excluded: fn(Node<'_>) -> bool,
    /// Returns the replacements for the `body` field of a function, as a node of the same kind,
    /// the likeliest to be noticed first. A function that returns a value should get two with
    /// different values, since its tests may expect one of them.
    pub list_bodies: fn(Node<'_>) -> Vec<String>,
    /// Returns a replacement for the `body` field of a function that throws or panics.
    pub build_failing_body: fn(Node<'_>) -> String,
}

/// The replacement of one whole node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub operator: Operator,
    pub node_kind: NodeKind,
    pub replacement: String,
}

impl Edit {
    pub(super) fn replace_expression(operator: Operator, replacement: impl Into<String>) -> Self {
        Self { operator, node_kind: NodeKind::Expression, replacement: replacement.into() }
    }

    /// Returns the edit that replaces a statement with `empty_statement`.
    pub(super) fn remove_statement(empty_statement: impl Into<String>) -> Self {
        let replacement = empty_statement.into();
        Self { operator: Operator::Statement, node_kind: NodeKind::Statement, replacement }
    }
}
