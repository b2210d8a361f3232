//! Finds the tasks that produced a commit or a line, also after a forge rewrote the commits.
//!
//! The results are for display. Nothing here affects whether a change is cleared.

mod chain;
mod descendants;
mod lines;
mod location;
mod owners;
mod patch;
mod records;
mod search;

pub(crate) use chain::ReviewedChange;
pub(crate) use lines::{LineGroup, LineOrigin};
pub(crate) use location::{Location, Provenance};
pub(crate) use records::record_patches;
pub(crate) use search::History;
