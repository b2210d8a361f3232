//! The protocol between the executor and the runtime in an instrumented file.
//!
//! A *setting* is `SELECTION LOG_PATH`. The selection is a mutant's index, `*` or `none`. The
//! runtime appends the selected mutant's index to the log when it first executes it, or with `*`
//! that of any mutant, none of which is then active. The setting is an environment variable. A
//! process without the variable, such as a child with a cleared environment, reads a file instead.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};

pub(super) const SETTING_VARIABLE: &str = "HARMONIA_MUTANT";
const SETTING_NAME: &str = "setting";
const LOG_NAME: &str = "reach";

/// The mutants that are logged when they are executed.
#[derive(Clone, Copy)]
pub(super) enum Selection {
    /// All mutants are logged, and none is active.
    All,
    /// Only this mutant is logged, and it is active.
    Active(Option<usize>),
}

/// The setting file, and the log of the mutants that processes executed.
pub(super) struct ReachLog {
    /// The directory of both files.
    pub directory: PathBuf,
}

impl ReachLog {
    /// Empties the log and writes the setting file. Returns the setting.
    pub(super) fn start_logging(&self, selection: Selection) -> Result<String> {
        let path = self.directory.join(LOG_NAME);
        write_file(&path, "")?;
        let setting = match selection {
            Selection::All => format!("* {}", path.display()),
            Selection::Active(Some(index)) => format!("{index} {}", path.display()),
            Selection::Active(None) => "none".to_owned(),
        };
        write_file(&self.directory.join(SETTING_NAME), &setting)?;
        Ok(setting)
    }

    pub(super) fn read_mutants(&self) -> Result<BTreeSet<usize>> {
        let text = fs::read_to_string(self.directory.join(LOG_NAME));
        let text = text.context("read the log of executed mutants")?;
        Ok(text.lines().filter_map(|line| line.parse().ok()).collect())
    }
}

/// Overwrites `path`, keeping its permissions.
pub(super) fn write_file(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).context(format_args!("write {}", path.display()))
}

/// Fills in the runtime's `template` for a file, given the number of mutants in all files.
pub(super) fn build_runtime(
    template: &str,
    file_id: usize,
    mutant_count: usize,
    directory: &Path,
) -> String {
    // Rust and Go both accept these escapes in a string literal.
    let path = directory.join(SETTING_NAME).display().to_string();
    let path = path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    template
        .replace("@ID@", &file_id.to_string())
        .replace("@COUNT@", &mutant_count.to_string())
        .replace("@VARIABLE@", SETTING_VARIABLE)
        .replace("@SETTING_PATH@", &format!("\"{path}\""))
}
