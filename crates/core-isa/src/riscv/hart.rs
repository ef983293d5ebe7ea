//! The state of one hart, and what the shared engine asks of it.

use std::sync::Arc;

use mmu::{Privilege, Pte, Tlb, Touch, Walk};
use saved::Exchange;
use timing::{Code, FetchContext, LINE_SIZE, Owner, Shape};

use super::csr::Csrs;
use super::decode::{self, Decoder};
use super::{Exception, Format, Op, Trap, mechanisms, what_if};
use crate::blocks::Decoded;
use crate::mechanism::Attached;
use crate::{Cpu, Isa, Mechanism, MechanismKind, Ram, Shortcuts, Stop};

/// Where results for x0 go, so that no handler has to test for it.
pub(crate) const DISCARD: u8 = 32;
/// The index of f0.
pub(crate) const FLOAT_REGISTERS: u8 = 64;

/// One RV64GC hart.
pub type Hart = Cpu<Rv64>;

/// How a hart is built.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Base pages in the data TLB, as [`Tlb::new`] takes them.
    pub dtlb_entries: usize,
    /// Addresses from here up to RAM are behind the external bus. Those below belong to devices beside the core.
    pub external_bus: u64,
    /// Its speed-ups.
    pub shortcuts: Shortcuts,
}

/// RV64GC, and the state that only a [`Hart`] has.
#[derive(Clone)]
#[repr(C)]
pub struct Rv64 {
    /// Data accesses that have retired.
    pub(crate) accesses: u64,
    pub(crate) dtlb: Tlb,
    pub(crate) csrs: Csrs,
    pub(crate) external_bus: u64,
    /// `accesses` when the context last changed, and how many before then were translated.
    pub(crate) translated: (u64, u64),
    pub(crate) decoder: Arc<Decoder>,
}

/// Those of an instruction.
#[derive(Clone, Copy)]
pub struct Operands {
    pub(crate) imm: i32,
    /// Its 32-bit encoding; that of its expansion if it is compressed.
    pub(crate) word: u32,
    /// Indices into the registers: integer ones from 0, floating-point ones from [`FLOAT_REGISTERS`].
    pub(crate) rd: u8,
    pub(crate) rs1: u8,
    pub(crate) rs2: u8,
    /// Data accesses in the block up to and including it.
    pub(crate) accesses: u8,
}

impl Isa for Rv64 {
    type Trap = Trap;
    type Exception = Exception;
    type Privilege = Privilege;
    type Format = Format;
    type Operands = Operands;
    /// What an access does to the modelled TLB.
    type Remark = Touch;

    const MECHANISMS: &[MechanismKind<Self>] = mechanisms::ALL;

    fn privilege(hart: &Hart) -> Privilege {
        hart.privilege()
    }

    fn describe(hart: &Hart, bits: u32, before: &[u64; 32]) -> crate::Effects {
        super::effects::describe(hart, bits, before)
    }

    fn illegal(word: u32) -> Trap {
        Trap::new(Exception::ILLEGAL_INSTRUCTION, word.into())
    }

    fn first_instruction(code: &[u8]) -> Option<(u32, usize)> {
        match *code {
            [low, high, ..] if low & 3 != 3 => Some((u16::from_le_bytes([low, high]).into(), 2)),
            _ => Some((u32::from_le_bytes(*code.first_chunk()?), 4)),
        }
    }

    fn decode(&self, bits: u32, before: Option<&Operands>) -> Decoded<Self> {
        let mut decoded = self.decoder.decode(bits).0;
        decoded.operands.accesses += before.map_or(0, |before| before.accesses);
        decoded
    }

    #[inline(always)]
    fn leave_block(&mut self, op: &Op, retired: bool) {
        self.accesses += u64::from(op.accesses) - u64::from(!retired && decode::is_access(op.word));
    }

    #[inline(always)]
    fn recent_fetch(hart: &mut Hart) -> Option<u64> {
        hart.recent_fetch(hart.pc)
    }

    fn translate_fetch(hart: &mut Hart) -> Result<(u64, bool), Trap> {
        hart.translate_fetch(hart.pc)
    }

    fn fetch_alone(hart: &mut Hart, address: u64) -> Result<u32, Trap> {
        let mut bits = hart.ram.read(address, 2).unwrap_or(0) as u32;
        if bits & 3 == 3 {
            let (rest, _) = hart.translate_fetch_half(hart.pc.wrapping_add(2))?;
            bits |= (hart.ram.read(rest, 2).unwrap_or(0) as u32) << 16;
        }
        Ok(bits)
    }

    fn physical_address(hart: &Hart, address: u64) -> Option<u64> {
        hart.physical_address(address)
    }

    fn m5op(bits: u32) -> Option<u8> {
        crate::m5op::offered(bits >> 25).filter(|_| bits << 7 == 0x7b << 7)
    }

    fn exchange(hart: &mut Hart, x: &mut Exchange) {
        x.list("x", &mut hart.registers[..32]);
        x.list("f", &mut hart.registers[FLOAT_REGISTERS.into()..][..32]);
        hart.exchange_csrs(x);
    }

    fn exchange_tlbs(hart: &mut Hart, x: &mut Exchange) {
        hart.isa.dtlb.exchange(x);
    }
}

impl Hart {
    /// A hart out of reset at `pc`. Fails with the names of two instructions that share an encoding.
    pub fn new(
        ram: Ram,
        pc: u64,
        options: Options,
        mechanisms: Vec<(Box<dyn Mechanism<Rv64>>, Owner)>,
    ) -> Result<Box<Self>, [&'static str; 2]> {
        let mechanisms: Vec<_> = mechanisms.into_iter().map(Attached::new).collect();
        let exceptions = mechanisms.iter().flat_map(|attached| attached.mechanism.exceptions());
        // Rocket's generator gives physical addresses as many bits as the memory map needs.
        let address_bits = (ram.range().end - 1).ilog2() + 1;
        let isa = Rv64 {
            accesses: 0,
            dtlb: Tlb::new(options.dtlb_entries),
            csrs: Csrs::new(
                address_bits,
                exceptions.fold(0, |all, exception| all | 1u64.checked_shl(exception.code.into()).unwrap_or(0)),
            ),
            external_bus: options.external_bus,
            translated: (0, 0),
            decoder: Decoder::new(&mechanisms)?.into(),
        };
        let mut hart = Cpu::with(isa, ram, pc, options.shortcuts, mechanisms);
        hart.switch_context();
        Ok(hart)
    }

    /// The current mode.
    pub fn privilege(&self) -> Privilege {
        self.isa.csrs.privilege
    }

    /// Integer register `number`, or floating-point register `number - 32`.
    pub fn register(&self, number: u8) -> u64 {
        self.registers[index(number)]
    }

    /// Writes one of those. x0 stays zero.
    pub fn set_register(&mut self, number: u8, value: u64) {
        self.registers[index(number)] = value;
        self.registers[0] = 0;
    }

    /// All that a program can read, but memory, counters and the mechanisms.
    pub fn visible_state(&self) -> Vec<u64> {
        (0..64).map(|number| self.register(number)).chain(self.csr_state()).collect()
    }

    #[inline(always)]
    pub(crate) fn rs1(&self, op: &Op) -> u64 {
        self.registers[usize::from(op.rs1)]
    }

    #[inline(always)]
    pub(crate) fn rs2(&self, op: &Op) -> u64 {
        self.registers[usize::from(op.rs2)]
    }

    #[inline(always)]
    pub(crate) fn set_rd(&mut self, op: &Op, value: u64) {
        self.registers[usize::from(op.rd)] = value;
    }

    /// Takes a branch or a direct jump.
    #[inline(always)]
    pub(crate) fn jump(&mut self, op: &Op) -> Stop {
        self.jump_by(op, op.imm.into())
    }
}

fn index(number: u8) -> usize {
    usize::from(number % 32 + if number < 32 { 0 } else { FLOAT_REGISTERS })
}

impl Code for Hart {
    fn shape(&self, bits: u32) -> Shape {
        self.isa.decoder.decode(bits).1
    }

    fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]> {
        match self.ram.get(address, LINE_SIZE as usize) {
            Some(line) => line.try_into().ok(),
            None => self.copies.as_ref()?.line(address),
        }
    }

    fn walk(&self, root: u64, address: u64, earlier: &dyn Fn(u64, u64) -> u64) -> Walk {
        let Some((origin, is_user)) = self.copies.as_ref().and_then(|copies| copies.origin(address)) else {
            return self.walk_earlier_tables(root, address, earlier);
        };
        what_if::made_up(self.walk_tables(root, origin), address, 1, Pte::X | if is_user { Pte::U } else { Pte::G })
    }

    fn context(&self) -> FetchContext {
        FetchContext { privilege: self.privilege(), root: self.isa.csrs.root(self.privilege()) }
    }
}
