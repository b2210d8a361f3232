//! Finds functions that are placeholders for an implementation.

use std::sync::LazyLock;

use regex::Regex;

use super::definitions::{find_functions, list_decorators};
use super::introduced::Occurrence;
use super::source::{SourceFile, is_in_inline_test};
use crate::model::integrity_rule::Rule;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\b(todo|fixme|stub(bed)?|placeholder|unimplemented|not ?(yet )?implemented|for now|in a real|implement (me|this|later))";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn find_stubs(file: &SourceFile<'_>) -> Vec<Occurrence> {
    if !file.is_product_code() || !PLACEHOLDER.is_match(file.text) {
        return Vec::new();
    }
    let stubs = find_functions(file).into_iter().filter(|(_, function)| is_stub(*function));
    let to_occurrence = |(name, function): (Node<'_>, Node<'_>)| {
        let message = format!("`{}` is a placeholder without an implementation", name.text());
        Occurrence::new(Rule::Stub, function.lines(), name.text(), message)
    };
    stubs.map(to_occurrence).collect()
}

fn is_stub(function: Node<'_>) -> bool {
    let Some(body) = function.get_field("body") else { return false };
    let (docstrings, statements): (Vec<_>, Vec<_>) = (body.list_statements().into_iter())
        .map(Node::strip_wrappers)
        .partition(|statement| statement.kind() == "string");
    let comments = function.all_descendants().filter(|node| node.kind() == "comment");
    let has_note = comments.chain(docstrings).any(|note| PLACEHOLDER.is_match(note.text()));
    let is_abstract = list_decorators(function).any(|decorator| decorator.text().contains("abstract"))
        // A Python base class marks a method that subclasses override by raising.
        || !has_note && function.ancestors().any(|node| node.kind() == "class_definition");
    let is_unimplemented = |statement: &Node<'_>| {
        let is_failure = statement.has_kind("raise_statement throw_statement")
            || statement
                .list_calls()
                .any(|call| is_one_of(call.get_name(), "todo unimplemented panic New"));
        is_failure && PLACEHOLDER.is_match(statement.text())
    };
    let is_trivial = |statement: &Node<'_>| {
        let mut names = statement.descendants().filter(|node| node.is_name());
        statement.text().trim_prefix("let ").starts_with("_ =")
            || statements.len() == 1 && statement.list_calls().next().is_none()
            || names.all(|name| {
                is_one_of(name.text(), "Ok Some None Vec String new default Default into to_string")
            })
    };
    let is_placeholder = matches!(&statements[..], [statement] if statement.lines().count() < 4 && is_unimplemented(statement))
        || has_note && statements.iter().all(is_trivial);
    is_placeholder && !is_abstract && !is_in_inline_test(function)
}
