//! The contents of every line that the instruction cache has held, decoded, and each under a number.
//!
//! The memo is told a number and never an address, so it stays right when code is rewritten or remapped.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::fetch::Marks;
use super::op::{Op, is_compressed};
use super::uop::Uops;
use crate::{Code, LINE_SIZE, Transfer};

const HALVES: usize = LINE_SIZE as usize / 2;
const RECENT: usize = 1 << 15;

type Bytes = [u8; LINE_SIZE as usize];

#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Line {
    pub bytes: Bytes,
    /// For a fetch at each half.
    marks: [Marks; HALVES],
    /// The words in which transfers probably end.
    transfers: u16,
    /// What an instruction that began in each half would be. One more lets fetch always copy two.
    ops: [Op; HALVES + 1],
}

impl Line {
    fn new(bytes: &Bytes, uops: &mut Uops, code: &dyn Code) -> Self {
        let half = |at: usize| u16::from_le_bytes(bytes.as_chunks().0[at]);
        let (mut ops, mut scanned) = ([Op::default(); HALVES + 1], [(false, Transfer::None); HALVES]);
        // Bit n of `starts`: an instruction may begin at half n.
        let (mut starts, mut transfers) = (0b11_u64, 0_u32);
        for at in 0..HALVES {
            let long = !is_compressed(half(at).into());
            let last = at + usize::from(long);
            let high = if long && last < HALVES { half(last) } else { 0 };
            let op = uops.find(u32::from(high) << 16 | u32::from(half(at)), code).op;
            (ops[at], scanned[at]) = (if last < HALVES { op } else { Op::begun(half(at)) }, (long, op.transfer()));
            if starts >> at & 1 != 0 {
                starts |= 2 << last;
                transfers |= u32::from(op.transfer() != Transfer::None) << (last / 2);
            }
        }
        let marks = std::array::from_fn(|at| Marks::new(scanned.as_chunks().0[at / 2], at % 2 == 1));
        Line { bytes: *bytes, marks, transfers: transfers as u16, ops }
    }

    #[inline(always)]
    pub fn marks(&self, pc: u64) -> Marks {
        self.marks[pc as usize / 2 % HALVES]
    }

    /// Those of the half at `pc` and of the next.
    #[inline(always)]
    pub fn ops(&self, pc: u64) -> [&Op; 2] {
        let at = pc as usize / 2 % HALVES;
        [&self.ops[at], &self.ops[at + 1]]
    }
}

#[derive(Clone, Default)]
pub(super) struct Lines {
    lines: Vec<Line>,
    by_contents: HashTable<u32>,
    /// The number that each line of memory had last, so that a refill seldom needs to hash.
    recent: Vec<u32>,
}

impl Lines {
    /// What fetch reads where it finds nothing: zeros.
    pub const BLANK: u32 = 0;

    pub fn new() -> Self {
        let marks = std::array::from_fn(|at| Marks::new([(false, Transfer::None); 2], at % 2 == 1));
        let blank = Line { bytes: [0; _], marks, transfers: 0, ops: [Op::begun(0); _] };
        Lines { lines: vec![blank], by_contents: HashTable::new(), recent: vec![Self::BLANK; RECENT] }
    }

    /// The number of what the line at `address` holds, and the words in which its transfers probably end.
    #[inline]
    pub fn number(&mut self, address: u64, bytes: &Bytes, uops: &mut Uops, code: &dyn Code) -> (u32, u16) {
        let slot = (address / LINE_SIZE) as usize % RECENT;
        let recent = self.get(self.recent[slot]);
        // Fetch is about to read all of it. Touching it now lets the host's cache misses overlap.
        std::hint::black_box(recent.ops.iter().step_by(4).fold(0, |all, op| all | op.bits));
        if recent.bytes != *bytes {
            self.recent[slot] = self.intern(bytes, || Line::new(bytes, uops, code));
        }
        (self.recent[slot], self.get(self.recent[slot]).transfers)
    }

    #[inline(never)]
    fn intern(&mut self, bytes: &Bytes, decode: impl FnOnce() -> Line) -> u32 {
        let (lines, next) = (&self.lines, self.lines.len() as u32);
        let bytes_of = |&number: &u32| &lines[number as usize].bytes;
        let hash = |bytes: &Bytes| FxBuildHasher.hash_one(bytes);
        let entry =
            self.by_contents.entry(hash(bytes), |known| bytes_of(known) == bytes, |known| hash(bytes_of(known)));
        let number = *entry.or_insert(next).get();
        if number == next {
            self.lines.push(decode());
        }
        number
    }

    #[inline(always)]
    pub fn get(&self, number: u32) -> &Line {
        &self.lines[number as usize]
    }

    /// Takes over a line of another table, and gives its new number.
    pub fn adopt(&mut self, old: &Lines, number: u32) -> u32 {
        self.intern(&old.get(number).bytes, || old.get(number).clone())
    }

    pub fn bytes(&self) -> usize {
        self.lines.len() * size_of::<Line>()
    }
}
