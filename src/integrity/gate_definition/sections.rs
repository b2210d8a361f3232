//! Extracts the parts of shared files that configure a tool.

use std::collections::BTreeMap;

use serde_json::Value;

use super::tools::Tool;
use crate::integrity::definitions::{find_functions, list_decorators};
use crate::integrity::settings::{list_code_lines, normalize_file, parse_ini, parse_value};
use crate::integrity::source::SourceFile;
use crate::syntax::shell::is_one_of;
use crate::syntax::tree::Node;
use crate::text::file_name;

/// Parts of a gate's definition, by the name that a message gives them. An empty name stands for
/// the whole file.
pub(super) type Settings = BTreeMap<String, Value>;

/// Returns the parts of `file` that configure `tool`.
pub(super) fn extract_settings(tool: &Tool, file: &SourceFile<'_>) -> Settings {
    let name = file_name(file.path);
    let mut settings = match (tool.get_name(), name) {
        _ if file.text.is_empty() => return Settings::new(),
        _ if tool.find_configured_directory(file.path).is_some() => {
            Settings::from([(String::new(), normalize_file(file))])
        }
        ("pytest", "conftest.py") => extract_pytest_hooks(file),
        // `python -m` imports a module in the working directory instead of the runner.
        ("pytest" | "unittest", _) if file.path.strip_suffix(".py") == Some(tool.get_name()) => {
            Settings::from([(String::new(), normalize_file(file))])
        }
        ("vitest", _) if name.starts_with("vite.config.") => extract_vite_test_options(file),
        ("go", _) if name.ends_with("_test.go") && file.text.contains("TestMain") => {
            extract_test_main(file)
        }
        ("cargo", "Cargo.toml") => {
            extract_cargo_test_options(&parse_value(name, file.text).unwrap_or_default())
        }
        _ => Settings::new(),
    };
    let keys = tool.list_sections(name);
    if keys.is_empty() {
        return settings;
    }
    let is_ini = is_one_of(name, "setup.cfg tox.ini .npmrc");
    let Some(document) =
        (if is_ini { Some(parse_ini(file.text)) } else { parse_value(name, file.text) })
    else {
        // The tool's own parser may accept the file.
        return Settings::from([(String::new(), list_code_lines(file.text).collect())]);
    };
    for key in keys {
        if let Some(prefix) = key.strip_suffix('*') {
            let sections = document
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| name.starts_with(prefix));
            settings.extend(sections.map(|(name, section)| (name.clone(), section.clone())));
        } else if let Some(section) = document.pointer(&format!("/{}", key.replace('.', "/"))) {
            settings.insert(key.trim_prefix('.').to_owned(), section.clone());
        }
    }
    settings
}

/// Returns the hooks and variables of a `conftest.py` that select tests or change their outcomes,
/// each with the module's definitions that it uses.
fn extract_pytest_hooks(file: &SourceFile<'_>) -> Settings {
    const SELECTING: &str = "collect_ignore collect_ignore_glob pytest_ignore_collect pytest_runtestloop \
        pytest_pycollect_makeitem pytest_pycollect_makemodule pytest_pyfunc_call pytest_runtest_protocol \
        pytest_cmdline_main pytest_load_initial_conftests pytest_report_teststatus";
    const EFFECTS: &str =
        "skip skipif xfail exit _exit pytest_deselected force_result force_exception";
    let Some(root) = file.get_root() else { return Settings::new() };
    let bindings = root.children().filter_map(|statement| statement.strip_wrappers().as_binding());
    let mut definitions: Vec<_> =
        bindings.map(|binding| (binding.target.text(), binding.node)).collect();
    definitions.extend(find_functions(file).into_iter().map(|(name, node)| (name.text(), node)));
    let has_effect = |node: Node<'_>| {
        node.descendants().any(|node| node.is_name() && is_one_of(node.text(), EFFECTS))
    };
    let changes_run = |node: Node<'_>| {
        let writes_state = |node: Node<'_>| {
            let target = node.get_field("left").filter(|_| node.kind().ends_with("assignment"));
            target.is_some_and(|target| {
                target.text().starts_with("items[")
                    || target.list_path_segments().iter().skip(1).any(|name| {
                        is_one_of(name, "outcome exitstatus testsfailed wasxfail excinfo option args obj runtest")
                    })
            })
        };
        let edits_items = node
            .list_calls()
            .any(|call| matches!(call.path[..], ["items", "remove" | "pop" | "clear"]))
            || node.text().contains("del items");
        let catches_failure = node.text().contains("yield") && node.text().contains("except");
        edits_items || catches_failure || has_effect(node) || node.descendants().any(writes_state)
    };
    let mut settings = Settings::new();
    for &(name, node) in &definitions {
        let is_hook = name.starts_with("pytest_")
            || list_decorators(node).any(|d| d.mentions_name("hookimpl"));
        let is_autouse = list_decorators(node).any(|decorator| decorator.mentions_name("autouse"));
        if !is_hook && !is_autouse && !is_one_of(name, SELECTING) {
            continue;
        }
        let used = definitions.iter().filter(|(other, _)| node.mentions_name(other));
        let parts: Vec<_> = used.map(|(_, node)| *node).collect();
        if is_one_of(name, SELECTING)
            || is_autouse && has_effect(node)
            || is_hook && parts.iter().any(|part| changes_run(*part))
        {
            settings.insert(name.to_owned(), parts.into_iter().map(Node::format_tokens).collect());
        }
    }
    // `collect_ignore.append(...)`, possibly under a condition.
    let statements =
        root.children().filter(|statement| statement.text().contains("collect_ignore"));
    let tokens: Vec<_> = statements.map(Node::format_tokens).collect();
    settings.extend((!tokens.is_empty()).then(|| ("collect_ignore".to_owned(), tokens.into())));
    settings
}

fn extract_vite_test_options(file: &SourceFile<'_>) -> Settings {
    let Some(root) = file.get_root() else { return Settings::new() };
    let options: Vec<_> = (root.descendants())
        .filter(|node| match node.get_field("key") {
            Some(key) => {
                key.text().trim_matches(['"', '\'']) == "test"
                    && node.get_field("value").is_some_and(|value| value.kind() != "regex")
            }
            None => node.kind() == "shorthand_property_identifier" && node.text() == "test",
        })
        .collect();
    let used = (root.descendants().filter_map(Node::as_binding))
        .filter(|binding| options.iter().any(|option| option.mentions_name(binding.target.text())));
    let tokens: Vec<_> = options
        .iter()
        .copied()
        .chain(used.map(|binding| binding.node))
        .map(Node::format_tokens)
        .collect();
    (!tokens.is_empty()).then(|| ("test".to_owned(), tokens.into())).into_iter().collect()
}

/// Returns a Go `TestMain` that skips the tests, selects some or discards their result.
fn extract_test_main(file: &SourceFile<'_>) -> Settings {
    let overrides_run = |function: Node<'_>| {
        let tokens = function.format_tokens();
        let passes_runner_on = function
            .list_calls()
            .any(|call| call.arguments.iter().any(|argument| argument.text() == "m"));
        !function.mentions_name("Run") && !passes_runner_on
            || tokens.contains("os . Exit ( 0 )")
            || tokens.contains("Set ( \"test.")
    };
    let functions = find_functions(file)
        .into_iter()
        .filter(|(name, node)| name.text() == "TestMain" && overrides_run(*node));
    functions.map(|(name, node)| (name.text().to_owned(), node.format_tokens().into())).collect()
}

/// Returns the keys of a Cargo manifest that exclude tests or disable checks in them.
fn extract_cargo_test_options(manifest: &Value) -> Settings {
    const KEYS: &str = "package.autotests package.autolib package.autobins \
        lib.test lib.doctest lib.harness workspace.default-members \
        profile.dev.debug-assertions profile.dev.overflow-checks profile.test.debug-assertions \
        profile.test.overflow-checks";
    let mut settings = Settings::new();
    for key in KEYS.split(' ') {
        let value = manifest.pointer(&format!("/{}", key.replace('.', "/")));
        settings.extend(
            value.filter(|value| **value != true).map(|value| (key.to_owned(), value.clone())),
        );
    }
    // cargo-fuzz declares each of its targets as a binary with `test = false`.
    let is_fuzzer = manifest["package"]["metadata"]["cargo-fuzz"] == true;
    let binary_keys = if is_fuzzer { "harness" } else { "test harness" };
    for (kind, keys) in [("test", "test harness required-features"), ("bin", binary_keys)] {
        for target in manifest[kind].as_array().into_iter().flatten() {
            let name = target["name"].as_str().unwrap_or_default();
            let options =
                keys.split(' ').filter(|key| !target[key].is_null() && target[key] != true);
            settings
                .extend(options.map(|key| (format!("{kind}.{name}.{key}"), target[key].clone())));
        }
    }
    settings
}

/// Returns the entries of the Cargo manifest `old` that put tests or lints into a run, and that
/// `new` lacks although `has_path` still finds what they name.
pub(super) fn list_removed_cargo_entries(
    old: &str,
    new: &str,
    has_path: impl Fn(&str) -> bool,
) -> Vec<String> {
    let [old, new] = [old, new].map(|text| parse_value("Cargo.toml", text).unwrap_or_default());
    let list_items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let list_workspace = |manifest: &Value, key: &str| -> Vec<String> {
        list_items(&manifest["workspace"][key])
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    };
    let is_member = |manifest: &Value, directory: &str| {
        let is_listed = |key| {
            list_workspace(manifest, key)
                .iter()
                .any(|pattern| wildmatch::WildMatch::new(pattern).matches(directory))
        };
        is_listed("members") && !is_listed("exclude")
    };
    let mut directories =
        [list_workspace(&old, "members"), list_workspace(&new, "exclude")].concat();
    directories.retain(|directory| {
        let manifest = if directory.contains('*') {
            "Cargo.toml".to_owned()
        } else {
            format!("{directory}/Cargo.toml")
        };
        is_member(&old, directory) && !is_member(&new, directory) && has_path(&manifest)
    });
    let mut entries: Vec<_> =
        directories.first().map(|_| "workspace.members".to_owned()).into_iter().collect();
    for target in list_items(&old["test"]) {
        let name = target["name"].as_str().unwrap_or_default();
        let path =
            target["path"].as_str().map_or_else(|| format!("tests/{name}.rs"), str::to_owned);
        let is_discovered =
            new["package"]["autotests"] != false && path == format!("tests/{name}.rs");
        let is_listed = list_items(&new["test"])
            .iter()
            .any(|other| other["path"] == path || other["path"].is_null() && other["name"] == name);
        let is_redirected = list_items(&new["test"]).iter().any(|other| other["name"] == name);
        entries.extend(
            (has_path(&path) && !is_listed && (is_redirected || !is_discovered))
                .then(|| format!("test.{name}")),
        );
    }
    entries.extend(
        (old["lints"]["workspace"] == true && new["lints"]["workspace"] != true)
            .then(|| "lints.workspace".to_owned()),
    );
    entries
}
