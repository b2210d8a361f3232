//! One version of a file, which is parsed when a rule first needs its tree.

use std::sync::OnceLock;

use super::input::ChangedFile;
use crate::model::generated::is_generated_file;
use crate::model::test_paths::is_runner_config;
use crate::syntax::Language;
use crate::syntax::expression::{INTERPOLATION_KINDS, STRING_KINDS};
use crate::syntax::inline_tests::is_test_attribute;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::{Node, SyntaxTree};
use crate::text::file_name;

/// The languages that the rules parse. JavaScript includes TypeScript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LanguageFamily {
    Python,
    JavaScript,
    Go,
    Rust,
}

impl LanguageFamily {
    pub(super) fn from_path(path: &str) -> Option<Self> {
        match Language::from_path(path)? {
            Language::Python => Some(Self::Python),
            Language::JavaScript | Language::TypeScript | Language::Tsx => Some(Self::JavaScript),
            Language::Go => Some(Self::Go),
            Language::Rust => Some(Self::Rust),
            Language::Bash | Language::Java => None,
        }
    }
}

pub(super) struct SourceFile<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub family: Option<LanguageFamily>,
    /// Whether the whole file is test code.
    pub is_test: bool,
    tree: OnceLock<Option<SyntaxTree<'a>>>,
}

impl<'a> SourceFile<'a> {
    pub(super) fn new(path: &'a str, text: &'a str, is_test: bool) -> Self {
        Self { path, text, family: LanguageFamily::from_path(path), is_test, tree: OnceLock::new() }
    }

    /// Returns the root node, or `None` if the language is not supported or the text is too large.
    pub(super) fn get_root(&self) -> Option<Node<'_>> {
        let language = self.family.and(Language::from_path(self.path))?;
        self.tree
            .get_or_init(|| SyntaxTree::parse(language, self.text))
            .as_ref()
            .map(SyntaxTree::root)
    }

    /// Returns whether the file is in a supported language, and is not a test, an example, a
    /// benchmark or a tool's configuration.
    pub(super) fn is_product_code(&self) -> bool {
        const DIRECTORIES: &str = "examples _examples benches benchmarks docs";
        let name = file_name(self.path);
        let is_config = self.family == Some(LanguageFamily::JavaScript)
            && (name.starts_with('.') || !self.path.contains("src/") && name.contains(".conf"));
        self.family.is_some()
            && !self.is_test
            && !is_config
            && !is_runner_config(self.path)
            && !is_one_of(name, "setup.py noxfile.py build.rs")
            && !has_directory(self.path, DIRECTORIES)
    }

    /// Returns whether the byte at `offset` is in a comment or a string, after its first byte.
    pub(super) fn is_quoted(&self, offset: usize) -> bool {
        let node = self.get_root().and_then(|root| root.find_at_offset(offset));
        let ancestors = node.into_iter().flat_map(Node::ancestors);
        ancestors.take_while(|node| !node.has_kind(INTERPOLATION_KINDS)).any(|node| {
            (node.has_kind(STRING_KINDS) || node.has_kind("comment regex jsx_text"))
                && node.bytes().start < offset
        })
    }

    /// Returns the 1-based number of the line that contains the byte at `offset`.
    pub(super) fn get_line_number(&self, offset: usize) -> u32 {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count() as u32 + 1
    }
}

/// Returns the attributes that precede the Rust item `node`, nearest first.
pub(super) fn list_attributes(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.previous_siblings().take_while(|sibling| sibling.kind() == "attribute_item")
}

/// Returns whether `node` is in a test-only Rust item, or in one of Vitest's in-source tests.
pub(super) fn is_in_inline_test(node: Node<'_>) -> bool {
    node.ancestors().any(is_inline_test)
}

/// Returns whether `node` is a test-only Rust item or file, or the block of Vitest's in-source tests.
pub(crate) fn is_inline_test(node: Node<'_>) -> bool {
    match node.kind() {
        "if_statement" => {
            node.get_field_text("condition") == "(import.meta.vitest)"
                && node.list_calls().any(|call| is_one_of(call.get_root(), "it test describe"))
        }
        "source_file" => (node.children())
            .take_while(|child| child.kind() == "inner_attribute_item")
            .any(|attribute| is_test_attribute(attribute.text())),
        kind => {
            kind.ends_with("_item")
                && list_attributes(node).any(|attribute| is_test_attribute(attribute.text()))
        }
    }
}

/// Returns whether a directory in `path` has one of the space-separated `names`.
pub(super) fn has_directory(path: &str, names: &str) -> bool {
    path.rsplit('/').skip(1).any(|directory| is_one_of(directory, names))
}

/// Returns whether `path` is test data or a copy of another project.
pub(super) fn is_fixture_or_vendored(path: &str) -> bool {
    const NAMES: &str = "fixtures fixture __fixtures__ testdata test-data test_data test-fixtures \
        test_fixtures __snapshots__ vendor vendored _vendor third_party third-party node_modules";
    has_directory(path, NAMES)
}

/// Both versions of a changed file. A version that does not exist has an empty text.
pub(super) struct FileVersions<'a> {
    pub change: &'a ChangedFile,
    pub old: SourceFile<'a>,
    pub new: SourceFile<'a>,
}

impl<'a> FileVersions<'a> {
    pub(super) fn new(change: &'a ChangedFile) -> Self {
        let build_source = |path, text: &'a Option<String>| {
            SourceFile::new(path, text.as_deref().unwrap_or_default(), change.is_test)
        };
        let old = build_source(change.get_base_path(), &change.old_text);
        Self { change, old, new: build_source(&change.path, &change.new_text) }
    }

    /// Returns whether the project's authors write the file. Adding a generator's header to an
    /// existing file does not exempt it.
    pub(super) fn is_authored(&self) -> bool {
        let is_generated =
            |file: &SourceFile<'_>| is_generated_file(file.path, file.text.as_bytes());
        let was_authored = self.change.old_text.is_some() && !is_generated(&self.old);
        !is_fixture_or_vendored(self.new.path) && (was_authored || !is_generated(&self.new))
    }
}

/// Returns whether `file` is product code that the project's authors write.
pub(crate) fn is_authored_product_code(file: &ChangedFile) -> bool {
    let versions = FileVersions::new(file);
    versions.new.is_product_code() && versions.is_authored()
}
