//! The mutation operators of Go.

use super::binary::list_binary_edits;
use super::integer::{increment_number, replace_integer_operator};
use super::table::{Edit, OperatorTable};
use crate::mutation::mutant::{NodeKind, Operator};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

pub(super) const OPERATORS: OperatorTable =
    OperatorTable { list_edits, is_excluded, list_bodies, build_failing_body };

const EXCLUDED_KINDS: &str = "import_declaration const_declaration type_declaration parameter_list \
    type_parameter_list type_arguments array_type";
/// The functions that affect only speed, or how a test is reported.
const HINT_FUNCTIONS: &str = "Grow Sleep Gosched Helper";
const NUMBER_TYPES: &str = "int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 uintptr byte \
    rune float32 float64 time.Duration";
const NIL_KINDS: &str =
    "pointer_type slice_type map_type channel_type function_type interface_type";

fn is_excluded(node: Node<'_>) -> bool {
    let is_capacity = || {
        let call = node.parent().and_then(Node::parent).and_then(Node::as_call);
        call.is_some_and(|call| {
            let is_map = call.arguments.first().is_some_and(|it| it.kind() == "map_type");
            call.path == ["make"] && call.arguments.get(if is_map { 1 } else { 2 }) == Some(&node)
        })
    };
    // Another constant could repeat a key or a case.
    let is_label = node.field_name() == "key"
        || node.field_name() == "value"
            && node
                .parent()
                .filter(|it| it.kind() == "expression_case")
                .and_then(Node::parent)
                .is_some_and(|switch| switch.get_field("value").is_some());
    // A variable's initializer runs before any test, but a function in it does not.
    let is_global_data = node.kind() == "var_declaration"
        && node.parent().is_some_and(|parent| parent.kind() == "source_file")
        && !node.descendants().any(|it| it.kind() == "func_literal");
    node.has_kind(EXCLUDED_KINDS)
        || is_label
        || is_global_data
        || node.parent().is_some_and(|it| it.kind() == "argument_list") && is_capacity()
        || node.as_call().is_some_and(|call| is_one_of(call.get_name(), HINT_FUNCTIONS))
}

fn list_edits(node: Node<'_>) -> Vec<Edit> {
    let parent_kind = node.parent().map_or("", Node::kind);
    let is_condition = node.field_name() == "condition";
    let mut edits = Vec::new();
    match node.kind() {
        "binary_expression" => {
            edits = list_binary_edits(node);
            edits.extend(replace_integer_operator(node, NodeKind::Expression));
        }
        "unary_expression" if node.get_field_text("operator") == "!" && !is_condition => {
            edits.push(Edit::replace_expression(
                Operator::Condition,
                node.get_field_text("operand"),
            ));
        }
        "int_literal" | "float_literal" => edits.extend(increment_number(node.text())),
        "true" | "false" => {
            edits.push(Edit::replace_expression(
                Operator::Constant,
                (node.kind() != "true").to_string(),
            ));
        }
        "interpreted_string_literal" if is_result_or_operand(node) => {
            let replacement = if node.text().len() == 2 { "\"mutant\"" } else { "\"\"" };
            edits.push(Edit::replace_expression(Operator::Constant, replacement));
        }
        "assignment_statement" => edits.extend(replace_integer_operator(node, NodeKind::Statement)),
        _ => {}
    }
    if parent_kind == "statement_list" && is_removable(node) {
        edits.push(Edit::remove_statement("{}"));
    }
    // A comparison is negated by its own edit, and a constant could leave a variable unused.
    let is_comparison = edits.iter().any(|edit| edit.operator == Operator::Comparison);
    if is_condition
        && !is_comparison
        && parent_kind == "if_statement"
        && !node.has_kind("true false")
    {
        let negation = match node.as_negation() {
            Some(_) if node.kind() == "unary_expression" => {
                node.get_field_text("operand").to_owned()
            }
            _ if node.kind() == "binary_expression" => format!("!({})", node.text()),
            _ => format!("!{}", node.text()),
        };
        edits.push(Edit::replace_expression(Operator::Condition, negation));
    }
    edits
}

/// Returns whether the string `node` is data, and not an argument such as an error message.
fn is_result_or_operand(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| {
        parent.kind() == "expression_list"
            || matches!(parent.get_field_text("operator"), "==" | "!=")
    })
}

/// Returns whether `statement` is only a side effect.
fn is_removable(statement: Node<'_>) -> bool {
    match statement.kind() {
        "assignment_statement" => statement.get_field_text("left") != "_",
        // A function may need `panic` as its last statement.
        "expression_statement" | "defer_statement" => statement
            .children()
            .all(|child| !is_excluded(child) && child.get_field_text("function") != "panic"),
        kind => is_one_of(kind, "inc_statement dec_statement send_statement go_statement"),
    }
}

fn list_bodies(function: Node<'_>) -> Vec<String> {
    let types: Vec<_> = match function.get_field("result") {
        None => Vec::new(),
        Some(list) if list.kind() == "parameter_list" => list
            .children()
            .flat_map(|parameter| {
                let name_count =
                    parameter.children().filter(|it| it.field_name() == "name").count();
                std::iter::repeat_n(parameter.get_field("type"), name_count.max(1)).flatten()
            })
            .collect(),
        Some(result) => vec![result],
    };
    if types.is_empty() {
        return vec!["{}".into()];
    }
    let values: Vec<_> = types.into_iter().map(list_values).collect();
    let mut bodies = Vec::from([0, 1].map(|index| {
        format!(
            "{{ return {} }}",
            Vec::from_iter(values.iter().map(|it| it[index].as_str())).join(", ")
        )
    }));
    bodies.dedup();
    bodies
}

fn build_failing_body(_function: Node<'_>) -> String {
    "{ panic(\"mutant\") }".into()
}

/// Returns the zero value of `value_type`, and another value if one can be written.
fn list_values(value_type: Node<'_>) -> [String; 2] {
    match value_type.text() {
        "bool" => ["false", "true"].map(String::from),
        "string" => ["\"\"", "\"mutant\""].map(String::from),
        name if is_one_of(name, NUMBER_TYPES) => ["0", "1"].map(String::from),
        name if value_type.kind() == "slice_type" => ["nil".into(), format!("make({name}, 1)")],
        name if value_type.has_kind(NIL_KINDS) || is_one_of(name, "error any") => {
            ["nil", "nil"].map(String::from)
        }
        name => [(); 2].map(|()| format!("*new({name})")),
    }
}
