//! Reads tasks and appends their records.

pub(crate) mod artifact;
pub(crate) mod audit;
pub(crate) mod checkpoint;
pub(crate) mod completion;
pub(crate) mod consent;
pub(crate) mod context;
pub(crate) mod current;
pub(crate) mod lookup;
pub(crate) mod mode;
pub(crate) mod pending;
pub(crate) mod record;
pub(crate) mod remark;
pub(crate) mod review_tasks;
pub(crate) mod rounds;
pub(crate) mod scope_history;
pub(crate) mod tickets;
