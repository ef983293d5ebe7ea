//! What the host needs in order to stand in for EL0's kernel.

use mmu::Access;
use mmu::arm::{Invalidation, Reason};

use super::exception::class;
use super::pe::Pstate;
use super::system::{Named, Reg, sctlr};
use super::{Level, Pe, Trap};

/// What a kernel makes of an exception from EL0.
#[derive(Clone, Copy, Debug)]
pub enum UserTrap {
    /// `svc`.
    Call,
    /// The page tables refused an access to this address.
    PageFault(u64, Access),
    /// This address had to be aligned.
    Misaligned(u64),
    /// `brk`.
    Breakpoint,
    /// Anything else.
    Illegal,
}

impl Pe {
    /// Goes to EL0 as Linux sets it up: 48-bit addresses whose top byte is ignored, and these page tables.
    pub fn start_application(&mut self, root: u64) {
        let system = &mut self.isa.system;
        let mmu_and_caches = 0x1005;
        system[Reg::SCTLR_EL1] =
            system[Reg::SCTLR_EL1] & !sctlr::NTWI | mmu_and_caches | sctlr::UCI | sctlr::UCT | sctlr::DZE;
        (system[Reg::TCR_EL1], system[Reg::MAIR_EL1], system[Reg::TTBR0_EL1]) = (0x22_8080_3510, 0xff, root);
        (system[Reg::CPACR_EL1], system[Reg::CNTKCTL_EL1]) = (3 << 20, 2);
        self.set_pstate(Pstate { level: Level::El0, own_stack: false, masks: 0, ..self.isa.pstate });
        self.clear_filters();
    }

    /// Does `tlbi vaae1` for an address, or else `tlbi vmalle1`.
    pub fn invalidate_translations(&mut self, address: Option<u64>) {
        self.isa.tlbs.invalidate(Invalidation::Virtual { guest: Some(0), asid: None, address, last_level: false });
        self.clear_filters();
    }

    /// `NZCV`, `FPCR`, `FPSR` and `TPIDR_EL0`.
    pub fn thread_registers(&self) -> [u64; 4] {
        [
            u64::from(self.isa.flags) << 28,
            self.isa.fpu.control(),
            self.isa.fpu.status(),
            self.isa.system[Reg::TPIDR_EL0],
        ]
    }

    /// Writes those.
    pub fn set_thread_registers(&mut self, [flags, control, status, pointer]: [u64; 4]) {
        (self.isa.flags, self.isa.system[Reg::TPIDR_EL0]) = ((flags >> 28) as u8 & 15, pointer);
        self.isa.fpu.set_control(control);
        self.isa.fpu.set_status(status);
    }

    /// Does what Linux would for the instruction at the pc, if that is `wfi` or reads an ID register.
    pub fn emulate(&mut self, trap: Trap) -> bool {
        let word = trap.undefined_word().filter(|word| word & 0xffff_f800 == 0xd538_0000);
        // Linux shows the features that a program can use, and fixed values for the rest.
        let value = word.and_then(|word| Named::new((word >> 5) as u16)).map(|named| match named.register {
            Reg::MIDR_EL1 | Reg::ID_AA64ISAR0_EL1 | Reg::ID_AA64ISAR1_EL1 => self.isa.system[named.register],
            Reg::MPIDR_EL1 => 1 << 31,
            Reg::ID_AA64PFR0_EL1 => 0x11_0011,
            Reg::ID_AA64DFR0_EL1 => 6,
            Reg::ID_AA64MMFR0_EL1 => 0xff00_0000,
            _ => 0,
        });
        if let Some((number, value)) = word.map(|word| word as u8 % 32).zip(value).filter(|&(number, _)| number != 31) {
            self.set_register(number, value);
        }
        let is_done = value.is_some() || trap.class == class::WAIT;
        self.pc = self.pc.wrapping_add(4 * u64::from(is_done));
        is_done
    }

    /// Sorts an exception that is about to be taken.
    pub fn user_trap(&self, trap: Trap) -> UserTrap {
        // `WnR`, unless `CM` says that it is a cache operation.
        let access = if trap.details & 0x140 == 0x40 { Access::Store } else { Access::Load };
        match trap.class {
            class::SVC => UserTrap::Call,
            class::BRK => UserTrap::Breakpoint,
            class::SP_ALIGNMENT => UserTrap::Misaligned(self.register(31)),
            class::PC_ALIGNMENT => UserTrap::Misaligned(self.pc),
            _ if trap.reason() == Some(Reason::Alignment) => UserTrap::Misaligned(trap.address),
            class::DATA_ABORT => UserTrap::PageFault(trap.address, access),
            class::INSTRUCTION_ABORT => UserTrap::PageFault(trap.address, Access::Fetch),
            _ => UserTrap::Illegal,
        }
    }
}
