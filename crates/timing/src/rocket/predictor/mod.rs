//! The tables of `BTB.scala`: the branch target buffer, the branch history table and the return address stack.

mod btb;
mod guess;
mod signals;

use std::hint::select_unpredictable;

use saved::Exchange;

use btb::{Btb, page_of, word_of};
pub(super) use guess::{Guess, Stamp};
pub(super) use signals::{Interest, Kind, Prediction, Probe, Shift, Slot, Update, Write};

const BHT_ENTRIES: usize = 512;

#[derive(Clone)]
pub(super) struct Predictor {
    pub btb: Btb,
    pub stack: ReturnStack,
    bht: [bool; BHT_ENTRIES],
    /// The newest outcome is bit 0. Bits beyond the eighth let a misprediction go back.
    history: u64,
    /// The BHT index bits of each history.
    hashes: [u32; 256],
}

/// Before the history is mixed in.
#[inline(always)]
pub(super) fn bht_index(pc: u64) -> u16 {
    let word = (pc >> 2) as usize;
    ((word ^ (word / BHT_ENTRIES) & 3) % BHT_ENTRIES) as u16
}

impl Predictor {
    pub fn new(btb_entries: usize, ras_entries: usize) -> Self {
        // The RTL shifts outcomes in at the top, and multiplies by sqrt(3)/2.
        let hash = |history: usize| u32::from((history as u8).reverse_bits().wrapping_mul(221) >> 5) << 6;
        Predictor {
            btb: Btb::new(btb_entries),
            stack: ReturnStack { addresses: vec![0; ras_entries], top: 0, depth: 0 },
            bht: [false; BHT_ENTRIES],
            history: 0,
            hashes: std::array::from_fn(hash),
        }
    }

    pub fn exchange(&mut self, x: &mut Exchange) {
        x.group("btb", |x| self.btb.exchange(x));
        x.list("bht.table", &mut self.bht);
        x.field("bht.history", &mut self.history);
        let ReturnStack { addresses, top, depth } = &mut self.stack;
        x.list("ras.stack", addresses);
        x.field("ras.top", top);
        x.field("ras.depth", depth);
        x.require("ras.top", *top < addresses.len());
    }

    #[inline(always)]
    pub fn shift(&mut self, shift: Shift) {
        self.history = (self.history >> shift.drop).wrapping_mul(shift.scale.into()).wrapping_add(shift.bits.into());
    }

    /// Enters an outcome into the history, if there `is` one.
    #[inline(always)]
    pub fn speculate(&mut self, is: bool, taken: bool) {
        self.history = select_unpredictable(is, self.history << 1 | u64::from(taken), self.history);
    }

    #[inline(always)]
    fn bht_entry(&mut self, index: u16, history: u64) -> &mut bool {
        &mut self.bht[(u32::from(index) ^ self.hashes[usize::from(history as u8)]) as usize % BHT_ENTRIES]
    }

    /// Records a branch's outcome under the history of `age` branches ago, and says whether that changed the entry.
    #[inline(always)]
    pub fn train(&mut self, shift: Shift, index: u16, age: u8, taken: bool) -> bool {
        self.shift(shift);
        std::mem::replace(self.bht_entry(index, self.history >> age), taken) != taken
    }

    /// Looks up a fetch address, and gives an encoded [`Prediction`].
    #[inline(always)]
    pub fn predict(&mut self, probe: &Probe, touch: bool) -> u64 {
        self.shift(probe.shift);
        let bht = *self.bht_entry(probe.bht_index, self.history);
        let found = self.btb.look_up((probe.word.into(), probe.page), bht, touch, &self.stack);
        found & i64::from(probe.mask) as u64
    }

    /// The same with nothing worked out beforehand. The answer has the BHT's bit only for a `branch`.
    #[inline(always)]
    pub fn predict_at(&mut self, pc: u64, branch: bool, touch: bool) -> u64 {
        let bht = *self.bht_entry(bht_index(pc), self.history);
        self.btb.look_up((word_of(pc), page_of(pc)), bht, touch, &self.stack) & !u64::from(!branch)
    }
}

#[derive(Clone)]
pub(super) struct ReturnStack {
    addresses: Vec<u64>,
    top: usize,
    depth: usize,
}

impl ReturnStack {
    #[inline(always)]
    pub fn top(&self) -> Option<u64> {
        self.addresses.get(self.top).copied().filter(|_| self.depth > 0)
    }

    #[inline(always)]
    pub fn push(&mut self, address: u64) {
        self.depth = (self.depth + 1).min(self.addresses.len());
        self.top = if self.top + 1 < self.addresses.len() { self.top + 1 } else { 0 };
        self.addresses[self.top] = address;
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if self.depth > 0 {
            self.depth -= 1;
            self.top = self.top.checked_sub(1).unwrap_or(self.addresses.len() - 1);
        }
    }
}
