//! Operators on the integers of Go and Rust, which are spelled alike in both.

use super::binary::replace_part;
use super::table::Edit;
use crate::mutation::mutant::{NodeKind, Operator};
use crate::syntax::tree::Node;

/// Each operator with a replacement of the same precedence.
const REPLACEMENTS: &[(&str, &str)] = &[
    ("<<", ">>"),
    (">>", "<<"),
    ("+=", "-="),
    ("-=", "+="),
    ("*=", "/="),
    ("/=", "*="),
    ("%=", "/="),
    ("<<=", ">>="),
    (">>=", "<<="),
    ("&=", "|="),
    ("|=", "&="),
    ("^=", "|="),
];

/// Returns the edit of `node`, of `node_kind`, if it is a bitwise operation or a compound assignment.
pub(super) fn replace_integer_operator(node: Node<'_>, node_kind: NodeKind) -> Option<Edit> {
    let token = node.get_field("operator")?;
    let (left, right) = (node.get_field_text("left"), node.get_field_text("right"));
    let replacement = match token.text() {
        "&" => format!("(({left}) | ({right}))"),
        "|" | "^" => format!("(({left}) & ({right}))"),
        text => replace_part(node, token, REPLACEMENTS.iter().find(|row| row.0 == text)?.1),
    };
    Some(Edit { operator: Operator::Arithmetic, node_kind, replacement })
}

/// Returns the edit that adds 1 to the numeric `literal`, keeping its radix and its type suffix.
pub(super) fn increment_number(literal: &str) -> Option<Edit> {
    let text = literal.replace('_', "");
    let (prefix, radix) = match text.get(..2) {
        Some(prefix @ ("0x" | "0X")) => (prefix, 16),
        Some(prefix @ ("0b" | "0B")) => (prefix, 2),
        // An octal number is a file mode.
        Some(prefix) if prefix.starts_with('0') && !prefix.ends_with(['.', 'u', 'i', 'f']) => {
            return None;
        }
        _ => ("", 10),
    };
    let text = &text[prefix.len()..];
    let is_suffix = |it: char| matches!(it, 'u' | 'i') || it == 'f' && radix == 10;
    let (digits, suffix) = text.split_at(text.find(is_suffix).unwrap_or(text.len()));
    let digits = match (u128::from_str_radix(digits, radix).map(|it| it.checked_add(1)), radix) {
        // One more than a mask of all bits is often out of the type's range.
        (Ok(Some(256 | 0x1_0000 | 0x1_0000_0000)), _) => "0".to_owned(),
        (Ok(value), 16) => format!("{:x}", value?),
        (Ok(value), 2) => format!("{:b}", value?),
        (Ok(value), _) => value?.to_string(),
        (Err(_), _) => format!("{:?}", digits.parse::<f64>().ok()? + 1.0),
    };
    Some(Edit::replace_expression(Operator::Constant, format!("{prefix}{digits}{suffix}")))
}
