//! The arithmetic operations, which try the host's FPU before the software in `arithmetic`.
//!
//! The host rounds to nearest even and does not show its flags. Its result is kept only if inexact is set already and
//! the result proves that nothing else was raised.

use crate::format::Fields;
use crate::{Env, Flags, Format, Rounding};

/// The x87 rounds twice.
const HOST_IS_IEEE: bool = !cfg!(all(target_arch = "x86", not(target_feature = "sse2")));

/// Evaluates an expression on the named operands as `f32` or `f64`, whichever the format is, and gives its bits.
macro_rules! on_host {
    ($format:ty, |$($operand:ident),+| $expression:expr) => {
        if <$format>::BITS == 32 {
            $(let $operand = f32::from_bits($operand as u32);)+
            u64::from($expression.to_bits())
        } else {
            $(let $operand = f64::from_bits($operand);)+
            $expression.to_bits()
        }
    };
}

/// Whether a rounded result can have neither overflowed nor underflowed. The smallest normal number does not pass,
/// because a tiny result may have been rounded up to it.
#[inline]
fn is_safely_normal<F: Format>(x: u64) -> bool {
    (F::MIN_NORMAL + 1..F::INFINITY).contains(&F::magnitude(x))
}

impl Env {
    #[inline]
    fn may_use_host<F: Format>(&self) -> bool {
        HOST_IS_IEEE && F::BITS >= 32 && self.rounding == Rounding::NearestEven && self.flags.contains(Flags::INEXACT)
    }

    /// `a + b`.
    #[inline]
    pub fn add<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if self.may_use_host::<F>() && !self.flushes::<F>() {
            // A tiny sum is always exact, so it cannot underflow.
            let sum = on_host!(F, |a, b| a + b);
            if F::is_finite(sum) {
                return sum;
            }
        }
        self.soft_add::<F>(a, b)
    }

    /// `a - b`.
    #[inline]
    pub fn sub<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if self.may_use_host::<F>() && !self.flushes::<F>() {
            let difference = on_host!(F, |a, b| a - b);
            if F::is_finite(difference) {
                return difference;
            }
        }
        // A propagated NaN keeps its sign.
        self.soft_add::<F>(a, if F::is_nan(b) { b } else { b ^ F::SIGN })
    }

    /// `a × b`.
    #[inline]
    pub fn mul<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if self.may_use_host::<F>() {
            let product = on_host!(F, |a, b| a * b);
            if is_safely_normal::<F>(product) || (F::is_zero(product) && (F::is_zero(a) || F::is_zero(b))) {
                return product;
            }
        }
        self.soft_mul::<F>(a, b)
    }

    /// `a × b + c`, rounded once. Infinity times zero is invalid even if `c` is a quiet NaN.
    ///
    /// For the negated forms, flip [`Format::SIGN`] in `a`, in `c` or in both.
    #[inline]
    pub fn mul_add<F: Format>(&mut self, a: u64, b: u64, c: u64) -> u64 {
        if self.may_use_host::<F>() {
            let sum = on_host!(F, |a, b, c| a.mul_add(b, c));
            if is_safely_normal::<F>(sum) || (F::is_finite(sum) && (F::is_zero(a) || F::is_zero(b))) {
                return sum;
            }
        }
        self.mul_add_scaled::<F>(a, b, c, 0)
    }

    /// `a / b`.
    #[inline]
    pub fn div<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        if self.may_use_host::<F>() {
            let quotient = on_host!(F, |a, b| a / b);
            if is_safely_normal::<F>(quotient) || (F::is_zero(quotient) && F::is_zero(a)) {
                return quotient;
            }
        }
        self.soft_div::<F>(a, b)
    }

    /// The square root of `a`.
    #[inline]
    pub fn sqrt<F: Format>(&mut self, a: u64) -> u64 {
        if self.may_use_host::<F>() {
            let root = on_host!(F, |a| a.sqrt());
            if F::is_finite(root) {
                return root;
            }
        }
        self.soft_sqrt::<F>(a)
    }
}
