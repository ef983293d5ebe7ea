//! Physical memory, and which of its bytes a store must not change unnoticed.

use std::ops::Range;

use mmu::PAGE_SIZE;

/// Bytes of memory for each byte of `watched`, which has a bit for every halfword.
const WATCH_SPAN: usize = 16;

/// The guest's RAM. The host pays only for the pages that are touched.
pub struct Ram {
    base: u64,
    bytes: Box<[u8]>,
    watched: Box<[u8]>,
    watched_pages: Box<[bool]>,
}

impl Ram {
    /// `size` bytes of zeros from `base` on, both whole pages; `None` if the host has no address space for them.
    pub fn new(base: u64, size: u64) -> Option<Self> {
        let size = usize::try_from(size).ok()?;
        Some(Ram {
            base,
            bytes: bytemuck::try_zeroed_slice_box(size).ok()?,
            watched: bytemuck::try_zeroed_slice_box(size / WATCH_SPAN).ok()?,
            watched_pages: bytemuck::try_zeroed_slice_box(size / PAGE_SIZE as usize).ok()?,
        })
    }

    /// Its physical addresses.
    pub fn range(&self) -> Range<u64> {
        self.base..self.base + self.bytes.len() as u64
    }

    #[inline(always)]
    fn span(&self, address: u64, len: usize) -> Range<usize> {
        let start = usize::try_from(address.wrapping_sub(self.base)).unwrap_or(usize::MAX);
        start..start.wrapping_add(len)
    }

    /// The bytes at a physical address, if all are in RAM.
    #[inline(always)]
    pub fn get(&self, address: u64, len: usize) -> Option<&[u8]> {
        self.bytes.get(self.span(address, len))
    }

    /// The same, to write. The caller deals with watched bytes.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let span = self.span(address, len);
        self.bytes.get_mut(span)
    }

    /// A little-endian value of up to 8 bytes.
    #[inline(always)]
    pub(crate) fn read(&self, address: u64, size: usize) -> Option<u64> {
        let mut value = [0; 8];
        value[..size].copy_from_slice(self.get(address, size)?);
        Some(u64::from_le_bytes(value))
    }

    /// Writes such a value, and gives the one before.
    #[inline(always)]
    pub(crate) fn replace(&mut self, address: u64, size: usize, value: u64) -> Option<u64> {
        let old = self.read(address, size)?;
        self.get_mut(address, size)?.copy_from_slice(&value.to_le_bytes()[..size]);
        Some(old)
    }

    fn halfwords(&self, address: u64, len: usize) -> impl Iterator<Item = (usize, u8)> + use<> {
        let span = self.span(address, len);
        let end = span.end.min(self.bytes.len());
        (span.start / 2..end.div_ceil(2)).map(|half| (half / 8, 1 << (half % 8)))
    }

    /// Watches some bytes, and says whether their page had none watched.
    pub(crate) fn watch(&mut self, address: u64, len: usize) -> bool {
        let mut first = false;
        for (index, bit) in self.halfwords(address, len) {
            self.watched[index] |= bit;
            first |= !std::mem::replace(&mut self.watched_pages[index * WATCH_SPAN / PAGE_SIZE as usize], true);
        }
        first
    }

    pub(crate) fn is_watched(&self, address: u64, len: usize) -> bool {
        self.halfwords(address, len).any(|(index, bit)| self.watched[index] & bit != 0)
    }

    pub(crate) fn page_is_watched(&self, address: u64) -> bool {
        self.watched_pages.get(self.span(address, 0).start / PAGE_SIZE as usize).is_some_and(|&watched| watched)
    }

    pub(crate) fn unwatch_page(&mut self, address: u64) {
        if self.page_is_watched(address) {
            let page = self.span(address & !(PAGE_SIZE - 1), PAGE_SIZE as usize);
            self.watched[page.start / WATCH_SPAN..page.end / WATCH_SPAN].fill(0);
            self.watched_pages[page.start / PAGE_SIZE as usize] = false;
        }
    }
}
