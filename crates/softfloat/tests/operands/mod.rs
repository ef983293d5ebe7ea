//! Seeded operands that crowd the edges: special values, ties, cancellation, underflow and overflow.

use softfloat::{Env, Format, Rules};

/// A SplitMix64 generator with a fixed seed.
#[derive(Default)]
pub struct Operands(u64);

impl Operands {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    /// `width` bits, mostly in long runs, which make ties and carries likely.
    fn pattern(&mut self, width: u32) -> u64 {
        let mut run = || (1u64 << self.below(width.into())) - 1;
        let (a, b) = (run(), run());
        let pattern = match self.below(6) {
            0 => 0,
            1 => a,
            2 => a ^ b,
            3 => (a + 1) | (b + 1),
            4 => self.bits() & !a,
            _ => self.bits(),
        };
        (if self.below(3) == 0 { !pattern } else { pattern }) & (u64::MAX >> (64 - width))
    }

    pub fn integer(&mut self) -> u64 {
        let width = [12, 17, 32, 64][self.below(4) as usize];
        let magnitude = self.pattern(width);
        if self.below(3) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }

    pub fn float<F: Format>(&mut self) -> u64 {
        // Where the narrower formats and the integer types end.
        const LIMITS: [i64; 12] = [-150, -149, -127, -25, -24, -15, 15, 30, 31, 62, 63, 127];
        let top = F::INFINITY >> F::FRACTION_BITS;
        let (bias, span) = (top / 2, u64::from(F::FRACTION_BITS) + 3);
        let exponent = match self.below(8) {
            0 => self.below(3),
            1 => top - self.below(3),
            2 => self.below(span),
            3 => bias - 2 + self.below(4),
            4 => bias - span + self.below(2 * span),
            5 => bias.saturating_add_signed(LIMITS[self.below(12) as usize]) + self.below(2),
            _ => self.below(top + 1),
        };
        (self.bits() & F::SIGN) | (exponent.min(top) << F::FRACTION_BITS) | self.pattern(F::FRACTION_BITS)
    }

    /// A value within two units in the last place of `x` or of `-x`.
    fn near<F: Format>(&mut self, x: u64) -> u64 {
        (x.wrapping_add(self.below(5)).wrapping_sub(2) & (F::SIGN - 1)) | (self.bits() & F::SIGN)
    }

    /// Three operands, often related so that a result lands on an edge.
    pub fn triple<F: Format>(&mut self) -> [u64; 3] {
        let mut env = Env::new(Rules::RISCV);
        let (a, b, c) = (self.float::<F>(), self.float::<F>(), self.float::<F>());
        let edge = [1, 1 << F::FRACTION_BITS, F::INFINITY - 1][self.below(3) as usize];
        match self.below(9) {
            0 => [a, self.near::<F>(a), c],
            1 => [a, self.near::<F>(env.div::<F>(edge, a)), self.near::<F>(0)],
            2 => [a, self.near::<F>(env.div::<F>(a, edge)), c],
            3 => [a, b, self.near::<F>(env.mul::<F>(a, b))],
            4 => [self.near::<F>(env.mul::<F>(b, b)), b, c],
            5 => [a, b, self.near::<F>(edge)],
            _ => [a, b, c],
        }
    }
}

/// Every triple of zeros, ones, infinities, NaNs and the ends of the normal and subnormal ranges.
pub fn special_triples<F: Format>() -> impl Iterator<Item = [u64; 3]> {
    let min_normal = 1 << F::FRACTION_BITS;
    let one = (F::INFINITY >> 1) & F::INFINITY;
    let finite = [0, 1, min_normal - 1, min_normal, one - 1, one, one + 1, F::INFINITY - 1];
    let magnitudes = finite.into_iter().chain([F::INFINITY, F::INFINITY + 1, F::DEFAULT_NAN + 2]);
    let values: Vec<u64> = magnitudes.flat_map(|x| [x, x | F::SIGN]).collect();
    let n = values.len();
    (0..n * n * n).map(move |i| [values[i % n], values[i / n % n], values[i / n / n]])
}

/// The special triples, then `count` random ones.
pub fn triples<F: Format>(count: usize) -> impl Iterator<Item = [u64; 3]> {
    let mut operands = Operands::default();
    special_triples::<F>().chain((0..count).map(move |_| operands.triple::<F>()))
}
