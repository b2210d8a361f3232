//! What differs between the test runners, and the command that starts each one's shim.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::process;

/// The variable with this program's process ID. A shim exits when that process is gone.
pub(super) const OWNER_VARIABLE: &str = "HARMONIA_MUTATION_OWNER";

/// The options of `node --test` that the shim replaces. Each may have a value.
const REPLACED_NODE_OPTIONS: [&str; 3] =
    ["--test-reporter", "--test-concurrency", "--test-coverage-"];
/// The options of `node --test` that the shim cannot reproduce.
const UNSUPPORTED_NODE_OPTIONS: [&str; 4] =
    ["-isolation", "--test-shard", "--test-global-setup", "--watch"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Driver {
    Pytest,
    Unittest,
    Vitest,
    Jest,
    Mocha,
    Node,
}

impl Driver {
    pub(super) fn is_python(self) -> bool {
        matches!(self, Self::Pytest | Self::Unittest)
    }

    /// Returns whether all test files share one instance of each module, which the runner loads
    /// before its first request.
    pub(super) fn shares_modules(self) -> bool {
        self.is_python() || self == Self::Mocha
    }

    /// Returns whether a request that is not fresh may see state of an earlier request. Python
    /// forks, Jest creates a realm, and `node --test` starts a process.
    pub(super) fn retains_state(self) -> bool {
        matches!(self, Self::Vitest | Self::Mocha)
    }
}

/// A runner's command as the script started it, after all of its wrappers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct RunnerCommand {
    pub directory: PathBuf,
    #[serde(rename = "runner")]
    pub driver: Driver,
    /// The interpreter.
    pub program: PathBuf,
    /// The interpreter's options.
    pub options: Vec<String>,
    /// The runner's arguments. They follow the runner's script in JavaScript, and the first entry
    /// of `sys.path` in Python.
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

impl RunnerCommand {
    /// Returns an option that prevents the use of a shim, if there is one.
    pub(super) fn find_unsupported_option(&self) -> Option<&String> {
        let is_unsupported =
            |option: &&String| UNSUPPORTED_NODE_OPTIONS.iter().any(|name| option.contains(name));
        self.options.iter().find(is_unsupported)
    }

    /// Builds the command that serves the requests of the channel in `channel_path`, each time
    /// that the file `signal_path` appears.
    pub(super) fn build_server_command(&self, channel_path: &Path, signal_path: &Path) -> Command {
        let mut command = process::new_command(&self.program);
        command.current_dir(&self.directory).env_clear().envs(&self.variables);
        command
            .env("HARMONIA_MUTATION_SIGNAL", signal_path)
            .env(OWNER_VARIABLE, std::process::id().to_string())
            .env("NODE_V8_COVERAGE", "")
            // A mutant's type may differ from the original's.
            .env("TS_NODE_LOG_ERROR", "true");
        let get_shim = |name| channel_path.join(name);
        let mut arguments = self.arguments.iter();
        if self.driver != Driver::Node {
            command.args(&self.options);
        }
        match self.driver {
            Driver::Pytest => command.arg(get_shim("harmonia_server.py")).arg("pytest"),
            Driver::Unittest => command.arg(get_shim("harmonia_server.py")).arg("unittest"),
            Driver::Vitest => command.arg(get_shim("vitest.mjs")),
            // `--reporters` would take the operands that follow it.
            Driver::Jest => command
                .arg("--require")
                .arg(get_shim("jest.cjs"))
                .args(arguments.next())
                .arg(format!("--reporters={}", get_shim("jest.cjs").display()))
                .arg("--noStackTrace"),
            Driver::Mocha => {
                let own_options = self.variables.get("NODE_OPTIONS").map_or("", String::as_str);
                let preload = format_preload_option(&get_shim("mocha.cjs"));
                command.env("NODE_OPTIONS", format!("{own_options} {preload}"))
            }
            Driver::Node => {
                let options = serde_json::json!(list_test_process_options(&self.options));
                command.arg(get_shim("node_test.cjs")).arg(options.to_string())
            }
        };
        command.args(arguments);
        command
    }
}

/// Returns the part of `NODE_OPTIONS` that preloads the module `path`.
pub(super) fn format_preload_option(path: &Path) -> String {
    format!("--require={}", serde_json::json!(path.to_string_lossy()))
}

/// Returns those `options` of `node --test` that apply to the process of one test file.
fn list_test_process_options(options: &[String]) -> Vec<&String> {
    let (mut kept, mut options) = (Vec::new(), options.iter());
    while let Some(option) = options.next() {
        if REPLACED_NODE_OPTIONS.iter().any(|name| option.starts_with(name)) {
            if !option.contains('=') {
                options.next();
            }
        } else if option != "--test" && option != "--experimental-test-coverage" {
            kept.push(option);
        }
    }
    kept
}
