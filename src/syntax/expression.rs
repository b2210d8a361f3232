//! Views of calls, operators, bindings and literals that are the same in every language.

use super::tree::Node;

pub(crate) const FUNCTION_KINDS: &str = "function_definition lambda function_declaration \
    function_expression arrow_function method_definition generator_function \
    generator_function_declaration method_declaration func_literal function_item closure_expression";
pub(crate) const STRING_KINDS: &str = "string template_string interpreted_string_literal \
    raw_string_literal string_literal char_literal rune_literal";
pub(crate) const RETURN_KINDS: &str = "return_statement return_expression";
pub(crate) const IF_KINDS: &str = "if_statement if_expression elif_clause";
pub(crate) const CALL_KINDS: &str = "call call_expression new_expression macro_invocation";
pub(crate) const INTERPOLATION_KINDS: &str = "interpolation template_substitution";
const NUMBER_KINDS: &str = "integer float number int_literal float_literal integer_literal";
const WRAPPER_KINDS: &str = "parenthesized_expression expression_statement await await_expression \
    literal_element expression_list non_null_expression reference_expression case_pattern";

/// The maximum number of segments that are read from the end of a chain of calls.
const MAX_PATH_LENGTH: usize = 32;

/// A call of a function, a constructor or a macro.
pub(crate) struct Call<'a> {
    pub node: Node<'a>,
    /// The names that lead to the callee: `expect`, `not` and `toBe` in `expect(a).not.toBe(b)`.
    pub path: Vec<&'a str>,
    pub arguments: Vec<Node<'a>>,
}

impl<'a> Call<'a> {
    pub(crate) fn get_root(&self) -> &'a str {
        self.path.first().copied().unwrap_or_default()
    }

    pub(crate) fn get_name(&self) -> &'a str {
        self.path.last().copied().unwrap_or_default()
    }

    /// Returns the expression whose method is called.
    pub(crate) fn get_receiver(&self) -> Option<Node<'a>> {
        self.node.get_field("function")?.get_field("object operand value")
    }

    /// Returns whether a member of the result is accessed, or the result is called.
    pub(crate) fn is_chained(&self) -> bool {
        matches!(self.node.field_name(), "object" | "operand" | "function")
            || self.node.parent().is_some_and(|parent| parent.kind() == "field_expression")
    }
}

/// A declaration of, or an assignment to, one target.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub node: Node<'a>,
    pub target: Node<'a>,
    pub value: Node<'a>,
}

impl<'a> Node<'a> {
    /// Returns the expression inside parentheses, `await`, a borrow or an expression statement.
    pub(crate) fn strip_wrappers(mut self) -> Self {
        while self.has_kind(WRAPPER_KINDS) {
            let mut children = self.children();
            let (Some(child), None) = (children.next(), children.next()) else { break };
            self = child;
        }
        self
    }

    /// Returns the names in a chain of member accesses and calls.
    pub(crate) fn list_path_segments(self) -> Vec<&'a str> {
        let (mut segments, mut next) = (Vec::new(), Some(self));
        while let Some(node) = next.filter(|_| segments.len() < MAX_PATH_LENGTH) {
            let node = node.strip_wrappers();
            next = match node.kind() {
                "attribute"
                | "member_expression"
                | "selector_expression"
                | "field_expression"
                | "scoped_identifier" => {
                    segments.push(node.get_field_text("attribute property field name"));
                    node.get_field("object operand value path")
                }
                "subscript_expression" => {
                    segments.extend(node.get_field("index").and_then(Node::as_string));
                    node.get_field("object")
                }
                "generic_function" => node.get_field("function"),
                _ if node.has_kind(CALL_KINDS) => node.get_field("function constructor macro"),
                _ => {
                    segments.push(if node.is_leaf() { node.text() } else { "" });
                    None
                }
            };
        }
        segments.reverse();
        segments
    }

    pub(crate) fn as_call(self) -> Option<Call<'a>> {
        if !self.has_kind(CALL_KINDS) {
            return None;
        }
        let arguments = self.get_field("arguments").into_iter().flat_map(Node::children).collect();
        Some(Call { node: self, path: self.list_path_segments(), arguments })
    }

    /// Returns the calls in this node, outermost first.
    pub(crate) fn list_calls(self) -> impl Iterator<Item = Call<'a>> {
        self.descendants().filter_map(Node::as_call)
    }

    /// Returns the left operand, the operator and the right operand of a binary expression.
    pub(crate) fn as_binary(self) -> Option<(Self, &'a str, Self)> {
        let node = self.strip_wrappers();
        if !node.has_kind("binary_expression binary_operator boolean_operator comparison_operator")
        {
            return None;
        }
        let [left, right] = node.children().collect::<Vec<_>>()[..] else { return None };
        let operator = node.get_field_text("operator operators");
        Some((left.strip_wrappers(), operator, right.strip_wrappers()))
    }

    /// Returns the operand of a logical negation.
    pub(crate) fn as_negation(self) -> Option<Self> {
        let node = self.strip_wrappers();
        let is_negation = node.kind() == "not_operator"
            || node.kind() == "unary_expression" && node.text().starts_with('!');
        node.children().next().filter(|_| is_negation).map(Node::strip_wrappers)
    }

    pub(crate) fn as_binding(self) -> Option<Binding<'a>> {
        const KINDS: &str = "assignment variable_declarator assignment_expression var_spec \
            short_var_declaration assignment_statement const_spec let_declaration const_item \
            static_item";
        if !self.has_kind(KINDS) {
            return None;
        }
        let target = self.get_field("left name pattern")?.strip_wrappers();
        Some(Binding { node: self, target, value: self.get_field("right value")?.strip_wrappers() })
    }

    /// Returns the statements of a block, or the node itself if it is not a block.
    pub(crate) fn list_statements(self) -> Vec<Self> {
        if !self.has_kind("block statement_block statement_list") {
            return vec![self];
        }
        let children: Vec<_> = self.children().collect();
        match children[..] {
            [list] if list.kind() == "statement_list" => list.children().collect(),
            _ => children,
        }
    }

    /// Returns the text between the quotes of a string literal, with its escapes as written.
    pub(crate) fn as_string(self) -> Option<&'a str> {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        if !self.has_kind(STRING_KINDS) || self.kind() == "string" && self.is_leaf() {
            return None;
        }
        let quoted = self.text()[self.text().find(QUOTES)?..].trim_end_matches('#');
        let quote = &quoted[..1];
        let is_triple = quoted.len() >= 6 && quoted.starts_with(&quote.repeat(3));
        let quote_length = if is_triple { 3 } else { 1 };
        quoted.get(quote_length..quoted.len().checked_sub(quote_length)?)
    }

    /// Returns the value of a string, number, boolean or null literal in a spelling that is equal
    /// for equal values.
    pub(crate) fn as_literal(self) -> Option<String> {
        if self.has_kind(NUMBER_KINDS) {
            let digits = self.text().replace('_', "");
            let digits = digits.split(['u', 'i', 'n']).next().unwrap_or_default();
            let is_negative = self.parent().is_some_and(|parent| {
                parent.text().strip_prefix('-').is_some_and(|operand| operand == self.text())
            });
            let number = digits.trim_suffix("f64").parse::<f64>();
            let number = number.map_or_else(|_| digits.to_owned(), |number| number.to_string());
            return Some(if is_negative { format!("-{number}") } else { number });
        }
        match self.kind() {
            "true" | "false" | "boolean_literal" => Some(self.text().to_ascii_lowercase()),
            "none" | "null" | "nil" | "undefined" => Some("null".to_owned()),
            _ if self.children().any(|child| child.has_kind(INTERPOLATION_KINDS)) => None,
            _ => self.as_string().map(str::to_owned),
        }
    }

    /// Returns the truth value of a literal.
    pub(crate) fn as_boolean(self) -> Option<bool> {
        let value = self.strip_wrappers().as_literal()?;
        Some(!matches!(value.as_str(), "false" | "null" | "0" | ""))
    }

    /// Returns whether the expression contains no name, and so has the same value in every program.
    pub(crate) fn is_constant(self) -> bool {
        !self.descendants().any(|node| node.is_name() || node.has_kind("regex this self"))
    }

    pub(crate) fn is_name(self) -> bool {
        self.kind().contains("identifier") && self.is_leaf()
    }

    /// Returns whether the identifier `name` occurs in this node.
    pub(crate) fn mentions_name(self, name: &str) -> bool {
        self.descendants().any(|node| node.is_name() && node.text() == name)
    }

    /// Returns the leaves, without the comments and separators that a formatter may change. A string
    /// literal is one leaf.
    pub(crate) fn list_tokens(self) -> Vec<Self> {
        let mut tokens: Vec<Self> = Vec::new();
        for node in self.all_descendants() {
            let is_token = node.is_leaf() || node.has_kind(STRING_KINDS);
            let is_layout = matches!(node.kind(), "comment" | "," | ";" | "\n");
            if is_token && !is_layout && !tokens.last().is_some_and(|last| last.contains(node)) {
                tokens.push(node);
            }
        }
        tokens
    }

    /// Returns the tokens as one string, which is independent of layout and quote style.
    pub(crate) fn format_tokens(self) -> String {
        self.list_tokens().into_iter().map(Node::format_token).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn format_token(self) -> String {
        self.as_string().map_or_else(|| self.text().to_owned(), |content| format!("\"{content}\""))
    }
}
