//! What goes into the predictors and what comes out, packed to fit the memo's queries and answers.

use serde::{Deserialize, Serialize};

use super::bht_index;
use super::btb::{MATCH_BITS, page_of, word_of};

/// `CFIType`, as what it makes a lookup do: ask the BHT, nothing, or ask the return address stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    Branch = 1,
    Jump = 0,
    Call = 4,
    Return = 2,
}

/// Which entry a BTB update writes: the one that the lookup of its word named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Slot {
    /// No entry matched, which the RTL encodes as entry 0.
    #[default]
    First,
    /// The one that matched.
    Matched,
    /// The least recently used, since pre-decode overruled the lookup.
    Fresh,
}

/// A BTB update, all but its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Update {
    /// `None` removes the entry.
    pub kind: Option<Kind>,
    pub slot: Slot,
}

/// A whole BTB update, packed to fit a query.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub(crate) struct Write {
    pub(super) update: Update,
    /// Duplicates are being removed in the same cycle, which keeps the entry's valid bit from changing.
    pub(super) overridden: bool,
    pub(super) page: u32,
    pub(super) target_page: u32,
    pub(super) offset: u16,
    pub(super) target_offset: u16,
}

impl Write {
    /// `pc` is the address of the transfer's last half.
    pub fn new(pc: u64, target: u64, update: Update, overridden: bool) -> Self {
        let offset = |address: u64| (address % (1 << MATCH_BITS)) as u16;
        Write {
            update,
            overridden,
            page: page_of(pc),
            target_page: page_of(target),
            offset: offset(pc),
            target_offset: offset(target),
        }
    }

    /// The address bits that the entry will match.
    pub fn offset(&self) -> u64 {
        self.offset.into()
    }
}

/// Changes to the global history that the table has not seen yet: drop the newest bits, then add some.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shift {
    pub(super) drop: u8,
    /// Two to the power of how many it adds. Hosts multiply more readily than they shift twice.
    pub(super) scale: u8,
    pub(super) bits: u8,
}

impl Default for Shift {
    fn default() -> Self {
        Shift::new(0, None)
    }
}

impl Shift {
    #[inline(always)]
    pub fn new(drop: u8, outcome: Option<bool>) -> Self {
        Shift { drop, scale: 1 + u8::from(outcome.is_some()), bits: (outcome == Some(true)).into() }
    }

    /// Adds a later change.
    pub fn append(&mut self, later: Shift) {
        let own = later.drop.min(self.scale.trailing_zeros() as u8);
        let (scale, bits) = ((self.scale >> own) * later.scale, (self.bits >> own) * later.scale + later.bits);
        *self = Shift { drop: self.drop + later.drop - own, scale, bits };
    }

    /// Whether it must be handed over before it can change again.
    pub fn is_full(self) -> bool {
        self.scale >= 1 << 6 || self.drop >= 16
    }
}

/// How much of a lookup's result matters. The answer leaves out the rest, so that the memo forks less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Interest {
    Nothing,
    /// Whether it used an entry.
    Use,
    /// All that the BTB says.
    Target,
    /// That and the BHT's bit.
    Branch,
}

/// A lookup, with all that follows from its address worked out once.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub(crate) struct Probe {
    pub(super) shift: Shift,
    pub(super) page: u32,
    pub(super) word: u16,
    pub(super) bht_index: u16,
    /// The bits of the answer that matter. Its sign extends over the target.
    pub(super) mask: i8,
}

impl Probe {
    pub fn new(pc: u64, shift: Shift, interest: Interest) -> Self {
        let word = word_of(pc) as u16;
        let mask = match interest {
            Interest::Nothing => Prediction::ZAPPED,
            Interest::Use => Prediction::ZAPPED | Prediction::TAKEN,
            Interest::Target => !Prediction::BHT,
            Interest::Branch => u8::MAX,
        } as i8;
        Probe { shift, page: page_of(pc), word, bht_index: bht_index(pc), mask }
    }
}

/// What a lookup found, without its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Prediction(u8);

impl Prediction {
    pub(super) const BHT: u8 = 1;
    pub(super) const TAKEN: u8 = 2;
    pub(super) const UPPER_HALF: u8 = 4;
    pub(super) const HIT: u8 = 8;
    pub(super) const MATCHED: u8 = 16;
    pub(super) const ZAPPED: u8 = 32;
    pub(super) const TARGET_SHIFT: u32 = 25;
    /// The width of [`Prediction::index`].
    pub const BITS: u32 = 4;

    /// Splits the answer to a lookup into this and the target.
    pub fn decode(answer: u64) -> (Self, u64) {
        (Prediction(answer as u8), (answer as i64 >> Self::TARGET_SHIFT) as u64)
    }

    pub const fn hit(self) -> bool {
        self.0 & Self::HIT != 0
    }

    pub const fn taken(self) -> bool {
        self.0 & Self::TAKEN != 0
    }

    /// `bridx`: the half of the word in which the transfer ends.
    pub const fn half(self) -> u32 {
        (self.0 & Self::UPPER_HALF != 0) as u32
    }

    pub(super) fn bits(self) -> u8 {
        self.0
    }

    /// The bits that pre-decode looks at.
    pub fn index(self) -> usize {
        usize::from(self.0) % (1 << Self::BITS)
    }

    pub const fn from_index(index: usize) -> Self {
        Prediction(index as u8)
    }

    /// What the history table says, if it was asked.
    pub const fn bht(self) -> bool {
        self.0 & Self::BHT != 0
    }

    /// Several entries matched, and the lookup removed them.
    pub fn zapped(self) -> bool {
        self.0 & Self::ZAPPED != 0
    }
}
