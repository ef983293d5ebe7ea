//! Comparison, selection and classification.

use std::cmp::Ordering;

use crate::format::Fields;
use crate::{Env, Flags, Format};

/// The ten classes of value. `1 << class as u32` is the result of RISC-V's `fclass`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// −∞.
    NegativeInfinity,
    /// A negative normal number.
    NegativeNormal,
    /// A negative subnormal number.
    NegativeSubnormal,
    /// −0.
    NegativeZero,
    /// +0.
    PositiveZero,
    /// A positive subnormal number.
    PositiveSubnormal,
    /// A positive normal number.
    PositiveNormal,
    /// +∞.
    PositiveInfinity,
    /// A signalling NaN of either sign.
    SignallingNan,
    /// A quiet NaN of either sign.
    QuietNan,
}

/// The class of `a`. It raises nothing, so it needs no environment.
pub fn classify<F: Format>(a: u64) -> Class {
    let by_sign = |negative, positive| if F::is_negative(a) { negative } else { positive };
    if F::is_signalling(a) {
        Class::SignallingNan
    } else if F::is_nan(a) {
        Class::QuietNan
    } else if F::is_infinite(a) {
        by_sign(Class::NegativeInfinity, Class::PositiveInfinity)
    } else if F::is_zero(a) {
        by_sign(Class::NegativeZero, Class::PositiveZero)
    } else if F::magnitude(a) < F::MIN_NORMAL {
        by_sign(Class::NegativeSubnormal, Class::PositiveSubnormal)
    } else {
        by_sign(Class::NegativeNormal, Class::PositiveNormal)
    }
}

/// An integer that sorts as the value `x` does. Both zeros give 0.
#[inline]
fn rank<F: Format>(x: u64) -> i64 {
    let magnitude = F::magnitude(x) as i64;
    if F::is_negative(x) { -magnitude } else { magnitude }
}

impl Env {
    /// Compares `a` with `b`, or gives `None` if either is a NaN. Only a signalling NaN is invalid, as in `feq`.
    #[inline]
    pub fn compare_quiet<F: Format>(&mut self, a: u64, b: u64) -> Option<Ordering> {
        if F::is_nan(a) || F::is_nan(b) {
            self.check_signalling::<F>(&[a, b]);
            return None;
        }
        Some(rank::<F>(a).cmp(&rank::<F>(b)))
    }

    /// Compares `a` with `b`, or gives `None` if either is a NaN. Any NaN is invalid, as in `flt` and `fle`.
    #[inline]
    pub fn compare_signalling<F: Format>(&mut self, a: u64, b: u64) -> Option<Ordering> {
        let ordering = self.compare_quiet::<F>(a, b);
        if ordering.is_none() {
            self.flags |= Flags::INVALID;
        }
        ordering
    }

    /// IEEE 754-2019's minimumNumber, which is RISC-V's `fmin`.
    ///
    /// −0 is below +0. The result is a NaN only if both operands are, though one signalling NaN is still invalid.
    #[inline]
    pub fn minimum_number<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        self.select::<F>(a, b, Ordering::Less)
    }

    /// IEEE 754-2019's maximumNumber, which is RISC-V's `fmax`. Zeros and NaNs are as for [`Env::minimum_number`].
    #[inline]
    pub fn maximum_number<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        self.select::<F>(a, b, Ordering::Greater)
    }

    #[inline]
    fn select<F: Format>(&mut self, a: u64, b: u64, wanted: Ordering) -> u64 {
        let choose_a = match self.compare_quiet::<F>(a, b) {
            Some(ordering) => ordering.then(F::is_negative(b).cmp(&F::is_negative(a))) == wanted,
            None if F::is_nan(a) && F::is_nan(b) => return self.propagate_nan::<F>(&[a, b]),
            None => F::is_nan(b),
        };
        F::trim(if choose_a { a } else { b })
    }
}
