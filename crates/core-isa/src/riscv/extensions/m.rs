//! M: multiplication and division.

use timing::Class::MulDiv;
use timing::MulDivOp::{Div, DivUnsigned, Mul, MulHigh, Rem, RemUnsigned};

use super::word;
use crate::thread::next;

/// rd from rs1 and rs2, taken as the given type. Timing gets the operands.
macro_rules! unit {
    ($type:ty, |$a:ident, $b:ident| $value:expr) => {
        |hart, op, rest| {
            hart.outcomes.set_operands(op.index, hart.rs1(op), hart.rs2(op));
            let ($a, $b) = (hart.rs1(op) as $type, hart.rs2(op) as $type);
            hart.set_rd(op, $value as u64);
            next(hart, rest)
        }
    };
}

#[rustfmt::skip]
instructions! {
    "mul"    "0000001 ..... ..... 000 ..... 0110011" R, MulDiv(Mul, 8) => unit!(i64, |a, b| a.wrapping_mul(b));
    "mulh"   "0000001 ..... ..... 001 ..... 0110011" R, MulDiv(MulHigh, 8) => unit!(i64, |a, b| (i128::from(a) * i128::from(b)) >> 64);
    "mulhsu" "0000001 ..... ..... 010 ..... 0110011" R, MulDiv(MulHigh, 8) => unit!(i64, |a, b| (i128::from(a) * i128::from(b as u64)) >> 64);
    "mulhu"  "0000001 ..... ..... 011 ..... 0110011" R, MulDiv(MulHigh, 8) => unit!(u128, |a, b| (a * b) >> 64);
    "div"    "0000001 ..... ..... 100 ..... 0110011" R, MulDiv(Div, 8) => unit!(i64, |a, b| if b == 0 { -1 } else { a.wrapping_div(b) });
    "divu"   "0000001 ..... ..... 101 ..... 0110011" R, MulDiv(DivUnsigned, 8) => unit!(u64, |a, b| a.checked_div(b).unwrap_or(u64::MAX));
    "rem"    "0000001 ..... ..... 110 ..... 0110011" R, MulDiv(Rem, 8) => unit!(i64, |a, b| if b == 0 { a } else { a.wrapping_rem(b) });
    "remu"   "0000001 ..... ..... 111 ..... 0110011" R, MulDiv(RemUnsigned, 8) => unit!(u64, |a, b| a.checked_rem(b).unwrap_or(a));
    "mulw"   "0000001 ..... ..... 000 ..... 0111011" R, MulDiv(Mul, 4) => unit!(i32, |a, b| a.wrapping_mul(b));
    "divw"   "0000001 ..... ..... 100 ..... 0111011" R, MulDiv(Div, 4) => unit!(i32, |a, b| if b == 0 { -1 } else { a.wrapping_div(b) });
    "divuw"  "0000001 ..... ..... 101 ..... 0111011" R, MulDiv(DivUnsigned, 4) => unit!(u32, |a, b| word(a.checked_div(b).unwrap_or(u32::MAX).into()));
    "remw"   "0000001 ..... ..... 110 ..... 0111011" R, MulDiv(Rem, 4) => unit!(i32, |a, b| if b == 0 { a } else { a.wrapping_rem(b) });
    "remuw"  "0000001 ..... ..... 111 ..... 0111011" R, MulDiv(RemUnsigned, 4) => unit!(u32, |a, b| word(a.checked_rem(b).unwrap_or(a).into()));
}
