//! Switches for JavaScript and TypeScript.

use std::path::Path;

use super::Site;
use crate::mutation::executor::schemata::{Switch, insert_switches};
use crate::mutation::mutant::NodeKind;
use crate::syntax::Language;

/// The nodes whose expressions must be literals or constants.
const CONSTANT_KINDS: &str = "enum_declaration literal_type import_statement";

/// Returns `source` with switches, and the indices of the mutants that have one.
pub(super) fn instrument_module(
    language: Language,
    source: &str,
    sites: &[Site<'_>],
    probe: usize,
    channel_path: &Path,
) -> (String, Vec<usize>) {
    let is_typed = language != Language::JavaScript;
    let switches: Vec<_> = sites.iter().filter_map(|site| build_switch(site, is_typed)).collect();
    let indices = switches.iter().map(|switch| switch.mutant).collect();
    let mut text = insert_switches(source, &switches).text;
    if is_typed {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let after_shebang = text.find('\n').filter(|_| text[start..].starts_with("#!"));
        text.insert_str(after_shebang.map_or(start, |index| index + 1), "// @ts-nocheck\n");
    }
    // Function declarations are hoisted, also in a cycle of imports.
    let path = serde_json::json!(channel_path.join("switch.cjs").to_string_lossy());
    text += &format!(
        "\n;function __harmonia(probe) {{ return (globalThis.__harmoniaSwitch || \
         globalThis.process.getBuiltinModule(\"module\").createRequire({path})({path}).isActive)(probe); }}\n\
         function __harmoniaValue(value) {{ return value; }}\n__harmonia({probe});\n"
    );
    (text, indices)
}

fn build_switch(&(index, mutant, node): &Site<'_>, is_typed: bool) -> Option<Switch> {
    let parent = node.parent()?;
    if node.ancestors().any(|ancestor| ancestor.has_kind(CONSTANT_KINDS))
        || parent.has_kind("jsx_attribute labeled_statement")
        || node.text().starts_with("super(")
    {
        return None;
    }
    // The cast keeps the inferred types that other files are checked against.
    let cast = if is_typed { " as never" } else { "" };
    let terminate_comment = |text: &str| if text.contains("//") { "\n" } else { "" };
    let replacement = mutant.replacement.clone() + terminate_comment(&mutant.replacement);
    let (line_break, mut range) = (terminate_comment(node.text()), mutant.range.clone());
    let (prefix, suffix) = match mutant.node_kind {
        NodeKind::Expression => {
            // A leading parenthesis would continue a previous line that has no semicolon.
            let starts_statement =
                (node.ancestors().take_while(|it| it.bytes().start == range.start))
                    .any(|ancestor| ancestor.kind() == "expression_statement");
            let callee = if starts_statement { " __harmoniaValue" } else { "" };
            (
                format!("{callee}(__harmonia({index}) ? ({replacement}){cast} : ("),
                format!("{line_break}))"),
            )
        }
        NodeKind::Statement => (
            format!("{{ if (__harmonia({index})) {{ {replacement} }} else {{ "),
            format!("{line_break} }} }}"),
        ),
        NodeKind::Block => {
            // The directives of a function must stay first.
            let is_directive = |statement: &crate::syntax::tree::Node<'_>| {
                statement.kind() == "expression_statement"
                    && statement.children().all(|it| it.kind() == "string")
            };
            let last_directive = node.children().take_while(is_directive).last();
            range = last_directive.map_or(range.start + 1, |it| it.bytes().end)..range.end - 1;
            let prefix =
                format!("; if (__harmonia({index})) return (() => {replacement})(){cast}; ");
            (prefix, String::new())
        }
    };
    Some(Switch { mutant: index, range, prefix, suffix })
}
