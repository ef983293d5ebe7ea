//! What a mechanism is shown.

use std::ops::Range;

use mmu::Access;

use crate::Isa;

/// An instruction that is being executed.
#[non_exhaustive]
pub struct Executing<I: Isa> {
    /// Its index in [`Mechanism::instructions`](super::Mechanism::instructions).
    pub row: usize,
    /// Its encoding.
    pub word: u32,
    /// Its address.
    pub pc: u64,
    /// The mode.
    pub privilege: I::Privilege,
    /// Its first operand.
    pub rs1: u64,
    /// Its second.
    pub rs2: u64,
}

impl<I: Isa> Executing<I> {
    /// One at address zero, with these operands.
    pub fn new(row: usize, word: u32, privilege: I::Privilege, [rs1, rs2]: [u64; 2]) -> Self {
        Executing { row, word, pc: 0, privilege, rs1, rs2 }
    }

    /// The trap for refusing it.
    pub fn illegal(&self) -> I::Trap {
        I::illegal(self.word)
    }
}

/// A load, a store or a fetch that is about to happen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Accessing<I: Isa> {
    /// Its virtual address.
    pub address: u64,
    /// Which of those it is.
    pub kind: Access,
    /// The mode.
    pub privilege: I::Privilege,
    /// Its page's whole entry in the page table; on AArch64, stage 1's.
    pub entry: u64,
    /// The spare bits of that: 63:54 on RV64, and 62:55 on AArch64.
    pub tag: u16,
}

/// A call or a return that is about to happen.
///
/// On RV64 a call links `ra` or `t0`, and a return jumps through one of them without linking. On AArch64 they are `bl`, `blr` and
/// `ret`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Jump<I: Isa> {
    /// If not, it is a return.
    pub is_call: bool,
    /// Its encoding.
    pub word: u32,
    /// The address behind it, which a call returns to.
    pub link: u64,
    /// Where it leads.
    pub target: u64,
    /// The stack pointer.
    pub stack: u64,
    /// The mode.
    pub privilege: I::Privilege,
}

impl<I: Isa> Jump<I> {
    /// The trap for refusing it as an illegal instruction.
    pub fn illegal(&self) -> I::Trap {
        I::illegal(self.word)
    }
}

/// A Linux program, as its kernel reaches it in a system call. An error is Linux's number for it, negated.
pub trait Program {
    /// Reads its memory.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), i64>;

    /// Writes it.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), i64>;

    /// Gives mapped pages a [tag](Accessing::tag), at the cost of `mprotect`. The range starts on a page.
    fn tag(&mut self, addresses: Range<u64>, tag: u16) -> Result<(), i64>;
}

/// Software that is not run, and whose work the simulator does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StandIn {
    /// That below a kernel.
    Firmware,
    /// That below a Linux program, firmware included.
    Kernel,
}
