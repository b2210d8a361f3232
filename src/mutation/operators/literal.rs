//! Edits and result types that Python and JavaScript share.

use super::integer::increment_number;
use super::table::Edit;
use crate::mutation::mutant::Operator;
use crate::syntax::expression::{FUNCTION_KINDS, STRING_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// What a function returns, as far as its syntax shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResultType {
    Boolean,
    Number,
    Text,
    List,
    Unknown,
}

/// Returns the edit of the number or the string `node`, if it is data and not a message.
pub(super) fn replace_literal(node: Node<'_>) -> Option<Edit> {
    const PARENTS: &str = "return_statement comparison_operator binary_expression binary_operator \
        conditional_expression ternary_expression";
    let text = node.text();
    if !node.has_kind(STRING_KINDS) {
        return increment_number(text);
    }
    let parent = node.parent().filter(|parent| parent.has_kind(PARENTS))?;
    // A format string needs its placeholders, and TypeScript knows the results of `typeof`.
    if parent.get_field_text("operator") == "%" || parent.text().starts_with("typeof") {
        return None;
    }
    let is_bytes = text.chars().take_while(char::is_ascii_alphabetic).any(|c| "bB".contains(c));
    let content = if node.as_string()?.is_empty() { "mutant" } else { "" };
    let replacement = format!("{}\"{content}\"", if is_bytes { "b" } else { "" });
    Some(Edit::replace_expression(Operator::Constant, replacement))
}

/// Returns the nodes of `function` that are outside its nested functions.
pub(super) fn list_own_nodes(function: Node<'_>) -> Vec<Node<'_>> {
    let (mut nodes, mut nested) = (Vec::new(), None::<Node<'_>>);
    for node in function.get_field("body").into_iter().flat_map(Node::descendants) {
        if !nested.is_some_and(|nested| nested.contains(node)) {
            nested = node.has_kind(FUNCTION_KINDS).then_some(node);
            nodes.push(node);
        }
    }
    nodes
}

/// Returns the type of the results of `function`, or `None` if it returns nothing.
pub(super) fn infer_result_type(function: Node<'_>) -> Option<ResultType> {
    let returns = list_own_nodes(function).into_iter().filter(|it| it.kind() == "return_statement");
    let mut values: Vec<_> = returns.filter_map(|it| it.children().next()).collect();
    values.extend(function.get_field("body").filter(|it| !it.has_kind("block statement_block")));
    values.retain(|value| !value.has_kind("none undefined"));
    values.first()?;
    let annotation = function.get_field_text("return_type").trim_start_matches([':', ' ']);
    let annotation = annotation.strip_circumfix("Promise<", '>').unwrap_or(annotation);
    Some(match annotation {
        "bool" | "boolean" => ResultType::Boolean,
        "int" | "float" | "number" => ResultType::Number,
        "str" | "string" => ResultType::Text,
        _ if annotation.starts_with("list") || annotation.ends_with("[]") => ResultType::List,
        _ => values.into_iter().find_map(infer_value_type).unwrap_or(ResultType::Unknown),
    })
}

fn infer_value_type(value: Node<'_>) -> Option<ResultType> {
    let value = value.strip_wrappers();
    let operator = value.get_field_text("operator");
    if value.has_kind("true false comparison_operator not_operator")
        || is_one_of(operator, "! == === != !== < <= > >= in instanceof")
    {
        Some(ResultType::Boolean)
    } else if value.has_kind("integer float number") || is_one_of(operator, "- * / // **") {
        Some(ResultType::Number)
    } else if value.has_kind(STRING_KINDS) {
        Some(ResultType::Text)
    } else {
        value.has_kind("list list_comprehension array").then_some(ResultType::List)
    }
}
