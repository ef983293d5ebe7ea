//! The data cache's two pending stores (`pstore1` and `pstore2` in `DCache.scala`).
//!
//! A store writes the array when no load wants it. Until then, a load of the same bytes is replayed.

use serde::{Deserialize, Serialize};

/// What the buffer sees in one cycle.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// A request that needs the array is waiting to enter stage 1.
    pub s0_reads: bool,
    /// Stage 1 holds a write.
    pub s1_writes: bool,
    /// Stage 2 is valid, and has the command of a write.
    pub s2_writes: bool,
    /// It holds a write that hit.
    pub s2_hits: bool,
    /// It hit, and is not a failing store-conditional.
    pub s2_stores: bool,
    /// The cache is busy with something else (`pstore_drain_on_miss`).
    pub interrupted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct StoreBuffer {
    /// `pstore1_held`.
    held: bool,
    /// The latest write also reads, and must pass through the second entry (`pstore1_rmw`).
    modifies: bool,
    /// The second entry, as the number of writes that have come since.
    second: Option<u8>,
}

impl StoreBuffer {
    pub fn is_empty(&self) -> bool {
        !self.held && self.second.is_none()
    }

    /// The stores that a read in stage 1 must not overlap: bit 0 for the latest, bit 1 for the one before.
    pub fn pending(&self, s2_writes: bool) -> u8 {
        u8::from(s2_writes || self.held) | self.second.map_or(0, |age| 1 << age)
    }

    /// `pstore_drain`.
    pub fn drains(&self, traffic: Traffic) -> bool {
        let second = self.second.is_some();
        let structural = (traffic.s2_writes || self.held) && second && (traffic.s1_writes || self.modifies);
        let first = (traffic.s2_hits || self.held) && !self.modifies;
        structural || (first || second) && (!traffic.s0_reads || traffic.interrupted)
    }

    /// Ends the cycle. `entering` is the write that was looked up in stage 1, as whether it also reads. It
    /// leaves `pstore1` alone if it is `refused`.
    pub fn advance(&mut self, traffic: Traffic, entering: Option<bool>, refused: bool) {
        let (drains, first) = (self.drains(traffic), traffic.s2_stores || self.held);
        let moves_on = first && self.second.is_some() == drains;
        self.held = first && self.second.is_some() && !drains;
        let second = if moves_on { Some(0) } else { self.second.filter(|_| !drains) };
        self.second = second.map(|age| (age + u8::from(entering.is_some())).min(1));
        self.modifies = entering.filter(|_| !refused).unwrap_or(self.modifies && !self.is_empty());
    }
}
