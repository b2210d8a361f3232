//! Measures the coverage of a change from report files.

mod command;
pub(crate) mod gate;
pub(super) mod generated;
mod imports;
pub(crate) mod kept_reports;
mod layout;
pub(crate) mod line_states;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::coverage::{self, ChangedFile, Outcome, Report};
use crate::error::{Context, Error, Result};
use crate::gate::source_files::{decode_lossy, detect_renames, read_source};
use crate::git::{self, TreeDiffEntry};
use crate::model::ids::Change;
use crate::model::test_paths::TestPaths;
use crate::project::Project;
use crate::project::test_files::TestFiles;
use crate::syntax::runnable::{detect_language_family, strip_trailing_comments};
use crate::{files, text};
use generated::GeneratedFiles;

const MAX_REPORT_BYTES: u64 = 16 << 30;

/// The inputs of a coverage measurement.
pub(crate) struct CoverageRequest<'a> {
    /// The change.
    pub change: Change,
    /// The policy's `tests:`.
    pub tests: &'a [String],
    /// The checkout in which the reports were generated, if on this machine.
    pub root: &'a Path,
    /// The reports.
    pub reports: &'a [ReportFile],
}

/// A coverage report on disk.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReportFile {
    path: PathBuf,
    /// The start of the run that wrote it, in seconds since the Unix epoch, if known.
    start_time: Option<u64>,
}

impl ReportFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, start_time: None }
    }
}

/// Returns whether a coverage report could list one of the lines that `change` adds or modifies.
fn has_runnable_change(project: &Project, change: Change, tests: &[String]) -> Result<bool> {
    Ok(list_changed_files(project, change, tests)?.iter().any(coverage::has_runnable_line))
}

/// Measures the coverage of `request.change`. Also returns the changed files, for display.
pub(crate) fn measure_change_coverage(
    project: &Project,
    request: &CoverageRequest<'_>,
) -> Result<(Outcome, Vec<ChangedFile>)> {
    let reports = request.reports.iter().map(open_report);
    let reports = reports.collect::<Result<_>>()?;
    let changed = list_changed_files(project, request.change, request.tests)?;
    let (repo, tree, root) =
        (&*project.repo, request.change.tree, canonicalize_lossy(request.root));
    let mut repository = layout::load_repository_layout(repo, tree, root, &changed)?;
    let test_paths = TestPaths::new(request.tests)?;
    let changed_paths = changed.iter().map(|file| file.path.as_str());
    let auxiliary_paths = coverage::list_auxiliary_paths(&repository.paths, changed_paths, |p| {
        test_paths.contains(p)
    });
    if !auxiliary_paths.is_empty() {
        let tests = TestFiles::new(repo, request.tests)?;
        repository.auxiliary_paths =
            imports::remove_imported_paths(repo, request.change, &tests, auxiliary_paths)?;
    }
    Ok((coverage::measure_coverage(&repository, &changed, reports)?, changed))
}

fn open_report(report: &ReportFile) -> Result<Report<BufReader<File>>> {
    let (path, start_time) = (&report.path, report.start_time);
    let name = text::escape_line(&path.to_string_lossy());
    let action = format!("read the report {name}");
    let metadata = path.metadata().context(&action)?;
    if metadata.is_dir() {
        return Err(
            Error::indeterminate(format!("{name} is a directory")).hint("name the report in it")
        );
    }
    if metadata.len() > MAX_REPORT_BYTES {
        return Err(files::size_limit_error(format_args!("the report {name}"), MAX_REPORT_BYTES));
    }
    let content = BufReader::with_capacity(64 << 10, File::open(path).context(&action)?);
    Ok(Report { path: canonicalize_lossy(path), content, start_time })
}

/// Resolves symlinks in `path`, as coverage tools do in their reports.
fn canonicalize_lossy(path: &Path) -> String {
    path.canonicalize().as_deref().unwrap_or(path).to_string_lossy().into_owned()
}

/// Returns the non-test files in which `change` adds or modifies lines.
fn list_changed_files(
    project: &Project,
    change: Change,
    tests: &[String],
) -> Result<Vec<ChangedFile>> {
    let repo = &*project.repo;
    let tests = TestFiles::new(repo, tests)?;
    let differences = repo.diff_trees(change.base, change.tree)?;
    let renames = detect_renames(project, change, &differences)?;
    let mut generated_files = GeneratedFiles::load(project, change.base)?;
    let mut changed = Vec::new();
    for TreeDiffEntry { path: name, old, new } in differences {
        let path = name.to_string();
        if new.is_none() || tests.is_test(change.tree, &path)? {
            continue;
        }
        let Some(source) = read_source(repo, &path, new)? else { continue };
        let old_path = renames.get(&name).map(ToString::to_string);
        let old = match old_path.as_deref() {
            // A file renamed from a test or from another file type never required coverage, so all
            // of its lines are new.
            Some(old_path) if tests.is_test(change.base, old_path)? => None,
            Some(old_path)
                if detect_language_family(old_path, &source)
                    != detect_language_family(&path, &source) =>
            {
                None
            }
            Some(old_path) => repo.find_entry(change.base, old_path)?,
            None => old,
        };
        let old_source = read_source(repo, &path, old)?.unwrap_or_default();
        let [old_code, code] =
            [&old_source, &source].map(|text| strip_trailing_comments(&path, text));
        let lines = git::compute_added_lines(&old_code, &code);
        let old_version = (old_path.as_deref().unwrap_or(&path), &*old_source);
        let is_generated = generated_files.contains(old_version, (&path, &source))?;
        if !lines.is_empty() {
            changed.push(ChangedFile { path, source, lines, is_generated });
        }
    }
    Ok(changed)
}
