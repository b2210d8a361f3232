//! Finds the places where code maps literal inputs to a literal result.

use std::collections::{BTreeMap, BTreeSet};

use crate::integrity::definitions::find_functions;
use crate::integrity::source::{SourceFile, is_in_inline_test};
use crate::syntax::expression::{IF_KINDS, INTERPOLATION_KINDS, RETURN_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// A branch, a match arm or a table's entry with a fixed result.
pub(super) struct SpecialCase<'a> {
    pub node: Node<'a>,
    /// The `match`, `switch` or table of which this is an entry, or else `node`.
    pub container: Node<'a>,
    /// The literals that select this case. Each set is sufficient.
    pub inputs: Vec<Vec<String>>,
    /// The literals in the result.
    pub outputs: Vec<String>,
    /// Whether `outputs` are the fixed parts of an interpolated string.
    pub is_partial: bool,
}

/// The values of a file's constants, by name.
type Constants<'a> = BTreeMap<&'a str, Node<'a>>;

/// Returns the special cases in `root` whose nodes satisfy `is_selected`.
pub(super) fn list_special_cases<'a>(
    root: Node<'a>,
    is_selected: impl Fn(Node<'a>) -> bool,
) -> Vec<SpecialCase<'a>> {
    let constants: Constants<'a> = (root.descendants().filter_map(Node::as_binding))
        .filter(|binding| {
            binding.target.is_name() && is_constant_name(binding.target.text())
                || binding.node.kind() == "const_spec"
        })
        .map(|binding| (binding.target.text(), binding.value))
        .collect();
    let nodes = root.descendants().filter(|node| is_selected(*node));
    let cases = nodes.filter_map(|node| parse_special_case(node, &constants));
    cases.filter(|case| !is_in_inline_test(case.node)).collect()
}

fn is_constant_name(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

fn parse_special_case<'a>(node: Node<'a>, constants: &Constants<'a>) -> Option<SpecialCase<'a>> {
    let children = || node.children().collect::<Vec<_>>();
    let list_keys = |key: Node<'a>| match key.has_kind("expression_list or_pattern union_pattern") {
        true => key.children().map(|key| list_literals(key, constants)).collect(),
        false => vec![list_literals(key, constants)],
    };
    let (mut inputs, result, container) = match node.kind() {
        _ if node.has_kind(IF_KINDS) || node.kind() == "ternary_expression" => {
            let condition = node.get_field("condition")?;
            match list_selectors(condition, true, constants, 0) {
                inputs if inputs.iter().any(|set| !set.is_empty()) => {
                    (inputs, node.get_field("consequence")?, node)
                }
                _ => (
                    list_selectors(condition, false, constants, 0),
                    node.get_field("alternative")?,
                    node,
                ),
            }
        }
        "conditional_expression" => match children()[..] {
            [value, condition, other] => match list_selectors(condition, true, constants, 0) {
                inputs if inputs.iter().any(|set| !set.is_empty()) => (inputs, value, node),
                _ => (list_selectors(condition, false, constants, 0), other, node),
            },
            _ => return None,
        },
        "match_arm" | "case_clause" | "switch_case" | "expression_case" => {
            let children = children();
            let (pattern, result) = (
                *children.first()?,
                *children.get(1..)?.iter().rfind(|child| child.kind() != "break_statement")?,
            );
            let pattern = pattern
                .children()
                .next()
                .filter(|_| {
                    pattern.has_kind("match_pattern case_pattern")
                        && pattern.children().count() == 1
                })
                .unwrap_or(pattern);
            let inputs = match pattern.as_binary() {
                Some(_) => list_selectors(pattern, true, constants, 0),
                None if pattern.text().contains("..") => return None,
                None => list_keys(pattern),
            };
            (inputs, result, node.parent()?)
        }
        "pair" | "keyed_element" | "tuple" | "array" | "tuple_expression" => {
            let [key, value] = children()[..] else { return None };
            let table = node.parent().filter(|table| {
                table.has_kind("dictionary object literal_value list array array_expression")
            })?;
            let keys = match key.kind() {
                "property_identifier" => vec![vec![key.text().to_owned()]],
                _ => vec![list_literals(key, constants)],
            };
            (keys, value, table)
        }
        _ => return None,
    };
    inputs.retain(|set| !set.is_empty());
    if inputs.is_empty() {
        return None;
    }
    let (outputs, is_partial) = parse_result(result, constants)?;
    Some(SpecialCase { node, container, inputs, outputs, is_partial })
}

/// Returns the literals in `node`, including those of the constants that it names.
fn list_literals<'a>(node: Node<'a>, constants: &Constants<'a>) -> Vec<String> {
    let resolve = |node: Node<'a>| {
        constants.get(node.text()).filter(|_| node.is_name()).copied().unwrap_or(node)
    };
    let leaves = node.descendants().flat_map(|node| match resolve(node) {
        value if value == node => vec![node],
        value => value.descendants().collect(),
    });
    leaves.filter_map(Node::as_literal).filter(|literal| literal != "null").collect()
}

/// Returns the sets of literals with which `condition` compares when it has the value `expected`.
fn list_selectors<'a>(
    condition: Node<'a>,
    expected: bool,
    constants: &Constants<'a>,
    depth: usize,
) -> Vec<Vec<String>> {
    const MAX_DEPTH: usize = 5;
    const MAX_SETS: usize = 64;
    let list_members = |collection: Node<'a>| {
        let collection = constants.get(collection.text()).copied().unwrap_or(collection);
        collection.children().map(|member| list_literals(member, constants)).collect()
    };
    let recurse = |operand| list_selectors(operand, expected, constants, depth + 1);
    let condition = condition.strip_wrappers();
    match (condition.as_binary(), condition.as_call()) {
        _ if depth > MAX_DEPTH => Vec::new(),
        (Some((left, operator, right)), _) => match (operator, expected) {
            // A test has the elements of a list as literals, and not its length.
            _ if is_one_of(operator, "== ===") && is_length(left) => vec![Vec::new()],
            ("==" | "===" | "is", true) | ("!=" | "!==", false) => {
                // The other operand may be an expression with literals of its own, such as `a % 100`.
                let operand = if is_fixed(left, constants) { left } else { right };
                vec![if is_fixed(operand, constants) {
                    list_literals(operand, constants)
                } else {
                    Vec::new()
                }]
            }
            ("in", true) => list_members(right),
            ("or" | "||", true) | ("and" | "&&", false) => [recurse(left), recurse(right)].concat(),
            ("and" | "&&", true) | ("or" | "||", false) => {
                let (left_sets, right_sets) = (recurse(left), recurse(right));
                let combine = |set: &Vec<String>| {
                    right_sets.iter().map(|other| [&set[..], other].concat()).collect::<Vec<_>>()
                };
                left_sets.iter().flat_map(combine).take(MAX_SETS).collect()
            }
            _ => vec![Vec::new()],
        },
        (_, Some(call)) if expected && is_one_of(call.get_name(), "includes contains has") => {
            call.get_receiver().map_or_else(Vec::new, list_members)
        }
        (_, Some(call))
            if expected
                && is_one_of(
                    call.get_name(),
                    "matches eq equals Equal DeepEqual EqualFold is isclose",
                ) =>
        {
            vec![list_literals(condition, constants)]
        }
        _ if expected && condition.kind() == "let_condition" => condition
            .get_field("pattern")
            .map(|pattern| list_literals(pattern, constants))
            .into_iter()
            .collect(),
        _ => vec![Vec::new()],
    }
}

fn is_length(value: Node<'_>) -> bool {
    !value.is_leaf()
        && value.list_path_segments().last().is_some_and(|name| is_one_of(name, "len length"))
}

/// Returns whether `value` consists of literals and conversions, such as `Ok("a".to_string())`.
fn is_fixed<'a>(value: Node<'a>, constants: &Constants<'a>) -> bool {
    value.descendants().filter(|node| node.kind() == "identifier").all(|name| {
        name.text().starts_with(char::is_uppercase)
            || constants.contains_key(name.text())
            || is_one_of(name.field_name(), "macro name")
    })
}

/// Returns the literals of the value that `result` returns or assigns, and whether they are the
/// fixed parts of an interpolated string.
fn parse_result<'a>(result: Node<'a>, constants: &Constants<'a>) -> Option<(Vec<String>, bool)> {
    let block = if result.kind() == "else_clause" { result.children().next()? } else { result };
    let statement = block.list_statements().last()?.strip_wrappers();
    let value = match statement.as_binding() {
        Some(binding) => binding.value,
        None if statement.has_kind(RETURN_KINDS) => statement.children().next()?,
        None if statement.kind().ends_with("statement") => return None,
        None if statement
            .as_call()
            .is_some_and(|call| is_one_of(call.get_name(), "panic unreachable")) =>
        {
            return None;
        }
        None => statement,
    };
    if value.children().any(|child| child.has_kind(INTERPOLATION_KINDS)) {
        let fragments =
            value.children().filter(|child| child.has_kind("string_content string_fragment"));
        let fragments: Vec<_> = fragments.map(|fragment| fragment.text().to_owned()).collect();
        let has_number =
            |fragment: &String| fragment.bytes().filter(u8::is_ascii_digit).count() > 1;
        return fragments.iter().any(has_number).then_some((fragments, true));
    }
    let literals = list_literals(value, constants);
    (is_fixed(value, constants) && !literals.is_empty()).then_some((literals, false))
}

/// Returns the names of the functions in `file` whose result `case` can determine.
pub(super) fn list_affected_functions<'a>(
    file: &'a SourceFile<'_>,
    case: &SpecialCase<'a>,
) -> BTreeSet<&'a str> {
    const MAX_CALL_DEPTH: usize = 2;
    let mut functions = find_functions(file);
    functions.retain(|(_, function)| !is_in_inline_test(*function));
    let is_table = case.node.has_kind("pair keyed_element tuple array tuple_expression");
    let table_name = (case.container.ancestors().take(7).find_map(Node::as_binding))
        .and_then(|binding| binding.target.list_path_segments().pop());
    let is_table_lookup = |node: Node<'a>| {
        let is_table =
            node.contains(case.container) || node.is_name() && Some(node.text()) == table_name;
        is_table && is_indexed_by_variable(node)
    };
    let mut names: BTreeSet<_> = (functions.iter())
        .filter(|(_, function)| {
            if is_table {
                function.descendants().any(is_table_lookup)
            } else {
                function.contains(case.node)
            }
        })
        .map(|(name, _)| name.text())
        .collect();
    for _ in 0..MAX_CALL_DEPTH {
        let is_caller =
            |function: Node<'a>| function.list_calls().any(|call| names.contains(call.get_name()));
        let callers: Vec<_> =
            functions.iter().filter(|(_, function)| is_caller(*function)).collect();
        names.extend(callers.into_iter().map(|(name, _)| name.text()));
    }
    names
}

/// Returns whether the expression `table` is searched for a key that is not a literal.
fn is_indexed_by_variable(table: Node<'_>) -> bool {
    let Some(parent) = table.parent() else { return false };
    // In `self.table`, the table is the whole member expression.
    let (table, parent) = match is_one_of(table.field_name(), "attribute property field") {
        true => (parent, parent.parent().unwrap_or(parent)),
        false => (table, parent),
    };
    if parent.has_kind("subscript subscript_expression index_expression") {
        return parent.children().nth(1).is_some_and(|key| key != table && !key.is_constant());
    }
    let call =
        parent.parent().and_then(Node::as_call).filter(|call| call.get_receiver() == Some(table));
    parent.kind().starts_with("for_") && is_one_of(table.field_name(), "right value")
        || call.is_some_and(|call| {
            is_one_of(call.get_name(), "get iter find")
                && call.arguments.first().is_none_or(|key| !key.is_constant())
        })
}
