//! Periodic progress lines, so that a host's inactivity timeout does not end a silent gate.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::recorder::record_event;
use crate::gate::progress::Progress;
use crate::project::shared_run::RunEvent;
use crate::{env, text};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const MAX_OUTPUT_CHARACTERS: usize = 100;

enum Update {
    Started(String),
    OutputLine(String),
}

/// A thread that prints a progress line at each interval, until this value is dropped.
pub(super) struct Heartbeat(Option<(Sender<Update>, JoinHandle<()>)>);

impl Heartbeat {
    pub(super) fn start() -> Self {
        let interval = env::var("HARMONIA_PROGRESS_INTERVAL")
            .and_then(|value| humantime::parse_duration(value.to_str()?).ok())
            .filter(|interval| !interval.is_zero())
            .unwrap_or(DEFAULT_INTERVAL);
        let (sender, updates) = mpsc::channel();
        Self(Some((sender, thread::spawn(move || print_heartbeats(&updates, interval)))))
    }

    pub(super) fn handle_event(&self, event: &Progress<'_>) {
        let update = match event {
            Progress::Started(name) => {
                record_event(|| RunEvent::Started(name.to_string()));
                Update::Started(name.to_string())
            }
            Progress::OutputLine(line) => {
                Update::OutputLine(line.chars().take(MAX_OUTPUT_CHARACTERS).collect())
            }
            Progress::Advanced { completed, total } => {
                Update::OutputLine(format!("{completed}/{total}"))
            }
            Progress::Notice(_) | Progress::Finished(_) => return,
        };
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(update);
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn print_heartbeats(updates: &mpsc::Receiver<Update>, interval: Duration) {
    let (start_time, mut last_print_time) = (Instant::now(), Instant::now());
    let (mut running, mut output_line) = (String::new(), String::new());
    loop {
        match updates.recv_timeout(interval.saturating_sub(last_print_time.elapsed())) {
            Ok(Update::Started(name)) => (running, output_line) = (name + " ", String::new()),
            Ok(Update::OutputLine(line)) => output_line = format!(": {line}"),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if last_print_time.elapsed() < interval {
            continue;
        }
        last_print_time = Instant::now();
        let elapsed = Duration::from_secs(start_time.elapsed().as_secs());
        let line = text::escape_line(&format!(
            "  still running {running}after {}{output_line}",
            humantime::format_duration(elapsed)
        ));
        // A terminal shows a spinner instead.
        if !io::stderr().is_terminal() {
            let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
        }
        record_event(|| RunEvent::Heartbeat(line));
    }
}
