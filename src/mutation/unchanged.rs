//! Recognises the functions that a change keeps, or only moves, renames or reformats.

use std::collections::{HashMap, HashSet};

use crate::syntax::tree::Node;

/// The name and the body of a function.
type NamedBody<'a> = (&'a str, Node<'a>);

/// The functions of the changed files whose code the base already has.
#[derive(Default)]
pub(super) struct UnchangedFunctions {
    /// The name in the base of each renamed function, by its new name.
    old_names: HashMap<String, String>,
    /// The number of copies that the change adds, for each fingerprint of the base.
    added_counts: HashMap<String, isize>,
}

impl UnchangedFunctions {
    pub(super) fn new(old_functions: &[NamedBody<'_>], new_functions: &[NamedBody<'_>]) -> Self {
        let old_names: HashSet<&str> = old_functions.iter().map(|it| it.0).collect();
        let new_names: HashSet<&str> = new_functions.iter().map(|it| it.0).collect();
        let (mut functions, mut removed_names) = (Self::default(), HashMap::new());
        for &(name, body) in old_functions.iter().filter(|it| !new_names.contains(it.0)) {
            removed_names.insert(functions.compute_fingerprint("", body), name);
        }
        for &(name, body) in new_functions.iter().filter(|it| !old_names.contains(it.0)) {
            if let Some(old_name) = removed_names.remove(&functions.compute_fingerprint("", body)) {
                functions.old_names.insert(name.to_owned(), old_name.to_owned());
            }
        }
        for &(name, body) in old_functions {
            let fingerprint = functions.compute_fingerprint(name, body);
            *functions.added_counts.entry(fingerprint).or_default() -= 1;
        }
        for &(name, body) in new_functions {
            let fingerprint = functions.compute_fingerprint(name, body);
            functions.added_counts.entry(fingerprint).and_modify(|count| *count += 1);
        }
        functions
    }

    /// Returns whether the base has the function `name` with `body`. If it `has_added_line` and the
    /// base has fewer such functions, it is a new copy.
    pub(super) fn contains(&self, name: &str, body: Node<'_>, has_added_line: bool) -> bool {
        let added_count = self.added_counts.get(&self.compute_fingerprint(name, body));
        added_count.is_some_and(|&count| count <= 0 || !has_added_line)
    }

    /// Returns `name` and `body` with the names of the base, and without comments, docstrings, type
    /// annotations, redundant parentheses and layout.
    fn compute_fingerprint(&self, name: &str, body: Node<'_>) -> String {
        const PARENTHESIZED_KINDS: &str = "parenthesized_expression formal_parameters";
        let is_ignored = |it: Node<'_>| {
            it.kind() == "type_annotation"
                || it.kind() == "expression_statement" && it.strip_wrappers().kind() == "string"
        };
        let mut fingerprint = self.old_names.get(name).map_or(name, String::as_str).to_owned();
        for token in body.list_tokens() {
            let ancestors = || token.ancestors().take_while(|ancestor| *ancestor != body);
            let is_parenthesis = matches!(token.kind(), "(" | ")")
                && token.parent().is_some_and(|it| it.has_kind(PARENTHESIZED_KINDS));
            if is_parenthesis || ancestors().any(is_ignored) {
                continue;
            }
            // The depth shows the grouping of operands, and the block of a Python statement.
            let depth = ancestors()
                .filter(|it| !it.has_kind(PARENTHESIZED_KINDS) && it.kind() != "required_parameter")
                .count();
            let text = token.format_token();
            fingerprint += &format!(" {depth} {}", self.old_names.get(&text).unwrap_or(&text));
        }
        fingerprint
    }
}
