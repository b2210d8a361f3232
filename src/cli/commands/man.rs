//! `git harmonia man`

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::cli::ui::Ui;
use crate::cli::{Cli, ExitStatus};
use crate::error::Result;
use crate::setup::man_page::{install_man_page, is_from_cargo, is_from_environment};
use crate::{env, text};

const EXIT_STATUS: &str =
    "0 for yes, 1 for no or refused, 2 for a usage error, 3 for an indeterminate result.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Install it on the manual path, so that `git harmonia --help` works
    #[arg(long)]
    install: bool,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    if !args.install {
        ui.print_bytes(&render_page());
        return Ok(ExitStatus::Success);
    }
    match install_man_page(&env::find_current_exe()?, &render_page())? {
        Some(path) => {
            ui.print_line(format!("wrote {}", text::escape_line(&path.to_string_lossy())))
        }
        None => ui.print_line("the manual page is up to date"),
    }
    Ok(ExitStatus::Success)
}

/// Installs the manual page, which Cargo and pip do not do. Nothing depends on it, so errors are
/// ignored.
pub(crate) fn install_beside_executable(ui: &Ui) {
    let binary = env::find_current_exe()
        .ok()
        .filter(|binary| is_from_cargo(binary) || is_from_environment(binary));
    if let Some(Ok(Some(path))) = binary.map(|binary| install_man_page(&binary, &render_page())) {
        let path = text::escape_line(&path.to_string_lossy());
        ui.print_note(format!("wrote {path}, for `git harmonia --help`"));
    }
}

/// Renders a single page with every command, since git only requests this one.
fn render_page() -> Vec<u8> {
    let mut command = Cli::command().term_width(72).disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    for render_section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        render_section(&man, &mut page).expect("writing to memory cannot fail");
    }
    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for subcommand in command.get_subcommands() {
        render_command_help(subcommand.clone(), &mut roff);
    }
    roff.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]);
    page.extend(roff.render().bytes());
    page
}

fn render_command_help(command: clap::Command, roff: &mut Roff) {
    if command.is_hide_set() {
        return;
    }
    roff.control("SS", command.get_bin_name()).control("nf", []);
    for line in command.clone().render_help().to_string().lines() {
        roff.text([roman(line)]);
    }
    roff.control("fi", []);
    for subcommand in command.get_subcommands() {
        render_command_help(subcommand.clone(), roff);
    }
}
