//! The mutation operators of Python.

use super::binary::{list_binary_edits, replace_part};
use super::literal::{ResultType, infer_result_type, list_own_nodes, replace_literal};
use super::table::{Edit, OperatorTable};
use crate::mutation::mutant::{NodeKind, Operator};
use crate::syntax::tree::Node;

pub(super) const OPERATORS: OperatorTable =
    OperatorTable { list_edits, is_excluded, list_bodies, build_failing_body };

const EXCLUDED_KINDS: &str = "import_statement import_from_statement decorator type parameters \
    lambda_parameters assert_statement case_pattern type_alias_statement interpolation \
    concatenated_string";

fn is_excluded(node: Node<'_>) -> bool {
    let is_enum_member = || {
        let class = node.ancestors().nth(2).filter(|it| it.kind() == "class_definition");
        let bases = class.map_or("", |class| class.get_field_text("superclasses"));
        bases.contains("Enum") || bases.contains("Flag")
    };
    match node.kind() {
        "if_statement" => {
            let condition = node.get_field_text("condition");
            ["TYPE_CHECKING", "__name__ ==", "sys.version_info"]
                .iter()
                .any(|it| condition.contains(it))
        }
        "assignment" => node.get_field_text("left").strip_circumfix("__", "__").is_some(),
        "expression_statement" => is_enum_member(),
        // The operand of `raise` is a message.
        _ => {
            node.has_kind(EXCLUDED_KINDS)
                || node.parent().is_some_and(|it| it.kind() == "raise_statement")
        }
    }
}

fn list_edits(node: Node<'_>) -> Vec<Edit> {
    let replace = |operator, text: &str| Edit::replace_expression(operator, text);
    let mut edits = match node.kind() {
        "integer" | "float" | "string" => Vec::from_iter(replace_literal(node)),
        "true" => vec![replace(Operator::Constant, "False")],
        "false" => vec![replace(Operator::Constant, "True")],
        "not_operator" => vec![replace(Operator::Condition, &format!("(not ({}))", node.text()))],
        "raise_statement" | "break_statement" | "continue_statement" | "delete_statement" => {
            vec![Edit::remove_statement("pass")]
        }
        "expression_statement" => list_statement_edits(node),
        _ => list_binary_edits(node),
    };
    for token in node.all_children().filter(|child| child.field_name() == "operators") {
        let negation =
            [("in", "not in"), ("not in", "in")].into_iter().find(|it| it.0 == token.kind());
        edits.extend(
            negation.map(|it| replace(Operator::Comparison, &replace_part(node, token, it.1))),
        );
    }
    let Some(parent) = node.parent() else { return edits };
    let is_condition = node.field_name() == "condition"
        || parent.kind() == "if_clause"
        || parent.kind() == "conditional_expression" && parent.children().nth(1) == Some(node);
    if is_condition && !node.descendants().any(|it| it.kind() == "named_expression") {
        // The two constants say more than a negation does.
        edits.retain(|edit| {
            edit.operator != Operator::Comparison && !node.has_kind("not_operator true false")
        });
        let values =
            if parent.kind() == "while_statement" { &["False"][..] } else { &["True", "False"] };
        // `if(a)` has no space before its condition.
        let is_enclosed = !node.text().starts_with(char::is_alphabetic)
            || node.text().ends_with([')', ']', '"', '\''])
                && parent.kind() == "conditional_expression";
        let format_value =
            |value: &str| if is_enclosed { format!("({value})") } else { value.to_owned() };
        edits.extend(values.iter().map(|value| replace(Operator::Condition, &format_value(value))));
    }
    edits
}

fn list_statement_edits(statement: Node<'_>) -> Vec<Edit> {
    let Some(expression) = statement.children().next() else { return Vec::new() };
    let removal = Edit::remove_statement("pass");
    match expression.kind() {
        "call" | "await" => vec![removal],
        "assignment"
            if expression
                .get_field("left")
                .is_some_and(|it| it.has_kind("attribute subscript")) =>
        {
            vec![removal]
        }
        "augmented_assignment" => {
            let token = expression.get_field("operator").filter(|it| it.text() == "-=");
            let addition = token.map(|token| Edit {
                operator: Operator::Arithmetic,
                node_kind: NodeKind::Statement,
                replacement: replace_part(statement, token, "+="),
            });
            addition.into_iter().chain([removal]).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns `statement` after the docstring of `function`, which may contain its tests.
fn build_body(function: Node<'_>, statement: &str) -> String {
    let first = function.get_field("body").and_then(|body| body.children().next());
    let docstring = first.filter(|first| first.strip_wrappers().kind() == "string");
    docstring.map_or_default(|docstring| format!("{}; ", docstring.text())) + statement
}

fn is_generator(function: Node<'_>) -> bool {
    list_own_nodes(function).iter().any(|node| node.kind() == "yield")
}

fn list_bodies(function: Node<'_>) -> Vec<String> {
    // These statements only satisfy a protocol, so their replacements are usually equivalent.
    let placeholder = match function.get_field_text("name") {
        "__enter__" | "__aenter__" => "return self",
        "__exit__" | "__aexit__" => "return False",
        "__init__" => "super().__init__()",
        _ => "return",
    };
    let is_empty = |statement: Node<'_>| {
        statement.strip_wrappers().has_kind("string ellipsis pass_statement")
            || ["return", "return None", placeholder].contains(&statement.text())
    };
    let statements = function.get_field("body").map_or_default(Node::list_statements);
    if function.kind() == "lambda" || statements.into_iter().all(is_empty) {
        return Vec::new();
    }
    let is_context_manager = function
        .previous_siblings()
        .any(|it| it.kind() == "decorator" && it.text().ends_with("contextmanager"));
    let replacements: &[&str] = match infer_result_type(function) {
        _ if is_generator(function) && is_context_manager => &["yield"],
        _ if is_generator(function) && function.text().starts_with("async") => {
            &["return; yield", "yield 1"]
        }
        _ if is_generator(function) => &["yield from ()", "yield 1"],
        None => &["pass"],
        Some(ResultType::Boolean) => &["return False", "return True"],
        Some(ResultType::Number) => &["return 0", "return 1"],
        Some(ResultType::Text) => &["return \"\"", "return \"mutant\""],
        Some(ResultType::List) => &["return []", "return [1]"],
        Some(ResultType::Unknown) => &["return None", "return 1"],
    };
    replacements.iter().map(|statement| build_body(function, statement)).collect()
}

fn build_failing_body(function: Node<'_>) -> String {
    if function.kind() == "lambda" {
        "1 / 0".into()
    } else {
        build_body(function, "raise BaseException")
    }
}
