//! The policies that apply to a revision: its own and the trunk's.

use std::rc::Rc;

use crate::error::{Error, Result};
use crate::model::depth::Depth;
use crate::model::policy::{self, Policy};

pub(crate) fn parse_policy(bytes: &[u8], display_path: &str) -> Result<Rc<Policy>> {
    Policy::parse(bytes).map(Rc::new).map_err(|error| {
        let fix = error.fix.clone().unwrap_or_else(|| "fix that line".into());
        Error::indeterminate(format!("{display_path}, {error}")).hint(fix).with_source(error)
    })
}

/// The two policies that apply to a tree. If one is absent, the other is used for both.
#[derive(Clone, Debug)]
pub(crate) struct Policies {
    /// The tree's own policy, which defines its gates.
    pub own: Rc<Policy>,
    /// The trunk's policy, which defines protected paths and unchecked refs.
    pub trunk: Rc<Policy>,
}

impl Policies {
    /// Returns whether either policy sets `acceptance: always`.
    pub(crate) fn always_require_acceptance(&self) -> bool {
        [&self.own, &self.trunk]
            .iter()
            .any(|policy| policy.acceptance == policy::Acceptance::Always)
    }

    /// Returns the greater `depth` of the two policies.
    pub(crate) fn get_minimum_depth(&self) -> Depth {
        self.own.depth.max(self.trunk.depth)
    }

    /// Returns whether either policy sets `share: receipts`.
    pub(crate) fn should_withhold_text(&self) -> bool {
        [&self.own, &self.trunk].iter().any(|policy| policy.share == policy::Share::Receipts)
    }

    /// Returns the trunk's `reviewer`, or else the tree's own.
    pub(crate) fn find_reviewer(&self) -> Option<&str> {
        let script = self.trunk.reviewer.as_ref().or(self.own.reviewer.as_ref());
        script.map(|script| script.0.as_str())
    }

    /// Returns the `paths` whose modification requires an acceptance.
    pub(crate) fn filter_protected_paths(&self, mut paths: Vec<String>) -> Result<Vec<String>> {
        if !paths.is_empty() {
            let globs = crate::model::globs::Globs::new(&self.trunk.protect.0);
            let globs = globs.map_err(|error| {
                Error::indeterminate(format!("{}, `protect`: {error}", policy::PATH))
                    .with_source(error)
            })?;
            let is_harmonia_path = |path: &str| {
                path.split('/').next().is_some_and(|first_component| {
                    first_component.eq_ignore_ascii_case(".harmonia")
                })
            };
            paths.retain(|path| is_harmonia_path(path) || globs.matches(path));
        }
        Ok(paths)
    }
}
