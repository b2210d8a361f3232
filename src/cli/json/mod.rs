//! The wire types of `--json` output.
//!
//! Field names and field order are a public interface. Internal types are converted to these types
//! instead of being serialized, so that renaming an internal field cannot change the output. Only
//! ids and the plain enums that records or caches store are serialized directly.

/// Defines an enum with the variants of an internal enum, serialized in lowercase, and the
/// conversion to it. Renaming or adding an internal variant is then a compile error.
macro_rules! define_wire_enum {
    ($name:ident from $source:ty { $($variant:ident),+ }) => {
        #[derive(serde::Serialize)]
        #[serde(rename_all = "lowercase")]
        enum $name {
            $($variant),+
        }

        impl From<$source> for $name {
            fn from(value: $source) -> Self {
                type Source = $source;
                match value {
                    $(Source::$variant => Self::$variant),+
                }
            }
        }
    };
}

mod change;
mod finding;
mod gate;
mod learning;
mod map;
mod report;
mod setup;
mod specialist;
mod status;
mod step;
mod task;
mod trust;
mod verdict;
mod why;

pub(super) use change::{Carry, Diff, Tree};
pub(super) use finding::Finding;
pub(super) use gate::{Check, Coverage, Lock};
pub(super) use learning::{Learning, list_recalled};
pub(super) use map::{MapFile, MapResult};
pub(super) use report::{LogEntry, Report, Stats};
pub(super) use setup::{DetectedHost, Doctor, Installation};
pub(super) use specialist::{Candidate, Catalogue, CatalogueEntry, Lens, LensMatch};
pub(super) use status::{Status, StatusLine, Verification};
pub(super) use step::{Brief, NextStep};
pub(super) use task::{Artifact, StartedTask, TaskEntry, Ticket};
pub(super) use trust::{ConsentRequest, Key, Signer, SignerEntry};
pub(super) use verdict::Verdict;
pub(super) use why::list_why_entries;

use serde::{Serialize, Serializer};

/// Marks a type as the complete `--json` output of a command. Implemented only in this module.
pub(super) trait JsonOutput: Serialize {}

impl<T: JsonOutput> JsonOutput for Vec<T> {}

/// Returns the size of `output` as printed, in bytes.
pub(crate) fn measure_json(output: &impl JsonOutput) -> usize {
    serde_json::to_vec(output).map_or(0, |json| json.len())
}

/// Converts each element of `items` to its wire type.
pub(super) fn convert_all<'a, T, Wire: From<&'a T>>(items: &'a [T]) -> Vec<Wire> {
    items.iter().map(Wire::from).collect()
}

/// Serializes `T` with its keys sorted at every depth. `check` and `report` print in that order the
/// types that other commands print in declaration order.
struct SortedKeys<T>(T);

impl<T: Serialize> Serialize for SortedKeys<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut value = serde_json::to_value(&self.0).map_err(serde::ser::Error::custom)?;
        value.sort_all_objects();
        value.serialize(serializer)
    }
}
