//! SIMD floating point. A row covers the vector form and the scalar one, in half precision too.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use softfloat::{Format, Rounding};

use super::float::{DIVIDE, ROOT, precisions};
use super::lanes::Width::{Long, Narrow, Same};
use super::lanes::*;
use crate::aarch64::float::{Bits, Fpu, ROUNDINGS};
use crate::aarch64::row::{Draft, require};
use crate::aarch64::{Handler, Op, Pe};
use crate::pattern::field;

/// Vd from Vn, Vm and itself, lane by lane. `$source` is the method of `Pe` that gives the first two.
macro_rules! floats {
    (|$fpu:pat_param, $op:ident $(, $operand:ident)*| $value:expr) => { floats!(operands |$fpu, $op $(, $operand)*| $value) };
    ($source:ident |$fpu:pat_param, $op:ident $(, $operand:ident)*| $value:expr) => {
        precisions!(|pe, $op| {
            let ((n, m), d) = (pe.$source($op, F::BITS), pe.vector($op.rd));
            let result = collect($op.lanes(), F::BITS, |index| {
                let [$($operand,)* ..] = [n, m, d].map(|vector| lane(vector, index, F::BITS));
                let $fpu = &mut pe.isa.fpu;
                $value
            });
            pe.set_vector($op.rd, result)
        })
    };
}

/// Vd from all lanes of Vn, pair by pair.
macro_rules! across {
    (|$fpu:ident, $op:ident, $a:ident, $b:ident| $value:expr) => {
        precisions!(|pe, $op| {
            let (mut vector, $fpu) = (pe.vector($op.rn), &mut pe.isa.fpu);
            for step in (0..$op.lanes().ilog2()).rev() {
                vector = collect(1 << step, F::BITS, |index| {
                    let [$a, $b] = [0, 1].map(|odd| lane(vector, 2 * index + odd, F::BITS));
                    $value
                });
            }
            pe.set_vector($op.rd, vector)
        })
    };
}

/// All ones if `a` stands to `b` in one of these ways. Only a test for equality takes a quiet NaN quietly.
fn compare<F: Format>(fpu: &mut Fpu, a: u64, b: u64, wanted: &[Ordering]) -> u64 {
    if fpu.compare::<F>(a, b, wanted != [Equal]).is_some_and(|found| wanted.contains(&found)) { u64::MAX } else { 0 }
}

/// That of bits 12 and 23.
fn rounding(op: &Op) -> Rounding {
    ROUNDINGS[2 * usize::from(op.bit(12)) + usize::from(op.bit(23))]
}

fn lengthen(pe: &mut Pe, op: &Op) {
    let (vector, bits) = (pe.vector(op.rn) >> (64 * op.mask), op.bits());
    let result = collect(op.lanes(), 2 * bits, |index| pe.isa.fpu.convert(lane(vector, index, bits), bits, 2 * bits));
    pe.set_vector(op.rd, result);
}

fn narrow(pe: &mut Pe, op: &Op) {
    let (vector, bits, fpu) = (pe.vector(op.rn), op.bits(), &mut pe.isa.fpu);
    let result = collect(op.lanes(), bits, |index| {
        let value = lane(vector, index, 2 * bits);
        if op.is_signed() { fpu.convert(value, 2 * bits, bits) } else { fpu.narrow_to_odd(value) }
    });
    pe.set_narrow(op, result);
}

fn arranged(draft: &mut Draft, size: u32, scalar: u32) -> Option<()> {
    draft.precision(size);
    draft.arrange(Same, size, HSD, scalar)
}

fn three(draft: &mut Draft, scalar: u32) -> Option<()> {
    let size = match (draft.field(22, 21), draft.field(15, 14)) {
        (0b10, 0) => 1,
        (size @ (0b01 | 0b11), 3) => 2 + size / 2,
        _ => return None,
    };
    arranged(draft, size, scalar).and_then(|()| draft.second(size))
}

fn element(draft: &mut Draft) -> Option<()> {
    let size = [Some(1), None, Some(2), Some(3)][draft.field(23, 22) as usize]?;
    // A scalar one takes half the unit, as `fmul` does.
    if draft.is_scalar() {
        draft.cost = crate::aarch64::row::Cost { accumulates: draft.cost.accumulates, ..either(4) };
    }
    arranged(draft, size, HSD).and_then(|()| draft.second(size))
}

fn two(draft: &mut Draft, scalar: u32) -> Option<()> {
    let size = match (draft.field(22, 22), draft.field(20, 19)) {
        (1, 3) => 1,
        (size, 0) => 2 + size,
        _ => return None,
    };
    arranged(draft, size, scalar)
}

fn resized(draft: &mut Draft, width: Width, vector: u32, scalar: u32) -> Option<()> {
    draft.arrange(width, 1 + draft.field(22, 22), vector, scalar)
}

/// Half precision has the U bit clear. The scalar form has two lanes.
fn all_lanes(draft: &mut Draft) -> Option<()> {
    require(draft.bit(29) || !draft.bit(22))?;
    arranged(draft, if draft.bit(29) { 2 + draft.field(22, 22) } else { 1 }, HSD)?;
    draft.op.extra = if draft.is_scalar() { 2 } else { draft.op.extra };
    require(draft.is_scalar() || draft.op.extra >= 4)
}

/// `imm` is the bits behind the point.
fn fixed(draft: &mut Draft) -> Option<()> {
    let (size, left) = draft.shift().filter(|&(size, _)| size > 0)?;
    draft.op.imm = (8 << size) - left;
    arranged(draft, size, HSD)
}

const MULTIPLY: &[Handler] = floats!(|fpu, op, a, b| fpu.mul::<F>(a, b));
const MULTIPLY_EXTENDED: &[Handler] = floats!(|fpu, op, a, b| fpu.mul_extended::<F>(a, b));
const MULTIPLY_ADD: &[Handler] = floats!(|fpu, op, a, b, d| fpu.mul_add::<F>(a, b, d));
const MULTIPLY_SUBTRACT: &[Handler] = floats!(|fpu, op, a, b, d| fpu.mul_add::<F>(a ^ F::SIGN, b, d));
const FLOAT: &[Handler] = floats!(|fpu, op, a| fpu.float::<F>(a, (F::BITS, op.is_signed()), op.imm as u8));

#[rustfmt::skip]
rows! {
    "f(max|min)nm"  "0. 0 01110 . .. ..... ..000 1 ..... ....." three(NONE), neon(4) => floats!(|fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), true));
    "f(max|min)nmp" "0. 1 01110 . .. ..... ..000 1 ..... ....." three(NONE), neon(4) => floats!(pairs |fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), true));
    "fmla"          "0. 0 01110 0 .. ..... ..001 1 ..... ....." three(NONE), neon(4).merging() => MULTIPLY_ADD;
    "fmls"          "0. 0 01110 1 .. ..... ..001 1 ..... ....." three(NONE), neon(4).merging() => MULTIPLY_SUBTRACT;
    "fadd"          "0. 0 01110 0 .. ..... ..010 1 ..... ....." three(NONE), neon(4) => floats!(|fpu, op, a, b| fpu.add::<F>(a, b));
    "fsub"          "0. 0 01110 1 .. ..... ..010 1 ..... ....." three(NONE), neon(4) => floats!(|fpu, op, a, b| fpu.sub::<F>(a, b));
    "faddp"         "0. 1 01110 0 .. ..... ..010 1 ..... ....." three(NONE), neon(4) => floats!(pairs |fpu, op, a, b| fpu.add::<F>(a, b));
    "fabd"          "0. 1 .1110 1 .. ..... ..010 1 ..... ....." three(HSD), neon(4) => floats!(|fpu, op, a, b| F::magnitude(fpu.sub::<F>(a, b)));
    "fmulx"         "0. 0 .1110 0 .. ..... ..011 1 ..... ....." three(HSD), neon(4) => MULTIPLY_EXTENDED;
    "fmul"          "0. 1 01110 0 .. ..... ..011 1 ..... ....." three(NONE), neon(4) => MULTIPLY;
    "fcmeq"         "0. 0 .1110 0 .. ..... ..100 1 ..... ....." three(HSD), neon(2) => floats!(|fpu, op, a, b| compare::<F>(fpu, a, b, &[Equal]));
    "fcmge"         "0. 1 .1110 0 .. ..... ..100 1 ..... ....." three(HSD), neon(2) => floats!(|fpu, op, a, b| compare::<F>(fpu, a, b, &[Equal, Greater]));
    "fcmgt"         "0. 1 .1110 1 .. ..... ..100 1 ..... ....." three(HSD), neon(2) => floats!(|fpu, op, a, b| compare::<F>(fpu, a, b, &[Greater]));
    "facge"         "0. 1 .1110 0 .. ..... ..101 1 ..... ....." three(HSD), neon(2) => floats!(|fpu, op, a, b| compare::<F>(fpu, F::magnitude(a), F::magnitude(b), &[Equal, Greater]));
    "facgt"         "0. 1 .1110 1 .. ..... ..101 1 ..... ....." three(HSD), neon(2) => floats!(|fpu, op, a, b| compare::<F>(fpu, F::magnitude(a), F::magnitude(b), &[Greater]));
    "f(max|min)"    "0. 0 01110 . .. ..... ..110 1 ..... ....." three(NONE), neon(4) => floats!(|fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), false));
    "f(max|min)p"   "0. 1 01110 . .. ..... ..110 1 ..... ....." three(NONE), neon(4) => floats!(pairs |fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), false));
    "fr(ecp|sqrt)s" "0. 0 .1110 . .. ..... ..111 1 ..... ....." three(HSD), neon(4) => floats!(|fpu, op, a, b| fpu.step::<F>(a, b, op.bit(23)));
    "fdiv"          "0. 1 01110 0 .. ..... ..111 1 ..... ....." three(NONE), DIVIDE => floats!(|fpu, op, a, b| fpu.div::<F>(a, b));

    "fmla []"       "0. 0 .1111 .. . ..... 0001 . 0 ..... ....." element(), whole(4).merging() => MULTIPLY_ADD;
    "fmls []"       "0. 0 .1111 .. . ..... 0101 . 0 ..... ....." element(), whole(4).merging() => MULTIPLY_SUBTRACT;
    "fmul []"       "0. 0 .1111 .. . ..... 1001 . 0 ..... ....." element(), whole(4) => MULTIPLY;
    "fmulx []"      "0. 1 .1111 .. . ..... 1001 . 0 ..... ....." element(), whole(4) => MULTIPLY_EXTENDED;

    "fcmgt #0"      "0. 0 .1110 1 . 1..00 01100 10 ..... ....." two(HSD), neon(2) => floats!(|fpu, op, a| compare::<F>(fpu, a, 0, &[Greater]));
    "fcmge #0"      "0. 1 .1110 1 . 1..00 01100 10 ..... ....." two(HSD), neon(2) => floats!(|fpu, op, a| compare::<F>(fpu, a, 0, &[Equal, Greater]));
    "fcmeq #0"      "0. 0 .1110 1 . 1..00 01101 10 ..... ....." two(HSD), neon(2) => floats!(|fpu, op, a| compare::<F>(fpu, a, 0, &[Equal]));
    "fcmle #0"      "0. 1 .1110 1 . 1..00 01101 10 ..... ....." two(HSD), neon(2) => floats!(|fpu, op, a| compare::<F>(fpu, a, 0, &[Equal, Less]));
    "fcmlt #0"      "0. 0 .1110 1 . 1..00 01110 10 ..... ....." two(HSD), neon(2) => floats!(|fpu, op, a| compare::<F>(fpu, a, 0, &[Less]));
    "fabs"          "0. 0 01110 1 . 1..00 01111 10 ..... ....." two(NONE), neon(4) => floats!(|_, op, a| F::magnitude(a));
    "fneg"          "0. 1 01110 1 . 1..00 01111 10 ..... ....." two(NONE), neon(4) => floats!(|_, op, a| a ^ F::SIGN);
    "fcvtn"         "0. 0 01110 0 . 10000 10110 10 ..... ....." resized(Narrow, HS, NONE), whole(4) => &[with_float!(|pe, op| narrow(pe, op))];
    "fcvtxn"        "0. 1 .1110 0 . 10000 10110 10 ..... ....." resized(Narrow, S, S), whole(4) => &[with_float!(|pe, op| narrow(pe, op))];
    "fcvtl"         "0. 0 01110 0 . 10000 10111 10 ..... ....." resized(Long, HS, NONE), whole(4) => &[with_float!(|pe, op| lengthen(pe, op))];
    "frint[npmz]"   "0. 0 01110 . . 1..00 1100. 10 ..... ....." two(NONE), neon(4) => floats!(|fpu, op, a| fpu.round::<F>(a, Some(rounding(op)), false));
    "frinta"        "0. 1 01110 0 . 1..00 11000 10 ..... ....." two(NONE), neon(4) => floats!(|fpu, op, a| fpu.round::<F>(a, Some(Rounding::NearestAway), false));
    "frint[xi]"     "0. 1 01110 . . 1..00 11001 10 ..... ....." two(NONE), neon(4) => floats!(|fpu, op, a| fpu.round::<F>(a, None, field(op.word, 23, 23) == 0));
    "fcvt[npmz][su]" "0. . .1110 . . 1..00 1101. 10 ..... ....." two(HSD), neon(4) => floats!(|fpu, op, a| fpu.fix::<F>(a, (F::BITS, op.is_signed()), 0, rounding(op)));
    "fcvta[su]"     "0. . .1110 0 . 1..00 11100 10 ..... ....." two(HSD), neon(4) => floats!(|fpu, op, a| fpu.fix::<F>(a, (F::BITS, op.is_signed()), 0, Rounding::NearestAway));
    "[su]cvtf"      "0. . .1110 0 . 1..00 11101 10 ..... ....." two(HSD), neon(4) => FLOAT;
    "frecpe"        "0. 0 .1110 1 . 1..00 11101 10 ..... ....." two(HSD), neon(4) => floats!(|fpu, op, a| fpu.reciprocal::<F>(a));
    "frsqrte"       "0. 1 .1110 1 . 1..00 11101 10 ..... ....." two(HSD), neon(4) => floats!(|fpu, op, a| fpu.reciprocal_root::<F>(a));
    "frecpx"        "01 0 11110 1 . 1..00 11111 10 ..... ....." two(HSD), neon(4) => floats!(|fpu, op, a| fpu.reciprocal_exponent::<F>(a));
    "fsqrt"         "0. 1 01110 1 . 1..00 11111 10 ..... ....." two(NONE), ROOT => floats!(|fpu, op, a| fpu.sqrt::<F>(a));

    "f(max|min)nm[vp]" "0. . .1110 . . 11000 01100 10 ..... ....." all_lanes(), whole(4) => across!(|fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), true));
    "faddp scalar"     "01 . 11110 0 . 11000 01101 10 ..... ....." all_lanes(), either(4) => across!(|fpu, op, a, b| fpu.add::<F>(a, b));
    "f(max|min)[vp]"   "0. . .1110 . . 11000 01111 10 ..... ....." all_lanes(), whole(4) => across!(|fpu, op, a, b| fpu.extreme::<F>(a, b, op.bit(23), false));

    "[su]cvtf #"    "0. . .11110 ....... 11100 1 ..... ....." fixed(), neon(4) => FLOAT;
    "fcvtz[su] #"   "0. . .11110 ....... 11111 1 ..... ....." fixed(), neon(4) => floats!(|fpu, op, a| fpu.fix::<F>(a, (F::BITS, op.is_signed()), op.imm as u8, Rounding::TowardZero));
}
