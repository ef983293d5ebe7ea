//! Pre-decoded operations, and the ways that a block of them stops.

use std::ops::Deref;

use timing::Owner;

use crate::thread::Handler;
use crate::{Cpu, Isa};

/// An instruction, ready to run. It does not depend on its address: [`Cpu::pc`] holds that of its block.
pub struct Op<I: Isa> {
    pub(crate) run: Handler<I>,
    pub(crate) operands: I::Operands,
    /// Its place in the block, in operations and in bytes.
    pub(crate) index: u8,
    pub(crate) offset: u8,
    pub(crate) size: u8,
    pub(crate) owner: Owner,
}

impl<I: Isa> Copy for Op<I> {}

impl<I: Isa> Clone for Op<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I: Isa> Deref for Op<I> {
    type Target = I::Operands;

    #[inline(always)]
    fn deref(&self) -> &I::Operands {
        &self.operands
    }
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
    /// An instruction changed privileged state, so an interrupt may be due or the processor asleep. Or it took long.
    System,
    /// A store changed watched bytes: see [`Cpu::watched_stores`].
    Watched,
    /// A call such as `ecall` or `svc` retired, and its trap is in [`Cpu::raised`].
    Call,
    /// The next instruction traps.
    Trap,
    /// The next instruction is a data access that traps.
    AccessTrap,
    /// The next instruction has not run: it needs an answer to [`Cpu::device_request`].
    Device,
    /// The next instruction has not run: a mechanism holds it up. See [`Cpu::stall`].
    Stall,
    /// The next instruction has not run: it is a call to the host, such as for semihosting.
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

impl<I: Isa> Cpu<I> {
    #[inline(always)]
    pub(crate) fn pc_of(&self, op: &Op<I>) -> u64 {
        self.pc.wrapping_add(op.offset.into())
    }

    #[inline(always)]
    pub(crate) fn pc_after(&self, op: &Op<I>) -> u64 {
        self.pc_of(op).wrapping_add(op.size.into())
    }

    /// Retires `op`, and leaves its block for `pc`.
    #[inline(always)]
    pub(crate) fn leave(&mut self, op: &Op<I>, pc: u64, why: Why) -> Stop {
        self.pc = pc;
        self.isa.leave_block(op, true);
        Stop { retired: op.index + 1, why }
    }

    #[inline(always)]
    pub(crate) fn stop_after(&mut self, op: &Op<I>, why: Why) -> Stop {
        self.leave(op, self.pc_after(op), why)
    }

    /// Takes a branch or a direct jump.
    #[inline(always)]
    pub(crate) fn jump_by(&mut self, op: &Op<I>, offset: i64) -> Stop {
        let why = if offset == 0 { Why::Spin } else { Why::Taken };
        self.leave(op, self.pc_of(op).wrapping_add_signed(offset), why)
    }

    #[cold]
    pub(crate) fn stop_before(&mut self, op: &Op<I>, why: Why) -> Stop {
        self.pc = self.pc_of(op);
        self.isa.leave_block(op, false);
        Stop { retired: op.index, why }
    }

    #[cold]
    pub(crate) fn raise(&mut self, op: &Op<I>, trap: I::Trap) -> Stop {
        self.raised = trap;
        self.stop_before(op, Why::Trap)
    }
}
