//! The hunks between two versions of a file. Line indexes are 0-based.

use std::ops::Range;

use bstr::ByteSlice;
use gix::diff::blob::{Algorithm, InternedInput, diff_with_slider_heuristics};

/// A range of old lines, and the range of new lines that replaces it.
#[derive(Clone, Debug)]
pub(crate) struct Hunk {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

/// Returns the hunks of the diff from `old` to `new`, without context.
pub(crate) fn compute_hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let diff = diff_with_slider_heuristics(Algorithm::Myers, &InternedInput::new(old, new));
    diff.hunks().map(|hunk| Hunk { old: hunk.before, new: hunk.after }).collect()
}

/// Returns the old index of the new line `index`, or `None` if one of `hunks` adds that line.
pub(crate) fn find_old_index(hunks: &[Hunk], index: u32) -> Option<u32> {
    match hunks[..hunks.partition_point(|hunk| hunk.new.start <= index)].last() {
        Some(hunk) => Some(index.checked_sub(hunk.new.end)? + hunk.old.end),
        None => Some(index),
    }
}

/// Applies the diff from `old` to `new` to `target`.
///
/// Returns `None` unless every hunk applies. A three-way merge would also accept a hunk that
/// `target` already contains.
pub(crate) fn apply_diff(old: &[u8], new: &[u8], target: &[u8]) -> Option<Vec<u8>> {
    let target_hunks = compute_hunks(target, old);
    let find_target_index = |index| find_old_index(&target_hunks, index).map(|it| it as usize);
    let [new_lines, target_lines] =
        [new, target].map(|text| Vec::from_iter(text.lines_with_terminator()));
    let (mut lines, mut position) = (Vec::<&[u8]>::new(), 0);
    for hunk in compute_hunks(old, new) {
        let start = match hunk.old.start.checked_sub(1) {
            _ if !hunk.old.is_empty() => find_target_index(hunk.old.start)?,
            Some(previous) => find_target_index(previous)
                .map(|index| index + 1)
                .or_else(|| find_target_index(hunk.old.start))?,
            None => 0,
        };
        if !hunk.old.clone().zip(start..).all(|(index, it)| find_target_index(index) == Some(it)) {
            return None;
        }
        lines.extend(target_lines.get(position..start)?);
        lines.extend(new_lines.get(hunk.new.start as usize..hunk.new.end as usize)?);
        position = start + hunk.old.len();
    }
    lines.extend(target_lines.get(position..)?);
    Some(lines.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diff_applies_only_if_every_hunk_applies() {
        let to_lines = |text: &str| text.bytes().flat_map(|byte| [byte, b'\n']).collect::<Vec<_>>();
        for (old, new, target, expected) in [
            ("xabc", "xaBc", "abc", Some("aBc")),
            ("abcx", "AabCx", "abc", Some("AabC")),
            ("abc", "abcd", "yabc", Some("yabcd")),
            ("axb", "axNb", "ab", Some("aNb")),
            ("axc", "abc", "abc", None),
            ("abxc", "ac", "abc", None),
        ] {
            let actual = apply_diff(&to_lines(old), &to_lines(new), &to_lines(target));
            assert_eq!(actual, expected.map(to_lines), "{old} to {new} on {target}");
        }
    }
}
