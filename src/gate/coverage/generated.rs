//! Decides which changed files are generated, vendored or listed under the policy's `unmeasured`.
//!
//! A file must be excluded both in the base tree and on the trunk, so neither a change nor an
//! earlier task on its branch can exclude the change's files.

use crate::error::Result;
use crate::git::{Repo, TreeAttributes};
use crate::model::generated::has_generator_header;
use crate::model::globs::Globs;
use crate::model::ids::TreeId;
use crate::model::policy;
use crate::project::Project;
use crate::text;

/// The rules that apply to one change.
pub(crate) struct GeneratedFiles<'r> {
    repo: &'r Repo,
    base_rules: TreeRules<'r>,
    /// `None` if there is no trunk, or if its tree is the base.
    trunk_rules: Option<TreeRules<'r>>,
}

impl<'r> GeneratedFiles<'r> {
    pub(crate) fn load(project: &'r Project, base: TreeId) -> Result<Self> {
        let trunk_tip = project.trunk().ok().and_then(|trunk| trunk.tip);
        let trunk_tree = trunk_tip.map(|tip| project.repo.read_tree_id(tip)).transpose()?;
        let trunk_rules = match trunk_tree {
            Some(tree) if tree != base => Some(TreeRules::load(project, tree)?),
            _ => None,
        };
        Ok(Self { repo: &project.repo, base_rules: TreeRules::load(project, base)?, trunk_rules })
    }

    /// Returns whether a changed file is excluded both before and after the change. `old` and `new`
    /// are its path and text, and for an added file `old` has the same path and no text.
    pub(crate) fn contains(&mut self, old: (&str, &str), new: (&str, &str)) -> Result<bool> {
        let has_header = [old, new].iter().all(|(path, text)| has_generator_header(path, text));
        if !self.base_rules.matches_both(old.0, new.0, has_header)? {
            return Ok(false);
        }
        let Some(trunk_rules) = &mut self.trunk_rules else { return Ok(true) };
        let trunk_bytes =
            if has_header { self.repo.read_file(trunk_rules.tree, old.0)? } else { None };
        let has_trunk_header = trunk_bytes.is_some_and(|bytes| {
            let source = text::decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes));
            has_generator_header(old.0, &source)
        });
        trunk_rules.matches_both(old.0, new.0, has_trunk_header)
    }
}

/// The rules of one tree.
struct TreeRules<'r> {
    tree: TreeId,
    attributes: TreeAttributes<'r>,
    unmeasured: Globs,
}

impl<'r> TreeRules<'r> {
    fn load(project: &'r Project, tree: TreeId) -> Result<Self> {
        // An invalid policy excludes nothing, so that the change that repairs it can be measured.
        let policy = project.load_tree_policy(tree, policy::PATH).ok().flatten();
        let patterns = policy.map_or_default(|policy| policy.unmeasured.0.clone());
        let attributes = TreeAttributes::new(&project.repo, tree);
        Ok(Self { tree, attributes, unmeasured: Globs::new(&patterns)? })
    }

    fn matches_both(&mut self, old_path: &str, new_path: &str, has_header: bool) -> Result<bool> {
        Ok(self.matches(new_path, has_header)? && self.matches(old_path, has_header)?)
    }

    fn matches(&mut self, path: &str, has_header: bool) -> Result<bool> {
        Ok(self.unmeasured.matches(path)
            || self.attributes.read_flag(path, "linguist-generated")?.unwrap_or(has_header)
            || self.attributes.read_flag(path, "linguist-vendored")? == Some(true))
    }
}
