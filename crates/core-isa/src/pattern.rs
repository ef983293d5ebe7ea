//! Instruction encodings, written as in the manuals.

/// The fixed bits of an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    mask: u32,
    bits: u32,
}

impl Pattern {
    /// Reads `0`, `1` and `.` (any), from the highest bit down. Spaces are for the eye.
    ///
    /// # Panics
    /// If there are not 16 or 32 of them. In a constant, that stops the build.
    pub const fn new(text: &str) -> Self {
        let (mut mask, mut bits, mut width, mut at) = (0, 0, 0, 0);
        while at < text.len() {
            let symbol = text.as_bytes()[at];
            if symbol != b' ' {
                assert!(matches!(symbol, b'0' | b'1' | b'.'), "a pattern has only 0, 1, dots and spaces");
                mask = mask << 1 | (symbol != b'.') as u32;
                bits = bits << 1 | (symbol == b'1') as u32;
                width += 1;
            }
            at += 1;
        }
        assert!(width == 16 || width == 32, "a pattern has 16 or 32 bits");
        Pattern { mask, bits }
    }

    /// Whether `word` has the fixed bits.
    pub fn matches(self, word: u32) -> bool {
        word & self.mask == self.bits
    }

    /// A word that matches, with the free bits of `word`.
    pub fn fill(self, word: u32) -> u32 {
        word & !self.mask | self.bits
    }

    /// Whether some word matches both.
    pub fn overlaps(self, other: Pattern) -> bool {
        (self.bits ^ other.bits) & self.mask & other.mask == 0
    }

    /// Whether a word with these bits under `mask` can match.
    pub(crate) fn admits(self, mask: u32, bits: u32) -> bool {
        self.overlaps(Pattern { mask, bits })
    }
}

/// Bits `high` down to `low` of a word.
#[inline(always)]
pub(crate) const fn field(word: u32, high: u32, low: u32) -> u32 {
    word >> low & (u32::MAX >> (31 - (high - low)))
}
