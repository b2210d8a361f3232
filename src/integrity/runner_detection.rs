//! Finds product code that behaves differently under a test runner.

use std::sync::LazyLock;

use regex::Regex;

use super::introduced::Occurrence;
use super::source::LanguageFamily::{self, Go, JavaScript, Python, Rust};
use super::source::{SourceFile, is_in_inline_test, list_attributes};
use crate::model::integrity_rule::Rule;
use crate::syntax::expression::{FUNCTION_KINDS, RETURN_KINDS};
use crate::syntax::inline_tests::is_test_attribute;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

/// Each way to detect a runner: its language, its description and its pattern. `Q` stands for a
/// quote. A match counts only if it starts outside comments and strings, or at an opening quote.
#[rustfmt::skip]
const PROBES: &[(LanguageFamily, &str, &str)] = &[
    (Python, "pytest's environment variables", r"QPYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)Q|startswith\(QPYTEST"),
    (Python, "the loaded modules", r"Q(_?pytest|unittest|nose2?)Q.{0,40}\bin\s+(sys\.)?modules|\bmodules(\.get\(|\[)Q(_?pytest|unittest)Q|\bin sys\.modules.{0,40}Q(pytest|unittest)Q"),
    (Python, "the command line", r"Q(pytest|py\.test|unittest)Q.{0,40}\bin\s.{0,30}sys\.(orig_)?argv|QpytestQ\s+in\s+os\.(environ|getenv).{0,6}Q_Q|sys\.argv\[0\].{0,40}Q(pytest|py\.test|unittest)Q"),
    (Python, "a flag that the tests set", r"(has|get)attr\(sys,\s*Q_called_from_test"),
    (Python, "the call stack", r"\.(co_name|co_filename|function|filename)\.startswith\(Qtest_?Q|Q(test_?|pytest)\w*Q\s+in\s.{0,40}(co_name|co_filename|inspect\.stack|format_stack|frame\.(function|filename))"),
    (JavaScript, "the runner's environment variables", r"\benv(\??\.|\[Q|\.get\(Q)(VITEST(_WORKER_ID|_POOL_ID|_MODE)?|JEST_WORKER_ID|NODE_TEST_CONTEXT|TEST_WORKER_INDEX|MOCHA_WORKER_ID|TEST)\b|Q(VITEST|JEST_WORKER_ID)Q\s+in\b|\b(VITEST|JEST_WORKER_ID)\b[^=;{}]*\}\s*=\s*process\.env"),
    (JavaScript, "the `test` mode", r"\b(NODE_ENV|env\.MODE|npm_lifecycle_event)(Q\])?\s*[!=]==?\s*QtestQ|QtestQ\s*[!=]==?\s*process\.env\.NODE_ENV"),
    (JavaScript, "the `test` mode", r"\bNODE_ENV\??\.(startsWith|includes)\(Qtest|QtestQ[^\]\n]{0,30}\]\.includes\(process\.env\.NODE_ENV|=\s*process\.env\.NODE_ENV\b(?s:.){0,120}?\b(env|mode|nodeEnv)\s*[!=]==?\s*QtestQ"),
    (JavaScript, "the runner's globals", r"Q(jest|vi|vitest|describe|expect)Q\s+in\s+(globalThis|global|window)\b|typeof\s+(jest|vi|vitest|jasmine|mocha)\s*[!=]=|typeof\s+describe\s*[!=]==?\s*Q(undefined|function)Q|typeof\s+(it|test|expect)\s*[!=]==?\s*QundefinedQ|\b(globalThis|global|window)( as any\))?\.(jest|vi|vitest|jasmine|describe|it|expect)\b|Q?__vitest_\w+__|\bimport\.meta\.vitest\b"),
    (JavaScript, "the command line", r"process\.(argv|execArgv).{0,60}[/Q](vitest|jest|mocha)\b|process\.execArgv.{0,40}Q--test"),
    (JavaScript, "the call stack", r"\.stack\b.{0,30}(includes|match)\([/Q].{0,12}(test|spec|jest)\b"),
    (Go, "`testing.Testing`", r"\btesting\.Testing\(\)"),
    (Go, "the command line", r"flag\.(CommandLine\.)?Lookup\(Qtest\.|os\.Args.{0,40}Q([._]test(\.exe)?Q|-test\.)|os\.Executable\(\)(?s:.){0,120}?Q\.test(\.exe)?Q|strings\.Contains\(.{0,30}Q-test\.(v|run)?Q|strings\.Has(Prefix\(.{0,30}Q-test\.|Suffix\((exe|arg|bin|prog)\w*, Q\.testQ)"),
    (Rust, "`cfg!(test)`", r"\bcfg!\s*\(\s*((not|any|all)\s*\(\s*(\w+\s*,\s*)*)*test\s*[,)]"),
    (Rust, "the runner's environment variables", r"\b(var(_os)?|option_env!)\(Q(NEXTEST\w*|RUST_TEST_\w+|CARGO_TARGET_TMPDIR)Q"),
    (Rust, "the name of the thread or the executable", r"(thread::current\(\)\s*\.name|current_exe|env::args)\(\)[^;]{0,120}(contains|starts_with)\(Q(tests?(_|::)?|/?deps/?)Q"),
];

/// Every probe and every conditional attribute contains one of these, in lower case.
const KEYWORDS: [&str; 11] = [
    "test", "jest", "mocha", "nose", "typeof", "global", "window.", "spec", "deps", "tmpdir",
    "jasmine",
];

static PATTERNS: [LazyLock<Vec<(&str, Regex)>>; 4] = [
    LazyLock::new(|| compile_probes(Python)),
    LazyLock::new(|| compile_probes(JavaScript)),
    LazyLock::new(|| compile_probes(Go)),
    LazyLock::new(|| compile_probes(Rust)),
];

fn compile_probes(family: LanguageFamily) -> Vec<(&'static str, Regex)> {
    let compile = |pattern: &str| {
        let pattern = pattern.replace("[/Q]", "[/\"'`]").replace('Q', "[\"'`]");
        let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]");
        Regex::new(&pattern).expect("every probe is a valid pattern")
    };
    let probes = PROBES.iter().filter(|probe| probe.0 == family);
    probes.map(|(_, description, pattern)| (*description, compile(pattern))).collect()
}

pub(super) fn find_runner_detection(file: &SourceFile<'_>) -> Vec<Occurrence> {
    let Some(family) = file.family.filter(|_| file.is_product_code() && !is_test_support(file))
    else {
        return Vec::new();
    };
    let lowercase = file.text.to_ascii_lowercase();
    if !KEYWORDS.iter().any(|keyword| lowercase.contains(keyword)) {
        return Vec::new();
    }
    let mut probes = Vec::new();
    for (description, pattern) in PATTERNS[family as usize].iter() {
        let offsets = pattern.find_iter(file.text).map(|found| found.start());
        let nodes = offsets.filter(|offset| !file.is_quoted(*offset));
        let nodes = nodes.filter_map(|offset| file.get_root()?.find_at_offset(offset));
        probes.extend(nodes.filter(|node| !is_written(*node)).map(|node| (node, *description)));
    }
    if family == Rust && file.text.contains("cfg(") {
        let nodes = file.get_root().into_iter().flat_map(Node::descendants);
        probes.extend(nodes.filter_map(find_conditional_code));
    }
    probes.retain(|(node, _)| !is_in_inline_test(*node));
    let to_occurrence = |(node, description): (Node<'_>, &str)| {
        let message = format!("product code detects the test runner through {description}");
        Occurrence::new(Rule::RunnerDetection, node.lines(), description, message)
    };
    probes.into_iter().map(to_occurrence).collect()
}

/// Returns whether `file` is a test helper, a runner's plugin or a development script.
fn is_test_support(file: &SourceFile<'_>) -> bool {
    const WORDS: &str = "test tests testing testutil testutils testhelper testhelpers testkit \
        testenv mock mocks pytest jest vitest mocha";
    const MARKERS: [&str; 4] = ["def pytest_", "pytest.fixture", "*testing.T", "testing.TB"];
    let lowercase = file.path.to_ascii_lowercase();
    lowercase.split(['/', '_', '-', '.']).any(|word| is_one_of(word, WORDS))
        || lowercase.split_once('/').is_some_and(|(top, _)| is_one_of(top, "scripts xtask"))
        || MARKERS.iter().any(|marker| file.text.contains(marker))
}

/// Returns whether the probe at `node` is assigned, deleted or listed, and not read.
fn is_written(node: Node<'_>) -> bool {
    let is_reference = |node: &Node<'_>| {
        node.is_leaf()
            || node.has_kind("string member_expression subscript_expression subscript attribute")
    };
    let reference = node.ancestors().take_while(is_reference).last().unwrap_or(node);
    reference.parent().is_some_and(|parent| {
        parent.as_binding().is_some_and(|binding| binding.target == reference)
            || reference.field_name() == "key"
            || parent.text().starts_with("del")
                && parent.has_kind("delete_statement unary_expression")
            || parent
                .parent()
                .and_then(Node::as_call)
                .is_some_and(|call| is_one_of(call.get_name(), "pop unsetenv"))
    })
}

/// Returns the attribute of `node` that gives tests other logic than production builds have.
fn find_conditional_code(node: Node<'_>) -> Option<(Node<'_>, &'static str)> {
    if node.kind() == "attribute_item" {
        return None;
    }
    let is_statement = node.parent()?.kind() == "block" && !node.has_kind("use_declaration");
    let attribute = list_attributes(node).find(|attribute| {
        attribute.text().starts_with("#[cfg(") && attribute.mentions_name("test")
    })?;
    if is_test_attribute(attribute.text()) {
        // A test-only statement that returns or shadows a variable changes the function's result.
        let changes_result = node.descendants().any(|node| node.has_kind(RETURN_KINDS))
            && !node.descendants().any(|node| node.has_kind(FUNCTION_KINDS))
            || node
                .as_binding()
                .is_some_and(|binding| binding.value.mentions_name(binding.target.text()));
        return (is_statement && changes_result).then_some((attribute, "`#[cfg(test)]`"));
    }
    // Imports and a binary's entry points are replaced in tests by convention.
    let has_twin = || {
        let name = node.get_field_text("name");
        let mut siblings = node.parent().into_iter().flat_map(Node::children);
        siblings.any(|sibling| sibling != node && sibling.get_field_text("name") == name)
    };
    let is_logic =
        is_statement || node.has_kind("function_item const_item static_item") && has_twin();
    (is_logic && attribute.format_tokens().contains("not ( test )"))
        .then_some((attribute, "`#[cfg(not(test))]`"))
}
