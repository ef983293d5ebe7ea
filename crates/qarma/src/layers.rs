//! The linear layers, on all sixteen four-bit cells at once. Cell 0 is the most significant.

/// The lowest bit of every cell.
const LOW_BITS: u64 = 0x1111_1111_1111_1111;

const TAU: [u8; 16] = cells(0x0b6d_a1c7_5e38_f492);
const H: [u8; 16] = cells(0x65ef_0123_7cd4_89ab);
/// Cells 0, 1, 3, 4, 8, 11 and 13, in which the tweak's LFSR steps.
const LFSR_CELLS: u64 = 0xff0f_f000_f00f_0f00;

/// Splits a word into cells, so that a table of sixteen hex digits can be written as one number.
pub(crate) const fn cells(word: u64) -> [u8; 16] {
    let mut cells = [0; 16];
    let mut i = 0;
    while i < 16 {
        cells[i] = (word >> (60 - 4 * i)) as u8 & 0xf;
        i += 1;
    }
    cells
}

/// The inverse of a permutation of 0..16.
pub(crate) const fn invert(permutation: [u8; 16]) -> [u8; 16] {
    let mut inverse = [0; 16];
    let mut i = 0;
    while i < 16 {
        inverse[permutation[i] as usize] = i as u8;
        i += 1;
    }
    inverse
}

/// A permutation of cells, grouped by distance: entry d selects the new cells that come from d cells to their right.
struct Permutation([u64; 16]);

impl Permutation {
    /// New cell i is old cell `sources[i]`.
    const fn new(sources: [u8; 16]) -> Self {
        let mut masks = [0; 16];
        let mut i = 0;
        while i < 16 {
            masks[(sources[i] as usize + 16 - i) % 16] |= 0xf << (60 - 4 * i);
            i += 1;
        }
        Self(masks)
    }

    /// Inlined on constant masks, this is one rotation for each distance that occurs.
    #[inline(always)]
    const fn apply(&self, x: u64) -> u64 {
        let mut result = 0;
        let mut distance = 0;
        while distance < 16 {
            result |= x.rotate_left(4 * distance as u32) & self.0[distance];
            distance += 1;
        }
        result
    }
}

/// τ, then M: the linear part of a forward round.
#[inline(always)]
pub(crate) const fn diffuse(x: u64) -> u64 {
    mix_columns(const { Permutation::new(TAU) }.apply(x))
}

/// The inverse of τ.
#[inline]
pub(crate) const fn unshuffle(x: u64) -> u64 {
    const { Permutation::new(invert(TAU)) }.apply(x)
}

/// M, which is its own inverse.
#[inline]
pub(crate) const fn mix_columns(x: u64) -> u64 {
    rotate_each_cell(x.rotate_left(16) ^ x.rotate_left(48), 1) ^ rotate_each_cell(x.rotate_left(32), 2)
}

#[inline]
const fn rotate_each_cell(x: u64, by: u32) -> u64 {
    let wrapped = LOW_BITS * ((1 << by) - 1);
    ((x << by) & !wrapped) | ((x >> (4 - by)) & wrapped)
}

/// The next round's tweak: the permutation h, then the LFSR ω.
#[inline]
pub(crate) const fn next_tweak(tweak: u64) -> u64 {
    let t = const { Permutation::new(H) }.apply(tweak);
    let feedback = (t ^ (t >> 1)) & LOW_BITS & LFSR_CELLS;
    let shifted = (t >> 1) & (7 * LOW_BITS) & LFSR_CELLS;
    (t & !LFSR_CELLS) | (feedback << 3) | shifted
}
