//! Snapshots of the command line, exit code, stdout and stderr of each scenario's commands.
//!
//! After an intended change, run `INSTA_UPDATE=always cargo test output::` and review the diff.

mod digests;
mod knowledge;
mod lanes;
mod setup;
mod team;
mod transcript;

use std::fs;
use std::path::Path;

use crate::sandbox::TestUser;

/// Lists `command` and its subcommands, recursively, if their help has the `--json` option.
fn list_json_commands(user: &TestUser, command: &str) -> Vec<String> {
    let help = user.run(&format!("help {command}")).trimmed_stdout();
    let has_json = help.lines().any(|line| line.trim_start().starts_with("--json"));
    let subcommands = help
        .split("\n\n")
        .filter(|section| command.is_empty() || section.starts_with("Commands:"))
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| name.starts_with(|c: char| c.is_ascii_lowercase()) && *name != "help");
    subcommands
        .flat_map(|name| list_json_commands(user, format!("{command} {name}").trim_start()))
        .chain(has_json.then(|| command.to_owned()))
        .collect()
}

#[test]
fn every_command_with_a_json_option_has_a_snapshot() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/output/snapshots");
    let snapshots: String = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "snap"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let mut commands = list_json_commands(&TestUser::without_repo(), "");
    assert!(commands.contains(&"map graph".to_owned()), "cannot parse the help: {commands:?}");
    commands.retain(|command| {
        let pattern =
            format!(r"\$ git harmonia {command} --json.*\nexit code: \d+\n--- stdout\n[\[{{]");
        !regex::Regex::new(&pattern).unwrap().is_match(&snapshots)
    });
    assert!(commands.is_empty(), "no snapshot has JSON from `COMMAND --json` for {commands:?}");
}
