//! The built-in mechanisms, each a thin adapter over a crate that knows nothing of processors, and their handlers.

mod regvault;
mod sealpk;

use super::extensions::i::jalr_target;
use super::{Hart, Rest, Rv64};
use crate::pattern::field;
use crate::{Executing, Jump, MechanismKind, Stop};

const JAL: u32 = 0x6f;
const JALR: u32 = 0x67;

/// Every mechanism that a hart can have. A new one needs its module and its place here, and nothing else.
pub(super) const ALL: &[MechanismKind<Rv64>] = &[crate::regvault::kind(), sealpk::KIND];

/// The handler of every mechanism's instructions.
pub(super) fn execute(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let (index, row) = (op.imm as usize >> 16, op.imm as usize & 0xffff);
    let (pc, privilege) = (hart.pc_of(op), hart.privilege());
    let executing = Executing { row, word: op.word, pc, privilege, rs1: hart.rs1(op), rs2: hart.rs2(op) };
    hart.run_mechanism(index, executing, rest, |hart, value| hart.set_rd(op, value))
}

/// True for a call and false for a return, by the manual's hints.
pub(super) fn is_call(word: u32) -> Option<bool> {
    match (word & 0x7f, field(word, 11, 7), field(word, 19, 15)) {
        (JAL | JALR, 1 | 5, _) => Some(true),
        (JALR, _, 1 | 5) => Some(false),
        _ => None,
    }
}

/// The handler of a call or return that a mechanism wants to see.
pub(super) fn hook(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let (word, link, stack, privilege) = (op.word, hart.pc_after(op), hart.register(2), hart.privilege());
    let target =
        if word & 0x7f == JAL { hart.pc_of(op).wrapping_add_signed(op.imm.into()) } else { jalr_target(hart, op) };
    match hart.show_jump(op, &Jump { is_call: is_call(word) == Some(true), word, link, target, stack, privilege }) {
        Ok(()) => (hart.isa.decoder.row(word).run[0])(hart, rest),
        Err(stop) => stop,
    }
}
