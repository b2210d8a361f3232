//! `git harmonia tree`

use crate::cli::args::JsonArg;
use crate::cli::{ExitStatus, Ui, json};
use crate::error::Result;
use crate::git::Repo;

pub(crate) type Args = JsonArg;

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let repo = Repo::discover(".".as_ref())?;
    let snapshot = repo.take_snapshot()?;
    for (cause, _) in repo.find_unhashed_changes(&snapshot)? {
        ui.print_warning(&format!("{cause}, which the tree id does not cover"));
    }
    if args.json {
        ui.print_json(&json::Tree { tree: snapshot.tree })
    } else {
        ui.print_line(snapshot.tree)
    }
    Ok(ExitStatus::Success)
}
