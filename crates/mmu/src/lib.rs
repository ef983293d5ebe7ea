//! Address translation as Rocket does it: Sv39 walks, physical memory protection and a sectored TLB. [`arm`] has the
//! Cortex-A55's.
//!
//! The crate knows nothing of instructions or of time. A walk says which addresses it read, so that a caller can
//! price it.
//!
//! ```
//! use mmu::{Access, Permit, Privilege, Pte, Tlb, sv39};
//!
//! // One gigapage at virtual 0 maps physical 0x8000_0000, under protection key 5.
//! let leaf = Pte::new(0x8000_0000, Pte::V | Pte::R | Pte::A).with_tag(5);
//! let walk = sv39::walk(0x1000, 0x1234, |address| Some(if address == 0x1000 { leaf.0 } else { 0 }));
//! assert_eq!(walk.reads(), [0x1000]);
//!
//! let mut tlb = Tlb::new(32);
//! assert!(tlb.lookup(0x1234).is_none());
//! let victims = tlb.victims(0x1234);
//! tlb.refill(victims, 0x1234, walk.page);
//!
//! let page = tlb.lookup(0x5678).unwrap();
//! let kernel = Permit::new(Privilege::Supervisor);
//! assert_eq!(page.translate(0x5678, Access::Load, kernel), Ok(0x8000_5678));
//! assert!(page.translate(0x5678, Access::Store, kernel).is_err());
//! assert_eq!(page.tag(), 5);
//! ```

pub mod arm;
mod plru;
mod pmp;
pub mod sv39;
mod tlb;

pub use plru::{PseudoLru, Touch};
pub use pmp::Pmp;
pub use sv39::{Page, Pte, Walk};
pub use tlb::{Displaced, Fence, Tlb, Victims};

/// Bits of an address that select a byte of a base page.
pub const PAGE_BITS: u32 = 12;
/// Bytes in a base page.
pub const PAGE_SIZE: u64 = 1 << PAGE_BITS;

/// A RISC-V privilege mode, numbered as in `mstatus.MPP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Privilege {
    /// U mode.
    User = 0,
    /// S mode.
    Supervisor = 1,
    /// M mode.
    Machine = 3,
}

/// What is done with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// An instruction fetch.
    Fetch,
    /// A load or `lr`.
    Load,
    /// A store.
    Store,
    /// An AMO or `sc`: it needs both rights, and faults as a store.
    Modify,
}

impl Access {
    /// Whether the access needs the right to read.
    pub fn reads(self) -> bool {
        matches!(self, Access::Load | Access::Modify)
    }

    /// Whether the access needs the right to write.
    pub fn writes(self) -> bool {
        matches!(self, Access::Store | Access::Modify)
    }
}

/// Who makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permit {
    /// The effective privilege.
    pub privilege: Privilege,
    /// `mstatus.SUM`: S mode may load and store on user pages.
    pub sum: bool,
    /// `mstatus.MXR`: executable pages are readable.
    pub mxr: bool,
}

impl Permit {
    /// A privilege, with SUM and MXR clear.
    pub fn new(privilege: Privilege) -> Self {
        Permit { privilege, sum: false, mxr: false }
    }
}

/// Why an access was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The page tables refuse it.
    Page,
    /// Physical memory refuses it, or refused the walk.
    Access,
}
