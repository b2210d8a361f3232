//! Recognizes the assertions of the common test libraries.

use crate::syntax::expression::{Call, IF_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// What an assertion requires.
pub(super) enum Predicate<'a> {
    /// The expression has this truth value.
    Truth(Node<'a>, bool),
    /// The expressions are equal.
    Equal(Node<'a>, Node<'a>),
    /// The first expression is greater than or equal to the second.
    AtLeast(Node<'a>, Node<'a>),
    /// Another relation holds between these expressions.
    Relation(Vec<Node<'a>>),
    /// A mock was called in a certain way.
    Interaction,
    /// Nothing: the statement only resembles an assertion.
    Nothing,
    /// Something that is not analyzed, and is assumed to be able to fail.
    Unknown,
}

pub(super) struct Assertion<'a> {
    pub node: Node<'a>,
    pub predicate: Predicate<'a>,
    /// Whether a failure is an ordinary exception or panic, which a handler can catch.
    pub is_catchable: bool,
}

/// Returns the assertions in `body`, in order.
pub(super) fn list_assertions(body: Node<'_>) -> Vec<Assertion<'_>> {
    let mut assertions: Vec<Assertion<'_>> = Vec::new();
    for node in body.descendants() {
        let is_part_of_previous = assertions.last().is_some_and(|last| {
            last.node.contains(node) && !matches!(last.predicate, Predicate::Unknown)
        });
        if is_part_of_previous {
            continue;
        }
        let Some(predicate) = parse_predicate(node) else { continue };
        let is_catchable = !node.has_kind(IF_KINDS)
            && !node.as_call().is_some_and(|call| is_one_of(call.get_root(), "t pytest"));
        assertions.push(Assertion { node, predicate, is_catchable });
    }
    assertions
}

fn parse_predicate(node: Node<'_>) -> Option<Predicate<'_>> {
    match node.kind() {
        "assert_statement" => Some(Predicate::Truth(node.children().next()?, true)),
        "raise_statement" | "throw_statement" => Some(Predicate::Unknown),
        "if_statement" | "if_expression" => parse_guarded_failure(node),
        "expression_statement" => parse_property_assertion(node.strip_wrappers()),
        _ => parse_call(&node.as_call()?),
    }
}

/// Parses `if condition { fail }`, which is the usual assertion in Go.
fn parse_guarded_failure(node: Node<'_>) -> Option<Predicate<'_>> {
    let condition = node.get_field("condition")?;
    let [statement] = node.get_field("consequence")?.list_statements()[..] else { return None };
    let statement = statement.strip_wrappers();
    let call = statement.as_call();
    let has_other_checks = node.get_field("alternative").is_some()
        || condition.list_calls().any(|call| parse_call(&call).is_some());
    if has_other_checks {
        return None;
    }
    if statement.has_kind("raise_statement throw_statement")
        || call.as_ref().is_some_and(is_failure_call)
    {
        return Some(Predicate::Truth(condition, false));
    }
    let is_mismatch = matches!(condition.as_binary(), Some((_, "!=", _)));
    let is_logged = matches!(call?.path[..], ["t", "Log" | "Logf"]);
    (is_mismatch && is_logged).then_some(Predicate::Nothing)
}

fn is_failure_call(call: &Call<'_>) -> bool {
    match call.path[..] {
        // `err.Error()` returns the message of an error.
        [_, .., "Error"] => !call.arguments.is_empty(),
        ["fmt" | "errors", ..] => false,
        [.., name] => {
            is_one_of(name, "Errorf Fatal Fatalf Fail FailNow fail panic unreachable bail")
        }
        [] => false,
    }
}

/// Parses a statement that ends in a property: Chai's `expect(a).to.be.true`, or a Jest matcher
/// that is never called.
fn parse_property_assertion(expression: Node<'_>) -> Option<Predicate<'_>> {
    if expression.kind() != "member_expression" {
        return None;
    }
    let path = expression.list_path_segments();
    let suffix = path.last()?.strip_prefix("to");
    if path[0] == "expect" && suffix.is_some_and(|suffix| suffix.starts_with(char::is_uppercase)) {
        return Some(Predicate::Nothing);
    }
    let subject = expression.list_calls().find(|call| call.path == ["expect"]);
    let relation = subject.map(|call| Predicate::Relation(call.arguments));
    relation.or(path.contains(&"should").then_some(Predicate::Unknown))
}

fn parse_call<'a>(call: &Call<'a>) -> Option<Predicate<'a>> {
    let name = call.get_name();
    if name.starts_with("toHaveBeen")
        || name.starts_with("toBeCalled")
        || ["assert_called", "assert_any_call", "assert_awaited"]
            .iter()
            .any(|p| name.starts_with(p))
    {
        return Some(Predicate::Interaction);
    }
    if call.get_root() == "expect" {
        return parse_expectation(call);
    }
    let has_qualifier = call.path.iter().rev().skip(1).any(|q| is_one_of(q, "assert require t"));
    let lowercase = name.to_ascii_lowercase().replace(['_', '!'], "");
    let relation = match lowercase.trim_prefix("debug").trim_prefix("prop").strip_prefix("assert") {
        Some(relation) => relation,
        None if is_failure_call(call) => return Some(Predicate::Unknown),
        None if has_qualifier && !is_test_control(&lowercase) && !call.path.contains(&"mock") => {
            &lowercase
        }
        None if call.path.contains(&"should")
            || is_one_of(name, "raises warns deprecated_call Expect Eventually So") =>
        {
            return Some(Predicate::Unknown);
        }
        None => return None,
    };
    // Testify takes the test's handle first.
    let skip_count = usize::from(call.arguments.first().is_some_and(|first| first.text() == "t"));
    Some(match (relation, &call.arguments[skip_count..]) {
        ("" | "true" | "ok" | "truthy", [value, ..]) if !call.is_chained() => {
            Predicate::Truth(*value, true)
        }
        ("false" | "notok" | "falsy", [value, ..]) => Predicate::Truth(*value, false),
        ("greaterequal" | "greaterorequal", [left, right, ..]) => Predicate::AtLeast(*left, *right),
        (_, [left, right, ..])
            if is_one_of(
                relation,
                "eq is same equal equals strictequal deepequal deepstrictequal \
                equalvalues almostequal listequal dictequal",
            ) && name != "assertIs" =>
        {
            Predicate::Equal(*left, *right)
        }
        ("ne" | "notequal" | "isnotnone" | "notnil" | "in" | "greater" | "less", arguments) => {
            Predicate::Relation(arguments.to_vec())
        }
        _ => Predicate::Unknown,
    })
}

/// Returns whether `name`, in lower case, is a method of a test's handle that checks nothing.
fn is_test_control(name: &str) -> bool {
    const NAMES: &str = "run test log logf parallel helper cleanup tempdir setenv chdir name context \
        skip skipf skipnow after before teardown diagnostic end new";
    is_one_of(name, NAMES)
}

/// Parses `expect(subject).matcher(arguments)`.
fn parse_expectation<'a>(call: &Call<'a>) -> Option<Predicate<'a>> {
    if call.path.len() == 1 {
        let is_statement = call.node.parent()?.kind() == "expression_statement";
        // A local `expect` that takes several arguments is an assertion by itself.
        let is_complete = call.arguments.len() != 1 || call.node.kind() == "call";
        return Some(if is_statement && !is_complete {
            Predicate::Nothing
        } else {
            Predicate::Unknown
        });
    }
    let subject_call =
        std::iter::successors(call.get_receiver(), |node| node.get_field("object function"))
            .filter_map(Node::as_call)
            .find(|inner| matches!(inner.path[..], ["expect"] | ["expect", "soft"]));
    let Some(&subject) = subject_call.as_ref().and_then(|inner| inner.arguments.first()) else {
        return Some(Predicate::Unknown);
    };
    let matcher = if call.path.contains(&"not") { "" } else { call.get_name() };
    Some(match (matcher, &call.arguments[..]) {
        ("toBeTruthy", _) => Predicate::Truth(subject, true),
        ("toBeFalsy", _) => Predicate::Truth(subject, false),
        ("toBeGreaterThanOrEqual", [bound]) => Predicate::AtLeast(subject, *bound),
        (_, [expected, ..])
            if is_one_of(matcher, "toBe toEqual toStrictEqual toBeCloseTo equal eql") =>
        {
            match expected.kind() {
                "true" | "false" => Predicate::Truth(subject, expected.kind() == "true"),
                _ => Predicate::Equal(subject, *expected),
            }
        }
        _ if call.get_name().contains("Snapshot") => Predicate::Unknown,
        (_, arguments) => Predicate::Relation([&[subject], arguments].concat()),
    })
}
