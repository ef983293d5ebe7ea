//! The state of one processing element, and what the shared engine asks of it.

use std::convert::Infallible;
use std::sync::Arc;

use mmu::arm::{Regime, Sizes, Tlbs};
use saved::Exchange;
use timing::Owner;
use timing::a55::{Code, Marks, Shape};

use super::decode::Decoder;
use super::float::Fpu;
use super::memory::Remark;
use super::system::{HostCall, Pmu, Reg, Registers};
use super::{Format, Lines, Op, Trap, mechanisms};
use crate::blocks::Decoded;
use crate::filter::Context;
use crate::mechanism::Attached;
use crate::{Cpu, Isa, Mechanism, MechanismKind, Ram, Shortcuts};

/// Indices into the registers, behind x0 to x30. The stack pointer is the current one.
pub(super) const SP: u8 = 31;
/// Register 31 as a source and as a destination, so that no handler has to test for it.
pub(super) const ZERO: u8 = 32;
pub(super) const DISCARD: u8 = 33;
pub(super) const LINK: u8 = 30;

/// One processing element, as Arm calls a core.
pub type Pe = Cpu<Aarch64>;

/// An exception level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Applications.
    El0,
    /// The kernel.
    El1,
    /// The hypervisor, or the kernel under VHE.
    El2,
}

impl Level {
    pub(super) fn new(number: u8) -> Self {
        [Level::El0, Level::El1, Level::El2][usize::from(number.min(2))]
    }
}

/// How a [`Pe`] is built.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether it has EL2, and so starts there. Firmware is called with `smc` if so, and with `hvc` if not.
    pub has_el2: bool,
    /// Cycles in a second.
    pub frequency: u64,
    /// Its TLBs.
    pub tlbs: Sizes,
    /// The sizes and the ways of its caches, for the ID registers: L1 data, L1 instructions, L2 and L3.
    pub caches: [(u64, u64); 4],
    /// Whether all RAM is timed as cacheable, whatever its type.
    pub caches_all: bool,
    /// Its speed-ups.
    pub shortcuts: Shortcuts,
}

/// `PSTATE`, but for the flags.
#[derive(Clone, Copy)]
pub(super) struct Pstate {
    pub level: Level,
    /// `SPSel`.
    pub own_stack: bool,
    /// D, A, I and F, from bit 3 down.
    pub masks: u8,
    pub pan: bool,
    pub uao: bool,
    pub illegal: bool,
}

/// AArch64, and the state that only a [`Pe`] has.
#[derive(Clone)]
#[repr(C)]
pub struct Aarch64 {
    /// N, Z, C and V, from bit 3 down.
    pub(super) flags: u8,
    /// Whether floating-point and SIMD instructions may run.
    pub(super) has_float: bool,
    /// The access in hand has done something that ends its block.
    pub(super) is_eventful: bool,
    /// That of `ldtr` and `sttr`.
    pub(super) unprivileged_context: Context,
    pub(super) vectors: [u128; 32],
    pub(super) fpu: Fpu,
    pub(super) pstate: Pstate,
    /// The stack pointers of the levels. The one in use is stale.
    pub(super) stacks: [u64; 3],
    pub(super) system: Registers,
    /// The current level's.
    pub(super) regime: Regime,
    pub(super) tlbs: Tlbs,
    /// What translating has taken for the access in hand, and what devices have answered. Both outlast its attempts.
    pub(super) marks: Marks,
    pub(super) device_parts: Vec<u64>,
    pub(super) pmu: Pmu,
    pub(super) lines: Lines,
    /// The timers or the PMU have changed since the board last asked.
    pub(super) has_news: bool,
    /// The event register of `wfe`.
    pub(super) has_event: bool,
    pub(super) host_call: HostCall,
    pub(super) options: Options,
    pub(super) decoder: Arc<Decoder>,
}

/// Those of an instruction. Each form in the tables says what it keeps in them.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Operands {
    pub(super) imm: i64,
    pub(super) word: u32,
    /// Indices into the general registers, or the numbers of vector registers.
    pub(super) rd: u8,
    pub(super) rn: u8,
    pub(super) rm: u8,
    pub(super) ra: u8,
    pub(super) amount: u8,
    pub(super) extra: u8,
    pub(super) mask: u16,
}

impl Isa for Aarch64 {
    type Trap = Trap;
    /// A mechanism refuses with [`Isa::illegal`].
    type Exception = Infallible;
    type Privilege = Level;
    type Format = Format;
    type Operands = Operands;
    type Remark = Remark;

    const MECHANISMS: &[MechanismKind<Self>] = mechanisms::ALL;

    fn privilege(pe: &Pe) -> Level {
        pe.level()
    }

    fn describe(pe: &Pe, word: u32, _: &[u64; 32]) -> crate::Effects {
        super::effects::describe(pe, word)
    }

    fn illegal(word: u32) -> Trap {
        Trap::undefined(word)
    }

    fn first_instruction(code: &[u8]) -> Option<(u32, usize)> {
        Some((u32::from_le_bytes(*code.first_chunk()?), 4))
    }

    fn decode(&self, bits: u32, _: Option<&Operands>) -> Decoded<Self> {
        self.decoder.decode(bits).0
    }

    #[inline(always)]
    fn recent_fetch(pe: &mut Pe) -> Option<u64> {
        pe.recent_fetch()
    }

    fn translate_fetch(pe: &mut Pe) -> Result<(u64, bool), Trap> {
        pe.translate_fetch()
    }

    fn fetch_alone(pe: &mut Pe, address: u64) -> Result<u32, Trap> {
        Ok(pe.ram.read(address, 4).unwrap_or(0) as u32)
    }

    fn physical_address(pe: &Pe, address: u64) -> Option<u64> {
        pe.physical_address(address)
    }

    fn m5op(bits: u32) -> Option<u8> {
        crate::m5op::offered(bits >> 16).filter(|_| bits & 0xff00_ffff == 0xff00_0110)
    }

    fn exchange(pe: &mut Pe, x: &mut Exchange) {
        pe.exchange_registers(x);
    }

    fn exchange_tlbs(pe: &mut Pe, x: &mut Exchange) {
        pe.isa.tlbs.exchange(x);
    }
}

impl Code for Pe {
    fn shape(&self, bits: u32) -> Shape {
        self.isa.decoder.decode(bits).1
    }
}

impl Pe {
    /// One out of reset at `pc`. Fails with the names of two instructions that share an encoding.
    pub fn new(
        ram: Ram,
        pc: u64,
        options: Options,
        mechanisms: Vec<(Box<dyn Mechanism<Aarch64>>, Owner)>,
    ) -> Result<Box<Self>, [&'static str; 2]> {
        let mechanisms: Vec<_> = mechanisms.into_iter().map(Attached::new).collect();
        let level = if options.has_el2 { Level::El2 } else { Level::El1 };
        let isa = Aarch64 {
            flags: 0b0100,
            has_float: false,
            is_eventful: false,
            unprivileged_context: Context::default(),
            vectors: [0; _],
            fpu: Fpu::new(),
            pstate: Pstate { level, own_stack: true, masks: 15, pan: false, uao: false, illegal: false },
            stacks: [0; _],
            system: Registers::new(&options),
            regime: Regime::default(),
            tlbs: Tlbs::new(options.tlbs),
            marks: Marks::empty(),
            device_parts: Vec::new(),
            pmu: Pmu::new(level),
            lines: Lines::default(),
            has_news: false,
            has_event: false,
            host_call: HostCall::Semihosting,
            options,
            decoder: Decoder::new(&mechanisms)?.into(),
        };
        let mut pe = Cpu::with(isa, ram, pc, options.shortcuts, mechanisms);
        pe.switch_context();
        Ok(pe)
    }

    /// The current exception level.
    pub fn level(&self) -> Level {
        self.isa.pstate.level
    }

    /// x0 to x30, or the stack pointer for 31.
    pub fn register(&self, number: u8) -> u64 {
        self.x(number % 32)
    }

    /// Writes one of those.
    pub fn set_register(&mut self, number: u8, value: u64) {
        self.set_x(number % 32, value);
    }

    /// A vector register.
    #[inline(always)]
    pub fn vector(&self, number: u8) -> u128 {
        self.isa.vectors[usize::from(number % 32)]
    }

    /// Writes one.
    #[inline(always)]
    pub fn set_vector(&mut self, number: u8, value: u128) {
        self.isa.vectors[usize::from(number % 32)] = value;
    }

    /// All that a program can read, but memory, counters and the mechanisms.
    pub fn visible_state(&self) -> Vec<u64> {
        let vectors = self.isa.vectors.iter().flat_map(|&vector| [vector as u64, (vector >> 64) as u64]);
        let status = [self.saved_state(), self.isa.fpu.control(), self.isa.fpu.status(), self.reservation.unwrap_or(1)];
        let system = self.isa.system.values().iter().copied();
        (0..=SP).map(|index| self.x(index)).chain(vectors).chain(status).chain(self.isa.stacks).chain(system).collect()
    }

    #[inline(always)]
    pub(super) fn x(&self, index: u8) -> u64 {
        self.registers[usize::from(index)]
    }

    #[inline(always)]
    pub(super) fn set_x(&mut self, index: u8, value: u64) {
        self.registers[usize::from(index)] = value;
    }

    /// Whether the condition of an instruction holds.
    #[inline(always)]
    pub(super) fn holds(&self, op: &Op) -> bool {
        u32::from(op.mask).wrapping_shr(self.isa.flags.into()) & 1 != 0
    }

    /// Whether a system register has any of these bits.
    #[inline]
    pub(super) fn has(&self, register: Reg, bits: u64) -> bool {
        self.isa.system[register] & bits != 0
    }

    /// Changes `PSTATE`, and with it perhaps the stack pointer.
    pub(super) fn set_pstate(&mut self, new: Pstate) {
        let stack = |state: Pstate| if state.own_stack { state.level as usize } else { 0 };
        self.isa.stacks[stack(self.isa.pstate)] = self.x(SP);
        self.set_x(SP, self.isa.stacks[stack(new)]);
        self.isa.pstate = new;
        self.switch_context();
    }
}
