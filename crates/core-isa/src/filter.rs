//! The fast path of memory: a direct-mapped table of virtual pages. A hit means well aligned, translated, permitted and in
//! RAM. Everything else takes one plain slow path, which fills the table.

use mmu::{PAGE_BITS, PAGE_SIZE};

const ENTRIES: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Entry<T> {
    /// The virtual page and the context that it was checked in.
    tag: u64,
    /// From virtual to physical.
    pub offset: u64,
    /// What else the instruction set keeps, such as the effect on its TLB.
    pub remark: T,
}

const NO_TAG: u64 = u64::MAX;

/// A number for everything but the page that decides whether an access is allowed. Entries of other contexts stay,
/// so a trap costs the filter nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context(u64);

impl Context {
    pub fn new(number: u8) -> Self {
        // Above the bits that show a misaligned address, and below the page.
        Context(u64::from(number) << 4)
    }
}

pub(crate) struct Filter<T> {
    entries: [Entry<T>; ENTRIES],
    /// Slots that may be in use, so that clearing costs what filling did: those of pages without a tag, and with one.
    filled: [Vec<u16>; 2],
}

fn slot(address: u64) -> usize {
    (address >> PAGE_BITS) as usize % ENTRIES
}

impl<T: Copy + Default> Filter<T> {
    pub fn new() -> Self {
        Filter {
            entries: [Entry { tag: NO_TAG, offset: 0, remark: T::default() }; ENTRIES],
            filled: Default::default(),
        }
    }

    #[inline(always)]
    pub fn get(&self, address: u64, size: usize, context: Context) -> Option<&Entry<T>> {
        let entry = &self.entries[slot(address)];
        (address & (!(PAGE_SIZE - 1) | (size as u64 - 1)) | context.0 == entry.tag).then_some(entry)
    }

    /// The same for bytes at any alignment, which must all lie in one page. Any of the low four bits of what `doubt`
    /// makes of the entry makes it miss.
    #[inline(always)]
    pub fn get_all(&self, address: u64, size: usize, context: Context, doubt: impl Fn(&T) -> u64) -> Option<&Entry<T>> {
        let (entry, last) = (&self.entries[slot(address)], address.wrapping_add(size as u64 - 1));
        (last & !(PAGE_SIZE - 1) | doubt(&entry.remark) | context.0 == entry.tag).then_some(entry)
    }

    /// `tagged` is whether the page's entry has bits that a mechanism reads.
    pub fn fill(&mut self, address: u64, physical: u64, context: Context, remark: T, tagged: bool) {
        if self.filled[usize::from(tagged)].len() >= 4 * ENTRIES {
            self.clear();
        }
        self.filled[usize::from(tagged)].push(slot(address) as u16);
        let tag = address & !(PAGE_SIZE - 1) | context.0;
        self.entries[slot(address)] = Entry { tag, offset: physical.wrapping_sub(address), remark };
    }

    pub fn clear_page(&mut self, address: u64) {
        self.entries[slot(address)].tag = NO_TAG;
    }

    pub fn clear_tagged(&mut self) {
        self.clear_list(1);
    }

    pub fn clear(&mut self) {
        self.clear_list(0);
        self.clear_list(1);
    }

    fn clear_list(&mut self, list: usize) {
        for slot in self.filled[list].drain(..) {
            self.entries[usize::from(slot) % ENTRIES].tag = NO_TAG;
        }
    }
}
