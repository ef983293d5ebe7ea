//! SIMD arithmetic on integers. A row covers the vector form and the scalar one, and where its name has `[su]` both
//! values of the U bit.

use timing::a55::Path;

use super::lanes::Width::{Long, Narrow, Same, Wide};
use super::lanes::*;
use crate::aarch64::row::{Draft, require};
use crate::aarch64::{Handler, Op, Pe, estimate};

/// One lane of an operation, with room to spare.
struct Lane {
    a: i128,
    b: i128,
    /// The destination's.
    d: i128,
    /// Of the result.
    bits: u32,
    is_signed: bool,
    saturated: bool,
}

impl Lane {
    #[inline(always)]
    fn clamp_to(&mut self, value: i128, is_signed: bool) -> i128 {
        let least = if is_signed { -(1 << (self.bits - 1)) } else { 0 };
        let clamped = value.clamp(least, least + ones(self.bits) as i128);
        self.saturated |= clamped != value;
        clamped
    }

    #[inline(always)]
    fn clamp(&mut self, value: i128) -> i128 {
        self.clamp_to(value, self.is_signed)
    }

    /// `a`, shifted left by the low byte of `b`, which may be negative.
    #[inline(always)]
    fn shifted(&self, rounds: bool) -> i128 {
        match self.b as i8 {
            by @ ..0 => (self.a + (i128::from(rounds) << (-1 - by).min(99))) >> by.unsigned_abs().min(100),
            by if by as u32 >= self.bits => self.a.signum() << self.bits,
            by => self.a << by,
        }
    }

    /// Twice the product, saturated.
    #[inline(always)]
    fn doubled(&mut self) -> i128 {
        self.clamp(2 * self.a * self.b)
    }

    /// The upper half of `value`, saturated.
    #[inline(always)]
    fn high(&mut self, value: i128, rounds: bool) -> i128 {
        self.clamp((value + (i128::from(rounds) << (self.bits - 1))) >> self.bits)
    }
}

#[inline(always)]
fn extend(value: u64, bits: u32, is_signed: bool) -> i128 {
    if is_signed { ((value << (64 - bits)) as i64 >> (64 - bits)).into() } else { value.into() }
}

/// Works out Vd from two vectors, lane by lane.
#[inline(always)]
fn map(pe: &mut Pe, op: &Op, width: Width, (n, m): (u128, u128), is_signed: bool, work: impl Fn(&mut Lane) -> i128) {
    let (narrow, wide, half) = (op.bits(), 2 * op.bits(), 64 * u32::from(op.mask));
    let ((n, a_bits), (m, b_bits), bits) = match width {
        Same => ((n, narrow), (m, narrow), narrow),
        Long => ((n >> half, narrow), (m >> half, narrow), wide),
        Wide => ((n, wide), (m >> half, narrow), wide),
        Narrow => ((n, wide), (m, wide), narrow),
    };
    let (old, mut saturated) = (pe.vector(op.rd), false);
    let result = collect(op.lanes(), bits, |index| {
        let of = |vector, bits| extend(lane(vector, index, bits), bits, is_signed);
        let mut x = Lane { a: of(n, a_bits), b: of(m, b_bits), d: of(old, bits), bits, is_signed, saturated };
        let result = work(&mut x) as u64;
        saturated = x.saturated;
        result
    });
    pe.isa.fpu.saturated |= saturated;
    if width == Narrow { pe.set_narrow(op, result) } else { pe.set_vector(op.rd, result) }
}

/// `$signs` is `S`, `U`, or `Either` for what the U bit says. `$source` gives the two vectors.
macro_rules! lanes {
    ($width:ident $signs:ident $source:ident |$x:ident| $value:expr) => {
        &[with_float!(|pe, op| map(pe, op, $width, $source(pe, op), lanes!(@ $signs op), |$x| $value))]
    };
    ($width:ident $signs:ident |$x:ident| $value:expr) => { lanes!($width $signs registers |$x| $value) };
    (@ S $op:ident) => { true };
    (@ U $op:ident) => { false };
    (@ Either $op:ident) => { $op.is_signed() };
}

/// The same for the commonest operations, in the host's own types: a variant for each size.
macro_rules! quick {
    ($signs:ident |$a:ident, $b:ident| $value:expr) => { quick!($signs registers |$a, $b| $value) };
    (U $($rest:tt)*) => { &[quick!(@ u8 $($rest)*), quick!(@ u16 $($rest)*), quick!(@ u32 $($rest)*), quick!(@ u64 $($rest)*)] };
    (S $($rest:tt)*) => { &[quick!(@ i8 $($rest)*), quick!(@ i16 $($rest)*), quick!(@ i32 $($rest)*), quick!(@ i64 $($rest)*)] };
    (@ $type:ident $source:ident |$a:ident, $b:ident| $value:expr) => {
        with_float!(|pe, op| {
            type Lanes = [$type; 128 / $type::BITS as usize];
            let (n, m) = $source(pe, op);
            let (n, m): (Lanes, Lanes) = (bytemuck::cast(n), bytemuck::cast(m));
            let result: Lanes = std::array::from_fn(|index| {
                let ($a, $b) = (n[index], m[index]);
                $value
            });
            pe.set_vector(op.rd, bytemuck::cast::<_, u128>(result) & op.used())
        })
    };
}

/// All ones where a comparison holds.
macro_rules! compare {
    ($signs:ident $source:ident $comparison:tt) => { quick!($signs $source |a, b| if a $comparison b { !0 } else { 0 }) };
}

/// On whole vectors.
macro_rules! bitwise {
    (|$n:ident, $m:pat_param, $d:pat_param| $value:expr) => {
        &[with_float!(|pe, op| {
            let ($n, $m, $d) = (pe.vector(op.rn), pe.vector(op.rm), pe.vector(op.rd));
            pe.set_vector(op.rd, $value & op.used())
        })]
    };
}

/// Vd from all lanes of Vn, with this many times their size.
macro_rules! across {
    ($factor:literal $signs:ident $combine:expr) => {
        &[with_float!(|pe, op| {
            let values = (0..op.lanes()).map(|index| extend(lane(pe.vector(op.rn), index, op.bits()), op.bits(), lanes!(@ $signs op)));
            pe.set_vector(op.rd, values.reduce($combine).unwrap_or(0) as u128 & ones($factor * op.bits()))
        })]
    };
}

#[inline(always)]
fn registers(pe: &Pe, op: &Op) -> (u128, u128) {
    pe.operands(op, op.bits())
}

#[inline(always)]
fn neighbours(pe: &Pe, op: &Op) -> (u128, u128) {
    pe.pairs(op, op.bits())
}

/// Vn and zero.
#[inline(always)]
fn alone(pe: &Pe, op: &Op) -> (u128, u128) {
    (pe.vector(op.rn), 0)
}

/// Vn, and a shift in each byte.
#[inline(always)]
fn immediate(pe: &Pe, op: &Op) -> (u128, u128) {
    (pe.vector(op.rn), broadcast(op.imm as u64, 8))
}

fn add_pairs(pe: &mut Pe, op: &Op, accumulates: bool) {
    let (vector, old, bits) = (pe.vector(op.rn), if accumulates { pe.vector(op.rd) } else { 0 }, op.bits());
    let of = |index| extend(lane(vector, index, bits), bits, op.is_signed()) as u64;
    let sum = |index| of(2 * index).wrapping_add(of(2 * index + 1)).wrapping_add(lane(old, index, 2 * bits));
    pe.set_vector(op.rd, collect(op.lanes() / 2, 2 * bits, sum));
}

fn dot_product(pe: &mut Pe, op: &Op) {
    let ((n, m), old) = (pe.operands(op, 32), pe.vector(op.rd));
    let product = |index| {
        [n, m]
            .map(|vector| extend(lane(vector, index, 8), 8, op.is_signed()) as u64)
            .into_iter()
            .fold(1, u64::wrapping_mul)
    };
    let sum = |index| (4 * index..4 * index + 4).map(product).fold(lane(old, index, 32), u64::wrapping_add);
    pe.set_vector(op.rd, collect(op.lanes(), 32, sum));
}

/// Without carries.
fn polynomial(a: u64, b: u64) -> u128 {
    (0..64 - b.leading_zeros()).filter(|bit| b >> bit & 1 != 0).fold(0, |sum, bit| sum ^ u128::from(a) << bit)
}

fn polynomial_long(pe: &mut Pe, op: &Op) {
    let [n, m] = [op.rn, op.rm].map(|register| pe.vector(register) >> (64 * op.mask));
    let product = |index| polynomial(lane(n, index, op.bits()), lane(m, index, op.bits()));
    pe.set_vector(op.rd, if op.bits() == 64 { product(0) } else { collect(8, 16, |index| product(index) as u64) });
}

fn two(draft: &mut Draft, width: Width, vector: u32, scalar: u32) -> Option<()> {
    draft.variant = draft.field(23, 22) as usize;
    draft.arrange(width, draft.field(23, 22), vector, scalar)
}

fn three(draft: &mut Draft, width: Width, vector: u32, scalar: u32) -> Option<()> {
    two(draft, width, vector, scalar)?;
    draft.second(draft.field(23, 22))
}

/// The size field is part of the opcode.
fn bytes(draft: &mut Draft, has_second: bool) -> Option<()> {
    draft.arrange(Same, 0, B, NONE)?;
    if has_second { draft.second(0) } else { Some(()) }
}

/// `orr`, which is slower as a move.
fn or(draft: &mut Draft) -> Option<()> {
    draft.cost.latency += u8::from(draft.field(9, 5) == draft.field(20, 16));
    bytes(draft, true)
}

fn all_lanes(draft: &mut Draft) -> Option<()> {
    two(draft, Same, BHS, D)?;
    draft.op.extra = if draft.is_scalar() { 2 } else { draft.op.extra };
    require(draft.is_scalar() || draft.op.extra >= 4)
}

/// `imm` is the shift, to the left.
fn left(draft: &mut Draft, width: Width, vector: u32, scalar: u32) -> Option<()> {
    let size;
    (size, draft.op.imm) = draft.shift()?;
    draft.variant = size as usize;
    draft.arrange(width, size, vector, scalar)
}

fn right(draft: &mut Draft, width: Width, vector: u32, scalar: u32) -> Option<()> {
    left(draft, width, vector, scalar).map(|()| draft.op.imm -= i64::from(draft.op.amount))
}

const MULTIPLY: &[Handler] = quick!(U | a, b | a.wrapping_mul(b));
const MULTIPLY_ADD: &[Handler] = lanes!(Same U |x| x.d + x.a * x.b);
const MULTIPLY_SUBTRACT: &[Handler] = lanes!(Same U |x| x.d - x.a * x.b);
const LONG: &[Handler] = lanes!(Long Either |x| x.a * x.b);
const LONG_ADD: &[Handler] = lanes!(Long Either |x| x.d + x.a * x.b);
const LONG_SUBTRACT: &[Handler] = lanes!(Long Either |x| x.d - x.a * x.b);
const DOUBLED: &[Handler] = lanes!(Long S |x| x.doubled());
const DOUBLED_ADD: &[Handler] = lanes!(Long S |x| { let sum = x.d + x.doubled(); x.clamp(sum) });
const DOUBLED_SUBTRACT: &[Handler] = lanes!(Long S |x| { let sum = x.d - x.doubled(); x.clamp(sum) });
const HIGH: &[Handler] = lanes!(Same S |x| x.high(2 * x.a * x.b, false));
const ROUNDED_HIGH: &[Handler] = lanes!(Same S |x| x.high(2 * x.a * x.b, true));
const HIGH_ADD: &[Handler] = lanes!(Same S |x| x.high((x.d << x.bits) + 2 * x.a * x.b, true));
const HIGH_SUBTRACT: &[Handler] = lanes!(Same S |x| x.high((x.d << x.bits) - 2 * x.a * x.b, true));
const DOT: &[Handler] = &[with_float!(|pe, op| dot_product(pe, op))];

#[rustfmt::skip]
rows! {
    "[su]hadd"   "0. . 01110 .. 1 ..... 00000 1 ..... ....." three(Same, BHS, NONE), neon(2) => lanes!(Same Either |x| (x.a + x.b) >> 1);
    "[su]qadd"   "0. . .1110 .. 1 ..... 00001 1 ..... ....." three(Same, ALL, ALL), neon(3) => lanes!(Same Either |x| x.clamp(x.a + x.b));
    "[su]rhadd"  "0. . 01110 .. 1 ..... 00010 1 ..... ....." three(Same, BHS, NONE), neon(2) => lanes!(Same Either |x| (x.a + x.b + 1) >> 1);
    "and"        "0. 0 01110 00 1 ..... 00011 1 ..... ....." bytes(true), neon(1) => bitwise!(|n, m, _| n & m);
    "bic"        "0. 0 01110 01 1 ..... 00011 1 ..... ....." bytes(true), neon(1) => bitwise!(|n, m, _| n & !m);
    "orr"        "0. 0 01110 10 1 ..... 00011 1 ..... ....." or(), neon(1) => bitwise!(|n, m, _| n | m);
    "orn"        "0. 0 01110 11 1 ..... 00011 1 ..... ....." bytes(true), neon(1) => bitwise!(|n, m, _| n | !m);
    "eor"        "0. 1 01110 00 1 ..... 00011 1 ..... ....." bytes(true), neon(1) => bitwise!(|n, m, _| n ^ m);
    "bsl"        "0. 1 01110 01 1 ..... 00011 1 ..... ....." bytes(true), neon(2).merging() => bitwise!(|n, m, d| n & d | m & !d);
    "bit"        "0. 1 01110 10 1 ..... 00011 1 ..... ....." bytes(true), neon(2).merging() => bitwise!(|n, m, d| n & m | d & !m);
    "bif"        "0. 1 01110 11 1 ..... 00011 1 ..... ....." bytes(true), neon(2).merging() => bitwise!(|n, m, d| d & m | n & !m);
    "[su]hsub"   "0. . 01110 .. 1 ..... 00100 1 ..... ....." three(Same, BHS, NONE), neon(2) => lanes!(Same Either |x| (x.a - x.b) >> 1);
    "[su]qsub"   "0. . .1110 .. 1 ..... 00101 1 ..... ....." three(Same, ALL, ALL), neon(3) => lanes!(Same Either |x| x.clamp(x.a - x.b));
    "cmgt"       "0. 0 .1110 .. 1 ..... 00110 1 ..... ....." three(Same, ALL, D), neon(2) => compare!(S registers >);
    "cmhi"       "0. 1 .1110 .. 1 ..... 00110 1 ..... ....." three(Same, ALL, D), neon(2) => compare!(U registers >);
    "cmge"       "0. 0 .1110 .. 1 ..... 00111 1 ..... ....." three(Same, ALL, D), neon(2) => compare!(S registers >=);
    "cmhs"       "0. 1 .1110 .. 1 ..... 00111 1 ..... ....." three(Same, ALL, D), neon(2) => compare!(U registers >=);
    "[su]shl"    "0. . .1110 .. 1 ..... 01000 1 ..... ....." three(Same, ALL, D), neon(2) => lanes!(Same Either |x| x.shifted(false));
    "[su]qshl"   "0. . .1110 .. 1 ..... 01001 1 ..... ....." three(Same, ALL, ALL), neon(4) => lanes!(Same Either |x| x.clamp(x.shifted(false)));
    "[su]rshl"   "0. . .1110 .. 1 ..... 01010 1 ..... ....." three(Same, ALL, D), neon(3) => lanes!(Same Either |x| x.shifted(true));
    "[su]qrshl"  "0. . .1110 .. 1 ..... 01011 1 ..... ....." three(Same, ALL, ALL), neon(4) => lanes!(Same Either |x| x.clamp(x.shifted(true)));
    "smax"       "0. 0 01110 .. 1 ..... 01100 1 ..... ....." three(Same, BHS, NONE), neon(2) => quick!(S |a, b| a.max(b));
    "umax"       "0. 1 01110 .. 1 ..... 01100 1 ..... ....." three(Same, BHS, NONE), neon(2) => quick!(U |a, b| a.max(b));
    "smin"       "0. 0 01110 .. 1 ..... 01101 1 ..... ....." three(Same, BHS, NONE), neon(2) => quick!(S |a, b| a.min(b));
    "umin"       "0. 1 01110 .. 1 ..... 01101 1 ..... ....." three(Same, BHS, NONE), neon(2) => quick!(U |a, b| a.min(b));
    "[su]abd"    "0. . 01110 .. 1 ..... 01110 1 ..... ....." three(Same, BHS, NONE), neon(3) => lanes!(Same Either |x| (x.a - x.b).abs());
    "[su]aba"    "0. . 01110 .. 1 ..... 01111 1 ..... ....." three(Same, BHS, NONE), twice(4).merging() => lanes!(Same Either |x| x.d + (x.a - x.b).abs());
    "add"        "0. 0 .1110 .. 1 ..... 10000 1 ..... ....." three(Same, ALL, D), neon(2) => quick!(U |a, b| a.wrapping_add(b));
    "sub"        "0. 1 .1110 .. 1 ..... 10000 1 ..... ....." three(Same, ALL, D), neon(2) => quick!(U |a, b| a.wrapping_sub(b));
    "cmtst"      "0. 0 .1110 .. 1 ..... 10001 1 ..... ....." three(Same, ALL, D), neon(3) => quick!(U |a, b| if a & b != 0 { !0 } else { 0 });
    "cmeq"       "0. 1 .1110 .. 1 ..... 10001 1 ..... ....." three(Same, ALL, D), neon(2) => compare!(U registers ==);
    "mla"        "0. 0 01110 .. 1 ..... 10010 1 ..... ....." three(Same, BHS, NONE), neon(4).chaining(Path::VectorProduct) => MULTIPLY_ADD;
    "mls"        "0. 1 01110 .. 1 ..... 10010 1 ..... ....." three(Same, BHS, NONE), neon(4).chaining(Path::VectorProduct) => MULTIPLY_SUBTRACT;
    "mul"        "0. 0 01110 .. 1 ..... 10011 1 ..... ....." three(Same, BHS, NONE), neon(4) => MULTIPLY;
    "pmul"       "0. 1 01110 .. 1 ..... 10011 1 ..... ....." three(Same, B, NONE), neon(3) => lanes!(Same U |x| polynomial(x.a as u64, x.b as u64) as i128);
    "[su]maxp"   "0. . 01110 .. 1 ..... 10100 1 ..... ....." three(Same, BHS, NONE), neon(2) => lanes!(Same Either neighbours |x| x.a.max(x.b));
    "[su]minp"   "0. . 01110 .. 1 ..... 10101 1 ..... ....." three(Same, BHS, NONE), neon(2) => lanes!(Same Either neighbours |x| x.a.min(x.b));
    "sqdmulh"    "0. 0 .1110 .. 1 ..... 10110 1 ..... ....." three(Same, HS, HS), neon(4) => HIGH;
    "sqrdmulh"   "0. 1 .1110 .. 1 ..... 10110 1 ..... ....." three(Same, HS, HS), neon(4) => ROUNDED_HIGH;
    "addp"       "0. 0 01110 .. 1 ..... 10111 1 ..... ....." three(Same, ALL, NONE), neon(3) => quick!(U neighbours |a, b| a.wrapping_add(b));
    "sqrdmlah"   "0. 1 .1110 .. 0 ..... 10000 1 ..... ....." three(Same, HS, HS), whole(4).merging() => HIGH_ADD;
    "sqrdmlsh"   "0. 1 .1110 .. 0 ..... 10001 1 ..... ....." three(Same, HS, HS), whole(4).merging() => HIGH_SUBTRACT;
    "[su]dot"    "0. . 01110 .. 0 ..... 10010 1 ..... ....." three(Same, S, NONE), neon(4).chaining(Path::DotProduct) => DOT;

    "[su]addl"   "0. . 01110 .. 1 ..... 0000 00 ..... ....." three(Long, BHS, NONE), whole(3) => lanes!(Long Either |x| x.a + x.b);
    "[su]addw"   "0. . 01110 .. 1 ..... 0001 00 ..... ....." three(Wide, BHS, NONE), whole(3) => lanes!(Wide Either |x| x.a + x.b);
    "[su]subl"   "0. . 01110 .. 1 ..... 0010 00 ..... ....." three(Long, BHS, NONE), whole(3) => lanes!(Long Either |x| x.a - x.b);
    "[su]subw"   "0. . 01110 .. 1 ..... 0011 00 ..... ....." three(Wide, BHS, NONE), whole(3) => lanes!(Wide Either |x| x.a - x.b);
    "addhn"      "0. 0 01110 .. 1 ..... 0100 00 ..... ....." three(Narrow, BHS, NONE), whole(3) => lanes!(Narrow U |x| (x.a + x.b) >> x.bits);
    "raddhn"     "0. 1 01110 .. 1 ..... 0100 00 ..... ....." three(Narrow, BHS, NONE), twice(4) => lanes!(Narrow U |x| (x.a + x.b + (1 << (x.bits - 1))) >> x.bits);
    "[su]abal"   "0. . 01110 .. 1 ..... 0101 00 ..... ....." three(Long, BHS, NONE), twice(4).merging() => lanes!(Long Either |x| x.d + (x.a - x.b).abs());
    "subhn"      "0. 0 01110 .. 1 ..... 0110 00 ..... ....." three(Narrow, BHS, NONE), whole(3) => lanes!(Narrow U |x| (x.a - x.b) >> x.bits);
    "rsubhn"     "0. 1 01110 .. 1 ..... 0110 00 ..... ....." three(Narrow, BHS, NONE), twice(4) => lanes!(Narrow U |x| (x.a - x.b + (1 << (x.bits - 1))) >> x.bits);
    "[su]abdl"   "0. . 01110 .. 1 ..... 0111 00 ..... ....." three(Long, BHS, NONE), whole(3) => lanes!(Long Either |x| (x.a - x.b).abs());
    "[su]mlal"   "0. . 01110 .. 1 ..... 1000 00 ..... ....." three(Long, BHS, NONE), whole(4).chaining(Path::VectorProduct) => LONG_ADD;
    "sqdmlal"    "0. 0 .1110 .. 1 ..... 1001 00 ..... ....." three(Long, HS, HS), whole(4).merging() => DOUBLED_ADD;
    "[su]mlsl"   "0. . 01110 .. 1 ..... 1010 00 ..... ....." three(Long, BHS, NONE), whole(4).chaining(Path::VectorProduct) => LONG_SUBTRACT;
    "sqdmlsl"    "0. 0 .1110 .. 1 ..... 1011 00 ..... ....." three(Long, HS, HS), whole(4).merging() => DOUBLED_SUBTRACT;
    "[su]mull"   "0. . 01110 .. 1 ..... 1100 00 ..... ....." three(Long, BHS, NONE), whole(4) => LONG;
    "sqdmull"    "0. 0 .1110 .. 1 ..... 1101 00 ..... ....." three(Long, HS, HS), whole(4) => DOUBLED;
    "pmull"      "0. 0 01110 00 1 ..... 1110 00 ..... ....." three(Long, B, NONE), whole(3) => &[with_float!(|pe, op| polynomial_long(pe, op))];
    "pmull 1q"   "0. 0 01110 11 1 ..... 1110 00 ..... ....." three(Long, D, NONE), whole(2) => &[with_float!(|pe, op| polynomial_long(pe, op))];

    "mla []"      "0. 1 01111 .. . ..... 0000 . 0 ..... ....." three(Same, HS, NONE), whole(4).chaining(Path::VectorProduct) => MULTIPLY_ADD;
    "[su]mlal []" "0. . 01111 .. . ..... 0010 . 0 ..... ....." three(Long, HS, NONE), whole(4).chaining(Path::VectorProduct) => LONG_ADD;
    "sqdmlal []"  "0. 0 .1111 .. . ..... 0011 . 0 ..... ....." three(Long, HS, HS), whole(4).merging() => DOUBLED_ADD;
    "mls []"      "0. 1 01111 .. . ..... 0100 . 0 ..... ....." three(Same, HS, NONE), whole(4).chaining(Path::VectorProduct) => MULTIPLY_SUBTRACT;
    "[su]mlsl []" "0. . 01111 .. . ..... 0110 . 0 ..... ....." three(Long, HS, NONE), whole(4).chaining(Path::VectorProduct) => LONG_SUBTRACT;
    "sqdmlsl []"  "0. 0 .1111 .. . ..... 0111 . 0 ..... ....." three(Long, HS, HS), whole(4).merging() => DOUBLED_SUBTRACT;
    "mul []"      "0. 0 01111 .. . ..... 1000 . 0 ..... ....." three(Same, HS, NONE), whole(4) => MULTIPLY;
    "[su]mull []" "0. . 01111 .. . ..... 1010 . 0 ..... ....." three(Long, HS, NONE), whole(4) => LONG;
    "sqdmull []"  "0. 0 .1111 .. . ..... 1011 . 0 ..... ....." three(Long, HS, HS), whole(4) => DOUBLED;
    "sqdmulh []"  "0. 0 .1111 .. . ..... 1100 . 0 ..... ....." three(Same, HS, HS), whole(4) => HIGH;
    "sqrdmulh []" "0. 0 .1111 .. . ..... 1101 . 0 ..... ....." three(Same, HS, HS), whole(4) => ROUNDED_HIGH;
    "sqrdmlah []" "0. 1 .1111 .. . ..... 1101 . 0 ..... ....." three(Same, HS, HS), whole(4).merging() => HIGH_ADD;
    "[su]dot []"  "0. . 01111 .. . ..... 1110 . 0 ..... ....." three(Same, S, NONE), whole(4).chaining(Path::DotProduct) => DOT;
    "sqrdmlsh []" "0. 1 .1111 .. . ..... 1111 . 0 ..... ....." three(Same, HS, HS), whole(4).merging() => HIGH_SUBTRACT;

    "[su]addlp"  "0. . 01110 .. 10000 00010 10 ..... ....." two(Same, BHS, NONE), neon(3) => &[with_float!(|pe, op| add_pairs(pe, op, false))];
    "suqadd"     "0. 0 .1110 .. 10000 00011 10 ..... ....." two(Same, ALL, ALL), neon(3).merging() => lanes!(Same S |x| x.clamp(x.d + (x.a & ones(x.bits) as i128)));
    "usqadd"     "0. 1 .1110 .. 10000 00011 10 ..... ....." two(Same, ALL, ALL), neon(3).merging() => lanes!(Same U |x| x.clamp(x.d + extend(x.a as u64, x.bits, true)));
    "cls"        "0. 0 01110 .. 10000 00100 10 ..... ....." two(Same, BHS, NONE), neon(3) => lanes!(Same S |x| ((x.a ^ x.a >> 127).leading_zeros() + x.bits - 129).into());
    "clz"        "0. 1 01110 .. 10000 00100 10 ..... ....." two(Same, BHS, NONE), neon(2) => lanes!(Same U |x| (x.a.leading_zeros() + x.bits - 128).into());
    "cnt"        "0. 0 01110 00 10000 00101 10 ..... ....." bytes(false), neon(2) => lanes!(Same U |x| x.a.count_ones().into());
    "not"        "0. 1 01110 00 10000 00101 10 ..... ....." bytes(false), neon(1) => bitwise!(|n, _, _| !n);
    "rbit"       "0. 1 01110 01 10000 00101 10 ..... ....." bytes(false), neon(2) => bitwise!(|n, _, _| n.reverse_bits().swap_bytes());
    "[su]adalp"  "0. . 01110 .. 10000 00110 10 ..... ....." two(Same, BHS, NONE), twice(4).merging() => &[with_float!(|pe, op| add_pairs(pe, op, true))];
    "sqabs"      "0. 0 .1110 .. 10000 00111 10 ..... ....." two(Same, ALL, ALL), neon(4) => lanes!(Same S |x| x.clamp(x.a.abs()));
    "sqneg"      "0. 1 .1110 .. 10000 00111 10 ..... ....." two(Same, ALL, ALL), neon(3) => lanes!(Same S |x| x.clamp(-x.a));
    "cmgt #0"    "0. 0 .1110 .. 10000 01000 10 ..... ....." two(Same, ALL, D), neon(2) => compare!(S alone >);
    "cmge #0"    "0. 1 .1110 .. 10000 01000 10 ..... ....." two(Same, ALL, D), neon(2) => compare!(S alone >=);
    "cmeq #0"    "0. 0 .1110 .. 10000 01001 10 ..... ....." two(Same, ALL, D), neon(2) => compare!(S alone ==);
    "cmle #0"    "0. 1 .1110 .. 10000 01001 10 ..... ....." two(Same, ALL, D), neon(2) => compare!(S alone <=);
    "cmlt #0"    "0. 0 .1110 .. 10000 01010 10 ..... ....." two(Same, ALL, D), neon(2) => compare!(S alone <);
    "abs"        "0. 0 .1110 .. 10000 01011 10 ..... ....." two(Same, ALL, D), neon(3) => lanes!(Same S |x| x.a.abs());
    "neg"        "0. 1 .1110 .. 10000 01011 10 ..... ....." two(Same, ALL, D), neon(2) => lanes!(Same S |x| -x.a);
    "xtn"        "0. 0 01110 .. 10000 10010 10 ..... ....." two(Narrow, BHS, NONE), either(2) => lanes!(Narrow U |x| x.a);
    "sqxtun"     "0. 1 .1110 .. 10000 10010 10 ..... ....." two(Narrow, BHS, BHS), either(4) => lanes!(Narrow S |x| x.clamp_to(x.a, false));
    "shll"       "0. 1 01110 .. 10000 10011 10 ..... ....." two(Long, BHS, NONE), whole(2) => lanes!(Long U |x| x.a << (x.bits / 2));
    "[su]qxtn"   "0. . .1110 .. 10000 10100 10 ..... ....." two(Narrow, BHS, BHS), either(4) => lanes!(Narrow Either |x| x.clamp(x.a));
    "urecpe"     "0. 0 01110 10 10000 11100 10 ..... ....." two(Same, S, NONE), neon(4) => lanes!(Same U |x| estimate::unsigned(x.a as u64, false).into());
    "ursqrte"    "0. 1 01110 10 10000 11100 10 ..... ....." two(Same, S, NONE), neon(4) => lanes!(Same U |x| estimate::unsigned(x.a as u64, true).into());

    "[su]addlv"  "0. . 01110 .. 11000 00011 10 ..... ....." all_lanes(), whole(3) => across!(2 Either i128::wrapping_add);
    "[su]maxv"   "0. . 01110 .. 11000 01010 10 ..... ....." all_lanes(), whole(4) => across!(1 Either i128::max);
    "[su]minv"   "0. . 01110 .. 11000 11010 10 ..... ....." all_lanes(), whole(4) => across!(1 Either i128::min);
    "addv, addp" "0. 0 .1110 .. 11000 11011 10 ..... ....." all_lanes(), whole(3) => across!(1 U i128::wrapping_add);

    "sshr"       "0. 0 .11110 ....... 00000 1 ..... ....." right(Same, ALL, D), either(2) => quick!(S immediate |a, b| a.unbounded_shr((b as i8).unsigned_abs().into()));
    "ushr"       "0. 1 .11110 ....... 00000 1 ..... ....." right(Same, ALL, D), either(2) => quick!(U immediate |a, b| a.unbounded_shr((b as i8).unsigned_abs().into()));
    "[su]sra"    "0. . .11110 ....... 00010 1 ..... ....." right(Same, ALL, D), neon(3).merging() => lanes!(Same Either immediate |x| x.d + x.shifted(false));
    "[su]rshr"   "0. . .11110 ....... 00100 1 ..... ....." right(Same, ALL, D), neon(3) => lanes!(Same Either immediate |x| x.shifted(true));
    "[su]rsra"   "0. . .11110 ....... 00110 1 ..... ....." right(Same, ALL, D), twice(4).merging() => lanes!(Same Either immediate |x| x.d + x.shifted(true));
    "sri"        "0. 1 .11110 ....... 01000 1 ..... ....." right(Same, ALL, D), neon(2).merging() => lanes!(Same U immediate |x| x.d & !(ones(x.bits) >> -(x.b as i8)) as i128 | x.shifted(false));
    "shl"        "0. 0 .11110 ....... 01010 1 ..... ....." left(Same, ALL, D), either(2) => quick!(U immediate |a, b| a.wrapping_shl((b as i8).unsigned_abs().into()));
    "sli"        "0. 1 .11110 ....... 01010 1 ..... ....." left(Same, ALL, D), neon(2).merging() => lanes!(Same U immediate |x| x.d & !(-1 << (x.b as i8)) | x.shifted(false));
    "sqshlu"     "0. 1 .11110 ....... 01100 1 ..... ....." left(Same, ALL, ALL), neon(4) => lanes!(Same S immediate |x| x.clamp_to(x.shifted(false), false));
    "[su]qshl #" "0. . .11110 ....... 01110 1 ..... ....." left(Same, ALL, ALL), neon(4) => lanes!(Same Either immediate |x| x.clamp(x.shifted(false)));
    "shrn"       "0. 0 011110 ....... 10000 1 ..... ....." right(Narrow, BHS, NONE), either(2) => lanes!(Narrow U immediate |x| x.shifted(false));
    "sqshrun"    "0. 1 .11110 ....... 10000 1 ..... ....." right(Narrow, BHS, BHS), neon(4) => lanes!(Narrow S immediate |x| x.clamp_to(x.shifted(false), false));
    "rshrn"      "0. 0 011110 ....... 10001 1 ..... ....." right(Narrow, BHS, NONE), neon(3) => lanes!(Narrow U immediate |x| x.shifted(true));
    "sqrshrun"   "0. 1 .11110 ....... 10001 1 ..... ....." right(Narrow, BHS, BHS), neon(4) => lanes!(Narrow S immediate |x| x.clamp_to(x.shifted(true), false));
    "[su]qshrn"  "0. . .11110 ....... 10010 1 ..... ....." right(Narrow, BHS, BHS), neon(3) => lanes!(Narrow Either immediate |x| x.clamp(x.shifted(false)));
    "[su]qrshrn" "0. . .11110 ....... 10011 1 ..... ....." right(Narrow, BHS, BHS), neon(4) => lanes!(Narrow Either immediate |x| x.clamp(x.shifted(true)));
    "[su]shll"   "0. . 011110 ....... 10100 1 ..... ....." left(Long, BHS, NONE), whole(2) => lanes!(Long Either immediate |x| x.shifted(false));
}
