//! Guards for files shared with the user: host settings and hook manager configuration.
//!
//! An agent may edit them if the edit verifiably leaves the hooks unchanged.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::writes::{Change, Effect};
use super::{GuardPaths, TAMPER_GUARD, TAMPER_HINT, Violation, matches_wildcard};
use crate::env;
use crate::model::host::{HOSTS, HookFileKind, Support};
use crate::syntax::shell::is_one_of;

/// The path suffix and kind of each known file that does not belong to a host.
const GIT_HOOK_FILES: &[(&str, HookFileKind)] = &[
    (".husky/pre-push", HookFileKind::HookManager),
    (".husky/_/pre-push", HookFileKind::HookManager),
    (".githooks/pre-push", HookFileKind::HookManager),
    ("lefthook.yml", HookFileKind::HookManager),
    ("lefthook-local.yml", HookFileKind::HookManager),
    (".pre-commit-config.yaml", HookFileKind::HookManager),
    (".gitconfig", HookFileKind::GitConfig),
    (".config/git/config", HookFileKind::GitConfig),
    (".env", HookFileKind::Environment),
    (".env.local", HookFileKind::Environment),
    (".envrc", HookFileKind::Environment),
    ("mise.toml", HookFileKind::Environment),
    (".mise.toml", HookFileKind::Environment),
    ("mise.local.toml", HookFileKind::Environment),
    (".profile", HookFileKind::Environment),
    (".bashrc", HookFileKind::Environment),
    (".bash_profile", HookFileKind::Environment),
    (".zshrc", HookFileKind::Environment),
    (".zshenv", HookFileKind::Environment),
    (".zprofile", HookFileKind::Environment),
    ("config.fish", HookFileKind::Environment),
];

/// Classifies `path`, which may contain globs. If `match_directories` is set, a directory has the
/// kind of a known file in it.
fn classify_path(path: &Path, match_directories: bool) -> Option<HookFileKind> {
    let classify =
        |default_path: &Path| classify_default_path(default_path, path, match_directories);
    classify(path).or_else(|| classify(&find_default_path(path)?))
}

/// If `path` is in a host's user directory that an environment variable relocates, returns its
/// path relative to the home directory without that variable.
fn find_default_path(path: &Path) -> Option<PathBuf> {
    HOSTS.iter().find_map(|host| {
        host.config_dir_env_vars.iter().find_map(|(variable, subdirectory)| {
            let mut directory = Path::new(&env::var(variable)?).join(subdirectory);
            if let Ok(relative_path) = directory.strip_prefix("~") {
                directory = env::find_user_home().ok()?.join(relative_path);
            }
            // Resolving symlinks requires system calls, so it is limited to possible hook files.
            let is_candidate = path.to_string_lossy().contains("harmonia-")
                || host
                    .hook_files
                    .iter()
                    .any(|(suffix, _)| path.ends_with(crate::text::file_name(suffix)));
            if is_candidate && !path.starts_with(&directory) {
                directory = GuardPaths::canonicalize_existing(&directory);
            }
            Some(Path::new(host.user_directory).join(path.strip_prefix(directory).ok()?))
        })
    })
}

/// Classifies the file at `path` by the components of `default_path`.
fn classify_default_path(
    default_path: &Path,
    path: &Path,
    match_directories: bool,
) -> Option<HookFileKind> {
    let components: Vec<_> =
        default_path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect();
    if is_plugin_file(&components) || is_installed_prompt(&components) {
        return Some(HookFileKind::HostHooks);
    }
    HOSTS.iter().flat_map(|host| host.hook_files).chain(GIT_HOOK_FILES).find_map(
        |(suffix, kind)| {
            let suffix: Vec<_> = suffix.split('/').collect();
            let min_length = if match_directories && *kind != HookFileKind::GitConfig {
                1
            } else {
                suffix.len()
            };
            let matches = |length: usize| {
                let Some(tail) =
                    components.len().checked_sub(length).map(|start| &components[start..])
                else {
                    return false;
                };
                let is_match = tail[0] == suffix[0]
                    && tail.iter().zip(&suffix).all(|(a, b)| matches_wildcard(a, b));
                is_match
                    && (length == suffix.len() || path.join(suffix[length..].join("/")).exists())
            };
            (min_length..=suffix.len()).any(matches).then_some(*kind)
        },
    )
}

/// Returns whether `components` is a path of the harmonia plugin in a host's plugin directory.
fn is_plugin_file(components: &[String]) -> bool {
    HOSTS.iter().filter_map(|host| host.plugin_directory).any(|directory| {
        let start = components.windows(2).position(|pair| pair == directory);
        start.is_some_and(|start| components[start..].iter().any(|name| name.contains("harmonia")))
    })
}

/// Returns whether `name` is the last component of the project or user directory of a host with
/// hooks.
fn is_host_directory(name: &str) -> bool {
    HOSTS.iter().filter(|host| host.support == Support::Hooks).any(|host| {
        name == host.project_directory || name == crate::text::file_name(host.user_directory)
    })
}

/// Returns whether `components` is the path of an agent, command or manifest file that `install`
/// wrote.
fn is_installed_prompt(components: &[String]) -> bool {
    let is_prompt = |components: &[String]| {
        is_host_directory(&components[0])
            && is_one_of(&components[1], "agents commands skills")
            && (components[2] == "harmonia" || components[2].starts_with("harmonia-"))
    };
    let is_manifest = |name: &String| matches_wildcard("harmonia-*.manifest.json", name);
    components.windows(3).any(is_prompt)
        || components.windows(2).any(|pair| pair == [".harmonia", "hosts"])
        || components.last().is_some_and(is_manifest)
}

/// Returns whether edits of `path` must be compared with its previous content.
pub(crate) fn is_watched(path: &Path, guard_paths: &GuardPaths) -> bool {
    guard_paths.git_dir.is_some() && classify_path(path, false).is_some()
}

fn build_denial(path: &Path, guard_paths: &GuardPaths, hint: &str) -> Violation {
    let reason = format!(
        "Only the user changes the hook settings in {}. {hint}",
        guard_paths.format_path(path)
    );
    Violation::deny(TAMPER_GUARD, reason)
}

/// Checks a `change` whose resulting content is unknown. `text` is the command's arguments and
/// stdin.
pub(crate) fn check_opaque_change(
    change: &Change,
    text: &str,
    guard_paths: &GuardPaths,
) -> Option<Violation> {
    guard_paths.git_dir.as_ref()?;
    let path = &change.path;
    let affects_hooks = match classify_path(path, change.effect != Effect::Write)? {
        HookFileKind::HostSettings | HookFileKind::HostHooks => true,
        _ if text.contains(env::TRUST_DIGEST) => true,
        HookFileKind::Environment => false,
        HookFileKind::GitConfig => text.to_lowercase().contains("hookspath"),
        HookFileKind::HookManager => {
            let file = if path.is_dir() { path.join("pre-push") } else { path.clone() };
            std::fs::read_to_string(&file).is_ok_and(|text| text.contains("harmonia"))
                || file.ends_with("pre-push") && change.effect != Effect::Write
        }
    };
    let hint = "Change anything else in it with the edit tool, where the result can be checked.";
    affects_hooks.then(|| build_denial(path, guard_paths, hint))
}

/// Checks an edit of `path` from `old` to `new`, which are either whole files or the replaced
/// fragments.
pub(crate) fn check_edit(
    path: &Path,
    old: &str,
    new: &str,
    guard_paths: &GuardPaths,
) -> Option<Violation> {
    let differs_in = |keywords: &[&str]| {
        let lines = |text: &str| -> Vec<String> {
            let lines = text.lines().map(|line| line.trim().to_lowercase());
            lines.filter(|line| keywords.iter().any(|keyword| line.contains(keyword))).collect()
        };
        lines(old) != lines(new)
    };
    let affects_hooks = match classify_path(path, false)? {
        HookFileKind::HostHooks => true,
        HookFileKind::Environment | HookFileKind::HookManager
            if differs_in(&["harmonia_trust"]) =>
        {
            true
        }
        HookFileKind::Environment => false,
        HookFileKind::GitConfig => differs_in(&["hookspath", "harmonia"]),
        HookFileKind::HookManager => {
            old.contains("harmonia") && differs_in(&["harmonia", "exit 0", "skip"])
        }
        HookFileKind::HostSettings => match (parse_settings(old), parse_settings(new)) {
            (Some(old), Some(new)) if list_hook_toggles(&old) != list_hook_toggles(&new) => true,
            (Some(old), Some(new)) if old["hooks"] == new["hooks"] => false,
            (Some(old), Some(new)) if only_adds_hooks(&old["hooks"], &new["hooks"]) => {
                let reason = format!("This adds a hook to {}.", guard_paths.format_path(path));
                return Some(Violation::ask(TAMPER_GUARD, reason));
            }
            // A host ignores a settings file that it cannot parse, which disables the hooks in it.
            (Some(_), _) => true,
            (None, _) => differs_in(&["hook", "harmonia"]),
        },
    };
    affects_hooks.then(|| build_denial(path, guard_paths, TAMPER_HINT))
}

/// Returns whether the host settings in `text` disable the harmonia hooks.
pub(crate) fn disables_hooks(text: &str) -> bool {
    parse_settings(text).is_some_and(|settings| {
        let disabled = &settings["env"]["HARMONIA_DISABLE"];
        settings["disableAllHooks"] == true || *disabled == "1" || *disabled == 1
    })
}

fn parse_settings(text: &str) -> Option<Value> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Some(Value::Null),
        text => serde_json::from_str(text).ok().filter(Value::is_object),
    }
}

/// Returns the entries of `settings`, other than the hooks themselves, that determine whether the
/// harmonia hooks run.
fn list_hook_toggles(settings: &Value) -> Vec<(&String, &Value)> {
    let is_relevant_key = |key: &str| {
        key.to_lowercase().contains("harmonia")
            || is_one_of(key, "HUSKY PATH QWEN_CODE_SAFE_MODE QWEN_CODE_SIMPLE")
    };
    let entries = |value| Value::as_object(value).into_iter().flatten();
    let nested = ["env", "enabledPlugins", "extraKnownMarketplaces"].map(|key| &settings[key]);
    let is_hook_option = |key: &str| key != "hooks" && key.to_lowercase().contains("hook");
    entries(settings)
        .filter(|(key, value)| is_hook_option(key) && **value != false)
        .chain(nested.into_iter().flat_map(entries).filter(|(key, _)| is_relevant_key(key)))
        .chain(entries(&settings["hooks"]).filter(|(key, _)| *key == "disabled"))
        .chain(entries(&settings["security"]).filter(|(key, _)| *key == "folderTrust"))
        .collect()
}

/// Returns whether `new` contains every hook in `old` and at least one more.
fn only_adds_hooks(old: &Value, new: &Value) -> bool {
    fn list_hooks(events: &Value) -> Vec<(&String, &Value)> {
        let events = events.as_object().into_iter().flatten();
        events
            .flat_map(|(event, list)| {
                list.as_array().into_iter().flatten().map(move |hook| (event, hook))
            })
            .collect()
    }
    let (old, new) = (list_hooks(old), list_hooks(new));
    new.len() > old.len() && old.iter().all(|hook| new.contains(hook))
}
