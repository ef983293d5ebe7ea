//! The branch target buffer.

use std::hint::cold_path;

use mmu::{PseudoLru, Touch};
use saved::{Bytes, Exchange};

use super::{Kind, Prediction, ReturnStack, Slot, Update, Write};

/// An entry keeps this many low bits of an address, and shares the rest with other entries through a page tag.
pub(super) const MATCH_BITS: u32 = 14;
const WORDS: usize = 1 << (MATCH_BITS - 2);
const PAGES: usize = 6;
const MAX_ENTRIES: usize = 64;

#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Entry {
    word: u16,
    target: u16,
    /// One more than the index of the page's tag, as in the RTL.
    page: u8,
    target_page: u8,
    kind: u8,
    /// [`Prediction::UPPER_HALF`] or 0.
    half: u8,
}

impl Entry {
    #[inline(always)]
    fn new(write: &Write, kind: Kind, page: u8, target_page: u8) -> Self {
        let half = u8::from(write.offset & 2 != 0) * Prediction::UPPER_HALF;
        Entry {
            word: write.offset / 4,
            target: write.target_offset,
            page: page + 1,
            target_page,
            kind: kind as u8,
            half,
        }
    }
}

/// What an entry does for one value of the BHT's bit, with its page tags looked up.
#[derive(Clone, Copy)]
struct Route {
    touch: Touch,
    answer: u64,
    page: u32,
    /// The same if `answer` is all that there is to it; [`NO_PAGE`] for a return.
    plain_page: u32,
}

const NO_ROUTE: Route = Route { touch: Touch::NONE, answer: 0, page: NO_PAGE, plain_page: NO_PAGE };

/// In `Btb::matching`.
const NONE: u8 = u8::MAX;
const SEVERAL: u8 = u8::MAX - 1;
/// Matches no page, and reads as page 0 in a target.
const NO_PAGE: u32 = 1 << 31;

#[derive(Clone)]
pub(crate) struct Btb {
    entries: [Entry; MAX_ENTRIES],
    /// Two for each entry, and then some that match no page.
    routes: [Route; 256],
    valid: u64,
    recency: PseudoLru,
    /// For each [`word_of`], the valid entry that matches it.
    matching: [u8; 2 * WORDS],
    /// Bit n says whether any entry matches word n of a line.
    occupied: [u16; WORDS / 16],
    /// For each word, the entry that its last lookup named.
    last_match: [u8; 2 * WORDS],
    /// What the last hit without `touch` would have done.
    put_off: Touch,
    /// Indexed by `Entry::page`, so the first and the last are never valid.
    pages: [u32; 8],
    next_page: usize,
}

#[inline(always)]
pub(super) fn page_of(pc: u64) -> u32 {
    (pc << 25 >> 25 >> MATCH_BITS) as u32
}

/// The word in its page; `WORDS` more for an address in the middle of one, where no entry matches.
#[inline(always)]
pub(super) fn word_of(pc: u64) -> usize {
    (pc >> 2) as usize % WORDS + (pc as usize & 2) * (WORDS / 2)
}

impl Btb {
    pub(super) fn new(entries: usize) -> Self {
        Btb {
            entries: [Entry::default(); MAX_ENTRIES],
            routes: [NO_ROUTE; 256],
            valid: 0,
            recency: PseudoLru::new(entries),
            matching: [NONE; 2 * WORDS],
            occupied: [0; WORDS / 16],
            last_match: [0; 2 * WORDS],
            put_off: Touch::NONE,
            pages: [NO_PAGE; 8],
            next_page: 0,
        }
    }

    /// Gives an encoded [`Prediction`]. A return goes to the top of the `stack`, if there is one.
    #[inline(always)]
    pub(super) fn look_up(&mut self, (word, page): (usize, u32), bht: bool, touch: bool, stack: &ReturnStack) -> u64 {
        let word = word % (2 * WORDS);
        let index = self.matching[word];
        if index == NONE {
            return bht.into();
        }
        let route = &self.routes[usize::from(index.wrapping_mul(2) | u8::from(bht))];
        if touch && route.plain_page == page {
            self.last_match[word] = index;
            self.recency.apply(route.touch);
            return route.answer;
        }
        if touch {
            cold_path();
        }
        if index == SEVERAL {
            return self.zap((word, page), bht, touch, stack);
        }
        self.follow(index, *route, (word, page), touch, stack) | u64::from(bht)
    }

    #[inline(always)]
    fn follow(&mut self, index: u8, route: Route, (word, page): (usize, u32), touch: bool, stack: &ReturnStack) -> u64 {
        self.last_match[word % (2 * WORDS)] = index;
        if route.page != page {
            return Prediction::MATCHED.into();
        }
        if touch {
            self.recency.apply(route.touch);
        } else {
            self.put_off = route.touch;
        }
        match (route.plain_page != page).then(|| stack.top()).flatten() {
            Some(address) => u64::from(route.answer as u8) | address << Prediction::TARGET_SHIFT,
            None => route.answer,
        }
    }

    #[inline(always)]
    fn set_routes(&mut self, index: usize, entry: Entry) {
        [self.routes[2 * index], self.routes[2 * index + 1]] = self.route(index, entry);
    }

    #[inline(always)]
    fn route(&self, index: usize, entry: Entry) -> [Route; 2] {
        let target =
            u64::from(self.pages[usize::from(entry.target_page + 1) % 8]) << MATCH_BITS | u64::from(entry.target);
        let found = Prediction::MATCHED | Prediction::HIT | Prediction::TAKEN | entry.half;
        let page = self.pages[usize::from(entry.page) % 8];
        let taken = Route {
            touch: self.recency.touch_of(index),
            answer: u64::from(found) | target << Prediction::TARGET_SHIFT,
            page,
            plain_page: if entry.kind & Kind::Return as u8 == 0 { page } else { NO_PAGE },
        };
        let untaken = Route { touch: Touch::NONE, answer: (found - Prediction::TAKEN).into(), page, plain_page: page };
        let is_branch = entry.kind & Kind::Branch as u8 != 0;
        [if is_branch { untaken } else { taken }, Route { answer: taken.answer | u64::from(Prediction::BHT), ..taken }]
    }

    /// The valid entries for a word.
    fn entries_for(&self, word: usize) -> impl Iterator<Item = usize> + use<> {
        let found =
            (0..self.recency.ways()).map(|index| u64::from(usize::from(self.entries[index].word) == word) << index);
        let mut rest = found.sum::<u64>() & self.valid;
        std::iter::from_fn(move || {
            Some(rest.trailing_zeros() as usize).filter(|_| rest != 0).inspect(|_| rest &= rest - 1)
        })
    }

    /// Removes duplicates, and follows the blend of them that the RTL's one-hot multiplexers make.
    #[inline(never)]
    fn zap(&mut self, (word, page): (usize, u32), bht: bool, touch: bool, stack: &ReturnStack) -> u64 {
        let (mut index, mut blend) = (0, Entry::default());
        for at in self.entries_for(word) {
            let entry = self.entries[at];
            self.valid &= !(1 << at);
            index |= at as u8;
            blend.target |= entry.target;
            blend.page |= entry.page;
            blend.target_page |= entry.target_page;
            blend.half |= entry.half;
            blend.kind |= entry.kind;
        }
        if usize::from(blend.target_page) >= PAGES {
            blend.target_page -= 2;
        }
        self.set_matching(word, NONE);
        let blend = self.route(index.into(), blend)[usize::from(bht)];
        self.follow(index, blend, (word, page), touch, stack) | u64::from(Prediction::ZAPPED) | u64::from(bht)
    }

    /// Marks the entry of the last lookup as used, which predicted a taken transfer and did not touch.
    pub fn touch(&mut self) {
        self.recency.apply(self.put_off);
    }

    /// The words of the line at `pc` that some entry matches, whatever its page.
    #[inline(always)]
    pub fn occupied(&self, pc: u64) -> u16 {
        self.occupied[word_of(pc) % WORDS / 16]
    }

    /// Whether any entry matches this address, whatever its page.
    #[inline(always)]
    pub fn matches(&self, pc: u64) -> bool {
        self.matching[word_of(pc)] != NONE
    }

    /// Writes an entry.
    #[inline]
    pub fn update(&mut self, write: &Write) {
        if !self.retarget(write) {
            self.replace(write);
        }
    }

    /// Does the common update, if this is one: a word's only entry stays where it is, and within its page.
    #[inline(always)]
    fn retarget(&mut self, write: &Write) -> bool {
        let word = usize::from(write.offset / 4) % WORDS;
        let index = usize::from(self.last_match[word]) % MAX_ENTRIES;
        let (Update { kind: Some(kind), slot: Slot::Matched }, false) = (write.update, write.overridden) else {
            return false;
        };
        let page = self.routes[2 * index + 1].page;
        if usize::from(self.matching[word]) != index || page != write.page || page != write.target_page {
            return false;
        }
        let old = self.entries[index];
        let entry = Entry::new(write, kind, old.page - 1, old.page - 1);
        if (entry.target, entry.target_page, entry.kind, entry.half)
            != (old.target, old.target_page, old.kind, old.half)
        {
            self.entries[index] = entry;
            self.set_routes(index, entry);
        }
        self.recency.apply(self.routes[2 * index + 1].touch);
        true
    }

    #[inline(never)]
    fn replace(&mut self, write: &Write) {
        let word = usize::from(write.offset / 4) % WORDS;
        let named = match write.update.slot {
            Slot::Fresh => NONE,
            Slot::Matched => self.last_match[word],
            Slot::First => 0,
        };
        let index = Some(usize::from(named))
            .filter(|&index| index < self.recency.ways())
            .unwrap_or_else(|| self.recency.victim());
        self.recency.touch(index);
        let find = |wanted: u32| self.pages[1..=PAGES].iter().position(|&tag| tag == wanted);
        let page_hit = find(write.page);
        let hits = (page_hit, if write.page == write.target_page { page_hit } else { find(write.target_page) });
        let (page, target_page) =
            if let (Some(page), Some(target)) = hits { (page, target) } else { self.claim_pages(write, hits) };

        let was_valid = self.valid >> index & 1 != 0;
        let valid = if write.overridden { was_valid } else { write.update.kind.is_some() };
        let entry = Entry::new(write, write.update.kind.unwrap_or(Kind::Branch), page as u8, target_page as u8);
        let old = usize::from(std::mem::replace(&mut self.entries[index % MAX_ENTRIES], entry).word) % WORDS;
        let replaced_page = hits.0.is_none() || hits.1.is_none();
        self.set_routes(index % MAX_ENTRIES, entry);
        if replaced_page {
            self.reroute();
        }
        if (was_valid, old) != (valid, word) {
            self.valid &= !(1 << index);
            if was_valid {
                self.unmatch(old);
            }
            if valid {
                self.valid |= 1 << index;
                self.set_matching(word, if self.matching[word] == NONE { index as u8 } else { SEVERAL });
            }
        }
    }

    #[cold]
    fn reroute(&mut self) {
        for index in 0..self.recency.ways() {
            self.set_routes(index, self.entries[index]);
        }
    }

    /// Call when one of a word's entries has gone.
    fn unmatch(&mut self, word: usize) {
        if self.matching[word] != SEVERAL {
            return self.set_matching(word, NONE);
        }
        let mut left = self.entries_for(word);
        let first = left.next().map_or(NONE, |index| index as u8);
        self.set_matching(word, if left.next().is_some() { SEVERAL } else { first });
    }

    /// Replaces page tags so that a transfer's page and its target's have one. Entries that used an old tag stay.
    #[cold]
    fn claim_pages(&mut self, write: &Write, (page_hit, target_hit): (Option<usize>, Option<usize>)) -> (usize, usize) {
        let same = write.page == write.target_page;
        let at = page_hit.or(target_hit.map(|hit| (hit + 1) % PAGES)).unwrap_or(self.next_page);
        let target_at = target_hit.unwrap_or(if same { at } else { (at + 1) % PAGES });
        (self.pages[at + 1], self.pages[target_at + 1]) = (write.page, write.target_page);
        let next = self.next_page + usize::from(page_hit.is_none()) + usize::from(!same && target_hit.is_none());
        self.next_page = if next >= PAGES { next % 2 } else { next };
        (at, target_at)
    }

    fn set_matching(&mut self, word: usize, entry: u8) {
        self.matching[word % WORDS] = entry;
        let occupied = &mut self.occupied[word % WORDS / 16];
        *occupied = *occupied & !(1 << (word % 16)) | u16::from(entry != NONE) << (word % 16);
    }

    pub fn exchange(&mut self, x: &mut Exchange) {
        let entries = &mut self.entries[..self.recency.ways()];
        x.column("idxs", entries, |entry| &mut entry.word);
        x.column("idxPages", entries, |entry| &mut entry.page);
        x.column("tgts", entries, |entry| &mut entry.target);
        x.column("tgtPages", entries, |entry| &mut entry.target_page);
        x.column("cfiType", entries, |entry| &mut entry.kind);
        x.column("brIdx", entries, |entry| &mut entry.half);
        x.field("isValid", &mut self.valid);
        x.list("pages", &mut self.pages[1..=PAGES]);
        x.field("nextPageRepl", &mut self.next_page);
        self.recency.exchange(x);
        let ways = self.recency.ways();
        let put_off = x.swap("untouched_hit", || (0..ways).find(|&way| self.recency.touch_of(way) == self.put_off));
        let last_match =
            x.swap("last_matches", || Bytes(self.last_match.into())).and_then(|bytes| bytes.0.try_into().ok());
        let Some((put_off, last_match)) = put_off.zip(last_match) else { return };
        let is_sound = |entry: &Entry| usize::from(entry.word) < WORDS && usize::from(entry.target_page) < PAGES;
        if x.require("idxs", self.entries.iter().all(is_sound) && self.next_page < PAGES && put_off < Some(ways)) {
            (self.put_off, self.last_match) =
                (put_off.map_or(Touch::NONE, |way| self.recency.touch_of(way)), last_match);
            (self.matching, self.occupied) = ([NONE; _], [0; _]);
            self.reroute();
            for index in (0..ways).filter(|index| self.valid >> index & 1 != 0).collect::<Vec<_>>() {
                let word = self.entries[index].word.into();
                self.set_matching(word, if self.matching[word] == NONE { index as u8 } else { SEVERAL });
            }
        }
    }

    /// Empties the BTB.
    pub fn flush(&mut self) {
        while self.valid != 0 {
            self.set_matching(self.entries[self.valid.trailing_zeros() as usize].word.into(), NONE);
            self.valid &= self.valid - 1;
        }
    }
}
