//! An instruction as it travels from the instruction cache to the memory stage: all that a plain cycle needs of it.

use serde::{Deserialize, Serialize};

use super::memory::{Command, Inputs};
use super::predictor::Kind;
use super::uop::Uop;
use crate::ledger::Charge;
use crate::{Cause, Class, Flags, MemoryOp, MulDivOp, Owner, Resources, Transfer};

bitflags::bitflags! {
    /// What a stage holds, in one word. Beside the flags are a register, the memory system's inputs and a charge.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub(super) struct Status: u32 {
        /// The next instruction must wait for its register, and so must the one after that.
        const SLOW = 1 << 5;
        const VALID = 1 << 6;
        /// It has two halves.
        const LONG = 1 << 7;
        /// An integer load or store.
        const LOAD = (Inputs::LOADS.bits() as u32) << Self::PORT_SHIFT;
        const STORE = (Inputs::STORES.bits() as u32) << Self::PORT_SHIFT;
        /// Fetch may not have gone on to the next address: it is a transfer, or the BTB took it for one.
        const BENDS = 1 << 13;
        const WRITES_INTEGER = 1 << 14;
        /// It bypasses from a load that went to a device (`ex_reg_load_use`).
        const LOAD_USE = 1 << 15;
        /// It needs the multiplier and divider.
        const MUL_DIV = 1 << 16;
        /// It needs some other unit, and with that its [`Uop`].
        const UNITS = 1 << 17;
        /// Write-back will fetch it again.
        const REPLAY = 1 << 18;

        const ACCESS = Self::LOAD.bits() | Self::STORE.bits();
        /// Either takes more than a plain cycle.
        const UNUSUAL = Self::UNITS.bits() | Self::REPLAY.bits();
        const _ = !0;
    }
}

impl Status {
    const PORT_SHIFT: u32 = 8;
    const COMMAND: u32 = 7 << Self::PORT_SHIFT;
    const CHARGE_SHIFT: u32 = 32 - Charge::BITS;

    fn of(uop: &Uop, hazards: Resources) -> Self {
        let ordinary = Flags::WRITES_INTEGER | Flags::CALL | Flags::RETURN | Flags::IDLE_READ;
        let ordinary = ordinary.contains(uop.flags) && !uop.writes.has_memory() && hazards.0 >> 32 == 0;
        let mut status = match uop.class {
            Class::MulDiv(..) if ordinary && uop.distance == 4 => Status::MUL_DIV,
            Class::MulDiv(..) => Status::MUL_DIV | Status::UNITS,
            _ if !ordinary || uop.distance > 3 => Status::UNITS,
            Class::Memory(MemoryOp::Load, _) => Status::LOAD,
            Class::Memory(MemoryOp::Store, _) => Status::STORE,
            Class::Alu => Status::empty(),
            _ => Status::UNITS,
        };
        status.set(Status::SLOW, uop.distance > 2);
        status.set(Status::LONG, uop.size == 4);
        status.set(Status::BENDS, uop.transfer != Transfer::None);
        status.set(Status::WRITES_INTEGER, uop.has(Flags::WRITES_INTEGER));
        let command = match uop.class {
            Class::Memory(MemoryOp::Store, _) => Command::Write,
            Class::Memory(..) => Command::Read,
            Class::FenceTranslations => Command::Fence,
            _ if uop.has(Flags::IDLE_READ) => Command::IdleRead,
            _ => Command::Idle,
        };
        let register = if uop.distance > 1 && !uop.writes.has_float() { uop.writes.register() } else { 0 };
        let fields = Status::from_bits_retain((command as u32) << Self::PORT_SHIFT | u32::from(register));
        (status | Status::VALID | fields).owned_by(uop.owner)
    }

    /// Nothing, and why. The cycle is charged when the bubble reaches write-back.
    #[inline(always)]
    pub fn bubble(charge: Charge) -> Self {
        Status::from_bits_retain(u32::from(charge.index()) << Self::CHARGE_SHIFT)
    }

    /// What is left of an instruction that must be fetched again.
    pub fn replayed(self, charge: Charge) -> Self {
        self & Status::LONG | Status::REPLAY | Status::bubble(charge)
    }

    #[inline]
    pub fn owned_by(self, owner: Owner) -> Self {
        Status::from_bits_retain(self.bits() % (1 << Self::CHARGE_SHIFT)) | Status::bubble(Cause::Issue.of(owner))
    }

    #[inline(always)]
    pub fn charge(self) -> Charge {
        Charge::from_index((self.bits() >> Self::CHARGE_SHIFT) as u16)
    }

    #[inline(always)]
    pub fn owner(self) -> Owner {
        self.charge().owner()
    }

    /// Whether it has any of these flags.
    #[inline(always)]
    pub fn has(self, flags: Status) -> bool {
        self.intersects(flags)
    }

    #[inline(always)]
    pub fn is_bubble(self) -> bool {
        !self.has(Status::VALID | Status::REPLAY)
    }

    #[inline(always)]
    pub fn halves(self) -> u32 {
        1 + u32::from(self.has(Status::LONG))
    }

    /// What it tells the memory system as it leaves decode.
    #[inline(always)]
    pub fn command(self) -> Inputs {
        Inputs::from_bits_retain(((self.bits() & Self::COMMAND) >> Self::PORT_SHIFT).into())
    }

    #[inline(always)]
    pub fn uses_data_cache(self) -> bool {
        self.command().bits() >= Command::Read as u64
    }

    /// What it tells the memory system in the memory stage, if it hits.
    #[inline(always)]
    pub fn hit(self) -> Inputs {
        Inputs::from_bits_retain(((self & Status::ACCESS).bits() >> Self::PORT_SHIFT).into())
    }

    /// The integer register whose result takes more than a cycle, as a bit.
    #[inline(always)]
    pub fn register(self) -> u32 {
        1_u32.wrapping_shl(self.bits()) & !1
    }

    /// Whether any instruction behind it may have to wait for it.
    #[inline(always)]
    pub fn can_stall(self) -> bool {
        self.register() != 0 || self.has(Status::MUL_DIV)
    }

    /// Whether the instruction behind it must wait for its integer register.
    #[inline(always)]
    pub fn holds_next(self, hazards: u32) -> bool {
        hazards.wrapping_shr(self.bits()) & 1 != 0
    }

    /// The same for the one behind that.
    #[inline(always)]
    pub fn holds_second(self, hazards: u32) -> bool {
        hazards.wrapping_shr(self.bits()) & (self.bits() / Status::SLOW.bits()) & 1 != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(C, align(16))]
pub(super) struct Op {
    pub status: Status,
    /// The integer registers that an earlier operation's pending write makes this one wait for.
    pub hazards: u32,
    pub bits: u32,
    /// A transfer's offset, or a size and perhaps a [`MulDivOp`], above its [`Kind`] and its [`Transfer`].
    detail: i32,
}

impl Op {
    const KIND_SHIFT: u32 = 2;
    const AMOUNT_SHIFT: u32 = 5;

    pub fn new(bits: u32, uop: &Uop, hazards: Resources) -> Self {
        let amount = match uop.class {
            Class::Memory(_, bytes) => bytes.into(),
            Class::MulDiv(kind, bytes) => (kind as i32) << 8 | i32::from(bytes),
            _ => uop.offset,
        };
        let kind = match uop.transfer {
            _ if uop.has(Flags::CALL) => Kind::Call,
            _ if uop.has(Flags::RETURN) => Kind::Return,
            Transfer::Branch => Kind::Branch,
            _ => Kind::Jump,
        };
        let detail = amount << Self::AMOUNT_SHIFT | (kind as i32) << Self::KIND_SHIFT | uop.transfer as i32;
        Op { status: Status::of(uop, hazards), hazards: (hazards.0 & !Resources::MEMORY.0) as u32, bits, detail }
    }

    /// One of which only the first half is known. It is decoded when it is needed.
    pub fn begun(half: u16) -> Self {
        let long = if is_compressed(half.into()) { Status::empty() } else { Status::LONG };
        Op { status: Status::UNITS | long, bits: half.into(), ..Op::default() }
    }

    #[inline(always)]
    pub fn transfer(&self) -> Transfer {
        match self.detail & 3 {
            0 => Transfer::None,
            1 => Transfer::Branch,
            2 => Transfer::Jump,
            _ => Transfer::Indirect,
        }
    }

    /// How the BTB files it.
    #[inline(always)]
    pub fn kind(&self) -> Kind {
        match self.detail >> Self::KIND_SHIFT & 7 {
            0 => Kind::Jump,
            1 => Kind::Branch,
            2 => Kind::Return,
            _ => Kind::Call,
        }
    }

    /// Where a branch or a direct jump at `pc` goes.
    #[inline(always)]
    pub fn target(&self, pc: u64) -> u64 {
        pc.wrapping_add_signed((self.detail >> Self::AMOUNT_SHIFT).into())
    }

    /// The address behind it.
    #[inline(always)]
    pub fn after(&self, pc: u64) -> u64 {
        pc.wrapping_add(2 * u64::from(self.status.halves()))
    }

    /// The size of an access.
    #[inline(always)]
    pub fn bytes(&self) -> u8 {
        (self.detail >> Self::AMOUNT_SHIFT) as u8
    }

    /// What it asks of the multiplier and divider, and on how many bytes.
    #[inline(always)]
    pub fn mul_div(&self) -> (MulDivOp, u8) {
        use MulDivOp::*;
        (
            [Mul, MulHigh, Div, DivUnsigned, Rem, RemUnsigned][(self.detail >> Self::AMOUNT_SHIFT >> 8) as usize],
            self.bytes(),
        )
    }
}

#[inline(always)]
pub(super) fn is_compressed(bits: u32) -> bool {
    bits & 3 != 3
}
