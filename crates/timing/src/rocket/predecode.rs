//! What the fetch unit can tell from instruction bits alone (`scanInsns` in `Frontend.scala`).

use std::cell::Cell;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::predictor::Kind;
use super::uop::Uop;
use crate::Resources;
use crate::{Code, Flags, LINE_SIZE, Transfer};

const WORDS: usize = LINE_SIZE as usize / 4;

pub(super) fn is_compressed(half: u16) -> bool {
    half & 3 != 3
}

pub(super) fn halves(word: u32) -> [u16; 2] {
    [word as u16, (word >> 16) as u16]
}

pub(super) fn join(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

/// What a half of a fetched word is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    /// It lies before the fetch address.
    Skipped,
    /// The first half of a 32-bit instruction.
    Begins,
    /// The end of the instruction with these bits.
    Ends(u32),
}

/// Splits the word fetched at `pc`. `partial` is the first half of an instruction that the word before it began.
pub(super) fn split(pc: u64, word: u32, mut partial: Option<u16>) -> [Half; 2] {
    let mut skip = pc & 2 != 0;
    halves(word).map(|half| match (std::mem::take(&mut skip), partial.take()) {
        (_, Some(low)) => Half::Ends(join(low, half)),
        (true, None) => Half::Skipped,
        _ if is_compressed(half) => Half::Ends(half.into()),
        _ => {
            partial = Some(half);
            Half::Begins
        }
    })
}

/// How the BTB files a transfer.
pub(super) fn kind(uop: &Uop) -> Kind {
    match uop.transfer {
        _ if uop.has(Flags::CALL) => Kind::Call,
        _ if uop.has(Flags::RETURN) => Kind::Return,
        Transfer::Branch => Kind::Branch,
        _ => Kind::Jump,
    }
}

/// Recently decoded operations, each with its hazards.
pub(super) struct Uops(Vec<Cell<(u64, Uop, Resources)>>);

impl Uops {
    const INDEX_BITS: u32 = 15;

    pub fn new() -> Self {
        Uops(vec![Cell::new((u64::MAX, Uop::default(), Resources::NONE)); 1 << Self::INDEX_BITS])
    }

    #[inline]
    pub fn get(&self, bits: u32, code: &dyn Code) -> (Uop, Resources) {
        let slot = &self.0[(bits.wrapping_mul(0x9e37_79b1) >> (32 - Self::INDEX_BITS)) as usize];
        if slot.get().0 != u64::from(bits) {
            let (uop, hazards) = Uop::new(code.shape(bits));
            slot.set((bits.into(), uop, hazards));
        }
        let (_, uop, hazards) = slot.get();
        (uop, hazards)
    }
}

/// The contents of every line that the instruction cache has held, each under a number.
///
/// The rule is told a number and never an address, so the memo stays right when code is rewritten or remapped.
#[derive(Default)]
pub(super) struct Lines(IndexMap<[u8; LINE_SIZE as usize], u16, FxBuildHasher>);

impl Lines {
    /// The number of a line's contents, and the words in which its transfers probably end. Any others
    /// are found as strays.
    pub fn number(&mut self, bytes: &[u8; LINE_SIZE as usize], uops: &Uops, code: &dyn Code) -> (u32, u16) {
        if let Some((number, _, &transfers)) = self.0.get_full(bytes) {
            return (number as u32, transfers);
        }
        let half = |index: usize| u16::from_le_bytes([bytes[2 * index], bytes[2 * index + 1]]);
        let mut transfers = 0;
        // Bit n: an instruction may begin at half n.
        let mut starts = 0b11_u64;
        for first in 0..2 * WORDS {
            if starts >> first & 1 == 0 {
                continue;
            }
            let last = first + usize::from(!is_compressed(half(first)));
            starts |= 2 << last;
            let bits = if last == first { half(first).into() } else { join(half(first), half(last % (2 * WORDS))) };
            if last < 2 * WORDS && uops.get(bits, code).0.transfer != Transfer::None {
                transfers |= 1 << (last / 2);
            }
        }
        (self.0.insert_full(*bytes, transfers).0 as u32, transfers)
    }

    pub fn word(&self, number: u32, pc: u64) -> u32 {
        let (bytes, _) = self.0.get_index(number as usize).expect("the number came from this table");
        u32::from_le_bytes(bytes.as_chunks().0[pc as usize / 4 % WORDS])
    }

    /// Takes over a line of another table, and gives its new number.
    pub fn adopt(&mut self, old: &Lines, number: u32) -> u32 {
        let (bytes, transfers) = old.0.get_index(number as usize).expect("the number came from that table");
        self.0.insert_full(*bytes, *transfers).0 as u32
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * (LINE_SIZE as usize + 32)
    }
}
