//! Sv39 page tables.

use crate::{Access, Fault, PAGE_BITS, Permit, Privilege};

/// Levels of a page table.
pub const LEVELS: usize = 3;
const INDEX_BITS: u32 = 9;
const TAG_SHIFT: u32 = 54;

/// A page-table entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pte(pub u64);

impl Pte {
    /// Valid.
    pub const V: u64 = 1;
    /// Readable.
    pub const R: u64 = 1 << 1;
    /// Writable.
    pub const W: u64 = 1 << 2;
    /// Executable.
    pub const X: u64 = 1 << 3;
    /// Belongs to user mode.
    pub const U: u64 = 1 << 4;
    /// Global.
    pub const G: u64 = 1 << 5;
    /// Accessed. Hardware never sets it: an access without it faults.
    pub const A: u64 = 1 << 6;
    /// Dirty. Hardware never sets it: a store without it faults.
    pub const D: u64 = 1 << 7;

    /// An entry that points at the page holding `address`.
    pub fn new(address: u64, flags: u64) -> Self {
        Pte(address >> PAGE_BITS << 10 | flags)
    }

    /// This entry with `tag` in bits 63:54.
    pub fn with_tag(self, tag: u16) -> Self {
        Pte(self.0 & !(u64::MAX << TAG_SHIFT) | u64::from(tag) << TAG_SHIFT)
    }

    /// Bits 63:54, which Sv39 reserves and SealPK uses for the protection key.
    pub fn tag(self) -> u16 {
        (self.0 >> TAG_SHIFT) as u16
    }

    /// The physical address that the entry points at.
    pub fn address(self) -> u64 {
        (self.0 & !(u64::MAX << TAG_SHIFT)) >> 10 << PAGE_BITS
    }

    fn has(self, flags: u64) -> bool {
        self.0 & flags == flags
    }

    fn is_table(self) -> bool {
        self.0 & 0xff & !Pte::G == Pte::V && self.tag() == 0
    }

    fn is_leaf(self) -> bool {
        self.has(Pte::V | Pte::A) && (self.has(Pte::R) || self.0 & (Pte::X | Pte::W) == Pte::X)
    }
}

/// Where a walk ended. Rocket's TLBs keep it even if it only faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The last entry read; not valid if it was a misaligned superpage.
    pub pte: Pte,
    /// 0 for 4 KiB, 1 for 2 MiB, 2 for 1 GiB.
    pub level: u8,
    /// The walk could not read an entry.
    pub unreadable: bool,
    /// Physical memory treats parts of the page differently, so a TLB has only its one special entry for it.
    /// The walk leaves this clear; a caller that knows the memory map sets it.
    pub mixed: bool,
}

impl Page {
    pub(crate) const NONE: Page = Page { pte: Pte(0), level: 0, unreadable: false, mixed: false };

    /// Bytes in the page.
    pub fn size(self) -> u64 {
        1 << (PAGE_BITS + INDEX_BITS * u32::from(self.level))
    }

    /// The leaf's bits 63:54.
    pub fn tag(self) -> u16 {
        self.pte.tag()
    }

    /// Whether `sfence.vma` with an ASID spares the page.
    pub fn is_global(self) -> bool {
        self.pte.has(Pte::V | Pte::G)
    }

    /// The physical address of `address`, which lies in this page, if the page allows the access.
    pub fn translate(self, address: u64, access: Access, permit: Permit) -> Result<u64, Fault> {
        if self.unreadable {
            return Err(Fault::Access);
        }
        let pte = self.pte;
        let reachable = match permit.privilege {
            Privilege::User => pte.has(Pte::U),
            _ => !pte.has(Pte::U) || permit.sum && access != Access::Fetch,
        };
        let allowed = match access {
            Access::Fetch => pte.has(Pte::X),
            Access::Load => pte.has(Pte::R) || permit.mxr && pte.has(Pte::X),
            Access::Store | Access::Modify => pte.has(Pte::W | Pte::D),
        };
        if pte.is_leaf() && reachable && allowed {
            Ok(pte.address() | address & (self.size() - 1))
        } else {
            Err(Fault::Page)
        }
    }
}

/// A finished page walk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Walk {
    /// What it found.
    pub page: Page,
    addresses: [u64; LEVELS],
}

impl Walk {
    /// The addresses of the entries that it read or tried to read, from the root down.
    pub fn reads(&self) -> &[u64] {
        &self.addresses[..LEVELS - usize::from(self.page.level)]
    }
}

/// Whether bits 63:38 of an address are all the same. Any other address faults without a walk.
pub fn is_canonical(address: u64) -> bool {
    canonical(address) == address
}

/// The canonical address with the same low 39 bits.
pub fn canonical(address: u64) -> u64 {
    ((address as i64) << 25 >> 25) as u64
}

/// Walks the table at physical address `root` for `address`. `read` gives `None` where memory refuses the load.
pub fn walk(root: u64, address: u64, mut read: impl FnMut(u64) -> Option<u64>) -> Walk {
    let mut walk = Walk::default();
    let mut table = root;
    for (step, level) in (0..LEVELS as u8).rev().enumerate() {
        let index = address >> (PAGE_BITS + INDEX_BITS * u32::from(level)) & ((1 << INDEX_BITS) - 1);
        walk.addresses[step] = table.wrapping_add(8 * index);
        let entry = read(walk.addresses[step]);
        let pte = Pte(entry.unwrap_or(0));
        walk.page = Page { pte, level, unreadable: entry.is_none(), mixed: false };
        if !pte.is_table() {
            break;
        }
        table = pte.address();
    }
    if !walk.page.pte.address().is_multiple_of(walk.page.size()) {
        walk.page.pte.0 &= !Pte::V;
    }
    walk
}

#[cfg(feature = "saved")]
#[doc(hidden)]
impl Page {
    /// The entry, its level, and two flags.
    pub(crate) fn to_saved(self) -> (u64, u8, bool, bool) {
        (self.pte.0, self.level, self.unreadable, self.mixed)
    }

    pub(crate) fn from_saved((pte, level, unreadable, mixed): (u64, u8, bool, bool)) -> Self {
        Page { pte: Pte(pte), level: level.min(LEVELS as u8 - 1), unreadable, mixed }
    }
}

#[cfg(feature = "saved")]
#[doc(hidden)]
impl Walk {
    pub fn exchange(&mut self, x: &mut saved::Exchange) {
        self.page = x.swap("walk.leaf", || self.page.to_saved()).map_or(self.page, Page::from_saved);
        x.field("walk.addresses", &mut self.addresses);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: u64 = Pte::V | Pte::R | Pte::W | Pte::X | Pte::A | Pte::D;

    fn page(flags: u64) -> Page {
        Page { pte: Pte::new(0x8000_0000, flags), ..Page::default() }
    }

    #[test]
    fn a_walk_reads_one_entry_a_level() {
        let read = |address| match address {
            0x1008 => Some(Pte::new(0x2000, Pte::V).0),
            0x2010 => Some(Pte::new(0x3000, Pte::V).0),
            0x3018 => Some(Pte::new(0x9000, ALL).with_tag(1023).0),
            _ => None,
        };
        let address = 1 << 30 | 2 << 21 | 3 << 12 | 0x45;
        let found = walk(0x1000, address, read);
        assert_eq!(found.reads(), [0x1008, 0x2010, 0x3018]);
        let kernel = Permit::new(Privilege::Supervisor);
        assert_eq!(found.page.translate(address, Access::Modify, kernel), Ok(0x9045));
        assert_eq!(found.page.tag(), 1023);
        assert_eq!(walk(0x1000, 0, read).page.translate(0, Access::Load, kernel), Err(Fault::Access));
    }

    #[test]
    fn a_misaligned_superpage_faults() {
        let found = walk(0, 0, |_| Some(Pte::new(0x20_0000, ALL).0));
        assert_eq!(found.page.translate(0, Access::Load, Permit::new(Privilege::Supervisor)), Err(Fault::Page));
    }

    #[test]
    fn permissions_follow_the_privileged_specification() {
        let (user, kernel) = (Permit::new(Privilege::User), Permit::new(Privilege::Supervisor));
        let (sum, mxr) = (Permit { sum: true, ..kernel }, Permit { mxr: true, ..kernel });
        for (flags, access, permit, allowed) in [
            (ALL, Access::Load, user, false),
            (ALL | Pte::U, Access::Load, kernel, false),
            (ALL | Pte::U, Access::Store, sum, true),
            (ALL | Pte::U, Access::Fetch, sum, false),
            (Pte::V | Pte::X | Pte::A, Access::Load, kernel, false),
            (Pte::V | Pte::X | Pte::A, Access::Load, mxr, true),
            (ALL & !Pte::A, Access::Load, kernel, false),
            (ALL & !Pte::D, Access::Load, kernel, true),
            (ALL & !Pte::D, Access::Store, kernel, false),
            (ALL & !Pte::R, Access::Store, kernel, false),
        ] {
            assert_eq!(page(flags).translate(0, access, permit).is_ok(), allowed, "{flags:#x} {access:?} {permit:?}");
        }
    }
}
