//! Whole rounds as tables, built at compile time.
//!
//! The S-box works cell by cell and τ and M are linear, so a round is the XOR of what it does to each byte of the state.

use crate::Sbox;
use crate::layers::{cells, diffuse, invert, mix_columns, unshuffle};

/// For each byte of a word, least significant first, what each of its values adds to the result.
type ByteTable = [[u64; 256]; 8];

/// The tables of one S-box.
pub(crate) struct Tables {
    forward: ByteTable,
    backward: ByteTable,
    inverse_sbox: [u8; 256],
}

static SIGMA0: Tables = Tables::new(cells(0x0e2a_9f8b_6437_dc15));
static SIGMA1: Tables = Tables::new(cells(0xade6_f735_980c_b124));
static SIGMA2: Tables = Tables::new(cells(0xb68f_c09e_3745_d21a));

impl Tables {
    pub(crate) fn of(sbox: Sbox) -> &'static Self {
        match sbox {
            Sbox::Sigma0 => &SIGMA0,
            Sbox::Sigma1 => &SIGMA1,
            Sbox::Sigma2 => &SIGMA2,
        }
    }

    const fn new(sbox: [u8; 16]) -> Self {
        let (sbox, inverse_sbox) = (on_bytes(sbox), on_bytes(invert(sbox)));
        let mut tables = Self { forward: [[0; 256]; 8], backward: [[0; 256]; 8], inverse_sbox };
        let mut i = 0;
        while i < 8 * 256 {
            let (byte, value) = (i / 256, i % 256);
            tables.forward[byte][value] = diffuse((sbox[value] as u64) << (8 * byte));
            tables.backward[byte][value] = unshuffle(mix_columns((inverse_sbox[value] as u64) << (8 * byte)));
            i += 1;
        }
        tables
    }

    /// M(τ(S(x))) ^ key.
    #[inline]
    pub(crate) fn forward(&self, x: u64, key: u64) -> u64 {
        look_up(&self.forward, x) ^ key
    }

    /// τ⁻¹(M(S⁻¹(x))) ^ key.
    #[inline]
    pub(crate) fn backward(&self, x: u64, key: u64) -> u64 {
        look_up(&self.backward, x) ^ key
    }

    /// S⁻¹(x).
    #[inline]
    pub(crate) fn unsubstitute(&self, x: u64) -> u64 {
        u64::from_le_bytes(x.to_le_bytes().map(|byte| self.inverse_sbox[usize::from(byte)]))
    }
}

#[inline]
fn look_up(table: &ByteTable, x: u64) -> u64 {
    (0..8).fold(0, |sum, byte| sum ^ table[byte][usize::from((x >> (8 * byte)) as u8)])
}

/// An S-box applied to both cells of a byte.
const fn on_bytes(sbox: [u8; 16]) -> [u8; 256] {
    let mut table = [0; 256];
    let mut value = 0;
    while value < 256 {
        table[value] = (sbox[value >> 4] << 4) | sbox[value & 0xf];
        value += 1;
    }
    table
}
