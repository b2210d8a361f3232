//! Replacements of binary operators, which are spelled alike in every language.

use super::table::Edit;
use crate::mutation::mutant::Operator::{self, Arithmetic, Boundary, Comparison, Condition};
use crate::syntax::expression::STRING_KINDS;
use crate::syntax::tree::Node;

/// Each operator with a replacement. Except for the logical ones, both have the same precedence.
const REPLACEMENTS: &[(&str, &str, Operator)] = &[
    ("<", "<=", Boundary),
    ("<=", "<", Boundary),
    (">", ">=", Boundary),
    (">=", ">", Boundary),
    ("<", ">=", Comparison),
    ("<=", ">", Comparison),
    (">", "<=", Comparison),
    (">=", "<", Comparison),
    ("==", "!=", Comparison),
    ("!=", "==", Comparison),
    ("===", "!==", Comparison),
    ("!==", "===", Comparison),
    ("is", "is not", Comparison),
    ("is not", "is", Comparison),
    ("+", "-", Arithmetic),
    ("-", "+", Arithmetic),
    ("*", "/", Arithmetic),
    ("/", "*", Arithmetic),
    ("//", "*", Arithmetic),
    ("%", "*", Arithmetic),
    ("&&", "||", Condition),
    ("||", "&&", Condition),
    ("and", "or", Condition),
    ("or", "and", Condition),
];

/// Returns `node` with the text of its descendant `part` replaced.
pub(super) fn replace_part(node: Node<'_>, part: Node<'_>, replacement: &str) -> String {
    let (text, start) = (node.text(), node.bytes().start);
    [&text[..part.bytes().start - start], replacement, &text[part.bytes().end - start..]].concat()
}

/// Returns the edits of the operator of `node`, if it is a binary expression.
pub(super) fn list_binary_edits(node: Node<'_>) -> Vec<Edit> {
    const KINDS: &str = "binary_expression binary_operator boolean_operator comparison_operator";
    if !node.has_kind(KINDS) {
        return Vec::new();
    }
    let has_string = node.descendants().any(|operand| {
        operand.has_kind(STRING_KINDS)
            && (operand.ancestors().skip(1).take_while(|ancestor| *ancestor != node))
                .all(|ancestor| ancestor.has_kind(KINDS))
    });
    let mut edits = Vec::new();
    for token in node.all_children().filter(|child| child.field_name().starts_with("operator")) {
        for &(_, replacement, operator) in REPLACEMENTS.iter().filter(|row| row.0 == token.kind()) {
            let text = match operator {
                // Arithmetic on a string is a type error, which says nothing about the tests.
                Arithmetic if has_string => continue,
                Condition => swap_logical_operator(node, replacement),
                // `a+-b` must not become `a--b`.
                Arithmetic
                    if !node.text()[token.bytes().end - node.bytes().start..]
                        .starts_with(char::is_whitespace) =>
                {
                    replace_part(node, token, &format!(" {replacement} "))
                }
                _ => replace_part(node, token, replacement),
            };
            edits.push(Edit::replace_expression(operator, text));
        }
    }
    edits
}

/// Returns `node` with `operator`, and with the parentheses that keep its operands and its parent.
fn swap_logical_operator(node: Node<'_>, operator: &str) -> String {
    let is_logical =
        |node: Node<'_>| matches!(node.get_field_text("operator"), "&&" | "||" | "and" | "or");
    let (mut text, mut offset, start) = (String::new(), 0, node.bytes().start);
    for child in node.all_children() {
        text += &node.text()[offset..child.bytes().start - start];
        offset = child.bytes().end - start;
        match child.field_name() {
            "operator" => text += operator,
            _ if is_logical(child) => text.extend(["(", child.text(), ")"]),
            _ => text += child.text(),
        }
    }
    if node.parent().is_some_and(is_logical) { format!("({text})") } else { text }
}
