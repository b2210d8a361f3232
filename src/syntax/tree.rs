//! A syntax tree in one array, so that a node's parent and descendants are found in constant time.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use super::shell::is_one_of;
use super::{Language, parse_source};

/// The nodes of one source text, in preorder.
pub(crate) struct SyntaxTree<'a> {
    source: &'a str,
    nodes: Vec<NodeData>,
}

struct NodeData {
    kind: &'static str,
    field: &'static str,
    is_named: bool,
    bytes: Range<usize>,
    lines: RangeInclusive<u32>,
    parent: Option<usize>,
    /// The index after the node's last descendant.
    end: usize,
}

/// The names of a grammar's node kinds and fields, indexed by their ids.
struct GrammarNames {
    kinds: Vec<String>,
    fields: Vec<String>,
}

fn get_grammar_names(language: Language, tree: &tree_sitter::Tree) -> &'static GrammarNames {
    static NAMES: [OnceLock<GrammarNames>; 8] = [const { OnceLock::new() }; 8];
    NAMES[language as usize].get_or_init(|| {
        let grammar = tree.language();
        let get_kind = |id| grammar.node_kind_for_id(id).unwrap_or_default().to_owned();
        let get_field = |id| grammar.field_name_for_id(id).unwrap_or_default().to_owned();
        GrammarNames {
            kinds: (0..grammar.node_kind_count() as u16).map(get_kind).collect(),
            fields: (0..=grammar.field_count() as u16).map(get_field).collect(),
        }
    })
}

impl<'a> SyntaxTree<'a> {
    /// Parses `source`, or returns `None` if it is too large.
    pub(crate) fn parse(language: Language, source: &'a str) -> Option<Self> {
        let tree = match language {
            Language::Rust => parse_source(language, &convert_assertions_to_calls(source)),
            _ => parse_source(language, source),
        }?;
        let names = get_grammar_names(language, &tree);
        let get_name = |names: &'static [String], id: u16| names.get(usize::from(id));
        let (mut nodes, mut cursor, mut parent) = (Vec::<NodeData>::new(), tree.walk(), None);
        loop {
            let (node, index) = (cursor.node(), nodes.len());
            let kind = get_name(&names.kinds, node.kind_id()).map_or("ERROR", String::as_str);
            let is_comment = kind.ends_with("comment");
            let field = cursor.field_id().and_then(|id| get_name(&names.fields, id.get()));
            nodes.push(NodeData {
                kind: if is_comment { "comment" } else { kind },
                field: field.map_or("", String::as_str),
                is_named: node.is_named() && !is_comment,
                bytes: node.byte_range(),
                lines: node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1,
                parent,
                end: index + 1,
            });
            if !is_comment && cursor.goto_first_child() {
                parent = Some(index);
                continue;
            }
            while !cursor.goto_next_sibling() {
                let Some(index) = parent.filter(|_| cursor.goto_parent()) else {
                    return Some(Self { source, nodes });
                };
                nodes[index].end = nodes.len();
                parent = nodes[index].parent;
            }
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }
}

/// Replaces the `!` of each `assert!`, `assert_eq!` and `assert_ne!` with `_`, which keeps all
/// offsets. The grammar parses the arguments of a call, and not those of a macro.
fn convert_assertions_to_calls(source: &str) -> String {
    let source = source.replace("assert!(", "assert_(");
    source.replace("assert_eq!(", "assert_eq_(").replace("assert_ne!(", "assert_ne_(")
}

/// One node of a [`SyntaxTree`]. Methods that return several nodes omit punctuation and comments,
/// unless they say otherwise.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a SyntaxTree<'a>,
    index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn data(self) -> &'a NodeData {
        &self.tree.nodes[self.index]
    }

    fn with_index(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub(crate) fn kind(self) -> &'static str {
        self.data().kind
    }

    /// Returns whether the node's kind is one of the space-separated `kinds`.
    pub(crate) fn has_kind(self, kinds: &str) -> bool {
        kinds.contains(self.kind()) && is_one_of(self.kind(), kinds)
    }

    /// Returns the name of the parent's field that contains the node, or an empty string.
    pub(crate) fn field_name(self) -> &'static str {
        self.data().field
    }

    pub(crate) fn text(self) -> &'a str {
        self.tree.source.get(self.bytes()).unwrap_or_default()
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        self.data().bytes.clone()
    }

    pub(crate) fn lines(self) -> RangeInclusive<u32> {
        self.data().lines.clone()
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.data().end == self.index + 1
    }

    /// Returns whether `other` is this node or one of its descendants.
    pub(crate) fn contains(self, other: Self) -> bool {
        (self.index..self.data().end).contains(&other.index)
    }

    /// Returns whether this node ends before `other` starts.
    pub(crate) fn precedes(self, other: Self) -> bool {
        self.data().end <= other.index
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.data().parent.map(|index| self.with_index(index))
    }

    /// Returns the node and its ancestors, innermost first.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// Returns the children, including punctuation and comments.
    pub(crate) fn all_children(self) -> impl Iterator<Item = Self> {
        let get_child = move |index| (index < self.data().end).then(|| self.with_index(index));
        std::iter::successors(get_child(self.index + 1), move |child| get_child(child.data().end))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.all_children().filter(|child| child.data().is_named)
    }

    /// Returns the node and its descendants in preorder, including punctuation and comments.
    pub(crate) fn all_descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.data().end).map(move |index| self.with_index(index))
    }

    /// Returns the node and its descendants in preorder.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        self.all_descendants().filter(|node| node.data().is_named)
    }

    /// Returns the earlier siblings, nearest first.
    pub(crate) fn previous_siblings(self) -> impl Iterator<Item = Self> {
        let get_previous = |node: &Self| {
            let previous = node.with_index(node.index.checked_sub(1)?);
            let mut ancestors = previous.ancestors().take_while(|a| Some(*a) != node.parent());
            ancestors.find(|ancestor| ancestor.parent() == node.parent())
        };
        std::iter::successors(get_previous(&self), get_previous).filter(|node| node.data().is_named)
    }

    /// Returns the first child in one of the space-separated fields `names`.
    pub(crate) fn get_field(self, names: &str) -> Option<Self> {
        self.all_children().find(|child| is_one_of(child.field_name(), names))
    }

    /// Returns the text of [`Self::get_field`], or an empty string.
    pub(crate) fn get_field_text(self, names: &str) -> &'a str {
        self.get_field(names).map_or("", Self::text)
    }

    /// Returns the innermost node of the tree that contains the byte at `offset`.
    pub(crate) fn find_at_offset(self, offset: usize) -> Option<Self> {
        let count = self.tree.nodes.partition_point(|node| node.bytes.start <= offset);
        self.with_index(count.checked_sub(1)?).ancestors().find(|node| offset < node.bytes().end)
    }
}
