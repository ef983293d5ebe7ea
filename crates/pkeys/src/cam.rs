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
