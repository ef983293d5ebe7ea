//! A run of the guest's code, and its protected copy.

use std::ops::Range;

use rustc_hash::FxHashMap;
use timing::LINE_SIZE;

use super::gaps::Gaps;
use super::{Act, Part, Protection, Recipe, Site, Step, sites};
use crate::Isa;

/// A direct call reaches the routines from about this much of the guest's code.
const NEAR: usize = 896 << 10;
/// The bytes that an inline shadow stack has behind a function for each site's rare path.
const STUB: u32 = 10;
/// Marks a place at which no instruction starts.
const INSIDE: u32 = 1;

/// Where an instruction is in a copy.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The address of the steps that go before it, or else its own.
    pub address: u64,
    /// Whether it has steps.
    pub site: Option<Site>,
}

/// Some code, and its copy.
pub struct Listing {
    /// The address of each.
    pub(super) start: u64,
    pub(super) base: u64,
    pub(super) original: Vec<u8>,
    copy: Vec<u8>,
    /// For every second byte of the original, an offset into the copy. They never fall.
    places: Vec<u32>,
    sites: FxHashMap<u32, Site>,
    /// Where the steps are in the copy, in order.
    added: Vec<(Range<u32>, Part)>,
    /// Where the rare paths of inline steps are, in order.
    stubs: Vec<u32>,
    /// Where the copy has the routine of each kind of site.
    routines: [u32; 2],
    recipe: Recipe,
}

#[derive(Clone, Copy)]
struct Instruction {
    at: u32,
    bits: u32,
    /// In the copy.
    size: u8,
    site: Option<Site>,
}

fn size_of_steps<I: Isa>(steps: &[Step]) -> u32 {
    steps.iter().map(|step| size::<I>(step.bits) as u32).sum()
}

fn size<I: Isa>(bits: u32) -> usize {
    I::first_instruction(&bits.to_le_bytes()).map_or(4, |found| found.1)
}

fn part(site: Site) -> Part {
    if site == Site::Save { Part::Push } else { Part::Check }
}

/// Data between functions may put a sweep out of step, but an instruction is known to start at `anchor`.
fn sweep<I: Isa>(code: &[u8], anchor: usize) -> Vec<Instruction> {
    let (mut all, mut at) = (Vec::with_capacity(code.len() / 3), 0);
    while let Some((bits, size)) = I::first_instruction(&code[at..]) {
        let (bits, size) = if at < anchor && anchor < at + size { (0, anchor - at) } else { (bits, size) };
        all.push(Instruction { at: at as u32, bits, size: size as u8, site: None });
        at += size;
    }
    let role = |it: &Instruction| I::role(it.bits);
    for index in 0..all.len() {
        let own = role(&all[index]);
        let follow = |&index: &usize| match role(&all[index]) {
            it @ super::Role { offset: Some(offset), .. } if it.is_barrier() => {
                all.binary_search_by_key(&all[index].at.wrapping_add_signed(offset), |it| it.at).ok()
            }
            _ => Some(index + 1).filter(|&next| next < all.len()),
        };
        let after = std::iter::successors(Some(index), follow).skip(1).map(|index| role(&all[index]));
        if sites::is_save(own, all[..index].iter().rev().map(role)) {
            all[index].site = Some(Site::Save);
        } else if own.loads && sites::is_restore(own, after) {
            all[index].site = Some(Site::Restore);
        }
    }
    all
}

impl Listing {
    /// The copy goes to `base`.
    pub(super) fn new<I: Isa>(recipe: Recipe, start: u64, original: Vec<u8>, anchor: u64, base: u64) -> Listing {
        let mut all = sweep::<I>(&original, anchor.wrapping_sub(start) as usize);
        if recipe.protection == Protection::None {
            all.iter_mut().for_each(|one| one.site = None);
        }
        let (places, sites, added, copy) =
            (vec![0; original.len() / 2 + 1], FxHashMap::default(), Vec::new(), Vec::new());
        let mut it =
            Listing { start, base, original, copy, places, sites, added, stubs: Vec::new(), routines: [0; 2], recipe };
        for site in [Site::Save, Site::Restore] {
            it.routines[site as usize] = it.copy.len() as u32;
            it.add::<I>(&I::routine(recipe.protection, site), site);
        }
        it.copy.resize(it.copy.len().next_multiple_of(LINE_SIZE as usize), 0);
        // A short branch that no longer reaches grows, as under an assembler, and that may put others out of reach.
        loop {
            it.place::<I>(&all);
            let mut grown = all
                .iter_mut()
                .filter(|one| one.size == 2)
                .filter_map(|one| (it.relocate::<I>(one.at, one.bits).1 > 2).then(|| one.size = 4));
            if grown.by_ref().count() == 0 {
                break;
            }
        }
        all.iter().for_each(|one| it.emit::<I>(one));
        it.copy.resize(it.copy.len().next_multiple_of(LINE_SIZE as usize), 0);
        it
    }

    fn place<I: Isa>(&mut self, all: &[Instruction]) {
        self.stubs.clear();
        let mut gaps = Gaps::new(self.recipe, I::ALIGNMENT);
        // The furthest that a branch has led so far.
        let (mut next, mut stubs, mut reach) = (self.copy.len() as u32 + gaps.first(), 0, 0);
        for one in all {
            let length = size::<I>(one.bits);
            self.places[one.at as usize / 2] = next;
            self.places[one.at as usize / 2 + 1..][..length / 2 - 1].fill(next | INSIDE);
            next += u32::from(one.size) + one.site.map_or(0, |site| size_of_steps::<I>(&self.steps::<I>(one.at, site)));
            stubs += if one.site.is_some() && self.recipe.protection == Protection::Inline { STUB } else { 0 };
            let role = I::role(one.bits);
            reach = role
                .offset
                .filter(|_| !role.jumps)
                .map_or(reach, |offset| reach.max(one.at.saturating_add_signed(offset)));
            if role.is_barrier() && role.offset.is_none() {
                // A function's end is the first return that no branch leads over.
                let is_end = reach <= one.at;
                self.stubs.extend((is_end && stubs > 0).then_some(next));
                next += gaps.behind(self.start + u64::from(one.at), is_end)
                    + if is_end { std::mem::take(&mut stubs) } else { 0 };
            }
            // Where code lies in its word moves Rocket's cycles by as much as a protection does, so only a gap may change that.
            if role.is_barrier() {
                next += (next ^ gaps.total ^ (one.at + length as u32)) & 2;
            }
        }
        let end = all.last().map_or(0, |last| last.at as usize + size::<I>(last.bits));
        self.places[end / 2..].fill(next | INSIDE);
    }

    fn steps<I: Isa>(&self, at: u32, site: Site) -> Vec<Step> {
        I::steps(self.recipe, site, at as usize > NEAR)
    }

    /// Whether a site's steps go before its instruction.
    pub fn goes_before(&self, site: Site) -> bool {
        self.recipe.protection == Protection::RegVault && site == Site::Save
    }

    fn push(&mut self, bits: u32, size: usize) {
        self.copy.extend(&bits.to_le_bytes()[..size]);
    }

    fn add<I: Isa>(&mut self, steps: &[Step], site: Site) {
        let start = self.copy.len() as u32;
        for step in steps {
            let here = self.copy.len() as u32;
            let aim = |target: u32| I::retarget(step.bits, i64::from(target) - i64::from(here)).map(|found| found.0);
            let bits = match step.act {
                Act::Call if I::role(step.bits).offset.is_some() => {
                    aim(self.routines[site as usize]).unwrap_or(I::through_register(step.bits))
                }
                Act::Rare => {
                    let stub = self.stubs.get(self.stubs.partition_point(|&stub| stub < here));
                    stub.and_then(|&stub| aim(stub)).unwrap_or(step.bits)
                }
                _ => step.bits,
            };
            self.push(bits, size::<I>(step.bits));
        }
        self.added.push((start..self.copy.len() as u32, part(site)));
    }

    fn emit<I: Isa>(&mut self, one: &Instruction) {
        self.copy.resize(self.places[one.at as usize / 2] as usize, 0);
        let steps = one.site.map(|site| (self.steps::<I>(one.at, site), site));
        self.sites.extend(one.site.map(|site| (one.at, site)));
        if let Some((steps, site)) = steps.as_ref().filter(|it| self.goes_before(it.1)) {
            self.add::<I>(steps, *site);
        }
        let (bits, size) = self.relocate::<I>(one.at, one.bits);
        self.push(bits, size);
        if let Some((steps, site)) = steps.as_ref().filter(|it| !self.goes_before(it.1)) {
            self.add::<I>(steps, *site);
        }
    }

    /// An instruction as the copy has it. A branch that leads out of it keeps its offset, which then leads astray.
    fn relocate<I: Isa>(&self, at: u32, bits: u32) -> (u32, usize) {
        let (role, length) = (I::role(bits), size::<I>(bits));
        let Some(offset) = role.offset else { return (bits, length) };
        let target = self.places.get(at.wrapping_add_signed(offset) as usize / 2).filter(|&place| place & INSIDE == 0);
        let moved =
            target.and_then(|&place| I::retarget(bits, i64::from(place) - i64::from(self.places[at as usize / 2])));
        moved.unwrap_or((if role.jumps && length == 4 { I::through_register(bits) } else { bits }, length))
    }

    /// Where the instruction at a guest's address is, if one starts there.
    #[inline]
    pub fn place_of(&self, address: u64) -> Option<u64> {
        let place = self.places.get(usize::try_from(address.wrapping_sub(self.start) / 2).ok()?)?;
        (place & INSIDE == 0).then(|| self.base + u64::from(*place))
    }

    /// The same if the instructions from there on are these, which it then appends as the copy has them. Also gives their size
    /// in the original.
    #[inline]
    pub fn translate<I: Isa>(&self, address: u64, bits: &[u32], copied: &mut Vec<u32>) -> Option<(Place, u64)> {
        let (first, start) = (self.place_of(address)?, (address - self.start) as usize);
        let is_lone = matches!(*bits, [only] if I::role(only).touches_link());
        let site = if is_lone { self.sites.get(&(start as u32)).copied() } else { None };
        let skipped = if site.is_some_and(|site| self.goes_before(site)) { 4 } else { 0 };
        let (mut at, mut place) = (start, first + skipped);
        for &bits in bits {
            let (known, size) = I::first_instruction(self.original.get(at..)?).filter(|found| found.0 == bits)?;
            let (new, new_size) = if self.places[at / 2] & INSIDE == 0 { self.copied::<I>(place) } else { None }?;
            debug_assert!(new == known || I::role(known).offset.is_some());
            copied.push(new);
            (at, place) = (at + size, place + new_size as u64);
        }
        Some((Place { address: first, site }, (at - start) as u64))
    }

    /// The copy's instruction at an address, and its size.
    #[inline]
    pub fn copied<I: Isa>(&self, address: u64) -> Option<(u32, usize)> {
        I::first_instruction(self.copy.get((address - self.base) as usize..)?)
    }

    /// Whether a direct call reaches the routines from a guest's address.
    pub fn is_near(&self, address: u64) -> bool {
        (address - self.start) as usize <= NEAR
    }

    /// The address of the routine for a kind of site.
    pub fn routine(&self, site: Site) -> u64 {
        self.base + u64::from(self.routines[site as usize])
    }

    /// Takes up a page in which a few instructions have been replaced, as by a kernel that patches itself. False if it cannot.
    pub(super) fn patch<I: Isa>(&mut self, address: u64, page: &[u8]) -> bool {
        let first = address.wrapping_sub(self.start) as usize;
        let Some(old) = self.original.get(first..).and_then(|rest| rest.get(..page.len())) else { return false };
        let mut changes = Vec::new();
        for at in (0..page.len()).step_by(2).filter(|at| self.places[(first + at) / 2] & INSIDE == 0) {
            let (before, after) = (I::first_instruction(&old[at..]), I::first_instruction(&page[at..]));
            let Some(((_, length), (bits, new_length))) = before.zip(after).filter(|(one, other)| one != other) else {
                continue;
            };
            let (at, place) = ((first + at) as u32, self.places[(first + at) / 2] as usize);
            let (bits, size) = self.relocate::<I>(at, bits);
            let room = self.copied::<I>(self.base + place as u64).map(|found| found.1);
            if length != new_length || room != Some(size) || self.sites.contains_key(&at) {
                return false;
            }
            changes.push((place, bits, size));
        }
        if changes.is_empty() || changes.len() > page.len() / 16 {
            return false;
        }
        for (place, bits, size) in changes {
            self.copy[place..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        self.original[first..][..page.len()].copy_from_slice(page);
        true
    }

    pub(super) fn end(&self) -> u64 {
        self.base + self.copy.len() as u64
    }

    pub(super) fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]> {
        self.copy.get((address - self.base) as usize..)?.first_chunk()
    }

    /// Whose step is at an address of the copy, if one is.
    pub(super) fn part_at(&self, address: u64) -> Option<Part> {
        let offset = (address - self.base) as u32;
        let (range, part) = self.added.get(self.added.partition_point(|(range, _)| range.end <= offset))?;
        range.contains(&offset).then_some(*part)
    }

    /// The guest's address that one of the copy stands for.
    pub(super) fn origin(&self, address: u64) -> u64 {
        let offset = (address - self.base) as u32;
        let behind = self.places.partition_point(|&place| place <= offset);
        self.start + 2 * behind.saturating_sub(1).min(self.original.len().saturating_sub(2) / 2) as u64
    }
}
