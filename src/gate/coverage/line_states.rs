//! The coverage of each changed line of a tree, for display.
//!
//! A receipt lists only the uncovered lines. The covered ones are cached where the gate ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::coverage::{LinesByPath, parse_line_ranges};
use crate::error::Result;
use crate::files;
use crate::model::ids::TreeId;
use crate::model::record::{Body, filter_effective};
use crate::project::Project;

/// The maximum number of lines that are read from one range of a receipt.
const MAX_RANGE_LINES: usize = 100_000;

/// Whether the tests ran all of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineCoverage {
    Covered,
    Uncovered,
}

/// The coverage of each measured line, by path and line number.
pub(crate) type CoverageByPath = BTreeMap<String, BTreeMap<u32, LineCoverage>>;

fn get_cache_path(project: &Project) -> PathBuf {
    project.repo.worktree_file_path("covered-lines")
}

/// Caches `covered_lines` as those of `tree`.
pub(super) fn cache_covered_lines(project: &Project, tree: TreeId, covered_lines: &LinesByPath) {
    files::write_cache(&get_cache_path(project), &(tree.to_string(), covered_lines));
}

/// Returns what this clone knows of the coverage of `tree`.
pub(crate) fn load_line_coverage(project: &Project, tree: TreeId) -> Result<CoverageByPath> {
    let (cached_tree, covered_lines): (String, LinesByPath) =
        files::read_cache(&get_cache_path(project));
    let mut coverage = CoverageByPath::new();
    let mut mark_lines = |path: &str, lines: &mut dyn Iterator<Item = u32>, state| {
        coverage.entry(path.into()).or_default().extend(lines.map(|line| (line, state)));
    };
    for (path, lines) in covered_lines.into_iter().filter(|_| cached_tree == tree.to_string()) {
        mark_lines(&path, &mut lines.into_iter(), LineCoverage::Covered);
    }
    for record in filter_effective(&project.store.read_note(tree)?) {
        if let Body::Receipt(receipt) = record.body()
            && receipt.gate == "coverage"
        {
            for (path, lines) in receipt.locations.iter().filter_map(|it| it.rsplit_once(':')) {
                let ranges = parse_line_ranges(lines).into_iter();
                mark_lines(
                    path,
                    &mut ranges.flat_map(|it| it.take(MAX_RANGE_LINES)),
                    LineCoverage::Uncovered,
                );
            }
        }
    }
    Ok(coverage)
}
