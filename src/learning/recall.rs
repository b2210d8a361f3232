//! Recall: filtering and ranking every source's entries together.

use super::candidates::{
    Candidate, collect_candidates, count_boundary_overlaps, count_path_overlaps, filter_candidates,
    score_candidates,
};
use super::query::Query;
use super::{LearningEntry, LearningStore, retry_with_rebuild};
use crate::error::Result;
use crate::model::language::Languages;
use crate::model::learning::{Kind, Tier};
use crate::store::index::{EntryStatus, Index};

/// The digest score for a path overlap with the change. It outweighs a few matching terms.
const PATH_OVERLAP_SCORE: f32 = 40.0;

/// The result of a `Query`.
#[derive(Debug, Default)]
pub(crate) struct RecallResult {
    /// The matching entries, in rank order.
    pub entries: Vec<LearningEntry>,
    /// In a digest, the project's newest handoff. No handoff is among a digest's `entries`.
    pub handoff: Option<LearningEntry>,
    /// The number of matches beyond the limit.
    pub omitted_count: usize,
    /// The tier of each matching entry that was excluded because its signer is untrusted.
    pub untrusted_tiers: Vec<Tier>,
    /// The number of matching global entries excluded because they are about other languages.
    pub other_language_count: usize,
}

/// Whether the query's terms filter entries (`Search`) or only rank them (`Digest`).
#[derive(Clone, Copy, PartialEq, Eq)]
enum QueryMode {
    Search,
    Digest,
}

impl LearningStore<'_> {
    /// Returns the entries that match `query`.
    pub(crate) fn recall(&self, query: &Query) -> Result<RecallResult> {
        retry_with_rebuild(|| self.run_query(query, QueryMode::Search))
    }

    /// Returns the `limit` most relevant entries, for a session start or an agent's brief.
    ///
    /// Entries that are linked to the current change or the boundary, or match `query_text`, such as the task's
    /// title, rank first, followed by the newest. Outside a repository only global entries are
    /// returned.
    pub(crate) fn build_digest(&self, query_text: &str, limit: usize) -> Result<RecallResult> {
        let query = Query { text: query_text.into(), limit: Some(limit), ..Query::default() };
        retry_with_rebuild(|| self.run_query(&query, QueryMode::Digest))
    }

    /// Returns the newest `limit` entries linked to any of `paths`, which are relative to the
    /// repository root.
    pub(crate) fn find_by_paths(
        &self,
        paths: &[String],
        limit: usize,
    ) -> Result<Vec<LearningEntry>> {
        let query = Query { paths: Some(paths.to_vec()), limit: Some(limit), ..Query::default() };
        Ok(self.recall(&query)?.entries)
    }

    fn run_query(&self, query: &Query, mode: QueryMode) -> Result<RecallResult> {
        let (mut indexes, mut purged) = (Vec::new(), Vec::new());
        for tier in [Tier::Project, Tier::Global]
            .into_iter()
            .filter(|&tier| query.tier.is_none_or(|selected_tier| selected_tier == tier))
        {
            match retry_with_rebuild(|| Ok((self.load_indexes(tier)?, self.list_purged_ids(tier)?)))
            {
                Ok((tier_indexes, ids)) => {
                    indexes.extend(tier_indexes);
                    purged.extend(ids);
                }
                // An error in the global tier must not hide the project's learnings.
                Err(error) if tier == Tier::Global && !indexes.is_empty() => {
                    self.add_warning(format!("left out the global learnings: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        let mut candidates = collect_candidates(&indexes);
        candidates.retain(|candidate| !purged.contains(&candidate.row.id));
        let has_terms = !query.text.trim().is_empty();
        if has_terms {
            score_candidates(&indexes, &mut candidates, query)?;
            candidates.retain(|candidate| candidate.score > 0.0 || mode == QueryMode::Digest);
        }
        filter_candidates(&indexes, &mut candidates, query)?;

        let mut recalled = RecallResult::default();
        let is_explicit_query = has_terms && mode == QueryMode::Search
            || query.tier.is_some()
            || !query.tags.is_empty();
        let unfiltered_count = candidates.len();
        self.filter_by_language(&indexes, &mut candidates, query, is_explicit_query)?;
        recalled.other_language_count = unfiltered_count - candidates.len();
        if !query.include_untrusted {
            let untrusted = candidates
                .extract_if(.., |candidate| candidate.row.status == EntryStatus::Untrusted);
            recalled.untrusted_tiers =
                untrusted.map(|candidate| indexes[candidate.index_position].tier).collect();
        }
        if mode == QueryMode::Digest {
            let handoffs =
                candidates.extract_if(.., |candidate| candidate.row.kind == Kind::Handoff);
            let project_handoffs = handoffs
                .filter(|candidate| indexes[candidate.index_position].tier == Tier::Project);
            let newest = project_handoffs.max_by_key(|candidate| candidate.row.learned_at);
            recalled.handoff =
                newest.map(|candidate| candidate.load_entry(&indexes)).transpose()?;
        }
        // Computing the change is slow, so it is done only if it can affect the order.
        let is_ranked = (has_terms || mode == QueryMode::Digest) && candidates.len() > 1;
        if is_ranked && candidates.iter().any(|candidate| candidate.row.has_paths) {
            let overlaps =
                count_path_overlaps(&indexes, &self.list_changed_paths().unwrap_or_default())?;
            let boundary_overlaps = count_boundary_overlaps(&indexes, &self.boundary)?;
            for candidate in &mut candidates {
                let (index, row_number) = (candidate.index_position, candidate.row_number);
                // The boundary counts once, so that an entry for a changed path ranks higher.
                let overlap = (overlaps[index][row_number]
                    + boundary_overlaps[index][row_number].min(1))
                    as f32;
                // Boosts the score by up to a factor of two. A digest includes unmatched entries,
                // so there the overlap scores by itself.
                let boost = overlap / (overlap + 1.0);
                candidate.score += boost
                    * (candidate.score
                        + if mode == QueryMode::Digest { PATH_OVERLAP_SCORE } else { 0.0 });
            }
        }

        let limit = query.limit.unwrap_or(usize::MAX);
        recalled.omitted_count = candidates.len().saturating_sub(limit);
        if recalled.omitted_count > 0 {
            candidates.select_nth_unstable_by(limit, Candidate::compare_rank);
            candidates.truncate(limit);
        }
        candidates.sort_unstable_by(Candidate::compare_rank);
        recalled.entries = candidates
            .iter()
            .map(|candidate| candidate.load_entry(&indexes))
            .collect::<Result<_>>()?;
        self.mark_outdated(&mut recalled.entries)?;
        Ok(recalled)
    }

    /// Keeps a global entry only if one of its languages is in use, or if it has no language and
    /// `is_explicit_query` is set.
    fn filter_by_language(
        &self,
        indexes: &[Index],
        candidates: &mut Vec<Candidate<'_>>,
        query: &Query,
        is_explicit_query: bool,
    ) -> Result<()> {
        let is_global =
            |candidate: &Candidate<'_>| indexes[candidate.index_position].tier == Tier::Global;
        if query.any_language || self.worktree_root().is_none() || !candidates.iter().any(is_global)
        {
            return Ok(());
        }
        let relevant_languages = Languages(
            self.detect_languages()?.0
                | Languages::from_tags(query.tags.iter().map(String::as_str)).0,
        );
        candidates.retain(|candidate| {
            let languages = candidate.row.languages;
            !is_global(candidate)
                || languages.intersects(relevant_languages)
                || languages.is_empty() && is_explicit_query
        });
        Ok(())
    }
}
