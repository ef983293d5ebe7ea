//! Moves functions about, as `simulate cc --layout` does.
//!
//! A real build keeps its functions near where they were, and so keeps most of their luck in the cache. Gaps alone would push them
//! ever further. So now and then a gap is a whole way of the cache, less those before it, and in the cache that is a step back.

use super::Recipe;

/// One return in this many has a long gap.
const RARITY: u32 = 128;
/// That moves what follows by up to this much, in either direction.
const JOLT: u32 = 128;
/// Beyond this a cache has few conflicts, and a long gap would take too much room.
const LONGEST_WAY: u32 = 16 << 10;

pub(super) struct Gaps {
    recipe: Recipe,
    alignment: u32,
    /// The short gaps since the last long one.
    drift: u32,
    /// All of them.
    pub total: u32,
}

impl Gaps {
    pub fn new(recipe: Recipe, alignment: u32) -> Gaps {
        Gaps { recipe, alignment, drift: 0, total: 0 }
    }

    fn random(&self, address: u64) -> u32 {
        let mix = |word: u64| (word ^ word >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mix(mix(address) ^ mix(self.recipe.placement)) >> 32) as u32
    }

    fn add(&mut self, gap: u32) -> u32 {
        let gap = if self.recipe.placement == 0 { 0 } else { gap & !(self.alignment - 1) };
        self.total += gap;
        gap
    }

    /// The one before all the code.
    pub fn first(&mut self) -> u32 {
        self.add(self.random(0) % JOLT)
    }

    /// The one behind a return. It may be long only if no branch leads over it.
    pub fn behind(&mut self, address: u64, may_be_long: bool) -> u32 {
        let (random, way) = (self.random(address), self.recipe.way.clamp(4 * JOLT, LONGEST_WAY));
        let (choice, size) = (random % RARITY, random / RARITY);
        if choice == 0 && may_be_long {
            let back = std::mem::take(&mut self.drift) + JOLT;
            return self.add(way - back % way + size % (2 * JOLT));
        }
        let gap = self.add(if size.is_multiple_of(self.alignment) { self.alignment } else { 0 });
        self.drift += gap;
        gap
    }
}
