//! F and D: single and double precision.

use std::cmp::Ordering;

use softfloat::{Env, F32, F64, Rounding, classify};
use timing::Class::{FloatDiv, FloatMove, FloatSqrt, FloatToInteger, Fma, Memory};
use timing::MemoryOp::{Load, Store};
use timing::Precision::{Double, Single};

use super::word;
use crate::Stop;
use crate::riscv::hart::FLOAT_REGISTERS;
use crate::riscv::memory::{Scalar, load, store};
use crate::riscv::{Hart, Op, Rest};
use crate::thread::next;

/// How a value of one format sits in a 64-bit register.
trait Boxing {
    const NEGATIVE: u64 = 1 << 63;

    fn unbox(register: u64) -> u64 {
        register
    }

    fn rebox(value: u64) -> u64 {
        value
    }

    fn with_sign(value: u64, sign: u64) -> u64 {
        value & !Self::NEGATIVE | sign & Self::NEGATIVE
    }
}

/// An integer, or bits that are only moved.
enum Raw {}

impl Boxing for Raw {}

impl Boxing for F64 {}

impl Boxing for F32 {
    const NEGATIVE: u64 = 1 << 31;

    /// Anything that is not NaN-boxed reads as the canonical NaN.
    fn unbox(register: u64) -> u64 {
        if register >> 32 == u64::from(u32::MAX) { register & u64::from(u32::MAX) } else { 0x7fc0_0000 }
    }

    fn rebox(value: u64) -> u64 {
        value | u64::MAX << 32
    }
}

impl Scalar for F32 {
    const SIZE: usize = 4;

    fn extend(bits: u64) -> u64 {
        F32::rebox(bits)
    }
}

/// An operation with no rounding mode.
macro_rules! exact {
    ($from:ident -> $to:ident, |$env:pat_param, $a:pat_param, $b:pat_param| $value:expr) => {
        |hart, op, rest| compute::<$from, $to>(hart, op, rest, false, |$env, $a, $b| $value)
    };
}

macro_rules! rounded {
    ($from:ident -> $to:ident, |$env:pat_param, $a:pat_param, $b:pat_param| $value:expr) => {
        |hart, op, rest| compute::<$from, $to>(hart, op, rest, true, |$env, $a, $b| $value)
    };
}

/// A rounded operation whose operands go to timing.
macro_rules! iterative {
    ($format:ident, |$env:pat_param, $a:pat_param, $b:pat_param| $value:expr) => {
        |hart, op, rest| {
            hart.outcomes.set_operands(op.index, $format::unbox(hart.rs1(op)), $format::unbox(hart.rs2(op)));
            compute::<$format, $format>(hart, op, rest, true, |$env, $a, $b| $value)
        }
    };
}

/// A multiply and add, of the three operands with their signs adjusted.
macro_rules! fused {
    ($format:ident, |$a:ident, $b:ident, $c:ident| $operands:expr) => {
        |hart, op, rest| {
            let $c = $format::unbox(hart.registers[usize::from(FLOAT_REGISTERS) + (op.word >> 27) as usize]);
            compute::<$format, $format>(hart, op, rest, true, |env, $a, $b| {
                let [a, b, c] = $operands;
                env.mul_add::<$format>(a, b, c)
            })
        }
    };
}

macro_rules! if_enabled {
    ($handler:expr) => {
        |hart, op, rest| if hart.isa.csrs.float_enabled() { $handler(hart, op, rest) } else { hart.raise_illegal(op) }
    };
}

#[rustfmt::skip]
instructions! {
    "flw"       "....... ..... ..... 010 ..... 0000111" FI, Memory(Load, 4) => if_enabled!(load::<F32>);
    "fld"       "....... ..... ..... 011 ..... 0000111" FI, Memory(Load, 8) => if_enabled!(load::<u64>);
    "fsw"       "....... ..... ..... 010 ..... 0100111" FS, Memory(Store, 4) => if_enabled!(store::<4>);
    "fsd"       "....... ..... ..... 011 ..... 0100111" FS, Memory(Store, 8) => if_enabled!(store::<8>);

    "fmadd.s"   ".....00 ..... ..... ... ..... 1000011" F_FFF, Fma(Single), SETS_FLOAT_FLAGS
        => fused!(F32, |a, b, c| [a, b, c]);
    "fmsub.s"   ".....00 ..... ..... ... ..... 1000111" F_FFF, Fma(Single), SETS_FLOAT_FLAGS
        => fused!(F32, |a, b, c| [a, b, c ^ F32::NEGATIVE]);
    "fnmsub.s"  ".....00 ..... ..... ... ..... 1001011" F_FFF, Fma(Single), SETS_FLOAT_FLAGS
        => fused!(F32, |a, b, c| [a ^ F32::NEGATIVE, b, c]);
    "fnmadd.s"  ".....00 ..... ..... ... ..... 1001111" F_FFF, Fma(Single), SETS_FLOAT_FLAGS
        => fused!(F32, |a, b, c| [a ^ F32::NEGATIVE, b, c ^ F32::NEGATIVE]);
    "fadd.s"    "0000000 ..... ..... ... ..... 1010011" F_FF, Fma(Single), SETS_FLOAT_FLAGS
        => rounded!(F32 -> F32, |env, a, b| env.add::<F32>(a, b));
    "fsub.s"    "0000100 ..... ..... ... ..... 1010011" F_FF, Fma(Single), SETS_FLOAT_FLAGS
        => rounded!(F32 -> F32, |env, a, b| env.sub::<F32>(a, b));
    "fmul.s"    "0001000 ..... ..... ... ..... 1010011" F_FF, Fma(Single), SETS_FLOAT_FLAGS
        => rounded!(F32 -> F32, |env, a, b| env.mul::<F32>(a, b));
    "fdiv.s"    "0001100 ..... ..... ... ..... 1010011" F_FF, FloatDiv(Single), SETS_FLOAT_FLAGS
        => iterative!(F32, |env, a, b| env.div::<F32>(a, b));
    "fsqrt.s"   "0101100 00000 ..... ... ..... 1010011" F_F, FloatSqrt(Single), SETS_FLOAT_FLAGS
        => iterative!(F32, |env, a, _| env.sqrt::<F32>(a));
    "fsgnj.s"   "0010000 ..... ..... 000 ..... 1010011" F_FF, FloatMove
        => exact!(F32 -> F32, |_, a, b| F32::with_sign(a, b));
    "fsgnjn.s"  "0010000 ..... ..... 001 ..... 1010011" F_FF, FloatMove
        => exact!(F32 -> F32, |_, a, b| F32::with_sign(a, !b));
    "fsgnjx.s"  "0010000 ..... ..... 010 ..... 1010011" F_FF, FloatMove
        => exact!(F32 -> F32, |_, a, b| F32::with_sign(a, a ^ b));
    "fmin.s"    "0010100 ..... ..... 000 ..... 1010011" F_FF, FloatMove, SETS_FLOAT_FLAGS
        => exact!(F32 -> F32, |env, a, b| env.minimum_number::<F32>(a, b));
    "fmax.s"    "0010100 ..... ..... 001 ..... 1010011" F_FF, FloatMove, SETS_FLOAT_FLAGS
        => exact!(F32 -> F32, |env, a, b| env.maximum_number::<F32>(a, b));
    "feq.s"     "1010000 ..... ..... 010 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F32 -> Raw, |env, a, b| env.compare_quiet::<F32>(a, b).is_some_and(Ordering::is_eq).into());
    "flt.s"     "1010000 ..... ..... 001 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F32 -> Raw, |env, a, b| env.compare_signalling::<F32>(a, b).is_some_and(Ordering::is_lt).into());
    "fle.s"     "1010000 ..... ..... 000 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F32 -> Raw, |env, a, b| env.compare_signalling::<F32>(a, b).is_some_and(Ordering::is_le).into());
    "fclass.s"  "1110000 00000 ..... 001 ..... 1010011" X_F, FloatToInteger
        => exact!(F32 -> Raw, |_, a, _| 1 << classify::<F32>(a) as u8);
    "fcvt.w.s"  "1100000 00000 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F32 -> Raw, |env, a, _| env.float_to_int::<F32, i32>(a) as u64);
    "fcvt.wu.s" "1100000 00001 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F32 -> Raw, |env, a, _| word(env.float_to_int::<F32, u32>(a).into()));
    "fcvt.l.s"  "1100000 00010 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F32 -> Raw, |env, a, _| env.float_to_int::<F32, i64>(a) as u64);
    "fcvt.lu.s" "1100000 00011 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F32 -> Raw, |env, a, _| env.float_to_int::<F32, u64>(a));
    "fcvt.s.w"  "1101000 00000 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F32, |env, a, _| env.int_to_float::<i32, F32>(a as i32));
    "fcvt.s.wu" "1101000 00001 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F32, |env, a, _| env.int_to_float::<u32, F32>(a as u32));
    "fcvt.s.l"  "1101000 00010 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F32, |env, a, _| env.int_to_float::<i64, F32>(a as i64));
    "fcvt.s.lu" "1101000 00011 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F32, |env, a, _| env.int_to_float::<u64, F32>(a));
    "fmv.x.w"   "1110000 00000 ..... 000 ..... 1010011" X_F, FloatToInteger
        => exact!(Raw -> Raw, |_, a, _| word(a));
    "fmv.w.x"   "1111000 00000 ..... 000 ..... 1010011" F_X, FloatMove
        => exact!(Raw -> F32, |_, a, _| a);

    "fmadd.d"   ".....01 ..... ..... ... ..... 1000011" F_FFF, Fma(Double), SETS_FLOAT_FLAGS
        => fused!(F64, |a, b, c| [a, b, c]);
    "fmsub.d"   ".....01 ..... ..... ... ..... 1000111" F_FFF, Fma(Double), SETS_FLOAT_FLAGS
        => fused!(F64, |a, b, c| [a, b, c ^ F64::NEGATIVE]);
    "fnmsub.d"  ".....01 ..... ..... ... ..... 1001011" F_FFF, Fma(Double), SETS_FLOAT_FLAGS
        => fused!(F64, |a, b, c| [a ^ F64::NEGATIVE, b, c]);
    "fnmadd.d"  ".....01 ..... ..... ... ..... 1001111" F_FFF, Fma(Double), SETS_FLOAT_FLAGS
        => fused!(F64, |a, b, c| [a ^ F64::NEGATIVE, b, c ^ F64::NEGATIVE]);
    "fadd.d"    "0000001 ..... ..... ... ..... 1010011" F_FF, Fma(Double), SETS_FLOAT_FLAGS
        => rounded!(F64 -> F64, |env, a, b| env.add::<F64>(a, b));
    "fsub.d"    "0000101 ..... ..... ... ..... 1010011" F_FF, Fma(Double), SETS_FLOAT_FLAGS
        => rounded!(F64 -> F64, |env, a, b| env.sub::<F64>(a, b));
    "fmul.d"    "0001001 ..... ..... ... ..... 1010011" F_FF, Fma(Double), SETS_FLOAT_FLAGS
        => rounded!(F64 -> F64, |env, a, b| env.mul::<F64>(a, b));
    "fdiv.d"    "0001101 ..... ..... ... ..... 1010011" F_FF, FloatDiv(Double), SETS_FLOAT_FLAGS
        => iterative!(F64, |env, a, b| env.div::<F64>(a, b));
    "fsqrt.d"   "0101101 00000 ..... ... ..... 1010011" F_F, FloatSqrt(Double), SETS_FLOAT_FLAGS
        => iterative!(F64, |env, a, _| env.sqrt::<F64>(a));
    "fsgnj.d"   "0010001 ..... ..... 000 ..... 1010011" F_FF, FloatMove
        => exact!(F64 -> F64, |_, a, b| F64::with_sign(a, b));
    "fsgnjn.d"  "0010001 ..... ..... 001 ..... 1010011" F_FF, FloatMove
        => exact!(F64 -> F64, |_, a, b| F64::with_sign(a, !b));
    "fsgnjx.d"  "0010001 ..... ..... 010 ..... 1010011" F_FF, FloatMove
        => exact!(F64 -> F64, |_, a, b| F64::with_sign(a, a ^ b));
    "fmin.d"    "0010101 ..... ..... 000 ..... 1010011" F_FF, FloatMove, SETS_FLOAT_FLAGS
        => exact!(F64 -> F64, |env, a, b| env.minimum_number::<F64>(a, b));
    "fmax.d"    "0010101 ..... ..... 001 ..... 1010011" F_FF, FloatMove, SETS_FLOAT_FLAGS
        => exact!(F64 -> F64, |env, a, b| env.maximum_number::<F64>(a, b));
    "feq.d"     "1010001 ..... ..... 010 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F64 -> Raw, |env, a, b| env.compare_quiet::<F64>(a, b).is_some_and(Ordering::is_eq).into());
    "flt.d"     "1010001 ..... ..... 001 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F64 -> Raw, |env, a, b| env.compare_signalling::<F64>(a, b).is_some_and(Ordering::is_lt).into());
    "fle.d"     "1010001 ..... ..... 000 ..... 1010011" X_FF, FloatToInteger, SETS_FLOAT_FLAGS
        => exact!(F64 -> Raw, |env, a, b| env.compare_signalling::<F64>(a, b).is_some_and(Ordering::is_le).into());
    "fclass.d"  "1110001 00000 ..... 001 ..... 1010011" X_F, FloatToInteger
        => exact!(F64 -> Raw, |_, a, _| 1 << classify::<F64>(a) as u8);
    "fcvt.w.d"  "1100001 00000 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F64 -> Raw, |env, a, _| env.float_to_int::<F64, i32>(a) as u64);
    "fcvt.wu.d" "1100001 00001 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F64 -> Raw, |env, a, _| word(env.float_to_int::<F64, u32>(a).into()));
    "fcvt.l.d"  "1100001 00010 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F64 -> Raw, |env, a, _| env.float_to_int::<F64, i64>(a) as u64);
    "fcvt.lu.d" "1100001 00011 ..... ... ..... 1010011" X_F, FloatToInteger, SETS_FLOAT_FLAGS
        => rounded!(F64 -> Raw, |env, a, _| env.float_to_int::<F64, u64>(a));
    "fcvt.d.w"  "1101001 00000 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F64, |env, a, _| env.int_to_float::<i32, F64>(a as i32));
    "fcvt.d.wu" "1101001 00001 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F64, |env, a, _| env.int_to_float::<u32, F64>(a as u32));
    "fcvt.d.l"  "1101001 00010 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F64, |env, a, _| env.int_to_float::<i64, F64>(a as i64));
    "fcvt.d.lu" "1101001 00011 ..... ... ..... 1010011" F_X, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(Raw -> F64, |env, a, _| env.int_to_float::<u64, F64>(a));
    "fmv.x.d"   "1110001 00000 ..... 000 ..... 1010011" X_F, FloatToInteger
        => exact!(Raw -> Raw, |_, a, _| a);
    "fmv.d.x"   "1111001 00000 ..... 000 ..... 1010011" F_X, FloatMove
        => exact!(Raw -> F64, |_, a, _| a);

    "fcvt.s.d"  "0100000 00001 ..... ... ..... 1010011" F_F, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(F64 -> F32, |env, a, _| env.convert::<F64, F32>(a));
    "fcvt.d.s"  "0100001 00000 ..... ... ..... 1010011" F_F, FloatMove, SETS_FLOAT_FLAGS
        => rounded!(F32 -> F64, |env, a, _| env.convert::<F32, F64>(a));
}

#[inline(always)]
fn compute<From: Boxing, To: Boxing>(
    hart: &mut Hart,
    op: &Op,
    rest: Rest,
    rounds: bool,
    operation: impl FnOnce(&mut Env, u64, u64) -> u64,
) -> Stop {
    const DYNAMIC: i32 = 7;
    let mode = if op.imm == DYNAMIC { hart.isa.csrs.frm.into() } else { op.imm as usize };
    match Rounding::ALL.get(mode) {
        _ if !hart.isa.csrs.float_enabled() => return hart.raise_illegal(op),
        Some(&rounding) if rounds => hart.isa.csrs.float.rounding = rounding,
        None if rounds => return hart.raise_illegal(op),
        _ => {}
    }
    let (a, b) = (From::unbox(hart.rs1(op)), From::unbox(hart.rs2(op)));
    let value = operation(&mut hart.isa.csrs.float, a, b);
    hart.set_rd(op, To::rebox(value));
    next(hart, rest)
}
