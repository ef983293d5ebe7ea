//! The tags of a set-associative cache. Data lives in the machine's memory, never here.

/// Bytes in a cache line.
pub const LINE_SIZE: u64 = 64;
const HINTS: usize = 4096;

/// The size of a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// A power of two.
    pub sets: usize,
    /// A power of two. A cache has at most 65,536 lines.
    pub ways: usize,
}

/// What a cache may do with a line (TileLink's client states).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Holding {
    #[default]
    Nothing,
    /// Read it; a write must fetch it again.
    Branch,
    /// Read it or make it dirty.
    Trunk,
    Dirty,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    pub line: u64,
    pub holding: Holding,
    /// For the user of the cache.
    pub payload: u64,
}

impl Way {
    pub const EMPTY: Way = Way { line: u64::MAX, holding: Holding::Nothing, payload: 0 };
}

/// Tags with random replacement. Lines are physical addresses divided by [`LINE_SIZE`].
#[derive(Clone, Debug)]
pub(crate) struct Cache {
    geometry: Geometry,
    pub ways: Vec<Way>,
    /// Where each line was last seen. A hint is checked before use, so it never has to be removed.
    hints: [u16; HINTS],
    lfsr: u16,
}

impl Cache {
    pub fn new(geometry: Geometry) -> Self {
        Cache { geometry, ways: vec![Way::EMPTY; geometry.sets * geometry.ways], hints: [0; HINTS], lfsr: 1 }
    }

    /// The index in `ways` that holds `line`.
    #[inline]
    pub fn find(&mut self, line: u64) -> Option<usize> {
        let hint = self.hints[line as usize % HINTS] as usize;
        if self.ways[hint].line == line { Some(hint) } else { self.search(line) }
    }

    #[inline(never)]
    fn search(&mut self, line: u64) -> Option<usize> {
        let first = self.first_way(line);
        let index = first + self.ways[first..first + self.geometry.ways].iter().position(|way| way.line == line)?;
        self.hints[line as usize % HINTS] = index as u16;
        Some(index)
    }

    /// The way that holds `line`, if it is where it was last seen.
    #[inline(always)]
    pub fn hinted(&self, line: u64) -> Option<&Way> {
        self.ways.get(usize::from(self.hints[line as usize % HINTS])).filter(|way| way.line == line)
    }

    /// The index that `line` would replace, even if another way is empty.
    pub fn victim(&self, line: u64) -> usize {
        self.first_way(line) + (usize::from(self.lfsr) & (self.geometry.ways - 1))
    }

    pub fn fill(&mut self, index: usize, way: Way) {
        self.ways[index] = way;
        self.hints[way.line as usize % HINTS] = index as u16;
    }

    /// Steps the generator behind [`Cache::victim`], as each refill does.
    pub fn step(&mut self) {
        let feedback = (self.lfsr >> 15 ^ self.lfsr >> 13 ^ self.lfsr >> 12 ^ self.lfsr >> 10) & 1;
        self.lfsr = self.lfsr << 1 | feedback;
    }

    fn first_way(&self, line: u64) -> usize {
        (line as usize & (self.geometry.sets - 1)) * self.geometry.ways
    }
}
