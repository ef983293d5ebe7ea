//! The address space. A page gets its frame when it is first touched, as on Linux.

mod areas;
mod calls;
mod tables;

use std::ops::Range;

use loader::Isa;
use mmu::{Access, PAGE_SIZE};

use crate::abi::to_bytes;
use crate::errno::*;
use crate::files::FileId;
use crate::{Fault, Kernel, Outcome, Stale, signals};
pub(crate) use areas::{Area, Areas};
use tables::Page;
pub(crate) use tables::Tables;

pub(crate) const READ: u32 = 1;
pub(crate) const WRITE: u32 = 2;
pub(crate) const EXECUTE: u32 = 4;

pub(crate) const STACK_SIZE: u64 = 8 << 20;
/// A fault on a file maps its neighbours too: Linux's `fault_around_bytes`.
const FAULT_AROUND: u64 = 16 * PAGE_SIZE;
/// Linux flushes a larger range as a whole.
const MOST_FLUSHED_PAGES: usize = 32;

#[derive(Clone)]
pub(crate) struct Space {
    pub tables: Tables,
    pub areas: Areas,
    /// What `brk` has given.
    pub heap: Range<u64>,
}

pub(crate) fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

fn needs(access: Access) -> u32 {
    match access {
        Access::Fetch => EXECUTE,
        Access::Load => READ | WRITE | EXECUTE,
        Access::Store | Access::Modify => WRITE,
    }
}

impl Area {
    /// What a page is first mapped with. That of a shared file becomes writable only once it is dirty.
    fn clean_rights(&self) -> u32 {
        let rights = if self.rights == 0 { 0 } else { self.rights | READ };
        if self.is_shared && self.file.is_some() { rights & !WRITE } else { rights }
    }
}

impl Kernel<'_> {
    /// AArch64 ignores the top byte of a pointer.
    fn untagged(&self, address: u64) -> u64 {
        if self.isa == Isa::Aarch64 { address << 8 >> 8 } else { address }
    }

    pub(crate) fn page_fault(&mut self, address: u64, access: Access) {
        let address = self.untagged(address);
        let page = self.process.space.tables.get(self.guest, address);
        let fault = match self.reach(address, access) {
            // The page tables were not at fault, so a protection key was.
            Ok(_) if let Some(page) = page.filter(|page| page.rights & needs(access) != 0) => {
                Fault::key(address, page.key)
            }
            Ok(_) => return,
            Err(fault) => fault,
        };
        self.force(fault);
    }

    /// The physical address for an access, with whatever that takes.
    fn reach(&mut self, address: u64, access: Access) -> std::result::Result<u64, Fault> {
        let area = self.space.areas.at(address).ok_or(Fault::unmapped(address))?;
        if area.rights & needs(access) == 0 {
            return Err(Fault::forbidden(address));
        }
        if !self.key_allows(area.key(), access) {
            return Err(Fault::key(address, area.key));
        }
        let known = self.process.space.tables.get(self.guest, address);
        let mut page = known.map_or_else(|| self.fault_in(page_of(address), area), Ok)?;
        if access.writes() && page.rights & WRITE == 0 {
            page.rights |= WRITE;
            self.work.faults += u64::from(known.is_some());
            self.set_page(page_of(address), Some(page));
        }
        Ok(page.frame + address % PAGE_SIZE)
    }

    fn fault_in(&mut self, address: u64, area: Area) -> std::result::Result<Page, Fault> {
        self.work.faults += 1;
        let page = self.populate(address, area).ok_or(Fault::bus_error(address))?;
        if area.file.is_some() {
            let first = address - address % FAULT_AROUND;
            for near in (first..first + FAULT_AROUND).step_by(PAGE_SIZE as usize) {
                if self.space.areas.at(near) == Some(area) && self.process.space.tables.get(self.guest, near).is_none()
                {
                    self.populate(near, area);
                }
            }
        }
        Ok(page)
    }

    /// Gives a page a frame, unless it lies beyond the end of its file.
    fn populate(&mut self, address: u64, area: Area) -> Option<Page> {
        let contents = match area.file {
            Some((file, offset)) => {
                let bytes = self.files.read_at(file, address.wrapping_add(offset), PAGE_SIZE as usize);
                bytes.ok().filter(|bytes| !bytes.is_empty())?
            }
            None => Vec::new(),
        };
        let Some(frame) = self.process.space.tables.allocate(self.guest) else { return self.run_out_of_memory() };
        self.guest.write_ram(frame, &contents);
        let page = Page { frame, rights: area.clean_rights(), key: area.key };
        if page.rights & EXECUTE != 0 {
            self.guest.invalidate(Stale::Code);
        }
        self.set_page(address, Some(page)).and(Some(page))
    }

    fn run_out_of_memory<T>(&mut self) -> Option<T> {
        let size = (self.space.tables.ram.end - self.space.tables.ram.start) >> 10;
        let why = format!("SIGKILL: it has used all {size} KiB of memory; raise --memory");
        self.end.get_or_insert(Outcome::Killed(signals::SIGKILL, why));
        None
    }

    fn set_page(&mut self, address: u64, page: Option<Page>) -> Option<()> {
        self.guest.invalidate(Stale::Page(address));
        self.process.space.tables.set(self.guest, address, page).or_else(|| self.run_out_of_memory())
    }

    /// Changes each page that has a frame in a range. `None` frees it.
    fn change_pages(&mut self, range: Range<u64>, change: impl Fn(&mut Self, u64, Page) -> Option<Page>) {
        let pages = self.process.space.tables.pages(self.guest, range);
        for &(address, old) in &pages {
            let new = change(self, address, old);
            if pages.len() <= MOST_FLUSHED_PAGES {
                self.guest.invalidate(Stale::Page(address));
            }
            self.process.space.tables.set(self.guest, address, new);
        }
        if pages.len() > MOST_FLUSHED_PAGES {
            self.guest.invalidate(Stale::Translations);
        }
    }

    fn drop_pages(&mut self, range: Range<u64>) {
        self.write_back(range.clone());
        self.change_pages(range, |kernel, _, page| {
            kernel.process.space.tables.release(kernel.guest, page.frame);
            None
        });
    }

    /// Writes the dirty pages of shared files.
    pub(crate) fn write_back(&mut self, range: Range<u64>) {
        for (start, area) in self.space.areas.within(range) {
            let Some((file, offset)) = area.file.filter(|_| area.is_shared && area.rights & WRITE != 0) else {
                continue;
            };
            self.change_pages(start..area.end, |kernel, address, page| {
                if page.rights & WRITE != 0 {
                    let (mut bytes, at) = ([0; PAGE_SIZE as usize], address.wrapping_add(offset));
                    kernel.guest.read_ram(page.frame, &mut bytes);
                    let length = kernel.files.length(file).unwrap_or(0).saturating_sub(at).min(PAGE_SIZE);
                    if kernel.files.write_at(file, at, &bytes[..length as usize]).is_err() {
                        kernel
                            .warn("a change to a mapped file could not be written; check the disk's free space".into());
                    }
                }
                Some(Page { rights: area.clean_rights(), ..page })
            });
        }
    }

    /// Call before some bytes of a file are read or `changed` in another way, so that its shared mappings agree.
    pub(crate) fn reconcile(&mut self, file: FileId, bytes: Range<u64>, changed: bool) {
        for (start, area, offset) in self.shared_mappings(file) {
            let first = start.wrapping_add(offset);
            let address = |at: u64| start + at.saturating_sub(first).min(area.end - start);
            let range = page_of(address(bytes.start))..address(bytes.end).next_multiple_of(PAGE_SIZE);
            if changed { self.drop_pages(range) } else { self.write_back(range) }
        }
    }

    fn shared_mappings(&self, file: FileId) -> Vec<(u64, Area, u64)> {
        let mapping = |(&start, &area): (&u64, &Area)| {
            let (_, offset) = area.file.filter(|&(other, _)| area.is_shared && self.files.is_same(file, other))?;
            Some((start, area, offset))
        };
        self.space.areas.0.iter().filter_map(mapping).collect()
    }

    /// Visits the physical pieces of some of the program's bytes, each with its place among them.
    fn pieces(
        &mut self,
        address: u64,
        length: usize,
        access: Access,
        mut visit: impl FnMut(&mut Self, u64, Range<usize>),
    ) -> Result<()> {
        let (address, mut done) = (self.untagged(address), 0);
        while done < length {
            let at = address.wrapping_add(done as u64);
            let end = length.min(done + (PAGE_SIZE - at % PAGE_SIZE) as usize);
            let physical = self.reach(at, access).or(Err(EFAULT))?;
            visit(self, physical, done..end);
            done = end;
        }
        Ok(())
    }

    /// Fails unless all of these bytes may be accessed. It touches none.
    pub(crate) fn check(&self, address: u64, length: u64, access: Access) -> Result<()> {
        let start = self.untagged(address);
        let range = start..start.checked_add(length).ok_or(EFAULT)?;
        let allowed = self
            .space
            .areas
            .within(range.clone())
            .iter()
            .all(|(_, area)| area.rights & needs(access) != 0 && self.key_allows(area.key(), access));
        ensure(allowed && self.space.areas.covers(range), EFAULT)
    }

    pub(crate) fn get(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.pieces(address, bytes.len(), Access::Load, |kernel, at, span| kernel.guest.read_ram(at, &mut bytes[span]))
    }

    pub(crate) fn put(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.pieces(address, bytes.len(), Access::Store, |kernel, at, span| kernel.guest.write_ram(at, &bytes[span]))
    }

    pub(crate) fn instruction(&mut self, address: u64) -> Result<u32> {
        let mut bytes = [0; 4];
        self.pieces(address, 4, Access::Fetch, |kernel, at, span| kernel.guest.read_ram(at, &mut bytes[span]))?;
        Ok(u32::from_le_bytes(bytes))
    }

    pub(crate) fn int(&mut self, address: u64) -> Result<u32> {
        let mut bytes = [0; 4];
        self.get(address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    pub(crate) fn words<const N: usize>(&mut self, address: u64) -> Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.get(address, words.as_flattened_mut()).map(|()| words.map(u64::from_le_bytes))
    }

    /// The same for a pointer that may be null.
    pub(crate) fn words_if_given<const N: usize>(&mut self, address: u64) -> Result<Option<[u64; N]>> {
        (address != 0).then(|| self.words(address)).transpose()
    }

    pub(crate) fn put_words(&mut self, address: u64, words: &[u64]) -> Result {
        self.put(address, &to_bytes(words)).and(Ok(0))
    }

    pub(crate) fn put_words_if_asked(&mut self, address: u64, words: &[u64]) -> Result {
        if address == 0 { Ok(0) } else { self.put_words(address, words) }
    }

    /// A C string of less than `PATH_MAX`.
    pub(crate) fn string(&mut self, address: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < 4096 {
            let at = address.wrapping_add(bytes.len() as u64);
            let mut piece = vec![0; 256 - at as usize % 256];
            self.get(at, &mut piece)?;
            let end = piece.iter().position(|&byte| byte == 0);
            bytes.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(bytes);
            }
        }
        Err(ENAMETOOLONG)
    }
}
