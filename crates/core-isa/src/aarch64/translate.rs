//! From virtual to physical addresses: regimes, the TLBs' upkeep, fetches, and the host's view of guest memory.
//!
//! The filters hold only what the small TLBs hold. So a guest meets the same stale entries with them and without.

use mmu::arm::{self, Displaced, Fault, Found, Levels, Reason, Regime, Request, Stage, Tables, Translation};
use mmu::{Access, PAGE_SIZE};
use timing::a55::{Marks, TableRead};

use super::exception::class;
use super::memory::Remark;
use super::system::{Reg, hcr};
use super::{Level, Pe, Trap};
use crate::filter::Context;
use crate::{Ram, Verdict};

/// The tables in RAM, with a list of what is read.
pub(super) struct Walked<'a> {
    pub ram: &'a mut Ram,
    pub reads: &'a mut Vec<TableRead>,
    pub caches_all: bool,
}

impl Tables for Walked<'_> {
    fn read(&mut self, address: u64, stage: Stage, cacheable: bool) -> Option<u64> {
        self.reads.push(TableRead { address, stage, cacheable: cacheable || self.caches_all });
        self.ram.read(address, 8)
    }

    fn write(&mut self, address: u64, descriptor: u64) {
        self.ram.replace(address, 8, descriptor);
    }
}

/// The same for a look from outside, to which every page is accessed and readable.
struct Debugger<'a>(&'a Ram);

impl Tables for Debugger<'_> {
    fn read(&mut self, address: u64, stage: Stage, _: bool) -> Option<u64> {
        Some(self.0.read(address, 8)? | 1 << 10 | u64::from(stage == Stage::Second) << 6)
    }
}

/// The bits of a descriptor that are left to software and to the implementation.
pub(super) fn tag(descriptor: u64) -> u16 {
    (descriptor >> 55) as u16 & 0xff
}

impl Pe {
    /// The regime of a level.
    pub(super) fn regime_of(&self, level: Level) -> Regime {
        let (system, mut regime) = (&self.isa.system, Regime::default());
        let [sctlr, tcr, ttbr0, ttbr1, mair] = if level == Level::El2 || self.is_host() {
            regime.levels = if self.has(Reg::HCR_EL2, hcr::E2H) { Levels::El20 } else { Levels::El2 };
            [Reg::SCTLR_EL2, Reg::TCR_EL2, Reg::TTBR0_EL2, Reg::TTBR1_EL2, Reg::MAIR_EL2]
        } else {
            (regime.hcr, regime.vtcr, regime.vttbr) =
                (system[Reg::HCR_EL2], system[Reg::VTCR_EL2], system[Reg::VTTBR_EL2]);
            [Reg::SCTLR_EL1, Reg::TCR_EL1, Reg::TTBR0_EL1, Reg::TTBR1_EL1, Reg::MAIR_EL1]
        };
        (regime.sctlr, regime.tcr, regime.mair) = (system[sctlr], system[tcr], system[mair]);
        regime.ttbr = [system[ttbr0], system[ttbr1]];
        regime
    }

    /// Call after a change of `PSTATE` or of a system register.
    pub(super) fn switch_context(&mut self) {
        let state = self.isa.pstate;
        self.isa.regime = self.regime_of(state.level);
        self.isa.has_float = self.float_trap().is_none();
        self.data_context = Context::new(state.level as u8 | u8::from(state.pan && state.level > Level::El0) << 2);
        self.fetch_context = Context::new(state.level as u8 | u8::from(state.illegal) << 2);
        self.isa.unprivileged_context = if self.can_lower_rights() { Context::new(0) } else { self.data_context };
    }

    /// Whether `ldtr` and `sttr` have EL0's rights.
    fn can_lower_rights(&self) -> bool {
        !self.isa.pstate.uao && (self.level() < Level::El2 || self.is_host())
    }

    #[inline(always)]
    pub(super) fn request(&self, access: Access, is_unprivileged: bool) -> Request {
        let mut request = Request::new(access);
        request.privileged = self.level() > Level::El0 && !(is_unprivileged && self.can_lower_rights());
        request.pan = self.isa.pstate.pan;
        request
    }

    /// Takes out of the filters what has left the small TLBs.
    #[inline(always)]
    fn accept(&mut self, found: Found, access: Access) -> Translation {
        match found.displaced {
            Displaced::Nothing => {}
            Displaced::Page(page) if access == Access::Fetch => self.fetches.clear_page(page),
            Displaced::Page(page) => self.data_filters().into_iter().for_each(|filter| filter.clear_page(page)),
            Displaced::More => self.clear_filters(),
        }
        found.translation
    }

    /// Translates the address of a data access, and adds what that took to its marks.
    #[inline(always)]
    pub(super) fn translate_data(&mut self, address: u64, request: Request) -> Result<Translation, Fault> {
        let Some(found) = self.isa.tlbs.look_up(&self.isa.regime, address, request) else {
            return self.walk(address, request);
        };
        if found.refilled {
            self.isa.marks |= Marks::REFILLED;
        }
        Ok(self.accept(found, request.access))
    }

    /// The same for any access that the TLBs have not allowed.
    #[cold]
    fn walk(&mut self, address: u64, request: Request) -> Result<Translation, Fault> {
        let (isa, translations) = (&mut self.isa, &mut self.outcomes.translations);
        if !isa.regime.has_stage_1() && !isa.regime.has_stage_2() {
            return arm::walk(&isa.regime, address, request, &mut Debugger(&self.ram));
        } else if let Some(fault) = isa.tlbs.refusal(&isa.regime, address, request, |at| self.ram.read(at, 8)) {
            return Err(fault);
        }
        let reads = if request.access == Access::Fetch {
            translations.fetch_misses += 1;
            translations.fetch_reads.clear();
            &mut translations.fetch_reads
        } else {
            if !isa.marks.contains(Marks::WALKED) {
                translations.data_reads.clear();
            }
            (isa.marks, isa.is_eventful) = (isa.marks | Marks::REFILLED | Marks::WALKED, true);
            &mut translations.data_reads
        };
        let tables = &mut Walked { ram: &mut self.ram, reads, caches_all: isa.options.caches_all };
        let found = isa.tlbs.walk(&isa.regime, address, request, tables)?;
        Ok(self.accept(found, request.access))
    }

    /// The physical address of the pc, unless that takes a walk or traps.
    #[inline(always)]
    pub(super) fn recent_fetch(&mut self) -> Option<u64> {
        let Some(&entry) = self.fetches.get(self.pc, 4, self.fetch_context) else { return self.refill_fetch() };
        self.outcomes.translations.fetch_offset = entry.offset;
        Some(self.pc.wrapping_add(entry.offset))
    }

    #[inline(never)]
    fn refill_fetch(&mut self) -> Option<u64> {
        if !self.pc.is_multiple_of(4) || self.isa.pstate.illegal || self.checks_fetches() {
            return None;
        }
        let request = self.request(Access::Fetch, false);
        let found = self.isa.tlbs.look_up(&self.isa.regime, self.pc, request)?;
        if found.refilled {
            self.outcomes.translations.fetch_misses += 1;
            self.outcomes.translations.fetch_reads.clear();
        }
        let physical = self.accept(found, Access::Fetch).physical;
        self.start_fetching(physical)
    }

    fn start_fetching(&mut self, physical: u64) -> Option<u64> {
        self.ram.get(physical, 4)?;
        self.fetches.fill(self.pc, physical, self.fetch_context, Remark::default(), false);
        self.outcomes.translations.fetch_offset = physical.wrapping_sub(self.pc);
        Some(physical)
    }

    /// An instruction that needed a walk runs alone, so that no deadline can fall far behind the start of a block.
    pub(super) fn translate_fetch(&mut self) -> Result<(u64, bool), Trap> {
        let (pc, request) = (self.pc, self.request(Access::Fetch, false));
        if let Some(physical) = self.recent_fetch() {
            return Ok((physical, true));
        } else if !pc.is_multiple_of(4) {
            return Err(Trap::new(class::PC_ALIGNMENT, 0).at(pc));
        }
        let translation = match self.isa.tlbs.look_up(&self.isa.regime, pc, request) {
            Some(found) => {
                // Otherwise `refill_fetch` has counted it.
                if found.refilled && self.checks_fetches() {
                    self.outcomes.translations.fetch_misses += 1;
                    self.outcomes.translations.fetch_reads.clear();
                }
                Ok(self.accept(found, Access::Fetch))
            }
            None => self.walk(pc, request),
        };
        let verdict = match translation {
            Ok(Translation { descriptor, .. }) if self.isa.regime.has_stage_1() => {
                self.ask_mechanisms(pc, Access::Fetch, descriptor, tag(descriptor))
            }
            _ => Verdict::Allow,
        };
        let translation = if verdict == Verdict::Refuse { Err(Fault::new(Reason::Permission, 3)) } else { translation };
        let in_ram = |physical| self.ram.get(physical, 4).and(Some(physical)).ok_or(Fault::new(Reason::External, 0));
        match translation.and_then(|translation| in_ram(translation.physical)) {
            Err(fault) => Err(self.abort(class::INSTRUCTION_ABORT, pc, fault, 0)),
            Ok(_) if self.isa.pstate.illegal => Err(Trap::new(class::ILLEGAL_STATE, 0)),
            Ok(physical) => {
                self.start_fetching(physical);
                if verdict != Verdict::Allow {
                    self.fetches.clear_page(pc & !(PAGE_SIZE - 1));
                }
                Ok((physical, false))
            }
        }
    }

    pub(super) fn physical_address(&self, address: u64) -> Option<u64> {
        let found = arm::walk(&self.isa.regime, address, Request::new(Access::Load), &mut Debugger(&self.ram));
        Some(found.ok()?.physical)
    }
}
