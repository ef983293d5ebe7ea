//! Armv8.2's translation with the 4 KiB granule (VMSAv8-64): both stages, and the Cortex-A55's TLBs.
//!
//! ```
//! use mmu::Access;
//! use mmu::arm::{self, Regime, Request};
//!
//! // A level-1 table at 0x1000, whose first entry is a block at 0x4000_0000 for the kernel alone.
//! let mut memory = |address| Some(if address == 0x1000 { 0x4000_0401 } else { 0 });
//! let mut regime = Regime::default();
//! (regime.sctlr, regime.tcr, regime.ttbr[0]) = (1, 25, 0x1000);
//! let mut request = Request::new(Access::Load);
//! assert_eq!(arm::walk(&regime, 0x1234, request, &mut memory)?.physical, 0x4000_1234);
//! request.privileged = false;
//! assert_eq!(arm::walk(&regime, 0x1234, request, &mut memory).unwrap_err().status(), 0b001101);
//! # Ok::<(), arm::Fault>(())
//! ```

mod mapping;
mod regime;
mod table;
mod tlb;
mod walk;

pub use regime::{Levels, Regime};
pub use tlb::{Displaced, Found, Invalidation, Sizes, Tlbs};
pub use walk::{Tables, walk, walk_first_stage};

use crate::Access;

/// The width of a physical address.
pub const PHYSICAL_BITS: u32 = 40;

/// A stage of translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From virtual addresses to intermediate ones.
    First,
    /// From those to physical ones.
    Second,
}

/// What is asked of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// What is done with it.
    pub access: Access,
    /// Whether it has the rights of the regime's higher level.
    pub privileged: bool,
    /// Whether `PSTATE.PAN` applies.
    pub pan: bool,
    /// Whether Device memory must refuse it.
    pub misaligned: bool,
}

impl Request {
    /// An aligned access at the higher level.
    pub fn new(access: Access) -> Self {
        Request { access, privileged: true, pan: false, misaligned: false }
    }
}

/// A type of memory, the most restrictive first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    /// Any kind of Device memory.
    Device,
    /// Normal memory that is not write-back both inside and outside, or whose caches are off.
    Uncached,
    /// The rest.
    Cached,
}

/// Where an address leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Translation {
    /// The physical address.
    pub physical: u64,
    /// The address between the stages.
    pub intermediate: u64,
    /// Its type, by both stages.
    pub memory: Memory,
    /// Stage 1's descriptor; 0 if that stage is off.
    pub descriptor: u64,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// An address has more bits than the next stage or the bus takes.
    AddressSize,
    /// Nothing is mapped.
    Translation,
    /// The access flag is clear.
    AccessFlag,
    /// The mapping forbids it.
    Permission,
    /// The access is misaligned.
    Alignment,
    /// Nothing answers at its physical address.
    External,
    /// Or at that of a descriptor.
    ExternalOnWalk,
}

/// A refused access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub reason: Reason,
    /// The level of the table.
    pub level: u8,
    /// The intermediate address, if stage 2 refused it.
    pub intermediate: Option<u64>,
    /// Whether that was the address of a stage-1 descriptor (`S1PTW`).
    pub on_walk: bool,
}

impl Fault {
    /// A fault of stage 1.
    pub fn new(reason: Reason, level: u8) -> Self {
        Fault { reason, level, intermediate: None, on_walk: false }
    }

    /// Its code in a syndrome or in `PAR_EL1`.
    pub fn status(&self) -> u8 {
        match self.reason {
            Reason::AddressSize => self.level,
            Reason::Translation => 0b00_0100 | self.level,
            Reason::AccessFlag => 0b00_1000 | self.level,
            Reason::Permission => 0b00_1100 | self.level,
            Reason::External => 0b01_0000,
            Reason::ExternalOnWalk => 0b01_0100 | self.level,
            Reason::Alignment => 0b10_0001,
        }
    }

    fn at_stage_2(self, intermediate: u64) -> Self {
        Fault { intermediate: Some(intermediate), ..self }
    }
}
