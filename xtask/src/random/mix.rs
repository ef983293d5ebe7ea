//! What one seed's program is made of.

use super::writer::Writer;
use crate::rng::Rng;

/// Writes a few instructions of one class.
type Piece = fn(&mut Writer);

/// Each piece, its usual weight, and the percentage of programs that have it. Floating point comes first.
const PIECES: [(Piece, u64, u64); 24] = [
    (Writer::float, 200, 70),
    (Writer::arithmetic, 600, 100),
    (Writer::fresh_value, 100, 100),
    (Writer::fold_result, 100, 100),
    (Writer::multiply, 50, 80),
    (Writer::divide, 15, 70),
    (Writer::hot_access, 250, 95),
    (Writer::stack_access, 40, 70),
    (Writer::aliased_accesses, 30, 75),
    (Writer::wide_access, 30, 80),
    (Writer::atomic, 15, 60),
    (Writer::reserved_pair, 6, 50),
    (Writer::fence, 10, 60),
    (Writer::float_divide, 10, 60),
    (Writer::conditional, 120, 95),
    (Writer::counted_loop, 30, 95),
    (Writer::call, 60, 95),
    (Writer::jump, 20, 75),
    (Writer::jump_table, 12, 65),
    (Writer::csr, 20, 70),
    (Writer::trap, 8, 65),
    (Writer::flush_translations, 4, 55),
    (Writer::fence_instructions, 1, 35),
    (Writer::rewrite_code, 1, 12),
];

pub struct Mix {
    weights: [u64; PIECES.len()],
    /// Whether to keep to what the architecture fixes, and leave out Rocket's own choices.
    pub portable: bool,
    /// The percentage of operands that are recent results.
    pub dependent: u64,
    /// The percentage of instructions that are given a shape that compresses.
    pub compressible: u64,
    /// The percentage of functions that may hold compressed instructions.
    pub compressed_functions: u64,
    /// The percentage of branches that follow the data.
    pub unpredictable: u64,
    /// The percentage of accesses that are stores. Few stores leave clean victims.
    pub stores: u64,
    /// How much of each hot page is used. Few bytes make loads meet stores.
    pub hot_bytes: u64,
    /// The address bits that vary among the lines of the wide data.
    pub wide_mask: u64,
}

impl Mix {
    pub fn draw(rng: &mut Rng) -> Self {
        let weights = PIECES.map(|(_, weight, chance)| match rng.percent(chance) {
            true => weight * rng.pick(&[1, 2, 3, 4, 8]),
            false => 0,
        });
        // Bits 6 to 11 choose the cache set, 12 to 20 the page, and 21 to 24 the megapage.
        let mut wide_mask = 0;
        for (bits, count) in [(12..18, rng.range(3..=6)), (21..25, rng.pick(&[0, 0, 1, 3])), (6..12, rng.range(0..=6))]
        {
            let mut bits: Vec<u32> = bits.collect();
            rng.shuffle(&mut bits);
            let room = 9 - u64::count_ones(wide_mask) as usize;
            wide_mask |= bits.iter().take(room.min(count as usize)).map(|bit| 1 << bit).sum::<u64>();
        }
        Self {
            weights,
            portable: rng.percent(50),
            dependent: rng.range(10..=70),
            compressible: rng.range(10..=80),
            compressed_functions: rng.pick(&[0, 50, 80, 100, 100, 100]),
            unpredictable: rng.range(5..=80),
            stores: rng.range(10..=60),
            hot_bytes: rng.pick(&[16, 32, 64, 128, 256]),
            wide_mask,
        }
    }

    pub fn uses_floats(&self) -> bool {
        self.weights[0] != 0
    }
}

impl Writer {
    /// Writes `count` pieces drawn from the mix.
    pub fn pieces(&mut self, count: u64) {
        for _ in 0..count {
            let (piece, ..) = PIECES[self.rng.weighted(&self.mix.weights)];
            piece(self);
        }
    }
}
