//! Word expansion: quotes, escapes, `~`, variables, braces and substitutions.

use std::path::PathBuf;

use tree_sitter::Node;

use super::evaluator::{Evaluator, StatementContext, list_children, list_field_nodes, node_text};
use super::{TEMP_NAME, UNKNOWN};

/// Marks where the shell splits an unquoted expansion into words.
const FIELD_SEPARATOR: char = '\0';
/// The maximum number of words that one word expands to. Past it, the line is reported as unparsed.
const MAX_BRACE_EXPANSIONS: usize = 1024;

impl Evaluator<'_> {
    /// Expands `nodes` to a list of arguments.
    pub(super) fn expand_words(&mut self, nodes: &[Node<'_>], source: &str) -> Vec<String> {
        let mut expanded: Vec<(String, bool)> = Vec::new();
        let mut previous_end = None;
        for &node in nodes.iter().filter(|node| node.kind() != "comment") {
            let word = self.expand_node(node, source);
            let has_braces = list_children(node).iter().any(|part| node_text(*part, source) == "{");
            // The grammar reads a line continuation inside a word as a space.
            let gap =
                previous_end.and_then(|previous_end| source.get(previous_end..node.start_byte()));
            match expanded.last_mut() {
                Some((previous, _)) if matches!(gap, Some("\\\n" | "")) => previous.push_str(&word),
                _ => expanded.push((word, has_braces)),
            }
            previous_end = Some(node.end_byte());
        }
        let mut words = Vec::new();
        for (word, has_braces) in expanded {
            let alternatives = if has_braces { expand_braces(word) } else { vec![word] };
            self.is_limit_exceeded |= alternatives.len() >= MAX_BRACE_EXPANSIONS;
            for word in alternatives {
                let pieces = word
                    .split(FIELD_SEPARATOR)
                    .filter(|piece| !piece.is_empty() || word.is_empty());
                words.extend(pieces.map(str::to_owned));
            }
        }
        words
    }

    /// Expands `node` to one word, without field splitting.
    pub(super) fn expand_word(&mut self, node: Node<'_>, source: &str) -> String {
        self.expand_node(node, source).replace(FIELD_SEPARATOR, " ")
    }

    fn expand_node(&mut self, node: Node<'_>, source: &str) -> String {
        let raw = node_text(node, source);
        self.with_limits(|evaluator| match node.kind() {
            "word" => evaluator.expand_tilde(raw),
            "raw_string" => strip_quotes(raw, 1).to_owned(),
            "ansi_c_string" => unescape_c(strip_quotes(raw, 2)),
            "string" => {
                let range = node.start_byte() + 1..node.end_byte().saturating_sub(1);
                evaluator.expand_double_quoted(node, range, source)
            }
            "command_name" | "translated_string" | "concatenation" => {
                let mut word = String::new();
                for part in list_children(node) {
                    word += &match part.kind() {
                        "word" if !word.is_empty() => unescape(node_text(part, source), |_| true),
                        _ => evaluator.expand_node(part, source),
                    };
                }
                word
            }
            "array" => evaluator.expand_words(&list_children(node), source).join(" "),
            "simple_expansion" | "expansion" | "command_substitution" | "arithmetic_expansion" => {
                evaluator.expand_substitution(node, source).replace(char::is_whitespace, "\0")
            }
            "process_substitution" => {
                let output = evaluator.expand_substitution(node, source);
                let name = format!("/dev/fd/{TEMP_NAME}{}", evaluator.written_files.len());
                evaluator.written_files.insert(PathBuf::from(&name), output);
                name
            }
            _ => {
                evaluator.eval_sequence(
                    &list_children(node),
                    StatementContext { source, stdin: None, redirects: &[] },
                );
                raw.to_owned()
            }
        })
    }

    fn expand_tilde(&self, raw: &str) -> String {
        let word = unescape(raw, |_| true);
        if !raw.starts_with('~') {
            return word;
        }
        let (user, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let directory = match user {
            "~" => self.lookup_variable("HOME"),
            "~+" => self.lookup_variable("PWD"),
            _ => None,
        };
        directory.unwrap_or_else(|| UNKNOWN.into()) + rest
    }

    fn lookup_variable(&self, name: &str) -> Option<String> {
        match name {
            "PWD" => Some(self.scope.cwd.to_string_lossy().into_owned()),
            "IFS" => Some(" ".into()),
            "SHELL" | "BASH" if !self.scope.variables.contains_key(name) => Some("sh".into()),
            "$" | "RANDOM" => Some("1".into()),
            _ => self.scope.variables.get(name).cloned(),
        }
    }

    /// Returns the value of `$name`, `${...}` or `$(...)`.
    fn expand_substitution(&mut self, node: Node<'_>, source: &str) -> String {
        let context = StatementContext { source, stdin: None, redirects: &[] };
        let parts = list_children(node);
        if node.kind().ends_with("_substitution") {
            let start_index = self.script.commands.len();
            let output = self.with_subshell(|evaluator| evaluator.eval_sequence(&parts, context));
            self.divert_output(start_index);
            return output.trim_end_matches('\n').to_owned();
        }
        self.script.is_complex = true;
        let default_value: String =
            parts.iter().skip(1).map(|part| self.expand_word(*part, source)).collect();
        self.eval_sequence(&parts[..parts.len().min(1)], context);
        let name = parts.first().map_or("", |name| node_text(*name, source));
        let value = self.lookup_variable(name.trim_end_matches("[@]").trim_end_matches("[*]"));
        match list_field_nodes(node, "operator").first().map(Node::kind) {
            None | Some(":?" | "?") => value,
            Some(":-" | "-" | ":=" | "=") => {
                value.or(Some(default_value).filter(|default_value| !default_value.is_empty()))
            }
            Some(_) => None,
        }
        .unwrap_or_else(|| UNKNOWN.into())
    }

    /// Expands double-quoted text: `range` of `source`, with the expansions under `node`
    /// substituted.
    fn expand_double_quoted(
        &mut self,
        node: Node<'_>,
        range: std::ops::Range<usize>,
        source: &str,
    ) -> String {
        let mut result = String::new();
        let mut offset = range.start;
        for part in
            list_children(node).into_iter().filter(|part| !part.kind().ends_with("_content"))
        {
            // The grammar counts the blanks before an expansion as part of it.
            let start = part.end_byte() - node_text(part, source).trim_start().len();
            result += &self.expand_literal(source.get(offset..start).unwrap_or_default());
            let value = self.with_limits(|evaluator| evaluator.expand_substitution(part, source));
            let is_list =
                ["$@", "[@]}"].iter().any(|suffix| node_text(part, source).ends_with(suffix));
            result += &if is_list { value.replace(' ', "\0") } else { value };
            offset = part.end_byte();
        }
        result + &self.expand_literal(source.get(offset..range.end).unwrap_or_default())
    }

    /// Unescapes the text between expansions, and evaluates the substitutions that the grammar
    /// leaves in it in a heredoc.
    fn expand_literal(&mut self, raw: &str) -> String {
        let without_escapes = raw.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
        let backtick_substitutions = without_escapes.split('`').skip(1).step_by(2);
        let dollar_substitutions =
            without_escapes.split("$(").skip(1).filter_map(|rest| rest.split(')').next());
        for source in backtick_substitutions.chain(dollar_substitutions) {
            self.script.is_complex = true;
            self.with_subshell(|evaluator| evaluator.eval_source(source, None));
        }
        unescape(raw, |c| matches!(c, '$' | '`' | '"' | '\\'))
    }

    /// Returns the text that the heredoc `node` passes to its command.
    pub(super) fn expand_heredoc(&mut self, node: Node<'_>, source: &str) -> String {
        let part = |kind| list_children(node).into_iter().find(|part| part.kind() == kind);
        let Some(body) = part("heredoc_body") else { return String::new() };
        if part("heredoc_start")
            .is_some_and(|delimiter| node_text(delimiter, source).contains(['\'', '"', '\\']))
        {
            return node_text(body, source).to_owned();
        }
        self.expand_double_quoted(body, body.byte_range(), source)
    }
}

/// Returns the text between an opening quote of `prefix_length` bytes and the closing quote.
fn strip_quotes(raw: &str, prefix_length: usize) -> &str {
    raw.get(prefix_length..raw.len().saturating_sub(1)).unwrap_or_default()
}

fn unescape(raw: &str, escapable: impl Fn(char) -> bool) -> String {
    let mut word = String::with_capacity(raw.len());
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some('\n') => {}
            Some(next) if escapable(next) => word.push(next),
            Some(next) => word.extend(['\\', next]),
            None => word.push(c),
        }
    }
    word
}

/// Decodes the escape sequences of `$'...'` and `printf`.
pub(super) fn unescape_c(mut raw: &str) -> String {
    let mut word = String::new();
    while let Some((before, after)) = raw.split_once('\\') {
        word += before;
        let (digits, radix, max_digits) =
            after.strip_prefix('x').map_or((after, 8, 3), |d| (d, 16, 2));
        let length = digits.chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u8::from_str_radix(&digits[..length], radix) {
            word.push(code.into());
            raw = &digits[length..];
            continue;
        }
        let mut chars = after.chars();
        word.extend(chars.next().map(|c| match c {
            'n' => '\n',
            't' => '\t',
            other => other,
        }));
        raw = chars.as_str();
    }
    word + raw
}

/// Performs brace expansion: `a{b,c}` yields `ab` and `ac`.
fn expand_braces(word: String) -> Vec<String> {
    let (mut expanded, mut pending) = (Vec::new(), vec![word]);
    while let Some(word) = pending.pop() {
        let group =
            word.split_once('}').and_then(|(head, tail)| Some((head.rsplit_once('{')?, tail)));
        match group {
            Some(((head, list), tail))
                if list.contains(',') && expanded.len() + pending.len() < MAX_BRACE_EXPANSIONS =>
            {
                pending.extend(list.rsplit(',').map(|item| format!("{head}{item}{tail}")));
            }
            _ => expanded.push(word),
        }
    }
    expanded
}
