//! Data processing on general registers. A row's variants are its 32-bit form and then its 64-bit one.

use timing::a55::{Arithmetic, FLAGS, Kind, Path, Slots, Unit};

use crate::aarch64::pe::{SP, ZERO};
use crate::aarch64::row::{Cost, Draft, EARLY, LATE, RA, RD, RM, RN, require};
use crate::aarch64::{Handler, Op, Pe};

/// It may run a stage early.
const SIMPLE: Cost = ALU.of(Kind::Simple);
const ALU: Cost = Cost::new(Unit::Alu, 2, 0, Slots::Both);
const SHIFT: Cost = Cost::new(Unit::Shifter, 1, 1, Slots::Both);
const MULTIPLY: Cost = Cost::new(Unit::Multiplier, 3, 1, Slots::Both).chaining(Path::Product);
const MULTIPLY_HIGH: Cost = Cost::new(Unit::Multiplier, 6, 3, Slots::Both);
const fn divide(arithmetic: Arithmetic) -> Cost {
    Cost::new(Unit::Divider, 3, 3, Slots::First).of(Kind::Variable(arithmetic))
}

/// Where a second operand comes from. Each has a pair of variants.
const IMMEDIATE: usize = 0;
const REGISTER: usize = 1;
/// `lsl`, `lsr`, `asr` and `ror`.
const SHIFTED: usize = 2;
const EXTENDED: usize = 6;

/// A handler for each width, in which `U` and `S` are its types.
macro_rules! sized {
    (|$pe:ident, $op:ident| $value:expr) => {
        &[sized!(u32, i32, |$pe, $op| $value), sized!(u64, i64, |$pe, $op| $value)]
    };
    ($unsigned:ty, $signed:ty, |$pe:ident, $op:ident| $value:expr) => {{
        type U = $unsigned;
        type S = $signed;
        const _: S = 0;
        then_next!(|$pe, $op| {
            let value: U = $value;
            $pe.set_x($op.rd, value as u64)
        })
    }};
}

/// Xd from Xn.
macro_rules! unary {
    (|$a:ident| $value:expr) => {
        sized!(|pe, op| {
            let $a = pe.x(op.rn) as U;
            $value
        })
    };
}

/// Xd from Xn and Xm.
macro_rules! binary {
    (|$pe:ident, $op:ident, $a:ident, $b:ident| $value:expr) => {
        sized!(|$pe, $op| {
            let ($a, $b) = ($pe.x($op.rn) as U, $pe.x($op.rm) as U);
            $value
        })
    };
}

/// Xd from Xn and each kind of second operand.
macro_rules! flexible {
    (|$pe:ident, $a:ident, $b:ident| $value:expr) => { flexible!([0 1 2 3 4 5 6] |$pe, $a, $b| $value) };
    ([$($kind:literal)*] |$pe:ident, $a:ident, $b:ident| $value:expr) => {
        &[$(flexible!($kind u32, i32, |$pe, $a, $b| $value), flexible!($kind u64, i64, |$pe, $a, $b| $value)),*]
    };
    ($kind:literal $unsigned:ty, $signed:ty, |$pe:ident, $a:ident, $b:ident| $value:expr) => {
        sized!($unsigned, $signed, |$pe, op| {
            let ($a, m, by) = ($pe.x(op.rn) as U, $pe.x(op.rm) as U, u32::from(op.amount));
            let $b = match $kind {
                IMMEDIATE => op.imm as U,
                REGISTER => m,
                SHIFTED => m.wrapping_shl(by),
                3 => m.wrapping_shr(by),
                4 => (m as S).wrapping_shr(by) as U,
                5 => m.rotate_right(by),
                _ => $pe.extended(op) as U,
            };
            $value
        })
    };
}

/// `a + b + carry`, which sets the flags.
macro_rules! add_with_carry {
    ($pe:ident, $a:expr, $b:expr, $carry:expr) => {{
        let (a, b): (U, U) = ($a, $b);
        let (sum, carry) = a.carrying_add(b, $carry);
        $pe.isa.flags = flags((sum as S) < 0, sum == 0, carry, (((sum ^ a) & (sum ^ b)) as S) < 0);
        sum
    }};
}

macro_rules! subtract {
    ($pe:ident, $a:ident, $b:ident) => {{
        let (difference, overflow) = ($a as S).overflowing_sub($b as S);
        $pe.isa.flags = flags(difference < 0, $a == $b, $a >= $b, overflow);
        difference as U
    }};
}

macro_rules! test {
    ($pe:ident, $value:expr) => {{
        let value = $value;
        $pe.isa.flags = flags((value as S) < 0, value == 0, false, false);
        value
    }};
}

#[inline(always)]
fn flags(negative: bool, zero: bool, carry: bool, overflow: bool) -> u8 {
    u8::from(negative) << 3 | u8::from(zero) << 2 | u8::from(carry) << 1 | u8::from(overflow)
}

impl Pe {
    /// Xm, extended as [`extension`] has noted.
    #[inline(always)]
    pub(super) fn extended(&self, op: &Op) -> u64 {
        let unused = u32::from(op.extra);
        (((self.x(op.rm).wrapping_shl(unused) as i64).wrapping_shr(unused) & op.imm) as u64)
            .wrapping_shl(op.amount.into())
    }

    #[inline(always)]
    fn carry(&self) -> bool {
        self.isa.flags & 2 != 0
    }
}

/// Notes the extension in bits 15 to 13, and a shift behind it.
pub(super) fn extension(draft: &mut Draft, shift: u32) {
    let unused = 64 - (8 << draft.field(14, 13));
    draft.op.imm = if draft.bit(15) { -1 } else { (u64::MAX >> unused) as i64 };
    (draft.op.rm, draft.op.extra, draft.op.amount) = (draft.source(RM, EARLY), unused, shift as u8);
}

fn bits(draft: &Draft) -> u32 {
    32 << draft.field(31, 31)
}

/// Chooses the variant, and takes the destination.
fn finish(draft: &mut Draft, kind: usize, may_be_sp: bool, sets_flags: bool) -> Option<()> {
    draft.variant = 2 * kind + usize::from(draft.bit(31));
    draft.op.rd = if may_be_sp && !sets_flags { draft.result_or_sp(RD) } else { draft.result(RD) };
    if sets_flags {
        draft.sets_flags();
    }
    Some(())
}

fn relative(draft: &mut Draft, shift: u32) -> Option<()> {
    draft.op.imm = (draft.signed(23, 5) << 2 | i64::from(draft.field(30, 29))) << shift;
    draft.op.rd = draft.result_by(RD, if shift > 0 { Path::Pointer } else { Path::Common });
    Some(())
}

fn add_immediate(draft: &mut Draft) -> Option<()> {
    (draft.op.rn, draft.op.imm) =
        (draft.source_or_sp(RN, LATE), i64::from(draft.field(21, 10)) << (12 * draft.field(22, 22)));
    finish(draft, IMMEDIATE, true, draft.bit(29))
}

fn is_ands(draft: &Draft) -> bool {
    draft.field(30, 29) == 3
}

/// The immediate is a run of ones, rotated within an element that repeats.
fn logical_immediate(draft: &mut Draft) -> Option<()> {
    let size = 1 << (draft.field(22, 22) << 6 | !draft.field(15, 10) & 63).checked_ilog2()?;
    let (ones, rotation) = (draft.field(15, 10) % size + 1, draft.field(21, 16) % size);
    require(ones < size && size <= bits(draft))?;
    let repeated = ((1_u64 << ones) - 1) * (u64::MAX / (u64::MAX >> (64 - size)));
    (draft.op.rn, draft.op.imm) = (draft.source(RN, LATE), repeated.rotate_right(rotation) as i64);
    finish(draft, IMMEDIATE, true, is_ands(draft))
}

fn shifted(draft: &mut Draft, is_logical: bool) -> Option<()> {
    let (kind, amount) = (draft.field(23, 22) as usize, draft.field(15, 10));
    require(amount < bits(draft) && (is_logical || kind < 3))?;
    if amount > 0 {
        draft.cost = ALU;
    }
    (draft.op.rn, draft.op.rm) = (draft.source(RN, LATE), draft.source(RM, if amount > 0 { EARLY } else { LATE }));
    draft.op.amount = amount as u8;
    finish(
        draft,
        if amount > 0 { SHIFTED + kind } else { REGISTER },
        false,
        if is_logical { is_ands(draft) } else { draft.bit(29) },
    )
}

fn extended(draft: &mut Draft) -> Option<()> {
    require(draft.field(12, 10) <= 4)?;
    draft.op.rn = draft.source_or_sp(RN, LATE);
    extension(draft, draft.field(12, 10));
    finish(draft, EXTENDED, true, draft.bit(29))
}

/// `imm` is what goes in, and `amount` where.
fn wide(draft: &mut Draft, inverts: bool) -> Option<()> {
    let shift = 16 * draft.field(22, 21);
    require(shift < bits(draft))?;
    let value = i64::from(draft.field(20, 5)) << shift;
    (draft.op.imm, draft.op.amount) = (if inverts { !value } else { value }, shift as u8);
    draft.op.rn = if draft.field(30, 29) == 3 { draft.source(RD, LATE) } else { ZERO };
    finish(draft, 0, false, false)
}

/// A rotation by `amount` puts the field where `imm` has ones. To extend its sign instead, it is shifted left by `ra`,
/// right by `extra`, and left again by `mask`.
fn bitfield(draft: &mut Draft) -> Option<()> {
    let (bits, rotation, top) = (bits(draft), draft.field(21, 16), draft.field(15, 10));
    require(draft.bit(22) == draft.bit(31) && rotation.max(top) < bits)?;
    let (dropped, raised) = if top >= rotation { (rotation, 0) } else { (0, bits - rotation) };
    draft.op.imm = (u64::MAX >> (63 - top + dropped) << raised) as i64;
    (draft.op.amount, draft.op.ra) = (rotation as u8, (bits - 1 - top) as u8);
    (draft.op.extra, draft.op.mask) = (draft.op.ra + dropped as u8, raised as u16);
    let is_shift_or_extension =
        top == bits - 1 || draft.bit(30) && top + 1 == rotation || rotation == 0 && top % 8 == 7;
    if draft.bit(29) {
        draft.op.rm = draft.source(RD, LATE);
    } else if is_shift_or_extension {
        draft.cost.latency = 1;
    }
    draft.op.rn = draft.source(RN, EARLY);
    finish(draft, 0, false, false)
}

fn extract(draft: &mut Draft) -> Option<()> {
    require(draft.bit(22) == draft.bit(31) && draft.field(15, 10) < bits(draft))?;
    if draft.number(RN) == draft.number(RM) {
        draft.cost.latency = 1;
    }
    draft.op.amount = draft.field(15, 10) as u8;
    two(draft, EARLY)
}

fn one(draft: &mut Draft, slack: u8) -> Option<()> {
    draft.op.rn = draft.source(RN, slack);
    finish(draft, 0, false, false)
}

fn two(draft: &mut Draft, slack: u8) -> Option<()> {
    draft.op.rm = draft.source(RM, slack);
    one(draft, slack)
}

fn with_carry(draft: &mut Draft) -> Option<()> {
    draft.read(FLAGS, LATE, Path::Common);
    (draft.op.rn, draft.op.rm) = (draft.source(RN, LATE), draft.source(RM, LATE));
    finish(draft, 0, false, draft.bit(29))
}

/// The second operand is Xm plus `imm`, one of which is zero. `extra` has the flags for when the condition fails.
fn compare(draft: &mut Draft) -> Option<()> {
    draft.condition(12);
    (draft.op.rm, draft.op.imm) =
        if draft.bit(11) { (ZERO, draft.number(RM).into()) } else { (draft.source(RM, LATE), 0) };
    (draft.op.rn, draft.op.extra) = (draft.source(RN, LATE), draft.field(3, 0) as u8);
    (draft.op.rd, draft.variant) = (crate::aarch64::pe::DISCARD, draft.bit(31).into());
    draft.sets_flags();
    Some(())
}

fn select(draft: &mut Draft) -> Option<()> {
    draft.condition(12);
    two(draft, LATE)
}

fn multiply(draft: &mut Draft) -> Option<()> {
    if draft.bit(31) && draft.field(23, 21) == 0 {
        (draft.cost.latency, draft.cost.occupancy, draft.cost.kind) = (4, 2, Kind::Variable(Arithmetic::Multiply));
    }
    draft.op.ra = if draft.number(RA) == SP { ZERO } else { draft.number(RA) };
    if draft.op.ra != ZERO {
        draft.read(draft.op.ra, EARLY, Path::Product);
    }
    two(draft, EARLY)
}

/// `amount` is the bytes of data.
fn checksum(draft: &mut Draft) -> Option<()> {
    require(draft.bit(31) == (draft.field(11, 10) == 3))?;
    draft.op.amount = 1 << draft.field(11, 10);
    two(draft, if draft.op.amount == 4 { LATE } else { EARLY })
}

/// What a CRC becomes when a byte is shifted out of it, for a polynomial with its bits reversed.
const fn crc_table(polynomial: u32) -> [u32; 256] {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 256 * 8 {
        let crc = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = crc >> 1 ^ if crc & 1 == 0 { 0 } else { polynomial };
        step += 1;
    }
    table
}

fn crc(table: &[u32; 256], pe: &Pe, op: &Op) -> u32 {
    let bytes = pe.x(op.rm).to_le_bytes().into_iter().take(op.amount.into());
    bytes.fold(pe.x(op.rn) as u32, |crc, byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)])
}

static CRC32: [u32; 256] = crc_table(0xedb8_8320);
static CRC32C: [u32; 256] = crc_table(0x82f6_3b78);

/// Xa and a product, whose factors timing may want to know.
macro_rules! accumulate {
    ($sum:ident, |$a:ident, $b:ident| $product:expr) => {
        binary!(|pe, op, $a, $b| {
            if U::BITS == 64 {
                pe.outcomes.set_operands(op.index, $a as u64, $b as u64);
            }
            (pe.x(op.ra) as U).$sum($product as U)
        })
    };
}

macro_rules! conditional {
    (|$b:ident| $otherwise:expr) => {
        binary!(|pe, op, a, $b| std::hint::select_unpredictable(pe.holds(op), a, $otherwise))
    };
}

macro_rules! compare {
    (|$pe:ident, $a:ident, $b:ident| $compare:expr) => {
        binary!(|$pe, op, $a, m| {
            let (holds, $b) = ($pe.holds(op), m | op.imm as U);
            let result = $compare;
            $pe.isa.flags = std::hint::select_unpredictable(holds, $pe.isa.flags, op.extra);
            result
        })
    };
}

const ADD: &[Handler] = flexible!(|pe, a, b| a.wrapping_add(b));
const ADDS: &[Handler] = flexible!(|pe, a, b| add_with_carry!(pe, a, b, false));
const SUB: &[Handler] = flexible!(|pe, a, b| a.wrapping_sub(b));
const SUBS: &[Handler] = flexible!(|pe, a, b| subtract!(pe, a, b));
const AND: &[Handler] = flexible!(|pe, a, b| a & b);
const ORR: &[Handler] = flexible!(|pe, a, b| a | b);
const EOR: &[Handler] = flexible!(|pe, a, b| a ^ b);
const ANDS: &[Handler] = flexible!(|pe, a, b| test!(pe, a & b));
const MOV: &[Handler] = sized!(|pe, op| op.imm as U);

#[rustfmt::skip]
rows! {
    "adr"    "0 .. 10000 ................... ....." relative(0), SIMPLE => &[then_next!(|pe, op| pe.set_x(op.rd, pe.pc_of(op).wrapping_add_signed(op.imm)))];
    "adrp"   "1 .. 10000 ................... ....." relative(12), SIMPLE => &[then_next!(|pe, op| pe.set_x(op.rd, (pe.pc_of(op) & !0xfff).wrapping_add_signed(op.imm)))];
    "add"    ". 00 100010 . ............ ..... ....." add_immediate(), SIMPLE => ADD;
    "adds"   ". 01 100010 . ............ ..... ....." add_immediate(), SIMPLE => ADDS;
    "sub"    ". 10 100010 . ............ ..... ....." add_immediate(), SIMPLE => SUB;
    "subs"   ". 11 100010 . ............ ..... ....." add_immediate(), SIMPLE => SUBS;
    "and"    ". 00 100100 . ...... ...... ..... ....." logical_immediate(), SIMPLE => AND;
    "orr"    ". 01 100100 . ...... ...... ..... ....." logical_immediate(), SIMPLE => ORR;
    "eor"    ". 10 100100 . ...... ...... ..... ....." logical_immediate(), SIMPLE => EOR;
    "ands"   ". 11 100100 . ...... ...... ..... ....." logical_immediate(), SIMPLE => ANDS;
    "movn"   ". 00 100101 .. ................ ....." wide(true), SIMPLE => MOV;
    "movz"   ". 10 100101 .. ................ ....." wide(false), SIMPLE => MOV;
    "movk"   ". 11 100101 .. ................ ....." wide(false), SIMPLE => binary!(|pe, op, a, _b| a & !U::wrapping_shl(0xffff, op.amount.into()) | op.imm as U);
    "sbfm"   ". 00 100110 . ...... ...... ..... ....." bitfield(), ALU => binary!(|pe, op, a, _b| (a.wrapping_shl(op.ra.into()) as S).wrapping_shr(op.extra.into()).wrapping_shl(op.mask.into()) as U);
    "bfm"    ". 01 100110 . ...... ...... ..... ....." bitfield(), ALU => binary!(|pe, op, a, b| a.rotate_right(op.amount.into()) & op.imm as U | b & !op.imm as U);
    "ubfm"   ". 10 100110 . ...... ...... ..... ....." bitfield(), ALU => binary!(|pe, op, a, _b| a.rotate_right(op.amount.into()) & op.imm as U);
    "extr"   ". 00 100111 . 0 ..... ...... ..... ....." extract(), ALU => binary!(|pe, op, a, b| (a << 1).wrapping_shl((!op.amount).into()) | b.wrapping_shr(op.amount.into()));

    "and"    ". 00 01010 .. 0 ..... ...... ..... ....." shifted(true), SIMPLE => AND;
    "bic"    ". 00 01010 .. 1 ..... ...... ..... ....." shifted(true), SIMPLE => flexible!(|pe, a, b| a & !b);
    "orr"    ". 01 01010 .. 0 ..... ...... ..... ....." shifted(true), SIMPLE => ORR;
    "orn"    ". 01 01010 .. 1 ..... ...... ..... ....." shifted(true), SIMPLE => flexible!(|pe, a, b| a | !b);
    "eor"    ". 10 01010 .. 0 ..... ...... ..... ....." shifted(true), SIMPLE => EOR;
    "eon"    ". 10 01010 .. 1 ..... ...... ..... ....." shifted(true), SIMPLE => flexible!(|pe, a, b| a ^ !b);
    "ands"   ". 11 01010 .. 0 ..... ...... ..... ....." shifted(true), SIMPLE => ANDS;
    "bics"   ". 11 01010 .. 1 ..... ...... ..... ....." shifted(true), SIMPLE => flexible!(|pe, a, b| test!(pe, a & !b));
    "add"    ". 00 01011 .. 0 ..... ...... ..... ....." shifted(false), SIMPLE => ADD;
    "adds"   ". 01 01011 .. 0 ..... ...... ..... ....." shifted(false), SIMPLE => ADDS;
    "sub"    ". 10 01011 .. 0 ..... ...... ..... ....." shifted(false), SIMPLE => SUB;
    "subs"   ". 11 01011 .. 0 ..... ...... ..... ....." shifted(false), SIMPLE => SUBS;
    "add"    ". 00 01011 00 1 ..... ... ... ..... ....." extended(), ALU => ADD;
    "adds"   ". 01 01011 00 1 ..... ... ... ..... ....." extended(), ALU => ADDS;
    "sub"    ". 10 01011 00 1 ..... ... ... ..... ....." extended(), ALU => SUB;
    "subs"   ". 11 01011 00 1 ..... ... ... ..... ....." extended(), ALU => SUBS;
    "adc"    ". 00 11010000 ..... 000000 ..... ....." with_carry(), ALU => binary!(|pe, op, a, b| a.carrying_add(b, pe.carry()).0);
    "adcs"   ". 01 11010000 ..... 000000 ..... ....." with_carry(), ALU => binary!(|pe, op, a, b| add_with_carry!(pe, a, b, pe.carry()));
    "sbc"    ". 10 11010000 ..... 000000 ..... ....." with_carry(), ALU => binary!(|pe, op, a, b| a.carrying_add(!b, pe.carry()).0);
    "sbcs"   ". 11 11010000 ..... 000000 ..... ....." with_carry(), ALU => binary!(|pe, op, a, b| add_with_carry!(pe, a, !b, pe.carry()));

    "ccmn"   ". 01 11010010 ..... .... . 0 ..... 0 ...." compare(), ALU => compare!(|pe, a, b| add_with_carry!(pe, a, b, false));
    "ccmp"   ". 11 11010010 ..... .... . 0 ..... 0 ...." compare(), ALU => compare!(|pe, a, b| subtract!(pe, a, b));
    "csel"   ". 00 11010100 ..... .... 00 ..... ....." select(), ALU => conditional!(|b| b);
    "csinc"  ". 00 11010100 ..... .... 01 ..... ....." select(), ALU => conditional!(|b| b.wrapping_add(1));
    "csinv"  ". 10 11010100 ..... .... 00 ..... ....." select(), ALU => conditional!(|b| !b);
    "csneg"  ". 10 11010100 ..... .... 01 ..... ....." select(), ALU => conditional!(|b| b.wrapping_neg());

    "madd"   ". 00 11011 000 ..... 0 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_add, |a, b| a.wrapping_mul(b));
    "msub"   ". 00 11011 000 ..... 1 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_sub, |a, b| a.wrapping_mul(b));
    "smaddl" "1 00 11011 001 ..... 0 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_add, |a, b| i64::from(a as i32) * i64::from(b as i32));
    "smsubl" "1 00 11011 001 ..... 1 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_sub, |a, b| i64::from(a as i32) * i64::from(b as i32));
    "umaddl" "1 00 11011 101 ..... 0 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_add, |a, b| u64::from(a as u32) * u64::from(b as u32));
    "umsubl" "1 00 11011 101 ..... 1 ..... ..... ....." multiply(), MULTIPLY => accumulate!(wrapping_sub, |a, b| u64::from(a as u32) * u64::from(b as u32));
    "smulh"  "1 00 11011 010 ..... 0 ..... ..... ....." two(EARLY), MULTIPLY_HIGH => binary!(|pe, op, a, b| ((i128::from(a as S) * i128::from(b as S)) >> 64) as U);
    "umulh"  "1 00 11011 110 ..... 0 ..... ..... ....." two(EARLY), MULTIPLY_HIGH => binary!(|pe, op, a, b| ((u128::from(a) * u128::from(b)) >> 64) as U);
    "udiv"   ". 00 11010110 ..... 000010 ..... ....." two(EARLY), divide(Arithmetic::Divide) => binary!(|pe, op, a, b| {
        pe.outcomes.set_operands(op.index, a as u64, b as u64);
        a.checked_div(b).unwrap_or(0)
    });
    "sdiv"   ". 00 11010110 ..... 000011 ..... ....." two(EARLY), divide(Arithmetic::SignedDivide) => binary!(|pe, op, a, b| {
        pe.outcomes.set_operands(op.index, i128::from(a as S).unsigned_abs() as u64, i128::from(b as S).unsigned_abs() as u64);
        if b == 0 { 0 } else { (a as S).wrapping_div(b as S) as U }
    });

    "lslv"   ". 00 11010110 ..... 001000 ..... ....." two(EARLY), SHIFT => binary!(|pe, op, a, b| a.wrapping_shl(b as u32));
    "lsrv"   ". 00 11010110 ..... 001001 ..... ....." two(EARLY), SHIFT => binary!(|pe, op, a, b| a.wrapping_shr(b as u32));
    "asrv"   ". 00 11010110 ..... 001010 ..... ....." two(EARLY), SHIFT => binary!(|pe, op, a, b| (a as S).wrapping_shr(b as u32) as U);
    "rorv"   ". 00 11010110 ..... 001011 ..... ....." two(EARLY), SHIFT => binary!(|pe, op, a, b| a.rotate_right(b as u32));
    "crc32"  ". 00 11010110 ..... 0100 .. ..... ....." checksum(), ALU => sized!(|pe, op| crc(&CRC32, pe, op) as U);
    "crc32c" ". 00 11010110 ..... 0101 .. ..... ....." checksum(), ALU => sized!(|pe, op| crc(&CRC32C, pe, op) as U);
    "rbit"   ". 10 11010110 00000 000000 ..... ....." one(EARLY), ALU => unary!(|a| a.reverse_bits());
    "rev16"  ". 10 11010110 00000 000001 ..... ....." one(LATE), ALU => unary!(|a| (a & (U::MAX / 257)) << 8 | a >> 8 & (U::MAX / 257));
    "rev32"  ". 10 11010110 00000 000010 ..... ....." one(LATE), ALU => unary!(|a| a.swap_bytes().rotate_right(32));
    "rev"    "1 10 11010110 00000 000011 ..... ....." one(LATE), ALU => unary!(|a| a.swap_bytes());
    "clz"    ". 10 11010110 00000 000100 ..... ....." one(LATE), ALU => unary!(|a| a.leading_zeros() as U);
    "cls"    ". 10 11010110 00000 000101 ..... ....." one(LATE), ALU => unary!(|a| ((a ^ a << 1) | 1).leading_zeros() as U);
}
