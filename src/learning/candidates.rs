//! Scoring and filtering the rows of several indexes as one collection.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;

use super::LearningEntry;
use super::query::Query;
use crate::error::Result;
use crate::model::globs::Globs;
use crate::model::language::Languages;
use crate::model::rank::{self, Corpus};
use crate::store::index::{EntryStatus, Facet, Index, Row};

/// An index row that may be returned by a query.
pub(crate) struct Candidate<'i> {
    pub score: f32,
    /// The position of its index in the list of indexes.
    pub index_position: usize,
    /// Its row number in that index.
    pub row_number: usize,
    pub row: &'i Row,
}

impl Candidate<'_> {
    /// Orders by descending score, then newest first. The ids only make the order deterministic.
    pub(crate) fn compare_rank(&self, other: &Self) -> Ordering {
        let tie_breaker = |candidate: &Self| {
            (Reverse(candidate.row.learned_at), candidate.row.id, candidate.row.content_id)
        };
        other.score.total_cmp(&self.score).then_with(|| tie_breaker(self).cmp(&tie_breaker(other)))
    }

    pub(crate) fn load_entry(&self, indexes: &[Index]) -> Result<LearningEntry> {
        let index = &indexes[self.index_position];
        Ok(LearningEntry {
            tier: index.tier,
            status: self.row.status,
            outdated: false,
            entry: index.read_entry(self.row_number)?,
        })
    }
}

/// Returns every listable row of `indexes`. An unimported file is omitted if a stored entry was
/// created from it.
pub(crate) fn collect_candidates(indexes: &[Index]) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::with_capacity(indexes.iter().map(Index::row_count).sum());
    for (index, source) in indexes.iter().enumerate() {
        candidates.extend(source.iter_rows().map(|(row_number, row)| Candidate {
            score: 0.0,
            index_position: index,
            row_number,
            row,
        }));
    }
    if candidates.iter().any(|candidate| candidate.row.status == EntryStatus::InPlace) {
        let stored = candidates.iter().map(|candidate| candidate.row);
        let stored = stored
            .filter(|row| !matches!(row.status, EntryStatus::InPlace | EntryStatus::Untrusted));
        let mut seen_ids: HashSet<_> = stored.flat_map(|row| [row.id, row.content_id]).collect();
        candidates.retain(|candidate| {
            candidate.row.status != EntryStatus::InPlace || seen_ids.insert(candidate.row.id)
        });
    }
    candidates.retain(|candidate| candidate.row.status != EntryStatus::Retracted);
    candidates
}

/// Returns a zeroed counter for each row of each index.
fn allocate_row_counters(indexes: &[Index]) -> Vec<Vec<u32>> {
    indexes.iter().map(|index| vec![0; index.row_count()]).collect()
}

/// Returns the number of occurrences of `term` in each row.
fn count_term_occurrences(indexes: &[Index], facet: Facet, term: &str) -> Result<Vec<Vec<u32>>> {
    let mut counts = allocate_row_counters(indexes);
    for (index, counts) in indexes.iter().zip(&mut counts) {
        index.visit_term(facet, term, |row_number, count| counts[row_number] = count)?;
    }
    Ok(counts)
}

/// Adds each candidate's BM25 score for the query's words.
pub(crate) fn score_candidates(
    indexes: &[Index],
    candidates: &mut [Candidate<'_>],
    query: &Query,
) -> Result<()> {
    // Hidden entries must not affect the ranking of visible ones.
    let is_counted =
        |candidate: &&Candidate<'_>| query.include_untrusted || candidate.row.status.is_active();
    let lengths =
        candidates.iter().filter(is_counted).map(|candidate| u64::from(candidate.row.length));
    let corpus = Corpus { document_count: lengths.clone().count(), total_length: lengths.sum() };
    for term in rank::extract_terms(&query.text) {
        let counts = count_term_occurrences(indexes, Facet::Word, &term)?;
        let count =
            |candidate: &Candidate<'_>| counts[candidate.index_position][candidate.row_number];
        let rarity = corpus.compute_idf(
            candidates.iter().filter(is_counted).filter(|candidate| count(candidate) > 0).count(),
        );
        for candidate in candidates.iter_mut().filter(|candidate| count(candidate) > 0) {
            candidate.score += corpus.score_term(rarity, count(candidate), candidate.row.length);
        }
    }
    Ok(())
}

/// Applies the query's filters by kind, date, tag and path.
pub(crate) fn filter_candidates(
    indexes: &[Index],
    candidates: &mut Vec<Candidate<'_>>,
    query: &Query,
) -> Result<()> {
    candidates.retain(|Candidate { row, .. }| {
        query.kind.is_none_or(|kind| kind == row.kind)
            && query.since.is_none_or(|since| row.learned_at >= since)
            && query.before.is_none_or(|before| row.learned_at < before)
    });
    for tag in &query.tags {
        let (counts, language) = (
            count_term_occurrences(indexes, Facet::Tag, tag)?,
            Languages::from_tags([tag.as_str()]),
        );
        candidates.retain(|Candidate { index_position: index, row_number, row, .. }| {
            counts[*index][*row_number] > 0 || row.languages.intersects(language)
        });
    }
    if let Some(paths) = &query.paths {
        let overlaps = count_path_overlaps(indexes, paths)?;
        candidates.retain(|candidate| overlaps[candidate.index_position][candidate.row_number] > 0);
    }
    Ok(())
}

/// Returns, for each row, the number of its linked paths that equal, contain or are contained in
/// one of `paths`.
pub(crate) fn count_path_overlaps(indexes: &[Index], paths: &[String]) -> Result<Vec<Vec<u32>>> {
    fn list_ancestors(path: &str) -> impl Iterator<Item = &str> {
        path.match_indices('/').map(|(offset, _)| &path[..offset]).chain(["."])
    }
    if paths.is_empty() {
        return Ok(allocate_row_counters(indexes));
    }
    let query_paths: HashSet<&str> = paths.iter().map(String::as_str).collect();
    let paths_and_ancestors: HashSet<&str> =
        query_paths.iter().flat_map(|path| list_ancestors(path).chain([*path])).collect();
    count_linked_paths(indexes, |facet, linked_path| {
        paths_and_ancestors.contains(linked_path)
            || list_ancestors(linked_path).any(|directory| query_paths.contains(directory))
            || matches!(facet, Facet::Glob)
                && Globs::new_anchored(&[linked_path.into()])
                    .is_ok_and(|glob| paths.iter().any(|path| glob.matches(path)))
    })
}

/// Returns, for each row, the number of its linked paths that match the globs `boundary` or contain
/// one of them.
pub(crate) fn count_boundary_overlaps(
    indexes: &[Index],
    boundary: &[String],
) -> Result<Vec<Vec<u32>>> {
    if boundary.is_empty() {
        return Ok(allocate_row_counters(indexes));
    }
    let globs = Globs::new_anchored(boundary)?;
    let patterns = boundary.iter().filter(|pattern| !pattern.starts_with('!'));
    let patterns: Vec<_> =
        patterns.map(|pattern| pattern.trim_prefix("./").trim_matches('/')).collect();
    count_linked_paths(indexes, |facet, linked_path| {
        let is_ancestor = |pattern: &&str| {
            pattern.strip_prefix(linked_path).is_some_and(|suffix| suffix.starts_with('/'))
        };
        globs.matches(linked_path)
            || patterns.iter().any(is_ancestor)
            || matches!(facet, Facet::Glob)
                && Globs::new_anchored(&[linked_path.into()])
                    .is_ok_and(|glob| patterns.iter().any(|pattern| glob.matches(pattern)))
    })
}

/// Returns, for each row, the number of its linked paths and globs that satisfy `predicate`.
fn count_linked_paths(
    indexes: &[Index],
    predicate: impl Fn(Facet, &str) -> bool,
) -> Result<Vec<Vec<u32>>> {
    let mut counts = allocate_row_counters(indexes);
    for (index, counts) in indexes.iter().zip(&mut counts) {
        for facet in [Facet::Path, Facet::Glob] {
            // The rows of a term are consecutive, so each linked path is matched once.
            let mut last_match = (String::new(), false);
            index.visit_prefix(facet, "", |linked_path, row_number| {
                if linked_path != last_match.0 {
                    last_match = (linked_path.into(), predicate(facet, linked_path));
                }
                counts[row_number] += u32::from(last_match.1);
            })?;
        }
    }
    Ok(counts)
}
