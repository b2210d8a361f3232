//! The top-level help, with the commands in groups, which clap does not support.

use super::commands::GROUPS;
use super::ui::{BOLD, paint};

/// The commands that `-h` lists, by heading.
const COMMON_GROUPS: &[(&str, &[&str])] = &[
    ("Set up", &["init", "install", "doctor"]),
    ("Check a change", &["status", "check", "diff", "review"]),
    ("Decide on it", &["accept", "reject", "finding"]),
    ("Look back", &["log", "why"]),
];

/// Git runs `man` for `git harmonia --help`, so this names `help`.
const COMMON_FOOTER: &str = "`git harmonia help` lists every command, and `git harmonia COMMAND -h` describes\n\
                             one. `git harmonia demo` shows the whole workflow.";

/// Builds the template: of all commands if the arguments ask for `help`, or else of the common ones.
pub(super) fn build_help_template() -> String {
    let is_complete = std::env::args_os().any(|word| word == "help" || word == "--help");
    let format_heading = |title: &str| paint(BOLD.underline(), format!("{title}:"));
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    let mut push_group = |title: &str, commands: &[(&str, &str)]| {
        template += &format!("\n{}\n", format_heading(title));
        for (name, help) in commands {
            let width = if is_complete { 12 } else { 8 };
            template += &format!("  {}{help}\n", paint(BOLD, format!("{name:width$}")));
        }
    };
    if is_complete {
        GROUPS.iter().for_each(|(title, commands)| push_group(title, commands));
        return template + &format!("\n{}\n{{options}}", format_heading("Options"));
    }
    let find_command = |name: &&str| {
        GROUPS.iter().flat_map(|(_, commands)| *commands).find(|(other, _)| other == name).copied()
    };
    for (title, names) in COMMON_GROUPS {
        push_group(title, &Vec::from_iter(names.iter().filter_map(find_command)));
    }
    template + &format!("\n{}\n{{options}}\n\n{COMMON_FOOTER}", format_heading("Options"))
}
