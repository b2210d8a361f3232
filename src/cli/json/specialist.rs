//! The output of `route`, `catalogue list` and `lenses`.

use serde::Serialize;

use super::JsonOutput;
use crate::model::ids::{CommitId, TreeId};
use crate::specialist::route;
use crate::status::lenses;

define_wire_enum!(CandidateKind from route::CandidateKind { Agent, Catalogue, Lens });

/// An element of the output of `route`.
#[derive(Serialize)]
pub(crate) struct Candidate<'a> {
    name: &'a str,
    description: &'a str,
    roles: &'a [String],
    tags: &'a [String],
    domains: &'a [String],
    distinguishes_from: &'a [String],
    #[serde(skip_serializing_if = "str::is_empty")]
    disambiguation: &'a str,
    kind: CandidateKind,
    source: &'a str,
    path: &'a str,
    score: f32,
    why: &'a [String],
}

impl<'a> From<&'a route::Candidate> for Candidate<'a> {
    fn from(candidate: &'a route::Candidate) -> Self {
        let specialist = &candidate.specialist;
        Self {
            name: &specialist.name,
            description: &specialist.description,
            roles: &specialist.roles,
            tags: &specialist.tags,
            domains: &specialist.domains,
            distinguishes_from: &specialist.distinguishes_from,
            disambiguation: &specialist.disambiguation,
            kind: candidate.kind.into(),
            source: &candidate.source,
            path: &candidate.path,
            score: candidate.score,
            why: &candidate.reasons,
        }
    }
}

impl JsonOutput for Candidate<'_> {}

/// An element of the output of `catalogue list`.
#[derive(Serialize)]
pub(crate) struct Catalogue<'a> {
    pub commit: Option<CommitId>,
    pub install: &'a [String],
    pub name: &'a str,
    pub source: &'a str,
    pub tree: TreeId,
}

impl JsonOutput for Catalogue<'_> {}

/// An element of the output of `catalogue list NAME`.
#[derive(Serialize)]
pub(crate) struct CatalogueEntry<'a> {
    pub description: &'a str,
    pub name: &'a str,
}

impl JsonOutput for CatalogueEntry<'_> {}

/// The output of `lenses NAME`.
#[derive(Serialize)]
pub(crate) struct Lens<'a> {
    pub auto: bool,
    pub name: &'a str,
    pub text: &'a str,
}

impl JsonOutput for Lens<'_> {}

/// An element of the output of `lenses`.
#[derive(Serialize)]
pub(crate) struct LensMatch<'a> {
    name: &'a str,
    description: &'a str,
    auto: bool,
    reasons: &'a [String],
}

impl<'a> From<&'a lenses::LensMatch> for LensMatch<'a> {
    fn from(lens: &'a lenses::LensMatch) -> Self {
        Self {
            name: &lens.name,
            description: &lens.description,
            auto: lens.auto,
            reasons: &lens.reasons,
        }
    }
}

impl JsonOutput for LensMatch<'_> {}
