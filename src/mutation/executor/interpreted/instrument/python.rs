//! Switches for Python. None of them changes the indentation of the original code.

use std::path::Path;

use super::Site;
use crate::mutation::executor::schemata::{Switch, insert_switches};
use crate::mutation::mutant::NodeKind;
use crate::syntax::tree::Node;

/// Returns `source` with switches, and the indices of the mutants that have one.
pub(super) fn instrument_module(
    root: Node<'_>,
    source: &str,
    sites: &[Site<'_>],
    probe: usize,
    channel_path: &Path,
) -> (String, Vec<usize>) {
    let first_statement = (root.children().enumerate()).find(|&(index, node)| {
        !(index == 0 && is_docstring(node) || node.kind() == "future_import_statement")
    });
    let header_offset = first_statement.map_or(source.len(), |(_, node)| node.bytes().start);
    let sites: Vec<_> =
        sites.iter().filter(|(_, mutant, _)| mutant.range.start >= header_offset).collect();
    let build_site_switch = |&site: &&Site<'_>| {
        let is_alternative =
            |other: &&&Site<'_>| other.2 == site.2 && other.1.node_kind == site.1.node_kind;
        let mut alternatives = sites.iter().filter(is_alternative).map(|other| other.0);
        let is_first = alternatives.clone().next() == Some(site.0);
        build_switch(site, source, is_first, alternatives.next_back() == Some(site.0))
    };
    let switches: Vec<_> = sites.iter().filter_map(build_site_switch).collect();
    let indices = switches.iter().map(|switch| switch.mutant).collect();
    let mut text = insert_switches(source, &switches).text;
    let path = serde_json::json!(channel_path.join("harmonia_switch.py").to_string_lossy());
    let header = format!(
        "\"__harmonia__\" in __import__(\"builtins\").__dict__ or __import__(\"runpy\").run_path({path}); \
         __harmonia__({probe})\n"
    );
    text.insert_str(header_offset, &header);
    (text, indices)
}

fn is_docstring(statement: Node<'_>) -> bool {
    let is_string = |node: Node<'_>| node.has_kind("string concatenated_string");
    is_string(statement)
        || statement.kind() == "expression_statement" && statement.children().all(is_string)
}

/// Returns the number of `yield` expressions in `node` that belong to the function around it.
fn count_yields(node: Node<'_>) -> usize {
    let is_own = |it: &Node<'_>| {
        let mut scopes = it.ancestors().take_while(|ancestor| *ancestor != node);
        !scopes.any(|ancestor| ancestor.has_kind("function_definition lambda"))
    };
    node.descendants().filter(|it| it.kind() == "yield").filter(is_own).count()
}

/// Returns the text that starts a new statement in front of `statement`, and the text that starts
/// each further line there. Returns `None` if the line has other statements.
fn find_line_starts(statement: Node<'_>, source: &str) -> Option<(String, String)> {
    let get_line_prefix = |node: Node<'_>| {
        source[..node.bytes().start].rsplit(['\n', '\r', '\u{feff}']).next().unwrap_or_default()
    };
    let block = statement.parent()?;
    let is_separator =
        |node: Node<'_>| node.kind() == ";" && statement.lines().contains(node.lines().start());
    if block.all_children().any(is_separator) {
        return None;
    }
    let prefix = get_line_prefix(statement);
    if prefix.trim().is_empty() {
        return Some((String::new(), format!("\n{prefix}")));
    }
    // The statement follows the colon of its parent.
    let line_start = format!("\n{} ", get_line_prefix(block.parent()?));
    (block.children().count() == 1 && line_start.trim().is_empty())
        .then(|| (line_start.clone(), line_start))
}

/// `is_first` and `is_last` are the position of the mutant among those of its node, which are the
/// branches of one `if` if the node is a statement.
fn build_switch(
    &(index, mutant, node): &Site<'_>,
    source: &str,
    is_first: bool,
    is_last: bool,
) -> Option<Switch> {
    let (replacement, mut range) = (&mutant.replacement, mutant.range.clone());
    // A switch cannot decide whether its function is a generator.
    let function = node.ancestors().find(|it| it.kind() == "function_definition");
    let yield_count = function.and_then(|it| it.get_field("body")).map_or(0, count_yields);
    if yield_count > 0 && count_yields(node) == yield_count && !replacement.contains("yield") {
        return None;
    }
    let (prefix, suffix) = match mutant.node_kind {
        NodeKind::Expression => {
            let parent = node.parent()?;
            let is_literal_required = parent.kind() == "concatenated_string"
                || parent.kind() == "expression_statement" && is_docstring(parent)
                || node.ancestors().any(|ancestor| ancestor.has_kind("case_pattern type"));
            (!is_literal_required).then_some(())?;
            (format!("(({replacement}) if __harmonia__({index}) else ("), "))")
        }
        NodeKind::Statement => {
            (count_yields(node) == 0 || yield_count > count_yields(node)).then_some(())?;
            (!node.descendants().any(|it| it.kind() == "block")).then_some(())?;
            let (first_start, line_start) = find_line_starts(node, source)?;
            let keyword = if is_first { first_start + "if" } else { "elif".into() };
            let last_branch = if is_last { "else: " } else { "" };
            (format!("{keyword} __harmonia__({index}): {replacement}{line_start}{last_branch}"), "")
        }
        NodeKind::Block => {
            let docstring_count = usize::from(is_docstring(node.children().next()?));
            let statement = node.children().nth(docstring_count)?;
            let (first_start, line_start) = find_line_starts(statement, source)?;
            range.start = statement.bytes().start;
            let body = replacement.replace('\n', "\n ");
            (
                format!(
                    "{first_start}if __harmonia__({index}):{line_start} {body}{line_start} return{line_start}"
                ),
                "",
            )
        }
    };
    Some(Switch { mutant: index, range, prefix, suffix: suffix.into() })
}
