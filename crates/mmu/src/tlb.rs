//! Rocket's TLB: fully associative, with sectors of four base pages, four superpage entries and one special entry.

use crate::plru::{Touch, Tree};
use crate::{PAGE_BITS, PAGE_SIZE, Page};

const SECTOR_PAGES: usize = 4;
const SECTOR_SIZE: u64 = SECTOR_PAGES as u64 * PAGE_SIZE;
const SUPERPAGES: usize = 4;
/// The tag of an empty entry. No address is that high after its low bits are cleared.
const EMPTY: u64 = u64::MAX;

/// What an `sfence.vma` removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fence {
    /// Every entry.
    #[default]
    All,
    /// Entries that are not global. Rocket has no ASIDs, so naming one removes them all.
    Local,
    /// The entries that map this address.
    Address(u64),
}

/// The entries that a refill will use, which Rocket picks when the lookup misses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Victims {
    sector: usize,
    superpage: usize,
}

/// The translations that a refill may have removed or shadowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Displaced {
    /// None.
    Nothing,
    /// Those of this many base pages, from this address on.
    Pages(u64, usize),
    /// Any.
    Anything,
}

#[derive(Clone, Copy, Debug)]
struct Large {
    base: u64,
    mask: u64,
    page: Page,
}

impl Large {
    const EMPTY: Large = Large { base: EMPTY, mask: 0, page: Page::NONE };

    fn covers(&self, address: u64) -> bool {
        address & self.mask == self.base
    }
}

/// A translation lookaside buffer with pseudo-LRU replacement. Entries hold the leaf's tag bits.
#[derive(Clone, Debug)]
pub struct Tlb {
    sector_tags: Vec<u64>,
    sectors: Vec<[Option<Page>; SECTOR_PAGES]>,
    /// The superpage entries, then the special one.
    large: [Large; SUPERPAGES + 1],
    sector_tree: Tree,
    superpage_tree: Tree,
    /// Both trees.
    recency: u64,
}

impl Tlb {
    /// The most base pages that a TLB can hold.
    pub const MAX_ENTRIES: usize = 128;

    /// An empty TLB for `entries` base pages; Rocket has 32.
    ///
    /// # Panics
    /// If `entries` is not a multiple of 4 from 4 to [`Tlb::MAX_ENTRIES`].
    pub fn new(entries: usize) -> Self {
        assert!(entries.is_multiple_of(SECTOR_PAGES) && (1..=Self::MAX_ENTRIES).contains(&entries), "bad TLB size");
        let sectors = entries / SECTOR_PAGES;
        Tlb {
            sector_tags: vec![EMPTY; sectors],
            sectors: vec![[None; SECTOR_PAGES]; sectors],
            large: [Large::EMPTY; SUPERPAGES + 1],
            sector_tree: Tree::new(sectors, SUPERPAGES as u32),
            superpage_tree: Tree::new(SUPERPAGES, 0),
            recency: 0,
        }
    }

    /// The page that maps `address`, and what using it does to the replacement state. Changes nothing.
    ///
    /// Two entries that both match are a miss; the refill then empties the TLB.
    pub fn peek(&self, address: u64) -> (Option<Page>, Touch) {
        let (mut found, mut touch, mut matches) = (None, Touch::default(), 0);
        if let Some(sector) = self.sector(address) {
            touch = self.sector_tree.touch(sector);
            found = self.sectors[sector][page_in_sector(address)];
            matches += usize::from(found.is_some());
        }
        for (index, entry) in self.large.iter().enumerate().filter(|(_, entry)| entry.covers(address)) {
            if index < SUPERPAGES {
                touch = touch.and(self.superpage_tree.touch(index));
            }
            found = Some(entry.page);
            matches += 1;
        }
        (found.filter(|_| matches == 1), touch)
    }

    /// Records a use that [`Tlb::peek`] described.
    #[inline]
    pub fn touch(&mut self, touch: Touch) {
        // Without translation, this spares each access a wait for the store of the one before.
        if !touch.is_none() {
            self.recency = touch.apply(self.recency);
        }
    }

    /// The page that maps `address`, marked as just used.
    pub fn lookup(&mut self, address: u64) -> Option<Page> {
        let (page, touch) = self.peek(address);
        self.touch(touch);
        page
    }

    /// Where a refill for `address` would go: its own sector, else an empty entry, else the least recently used.
    pub fn victims(&self, address: u64) -> Victims {
        let sector = self.sector(address).or_else(|| self.sector_tags.iter().position(|&tag| tag == EMPTY));
        let superpage = self.large[..SUPERPAGES].iter().position(|entry| entry.base == EMPTY);
        Victims {
            sector: sector.unwrap_or_else(|| self.sector_tree.victim(self.recency)),
            superpage: superpage.unwrap_or_else(|| self.superpage_tree.victim(self.recency)),
        }
    }

    /// Enters the page that a walk found for `address`.
    pub fn refill(&mut self, victims: Victims, address: u64, page: Page) -> Displaced {
        let ambiguous = self.large.iter().any(|entry| entry.covers(address));
        if ambiguous {
            self.fence(Fence::All);
        }
        if page.mixed || page.level > 0 {
            let mask = !(page.size() - 1);
            self.large[if page.mixed { SUPERPAGES } else { victims.superpage }] =
                Large { base: address & mask, mask, page };
            return Displaced::Anything;
        }
        let (sector, tag) = (self.sector(address).unwrap_or(victims.sector), address & !(SECTOR_SIZE - 1));
        let old = std::mem::replace(&mut self.sector_tags[sector], tag);
        if old != tag {
            self.sectors[sector] = [None; SECTOR_PAGES];
        }
        self.sectors[sector][page_in_sector(address)] = Some(page);
        // A large entry over a neighbouring page now shares its touches with this sector.
        let beside_large = self.large.iter().any(|entry| entry.base & !(SECTOR_SIZE - 1) == tag);
        match old {
            _ if ambiguous || beside_large => Displaced::Anything,
            _ if old == tag || old == EMPTY => Displaced::Nothing,
            _ => Displaced::Pages(old, SECTOR_PAGES),
        }
    }

    /// Removes entries.
    pub fn fence(&mut self, fence: Fence) {
        let removes = |base: u64, page: Page| match fence {
            Fence::All => true,
            Fence::Local => !page.is_global(),
            // Only the 39 bits of a virtual address are compared.
            Fence::Address(address) => (address ^ base) << 25 >> 25 < page.size(),
        };
        for (tag, pages) in self.sector_tags.iter_mut().zip(&mut self.sectors) {
            for (index, slot) in pages.iter_mut().enumerate() {
                slot.take_if(|page| removes(*tag + index as u64 * PAGE_SIZE, *page));
            }
            if pages.iter().all(Option::is_none) {
                *tag = EMPTY;
            }
        }
        for entry in self.large.iter_mut().filter(|entry| removes(entry.base, entry.page)) {
            *entry = Large::EMPTY;
        }
    }

    fn sector(&self, address: u64) -> Option<usize> {
        self.sector_tags.iter().position(|&tag| tag == address & !(SECTOR_SIZE - 1))
    }
}

fn page_in_sector(address: u64) -> usize {
    (address >> PAGE_BITS) as usize % SECTOR_PAGES
}

#[cfg(feature = "saved")]
#[doc(hidden)]
impl Tlb {
    pub fn exchange(&mut self, x: &mut saved::Exchange) {
        x.list("sector_tags", &mut self.sector_tags);
        let mut sectors: Vec<_> = self.sectors.iter().map(|pages| pages.map(|page| page.map(Page::to_saved))).collect();
        x.list("sectors", &mut sectors);
        self.sectors = sectors.into_iter().map(|pages| pages.map(|page| page.map(Page::from_saved))).collect();
        let mut large = self.large.map(|entry| (entry.base != EMPTY).then(|| (entry.base, entry.page.to_saved())));
        x.field("superpages", &mut large);
        self.large = large.map(|entry| {
            let entry = entry.map(|(base, page)| (base, Page::from_saved(page)));
            entry.map_or(Large::EMPTY, |(base, page)| Large { base, mask: !(page.size() - 1), page })
        });
        x.field("plru", &mut self.recency);
    }

    pub fn exchange_victims(&self, x: &mut saved::Exchange, victims: &mut Victims) {
        x.field("victim_sector", &mut victims.sector);
        x.field("victim_superpage", &mut victims.superpage);
        x.require("victim_sector", victims.sector < self.sectors.len() && victims.superpage < SUPERPAGES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pte;

    fn fill(tlb: &mut Tlb, address: u64, level: u8, flags: u64) -> Displaced {
        let displaced = tlb.refill(tlb.victims(address), address, Page { pte: Pte(flags), level, ..Page::NONE });
        assert!(tlb.lookup(address).is_some());
        displaced
    }

    #[test]
    fn adjacent_pages_share_an_entry_and_distant_ones_do_not() {
        let mut tlb = Tlb::new(32);
        for page in 0..32 {
            assert_eq!(fill(&mut tlb, page * PAGE_SIZE, 0, 0), Displaced::Nothing);
        }
        assert_eq!(fill(&mut tlb, 1 << 30, 0, 0), Displaced::Pages(0, 4));
        assert!(tlb.lookup(3 * PAGE_SIZE).is_none() && tlb.lookup(4 * PAGE_SIZE).is_some());
    }

    #[test]
    fn fences_remove_what_they_name() {
        let mut tlb = Tlb::new(32);
        fill(&mut tlb, 0x1000, 0, Pte::V | Pte::G);
        fill(&mut tlb, 0x2000, 0, Pte::V);
        fill(&mut tlb, 0x20_0000, 1, Pte::V | Pte::G);
        let held = |tlb: &Tlb| [0x1000, 0x2000, 0x21_0000].map(|address| tlb.peek(address).0.is_some());
        tlb.fence(Fence::Local);
        assert_eq!(held(&tlb), [true, false, true]);
        tlb.fence(Fence::Address(0x3f_ffff));
        assert_eq!(held(&tlb), [true, false, false]);
        tlb.fence(Fence::All);
        assert_eq!(held(&tlb), [false; 3]);
    }

    #[test]
    fn overlapping_entries_miss_and_the_refill_clears_them() {
        let mut tlb = Tlb::new(32);
        fill(&mut tlb, 0x1000, 0, 0);
        fill(&mut tlb, 0x8000, 1, 0);
        assert!(tlb.lookup(0x1000).is_none());
        assert_eq!(fill(&mut tlb, 0x1000, 1, 0), Displaced::Anything);
    }
}
