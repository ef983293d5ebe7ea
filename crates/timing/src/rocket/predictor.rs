//! The tables of `BTB.scala`: the branch target buffer, the branch history table and the return address stack.

use mmu::PseudoLru;

/// An entry keeps this many low bits of an address, and shares the rest with other entries through a page tag.
const MATCH_BITS: u32 = 14;
const WORDS: usize = 1 << (MATCH_BITS - 2);
const PAGES: usize = 6;
const BHT_ENTRIES: usize = 512;

/// `CFIType`, as what it makes a lookup do: ask the BHT, nothing, or ask the return address stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Branch = 1,
    Jump = 0,
    Call = 4,
    Return = 2,
}

/// Which entry a BTB update writes: the one that the lookup of its word named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    /// No entry matched, which the RTL encodes as entry 0.
    #[default]
    First,
    /// The one that matched.
    Matched,
    /// The word holds no transfer and was not looked up: whichever of the two above applies.
    Unknown,
    /// The least recently used, since pre-decode overruled the lookup.
    Fresh,
}

/// A BTB update, all but its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Update {
    /// `None` removes the entry.
    pub kind: Option<Kind>,
    pub slot: Slot,
    /// Duplicates are being removed in the same cycle, which keeps the entry's valid bit from changing.
    pub overridden: bool,
}

impl Update {
    pub fn new(kind: Option<Kind>, slot: Slot) -> Self {
        Update { kind, slot, overridden: false }
    }
}

/// Changes to the global history that the table has not seen yet: drop the newest bits, then add some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Shift {
    drop: u8,
    count: u8,
    bits: u8,
}

impl Shift {
    pub fn push(&mut self, taken: bool) {
        self.count += 1;
        self.bits = self.bits << 1 | u8::from(taken);
    }

    pub fn rewind(&mut self, age: u8) {
        let own = age.min(self.count);
        *self = Shift { drop: self.drop + age - own, count: self.count - own, bits: self.bits >> own };
    }

    /// Whether it must be handed over before it can change again.
    pub fn is_full(self) -> bool {
        self.count >= 6 || self.drop >= 16
    }
}

/// The answer to a lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Prediction(pub u64);

impl Prediction {
    const HIT: u64 = 1;
    const TAKEN: u64 = 2;
    const UPPER_HALF: u64 = 4;
    const MATCHED: u64 = 8;
    const BHT: u64 = 16;
    const ZAPPED: u64 = 32;
    const TARGET_SHIFT: u32 = 25;

    pub fn hit(self) -> bool {
        self.0 & Self::HIT != 0
    }

    pub fn taken(self) -> bool {
        self.0 & Self::TAKEN != 0
    }

    /// `bridx`: the half of the word in which the transfer ends.
    pub fn half(self) -> usize {
        usize::from(self.0 & Self::UPPER_HALF != 0)
    }

    pub fn slot(self) -> Slot {
        if self.0 & Self::MATCHED != 0 { Slot::Matched } else { Slot::First }
    }

    /// What the history table says, if it was asked.
    pub fn bht(self) -> bool {
        self.0 & Self::BHT != 0
    }

    /// Several entries matched, and the lookup removed them.
    pub fn zapped(self) -> bool {
        self.0 & Self::ZAPPED != 0
    }

    pub fn target(self) -> u64 {
        (self.0 as i64 >> Self::TARGET_SHIFT) as u64
    }

    pub fn without_target(self) -> Self {
        Prediction(self.0 & ((1 << Self::TARGET_SHIFT) - 1))
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    word: u16,
    target: u16,
    /// One more than the page's index, as in the RTL.
    page: u8,
    target_page: u8,
    kind: u8,
    half: u8,
}

pub(super) struct Predictor {
    entries: [Entry; 64],
    recency: PseudoLru,
    /// For each word of a page, the valid entries that match it.
    matching: Box<[u64; WORDS]>,
    /// Bit n says whether `matching` has any for word n of a line.
    occupied: Box<[u16; WORDS / 16]>,
    /// For each word, the entry that its last lookup named.
    last_match: Box<[u8; WORDS]>,
    last_hit: usize,
    /// Indexed by `Entry::page`, so the first and the last are never valid.
    pages: [u64; 8],
    next_page: usize,
    bht: [bool; BHT_ENTRIES],
    /// The newest outcome is bit 0. Bits beyond the eighth let a misprediction go back.
    history: u64,
    /// The BHT index bits of each history.
    hashes: [u16; 256],
    ras: Vec<u64>,
    ras_top: usize,
    ras_depth: usize,
}

/// Matches no page, and reads as page 0 in a target.
const NO_PAGE: u64 = 1 << 63;

fn page_of(pc: u64) -> u64 {
    pc << 25 >> 25 >> MATCH_BITS
}

fn word_of(pc: u64) -> usize {
    (pc >> 2) as usize % WORDS
}

impl Predictor {
    pub fn new(btb_entries: usize, ras_entries: usize) -> Self {
        // The RTL shifts outcomes in at the top, and multiplies by sqrt(3)/2.
        let hash = |history: usize| u16::from((history as u8).reverse_bits().wrapping_mul(221) >> 5) << 6;
        Predictor {
            entries: [Entry::default(); 64],
            recency: PseudoLru::new(btb_entries),
            matching: Box::new([0; WORDS]),
            occupied: Box::new([0; WORDS / 16]),
            last_match: Box::new([0; WORDS]),
            last_hit: 0,
            pages: [NO_PAGE; 8],
            next_page: 0,
            bht: [false; BHT_ENTRIES],
            history: 0,
            hashes: std::array::from_fn(hash),
            ras: vec![0; ras_entries],
            ras_top: 0,
            ras_depth: 0,
        }
    }

    #[inline]
    pub fn shift(&mut self, shift: Shift) {
        self.history = self.history >> shift.drop << shift.count | u64::from(shift.bits);
    }

    #[inline]
    fn bht_index(&self, pc: u64, age: u8) -> usize {
        let word = (pc >> 2) as usize;
        let hash = self.hashes[usize::from((self.history >> age) as u8)];
        (word ^ (word / BHT_ENTRIES) & 3 ^ usize::from(hash)) % BHT_ENTRIES
    }

    /// Records a branch's outcome under the history of `age` branches ago.
    #[inline]
    pub fn train(&mut self, pc: u64, age: u8, taken: bool) {
        self.bht[self.bht_index(pc, age)] = taken;
    }

    /// Looks up a fetch address. The answer leaves out what cannot matter, so that the memo forks less.
    #[inline(always)]
    pub fn predict(&mut self, pc: u64, holds_branch: bool, touch: bool) -> Prediction {
        let bht = self.bht[self.bht_index(pc, 0)];
        let mut answer = if bht & holds_branch { Prediction::BHT } else { 0 };
        // Entries are keyed by whole words.
        let matching = if pc & 2 == 0 { self.matching[word_of(pc)] } else { 0 };
        if matching == 0 {
            return Prediction(answer);
        }
        answer |= Prediction::MATCHED;
        let mut index = matching.trailing_zeros() as usize;
        let mut entry = self.entries[index];
        if matching & (matching - 1) != 0 {
            (index, entry) = self.zap(pc);
            answer |= Prediction::ZAPPED;
        }
        self.last_match[word_of(pc)] = index as u8;
        if self.pages[usize::from(entry.page) % 8] != page_of(pc) {
            return Prediction(answer);
        }
        answer |= Prediction::HIT | u64::from(entry.half) * Prediction::UPPER_HALF;
        if entry.kind & Kind::Branch as u8 != 0 && !bht {
            return Prediction(answer);
        }
        self.last_hit = index;
        if touch {
            self.touch();
        }
        let target = match self.return_address() {
            Some(address) if entry.kind & Kind::Return as u8 != 0 => address,
            _ => self.pages[usize::from(entry.target_page + 1) % 8] << MATCH_BITS | u64::from(entry.target),
        };
        Prediction(answer | Prediction::TAKEN | target << Prediction::TARGET_SHIFT)
    }

    /// Removes duplicates, and gives the blend of them that the RTL's one-hot multiplexers make.
    #[cold]
    fn zap(&mut self, pc: u64) -> (usize, Entry) {
        let word = word_of(pc);
        let (mut index, mut blend) = (0, Entry::default());
        for (at, entry) in self.entries.iter().enumerate().filter(|(at, _)| self.matching[word] >> at & 1 != 0) {
            index |= at;
            blend.target |= entry.target;
            blend.page |= entry.page;
            blend.target_page |= entry.target_page;
            blend.half |= entry.half;
            blend.kind |= entry.kind;
        }
        if usize::from(blend.target_page) >= PAGES {
            blend.target_page -= 2;
        }
        self.set_matching(word, 0);

        (index, blend)
    }

    /// Marks the entry of the last taken prediction as used.
    #[inline]
    pub fn touch(&mut self) {
        self.recency.touch(self.last_hit);
    }

    /// The words of the line at `pc`, other than the `expected` ones, for which a lookup would do something.
    #[inline]
    pub fn strays(&self, pc: u64, expected: u16) -> u16 {
        let line = word_of(pc) / 16;
        let mut strays = self.occupied[line] & !expected;
        let mut rest = strays;
        while rest != 0 {
            let word = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            let matching = self.matching[line * 16 + word];
            let page = self.entries[matching.trailing_zeros() as usize % 64].page;
            if matching.is_power_of_two() && self.pages[usize::from(page) % 8] != page_of(pc) {
                strays &= !(1 << word);
            }
        }
        strays
    }

    /// Writes the entry for the transfer whose last half is at `pc`.
    pub fn update(&mut self, pc: u64, target: u64, update: Update) {
        let word = word_of(pc);
        let named = match update.slot {
            Slot::Fresh => usize::MAX,
            Slot::Matched => self.last_match[word].into(),
            Slot::Unknown if self.matching[word] != 0 => self.matching[word].trailing_zeros() as usize,
            Slot::Unknown | Slot::First => 0,
        };
        let index = if named < self.recency.ways() { named } else { self.recency.victim() };
        self.recency.touch(index);
        let (page, target_page) = self.claim_pages(page_of(pc), page_of(target));
        let old = usize::from(self.entries[index].word);
        let was_valid = self.matching[old] >> index & 1 != 0;
        self.set_matching(old, self.matching[old] & !(1 << index));
        let valid = if update.overridden { was_valid } else { update.kind.is_some() };
        if valid {
            let kind = update.kind.unwrap_or(Kind::Branch);
            self.entries[index] = Entry {
                word: word as u16,
                target: (target % (1 << MATCH_BITS)) as u16,
                page: page as u8 + 1,
                target_page: target_page as u8,
                kind: kind as u8,
                half: (pc >> 1 & 1) as u8,
            };
            self.set_matching(word, self.matching[word] | 1 << index);
        }
    }

    /// Finds or replaces the tags of a transfer's page and its target's. Entries that used a replaced tag stay.
    fn claim_pages(&mut self, page: u64, target: u64) -> (usize, usize) {
        let pages = &mut self.pages[1..=PAGES];
        let find = |wanted: u64| pages.iter().position(|&tag| tag == wanted);
        let (page_hit, target_hit) = (find(page), find(target));
        let at = page_hit.or(target_hit.map(|hit| (hit + 1) % PAGES)).unwrap_or(self.next_page);
        let target_at = target_hit.unwrap_or(if page == target { at } else { (at + 1) % PAGES });
        (pages[at], pages[target_at]) = (page, target);
        let next =
            self.next_page + usize::from(page_hit.is_none()) + usize::from(page != target && target_hit.is_none());
        self.next_page = if next >= PAGES { next % 2 } else { next };
        (at, target_at)
    }

    fn set_matching(&mut self, word: usize, entries: u64) {
        self.matching[word] = entries;
        let occupied = &mut self.occupied[word / 16];
        *occupied = *occupied & !(1 << (word % 16)) | u16::from(entries != 0) << (word % 16);
    }

    /// Empties the BTB.
    pub fn flush(&mut self) {
        for index in 0..self.recency.ways() {
            self.set_matching(self.entries[index].word.into(), 0);
        }
    }

    #[inline]
    pub fn return_address(&self) -> Option<u64> {
        (self.ras_depth > 0).then(|| self.ras[self.ras_top])
    }

    #[inline]
    pub fn push(&mut self, address: u64) {
        self.ras_depth = (self.ras_depth + 1).min(self.ras.len());
        self.ras_top = if self.ras_top + 1 < self.ras.len() { self.ras_top + 1 } else { 0 };
        self.ras[self.ras_top] = address;
    }

    #[inline]
    pub fn pop(&mut self) {
        if self.ras_depth > 0 {
            self.ras_depth -= 1;
            self.ras_top = self.ras_top.checked_sub(1).unwrap_or(self.ras.len() - 1);
        }
    }
}
