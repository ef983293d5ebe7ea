//! Exceptions and interrupts: which is taken, to which level, and how it returns.

use std::fmt;

use mmu::arm::{Fault, Reason};

use super::pe::Pstate;
use super::system::{Reg, hcr, sctlr};
use super::{Level, Op, Pe};
use crate::{Stop, Why};

/// Classes of exception, as `ESR_ELx.EC` has them. An abort from the level that takes it has the next number.
pub(super) mod class {
    pub const UNKNOWN: u32 = 0x00;
    pub const WAIT: u32 = 0x01;
    pub const FLOAT: u32 = 0x07;
    pub const ILLEGAL_STATE: u32 = 0x0e;
    pub const SVC: u32 = 0x15;
    pub const HVC: u32 = 0x16;
    pub const SMC: u32 = 0x17;
    pub const SYSTEM: u32 = 0x18;
    pub const INSTRUCTION_ABORT: u32 = 0x20;
    pub const PC_ALIGNMENT: u32 = 0x22;
    pub const DATA_ABORT: u32 = 0x24;
    pub const SP_ALIGNMENT: u32 = 0x26;
    pub const SERROR: u32 = 0x2f;
    pub const BRK: u32 = 0x3c;
}

/// The condition fields of a trap from AArch64: valid, and always.
pub(super) const UNCONDITIONAL: u32 = 0x1e << 20;
/// `ESR_ELx.IL`.
const LONG: u32 = 1 << 25;

/// By the offset of its vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Vector {
    Synchronous = 0,
    Irq = 0x80,
    Fiq = 0x100,
    SError = 0x180,
}

/// An exception or an interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    vector: Vector,
    /// The lowest level that may take it.
    level: Level,
    pub(super) class: u32,
    /// `ESR_ELx.ISS`.
    pub(super) details: u32,
    /// For `FAR_ELx`; or the word of an undefined instruction, for messages.
    pub(super) address: u64,
    /// What translation made of it, if it is an abort.
    fault: Option<Fault>,
}

/// The levels of the interrupt lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lines {
    /// IRQ.
    pub irq: bool,
    /// FIQ.
    pub fiq: bool,
}

impl Trap {
    pub(super) fn new(class: u32, details: u32) -> Self {
        Trap { vector: Vector::Synchronous, level: Level::El1, class, details, address: 0, fault: None }
    }

    pub(super) fn undefined(word: u32) -> Self {
        Trap::new(class::UNKNOWN, 0).at(word.into())
    }

    pub(super) fn to(self, level: Level) -> Self {
        Trap { level, ..self }
    }

    pub(super) fn at(self, address: u64) -> Self {
        Trap { address, ..self }
    }

    /// The word of an undefined instruction.
    pub fn undefined_word(&self) -> Option<u32> {
        (self.vector == Vector::Synchronous && self.class == class::UNKNOWN).then_some(self.address as u32)
    }

    /// Whether it is for using the FPU while that is off.
    pub fn is_float_access(&self) -> bool {
        self.class == class::FLOAT
    }

    /// What went wrong, if it is an abort.
    pub fn reason(&self) -> Option<Reason> {
        self.fault.map(|fault| fault.reason)
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Trap { address, details, .. } = self;
        match (self.vector, self.class, self.fault) {
            (Vector::Irq, ..) => f.write_str("IRQ"),
            (Vector::Fiq, ..) => f.write_str("FIQ"),
            (Vector::SError, ..) => f.write_str("virtual SError"),
            (_, class, Some(Fault { reason, level, intermediate, .. })) => {
                let side = if class == class::DATA_ABORT { "data" } else { "instruction" };
                let stage = if intermediate.is_some() { "stage-2 " } else { "" };
                let name = match reason {
                    Reason::AddressSize => "address size",
                    Reason::Translation => "translation",
                    Reason::AccessFlag => "access flag",
                    Reason::Permission => "permission",
                    Reason::Alignment => return write!(f, "data abort (misaligned access to {address:#x})"),
                    _ => return write!(f, "{side} abort (nothing answers for {address:#x})"),
                };
                write!(f, "{side} abort ({stage}{name} fault at level {level}, for {address:#x})")
            }
            (_, class::UNKNOWN, _) => write!(f, "undefined instruction {address:#010x}"),
            (_, class::WAIT, _) => f.write_str("trapped wfi or wfe"),
            (_, class::FLOAT, _) => f.write_str("trapped floating-point or SIMD instruction"),
            (_, class::ILLEGAL_STATE, _) => f.write_str("illegal execution state"),
            (_, class::SVC, _) => write!(f, "svc #{details}"),
            (_, class::HVC, _) => write!(f, "hvc #{details}"),
            (_, class::SMC, _) => write!(f, "trapped smc #{details}"),
            (_, class::PC_ALIGNMENT, _) => f.write_str("misaligned pc"),
            (_, class::SP_ALIGNMENT, _) => f.write_str("misaligned stack pointer"),
            (_, class::BRK, _) => write!(f, "brk #{details:#x}"),
            _ => write!(f, "trapped system instruction (ISS {details:#x})"),
        }
    }
}

/// Each asynchronous exception in order of priority, with its mask in `PSTATE`, and its bits in `HCR_EL2`: the one that
/// routes it to EL2, and the one that makes its virtual form pending.
const INTERRUPTS: [(Vector, u8, u64, u64); 3] =
    [(Vector::Fiq, 1, hcr::FMO, hcr::VF), (Vector::Irq, 2, hcr::IMO, hcr::VI), (Vector::SError, 4, hcr::AMO, hcr::VSE)];

impl Lines {
    fn has(self, vector: Vector) -> bool {
        vector == Vector::Irq && self.irq || vector == Vector::Fiq && self.fiq
    }
}

impl Pe {
    /// An abort of this class. `details` are those of the access.
    pub(super) fn abort(&self, class: u32, address: u64, fault: Fault, details: u32) -> Trap {
        let is_external = matches!(fault.reason, Reason::External | Reason::ExternalOnWalk);
        let to_el2 = fault.intermediate.is_some() || is_external && self.has(Reg::HCR_EL2, hcr::TEA);
        let details = details | u32::from(fault.on_walk) << 7 | u32::from(fault.status());
        Trap { fault: Some(fault), ..Trap::new(class, details) }.at(address).to(if to_el2 {
            Level::El2
        } else {
            Level::El1
        })
    }

    /// Retires an instruction that then takes an exception.
    pub(super) fn call(&mut self, op: &Op, trap: Trap) -> Stop {
        self.raised = trap;
        self.stop_after(op, Why::Call)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn refuse_float(&mut self, op: &Op) -> Stop {
        let trap = self.float_trap().unwrap_or(Trap::undefined(op.word));
        self.raise(op, trap)
    }

    /// What keeps the current level from the FPU, if anything does.
    pub(super) fn float_trap(&self) -> Option<Trap> {
        let (level, system) = (self.level(), &self.isa.system);
        let forbids = |control: u64, is_user: bool| control >> 20 & 1 == 0 || control >> 21 & 1 == 0 && is_user;
        let by_el1 = level < Level::El2 && !self.is_host() && forbids(system[Reg::CPACR_EL1], level == Level::El0);
        let by_el2 = match self.has(Reg::HCR_EL2, hcr::E2H) {
            true => forbids(system[Reg::CPTR_EL2], level == Level::El0 && self.is_host()),
            false => self.has(Reg::CPTR_EL2, 1 << 10),
        };
        let trap = Trap::new(class::FLOAT, UNCONDITIONAL);
        match by_el1 {
            // EL2 is not told what EL1 would have been.
            true if self.has(Reg::HCR_EL2, hcr::TGE) => Some(Trap::undefined(0)),
            true => Some(trap),
            false => by_el2.then_some(trap.to(Level::El2)),
        }
    }

    /// Whether EL2 runs a kernel under VHE, and EL0 its applications.
    #[inline]
    pub(super) fn is_host(&self) -> bool {
        self.has(Reg::HCR_EL2, hcr::E2H) && self.has(Reg::HCR_EL2, hcr::TGE)
    }

    /// Sets the lines that the interrupt controller drives.
    pub fn set_interrupt_lines(&mut self, lines: Lines) {
        self.isa.lines = lines;
    }

    /// Whether the current level sees the virtual form of the interrupt that this bit routes.
    fn sees_virtual(&self, route: u64) -> bool {
        self.level() < Level::El2 && self.isa.system[Reg::HCR_EL2] & (route | hcr::TGE) == route
    }

    /// The interrupt that would be taken now, if the lines were these.
    fn interrupt_on(&self, lines: Lines) -> Option<Trap> {
        let Pstate { level, masks, .. } = self.isa.pstate;
        let trap = |vector| Trap { vector, ..Trap::new(class::SERROR, 0) };
        let physical = INTERRUPTS.into_iter().find_map(|(vector, mask, route, _)| {
            let target = if self.has(Reg::HCR_EL2, route | hcr::TGE) { Level::El2 } else { Level::El1 };
            let is_unmaskable = target == Level::El2 && level < target && !self.is_host();
            (lines.has(vector) && level <= target && (masks & mask == 0 || is_unmaskable))
                .then(|| trap(vector).to(target))
        });
        physical.or_else(|| {
            let is_due = |&(_, mask, route, pending): &_| {
                self.has(Reg::HCR_EL2, pending) && self.sees_virtual(route) && masks & mask == 0
            };
            INTERRUPTS.into_iter().find(is_due).map(|(vector, ..)| trap(vector))
        })
    }

    /// The interrupt to take before the next instruction. Call this with the exact clock after any change of level.
    #[inline]
    pub fn due_interrupt(&mut self) -> Option<Trap> {
        self.notice_level();
        let is_quiet = self.isa.lines == Lines::default() && !self.has(Reg::HCR_EL2, hcr::VF | hcr::VI | hcr::VSE);
        if is_quiet { None } else { self.interrupt_on(self.isa.lines) }
    }

    /// Whether an interrupt would be taken, if the lines were these.
    pub fn would_trap_on(&self, lines: Lines) -> bool {
        self.interrupt_on(lines).is_some()
    }

    /// Whether these lines, or those that are high already, would end a `wfi`.
    pub fn would_wake_on(&self, lines: Lines) -> bool {
        INTERRUPTS.into_iter().any(|(vector, _, route, pending)| {
            lines.has(vector)
                || self.isa.lines.has(vector)
                || self.has(Reg::HCR_EL2, pending) && self.sees_virtual(route)
        })
    }

    /// Waits for an interrupt.
    pub fn sleep(&mut self) {
        // The PMU stops.
        (self.asleep, self.isa.has_news) = (true, true);
    }

    /// `ISR_EL1`.
    pub(super) fn pending_interrupts(&self) -> u64 {
        let bit = |(vector, mask, route, pending): (Vector, u8, u64, u64)| {
            let is_pending =
                if self.sees_virtual(route) { self.has(Reg::HCR_EL2, pending) } else { self.isa.lines.has(vector) };
            u64::from(mask * u8::from(is_pending)) << 6
        };
        INTERRUPTS.into_iter().map(bit).sum()
    }

    /// `esb` defers a virtual SError that is masked.
    pub(super) fn synchronize_errors(&mut self) {
        if self.has(Reg::HCR_EL2, hcr::VSE) && self.sees_virtual(hcr::AMO) {
            self.isa.system[Reg::VDISR_EL2] = 1 << 31 | self.isa.system[Reg::VSESR_EL2];
            self.isa.system[Reg::HCR_EL2] &= !hcr::VSE;
        }
    }

    /// `PSTATE` as `SPSR_ELx` holds it.
    pub(super) fn saved_state(&self) -> u64 {
        let Pstate { level, own_stack, masks, pan, uao, illegal } = self.isa.pstate;
        let fields = [(self.isa.flags, 28), (uao.into(), 23), (pan.into(), 22), (illegal.into(), 20), (masks, 6)];
        fields
            .into_iter()
            .chain([(level as u8, 2), (own_stack.into(), 0)])
            .map(|(value, at)| u64::from(value) << at)
            .sum()
    }

    /// Takes a trap, from the pc that it returns to.
    pub fn enter_trap(&mut self, trap: Trap) {
        let old = self.isa.pstate;
        let to_el2 = trap.level == Level::El2 || old.level == Level::El2 || self.has(Reg::HCR_EL2, hcr::TGE);
        let (level, [spsr, elr, esr, far, vbar, sctlr]) = match to_el2 {
            true => {
                (Level::El2, [Reg::SPSR_EL2, Reg::ELR_EL2, Reg::ESR_EL2, Reg::FAR_EL2, Reg::VBAR_EL2, Reg::SCTLR_EL2])
            }
            false => {
                (Level::El1, [Reg::SPSR_EL1, Reg::ELR_EL1, Reg::ESR_EL1, Reg::FAR_EL1, Reg::VBAR_EL1, Reg::SCTLR_EL1])
            }
        };
        let sets_pan = (!to_el2 || self.is_host()) && !self.has(sctlr, sctlr::SPAN);
        let state = self.saved_state();
        let system = &mut self.isa.system;
        (system[spsr], system[elr]) = (state, self.pc);
        let class = trap.class + u32::from(trap.fault.is_some() && old.level == level);
        match trap.vector {
            Vector::Synchronous => system[esr] = (class << 26 | LONG | trap.details).into(),
            Vector::SError => {
                system[esr] = u64::from(class << 26 | LONG) | system[Reg::VSESR_EL2];
                system[Reg::HCR_EL2] &= !hcr::VSE;
            }
            Vector::Irq | Vector::Fiq => {}
        }
        if trap.fault.is_some() || trap.class == class::PC_ALIGNMENT {
            system[far] = trap.address;
        }
        if let Some(intermediate) = trap.fault.and_then(|fault| fault.intermediate) {
            system[Reg::HPFAR_EL2] = intermediate >> 12 << 4;
        }
        let table = if old.level < level { 0x400 } else { 0x200 * u64::from(old.own_stack) };
        let vector = system[vbar].wrapping_add(table + trap.vector as u64);
        self.set_pstate(Pstate {
            level,
            own_stack: true,
            masks: 15,
            pan: old.pan || sets_pan,
            uao: false,
            illegal: false,
        });
        (self.pc, self.reservation) = (self.isa.regime.untagged(vector), None);
    }

    /// Does all of `eret`, and gives where it leads.
    pub(super) fn return_from_trap(&mut self) -> u64 {
        let old = self.isa.pstate;
        let [spsr, elr] =
            if old.level == Level::El2 { [Reg::SPSR_EL2, Reg::ELR_EL2] } else { [Reg::SPSR_EL1, Reg::ELR_EL1] };
        let (state, target) = (self.isa.system[spsr], self.isa.system[elr]);
        let bit = |number: u32| state >> number & 1 != 0;
        let level = match state & 0x1f {
            0 => Some(Level::El0),
            4 | 5 if !self.has(Reg::HCR_EL2, hcr::TGE) => Some(Level::El1),
            8 | 9 if old.level == Level::El2 => Some(Level::El2),
            _ => None,
        };
        let masks = (state >> 6) as u8 & 15;
        self.set_pstate(match level {
            Some(level) => Pstate { level, own_stack: bit(0), masks, pan: bit(22), uao: bit(23), illegal: bit(20) },
            None => Pstate { masks, pan: bit(22), illegal: true, ..old },
        });
        (self.isa.flags, self.isa.has_event, self.reservation) = ((state >> 28) as u8 & 15, true, None);
        self.trap_returns += 1;
        self.isa.regime.untagged(target)
    }
}
