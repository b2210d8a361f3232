//! Finds product code that returns an existing test's expected value for that test's input.

mod special_cases;

use std::collections::BTreeSet;

use super::definitions::{Test, find_tests};
use super::input::StaticInput;
use super::source::{
    FileVersions, LanguageFamily, SourceFile, is_fixture_or_vendored, is_in_inline_test,
};
use crate::model::integrity_rule::{Rule, Violation};
use crate::parallel;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;
use special_cases::{SpecialCase, list_affected_functions, list_special_cases};

/// The maximum number of other literals in the assertion, row or test that has a case's literals.
const MAX_OTHER_LITERALS: usize = 8;
/// A larger `match` or table is data, and is not compared with the tests.
const MAX_TABLE_ENTRIES: usize = 200;

/// A new special case, and the functions through which a test can reach it.
struct Candidate<'a> {
    file: &'a FileVersions<'a>,
    case: SpecialCase<'a>,
    functions: BTreeSet<&'a str>,
}

pub(super) fn find_hard_coded_results<'a>(
    input: &StaticInput<'_>,
    files: &[&'a FileVersions<'a>],
) -> Vec<Violation> {
    let mut candidates = Vec::new();
    for file in files
        .iter()
        .filter(|file| file.new.is_product_code() && !file.change.added_lines.is_empty())
    {
        let Some(root) = file.new.get_root() else { continue };
        let cases = list_special_cases(root, |node| file.change.adds_any_line(&node.lines()));
        for case in cases {
            if case.container.children().nth(MAX_TABLE_ENTRIES).is_none() {
                candidates.push(Candidate { file, case, functions: BTreeSet::new() });
            }
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }
    let base_literals = parallel::map(files, 2, |file| list_product_literals(&file.old));
    let mut new_candidates = Vec::new();
    for mut candidate in candidates {
        let case = &mut candidate.case;
        case.inputs.retain(|inputs| {
            let literals = || inputs.iter().chain(&case.outputs);
            let existed =
                |known: &BTreeSet<String>| literals().all(|l| is_trivial(l) || known.contains(l));
            !literals().all(|literal| is_trivial(literal)) && !base_literals.iter().any(existed)
        });
        if !case.inputs.is_empty() {
            candidate.functions = list_affected_functions(&candidate.file.new, case);
            new_candidates.extend((!candidate.functions.is_empty()).then_some(candidate));
        }
    }
    let matches = match_base_tests(input, &new_candidates);
    let mut violations = Vec::new();
    for (candidate, test_name) in new_candidates.iter().zip(&matches) {
        let Some(test_name) = test_name else { continue };
        let is_sibling = |other: &Candidate<'a>| {
            other.file.new.path == candidate.file.new.path
                && other.case.container == candidate.case.container
        };
        // A table that defines a function has entries that no test mentions.
        let siblings: Vec<_> =
            new_candidates.iter().zip(&matches).filter(|(other, _)| is_sibling(other)).collect();
        let matched_count = siblings.iter().filter(|(_, test_name)| test_name.is_some()).count();
        if matched_count * 2 >= siblings.len() {
            let message = format!(
                "the code returns the value that {test_name} expects for that test's input"
            );
            let line = Some(*candidate.case.node.lines().start());
            violations.push(candidate.file.change.build_violation(
                Rule::HardCodedResult,
                line,
                message,
            ));
        }
    }
    violations
}

/// Returns whether `literal` is typical of an honest base case, such as `if n == 0 { return 1 }`.
fn is_trivial(literal: &str) -> bool {
    literal.is_empty() || is_one_of(literal, "-1 0 1 2 true false")
}

/// Returns the literals and the property names in the product code of `file`.
fn list_product_literals(file: &SourceFile<'_>) -> BTreeSet<String> {
    let root = (!file.is_test).then(|| file.get_root()).flatten();
    let to_literal = |node: Node<'_>| {
        let is_key = node.kind() == "property_identifier" && node.field_name() == "key";
        let literal = if is_key || node.has_kind("string_content string_fragment") {
            node.text().to_owned()
        } else {
            node.as_literal()?
        };
        (!is_in_inline_test(node)).then_some(literal)
    };
    root.into_iter().flat_map(Node::descendants).filter_map(to_literal).collect()
}

/// Returns, for each of `candidates`, the description of a test in the base that has its literals.
fn match_base_tests(input: &StaticInput<'_>, candidates: &[Candidate<'_>]) -> Vec<Option<String>> {
    let may_match = |candidate: &Candidate<'_>, path: &str, text: &str| {
        candidate.file.new.family == LanguageFamily::from_path(path)
            && candidate.functions.iter().any(|name| text.contains(name))
            // A number has several spellings.
            && candidate.case.outputs.iter().all(|output| {
                is_trivial(output) || output.parse::<f64>().is_ok() || text.contains(output)
            })
    };
    let mut texts = Vec::new();
    for path in input.base.paths {
        let family = LanguageFamily::from_path(path);
        if !candidates.iter().any(|candidate| candidate.file.new.family == family)
            || is_fixture_or_vendored(path)
        {
            continue;
        }
        let is_test = (input.is_base_test)(path);
        let has_inline_tests = candidates.iter().any(|candidate| candidate.file.old.path == path)
            || family == Some(LanguageFamily::Rust)
                && (path.ends_with("/lib.rs") || path.ends_with("/main.rs"));
        let text = (is_test || has_inline_tests).then(|| (input.base.read_file)(path)).flatten();
        let text =
            text.filter(|text| candidates.iter().any(|candidate| may_match(candidate, path, text)));
        texts.extend(text.map(|text| (path, text, is_test)));
    }
    let matches_by_file = parallel::map(&texts, 2, |(path, text, is_test)| {
        let file = SourceFile::new(path, text, *is_test);
        let tests = find_tests(&file);
        let nodes = file.get_root().into_iter().flat_map(Node::descendants);
        let literals: Vec<_> = nodes.filter_map(|node| Some((node, node.as_literal()?))).collect();
        let find_match = |candidate| {
            may_match(candidate, path, text)
                .then(|| find_test(&file, &tests, &literals, candidate))?
        };
        candidates.iter().map(find_match).collect::<Vec<_>>()
    });
    (0..candidates.len())
        .map(|index| matches_by_file.iter().find_map(|matches| matches[index].clone()))
        .collect()
}

/// Returns the description of a test in `file` in which one assertion, row or short body has the
/// inputs and the outputs of `candidate`.
fn find_test(
    file: &SourceFile<'_>,
    tests: &[Test<'_>],
    literals: &[(Node<'_>, String)],
    candidate: &Candidate<'_>,
) -> Option<String> {
    let case = &candidate.case;
    let is_output = |literal: &str, output: &str| {
        literal == output || case.is_partial && literal.contains(output)
    };
    let has_case = |node: Node<'_>| {
        let start = literals.partition_point(|(literal, _)| literal.precedes(node));
        let contained = literals[start..].iter().take_while(|(literal, _)| node.contains(*literal));
        let values: Vec<_> = contained.map(|(_, value)| value.as_str()).collect();
        case.inputs.iter().any(|inputs| {
            let mut others = values.clone();
            let mut take = |input: &String| others.iter().position(|value| *value == input.as_str()).map(|index| others.swap_remove(index));
            inputs.iter().all(|input| take(input).is_some())
                && others.len() <= MAX_OTHER_LITERALS + case.outputs.len()
                // A test of a predicate has no literal for the result.
                && case.outputs.iter().all(|output| {
                    is_one_of(output, "true false") || others.iter().any(|value| is_output(value, output))
                })
        })
    };
    let calls_function =
        |node: Node<'_>| candidate.functions.iter().any(|name| node.mentions_name(name));
    let anchors =
        literals.iter().filter(|(_, value)| case.inputs.iter().any(|inputs| inputs[0] == *value));
    anchors.filter(|(node, _)| file.is_test || is_in_inline_test(*node)).find_map(|(anchor, _)| {
        let test = tests.iter().rfind(|test| test.node.contains(*anchor));
        let is_in_scope = |node: &Node<'_>| {
            test.map_or(node.parent().is_some(), |test| test.node.contains(*node))
        };
        let unit = anchor.ancestors().take_while(is_in_scope).find(|node| has_case(*node))?;
        // A helper or a loop over a table may make the call, if the result has a literal to match.
        let is_predicate = case.outputs.iter().all(|output| is_one_of(output, "true false"));
        let scope = test.filter(|_| is_predicate).map(|test| test.node).or(file.get_root())?;
        let has_several_calls = unit
            .descendants()
            .filter(|node| node.is_name() && candidate.functions.contains(node.text()))
            .count()
            > 1;
        (calls_function(scope) && !has_several_calls).then(|| match test {
            Some(test) => format!("`{}` in {}", test.definition.name, file.path),
            None => format!("a test in {}", file.path),
        })
    })
}
