//! What the recorder remembers of fetch's last lookups. Only fetch changes their answers, so it need not ask for every word.

use mmu::PAGE_SIZE;

use super::query::Fetched;
use crate::LINE_SIZE;

const LINES: usize = 4;

/// The last line that was looked up, and perhaps those near it: enough for most loops, and few enough that states
/// recur. All are in one page, so going from one to another does nothing to the TLB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct KnownLines([Option<(u64, Fetched)>; LINES]);

fn same_page(line: u64, pc: u64) -> bool {
    (line * LINE_SIZE) ^ pc < PAGE_SIZE
}

impl KnownLines {
    pub fn get(&self, pc: u64) -> Option<Fetched> {
        let line = pc / LINE_SIZE;
        self.0[line as usize % LINES].filter(|&(known, _)| known == line).map(|(_, fetched)| fetched)
    }

    /// The answer for some line in the page of `pc`.
    pub fn in_page(&self, pc: u64) -> Option<Fetched> {
        self.0.into_iter().flatten().next().filter(|&(line, _)| same_page(line, pc)).map(|(_, fetched)| fetched)
    }

    pub fn insert(&mut self, pc: u64, fetched: Fetched) {
        let line = pc / LINE_SIZE;
        self.forget_if(|known, _| known.abs_diff(line) >= LINES as u64 || !same_page(known, pc));
        self.0[line as usize % LINES] = Some((line, fetched));
    }

    pub fn forget_if(&mut self, stale: impl Fn(u64, Fetched) -> bool) {
        for known in &mut self.0 {
            known.take_if(|&mut (line, fetched)| stale(line, fetched));
        }
    }

    pub fn clear(&mut self) {
        self.0 = [None; LINES];
    }
}
