//! Physical pages, and the page tables that the core walks.
//!
//! Both live in the guest's RAM, the list of free pages too, so a snapshot of a process costs the same at any size.

use std::ops::Range;

use loader::Isa;
use mmu::{PAGE_BITS, PAGE_SIZE};

use super::{EXECUTE, WRITE};
use crate::{Guest, abi};

const INDEX_BITS: u32 = 9;
const KEY_SHIFT: u32 = 54;
const ARM_KEY_SHIFT: u32 = 55;

/// A page that has a frame. With no rights its entry is invalid, and still names the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Page {
    pub frame: u64,
    pub rights: u32,
    pub key: u16,
}

#[derive(Clone)]
pub(crate) struct Tables {
    isa: Isa,
    pub ram: Range<u64>,
    /// Frames from here on have never been used.
    pub unused: u64,
    /// The first free frame, which holds the address of the next; 0 for none.
    pub free: u64,
}

fn read(guest: &dyn Guest, address: u64) -> u64 {
    let mut bytes = [0; 8];
    guest.read_ram(address, &mut bytes);
    u64::from_le_bytes(bytes)
}

fn span(level: u32) -> u64 {
    PAGE_SIZE << (INDEX_BITS * level)
}

impl Tables {
    /// The root is the first page of RAM.
    pub fn new(isa: Isa, ram: Range<u64>) -> Self {
        Tables { isa, unused: ram.start + PAGE_SIZE, free: 0, ram }
    }

    /// A frame of zeros.
    pub fn allocate(&mut self, guest: &mut dyn Guest) -> Option<u64> {
        let frame = self.free;
        if frame != 0 {
            self.free = read(guest, frame);
            guest.write_ram(frame, &[0; PAGE_SIZE as usize]);
            return Some(frame);
        }
        (self.unused < self.ram.end).then(|| {
            self.unused += PAGE_SIZE;
            self.unused - PAGE_SIZE
        })
    }

    pub fn release(&mut self, guest: &mut dyn Guest, frame: u64) {
        guest.write_ram(frame, &std::mem::replace(&mut self.free, frame).to_le_bytes());
    }

    fn address_in(&self, entry: u64) -> u64 {
        if self.isa == Isa::Rv64 { (entry >> 10 & ((1 << 44) - 1)) << PAGE_BITS } else { entry & 0xffff_ffff_f000 }
    }

    fn encode(&self, Page { frame, rights, key }: Page) -> u64 {
        let bit = |holds: bool, number: u32| u64::from(holds) << number;
        let (valid, writes, runs) = (rights != 0, rights & WRITE != 0, rights & EXECUTE != 0);
        match self.isa {
            // Dirty, accessed, user and readable.
            Isa::Rv64 => {
                u64::from(key) << KEY_SHIFT | frame >> 2 | 0xd2 | bit(runs, 3) | bit(writes, 2) | bit(valid, 0)
            }
            // Never for the kernel to run; not global, accessed, inner shareable, and for EL0.
            _ => {
                u64::from(key) << ARM_KEY_SHIFT
                    | frame
                    | bit(!runs, 54)
                    | 1 << 53
                    | 0xf42
                    | bit(!writes, 7)
                    | bit(valid, 0)
            }
        }
    }

    fn decode(&self, entry: u64) -> Option<Page> {
        let bit = |number: u32| entry >> number & 1 != 0;
        let (writes, runs) = if self.isa == Isa::Rv64 { (bit(2), bit(3)) } else { (!bit(7), !bit(54)) };
        let rights = u32::from(bit(0)) | (u32::from(writes) * WRITE) | (u32::from(runs) * EXECUTE);
        let key = if self.isa == Isa::Rv64 { entry >> KEY_SHIFT } else { entry >> ARM_KEY_SHIFT } as u16;
        (entry != 0).then(|| Page { frame: self.address_in(entry), rights, key })
    }

    fn slot(table: u64, address: u64, level: u32) -> u64 {
        table + 8 * (address / span(level) % (1 << INDEX_BITS))
    }

    pub fn get(&self, guest: &dyn Guest, address: u64) -> Option<Page> {
        let mut table = self.ram.start;
        for level in (1..abi::of(self.isa).levels).rev() {
            table = Some(self.address_in(read(guest, Self::slot(table, address, level)))).filter(|&next| next != 0)?;
        }
        self.decode(read(guest, Self::slot(table, address, 0)))
    }

    /// Fails if there is no frame for a table. The caller flushes the TLBs.
    pub fn set(&mut self, guest: &mut dyn Guest, address: u64, page: Option<Page>) -> Option<()> {
        let mut table = self.ram.start;
        for level in (1..abi::of(self.isa).levels).rev() {
            let slot = Self::slot(table, address, level);
            table = self.address_in(read(guest, slot));
            if table == 0 {
                table = self.allocate(guest)?;
                guest.write_ram(slot, &if self.isa == Isa::Rv64 { table >> 2 | 1 } else { table | 3 }.to_le_bytes());
            }
        }
        guest.write_ram(Self::slot(table, address, 0), &page.map_or(0, |page| self.encode(page)).to_le_bytes());
        Some(())
    }

    /// The pages that have frames in a range, however sparse it is.
    pub fn pages(&self, guest: &dyn Guest, range: Range<u64>) -> Vec<(u64, Page)> {
        let (mut found, abi) = (Vec::new(), abi::of(self.isa));
        self.collect(guest, self.ram.start, abi.levels - 1, range.start..range.end.min(abi.top), &mut found);
        found
    }

    fn collect(&self, guest: &dyn Guest, table: u64, level: u32, range: Range<u64>, found: &mut Vec<(u64, Page)>) {
        let mut address = range.start;
        while address < range.end {
            let (entry, next) = (read(guest, Self::slot(table, address, level)), (address | (span(level) - 1)) + 1);
            if level == 0 {
                found.extend(self.decode(entry).map(|page| (address, page)));
            } else if entry != 0 {
                self.collect(guest, self.address_in(entry), level - 1, address..next.min(range.end), found);
            }
            address = next;
        }
    }
}
