//! Maps Cargo's test targets to suite names and source files.
//!
//! Suite names are nextest's binary ids: `PACKAGE` for a library, `PACKAGE::NAME` for an
//! integration test and `PACKAGE::bin/NAME` for a binary. Doctests are in `PACKAGE::doc/`.

use toml::{Table, Value};

use super::project::{ProjectFiles, get_parent, join_path, strip_directory};

/// A target of a Cargo package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CargoTarget {
    Library,
    Doctests,
    /// A target with a kind (`bin`, `test`, `example` or `bench`) and a name.
    Named(&'static str, String),
}

/// Each kind of named target, with the directory in which Cargo discovers it.
pub(super) const TARGET_KINDS: [(&str, &str); 4] =
    [("bin", "src/bin"), ("test", "tests"), ("example", "examples"), ("bench", "benches")];

/// A package of the checkout.
pub(super) struct CargoPackage {
    pub name: String,
    pub directory: String,
    /// The name of the library crate.
    pub library_name: String,
    /// Each target with its root file, relative to `directory`.
    pub targets: Vec<(CargoTarget, String)>,
    /// Whether naming a target on the command line can fail or run tests that are off by default.
    pub has_optional_targets: bool,
    pub has_doctests: bool,
}

impl CargoTarget {
    /// Returns the name of the suite for this target of `package`.
    pub(super) fn format_suite(&self, package: &str) -> String {
        match self {
            Self::Library => package.to_owned(),
            Self::Doctests => format!("{package}::doc/"),
            Self::Named("test", name) => format!("{package}::{name}"),
            Self::Named(kind, name) => format!("{package}::{kind}/{name}"),
        }
    }

    /// Parses the result of `format_suite` into a package name and a target.
    pub(super) fn parse_suite(suite: &str) -> (&str, Self) {
        let Some((package, target)) = suite.split_once("::") else { return (suite, Self::Library) };
        let (kind, name) = target.split_once('/').unwrap_or(("test", target));
        let kind = TARGET_KINDS.iter().find(|(known_kind, _)| *known_kind == kind);
        (package, kind.map_or(Self::Doctests, |(kind, _)| Self::Named(kind, name.to_owned())))
    }
}

impl CargoPackage {
    /// Loads every package of `project`.
    pub(super) fn load_all(project: &ProjectFiles<'_>) -> Vec<Self> {
        project.iter_named("Cargo.toml").filter_map(|path| Self::load(project, path)).collect()
    }

    fn load(project: &ProjectFiles<'_>, manifest_path: &str) -> Option<Self> {
        let manifest: Table = toml::from_str(&(project.read_file)(manifest_path)?).ok()?;
        let name = manifest.get("package")?.get("name")?.as_str()?;
        let directory = get_parent(manifest_path);
        let get_library_key = |key| manifest.get("lib").and_then(|library| library.get(key));
        let is_optional = |target: &Value| {
            target.get("required-features").is_some()
                || ["test", "harness"]
                    .iter()
                    .any(|key| target.get(key) == Some(&Value::Boolean(false)))
        };
        let mut has_optional_targets = manifest.get("lib").is_some_and(is_optional);
        let library_path = get_library_key("path").and_then(Value::as_str).unwrap_or("src/lib.rs");
        let mut targets = vec![(CargoTarget::Library, join_path("", library_path))];
        for (kind, discovery_directory) in TARGET_KINDS {
            for target in manifest.get(kind).and_then(Value::as_array).into_iter().flatten() {
                has_optional_targets |= kind != "bench" && is_optional(target);
                let path = target.get("path").and_then(Value::as_str);
                if let (Some(name), Some(path)) = (target.get("name").and_then(Value::as_str), path)
                {
                    targets.push((CargoTarget::Named(kind, name.into()), join_path("", path)));
                }
            }
            let prefix = join_path(directory, discovery_directory);
            for path in
                project.iter_below(&prefix).filter_map(|path| strip_directory(path, &prefix))
            {
                let name = path.strip_suffix("/main.rs").or_else(|| path.strip_suffix(".rs"));
                let root_file = join_path(discovery_directory, path);
                if let Some(name) = name.filter(|name| !name.contains('/'))
                    && !targets.iter().any(|(_, file)| *file == root_file)
                {
                    targets.push((CargoTarget::Named(kind, name.into()), root_file));
                }
            }
        }
        if !targets.iter().any(|(_, file)| file == "src/main.rs") {
            targets.push((CargoTarget::Named("bin", name.into()), "src/main.rs".into()));
        }
        targets.retain(|(_, file)| project.has_file(&join_path(directory, file)));
        let has_library = targets.iter().any(|(target, _)| *target == CargoTarget::Library);
        Some(Self {
            library_name: get_library_key("name")
                .and_then(Value::as_str)
                .unwrap_or(name)
                .replace('-', "_"),
            has_doctests: has_library && get_library_key("doctest") != Some(&Value::Boolean(false)),
            name: name.to_owned(),
            directory: directory.to_owned(),
            targets,
            has_optional_targets,
        })
    }

    /// Returns the root file of `target`, relative to the repository's root.
    pub(super) fn find_root_file(&self, target: &CargoTarget) -> Option<String> {
        let target = if *target == CargoTarget::Doctests { &CargoTarget::Library } else { target };
        let (_, file) = self.targets.iter().find(|(candidate, _)| candidate == target)?;
        Some(join_path(&self.directory, file))
    }
}

/// Returns the file of the innermost module in the path `test_name`, below the crate's `root_file`.
pub(crate) fn find_module_file(
    project: &ProjectFiles<'_>,
    root_file: &str,
    test_name: &str,
) -> String {
    let modules: Vec<_> = test_name.split("::").map(|name| name.trim_prefix("r#")).collect();
    let stems = (1..modules.len()).rev().map(|length| modules[..length].join("/"));
    stems
        .flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")])
        .map(|path| join_path(get_parent(root_file), &path))
        .find(|path| project.has_file(path))
        .unwrap_or_else(|| root_file.to_owned())
}
