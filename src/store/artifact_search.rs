//! Ranks the scopes and designs of all trusted tasks, reading only the tasks that changed since the
//! last search.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::files::cache::MemoTable;
use crate::model::ids::TaskId;
use crate::model::rank::{Analyzer, Corpus, extract_terms};
use crate::model::task::Task;
use crate::model::task_record::State;

const SEARCHED_ARTIFACTS: [&str; 2] = ["scope", "design"];
/// The weight of a word of the task's title, relative to a word of the artifact.
const TITLE_WEIGHT: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
struct IndexedArtifact {
    name: String,
    /// The weighted number of terms.
    length: u32,
    /// `\nTERM COUNT` for each term. One string loads much faster than a map.
    term_counts: String,
}

impl IndexedArtifact {
    /// Returns the count that follows `prefix`, which is `\nTERM `.
    fn find_count(&self, prefix: &str) -> Option<u32> {
        let start = memchr::memmem::find(self.term_counts.as_bytes(), prefix.as_bytes())?;
        self.term_counts[start + prefix.len()..].lines().next()?.parse().ok()
    }
}

impl Store {
    fn index_artifacts(&self, task: &Task, analyzer: &mut Analyzer) -> Vec<IndexedArtifact> {
        let index_artifact = |name: &str| {
            let (artifact, _) = *task.list_artifact_versions(name).first()?;
            let text = self.read_artifact_text(artifact).ok()?;
            let document =
                analyzer.analyze_fields([(&*task.started.title, TITLE_WEIGHT), (&*text, 1)]);
            let term_counts =
                document.terms.iter().map(|(term, count)| format!("\n{term} {count}"));
            let (length, term_counts) = (document.length(), term_counts.collect());
            Some(IndexedArtifact { name: name.into(), length, term_counts })
        };
        SEARCHED_ARTIFACTS.into_iter().filter_map(index_artifact).collect()
    }

    /// Returns the task and the name of each scope and design that matches `query`, best first.
    /// Abandoned tasks are omitted.
    pub(crate) fn search_artifacts(&self, query: &str) -> Result<Vec<(TaskId, String)>> {
        let purges = format!("{:?}", self.load_trusted_purges()?);
        let mut memo =
            MemoTable::<_, Vec<IndexedArtifact>>::load(self.open_cache("artifacts", &purges));
        let (mut artifacts, mut uncached_trees) = (Vec::new(), BTreeMap::new());
        for key in self.list_task_trees()? {
            match memo.get_value(&key) {
                Some(cached) => {
                    artifacts.extend(cached.iter().map(|it| (key.0.clone(), it.clone())))
                }
                None => drop(uncached_trees.insert(key.0, key.1)),
            }
        }
        let (tasks, mut analyzer) =
            (self.load_tasks_from_trees(&uncached_trees)?, Analyzer::default());
        for (key, (task, _)) in uncached_trees.into_iter().zip(tasks) {
            let task = task.filter(|task| task.state() != State::Abandoned);
            let indexed = task.map_or_default(|task| self.index_artifacts(&task, &mut analyzer));
            artifacts.extend(indexed.iter().map(|artifact| (key.0.clone(), artifact.clone())));
            memo.insert_value(key, indexed);
        }
        memo.save_entries();

        let total_length = artifacts.iter().map(|(_, artifact)| u64::from(artifact.length)).sum();
        let corpus = Corpus { document_count: artifacts.len(), total_length };
        let mut scores = vec![0.0; artifacts.len()];
        for term in extract_terms(query) {
            let prefix = format!("\n{term} ");
            let counts = Vec::from_iter(artifacts.iter().map(|(_, it)| it.find_count(&prefix)));
            let idf = corpus.compute_idf(counts.iter().flatten().count());
            for ((score, count), (_, artifact)) in scores.iter_mut().zip(counts).zip(&artifacts) {
                *score += count.map_or(0.0, |count| corpus.score_term(idf, count, artifact.length));
            }
        }
        let mut matches: Vec<(f32, _)> = scores.into_iter().zip(artifacts).collect();
        matches.retain(|(score, _)| *score > 0.0);
        matches
            .sort_by(|(a_score, a), (b_score, b)| b_score.total_cmp(a_score).then(b.0.cmp(&a.0)));
        Ok(matches.into_iter().map(|(_, (task, artifact))| (task, artifact.name)).collect())
    }
}
