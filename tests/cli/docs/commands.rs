//! Generates docs/commands.md from the binary's help.

use super::{assert_generated_file, read_file};
use crate::sandbox::TestUser;

/// The number of commands from which an option with one description is described only once.
const MIN_SHARED_COUNT: usize = 4;

/// An entry of a help section: a command, an argument or an option, and its description.
type Entry = (String, String);

/// The parsed help of one command.
struct CommandHelp {
    name: String,
    /// The description, and any paragraph after the options.
    prose: Vec<String>,
    usage: String,
    entries: Vec<Entry>,
}

/// Parses the entries below the heading of the help section `section`, and unwraps their lines.
fn parse_entries(section: &str) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for line in section.lines().skip(1) {
        let content = line.trim();
        if line.len() - line.trim_start().len() <= 6 {
            let (term, description) = content.split_once("  ").unwrap_or((content, ""));
            entries.push((term.into(), description.trim().into()));
        } else if let Some((_, description)) = entries.last_mut() {
            *description = format!("{description} {content}").trim().into();
        }
    }
    entries.retain(|(term, _)| !["help", "-C <DIR>", "-h, --help"].contains(&term.as_str()));
    entries
}

/// Returns the help of the command `name`, then that of its subcommands.
fn load_help(user: &TestUser, name: &str) -> Vec<CommandHelp> {
    let (prose, usage, entries) = Default::default();
    let (mut help, mut subcommands) =
        (CommandHelp { name: name.into(), prose, usage, entries }, Vec::new());
    for section in user.run(&format!("{name} -h")).trimmed_stdout().split("\n\n") {
        let unwrapped = Vec::from_iter(section.split_whitespace()).join(" ");
        match section.split_once(':').map(|(heading, _)| heading) {
            Some("Usage") => help.usage = unwrapped.replace("Usage: git harmonia ", ""),
            Some("Arguments" | "Options") => help.entries.extend(parse_entries(section)),
            Some("Commands") => subcommands = parse_entries(section),
            _ => help.prose.push(unwrapped),
        }
    }
    let subcommands =
        subcommands.iter().flat_map(|(it, _)| load_help(user, &format!("{name} {it}")));
    [help].into_iter().chain(subcommands).collect()
}

/// Formats a term such as `--task <ID>` as `--task ID`.
fn format_term(term: &str) -> String {
    term.replace(['<', '>'], "")
}

/// Formats prose so that Markdown renders it literally, apart from its code spans.
fn format_prose(prose: &str) -> String {
    let escape_text = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('*', r"\*").replace('<', r"\<"),
        _ => part.to_owned(),
    };
    Vec::from_iter(prose.split('`').enumerate().map(escape_text)).join("`")
}

fn format_entry((term, description): &Entry) -> String {
    format!("- `{}`: {}\n", format_term(term), format_prose(description))
}

fn format_command(help: &CommandHelp, shared_options: &[&Entry]) -> String {
    let (shared, mut own): (Vec<_>, Vec<_>) =
        help.entries.iter().partition(|entry| shared_options.contains(entry));
    own.retain(|(term, description)| term.starts_with('-') || !description.is_empty());
    let shared = shared.iter().map(|(term, _)| format!(" [{}]", term.split(' ').next().unwrap()));
    let synopsis = format_term(&help.usage.replace(" [OPTIONS]", "")) + &String::from_iter(shared);
    let heading =
        if help.name.contains(' ') { String::new() } else { format!("\n### {}\n", help.name) };
    let entries = String::from_iter(own.into_iter().map(format_entry));
    format!("{heading}\n`{synopsis}`: {}\n{entries}", format_prose(&help.prose.join(". ")))
}

#[test]
fn command_reference_matches_help_output() {
    let user = TestUser::without_repo();
    let top_level = user.run("help").trimmed_stdout();
    let sections = top_level.split("\n\n").skip(2).filter(|it| !it.starts_with("Options:"));
    let groups = Vec::from_iter(sections.map(|section| {
        let commands = section.lines().skip(1).filter(|line| !line.starts_with("   "));
        let commands =
            commands.flat_map(|line| load_help(&user, line.split_whitespace().next().unwrap()));
        (section.split(':').next().unwrap(), Vec::from_iter(commands))
    }));
    let entries = Vec::from_iter(groups.iter().flat_map(|(_, it)| it).flat_map(|it| &it.entries));
    let mut shared_options = entries.clone();
    shared_options.retain(|entry| {
        entry.0.starts_with("--")
            && entries.iter().filter(|it| *it == entry).count() >= MIN_SHARED_COUNT
    });
    shared_options.sort();
    // A synopsis gives only the name, so a name has at most one shared description.
    shared_options.dedup_by_key(|(term, _)| term.split(' ').next().map(str::to_owned));

    let mut page = read_file("docs/commands.md").split("\n## ").next().unwrap().to_owned();
    page += "\n## Shared options\n\n";
    page.extend(shared_options.iter().map(|entry| format_entry(entry)));
    for (title, commands) in &groups {
        page += &format!("\n## {title}\n");
        page.extend(commands.iter().map(|help| format_command(help, &shared_options)));
    }
    assert_generated_file("docs/commands.md", &page);
}

#[test]
fn short_help_fits_one_screen_and_other_listings_have_every_command() {
    let user = TestUser::without_repo();
    let short_help = user.run("-h").assert_contains("`git harmonia help`").trimmed_stdout();
    assert!(short_help.lines().count() <= 35 && !short_help.contains("statusline"), "{short_help}");
    assert!(short_help.lines().all(|line| line.chars().count() <= 80), "{short_help}");
    for command in ["help", "--help", "man", "completions bash"] {
        user.run(command).assert_ok().assert_contains("statusline").assert_contains("accept");
    }
}
