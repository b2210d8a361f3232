//! Generates the mutants of the changed lines, in any language that has an operator table.

use super::effects::{classify_function, is_logging};
use super::mutant::{Function, Mutant, NodeKind, Operator};
use super::operators::find_operator_table;
use super::operators::table::{Edit, OperatorTable};
use super::plan::{ChangedFunction, MutationPlan};
use super::unchanged::UnchangedFunctions;
use crate::coverage::markers::parse_exemption;
use crate::integrity::{ChangedFile, is_inline_test};
use crate::syntax::Language;
use crate::syntax::expression::FUNCTION_KINDS;
use crate::syntax::tree::{Node, SyntaxTree};

/// The size above which an expression or a statement is not mutated as a whole.
const MAX_NODE_BYTES: usize = 4096;
/// The number of mutants outside functions in one file. Each runs every test that loads the file.
const MAX_MODULE_MUTANTS: usize = 10;

/// Returns whether the language of `path` has mutation operators.
pub(crate) fn has_operators(path: &str) -> bool {
    Language::from_path(path).and_then(find_operator_table).is_some()
}

/// Returns the mutants of `files`, which must be product code.
pub(crate) fn plan_mutants(files: &[ChangedFile]) -> MutationPlan {
    let old_trees: Vec<_> =
        files.iter().filter_map(|it| parse_file(&it.path, it.old_text.as_deref()?)).collect();
    let new_trees: Vec<_> = files
        .iter()
        .filter_map(|it| Some((it, parse_file(&it.path, it.new_text.as_deref()?)?)))
        .collect();
    let unchanged_functions = UnchangedFunctions::new(
        &list_named_bodies(old_trees.iter().map(|tree| tree.root())),
        &list_named_bodies(new_trees.iter().map(|(_, tree)| tree.root())),
    );
    let mut plan = MutationPlan::default();
    for &(file, ref tree) in &new_trees {
        let table = Language::from_path(&file.path).and_then(find_operator_table);
        let (Some(table), Some(text)) = (table, &file.new_text) else { continue };
        let first_index = plan.mutants.len();
        FileGenerator {
            file,
            table,
            unchanged_functions: &unchanged_functions,
            plan: &mut plan,
            module_mutant_count: 0,
        }
        .visit_tree(tree.root());
        if plan.mutants.len() > first_index {
            plan.sources.insert(file.path.clone(), text.clone());
        }
    }
    plan
}

/// Returns the mutants of the new file `path` that are on `changed_lines`.
#[cfg(test)]
pub(super) fn generate_mutants(path: &str, text: &str, changed_lines: &[u32]) -> Vec<Mutant> {
    let (new_text, added_lines) = (Some(text.to_owned()), changed_lines.to_vec());
    plan_mutants(&[ChangedFile {
        path: path.into(),
        new_text,
        added_lines,
        ..ChangedFile::default()
    }])
    .mutants
}

fn parse_file<'a>(path: &str, text: &'a str) -> Option<SyntaxTree<'a>> {
    SyntaxTree::parse(Language::from_path(path).filter(|_| has_operators(path))?, text)
}

fn is_function(node: Node<'_>) -> bool {
    node.has_kind(FUNCTION_KINDS) && node.get_field("body").is_some()
}

/// Returns the name that the function `node` declares or is assigned to.
fn find_function_name(node: Node<'_>) -> Option<&str> {
    let name = node.get_field("name").or_else(|| {
        let parent = node.parent()?;
        match parent.kind() {
            "export_statement" => parent.all_children().find(|it| it.kind() == "default"),
            "variable_declarator"
            | "assignment_expression"
            | "field_definition"
            | "public_field_definition" => parent.get_field("name left property"),
            // A property of an argument is a callback.
            "pair" if !parent.ancestors().nth(2).is_some_and(|it| it.kind() == "arguments") => {
                parent.get_field("key")
            }
            _ => None,
        }
    });
    name.map(Node::text)
}

/// Returns the name and the body of `node`, if it is a named function.
fn find_named_body(node: Node<'_>) -> Option<(&str, Node<'_>)> {
    Some((is_function(node).then(|| find_function_name(node))??, node.get_field("body")?))
}

fn list_named_bodies<'a>(roots: impl Iterator<Item = Node<'a>>) -> Vec<(&'a str, Node<'a>)> {
    roots.flat_map(Node::descendants).filter_map(find_named_body).collect()
}

fn describe_function(node: Node<'_>) -> Option<Function> {
    let list_names = |ancestor: Node<'_>| match ancestor.kind() {
        "class_definition" | "class_declaration" | "trait_item" => {
            Some(ancestor.get_field_text("name").to_owned())
        }
        "impl_item" => Some(ancestor.get_field_text("type").to_owned()),
        _ if is_function(ancestor) => find_function_name(ancestor).map(String::from),
        _ => None,
    };
    let mut names: Vec<_> = node.ancestors().filter_map(list_names).collect();
    names.reverse();
    let (line, body) = (*node.lines().start(), node.get_field("body")?.bytes());
    Some(Function { name: names.join("."), line, range: node.bytes(), body })
}

/// Removes the characters of `text` that do not change the meaning of a short replacement.
fn remove_layout(text: &str) -> String {
    text.replace('\'', "\"").replace(|c: char| c.is_whitespace() || ";,()".contains(c), "")
}

struct FileGenerator<'a> {
    file: &'a ChangedFile,
    table: &'static OperatorTable,
    unchanged_functions: &'a UnchangedFunctions,
    plan: &'a mut MutationPlan,
    module_mutant_count: usize,
}

impl FileGenerator<'_> {
    fn visit_tree(&mut self, root: Node<'_>) {
        let (first_mutant, first_function) = (self.plan.mutants.len(), self.plan.functions.len());
        let mut skipped = None::<Node<'_>>;
        for node in root.descendants() {
            if skipped.is_some_and(|skipped| skipped.contains(node)) {
                continue;
            }
            let named_body = find_named_body(node);
            let is_unchanged = |(name, body)| {
                let is_added = self.file.adds_any_line(&node.lines());
                self.unchanged_functions.contains(name, body, is_added)
            };
            if node.kind() == "ERROR"
                || named_body.is_some_and(is_unchanged)
                || (self.table.is_excluded)(node)
                || is_inline_test(node)
                || is_logging(node)
            {
                skipped = Some(node);
                continue;
            }
            let is_changed = self.file.adds_any_line(&node.lines());
            if is_function(node)
                && (is_changed || named_body.is_some() && self.file.old_text.is_some())
            {
                self.add_function(node);
            }
            if is_changed && node.bytes().len() <= MAX_NODE_BYTES {
                (self.table.list_edits)(node)
                    .into_iter()
                    .for_each(|edit| self.add_mutant(node, edit));
            }
        }

        // The traversal is in preorder, so the mutants of a function are consecutive.
        let mutants = &self.plan.mutants;
        for changed in &mut self.plan.functions[first_function..] {
            let is_inside = |mutant: &&Mutant| changed.function.range.contains(&mutant.range.start);
            let start = changed.mutants.start;
            changed.mutants.end = start + mutants[start..].iter().take_while(is_inside).count();
        }
        let comments = root.all_descendants().filter(|node| node.kind() == "comment");
        for (line, reason) in
            comments.filter_map(|it| Some((*it.lines().start(), parse_exemption(it.text())?)))
        {
            let indices = (first_mutant..mutants.len())
                .filter(|&it| mutants[it].line == line && !reason.is_empty());
            self.plan.exemptions.extend(indices.map(|index| (index, reason.to_owned())));
        }
    }

    fn add_function(&mut self, node: Node<'_>) {
        let (Some(body), Some(function)) = (node.get_field("body"), describe_function(node)) else {
            return;
        };
        if let Some(name) = find_function_name(node) {
            let start = self.plan.mutants.len();
            let (path, purpose) = (self.file.path.clone(), classify_function(node, name));
            self.plan.functions.push(ChangedFunction {
                path,
                function,
                purpose,
                mutants: start..start,
            });
        } else if is_logging(body) || body.list_statements().into_iter().all(is_logging) {
            return;
        }
        let is_block = body.has_kind("block statement_block");
        let node_kind = if is_block { NodeKind::Block } else { NodeKind::Expression };
        for replacement in (self.table.list_bodies)(node) {
            self.add_mutant(body, Edit { operator: Operator::Body, node_kind, replacement });
        }
    }

    fn add_mutant(&mut self, node: Node<'_>, edit: Edit) {
        let Edit { operator, node_kind, replacement } = edit;
        let original: String = node.list_tokens().into_iter().map(Node::text).collect();
        if remove_layout(&original) == remove_layout(&replacement)
            || node.all_descendants().any(|it| it.kind() == "ERROR")
        {
            return;
        }
        let function =
            node.ancestors().skip(1).find(|it| is_function(*it)).and_then(describe_function);
        let mut mutant = Mutant {
            path: self.file.path.clone(),
            range: node.bytes(),
            line: *node.lines().start(),
            replacement,
            operator,
            node_kind,
            function,
        };
        if let (Operator::Body, Some(function)) = (operator, &mutant.function) {
            mutant.line = function.line;
        } else {
            let (text, difference) = (node.text(), mutant.find_difference(node.text()).0);
            let get_line = |offset| mutant.line + text[..offset].matches('\n').count() as u32;
            let lines = get_line(difference.start)..=get_line(difference.end);
            if !self.file.adds_any_line(&lines) {
                return;
            }
            mutant.line = *lines.start();
        }
        let is_repeated = |other: &Mutant| {
            (&other.path, &other.range, &other.replacement)
                == (&mutant.path, &mutant.range, &mutant.replacement)
        };
        if self.plan.mutants.iter().rev().take(8).any(is_repeated) {
            return;
        }
        if mutant.function.is_none() {
            // A removed definition or registration only stops the module from loading.
            if operator == Operator::Statement || self.module_mutant_count == MAX_MODULE_MUTANTS {
                return;
            }
            self.module_mutant_count += 1;
        }
        self.plan.mutants.push(mutant);
    }
}
