//! The protocols of git's `pre-push` and `pre-receive` hooks.

pub(crate) mod pre_push;
pub(crate) mod pre_receive;
pub(crate) mod push_approval;
pub(crate) mod push_command;
