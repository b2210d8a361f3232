//! Defines and runs gates, one module for each kind.

mod boundary;
pub(crate) mod cache;
mod changed_files;
pub(crate) mod checkout;
pub(crate) mod command;
pub(crate) mod concurrent;
pub(crate) mod coverage;
mod criteria;
mod findings;
mod integrity;
pub(crate) mod kind;
pub(crate) mod lock;
pub(crate) mod mutation;
pub(crate) mod progress;
pub(crate) mod registry;
pub(crate) mod report_section;
pub(crate) mod result;
pub(crate) mod script;
pub(crate) mod source_files;
pub(crate) mod test_suite;
