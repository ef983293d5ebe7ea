//! What the fetch unit can tell from instruction bits alone (`scanInsns` in `Frontend.scala`).

use std::cell::Cell;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::predictor::Kind;
use crate::{Code, Flags, LINE_SIZE, Shape, Transfer};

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
pub(super) fn kind(shape: &Shape) -> Kind {
    match shape.transfer {
        _ if shape.has(Flags::CALL) => Kind::Call,
        _ if shape.has(Flags::RETURN) => Kind::Return,
        Transfer::Branch => Kind::Branch,
        _ => Kind::Jump,
    }
}

/// Recently decoded shapes.
pub(super) struct Shapes(Vec<Cell<Option<(u32, Shape)>>>);

impl Shapes {
    const INDEX_BITS: u32 = 12;

    pub fn new() -> Self {
        Shapes(vec![Cell::new(None); 1 << Self::INDEX_BITS])
    }

    pub fn get(&self, bits: u32, code: &dyn Code) -> Shape {
        let slot = &self.0[(bits.wrapping_mul(0x9e37_79b1) >> (32 - Self::INDEX_BITS)) as usize];
        match slot.get() {
            Some((known, shape)) if known == bits => shape,
            _ => {
                let shape = code.shape(bits);
                slot.set(Some((bits, shape)));
                shape
            }
        }
    }
}

/// The contents of every line that the instruction cache has held, each under a number.
///
/// The rule is told a number and never an address, so the memo stays right when code is rewritten or remapped.
#[derive(Default)]
pub(super) struct Lines(IndexMap<[u8; LINE_SIZE as usize], u16, FxBuildHasher>);

impl Lines {
    pub fn number(&mut self, bytes: &[u8; LINE_SIZE as usize], shapes: &Shapes, code: &dyn Code) -> u32 {
        if let Some(number) = self.0.get_index_of(bytes) {
            return number as u32;
        }
        let half = |index: usize| u16::from_le_bytes([bytes[2 * index], bytes[2 * index + 1]]);
        let mut transfers = 0;
        for first in 0..2 * WORDS {
            let last = first + usize::from(!is_compressed(half(first)));
            let bits = if last == first { half(first).into() } else { join(half(first), half(last % (2 * WORDS))) };
            if last < 2 * WORDS && shapes.get(bits, code).transfer != Transfer::None {
                transfers |= 1 << (last / 2);
            }
        }
        self.0.insert_full(*bytes, transfers).0 as u32
    }

    /// The words in which a transfer that begins in the line may end, wherever instructions begin.
    #[inline]
    pub fn transfers(&self, number: u32) -> u16 {
        self.0[number as usize]
    }

    pub fn word(&self, number: u32, pc: u64) -> u32 {
        let (bytes, _) = self.0.get_index(number as usize).expect("the number came from this table");
        u32::from_le_bytes(bytes.as_chunks().0[pc as usize / 4 % WORDS])
    }

    /// Keeps only the lines with these numbers, and renumbers them.
    pub fn retain<'a>(&mut self, numbers: impl Iterator<Item = &'a mut u32>) {
        let old = std::mem::take(&mut self.0);
        for number in numbers {
            let (bytes, transfers) = old.get_index(*number as usize).expect("the number came from this table");
            *number = self.0.insert_full(*bytes, *transfers).0 as u32;
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * (LINE_SIZE as usize + 32)
    }
}
