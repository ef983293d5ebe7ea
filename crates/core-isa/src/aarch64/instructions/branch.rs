//! Branches.

use timing::a55::{Kind, Path, Slots, Unit};

use crate::aarch64::pe::{DISCARD, LINK};
use crate::aarch64::row::{Cost, Draft, LATE, RD, RN};
use crate::aarch64::{Pe, Rest};
use crate::blocks::Place;
use crate::thread::next;
use crate::{Stop, Why};

const DIRECT: Cost = Cost::new(Unit::Branch, 2, 1, Slots::Both);
const INDIRECT: Cost = Cost { slots: Slots::Second, ..DIRECT };

fn link(draft: &mut Draft, links: bool) {
    (draft.op.rd, draft.place) = (if links { LINK } else { DISCARD }, Place::Last);
    if links {
        draft.write(LINK, Path::Common);
    }
}

fn jump(draft: &mut Draft) -> Option<()> {
    draft.op.imm = 4 * draft.signed(25, 0);
    draft.cost.kind = Kind::Jump(draft.op.imm as i32, draft.bit(31));
    link(draft, draft.bit(31));
    Some(())
}

fn branch(draft: &mut Draft, top: u32) -> Option<()> {
    draft.op.imm = 4 * draft.signed(top, 5);
    draft.cost.kind = Kind::Branch(draft.op.imm as i32);
    Some(())
}

fn on_flags(draft: &mut Draft) -> Option<()> {
    draft.condition(0);
    branch(draft, 23)
}

/// `amount` is the bits above those that are compared.
fn on_zero(draft: &mut Draft) -> Option<()> {
    (draft.op.rn, draft.op.amount) = (draft.source(RD, LATE), if draft.bit(31) { 0 } else { 32 });
    branch(draft, 23)
}

fn on_bit(draft: &mut Draft) -> Option<()> {
    (draft.op.rn, draft.op.amount) = (draft.source(RD, LATE), (draft.field(31, 31) << 5 | draft.field(23, 19)) as u8);
    branch(draft, 18)
}

fn indirect(draft: &mut Draft) -> Option<()> {
    draft.op.rn = draft.source(RN, LATE);
    link(draft, draft.cost.kind == Kind::Indirect(true));
    Some(())
}

macro_rules! branch_if {
    (|$pe:ident, $op:ident| $taken:expr) => {
        &[|$pe, rest| {
            let $op = rest.op();
            if $taken { $pe.jump_by($op, $op.imm) } else { next($pe, rest) }
        }]
    };
}

fn go(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    pe.set_x(op.rd, pe.pc_of(op).wrapping_add(4));
    pe.jump_by(op, op.imm)
}

fn go_indirectly(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let mut target = pe.x(op.rn);
    if target as i64 >> 55 != target as i64 >> 63 {
        std::hint::cold_path();
        target = pe.isa.regime.untagged(target);
    }
    pe.set_x(op.rd, pe.pc_of(op).wrapping_add(4));
    pe.leave(op, target, Why::Taken)
}

#[rustfmt::skip]
rows! {
    "b"      "0 00101 .........................." jump(), DIRECT => &[go];
    "bl"     "1 00101 .........................." jump(), DIRECT => &[go];
    "b.cond" "0101010 0 ................... 0 ...." on_flags(), DIRECT => branch_if!(|pe, op| pe.holds(op));
    "cbz"    ". 011010 0 ................... ....." on_zero(), DIRECT => branch_if!(|pe, op| pe.x(op.rn).wrapping_shl(op.amount.into()) == 0);
    "cbnz"   ". 011010 1 ................... ....." on_zero(), DIRECT => branch_if!(|pe, op| pe.x(op.rn).wrapping_shl(op.amount.into()) != 0);
    "tbz"    ". 011011 0 ..... .............. ....." on_bit(), DIRECT => branch_if!(|pe, op| pe.x(op.rn).wrapping_shr(op.amount.into()) & 1 == 0);
    "tbnz"   ". 011011 1 ..... .............. ....." on_bit(), DIRECT => branch_if!(|pe, op| pe.x(op.rn).wrapping_shr(op.amount.into()) & 1 != 0);
    "br"     "1101011 0000 11111 000000 ..... 00000" indirect(), INDIRECT.of(Kind::Indirect(false)) => &[go_indirectly];
    "blr"    "1101011 0001 11111 000000 ..... 00000" indirect(), INDIRECT.of(Kind::Indirect(true)) => &[go_indirectly];
    "ret"    "1101011 0010 11111 000000 ..... 00000" indirect(), INDIRECT.of(Kind::Return) => &[go_indirectly];
}
