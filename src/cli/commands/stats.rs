//! `git harmonia stats`

use crate::cli::args::JsonArg;
use crate::cli::ui::Ui;
use crate::cli::{ExitStatus, json};
use crate::error::Result;
use crate::report::stats::Stats;
use crate::text;

/// The number of most recent skips and incidents to list.
const MAX_RECENT_ENTRIES: usize = 5;

pub(crate) type Args = JsonArg;

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let stats = Stats::compute(&*ui.open_project()?)?;
    if args.json {
        ui.print_json(&json::Stats::from(&stats));
        return Ok(ExitStatus::Success);
    }
    let mut print_section = |title: &str, count: String, details: Vec<String>| {
        ui.print_line(format!("{title:<14} {count}"));
        details.iter().for_each(|detail| ui.print_line(format!("  {}", text::escape_line(detail))));
    };
    let gates = stats.gates.iter().map(|(name, runs)| {
        format!("{name:<12} {} pass, {} fail, {} error", runs.pass, runs.fail, runs.error)
    });
    print_section("gate runs", stats.gate_runs.to_string(), gates.collect());
    let guards = stats.denied_by.iter().map(|(guard, count)| format!("{guard:<12} {count}"));
    print_section("denials", stats.denials.to_string(), guards.collect());
    print_section("asked first", stats.asks.to_string(), Vec::new());
    print_section("refused stops", stats.refused_stops.to_string(), Vec::new());
    let reasons = stats.skip_reasons.iter().rev().take(MAX_RECENT_ENTRIES).cloned();
    print_section(
        "skips",
        format!("{} of {}", stats.skips, text::format_count(stats.turns, "turn")),
        reasons.collect(),
    );
    let incidents = stats.incident_log.iter().rev().take(MAX_RECENT_ENTRIES);
    let incidents = incidents.map(|entry| format!("{}  {}", entry.at, entry.incident.text));
    print_section("incidents", stats.incidents.to_string(), incidents.collect());
    stats.warnings.iter().for_each(|warning| ui.print_warning(warning));
    Ok(ExitStatus::Success)
}
