//! Everything that differs by agent host: one module for each host, behind `adapter::HostAdapter`.

pub(crate) mod adapter;
pub(crate) mod claude;
mod codex;
mod copilot;
mod cursor;
pub(crate) mod directories;
pub(crate) mod event;
mod gemini;
mod hook_settings;
pub(crate) mod install;
mod managed_file;
mod opencode;
pub(crate) mod payload;
pub(crate) mod prompts;
mod qwen;
pub(crate) mod registry;
mod unknown_tool;
