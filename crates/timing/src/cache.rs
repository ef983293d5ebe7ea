//! The tags of a set-associative cache. Data lives in the machine's memory, never here.

use std::hint::select_unpredictable;

use saved::Exchange;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Bytes in a cache line.
pub const LINE_SIZE: u64 = 64;
const HINTS: usize = 1024;
const NO_LINE: u64 = u64::MAX;

/// The size of a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// A power of two.
    pub sets: usize,
    /// A power of two. A cache has at most 65,536 lines.
    pub ways: usize,
}

/// What a cache may do with a line (TileLink's client states).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Holding {
    #[default]
    Nothing,
    /// Read it; a write must fetch it again.
    Branch,
    /// Read it or make it dirty.
    Trunk,
    Dirty,
}

/// A line that a cache holds, and what its user knows about it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Way<T> {
    pub line: u64,
    pub payload: T,
}

impl<T: Default> Way<T> {
    pub fn empty() -> Self {
        Way { line: NO_LINE, payload: T::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.line == NO_LINE
    }
}

/// Tags, with random or least-recent replacement. Lines are physical addresses divided by [`LINE_SIZE`].
#[derive(Clone, Debug)]
pub(crate) struct Cache<T> {
    /// One less than the number of sets.
    last_set: usize,
    associativity: usize,
    ways: Vec<Way<T>>,
    /// Copies of ways, placed by their line alone, so that most hits need no search.
    hints: [Way<T>; HINTS],
    lfsr: u16,
}

impl<T: Copy + Default> Cache<T> {
    pub fn new(geometry: Geometry) -> Self {
        let ways = vec![Way::empty(); geometry.sets * geometry.ways];
        Cache { last_set: geometry.sets - 1, associativity: geometry.ways, ways, hints: [Way::empty(); HINTS], lfsr: 1 }
    }

    /// What the cache has for `line`, if that needs no search.
    #[inline(always)]
    pub fn hinted(&self, line: u64) -> Option<T> {
        let hint = &self.hints[line as usize % HINTS];
        if hint.line == line { Some(hint.payload) } else { None }
    }

    /// What the cache has for `line`.
    #[inline(always)]
    pub fn get(&mut self, line: u64) -> Option<T> {
        let way = self.ways[self.find(line)?];
        self.hints[line as usize % HINTS] = way;
        Some(way.payload)
    }

    /// The index of the way that holds `line`.
    #[inline(always)]
    pub fn find(&self, line: u64) -> Option<usize> {
        let first = self.first_way(line);
        let position = |set: &[Way<T>]| set.iter().position(|way| way.line == line);
        // With the usual number of ways, the search is unrolled.
        let way = match self.ways[first..].first_chunk::<4>() {
            Some(set) if self.associativity == 4 => position(set),
            _ => {
                std::hint::cold_path();
                position(&self.ways[first..][..self.associativity])
            }
        };
        Some(first + way?)
    }

    /// The last way of a set that holds `wanted`, found without a branch: in code that misses, the host cannot
    /// predict which.
    #[inline(always)]
    fn scan(&self, set_of: u64, wanted: u64) -> Option<usize> {
        let first = self.first_way(set_of);
        let last = |set: &[Way<T>]| {
            (0..).zip(set).fold(0, |found, (at, way)| select_unpredictable(way.line == wanted, at + 1, found))
        };
        let found = match self.associativity {
            4 => last(&self.ways[first..][..4]),
            16 => last(&self.ways[first..][..16]),
            ways => last(&self.ways[first..][..ways]),
        };
        (found > 0).then(|| first + found - 1)
    }

    /// Changes what the cache has for `line`, and gives what it had.
    #[inline(always)]
    pub fn update(&mut self, line: u64, change: impl FnOnce(T) -> T) -> Option<T> {
        let index = self.scan(line, line)?;
        let old = self.ways[index].payload;
        self.ways[index].payload = change(old);
        self.hints[line as usize % HINTS] = self.ways[index];
        Some(old)
    }

    /// The index that `line` would replace, even if another way is empty.
    #[inline]
    pub fn victim(&self, line: u64) -> usize {
        self.first_way(line) + (usize::from(self.lfsr) & (self.associativity - 1))
    }

    /// Writes a way, and gives what it held.
    #[inline(always)]
    pub fn replace(&mut self, index: usize, way: Way<T>) -> Way<T> {
        let old = std::mem::replace(&mut self.ways[index], way);
        self.hints[old.line as usize % HINTS].line = NO_LINE;
        if !way.is_empty() {
            self.hints[way.line as usize % HINTS] = way;
        }
        old
    }

    /// Enters a line in an empty way, or else in a random one. Gives what that held.
    #[inline]
    pub fn allocate(&mut self, way: Way<T>) -> Way<T> {
        (0..self.associativity.ilog2()).for_each(|_| self.step());
        self.replace(self.scan(way.line, NO_LINE).unwrap_or(self.victim(way.line)), way)
    }

    /// Enters a line as the latest of its set. Gives the earliest, unless a way was empty.
    #[inline]
    pub fn push(&mut self, way: Way<T>) -> Way<T> {
        let first = self.first_way(way.line);
        let last = self.scan(way.line, NO_LINE).unwrap_or(first + self.associativity - 1);
        let old = self.replace(last, way);
        self.ways.copy_within(first..last, first + 1);
        self.ways[first] = way;
        old
    }

    /// Removes a line.
    #[inline]
    pub fn take(&mut self, line: u64) -> Option<T> {
        Some(self.replace(self.scan(line, line)?, Way::empty()).payload)
    }

    /// Changes or empties every way that holds a line.
    pub fn retain(&mut self, mut keep: impl FnMut(T) -> Option<T>) {
        for index in 0..self.ways.len() {
            let way = self.ways[index];
            if !way.is_empty() {
                self.replace(index, keep(way.payload).map_or(Way::empty(), |payload| Way { payload, ..way }));
            }
        }
    }

    /// Steps the generator behind [`Cache::victim`], as each refill does.
    pub fn step(&mut self) {
        const TAPS: u16 = 1 << 15 | 1 << 13 | 1 << 12 | 1 << 10;
        self.lfsr = self.lfsr << 1 | ((self.lfsr & TAPS).count_ones() % 2) as u16;
    }

    /// Lists each way as its line and what `describe` makes of its payload, and the state of the generator.
    pub fn exchange<S: Serialize + DeserializeOwned + Clone>(
        &mut self,
        x: &mut Exchange,
        describe: impl Fn(T) -> S,
        mut rebuild: impl FnMut(u64, S) -> T,
    ) {
        let mut ways: Vec<_> =
            self.ways.iter().map(|way| (!way.is_empty()).then(|| (way.line, describe(way.payload)))).collect();
        x.list("ways", &mut ways);
        x.field("lfsr", &mut self.lfsr);
        for (index, way) in ways.into_iter().enumerate().filter(|_| x.is_loading()) {
            self.replace(index, way.map_or(Way::empty(), |(line, saved)| Way { line, payload: rebuild(line, saved) }));
        }
    }

    pub fn lines(&self) -> usize {
        self.ways.len()
    }

    fn first_way(&self, line: u64) -> usize {
        (line as usize & self.last_set) * self.associativity
    }
}
