//! What the mutation gate reads: the changed product code, the test gates and a temporary checkout.

use std::ffi::OsStr;
use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use crate::error::{Context, Result};
use crate::gate::changed_files::load_changed_files;
use crate::gate::checkout::Checkout;
use crate::gate::coverage::generated::GeneratedFiles;
use crate::gate::findings::list_early_test_gates;
use crate::gate::progress::Observer;
use crate::gate::test_suite::TreeFiles;
use crate::integrity::{ChangedFile, is_authored_product_code};
use crate::model::clearing;
use crate::model::documentation::is_documentation_path;
use crate::model::gate::Gate;
use crate::model::test_paths::{TestPaths, is_test_config};
use crate::mutation::{self, MutationPlan, Suite, TrackedFile, Workspace};
use crate::project::test_files::TestFiles;
use crate::runner::{self, Invocation, ProjectFiles, Runner};
use crate::syntax::Language;
use crate::syntax::runnable::detect_language_family;
use crate::task::context::ChangeContext;
use crate::text;

/// A test gate, with the languages whose mutants it can judge.
pub(crate) type SuiteGate = (Gate, Vec<Language>);

/// Returns the changed files that may be mutated, and whether code in another language changed.
pub(crate) fn load_product_files(context: &ChangeContext<'_>) -> Result<(Vec<ChangedFile>, bool)> {
    let is_source = |path: &str| detect_language_family(path, "").is_some();
    if !context.list_changed_paths()?.iter().any(|path| is_source(path)) {
        return Ok((Vec::new(), false));
    }
    let test_files = TestFiles::new(&context.project.repo, &context.policies.own.tests.0)?;
    let mut generated_files = GeneratedFiles::load(context.project, context.change().base)?;
    let (mut files, mut has_other_language) = (Vec::new(), false);
    for file in load_changed_files(context, &test_files)? {
        let [old_text, new_text] =
            [&file.old_text, &file.new_text].map(|it| it.as_deref().unwrap_or_default());
        let old_path = file.old_path.as_deref().unwrap_or(&file.path);
        if file.is_test
            || !is_source(&file.path)
            || generated_files.contains((old_path, old_text), (&file.path, new_text))?
        {
            continue;
        }
        has_other_language |= !mutation::has_operators(&file.path) && !file.added_lines.is_empty();
        if is_authored_product_code(&file) && !file.path.ends_with(".pyi") {
            files.push(file);
        }
    }
    Ok((files, has_other_language))
}

/// Returns the test gates that run before the review.
pub(super) fn list_suite_gates(context: &ChangeContext<'_>) -> Result<Vec<SuiteGate>> {
    let (tree, note) = (
        TreeFiles::load(&context.project.repo, context.revision.tree)?,
        context.read_effective_note()?,
    );
    let project = ProjectFiles { paths: &tree.paths, read_file: &|path| tree.read_text(path) };
    let add_languages = |gate: Gate| {
        let receipt = clearing::find_worst_receipt(&note, &gate.compute_digest(context.change()));
        let has_results = receipt.is_some_and(|receipt| receipt.test_counts.is_some());
        let invocations = runner::expand_script(&gate.commands().concat(), &project);
        let languages =
            invocations.iter().flat_map(|it| list_languages(it, has_results)).copied().collect();
        (gate, languages)
    };
    Ok(list_early_test_gates(context)?.into_iter().map(add_languages).collect())
}

/// Returns the languages that `invocation` tests. Unless its gate `has_results`, an unknown runner's
/// failed test cannot be told from a build error.
fn list_languages(invocation: &Invocation, has_results: bool) -> &'static [Language] {
    match invocation.runner {
        Some(Runner::Pytest | Runner::Unittest) => &[Language::Python],
        Some(Runner::Vitest | Runner::Jest | Runner::Node | Runner::Mocha) => {
            &[Language::JavaScript]
        }
        Some(Runner::Go) => &[Language::Go],
        Some(Runner::Cargo | Runner::Nextest) => &[Language::Rust],
        Some(Runner::Other) if has_results => {
            &[Language::Python, Language::JavaScript, Language::Go, Language::Rust]
        }
        _ => &[],
    }
}

pub(super) fn list_tracked_files(context: &ChangeContext<'_>) -> Result<Vec<TrackedFile>> {
    let test_paths = TestPaths::new(&context.policies.own.tests.0)?;
    let entries = context.project.repo.list_files(context.revision.tree)?;
    let convert_entry = |entry: &crate::git::Entry| {
        let path = entry.name.to_string();
        let is_product = (mutation::has_operators(&path) || is_documentation_path(&path))
            && !test_paths.contains(&path)
            && !is_test_config(&path);
        TrackedFile { path, id: entry.id.to_string(), is_product }
    };
    Ok(entries.iter().map(convert_entry).collect())
}

/// Returns a digest of everything that the results of `plan` depend on.
pub(super) fn compute_input_digest(
    plan: &MutationPlan,
    gates: &[SuiteGate],
    files: &[TrackedFile],
    budget: Option<Duration>,
) -> String {
    let scripts: Vec<_> = gates.iter().map(|(gate, _)| gate.commands().concat()).collect();
    // Examples in documentation may be tests.
    let has_doctests = scripts.iter().any(|script| script.contains("doctest"))
        || gates.iter().any(|(_, languages)| languages.contains(&Language::Rust));
    let is_input =
        |file: &&TrackedFile| has_doctests || !(file.is_product && file.path.ends_with(".md"));
    let versions: Vec<_> =
        files.iter().filter(is_input).map(|file| (&file.path, &file.id)).collect();
    text::sha256_hex(format!("{scripts:?}{budget:?}{versions:?}{:?}", plan.mutants))
}

/// A temporary checkout of the revision, in which mutants are written.
pub(crate) struct MutationCheckout {
    pub suites: Vec<Suite>,
    checkout: Checkout,
    _scratch_directory: TempDir,
}

impl MutationCheckout {
    /// Returns `None` if the dependencies cannot be installed.
    pub(crate) fn create(
        context: &ChangeContext<'_>,
        gates: &[SuiteGate],
        observer: Observer<'_>,
    ) -> Result<Option<Self>> {
        let mut checkout = Checkout::create_temporary(context, context.revision.tree)?;
        checkout.prepare(context, observer)?;
        if checkout.error.is_some() {
            return Ok(None);
        }
        let repo = &context.project.repo;
        let scratch_directory =
            TempDir::with_prefix("harmonia-mutation-").context("create a temporary directory")?;
        let paths = TreeFiles::load(repo, context.revision.tree)?.paths;
        let mut suites = Vec::new();
        for (index, (gate, languages)) in gates.iter().enumerate() {
            let directory = scratch_directory.path().join(index.to_string());
            fs::create_dir_all(directory.join("out"))
                .context("create the directory for $HARMONIA_OUT")?;
            let mut command = checkout.build_command(&gate.commands().concat());
            command.env("HARMONIA_OUT", directory.join("out"));
            let workspace = Workspace {
                root: checkout.root.clone(),
                paths: paths.clone(),
                script: command
                    .get_args()
                    .last()
                    .map_or_default(|it| it.to_string_lossy().into_owned()),
                timeout: gate.timeout,
                variables: command
                    .get_envs()
                    .map(|(name, value)| (name.into(), value.map(OsStr::to_owned)))
                    .collect(),
                scratch_directory: directory,
                cache_directory: repo.shared_file_path("mutation-build"),
            };
            suites.push(Suite { workspace, languages: languages.clone() });
        }
        Ok(Some(Self { suites, checkout, _scratch_directory: scratch_directory }))
    }

    /// Returns the mutants of `files` as the checkout has them, after git's filters.
    pub(crate) fn plan_mutants(&self, files: &mut Vec<ChangedFile>) -> MutationPlan {
        files.retain_mut(|file| {
            // Writing to a link would modify its target, which may be in the user's work tree.
            let path = self.checkout.root.join(&file.path);
            file.new_text = (!path.is_symlink()).then(|| fs::read_to_string(path).ok()).flatten();
            file.old_text.is_some() || file.new_text.is_some()
        });
        mutation::plan_mutants(files)
    }
}
