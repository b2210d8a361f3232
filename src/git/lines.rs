//! Line-level diffs.

use super::hunks::{Hunk, compute_hunks};

/// Returns the 1-based numbers of the lines in `new` that `git diff` would show as added.
///
/// Git attributes are ignored, so marking a file `-diff` does not hide its lines.
pub(crate) fn compute_added_lines(old: &str, new: &str) -> Vec<u32> {
    let hunks = compute_hunks(old.as_bytes(), new.as_bytes());
    hunks.into_iter().flat_map(|hunk| hunk.new).map(|index| index + 1).collect()
}

/// Formats the lines that differ between `old` and `new` as the hunks of a unified diff without
/// context.
pub(crate) fn format_line_diff(old: &str, new: &str) -> String {
    let mut output = String::new();
    for Hunk { old: removed, new: added } in compute_hunks(old.as_bytes(), new.as_bytes()) {
        let sides = [('-', old, removed), ('+', new, added)];
        output += "@@";
        for (sign, _, range) in &sides {
            let start = range.start + u32::from(!range.is_empty());
            output += &format!(" {sign}{start},{}", range.len());
        }
        output += " @@\n";
        for (sign, text, range) in sides {
            let lines = text.lines().skip(range.start as usize).take(range.len());
            output.extend(lines.map(|line| format!("{sign}{line}\n")));
        }
    }
    output
}

/// Returns the 1-based line of `new` that corresponds to `line` of `old`, and whether it is
/// unchanged. A line next to an insertion counts as changed.
pub(crate) fn map_line(old: &str, new: &str, line: u32) -> (u32, bool) {
    let hunks = compute_hunks(old.as_bytes(), new.as_bytes());
    let index = line.saturating_sub(1);
    let (mut new_index, mut is_unchanged) = (index, true);
    for Hunk { old: before, new: after } in &hunks {
        is_unchanged &= !(before.is_empty() && [index, line].contains(&before.start));
        if before.end <= index {
            new_index = index - before.end + after.end;
        } else if before.start <= index {
            // A moved or reindented line is recognised if exactly one added line has its text.
            let text = old.lines().nth(index as usize).unwrap_or_default().trim();
            let lines = Vec::from_iter(new.lines());
            let added = hunks.iter().flat_map(|hunk| hunk.new.clone());
            let matches = Vec::from_iter(added.filter(|it| lines[*it as usize].trim() == text));
            let nearest =
                (after.start + index - before.start).min(after.end.max(after.start + 1) - 1);
            new_index = if let [only] = matches[..] { only } else { nearest };
            return ((new_index + 1).min(lines.len().max(1) as u32), false);
        }
    }
    (new_index + 1, is_unchanged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_follows_edits() {
        let to_lines =
            |words: &str| words.split(' ').map(|it| format!("{it}\n")).collect::<String>();
        for (new, line, expected) in [
            ("x y a b c d e", 3, (5, true)),
            ("c d e", 4, (2, true)),
            ("a b c d e x", 2, (2, true)),
            ("a b X d e", 3, (3, false)),
            ("x a b \tc d e", 3, (4, false)),
            ("b c d e a", 1, (5, false)),
            ("a b c", 5, (3, false)),
            ("a b x c d e", 2, (2, false)),
            ("a b x c d e", 3, (4, false)),
        ] {
            assert_eq!(map_line(&to_lines("a b c d e"), &to_lines(new), line), expected, "{new}");
        }
    }
}
