//! `git harmonia demo`

use crate::cli::ExitStatus;
use crate::cli::demo::{DEMO_SCRIPT, DemoSandbox, DemoSection};
use crate::cli::ui::{BOLD, HIGHLIGHT, Ui, paint};
use crate::error::Result;
use crate::{env, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep the temporary repositories for inspection
    #[arg(long)]
    keep: bool,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    super::man::install_beside_executable(ui);
    let demo = DemoSandbox::new(&env::find_current_exe()?)?;
    for (DemoSection(caption, steps), number) in DEMO_SCRIPT.iter().zip(1..) {
        ui.print_line(paint(BOLD, format!("{number}. {caption}\n")));
        for step in *steps {
            let prompt = paint(HIGHLIGHT, format!("{}$", step.0.name()));
            ui.print_line(format!("   {prompt} {}", step.1.replace('\n', "\n   ")));
            for line in demo.run_step(step)?.lines() {
                ui.print_line(format!("   {line}").trim_end());
            }
        }
        ui.print_line("");
    }
    if args.keep {
        ui.print_line(format!(
            "The repositories are in {}.",
            text::escape_line(&demo.persist().to_string_lossy())
        ));
    }
    ui.print_line(
        "To try it on a project of yours, with nothing written there: git harmonia init --local",
    );
    Ok(ExitStatus::Success)
}
