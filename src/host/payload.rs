//! Payload parsing and encoding that several hosts share.

use serde_json::{Value, json};

use super::event::{Decision, EventKind, FileEdit, NewText, Tool};

pub(crate) fn get_string<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object[key].as_str().filter(|text| !text.is_empty())
}

pub(crate) fn strip_command_prefix(name: &str) -> Option<String> {
    let name = name.trim().trim_start_matches('/');
    name.strip_prefix("harmonia:").or_else(|| name.strip_prefix("harmonia-")).map(str::to_owned)
}

pub(crate) fn build_permission(decision: &str, reason: &str) -> Value {
    json!({"permissionDecision": decision, "permissionDecisionReason": reason})
}

/// Returns the payload of `event` for a call of the shell tool `tool`, in Claude Code's format.
pub(crate) fn build_tool_payload(event: &str, tool: &str, session: &str, command: &str) -> Value {
    let input = json!({"command": command});
    json!({"hook_event_name": event, "session_id": session, "tool_name": tool, "tool_input": input})
}

/// Returns the first non-empty string in `arguments` under one of `keys`.
pub(crate) fn get_first_string<'a>(arguments: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| get_string(arguments, key))
}

fn get_path(arguments: &Value) -> Option<&str> {
    get_first_string(arguments, &["file_path", "filePath", "path", "dir_path"])
}

/// Parses a shell tool call. A working directory is converted to a leading `cd`, which the guards
/// track, so that the call is still evaluated in the session's repository.
pub(crate) fn parse_shell(arguments: &Value) -> Option<Tool> {
    let command = get_first_string(arguments, &["command", "input"])?;
    Some(Tool::Shell(
        match get_first_string(
            arguments,
            &["workdir", "dir_path", "working_directory", "directory"],
        ) {
            Some(directory) => {
                format!("cd -- {}; {command}", crate::text::quote_shell_word(directory))
            }
            None => command.into(),
        },
    ))
}

/// Parses a tool call that reads a file or searches a directory.
pub(crate) fn parse_read(arguments: &Value) -> Option<Tool> {
    get_path(arguments).map(|path| Tool::Read(path.into()))
}

/// Parses an edit of one file: its new content, a replacement, or an unknown change.
pub(crate) fn parse_edit(arguments: &Value) -> Option<Tool> {
    let get_any =
        |keys: [&str; 3]| keys.iter().find_map(|key| arguments[key].as_str()).map(str::to_owned);
    let old = get_any(["old_string", "oldString", "old_str"]);
    let new = get_any(["new_string", "newString", "new_str"]);
    let text = match (get_any(["content", "contents", "file_text"]), old) {
        (Some(content), _) => NewText::Whole(content),
        (None, Some(old)) => NewText::Replaced(vec![(old, new.unwrap_or_default())]),
        (None, None) => NewText::Unknown,
    };
    Some(Tool::Edit(vec![FileEdit { path: get_path(arguments)?.into(), text }]))
}

/// Parses an `apply_patch` call, whose paths appear only in the patch text.
pub(crate) fn parse_patch(arguments: &Value) -> Option<Tool> {
    let patch = arguments
        .as_str()
        .or_else(|| get_first_string(arguments, &["command", "patchText", "input", "patch"]))?;
    let mut edits: Vec<FileEdit> = Vec::new();
    for line in patch.lines() {
        // In a hunk, a line that starts with a space is context, whatever follows.
        let is_in_update =
            matches!(edits.last(), Some(FileEdit { text: NewText::Replaced(_), .. }));
        let header = if is_in_update { line } else { line.trim_start() }.strip_prefix("*** ");
        if let Some((action, path)) = header.and_then(|header| header.split_once(':')) {
            let text = match action {
                "Add File" => NewText::Whole(String::new()),
                "Update File" => NewText::Replaced(vec![Default::default()]),
                _ => NewText::Unknown,
            };
            if let Some(moved) = edits.last_mut().filter(|_| action == "Move to") {
                moved.text = NewText::Unknown;
            }
            edits.push(FileEdit { path: path.trim().into(), text });
        } else if let Some(edit) = edits.last_mut().filter(|_| header.is_none()) {
            append_patch_line(&mut edit.text, line);
        }
    }
    for edit in &mut edits {
        if let NewText::Replaced(hunks) = &mut edit.text {
            hunks.retain(|(old, new)| old != new);
        }
    }
    (!edits.is_empty()).then_some(Tool::Edit(edits))
}

fn append_patch_line(text: &mut NewText, line: &str) {
    let (sign, line_text) = line.split_at_checked(1).unwrap_or((" ", line));
    let push = |text: &mut String| text.extend([line_text, "\n"]);
    match text {
        NewText::Whole(content) => push(content),
        NewText::Replaced(hunks) if sign == "@" => hunks.push(Default::default()),
        NewText::Replaced(hunks) => {
            let Some((old, new)) = hunks.last_mut() else { return };
            if sign != "+" {
                push(old);
            }
            if sign != "-" {
                push(new);
            }
        }
        NewText::Unknown => {}
    }
}

/// Classifies a prompt from a host that resubmits a stop refusal as a prompt. A refusal must not
/// start a new turn, or the refusal count would be reset.
pub(crate) fn classify_prompt(payload: &Value) -> EventKind {
    let is_stop_refusal =
        get_string(payload, "prompt").is_some_and(|prompt| prompt.contains(STOP_REFUSAL_PREFIX));
    if is_stop_refusal { EventKind::Notification } else { EventKind::Prompt }
}

/// The prefix of a stop refusal, which `classify_prompt` detects.
pub(crate) const STOP_REFUSAL_PREFIX: &str = "[harmonia stop gate]";

/// Joins the context and the notice of `decision`, for a host that cannot display messages to the
/// user.
pub(crate) fn join_context_and_notice(decision: &Decision) -> Option<String> {
    let notice = decision.notice.as_ref().map(|notice| format!("Tell the user: {notice}"));
    [decision.context.clone(), notice].into_iter().flatten().reduce(|a, b| format!("{a}\n{b}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patch_yields_edit_for_every_affected_file() {
        let text = "*** Begin Patch\r\n*** Add File: a b.txt\r\n+x\n+*** Add File: no\n*** Delete File: gone\n\
            *** Update File: src/a.rs\n@@ fn a\n keep\n-old\n+new\n*** End of File\n\
            *** Update File: from\n*** Move to: tests/to\n@@\n+é\n*** End Patch";
        let Some(Tool::Edit(edits)) = parse_patch(&text.into()) else { panic!("no edit") };
        let edits: Vec<_> =
            edits.iter().map(|edit| (edit.path.to_str().unwrap(), edit.text.clone())).collect();
        let expected = [
            ("a b.txt", NewText::Whole("x\n*** Add File: no\n".into())),
            ("gone", NewText::Unknown),
            ("src/a.rs", NewText::Replaced(vec![("keep\nold\n".into(), "keep\nnew\n".into())])),
            ("from", NewText::Unknown),
            ("tests/to", NewText::Unknown),
        ];
        assert_eq!(edits, expected);
    }
}
