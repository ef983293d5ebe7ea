//! The forms of `sys`: `dc`, `ic`, `at` and `tlbi`.

use mmu::Access;
use mmu::arm::{self, Invalidation, Memory, Reason, Request, Translation};
use timing::LINE_SIZE;
use timing::a55::{Kind, Marks, Service};

use super::{Refusal, Reg, hcr, sctlr};
use crate::aarch64::exception::class;
use crate::aarch64::memory::{Style, Transfer};
use crate::aarch64::translate::Walked;
use crate::aarch64::{Level, Op, Pe, Rest};
use crate::pattern::field;
use crate::{Stop, Why};

/// What a `tlbi` names in its register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    Asid,
    /// An address of one ASID or of all, and whether only its last level.
    Address {
        of_all: bool,
        last_level: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maintenance {
    /// `dc zva`.
    Zero,
    /// By address: what timing makes of it, the bit of `HCR_EL2` that traps it, and the right that it needs.
    Line(Service, u64, Access),
    /// `dc` by set and way.
    SetAndWay,
    /// `ic iallu` and `ic ialluis`.
    AllInstructions,
    /// `at`: as which level, for what access, with PAN or not, and through stage 2 or not.
    Translate { level: Level, access: Access, pan: bool, both: bool },
    /// `tlbi` for the regime of EL1 or of EL2.
    Invalidate(Level, Scope),
    /// `tlbi ipas2e1`, and with `l`.
    InvalidateIntermediate,
    /// `tlbi vmalls12e1`, or `tlbi alle1` for all guests.
    InvalidateGuests { all: bool },
}

impl Maintenance {
    pub fn of(word: u32) -> Option<Self> {
        use Maintenance::*;
        let (op1, op2) = (field(word, 18, 16), field(word, 7, 5));
        let translate = |level, pan, both| Translate {
            level,
            access: if op2 % 2 == 0 { Access::Load } else { Access::Store },
            pan,
            both,
        };
        let address = Scope::Address { of_all: op2 & 2 != 0, last_level: op2 & 4 != 0 };
        Some(match (field(word, 15, 12), op1, field(word, 11, 8), op2) {
            (7, 3, 4, 1) => Zero,
            (7, 0, 6, 1) => Line(Service::Flush, hcr::TPCP, Access::Store),
            (7, 3, 10 | 12, 1) => Line(Service::Clean, hcr::TPCP, Access::Load),
            (7, 3, 14, 1) => Line(Service::Flush, hcr::TPCP, Access::Load),
            (7, 3, 11, 1) => Line(Service::Translate, hcr::TPU, Access::Load),
            (7, 3, 5, 1) => Line(Service::InvalidateLine, hcr::TPU, Access::Load),
            (7, 0, 6 | 10 | 14, 2) => SetAndWay,
            (7, 0, 1 | 5, 0) => AllInstructions,
            (7, 0, 8, 0 | 1) => translate(Level::El1, false, false),
            (7, 0, 8, 2 | 3) => translate(Level::El0, false, false),
            (7, 0, 9, 0 | 1) => translate(Level::El1, true, false),
            (7, 4, 8, 0 | 1) => translate(Level::El2, false, false),
            (7, 4, 8, 4 | 5) => translate(Level::El1, false, true),
            (7, 4, 8, 6 | 7) => translate(Level::El0, false, true),
            (8, 0, 3 | 7, 0) => Invalidate(Level::El1, Scope::All),
            (8, 0, 3 | 7, 2) => Invalidate(Level::El1, Scope::Asid),
            (8, 0, 3 | 7, 1 | 3 | 5 | 7) => Invalidate(Level::El1, address),
            (8, 4, 3 | 7, 0) => Invalidate(Level::El2, Scope::All),
            (8, 4, 3 | 7, 1 | 5) => Invalidate(Level::El2, address),
            (8, 4, 0 | 4, 1 | 5) => InvalidateIntermediate,
            (8, 4, 3 | 7, 4 | 6) => InvalidateGuests { all: op2 == 4 },
            _ => return None,
        })
    }

    /// What timing makes of it.
    pub fn kind(self) -> Kind {
        Kind::System(match self {
            Maintenance::Zero => return Kind::Store(LINE_SIZE as u8),
            Maintenance::Line(service, ..) => service,
            Maintenance::SetAndWay => Service::Maintain,
            Maintenance::AllInstructions => Service::InvalidateInstructions,
            Maintenance::Translate { .. } => Service::Translate,
            _ => Service::InvalidateTlb,
        })
    }
}

/// The handler of `sys`.
pub fn maintain(pe: &mut Pe, rest: Rest) -> Stop {
    let op = rest.op();
    let (found, value) = (Maintenance::of(op.word), pe.x(op.rn));
    let allowed = pe.check_number((op.word >> 5) as u16).and(found.ok_or(Refusal::Undefined));
    let maintenance = match allowed.and_then(|maintenance| pe.pass_maintenance_gate(maintenance).and(allowed)) {
        Ok(maintenance) => maintenance,
        Err(refusal) => return pe.raise(op, pe.system_trap(op.word, refusal)),
    };
    let done = match maintenance {
        Maintenance::Zero => return zero(pe, op, rest, value),
        Maintenance::Line(_, _, access) => {
            let transfer = Transfer { address: value, size: 1, unit: 1, style: Style::Maintenance };
            pe.locate(op, transfer, access).map(drop)
        }
        Maintenance::SetAndWay | Maintenance::AllInstructions => Ok(()),
        Maintenance::Translate { level, access, pan, both } => pe.translate_address(op, level, (access, pan), both),
        _ => {
            pe.isa.tlbs.invalidate(pe.invalidation(maintenance, value));
            pe.clear_filters();
            Ok(())
        }
    };
    pe.isa.is_eventful = false;
    done.err().unwrap_or_else(|| pe.stop_after(op, Why::System))
}

fn zero(pe: &mut Pe, op: &Op, rest: Rest, address: u64) -> Stop {
    let size = LINE_SIZE as usize;
    let transfer = Transfer { address: address & !(LINE_SIZE - 1), size, unit: 1, style: Style::Zeroing };
    match pe.store(op, transfer, &[0; LINE_SIZE as usize]) {
        Ok(()) => pe.go_on(op, rest),
        Err(stop) => {
            pe.raised = pe.raised.at(address);
            stop
        }
    }
}

impl Pe {
    pub(super) fn pass_zeroing_gate(&self) -> Result<(), Refusal> {
        self.needs_at_el0(sctlr::DZE).and_then(|()| self.trapped_by_hcr(hcr::TDZ))
    }

    fn pass_maintenance_gate(&self, maintenance: Maintenance) -> Result<(), Refusal> {
        match maintenance {
            Maintenance::Zero => self.pass_zeroing_gate(),
            Maintenance::Line(_, bit, _) => self.needs_at_el0(sctlr::UCI).and_then(|()| self.trapped_by_hcr(bit)),
            Maintenance::SetAndWay => self.trapped_by_hcr(hcr::TSW),
            Maintenance::AllInstructions => self.trapped_by_hcr(hcr::TPU),
            Maintenance::Translate { .. } => Ok(()),
            _ => self.trapped_by_hcr(hcr::TTLB),
        }
    }

    fn invalidation(&self, maintenance: Maintenance, value: u64) -> Invalidation {
        let mut of_guest = arm::Regime::default();
        (of_guest.vtcr, of_guest.vttbr) = (self.isa.system[Reg::VTCR_EL2], self.isa.system[Reg::VTTBR_EL2]);
        let (level, scope) = match maintenance {
            Maintenance::Invalidate(level, scope) => (level, scope),
            Maintenance::InvalidateGuests { all } => return Invalidation::Guests((!all).then_some(of_guest.vmid())),
            _ => return Invalidation::Intermediate(of_guest.vmid(), (value & 0xf_ffff_ffff) << 12),
        };
        let guest = (level == Level::El1 && !self.is_host()).then_some(of_guest.vmid());
        let asid = self.regime_of(level).narrow_asid((value >> 48) as u16);
        let (asid, address, last_level) = match scope {
            Scope::All => (None, None, false),
            Scope::Asid => (Some(asid), None, false),
            Scope::Address { of_all, last_level } => ((!of_all).then_some(asid), Some(value << 12), last_level),
        };
        Invalidation::Virtual { guest, asid, address, last_level }
    }

    /// Does `at`, which uses no TLB.
    fn translate_address(
        &mut self,
        op: &Op,
        level: Level,
        (access, pan): (Access, bool),
        both: bool,
    ) -> Result<(), Stop> {
        let (regime, address, mut request) = (self.regime_of(level), self.x(op.rn), Request::new(access));
        (request.privileged, request.pan) = (level > Level::El0, pan && self.isa.pstate.pan);
        let reads = &mut self.outcomes.translations.data_reads;
        reads.clear();
        let tables = &mut Walked { ram: &mut self.ram, reads, caches_all: self.isa.options.caches_all };
        let result = match both {
            true => arm::walk(&regime, address, request, &mut Unwritten(tables)),
            false => arm::walk_first_stage(&regime, address, request, &mut Unwritten(tables)),
        };
        self.isa.marks |= Marks::WALKED;
        self.isa.system[Reg::PAR_EL1] = 1 << 11
            | match result {
                Ok(translation) => described(translation, regime.mair),
                // A guest is not told of stage 2.
                Err(fault) if fault.reason == Reason::ExternalOnWalk || fault.on_walk && self.level() == Level::El1 => {
                    return Err(self.abort_access(op, self.abort(class::DATA_ABORT, address, fault, 1 << 8 | 1 << 6)));
                }
                Err(fault) => {
                    let stage = u64::from(fault.intermediate.is_some()) << 9 | u64::from(fault.on_walk) << 8;
                    stage | u64::from(fault.status()) << 1 | 1
                }
            };
        self.record_void(op);
        Ok(())
    }
}

/// Tables whose flags a walk leaves as they are.
struct Unwritten<'a, 'b>(&'a mut Walked<'b>);

impl arm::Tables for Unwritten<'_, '_> {
    fn read(&mut self, address: u64, stage: arm::Stage, cacheable: bool) -> Option<u64> {
        self.0.read(address, stage, cacheable)
    }
}

/// `PAR_EL1` for a translation: its attributes, its address, non-secure, and its shareability.
fn described(Translation { physical, memory, descriptor, .. }: Translation, mair: u64) -> u64 {
    let own = if descriptor == 0 { 0 } else { mair >> (8 * (descriptor >> 2 & 7)) & 0xff };
    let attributes = if memory == Memory::Device && own >= 0x10 { 0 } else { own };
    let shareability = if attributes < 0x10 || attributes == 0x44 { 2 } else { descriptor >> 8 & 3 };
    attributes << 56 | physical & !0xfff | 1 << 9 | shareability << 7
}
