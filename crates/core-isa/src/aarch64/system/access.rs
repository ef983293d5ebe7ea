//! `mrs` and `msr`: who may reach a register, which one a name stands for, and those that are more than a value.

use super::registers::{Bits, Gate, Named, Reg};
use super::{Refusal, hcr, identity, sctlr};
use crate::aarch64::pe::Pstate;
use crate::aarch64::{Level, Pe};

const MDCR_TDE: u64 = 1 << 8;
const CPTR_TCPAC: u64 = 1 << 31;

/// The lowest level that may use a number, by its op1.
fn level_of(number: u16) -> Option<Level> {
    match number >> 11 & 7 {
        3 => Some(Level::El0),
        0..=2 => Some(Level::El1),
        4 | 5 => Some(Level::El2),
        _ => None,
    }
}

impl Pe {
    /// Refuses a number that is for a higher level, or left to the implementation while EL2 traps those.
    pub(in crate::aarch64) fn check_number(&self, number: u16) -> Result<(), Refusal> {
        if self.level() == Level::El1 && number >> 14 != 2 && matches!(number >> 7 & 15, 11 | 15) {
            self.trapped_by_hcr(hcr::TIDCP)?;
        }
        level_of(number).filter(|&level| level <= self.level()).map(drop).ok_or(Refusal::Undefined)
    }

    /// The register that an access reaches.
    fn resolve(&self, named: Named, writes: bool) -> Result<Named, Refusal> {
        use Reg::*;
        let (level, description) = (self.level(), named.register.description());
        let highest = if self.isa.options.has_el2 { Level::El2 } else { Level::El1 };
        let (is_alias, has_vhe) = (named.number >> 11 & 7 == 5, self.has(HCR_EL2, hcr::E2H));
        let exists = match named.register {
            _ if description.bits == if writes { Bits::Read } else { Bits::Write } => false,
            TPIDRRO_EL0 | PMUSERENR_EL0 => !writes || level > Level::El0,
            CNTFRQ_EL0 => !writes || level == highest,
            SP_EL0 => self.isa.pstate.own_stack,
            RVBAR_EL1 => highest == Level::El1,
            _ => !is_alias || has_vhe,
        };
        if !exists {
            return Err(Refusal::Undefined);
        }
        self.pass_gate(named, description.gate, writes)?;
        let register = match (named.register, description.twin) {
            (_, Some(twin)) if !is_alias && (level == Level::El2 && has_vhe || self.is_host()) => twin,
            (MIDR_EL1, _) if level == Level::El1 => VPIDR_EL2,
            (MPIDR_EL1, _) if level == Level::El1 => VMPIDR_EL2,
            (DISR_EL1, _) if level == Level::El1 && self.has(HCR_EL2, hcr::AMO) => VDISR_EL2,
            (register, _) => register,
        };
        Ok(Named { register, ..named })
    }

    fn pass_gate(&self, named: Named, gate: Gate, writes: bool) -> Result<(), Refusal> {
        match gate {
            Gate::Free | Gate::Hypervisor => Ok(()),
            Gate::Hcr(bits) => self.trapped_by_hcr(bits),
            Gate::Memory => self.trapped_by_hcr(if writes { hcr::TVM } else { hcr::TRVM }),
            Gate::Cpacr => self.trapped_by(Reg::CPTR_EL2, CPTR_TCPAC),
            Gate::Float => self.isa.has_float.then_some(()).ok_or(Refusal::Float),
            Gate::Masks => self.pass_masks_gate(),
            Gate::CacheType => self.needs_at_el0(sctlr::UCT).and_then(|()| self.trapped_by_hcr(hcr::TID2)),
            Gate::Debug(bit) => self.trapped_by(Reg::MDCR_EL2, MDCR_TDE | bit),
            Gate::Pmu(read, write) => self.pass_pmu_gate(named, if writes { write } else { read }),
            Gate::Timer(bits) => self.pass_timer_gate(bits),
        }
    }

    /// That of `DAIF`.
    pub(in crate::aarch64) fn pass_masks_gate(&self) -> Result<(), Refusal> {
        self.needs_at_el0(if self.is_host() { 0 } else { sctlr::UMA })
    }

    /// Does `mrs`. `named` is what decode found for the number.
    pub(in crate::aarch64) fn read_system(&mut self, number: u16, named: Option<Named>) -> Result<u64, Refusal> {
        self.check_number(number)?;
        let Some(named) = named else {
            let mechanism = &self.mechanisms[self.mechanism_with_csr(number).ok_or(Refusal::Undefined)?].mechanism;
            return mechanism.read_csr(number, self.level()).ok_or(Refusal::Undefined);
        };
        let named = self.resolve(named, false)?;
        self.volatile |= named.register == Reg::ISR_EL1 || named.is_timer() || named.is_pmu();
        Ok(self.value_of(named))
    }

    /// Does `msr`.
    pub(in crate::aarch64) fn write_system(
        &mut self,
        number: u16,
        named: Option<Named>,
        value: u64,
    ) -> Result<(), Refusal> {
        self.check_number(number)?;
        let Some(named) = named else {
            let (index, level) = (self.mechanism_with_csr(number).ok_or(Refusal::Undefined)?, self.level());
            return self.write_mechanism_csr(index, number, level, value).then_some(()).ok_or(Refusal::Undefined);
        };
        self.assign(self.resolve(named, true)?, value);
        Ok(())
    }

    /// A system register by its name or number, whatever the level.
    pub fn system_register(&self, name: &str) -> Option<u64> {
        let number = Named::parse(name)?;
        match Named::new(number) {
            Some(named) => Some(self.value_of(named)),
            None => self.mechanisms[self.mechanism_with_csr(number)?].mechanism.read_csr(number, Level::El2),
        }
    }

    /// Writes one, and says whether it controls the core. `None` if it cannot be written.
    pub fn set_system_register(&mut self, name: &str, value: u64) -> Option<bool> {
        let number = Named::parse(name)?;
        let Some(named) = Named::new(number) else {
            let index = self.mechanism_with_csr(number)?;
            return self.mechanisms[index].mechanism.write_csr(number, Level::El2, value).then_some(false);
        };
        let exists = self.isa.options.has_el2 || level_of(number) < Some(Level::El2);
        (exists && named.register.description().bits != Bits::Read).then(|| {
            self.assign(named, value);
            named.is_control()
        })
    }

    /// The stack pointer of a level.
    fn stack(&self, level: Level) -> Option<u64> {
        let state = self.isa.pstate;
        let current = if state.own_stack { state.level } else { Level::El0 };
        (level != current).then_some(self.isa.stacks[level as usize])
    }

    fn value_of(&self, named: Named) -> u64 {
        use Reg::*;
        let (state, system) = (self.saved_state(), &self.isa.system);
        match named.register {
            _ if named.is_timer() => self.read_timer(named.register),
            _ if named.is_pmu() => self.read_pmu(named),
            NZCV => state & 0xf000_0000,
            DAIF => state & 0x3c0,
            SPSel => state & 1,
            CurrentEL => state & 12,
            PAN => state & 1 << 22,
            UAO => state & 1 << 23,
            FPCR => self.isa.fpu.control(),
            FPSR => self.isa.fpu.status(),
            SP_EL0 => self.stack(Level::El0).unwrap_or(self.register(31)),
            SP_EL1 => self.stack(Level::El1).unwrap_or(self.register(31)),
            ISR_EL1 => self.pending_interrupts(),
            CCSIDR_EL1 => identity::cache_size(&self.isa.options, system[CSSELR_EL1]),
            DCZID_EL0 => system[DCZID_EL0] | u64::from(self.pass_zeroing_gate().is_err()) << 4,
            register => system[register],
        }
    }

    fn assign(&mut self, named: Named, value: u64) {
        use Reg::*;
        let (old, bit) = (self.isa.pstate, |number: u32| value >> number & 1 != 0);
        match named.register {
            _ if named.is_timer() => self.write_timer(named.register, value),
            _ if named.is_pmu() => self.write_pmu(named, value),
            NZCV => self.isa.flags = (value >> 28) as u8 & 15,
            DAIF => self.isa.pstate.masks = (value >> 6) as u8 & 15,
            SPSel => self.set_pstate(Pstate { own_stack: bit(0) && old.level > Level::El0, ..old }),
            PAN => self.set_pstate(Pstate { pan: bit(22), ..old }),
            UAO => self.set_pstate(Pstate { uao: bit(23), ..old }),
            FPCR => self.isa.fpu.set_control(value),
            FPSR => self.isa.fpu.set_status(value),
            register @ (SP_EL0 | SP_EL1) => {
                let level = if register == SP_EL0 { Level::El0 } else { Level::El1 };
                if self.stack(level).is_some() {
                    self.isa.stacks[level as usize] = value
                } else {
                    self.set_register(31, value)
                }
            }
            OSLAR_EL1 => self.isa.system[OSLSR_EL1] = 8 | (value & 1) << 1,
            register => {
                if register == MDCR_EL2 {
                    self.settle_pmu();
                }
                self.keep(register, value);
                if named.is_control() {
                    self.switch_context();
                    if matches!(register.description().gate, Gate::Memory | Gate::Hypervisor) {
                        self.clear_filters();
                    }
                }
            }
        }
    }

    /// Writes the bits of a plain register that can change.
    pub(super) fn keep(&mut self, register: Reg, value: u64) {
        let mask = if let Bits::Both(mask) = register.description().bits { mask } else { 0 };
        self.isa.system[register] = self.isa.system[register] & !mask | value & mask;
    }
}
