//! Decides whether an assertion is reached, and whether its failure reaches the runner.

use crate::integrity::handlers::parse_handler;
use crate::syntax::expression::{IF_KINDS, RETURN_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// Returns `node` and its ancestors below `body`.
fn list_enclosing_nodes<'a>(node: Node<'a>, body: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    node.ancestors().take_while(move |ancestor| *ancestor != body)
}

/// Returns whether no execution of `body` reaches `node`.
pub(super) fn is_unreachable(node: Node<'_>, body: Node<'_>) -> bool {
    list_enclosing_nodes(node, body).any(|ancestor| {
        let Some(parent) = ancestor.parent() else { return false };
        match ancestor.field_name() {
            "consequence" => get_constant_condition(parent) == Some(false),
            "alternative" => get_constant_condition(parent) == Some(true),
            "body" if parent.kind().starts_with("for_") => {
                matches!(parent.get_field_text("right value"), "[]" | "()")
            }
            // JavaScript hoists a function's declaration above a `return`.
            _ => {
                parent.has_kind("block statement_block statement_list")
                    && !ancestor.has_kind("function_declaration function_item")
                    && ancestor.previous_siblings().any(is_unconditional_return)
            }
        }
    })
}

fn get_constant_condition(node: Node<'_>) -> Option<bool> {
    node.get_field("condition")?.as_boolean()
}

fn is_unconditional_return(statement: Node<'_>) -> bool {
    let statement = statement.strip_wrappers();
    let is_return = |statement: Node<'_>| statement.strip_wrappers().has_kind(RETURN_KINDS);
    is_return(statement)
        || statement.has_kind(IF_KINDS)
            && get_constant_condition(statement) == Some(true)
            && (statement.get_field("consequence"))
                .is_some_and(|block| block.list_statements().into_iter().any(is_return))
}

/// Returns whether code in `body` catches a failure of the assertion `node` and ignores it.
pub(super) fn is_failure_ignored(node: Node<'_>, body: Node<'_>) -> bool {
    const TYPES: &str = "AssertionError Exception BaseException";
    list_enclosing_nodes(node, body).any(|ancestor| {
        let Some(parent) = ancestor.parent() else { return false };
        match (parent.kind(), ancestor.field_name()) {
            ("try_statement", "body") => (parent.children().filter_map(parse_handler))
                .find(|handler| handler.catches_any(TYPES))
                .is_some_and(|handler| handler.only_logs()),
            ("with_statement", "body") => (parent.children().take(1).flat_map(Node::list_calls))
                .filter(|call| call.get_name() == "suppress")
                .any(|call| {
                    call.arguments.iter().any(|argument| is_one_of(argument.text(), TYPES))
                }),
            _ => {
                let is_discarded = parent.kind() == "expression_statement"
                    || parent.get_field_text("pattern").starts_with('_');
                is_discarded
                    && ancestor.as_call().is_some_and(|call| {
                        matches!(call.path[..], [.., "catch_unwind"] | [.., "catch_unwind", "ok"])
                    })
            }
        }
    })
}

/// Returns whether every execution of `body` that does not throw reaches `node`.
pub(super) fn is_unconditional(node: Node<'_>, body: Node<'_>) -> bool {
    let is_transparent =
        |ancestor: Node<'_>| ancestor.has_kind("expression_statement statement_list");
    list_enclosing_nodes(node, body).skip(1).all(is_transparent)
        && !body.descendants().any(|other| other.has_kind(RETURN_KINDS) && other.precedes(node))
}
