//! Loads and stores of structures, whose members go to the same lane of consecutive registers.
//!
//! `amount` is the bytes of an element, `ra` the registers, and `extra` the bytes of the whole access. The base moves
//! on by Xm plus `imm`.

use timing::a55::{Kind, Path, Slots, VECTORS};

use super::lanes::{broadcast, lane, with_lane};
use super::load_store::{LOAD, STORE, base, sized, write_back};
use crate::Stop;
use crate::aarch64::memory::{Style, Transfer, little_endian};
use crate::aarch64::pe::{SP, ZERO};
use crate::aarch64::row::{Draft, EARLY, LATE, RD, RM, require};
use crate::aarch64::{Op, Pe, Rest};
use crate::pattern::field;

/// Variants: whole registers one after the other, whole structures, one lane, and one element in all lanes.
const REGISTERS: usize = 0;
const INTERLEAVED: usize = 1;
const LANE: usize = 2;
const REPLICATED: usize = 3;

fn finish(draft: &mut Draft, variant: usize, (scale, registers, bytes): (u32, u8, u8)) -> Option<()> {
    require(draft.bit(23) || draft.number(RM) == 0)?;
    base(draft);
    sized(draft, bytes);
    // Parting the members takes a cycle.
    if variant != REGISTERS && registers > 1 {
        (draft.cost.latency, draft.cost.slots) = (draft.cost.latency + 1, Slots::First);
    }
    (draft.op.rd, draft.op.amount, draft.op.ra, draft.op.extra) = (draft.number(RD), 1 << scale, registers, bytes);
    let is_load = matches!(draft.cost.kind, Kind::Load(_));
    for register in (0..registers).map(|next| VECTORS + (draft.op.rd + next) % 32).collect::<Vec<_>>() {
        if !is_load || variant == LANE {
            draft.read(register, LATE, Path::Common);
        }
        if is_load {
            draft.write(register, Path::Common);
        }
    }
    (draft.op.rm, draft.variant) = (ZERO, variant);
    if draft.bit(23) {
        (draft.op.rm, draft.op.imm) = (draft.source(RM, EARLY), if draft.number(RM) == SP { bytes.into() } else { 0 });
        write_back(draft);
    }
    Some(())
}

fn multiple(draft: &mut Draft) -> Option<()> {
    let (registers, variant) = match draft.field(15, 12) {
        opcode @ (0 | 4 | 8) if draft.bit(30) || draft.field(11, 10) < 3 => (4 - opcode as u8 / 4, INTERLEAVED),
        opcode @ (2 | 6 | 10) => (4 - opcode as u8 / 4, REGISTERS),
        7 => (1, REGISTERS),
        _ => return None,
    };
    finish(draft, variant, (draft.field(11, 10), registers, registers << (3 + draft.field(30, 30))))
}

/// The offset of the lane, in bytes.
fn place(word: u32) -> u32 {
    field(word, 30, 30) << 3 | field(word, 12, 10)
}

fn single(draft: &mut Draft) -> Option<()> {
    let registers = (draft.field(13, 13) << 1 | draft.field(21, 21)) as u8 + 1;
    let (scale, variant) = match (draft.field(15, 14), draft.field(12, 10)) {
        (0, _) => (0, LANE),
        (1, low) if low % 2 == 0 => (1, LANE),
        (2, low) if low % 4 == 0 => (2, LANE),
        (2, 1) => (3, LANE),
        (3, size @ 0..4) if draft.bit(22) => (size, REPLICATED),
        _ => return None,
    };
    finish(draft, variant, (scale, registers, registers << scale))
}

/// The transfer, and for each of its pieces in turn the register and the lane.
fn plan<const VARIANT: usize>(pe: &Pe, op: &Op) -> (Transfer, usize, impl Iterator<Item = (u8, u32)> + use<VARIANT>) {
    let (first, registers, bytes) = (op.rd, op.ra, op.extra);
    let piece = if VARIANT == REGISTERS { bytes / registers } else { op.amount };
    let lane = if VARIANT == LANE { place(op.word) / u32::from(piece) } else { 0 };
    let places = (0..bytes / piece).map(move |at| (first + at % registers, lane + u32::from(at / registers)));
    (
        Transfer { address: pe.x(op.rn), size: bytes.into(), unit: op.amount.into(), style: Style::Plain },
        piece.into(),
        places,
    )
}

fn move_on(pe: &mut Pe, op: &Op, rest: Rest) -> Stop {
    pe.set_x(op.rn, pe.x(op.rn).wrapping_add(pe.x(op.rm)).wrapping_add_signed(op.imm));
    pe.go_on(op, rest)
}

fn load<const VARIANT: usize>(pe: &mut Pe, rest: Rest) -> Stop {
    let (op, mut bytes) = (rest.op(), [0; 64]);
    let (transfer, piece, places) = plan::<VARIANT>(pe, op);
    if !pe.isa.has_float {
        return pe.refuse_float(op);
    } else if let Some(found) = pe.loadable(op, transfer) {
        bytes[..transfer.size].copy_from_slice(found);
    } else if let Err(stop) = pe.load(op, transfer, &mut bytes[..transfer.size]) {
        return stop;
    }
    let bits = 8 * piece as u32;
    for ((register, index), value) in places.zip(bytes.chunks(piece).map(little_endian)) {
        let vector = match VARIANT {
            REPLICATED => broadcast(value as u64, bits) >> (64 - 64 * field(op.word, 30, 30)),
            REGISTERS | INTERLEAVED if index == 0 => value,
            _ => with_lane(pe.vector(register), index, bits, value as u64),
        };
        pe.set_vector(register, vector);
    }
    move_on(pe, op, rest)
}

fn store<const VARIANT: usize>(pe: &mut Pe, rest: Rest) -> Stop {
    let (op, mut bytes) = (rest.op(), [0; 64]);
    let (transfer, piece, places) = plan::<VARIANT>(pe, op);
    for ((register, index), part) in places.zip(bytes.chunks_mut(piece)) {
        let vector = pe.vector(register);
        let value = if VARIANT == REGISTERS { vector } else { lane(vector, index, 8 * piece as u32).into() };
        part.copy_from_slice(&value.to_le_bytes()[..piece]);
    }
    if !pe.isa.has_float {
        return pe.refuse_float(op);
    } else if let Some(target) = pe.storable(op, transfer) {
        target.copy_from_slice(&bytes[..transfer.size]);
    } else if let Err(stop) = pe.store(op, transfer, &bytes[..transfer.size]) {
        return stop;
    }
    move_on(pe, op, rest)
}

const LOADS: &[crate::aarch64::Handler] = &[load::<REGISTERS>, load::<INTERLEAVED>, load::<LANE>, load::<REPLICATED>];
const STORES: &[crate::aarch64::Handler] = &[store::<REGISTERS>, store::<INTERLEAVED>, store::<LANE>];

#[rustfmt::skip]
rows! {
    "st1 to st4"       "0 . 001100 . 0 0 ..... .... .. ..... ....." multiple(), STORE => STORES;
    "ld1 to ld4"       "0 . 001100 . 1 0 ..... .... .. ..... ....." multiple(), LOAD => LOADS;
    "st1 to st4, lane" "0 . 001101 . 0 . ..... ... . .. ..... ....." single(), STORE => STORES;
    "ld1 to ld4, lane" "0 . 001101 . 1 . ..... ... . .. ..... ....." single(), LOAD => LOADS;
}
