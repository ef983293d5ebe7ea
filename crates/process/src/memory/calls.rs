//! The calls that change the memory map.

use std::fmt::Write;
use std::ops::Range;

use mmu::PAGE_SIZE;
use pkeys::Pkey;

use super::{Area, EXECUTE, Page, READ, STACK_SIZE, WRITE};
use crate::errno::*;
use crate::{Kernel, Process, Stale};

const MAP_SHARED: u32 = 1;
const MAP_FIXED: u32 = 0x10;
const MAP_ANONYMOUS: u32 = 0x20;
const MAP_NORESERVE: u32 = 0x4000;
const MAP_POPULATE: u32 = 0x8000;
const MAP_HUGETLB: u32 = 0x4_0000;
const MAP_FIXED_NOREPLACE: u32 = 0x10_0000;
const MREMAP_MAYMOVE: u32 = 1;
const MREMAP_FIXED: u32 = 2;
const MADV_DONTNEED: u32 = 4;
/// That one, `MADV_FREE`, `MADV_REMOVE`, `MADV_DONTFORK`, `MADV_WIPEONFORK` and `MADV_DONTNEED_LOCKED`.
const LOSES_CONTENTS: [u32; 6] = [MADV_DONTNEED, 8, 9, 10, 18, 24];
/// A larger file is not searched for owners of its code.
const LARGEST_LIBRARY: u64 = 256 << 20;
const PROT_GROWSDOWN: u32 = 1 << 24;

/// Linux's `mmap_min_addr` and `max_map_count`, and its gap below the stack.
const LOWEST: u64 = PAGE_SIZE;
const MOST_AREAS: usize = 65_530;
const STACK_GAP: u64 = 16 * STACK_SIZE;

impl Process {
    /// Whole pages of user addresses.
    fn range(&self, address: u64, length: u64) -> Result<Range<u64>> {
        ensure(address.is_multiple_of(PAGE_SIZE), EINVAL)?;
        let end = length.checked_next_multiple_of(PAGE_SIZE).and_then(|length| address.checked_add(length));
        Ok(address..end.filter(|&end| end <= self.abi().top).ok_or(ENOMEM)?)
    }

    pub(crate) fn find_room(&self, length: u64) -> Result {
        self.space.areas.find_room(length, LOWEST..self.abi().top - STACK_GAP).ok_or(ENOMEM)
    }

    /// As Linux does, it refuses only a request that could never be met.
    fn commit(&mut self, length: u64) -> Result<()> {
        let fits = length <= self.space.tables.ram.end - self.space.tables.ram.start;
        if !fits {
            self.warn("the program was refused more memory than the machine has; raise --memory".into());
        }
        ensure(fits && self.space.areas.0.len() < MOST_AREAS, ENOMEM)
    }

    /// The text of `/proc/self/maps`.
    pub(crate) fn maps(&self) -> String {
        let mut text = String::new();
        for (start, area) in &self.space.areas.0 {
            let rights = [(READ, 'r'), (WRITE, 'w'), (EXECUTE, 'x')];
            let rights: String =
                rights.iter().map(|&(bit, name)| if area.rights & bit != 0 { name } else { '-' }).collect();
            let name = if area.end == self.abi().top { " [stack]" } else { "" };
            let kind = if area.is_shared { 's' } else { 'p' };
            _ = writeln!(text, "{start:08x}-{:08x} {rights}{kind} 00000000 00:00 0{name}", area.end);
        }
        text
    }
}

impl Kernel<'_> {
    pub(crate) fn brk(&mut self, wanted: u64) -> Result {
        let Range { start, end } = self.space.heap;
        if (start..self.abi().top).contains(&wanted) {
            let (old, new) = (end.next_multiple_of(PAGE_SIZE), wanted.next_multiple_of(PAGE_SIZE));
            if new > old && (!self.space.areas.is_free(old..new) || self.commit(new - old).is_err()) {
                return Ok(end);
            } else if new > old {
                self.space.areas.insert(old, Area::anonymous(new, READ | WRITE));
            } else if new < old {
                self.unmap(new..old);
            }
            self.space.heap.end = wanted;
        }
        Ok(self.space.heap.end)
    }

    pub(crate) fn mmap(&mut self, hint: u64, length: u64, rights: u32, flags: u32, fd: u32, offset: u64) -> Result {
        ensure(length > 0 && flags & 3 != 0 && offset.is_multiple_of(PAGE_SIZE), EINVAL)?;
        ensure(flags & MAP_HUGETLB == 0, ENOMEM)?;
        let (length, rights, is_shared) = (self.range(0, length)?.end, rights & 7, flags & MAP_SHARED != 0);
        let file = match flags & MAP_ANONYMOUS {
            0 => self.files.mappable(fd, is_shared && rights & WRITE != 0)?,
            _ => None,
        };
        ensure(file.is_none() || offset.checked_add(length).is_some_and(|end| end < 1 << 63), EINVAL)?;
        self.commit(if file.is_none() && rights & WRITE != 0 && flags & MAP_NORESERVE == 0 { length } else { 0 })?;
        let is_free = |range: Range<u64>| range.start >= LOWEST && self.space.areas.is_free(range);
        let start = match self.range(hint, length) {
            Ok(range) if is_free(range.clone()) => hint,
            _ if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0 => self.find_room(length)?,
            Err(error) => return Err(error),
            Ok(_) if hint < LOWEST => return Err(EPERM),
            Ok(_) if flags & MAP_FIXED_NOREPLACE != 0 => return Err(EEXIST),
            Ok(_) => hint,
        };
        self.check_unsealed(start..start + length)?;
        self.unmap(start..start + length);
        if let Some(file) = file {
            if rights & EXECUTE != 0
                && let Ok(size @ ..LARGEST_LIBRARY) = self.files.length(file)
                && let Ok(bytes) = self.files.read_at(file, 0, size as usize)
            {
                self.guest.notice_code(start..start + length, &bytes, offset);
            }
            self.reconcile(file, offset..offset + length, false);
            let overlaps = |&(start, area, shift): &(u64, Area, u64)| {
                start.wrapping_add(shift) < offset + length && offset < area.end.wrapping_add(shift)
            };
            let writes = |&(_, area, _): &(u64, Area, u64)| (area.rights | rights) & WRITE != 0;
            if is_shared && self.shared_mappings(file).iter().any(|other| overlaps(other) && writes(other)) {
                let cure = "`simulate KERNEL --run PROGRAM` keeps them in step";
                self.warn(format!("two shared mappings of one file do not see each other's stores; {cure}"));
            }
        }
        let area = Area {
            end: start + length,
            rights,
            is_shared,
            file: file.map(|file| (file, offset.wrapping_sub(start))),
            key: 0,
        };
        self.space.areas.insert(start, area);
        if flags & MAP_POPULATE != 0 && rights != 0 && self.commit(length).is_ok() {
            _ = (start..area.end).step_by(PAGE_SIZE as usize).try_for_each(|page| self.get(page, &mut [0]));
        }
        Ok(start)
    }

    fn unmap(&mut self, range: Range<u64>) {
        self.drop_pages(range.clone());
        let parts = self.space.areas.within(range.clone());
        self.space.areas.remove(range);
        self.forget_keys(&parts);
        if parts.iter().any(|(_, area)| area.file.is_some()) {
            self.close_unused();
        }
    }

    pub(crate) fn munmap(&mut self, address: u64, length: u64) -> Result {
        let range = self.range(address, length).ok().filter(|range| !range.is_empty()).ok_or(EINVAL)?;
        self.commit(0)?;
        self.unmap(range);
        Ok(0)
    }

    /// The same range, which must all be mapped.
    fn mapped(&self, address: u64, length: u64) -> Result<Range<u64>> {
        self.range(address, length)
            .and_then(|range| ensure(self.space.areas.covers(range.clone()), ENOMEM).and(Ok(range)))
    }

    /// Without a key, each page keeps its own.
    pub(crate) fn mprotect(&mut self, address: u64, length: u64, rights: u32, key: Option<Pkey>) -> Result {
        ensure(rights & !(7 | PROT_GROWSDOWN) == 0, EINVAL)?;
        key.into_iter().try_for_each(|key| self.policy.check_allocated(key))?;
        let mut range = self.mapped(address, length)?;
        if rights & PROT_GROWSDOWN != 0 {
            range.start = self.space.areas.0.range(..=address).next_back().map_or(address, |(&start, _)| start);
        }
        self.commit(0)?;
        let parts = self.space.areas.within(range.clone());
        self.check_unsealed(range.clone())?;
        key.filter(|&key| parts.iter().any(|(_, area)| area.key() != key))
            .into_iter()
            .try_for_each(|key| self.policy.check_growth(key))?;
        let may_write = |area: &Area| area.file.is_none_or(|(file, _)| !area.is_shared || self.files.is_writable(file));
        ensure(rights & WRITE == 0 || parts.iter().all(|(_, area)| may_write(area)), EACCES)?;
        self.write_back(range);
        self.change_areas(&parts, |old| Area { rights: rights & 7, key: key.map_or(old.key, Pkey::get), ..old });
        if rights & EXECUTE != 0 {
            self.guest.invalidate(Stale::Code);
        }
        Ok(0)
    }

    pub(crate) fn tag_pages(&mut self, address: u64, length: u64, key: u16) -> Result<()> {
        let range = self.mapped(address, length)?;
        self.check_unsealed(range.clone())?;
        self.write_back(range.clone());
        self.work.mappings += 1;
        self.change_areas(&self.space.areas.within(range), |old| Area { key, ..old });
        Ok(())
    }

    fn change_areas(&mut self, parts: &[(u64, Area)], change: impl Fn(Area) -> Area) {
        let ends = parts.first().zip(parts.last()).map_or([0; 2], |(first, last)| [first.0, last.1.end]);
        let before = ends.map(|end| self.space.areas.0.contains_key(&end));
        for &(start, old) in parts {
            let area = change(old);
            self.space.areas.insert(start, area);
            self.policy.add_pages(area.key(), (area.end - start) / PAGE_SIZE);
            self.change_pages(start..area.end, |_, _, page| {
                Some(Page { rights: area.clean_rights(), key: area.key, ..page })
            });
        }
        self.forget_keys(parts);
        let neighbours = [ends[0].wrapping_sub(PAGE_SIZE), ends[1]];
        for ((end, was_edge), neighbour) in ends.into_iter().zip(before).zip(neighbours) {
            // Linux does not join anonymous memory that is in use to some that never was, so that split is not made again.
            let is_used = self.space.areas.at(neighbour).is_some_and(|area| area.file.is_some())
                || self.space.tables.get(self.guest, neighbour).is_some();
            self.work.splits += u64::from(was_edge != self.space.areas.0.contains_key(&end) && is_used);
        }
    }

    pub(crate) fn mremap(&mut self, address: u64, old_length: u64, length: u64, flags: u32, target: u64) -> Result {
        let (old, length) = (self.range(address, old_length)?, self.range(0, length)?.end);
        ensure(length > 0 && !old.is_empty() && flags != MREMAP_FIXED && flags < 4, EINVAL)?;
        let area = self.space.areas.at(address).filter(|area| old.end <= area.end).ok_or(EFAULT)?;
        self.policy.check_change(area.key())?;
        if length > old.end - old.start {
            self.policy.check_growth(area.key())?;
        }
        self.commit(if area.rights & WRITE != 0 { length.saturating_sub(old.end - old.start) } else { 0 })?;
        let new = match self.range(address, length) {
            _ if flags & MREMAP_FIXED != 0 => {
                let is_apart = |new: &Range<u64>| new.start >= LOWEST && (new.end <= old.start || old.end <= new.start);
                self.range(target, length).ok().filter(is_apart).ok_or(EINVAL)?
            }
            Ok(new) if new.end <= old.end || self.space.areas.is_free(old.end..new.end) => new,
            _ if flags & MREMAP_MAYMOVE == 0 => return Err(ENOMEM),
            _ => self.find_room(length).map(|start| start..start + length)?,
        };
        let distance = new.start.wrapping_sub(old.start);
        self.check_unsealed(new.clone())?;
        // Whatever is unmapped below is counted off.
        self.policy
            .add_pages(area.key(), if distance == 0 { new.end.saturating_sub(old.end) } else { length } / PAGE_SIZE);
        if distance != 0 {
            self.unmap(new.clone());
            self.change_pages(old.start..old.end.min(old.start + length), |kernel, address, page| {
                kernel.set_page(address.wrapping_add(distance), Some(page));
                None
            });
        }
        let file = area.file.map(|(file, offset)| (file, offset.wrapping_sub(distance)));
        self.space.areas.insert(new.start, Area { end: new.end, file, ..area });
        self.unmap(if distance == 0 { new.end.min(old.end)..old.end } else { old });
        Ok(new.start)
    }

    pub(crate) fn msync(&mut self, address: u64, length: u64) -> Result {
        self.mapped(address, length).map(|range| self.write_back(range)).and(Ok(0))
    }

    pub(crate) fn madvise(&mut self, address: u64, length: u64, advice: u32) -> Result {
        let range = self.mapped(address, length)?;
        if LOSES_CONTENTS.contains(&advice) {
            self.check_unsealed(range.clone())?;
        }
        for (start, area) in self.space.areas.within(range) {
            if advice == MADV_DONTNEED && (area.file.is_some() || !area.is_shared) {
                self.drop_pages(start..area.end);
            }
        }
        Ok(0)
    }

    pub(crate) fn riscv_flush_icache(&mut self) -> Result {
        self.guest.invalidate(Stale::Code);
        Ok(0)
    }
}
