//! Exceptions and interrupts: which is taken, in which mode, and how it returns.

use std::fmt;

use mmu::{Access, Fault, Privilege};

use super::csr::{EXTENDED_ADDRESS_BITS, MIE, MPIE, MPP, MPRV, SIE, SPIE, SPP, sign_extend};
use super::{Hart, Interrupts, Op};
use crate::Stop;

/// A kind of exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    /// Its number in `mcause`, below 64.
    pub code: u8,
    /// What it is called in messages.
    pub name: &'static str,
}

macro_rules! exceptions {
    ($($constant:ident $code:literal $name:literal)*) => {
        impl Exception {
            $(#[doc = concat!("Cause ", $code, ": ", $name, ".")]
            pub const $constant: Exception = Exception { code: $code, name: $name };)*
        }
    };
}

exceptions! {
    FETCH_ACCESS 1 "instruction access fault"
    ILLEGAL_INSTRUCTION 2 "illegal instruction"
    BREAKPOINT 3 "breakpoint"
    MISALIGNED_LOAD 4 "misaligned load"
    LOAD_ACCESS 5 "load access fault"
    MISALIGNED_STORE 6 "misaligned store"
    STORE_ACCESS 7 "store access fault"
    USER_ECALL 8 "ecall from U mode"
    SUPERVISOR_ECALL 9 "ecall from S mode"
    MACHINE_ECALL 11 "ecall from M mode"
    FETCH_PAGE_FAULT 12 "instruction page fault"
    LOAD_PAGE_FAULT 13 "load page fault"
    STORE_PAGE_FAULT 15 "store page fault"
}

impl Exception {
    pub(crate) fn of(fault: Fault, access: Access) -> Self {
        let [fetch, load, store] = match fault {
            Fault::Page => [Self::FETCH_PAGE_FAULT, Self::LOAD_PAGE_FAULT, Self::STORE_PAGE_FAULT],
            _ => [Self::FETCH_ACCESS, Self::LOAD_ACCESS, Self::STORE_ACCESS],
        };
        match access {
            Access::Fetch => fetch,
            Access::Load => load,
            Access::Store | Access::Modify => store,
        }
    }

    pub(crate) fn misaligned(access: Access) -> Self {
        if access.writes() { Self::MISALIGNED_STORE } else { Self::MISALIGNED_LOAD }
    }
}

/// An exception or an interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    /// Which one.
    pub kind: Exception,
    /// Whether `kind` is an interrupt's.
    pub interrupt: bool,
    /// For `mtval`: an address, an instruction or a key.
    pub value: u64,
}

/// In order of priority.
const INTERRUPTS: [Exception; 6] = [
    Exception { code: 11, name: "machine external interrupt" },
    Exception { code: 3, name: "machine software interrupt" },
    Exception { code: 7, name: "machine timer interrupt" },
    Exception { code: 9, name: "supervisor external interrupt" },
    Exception { code: 1, name: "supervisor software interrupt" },
    Exception { code: 5, name: "supervisor timer interrupt" },
];

impl Trap {
    /// An exception.
    pub fn new(kind: Exception, value: u64) -> Self {
        Trap { kind, interrupt: false, value }
    }

    fn cause(self) -> u64 {
        u64::from(self.interrupt) << 63 | u64::from(self.kind.code)
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (cause {}", self.kind.name, self.kind.code)?;
        if !self.interrupt && !(8..=11).contains(&self.kind.code) {
            write!(f, ", tval {:#x}", self.value)?;
        }
        f.write_str(")")
    }
}

/// What fits of an address in 40 bits. One that does not fit still shows as bad (`encodeVirtualAddress`).
fn narrow(address: u64) -> u64 {
    let kept = sign_extend(address, EXTENDED_ADDRESS_BITS);
    if kept == address {
        address
    } else {
        sign_extend(address & !(1 << 39) | !address << 1 & 1 << 39, EXTENDED_ADDRESS_BITS)
    }
}

impl Hart {
    #[cold]
    #[inline(never)]
    pub(crate) fn raise_illegal(&mut self, op: &Op) -> Stop {
        let pc = self.pc_of(op);
        let compressed =
            || self.recent_fetch(pc).or(self.physical_address(pc)).and_then(|address| self.ram.read(address, 2));
        let bits = if op.size == 2 { compressed().unwrap_or(0) } else { op.word.into() };
        self.raise(op, Trap::new(Exception::ILLEGAL_INSTRUCTION, bits))
    }

    /// Sets the lines that devices drive.
    pub fn set_interrupt_lines(&mut self, lines: Interrupts) {
        self.isa.csrs.lines = lines;
    }

    /// The interrupts that would be taken now, if they were pending: those for M mode, and those for S mode.
    fn open_interrupts(&self) -> [u64; 2] {
        let csrs = &self.isa.csrs;
        let open = |mode, enable| csrs.privilege < mode || csrs.privilege == mode && csrs.mstatus & enable != 0;
        let machine = if open(Privilege::Machine, MIE) { !csrs.mideleg } else { 0 };
        let supervisor = if open(Privilege::Supervisor, SIE) { csrs.mideleg } else { 0 };
        [machine & csrs.mie, supervisor & csrs.mie]
    }

    /// Whether raising one of these lines now would trap.
    pub fn would_trap_on(&self, lines: Interrupts) -> bool {
        self.open_interrupts().iter().any(|open| open & lines.bits() != 0)
    }

    /// Whether `wfi` would end with these lines raised, beside what is pending.
    pub fn would_wake_on(&self, lines: Interrupts) -> bool {
        (self.isa.csrs.mip() | lines.bits()) & self.isa.csrs.mie != 0
    }

    /// The interrupt to take before the next instruction.
    #[inline]
    pub fn due_interrupt(&self) -> Option<Trap> {
        let pending = Some(self.isa.csrs.mip() & self.isa.csrs.mie).filter(|&pending| pending != 0)?;
        let due = self.open_interrupts().map(|open| open & pending).into_iter().find(|&due| due != 0)?;
        let kind = INTERRUPTS.into_iter().find(|kind| due >> kind.code & 1 != 0)?;
        Some(Trap { kind, interrupt: true, value: 0 })
    }

    /// Takes a trap at the current pc.
    pub fn enter_trap(&mut self, trap: Trap) {
        let csrs = &mut self.isa.csrs;
        let (from, status) = (csrs.privilege, csrs.mstatus);
        let delegated = if trap.interrupt { csrs.mideleg } else { csrs.medeleg } >> (trap.kind.code % 64) & 1 != 0;
        let registers = if delegated && from != Privilege::Machine {
            csrs.privilege = Privilege::Supervisor;
            csrs.mstatus = status & !(SIE | SPIE | SPP) | (status & SIE) << 4 | (from as u64) << 8;
            &mut csrs.supervisor
        } else {
            csrs.privilege = Privilege::Machine;
            csrs.mstatus = status & !(MIE | MPIE | MPP) | (status & MIE) << 4 | (from as u64) << 11;
            &mut csrs.machine
        };
        (registers.epc, registers.cause, registers.tval) = (narrow(self.pc), trap.cause(), narrow(trap.value));
        let vectored = trap.interrupt && registers.tvec & 1 == 1;
        self.pc = registers.tvec & !3 | if vectored { u64::from(trap.kind.code) << 2 } else { 0 };
        self.switch_context();
    }

    /// Does `mret` or `sret`, and gives the address to go on at.
    pub(crate) fn return_from(&mut self, mode: Privilege) -> u64 {
        let csrs = &mut self.isa.csrs;
        let status = csrs.mstatus;
        let pc = if mode == Privilege::Machine {
            csrs.privilege = csrs.previous_privilege();
            csrs.mstatus = status & !(MIE | MPP) | (status & MPIE) >> 4 | MPIE;
            csrs.machine.epc
        } else {
            csrs.privilege = if status & SPP != 0 { Privilege::Supervisor } else { Privilege::User };
            csrs.mstatus = status & !(SIE | SPP) | (status & SPIE) >> 4 | SPIE;
            csrs.supervisor.epc
        };
        if csrs.privilege != Privilege::Machine {
            csrs.mstatus &= !MPRV;
        }
        self.trap_returns += 1;
        self.switch_context();
        pc
    }

    /// Whether `mstatus.FS` has the FPU on.
    pub fn float_is_enabled(&self) -> bool {
        self.isa.csrs.float_enabled()
    }

    /// Whether any PMP region is on.
    pub fn pmp_is_configured(&self) -> bool {
        self.isa.csrs.pmp.is_configured()
    }
}
