//! SIMD instructions that move, copy and permute elements.

use timing::a55::{Path, Slots, VECTORS};

use super::lanes::Width::Same;
use super::lanes::*;
use crate::aarch64::float::expand_immediate;
use crate::aarch64::row::{Draft, EARLY, RD, RN, require};
use crate::aarch64::{Op, Pe};

/// Vd from an expression, with the lanes beyond those in use cleared.
macro_rules! vector {
    (|$pe:ident, $op:ident| $value:expr) => {
        &[with_float!(|$pe, $op| $pe.set_vector($op.rd, $value & $op.used()))]
    };
}

/// Each lane of Vd is the one with this index in Vn, or beyond that in Vm.
macro_rules! permute {
    (|$index:ident, $lanes:pat_param, $op:ident| $source:expr) => {
        vector!(|pe, $op| collect($op.lanes(), $op.bits(), |$index| {
            let $lanes = $op.lanes();
            let source: u32 = $source;
            lane(pe.vector(if source < $op.lanes() { $op.rn } else { $op.rm }), source & ($op.lanes() - 1), $op.bits())
        }))
    };
}

/// The size that bits 20 to 16 give. `imm` is the index that they give too.
fn indexed(draft: &mut Draft) -> Option<u32> {
    let size = Some(draft.field(20, 16).trailing_zeros()).filter(|&size| size < 4)?;
    (draft.op.imm, draft.op.amount) = ((draft.field(20, 16) >> (size + 1)).into(), 8 << size);
    Some(size)
}

fn duplicate(draft: &mut Draft) -> Option<()> {
    let size = indexed(draft)?;
    draft.arrange(Same, size, ALL, ALL)
}

/// For a result of 64 or 128 bits that has no vector source.
fn filled(draft: &mut Draft, size: u32) {
    (draft.op.amount, draft.op.extra) = (8 << size, 8 << draft.field(30, 30) >> size);
    if draft.cost.widens && draft.bit(30) {
        (draft.cost.occupancy, draft.cost.slots) = (1, Slots::First);
    }
    draft.vector_result();
}

fn from_general(draft: &mut Draft) -> Option<()> {
    let size = indexed(draft).filter(|&size| size < 3 || draft.bit(30))?;
    draft.op.rn = draft.source(RN, EARLY);
    filled(draft, size);
    Some(())
}

fn to_general(draft: &mut Draft, is_signed: bool) -> Option<()> {
    let (size, is_wide) = (indexed(draft)?, draft.bit(30));
    require(if is_signed { size < 2 + u32::from(is_wide) } else { is_wide == (size == 3) })?;
    (draft.op.rn, draft.op.rd) = (draft.vector_source(RN), draft.result(RD));
    Some(())
}

/// `ra` is the index of the source.
fn insert(draft: &mut Draft) -> Option<()> {
    duplicate(draft).map(|()| draft.op.ra = (draft.field(14, 11) / u32::from(draft.op.amount / 8)) as u8)
}

/// `imm` is each half of the immediate. The variants move it, and combine it by `orr` and by `and`.
fn immediate(draft: &mut Draft) -> Option<()> {
    let (byte, mode, inverts) = (draft.field(18, 16) << 5 | draft.field(9, 5), draft.field(15, 12), draft.bit(29));
    let (value, bits) = match (mode, inverts, draft.bit(11)) {
        (15, false, true) => (expand_immediate(byte, 16), 16),
        (_, _, true) => return None,
        (0..8, ..) => (u64::from(byte) << (8 * (mode / 2)), 32),
        (8..12, ..) => (u64::from(byte) << (8 * (mode / 2 - 4)), 16),
        (12 | 13, ..) => (((u64::from(byte) + 1) << (8 * (mode - 11))) - 1, 32),
        (14, false, _) => (byte.into(), 8),
        (14, true, _) => (collect(8, 8, |bit| u64::from(byte >> bit & 1) * 0xff) as u64, 64),
        (_, false, _) => (expand_immediate(byte, 32), 32),
        _ => (expand_immediate(byte, 64), require(draft.bit(30)).map(|()| 64)?),
    };
    let value = broadcast(value, bits) as i64;
    draft.op.imm = if inverts && mode < 14 { !value } else { value };
    if mode < 12 && mode % 2 == 1 {
        (draft.variant, draft.cost) = (1 + usize::from(inverts), draft.cost.merging());
    }
    filled(draft, 3);
    Some(())
}

fn repeated(op: &Op) -> u128 {
    broadcast(op.imm as u64, 64) & op.used()
}

fn two(draft: &mut Draft, sizes: u32) -> Option<()> {
    draft.arrange(Same, draft.field(23, 22), sizes, NONE)
}

fn three(draft: &mut Draft) -> Option<()> {
    two(draft, ALL).and_then(|()| draft.second(0))
}

/// `imm` is the first byte.
fn extract(draft: &mut Draft) -> Option<()> {
    draft.op.imm = draft.field(14, 11).into();
    require(draft.bit(30) || !draft.bit(14)).and_then(|()| three(draft))
}

/// `ra` is the number of registers in the table. Each takes a cycle, as does the destination if it is merged.
fn table(draft: &mut Draft) -> Option<()> {
    let registers = draft.field(14, 13) as u8 + 1;
    draft.cost.occupancy = registers + u8::from(draft.cost.accumulates.is_some());
    (draft.cost.latency, draft.op.ra) = (draft.cost.occupancy + 1, registers);
    (1..registers).for_each(|next| draft.read(VECTORS + (draft.number(RN) + next) % 32, EARLY, Path::Common));
    three(draft)
}

fn look_up(pe: &Pe, op: &Op, otherwise: u128) -> u128 {
    let (indices, mut result) = (pe.vector(op.rm).to_le_bytes(), otherwise.to_le_bytes());
    for (byte, index) in result.iter_mut().zip(indices).filter(|(_, index)| index / 16 < op.ra) {
        *byte = pe.vector(op.rn + index / 16).to_le_bytes()[usize::from(index % 16)];
    }
    u128::from_le_bytes(result)
}

fn extracted(pe: &Pe, op: &Op) -> u128 {
    let (shift, bits) = (8 * op.imm as u32, 8 * op.lanes());
    (pe.vector(op.rn) & ones(bits)) >> shift | pe.vector(op.rm).unbounded_shl(bits - shift)
}

impl Pe {
    fn element(&self, op: &Op) -> u64 {
        lane(self.vector(op.rn), op.imm as u32, op.bits())
    }

    fn insert(&mut self, op: &Op, value: u64) {
        self.set_vector(op.rd, with_lane(self.vector(op.rd), op.imm as u32, op.bits(), value));
    }
}

#[rustfmt::skip]
rows! {
    "dup []"  "0. 0 .1110000 ..... 0 0000 1 ..... ....." duplicate(), neon(2) => vector!(|pe, op| broadcast(pe.element(op), op.bits()));
    "dup"     "0. 0 01110000 ..... 0 0001 1 ..... ....." from_general(), either(3) => vector!(|pe, op| broadcast(pe.x(op.rn), op.bits()));
    "ins"     "01 0 01110000 ..... 0 0011 1 ..... ....." from_general(), either(2).merging() => &[with_float!(|pe, op| pe.insert(op, pe.x(op.rn)))];
    "ins []"  "01 1 01110000 ..... 0 .... 1 ..... ....." insert(), either(2).merging() => &[with_float!(|pe, op| pe.insert(op, lane(pe.vector(op.rn), op.ra.into(), op.bits())))];
    "umov"    "0. 0 01110000 ..... 0 0111 1 ..... ....." to_general(false), either(2) => &[with_float!(|pe, op| pe.set_x(op.rd, pe.element(op)))];
    "smov"    "0. 0 01110000 ..... 0 0101 1 ..... ....." to_general(true), either(2) => &[with_float!(|pe, op| {
        let value = (pe.element(op) << (64 - op.bits())) as i64 >> (64 - op.bits());
        pe.set_x(op.rd, if op.bit(30) { value as u64 } else { (value as u32).into() })
    })];
    "movi, mvni, orr, bic, fmov" "0. . 0111100000 ... .... . 1 ..... ....." immediate(), neon(1) => &[
        with_float!(|pe, op| pe.set_vector(op.rd, repeated(op))),
        with_float!(|pe, op| pe.set_vector(op.rd, (pe.vector(op.rd) | repeated(op)) & op.used())),
        with_float!(|pe, op| pe.set_vector(op.rd, pe.vector(op.rd) & repeated(op))),
    ];

    "rev64"   "0. 0 01110 .. 10000 00000 10 ..... ....." two(BHS), neon(2) => permute!(|index, _, op| index ^ (64 / op.bits() - 1));
    "rev32"   "0. 1 01110 .. 10000 00000 10 ..... ....." two(B | H), neon(2) => permute!(|index, _, op| index ^ (32 / op.bits() - 1));
    "rev16"   "0. 0 01110 .. 10000 00001 10 ..... ....." two(B), neon(2) => permute!(|index, _, op| index ^ 1);
    "uzp[12]" "0. 0 01110 .. 0 ..... 0 .01 10 ..... ....." three(), neon(2) => permute!(|index, _, op| 2 * index + u32::from(op.bit(14)));
    "trn[12]" "0. 0 01110 .. 0 ..... 0 .10 10 ..... ....." three(), neon(2) => permute!(|index, lanes, op| index % 2 * lanes + (index & !1) + u32::from(op.bit(14)));
    "zip[12]" "0. 0 01110 .. 0 ..... 0 .11 10 ..... ....." three(), neon(2) => permute!(|index, lanes, op| index % 2 * lanes + (index + u32::from(op.bit(14)) * lanes) / 2);
    "ext"     "0. 1 01110 00 0 ..... 0 .... 0 ..... ....." extract(), neon(2) => vector!(|pe, op| extracted(pe, op));
    "tbl"     "0. 0 01110 00 0 ..... 0 .. 0 00 ..... ....." table(), whole(2) => vector!(|pe, op| look_up(pe, op, 0));
    "tbx"     "0. 0 01110 00 0 ..... 0 .. 1 00 ..... ....." table(), whole(2).merging() => vector!(|pe, op| look_up(pe, op, pe.vector(op.rd)));
}
