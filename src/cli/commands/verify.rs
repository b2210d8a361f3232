//! `git harmonia verify`

use std::path::PathBuf;
use std::rc::Rc;

use crate::cli::args::JsonArg;
use crate::cli::progress::Progress;
use crate::cli::ui::{Ui, WARNING, paint};
use crate::cli::{ExitStatus, forge_output, json, report};
use crate::error::Result;
use crate::files;
use crate::project::Project;
use crate::report::html::render_page;
use crate::verify::{NetworkMode, VerificationBasis, Verifier, VerifyRequest, VerifyResult};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Text, with annotations and a job summary for GitHub Actions
    Github,
    /// Text, with the findings in gl-code-quality-report.json
    Gitlab,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit [default: in CI the pull request's head, else HEAD]
    #[arg(value_name = "REV")]
    rev: Option<String>,
    /// Use this commit as the trunk, signers included
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Run the gates again instead of trusting their receipts
    #[arg(long)]
    rerun: bool,
    /// Fetch the trunk, the history and the evidence first, as in CI
    #[arg(long)]
    fetch: bool,
    /// Fetch nothing, even in CI
    #[arg(long, conflicts_with = "fetch")]
    offline: bool,
    /// The output format
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
    /// Also write the page of `report --html` to FILE
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    json: JsonArg,
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    let format = if args.json.json { Format::Json } else { args.format };
    let network = match (args.fetch, args.offline) {
        (true, _) => NetworkMode::Fetch,
        (_, true) => NetworkMode::Offline,
        _ => NetworkMode::Auto,
    };
    let request = VerifyRequest {
        rev: args.rev,
        base: args.base,
        rerun: args.rerun,
        needs_overview: args.html.is_some(),
        network,
    };
    let (project, verified) = verify_checkout(request, ui).inspect_err(|error| {
        if format == Format::Github {
            forge_output::print_github_error(ui, error);
        }
    })?;
    let label = (verified.basis != VerificationBasis::Evidence).then(|| verified.basis.to_string());
    if format == Format::Json {
        ui.print_json(&json::Verification::from(&verified));
    } else {
        label.iter().for_each(|label| ui.print_line(paint(WARNING, label)));
        report::print_status(ui, &verified.report.status);
    }
    let (report, label) = (&verified.report, label.as_deref());
    let forge_result = match format {
        Format::Github => forge_output::write_github_output(ui, &project, report, label),
        Format::Gitlab => forge_output::write_gitlab_output(&project, report),
        Format::Text | Format::Json => Ok(()),
    };
    let page_result = args
        .html
        .map_or(Ok(()), |path| files::replace_atomic(&path, render_page(&project, report, label)?));
    for error in [forge_result, page_result].into_iter().filter_map(Result::err) {
        ui.print_warning(&error.message);
    }
    Ok(if verified.is_indeterminate() {
        ExitStatus::Indeterminate
    } else {
        ExitStatus::from_success(verified.report.status.cleared)
    })
}

fn verify_checkout(request: VerifyRequest, ui: &mut Ui) -> Result<(Rc<Project>, VerifyResult)> {
    let (project, checkout) = Verifier::open(".".as_ref(), request)?;
    let project = ui.register_project(project);
    let mut progress = Progress::new(false);
    let verified =
        checkout.verify_commit(&project, &mut |event| progress.handle_event(ui, event))?;
    Ok((project, verified))
}
