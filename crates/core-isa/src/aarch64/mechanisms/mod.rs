//! The built-in mechanisms, and how any mechanism's instructions run.

mod regvault;

use timing::Class;
use timing::a55::{Kind, Slots, Unit};

use super::row::{Cost, Draft, LATE, RD, RM, RN};
use super::{Aarch64, Pe, Rest, decode};
use crate::{Executing, Instruction, Jump, MechanismKind, Stop};

/// Every mechanism that a [`Pe`] can have. A new one needs its module and its place here, and nothing else.
pub(super) const ALL: &[MechanismKind<Aarch64>] = &[crate::regvault::kind()];

/// Where a mechanism's instruction has its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Xd from Xn and Xm.
    Binary,
    /// Xd from itself and Xn. Register 31 is the stack pointer.
    InPlace,
}

/// Every class is timed like `add`, with the instruction's own latency. Only a lookaside buffer's miss adds to that.
pub(super) fn draft(word: u32, instruction: &Instruction<Format>, (index, row): (usize, usize)) -> Draft {
    let kind = if instruction.class == Class::Lookaside { Kind::Lookaside } else { Kind::Plain };
    let mut draft = Draft::new(word, Cost::new(Unit::Alu, instruction.latency.max(1) + 1, 0, Slots::Both).of(kind));
    (draft.op.rn, draft.op.rm, draft.op.rd) = match instruction.format {
        Format::Binary => (draft.source(RN, LATE), draft.source(RM, LATE), draft.result(RD)),
        Format::InPlace => (draft.source_or_sp(RD, LATE), draft.source_or_sp(RN, LATE), draft.result_or_sp(RD)),
    };
    (draft.op.imm, draft.op.mask) = (row as i64, index as u16);
    draft
}

/// The handler of every mechanism's instructions.
pub(super) fn execute(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let (row, pc, privilege) = (op.imm as usize, pe.pc_of(op), pe.level());
    let executing = Executing { row, word: op.word, pc, privilege, rs1: pe.x(op.rn), rs2: pe.x(op.rm) };
    pe.run_mechanism(op.mask.into(), executing, rest, |pe, value| pe.set_x(op.rd, value))
}

/// True for a call and false for a return.
pub(super) fn is_call(kind: Kind) -> Option<bool> {
    match kind {
        Kind::Jump(_, true) | Kind::Indirect(true) => Some(true),
        Kind::Return => Some(false),
        _ => None,
    }
}

/// The handler of a call or return that a mechanism wants to see.
pub(super) fn hook(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let (draft, handler) = decode::find(op.word).expect("only base instructions are hooked");
    let is_direct = matches!(draft.cost.kind, Kind::Jump(..));
    let target = if is_direct { pe.pc_of(op).wrapping_add_signed(op.imm) } else { pe.x(op.rn) };
    let (is_call, link) = (is_call(draft.cost.kind) == Some(true), pe.pc_after(op));
    match pe
        .show_jump(op, &Jump { is_call, word: op.word, link, target, stack: pe.register(31), privilege: pe.level() })
    {
        Ok(()) => handler[0](pe, rest),
        Err(stop) => stop,
    }
}
