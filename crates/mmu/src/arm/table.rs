//! A set-associative table of translations, tagged by address, regime, VMID and ASID.

use super::{Levels, Regime};

/// Stands for the ASID of an entry that every ASID may use.
pub(super) const GLOBAL: u32 = 1 << 16;
const EMPTY: u64 = u64::MAX;

/// A regime with its VMID, and which of its stages are on. An entry is of use in no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Space(u32);

impl Space {
    #[inline]
    pub fn of(regime: &Regime) -> Self {
        let stages = u32::from(regime.has_stage_1()) | u32::from(regime.has_stage_2()) << 1;
        Space(u32::from(regime.vmid()) | stages << 16 | (regime.levels as u32) << 18)
    }

    /// The same for stage 2 alone.
    pub fn of_guest(regime: &Regime) -> Self {
        Space(regime.vmid().into())
    }

    /// Its VMID, unless it is EL2's.
    pub fn guest(self) -> Option<u16> {
        (self.0 >> 18 == Levels::El10 as u32).then_some(self.0 as u16)
    }
}

/// An address without its top byte, and how many of its low bits an entry spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span(u64);

impl Span {
    #[inline]
    pub fn new(address: u64, bits: u32) -> Self {
        Span((address << 8 >> 8 >> bits) << 6 | u64::from(bits))
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.0 as u32 & 63
    }

    #[inline]
    pub fn start(self) -> u64 {
        self.0 >> 6 << self.bits()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry<T> {
    pub space: Space,
    pub asid: u32,
    pub value: T,
}

/// Each set replaces its ways in turn.
#[derive(Clone, Debug)]
pub(super) struct Table<T> {
    ways: usize,
    spans: Box<[Span]>,
    entries: Box<[Entry<T>]>,
    turns: Box<[u16]>,
}

impl<T: Copy + Default> Table<T> {
    /// The number of sets is a power of two.
    pub fn new(entries: usize, ways: usize) -> Self {
        let ways = ways.min(entries);
        let (spans, turns) = (vec![Span(EMPTY); entries].into(), vec![0; entries / ways].into());
        Table { ways, spans, entries: vec![Entry::default(); entries].into(), turns }
    }

    #[inline(always)]
    fn set(&self, span: Span) -> usize {
        (span.0 >> 6) as usize & (self.turns.len() - 1)
    }

    #[inline(always)]
    fn position(&self, span: Span, space: Space, asid: u32) -> Option<usize> {
        let first = self.set(span) * self.ways;
        let fits = |entry: &Entry<T>| entry.space == space && (entry.asid == asid || entry.asid == GLOBAL);
        let mut set = (first..).zip(&self.spans[first..first + self.ways]);
        set.find(|&(index, &known)| known == span && fits(&self.entries[index])).map(|(index, _)| index)
    }

    #[inline(always)]
    pub fn find(&self, span: Span, space: Space, asid: u32) -> Option<&Entry<T>> {
        Some(&self.entries[self.position(span, space, asid)?])
    }

    pub fn remove(&mut self, span: Span, space: Space, asid: u32) {
        while let Some(index) = self.position(span, space, asid) {
            self.spans[index] = Span(EMPTY);
        }
    }

    /// Gives what the entry that it replaced spanned.
    #[inline(always)]
    pub fn insert(&mut self, span: Span, entry: Entry<T>) -> Option<Span> {
        let set = self.set(span);
        let way = usize::from(self.turns[set]);
        self.turns[set] = if way + 1 < self.ways { way as u16 + 1 } else { 0 };
        self.entries[set * self.ways + way] = entry;
        Some(std::mem::replace(&mut self.spans[set * self.ways + way], span)).filter(|old| old.0 != EMPTY)
    }

    /// Removes the `stale` entries: among all, or in the set of one span.
    pub fn sweep(&mut self, within: Option<Span>, stale: impl Fn(Span, &Entry<T>) -> bool) {
        let first = within.map_or(0, |span| self.set(span) * self.ways);
        for index in first..if within.is_some() { first + self.ways } else { self.spans.len() } {
            if self.spans[index].0 != EMPTY && stale(self.spans[index], &self.entries[index]) {
                self.spans[index] = Span(EMPTY);
            }
        }
    }

    pub fn clear(&mut self) {
        self.spans.fill(Span(EMPTY));
    }
}

#[cfg(feature = "saved")]
impl<T: Copy + Default> Table<T> {
    /// An entry is saved as its address and size, its tags, and the words that `words` makes of its value.
    pub fn exchange<const N: usize>(
        &mut self,
        x: &mut saved::Exchange,
        words: impl Fn(T) -> [u64; N],
        value: impl Fn([u64; N]) -> T,
    ) {
        let describe = |(span, entry): (&Span, &Entry<T>)| {
            (span.0 != EMPTY)
                .then(|| (span.start(), span.bits(), entry.space.0, entry.asid, words(entry.value).to_vec()))
        };
        let mut entries: Vec<_> = self.spans.iter().zip(&self.entries).map(describe).collect();
        x.list("entries", &mut entries);
        for (index, entry) in entries.into_iter().enumerate() {
            (self.spans[index], self.entries[index]) =
                entry.map_or((Span(EMPTY), Entry::default()), |(start, bits, space, asid, words)| {
                    (
                        Span::new(start, bits % 64),
                        Entry { space: Space(space), asid, value: value(words.try_into().unwrap_or([0; N])) },
                    )
                });
        }
        x.list("next_victims", &mut self.turns);
        x.require("next_victims", self.turns.iter().all(|&way| usize::from(way) < self.ways));
    }
}
