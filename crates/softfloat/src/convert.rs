//! Conversions between formats, and to and from integers.

use crate::format::{Fields, Number};
use crate::{Env, Flags, Format, NanToInt};

/// An integer of 16, 32 or 64 bits. It cannot be implemented outside this crate.
pub trait Integer: sealed::Bounded {}

mod sealed {
    pub trait Bounded: Copy + Default + Into<i128> + TryFrom<i128> {
        const MIN: Self;
        const MAX: Self;
    }
}

macro_rules! integers {
    ($($int:ty),+) => {$(
        impl Integer for $int {}
        impl sealed::Bounded for $int {
            const MIN: Self = <$int>::MIN;
            const MAX: Self = <$int>::MAX;
        }
    )+};
}

integers!(i16, u16, i32, u32, i64, u64);

impl Env {
    /// Converts `a` from the format `F` to the format `To`.
    pub fn convert<F: Format, To: Format>(&mut self, a: u64) -> u64 {
        if F::is_finite(a) {
            return self.round::<To>(F::unpack(a));
        }
        // The fraction stays aligned at the top. It is zero for an infinity, and has its quiet bit set for a NaN.
        let special = if F::is_nan(a) { self.propagate_nan::<F>(&[a]) } else { a };
        let fraction = (special << (64 - F::FRACTION_BITS)) >> (64 - To::FRACTION_BITS);
        To::with_sign(F::is_negative(special), To::INFINITY | fraction)
    }

    /// Converts the integer `a` to the format `F`.
    pub fn int_to_float<I: Integer, F: Format>(&mut self, a: I) -> u64 {
        self.fixed_to_float::<I, F>(a, 0)
    }

    /// The same for a number with this many bits behind its point.
    #[inline]
    pub fn fixed_to_float<I: Integer, F: Format>(&mut self, a: I, fraction_bits: u8) -> u64 {
        let a: i128 = a.into();
        self.round::<F>(Number { negative: a < 0, exponent: -i32::from(fraction_bits), significand: a.unsigned_abs() })
    }

    /// Rounds `a` to a whole number of the same format. That raises inexact only if it `must_be_exact`.
    pub fn round_to_integral<F: Format>(&mut self, a: u64, must_be_exact: bool) -> u64 {
        if F::is_nan(a) {
            return self.propagate_nan::<F>(&[a]);
        }
        let Number { negative, exponent, significand } = F::unpack(a);
        if exponent >= 0 {
            return F::trim(a);
        }
        let (whole, inexact) = self.rounding.shift_right(negative, significand as u64, exponent.unsigned_abs());
        if inexact && must_be_exact {
            self.flags |= Flags::INEXACT;
        }
        self.round::<F>(Number { negative, exponent: 0, significand: whole.into() })
    }

    /// Rounds `a` to an integer in the current mode.
    ///
    /// A result that does not fit gives the nearer end of the type's range, and a NaN gives what
    /// [`Rules::nan_to_int`](crate::Rules::nan_to_int) says. Both are invalid, and neither is inexact.
    pub fn float_to_int<F: Format, I: Integer>(&mut self, a: u64) -> I {
        self.float_to_fixed::<F, I>(a, 0)
    }

    /// The same for a result with this many bits behind its point.
    #[inline]
    pub fn float_to_fixed<F: Format, I: Integer>(&mut self, a: u64, fraction_bits: u8) -> I {
        if F::is_finite(a) {
            let Number { negative, exponent, significand } = F::unpack(a);
            let exponent = exponent + i32::from(fraction_bits);
            let (magnitude, inexact) = if exponent >= 0 {
                // A shift of 64 is already too large for every type.
                ((significand << exponent.min(64)) as i128, false)
            } else {
                let (whole, inexact) = self.rounding.shift_right(negative, significand as u64, exponent.unsigned_abs());
                (whole.into(), inexact)
            };
            if let Ok(result) = I::try_from(if negative { -magnitude } else { magnitude }) {
                if inexact {
                    self.flags |= Flags::INEXACT;
                }
                return result;
            }
        }
        self.flags |= Flags::INVALID;
        match (F::is_nan(a), self.rules.nan_to_int) {
            (true, NanToInt::Maximum) => I::MAX,
            (true, NanToInt::Zero) => I::default(),
            (false, _) if F::is_negative(a) => I::MIN,
            (false, _) => I::MAX,
        }
    }
}
