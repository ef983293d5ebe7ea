//! The addresses that copies are at, and which copy stands for which of the guest's pages.

use std::collections::BTreeMap;
use std::ops::Range;

use mmu::PAGE_SIZE;
use rustc_hash::FxHashMap;
use timing::{LINE_SIZE, Owner};

use super::{Listing, Recipe};
use crate::{Cpu, Isa};

/// Those of a kernel's code, and of a program's. On RV64 they are physical too, and below RAM.
const ROOMS: [Range<u64>; 2] = [0x4000_0000..0x6000_0000, 0x6000_0000..0x8000_0000];
/// A copy starts in the same sets of the caches and the predictors as its original.
const ALIGNMENT: u64 = 64 << 10;
/// A listing reaches this far to each side of the address that it was made for.
const REACH: u64 = 32 << 20;
/// No real code grows to this many times its length.
const GROWTH: u64 = 6;
/// The most listings that a page remembers, as for several programs at one address.
const MOST_RIVALS: usize = 8;

/// Whether an address is where copies go.
#[inline]
pub fn is_copy(address: u64) -> bool {
    (ROOMS[0].start..ROOMS[1].end).contains(&address)
}

/// All the copies of one guest.
pub struct Space {
    recipe: Recipe,
    /// Those of a shadow stack's parts.
    owners: Option<[Owner; 2]>,
    listings: Vec<Listing>,
    by_base: BTreeMap<u64, usize>,
    /// The one that fitted last comes first.
    by_page: FxHashMap<u64, Vec<usize>>,
    /// Mapped files, whose pages memory may not have yet.
    files: Vec<(u64, Vec<u8>)>,
    free: [u64; 2],
    /// A copy has changed, so a timing model must forget what it has seen.
    pub has_changed: bool,
}

impl Space {
    /// An empty one.
    pub fn new(recipe: Recipe, owners: Option<[Owner; 2]>) -> Self {
        let (listings, by_base, by_page, files) = Default::default();
        let free = ROOMS.map(|room| room.start);
        Space { recipe, owners, listings, by_base, by_page, files, free, has_changed: false }
    }

    /// Tells of code that has been mapped at an address.
    pub fn notice_file(&mut self, address: u64, code: &[u8]) {
        let pages = address / PAGE_SIZE..(address + code.len() as u64).div_ceil(PAGE_SIZE);
        self.by_page.retain(|page, _| !pages.contains(page));
        self.files.retain(|(start, bytes)| start + bytes.len() as u64 <= address || *start >= pages.end * PAGE_SIZE);
        self.files.push((address, code[..code.len().min(2 * REACH as usize)].into()));
    }

    /// The listings that may have a guest's address, the likeliest first.
    #[inline]
    pub fn candidates(&self, address: u64) -> impl Iterator<Item = (usize, &Listing)> {
        self.by_page.get(&(address / PAGE_SIZE)).into_iter().flatten().map(|&index| (index, &self.listings[index]))
    }

    /// One of those.
    #[inline]
    pub fn listing(&self, index: usize) -> &Listing {
        &self.listings[index]
    }

    /// Makes one of those the likeliest.
    pub fn prefer(&mut self, address: u64, index: usize) {
        let rivals = self.by_page.entry(address / PAGE_SIZE).or_default();
        rivals.retain(|&other| other != index);
        rivals.insert(0, index);
        rivals.truncate(MOST_RIVALS);
    }

    fn add<I: Isa>(&mut self, start: u64, code: Vec<u8>, anchor: u64, is_user: bool) {
        let (room, length) = (usize::from(is_user), code.len() as u64);
        if self.free[room] + 2 * ALIGNMENT + GROWTH * length > ROOMS[room].end {
            let files = std::mem::take(&mut self.files);
            *self = Space { files, has_changed: true, ..Space::new(self.recipe, self.owners) };
        }
        let base = self.free[room].next_multiple_of(ALIGNMENT) + start % ALIGNMENT;
        let listing = self.listings.push_mut(Listing::new::<I>(self.recipe, start, code, anchor, base));
        self.free[room] = listing.end();
        let index = self.listings.len() - 1;
        self.by_base.insert(base, index);
        (0..(length / PAGE_SIZE).max(1)).for_each(|page| self.prefer(start + page * PAGE_SIZE, index));
    }

    fn at(&self, address: u64) -> Option<&Listing> {
        self.by_base.range(..=address).next_back().map(|(_, &index)| &self.listings[index])
    }

    /// A line of the copies. Between them there are zeros.
    pub(crate) fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]> {
        is_copy(address).then(|| self.at(address).and_then(|it| it.line(address)).unwrap_or(&[0; _]))
    }

    /// The guest's address that one of a copy stands for, and whether that is a program's.
    pub(crate) fn origin(&self, address: u64) -> Option<(u64, bool)> {
        Some((self.at(address).filter(|_| is_copy(address))?.origin(address), ROOMS[1].contains(&address)))
    }

    pub(crate) fn has_owners(&self) -> bool {
        self.owners.is_some()
    }

    /// Whose step is at an address.
    pub(crate) fn owner(&self, address: u64) -> Option<Owner> {
        Some(self.owners?[self.at(address).filter(|_| is_copy(address))?.part_at(address)? as usize])
    }
}

impl<I: Isa> Cpu<I> {
    fn page_bytes(&self, page: u64) -> Option<&[u8]> {
        self.ram.get(I::physical_address(self, page)?, PAGE_SIZE as usize)
    }

    /// Brings the copies up to date for an instruction of the current address space that none of them has.
    #[cold]
    pub fn copy_code(&mut self, address: u64, is_user: bool) {
        let Some(mut space) = self.copies.take() else { return };
        let page = address & !(PAGE_SIZE - 1);
        let known = space.candidates(address).next().map(|found| found.0);
        let file = space.files.iter().position(|(start, code)| address.wrapping_sub(*start) < code.len() as u64);
        if let Some(index) = file {
            let (start, mut code) = space.files.swap_remove(index);
            code.resize(code.len().next_multiple_of(PAGE_SIZE as usize), 0);
            space.add::<I>(start, code, address, is_user);
        } else if let Some(bytes) = self.page_bytes(page) {
            if known.is_some_and(|index| space.listings[index].patch::<I>(page, bytes)) {
                space.has_changed = true;
            } else {
                let (start, code) = self.code_around(page, &space, known);
                space.add::<I>(start, code, address, is_user);
            }
        }
        self.copies = Some(space);
    }

    /// Nothing tells where code ends, so this goes on until a page is missing, empty or has a copy that fits.
    fn code_around(&self, page: u64, space: &Space, known: Option<usize>) -> (u64, Vec<u8>) {
        let is_new = |page: &u64| {
            let fits = |bytes: &[u8], (index, it): (usize, &Listing)| {
                let old = it.original.get((page - it.start) as usize..).and_then(|rest| rest.get(..bytes.len()));
                Some(index) != known || old == Some(bytes)
            };
            self.page_bytes(*page).is_some_and(|bytes| {
                bytes.iter().any(|&byte| byte != 0) && !space.candidates(*page).any(|found| fits(bytes, found))
            })
        };
        let distances = || (PAGE_SIZE..REACH).step_by(PAGE_SIZE as usize);
        let first = distances().map_while(|by| page.checked_sub(by)).take_while(is_new).last().unwrap_or(page);
        let last = distances().map_while(|by| page.checked_add(by)).take_while(is_new).last().unwrap_or(page);
        let pages = (first..=last).step_by(PAGE_SIZE as usize).filter_map(|page| self.page_bytes(page));
        // The last instruction may end in the next page.
        let rest = self.page_bytes(last.wrapping_add(PAGE_SIZE)).map(|bytes| &bytes[..2]);
        (first, pages.chain(rest).collect::<Vec<_>>().concat())
    }
}
