//! Tells the user why a guest is stuck, and what to do about it.

use core_isa::riscv::{Exception, Hart, Trap};
use mmu::Privilege;
use report::{Exit, Reason};

use crate::Machine;

const HOW_TO_EXIT: &str = "To end a run, write 0x5555 to the test finisher at 0x100000, or use `tohost` or semihosting";

/// A trap, with what was true when it was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Taken {
    trap: Trap,
    pc: u64,
    privilege: Privilege,
    float_enabled: bool,
    pmp_configured: bool,
}

impl Taken {
    pub fn new(hart: &Hart, trap: Trap) -> Self {
        let (float_enabled, pmp_configured) = (hart.float_is_enabled(), hart.pmp_is_configured());
        Taken { trap, pc: hart.pc, privilege: hart.privilege(), float_enabled, pmp_configured }
    }

    /// What commonly lies behind such a trap, where Rocket is stricter than QEMU.
    fn hint(&self) -> Option<&'static str> {
        let (opcode, csr) = (self.trap.value & 0x7f, self.trap.value >> 20);
        let float = matches!(opcode, 0x07 | 0x27 | 0x43 | 0x47 | 0x4b | 0x4f | 0x53);
        Some(match self.trap.kind {
            Exception::ILLEGAL_INSTRUCTION if float && !self.float_enabled => "the FPU is off: set mstatus.FS first",
            Exception::ILLEGAL_INSTRUCTION if (opcode, csr) == (0x73, 0xc01) => {
                "Rocket has no `time` register: read mtime at 0x200bff8"
            }
            Exception::ILLEGAL_INSTRUCTION if opcode == 0x6b => {
                "RegVault refuses user mode, a reversed byte range and a failed integrity check, and needs regvault.enabled"
            }
            Exception::ILLEGAL_INSTRUCTION => "the core is RV64GC: build with -march=rv64gc",
            Exception::MISALIGNED_LOAD | Exception::MISALIGNED_STORE => {
                "Rocket always traps on these: build with -mstrict-align"
            }
            Exception::FETCH_ACCESS if self.privilege != Privilege::Machine && !self.pmp_configured => {
                "S and U mode can reach nothing until a PMP region is set"
            }
            Exception::FETCH_ACCESS | Exception::LOAD_ACCESS | Exception::STORE_ACCESS => {
                "no RAM or device takes that access, or PMP forbids it; RAM is memory.size bytes from 0x80000000"
            }
            Exception::FETCH_PAGE_FAULT | Exception::LOAD_PAGE_FAULT | Exception::STORE_PAGE_FAULT => {
                "Rocket never sets a page's A and D bits, and keeps even an invalid entry until sfence.vma"
            }
            _ => return None,
        })
    }
}

fn stuck(sentences: impl IntoIterator<Item = Option<String>>) -> Exit {
    Exit::new(Reason::Stuck).with_message(sentences.into_iter().flatten().collect::<Vec<_>>().join(". "))
}

impl Machine {
    fn place(&self, pc: u64) -> String {
        self.symbols.nearest(pc).map_or_else(|| format!("{pc:#x}"), |symbol| format!("{pc:#x} <{symbol}>"))
    }

    fn describe(&self, taken: Taken) -> String {
        let hint = taken.hint().map_or_else(String::new, |hint| format!("; {hint}"));
        format!("{} at {}{hint}", taken.trap, self.place(taken.pc))
    }

    fn first_trap(&self) -> Option<String> {
        self.watchdog
            .unreturned(&self.hart)
            .map(|taken| format!("The first trap that did not return: {}", self.describe(taken)))
    }

    pub(crate) fn stuck_in_traps(&self) -> Exit {
        let first = self.watchdog.unreturned(&self.hart);
        let last = self.watchdog.streak.map(|(taken, ..)| taken).filter(|&taken| Some(taken) != first);
        let vector = if self.hart.privilege() == Privilege::Machine { "mtvec" } else { "stvec" };
        stuck([
            Some(format!("it traps for ever, because the trap handler at {} traps at once", self.place(self.hart.pc))),
            self.first_trap(),
            last.map(|taken| format!("Then: {}", self.describe(taken))),
            Some(format!("Mend that, or point {vector} at a working handler")),
        ])
    }

    pub(crate) fn stuck_in_loop(&self, length: u64, trap: Option<Taken>) -> Exit {
        let what = if length == 1 {
            "it jumps to itself".into()
        } else {
            format!("it repeats the same {length} instructions")
        };
        let first = self.watchdog.unreturned(&self.hart);
        stuck([
            Some(format!("{what} at {}, in a loop that no interrupt can end", self.place(self.hart.pc))),
            self.first_trap(),
            trap.filter(|_| trap != first).map(|taken| format!("The loop takes this trap: {}", self.describe(taken))),
            trap.is_none().then(|| HOW_TO_EXIT.into()),
        ])
    }

    pub(crate) fn stuck_in_livelock(&self) -> Exit {
        stuck([
            Some("this core would try one access for ever, as fetching it again evicts what it needs".into()),
            Some("The counts include some instructions beyond it, and mean nothing".into()),
            Some("Raise dcache.ways or itlb.entries".into()),
        ])
    }

    pub(crate) fn stuck_asleep(&self) -> Exit {
        let wfi = self.place(self.hart.pc.wrapping_sub(4));
        stuck([
            Some(format!("it waits for an interrupt (wfi at {wfi}), but none that mie enables can come")),
            self.first_trap(),
            Some(HOW_TO_EXIT.into()),
        ])
    }
}
