//! What the recorder remembers of fetch's last lookups. Only fetch changes their answers, so it need not ask for every word.

use mmu::PAGE_SIZE;

use super::query::Fetched;
use crate::LINE_SIZE;

/// The last line that was looked up, and perhaps its neighbour: enough for a short loop, and little enough that states
/// recur. Both are in one page, so going from one to the other does nothing to the TLB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct KnownLines([Option<(u64, Fetched)>; 2]);

fn same_page(line: u64, pc: u64) -> bool {
    (line * LINE_SIZE) ^ pc < PAGE_SIZE
}

impl KnownLines {
    pub fn get(&self, pc: u64) -> Option<Fetched> {
        let line = pc / LINE_SIZE;
        self.0[line as usize % 2].filter(|&(known, _)| known == line).map(|(_, fetched)| fetched)
    }

    /// The answer for some line in the page of `pc`.
    pub fn in_page(&self, pc: u64) -> Option<Fetched> {
        self.0[0].or(self.0[1]).filter(|&(line, _)| same_page(line, pc)).map(|(_, fetched)| fetched)
    }

    pub fn insert(&mut self, pc: u64, fetched: Fetched) {
        let line = pc / LINE_SIZE;
        self.forget_if(|known, _| known.abs_diff(line) != 1 || !same_page(known, pc));
        self.0[line as usize % 2] = Some((line, fetched));
    }

    pub fn forget_if(&mut self, stale: impl Fn(u64, Fetched) -> bool) {
        for known in &mut self.0 {
            known.take_if(|&mut (line, fetched)| stale(line, fetched));
        }
    }

    pub fn clear(&mut self) {
        self.0 = [None; 2];
    }
}
