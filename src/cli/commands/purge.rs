//! `git harmonia purge`

use crate::cli::ExitStatus;
use crate::cli::learnings::with_learning_store;
use crate::cli::ui::Ui;
use crate::error::{Error, ErrorKind, Result};
use crate::learning::PurgeTarget;

#[derive(clap::Args)]
#[command(
    after_help = "Only free text can be purged: receipts, verdicts and rejections stay. No branch is touched."
)]
pub(crate) struct Args {
    /// The id of a learning, a finding, a record or a task (all its text); an artifact's name; or `remarks`
    #[arg(value_name = "ID")]
    name: String,
    /// The task that has the artifact or the remarks, if not the current one
    #[arg(long, value_name = "ID", conflicts_with = "rev")]
    task: Option<String>,
    /// The commit that has the remarks
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// Keep the current version of the learning or artifact, and purge the earlier ones
    #[arg(long, conflicts_with = "rev")]
    earlier: bool,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let Args { name, task, rev, earlier } = args;
    with_learning_store(ui, |learning_store, ui| {
        let purged =
            learning_store.purge(&PurgeTarget { name, task, rev, earlier_only: earlier })?;
        ui.print_line("purged from this clone, which will not publish it again");
        let (mut exit, mut was_published) = (ExitStatus::Success, false);
        for (remote, outcome) in purged.remotes {
            match outcome {
                Ok(true) => {
                    was_published = true;
                    ui.print_line(format!("{remote}: purged from its state and its history"));
                }
                Ok(false) => ui.print_line(format!("{remote}: does not have it")),
                Err(error) => {
                    exit = if error.kind == ErrorKind::Refused {
                        ExitStatus::Failure
                    } else {
                        ExitStatus::Indeterminate
                    };
                    let hint = error
                        .hint
                        .clone()
                        .unwrap_or("run the same command again when it can be reached".into());
                    ui.print_error(
                        &Error { message: format!("{remote} may still have it: {error}"), ..error }
                            .hint(hint),
                    );
                }
            }
        }
        if was_published {
            ui.print_hint("clones that fetched it, and the server until it collects garbage, still hold the objects: change any secret that was in it");
            if !purged.is_trusted_by_other_clones {
                ui.print_warning("this machine is not a listed signer, so the clone that wrote the text still shows it");
            }
        }
        Ok(exit)
    })
}
