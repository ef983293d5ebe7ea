//! All that timing knows about an operation.

use serde::{Deserialize, Serialize};

use crate::Owner;

/// A set of registers and other things that an operation waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(pub(crate) u64);

impl Resources {
    /// The empty set.
    pub const NONE: Resources = Resources(0);
    /// The right to access data. Every access reads it; an operation that changes that right writes it.
    pub const MEMORY: Resources = Resources(1);

    /// An integer register. Register 0 is no resource.
    pub fn integer(number: u8) -> Self {
        Resources(1 << (number & 31) & !1)
    }

    /// A floating-point register.
    pub fn float(number: u8) -> Self {
        Resources(1 << 32 << (number & 31))
    }
}

impl std::ops::BitOr for Resources {
    type Output = Resources;

    fn bitor(self, other: Resources) -> Resources {
        Resources(self.0 | other.0)
    }
}

/// A data access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryOp {
    /// A plain load.
    Load,
    /// A plain store.
    Store,
    /// A read, modify and write.
    Amo,
    /// A load that takes a reservation.
    LoadReserved,
    /// A store that needs one.
    StoreConditional,
}

impl MemoryOp {
    pub(crate) fn reads(self) -> bool {
        self != MemoryOp::Store
    }

    pub(crate) fn writes(self) -> bool {
        !matches!(self, MemoryOp::Load | MemoryOp::LoadReserved)
    }
}

/// An operation of the multiplier and divider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum MulDivOp {
    Mul,
    MulHigh,
    Div,
    DivUnsigned,
    Rem,
    RemUnsigned,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Precision {
    Single,
    Double,
}

/// The unit that an operation uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Class {
    /// The integer ALU, which also does control transfers.
    #[default]
    Alu,
    /// A data access of this many bytes. Its outcome is its address.
    Memory(MemoryOp, u8),
    /// The multiplier and divider, on operands of this many bytes. Its outcome is its operands.
    MulDiv(MulDivOp, u8),
    /// Floating-point add, multiply or both.
    Fma(Precision),
    /// Any other short operation with a floating-point result.
    FloatMove,
    /// A floating-point operation with an integer result.
    FloatToInteger,
    /// Floating-point division. Its outcome is its operands.
    FloatDiv(Precision),
    /// Floating-point square root. Its outcome is its operand.
    FloatSqrt(Precision),
    /// A read or write of a control register.
    Csr,
    /// A memory barrier.
    Fence,
    /// A barrier that empties the instruction cache.
    FenceInstructions,
    /// A barrier that removes translations. Its outcome says which.
    FenceTranslations,
    /// An operation that takes a trap or returns from one, and still retires.
    System,
    /// An ALU operation behind a buffer of results. If its outcome is not zero it missed, and runs again.
    Lookaside,
    /// A coprocessor command. Its outcome is the cycles from accepting it to answering.
    Coprocessor,
}

/// What an operation does to the flow of control, as far as its bits tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transfer {
    /// Nothing.
    #[default]
    None,
    /// Goes to [`Shape::offset`] or falls through.
    Branch,
    /// Goes to [`Shape::offset`].
    Jump,
    /// Goes to an address in a register.
    Indirect,
}

bitflags::bitflags! {
    /// The properties of an operation that its class leaves open.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Flags: u16 {
        /// Uses the integer write port, even if only for register 0.
        const WRITES_INTEGER = 1;
        /// Passes through the FPU.
        const FLOAT = 1 << 1;
        /// May raise floating-point exception flags.
        const SETS_FLOAT_FLAGS = 1 << 2;
        /// Waits until those flags are final.
        const NEEDS_FLOAT_FLAGS = 1 << 3;
        /// The pipeline is flushed behind it.
        const FLUSH = 1 << 4;
        /// Later accesses wait for it.
        const ACQUIRE = 1 << 5;
        /// Waits for earlier accesses.
        const RELEASE = 1 << 6;
        /// Pushes a return address.
        const CALL = 1 << 7;
        /// Pops one.
        const RETURN = 1 << 8;
        /// Holds up decode for a short while, as a hint from a spin loop.
        const PAUSE = 1 << 9;
        /// It is no access, but the command that it leaves on the data cache's port is a read.
        const IDLE_READ = 1 << 10;
    }
}

/// An operation as a pipeline sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Its sources.
    pub reads: Resources,
    /// Its destinations. Rocket has room for one register.
    pub writes: Resources,
    /// From its address to its target, for branches and jumps.
    pub offset: i32,
    /// Its unit.
    pub class: Class,
    /// Its effect on control flow.
    pub transfer: Transfer,
    /// Its other properties.
    pub flags: Flags,
    /// Bytes of code.
    pub size: u8,
    /// The least distance to a user of what it writes, up to [`Shape::MAX_LATENCY`]; 0 leaves that to its class.
    pub latency: u8,
    /// Who pays for its cycles, and for the waits that it causes.
    pub owner: Owner,
}

impl Shape {
    /// The largest [`Shape::latency`].
    pub const MAX_LATENCY: u8 = 8;
}
