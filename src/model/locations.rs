//! Bounds the size of the list of locations in a receipt.

use crate::text;

/// The maximum size of a list that is stored in full. An acceptance repeats the lists of several
/// receipts in one record.
const MAX_LIST_BYTES: usize = 64 << 10;
/// The number of locations that an abbreviated list keeps, and the maximum size of each.
const MAX_SAMPLE_COUNT: usize = 50;
const MAX_SAMPLE_BYTES: usize = 1000;

/// The text before the digest in the first entry of an abbreviated list.
const SUMMARY_MARKER: &str = "; the gate's log has all (SHA-256 ";

/// Returns whether `location` is the first entry of an abbreviated list.
pub(crate) fn is_list_summary(location: &str) -> bool {
    location.contains(SUMMARY_MARKER) && location.ends_with(')')
}

/// Returns `locations`, or for a long list an entry with its digest followed by its first entries.
///
/// An acceptance must repeat every entry, so it covers exactly the full list.
pub(crate) fn abbreviate_locations(locations: &[String]) -> Vec<String> {
    let json = serde_json::to_string(locations).expect("strings serialize to JSON");
    if json.len() <= MAX_LIST_BYTES {
        return locations.to_vec();
    }
    let samples = locations.iter().filter(|location| location.len() <= MAX_SAMPLE_BYTES);
    let samples = Vec::from_iter(samples.take(MAX_SAMPLE_COUNT).cloned());
    let summary = format!(
        "{} in total, of which {} follow{SUMMARY_MARKER}{})",
        text::format_count(locations.len(), "location"),
        samples.len(),
        text::sha256_hex(json)
    );
    [vec![summary], samples].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviated_list_is_small_and_depends_on_every_location() {
        let mut locations = Vec::from_iter((0..20_000).map(|n| format!("src/module_{n}.py:1-2")));
        assert_eq!(abbreviate_locations(&locations[..100]), locations[..100]);
        let abbreviated = abbreviate_locations(&locations);
        assert_eq!(abbreviated[1..], locations[..MAX_SAMPLE_COUNT]);
        locations[19_999].push_str(",9");
        assert_ne!(abbreviate_locations(&locations)[0], abbreviated[0]);
        assert_eq!(abbreviate_locations(&["1,".repeat(1 << 20)]).len(), 1);
    }
}
