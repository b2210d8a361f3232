//! The source context of a location: the lines of the diff around it.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use crate::gate::source_files::read_source;
use crate::git::{Repo, compute_hunks};
use crate::model::finding::Finding;
use crate::model::ids::{Change, TreeId};
use crate::secrets;

/// The number of lines of context on each side of a location.
const CONTEXT_LINES: usize = 1;
/// How far below a finding's line its edit is searched. The line may be a function's first.
const MAX_EDIT_DISTANCE: usize = 15;
/// The maximum number of lines of that edit.
const MAX_EDIT_LINES: usize = 12;

/// A line of a file's diff. An added line has no `old_number`, and a removed one no `new_number`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SourceLine {
    pub old_number: Option<u32>,
    pub new_number: Option<u32>,
    /// The line, with credentials redacted.
    pub text: String,
    /// Whether the line is at the location, or is part of the edit that a finding is about.
    pub is_marked: bool,
}

impl SourceLine {
    pub(crate) fn is_changed(&self) -> bool {
        self.old_number.is_none() || self.new_number.is_none()
    }
}

/// Reads excerpts of one change, and diffs each file once.
pub(super) struct ExcerptReader<'r> {
    repo: &'r Repo,
    change: Change,
    lines_by_path: HashMap<String, Vec<SourceLine>>,
}

impl<'r> ExcerptReader<'r> {
    pub(super) fn new(repo: &'r Repo, change: Change) -> Self {
        Self { repo, change, lines_by_path: HashMap::new() }
    }

    /// Returns the lines in `ranges` of the new version of `path`, with context.
    pub(super) fn read_ranges(
        &mut self,
        path: &str,
        ranges: &[RangeInclusive<u32>],
    ) -> Vec<SourceLine> {
        let lines =
            Vec::from_iter(self.load_lines(path).iter().filter(|it| it.new_number.is_some()));
        let indexes = ranges.iter().flat_map(|range| {
            (*range.start() as usize).saturating_sub(1)..lines.len().min(*range.end() as usize)
        });
        select_lines(&lines, &indexes.collect())
    }

    /// Returns the context of `finding`, which is empty if it has no line.
    pub(super) fn read_finding(&mut self, finding: &Finding) -> Vec<SourceLine> {
        if finding.line.is_none() {
            return Vec::new();
        }
        let lines = self.load_lines(&finding.path);
        let indexes = match find_finding_index(lines, finding) {
            Some(index) if !finding.is_recorded() => list_edit_indexes(lines, index),
            index => index.into_iter().collect(),
        };
        select_lines(&Vec::from_iter(lines), &indexes)
    }

    fn load_lines(&mut self, path: &str) -> &[SourceLine] {
        let (repo, change) = (self.repo, self.change);
        let read_redacted =
            |tree| read_text(repo, tree, path).map_or_default(|it| redact_credentials(&it));
        self.lines_by_path.entry(path.to_owned()).or_insert_with(|| {
            let [old, new] = [change.base, change.tree].map(read_redacted);
            merge_versions(&old, &new)
        })
    }
}

/// Returns the text of `path` in `tree`, unless it is absent, binary, oversized or not in this clone.
pub(crate) fn read_text(repo: &Repo, tree: TreeId, path: &str) -> Option<String> {
    read_source(repo, path, repo.find_entry(tree, path).ok()?).ok()?
}

/// Replaces each credential in `source`, and preserves the line numbers.
pub(crate) fn redact_credentials(source: &str) -> String {
    secrets::list_credentials(source).iter().fold(source.to_owned(), |text, (_, value)| {
        text.replace(value, &format!("[redacted]{}", "\n".repeat(value.matches('\n').count())))
    })
}

/// Returns the diff from `old` to `new` with unlimited context.
pub(crate) fn merge_versions(old: &str, new: &str) -> Vec<SourceLine> {
    let (mut old_lines, mut new_lines) = ((1..).zip(old.lines()), (1..).zip(new.lines()));
    let build_line = |old: Option<(u32, &str)>, new: Option<(u32, &str)>| SourceLine {
        old_number: old.map(|(number, _)| number),
        new_number: new.map(|(number, _)| number),
        text: new.or(old).map_or_default(|(_, text)| text.to_owned()),
        is_marked: false,
    };
    let (mut lines, mut old_index) = (Vec::new(), 0);
    for hunk in compute_hunks(old.as_bytes(), new.as_bytes()) {
        let (removed, added) = (hunk.old, hunk.new);
        lines.extend(
            (old_index..removed.start).map(|_| build_line(old_lines.next(), new_lines.next())),
        );
        old_index = removed.end;
        lines.extend(removed.map(|_| build_line(old_lines.next(), None)));
        lines.extend(added.map(|_| build_line(None, new_lines.next())));
    }
    lines.extend(old_lines.zip(new_lines).map(|(old, new)| build_line(Some(old), Some(new))));
    lines
}

/// Returns the index in `lines` of the line of `finding`.
pub(crate) fn find_finding_index(lines: &[SourceLine], finding: &Finding) -> Option<usize> {
    let number = Some(finding.line?);
    let new_index = lines.iter().position(|line| line.new_number == number);
    // A gate's finding about deleted code has that code's line in the base.
    let is_removed = |line: &SourceLine| (line.old_number, line.new_number) == (number, None);
    let is_about_new_code = finding.is_recorded() || finding.source == "mutation";
    let removed_index = lines.iter().position(is_removed).filter(|_| !is_about_new_code);
    new_index.filter(|index| lines[*index].is_changed()).or(removed_index).or(new_index)
}

/// Returns `index`, and the indexes in `lines` of the edit that belongs to that line.
fn list_edit_indexes(lines: &[SourceLine], index: usize) -> BTreeSet<usize> {
    let is_changed = |index: &usize| lines[*index].is_changed();
    let edit = if lines[index].old_number.is_none() {
        // The lines that it replaced, unless they are far above.
        let above = (index.saturating_sub(MAX_EDIT_LINES / 2)..index).rev().take_while(is_changed);
        Vec::from_iter(above.filter(|index| lines[*index].new_number.is_none()))
    } else {
        let start = (index..lines.len()).take(MAX_EDIT_DISTANCE).find(is_changed);
        let below = (start.unwrap_or(lines.len())..lines.len()).take_while(is_changed);
        below.take(MAX_EDIT_LINES).collect()
    };
    edit.into_iter().chain([index]).collect()
}

/// Returns the `lines` at `marked_indexes`, with context.
fn select_lines(lines: &[&SourceLine], marked_indexes: &BTreeSet<usize>) -> Vec<SourceLine> {
    let add_context = |index: &usize| index.saturating_sub(CONTEXT_LINES)..=index + CONTEXT_LINES;
    let indexes: BTreeSet<_> = marked_indexes.iter().flat_map(add_context).collect();
    let copy_line = |index: usize| {
        let line: &SourceLine = lines.get(index).copied()?;
        Some(SourceLine { is_marked: marked_indexes.contains(&index), ..line.clone() })
    };
    indexes.into_iter().filter_map(copy_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finding_is_located_in_the_version_that_has_its_code() {
        let old = "test a\n  one\ntest b\n  setup\n  strict\ntest c\n  three\n";
        for (new, number, expected) in [
            ("test b\n  setup\n  strict\ntest c\n  three\n", 1, &["test a", "  one"][..]),
            (&old.replace("strict", "weak"), 3, &["test b", "  strict", "  weak"]),
            (&old.replace("strict", "weak"), 5, &["  strict", "  weak"]),
            (old, 2, &["  one"]),
            (old, 99, &[]),
        ] {
            let lines = merge_versions(old, new);
            let index =
                find_finding_index(&lines, &Finding { line: Some(number), ..Finding::default() });
            let marked = index
                .into_iter()
                .flat_map(|index| list_edit_indexes(&lines, index))
                .map(|it| &lines[it].text);
            assert_eq!(Vec::from_iter(marked), expected);
        }
    }
}
