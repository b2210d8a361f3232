//! The mutation operators of JavaScript and TypeScript.

use super::binary::{list_binary_edits, replace_part};
use super::literal::{ResultType, infer_result_type, list_own_nodes, replace_literal};
use super::table::{Edit, OperatorTable};
use crate::mutation::mutant::Operator;
use crate::syntax::tree::Node;

pub(super) const OPERATORS: OperatorTable =
    OperatorTable { list_edits, is_excluded, list_bodies, build_failing_body };

const EXCLUDED_KINDS: &str = "import_statement decorator formal_parameters type_annotation \
    type_arguments type_parameters type_alias_declaration interface_declaration enum_declaration \
    ambient_declaration literal_type object_type function_signature";

fn is_excluded(node: Node<'_>) -> bool {
    node.has_kind(EXCLUDED_KINDS)
        || matches!(node.field_name(), "key" | "name" | "property")
        // The operand of `throw` is a message.
        || node.parent().is_some_and(|parent| parent.kind() == "throw_statement")
        || node.kind() == "if_statement"
            && ["require.main", "import.meta.main"].iter().any(|it| node.get_field_text("condition").contains(it))
}

fn list_edits(node: Node<'_>) -> Vec<Edit> {
    let replace = |operator, text: &str| Edit::replace_expression(operator, text);
    let replace_operator = |text| {
        let token = node.get_field("operator");
        Vec::from_iter(token.map(|it| replace(Operator::Arithmetic, &replace_part(node, it, text))))
    };
    let mut edits = match (node.kind(), node.get_field_text("operator")) {
        // `1..toString()` and `1 .toString()` depend on the literal's spelling.
        ("number" | "string", _) if node.field_name() != "object" => {
            Vec::from_iter(replace_literal(node))
        }
        ("true", _) => vec![replace(Operator::Constant, "false")],
        ("false", _) => vec![replace(Operator::Constant, "true")],
        ("unary_expression", "!") => {
            vec![replace(Operator::Condition, &format!("!{}", node.text()))]
        }
        ("augmented_assignment_expression", "-=") => replace_operator("+="),
        ("update_expression", "++") => replace_operator("--"),
        ("update_expression", "--") => replace_operator("++"),
        ("throw_statement" | "break_statement" | "continue_statement", _) => {
            vec![Edit::remove_statement("{}")]
        }
        ("expression_statement", _) if is_removable(node) => vec![Edit::remove_statement("{}")],
        _ => list_binary_edits(node),
    };
    let Some(parent) = node.parent() else { return edits };
    let owner = match parent.kind() {
        "ternary_expression" if node.field_name() == "condition" => Some(parent),
        "parenthesized_expression" if parent.field_name() == "condition" => {
            parent.parent().filter(|owner| owner.kind() != "ternary_expression")
        }
        _ => None,
    };
    if let Some(owner) =
        owner.filter(|_| !node.descendants().any(|it| it.kind() == "assignment_expression"))
    {
        // The two constants say more than a negation does.
        edits.retain(|edit| {
            edit.operator != Operator::Comparison && !node.has_kind("unary_expression true false")
        });
        let is_loop = owner.has_kind("while_statement do_statement");
        let values = if is_loop { &["false"][..] } else { &["true", "false"] };
        // `return(a)?b:c` has no space before its condition.
        let prefix = if node.text().starts_with(char::is_alphabetic) { "" } else { " " };
        edits.extend(
            values.iter().map(|value| replace(Operator::Condition, &format!("{prefix}{value}"))),
        );
    }
    edits
}

fn is_super_call(node: Node<'_>) -> bool {
    node.kind() == "call_expression" && node.get_field_text("function") == "super"
}

/// Returns whether `statement` is only a side effect, and an empty block can replace it.
fn is_removable(statement: Node<'_>) -> bool {
    const KINDS: &str = "call_expression assignment_expression augmented_assignment_expression \
        update_expression unary_expression await_expression";
    !statement
        .parent()
        .is_some_and(|it| it.kind() == "for_statement" && statement.field_name() != "body")
        && statement.children().next().is_some_and(|it| it.has_kind(KINDS) && !is_super_call(it))
}

fn list_bodies(function: Node<'_>) -> Vec<String> {
    let Some(body) = function.get_field("body") else { return Vec::new() };
    let nodes = list_own_nodes(function);
    let is_empty = |it: Node<'_>| {
        it.has_kind("statement_block empty_statement return_statement undefined null")
    };
    if nodes.iter().copied().all(is_empty) || nodes.iter().copied().any(is_super_call) {
        return Vec::new();
    }
    if nodes.iter().any(|node| node.kind() == "yield_expression") {
        return vec!["{}".into(), "{ yield 1; }".into()];
    }
    let values = match infer_result_type(function) {
        None => return vec!["{}".into()],
        Some(ResultType::Boolean) => ["false", "true"],
        Some(ResultType::Number) => ["0", "1"],
        Some(ResultType::Text) => ["\"\"", "\"mutant\""],
        Some(ResultType::List) => ["[]", "[1]"],
        Some(ResultType::Unknown) => ["undefined", "1"],
    };
    let is_block = body.kind() == "statement_block";
    values
        .map(|value| if is_block { format!("{{ return {value}; }}") } else { value.into() })
        .into()
}

fn build_failing_body(_function: Node<'_>) -> String {
    "{ throw new Error(); }".into()
}
