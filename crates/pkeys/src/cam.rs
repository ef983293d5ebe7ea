//! The PK-CAM: a cache of the code ranges from which sealed keys may be changed.

use std::ops::RangeInclusive;

use crate::Pkey;

/// How many keys the PK-CAM holds.
pub const CAM_ENTRIES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PkCam {
    entries: [Option<(Pkey, RangeInclusive<u64>)>; CAM_ENTRIES],
    /// The entry that the next new key replaces.
    victim: usize,
}

impl PkCam {
    pub(crate) fn range(&self, key: Pkey) -> Option<&RangeInclusive<u64>> {
        self.entries.iter().flatten().find(|(held, _)| *held == key).map(|(_, range)| range)
    }

    /// The next victim, then three words for each entry: one more than its key or else 0, and its range.
    pub(crate) fn to_words(&self) -> impl Iterator<Item = u64> {
        let words = |entry: &Option<(Pkey, RangeInclusive<u64>)>| {
            entry.as_ref().map_or([0; 3], |(key, range)| [u64::from(key.get()) + 1, *range.start(), *range.end()])
        };
        [self.victim as u64].into_iter().chain(self.entries.iter().flat_map(words))
    }

    pub(crate) fn from_words(words: &[u64]) -> Option<Self> {
        let (&victim, entries) = words.split_first().filter(|(_, entries)| entries.len() == 3 * CAM_ENTRIES)?;
        let mut cam = PkCam { victim: victim as usize % CAM_ENTRIES, ..PkCam::default() };
        for (entry, &[key, start, end]) in cam.entries.iter_mut().zip(entries.as_chunks().0) {
            *entry = key.checked_sub(1).map(|key| (Pkey::from_bits(key), start..=end));
        }
        Some(cam)
    }

    /// A key that is present keeps its entry, so no key ever has two ranges.
    pub(crate) fn insert(&mut self, key: Pkey, range: RangeInclusive<u64>) {
        if let Some((_, old)) = self.entries.iter_mut().flatten().find(|(held, _)| *held == key) {
            *old = range;
        } else {
            self.entries[self.victim] = Some((key, range));
            self.victim = (self.victim + 1) % CAM_ENTRIES;
        }
    }
}
