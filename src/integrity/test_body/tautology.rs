//! Decides whether an assertion holds whatever the product code does.

use super::assertions::{Assertion, Predicate};
use super::control_flow::is_unconditional;
use super::mocks::Mock;
use crate::syntax::expression::{Binding, CALL_KINDS, FUNCTION_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// The maximum number of variables and operators that are followed from one assertion.
const MAX_DEPTH: usize = 6;

/// Parts of a test's name which say that comparing two evaluations of one expression is its purpose.
const REPEATABILITY_WORDS: &str = "determin stable stabil idempot cache caching memo singleton same \
    identi reflex equal _eq eq_ hash consisten reproduc repeat seed intern pure twice reuse compar clone";

/// Functions that return another value on each call.
const STATEFUL_FUNCTIONS: &str = "next Next recv try_recv pop shift read readline random now Now";

/// Why an assertion cannot fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Defect {
    Unreachable,
    Caught,
    Mocked,
    SelfComparison,
    AlwaysTrue,
    Constant,
    Incomplete,
}

impl Defect {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Unreachable => "its assertion is unreachable",
            Self::Caught => "it catches and ignores the failure of its assertion",
            Self::Mocked => "it asserts only on the result of its own mock",
            Self::SelfComparison => "it compares an expression with itself",
            Self::AlwaysTrue => "its condition is true for every value",
            Self::Constant => "it asserts only on literals",
            Self::Incomplete => "its check never reports a failure",
        }
    }
}

/// What is known about one test's body.
pub(super) struct TestScope<'a, 'b> {
    pub name: &'b str,
    pub body: Node<'a>,
    pub assertions: &'b [Assertion<'a>],
    pub mocks: &'b [Mock<'a>],
}

impl<'a> TestScope<'a, '_> {
    /// Returns why `assertion` holds whatever the product code does, if it does.
    pub(super) fn find_defect(&self, assertion: &Assertion<'a>) -> Option<Defect> {
        let node = assertion.node;
        match &assertion.predicate {
            Predicate::Truth(value, expected) => self.check_truth(node, *value, *expected, 0),
            Predicate::Equal(left, right) => self.check_equality(node, *left, *right),
            Predicate::AtLeast(left, right) => self.check_lower_bound(node, *left, *right),
            Predicate::Relation(operands) => self.check_operands(node, operands),
            Predicate::Interaction => self.calls_only_mocks().then_some(Defect::Mocked),
            Predicate::Nothing => Some(Defect::Incomplete),
            Predicate::Unknown => None,
        }
    }

    fn check_truth(
        &self,
        assertion: Node<'a>,
        value: Node<'a>,
        expected: bool,
        depth: usize,
    ) -> Option<Defect> {
        let value = self.resolve(value, assertion);
        let check = |value, expected| self.check_truth(assertion, value, expected, depth + 1);
        if depth > MAX_DEPTH {
            return None;
        } else if let Some(actual) = value.as_boolean() {
            return (actual == expected).then_some(Defect::Constant);
        } else if let Some(operand) = value.as_negation() {
            return check(operand, !expected);
        } else if value.kind() == "tuple" && value.children().next().is_some() {
            return expected.then_some(Defect::AlwaysTrue);
        } else if let Some(call) = value.as_call()
            && let [left, right] = call.arguments[..]
            && expected
        {
            match call.get_name() {
                "DeepEqual" | "Equal" => return self.check_equality(assertion, left, right),
                "isinstance" if right.text() == "object" => return Some(Defect::AlwaysTrue),
                _ => {}
            }
        }
        let Some((left, operator, right)) = value.as_binary() else {
            return self.check_operands(assertion, &[value]);
        };
        match (operator, expected) {
            ("==" | "===", true) | ("!=" | "!==", false) => {
                self.check_equality(assertion, left, right)
            }
            ("is", true) if left.is_name() && left.text() == right.text() => {
                self.check_equality(assertion, left, right)
            }
            (">=", true) | ("<", false) => self.check_lower_bound(assertion, left, right),
            ("or" | "||", true) | ("and" | "&&", false) => {
                let is_always_true = are_complementary(left, right)
                    || [left, right].iter().any(|operand| operand.as_boolean() == Some(expected));
                is_always_true.then_some(Defect::AlwaysTrue)
            }
            ("and" | "&&", true) | ("or" | "||", false) => {
                check(left, expected).and(check(right, expected))
            }
            _ => self.check_operands(assertion, &[left, right]),
        }
    }

    fn check_lower_bound(
        &self,
        assertion: Node<'a>,
        value: Node<'a>,
        bound: Node<'a>,
    ) -> Option<Defect> {
        let is_length =
            value.list_path_segments().last().is_some_and(|name| is_one_of(name, "len length"));
        if is_length && bound.text() == "0" {
            return Some(Defect::AlwaysTrue);
        }
        self.check_operands(assertion, &[value, bound])
    }

    fn check_equality(
        &self,
        assertion: Node<'a>,
        left: Node<'a>,
        right: Node<'a>,
    ) -> Option<Defect> {
        let [resolved_left, resolved_right] =
            [left, right].map(|node| self.resolve(strip_tolerance(node), assertion));
        if resolved_left.format_tokens() != resolved_right.format_tokens() {
            let are_different_literals =
                resolved_left.as_literal().is_some() && resolved_right.as_literal().is_some();
            return self
                .check_operands(assertion, &[left, right])
                .filter(|_| !are_different_literals);
        }
        if resolved_left.is_constant() {
            return Some(Defect::Constant);
        }
        let name = self.name.to_lowercase();
        // Comparing two new instances tests the equality operator of their type.
        let is_constructed = resolved_left
            .has_kind("struct_expression composite_literal new_expression")
            || resolved_left
                .list_path_segments()
                .iter()
                .any(|name| name.starts_with(char::is_uppercase) && !self.is_go());
        let is_stateful =
            resolved_left.list_calls().any(|call| is_one_of(call.get_name(), STATEFUL_FUNCTIONS));
        // `first = load(); second = load()` compares two results, and neither is the expected value.
        let are_separate_results = resolved_left != resolved_right
            && left.strip_wrappers().text() != right.strip_wrappers().text()
            && [left, right].into_iter().map(Node::strip_wrappers).all(|operand| {
                let variable = operand.text().to_lowercase();
                operand.is_name() && !variable.contains("expect") && !variable.contains("want")
            });
        let is_intended = is_constructed
            || is_stateful && resolved_left != resolved_right
            || are_separate_results
            || REPEATABILITY_WORDS.split_whitespace().any(|word| name.contains(word));
        (!is_intended).then_some(Defect::SelfComparison)
    }

    /// Go capitalizes every exported function, and not only constructors.
    fn is_go(&self) -> bool {
        self.body.children().next().is_some_and(|child| child.kind() == "statement_list")
    }

    /// Returns a defect if the test itself determines the value of all `operands`.
    fn check_operands(&self, assertion: Node<'a>, operands: &[Node<'a>]) -> Option<Defect> {
        let mut defect = Defect::Constant;
        for operand in operands {
            let value = self.resolve(*operand, assertion);
            if value
                .as_call()
                .is_some_and(|call| self.mocks.iter().any(|mock| mock.is_called_by(&call)))
            {
                defect = Defect::Mocked;
            } else if !self.is_constant(value, assertion) {
                return None;
            }
        }
        // A false assertion on literals marks a branch that must not be reached.
        (defect == Defect::Mocked || is_unconditional(assertion, self.body)).then_some(defect)
    }

    fn is_constant(&self, value: Node<'a>, assertion: Node<'a>) -> bool {
        value.is_constant()
            || !value
                .descendants()
                .any(|node| node.has_kind(CALL_KINDS) || node.has_kind("regex this self"))
                && (value.descendants().filter(|node| node.is_name()))
                    .all(|name| self.resolve(name, assertion).is_constant())
    }

    /// Returns the expression whose value the variable `value` still has at `assertion`, or else
    /// `value`.
    fn resolve(&self, mut value: Node<'a>, assertion: Node<'a>) -> Node<'a> {
        for _ in 0..MAX_DEPTH {
            value = value.strip_wrappers();
            let Some(binding) = self.find_only_binding(value, assertion) else { break };
            value = binding.value;
        }
        value
    }

    fn find_only_binding(&self, name: Node<'a>, assertion: Node<'a>) -> Option<Binding<'a>> {
        if name.kind() != "identifier" {
            return None;
        }
        let list_bindings = || self.body.descendants().filter_map(Node::as_binding);
        let binding = list_bindings().find(|binding| binding.target.text() == name.text())?;
        let is_read = |node: Node<'a>| {
            let is_copied = node.parent().and_then(Node::as_binding).is_some_and(|copy| {
                copy.value == node && assertion.mentions_name(copy.target.text())
            });
            node == binding.target
                || is_copied
                || self.assertions.iter().any(|other| other.node.contains(node))
        };
        let mut uses =
            self.body.descendants().filter(|node| node.is_name() && node.text() == name.text());
        let is_in_callback = (binding.node.ancestors().take_while(|node| *node != self.body))
            .any(|node| node.has_kind(FUNCTION_KINDS) && !node.contains(assertion));
        if !uses.all(is_read) || is_in_callback || binding.value.contains(name) {
            return None;
        }
        // `before = count(); act(); assert count() == before` evaluates `count()` in two states.
        let is_side_effect = |node: Node<'a>| {
            let is_operand = || {
                list_bindings().any(|other| {
                    other.node.contains(node)
                        && other.target.is_name()
                        && assertion.mentions_name(other.target.text())
                })
            };
            let is_effect = node.has_kind(CALL_KINDS)
                || node.kind().contains("assignment")
                || node.has_kind(
                    "await await_expression delete_statement update_expression inc_statement \
                    with_statement",
                );
            is_effect && binding.node.precedes(node) && node.precedes(assertion) && !is_operand()
        };
        let is_fixed = binding.value.is_constant()
            || binding
                .value
                .as_call()
                .is_some_and(|call| self.mocks.iter().any(|mock| mock.is_called_by(&call)));
        (is_fixed || !self.body.descendants().any(is_side_effect)).then_some(binding)
    }

    /// Returns whether the test calls a mock directly, and calls nothing else that could call it.
    fn calls_only_mocks(&self) -> bool {
        let mut has_direct_call = false;
        let are_all_known = self.body.list_calls().all(|call| {
            let is_direct = self.mocks.iter().any(|mock| mock.is_called_by(&call));
            has_direct_call |= is_direct;
            is_direct
                || call.get_root() == "expect"
                || self.mocks.iter().any(|mock| mock.setup.contains(call.node))
                || self.assertions.iter().any(|assertion| assertion.node == call.node)
        });
        are_all_known && has_direct_call
    }
}

/// Returns the first argument of `value` if it is a call of `pytest.approx`, or else `value`.
fn strip_tolerance(value: Node<'_>) -> Node<'_> {
    let call = value.as_call().filter(|call| call.get_name() == "approx");
    call.and_then(|call| call.arguments.first().copied()).unwrap_or(value)
}

/// Returns whether one of the conditions `left` and `right` is the negation of the other.
fn are_complementary(left: Node<'_>, right: Node<'_>) -> bool {
    const OPPOSITES: [(&str, &str); 7] = [
        (" == ", " != "),
        (" === ", " !== "),
        (" < ", " >= "),
        (" > ", " <= "),
        (" is ", " is not "),
        (" is_ok ", " is_err "),
        (" is_some ", " is_none "),
    ];
    [(left, right), (right, left)].into_iter().any(|(first, second)| {
        let (first_tokens, second_tokens) = (first.format_tokens(), second.format_tokens());
        second.as_negation().is_some_and(|operand| operand.format_tokens() == first_tokens)
            || OPPOSITES.iter().any(|(operator, opposite)| {
                first_tokens.contains(operator)
                    && first_tokens.replacen(operator, opposite, 1) == second_tokens
            })
    })
}
