//! Rounding: the one place where precision is lost, and where overflow and underflow are raised.

use crate::format::{Fields, Number};
use crate::{Env, Flags, Format, Rounding, Tininess};

/// Shifts right, and sets the lowest bit if any one fell off. That "sticky" bit is all that rounding needs of them.
#[inline]
pub(crate) fn shift_right_sticky(x: u128, by: u32) -> u128 {
    let by = by.min(127);
    (x >> by) | u128::from(x.trailing_zeros() < by)
}

impl Rounding {
    /// Rounds `magnitude` / 2^`shift` to an integer, and says whether that was inexact. `shift` is at least 1.
    #[inline]
    pub(crate) fn shift_right(self, negative: bool, magnitude: u64, shift: u32) -> (u64, bool) {
        const HALF: u64 = 1 << 63;
        let (whole, fraction) = match shift {
            ..64 => (magnitude >> shift, magnitude << (64 - shift)),
            64 => (0, magnitude),
            _ => (0, u64::from(magnitude != 0)),
        };
        let inexact = fraction != 0;
        let away = match self {
            Self::NearestEven => fraction > HALF - (whole & 1),
            Self::NearestAway => fraction >= HALF,
            Self::TowardZero => false,
            Self::Down => inexact & negative,
            Self::Up => inexact & !negative,
        };
        (whole + u64::from(away), inexact)
    }
}

impl Env {
    /// Rounds `number` to the format `F`. If its lowest bit is sticky, it must have at least two bits more than `F`.
    #[inline]
    pub(crate) fn round<F: Format>(&mut self, number: Number) -> u64 {
        let negative = number.negative;
        if number.significand == 0 {
            return F::with_sign(negative, 0);
        }
        let wide = number.with_top_bit(127);
        let significand = (wide.significand >> 64) as u64 | u64::from(wide.significand as u64 != 0);
        // How far the leading one is above that of the smallest normal number.
        let scale = wide.exponent + 127 - F::MIN_EXPONENT;
        if scale < 0 {
            return self.round_tiny::<F>(negative, significand, scale.unsigned_abs());
        }
        let (rounded, inexact) = self.rounding.shift_right(negative, significand, 63 - F::FRACTION_BITS);
        // The hidden bit adds one to the exponent field, and a carry out of the fraction adds another.
        let magnitude = ((scale as u64) << F::FRACTION_BITS) + rounded;
        if magnitude >= F::INFINITY {
            return self.overflow::<F>(negative);
        }
        if inexact {
            self.flags |= Flags::INEXACT;
        }
        F::with_sign(negative, magnitude)
    }

    /// Rounds a number whose leading one is `deficit` places below that of the smallest normal number.
    #[cold]
    fn round_tiny<F: Format>(&mut self, negative: bool, significand: u64, deficit: u32) -> u64 {
        if self.flushes::<F>() {
            self.flags |= Flags::UNDERFLOW;
            return F::with_sign(negative, 0);
        }
        let shift = 63 - F::FRACTION_BITS;
        let (magnitude, inexact) = self.rounding.shift_right(negative, significand, shift + deficit);
        if inexact {
            let (at_full_precision, _) = self.rounding.shift_right(negative, significand, shift);
            let becomes_normal = deficit == 1 && at_full_precision == 2 * F::MIN_NORMAL;
            let tiny = self.rules.tininess == Tininess::BeforeRounding || !becomes_normal;
            self.flags |= if tiny { Flags::INEXACT | Flags::UNDERFLOW } else { Flags::INEXACT };
        }
        F::with_sign(negative, magnitude)
    }

    /// The result of an operation that is too large for the format.
    #[cold]
    pub fn overflow<F: Format>(&mut self, negative: bool) -> u64 {
        self.flags |= Flags::OVERFLOW | Flags::INEXACT;
        let to_infinity = match self.rounding {
            Rounding::NearestEven | Rounding::NearestAway => true,
            Rounding::TowardZero => false,
            Rounding::Down => negative,
            Rounding::Up => !negative,
        };
        F::with_sign(negative, if to_infinity { F::INFINITY } else { F::INFINITY - 1 })
    }
}
