//! Loads the evidence for a change and applies the clearing rule. Nothing here writes a record.

pub(crate) mod acceptance;
mod base;
pub(crate) mod base_failures;
pub(crate) mod carried;
pub(crate) mod claims;
pub(crate) mod code_map;
pub(crate) mod evidence;
pub(crate) mod findings;
pub(crate) mod inheritance;
mod load;
mod overlap;
pub(crate) mod push;
pub(crate) mod review_patch;
pub(crate) mod review_round;
pub(crate) mod selected_change;
pub(crate) mod signing;
mod target;

pub(crate) use target::{GateEvidence, Target};

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Deref;

use crate::error::{Error, Result};
use crate::model::clearing::{self, AddedSecret, Clearance, ClearanceInput, Evidence};
use crate::model::finding::Finding;
use crate::model::ids::TreeId;
use crate::model::record::{RecordedFinding, Records};
use crate::project::revision::Revision;
use crate::project::secret_scan::scan_revision;
use crate::task::context::{ChangeBase, ChangeContext};
use claims::Claim;

/// A change, its evidence, and whether it is cleared for a target.
///
/// It dereferences to its `ChangeContext`, which is read-only because the results are cached.
pub(crate) struct Evaluation<'p> {
    context: ChangeContext<'p>,
    target: Target,
    evidence: Evidence,
    /// Whether this is one change in the middle of a history, to which no recorded finding applies.
    is_partial: bool,
    cache: ResultCache,
    /// Separate from `cache`, because it depends on neither the records nor the target.
    added_secrets: OnceCell<Result<Vec<AddedSecret>>>,
}

/// Results are computed on first use: a cleared push, for example, never needs the claims.
#[derive(Default)]
struct ResultCache {
    snapshot_error: OnceCell<Option<Error>>,
    clearance: OnceCell<Clearance>,
    claims: OnceCell<Vec<Claim>>,
    recorded_findings: OnceCell<Result<Vec<RecordedFinding>>>,
    located_findings: OnceCell<Result<Vec<Finding>>>,
}

impl<'p> Deref for Evaluation<'p> {
    type Target = ChangeContext<'p>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl<'p> Evaluation<'p> {
    /// Returns the revision, task, base and policies.
    pub(crate) fn context(&self) -> &ChangeContext<'p> {
        &self.context
    }

    /// Returns what the change is evaluated for.
    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    /// Returns the records on the revision and its history.
    pub(crate) fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// Returns whether the change is cleared for its target, and if not, why not.
    pub(crate) fn clearance(&self) -> &Clearance {
        self.cache.clearance.get_or_init(|| self.compute_clearance(&self.target))
    }

    /// Returns the gates, then the review decisions that the change has or needs.
    pub(crate) fn claims(&self) -> Result<&[Claim]> {
        if let Some(claims) = self.cache.claims.get() {
            return Ok(claims);
        }
        let claims = claims::compute_claims(self)?;
        Ok(self.cache.claims.get_or_init(|| claims))
    }

    /// Returns the findings of the gates, then the recorded ones in every state, with their lines
    /// in the revision's tree.
    pub(crate) fn list_findings(&self) -> Result<Vec<Finding>> {
        let gate_findings =
            self.claims()?.iter().filter(|it| it.is_gate()).flat_map(|it| &it.findings);
        Ok(gate_findings.chain(self.list_located_findings()?).cloned().collect())
    }

    /// Returns the reviewers' and people's findings that apply to the change, blocking ones first.
    pub(crate) fn list_recorded_findings(&self) -> Result<&[RecordedFinding]> {
        let load = || {
            if self.is_partial { Ok(Vec::new()) } else { findings::load_recorded_findings(self) }
        };
        self.cache.recorded_findings.get_or_init(load).as_deref().map_err(Error::clone)
    }

    /// Returns `list_recorded_findings` with the paths and lines of the revision's tree.
    pub(crate) fn list_located_findings(&self) -> Result<&[Finding]> {
        let locate = || findings::locate_findings(self);
        self.cache.located_findings.get_or_init(locate).as_deref().map_err(Error::clone)
    }

    /// Returns the error that describes changes which the tree id does not cover, if there are any.
    pub(crate) fn snapshot_error(&self) -> Option<&Error> {
        self.cache.snapshot_error.get_or_init(|| self.ensure_snapshot_complete().err()).as_ref()
    }

    /// Returns the credentials that the revision and the commits that the trunk lacks add.
    pub(crate) fn list_added_secrets(&self) -> Result<&[AddedSecret]> {
        let scan = || scan_revision(&self.project.repo, &self.revision, &self.commit_range.commits);
        self.added_secrets.get_or_init(scan).as_deref().map_err(Error::clone)
    }

    /// Applies the clearing rule for `target`.
    pub(crate) fn compute_clearance(&self, target: &Target) -> Clearance {
        let requirements = target.resolve(self);
        let input = ClearanceInput {
            tree: self.revision.tree,
            is_published: self.task.is_none() && self.is_on_trunk(),
            has_unhashed_changes: self.snapshot_error().is_some(),
            is_empty_task: self.task.is_some() && self.is_empty(),
            requirements: &requirements,
        };
        let clearance = clearing::evaluate_clearance(&input, &self.evidence);
        tracing::debug!(tree = %input.tree, ?target, blockers = ?clearance.blockers(), unmet_gates = ?clearance.unmet_gates, "evaluated");
        clearance
    }

    /// Returns the trees at which a chain of approved changes must start for a push to the trunk.
    pub(crate) fn chain_roots(&self) -> HashSet<TreeId> {
        HashSet::from([self.commit_range.merge_base_tree])
    }

    /// Returns the effective records on the revision's tree.
    pub(crate) fn list_effective_records(&self) -> Records {
        self.evidence.list_effective_records(self.revision.tree)
    }

    /// Evaluates the same change for `target`.
    pub(crate) fn set_target(&mut self, target: Target) {
        self.evidence.verdict_scope = target.verdict_scope();
        self.target = target;
        self.cache = ResultCache::default();
    }

    /// Sets `base` to `display_base()`, so that a person reviews the whole change.
    pub(crate) fn reset_base_to_merge_base(&mut self) {
        self.set_base(self.display_base());
    }

    fn set_base(&mut self, base: ChangeBase) {
        self.context.base = base;
        self.cache = ResultCache::default();
    }

    /// Evaluates `revision` instead, as part of the same task.
    pub(crate) fn set_revision(&mut self, revision: Revision) -> Result<()> {
        if revision.tree == self.revision.tree {
            self.context.revision = revision;
        } else {
            *self = Self::load(self.project, revision, self.context.task.clone())?;
        }
        Ok(())
    }

    /// Reloads the evidence and the task after records were added.
    pub(crate) fn reload_evidence(&mut self) -> Result<()> {
        if let Some(task) = &self.context.task {
            self.context.task = self.project.store.load_task(task.id())?;
        }
        self.evidence = evidence::load_change_evidence(&self.context, self.target.verdict_scope())?;
        self.cache = ResultCache::default();
        Ok(())
    }
}
