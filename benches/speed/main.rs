//! Times whole processes against baseline commands, and prints a Markdown table.
//!
//! `cargo bench` runs everything; `cargo bench -- tree push` runs those groups.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "a benchmark reports by printing"
)]
#![allow(clippy::disallowed_methods, reason = "the sandbox starts the programs under test")]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/sandbox.rs"]
mod sandbox;
mod timing;

mod coverage;
mod hook;
mod hosts;
mod large_project;
mod learnings;
mod map;
mod push;
mod scale;
mod tickets;
mod tree;
mod verify;
mod why;

/// The name and function of each benchmark group.
const GROUPS: &[(&str, fn())] = &[
    ("tree", tree::run),
    ("push", push::run),
    ("tickets", tickets::run),
    ("verify", verify::run),
    ("learnings", learnings::run),
    ("why", why::run),
    ("map", map::run),
    ("coverage", coverage::run),
    ("hook", hook::run),
    ("hosts", hosts::run),
    // Runs last, because it prints a separate table.
    ("scale", scale::run),
];

fn main() {
    let selected_groups: Vec<_> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    println!("| What | Time | Beside | Its time | Ratio |\n|---|--:|---|--:|--:|");
    for (name, run) in GROUPS {
        if selected_groups.is_empty() || selected_groups.iter().any(|arg| arg == name) {
            run();
        }
    }
}
