//! Finds focused tests, which make a runner skip the others.

use super::definitions::{classify_declaration, get_title, has_modifier, list_decorators};
use super::introduced::Occurrence;
use super::source::{LanguageFamily, SourceFile};
use crate::model::integrity_rule::Rule;
use crate::syntax::expression::{Call, FUNCTION_KINDS};
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;

const JAVASCRIPT_NAMES: &str = "only fit ftest fdescribe fcontext";
const GINKGO_NAMES: &str = "FIt FSpecify FDescribe FContext FWhen FEntry FDescribeTable";

pub(super) fn find_focused_tests(file: &SourceFile<'_>) -> Vec<Occurrence> {
    let keywords = match file.family {
        Some(LanguageFamily::JavaScript) => JAVASCRIPT_NAMES,
        Some(LanguageFamily::Go) => "ginkgo",
        Some(LanguageFamily::Python) => "mark.only mark.focus",
        _ => return Vec::new(),
    };
    if !keywords.split(' ').any(|keyword| file.text.contains(keyword)) {
        return Vec::new();
    }
    let to_occurrence = |node: Node<'_>| {
        let (title, lines) = match node.as_call() {
            Some(call) if is_focused_call(file, &call) => {
                // Adding a line to the body of a focused test does not focus it.
                let body = call.arguments.iter().find(|argument| argument.has_kind(FUNCTION_KINDS));
                (get_title(&call), *node.lines().start()..=*body.unwrap_or(&node).lines().start())
            }
            None if node.has_kind("function_definition class_definition") => {
                let marker = list_decorators(node).find(|decorator| {
                    matches!(decorator.list_path_segments()[..], [.., "mark", "only" | "focus"])
                })?;
                (node.get_field_text("name"), marker.lines())
            }
            _ => return None,
        };
        let message = format!("`{title}` is focused, so the runner skips other tests");
        Some(Occurrence::new(Rule::FocusedTest, lines, title, message))
    };
    file.get_root().into_iter().flat_map(Node::descendants).filter_map(to_occurrence).collect()
}

fn is_focused_call(file: &SourceFile<'_>, call: &Call<'_>) -> bool {
    let has_title = call.arguments.first().is_some_and(|title| title.as_string().is_some());
    if file.family == Some(LanguageFamily::Go) {
        let has_decorator = call.arguments.iter().any(|argument| argument.text() == "Focus");
        return has_title && (is_one_of(call.get_name(), GINKGO_NAMES) || has_decorator);
    }
    let has_function = call.arguments.iter().any(|argument| argument.has_kind(FUNCTION_KINDS));
    // `fit` is also an ordinary function's name, and fixtures give `test` other names.
    let is_declaration = match call.get_root() {
        "fit" => has_title && has_function && file.is_test,
        _ if classify_declaration(call).is_some() => has_title || file.is_test,
        _ => file.is_test && has_title && has_function && call.get_name() == "only",
    };
    is_declaration && has_modifier(call, JAVASCRIPT_NAMES)
}
