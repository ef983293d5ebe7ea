//! System registers and system instructions, and what traps them.

mod access;
mod identity;
mod maintenance;
mod pmu;
mod registers;
mod timer;

pub(super) use maintenance::{Maintenance, maintain};
pub(super) use pmu::Pmu;
pub(super) use registers::{Named, Reg, Registers, number};
pub use timer::PrivateLines;

use super::exception::class;
use super::{Level, Pe, Trap};
use crate::pattern::field;

/// Bits of `HCR_EL2`.
pub(super) mod hcr {
    pub const FMO: u64 = 1 << 3;
    pub const IMO: u64 = 1 << 4;
    pub const AMO: u64 = 1 << 5;
    pub const VF: u64 = 1 << 6;
    pub const VI: u64 = 1 << 7;
    pub const VSE: u64 = 1 << 8;
    pub const TWI: u64 = 1 << 13;
    pub const TWE: u64 = 1 << 14;
    pub const TID1: u64 = 1 << 16;
    pub const TID2: u64 = 1 << 17;
    pub const TID3: u64 = 1 << 18;
    pub const TSC: u64 = 1 << 19;
    pub const TIDCP: u64 = 1 << 20;
    pub const TACR: u64 = 1 << 21;
    pub const TSW: u64 = 1 << 22;
    pub const TPCP: u64 = 1 << 23;
    pub const TPU: u64 = 1 << 24;
    pub const TTLB: u64 = 1 << 25;
    pub const TVM: u64 = 1 << 26;
    pub const TGE: u64 = 1 << 27;
    pub const TDZ: u64 = 1 << 28;
    pub const HCD: u64 = 1 << 29;
    pub const TRVM: u64 = 1 << 30;
    pub const RW: u64 = 1 << 31;
    pub const E2H: u64 = 1 << 34;
    pub const TLOR: u64 = 1 << 35;
    pub const TERR: u64 = 1 << 36;
    pub const TEA: u64 = 1 << 37;
}

/// Bits of `SCTLR_ELx`.
pub(super) mod sctlr {
    pub const A: u64 = 1 << 1;
    pub const SA: u64 = 1 << 3;
    pub const SA0: u64 = 1 << 4;
    pub const UMA: u64 = 1 << 9;
    pub const DZE: u64 = 1 << 14;
    pub const UCT: u64 = 1 << 15;
    pub const NTWI: u64 = 1 << 16;
    pub const NTWE: u64 = 1 << 18;
    pub const SPAN: u64 = 1 << 23;
    pub const UCI: u64 = 1 << 26;
}

/// What a block has stopped for with [`Why::HostCall`](crate::Why::HostCall).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostCall {
    /// `hlt #0xf000`.
    Semihosting,
    /// `hvc` or `smc`, whichever reaches firmware.
    Firmware,
}

/// What keeps a system instruction from running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Undefined,
    /// It traps to this level at least.
    To(Level),
    Float,
}

impl Pe {
    /// The call that the last block stopped for.
    pub fn host_call(&self) -> HostCall {
        self.isa.host_call
    }

    /// Refuses an instruction at EL0 unless the kernel has set this bit of its `SCTLR_ELx`.
    pub(super) fn needs_at_el0(&self, bit: u64) -> Result<(), Refusal> {
        if self.level() == Level::El0 && self.isa.regime.sctlr & bit == 0 {
            Err(Refusal::To(Level::El1))
        } else {
            Ok(())
        }
    }

    /// Refuses an instruction below EL2 if a register has one of these bits.
    fn trapped_by(&self, register: Reg, bits: u64) -> Result<(), Refusal> {
        if self.level() < Level::El2 && self.has(register, bits) { Err(Refusal::To(Level::El2)) } else { Ok(()) }
    }

    /// The same for `HCR_EL2`, whose traps do not apply to a host's applications.
    pub(super) fn trapped_by_hcr(&self, bits: u64) -> Result<(), Refusal> {
        if self.is_host() { Ok(()) } else { self.trapped_by(Reg::HCR_EL2, bits) }
    }

    /// The exception for a refused `msr`, `mrs` or `sys`.
    pub(super) fn system_trap(&self, word: u32, refusal: Refusal) -> Trap {
        // op0, op2, op1, CRn, Rt, CRm and the direction.
        let fields = [(20, 19, 20), (7, 5, 17), (18, 16, 14), (15, 12, 10), (4, 0, 5), (11, 8, 1), (21, 21, 0)];
        match refusal {
            Refusal::To(level) => {
                Trap::new(class::SYSTEM, fields.map(|(high, low, at)| field(word, high, low) << at).iter().sum())
                    .to(level)
            }
            Refusal::Float => self.float_trap().unwrap_or(Trap::undefined(word)),
            Refusal::Undefined => Trap::undefined(word),
        }
    }
}
