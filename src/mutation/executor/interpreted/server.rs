//! One process of a test runner, which serves requests under time and memory limits.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::channel::{Channel, Event, Request, TestId};
use super::driver::RunnerCommand;
use crate::error::Result;
use crate::process::{self, BackgroundProcess};
use crate::{files, text};

/// The time that a runner has for its global teardown, or to notice the end of its worker.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The number of requests after which a runner is replaced, since Jest and Vitest leak memory.
const MAX_REQUESTS: usize = 500;

/// The resources that one request may use.
pub(super) struct Limits<'a> {
    pub deadline: Instant,
    /// The longest time outside a test: for starting, and for loading a file.
    pub load_timeout: Duration,
    /// Returns the longest time for a test.
    pub get_test_timeout: &'a dyn Fn(&TestId) -> Duration,
    /// The number of bytes by which the resident memory may grow.
    pub memory_growth: u64,
}

/// What a runner did for one request.
#[derive(Default)]
pub(super) struct Trace {
    pub events: Vec<Event>,
    /// Whether the runner exceeded a limit, and was killed.
    pub is_timeout: bool,
    /// The longest time outside a test.
    pub load_duration: Duration,
    /// The highest resident memory that was sampled, in bytes.
    pub peak_memory: u64,
}

#[derive(PartialEq)]
enum State {
    Idle,
    /// The process is starting, running a request, or has exited.
    Unavailable,
}

pub(super) struct Server {
    process: BackgroundProcess,
    /// The file whose appearance starts a request, or stops the runner if it is empty.
    signal_path: PathBuf,
    log_path: PathBuf,
    state: State,
    remaining_request_count: usize,
}

impl Server {
    /// Starts `command`, which loads its code under `request`, and waits until it is ready.
    pub(super) fn start(
        command: &RunnerCommand,
        channel: &mut Channel,
        request: &Request<'_>,
        limits: &Limits<'_>,
        trace: &mut Trace,
    ) -> Result<Self> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let [signal_path, log_path] =
            ["signal", "log"].map(|name| channel.path().join(format!("{id}.{name}")));
        channel.read_events()?;
        channel.write_json("request.json", request)?;
        let command = command.build_server_command(channel.path(), &signal_path);
        let process = BackgroundProcess::spawn(command, &log_path)?;
        let state = State::Unavailable;
        let mut server = Self { process, signal_path, log_path, state, remaining_request_count: 0 };
        server.wait_until_idle(channel, limits, trace)?;
        Ok(server)
    }

    /// Returns whether the runner accepts a request.
    pub(super) fn is_available(&mut self) -> bool {
        self.state == State::Idle && self.remaining_request_count > 0 && !self.process.has_exited()
    }

    /// Returns whether the runner accepts more than one further request.
    pub(super) fn is_reusable(&self) -> bool {
        self.remaining_request_count > 1
    }

    /// Runs `request` if the runner is available, and adds its events to `trace`.
    pub(super) fn run_request(
        &mut self,
        channel: &mut Channel,
        request: &Request<'_>,
        limits: &Limits<'_>,
        trace: &mut Trace,
    ) -> Result<()> {
        if !self.is_available() {
            return Ok(());
        }
        channel.read_events()?;
        channel.write_json("request.json", request)?;
        files::write_atomic(&self.signal_path, "run")?;
        self.remaining_request_count -= 1;
        self.wait_until_idle(channel, limits, trace)
    }

    /// Returns the line of the runner's output that is likeliest to explain its failure.
    pub(super) fn read_error_line(&self) -> String {
        let log = files::read_prefix(&self.log_path, 1 << 16).ok().flatten().unwrap_or_default();
        let log = anstream::adapter::strip_str(&String::from_utf8_lossy(&log)).to_string();
        let line = log.lines().rfind(|line| line.to_ascii_lowercase().contains("error:"));
        text::escape_line(line.unwrap_or_default().trim()).to_string()
    }

    fn wait_until_idle(
        &mut self,
        channel: &mut Channel,
        limits: &Limits<'_>,
        trace: &mut Trace,
    ) -> Result<()> {
        self.state = State::Unavailable;
        let start_time = Instant::now();
        let (mut step_start_time, mut step_timeout) = (start_time, limits.load_timeout);
        let (mut worker_pid, mut sample_time, mut first_memory) =
            (self.process.id(), start_time, None);
        loop {
            let has_exited = self.process.has_exited();
            for event in channel.read_events()? {
                if !matches!(event, Event::Hit { .. } | Event::FixtureStart | Event::FixtureEnd) {
                    if !matches!(event, Event::TestEnd { .. } | Event::Failure) {
                        trace.load_duration = trace.load_duration.max(step_start_time.elapsed());
                    }
                    (step_start_time, step_timeout) = (Instant::now(), limits.load_timeout);
                }
                match &event {
                    Event::TestStart(test) => step_timeout = (limits.get_test_timeout)(test),
                    Event::Worker { pid } => worker_pid = *pid,
                    Event::Ready { is_reusable } => {
                        self.remaining_request_count = if *is_reusable { MAX_REQUESTS } else { 1 };
                        self.state = State::Idle;
                    }
                    Event::Idle => self.state = State::Idle,
                    _ => {}
                }
                // A runner reports the end of a killed worker as a failure.
                if !trace.is_timeout {
                    trace.events.push(event);
                }
            }
            if self.state == State::Idle || has_exited {
                return Ok(());
            }
            let mut exceeds_memory = false;
            if sample_time.elapsed() > MEMORY_POLL_INTERVAL {
                let memory = self.process.measure_memory();
                let growth = memory.saturating_sub(*first_memory.get_or_insert(memory));
                exceeds_memory = growth > limits.memory_growth;
                (sample_time, trace.peak_memory) = (Instant::now(), trace.peak_memory.max(memory));
            }
            if process::is_interrupted()
                || trace.is_timeout && step_start_time.elapsed() > SHUTDOWN_TIMEOUT
                || Instant::now() > limits.deadline + SHUTDOWN_TIMEOUT
            {
                self.process.kill_subtree(self.process.id());
                return Ok(());
            }
            let exceeds_time =
                step_start_time.elapsed() > step_timeout || Instant::now() > limits.deadline;
            if (exceeds_time || exceeds_memory) && !trace.is_timeout {
                self.process.kill_subtree(worker_pid);
                (trace.is_timeout, step_start_time) = (true, Instant::now());
            }
            let is_long_run = start_time.elapsed() > Duration::from_millis(100);
            std::thread::sleep(Duration::from_millis(if is_long_run { 5 } else { 1 }));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.state == State::Idle && files::write_atomic(&self.signal_path, "").is_ok() {
            self.process.wait_for_exit(SHUTDOWN_TIMEOUT);
        }
        let _ = std::fs::remove_file(&self.log_path);
    }
}
