//! How long the iterative units work on given operands.

use crate::{MulDivOp, Precision};

/// Cycles that `MulDiv` spends between accepting a request and offering its result.
#[inline(always)]
pub(super) fn mul_div(op: MulDivOp, bytes: u8, a: u64, b: u64) -> u64 {
    let unused = 64 - 8 * u32::from(bytes);
    let unsigned = |value: u64| value << unused >> unused;
    match op {
        // One byte of the first operand a cycle, and one more to see that the rest is zero. The first cycle of a
        // doubleword cannot end it.
        MulDivOp::Mul => {
            let significant = u64::from(64 - unsigned(a).leading_zeros()).div_ceil(8);
            (significant + 1).clamp(if bytes == 8 { 2 } else { 1 }, bytes.into())
        }
        MulDivOp::MulHigh => 8,
        MulDivOp::DivUnsigned | MulDivOp::RemUnsigned => quotient_steps(unsigned(a), unsigned(b)),
        MulDivOp::Div | MulDivOp::Rem => {
            let [a, b] = [a, b].map(|value| (value << unused) as i64 >> unused);
            let negate_inputs = a < 0 || b < 0;
            let negate_output = if op == MulDivOp::Rem { a < 0 } else { (a < 0) != (b < 0) && b != 0 };
            u64::from(negate_inputs) + quotient_steps(a.unsigned_abs(), b.unsigned_abs()) + u64::from(negate_output)
        }
    }
}

/// The early-out distance is six bits wide, so a dividend below its divisor wraps round to a long division.
fn quotient_steps(dividend: u64, divisor: u64) -> u64 {
    const LONGEST: u64 = 65;
    let Some(divisor_msb) = divisor.checked_ilog2() else { return LONGEST };
    let distance = dividend.checked_ilog2().unwrap_or(0).wrapping_sub(divisor_msb) % 64;
    (u64::from(distance) + 3).min(LONGEST)
}

/// Cycles that `DivSqrtRecFN_small` takes to divide: one a quotient bit, and one less if the first bit is set.
pub(super) fn float_div(precision: Precision, a: u64, b: u64) -> u64 {
    match (unpack(precision, a), unpack(precision, b)) {
        (Some((_, a)), Some((_, b))) => u64::from(fraction_bits(precision)) + 3 - u64::from(a >= b),
        _ => 1,
    }
}

/// Cycles that it takes over a square root: one less for an odd exponent.
pub(super) fn float_sqrt(precision: Precision, a: u64) -> u64 {
    let sign = if precision == Precision::Double { 1 << 63 } else { 1 << 31 };
    match unpack(precision, a) {
        Some((exponent, _)) if a & sign == 0 => u64::from(fraction_bits(precision)) + 2 - (exponent & 1) as u64,
        _ => 1,
    }
}

fn fraction_bits(precision: Precision) -> u32 {
    if precision == Precision::Double { 52 } else { 23 }
}

/// The exponent and the significand, with its leading one in bit 63, of a finite number that is not zero.
fn unpack(precision: Precision, bits: u64) -> Option<(i64, u64)> {
    let (width, special) = (fraction_bits(precision), if precision == Precision::Double { 0x7ff } else { 0xff });
    let biased = (bits >> width) as i64 & special;
    let significand = bits << (64 - width) >> 1 | u64::from(biased != 0) << 63;
    let shift = significand.leading_zeros();
    (biased != special && significand != 0)
        .then(|| (biased.max(1) - special / 2 - i64::from(shift), significand << shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each figure is a distance from producer to user that was measured on the RTL.
    #[test]
    fn latencies_are_those_of_the_rtl() {
        for (op, bytes, a, b, distance) in [
            (MulDivOp::Mul, 8, 0, 9, 4),
            (MulDivOp::Mul, 8, 0x1_0000, 9, 6),
            (MulDivOp::Mul, 8, u64::MAX, 1, 10),
            (MulDivOp::Mul, 4, u64::MAX, 1, 6),
            (MulDivOp::MulHigh, 8, 1, 1, 10),
            (MulDivOp::Div, 8, 100, 7, 9),
            (MulDivOp::Div, 8, -100i64 as u64, 7, 11),
            (MulDivOp::DivUnsigned, 8, 3, 100, 64),
            (MulDivOp::Rem, 8, 3, 0, 67),
        ] {
            assert_eq!(mul_div(op, bytes, a, b) + 2, distance, "{op:?} {a} {b}");
        }
        let double = |a: f64, b: f64| float_div(Precision::Double, a.to_bits(), b.to_bits()) + 3;
        assert_eq!([double(3.0, 1.25), double(1.25, 3.0), double(0.0, 3.0)], [57, 58, 4]);
        let root = |a: f32| float_sqrt(Precision::Single, a.to_bits().into()) + 3;
        assert_eq!([root(2.0), root(4.0), root(-1.0)], [27, 28, 4]);
    }
}
