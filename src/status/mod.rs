//! Computes the status of a revision and its one next step.

pub(crate) mod carry_hint;
pub(crate) mod command;
mod decision;
mod delivery;
pub(crate) mod depth;
mod findings;
mod gate_errors;
pub(crate) mod lenses;
pub(crate) mod next_step;
mod progress;
pub(crate) mod reviewer;
mod secret_hint;
mod size;
pub(crate) mod suggestion;
pub(crate) mod summary;
