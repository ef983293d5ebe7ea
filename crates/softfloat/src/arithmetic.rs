//! Arithmetic in integers. Each operation settles its special cases, computes a wide result and rounds it once.

use crate::format::{Fields, Number};
use crate::round::shift_right_sticky;
use crate::{Env, Flags, Format, Rounding};

impl Env {
    #[inline(never)]
    pub(crate) fn soft_add<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if F::is_finite(a) && F::is_finite(b) {
            self.round::<F>(sum(F::unpack(a), F::unpack(b), self.rounding))
        } else if F::is_nan(a) || F::is_nan(b) {
            self.propagate_nan::<F>(&[a, b])
        } else if F::trim(a ^ b) == F::SIGN {
            self.invalid::<F>() // Opposite infinities.
        } else {
            F::trim(if F::is_infinite(a) { a } else { b })
        }
    }

    #[inline(never)]
    pub(crate) fn soft_mul<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if F::is_finite(a) && F::is_finite(b) {
            self.round::<F>(product::<F>(a, b))
        } else if F::is_nan(a) || F::is_nan(b) {
            self.propagate_nan::<F>(&[a, b])
        } else if F::is_zero(a) || F::is_zero(b) {
            self.invalid::<F>()
        } else {
            F::with_sign(F::is_negative(a ^ b), F::INFINITY)
        }
    }

    /// As [`Env::mul_add`], times 2^`scale` before it is rounded.
    #[inline(never)]
    pub fn mul_add_scaled<F: Format>(&mut self, a: u64, b: u64, c: u64, scale: i32) -> u64 {
        if F::is_finite(a) && F::is_finite(b) && F::is_finite(c) {
            let exact = sum(product::<F>(a, b), F::unpack(c), self.rounding);
            return self.round::<F>(Number { exponent: exact.exponent + scale, ..exact });
        }
        let infinity_times_zero = (F::is_infinite(a) && F::is_zero(b)) || (F::is_zero(a) && F::is_infinite(b));
        if infinity_times_zero && !F::is_signalling(c) {
            self.invalid::<F>()
        } else if F::is_nan(a) || F::is_nan(b) || F::is_nan(c) {
            self.propagate_nan::<F>(&[c, a, b])
        } else if F::is_infinite(a) || F::is_infinite(b) {
            self.soft_add::<F>(F::with_sign(F::is_negative(a ^ b), F::INFINITY), c)
        } else {
            F::trim(c)
        }
    }

    #[inline(never)]
    pub(crate) fn soft_div<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        let negative = F::is_negative(a ^ b);
        if F::is_nan(a) || F::is_nan(b) {
            self.propagate_nan::<F>(&[a, b])
        } else if (F::is_infinite(a) && F::is_infinite(b)) || (F::is_zero(a) && F::is_zero(b)) {
            self.invalid::<F>()
        } else if F::is_infinite(a) {
            F::with_sign(negative, F::INFINITY)
        } else if F::is_zero(a) || F::is_infinite(b) {
            F::with_sign(negative, 0)
        } else if F::is_zero(b) {
            self.flags |= Flags::DIVIDE_BY_ZERO;
            F::with_sign(negative, F::INFINITY)
        } else {
            // The quotient gets at least three bits more than the format has.
            let dividend = F::unpack(a).with_top_bit(2 * F::FRACTION_BITS + 4);
            let divisor = F::unpack(b).with_top_bit(F::FRACTION_BITS);
            let quotient = dividend.significand / divisor.significand;
            let significand = quotient | u128::from(quotient * divisor.significand != dividend.significand);
            self.round::<F>(Number { negative, exponent: dividend.exponent - divisor.exponent, significand })
        }
    }

    #[inline(never)]
    pub(crate) fn soft_sqrt<F: Format>(&mut self, a: u64) -> u64 {
        if F::is_nan(a) {
            self.propagate_nan::<F>(&[a])
        } else if F::is_zero(a) || F::trim(a) == F::INFINITY {
            F::trim(a)
        } else if F::is_negative(a) {
            self.invalid::<F>()
        } else {
            // The root gets three bits more than the format has. An odd exponent lends its last factor of two.
            let number = F::unpack(a).with_top_bit(2 * (F::FRACTION_BITS + 3));
            let square = number.significand << (number.exponent & 1);
            let root = square.isqrt();
            let significand = root | u128::from(root * root != square);
            self.round::<F>(Number { negative: false, exponent: number.exponent >> 1, significand })
        }
    }
}

/// The exact product of two finite values.
#[inline]
fn product<F: Format>(a: u64, b: u64) -> Number {
    let (a, b) = (F::unpack(a), F::unpack(b));
    Number {
        negative: a.negative != b.negative,
        exponent: a.exponent + b.exponent,
        significand: a.significand * b.significand,
    }
}

/// The sum of two numbers of at most 106 bits each, with a sticky lowest bit.
#[inline(always)]
fn sum(a: Number, b: Number, rounding: Rounding) -> Number {
    let cancelled = Number { negative: rounding == Rounding::Down, exponent: 0, significand: 0 };
    match (a.significand, b.significand) {
        (0, 0) if a.negative != b.negative => return cancelled,
        (_, 0) => return a,
        (0, _) => return b,
        _ => {}
    }
    // This leaves room above for a carry and a sign. It leaves 20 zeros below, so bits fall off the smaller number only
    // when it is too small to cancel more than one leading bit.
    let (a, b) = (a.with_top_bit(125), b.with_top_bit(125));
    let (large, small) = if a.exponent >= b.exponent { (a, b) } else { (b, a) };
    let aligned = shift_right_sticky(small.significand, large.exponent.abs_diff(small.exponent)) as i128;
    let total = large.significand as i128 + if a.negative == b.negative { aligned } else { -aligned };
    if total == 0 {
        return cancelled;
    }
    Number { negative: large.negative != (total < 0), exponent: large.exponent, significand: total.unsigned_abs() }
}
