//! The policy: a project's gates and rules, as defined in `.harmonia/project.yaml`.

pub(crate) mod agents;
mod diagnostics;
pub(crate) mod integrity;
mod mutation;
mod schema;
pub(crate) mod signing;
#[cfg(test)]
mod tests;
pub(crate) mod values;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use values::{OrderedMap, Patterns, Script, Timeout};

use super::gate::{DEFAULT_TIMEOUT, Gate, GateDefinition, is_test_gate_name};
use super::host::Host;
use super::ids::is_plain_name;
use crate::text;

/// The path of the policy file in a tree.
pub(crate) const PATH: &str = ".harmonia/project.yaml";

/// The maximum size of a policy file, in bytes.
pub(crate) const MAX_FILE_BYTES: usize = 256 << 10;

/// The names of built-in claims, which gates may not use. Do not extend it: that would invalidate
/// existing policies. Any other built-in gate yields to the policy's gate of the same name.
const RESERVED_NAMES: [&str; 6] =
    ["criteria", "coverage", "lock", "boundary", "verdict", "acceptance"];

/// A project's policy.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "git-harmonia policy", extend("type" = ["object", "null"]))]
pub(crate) struct Policy {
    /// The tree gate that runs the tests.
    test: Option<GateSpec>,
    /// The tree gate that runs the linters.
    lint: Option<GateSpec>,
    /// The tree gate that runs the type checker.
    typecheck: Option<GateSpec>,
    /// The tree gate that builds the project.
    build: Option<GateSpec>,
    /// Additional tree gates, by name.
    #[schemars(schema_with = "schema::build_gates_schema")]
    gates: OrderedMap<GateSpec>,
    /// The command that measures coverage and prints its report's path on its last line.
    pub coverage: Option<Script>,
    /// `false` disables the integrity gate, and a map sets the severity of its rules.
    pub integrity: integrity::IntegritySettings,
    /// `false` disables the mutation gate, and `budget` sets its time for trying mutants.
    pub mutation: mutation::MutationSettings,
    /// Formats the code, before `check` and `lock`.
    pub format: Option<Script>,
    /// Installs the dependencies, in a new checkout and when a manifest or lockfile changes.
    pub setup: Option<Script>,
    /// The timeout of commands that do not set their own.
    #[schemars(with = "Timeout")]
    timeout: Option<Timeout>,
    /// Paths that only a person may change, besides `.harmonia/`.
    pub protect: Patterns,
    /// Globs of the test files, which replace the conventional layouts.
    pub tests: Patterns,
    /// Paths that coverage never fails, such as generated code. Read from the base of a change.
    pub unmeasured: Patterns,
    /// Refs that are pushed without evidence.
    unchecked: Patterns,
    /// When an acceptance is required.
    pub acceptance: Acceptance,
    /// The minimum depth of a review. Above `light`, every full-lane task gets a design.
    pub depth: super::depth::Depth,
    /// What is published.
    pub share: Share,
    /// Whether this is client work, from which no global learning may be recorded.
    pub client: bool,
    /// The model for each role that should not use its caller's.
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    pub models: Option<std::collections::BTreeMap<super::role::Role, String>>,
    /// The reviewer that `review` starts: a host, or a command that reads `$HARMONIA_PROMPT`.
    pub reviewer: Option<Script>,
    /// The keys that must sign evidence for the trunk.
    pub signing: signing::Signing,
    /// Whether review decisions may be carried across a rebase or a merge. Allowed by default.
    #[schemars(with = "bool")]
    pub carry: Option<bool>,
    /// Forge logins whose pull requests have their gates rerun and require no review.
    pub exempt: Vec<String>,
    /// The catalogues of specialists.
    pub catalogues: super::catalogue::Catalogues,
    /// The turns whose stop the stop gate blocks.
    pub stop: agents::StopPolicy,
    /// The maximum number of concurrent subagents per session.
    #[schemars(with = "std::num::NonZeroUsize")]
    pub subagents: Option<std::num::NonZeroUsize>,
    /// Project-specific rules for agent commands.
    pub guards: agents::Guards,
}

/// When a change requires an acceptance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Acceptance {
    /// Only when the clearing rule requires one.
    #[default]
    Needed,
    /// For every change.
    Always,
}

/// What a push publishes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Share {
    /// Evidence, its tasks and project learnings.
    #[default]
    All,
    /// Evidence without any free text.
    Receipts,
}

/// A gate as written in the policy: a command string or a map.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, rename = "Gate", transform = schema::allow_bare_command)]
struct GateSpec {
    /// The shell command.
    run: Script,
    /// The timeout of this gate.
    #[serde(default)]
    #[schemars(with = "Timeout")]
    timeout: Option<Timeout>,
    /// Globs of the paths that the gate depends on.
    #[serde(default)]
    inputs: Patterns,
    /// When the gate runs.
    #[serde(default)]
    when: When,
    /// Whether the gate only reads, so that it can run beside other such gates.
    #[serde(default)]
    parallel: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum When {
    /// On every check.
    #[default]
    Always,
    /// After the review.
    Final,
}

/// An error in a policy file.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub(crate) struct PolicyError {
    /// The line number, starting at 1.
    pub line: usize,
    /// A description of the error.
    pub problem: String,
    /// A suggested fix.
    pub fix: Option<String>,
}

impl Policy {
    /// Parses and validates the policy file `bytes`.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let build_file_error =
            |problem, fix: &str| PolicyError { line: 1, problem, fix: Some(fix.into()) };
        if bytes.len() > MAX_FILE_BYTES {
            let problem = format!(
                "the file is over the limit of {}",
                text::format_size(MAX_FILE_BYTES as u64)
            );
            return Err(build_file_error(problem, "move long commands into scripts"));
        }
        let source = text::decode(bytes).ok_or_else(|| {
            build_file_error("the file is not UTF-8 text".into(), "save it as UTF-8")
        })?;
        let source = text::normalize_markup_whitespace(&source);
        diagnostics::reject_misread_commands(&source)?;
        let policy = serde_saphyr::from_str::<Option<Self>>(&source);
        let policy = policy
            .map_err(|error| diagnostics::convert_yaml_error(&source, &error))?
            .unwrap_or_default();
        let mut used_names = RESERVED_NAMES.to_vec();
        for (name, _) in policy.iter_gate_specs() {
            let problem = if used_names.contains(&name) {
                "is already the name of a gate or a claim"
            } else if !is_plain_name(name) {
                "cannot name a gate: use letters, digits, `-` and `_`"
            } else {
                used_names.push(name);
                continue;
            };
            let line = diagnostics::find_last_line_with_key(&source, name);
            return Err(PolicyError { line, problem: format!("`{name}` {problem}"), fix: None });
        }
        Ok(policy)
    }

    /// Returns the fallback for a trunk policy that cannot be parsed.
    pub(crate) fn strictest() -> Self {
        Self { acceptance: Acceptance::Always, share: Share::Receipts, ..Self::default() }
    }

    /// Returns the name and specification of each tree gate, with the built-in names in order of
    /// expected cost.
    fn iter_gate_specs(&self) -> impl Iterator<Item = (&str, &GateSpec)> {
        let built_in = [
            ("lint", &self.lint),
            ("typecheck", &self.typecheck),
            ("build", &self.build),
            ("test", &self.test),
        ];
        let built_in = built_in.into_iter().filter_map(|(name, spec)| Some((name, spec.as_ref()?)));
        built_in.chain(self.gates.0.iter().map(|(name, spec)| (name.as_str(), spec)))
    }

    /// Returns the timeout of commands that do not set their own.
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
    }

    /// Returns whether the policy defines a tree gate called `name`.
    pub(crate) fn has_gate(&self, name: &str) -> bool {
        self.iter_gate_specs().any(|(gate_name, _)| gate_name == name)
    }

    /// Builds the tree gates.
    pub(crate) fn list_gates(&self) -> Vec<Gate> {
        let build_gate = |(name, spec): (&str, &GateSpec)| Gate {
            name: name.to_owned(),
            check: GateDefinition::Command {
                run: spec.run.0.clone(),
                inputs: spec.inputs.0.clone(),
                last: spec.when == When::Final,
            },
            timeout: spec.timeout.map_or(self.timeout(), |timeout| timeout.0),
            is_parallel: spec.parallel,
        };
        self.iter_gate_specs().map(build_gate).collect()
    }

    /// Returns whether a gate runs tests: `coverage`, `test`, or a gate that is named after tests.
    pub(crate) fn has_test_gate(&self) -> bool {
        self.coverage.is_some() || self.iter_gate_specs().any(|(name, _)| is_test_gate_name(name))
    }

    /// Returns the name and text of every command in the policy.
    pub(crate) fn list_commands(&self) -> Vec<(&str, &str)> {
        let non_gate_scripts =
            [("coverage", &self.coverage), ("format", &self.format), ("setup", &self.setup)];
        let non_gate_scripts = non_gate_scripts
            .into_iter()
            .filter_map(|(name, script)| Some((name, script.as_ref()?)));
        let all_scripts =
            self.iter_gate_specs().map(|(name, spec)| (name, &spec.run)).chain(non_gate_scripts);
        let reviewer = self.reviewer.iter().filter(|script| script.0.parse::<&Host>().is_err());
        let all_scripts = all_scripts.chain(reviewer.map(|script| ("reviewer", script)));
        all_scripts.map(|(name, script)| (name, script.0.as_str())).collect()
    }

    /// Returns whether pushes to the full ref name `ref_name` require no evidence.
    pub(crate) fn is_ref_unchecked(&self, ref_name: &str) -> bool {
        self.unchecked.0.iter().any(|pattern| {
            let full_pattern = if pattern.starts_with("refs/") {
                pattern.clone()
            } else {
                format!("refs/heads/{pattern}")
            };
            // Most refs differ before the first wildcard, which avoids compiling the glob.
            let literal_prefix =
                full_pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
            ref_name.starts_with(literal_prefix)
                && globset::Glob::new(&full_pattern)
                    .is_ok_and(|glob| glob.compile_matcher().is_match(ref_name))
        })
    }
}
