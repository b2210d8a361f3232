//! Conversions of arguments and paths for Windows. They call no Windows API, so their tests run on
//! every platform.

/// Quotes `argument` for the command line of an MSYS2 program, such as Git's `sh`. Its runtime
/// expands globs and single quotes in an unquoted argument, and treats every backslash in a quoted
/// one as an escape, unlike the C runtime for which `Command::arg` quotes.
pub(super) fn quote_msys_argument(argument: &str) -> String {
    format!("\"{}\"", argument.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Removes the slash that the path of a file URI has before its drive letter, as in `/c:/work`.
pub(super) fn strip_slash_before_drive(path: &str) -> &str {
    match path.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn msys_argument_is_always_quoted_and_escapes_every_backslash() {
        assert_eq!(quote_msys_argument("'a'*{b}"), r#""'a'*{b}""#);
        assert_eq!(quote_msys_argument(r#"echo "\\n" \"#), r#""echo \"\\\\n\" \\""#);
        assert_eq!(quote_msys_argument(""), r#""""#);
    }

    #[test]
    fn slash_is_stripped_only_before_drive_letter() {
        assert_eq!(strip_slash_before_drive("/c:/work"), "c:/work");
        for path in ["C:/work", "/c/work", "//server/share", "/"] {
            assert_eq!(strip_slash_before_drive(path), path);
        }
    }
}
