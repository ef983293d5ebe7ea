//! Scalar floating point. A row has a variant for each precision: half, single and double.

use std::cmp::Ordering;

use softfloat::{Format, Rounding};
use timing::a55::{Slots, Unit};

use super::lanes::{either, lane, whole, with_lane};
use crate::aarch64::float::{Bits, ROUNDINGS, expand_immediate};
use crate::aarch64::pe::ZERO;
use crate::aarch64::row::{Cost, Draft, EARLY, RA, RD, RM, RN, require};
use crate::aarch64::{Op, Pe};
use crate::pattern::field;

/// The flags are of use two stages later.
const COMPARE: Cost = Cost::new(Unit::FloatCompare, 3, 1, Slots::Both);
/// That of single precision. [`Draft::precision`] gives the others.
pub(super) const DIVIDE: Cost = Cost::new(Unit::FloatDivider, 13, 10, Slots::First);
pub(super) const ROOT: Cost = Cost::new(Unit::FloatDivider, 12, 9, Slots::First);

/// A handler for each precision, in which `F` is its format.
macro_rules! precisions {
    (|$pe:ident, $op:ident| $body:expr) => {
        &[precisions!(F16 | $pe, $op | $body), precisions!(F32 | $pe, $op | $body), precisions!(F64 | $pe, $op | $body)]
    };
    ($format:ident |$pe:ident, $op:ident| $body:expr) => {{
        type F = softfloat::$format;
        with_float!(|$pe, $op| $body)
    }};
}
pub(super) use precisions;

/// Vd from Vn, Vm and Va.
macro_rules! scalar {
    (|$fpu:pat_param, $op:ident $(, $operand:ident)*| $value:expr) => {
        precisions!(|pe, $op| {
            let [$($operand,)* ..] = [$op.rn, $op.rm, $op.ra].map(|register| pe.scalar::<F>(register));
            let $fpu = &mut pe.isa.fpu;
            let value: u64 = $value;
            pe.set_vector($op.rd, value.into())
        })
    };
}

impl Pe {
    #[inline(always)]
    fn scalar<F: Format>(&self, register: u8) -> u64 {
        lane(self.vector(register), 0, F::BITS)
    }

    #[inline(always)]
    fn compare_floats<F: Format>(&mut self, op: &Op) {
        let (a, b) = (self.scalar::<F>(op.rn), if op.rm == ZERO { 0 } else { self.scalar::<F>(op.rm) });
        self.isa.flags = match self.isa.fpu.compare::<F>(a, b, op.bit(4)) {
            Some(Ordering::Less) => 0b1000,
            Some(Ordering::Equal) => 0b0110,
            Some(Ordering::Greater) => 0b0010,
            None => 0b0011,
        };
    }
}

impl Draft {
    /// Chooses the variant for elements of 2^`size` bytes.
    pub(super) fn precision(&mut self, size: u32) {
        self.variant = size as usize - 1;
        if self.cost.unit == Unit::FloatDivider && size != 2 {
            (self.cost.latency, self.cost.occupancy) = if size == 1 { (8, 5) } else { (22, 19) };
        }
    }
}

/// The size that a type field stands for.
fn size_of_type(code: u32) -> Option<u32> {
    [Some(2), Some(3), None, Some(1)][code as usize]
}

fn typed(draft: &mut Draft) -> Option<u32> {
    size_of_type(draft.field(23, 22)).inspect(|&size| draft.precision(size))
}

/// With this many sources.
fn of(draft: &mut Draft, sources: usize) -> Option<()> {
    typed(draft)?;
    let mut registers = [0; 3];
    (0..sources).for_each(|at| registers[at] = draft.vector_source([RN, RM, RA][at]));
    [draft.op.rn, draft.op.rm, draft.op.ra] = registers;
    draft.vector_result();
    Some(())
}

fn immediate(draft: &mut Draft) -> Option<()> {
    draft.op.imm = expand_immediate(draft.field(20, 13), 8 << typed(draft)?) as i64;
    of(draft, 0)
}

/// `amount` is the bits of the result.
fn convert(draft: &mut Draft) -> Option<()> {
    require(draft.field(16, 15) != draft.field(23, 22))?;
    draft.op.amount = 8 << size_of_type(draft.field(16, 15))?;
    of(draft, 1)
}

fn compare(draft: &mut Draft, is_conditional: bool) -> Option<()> {
    typed(draft)?;
    if is_conditional {
        draft.condition(12);
    }
    (draft.op.rn, draft.op.rm) =
        (draft.vector_source(RN), if !is_conditional && draft.bit(3) { ZERO } else { draft.vector_source(RM) });
    draft.sets_flags();
    Some(())
}

fn select(draft: &mut Draft) -> Option<()> {
    draft.condition(12);
    of(draft, 2)
}

/// Between a general register and a vector one. `amount` is the bits behind the point.
fn between(draft: &mut Draft, to_general: bool) -> Option<()> {
    if !draft.bit(21) {
        require(draft.bit(31) || draft.bit(15))?;
        draft.op.amount = 64 - draft.field(15, 10) as u8;
    }
    if to_general {
        (draft.op.rn, draft.op.rd) = (draft.vector_source(RN), draft.result(RD));
    } else {
        draft.op.rn = draft.source(RN, EARLY);
        draft.vector_result();
    }
    Some(())
}

fn integer(draft: &mut Draft, to_general: bool) -> Option<()> {
    typed(draft).and_then(|_| between(draft, to_general))
}

fn raw(draft: &mut Draft, to_general: bool) -> Option<()> {
    let size = typed(draft)?;
    require(size == 1 || size == 2 + draft.field(31, 31)).and_then(|()| between(draft, to_general))
}

/// The size of a general register, and whether it has a sign.
#[inline(always)]
fn general(op: &Op) -> (u32, bool) {
    (32 << field(op.word, 31, 31), !op.bit(16))
}

macro_rules! fix {
    (|$op:ident| $rounding:expr) => {
        precisions!(|pe, $op| {
            let value = pe.isa.fpu.fix::<F>(pe.scalar::<F>($op.rn), general($op), $op.amount, $rounding);
            pe.set_x($op.rd, value)
        })
    };
}

const FLOAT: &[crate::aarch64::Handler] = precisions!(|pe, op| {
    let value = pe.isa.fpu.float::<F>(pe.registers[usize::from(op.rn)], general(op), op.amount);
    pe.set_vector(op.rd, value.into())
});

#[rustfmt::skip]
rows! {
    "fmov"    "000 11110 .. 1 000000 10000 ..... ....." of(1), either(1) => scalar!(|_, op, a| a);
    "fabs"    "000 11110 .. 1 000001 10000 ..... ....." of(1), either(4) => scalar!(|_, op, a| F::magnitude(a));
    "fneg"    "000 11110 .. 1 000010 10000 ..... ....." of(1), either(4) => scalar!(|_, op, a| a ^ F::SIGN);
    "fsqrt"   "000 11110 .. 1 000011 10000 ..... ....." of(1), ROOT => scalar!(|fpu, op, a| fpu.sqrt::<F>(a));
    "fcvt"    "000 11110 .. 1 0001.. 10000 ..... ....." convert(), either(4) => scalar!(|fpu, op, a| fpu.convert(a, F::BITS, op.bits()));
    "frint[npmz]" "000 11110 .. 1 0010.. 10000 ..... ....." of(1), either(4) => scalar!(|fpu, op, a| fpu.round::<F>(a, Some(ROUNDINGS[field(op.word, 16, 15) as usize]), false));
    "frinta"  "000 11110 .. 1 001100 10000 ..... ....." of(1), either(4) => scalar!(|fpu, op, a| fpu.round::<F>(a, Some(Rounding::NearestAway), false));
    "frint[xi]" "000 11110 .. 1 00111. 10000 ..... ....." of(1), either(4) => scalar!(|fpu, op, a| fpu.round::<F>(a, None, !op.bit(15)));
    "fmov #"  "000 11110 .. 1 ........ 100 00000 ....." immediate(), either(1) => scalar!(|_, op| op.imm as u64);

    "fmul"    "000 11110 .. 1 ..... 0000 10 ..... ....." of(2), either(4) => scalar!(|fpu, op, a, b| fpu.mul::<F>(a, b));
    "fdiv"    "000 11110 .. 1 ..... 0001 10 ..... ....." of(2), DIVIDE => scalar!(|fpu, op, a, b| fpu.div::<F>(a, b));
    "fadd"    "000 11110 .. 1 ..... 0010 10 ..... ....." of(2), either(4) => scalar!(|fpu, op, a, b| fpu.add::<F>(a, b));
    "fsub"    "000 11110 .. 1 ..... 0011 10 ..... ....." of(2), either(4) => scalar!(|fpu, op, a, b| fpu.sub::<F>(a, b));
    "f(max|min)(nm)" "000 11110 .. 1 ..... 01.. 10 ..... ....." of(2), either(4) => scalar!(|fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(12), op.bit(13)));
    "fnmul"   "000 11110 .. 1 ..... 1000 10 ..... ....." of(2), either(4) => scalar!(|fpu, op, a, b| fpu.mul::<F>(a, b) ^ F::SIGN);
    "fmadd"   "000 11111 .. 0 ..... 0 ..... ..... ....." of(3), either(4) => scalar!(|fpu, op, a, b, c| fpu.mul_add::<F>(a, b, c));
    "fmsub"   "000 11111 .. 0 ..... 1 ..... ..... ....." of(3), either(4) => scalar!(|fpu, op, a, b, c| fpu.mul_add::<F>(a ^ F::SIGN, b, c));
    "fnmadd"  "000 11111 .. 1 ..... 0 ..... ..... ....." of(3), either(4) => scalar!(|fpu, op, a, b, c| fpu.mul_add::<F>(a ^ F::SIGN, b, c ^ F::SIGN));
    "fnmsub"  "000 11111 .. 1 ..... 1 ..... ..... ....." of(3), either(4) => scalar!(|fpu, op, a, b, c| fpu.mul_add::<F>(a, b, c ^ F::SIGN));

    "fcmp(e)"  "000 11110 .. 1 ..... 00 1000 ..... .. 000" compare(false), COMPARE => precisions!(|pe, op| pe.compare_floats::<F>(op));
    "fccmp(e)" "000 11110 .. 1 ..... .... 01 ..... . ...." compare(true), COMPARE => precisions!(|pe, op| if pe.holds(op) { pe.compare_floats::<F>(op) } else { pe.isa.flags = op.word as u8 % 16 });
    "fcsel"    "000 11110 .. 1 ..... .... 11 ..... ....." select(), whole(2) => precisions!(|pe, op| pe.set_vector(op.rd, pe.scalar::<F>(if pe.holds(op) { op.rn } else { op.rm }).into()));

    "fcvt[npmz][su]" ". 00 11110 .. 1 .. 00. 000000 ..... ....." integer(true), either(3) => fix!(|op| ROUNDINGS[field(op.word, 20, 19) as usize]);
    "fcvta[su]"      ". 00 11110 .. 1 00 10. 000000 ..... ....." integer(true), either(3) => fix!(|op| Rounding::NearestAway);
    "fcvtz[su] #"    ". 00 11110 .. 0 11 00. ...... ..... ....." integer(true), either(3) => fix!(|op| Rounding::TowardZero);
    "[su]cvtf"       ". 00 11110 .. 1 00 01. 000000 ..... ....." integer(false), either(5) => FLOAT;
    "[su]cvtf #"     ". 00 11110 .. 0 00 01. ...... ..... ....." integer(false), either(5) => FLOAT;
    "fmov to x"      ". 00 11110 .. 1 00 110 000000 ..... ....." raw(true), either(3) => precisions!(|pe, op| pe.set_x(op.rd, pe.scalar::<F>(op.rn)));
    "fmov from x"    ". 00 11110 .. 1 00 111 000000 ..... ....." raw(false), either(2) => precisions!(|pe, op| pe.set_vector(op.rd, lane(pe.x(op.rn).into(), 0, F::BITS).into()));
    "fmov to x, d[1]"   "1 00 11110 10 1 01 110 000000 ..... ....." between(true), either(3) => &[with_float!(|pe, op| pe.set_x(op.rd, lane(pe.vector(op.rn), 1, 64)))];
    "fmov from x, d[1]" "1 00 11110 10 1 01 111 000000 ..... ....." between(false), either(2).merging() => &[with_float!(|pe, op| pe.set_vector(op.rd, with_lane(pe.vector(op.rd), 1, 64, pe.x(op.rn))))];
}
