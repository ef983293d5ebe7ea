//! What the fetch unit can tell from instruction bits alone (`scanInsns` in `Frontend.scala`).

use serde::{Deserialize, Serialize};

use crate::Transfer;

/// What an instruction that began in a half would be.
const SHORT: u16 = 0;
const LONG: u16 = 1;
const TRANSFER: u16 = 2;
const BRANCH: u16 = 4;
const HALF_BITS: u32 = 3;
const SKIPS: u16 = 1 << (2 * HALF_BITS);

/// That for both halves of an aligned word, and whether fetch skips the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Marks(u8);

impl Marks {
    /// Each half is whether it begins a 32-bit instruction, and what that does.
    pub fn new(halves: [(bool, Transfer); 2], skips: bool) -> Self {
        let [low, high] = halves.map(|(long, transfer)| match transfer {
            Transfer::None => 0,
            Transfer::Branch => TRANSFER | BRANCH,
            _ => TRANSFER,
        } | if long { LONG } else { SHORT });
        Marks((low | high << HALF_BITS | if skips { SKIPS } else { 0 }) as u8)
    }
}

/// The marks of an instruction that the last word began and did not end (`s2_partial_insn_valid`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Begun(u8);

impl Begun {
    pub const NONE: Begun = Begun(0);
}

/// Where instructions begin and end in a fetched word. Each set of halves has bit 0 for the lower one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Scan(u16);

/// By what was begun, and the marks.
static SCANS: [[(Scan, Begun); 256]; 8] = {
    let (mut all, mut index) = ([[(Scan(0), Begun::NONE); _]; _], 0);
    while index < 8 * 256 {
        let (begun, marks) = (index / 256, index % 256);
        all[begun as usize][marks as usize] =
            Scan::work_out(marks % 8, (marks >> HALF_BITS) % 8, begun, marks & SKIPS != 0);
        index += 1;
    }
    all
};

impl Scan {
    /// The width of [`Scan::index`].
    pub const BITS: u32 = 9;

    /// Scans a word, and gives what it leaves to the next.
    #[inline(always)]
    pub fn new(marks: Marks, begun: Begun) -> (Self, Begun) {
        SCANS[usize::from(begun.0) % 8][usize::from(marks.0)]
    }

    const fn work_out(low: u16, high: u16, begun: u16, skips: bool) -> (Self, Begun) {
        let low_begins = begun == 0 && !skips && low & LONG != 0;
        let high_begins = !low_begins && high & LONG != 0;
        // The marks of the instructions that end in each half.
        let first = if begun != 0 || skips || low_begins { begun } else { low };
        let (second, begun) = match (low_begins, high_begins) {
            (true, _) => (low, 0),
            (_, true) => (0, high),
            _ => (high, 0),
        };
        const fn both(first: u16, second: u16, mark: u16) -> u16 {
            (first & mark != 0) as u16 | ((second & mark != 0) as u16) << 1
        }
        let ends = both(first, second, TRANSFER) | both(first, second, BRANCH) << 2 | both(first, second, LONG) << 6;
        (Scan(ends | (low_begins as u16) << 4 | (high_begins as u16) << 5 | (skips as u16) << 8), Begun(begun as u8))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0) % (1 << Self::BITS)
    }

    pub const fn from_index(index: usize) -> Self {
        Scan(index as u16)
    }

    /// The halves in which a branch or a jump ends.
    #[inline(always)]
    pub const fn transfers(self) -> u32 {
        self.0 as u32 & 3
    }

    #[inline(always)]
    pub const fn branches(self) -> u32 {
        self.0 as u32 >> 2 & 3
    }

    /// Whether a 32-bit instruction begins in a half.
    #[inline(always)]
    pub const fn begins(self, half: u32) -> bool {
        self.0 >> 4 >> half & 1 != 0
    }

    /// 1 if one ends there, else 0.
    pub const fn ends_long(self, half: u32) -> u32 {
        self.0 as u32 >> 6 >> half & 1
    }

    /// 1 if the lower half lies before the fetch address, else 0.
    pub const fn skipped(self) -> u32 {
        self.0 as u32 >> 8 & 1
    }
}
