//! Loads and stores of one register or a pair. A row has a variant for each type of datum, in each way to address it.

use timing::a55::{Kind, Path, Slots, Unit, VECTORS, Write};

use super::integer::extension;
use crate::Stop;
use crate::aarch64::memory::{Style, Transfer, little_endian};
use crate::aarch64::pe::{SP, ZERO};
use crate::aarch64::row::{Cost, Draft, EARLY, LAST, LATE, RA, RD, RM, RN, require};
use crate::aarch64::{Handler, Op, Pe, Rest};
use crate::pattern::field;
use crate::thread::next;

/// The forms fill in the rest, from the size.
pub(super) const LOAD: Cost = Cost::new(Unit::Load, 3, 1, Slots::Both).of(Kind::Load(0));
pub(super) const STORE: Cost = Cost::new(Unit::Store, 1, 1, Slots::Both).of(Kind::Store(0));
const PREFETCH: Cost = Cost::new(Unit::Load, 1, 1, Slots::Both).of(Kind::Prefetch);

/// Ways to address.
const OFFSET: u8 = 0;
const POST: u8 = 1;
const PRE: u8 = 2;
/// Xm, shifted by `amount`.
const INDEXED: u8 = 3;
const EXTENDED: u8 = 4;
const UNPRIVILEGED: u8 = 5;
const LITERAL: u8 = 6;

/// What is moved.
trait Datum {
    const SIZE: usize;
    const IS_VECTOR: bool = false;

    fn set(pe: &mut Pe, register: u8, bits: u128);
}

/// `T`, extended to `Wide`, in a general register.
struct General<T, Wide = u64>(T, Wide);
struct Vector<const SIZE: usize>;

macro_rules! general {
    ($($type:ty => $wide:ty),*) => {$(
        impl Datum for General<$type, $wide> {
            const SIZE: usize = size_of::<$type>();

            #[inline(always)]
            fn set(pe: &mut Pe, register: u8, bits: u128) {
                pe.set_x(register, bits as $type as $wide as u64);
            }
        }
    )*};
}

general!(u8 => u64, u16 => u64, u32 => u64, u64 => u64, i8 => u64, i16 => u64, i32 => u64, i8 => u32, i16 => u32);

impl<const SIZE: usize> Datum for Vector<SIZE> {
    const SIZE: usize = SIZE;
    const IS_VECTOR: bool = true;

    #[inline(always)]
    fn set(pe: &mut Pe, register: u8, bits: u128) {
        pe.set_vector(register, bits);
    }
}

/// An access to `COUNT` data in one way. The registers are `rd` and `ra`.
struct Access<D, const MODE: u8, const COUNT: usize>(D);

impl<D: Datum, const MODE: u8, const COUNT: usize> Access<D, MODE, COUNT> {
    #[inline(always)]
    fn transfer(pe: &Pe, op: &Op) -> Transfer {
        let style = if MODE == UNPRIVILEGED { Style::Unprivileged } else { Style::Plain };
        Transfer { address: address::<MODE>(pe, op), size: COUNT * D::SIZE, unit: D::SIZE, style }
    }

    #[inline(always)]
    fn write_back(pe: &mut Pe, op: &Op, Transfer { address, .. }: Transfer) {
        if MODE == POST || MODE == PRE {
            pe.set_x(op.rn, if MODE == POST { address.wrapping_add_signed(op.imm) } else { address });
        }
    }

    #[inline(always)]
    fn values(bytes: &[u8]) -> [u128; COUNT] {
        std::array::from_fn(|at| little_endian(&bytes[at * D::SIZE..][..D::SIZE]))
    }

    #[inline(always)]
    fn deliver(pe: &mut Pe, op: &Op, transfer: Transfer, values: [u128; COUNT]) {
        // The order tells only if both registers are the same.
        for at in (0..COUNT).map(|at| if D::IS_VECTOR { at } else { COUNT - 1 - at }) {
            D::set(pe, [op.rd, op.ra][at], values[at]);
        }
        Self::write_back(pe, op, transfer);
    }

    #[inline(always)]
    fn bytes(pe: &Pe, op: &Op) -> [u8; 32] {
        let mut bytes = [0; 32];
        for (part, register) in bytes.chunks_mut(D::SIZE).zip([op.rd, op.ra]).take(COUNT) {
            let value = if D::IS_VECTOR { pe.vector(register) } else { pe.x(register).into() };
            part.copy_from_slice(&value.to_le_bytes()[..D::SIZE]);
        }
        bytes
    }

    fn load(pe: &mut Pe, rest: Rest) -> Stop {
        let (op, transfer) = (rest.op(), Self::transfer(pe, rest.op()));
        if (!D::IS_VECTOR || pe.isa.has_float)
            && let Some(values) = pe.loadable(op, transfer).map(Self::values)
        {
            Self::deliver(pe, op, transfer, values);
            return next(pe, rest);
        }
        Self::load_slowly(pe, rest)
    }

    #[inline(never)]
    fn load_slowly(pe: &mut Pe, rest: Rest) -> Stop {
        let (op, transfer, mut bytes) = (rest.op(), Self::transfer(pe, rest.op()), [0; 32]);
        if D::IS_VECTOR && !pe.isa.has_float {
            return pe.refuse_float(op);
        } else if let Err(stop) = pe.load(op, transfer, &mut bytes[..transfer.size]) {
            return stop;
        }
        Self::deliver(pe, op, transfer, Self::values(&bytes));
        pe.go_on(op, rest)
    }

    fn store(pe: &mut Pe, rest: Rest) -> Stop {
        let (op, transfer, bytes) = (rest.op(), Self::transfer(pe, rest.op()), Self::bytes(pe, rest.op()));
        if (!D::IS_VECTOR || pe.isa.has_float)
            && let Some(target) = pe.storable(op, transfer)
        {
            target.copy_from_slice(&bytes[..transfer.size]);
            Self::write_back(pe, op, transfer);
            return next(pe, rest);
        }
        Self::store_slowly(pe, rest)
    }

    #[inline(never)]
    fn store_slowly(pe: &mut Pe, rest: Rest) -> Stop {
        let (op, transfer, bytes) = (rest.op(), Self::transfer(pe, rest.op()), Self::bytes(pe, rest.op()));
        if D::IS_VECTOR && !pe.isa.has_float {
            return pe.refuse_float(op);
        } else if let Err(stop) = pe.store(op, transfer, &bytes[..transfer.size]) {
            return stop;
        }
        Self::write_back(pe, op, transfer);
        pe.go_on(op, rest)
    }
}

#[inline(always)]
fn address<const MODE: u8>(pe: &Pe, op: &Op) -> u64 {
    let base = if MODE == LITERAL { pe.pc_of(op) } else { pe.x(op.rn) };
    base.wrapping_add(match MODE {
        POST => 0,
        INDEXED => pe.x(op.rm).wrapping_shl(op.amount.into()),
        EXTENDED => pe.extended(op),
        _ => op.imm as u64,
    })
}

fn prefetch<const MODE: u8>(pe: &mut Pe, rest: Rest) -> Stop {
    pe.prefetch(rest.op(), address::<MODE>(pe, rest.op()));
    pe.go_on(rest.op(), rest)
}

/// For each of the data, a handler for each way to address.
macro_rules! variants {
    ($method:ident, $count:literal, $modes:tt, [$($datum:ty),*]) => {
        [$(variants!(@ $method, $count, $modes, $datum)),*].as_flattened()
    };
    (@ $method:ident, $count:literal, [$($mode:literal)*], $datum:ty) => {
        [$(Access::<$datum, $mode, $count>::$method as Handler),*]
    };
}

macro_rules! singles {
    ($method:ident $($datum:ty),*) => { variants!($method, 1, [0 1 2 3 4 5 6], [$($datum),*]) };
}

macro_rules! pairs {
    ($method:ident $($datum:ty),*) => { variants!($method, 2, [0 1 2], [$($datum),*]) };
}

type Word = General<u32>;
type Doubleword = General<u64>;
const LOADS: &[Handler] = singles!(load General<u8>, General<u16>, Word, Doubleword);
const SIGNED_LOADS: &[Handler] = singles!(load General<i8>, General<i16>, General<i32>);
const SIGNED_WORD_LOADS: &[Handler] = singles!(load General<i8, u32>, General<i16, u32>);
const VECTOR_LOADS: &[Handler] = singles!(load Vector<1>, Vector<2>, Vector<4>, Vector<8>, Vector<16>);
const STORES: &[Handler] = singles!(store General<u8>, General<u16>, Word, Doubleword);
const VECTOR_STORES: &[Handler] = singles!(store Vector<1>, Vector<2>, Vector<4>, Vector<8>, Vector<16>);
const PREFETCHES: &[Handler] = &[
    prefetch::<0>,
    prefetch::<0>,
    prefetch::<0>,
    prefetch::<INDEXED>,
    prefetch::<EXTENDED>,
    prefetch::<0>,
    prefetch::<LITERAL>,
];

/// Takes the base register. `mask` has the bits that a stack pointer must not.
pub(super) fn base(draft: &mut Draft) {
    (draft.op.rn, draft.op.mask) = (draft.number(RN), if draft.number(RN) == SP { 15 } else { 0 });
    draft.read(draft.op.rn, EARLY, Path::Pointer);
}

pub(super) fn write_back(draft: &mut Draft) {
    draft.shape.write(Write { register: draft.op.rn, latency: draft.cost.occupancy, ..Write::default() });
}

/// The cost of moving this many bytes: a cycle for each 8 that are loaded, or 16 that are stored.
pub(super) fn sized(draft: &mut Draft, bytes: u8) {
    let cost = &mut draft.cost;
    (cost.kind, cost.occupancy) = match cost.kind {
        Kind::Load(_) => (Kind::Load(bytes), bytes.div_ceil(8)),
        Kind::Store(_) => (Kind::Store(bytes), bytes.div_ceil(16)),
        kind => (kind, 1),
    };
    cost.latency += cost.occupancy - 1;
    if cost.occupancy > 1 {
        cost.slots = Slots::First;
    }
}

/// Takes a register that is loaded or stored. Only some loads may feed an address early.
fn datum(draft: &mut Draft, low: u32, is_pointer: bool) -> u8 {
    match (draft.cost.kind, draft.bit(26)) {
        (Kind::Prefetch, _) => return ZERO,
        (Kind::Load(_), false) => return draft.result_by(low, if is_pointer { Path::Pointer } else { Path::Common }),
        (_, false) => return draft.source(low, LAST),
        (Kind::Load(_), true) => draft.write(VECTORS + draft.number(low), Path::Common),
        (_, true) => draft.read(VECTORS + draft.number(low), LATE, Path::Common),
    }
    draft.number(low)
}

/// For a datum of 2^`scale` bytes.
fn one(draft: &mut Draft, scale: u32, mode: u8) -> Option<()> {
    sized(draft, 1 << scale);
    if draft.bit(26) && scale < 2 && draft.cost.unit == Unit::Load {
        draft.cost.slots = Slots::First;
    }
    draft.op.rd = datum(draft, RD, true);
    draft.variant = usize::from(mode) + if draft.cost.kind == Kind::Prefetch { 0 } else { 7 * scale as usize };
    if mode == POST || mode == PRE {
        write_back(draft);
    }
    Some(())
}

/// Every form with a base register. The row's sizes are below `limit`.
fn single(draft: &mut Draft, limit: u32) -> Option<()> {
    let (is_vector, is_prefetch) = (draft.bit(26), draft.cost.kind == Kind::Prefetch);
    let scale = draft.field(31, 30) + 4 * u32::from(is_vector && draft.bit(23));
    require(scale < limit)?;
    base(draft);
    draft.op.imm = draft.signed(20, 12);
    let mode = match (draft.bit(24), draft.bit(21), draft.field(11, 10)) {
        (true, ..) => {
            draft.op.imm = i64::from(draft.field(21, 10)) << scale;
            OFFSET
        }
        (_, true, 2) if draft.bit(14) => {
            extension(draft, scale * draft.field(12, 12));
            if draft.bit(13) { INDEXED } else { EXTENDED }
        }
        (_, false, 0) => OFFSET,
        (_, false, 1) if !is_prefetch => POST,
        (_, false, 2) if !is_prefetch && !is_vector => UNPRIVILEGED,
        (_, false, 3) if !is_prefetch => PRE,
        _ => return None,
    };
    one(draft, scale, mode)
}

fn literal(draft: &mut Draft, least_scale: u32, most_scale: u32) -> Option<()> {
    require(draft.field(31, 30) < 3 || draft.cost.kind == Kind::Prefetch)?;
    (draft.op.rn, draft.op.imm) = (ZERO, 4 * draft.signed(23, 5));
    one(draft, most_scale.min(least_scale + draft.field(31, 30)), LITERAL)
}

/// The row's variants begin with the size that `opc` is 0 for.
fn pair(draft: &mut Draft) -> Option<()> {
    let (is_vector, opc) = (draft.bit(26), draft.field(31, 30));
    let (size, is_signed) = (if is_vector { opc } else { opc / 2 }, !is_vector && opc == 1);
    let mode = [OFFSET, POST, OFFSET, PRE][draft.field(24, 23) as usize];
    require(opc < 3 && !(is_signed && draft.field(24, 23) == 0))?;
    base(draft);
    sized(draft, 8 << size);
    if draft.cost.unit == Unit::Load {
        draft.cost.slots = if !is_vector && (size == 0 || mode != OFFSET) { Slots::Neither } else { Slots::First };
    }
    (draft.op.rd, draft.op.ra) = (datum(draft, RD, opc == 0), datum(draft, RA, opc == 2));
    (draft.op.imm, draft.variant) = (draft.signed(21, 15) << (2 + size), 3 * size as usize + usize::from(mode));
    if mode != OFFSET {
        write_back(draft);
    }
    Some(())
}

/// What a stage-2 abort tells of an instruction, so that it can be emulated: `ISV` and the fields that it vouches for.
/// That is only done for one general register, without write-back, exclusion or arithmetic.
pub(in crate::aarch64) fn syndrome(word: u32) -> u32 {
    let (size, opc, bit) = (field(word, 31, 30), field(word, 23, 22), |at| field(word, at, at) == 1);
    let (size, extends, is_wide, is_ordered) = match field(word, 29, 24) {
        0b011000 => (2 + size % 2, size == 2, size != 0, false),
        0b001000 if bit(23) && !bit(21) => (size, false, size == 3, true),
        0b111000 if bit(21) && field(word, 15, 10) == 0b110000 => (size, false, size == 3, true),
        0b111000 if bit(10) || bit(21) && !bit(11) => return 0,
        0b111000 | 0b111001 => (size, opc >= 2, size == 3 || opc == 2, false),
        _ => return 0,
    };
    let flags = u32::from(extends) << 21 | u32::from(is_wide) << 15 | u32::from(is_ordered) << 14;
    1 << 24 | size << 22 | field(word, 4, 0) << RM | flags
}

#[rustfmt::skip]
rows! {
    "str"      ".. 111 0 0. 00 ............ ..... ....." single(4), STORE => STORES;
    "ldr"      ".. 111 0 0. 01 ............ ..... ....." single(4), LOAD => LOADS;
    "ldrs x"   ".. 111 0 0. 10 ............ ..... ....." single(3), LOAD => SIGNED_LOADS;
    "ldrs w"   ".. 111 0 0. 11 ............ ..... ....." single(2), LOAD => SIGNED_WORD_LOADS;
    "prfm"     "11 111 0 0. 10 ............ ..... ....." single(4), PREFETCH => PREFETCHES;
    "str v"    ".. 111 1 0. .0 ............ ..... ....." single(5), STORE => VECTOR_STORES;
    "ldr v"    ".. 111 1 0. .1 ............ ..... ....." single(5), LOAD => VECTOR_LOADS;

    "ldr pc"   "0. 011 0 00 ................... ....." literal(2, 3), LOAD => LOADS;
    "ldrsw pc" "10 011 0 00 ................... ....." literal(2, 2), LOAD => SIGNED_LOADS;
    "prfm pc"  "11 011 0 00 ................... ....." literal(3, 3), PREFETCH => PREFETCHES;
    "ldr v pc" ".. 011 1 00 ................... ....." literal(2, 4), LOAD => VECTOR_LOADS;

    "stp"      ".0 101 0 0.. 0 ....... ..... ..... ....." pair(), STORE => pairs!(store Word, Doubleword);
    "ldp"      ".0 101 0 0.. 1 ....... ..... ..... ....." pair(), LOAD => pairs!(load Word, Doubleword);
    "ldpsw"    "01 101 0 0.. 1 ....... ..... ..... ....." pair(), LOAD => pairs!(load General<i32>);
    "stp v"    ".. 101 1 0.. 0 ....... ..... ..... ....." pair(), STORE => pairs!(store Vector<4>, Vector<8>, Vector<16>);
    "ldp v"    ".. 101 1 0.. 1 ....... ..... ..... ....." pair(), LOAD => pairs!(load Vector<4>, Vector<8>, Vector<16>);
}
