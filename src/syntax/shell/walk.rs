//! Evaluates a shell syntax tree in execution order.

use std::collections::BTreeMap;
use std::path::Path;

use tree_sitter::Node;

use super::evaluator::{
    Evaluator, Scope, StatementContext, list_children, list_field_nodes, node_text,
};
use super::{Command, InitialState, Script, UNKNOWN, heredoc, join_normalized, output};
use crate::syntax::{Language, parse_source};

/// Limits on the work for one line. Input that exceeds a limit is reported as unparsed.
pub(crate) const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 150;
const MAX_STEPS: usize = 20_000;

impl<'a> Evaluator<'a> {
    pub(crate) fn new(initial_state: InitialState<'a>) -> Self {
        let variables = initial_state.variables.iter().cloned().collect();
        Self {
            root: initial_state.root,
            scope: Scope { cwd: initial_state.cwd.to_owned(), variables, ..Scope::default() },
            written_files: BTreeMap::new(),
            script: Script::default(),
            depth: 0,
            step_count: 0,
            is_limit_exceeded: false,
        }
    }

    pub(crate) fn eval_line(mut self, line: &str) -> Script {
        self.eval_source(&line.replace("\r\n", "\n"), None);
        if self.is_limit_exceeded {
            self.script.unparsed.push(line.to_owned());
        }
        self.script
    }

    /// Calls `evaluate`, or returns `UNKNOWN` if the depth, step or output size limit is exceeded.
    pub(crate) fn with_limits(&mut self, evaluate: impl FnOnce(&mut Self) -> String) -> String {
        self.step_count += 1;
        if self.depth < MAX_DEPTH && self.step_count < MAX_STEPS {
            self.depth += 1;
            let result = evaluate(self);
            self.depth -= 1;
            if result.len() <= MAX_BYTES {
                return result;
            }
        }
        self.is_limit_exceeded = true;
        UNKNOWN.into()
    }

    /// Calls `evaluate` in a subshell, restoring the scope afterwards.
    pub(crate) fn with_subshell(&mut self, evaluate: impl FnOnce(&mut Self) -> String) -> String {
        let outer_scope = self.scope.clone();
        let output = evaluate(self);
        self.scope = outer_scope;
        output
    }

    /// Evaluates the shell code `source` and returns its predicted output.
    pub(crate) fn eval_source(&mut self, source: &str, stdin: Option<&str>) -> String {
        let tree =
            (source.len() <= MAX_BYTES).then(|| parse_source(Language::Bash, source)).flatten();
        if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
            let rewritten = tree.as_ref().filter(|_| source.contains("<<"));
            if let Some(rewritten) = rewritten.and_then(|_| heredoc::rewrite_heredocs(source))
                && parse_source(Language::Bash, &rewritten)
                    .is_some_and(|tree| !tree.root_node().has_error())
            {
                self.script.is_complex = true;
                return self.eval_source(&rewritten, stdin);
            }
            self.script.unparsed.push(source.to_owned());
        }
        let context = StatementContext { source, stdin, redirects: &[] };
        tree.map_or_default(|tree| self.eval_statement(tree.root_node(), context))
    }

    pub(crate) fn eval_statement(
        &mut self,
        node: Node<'_>,
        context: StatementContext<'_>,
    ) -> String {
        self.with_limits(|evaluator| match node.kind() {
            "comment" => String::new(),
            "command" => evaluator.eval_simple_command(Some(node), context),
            "redirected_statement" => evaluator.eval_redirected(node, context),
            "program" | "list" => evaluator.eval_sequence(&list_children(node), context),
            "pipeline" => evaluator.eval_pipeline(&list_children(node), context),
            _ if !context.redirects.is_empty() => {
                let mut redirect_command = evaluator.build_command(&[]);
                evaluator.apply_redirects(&mut redirect_command, context.redirects, context.source);
                let stdin = redirect_command.stdin.as_deref().or(context.stdin);
                let start_index = evaluator.script.commands.len();
                let output = evaluator
                    .eval_statement(node, StatementContext { stdin, redirects: &[], ..context });
                if redirect_command.is_output_diverted {
                    evaluator.divert_output(start_index);
                }
                evaluator.script.commands.push(redirect_command);
                output
            }
            _ => evaluator.eval_compound(node, context),
        })
    }

    fn eval_compound(&mut self, node: Node<'_>, context: StatementContext<'_>) -> String {
        self.script.is_complex = true;
        match node.kind() {
            "subshell" => {
                return self.with_subshell(|evaluator| {
                    evaluator.eval_sequence(&list_children(node), context)
                });
            }
            "command_substitution" | "process_substitution" => {
                drop(self.expand_word(node, context.source))
            }
            "variable_assignment" | "declaration_command" | "unset_command" => {
                self.eval_declaration(node, context.source);
            }
            "for_statement" => self.eval_for_loop(node, context),
            "function_definition" => {
                let part = |name| {
                    list_field_nodes(node, name)
                        .pop()
                        .map_or("", |part| node_text(part, context.source))
                };
                let definition = ["function", part("name"), part("body")].map(str::to_owned);
                self.script.commands.push(self.build_command(&definition));
                self.with_subshell(|evaluator| {
                    evaluator.eval_sequence(&list_field_nodes(node, "body"), context)
                });
            }
            _ => return self.eval_sequence(&list_children(node), context),
        }
        String::new()
    }

    pub(crate) fn eval_sequence(
        &mut self,
        nodes: &[Node<'_>],
        context: StatementContext<'_>,
    ) -> String {
        let mut output = String::new();
        for (index, node) in nodes.iter().enumerate() {
            let redirects = if index + 1 == nodes.len() { context.redirects } else { &[] };
            output += &self.eval_statement(*node, StatementContext { redirects, ..context });
        }
        output
    }

    fn eval_pipeline(&mut self, nodes: &[Node<'_>], context: StatementContext<'_>) -> String {
        let mut piped = context.stdin.map(str::to_owned);
        let start_index = self.script.commands.len();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.kind() != "comment") {
            let redirects = if index + 1 == nodes.len() { context.redirects } else { &[] };
            let context = StatementContext { stdin: piped.as_deref(), redirects, ..context };
            if !context.redirects.is_empty() || node_text(*node, context.source) != "cat" {
                self.divert_output(start_index);
            }
            // The grammar allows a list inside a pipeline, and a `cd` in that list persists.
            piped = Some(match node.kind() {
                "command" => {
                    self.with_subshell(|evaluator| evaluator.eval_statement(*node, context))
                }
                _ => self.eval_statement(*node, context),
            });
        }
        piped.unwrap_or_default()
    }

    /// Sets `is_output_diverted` on the commands from `start_index` on.
    pub(super) fn divert_output(&mut self, start_index: usize) {
        let commands = self.script.commands.iter_mut().skip(start_index);
        commands.for_each(|command| command.is_output_diverted = true);
    }

    fn eval_for_loop(&mut self, node: Node<'_>, context: StatementContext<'_>) {
        let name = list_field_nodes(node, "variable")
            .pop()
            .map_or("", |name| node_text(name, context.source));
        let mut values = self.expand_words(&list_field_nodes(node, "value"), context.source);
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        for value in values {
            if self.step_count >= MAX_STEPS {
                break;
            }
            self.scope.variables.insert(name.to_owned(), value);
            self.eval_sequence(&list_field_nodes(node, "body"), context);
        }
    }

    fn eval_redirected(&mut self, node: Node<'_>, context: StatementContext<'_>) -> String {
        let mut redirects = list_children(node);
        redirects.retain(|child| child.kind().ends_with("_redirect"));
        let heredocs = redirects.clone();
        redirects.extend(context.redirects);
        let inner = StatementContext { redirects: &redirects, ..context };
        let mut output = match node.child_by_field_name("body") {
            Some(body) => self.eval_statement(body, inner),
            None => self.eval_simple_command(None, inner),
        };
        // The grammar attaches the rest of a heredoc's first line to the heredoc node.
        let context = StatementContext { stdin: None, redirects: &[], ..context };
        for heredoc in heredocs {
            for pipe in
                list_children(heredoc).into_iter().filter(|child| child.kind() == "pipeline")
            {
                output = self.eval_pipeline(
                    &list_children(pipe),
                    StatementContext { stdin: Some(&output), ..context },
                );
            }
            output += &self.eval_sequence(&list_field_nodes(heredoc, "right"), context);
        }
        output
    }

    pub(crate) fn build_command(&self, words: &[String]) -> Command {
        let (cwd, env) = (self.scope.cwd.clone(), self.scope.exported.clone());
        Command { cwd, env, ..Command::default() }.with_argv(words)
    }

    fn eval_simple_command(
        &mut self,
        node: Option<Node<'_>>,
        context: StatementContext<'_>,
    ) -> String {
        let (mut words, mut redirects, mut assignments) = (Vec::new(), Vec::new(), Vec::new());
        for child in node.map_or_default(list_children) {
            match child.kind() {
                "variable_assignment" => {
                    assignments.push(self.eval_assignment(child, context.source))
                }
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                "subshell" => {
                    drop(self.eval_statement(child, StatementContext { redirects: &[], ..context }))
                }
                _ => words.push(child),
            }
        }
        redirects.extend(context.redirects);
        let words = self.expand_words(&words, context.source);
        let mut command = self.build_command(&words);
        command.env.extend(assignments);
        command.stdin = context.stdin.map(str::to_owned);
        self.apply_redirects(&mut command, &redirects, context.source);
        let output_paths: Vec<_> =
            command.writes.iter().map(|file| join_normalized(&command.cwd, file)).collect();
        self.written_files.extend(output::find_download_target(&command));
        let (start_index, is_diverted) = (self.script.commands.len(), command.is_output_diverted);
        let output = self.eval_command(command);
        if is_diverted {
            self.divert_output(start_index);
        }
        for file in output_paths.into_iter().filter(|file| !file.starts_with("/dev")) {
            self.written_files.entry(file).or_default().push_str(&output);
        }
        output
    }

    fn apply_redirects(&mut self, command: &mut Command, redirects: &[Node<'_>], source: &str) {
        for &node in redirects {
            match node.kind() {
                "heredoc_redirect" => {
                    command.stdin = Some(self.expand_heredoc(node, source));
                    command
                        .args
                        .extend(self.expand_words(&list_field_nodes(node, "argument"), source));
                    self.apply_redirects(command, &list_field_nodes(node, "redirect"), source);
                }
                "herestring_redirect" => {
                    command.stdin =
                        list_children(node).pop().map(|word| self.expand_word(word, source));
                }
                _ => self.apply_file_redirect(command, node, source),
            }
        }
    }

    fn apply_file_redirect(&mut self, command: &mut Command, node: Node<'_>, source: &str) {
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named());
        let mut words =
            self.expand_words(&list_field_nodes(node, "destination"), source).into_iter();
        match (operator.map_or("", |operator| operator.kind()), words.next()) {
            (_, None) => {}
            ("<&-" | ">&-", Some(argument)) => command.args.push(argument),
            ("<&" | ">&", Some(descriptor)) if descriptor.parse::<u8>().is_ok() => {}
            ("<", Some(file)) => {
                command.stdin = Some(self.predict_file_content(&command.cwd, &file));
                command.reads.push(file);
            }
            (_, Some(file)) => {
                command.is_output_diverted |= !node_text(node, source).starts_with('2');
                command.writes.push(file);
            }
        }
        // The grammar parses the arguments after a redirection as additional destinations.
        command.args.extend(words);
    }

    /// Returns the content of `file` if the line wrote it, and `UNKNOWN` otherwise.
    pub(crate) fn predict_file_content(&self, cwd: &Path, file: &str) -> String {
        self.written_files
            .get(&join_normalized(cwd, file))
            .cloned()
            .unwrap_or_else(|| UNKNOWN.into())
    }

    pub(super) fn eval_assignment(&mut self, node: Node<'_>, source: &str) -> (String, String) {
        let name = list_field_nodes(node, "name").pop().map_or("", |name| node_text(name, source));
        let value =
            list_field_nodes(node, "value").pop().map(|value| self.expand_word(value, source));
        (name.to_owned(), value.unwrap_or_default())
    }

    fn eval_declaration(&mut self, node: Node<'_>, source: &str) {
        let is_bare_assignment = node.kind() == "variable_assignment";
        let keyword =
            node.child(0).filter(|_| !is_bare_assignment).map_or("", |keyword| keyword.kind());
        let mut command = self.build_command(&[keyword.to_owned()]);
        let mut is_exported = matches!(keyword, "export" | "unset");
        for part in if is_bare_assignment { vec![node] } else { list_children(node) } {
            let (name, value) = if part.kind() == "variable_assignment" {
                self.eval_assignment(part, source)
            } else {
                let word = self.expand_word(part, source);
                is_exported |= word.starts_with('-') && word.contains('x');
                let current_value = self.scope.variables.get(&word).filter(|_| keyword != "unset");
                let (name, value) =
                    word.split_once('=').unwrap_or((&word, current_value.map_or("", |v| v)));
                (name.to_owned(), value.to_owned())
            };
            self.scope.variables.insert(name.clone(), value.clone());
            if is_exported {
                self.scope.exported.push((name.clone(), value.clone()));
            }
            command.env.push((name, value));
        }
        self.script.commands.push(command);
    }
}
