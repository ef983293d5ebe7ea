//! Pre-decoded operations, and the ways that a block of them stops.

use timing::Owner;

use super::thread::{Handler, Rest, next};
use super::{Hart, Trap};

/// An instruction, ready to run. It does not depend on its address: [`Hart::pc`] holds that of its block.
#[derive(Clone, Copy)]
pub(crate) struct Op {
    pub run: Handler,
    pub imm: i32,
    /// Its 32-bit encoding; that of its expansion if it is compressed.
    pub word: u32,
    /// Indices into [`Hart::registers`].
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    /// Its place in the block, in operations and in bytes.
    pub index: u8,
    pub offset: u8,
    pub size: u8,
    /// Data accesses in the block up to and including it.
    pub accesses: u8,
    pub owner: Owner,
}

/// Why a block stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// It ran to its end.
    Next,
    /// A branch was taken, or a jump.
    Taken,
    /// A branch or jump went to itself.
    Spin,
    /// An instruction changed privileged state, so an interrupt may be due or the hart asleep.
    System,
    /// A store changed watched bytes: see [`Hart::watched_store`].
    Watched,
    /// `ecall` or `ebreak` retired, and its trap is in [`Hart::raised`].
    Call,
    /// The next instruction traps.
    Trap,
    /// The next instruction is a data access that traps.
    AccessTrap,
    /// The next instruction has not run: it needs an answer to [`Hart::device_request`].
    Device,
    /// The next instruction has not run: it is a semihosting call.
    HostCall,
}

/// How a block stopped.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// Operations that retired.
    pub retired: u8,
    /// What happened then.
    pub why: Why,
}

/// Goes on after an operation that may have trapped.
#[inline(always)]
pub(crate) fn next_unless(result: Result<(), Trap>, hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    match result {
        Ok(()) => next(hart, rest),
        Err(trap) => hart.raise(op, trap),
    }
}

impl Hart {
    #[inline(always)]
    pub(crate) fn pc_of(&self, op: &Op) -> u64 {
        self.pc.wrapping_add(op.offset.into())
    }

    #[inline(always)]
    pub(crate) fn pc_after(&self, op: &Op) -> u64 {
        self.pc_of(op).wrapping_add(op.size.into())
    }

    #[inline(always)]
    pub(crate) fn rs1(&self, op: &Op) -> u64 {
        self.registers[usize::from(op.rs1)]
    }

    #[inline(always)]
    pub(crate) fn rs2(&self, op: &Op) -> u64 {
        self.registers[usize::from(op.rs2)]
    }

    #[inline(always)]
    pub(crate) fn set_rd(&mut self, op: &Op, value: u64) {
        self.registers[usize::from(op.rd)] = value;
    }

    /// Retires `op`, and leaves its block for `pc`.
    #[inline(always)]
    pub(crate) fn leave(&mut self, op: &Op, pc: u64, why: Why) -> Stop {
        self.pc = pc;
        self.accesses += u64::from(op.accesses);
        Stop { retired: op.index + 1, why }
    }

    #[inline(always)]
    pub(crate) fn stop_after(&mut self, op: &Op, why: Why) -> Stop {
        self.leave(op, self.pc_after(op), why)
    }

    /// Takes a branch or a direct jump.
    #[inline(always)]
    pub(crate) fn jump(&mut self, op: &Op) -> Stop {
        let why = if op.imm == 0 { Why::Spin } else { Why::Taken };
        self.leave(op, self.pc_of(op).wrapping_add_signed(op.imm.into()), why)
    }

    #[cold]
    pub(crate) fn stop_before(&mut self, op: &Op, why: Why) -> Stop {
        self.pc = self.pc_of(op);
        self.accesses += u64::from(op.accesses) - u64::from(super::decode::is_access(op.word));
        Stop { retired: op.index, why }
    }

    #[cold]
    pub(crate) fn raise(&mut self, op: &Op, trap: Trap) -> Stop {
        self.raised = trap;
        self.stop_before(op, Why::Trap)
    }
}
