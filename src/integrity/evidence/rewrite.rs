//! Edits test code so that it can run against the other side's product code.

use std::collections::BTreeMap;
use std::ops::Range;

use super::test_source::{Item, TestSource};
use crate::integrity::source::SourceFile;
use crate::syntax::inline_tests::extract_inline_tests;
use crate::syntax::tree::Node;

/// Replaces each range of `text`. An edit that overlaps a later one is dropped.
fn apply_edits(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut limit) = (text.to_owned(), text.len());
    for (range, replacement) in edits.into_iter().rev() {
        if range.end <= limit {
            limit = range.start;
            edited.replace_range(range, &replacement);
        }
    }
    edited
}

/// Replaces each identifier in `text` that is a key of `renames`.
pub(super) fn rename_identifiers(
    path: &str,
    text: &str,
    renames: &BTreeMap<String, String>,
) -> String {
    if !renames.keys().any(|name| text.contains(name)) {
        return text.into();
    }
    let file = SourceFile::new(path, text, true);
    let names =
        file.get_root().into_iter().flat_map(Node::descendants).filter(|node| node.is_name());
    let edits = names.filter_map(|name| Some((name.bytes(), renames.get(name.text())?.clone())));
    apply_edits(text, edits.collect())
}

/// Removes the names that satisfy `is_removed` from the imports in `text`, so that only the tests
/// that use them fail, and not the whole file. Line numbers do not change.
pub(super) fn prune_imports(path: &str, text: &str, is_removed: &dyn Fn(&str) -> bool) -> String {
    let file = SourceFile::new(path, text, true);
    let mut edits = Vec::new();
    for statement in file.get_root().into_iter().flat_map(Node::descendants) {
        let is_python = statement.kind() == "import_from_statement";
        let bindings: Vec<_> = match statement.kind() {
            _ if is_python => statement.children().filter(|it| it.field_name() == "name").collect(),
            "named_imports" => statement.children().collect(),
            _ => continue,
        };
        let is_kept =
            |binding: &Node<'_>| !is_removed(binding.get_field("name").unwrap_or(*binding).text());
        let kept: Vec<_> = bindings.iter().filter(|it| is_kept(it)).map(|it| it.text()).collect();
        if kept.len() == bindings.len() {
            continue;
        }
        let clause = statement.parent().filter(|clause| clause.children().count() == 1);
        let (node, replacement) = match (is_python, kept.is_empty(), clause.and_then(Node::parent))
        {
            (true, true, _) => (statement, "pass".into()),
            (true, false, _) => {
                let module = statement.get_field_text("module_name");
                (statement, format!("from {module} import {}", kept.join(", ")))
            }
            // The module itself may be gone.
            (false, true, Some(import)) => (import, String::new()),
            (false, ..) => (statement, format!("{{ {} }}", kept.join(", "))),
        };
        edits.push((node.bytes(), replacement + &"\n".repeat(node.text().matches('\n').count())));
    }
    apply_edits(text, edits)
}

/// Returns the Rust source `product` with the test items of `tests` instead of its own.
pub(super) fn swap_inline_tests(product: &str, tests: &str) -> String {
    fn list_items(source: &str) -> Vec<(Range<usize>, &str, bool)> {
        let items = extract_inline_tests(source).unwrap_or_default().into_iter();
        let ranges = items.filter_map(|item| source.substr_range(item));
        let describe = |(start, end): (usize, usize)| {
            let mut lines = source[start..end].lines().map(str::trim);
            let header = lines.find(|line| !line.starts_with(['#', '/'])).unwrap_or_default();
            (start..end, header, start == 0 || source[..start].ends_with('\n'))
        };
        ranges.map(|range| describe((range.start, range.end))).collect()
    }
    let (mut replacements, mut edits) = (list_items(tests), Vec::new());
    for (range, header, is_top_level) in list_items(product) {
        match replacements.iter().position(|item| (item.1, item.2) == (header, is_top_level)) {
            Some(index) => edits.push((range, tests[replacements.remove(index).0].to_owned())),
            None if is_top_level => edits.push((range, String::new())),
            None => {}
        }
    }
    let mut swapped = apply_edits(product, edits);
    for (range, ..) in replacements.into_iter().filter(|(.., is_top_level)| *is_top_level) {
        swapped += &format!("\n{}\n", &tests[range]);
    }
    swapped
}

/// Returns the text of `new` with `tests` and `helpers`, which are items of `old`, in place of their
/// counterparts. A test with no counterpart follows a test of its group.
pub(super) fn graft_items(
    new: &TestSource,
    old: &TestSource,
    tests: &[&Item],
    helpers: &[&Item],
) -> String {
    let get_text = |item: &Item| old.text[item.definition.bytes.clone()].to_owned();
    let mut edits = Vec::new();
    for helper in helpers {
        let counterpart = new.helpers.iter().find(|other| other.has_same_name(helper));
        edits.extend(counterpart.map(|other| (other.definition.bytes.clone(), get_text(helper))));
    }
    for test in tests {
        if let Some(counterpart) = new.find_counterpart(test) {
            edits.push((counterpart.definition.bytes.clone(), get_text(test)));
            continue;
        }
        let groups = &test.definition.groups;
        let sibling = new.tests.iter().rfind(|other| other.definition.groups == *groups);
        let end = sibling.map(|sibling| sibling.definition.bytes.end);
        let Some(end) = end.or(groups.is_empty().then_some(new.text.len())) else { continue };
        let line_prefix = old.text[..test.definition.bytes.start].rsplit('\n').next();
        let indentation = line_prefix.filter(|prefix| prefix.trim().is_empty()).unwrap_or_default();
        edits.push((end..end, format!("\n{indentation}{}\n", get_text(test))));
    }
    apply_edits(&new.text, edits)
}

/// Returns the text of `source` with only those of its tests that are in `tests`.
pub(super) fn retain_tests(source: &TestSource, tests: &[&Item]) -> String {
    let placeholder = if source.path.ends_with(".py") { "pass" } else { "" };
    let others =
        source.tests.iter().filter(|test| !tests.iter().any(|kept| kept.has_same_name(test)));
    let edits = others.map(|test| (test.definition.bytes.clone(), placeholder.to_owned()));
    apply_edits(&source.text, edits.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_names_are_pruned_from_imports() {
        let is_removed = |name: &str| name == "gone";
        for (path, text, expected) in [
            ("a.py", "from m import (\n  a,\n  gone,\n)\nx\n", "from m import a\n\n\n\nx\n"),
            ("a.py", "from m import gone as b\n", "pass\n"),
            ("a.js", "import { gone, a as b } from 'm';\n", "import { a as b } from 'm';\n"),
            ("a.ts", "import { gone } from 'm';\nx;\n", "\nx;\n"),
            ("a.js", "import a, { gone } from 'm';\n", "import a, {  } from 'm';\n"),
        ] {
            assert_eq!(prune_imports(path, text, &is_removed), expected);
        }
    }

    #[test]
    fn inline_tests_are_swapped_and_product_code_is_kept() {
        let product = "fn f() { 2 }\n#[cfg(test)]\nmod tests {\n  new\n}\n#[test]\nfn added() {}\n";
        let tests = "fn f() { 1 }\n#[test]\nfn deleted() {}\n#[cfg(test)]\nmod tests {\n  old\n}\n";
        let expected =
            "fn f() { 2 }\n#[cfg(test)]\nmod tests {\n  old!{}\n}\n\n\n#[test]\nfn deleted() {}\n";
        let (product, tests) = (product.replace("new", "new!{}"), tests.replace("old", "old!{}"));
        assert_eq!(swap_inline_tests(&product, &tests), expected);
    }

    #[test]
    fn grafted_tests_replace_or_follow_those_of_their_group() {
        let old = "class TestA:\n    def test_a(s):\n        assert 1\n    def test_b(s):\n        assert 2\n";
        let old = TestSource::parse("test_a.py", old, true);
        let new = TestSource::parse(
            "test_a.py",
            "class TestA:\n    def test_a(s):\n        pass\n",
            true,
        );
        let grafted = graft_items(&new, &old, &Vec::from_iter(&old.tests), &[]);
        assert_eq!(grafted.trim_end(), old.text.trim_end());
    }
}
