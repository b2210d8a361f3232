//! Initialises a fresh clone in an environment whose owner has set `HARMONIA_TRUST`.

use std::rc::Rc;

use super::context::HookContext;
use super::enforcement::has_trunk_policy;
use crate::env;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::host::event::{Event, EventKind};
use crate::setup::init_clone;
use crate::setup::trunk::{TrunkDetection, detect_trunk};

/// Runs `init` if `event` starts a session in such a clone, where no person can run it.
pub(super) fn initialise_fresh_clone(event: &Event) -> Result<()> {
    if event.kind != EventKind::SessionStart
        || env::var(env::TRUST_DIGEST).is_none()
        || HookContext::new(event).is_initialised()
    {
        return Ok(());
    }
    let Some(repo) = Repo::discover(&event.cwd).ok().filter(has_trunk_policy) else {
        return Ok(());
    };
    let TrunkDetection::Unique(selection) = detect_trunk(&repo)? else {
        return Err(Error::indeterminate("cannot tell which branch is the trunk").hint(
            "run `git harmonia init --trunk REMOTE/BRANCH` in the environment's setup script",
        ));
    };
    init_clone(&Rc::new(repo), &selection, false, &env::find_current_exe()?).map(drop)
}
