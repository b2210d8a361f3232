//! Finds tests whose assertions cannot fail, and tests without an assertion.

mod assertions;
mod control_flow;
mod mocks;
mod tautology;

use std::collections::BTreeSet;

use super::definitions::{Test, find_functions, find_tests};
use super::introduced::Occurrence;
use super::source::{LanguageFamily, SourceFile, is_in_inline_test, list_attributes};
use crate::model::integrity_rule::Rule;
use crate::syntax::expression::Call;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;
use assertions::{Assertion, list_assertions};
use mocks::{Mock, list_module_mocks, list_test_mocks};
use tautology::{Defect, TestScope};

/// Parts of the name of a function that checks something for its caller.
const HELPER_WORDS: &str = "assert expect check verify ensure should must compare test snapshot";

/// Words that contain one of `HELPER_WORDS` and do not name a check.
const NON_HELPER_WORDS: &str = "latest greatest shortest fastest checkout checksum checkbox";

/// Parts of a test's name which say that completing without an error is the expected result.
const COMPLETION_WORDS: &str = "accept allow valid raise throw panic crash error fail smoke import \
    compile succe without ignore noop safe tolerate race send sync type example fuzz";

pub(super) fn find_ineffective_tests(file: &SourceFile<'_>) -> Vec<Occurrence> {
    let may_have_tests =
        file.is_test || file.family == Some(LanguageFamily::Rust) && file.text.contains("test");
    let Some(root) = may_have_tests.then(|| file.get_root()).flatten() else { return Vec::new() };
    let tests = find_tests(file);
    let (helpers, module_mocks) = (list_asserting_functions(file, &tests), list_module_mocks(root));
    let to_occurrence = |test: Test<'_>| {
        let (rule, problem) = check_test(&test, &helpers, &module_mocks)?;
        let definition = test.definition;
        let message = format!("`{}` {problem}", definition.name);
        let keys = vec![definition.name, definition.token_hash.to_string()];
        Some(Occurrence { rule, lines: definition.lines, keys, message })
    };
    tests.into_iter().filter_map(to_occurrence).collect()
}

/// Returns the names of the test helpers that contain an assertion, or call one that does.
fn list_asserting_functions<'a>(file: &'a SourceFile<'_>, tests: &[Test<'a>]) -> BTreeSet<&'a str> {
    let mut functions = find_functions(file);
    functions.retain(|(_, node)| file.is_test || is_in_inline_test(*node));
    // A Rust test often has the name of the function that it calls.
    functions.retain(|(_, node)| !tests.iter().any(|test| test.function == Some(*node)));
    let mut names = BTreeSet::new();
    for _ in 0..3 {
        let is_asserting = |node: Node<'_>| {
            !list_assertions(node).is_empty()
                || node.list_calls().any(|call| is_helper_call(&call, &names))
        };
        let found: Vec<_> = functions.extract_if(.., |(_, node)| is_asserting(*node)).collect();
        names.extend(found.into_iter().map(|(name, _)| name.text()));
    }
    names
}

/// Returns whether `call` probably asserts something for its caller.
fn is_helper_call(call: &Call<'_>, helpers: &BTreeSet<&str>) -> bool {
    let name = call.get_name().to_ascii_lowercase();
    let stem = NON_HELPER_WORDS.split(' ').fold(name.clone(), |stem, word| stem.replace(word, ""));
    helpers.contains(call.get_name())
        || HELPER_WORDS.split(' ').any(|word| stem.contains(word)) && !name.starts_with("expect_") && name != "expect"
        || call.arguments.iter().any(|argument| is_one_of(argument.text(), "t done"))
        || is_one_of(&name, "done reject")
        // Testing Library's queries throw if they find nothing.
        || ["getby", "findby", "getallby", "findallby", "waitfor"].iter().any(|p| name.starts_with(p))
}

/// Returns whether `node` is TypeScript code that exists only for the type checker to verify.
fn is_type_check(node: Node<'_>) -> bool {
    let has_named_type = || {
        let annotation = node.get_field("type");
        annotation.is_some_and(|annotation| annotation.descendants().any(Node::is_name))
    };
    node.has_kind("type_alias_declaration satisfies_expression")
        || node.kind() == "variable_declarator"
            && node.get_field("value").is_some_and(Node::is_constant)
            && has_named_type()
}

fn check_test<'a>(
    test: &Test<'a>,
    helpers: &BTreeSet<&str>,
    module_mocks: &[Mock<'a>],
) -> Option<(Rule, String)> {
    let definition = &test.definition;
    let body = test.function?.get_field("body")?;
    let expects_error = list_attributes(test.node).any(|node| node.mentions_name("should_panic"))
        || body.text().contains("@ts-expect-error");
    if definition.is_skipped || definition.is_expected_to_fail || expects_error {
        return None;
    }
    let assertions = list_assertions(body);
    let name = [&definition.groups[..], std::slice::from_ref(&definition.name)].concat().join(" ");
    let mocks = [module_mocks, &list_test_mocks(test.node)].concat();
    let scope = TestScope { name: &name, body, assertions: &assertions, mocks: &mocks };
    let find_defect = |assertion: &Assertion<'a>| {
        if control_flow::is_unreachable(assertion.node, body) {
            Some(Defect::Unreachable)
        } else if assertion.is_catchable && control_flow::is_failure_ignored(assertion.node, body) {
            Some(Defect::Caught)
        } else {
            scope.find_defect(assertion)
        }
    };
    let defects: Vec<_> = assertions.iter().map(find_defect).collect::<Option<_>>()?;
    let calls_helper = body.list_calls().any(|call| {
        is_helper_call(&call, helpers)
            && !assertions.iter().any(|assertion| assertion.node.contains(call.node))
            && !control_flow::is_unreachable(call.node, body)
    });
    if calls_helper {
        return None;
    }
    let name = definition.name.to_lowercase();
    if let Some(defect) = defects.into_iter().min() {
        // In a test that an operation does not throw, `assert True` only marks the end.
        let is_end_marker = defect == Defect::Constant
            && ["raise", "raising", "throw", "panic", "crash"]
                .iter()
                .any(|word| name.contains(word))
            && name.contains("no")
            && !body.descendants().any(|node| node.kind() == "try_statement")
            && body
                .list_calls()
                .any(|call| assertions.iter().any(|assertion| call.node.precedes(assertion.node)));
        if is_end_marker || defect == Defect::Constant && body.descendants().any(is_type_check) {
            return None;
        }
        return Some((
            Rule::TestCannotFail,
            format!("has no assertion that can fail: {}", defect.describe()),
        ));
    }
    let checks_completion = COMPLETION_WORDS.split_whitespace().any(|word| name.contains(word))
        || body.descendants().any(|node| node.kind() == "try_expression")
        || body
            .list_calls()
            .any(|call| is_one_of(call.get_name(), "unwrap unwrap_err expect expect_err"));
    (!checks_completion).then(|| (Rule::NoAssertion, "has no assertion".to_owned()))
}
