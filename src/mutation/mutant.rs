//! A mutant: one deliberate fault in a source file.

use std::ops::Range;

/// A replacement of one syntax node. Offsets are bytes of the file as it is in the checkout,
/// including a byte order mark and carriage returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mutant {
    /// The file's path, relative to the checkout's root.
    pub path: String,
    /// The bytes of one whole node. The ranges of two mutants are equal, nested or disjoint.
    pub range: Range<usize>,
    /// The line of the first byte that differs, starting at 1.
    pub line: u32,
    /// The text that replaces `range`.
    pub replacement: String,
    pub operator: Operator,
    pub node_kind: NodeKind,
    /// The innermost function that contains `range`, or `None` for code outside any function.
    pub function: Option<Function>,
}

/// The kind of fault, ordered by how much its survival says about the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operator {
    /// A function's body is replaced with a constant result, or with nothing.
    Body,
    /// A condition is negated or constant, or `and` and `or` are swapped.
    Condition,
    /// A comparison is negated.
    Comparison,
    /// An arithmetic operator is replaced.
    Arithmetic,
    /// A statement is removed.
    Statement,
    /// A comparison includes or excludes its boundary.
    Boundary,
    /// A literal has another value.
    Constant,
}

/// The grammatical role of both the replaced node and its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeKind {
    /// An expression in a position where any expression of its type is valid.
    Expression,
    /// One statement that declares nothing, with its semicolon.
    Statement,
    /// A function's block, with its braces.
    Block,
}

/// A function, method or closure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function {
    /// The name, qualified by the enclosing classes and functions.
    pub name: String,
    /// The first line, starting at 1.
    pub line: u32,
    /// The bytes of the signature and the body.
    pub range: Range<usize>,
    /// The bytes of the body: a block with its braces, or an expression.
    pub body: Range<usize>,
}

impl Mutant {
    /// Returns the bytes of `original`, the replaced text, and those of `self.replacement` that
    /// remain without their common prefix and suffix.
    pub(super) fn find_difference(&self, original: &str) -> (Range<usize>, Range<usize>) {
        fn measure_common(pairs: impl Iterator<Item = (char, char)>) -> usize {
            pairs.take_while(|(left, right)| left == right).map(|(it, _)| it.len_utf8()).sum()
        }
        let start = measure_common(original.chars().zip(self.replacement.chars()));
        let (old, new) = (&original[start..], &self.replacement[start..]);
        let suffix_length = measure_common(old.chars().rev().zip(new.chars().rev()));
        (start..original.len() - suffix_length, start..self.replacement.len() - suffix_length)
    }

    /// Returns `source`, the text of `self.path`, with the mutant applied.
    pub(crate) fn apply(&self, source: &str) -> String {
        self.apply_within(source, 0)
    }

    /// Returns `text`, the part of `self.path` that starts at `offset`, with the mutant applied.
    pub(crate) fn apply_within(&self, text: &str, offset: usize) -> String {
        let (start, end) = (self.range.start - offset, self.range.end - offset);
        [&text[..start], &self.replacement, &text[end..]].concat()
    }
}
