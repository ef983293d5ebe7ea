//! Exclusive, ordered and atomic accesses. With one core, order costs time and changes nothing else.
//!
//! `amount` is the bytes of one register's datum, and `extra` those of the whole access.

use mmu::Access;
use mmu::arm::{Fault, Reason};
use timing::a55::{Kind, Marks, Path, Slots, Unit};

use super::load_store::base;
use crate::Stop;
use crate::aarch64::memory::{Style, Transfer, little_endian};
use crate::aarch64::pe::{DISCARD, SP, ZERO};
use crate::aarch64::row::{Cost, Draft, LAST, LATE, RA, RD, RM, require};
use crate::aarch64::{Op, Pe, Rest};

const ACQUIRE: Cost = Cost::new(Unit::Load, 3, 1, Slots::First).of(Kind::Load(0));
const RELEASE: Cost = Cost::new(Unit::Store, 4, 2, Slots::First).of(Kind::Store(0));
/// The load unit is busy until the result is there.
const fn atomic(cycles: u8) -> Cost {
    Cost::new(Unit::Load, cycles + 1, cycles, Slots::First).of(Kind::Modify(0))
}

fn sized(draft: &mut Draft, scale: u32, is_pair: bool) {
    base(draft);
    let bytes = 1 << scale << u8::from(is_pair);
    (draft.op.amount, draft.op.extra) = (1 << scale, bytes);
    draft.cost.kind = match draft.cost.kind {
        Kind::Load(_) => Kind::Load(bytes),
        Kind::Store(_) => Kind::Store(bytes),
        _ => Kind::Modify(bytes),
    };
}

fn load(draft: &mut Draft, is_pair: bool) -> Option<()> {
    sized(draft, draft.field(31, 30), is_pair);
    (draft.op.rd, draft.op.ra) = (draft.result_by(RD, Path::Pointer), if is_pair { draft.result(RA) } else { DISCARD });
    Some(())
}

/// `rm` takes the status of an exclusive one.
fn store(draft: &mut Draft, is_pair: bool) -> Option<()> {
    sized(draft, draft.field(31, 30), is_pair);
    (draft.op.rd, draft.op.ra) = (draft.source(RD, LAST), if is_pair { draft.source(RA, LAST) } else { ZERO });
    draft.op.rm = if draft.bit(23) { DISCARD } else { draft.result(RM) };
    Some(())
}

fn modify(draft: &mut Draft) -> Option<()> {
    sized(draft, draft.field(31, 30), false);
    // Release takes a cycle more, and no result one less.
    draft.cost.occupancy = draft.cost.occupancy + u8::from(draft.bit(22)) - u8::from(draft.number(RD) == SP);
    draft.cost.latency = draft.cost.occupancy + 1;
    (draft.op.rm, draft.op.rd) = (draft.source(RM, LATE), draft.result(RD));
    Some(())
}

/// The handler takes the registers from the word.
fn compare_and_swap(draft: &mut Draft, is_pair: bool) -> Option<()> {
    require(!is_pair || (draft.number(RM) | draft.number(RD)).is_multiple_of(2))?;
    sized(draft, if is_pair { 2 + draft.field(30, 30) } else { draft.field(31, 30) }, is_pair);
    (draft.op.rm, draft.op.rd) = (draft.number(RM), draft.number(RD));
    for next in 0..=u8::from(is_pair) {
        for register in [draft.op.rm + next, draft.op.rd + next].into_iter().filter(|&register| register != SP) {
            draft.read(register, LATE, Path::Common);
        }
        if draft.op.rm + next != SP {
            draft.write(draft.op.rm + next, Path::Common);
        }
    }
    Some(())
}

fn transfer(pe: &Pe, op: &Op) -> Transfer {
    Transfer { address: pe.x(op.rn), size: op.extra.into(), unit: op.extra.into(), style: Style::Atomic }
}

/// The low `amount` bytes of each of two values, as one.
fn joined(op: &Op, values: [u64; 2]) -> u128 {
    let [low, high] = values.map(|value| u128::from(value & u64::MAX >> (64 - 8 * op.amount)));
    (high << (8 * op.amount) | low) & u128::MAX >> (128 - 8 * op.extra)
}

fn parted(op: &Op, value: u128) -> [u64; 2] {
    [value as u64 & u64::MAX >> (64 - 8 * op.amount), (value >> (8 * op.amount)) as u64]
}

fn read<const RESERVES: bool>(pe: &mut Pe, rest: Rest) -> Stop {
    let (op, transfer, mut bytes) = (rest.op(), transfer(pe, rest.op()), [0; 16]);
    if let Err(stop) = pe.load(op, transfer, &mut bytes[..transfer.size]) {
        return stop;
    }
    if RESERVES {
        pe.reservation = Some(transfer.address);
    }
    [op.rd, op.ra]
        .into_iter()
        .zip(parted(op, u128::from_le_bytes(bytes)))
        .for_each(|(index, value)| pe.set_x(index, value));
    pe.go_on(op, rest)
}

fn write<const IS_EXCLUSIVE: bool>(pe: &mut Pe, rest: Rest) -> Stop {
    let (op, transfer) = (rest.op(), transfer(pe, rest.op()));
    // One that fails is not translated, but must still be aligned.
    let fails =
        IS_EXCLUSIVE && pe.reservation != Some(transfer.address) && transfer.address.is_multiple_of(op.extra.into());
    let bytes = joined(op, [pe.x(op.rd), pe.x(op.ra)]).to_le_bytes();
    if fails {
        pe.record_void(op);
    } else if let Err(stop) = pe.store(op, transfer, &bytes[..transfer.size]) {
        return stop;
    }
    if IS_EXCLUSIVE {
        pe.reservation = None;
        pe.set_x(op.rm, fails.into());
    }
    pe.go_on(op, rest)
}

/// Replaces a value in memory, and gives the old one. The bus takes no atomic access to a device.
fn replace(pe: &mut Pe, op: &Op, new: impl FnOnce(u128) -> u128) -> Result<u128, Stop> {
    let transfer = transfer(pe, op);
    let pieces = pe.locate(op, transfer, Access::Modify)?;
    let Some(old) = pe.ram.get(pieces[0].0, transfer.size).map(little_endian) else {
        pe.isa.marks -= Marks::DEVICE;
        return Err(pe.refuse(op, transfer, Access::Modify, transfer.address, Fault::new(Reason::External, 0)));
    };
    pe.write_pieces(op, transfer, pieces, &new(old).to_le_bytes()[..transfer.size])?;
    Ok(old)
}

/// `combine` takes the old value and Xs, each with its top bit as bit 63.
fn modify_with(pe: &mut Pe, rest: Rest, combine: fn(u64, u64) -> u64) -> Stop {
    let op = rest.op();
    let unused = 64 - 8 * op.amount;
    let operand = pe.x(op.rm) << unused;
    match replace(pe, op, |old| (combine((old as u64) << unused, operand) >> unused).into()) {
        Ok(old) => pe.set_x(op.rd, old as u64),
        Err(stop) => return stop,
    }
    pe.go_on(op, rest)
}

fn swap_if_equal(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let pair = |first: u8| joined(op, [first, first + 1].map(|number| if number < SP { pe.x(number) } else { 0 }));
    let (expected, new) = (pair(op.rm), pair(op.rd));
    match replace(pe, op, |old| if old == expected { new } else { old }) {
        Ok(old) => {
            let results = (op.rm..SP).zip(parted(op, old)).take((op.extra / op.amount).into());
            results.for_each(|(number, value)| pe.set_x(number, value));
        }
        Err(stop) => return stop,
    }
    pe.go_on(op, rest)
}

macro_rules! combining {
    ($combine:expr) => {
        &[|pe, rest| modify_with(pe, rest, $combine)]
    };
}

#[rustfmt::skip]
rows! {
    "stxr"   ".. 001000 0 0 0 ..... . ..... ..... ....." store(false), RELEASE => &[write::<true>];
    "ldxr"   ".. 001000 0 1 0 ..... . ..... ..... ....." load(false), ACQUIRE => &[read::<true>];
    "stxp"   "1. 001000 0 0 1 ..... . ..... ..... ....." store(true), RELEASE => &[write::<true>];
    "ldxp"   "1. 001000 0 1 1 ..... . ..... ..... ....." load(true), Cost { slots: Slots::Neither, ..ACQUIRE } => &[read::<true>];
    "stlr"   ".. 001000 1 0 0 ..... . ..... ..... ....." store(false), RELEASE => &[write::<false>];
    "ldar"   ".. 001000 1 1 0 ..... . ..... ..... ....." load(false), ACQUIRE => &[read::<false>];
    "ldapr"  ".. 111000 1 0 1 11111 1 100 00 ..... ....." load(false), ACQUIRE => &[read::<false>];
    "cas"    ".. 001000 1 . 1 ..... . 11111 ..... ....." compare_and_swap(false), atomic(4) => &[swap_if_equal];
    "casp"   "0. 001000 0 . 1 ..... . 11111 ..... ....." compare_and_swap(true), Cost { slots: Slots::Neither, ..atomic(5) } => &[swap_if_equal];
    "ldadd"  ".. 111000 . . 1 ..... 0 000 00 ..... ....." modify(), atomic(2) => combining!(u64::wrapping_add);
    "ldclr"  ".. 111000 . . 1 ..... 0 001 00 ..... ....." modify(), atomic(2) => combining!(|a, b| a & !b);
    "ldeor"  ".. 111000 . . 1 ..... 0 010 00 ..... ....." modify(), atomic(2) => combining!(|a, b| a ^ b);
    "ldset"  ".. 111000 . . 1 ..... 0 011 00 ..... ....." modify(), atomic(2) => combining!(|a, b| a | b);
    "ldsmax" ".. 111000 . . 1 ..... 0 100 00 ..... ....." modify(), atomic(2) => combining!(|a, b| (a as i64).max(b as i64) as u64);
    "ldsmin" ".. 111000 . . 1 ..... 0 101 00 ..... ....." modify(), atomic(2) => combining!(|a, b| (a as i64).min(b as i64) as u64);
    "ldumax" ".. 111000 . . 1 ..... 0 110 00 ..... ....." modify(), atomic(2) => combining!(u64::max);
    "ldumin" ".. 111000 . . 1 ..... 0 111 00 ..... ....." modify(), atomic(2) => combining!(u64::min);
    "swp"    ".. 111000 . . 1 ..... 1 000 00 ..... ....." modify(), atomic(2) => combining!(|_, b| b);
}
