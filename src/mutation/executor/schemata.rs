//! Mutant schemata: a source file that contains all of its mutants, each behind a run-time switch.

use std::ops::Range;

/// The text around one node that runs a mutant instead of the node while the mutant is active.
#[derive(Clone, Debug)]
pub(super) struct Switch {
    /// The index of the mutant.
    pub mutant: usize,
    /// The bytes of the original source. The ranges of two switches are equal, nested or disjoint.
    pub range: Range<usize>,
    pub prefix: String,
    pub suffix: String,
}

/// An instrumented source file.
#[derive(Clone, Debug, Default)]
pub(super) struct Schemata {
    pub text: String,
    /// The bytes of each prefix and suffix in `text`, in ascending order, with the mutant's index.
    pub insertions: Vec<(Range<usize>, usize)>,
}

/// Returns `source` with `switches`. Of two with equal ranges, the earlier encloses the later.
pub(super) fn insert_switches(source: &str, switches: &[Switch]) -> Schemata {
    let mut switches: Vec<_> = switches.iter().collect();
    switches.sort_by_key(|Switch { range, .. }| {
        (range.start, !range.is_empty(), std::cmp::Reverse(range.end))
    });
    let (mut schemata, mut source_offset) = (Schemata::default(), 0);
    let mut insert_text = |offset: usize, text: &str, mutant: usize| {
        schemata.text += &source[std::mem::replace(&mut source_offset, offset)..offset];
        let start = schemata.text.len();
        schemata.text += text;
        schemata.insertions.push((start..schemata.text.len(), mutant));
    };
    let mut open_switches = Vec::<&Switch>::new();
    for switch in switches {
        while let Some(open) = open_switches.pop_if(|open| open.range.end <= switch.range.start) {
            insert_text(open.range.end, &open.suffix, open.mutant);
        }
        insert_text(switch.range.start, &switch.prefix, switch.mutant);
        open_switches.push(switch);
    }
    for open in open_switches.into_iter().rev() {
        insert_text(open.range.end, &open.suffix, open.mutant);
    }
    schemata.text += &source[source_offset..];
    schemata
}

impl Schemata {
    /// Converts `offset` in `text` to the corresponding offset in the original source.
    pub(super) fn to_source_offset(&self, offset: usize) -> usize {
        let lengths = self
            .insertions
            .iter()
            .map(|(range, _)| offset.clamp(range.start, range.end) - range.start);
        offset - lengths.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_nested_adjacent_and_empty_ranges_are_balanced() {
        let switches = [(0..1, "()"), (0..3, "[]"), (0..3, "{}"), (1..2, "<>"), (0..0, "^$")];
        let switches = switches.into_iter().enumerate().map(|(mutant, (range, pair))| Switch {
            mutant,
            range,
            prefix: pair[..1].into(),
            suffix: pair[1..].into(),
        });
        let schemata = insert_switches("abcd", &switches.collect::<Vec<_>>());
        assert_eq!(schemata.text, "^$[{(a)<b>c}]d");
        assert_eq!(schemata.to_source_offset(schemata.text.find('c').unwrap()), 2);
    }
}
