//! Tells which places in a program are visited often. Running the rule once is far cheaper than recording it, and a
//! memo of all that a large program does would not fit the host's caches.

use std::hint::select_unpredictable;

pub(super) struct Heat {
    /// Counts by hash, each behind its place's tag. Places that share a slot wear down each other's counts.
    slots: Box<[(u16, u16)]>,
    /// The count at which the memo takes over at a place, and at which it keeps a record that leads there.
    hot: u16,
    warm: u16,
}

impl Heat {
    pub fn new(places: usize, hot: u16) -> Self {
        Heat { slots: vec![(0, 0); places.max(64).next_power_of_two()].into(), hot, warm: hot / 8 }
    }

    /// Counts a visit.
    #[inline(always)]
    pub fn is_hot(&mut self, place: u64) -> bool {
        self.visit(place) >= self.hot
    }

    /// Counts a visit. Only records count those `within` a batch, so fewer will do.
    pub fn is_warm(&mut self, place: u64, within: bool) -> bool {
        self.visit(place) >= if within { self.warm / 4 } else { self.warm }
    }

    /// Makes a place that has not been worth it wait for its next turn.
    pub fn cool(&mut self, place: u64) {
        let (warm, count) = (self.warm, &mut self.slot(place).0.1);
        *count = warm.min(*count);
    }

    #[inline(always)]
    fn visit(&mut self, place: u64) -> u16 {
        let (hot, (slot, tag)) = (self.hot, self.slot(place));
        // Without branches, as the host cannot predict them.
        let (mine, count) = ((slot.0 == tag) | (slot.1 == 0), slot.1);
        *slot = select_unpredictable(mine, (tag, hot.min(count.saturating_add(1))), (slot.0, count.wrapping_sub(1)));
        slot.1 * u16::from(mine)
    }

    #[inline(always)]
    fn slot(&mut self, place: u64) -> (&mut (u16, u16), u16) {
        let hash = (place ^ place >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = (hash >> 32) as usize & (self.slots.len() - 1);
        (&mut self.slots[index], (hash >> 48) as u16 ^ hash as u16)
    }

    pub fn clear(&mut self) {
        self.slots.fill((0, 0));
    }
}
