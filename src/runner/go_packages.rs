//! Maps Go import paths to directories, and test functions to files.

use std::sync::LazyLock;

use regex::Regex;

use super::project::{ProjectFiles, get_parent, join_path, strip_directory};

static TEST_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^func ((?:Test|Example|Fuzz)[^\s(\[]*)\s*\(").expect("the pattern is valid")
});

/// The Go modules of a checkout.
pub(super) struct GoModules {
    /// Each module's path and directory.
    modules: Vec<(String, String)>,
}

impl GoModules {
    pub(super) fn load(project: &ProjectFiles<'_>) -> Self {
        let load_module = |path: &str| {
            let text = (project.read_file)(path)?;
            let line = text.lines().find_map(|line| line.trim().strip_prefix("module"))?;
            let name = line.split_whitespace().next()?.trim_matches('"');
            Some((name.to_owned(), get_parent(path).to_owned()))
        };
        Self { modules: project.iter_named("go.mod").filter_map(load_module).collect() }
    }

    /// Returns the directory of the package `import_path`, if it is in one of the modules.
    pub(super) fn find_directory(&self, import_path: &str) -> Option<String> {
        let candidates = self
            .modules
            .iter()
            .filter_map(|(name, directory)| Some((strip_directory(import_path, name)?, directory)));
        let (rest, directory) = candidates.min_by_key(|(rest, _)| rest.len())?;
        Some(join_path(directory, rest))
    }
}

/// Iterates over the test files of the package in `directory`.
pub(crate) fn iter_test_files<'a>(
    project: &ProjectFiles<'a>,
    directory: &'a str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    project
        .iter_below(directory)
        .filter(move |path| path.ends_with("_test.go") && get_parent(path) == directory)
}

/// Iterates over the names of the tests, examples and fuzz tests that `source` defines.
pub(crate) fn iter_test_functions(source: &str) -> impl Iterator<Item = &str> {
    let names = TEST_FUNCTION.captures_iter(source).map(|captures| captures.extract::<1>().1[0]);
    names.filter(|name| *name != "TestMain")
}
