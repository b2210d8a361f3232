//! Reads and edits the managed hook entries in a user's JSON file, preserving all other text.
//!
//! The managed content is represented as a settings file that contains only those entries.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value, json};

/// An entry is managed if its command contains this string.
const HOOK_COMMAND_MARKER: &str = "git-harmonia hook ";
/// Cursor reads no hooks from a file without this key.
const VERSION_KEY: &str = "version";
/// Qwen Code rewrites a file without this key when it starts, which would change a protected path.
const QWEN_VERSION_KEY: &str = "$version";
/// The files that have no content of the user's, without whitespace.
const EMPTY_FILES: [&str; 3] = ["{}", r#"{"version":1}"#, r#"{"$version":4}"#];

/// JSON with comments and trailing commas. Hosts ignore a file with any other syntax extension, so
/// those are errors.
const PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn parse_settings(file: &str) -> Result<(CstRootNode, CstObject), String> {
    let root = CstRootNode::parse(file, &PARSE_OPTIONS)
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let root_object = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let hooks = root_object
        .properties()
        .into_iter()
        .filter(|p| p.decoded_name().as_deref() == Some("hooks"));
    if hooks.count() > 1 {
        return Err("it has the key `hooks` twice".into());
    }
    Ok((root, root_object))
}

fn to_json_value(node: &CstNode) -> Value {
    jsonc_parser::parse_to_serde_value(&node.to_string(), &PARSE_OPTIONS).unwrap_or_default()
}

fn is_managed_hook(hook: &Value) -> bool {
    hook["command"].as_str().is_some_and(|command| command.contains(HOOK_COMMAND_MARKER))
}

/// Returns each event's name and its array of entries.
fn list_events(root_object: &CstObject) -> Vec<(String, CstArray)> {
    let events = root_object.object_value("hooks").map_or_default(|hooks| hooks.properties());
    events.iter().filter_map(|event| event.decoded_name().zip(event.array_value())).collect()
}

/// Returns the managed entries of `file`, omitting hooks that the user added to their groups.
pub(crate) fn extract_entries(file: &str) -> Result<Option<String>, String> {
    let (_root, root_object) = parse_settings(file)?;
    let mut hooks = Map::new();
    for (event, list) in list_events(&root_object) {
        let managed_entries = list.elements().into_iter().filter_map(|entry| {
            let mut entry = to_json_value(&entry);
            let Some(group) = entry.get_mut("hooks").and_then(Value::as_array_mut) else {
                return is_managed_hook(&entry).then_some(entry);
            };
            group.retain(is_managed_hook);
            (!group.is_empty()).then_some(entry)
        });
        let managed_entries: Vec<_> = managed_entries.collect();
        if !managed_entries.is_empty() {
            hooks.insert(event, managed_entries.into());
        }
    }
    Ok((!hooks.is_empty()).then(|| json!({"hooks": hooks}).to_string()))
}

/// Returns `file` with its managed entries replaced by `managed_content`, or `None` if the result
/// has no other content.
pub(crate) fn replace_entries(
    file: &str,
    managed_content: Option<&str>,
) -> Result<Option<String>, String> {
    let (root, root_object) = parse_settings(if file.trim().is_empty() { "{}\n" } else { file })?;
    // Existing settings without a version may need Qwen's migration, which the key would skip.
    if managed_content.is_some_and(|text| text.contains("git-harmonia hook qwen"))
        && root_object.properties().is_empty()
    {
        root_object.insert(0, QWEN_VERSION_KEY, to_cst_value(&json!(4)));
    }
    let managed_content: Value =
        serde_json::from_str(managed_content.unwrap_or("{}")).map_err(|error| error.to_string())?;
    let desired_hooks = managed_content["hooks"].as_object().cloned().unwrap_or_default();
    for (event, list) in list_events(&root_object) {
        if remove_managed_hooks(&list) && !desired_hooks.contains_key(&event) {
            remove_if_empty(root_object.object_value("hooks"), &event);
        }
    }
    for (event, entries) in &desired_hooks {
        for entry in entries.as_array().into_iter().flatten() {
            // Only Cursor's entries are individual hooks rather than groups of hooks.
            if is_managed_hook(entry) && root_object.get(VERSION_KEY).is_none() {
                root_object.insert(0, VERSION_KEY, to_cst_value(&json!(1)));
            }
            let hooks = root_object
                .object_value_or_create("hooks")
                .ok_or("its `hooks` is not an object")?;
            let list = hooks.array_value_or_create(event);
            list.ok_or(format!("its `hooks.{event}` is not a list"))?.append(to_cst_value(entry));
        }
    }
    remove_if_empty(Some(root_object), "hooks");
    let edited = root.to_string();
    let compact_text: String = edited.split_whitespace().collect();
    Ok((!EMPTY_FILES.contains(&compact_text.as_str())).then_some(edited))
}

/// Removes the managed hooks from `list`, and the groups that become empty. Returns whether any
/// were removed.
fn remove_managed_hooks(list: &CstArray) -> bool {
    let mut removed = false;
    for entry in list.elements() {
        let group = entry.as_object().and_then(|entry| entry.array_value("hooks"));
        let filtered_group = group.filter(remove_managed_hooks);
        removed |= filtered_group.is_some();
        if is_managed_hook(&to_json_value(&entry))
            || filtered_group.is_some_and(|group| group.elements().is_empty())
        {
            entry.remove();
            removed = true;
        }
    }
    removed
}

/// Removes `key` from `object` if its array or object contains nothing, not even a comment.
fn remove_if_empty(object: Option<CstObject>, key: &str) {
    let Some(property) = object.and_then(|object| object.get(key)) else { return };
    let text = property.value().map_or_default(|value| value.to_string());
    if text.chars().all(|c| c.is_whitespace() || "[]{}".contains(c)) {
        property.remove();
    }
}

fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_cst_value(value))).collect(),
        ),
    }
}
