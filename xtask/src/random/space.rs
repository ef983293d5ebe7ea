//! The memory map, and the Sv39 tables that give each phase its own view of it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::rng::Rng;

pub const PAGE: u64 = 1 << 12;
const GIGAPAGE: u64 = 1 << 30;
const RAM: u64 = 0x8000_0000;
/// The runtime lies below this. Every function is within a `jal` of every other.
pub const CODE: Range<u64> = 0x8004_0000..0x8014_0000;
pub const JUMP_TABLES: u64 = CODE.end;
/// Pages whose first bytes are used all the time.
pub const HOT: u64 = 0x8015_0000;
pub const HOT_PAGES: u64 = 6;
/// Where in the first hot page the floating-point constants are.
pub const CONSTANTS: u64 = 256;
pub const STACK: Range<u64> = 0x8016_0000..0x8016_4000;
/// The bytes at the bottom of each stack frame that pieces may use.
pub const FRAME_DATA: u64 = 16;
const PAGE_TABLES: u64 = 0x8020_0000;
/// Lines that are scattered over many pages, by [`super::mix::Mix::wide_mask`].
pub const WIDE: u64 = 0x8200_0000;

const V: u64 = 1;
const R: u64 = 1 << 1;
const W: u64 = 1 << 2;
const X: u64 = 1 << 3;
const U: u64 = 1 << 4;
const A: u64 = 1 << 6;
const D: u64 = 1 << 7;

/// Numbered as in `mstatus.MPP`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Privilege {
    User = 0,
    Supervisor = 1,
    Machine = 3,
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub privilege: Privilege,
    pub paged: bool,
}

/// Pages with unusual entries. All but the first show the hot data.
#[derive(Clone, Copy, PartialEq)]
pub enum Special {
    Unmapped,
    ReadOnly,
    ExecuteOnly,
    OtherPrivilege,
    Unaccessed,
    Clean,
    Moving,
}

impl Special {
    pub fn address(self) -> u64 {
        0x1234_0000 + self as u64 * PAGE
    }
}

/// One phase's view of memory. The default is no translation.
#[derive(Default)]
pub struct View {
    pub satp: u64,
    /// What the mapping adds to the addresses of the code, the stack and the hot data.
    pub image_offset: u64,
    /// What it adds to those of the wide data.
    pub wide_offset: u64,
    /// Where the entry for [`Special::Moving`] is.
    pub moving_pte: u64,
}

/// The page tables of all phases.
#[derive(Default)]
pub struct Tables {
    /// Each valid entry, by its physical address.
    pub entries: BTreeMap<u64, u64>,
    count: u64,
}

impl Tables {
    fn allocate(&mut self) -> u64 {
        self.count += 1;
        PAGE_TABLES + (self.count - 1) * PAGE
    }

    /// Maps the page of `level` (0 for 4 KiB) around an address, and returns where its entry is.
    fn map(&mut self, root: u64, virtual_address: u64, physical: u64, level: u32, flags: u64) -> u64 {
        let slot = |table: u64, level: u32| table + 8 * ((virtual_address >> (12 + 9 * level)) & 511);
        let mut table = root;
        for upper in (level + 1..=2).rev() {
            let slot = slot(table, upper);
            if !self.entries.contains_key(&slot) {
                let next = self.allocate();
                self.entries.insert(slot, (next >> 2) | V);
            }
            table = self.entries[&slot] >> 10 << 12;
        }
        let frame = physical & !((PAGE << (9 * level)) - 1);
        self.entries.insert(slot(table, level), (frame >> 2) | flags | V);
        slot(table, level)
    }

    /// Builds the tables for a phase that uses the physical ranges in `image` and the wide data.
    pub fn view(&mut self, rng: &mut Rng, privilege: Privilege, image: &[Range<u64>], wide_mask: u64) -> View {
        let root = self.allocate();
        let user = if privilege == Privilege::User { U } else { 0 };
        // For the supervisor's trap handler, and its writes to these tables.
        self.map(root, RAM, RAM, 2, R | W | X | A | D);

        let image_offset = (rng.pick(&[1i64, 5, 130, -2, -256]) as u64).wrapping_mul(GIGAPAGE).wrapping_sub(RAM);
        let level = rng.pick(&[0, 0, 0, 1, 2]);
        for page in image.iter().flat_map(|range| (range.start / PAGE * PAGE..range.end).step_by(PAGE as usize)) {
            self.map(root, page.wrapping_add(image_offset), page, level, R | W | X | A | D | user);
        }

        let wide_offset = (rng.pick(&[3i64, 77, -100]) as u64).wrapping_mul(GIGAPAGE).wrapping_sub(RAM);
        // Which of the 16 megapages are mapped whole.
        let mixed = rng.bits();
        let whole = rng.pick(&[0, 0, u64::MAX, mixed]);
        for offset in subsets(wide_mask & !(PAGE - 1)) {
            let (page, level) = (WIDE + offset, (whole >> (offset >> 21)) as u32 & 1);
            self.map(root, page.wrapping_add(wide_offset), page, level, R | W | A | D | user);
        }

        for (page, flags) in [
            (Special::ReadOnly, R | A | D),
            (Special::ExecuteOnly, X | A | D),
            (Special::OtherPrivilege, R | W | X | A | D | U),
            (Special::Unaccessed, R | W),
            (Special::Clean, R | W | A),
        ] {
            self.map(root, page.address(), HOT, 0, flags ^ user);
        }
        let moving_pte = self.map(root, Special::Moving.address(), HOT, 0, R | A | user);
        View { satp: (8 << 60) | (root / PAGE), image_offset, wide_offset, moving_pte }
    }
}

/// Every number whose bits are all in `mask`.
fn subsets(mask: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(0u64), move |last| Some(last.wrapping_sub(mask) & mask).filter(|&next| next != 0))
}
