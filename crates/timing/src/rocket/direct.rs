//! The rule's way to the arrays when nothing is recorded. Each query compiles to its answer.

use super::predictor::Prediction;
use super::query::{Query, Reading};
use super::run::{Fate, Port};
use super::world::{Arrays, World};
use crate::Code;
use crate::ledger::Charge;
use crate::memo::Tables;

pub(super) struct Direct<'w> {
    pub world: World<'w>,
    /// When the run began.
    pub clock: u64,
}

impl Port for Direct<'_> {
    const RECORDS: bool = false;

    #[inline(always)]
    fn constants(&mut self) -> (&mut Arrays, &dyn Code) {
        (self.world.arrays, self.world.code)
    }

    #[inline(always)]
    fn ask(&mut self, query: Query) -> u64 {
        self.world.answer(&query, &self.clock).expect("a rule asks no endings")
    }

    #[inline(always)]
    fn charge(&mut self, charge: Charge, cycles: u64) {
        self.world.arrays.tally.add(charge, cycles);
    }

    #[inline(always)]
    fn access(&mut self, op: u8, writes: bool, bytes: u8, stores: u8) -> u64 {
        self.world.access_plainly(op, writes, bytes, stores)
    }

    #[inline(always)]
    fn speculate(&mut self, is: bool, taken: bool) {
        self.world.arrays.predictor.speculate(is, taken);
    }

    #[inline(always)]
    fn fetch(&mut self, pc: u64, touch: bool) -> (Reading, u32) {
        self.world.arrays.fetch.read(pc, touch, self.world.code)
    }

    #[inline(always)]
    fn misses_itlb(&mut self, pc: u64) -> bool {
        self.world.arrays.fetch.misses_tlb(pc)
    }

    #[inline(always)]
    fn may_predict(&mut self, pc: u64) -> bool {
        self.world.arrays.predictor.btb.matches(pc)
    }

    #[inline(always)]
    fn predict(&mut self, pc: u64, fate: Fate, touch: bool) -> (Prediction, u64) {
        if fate > Fate::Word && !self.may_predict(pc) {
            return Default::default();
        }
        Prediction::decode(self.world.arrays.predictor.predict_at(pc, fate == Fate::Branch, touch))
    }
}
