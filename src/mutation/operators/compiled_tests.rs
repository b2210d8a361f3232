//! Tests of the operators of Go and Rust.

use super::find_operator_table;
use crate::syntax::Language;
use crate::syntax::tree::SyntaxTree;

/// Asserts that the edits of the function body `body` are `expected`, and are valid syntax.
#[track_caller]
fn assert_edits(language: Language, body: &str, expected: &[&str]) {
    let header = if language == Language::Go { "package a\nfunc f()" } else { "fn f()" };
    let source = format!("{header} {{ {body} }}\n");
    let table = find_operator_table(language).unwrap();
    let tree = SyntaxTree::parse(language, &source).unwrap();
    let mut replacements = Vec::new();
    for node in tree.root().descendants().filter(|it| !it.ancestors().any(table.is_excluded)) {
        for edit in (table.list_edits)(node) {
            let mut mutated = source.clone();
            mutated.replace_range(node.bytes(), &edit.replacement);
            let mutated_tree = crate::syntax::parse_source(language, &mutated).unwrap();
            assert!(!mutated_tree.root_node().has_error(), "{mutated}");
            replacements.push(edit.replacement);
        }
    }
    assert_eq!(replacements, expected, "{body}");
}

fn list_bodies(language: Language, source: &str) -> Vec<String> {
    let tree = SyntaxTree::parse(language, source).unwrap();
    (find_operator_table(language).unwrap().list_bodies)(tree.root().children().last().unwrap())
}

#[test]
fn rust_edits_cover_each_operator_and_omit_what_cannot_compile() {
    for (body, expected) in [
        ("if a < b { g(); }", &["a <= b", "a >= b", "true", "false", "{}"][..]),
        ("while !a {}", &["false"]),
        ("a += 0x0f_u8;", &["{}", "a -= 0x0f_u8", "0x10u8"]),
        ("(255, 0.5f32, 0o644, true, -a, a & b)", &["0", "1.5f32", "false", "a", "((a) | (b))"]),
        ("a as u8 <= b", &["a as u8 > b"]),
        ("match a { 1 | 2 if b => \"c\", _ => g(\"message\") }", &["true", "false", "\"\""]),
        ("if let Some(1) = a.0 { [b; 4] }", &[]),
        ("let a; a = b; assert!(a > 1); panic!(\"{}\", 1); drop(a);", &[]),
        ("const A: [u8; 1] = [1 + 2]; g::<3>(Vec::with_capacity(8))", &[]),
    ] {
        assert_edits(Language::Rust, body, expected);
    }
}

#[test]
fn go_edits_cover_each_operator_and_omit_what_cannot_compile() {
    for (body, expected) in [
        ("if a < b { g() }", &["a <= b", "a >= b", "{}"][..]),
        ("if a, ok := m[k]; !ok { a++ }", &["ok", "{}"]),
        ("if a && b {}", &["a || b", "!(a && b)"]),
        ("for i := 0; ok; i++ { a <<= b }", &["1", "a >>= b", "{}"]),
        ("a := \"b\"; return g(\"message\"), 0644, 1e3", &["\"\"", "1001.0"]),
        ("switch a { case 1: }; switch { case a == b: }", &["a != b"]),
        ("const a = 1; var b [2]int; _ = make([]T, n, 3); _ = T{4: c}; panic(a)", &[]),
    ] {
        assert_edits(Language::Go, body, expected);
    }
}

#[test]
fn bodies_have_the_return_type() {
    for (return_type, expected) in [
        ("()", &["{}"][..]),
        ("io::Result<Option<u8>>", &["{ Ok(None) }", "{ Ok(Some(1)) }"]),
        ("fmt::Result", &["{ Ok(()) }"]),
        ("(bool, &'a str)", &["{ (false, \"\") }", "{ (true, \"mutant\") }"]),
        ("Cow<'a, str>", &["{ \"\".into() }", "{ \"mutant\".into() }"]),
        ("Vec<Self>", &["{ Vec::new() }", "{ [Default::default()].into() }"]),
        ("&mut T", &[]),
        ("!", &[]),
    ] {
        assert_eq!(list_bodies(Language::Rust, &format!("fn f() -> {return_type} {{}}")), expected);
    }
    for (result, expected) in [
        ("", &["{}"][..]),
        ("error", &["{ return nil }"]),
        ("(a, b int, err error)", &["{ return 0, 0, nil }", "{ return 1, 1, nil }"]),
        ("(T, []byte)", &["{ return *new(T), nil }", "{ return *new(T), make([]byte, 1) }"]),
    ] {
        assert_eq!(
            list_bodies(Language::Go, &format!("package a\nfunc f() {result} {{}}")),
            expected
        );
    }
}
