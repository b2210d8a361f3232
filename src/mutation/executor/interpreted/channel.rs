//! The directory through which an executor talks to the shims.
//!
//! `request.json` has the current [`Request`], and `names.json` the name of every known test. Each
//! process that loads instrumented code reads the request, and appends lines to `events`. One file
//! orders a child process's events among those of the test that started it, and needs no inherited
//! descriptor or variable.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::error::{Context, Result};

macro_rules! embed_shims {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("shims/", $name)))),*] };
}

/// The name and text of each file that a channel's directory starts with.
const SHIMS: [(&str, &str); 11] = embed_shims![
    "harmonia_pytest.py",
    "harmonia_server.py",
    "harmonia_switch.py",
    "harmonia_unittest.py",
    "jest.cjs",
    "jest_circus.cjs",
    "mocha.cjs",
    "node_test.cjs",
    "switch.cjs",
    "vitest.mjs",
    "vitest_runner.mjs"
];

/// A test as its shim names it. Tests with equal IDs are selected together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct TestId {
    /// An absolute path.
    pub file: String,
    pub name: String,
}

/// One run of a runner's tests.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Request<'a> {
    /// The index of the active mutant.
    pub mutant: Option<usize>,
    /// The tests to run, or `None` for all.
    pub tests: Option<Vec<&'a TestId>>,
    /// Whether the run continues after a failure, and reports each probe once for each test.
    pub is_survey: bool,
    /// Whether the tests run in a process that has run no other request.
    pub is_fresh: bool,
}

/// A line of the `events` file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Event {
    /// The runner has started, and accepts one request, or several if `is_reusable`.
    Ready {
        is_reusable: bool,
    },
    /// The tests run in the process `pid`.
    Worker {
        pid: u32,
    },
    /// The runner loads the test file `file`, and the modules that it imports.
    FileStart {
        file: String,
    },
    TestStart(TestId),
    TestEnd {
        is_skipped: bool,
        seconds: f64,
    },
    /// A fixture that outlives the current test is being set up.
    FixtureStart,
    FixtureEnd,
    /// Instrumented code executed `probe`: the index of a mutant, or the number of a file.
    Hit {
        probe: usize,
    },
    /// A test or a hook failed.
    Failure,
    /// A test file could not be loaded.
    LoadError,
    /// The file `path` is an imported module.
    Module {
        path: PathBuf,
    },
    /// Each requested test has run, or a failure has stopped the run.
    Completed,
    /// The runner accepts the next request.
    Idle,
}

pub(super) struct Channel {
    directory: TempDir,
    events: File,
    /// The bytes of `events` after the last complete line.
    partial_line: Vec<u8>,
}

impl Channel {
    /// Creates a channel in a new directory below `parent`.
    pub(super) fn create(parent: &Path) -> Result<Self> {
        const ACTION: &str = "create a directory for the test runner's shims";
        let directory = TempDir::with_prefix_in("channel-", parent).context(ACTION)?;
        for (name, text) in SHIMS.into_iter().chain([("events", ""), ("names.json", "[]")]) {
            fs::write(directory.path().join(name), text).context(ACTION)?;
        }
        let events = File::open(directory.path().join("events")).context(ACTION)?;
        let channel = Self { directory, events, partial_line: Vec::new() };
        channel.write_json("request.json", &Request::default())?;
        Ok(channel)
    }

    pub(super) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Atomically replaces the file `name`.
    pub(super) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(value).context(format_args!("encode {name}"))?;
        crate::files::write_atomic(&self.path().join(name), bytes)
    }

    /// Returns the events that have been appended since the previous call.
    pub(super) fn read_events(&mut self) -> Result<Vec<Event>> {
        self.events.read_to_end(&mut self.partial_line).context("read the test runner's events")?;
        let end = memchr::memrchr(b'\n', &self.partial_line).map_or(0, |index| index + 1);
        let text = String::from_utf8_lossy(&self.partial_line[..end]).into_owned();
        self.partial_line.drain(..end);
        // A killed process may have written part of a line.
        Ok(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }
}
