//! Lists the tests and the functions that a source file defines.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Range, RangeInclusive};

use super::source::{LanguageFamily, SourceFile, is_in_inline_test, list_attributes};
use crate::syntax::expression::{Call, FUNCTION_KINDS};
use crate::syntax::inline_tests::is_test_attribute;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// One test in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TestDefinition {
    /// The function's name or, in JavaScript, the title as written, without quotes.
    pub name: String,
    /// The enclosing classes, inline modules, suites or `describe` titles, outermost first.
    pub groups: Vec<String>,
    /// Its 1-based lines, including decorators and attributes.
    pub lines: RangeInclusive<u32>,
    /// Its bytes, including decorators and attributes.
    pub bytes: Range<usize>,
    /// Whether it or an enclosing group is skipped unconditionally.
    pub is_skipped: bool,
    /// Whether it or an enclosing group is marked as a known failure. `#[should_panic]` is an
    /// assertion, and does not count.
    pub is_expected_to_fail: bool,
    /// A hash of its tokens without its name, comments and layout, which a rename or a move keeps.
    /// It is comparable only within one process.
    pub token_hash: u64,
}

/// One named function or method outside inline tests, and not nested in another function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FunctionDefinition {
    /// The function's name.
    pub name: String,
    /// The enclosing classes, types or inline modules, outermost first.
    pub groups: Vec<String>,
    /// Its 1-based lines.
    pub lines: RangeInclusive<u32>,
    /// A hash of its tokens, as in [`TestDefinition::token_hash`].
    pub token_hash: u64,
}

/// Returns the tests in `source`, in order. The result is empty if the language of `path` is not
/// supported or `source` is too large.
pub(crate) fn list_tests(path: &str, source: &str) -> Vec<TestDefinition> {
    let file = SourceFile::new(path, source, false);
    find_tests(&file).into_iter().map(|test| test.definition).collect()
}

/// Returns the functions in `source` that have a body, in order, under the limits of [`list_tests`].
pub(crate) fn list_functions(path: &str, source: &str) -> Vec<FunctionDefinition> {
    let file = SourceFile::new(path, source, false);
    let to_definition = |(name, node): (Node<'_>, Node<'_>)| FunctionDefinition {
        name: name.text().to_owned(),
        groups: list_owners(node),
        lines: node.lines(),
        token_hash: hash_tokens(&[node], Some(name)),
    };
    let functions = find_functions(&file).into_iter();
    functions.filter(|(_, node)| !is_in_inline_test(*node)).map(to_definition).collect()
}

/// A test with its syntax.
pub(super) struct Test<'a> {
    pub definition: TestDefinition,
    /// The function or, in JavaScript, the call that declares the test. In Python it includes the
    /// decorators.
    pub node: Node<'a>,
    /// The function that the runner calls, if it is written in place.
    pub function: Option<Node<'a>>,
}

/// Returns the name and the node of each function in `file` that is not nested in a named function.
pub(super) fn find_functions<'a>(file: &'a SourceFile<'_>) -> Vec<(Node<'a>, Node<'a>)> {
    let mut functions: Vec<(Node<'a>, Node<'a>)> = Vec::new();
    for node in file.get_root().into_iter().flat_map(Node::descendants) {
        if !node.has_kind(FUNCTION_KINDS)
            || functions.last().is_some_and(|last| last.1.contains(node))
        {
            continue;
        }
        let get_bound_name = || {
            let name = node.parent()?.get_field("name left key property")?;
            Some(name.get_field("property").unwrap_or(name)).filter(|name| name.is_name())
        };
        let name = node.get_field("name").or_else(get_bound_name);
        functions
            .extend(name.filter(|_| node.get_field("body").is_some()).map(|name| (name, node)));
    }
    functions
}

/// Returns the tests in `file`, in order.
pub(super) fn find_tests<'a>(file: &'a SourceFile<'_>) -> Vec<Test<'a>> {
    if file.family == Some(LanguageFamily::JavaScript) {
        let calls = file.get_root().into_iter().flat_map(Node::list_calls);
        return calls.filter_map(|call| parse_javascript_test(&call)).collect();
    }
    let module_markers: Vec<_> = (file.get_root().into_iter().flat_map(Node::children))
        .filter_map(|statement| statement.strip_wrappers().as_binding())
        .filter(|binding| binding.target.text() == "pytestmark")
        .map(|binding| binding.value)
        .collect();
    let parse_test = |(name, function): (Node<'a>, Node<'a>)| {
        let mut markers: Vec<_> = list_attributes(function).collect();
        let is_test = match file.family? {
            LanguageFamily::Python => {
                let is_fixture = |marker: Node<'_>| marker.mentions_name("fixture");
                name.text().starts_with("test")
                    && function.kind() == "function_definition"
                    && !list_decorators(function).any(is_fixture)
            }
            LanguageFamily::Go => file.path.ends_with("_test.go") && is_go_test_name(name.text()),
            _ => markers.iter().any(|m| is_test_attribute(m.text()) && !m.mentions_name("cfg")),
        };
        if !is_test {
            return None;
        }
        let node =
            function.parent().filter(|p| p.kind() == "decorated_definition").unwrap_or(function);
        let parts: Vec<_> = markers.iter().rev().copied().chain([node]).collect();
        markers
            .extend(function.ancestors().flat_map(list_decorators).chain(module_markers.clone()));
        let definition = TestDefinition {
            name: name.text().to_owned(),
            groups: list_owners(function),
            lines: *parts[0].lines().start()..=*node.lines().end(),
            bytes: parts[0].bytes().start..node.bytes().end,
            is_skipped: markers.iter().any(|marker| is_skip_marker(*marker))
                || starts_with_skip(function),
            is_expected_to_fail: (markers.iter()).any(|marker| {
                marker.mentions_name("xfail") && !marker.mentions_name("parametrize")
                    || marker.mentions_name("expectedFailure")
            }),
            token_hash: hash_tokens(&parts, Some(name)),
        };
        Some(Test { definition, node, function: Some(function) })
    };
    find_functions(file).into_iter().filter_map(parse_test).collect()
}

fn is_go_test_name(name: &str) -> bool {
    let suffix = ["Test", "Fuzz", "Example"].iter().find_map(|prefix| name.strip_prefix(prefix));
    name != "TestMain" && suffix.is_some_and(|suffix| !suffix.starts_with(char::is_lowercase))
}

/// Returns the expressions of the decorators of the Python function or class `node`.
pub(super) fn list_decorators(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let decorators = node.previous_siblings().take_while(|sibling| sibling.kind() == "decorator");
    decorators.filter_map(|decorator| decorator.children().next())
}

fn is_skip_marker(marker: Node<'_>) -> bool {
    if marker.kind() == "attribute_item" {
        return marker.text().starts_with("#[ignore");
    }
    let condition = marker.as_call().and_then(|call| call.arguments.first()?.as_literal());
    match marker.list_path_segments().last().copied() {
        Some("skipif" | "skipIf") => condition.as_deref() == Some("true"),
        name => name == Some("skip"),
    }
}

/// Returns whether the first statement of `function`, after any docstring, skips the test.
fn starts_with_skip(function: Node<'_>) -> bool {
    let statements = function.get_field("body").map(Node::list_statements).unwrap_or_default();
    let first = statements.into_iter().map(Node::strip_wrappers).find(|s| s.as_string().is_none());
    first.and_then(Node::as_call).is_some_and(|call| {
        is_one_of(call.get_root(), "pytest self this t ctx context s")
            && is_one_of(call.get_name(), "skip skipTest Skip Skipf SkipNow")
    })
}

/// Returns the names of the classes, types and inline modules that contain `function`.
fn list_owners(function: Node<'_>) -> Vec<String> {
    let get_owner = |node: Node<'_>| {
        let name = match node.kind() {
            "class_definition"
            | "class_declaration"
            | "abstract_class_declaration"
            | "mod_item"
            | "trait_item" => node.get_field("name"),
            "impl_item" | "method_declaration" => (node.get_field("type receiver")?.descendants())
                .find(|node| node.kind() == "type_identifier"),
            _ => None,
        };
        name.map(|name| name.text().to_owned())
    };
    let mut owners: Vec<_> = function.ancestors().filter_map(get_owner).collect();
    owners.reverse();
    owners
}

fn hash_tokens(parts: &[Node<'_>], name: Option<Node<'_>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let tokens = parts.iter().flat_map(|part| part.list_tokens());
    for token in tokens.filter(|token| !name.is_some_and(|name| name.contains(*token))) {
        token.format_token().hash(&mut hasher);
    }
    hasher.finish()
}

/// What a JavaScript call declares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Declaration {
    Test,
    Group,
}

/// Returns what `call` declares, if it is a call such as `it.each(rows)(title, function)`.
pub(super) fn classify_declaration(call: &Call<'_>) -> Option<Declaration> {
    const MODIFIERS: &str = "only skip todo each for concurrent sequential serial parallel fails \
        failing fail fixme skipIf runIf if ignore shuffle";
    let has_function = call.arguments.iter().any(|argument| argument.has_kind(FUNCTION_KINDS));
    let has_title = call.arguments.first()?.as_string().is_some();
    let (declaration, modifiers) = match &call.path[..] {
        ["test", "describe", modifiers @ ..] => (Declaration::Group, modifiers),
        ["Deno", "test", modifiers @ ..] => (Declaration::Test, modifiers),
        ["t" | "tap" | "QUnit", "test", modifiers @ ..] if has_function => {
            (Declaration::Test, modifiers)
        }
        [root, modifiers @ ..] if is_one_of(root, "it test specify xit xtest fit ftest") => {
            (Declaration::Test, modifiers)
        }
        [root, modifiers @ ..]
            if is_one_of(root, "describe suite context xdescribe xcontext fdescribe fcontext") =>
        {
            (Declaration::Group, modifiers)
        }
        _ => return None,
    };
    let is_complete =
        has_function || has_title && (call.arguments.len() > 1 || modifiers == ["todo"]);
    (is_complete && !call.is_chained() && modifiers.iter().all(|name| is_one_of(name, MODIFIERS)))
        .then_some(declaration)
}

/// Returns whether the declaration `call` has one of the space-separated `names` as a modifier or
/// as an option with a true literal.
pub(super) fn has_modifier(call: &Call<'_>, names: &str) -> bool {
    let objects = call.arguments.iter().filter(|argument| argument.kind() == "object");
    call.path.iter().any(|segment| is_one_of(segment, names))
        || objects.flat_map(|object| object.children()).any(|pair| {
            is_one_of(pair.get_field_text("key").trim_matches(['"', '\'']), names)
                && pair.get_field("value").and_then(Node::as_boolean) == Some(true)
        })
}

/// Returns the title of the declaration `call`.
pub(super) fn get_title<'a>(call: &Call<'a>) -> &'a str {
    let title = call.arguments.first().filter(|title| !title.has_kind(FUNCTION_KINDS));
    title.map_or("", |title| title.as_string().unwrap_or(title.text()))
}

fn parse_javascript_test<'a>(call: &Call<'a>) -> Option<Test<'a>> {
    if classify_declaration(call)? != Declaration::Test {
        return None;
    }
    // The test's own declaration, and then those that enclose it.
    let declarations: Vec<_> = (call.node.ancestors().filter_map(Node::as_call))
        .filter(|call| classify_declaration(call).is_some())
        .collect();
    let has_any_modifier = |names| declarations.iter().any(|call| has_modifier(call, names));
    let function =
        call.arguments.iter().copied().find(|argument| argument.has_kind(FUNCTION_KINDS));
    let title = call.arguments.first().copied().filter(|title| Some(*title) != function);
    let definition = TestDefinition {
        name: get_title(call).to_owned(),
        groups: declarations[1..].iter().rev().map(|call| get_title(call).to_owned()).collect(),
        lines: call.node.lines(),
        bytes: call.node.bytes(),
        is_skipped: has_any_modifier("skip todo fixme ignore xit xtest xdescribe xcontext")
            || function.is_some_and(starts_with_skip),
        is_expected_to_fail: has_any_modifier("fails failing fail expectFailure"),
        token_hash: hash_tokens(&[call.node], title),
    };
    Some(Test { definition, node: call.node, function })
}
