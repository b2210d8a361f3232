//! Error handlers, and the rule against those that discard every error.

use super::introduced::Occurrence;
use super::source::{SourceFile, is_in_inline_test};
use crate::model::integrity_rule::Rule;
use crate::syntax::expression::{CALL_KINDS, Call, FUNCTION_KINDS, RETURN_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// The first names of calls that write to a log.
const LOGGERS: &str = "print console logging logger log warnings traceback";
/// The names in an expression that wraps a literal or builds an empty value.
const CONSTRUCTORS: &str = "Ok Some String Vec Default Decimal new default from into to_string";

/// An `except` or `catch` clause, an `Err(_)` arm, or an `if err != nil` statement.
pub(super) struct Handler<'a> {
    /// The caught types, or `None` if the handler catches every error.
    types: Option<Node<'a>>,
    body: Node<'a>,
}

pub(super) fn parse_handler(node: Node<'_>) -> Option<Handler<'_>> {
    let (types, body) = match node.kind() {
        "except_clause" => {
            let body = node.children().last()?;
            (node.children().next().filter(|first| *first != body), body)
        }
        "catch_clause" => (None, node.get_field("body")?),
        "match_arm" if node.get_field_text("pattern").starts_with("Err(_") => {
            (None, node.get_field("value")?)
        }
        "if_statement" if node.get_field_text("condition") == "err != nil" => {
            (None, node.get_field("consequence")?)
        }
        _ => return None,
    };
    Some(Handler { types, body })
}

impl Handler<'_> {
    /// Returns whether the handler catches one of the space-separated `type_names`.
    pub(super) fn catches_any(&self, type_names: &str) -> bool {
        self.types.is_none_or(|types| type_names.split(' ').any(|name| types.mentions_name(name)))
    }

    /// Returns whether the handler does nothing but log, skip or return.
    pub(super) fn only_logs(&self) -> bool {
        self.body.list_statements().into_iter().map(Node::strip_wrappers).all(|statement| {
            statement.is_constant()
                && !statement.has_kind("raise_statement throw_statement assert_statement")
                || statement.as_call().is_some_and(|call| {
                    is_one_of(call.get_root(), LOGGERS)
                        || is_one_of(call.get_name(), "skip skipTest xfail")
                })
        })
    }

    /// Returns whether the handler only continues, or produces a literal in place of a result.
    fn discards_error(&self) -> bool {
        let statements = self.body.list_statements();
        let returns_value = statements.last().is_some_and(|last| {
            last.kind() == "return_statement" && last.children().next().is_some()
        });
        statements.into_iter().map(Node::strip_wrappers).all(|statement| {
            // Logging an error does not tell the caller that the result is a substitute.
            if returns_value
                && statement.as_call().is_some_and(|call| is_one_of(call.get_root(), LOGGERS))
            {
                return true;
            }
            let value = statement.as_binding().map_or(statement, |binding| binding.value);
            // `false` reports the failure to the caller.
            let is_failure = value.has_kind("raise_statement throw_statement")
                || value.descendants().any(|node| node.kind() == "false" || node.text() == "false");
            let is_wrapped_literal = value.has_kind(CALL_KINDS) || value.has_kind(RETURN_KINDS);
            let mut names = value.descendants().filter(|node| node.is_name());
            !is_failure
                && names.all(|name| is_wrapped_literal && is_one_of(name.text(), CONSTRUCTORS))
        })
    }
}

/// Returns whether `node` is a handler that catches and discards every error.
fn is_discarding_handler(node: Node<'_>) -> bool {
    let Some(handler) = parse_handler(node) else { return false };
    let is_explained = node.all_descendants().any(|node| node.kind() == "comment");
    // A bare `return` in Go passes a named error on.
    let is_bare_return =
        node.kind() == "if_statement" && handler.body.format_tokens() == "{ return }";
    handler.catches_any("Exception BaseException")
        && handler.discards_error()
        && !(is_explained && !handler.body.descendants().any(|node| node.has_kind(RETURN_KINDS)))
        && !is_bare_return
}

/// Returns whether `call` discards every error without a handler, as `.catch(() => null)` does.
fn is_discarding_call(call: &Call<'_>) -> bool {
    let is_error_unused = || {
        let binding = call.node.ancestors().take(3).find_map(Node::as_binding);
        binding.is_some_and(|binding| {
            binding.value == call.node
                && binding.target.text().rsplit(',').next().map(str::trim) == Some("_")
        })
    };
    match (call.get_name(), &call.arguments[..]) {
        ("catch", [callback]) if callback.has_kind(FUNCTION_KINDS) => {
            let handler = callback.get_field("body").map(|body| Handler { types: None, body });
            handler.is_some_and(|handler| handler.discards_error())
        }
        ("suppress", types) => {
            types.iter().any(|name| is_one_of(name.text(), "Exception BaseException"))
        }
        ("unwrap_or" | "unwrap_or_default", defaults) => {
            let source = call.get_receiver().and_then(Node::as_call);
            defaults.iter().all(|value| value.is_constant())
                && source.is_some_and(|source| {
                    is_one_of(source.get_name(), "parse from_str read_to_string")
                })
        }
        ("recover", []) if call.path.len() == 1 => {
            is_error_unused()
                || call.node.parent().is_some_and(|parent| {
                    parent.kind() == "expression_statement"
                        && parent.ancestors().any(|node| node.kind() == "defer_statement")
                })
        }
        (name, _) => {
            is_one_of(name, "Atoi ParseInt ParseFloat Unmarshal ReadFile") && is_error_unused()
        }
    }
}

pub(super) fn find_swallowed_errors(file: &SourceFile<'_>) -> Vec<Occurrence> {
    let to_occurrence = |node: Node<'_>| {
        let is_swallowed = is_discarding_handler(node)
            || node.as_call().is_some_and(|call| is_discarding_call(&call));
        (is_swallowed && !is_in_inline_test(node)).then(|| {
            let message = "the code discards every error without passing it on".to_owned();
            Occurrence::new(Rule::SwallowedException, node.lines(), &node.format_tokens(), message)
        })
    };
    let root = file.is_product_code().then(|| file.get_root()).flatten();
    root.into_iter().flat_map(Node::descendants).filter_map(to_occurrence).collect()
}
