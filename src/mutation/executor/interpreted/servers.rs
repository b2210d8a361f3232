//! The processes of a script's runners, which one executor uses.

use std::time::{Duration, Instant};

use super::channel::{Channel, Event, Request, TestId};
use super::driver::{Driver, RunnerCommand};
use super::server::{Limits, Server, Trace};
use super::survey::{Status, Survey};
use crate::error::Result;
use crate::mutation::executor::interface::{Outcome, Workspace};
use crate::mutation::executor::leftovers::DirectorySnapshot;

/// The part of each time limit that does not depend on the survey.
const BASE_TIMEOUT: Duration = Duration::from_millis(1500);
/// The growth of resident memory at which a run counts as a timeout, besides that of the survey.
const BASE_MEMORY_GROWTH: u64 = 1 << 30;

/// Whether a run may use a process that has loaded the code or run tests before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    Warm,
    Fresh,
}

/// A run of some tests of one runner. Indices are those of [`Survey::tests`].
pub(super) struct Run {
    pub outcome: Outcome,
    /// The tests that started, in order, up to the one that failed.
    pub sequence: Vec<usize>,
    /// Whether the active mutant was executed.
    pub is_reached: bool,
}

pub(super) struct Servers {
    channel: Channel,
    commands: Vec<RunnerCommand>,
    /// The process of each runner that serves warm runs.
    warm_servers: Vec<Option<Server>>,
    snapshot: DirectorySnapshot,
    /// The longest time that a test has needed beyond its usual time in a run without a mutant.
    pub setup_duration: Duration,
}

impl Servers {
    pub(super) fn new(channel: Channel, commands: Vec<RunnerCommand>) -> Self {
        let warm_servers = commands.iter().map(|_| None).collect();
        let snapshot = DirectorySnapshot::default();
        Self { channel, commands, warm_servers, snapshot, setup_duration: Duration::ZERO }
    }

    /// Runs all tests without a mutant. Returns the reason instead if a runner cannot be driven.
    pub(super) fn run_survey(
        &mut self,
        workspace: &Workspace,
        mutant_count: usize,
        probe_count: usize,
    ) -> Result<Result<Survey, String>> {
        let limits = Limits {
            deadline: Instant::now() + workspace.timeout,
            load_timeout: workspace.timeout,
            get_test_timeout: &|_| workspace.timeout,
            memory_growth: u64::MAX,
        };
        let (mut survey, channel) = (Survey::new(probe_count), &mut self.channel);
        let mut started_servers = Vec::new();
        for command in &self.commands {
            let mut trace = Trace::default();
            let server = Server::start(command, channel, &Request::default(), &limits, &mut trace)?;
            started_servers.push((server, trace));
        }
        self.snapshot = DirectorySnapshot::take(workspace);
        for (runner, (mut server, mut trace)) in started_servers.into_iter().enumerate() {
            let driver = self.commands[runner].driver;
            let mut request = Request { is_survey: true, ..Request::default() };
            let startup_event_count = trace.events.len();
            server.run_request(channel, &request, &limits, &mut trace)?;
            let has_failure =
                trace.events.iter().any(|it| matches!(it, Event::Failure | Event::LoadError));
            if driver == Driver::Vitest && has_failure {
                // The test files may disturb each other in a shared worker.
                trace.events.truncate(startup_event_count);
                request.is_fresh = true;
                server.run_request(channel, &request, &limits, &mut trace)?;
            }
            if !survey.add_runner(driver, trace) {
                let reason =
                    format!("the tests fail when instrumented: {}", server.read_error_line());
                return Ok(Err(reason.trim_end_matches([':', ' ']).to_owned()));
            }
            self.snapshot.remove_new_entries();
            let witnesses = survey.list_cache_witnesses(runner, mutant_count);
            if driver.shares_modules() && !witnesses.is_empty() {
                let (ids, mut trace) =
                    (witnesses.iter().map(|&it| &survey.tests[it].id), Trace::default());
                request.tests = Some(ids.clone().chain(ids).collect());
                write_names(channel, &survey)?;
                if driver.is_python() && !server.is_available() {
                    server = Server::start(
                        &self.commands[runner],
                        channel,
                        &request,
                        &limits,
                        &mut trace,
                    )?;
                }
                server.run_request(channel, &request, &limits, &mut trace)?;
                survey.mark_cached_probes(runner, &witnesses, &trace);
                self.snapshot.remove_new_entries();
            }
            self.warm_servers[runner] = Some(server);
        }
        write_names(channel, &survey)?;
        Ok(Ok(survey))
    }

    /// Stops the process of `runner` that serves warm runs.
    pub(super) fn stop_server(&mut self, runner: usize) {
        self.warm_servers[runner] = None;
    }

    /// Runs `tests`, which belong to one runner and are not empty, until one of them fails.
    pub(super) fn run_tests(
        &mut self,
        survey: &Survey,
        mutant: Option<usize>,
        tests: &[usize],
        start: Start,
        timeout: Duration,
    ) -> Result<Run> {
        let runner = survey.tests[tests[0]].runner;
        let (command, channel) = (&self.commands[runner], &mut self.channel);
        let ids = tests.iter().map(|&index| &survey.tests[index].id);
        let is_fresh = start == Start::Fresh;
        let request = Request { mutant, tests: Some(ids.collect()), is_survey: false, is_fresh };

        // Any test may pay for a shared fixture or an import that another paid for in the survey.
        let longest_duration =
            survey.tests.iter().map(|test| test.duration).max().unwrap_or_default();
        let setup_duration =
            self.setup_duration + mutant.map_or(longest_duration, |_| Duration::ZERO);
        let get_duration = |id: &TestId| {
            survey.find_test(runner, id).map_or_default(|it| survey.tests[it].duration)
        };
        let get_test_timeout =
            |id: &TestId| BASE_TIMEOUT + get_duration(id) * 8 + setup_duration * 3;
        let load_timeout = BASE_TIMEOUT * 2 + survey.load_duration * 4;
        let file_count =
            tests.chunk_by(|&a, &b| survey.tests[a].id.file == survey.tests[b].id.file).count();
        let load_count = if command.driver.shares_modules() { 1 } else { 1 + file_count as u32 };
        let total_duration: Duration =
            tests.iter().map(|&index| survey.tests[index].duration).sum();
        let limits = Limits {
            deadline: Instant::now()
                + timeout
                + total_duration * 4
                + setup_duration * 3
                + load_timeout * load_count,
            load_timeout,
            get_test_timeout: &get_test_timeout,
            memory_growth: BASE_MEMORY_GROWTH + survey.peak_memory * 2,
        };

        let (mut trace, slot) = (Trace::default(), &mut self.warm_servers[runner]);
        if is_fresh && command.driver.shares_modules() {
            let mut server = Server::start(command, channel, &request, &limits, &mut trace)?;
            if !trace.events.contains(&Event::LoadError) {
                server.run_request(channel, &request, &limits, &mut trace)?;
            }
        } else {
            slot.take_if(|server| !server.is_available());
            let server = match slot {
                Some(server) => server,
                None => {
                    let (request, trace) = (&Request::default(), &mut Trace::default());
                    slot.insert(Server::start(command, channel, request, &limits, trace)?)
                }
            };
            server.run_request(channel, &request, &limits, &mut trace)?;
            if !server.is_reusable() {
                *slot = None;
            }
        }
        self.snapshot.remove_new_entries();
        let mut usual_duration = Duration::ZERO;
        for event in trace.events.iter().filter(|_| mutant.is_none()) {
            match event {
                Event::TestStart(id) => usual_duration = get_duration(id),
                Event::TestEnd { seconds, .. } => {
                    let duration = Duration::try_from_secs_f64(*seconds).unwrap_or_default();
                    self.setup_duration =
                        self.setup_duration.max(duration.saturating_sub(usual_duration * 2));
                }
                _ => {}
            }
        }
        Ok(interpret_trace(survey, mutant, tests, &trace))
    }
}

fn write_names(channel: &Channel, survey: &Survey) -> Result<()> {
    channel.write_json("names.json", &Vec::from_iter(survey.tests.iter().map(|test| &test.id.name)))
}

/// Returns the result of the run of `tests` that left `trace`.
fn interpret_trace(survey: &Survey, mutant: Option<usize>, tests: &[usize], trace: &Trace) -> Run {
    let runner = survey.tests[tests[0]].runner;
    let find_in_file =
        |file: &String| tests.iter().copied().find(|&it| survey.tests[it].id.file == *file);
    // A failure in a hook, or in a test whose name the mutant changed, is that of the nearest test.
    let (mut sequence, mut nearest_test, mut is_in_test) = (Vec::new(), tests[0], false);
    let mut outcome = None;
    for event in &trace.events {
        match event {
            Event::FileStart { file } => nearest_test = find_in_file(file).unwrap_or(nearest_test),
            Event::TestStart(id) => {
                let index = survey.find_test(runner, id);
                let index = index.filter(|&index| survey.tests[index].status == Status::Passed);
                nearest_test = index.or_else(|| find_in_file(&id.file)).unwrap_or(nearest_test);
                sequence.push(nearest_test);
                is_in_test = true;
            }
            Event::TestEnd { .. } => is_in_test = false,
            Event::Failure => outcome = Some(Outcome::Killed(nearest_test)),
            Event::LoadError => outcome = Some(Outcome::BuildError),
            Event::Completed => outcome = Some(Outcome::Survived),
            _ => {}
        }
        if outcome.is_some() {
            break;
        }
    }
    sequence.push(nearest_test);
    sequence.dedup();
    let outcome = outcome.unwrap_or(match () {
        () if crate::process::is_interrupted() => Outcome::BuildError,
        () if trace.is_timeout => Outcome::Timeout,
        () if is_in_test => Outcome::Killed(nearest_test),
        () => Outcome::BuildError,
    });
    let is_reached = mutant.is_some_and(|probe| trace.events.contains(&Event::Hit { probe }));
    Run { outcome, sequence, is_reached }
}
