//! Measures the mutation gate on a real change: its speed, and its agreement with running the whole
//! suite on each mutant in a fresh process.
//!
//! Usage: `cargo bench --bench mutation -- REPOSITORY BASE HEAD SCRIPT [--mode reference]`. It runs
//! `SCRIPT` in a temporary checkout, with the dependencies that are installed in `REPOSITORY`,
//! whose trunk must have a policy.

#![allow(clippy::print_stdout, reason = "a benchmark reports by printing")]

use std::path::PathBuf;

use clap::Parser;
use git_harmonia::internals::{MutationMode, measure_mutants};

#[derive(Parser)]
struct Options {
    /// The repository
    repository: PathBuf,
    /// The commit before the change
    base: String,
    /// The commit after the change
    head: String,
    /// The test command
    script: String,
    /// What to run
    #[arg(long, value_enum, default_value = "all")]
    mode: MutationMode,
    /// Print every mutant
    #[arg(long)]
    verbose: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<(), String> {
    let options = Options::parse();
    let range = [options.base.as_str(), &options.head];
    let result = measure_mutants(&options.repository, range, &options.script, options.mode)?;
    for (mutant, status, reference) in &result.mutants {
        match reference {
            Some(reference) => println!("{status}, but {reference} in the reference: {mutant}"),
            None if options.verbose => println!("{status}: {mutant}"),
            None => {}
        }
    }
    result.summary.iter().for_each(|line| println!("{line}"));
    let (count, seconds) = (result.judged_count, result.duration.as_secs_f64());
    println!("{count} mutants judged in {seconds:.1} s: {:.2} a second", count as f64 / seconds);
    if options.mode == MutationMode::Reference {
        let agreed_count = result.mutants.iter().filter(|mutant| mutant.2.is_none()).count();
        println!("{agreed_count} of {} agree with the reference", result.mutants.len());
    }
    Ok(())
}
