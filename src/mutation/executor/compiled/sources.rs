//! Instruments the mutated files, and traces compiler errors to the mutants that cause them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::activation::{build_runtime, write_file};
use super::toolchain::{Location, Span, Toolchain};
use crate::error::{Context, Result};
use crate::mutation::executor::interface::Reach;
use crate::mutation::executor::schemata::{Schemata, Switch, insert_switches};
use crate::mutation::mutant::{Mutant, Operator};
use crate::syntax::tree::SyntaxTree;

/// The index under which a file's imports are inserted, which is that of no mutant.
const IMPORTS_INDEX: usize = usize::MAX;

/// The files that have mutants.
pub(super) struct Sources<'a> {
    mutants: &'a [Mutant],
    /// The files by canonical path.
    files: BTreeMap<PathBuf, SourceFile>,
    /// The mutants that are not judged by the compiled tests, each with the reason.
    pub excluded: BTreeMap<usize, Reach>,
}

struct SourceFile {
    source: String,
    switches: Vec<Switch>,
    runtime: String,
    /// The most recently written version, without the runtime.
    schemata: Schemata,
}

impl<'a> Sources<'a> {
    /// Reads the files of `mutants` below `root`. `directory` is that of the setting file.
    pub(super) fn load(
        toolchain: &dyn Toolchain,
        root: &Path,
        mutants: &'a [Mutant],
        directory: &Path,
    ) -> Result<Self> {
        let (mut files, mut excluded) = (BTreeMap::new(), BTreeMap::new());
        let paths: BTreeSet<_> = mutants.iter().map(|mutant| &mutant.path).collect();
        for (file_id, path) in paths.into_iter().enumerate() {
            let action = format!("read {path}");
            let source = fs::read_to_string(root.join(path)).context(&action)?;
            let tree = SyntaxTree::parse(toolchain.get_language(), &source);
            let mut switches = Vec::new();
            for (index, mutant) in mutants.iter().enumerate().filter(|(_, it)| it.path == *path) {
                let first_node =
                    tree.as_ref().and_then(|it| it.root().find_at_offset(mutant.range.start));
                let node =
                    first_node.and_then(|it| it.ancestors().find(|it| it.bytes() == mutant.range));
                match node.and_then(|node| toolchain.build_switches(node, mutant, index, file_id)) {
                    Some(new_switches) => switches.extend(new_switches),
                    None => drop(excluded.insert(index, Reach::Unsupported)),
                }
            }
            let imports = tree.and_then(|tree| toolchain.build_imports(tree.root()));
            switches.extend(imports.map(|(offset, text)| Switch {
                mutant: IMPORTS_INDEX,
                range: offset..offset,
                prefix: text.into(),
                suffix: String::new(),
            }));
            let template = toolchain.get_runtime_template();
            let runtime = build_runtime(template, file_id, mutants.len(), directory);
            let file = SourceFile { source, switches, runtime, schemata: Schemata::default() };
            files.insert(dunce::canonicalize(root.join(path)).context(&action)?, file);
        }
        Ok(Self { mutants, files, excluded })
    }

    /// Writes each file whose set of included mutants changed. A file without any is restored.
    pub(super) fn write_files(&mut self) -> Result<()> {
        for (path, file) in &mut self.files {
            file.switches.retain(|switch| !self.excluded.contains_key(&switch.mutant));
            if file.switches.iter().all(|switch| switch.mutant == IMPORTS_INDEX) {
                (file.switches, file.runtime) = Default::default();
            }
            let schemata = insert_switches(&file.source, &file.switches);
            if schemata.text != file.schemata.text {
                write_file(path, &[schemata.text.as_str(), &file.runtime].concat())?;
                file.schemata = schemata;
            }
        }
        Ok(())
    }

    /// Excludes the mutant whose code contains `location`. Returns whether there is one.
    pub(super) fn exclude_invalid_mutant(&mut self, location: &Location) -> bool {
        let mutant = self.resolve_location(location).and_then(|(file, bytes)| {
            file.iter_insertions()
                .find(|(range, _)| range.start <= bytes.start && bytes.end <= range.end)
        });
        let mutant = mutant.map(|(_, mutant)| *mutant);
        self.excluded.extend(mutant.map(|mutant| (mutant, Reach::BuildError)));
        mutant.is_some()
    }

    /// Excludes the mutants that may cause `errors`, each of which is a list of locations.
    pub(super) fn exclude_erroneous_mutants(&mut self, errors: &[Vec<Location>]) {
        let count_before = self.excluded.len();
        let mut untraced = Vec::new();
        for locations in errors {
            if !locations.iter().any(|location| self.exclude_invalid_mutant(location)) {
                untraced.extend(locations.iter().take(1));
            }
        }
        // The other errors may be consequences of the traced ones.
        if self.excluded.len() == count_before {
            // The switch may be invalid where the mutant alone is valid.
            for mutant in Vec::from_iter(untraced.iter().flat_map(|it| self.list_suspects(it))) {
                self.excluded.insert(mutant, Reach::Unsupported);
            }
        }
    }

    /// Returns the mutants of the smallest scope around `location` that has any: the location
    /// itself, the statements and expressions of its function, or its file.
    fn list_suspects(&self, location: &Location) -> Vec<usize> {
        let Some((file, bytes)) = self.resolve_location(location) else { return Vec::new() };
        let offset = file.schemata.to_source_offset(bytes.start);
        let is_in_function = |mutant: &Mutant| {
            mutant.operator != Operator::Body
                && mutant.function.as_ref().is_some_and(|function| function.range.contains(&offset))
        };
        let get_scope = |(range, mutant): &(Range<usize>, usize)| match &self.mutants[*mutant] {
            _ if range.start < bytes.end && bytes.start < range.end => 0,
            mutant if is_in_function(mutant) => 1,
            _ => 2,
        };
        let smallest_scope = file.iter_insertions().map(get_scope).min();
        let insertions = file.iter_insertions().filter(|it| Some(get_scope(it)) == smallest_scope);
        insertions.map(|(_, mutant)| *mutant).collect()
    }

    fn resolve_location(&self, location: &Location) -> Option<(&SourceFile, Range<usize>)> {
        let file = self.files.get(&location.path)?;
        let bytes = match &location.span {
            Span::Bytes(bytes) => bytes.clone(),
            Span::Line(line) => {
                let text = &file.schemata.text;
                text.substr_range(text.lines().nth(line.checked_sub(1)?)?)?.into()
            }
        };
        Some((file, bytes))
    }
}

impl SourceFile {
    fn iter_insertions(&self) -> impl Iterator<Item = &(Range<usize>, usize)> {
        self.schemata.insertions.iter().filter(|(_, mutant)| *mutant != IMPORTS_INDEX)
    }
}
