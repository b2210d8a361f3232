//! Signed evidence that is bound to git trees, enforced at push and published with it.
//!
//! The library exists for the binary and has no stable API. `CONTRIBUTING.md` lists the layers.
//! Start reading at `model::clearing`.

#![warn(unreachable_pub)]

mod assets;
mod bounded_reader;
mod brief;
pub mod cli;
mod coverage;
mod doctor;
mod env;
mod error;
mod evaluation;
mod files;
mod gate;
mod git;
mod guard;
mod hook;
mod host;
mod integrity;
#[doc(hidden)]
pub mod internals;
mod learning;
mod map;
mod migrate;
mod model;
mod mutation;
mod parallel;
mod platform;
mod process;
mod project;
mod provenance;
mod publish;
mod report;
mod review;
mod runner;
mod secrets;
mod setup;
mod specialist;
mod status;
mod store;
mod syntax;
mod task;
mod text;
mod ticket;
mod trust;
mod verify;
mod workflow;
