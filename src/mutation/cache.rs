//! Results of earlier runs, and the keys under which they stay valid.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::executor::interface::{Test, TestMap, Workspace};
use super::mutant::Mutant;
use super::plan::MutantStatus;
use crate::integrity::list_tests;
use crate::text::sha256_hex;

/// A tracked file.
pub(crate) struct TrackedFile {
    pub path: String,
    /// The id of its content.
    pub id: String,
    /// Whether it is source code or documentation, and not part of the tests or their configuration.
    pub is_product: bool,
}

/// The results of the last run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ResultCache {
    /// The digest of every input of that run, if it answered every blocking question.
    pub input_digest: String,
    /// Its status for each mutant.
    pub statuses: Vec<MutantStatus>,
    /// The same, by the key of [`CacheKeys::compute_key`].
    pub(super) entries: HashMap<String, MutantStatus>,
}

impl ResultCache {
    /// Returns results that no later run reuses.
    pub(crate) fn from_statuses(statuses: Vec<MutantStatus>) -> Self {
        Self { statuses, ..Self::default() }
    }
}

/// Computes the keys of the mutants of one suite.
pub(super) struct CacheKeys {
    /// The digest of the script, and of the helpers, fixtures, data and manifests that any test may use.
    shared_digest: String,
    test_digests: Vec<String>,
}

impl CacheKeys {
    pub(super) fn new(
        workspace: &Workspace,
        files: &[TrackedFile],
        sources: &std::collections::BTreeMap<String, String>,
        map: &TestMap,
    ) -> Self {
        let test_paths: HashSet<_> =
            map.tests.iter().filter_map(|test| test.file.as_deref()).collect();
        let hash_files = |is_included: &dyn Fn(&TrackedFile) -> bool| {
            let lines = files
                .iter()
                .filter(|file| is_included(file))
                .map(|it| format!("{} {}\n", it.id, it.path));
            sha256_hex(lines.chain([workspace.script.clone()]).collect::<String>())
        };
        let tree_digest = hash_files(&|_| true);
        let mut parsed_files = HashMap::new();
        let mut hash_test = |test: &Test| {
            let path = test.file.as_deref()?;
            let (text, definitions) = parsed_files.entry(path.to_owned()).or_insert_with(|| {
                // An executor may have instrumented a file that has both mutants and tests.
                let text = sources
                    .get(path)
                    .cloned()
                    .or_else(|| std::fs::read_to_string(workspace.root.join(path)).ok());
                let definitions = text.as_deref().map_or_default(|text| list_tests(path, text));
                (text, definitions)
            });
            // The digest covers the file without its other tests.
            let (text, mut remainder, mut offset) = (text.as_deref()?, test.name.clone(), 0);
            if definitions.iter().any(|it| test.name.contains(&it.name)) {
                for other in definitions.iter().filter(|it| !test.name.contains(&it.name)) {
                    remainder += text
                        .get(offset..other.bytes.start)
                        .unwrap_or_default()
                        .trim_matches([' ', '\r', '\n', ';']);
                    offset = offset.max(other.bytes.end);
                }
            }
            Some(sha256_hex(remainder + text[offset..].trim_matches([' ', '\r', '\n', ';'])))
        };
        Self {
            shared_digest: hash_files(&|file| {
                !file.is_product && !test_paths.contains(file.path.as_str())
            }),
            test_digests: map
                .tests
                .iter()
                .map(|test| hash_test(test).unwrap_or_else(|| tree_digest.clone()))
                .collect(),
        }
    }

    /// Returns a key that changes with the function of `mutant` in `source`, and with `tests`.
    pub(super) fn compute_key(&self, mutant: &Mutant, source: &str, tests: &[usize]) -> String {
        let scope =
            mutant.function.as_ref().map_or(0..source.len(), |function| function.range.clone());
        let name = mutant.function.as_ref().map_or("", |function| &function.name);
        let offsets = (mutant.range.start - scope.start, mutant.range.len());
        let test_digests: String =
            tests.iter().map(|&test| self.test_digests[test].as_str()).collect();
        let parts = [
            &self.shared_digest,
            &mutant.path,
            name,
            &source[scope],
            &mutant.replacement,
            &test_digests,
        ];
        sha256_hex(format!("{offsets:?}{parts:?}"))
    }
}
