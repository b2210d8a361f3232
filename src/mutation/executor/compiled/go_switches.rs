//! The run-time switches of Go mutants.
//!
//! Go has no conditional expression, so a switch copies the nearest enclosing boolean expression,
//! simple statement or function body. Each copy has its own lines, by which errors are traced.

use crate::mutation::executor::schemata::Switch;
use crate::mutation::mutant::Mutant;
use crate::syntax::tree::Node;

/// The maximum size of the code that is copied for one mutant.
const MAX_COPY_BYTES: usize = 32 << 10;
const FUNCTION_KINDS: &str = "function_declaration method_declaration func_literal";
/// The statements that declare nothing and contain no other statement of their function.
const SIMPLE_STATEMENT_KINDS: &str = "expression_statement assignment_statement return_statement \
    inc_statement dec_statement send_statement go_statement defer_statement";

/// Returns the switches of `mutant`, which has `index` and replaces `node`, or `None` if it has no
/// enclosing code that can be copied.
pub(super) fn build_switches(
    node: Node<'_>,
    mutant: &Mutant,
    index: usize,
    file_id: usize,
) -> Option<Vec<Switch>> {
    let format_call =
        |is_probe| format!("harmoniaIsActive{file_id}({index}, {})", u8::from(is_probe));
    let create_switch = |range, prefix, suffix: &str| Switch {
        mutant: index,
        range,
        prefix,
        suffix: suffix.into(),
    };
    let is_copyable = |node: &Node<'_>| {
        is_boolean(*node)
            || is_function_body(*node)
            || is_listed(*node) && node.has_kind(SIMPLE_STATEMENT_KINDS)
    };
    let outer = node
        .ancestors()
        .find(is_copyable)
        .filter(|it| it.bytes().len() <= MAX_COPY_BYTES || *it == node)?;
    let (range, probe) = (outer.bytes(), format_call(true));
    let copy = mutant.apply_within(outer.text(), range.start);
    if is_boolean(outer) {
        return Some(vec![create_switch(
            range,
            format!("({probe} &&\n({copy}) ||\n!{probe} && ("),
            "))",
        )]);
    } else if !is_function_body(outer) {
        return Some(vec![create_switch(
            range,
            format!("if {probe} {{\n{copy}\n}} else {{\n"),
            "\n}",
        )]);
    } else if copy.contains("recover()") && !copy.contains("defer")
        || copy.contains("runtime.Caller")
    {
        // The function literal around the copy would change the result of these.
        return None;
    }
    let call = match outer.parent()?.get_field("result") {
        Some(result) => format!("return func() {} {copy}()", result.text()),
        None => format!("func() {copy}(); return"),
    };
    // The copy is chosen on entry, but the mutant is reached only with its statement, which a
    // `goto` enters after a preceding probe if it has a label.
    let statement = node.ancestors().take_while(|it| *it != outer).find(|it| is_listed(*it));
    let statement = statement.filter(|statement| statement.kind() != "labeled_statement");
    let entry = format!("\nif {} {{\n{call}\n}}\n", format_call(statement.is_none()));
    let mut switches = vec![create_switch(range.start + 1..range.start + 1, entry, "")];
    switches.extend(statement.map(|statement| {
        let start = statement.bytes().start;
        create_switch(start..start, format!("{probe}; "), "")
    }));
    Some(switches)
}

fn is_boolean(node: Node<'_>) -> bool {
    let is_condition = node.field_name() == "condition"
        || node.parent().is_some_and(|parent| parent.kind() == "for_statement")
            && !node.has_kind("block for_clause range_clause");
    is_condition
        || node.has_kind("binary_expression unary_expression")
            && matches!(
                node.get_field_text("operator"),
                "==" | "!=" | "<" | "<=" | ">" | ">=" | "&&" | "||" | "!"
            )
}

fn is_function_body(node: Node<'_>) -> bool {
    node.field_name() == "body" && node.parent().is_some_and(|it| it.has_kind(FUNCTION_KINDS))
}

/// Returns whether `node` is a statement of a block, and not part of another statement's header.
fn is_listed(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| parent.kind() == "statement_list")
}
