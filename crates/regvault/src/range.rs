//! Byte ranges, and what lies outside them.

/// What an encryption puts in the bytes outside its range. The paper gives both values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    /// 0x00, as in the authors' hardware.
    #[default]
    Zeros,
    /// 0xff.
    Ones,
}

/// The bytes of a register that hold data, with both ends included. Byte 0 is the least significant.
///
/// A range is never empty, so an instruction whose end is below its start cannot reach the CLB or the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ByteRange {
    start: u8,
    end: u8,
}

impl ByteRange {
    /// All eight bytes. Nothing is left to check, so such a decryption never fails.
    pub const WHOLE: Self = Self { start: 0, end: 7 };

    /// Returns `None` if `end` is below `start` or above 7.
    #[inline]
    pub const fn new(start: u8, end: u8) -> Option<Self> {
        if start <= end && end < 8 { Some(Self { start, end }) } else { None }
    }

    /// The lowest byte of the range.
    pub const fn start(self) -> u8 {
        self.start
    }

    /// The highest byte of the range.
    pub const fn end(self) -> u8 {
        self.end
    }

    /// `value` with the fill in every byte outside the range.
    pub(crate) fn fill(self, value: u64, fill: Fill) -> u64 {
        let outside = self.below() | self.above();
        match fill {
            Fill::Zeros => value & !outside,
            Fill::Ones => value | outside,
        }
    }

    /// Whether the bytes below the range are all zeros or all ones, and likewise those above it.
    pub(crate) fn has_uniform_sides(self, value: u64) -> bool {
        [self.below(), self.above()].into_iter().all(|side| value & side == 0 || value & side == side)
    }

    fn below(self) -> u64 {
        !(u64::MAX << (8 * self.start))
    }

    fn above(self) -> u64 {
        !(u64::MAX >> (8 * (7 - self.end)))
    }
}
