//! Decoding, escaping and formatting of untrusted text from users, agents and file names.

use std::borrow::Cow;
use std::fmt::Write;

use sha2::{Digest, Sha256};

/// Decodes `bytes` as UTF-8, or as UTF-16 if they start with its byte-order mark.
///
/// Returns `None` for malformed input, so that no byte is silently replaced.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

/// Normalises line endings in Markdown or YAML `text`, and converts Unicode whitespace in its
/// markup to ASCII spaces.
///
/// An accidental no-break space would otherwise cause a heading or list item to be parsed as a
/// paragraph.
pub(crate) fn normalize_markup_whitespace(text: &str) -> String {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    let normalize_spaces = |markup: &str| {
        markup
            .replace(['\u{200b}', '\u{feff}'], "")
            .replace(|c: char| !c.is_ascii() && is_blank(c), " ")
    };
    let line = |line: &str| {
        let mut content =
            line.trim_start_matches(|c: char| is_blank(c) || "-*+.)0123456789".contains(c));
        if content.starts_with('#') {
            return normalize_spaces(line);
        }
        let after_key =
            content.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
        if let Some(value) = after_key.strip_prefix(':') {
            content = value.trim_start_matches(is_blank);
        }
        let (prefix, trimmed_content) =
            (&line[..line.len() - content.len()], content.trim_end_matches(is_blank));
        format!(
            "{}{trimmed_content}{}",
            normalize_spaces(prefix),
            normalize_spaces(&content[trimmed_content.len()..])
        )
    };
    Vec::from_iter(text.replace("\r\n", "\n").split(['\n', '\r']).map(line)).join("\n")
}

/// Escapes the control and bidirectional formatting characters in `text`, except newlines and tabs.
pub(crate) fn escape_controls(text: &str) -> String {
    escape_except(&text.replace("\r\n", "\n"), |c| c == '\n' || c == '\t')
}

/// Like `escape_controls`, but also escapes newlines and tabs. For single-line text such as a title
/// or a path.
pub(crate) fn escape_line(text: &str) -> String {
    escape_except(text, |_| false)
}

fn escape_except(text: &str, is_allowed: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || is_bidi_control) && !is_allowed(c) {
            let _ = write!(escaped, "{}", c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Formats a workflow command of GitHub Actions, without the `properties` whose value is empty.
pub(crate) fn format_workflow_command(
    name: &str,
    properties: &[(&str, &str)],
    message: &str,
) -> String {
    let escape = |text: &str| escape_controls(text).replace('%', "%25").replace('\n', "%0A");
    let properties =
        properties.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| {
            format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C"))
        });
    format!("::{name} {}::{}", Vec::from_iter(properties).join(","), escape(message.trim_end()))
}

/// Quotes `word` for a POSIX shell, if necessary.
pub(crate) fn quote_shell_word(word: &str) -> Cow<'_, str> {
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only NUL cannot be quoted")
}

/// Returns a run of backticks that is longer than any in `text`, and at least `min_length` long.
pub(crate) fn build_backtick_fence(text: &str, min_length: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

/// Formats the single-line `text` as a Markdown code span, so that it is rendered literally.
pub(crate) fn format_code_span(text: &str) -> String {
    let fence = build_backtick_fence(text, 1);
    let padding = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Returns the last component of the `/`-separated `path`.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns every split of `path` into a directory, which is empty or ends in `/`, and a path
/// relative to it.
pub(crate) fn list_path_splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let offsets = std::iter::once(0).chain(path.match_indices('/').map(|(index, _)| index + 1));
    offsets.map(|index| path.split_at(index))
}

/// Returns the SHA-256 of `bytes` in lower-case hex.
pub(crate) fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Formats `n` with `noun`, pluralised as necessary: `1 file`, `2 files`.
pub(crate) fn format_count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Formats `bytes` in the largest binary unit that it reaches, rounded down.
pub(crate) fn format_size(bytes: u64) -> String {
    let unit_index = (bytes.max(1).ilog2() / 10).min(3);
    format!(
        "{} {}",
        bytes >> (10 * unit_index),
        ["bytes", "KiB", "MiB", "GiB"][unit_index as usize]
    )
}

/// Joins the first `max_count` of `items` on one line, followed by the number of omitted items.
pub(crate) fn join_truncated<T: AsRef<str>>(items: &[T], max_count: usize) -> String {
    let escaped_items: Vec<_> =
        items.iter().take(max_count).map(|item| escape_line(item.as_ref())).collect();
    match items.len() - escaped_items.len() {
        0 => escaped_items.join(", "),
        omitted_count => format!("{} and {omitted_count} more", escaped_items.join(", ")),
    }
}

/// Replaces the user information and the query of `url`, either of which can be a credential, with
/// `***`. Text without `://` is returned unchanged.
pub(crate) fn redact_url(url: &str) -> String {
    let Some((scheme, remainder)) = url.split_once("://") else { return url.to_owned() };
    let (location, query) = remainder.split_once('?').unzip();
    // This `@` is either in the query or ends a password that contains `?`.
    if query.is_some_and(|query| query.contains('@')) {
        return format!("{scheme}://***");
    }
    let location = location.unwrap_or(remainder);
    let query = if query.is_some() { "?***" } else { "" };
    // The last `@` is used, because a password may contain an unescaped `/` or `@`.
    match location.rsplit_once('@') {
        Some((_, host_and_path)) => format!("{scheme}://***@{host_and_path}{query}"),
        None => format!("{scheme}://{location}{query}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_strips_byte_order_marks() {
        assert_eq!(decode(b"\xef\xbb\xbfa").as_deref(), Some("a"));
        assert_eq!(decode(b"\xff\xfea\0").as_deref(), Some("a"));
        assert_eq!(decode(b"caf\xe9"), None);
    }

    #[test]
    fn unicode_spaces_are_normalized_in_markup_and_preserved_in_content() {
        let input = "\u{feff}##\u{a0}A\u{a0}B\r\n\u{a0}-\u{202f}run:\u{a0}a\u{a0}b\u{200b}\r\tc";
        assert_eq!(normalize_markup_whitespace(input), "## A B\n - run: a\u{a0}b\n\tc");
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(escape_controls("a\x1b[2J\r\nb\rc"), "a\\u{1b}[2J\nb\\rc");
        assert_eq!(escape_line("é\n\u{202e}"), "é\\n\\u{202e}");
    }
}
