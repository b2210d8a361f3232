//! Recognises code that a test is not expected to constrain: logging and validation.

use crate::syntax::expression::{Call, IF_KINDS, RETURN_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

const LOGGERS: &str = "log logs logging console warnings slog klog glog logrus zap tracing stderr \
    metrics statsd telemetry tracer span sentry";
/// The methods of a logger, in lower case and without the suffixes of Go's variants.
const LOGGER_METHODS: &str = "log debug info warn warning error exception critical fatal trace \
    verbose print write dir table time timeend group groupend inc incr increment observe gauge \
    timing record event emit msg basicconfig dictconfig setlevel addhandler removehandler";
/// The functions that only print or wait if their result is unused.
const OUTPUT_FUNCTIONS: &str = "print println printf eprint eprintln pprint print_exc dbg log debug \
    info warn warning error trace sleep emitwarning";
/// The functions that only a debugger, a hash table or the runtime observes.
const AUXILIARY_FUNCTIONS: &str =
    "__repr__ __del__ __hash__ __sizeof__ GoString size_hint hash drop";
const VALIDATOR_PREFIXES: [&str; 7] =
    ["assert", "debug_assert", "check", "validate", "ensure", "verify", "require"];
/// The first words of the methods that have an effect even if their result is used.
const EFFECT_PREFIXES: [&str; 13] = [
    "save", "write", "send", "delete", "remove", "insert", "update", "commit", "put", "post",
    "store", "publish", "upload",
];
/// The methods that build a local collection.
const COLLECTION_METHODS: &str = "append extend push push_str add insert sort update";

/// What a function does, which decides whether its surviving mutants can block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It returns a value or changes state.
    Behaviour,
    /// Its only effect is logging or debugging output.
    Logging,
    /// Its only effect is to reject bad input.
    Validation,
}

fn is_statement(node: Node<'_>) -> bool {
    let parent =
        node.ancestors().skip(1).find(|it| !it.has_kind("await await_expression try_expression"));
    parent
        .is_some_and(|it| it.has_kind("expression_statement block defer_statement arrow_function"))
}

fn is_logging_call(call: &Call<'_>) -> bool {
    let normalize = |name: &str| name.trim_matches(['_', '#', '!']).to_lowercase();
    let name = normalize(call.get_name());
    let receivers = Vec::from_iter(call.path.iter().rev().skip(1).map(|it| normalize(it)));
    let is_logger =
        |it: &String| is_one_of(it, LOGGERS) || it.ends_with("logger") || it.ends_with("_log");
    let mut stems =
        ["", "f", "w", "ln", "context"].into_iter().filter_map(|it| name.strip_suffix(it));
    if receivers.iter().any(is_logger) {
        return stems.any(|stem| is_one_of(stem, LOGGER_METHODS));
    }
    let is_global = receivers.iter().all(|it| is_one_of(it, "fmt time asyncio traceback process"));
    let is_log_helper = name.starts_with("log_")
        && !is_one_of(&name, "log_in log_out log_on log_off")
        || is_one_of(&name, "log debug") && receivers.iter().all(|it| is_one_of(it, "self this"));
    let is_diagnostic =
        name == "setformatter" || call.arguments.first().is_some_and(|it| it.text() == "os.Stderr");
    is_statement(call.node)
        && (is_global && is_one_of(&name, OUTPUT_FUNCTIONS) || is_log_helper || is_diagnostic)
}

/// Returns whether `node` is a call that logs, or a statement or a conditional with only such calls.
pub(super) fn is_logging(node: Node<'_>) -> bool {
    let mut pending = vec![node];
    let mut has_call = false;
    while let Some(current) = pending.pop() {
        let is_part = current != node;
        if current.has_kind(IF_KINDS) {
            pending.extend(current.children().filter(|child| child.field_name() != "condition"));
        } else if current.has_kind("expression_statement await await_expression")
            || is_part && current.has_kind("block statement_block statement_list else_clause")
        {
            pending.extend(current.children());
        } else if current.as_call().is_some_and(|call| is_logging_call(&call)) {
            has_call = true;
        } else {
            return false;
        }
    }
    has_call
}

/// Returns whether `value` is an error or a list of errors, such as `ErrEmpty` or `errors.New(..)`.
fn is_error_value(value: Node<'_>) -> bool {
    let path = value.list_path_segments();
    let (root, name) = (path.first().copied(), path.last().copied().unwrap_or_default());
    path.len() == 1 && is_one_of(name, "err errs errors")
        || name == "Errorf"
        || name.strip_prefix("Err").is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        || root == Some("errors") && name.starts_with(char::is_uppercase)
}

fn is_rejection(node: Node<'_>) -> bool {
    let is_error = || node.children().last().is_some_and(is_error_value);
    node.has_kind("raise_statement throw_statement assert_statement")
        || node.has_kind(RETURN_KINDS) && node.children().count() == 1 && is_error()
        || node.as_call().is_some_and(|call| {
            let name = call.get_name().trim_start_matches(['_', '#']).to_lowercase();
            is_one_of(&name, "panic bail invariant raise_for_status")
                || call.path == ["Err"]
                || is_statement(node)
                    && (call.get_root() == "assert"
                        || starts_with_word(call.get_name(), &VALIDATOR_PREFIXES))
        })
}

/// Returns whether the first word of `name` is in `prefixes`: `check` starts `check_size` and
/// `checkSize`, but not `checkout`.
fn starts_with_word(name: &str, prefixes: &[&str]) -> bool {
    let name = name.trim_start_matches(['_', '#']);
    prefixes.iter().any(|prefix| {
        name.split_at_checked(prefix.len()).is_some_and(|(head, rest)| {
            head.eq_ignore_ascii_case(prefix) && !rest.starts_with(char::is_lowercase)
        })
    })
}

/// Returns the purpose of `function`, whose unqualified name is `name`.
pub(super) fn classify_function(function: Node<'_>, name: &str) -> Purpose {
    let is_debug_format = name == "fmt"
        && function
            .ancestors()
            .any(|it| it.kind() == "impl_item" && it.get_field_text("trait").ends_with("Debug"));
    let is_method =
        function.ancestors().any(|it| it.kind() == "impl_item" && it.get_field("trait").is_some());
    if is_debug_format
        || is_one_of(name, AUXILIARY_FUNCTIONS) && (is_method || !is_one_of(name, "hash drop"))
    {
        return Purpose::Logging;
    }
    let Some(body) = function.get_field("body") else { return Purpose::Behaviour };
    let (mut has_logging, mut has_rejection, mut returns_input) = (false, false, false);
    let mut first_result = None;
    let mut skipped = None::<Node<'_>>;
    for node in body.descendants() {
        if skipped.is_some_and(|skipped| skipped.contains(node)) {
            continue;
        }
        if node.as_call().is_some_and(|call| is_logging_call(&call)) {
            (has_logging, skipped) = (true, Some(node));
        } else if is_rejection(node) {
            (has_rejection, skipped) = (true, Some(node));
        } else if is_result(node, body) {
            let is_parameter = node.strip_wrappers().is_name()
                && function.get_field("parameters").is_some_and(|it| it.mentions_name(node.text()))
                && !body.descendants().any(|it| {
                    it.field_name() == "left"
                        && it.text() == node.text()
                        && it.parent().is_some_and(|parent| parent.kind().contains("assignment"))
                });
            returns_input |= is_parameter || is_one_of(node.text(), "True true");
            // A function that chooses between results, such as a clamp, computes something.
            if *first_result.get_or_insert(node.text()) != node.text()
                || !is_parameter && !is_one_of(node.text(), "None undefined nil Ok(()) True true")
            {
                return Purpose::Behaviour;
            }
            skipped = Some(node);
        } else if changes_state(node, body, starts_with_word(name, &VALIDATOR_PREFIXES)) {
            return Purpose::Behaviour;
        }
    }
    match (has_rejection, has_logging && !returns_input) {
        (true, _) => Purpose::Validation,
        (false, true) => Purpose::Logging,
        (false, false) => Purpose::Behaviour,
    }
}

/// Returns whether the function with `body` returns the value of `node`.
fn is_result(node: Node<'_>, body: Node<'_>) -> bool {
    const COMPOUND_KINDS: &str = "block statement_block statement_list if_expression match_expression \
        for_expression while_expression let_declaration";
    let Some(parent) = node.parent() else { return false };
    let is_tail =
        parent.kind() == "block" || parent.kind() == "match_arm" && node.field_name() == "value";
    let is_expression = !node.has_kind(COMPOUND_KINDS)
        && !["_statement", "_definition", "_item", "_clause"]
            .iter()
            .any(|it| node.kind().ends_with(it));
    parent.has_kind(RETURN_KINDS) || is_expression && (node == body || is_tail)
}

/// Returns whether `node` may have an effect that outlives the function with `body`.
/// `has_validator_name` is whether that function is named like `check_size`.
fn changes_state(node: Node<'_>, body: Node<'_>, has_validator_name: bool) -> bool {
    let is_local = |name: &str| {
        let mut bindings = body.descendants().filter_map(Node::as_binding);
        bindings.any(|it| {
            !it.node.has_kind("assignment_expression assignment_statement")
                && it.target.mentions_name(name)
                && it.target.is_leaf()
        })
    };
    if node.kind().contains("assignment")
        || node.has_kind("update_expression inc_statement dec_statement")
    {
        let target = node.children().next().map(Node::strip_wrappers);
        return !target
            .is_some_and(|it| it.has_kind("pattern_list") || it.is_name() && is_local(it.text()));
    }
    if let Some(call) = node.as_call() {
        let builds_collection = call.path.len() == 2
            && is_one_of(call.get_name(), COLLECTION_METHODS)
            && is_local(call.get_root());
        let is_effect = call.path.len() > 1 && starts_with_word(call.get_name(), &EFFECT_PREFIXES);
        // A validator may parse its input only to catch the exception.
        let is_attempt =
            has_validator_name && node.ancestors().any(|it| it.kind() == "try_statement");
        return !builds_collection && (is_effect || is_statement(node) && !is_attempt);
    }
    // A context manager yields nothing.
    node.has_kind("yield yield_expression") && node.children().next().is_some()
        || node.has_kind("delete_statement global_statement nonlocal_statement")
        || node.has_kind("send_statement go_statement")
        || node.kind() == "unary_expression" && node.get_field_text("operator") == "delete"
}
