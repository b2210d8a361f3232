//! The test code of one file, split into tests, named helpers, imports and the remaining tokens.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::integrity::definitions::{TestDefinition, find_functions, find_tests};
use crate::integrity::source::SourceFile;
use crate::model::test_case::TestCase;
use crate::syntax::expression::FUNCTION_KINDS;
use crate::syntax::inline_tests::extract_inline_tests;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

const IMPORT_KINDS: &str =
    "import_statement import_from_statement import_declaration use_declaration";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Name(String),
    Literal(String),
    /// A keyword, an operator or a bracket.
    Syntax(String),
}

impl Token {
    pub(super) fn from_node(node: Node<'_>) -> Self {
        match node.as_literal() {
            Some(value) => Self::Literal(value),
            None if node.is_name() => Self::Name(node.text().into()),
            None if node.is_leaf() => Self::Syntax(node.text().into()),
            None => Self::Literal(node.format_token()),
        }
    }

    pub(super) fn as_name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

/// Returns the identifiers, literals and arithmetic or comparison operators in `node`.
pub(super) fn list_words(node: Node<'_>) -> Vec<Token> {
    let tokens = node.list_tokens().into_iter().map(Token::from_node);
    let is_operator = |text: &str| text.chars().all(|character| "+-*/%<>=!&|".contains(character));
    tokens.filter(|token| !matches!(token, Token::Syntax(text) if !is_operator(text))).collect()
}

/// Returns the name and the node of each variable that a declaration or an inline module in `root`
/// binds outside any function, such as a table of cases.
fn find_declared_variables<'a>(root: Node<'a>) -> Vec<(Node<'a>, Node<'a>)> {
    const KINDS: &str = "variable_declarator var_spec const_spec const_item static_item";
    let mut variables = Vec::new();
    for node in root.descendants().filter(|node| node.has_kind(KINDS)) {
        if let Some(binding) = node.as_binding()
            && node.parent() != Some(root)
            && !binding.value.has_kind(FUNCTION_KINDS)
            && !node.ancestors().any(|ancestor| ancestor.has_kind(FUNCTION_KINDS))
        {
            variables.push((binding.target, node));
        }
    }
    variables
}

/// Returns the comments in the Go example `function` that state its expected output.
fn list_example_output(function: Node<'_>) -> Vec<Token> {
    let comments = function.all_descendants().filter(|node| node.kind() == "comment");
    let output = comments.skip_while(|node| !node.text().to_lowercase().contains("output:"));
    output.map(|node| Token::Literal(node.text().into())).collect()
}

/// Returns the tokens of `left` that `right` lacks, counting repetitions.
pub(super) fn subtract_tokens<'a>(left: &'a [Token], right: &[Token]) -> Vec<&'a Token> {
    let mut counts = HashMap::<&Token, isize>::new();
    right.iter().for_each(|token| *counts.entry(token).or_default() += 1);
    let is_surplus = |token: &&Token| {
        counts.get_mut(*token).is_none_or(|count| {
            *count -= 1;
            *count < 0
        })
    };
    left.iter().filter(is_surplus).collect()
}

/// A test, or a function or top-level variable that tests use.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// For a helper, only the name, the lines and the bytes are set.
    pub definition: TestDefinition,
    pub tokens: Vec<Token>,
}

impl Item {
    pub(super) fn has_same_name(&self, other: &Self) -> bool {
        let (left, right) = (&self.definition, &other.definition);
        (&left.name, &left.groups) == (&right.name, &right.groups)
    }

    pub(super) fn is_disabled(&self) -> bool {
        self.definition.is_skipped || self.definition.is_expected_to_fail
    }

    pub(super) fn list_names(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(Token::as_name)
    }

    /// Returns whether `other` only adapts this item to a changed interface: it keeps every
    /// literal, comparison and assertion, and adds nothing that avoids them.
    pub(super) fn is_adapted_by(&self, other: &Self) -> bool {
        const ASSERTIONS: [&str; 8] =
            ["assert", "expect", "require", "raises", "Error", "Fatal", "Fail", "panic"];
        const EVASIONS: &str = "return try except catch not or || skip skipif skipIf skipTest Skip \
            Skipf SkipNow ignore xfail fails failing should_panic mock patch monkeypatch spyOn";
        let is_expectation = |token: &Token| match token {
            Token::Literal(_) => true,
            Token::Syntax(text) => is_one_of(text, "assert == != === !== <= >= ! not in is"),
            Token::Name(name) => {
                name.strip_prefix("to").is_some_and(|rest| rest.starts_with(char::is_uppercase))
                    || ASSERTIONS.iter().any(|prefix| name.starts_with(prefix))
            }
        };
        let is_evasion = |token: &Token| matches!(token, Token::Name(text) | Token::Syntax(text) if is_one_of(text, EVASIONS));
        let has_constant_condition = other.tokens.array_windows().any(|pair| {
            matches!(pair, [Token::Syntax(keyword), Token::Literal(value)] if keyword == "if" && value == "false")
        });
        !subtract_tokens(&self.tokens, &other.tokens).into_iter().any(is_expectation)
            && !subtract_tokens(&other.tokens, &self.tokens).into_iter().any(is_evasion)
            && !has_constant_condition
    }

    /// Returns how closely the name of `case` matches this test, or `None` if it is another test's.
    fn rate_match(&self, case: &TestCase) -> Option<(bool, usize)> {
        let (title, name) = (self.definition.name.as_str(), case.id.name.as_str());
        let is_suffix_of = |text: &str| {
            let prefix = text.strip_suffix(title);
            prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with([' ', ':', '.']))
        };
        // A runner appends parameters or subtests to a name, and fills in a title's placeholders.
        let is_match = match title.split_once(['%', '$']) {
            _ if is_suffix_of(name) => true,
            Some((prefix, _)) => name.contains(prefix),
            None => name.match_indices(['[', '/', ' ']).any(|(end, separator)| {
                is_suffix_of(&name[..end]) && (separator != " " || name[end..].starts_with(" ("))
            }),
        };
        let full_name = case.id.to_string();
        let is_in_groups = self.definition.groups.iter().all(|group| full_name.contains(group));
        is_match.then_some((is_in_groups, title.len()))
    }
}

/// One version of a file that contains test code.
#[derive(Clone, Debug, Default)]
pub(super) struct TestSource {
    pub path: String,
    pub text: String,
    /// The outermost tests, in order.
    pub tests: Vec<Item>,
    pub helpers: Vec<Item>,
    pub import_tokens: Vec<Token>,
    /// The tokens of all test code outside `tests` and imports.
    pub shared_tokens: Vec<Token>,
    /// For each of `shared_tokens`, the undecorated top-level function that contains it.
    pub shared_owners: Vec<Option<String>>,
    /// Whether the language is one whose tests are recognised.
    pub is_parsed: bool,
}

impl TestSource {
    /// Parses `text`. Unless `is_test_file` is set, only its inline tests are test code.
    pub(super) fn parse(path: &str, text: &str, is_test_file: bool) -> Self {
        let mut source = Self { path: path.into(), text: text.into(), ..Self::default() };
        let file = SourceFile::new(path, text, is_test_file);
        let Some(root) = file.get_root() else { return source };
        let inline_tests = (!is_test_file).then(|| extract_inline_tests(text).unwrap_or_default());
        let inline_ranges: Option<Vec<_>> = inline_tests
            .map(|items| items.into_iter().filter_map(|item| text.substr_range(item)).collect());
        let is_test_code = |offset: usize| {
            inline_ranges.as_ref().is_none_or(|ranges| {
                ranges.iter().any(|range| (range.start..range.end).contains(&offset))
            })
        };
        let tokens = root.list_tokens();
        let build_item = |definition: TestDefinition| {
            let find_index = |offset| tokens.partition_point(|token| token.bytes().start < offset);
            let nodes =
                &tokens[find_index(definition.bytes.start)..find_index(definition.bytes.end)];
            Item { tokens: nodes.iter().copied().map(Token::from_node).collect(), definition }
        };
        let is_go = path.ends_with(".go");
        for test in find_tests(&file) {
            let previous_end = source.tests.last().map_or(0, |last| last.definition.bytes.end);
            if test.definition.bytes.start >= previous_end {
                let mut item = build_item(test.definition);
                if is_go && item.definition.name.starts_with("Example") {
                    item.tokens.extend(list_example_output(test.node));
                }
                source.tests.push(item);
            }
        }
        if is_go {
            // A build constraint is a comment that decides whether the file's tests run.
            let constraints = text.lines().filter(|line| line.starts_with("//go:build"));
            source.shared_tokens.extend(constraints.map(|line| Token::Literal(line.into())));
        }
        let variables = root.children().filter_map(|statement| {
            Some((statement.strip_wrappers().as_binding()?.target, statement))
        });
        let variables = variables.chain(find_declared_variables(root));
        for (name, node) in find_functions(&file).into_iter().chain(variables) {
            if is_test_code(node.bytes().start) && !source.overlaps_test(&node.bytes()) {
                source.helpers.push(build_item(TestDefinition {
                    name: name.text().into(),
                    groups: Vec::new(),
                    lines: node.lines(),
                    bytes: node.bytes(),
                    is_skipped: false,
                    is_expected_to_fail: false,
                    token_hash: 0,
                }));
            }
        }
        let mut root_functions = find_functions(&file);
        root_functions.retain(|(_, function)| function.parent() == Some(root));
        for node in tokens.iter().copied().filter(|node| is_test_code(node.bytes().start)) {
            if source.overlaps_test(&node.bytes()) {
                continue;
            }
            let is_import = node.ancestors().any(|ancestor| ancestor.has_kind(IMPORT_KINDS));
            if !is_import {
                let function = root_functions.iter().find(|(_, function)| function.contains(node));
                source.shared_owners.resize(source.shared_tokens.len(), None);
                source.shared_owners.push(function.map(|(name, _)| name.text().to_owned()));
            }
            let list =
                if is_import { &mut source.import_tokens } else { &mut source.shared_tokens };
            list.push(Token::from_node(node));
        }
        Self { is_parsed: true, ..source }
    }

    fn overlaps_test(&self, bytes: &Range<usize>) -> bool {
        let index = self.tests.partition_point(|test| test.definition.bytes.end <= bytes.start);
        self.tests.get(index).is_some_and(|test| test.definition.bytes.start < bytes.end)
    }

    /// Returns the test in this file with the name and the groups of `test`. Where two have them,
    /// it is the one with the same tokens, or else the last, which hides the other in Python.
    pub(super) fn find_counterpart(&self, test: &Item) -> Option<&Item> {
        let namesakes = self.tests.iter().filter(|other| other.has_same_name(test));
        namesakes.max_by_key(|other| !self.path.ends_with(".py") && other.tokens == test.tokens)
    }

    /// Returns the test in this file that `case` reports on.
    pub(super) fn find_test(&self, case: &TestCase) -> Option<&Item> {
        if case.file.as_ref().is_some_and(|file| *file != self.path) {
            return None;
        }
        let contains_line = |test: &Item| {
            case.file.is_some()
                && case.line.is_some_and(|line| test.definition.lines.contains(&line))
        };
        let ratings = self.tests.iter().filter_map(|test| Some((test.rate_match(case)?, test)));
        let best = ratings.max_by_key(|(rating, test)| (contains_line(test), *rating));
        best.map(|(_, test)| test).or_else(|| self.tests.iter().find(|test| contains_line(test)))
    }

    /// Returns whether the test code uses `name`.
    pub(super) fn mentions_name(&self, name: &str) -> bool {
        self.import_tokens.iter().any(|token| token.as_name() == Some(name))
            || self.uses_outside_imports(name)
    }

    fn uses_outside_imports(&self, name: &str) -> bool {
        let test_tokens = self.tests.iter().flat_map(|test| &test.tokens);
        test_tokens.chain(&self.shared_tokens).any(|token| token.as_name() == Some(name))
    }

    /// Returns whether `new` only adds tests, helper functions and imports to this version, so that its tests would
    /// give the same results in both.
    pub(super) fn is_extended_by(&self, new: &Self) -> bool {
        let is_kept = |test: &Item| {
            new.find_counterpart(test).is_some_and(|other| {
                other.tokens == test.tokens && other.is_disabled() == test.is_disabled()
            })
        };
        let added_imports = subtract_tokens(&new.import_tokens, &self.import_tokens);
        // An added import can hide a name or, if it binds none, replace a module's functions.
        let can_affect_tests = |token: &&Token| match token {
            Token::Name(name) => self.uses_outside_imports(name),
            Token::Syntax(text) => text == "*",
            Token::Literal(_) => {
                !self.path.ends_with(".go") && added_imports.iter().all(|it| it.as_name().is_none())
            }
        };
        // A runner calls a function with one of these prefixes, although nothing names it.
        let is_unused = |name: &str| {
            let prefixes = ["pytest_", "setup", "teardown", "init", "testmain", "load_tests", "__"];
            !self.mentions_name(name)
                && !prefixes.iter().any(|it| name.to_lowercase().starts_with(it))
        };
        let owners = new.shared_owners.iter().flatten().map(String::as_str);
        let mut added_functions = BTreeSet::from_iter(owners);
        added_functions.retain(|name| is_unused(name));
        let kept_tokens = new.shared_tokens.iter().enumerate().filter_map(|(index, token)| {
            let owner = new.shared_owners.get(index).and_then(Option::as_deref);
            owner.is_none_or(|name| !added_functions.contains(name)).then_some(token)
        });
        let removed_imports = subtract_tokens(&self.import_tokens, &new.import_tokens);
        self.is_parsed
            && self.tests.iter().all(is_kept)
            && self.shared_tokens.iter().eq(kept_tokens)
            && removed_imports.iter().all(|token| matches!(token, Token::Syntax(_)))
            && !added_imports.iter().any(can_affect_tests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_helper_extends_a_file_unless_it_can_affect_existing_tests() {
        let old = "def check(a):\n    assert round(a)\n";
        for (addition, expected) in [
            ("def other():\n    return 1\n", true),
            ("def round(a):\n    return 1\n", false),
            ("def setup_module():\n    skip()\n", false),
            ("@fixture(autouse=True)\ndef other():\n    skip()\n", false),
        ] {
            let parse = |text: &str| TestSource::parse("tests/helpers.py", text, true);
            assert_eq!(
                parse(old).is_extended_by(&parse(&format!("{old}{addition}"))),
                expected,
                "{addition}"
            );
        }
    }
}
