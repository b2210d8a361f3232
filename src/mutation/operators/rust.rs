//! The mutation operators of Rust.

use super::binary::list_binary_edits;
use super::integer::{increment_number, replace_integer_operator};
use super::table::{Edit, OperatorTable};
use crate::mutation::mutant::{NodeKind, Operator};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

pub(super) const OPERATORS: OperatorTable =
    OperatorTable { list_edits, is_excluded, list_bodies, build_failing_body };

/// The nodes that are not executed, and macros, whose input may not be Rust.
const EXCLUDED_KINDS: &str = "attribute_item inner_attribute_item macro_definition macro_invocation \
    const_item const_block enum_item struct_item type_item type_arguments type_parameters parameters";
/// The functions that affect only speed.
const HINT_FUNCTIONS: &str = "with_capacity reserve reserve_exact shrink_to_fit sleep";
const INTEGER_TYPES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";

fn is_excluded(node: Node<'_>) -> bool {
    let is_in = |kind| node.parent().is_some_and(|parent| parent.kind() == kind);
    node.has_kind(EXCLUDED_KINDS)
        || matches!(node.field_name(), "type" | "return_type" | "length" | "field")
        || node.field_name() == "pattern" && node.kind() != "match_pattern"
        || is_in("match_pattern") && node.field_name() != "condition"
        || node.kind() == "static_item" && !node.descendants().any(|it| it.kind() == "closure_expression")
        // The syntax tree has `assert!` as a call.
        || node.as_call().is_some_and(|call| call.get_name().ends_with('!') || is_one_of(call.get_name(), HINT_FUNCTIONS))
}

fn list_edits(node: Node<'_>) -> Vec<Edit> {
    let mut edits = match node.kind() {
        "binary_expression" => {
            let mut edits = list_binary_edits(node);
            edits.extend(replace_integer_operator(node, NodeKind::Expression));
            // After a type, `<` starts its arguments.
            let left = node.get_field("left");
            let ends_with_cast = left.is_some_and(|left| {
                left.descendants().any(|it| {
                    it.kind() == "type_cast_expression" && it.bytes().end == left.bytes().end
                })
            });
            let left_length = left.map_or(0, |left| left.text().len());
            edits.retain(|edit| {
                let rest = edit.replacement.get(left_length..).unwrap_or("").trim_start();
                !ends_with_cast || !rest.starts_with('<') || rest.starts_with("<=")
            });
            edits
        }
        "compound_assignment_expr" => {
            Vec::from_iter(replace_integer_operator(node, NodeKind::Expression))
        }
        "unary_expression" if node.field_name() != "condition" => {
            let operand = node.children().next().filter(|it| !it.kind().ends_with("_literal"));
            let operator = match &node.text()[..1] {
                "!" => Some(Operator::Condition),
                "-" => Some(Operator::Arithmetic),
                _ => None,
            };
            Vec::from_iter(
                operator
                    .zip(operand)
                    .map(|(operator, it)| Edit::replace_expression(operator, it.text())),
            )
        }
        "integer_literal" | "float_literal" => Vec::from_iter(increment_number(node.text())),
        "boolean_literal" => {
            vec![Edit::replace_expression(Operator::Constant, (node.text() != "true").to_string())]
        }
        "string_literal" if node.text().starts_with('"') && is_result_or_operand(node) => {
            let replacement = if node.text().len() == 2 { "\"mutant\"" } else { "\"\"" };
            vec![Edit::replace_expression(Operator::Constant, replacement)]
        }
        "expression_statement" if is_removable(node) => vec![Edit::remove_statement("{}")],
        _ => Vec::new(),
    };
    if node.field_name() == "condition" && !node.has_kind("let_condition let_chain boolean_literal")
    {
        let is_loop = node.parent().is_some_and(|parent| parent.kind() == "while_expression");
        let values = if is_loop { &["false"][..] } else { &["true", "false"] };
        edits.extend(
            values.iter().map(|value| Edit::replace_expression(Operator::Condition, *value)),
        );
    }
    edits
}

/// Returns whether the string `node` is data, and not an argument such as an error message.
fn is_result_or_operand(node: Node<'_>) -> bool {
    node.parent()
        .is_some_and(|it| it.has_kind("binary_expression return_expression match_arm block"))
}

/// Returns whether `statement` is only a side effect, without which its function still compiles.
fn is_removable(statement: Node<'_>) -> bool {
    let Some(expression) = statement.children().next() else { return false };
    match expression.kind() {
        "assignment_expression" => {
            let name = expression.get_field_text("left");
            let is_uninitialized = |node: Node<'_>| {
                node.kind() == "let_declaration"
                    && node.get_field("value").is_none()
                    && node.get_field("pattern").is_some_and(|pattern| pattern.mentions_name(name))
            };
            !statement.ancestors().flat_map(Node::previous_siblings).any(is_uninitialized)
        }
        "call_expression" => {
            !is_excluded(expression)
                && expression
                    .as_call()
                    .is_some_and(|call| !is_one_of(call.get_name(), "drop forget"))
        }
        kind => is_one_of(kind, "compound_assignment_expr try_expression await_expression"),
    }
}

fn list_bodies(function: Node<'_>) -> Vec<String> {
    match function.get_field("return_type") {
        // A closure's type is inferred from its body.
        None if function.kind() == "closure_expression" => Vec::new(),
        Some(return_type) if return_type.kind() != "unit_type" => {
            list_values(return_type, 0).iter().map(|value| format!("{{ {value} }}")).collect()
        }
        _ => vec!["{}".into()],
    }
}

fn build_failing_body(_function: Node<'_>) -> String {
    "{ panic!() }".into()
}

/// Returns up to two different values of `value_type`, which is nested in `depth` other types.
fn list_values(value_type: Node<'_>, depth: usize) -> Vec<String> {
    let to_strings = |values: &[&str]| Vec::from_iter(values.iter().map(ToString::to_string));
    if depth > 8 {
        return Vec::new();
    }
    let list_inner = |inner: Node<'_>| list_values(inner, depth + 1);
    match value_type.kind() {
        "unit_type" => return to_strings(&["()"]),
        "never_type" | "pointer_type" | "function_type" | "dynamic_type" => return Vec::new(),
        "abstract_type" => {
            let is_iterator = value_type.text().starts_with("impl Iterator<");
            return Vec::from_iter(is_iterator.then(|| "None.into_iter()".to_owned()));
        }
        "reference_type" => {
            let is_mutable = value_type.children().any(|it| it.kind() == "mutable_specifier");
            return match value_type.get_field("type").filter(|_| !is_mutable) {
                Some(it) if it.text() == "str" => to_strings(&["\"\"", "\"mutant\""]),
                Some(it) if it.kind() == "array_type" && it.get_field("length").is_none() => {
                    to_strings(&["&[]"])
                }
                _ => Vec::new(),
            };
        }
        "tuple_type" => return combine_values(value_type.children().map(list_inner).collect()),
        _ => {}
    }
    let path = if value_type.kind() == "generic_type" {
        value_type.get_field_text("type")
    } else {
        value_type.text()
    };
    let arguments = value_type.get_field("type_arguments").into_iter().flat_map(Node::children);
    let argument = arguments.into_iter().find(|it| it.kind() != "lifetime");
    let wrap_values = |prefix: &str, suffix: &str| {
        Vec::from_iter(
            argument.map_or_default(list_inner).iter().map(|it| format!("{prefix}{it}{suffix}")),
        )
    };
    let pair_with_empty = |empty: String, values: Vec<String>| {
        Vec::from_iter([empty].into_iter().chain(values.into_iter().next_back()))
    };
    match path.rsplit("::").next().unwrap_or(path) {
        "bool" => to_strings(&["false", "true"]),
        name if is_one_of(name, INTEGER_TYPES) => to_strings(&["0", "1"]),
        "f32" | "f64" => to_strings(&["0.0", "1.0"]),
        "char" => to_strings(&["'\\0'", "'m'"]),
        "String" | "str" | "PathBuf" | "OsString" => {
            to_strings(&["\"\".into()", "\"mutant\".into()"])
        }
        "Cow" | "Box" | "Rc" | "Arc" if argument.is_some_and(|it| it.text() == "str") => {
            wrap_values("", "")
        }
        "Box" | "Rc" | "Arc" => wrap_values(&format!("{path}::new("), ")"),
        "Ordering" => vec![format!("{path}::Equal"), format!("{path}::Less")],
        "Option" => pair_with_empty("None".into(), wrap_values("Some(", ")")),
        "Vec" | "VecDeque" => {
            pair_with_empty(format!("{path}::new()"), wrap_values("[", "].into()"))
        }
        "Result" if argument.is_none() => to_strings(&["Ok(())"]),
        "Result" => wrap_values("Ok(", ")"),
        _ => to_strings(&["Default::default()"]),
    }
}

/// Returns the tuples of the first and of the last of each element's `values`.
fn combine_values(values: Vec<Vec<String>>) -> Vec<String> {
    let mut tuples =
        Vec::from_iter([<[String]>::first, <[String]>::last].iter().filter_map(|select| {
            let elements: Option<Vec<_>> = values.iter().map(|it| select(it).cloned()).collect();
            Some(format!("({}{})", elements?.join(", "), if values.len() == 1 { "," } else { "" }))
        }));
    tuples.dedup();
    tuples
}
