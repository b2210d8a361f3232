//! The commands that write records.

pub(crate) mod affected;
pub(crate) mod approval;
pub(crate) mod carry;
pub(crate) mod check;
pub(crate) mod findings;
pub(crate) mod format;
pub(crate) mod gate_report;
pub(crate) mod lenses;
pub(crate) mod lifecycle;
pub(crate) mod lock;
pub(crate) mod pushed;
mod revert;
pub(crate) mod review_progress;
pub(crate) mod transaction;
pub(crate) mod verdict;
pub(crate) mod vetoes;
