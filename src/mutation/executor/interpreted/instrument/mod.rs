//! Rewrites the mutated files so that each contains all of its mutants, behind a run-time switch.
//!
//! A call of the switch is a probe. The probes below the number of mutants are the mutants, and each
//! further one marks the loading of a file. The files name the switch by its absolute path, so it
//! works in every process that loads them, whatever its environment.

mod javascript;
mod python;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::error::{Context, Result};
use crate::mutation::mutant::{Mutant, NodeKind};
use crate::syntax::tree::{Node, SyntaxTree};
use crate::syntax::{Language, parse_source};

/// A mutant with its index and the node that it replaces.
type Site<'a> = (usize, &'a Mutant, Node<'a>);

pub(super) struct InstrumentedFile {
    /// The path, relative to the checkout's root.
    pub path: String,
    pub source: String,
    pub instrumented_source: String,
    /// The probe that the file executes when it is loaded.
    pub probe: usize,
    /// The indices of the mutants that can be activated.
    pub mutants: Vec<usize>,
}

/// Instruments the files of `mutants` in memory, for the switch in the directory `channel_path`.
pub(super) fn instrument_files(
    root: &Path,
    mutants: &[Mutant],
    channel_path: &Path,
) -> Result<Vec<InstrumentedFile>> {
    let mut mutants_by_path = BTreeMap::<_, Vec<_>>::new();
    for (index, mutant) in mutants.iter().enumerate() {
        mutants_by_path.entry(&mutant.path).or_default().push((index, mutant));
    }
    let mut instrumented_files = Vec::new();
    for (probe, (path, file_mutants)) in (mutants.len()..).zip(mutants_by_path) {
        let source = fs::read_to_string(root.join(path)).context(format_args!("read {path}"))?;
        let language = Language::from_path(path).or_else(|| Language::from_shebang(&source));
        let (instrumented_source, mutants) = language
            .and_then(|language| {
                instrument_source(language, &source, &file_mutants, probe, channel_path)
            })
            .unwrap_or_else(|| (source.clone(), Vec::new()));
        let path = path.clone();
        instrumented_files.push(InstrumentedFile {
            path,
            source,
            instrumented_source,
            probe,
            mutants,
        });
    }
    Ok(instrumented_files)
}

/// Returns the instrumented `source`, and the indices of those `mutants` that it contains.
fn instrument_source(
    language: Language,
    source: &str,
    mutants: &[(usize, &Mutant)],
    probe: usize,
    channel_path: &Path,
) -> Option<(String, Vec<usize>)> {
    let tree = SyntaxTree::parse(language, source)?;
    let find_site = |&(index, mutant)| Some((index, mutant, find_node(tree.root(), mutant)?));
    let mut sites: Vec<_> = mutants.iter().filter_map(find_site).collect();
    // Of switches with equal ranges, the first is the outermost.
    sites.sort_by_key(|(_, mutant, _)| match mutant.node_kind {
        NodeKind::Block => 0,
        NodeKind::Statement => 1,
        NodeKind::Expression => 2,
    });
    let (text, indices) = match language {
        Language::Python => {
            python::instrument_module(tree.root(), source, &sites, probe, channel_path)
        }
        _ => javascript::instrument_module(language, source, &sites, probe, channel_path),
    };
    let has_error =
        |text| parse_source(language, text).is_none_or(|tree| tree.root_node().has_error());
    (!has_error(&text) || has_error(source)).then_some((text, indices))
}

/// Returns the node that `mutant` replaces. A Python block, its only statement, and that statement's
/// expression all have the same range.
fn find_node<'a>(root: Node<'a>, mutant: &Mutant) -> Option<Node<'a>> {
    root.find_at_offset(mutant.range.start)?.ancestors().find(|node| {
        node.bytes() == mutant.range
            && match mutant.node_kind {
                NodeKind::Expression => true,
                NodeKind::Statement => node.kind().ends_with("statement"),
                NodeKind::Block => node.kind().ends_with("block"),
            }
    })
}
