//! What the predictors said about a word and when, which its instructions carry until they resolve.

use serde::{Deserialize, Serialize};

use super::{Prediction, Slot};

/// How many outcomes have entered the history, and how many times the BHT was written. Both counts wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp(u32);

impl Stamp {
    const OUTCOME: u32 = 1 << 24;
    const WRITE: u32 = 1 << 8;
    const WRITES: u32 = 0xff * Self::WRITE;

    #[inline(always)]
    pub fn count_outcome(&mut self, is: bool) {
        self.0 = self.0.wrapping_add(u32::from(is) * Self::OUTCOME);
    }

    #[inline(always)]
    pub fn count_write(&mut self) {
        self.0 = (self.0 + Self::WRITE) & !(Self::WRITE << 8);
    }
}

/// A [`Stamp`], and the flags below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Guess(u32);

impl Guess {
    const BHT: u32 = Prediction::BHT as u32;
    const MATCHED: u32 = Prediction::MATCHED as u32;
    const BHT_READ: u32 = 2;
    const OVERRULED: u32 = 4;

    #[inline(always)]
    pub fn new(now: Stamp, prediction: Prediction, bht_read: bool) -> Self {
        let said = u32::from(prediction.bits()) & (Self::BHT | Self::MATCHED);
        Guess(now.0 | said | (u32::from(bht_read) * Self::BHT_READ))
    }

    /// Pre-decode has found a taken transfer that the BTB missed.
    #[inline(always)]
    pub fn overruled(self) -> Self {
        Guess(self.0 | Self::OVERRULED)
    }

    /// How many outcomes have entered the history since.
    #[inline(always)]
    pub fn age(self, now: Stamp) -> u8 {
        ((now.0 / Stamp::OUTCOME) as u8).wrapping_sub((self.0 / Stamp::OUTCOME) as u8)
    }

    /// Whether its BHT entry was read, held this, and has not been written since.
    #[inline(always)]
    pub fn is_current(self, now: Stamp, taken: bool) -> bool {
        (self.0 ^ now.0) & (Stamp::WRITES | Self::BHT_READ | Self::BHT) == Self::BHT_READ | u32::from(taken)
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        match (self.0 & Self::OVERRULED != 0, self.0 & Self::MATCHED != 0) {
            (true, _) => Slot::Fresh,
            (_, true) => Slot::Matched,
            _ => Slot::First,
        }
    }

    /// The same guess, for counts that start again from zero `now`.
    #[inline]
    pub fn rebased(self, now: Stamp) -> Self {
        let kept =
            if self.is_current(now, self.0 & Self::BHT != 0) { 0xff } else { 0xff & !(Self::BHT | Self::BHT_READ) };
        Guess(self.0 & kept | (u32::from(self.age(now).wrapping_neg()) * Stamp::OUTCOME))
    }
}
