//! What stage 2 of fetch will do with a word. That follows from its scan and its prediction, so a table holds it.

use serde::{Deserialize, Serialize};

use super::predecode::Scan;
use crate::rocket::predictor::Prediction;

bitflags::bitflags! {
    /// Stage 2. With no flag, it is not valid.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub(super) struct Offer: u32 {
        /// How many halves enter the queue.
        const HALVES = 3;
        /// The word holds a branch, which enters the history as `TAKEN` or not.
        const BRANCH = 1 << 2;
        const TAKEN = 1 << 3;
        /// The next word to be fetched does not follow this one.
        const LEAVES = 1 << 4;

        /// Pre-decode acts on a taken transfer, which begins at [`Offer::start`].
        const JUMPS = 1 << 5;
        /// The BTB has not predicted it (`s2_redirect`).
        const OVERRULES = 1 << 6;
        /// Nor had it an entry.
        const UNKNOWN = 1 << 7;
        const START = 3 << 8;
        /// The BTB has predicted a transfer at the end of an instruction that is none.
        const ALIASED = 1 << 10;
        /// It has predicted one in the middle of an instruction.
        const MISLED = 1 << 11;
        /// And the word's first half ends an instruction of the word before.
        const CONTINUES = 1 << 12;

        /// There is no word, so its address must be fetched again.
        const FAILS = 1 << 13;
        /// That is for want of the cache, or of the TLB.
        const ICACHE = 1 << 14;
        const ITLB = 1 << 15;
        /// The stage failed earlier, and has not been able to start again (the register in `s2_replay`).
        const REPLAYING = 1 << 16;
        /// The BTB's write port is in use.
        const WRITES = 1 << 17;
    }
}

const SCANS: usize = 1 << Scan::BITS;
const PREDICTIONS: usize = 1 << Prediction::BITS;

static OFFERS: [[u16; SCANS]; PREDICTIONS] = {
    let (mut all, mut index) = ([[0; _]; _], 0);
    while index < SCANS * PREDICTIONS {
        let (prediction, scan) = (index / SCANS, index % SCANS);
        all[prediction][scan] = Offer::work_out(Scan::from_index(scan), Prediction::from_index(prediction)) as u16;
        index += 1;
    }
    all
};

impl Offer {
    #[inline(always)]
    pub fn new(scan: Scan, prediction: Prediction) -> Self {
        Offer::from_bits_retain(OFFERS[prediction.index()][scan.index()].into())
    }

    /// The same for a word without a transfer or a hit.
    #[inline(always)]
    pub fn plain(pc: u64) -> Self {
        Offer::from_bits_retain(2 - pc as u32 / 2 % 2)
    }

    const fn work_out(scan: Scan, prediction: Prediction) -> u32 {
        const fn only(holds: bool, flag: Offer) -> u32 {
            if holds { flag.bits() } else { 0 }
        }
        // The first jump, or branch that the BHT says is taken. Nothing behind it counts.
        let taken = scan.transfers() & if prediction.bht() { 3 } else { !scan.branches() };
        let half = !taken & 1;
        let branch = scan.branches() & (half << 1 | 1) != 0;
        let jumps = taken != 0 && !(scan.branches() >> half & 1 != 0 && prediction.taken());
        let overrules = jumps && !prediction.taken();
        let last = if prediction.taken() { prediction.half() } else { half };
        let misled = prediction.hit() && scan.begins(prediction.half());
        (last + 1).saturating_sub(scan.skipped())
            | only(branch, Offer::BRANCH)
            | only(branch && prediction.bht(), Offer::TAKEN)
            | only(taken != 0 || prediction.taken(), Offer::LEAVES)
            | only(jumps, Offer::JUMPS)
            | only(overrules, Offer::OVERRULES)
            | only(overrules && !prediction.hit(), Offer::UNKNOWN)
            | if jumps { (half + 1).saturating_sub(scan.skipped() + scan.ends_long(half)) << 8 } else { 0 }
            | only(prediction.taken() && scan.transfers() >> last & 1 == 0, Offer::ALIASED)
            | only(misled, Offer::MISLED)
            | only(misled && scan.ends_long(0) != 0, Offer::CONTINUES)
    }

    /// Whether it has any of these flags.
    #[inline(always)]
    pub fn has(self, flags: Offer) -> bool {
        self.intersects(flags)
    }

    /// Whether it is at most a word for the queue and an outcome for the history.
    #[inline(always)]
    pub fn is_simple(self) -> bool {
        self.bits() < Offer::JUMPS.bits()
    }

    #[inline(always)]
    pub fn halves(self) -> u32 {
        (self & Offer::HALVES).bits()
    }

    /// In halves from the word's first, so it may be one less than zero.
    #[inline(always)]
    pub fn start(self) -> u32 {
        ((self & Offer::START).bits() >> 8).wrapping_sub(1)
    }
}
