//! Finds the functions that a test replaces with mocks.

use crate::syntax::expression::{Binding, Call, FUNCTION_KINDS, RETURN_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// A function whose result the test itself determines.
#[derive(Clone)]
pub(super) struct Mock<'a> {
    /// The last names of the function's path. An empty last name stands for every member.
    path: Vec<&'a str>,
    /// The node in which the replacement is in effect, after `setup`.
    scope: Node<'a>,
    /// The code that installs the replacement.
    pub setup: Node<'a>,
}

impl Mock<'_> {
    /// Returns whether `call` calls this mock directly.
    pub(super) fn is_called_by(&self, call: &Call<'_>) -> bool {
        let is_same_function = match (&self.path[..], &call.path[..]) {
            ([name], [called_name]) => name == called_name,
            ([owner, ""], [called_owner, _]) => owner == called_owner,
            // An instance is usually named after its class.
            ([.., owner, name], [.., called_owner, called_name]) => {
                name == called_name && owner.eq_ignore_ascii_case(called_owner)
            }
            _ => false,
        };
        is_same_function && self.scope.contains(call.node) && self.setup.precedes(call.node)
    }
}

/// Returns the imports of a JavaScript file that `vi.mock` or `jest.mock` replaces completely.
pub(super) fn list_module_mocks(root: Node<'_>) -> Vec<Mock<'_>> {
    let mut mocks = Vec::new();
    for call in root.children().filter_map(|statement| statement.strip_wrappers().as_call()) {
        let keeps_original =
            ["Actual", "Original", "spy"].iter().any(|w| call.node.text().contains(w));
        if !matches!(call.path[..], ["vi" | "jest", "mock"]) || keeps_original {
            continue;
        }
        let specifier = call.arguments.first().and_then(|argument| argument.as_string());
        let imports = root.children().filter(|statement| {
            statement.get_field("source").is_some_and(|source| source.as_string() == specifier)
        });
        for name in imports.flat_map(Node::descendants).filter(|node| node.is_name()) {
            let paths = [vec![name.text()], vec![name.text(), ""]];
            mocks.extend(paths.map(|path| Mock { path, scope: root, setup: call.node }));
        }
    }
    mocks
}

/// Returns the mocks that the declaration `test` installs.
pub(super) fn list_test_mocks(test: Node<'_>) -> Vec<Mock<'_>> {
    let calls_original = |node: Node<'_>| {
        node.is_name() && is_one_of(node.text(), "wraps undo stop stopall mockRestore restore")
    };
    // Restoring a mock in the last statement affects no assertion.
    let last_line = test.lines().end().saturating_sub(1);
    if test.descendants().any(|node| calls_original(node) && *node.lines().start() < last_line) {
        return Vec::new();
    }
    let to_mock = |setup| {
        let path = match Node::as_call(setup) {
            Some(call) => parse_patch_call(&call)?,
            None => parse_mock_binding(setup.as_binding()?)?,
        };
        let with_item = setup.ancestors().take(3).find(|node| node.kind() == "with_item");
        let scope = with_item.and_then(|item| item.parent()?.parent()).unwrap_or(test);
        Some(Mock { path, scope, setup })
    };
    let mut mocks: Vec<_> = test.descendants().filter_map(to_mock).collect();
    let aliases: Vec<_> = (mocks.iter())
        .filter_map(|mock| {
            let alias = mock.setup.parent()?.get_field("alias")?;
            Some(Mock { path: vec![alias.text()], ..mock.clone() })
        })
        .collect();
    mocks.extend(aliases);
    mocks
}

/// Returns the path of the function that `call` replaces.
fn parse_patch_call<'a>(call: &Call<'a>) -> Option<Vec<&'a str>> {
    let replaces_with_real_code = call.arguments.iter().any(|argument| {
        argument.get_field_text("name") == "wraps"
            || argument
                .descendants()
                .any(|node| node.has_kind(FUNCTION_KINDS) && !returns_constant(node))
    });
    if replaces_with_real_code {
        return None;
    }
    let get_member_path = |call: &Call<'a>| match call.arguments[..] {
        [owner, name, ..] if owner.as_string().is_none() => {
            Some([owner.list_path_segments(), vec![name.as_string()?]].concat())
        }
        _ => Some(call.arguments.first()?.as_string()?.split('.').collect()),
    };
    let name = call.get_name();
    match call.path[..] {
        ["patch"]
        | ["mock" | "mocker" | "unittest", .., "patch"]
        | [.., "patch", "object"]
        | ["monkeypatch", "setattr"]
        | ["sinon", "stub"] => get_member_path(call),
        [.., "mock", "method"] if call.arguments.len() > 2 => get_member_path(call),
        // Testify and mockall.
        [owner, "On"] => Some(vec![owner, call.arguments.first()?.as_string()?]),
        [owner, _] if name.starts_with("expect_") => Some(vec![owner, name.trim_prefix("expect_")]),
        _ if ["mockReturn", "mockResolved", "mockImpl"].iter().any(|p| name.starts_with(p)) => {
            let receiver = call.get_receiver()?;
            match receiver.as_call() {
                Some(inner) if inner.get_name() == "spyOn" => get_member_path(&inner),
                Some(inner) => Some(inner.arguments.first()?.list_path_segments()),
                None => Some(receiver.list_path_segments()),
            }
        }
        _ => None,
    }
}

/// Returns the path of the function to which `binding` gives a fixed result.
fn parse_mock_binding(binding: Binding<'_>) -> Option<Vec<&str>> {
    let mut path = binding.target.list_path_segments();
    if path.pop_if(|name| *name == "return_value").is_some() {
        return Some(path);
    }
    let is_mock = match binding.value.as_call() {
        Some(call) => {
            let mut functions =
                binding.value.descendants().filter(|node| node.has_kind(FUNCTION_KINDS));
            let wraps_function = call.arguments.iter().any(|argument| argument.is_name());
            (is_one_of(call.get_name(), "Mock MagicMock AsyncMock")
                || matches!(
                    call.path[..],
                    ["vi" | "jest" | "mock", "fn", ..] | ["sinon", "stub", ..]
                ))
                && !binding.value.mentions_name("side_effect")
                && !wraps_function
                && functions.all(returns_constant)
        }
        None => binding.value.has_kind(FUNCTION_KINDS) && returns_constant(binding.value),
    };
    is_mock.then_some(path)
}

fn returns_constant(function: Node<'_>) -> bool {
    match function.get_field("body").map(Node::list_statements).as_deref() {
        Some([statement]) => {
            statement.is_constant()
                && (statement.has_kind(RETURN_KINDS) || !statement.kind().ends_with("statement"))
        }
        _ => false,
    }
}
