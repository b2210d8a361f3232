//! `git harmonia recall`

use time::Date;

use crate::cli::args::JsonArg;
use crate::cli::learnings::{self, with_learning_store};
use crate::cli::ui::{DIM, HIGHLIGHT, Ui, paint};
use crate::cli::{ExitStatus, json};
use crate::error::Result;
use crate::learning::{LearningStore, Query, RecallResult};
use crate::model::ids::TaskId;
use crate::model::learning::{Kind, LearningId, Tier, Timestamp, legacy, normalize_tags};
use crate::report::artifacts::{RecalledArtifact, recall_artifacts};
use crate::report::fetch::fetch_missing_evidence;
use crate::text;

/// The maximum number of scopes and designs that are listed without `--all`.
const MAX_ARTIFACTS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Words to rank by, which also find scopes and designs, or an id; with none, the newest come first
    query: Vec<String>,
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 30)]
    limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print each one in full
    #[arg(long)]
    full: bool,
    /// Only project or global ones
    #[arg(long)]
    tier: Option<Tier>,
    /// Only those of this kind: learning, decision or handoff
    #[arg(long)]
    kind: Option<Kind>,
    /// Only those with all of these tags
    #[arg(long = "tag", visible_alias = "tags", value_name = "A,B")]
    tags: Vec<String>,
    /// Only those associated with this file or directory (repeatable)
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Only those associated with a file that the current change touches
    #[arg(long, conflicts_with = "paths")]
    changed: bool,
    /// Only those learned on or after this day (UTC)
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_date)]
    since: Option<Date>,
    /// Only those learned on or before this day (UTC)
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_date)]
    until: Option<Date>,
    /// Also global ones about languages that this repository does not use
    #[arg(long)]
    any_language: bool,
    /// Also those whose signer is not listed
    #[arg(long)]
    untrusted: bool,
    #[command(flatten)]
    format: JsonArg,
}

fn parse_date(input: &str) -> Result<Date, &'static str> {
    legacy::parse_date_prefix(input.trim()).ok_or("write a day as YYYY-MM-DD")
}

pub(crate) fn run(args: Args, ui: &mut Ui) -> Result<ExitStatus> {
    with_learning_store(ui, |learning_store, ui| {
        let project = learning_store.get_project().ok().filter(|_| args.tier != Some(Tier::Global));
        project.map(fetch_missing_evidence).transpose()?;
        let paths = if args.changed {
            learning_store.list_changed_paths()?
        } else {
            learning_store.resolve_paths(&args.paths)?
        };
        let query = Query {
            text: args.query.join(" "),
            tier: args.tier,
            kind: args.kind,
            tags: normalize_tags(&args.tags),
            paths: (args.changed || !paths.is_empty()).then_some(paths),
            since: args.since.map(Timestamp::from_date),
            before: args.until.and_then(Date::next_day).map(Timestamp::from_date),
            limit: (!args.all).then_some(args.limit),
            include_untrusted: args.untrusted,
            any_language: args.any_language,
        };
        let mut recalled = learning_store.recall(&query)?;
        if recalled.entries.is_empty() && query.text.parse::<LearningId>().is_ok() {
            recalled.entries = learning_store
                .get_current_versions(&query.text, query.include_untrusted)
                .unwrap_or_default();
        }
        // An artifact has no tags, paths or kind of learning, so those filters exclude it.
        let has_filter = query.kind.is_some() || !query.tags.is_empty() || query.paths.is_some();
        let mut artifacts = Vec::new();
        if let Some(project) = project.filter(|_| !has_filter && !query.text.trim().is_empty()) {
            let is_in_period = |task: &TaskId| {
                parse_date(task.date()).is_ok_and(|date| {
                    args.since.is_none_or(|since| since <= date)
                        && args.until.is_none_or(|until| date <= until)
                })
            };
            let limit = query.limit.map_or(usize::MAX, |limit| {
                limit.saturating_sub(recalled.entries.len()).min(MAX_ARTIFACTS)
            });
            let omitted_count;
            (artifacts, omitted_count) =
                recall_artifacts(project, &query.text, limit, is_in_period)?;
            recalled.omitted_count += omitted_count;
        }
        let format_entry =
            if args.full { learnings::format_markdown } else { learnings::format_line };
        let mut entries = Vec::from_iter(recalled.entries.iter().map(format_entry));
        entries.extend(artifacts.iter().map(|artifact| format_artifact(artifact, args.full)));
        if args.format.json {
            ui.print_json(&json::list_recalled(&recalled.entries, &artifacts));
        } else if !entries.is_empty() {
            ui.print_line(entries.join("\n").trim_end());
        } else if recalled.omitted_count == 0 {
            ui.print_note("no learning matches");
        }
        if let Some(RecalledArtifact { name, task, .. }) =
            artifacts.first().filter(|_| !args.full && !args.format.json)
        {
            ui.print_hint(format!("`git harmonia show {name} --task {task}` prints a {name}"));
        }
        explain_omissions(learning_store, &recalled, &query, ui);
        Ok(ExitStatus::Success)
    })
}

fn format_artifact(artifact: &RecalledArtifact, in_full: bool) -> String {
    let (RecalledArtifact { task, name, .. }, title) =
        (artifact, text::escape_line(&artifact.title));
    if in_full {
        let body = text::escape_controls(artifact.text.trim_end());
        format!("# {title}\n\n- task: {task}\n- artifact: {name}\n\n{body}\n")
    } else {
        format!("{} {title} {}", paint(HIGHLIGHT, task), paint(DIM, format!("({name})")))
    }
}

fn explain_omissions(
    learning_store: &LearningStore<'_>,
    recalled: &RecallResult,
    query: &Query,
    ui: &Ui,
) {
    if recalled.omitted_count > 0 {
        ui.print_hint(format!("{} more; `--all` lists them", recalled.omitted_count));
    }
    for tier in [Tier::Project, Tier::Global] {
        let count =
            recalled.untrusted_tiers.iter().filter(|&&entry_tier| entry_tier == tier).count();
        if count > 0 {
            let count = text::format_count(count, &format!("{tier} learning"));
            ui.print_hint(format!(
                "left out {count} from unlisted signers: {}",
                learning_store.format_trust_hint(tier)
            ));
        }
    }
    if recalled.other_language_count > 0 && (query.tier.is_some() || recalled.entries.is_empty()) {
        let count = text::format_count(recalled.other_language_count, "global learning");
        ui.print_hint(format!(
            "left out {count} for no language of this repository; `--any-language` lists them"
        ));
    }
}
