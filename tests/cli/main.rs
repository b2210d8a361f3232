//! Integration tests that run the real binary against real git, in temporary directories with a
//! cleared environment.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(clippy::disallowed_methods, reason = "the sandbox starts the programs under test")]

mod sandbox;

mod accept_screen;
mod approval;
mod architecture;
mod change_gates;
mod check;
mod check_cost;
mod coverage;
mod coverage_exclusions;
mod data_loss;
mod demo;
mod depth;
mod docs;
mod findings;
mod format;
mod hints;
mod hook_managers;
mod hook_setup;
mod hooks;
mod host_sandbox;
mod hosts;
mod import;
mod inheritance;
mod init;
mod install;
mod integrity;
mod isolation;
mod learnings;
mod lenses;
mod lifecycle;
mod limits;
mod logging;
mod long_runs;
mod map;
mod mutation;
mod next_step;
mod output;
mod packages;
mod page;
mod policy;
mod proposal;
mod publishing;
mod push;
mod remotes;
mod repositories;
mod review;
mod route;
mod run;
mod scenarios;
mod tasks;
mod team;
mod test_results;
mod ticket_steps;
mod ticket_worktrees;
mod tickets;
mod tree;
