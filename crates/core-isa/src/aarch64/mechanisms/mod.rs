//! The built-in mechanisms, and how any mechanism's instructions run.

mod regvault;

use timing::a55::{Kind, Slots, Unit};
use timing::{Class, Flags};

use super::row::{Cost, Draft, LATE, RD, RM, RN};
use super::{Aarch64, Pe, Rest, decode};
use crate::op::next_unless;
use crate::{Executing, Instruction, MechanismKind, Stop};

/// Every mechanism that a [`Pe`] can have. A new one needs its module and its place here, and nothing else.
pub(super) const ALL: &[MechanismKind<Aarch64>] = &[crate::regvault::kind()];

/// Where a mechanism's instruction has its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    let result = pe.run_mechanism(op.mask.into(), op.index, executing).map(|value| pe.set_x(op.rd, value));
    next_unless(result, pe, op, rest)
}

pub(super) fn jump_kind(kind: Kind) -> Flags {
    match kind {
        Kind::Jump(_, true) | Kind::Indirect(true) => Flags::CALL,
        Kind::Return => Flags::RETURN,
        _ => Flags::empty(),
    }
}

/// The handler of a call or return that a mechanism wants to see.
pub(super) fn hook(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let (draft, handler) = decode::find(op.word).expect("only base instructions are hooked");
    let is_direct = matches!(draft.cost.kind, Kind::Jump(..));
    let target = if is_direct { pe.pc_of(op).wrapping_add_signed(op.imm) } else { pe.x(op.rn) };
    match pe.show_jump(jump_kind(draft.cost.kind), pe.pc_after(op), target) {
        Ok(()) => handler[0](pe, rest),
        Err(trap) => pe.raise(op, trap),
    }
}
