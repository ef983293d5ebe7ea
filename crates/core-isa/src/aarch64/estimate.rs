//! Estimates of reciprocals and of their square roots, which the architecture defines to the bit.

use softfloat::{Flags, Format};

use super::float::{Bits, Fpu};

/// From a number in 256..512, which stands for 0.5..1, to one that stands for 1..2.
fn reciprocal(a: u64) -> u64 {
    ((1 << 19) / (2 * a + 1)).div_ceil(2)
}

/// The same from 128..512, which stands for 0.25..1.
fn reciprocal_root(a: u64) -> u64 {
    let a = if a < 256 { 2 * a + 1 } else { 2 * (a | 1) };
    // The largest number whose square, times `a`, is below 2^28.
    (((1 << 28) - 1) / a).isqrt().div_ceil(2)
}

/// `urecpe`, or for a `root` `ursqrte`.
pub(super) fn unsigned(a: u64, root: bool) -> u64 {
    match (a >> 23, root) {
        (top @ 256.., false) => reciprocal(top) << 23,
        (top @ 128.., true) => reciprocal_root(top) << 23,
        _ => u32::MAX.into(),
    }
}

/// The biased exponent and the fraction, at the top of a word, that a number would have if it were normal.
fn normalized<F: Format>(a: u64) -> (i64, u64) {
    let (exponent, fraction) = ((F::magnitude(a) >> F::FRACTION_BITS) as i64, a << (64 - F::FRACTION_BITS));
    if exponent > 0 {
        (exponent, fraction)
    } else {
        (-i64::from(fraction.leading_zeros()), fraction << fraction.leading_zeros() << 1)
    }
}

impl Fpu {
    /// The estimate for a NaN or a zero.
    fn special<F: Format>(&mut self, a: u64) -> Option<u64> {
        if F::magnitude(a) == 0 {
            self.env.flags |= Flags::DIVIDE_BY_ZERO;
            return Some(a | F::INFINITY);
        }
        F::is_nan(a).then(|| self.env.propagate_nan::<F>(&[a]))
    }

    /// `frecpe`.
    pub fn reciprocal<F: Format>(&mut self, a: u64) -> u64 {
        let a = self.input::<F>(a);
        if let Some(special) = self.special::<F>(a) {
            return special;
        }
        let (sign, (exponent, fraction)) = (a & F::SIGN, normalized::<F>(a));
        let (estimate, result) =
            (reciprocal(256 | fraction >> 56) << (F::FRACTION_BITS - 8), 2 * F::BIAS as i64 - 1 - exponent);
        match result {
            _ if F::magnitude(a) == F::INFINITY => sign,
            _ if exponent < -1 => self.env.overflow::<F>(sign != 0),
            ..=0 if self.env.flushes::<F>() => {
                self.env.flags |= Flags::UNDERFLOW;
                sign
            }
            ..=0 => sign | estimate >> (1 - result),
            _ => sign | (result as u64) << F::FRACTION_BITS | (estimate % F::MIN_NORMAL),
        }
    }

    /// `frsqrte`.
    pub fn reciprocal_root<F: Format>(&mut self, a: u64) -> u64 {
        let a = self.input::<F>(a);
        if let Some(special) = self.special::<F>(a) {
            return special;
        } else if a & F::SIGN != 0 {
            self.env.flags |= Flags::INVALID;
            return F::DEFAULT_NAN;
        } else if a == F::INFINITY {
            return 0;
        }
        let (exponent, fraction) = normalized::<F>(a);
        let estimate = reciprocal_root((256 | fraction >> 56) >> (exponent & 1));
        (((3 * F::BIAS as i64 - 1 - exponent) / 2) as u64) << F::FRACTION_BITS
            | (estimate % 256) << (F::FRACTION_BITS - 8)
    }

    /// `frecpx`.
    pub fn reciprocal_exponent<F: Format>(&mut self, a: u64) -> u64 {
        let a = self.input::<F>(a);
        if F::is_nan(a) {
            return self.env.propagate_nan::<F>(&[a]);
        }
        a & F::SIGN | (!a & F::INFINITY).min(F::INFINITY - F::MIN_NORMAL)
    }
}
