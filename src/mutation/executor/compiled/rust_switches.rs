//! The run-time switches of Rust mutants.

use crate::mutation::executor::schemata::Switch;
use crate::mutation::mutant::{Mutant, NodeKind};
use crate::syntax::tree::Node;

/// Returns the switch of `mutant`, which has `index` and replaces `node`, or `None` if the compiler
/// evaluates `node` or infers a type from it.
pub(super) fn build_switch(
    node: Node<'_>,
    mutant: &Mutant,
    index: usize,
    file_id: usize,
) -> Option<Switch> {
    const SCOPE_KINDS: &str = "function_item closure_expression const_item static_item const_block";
    let function = node.ancestors().find(|ancestor| ancestor.has_kind(SCOPE_KINDS))?;
    let is_const = function.children().any(|child| {
        child.kind() == "function_modifiers" && child.all_children().any(|it| it.kind() == "const")
    });
    if is_const || !function.has_kind("function_item closure_expression") {
        return None;
    }
    let depth = node.ancestors().filter(|ancestor| ancestor.kind() == "mod_item").count();
    let condition =
        format!("self::{}harmonia_mutants_{file_id}::is_active({index})", "super::".repeat(depth));
    let (mut range, replacement) = (node.bytes(), &mutant.replacement);
    let (prefix, suffix) = match mutant.node_kind {
        NodeKind::Block => {
            let has_opaque_type = function.get_field("return_type").is_some_and(|return_type| {
                return_type.descendants().any(|child| child.kind() == "abstract_type")
            });
            if has_opaque_type && !replacement.contains("panic!") {
                return None;
            }
            (format!("{{ if {condition} {{ return {replacement}; }} "), " }".to_owned())
        }
        NodeKind::Statement => {
            (format!("if {condition} {{ {replacement} }} else {{ "), " }".into())
        }
        NodeKind::Expression => {
            // A literal takes its type from a cast, and its valid range from a sign.
            let is_operand = |node: &Node<'_>| {
                node.parent().is_some_and(|parent| {
                    parent
                        .has_kind("unary_expression parenthesized_expression type_cast_expression")
                })
            };
            let is_literal = node.has_kind("integer_literal float_literal");
            let outer = node.ancestors().find(|node| !is_literal || !is_operand(node))?;
            range = outer.bytes();
            // The original comes first, so that a type mismatch is reported in the mutant.
            let mutated = mutant.apply_within(outer.text(), range.start);
            (format!("(match {condition} {{ false => "), format!(", true => {mutated} }})"))
        }
    };
    Some(Switch { mutant: index, range, prefix, suffix })
}
