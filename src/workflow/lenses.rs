//! Requires a passing verdict to address the automatic lenses that match the change.

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::status::lenses::{LensMatch, load_lenses, match_lenses};
use crate::text;

/// Fails if the message `verdict` does not address every matching automatic lens.
pub(crate) fn ensure_lenses_addressed(evaluation: &Evaluation<'_>, verdict: &str) -> Result<()> {
    let mut lenses = load_lenses(evaluation.project, evaluation.revision.tree)?;
    lenses.retain(|lens| lens.auto && !lens.is_addressed_by(verdict));
    let [mut unaddressed] = match_lenses(evaluation, &lenses, [evaluation.change()])?;
    unaddressed.retain(|matched| !matched.reasons.is_empty());
    let Some(LensMatch { name, .. }) = unaddressed.first() else { return Ok(()) };
    let lines: String = unaddressed
        .iter()
        .map(|matched| {
            format!("\n  {}: {}", matched.name, text::join_truncated(&matched.reasons, 3))
        })
        .collect();
    Err(Error::refused(format!(
        "a verdict cannot pass until it accounts for each automatic lens that matched:{lines}"
    ))
    .hint(format!(
        "apply `git harmonia lenses {}`, then add a line `{name}: WHAT YOU FOUND` to the message",
        text::quote_shell_word(name)
    )))
}
