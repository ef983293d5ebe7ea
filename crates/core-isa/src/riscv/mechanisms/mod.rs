//! The built-in mechanisms, each a thin adapter over a crate that knows nothing of processors, and their handlers.

mod regvault;
mod sealpk;

use timing::{Flags, Transfer};

use super::extensions::i::jalr_target;
use super::{Hart, Rest, Rv64};
use crate::op::next_unless;
use crate::{Executing, MechanismKind, Stop};

/// Every mechanism that a hart can have. A new one needs its module and its place here, and nothing else.
pub(super) const ALL: &[MechanismKind<Rv64>] = &[crate::regvault::kind(), sealpk::KIND];

/// The handler of every mechanism's instructions.
pub(super) fn execute(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let (index, row) = (op.imm as usize >> 16, op.imm as usize & 0xffff);
    let (pc, privilege) = (hart.pc_of(op), hart.privilege());
    let executing = Executing { row, word: op.word, pc, privilege, rs1: hart.rs1(op), rs2: hart.rs2(op) };
    let result = hart.run_mechanism(index, op.index, executing).map(|value| hart.set_rd(op, value));
    next_unless(result, hart, op, rest)
}

/// The handler of a call or return that a mechanism wants to see.
pub(super) fn hook(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let shape = hart.isa.decoder.decode(op.word).1;
    let direct = hart.pc_of(op).wrapping_add_signed(op.imm.into());
    let target = if shape.transfer == Transfer::Jump { direct } else { jalr_target(hart, op) };
    match hart.show_jump(shape.flags & (Flags::CALL | Flags::RETURN), hart.pc_after(op), target) {
        Ok(()) => (hart.isa.decoder.row(op.word).run[0])(hart, rest),
        Err(trap) => hart.raise(op, trap),
    }
}
