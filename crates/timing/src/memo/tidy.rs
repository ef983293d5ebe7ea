//! Lays a memo's records out afresh, the most used first.
//!
//! Records are made in the order that they happen, so a common path may be a string of forks through memory that is
//! mostly cold. Replay is then bound by the host's cache misses.

use std::collections::BinaryHeap;
use std::iter::repeat_n;
use std::mem::{replace, take};

use super::{Ending, Memo, NO_KEY, NONE, Node, Query, State};
use crate::ledger::Charge;

/// In cycles.
const LONGEST_WAIT: u64 = 1 << 25;
const SETTLED: u64 = 4 * LONGEST_WAIT;

/// One of the ways on from a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    /// How often it was taken since the memo was last tidied.
    uses: u64,
    /// Its first node in the old layout.
    first: u32,
    /// The node that it leaves; `NONE` if `first` is the start of a state.
    parent: u32,
    answer: u64,
}

/// The records as they were. The buffers are kept from one layout to the next: freeing them fragments the heap, and
/// a run's memory then grows with its length.
pub(super) struct Old<Q> {
    nodes: Vec<Node<Q>>,
    charges: Vec<(Charge, u32)>,
    /// How often each node was passed.
    uses: Vec<u64>,
    /// In the order of their parents.
    forks: Vec<Branch>,
    /// Where each ending's charges begin, and where each state has gone.
    places: Vec<u32>,
    /// The branches that have not been copied yet.
    waiting: BinaryHeap<Branch>,
}

fn refill<T>(buffer: &mut Vec<T>, items: impl Iterator<Item = T>) {
    buffer.clear();
    buffer.extend(items);
}

impl<Q: Query> Old<Q> {
    pub fn new(nodes: Vec<Node<Q>>) -> Self {
        let (charges, uses, forks, places, waiting) = Default::default();
        Old { nodes, charges, uses, forks, places, waiting }
    }

    /// Takes the records over, and leaves none.
    fn take(&mut self, nodes: &mut Vec<Node<Q>>, charges: &mut Vec<(Charge, u32)>, starts: impl Iterator<Item = u32>) {
        refill(&mut self.nodes, nodes.drain(..));
        refill(&mut self.charges, charges.drain(..));
        let Old { nodes, uses, forks, places, .. } = self;
        refill(uses, repeat_n(0, nodes.len()));
        refill(places, repeat_n(0, nodes.len()));
        forks.clear();
        starts.for_each(|start| places[start as usize] = NONE);
        // Whatever follows a node lies behind it.
        for (at, node) in nodes.iter().enumerate().rev() {
            let answer = node.answer.get();
            if node.ending().is_some() {
                uses[at] = answer;
            } else if node.query.ending().is_some() && places[at] != NONE {
                forks.push(Branch { uses: uses[at + 1], first: at as u32 + 1, parent: node.link, answer });
                uses[node.link as usize] += uses[at + 1];
            } else if node.query.ending().is_none() || answer != NO_KEY {
                uses[at] += uses[at + 1];
            }
        }
        let mut charges = 0;
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.ending().is_some()) {
            places[at] = replace(&mut charges, node.link);
        }
        forks.sort_unstable_by_key(|fork| fork.parent);
    }

    /// The ways on from a query or the start of a state.
    fn branches(&self, at: u32) -> impl Iterator<Item = Branch> {
        let node = &self.nodes[at as usize];
        let answer = Some(node.answer.get()).filter(|&answer| node.query.ending().is_none() || answer != NO_KEY);
        let next = answer.map(|answer| Branch { uses: self.uses[at as usize + 1], first: at + 1, parent: at, answer });
        let first = if node.fork == NONE { self.forks.len() } else { self.forks.partition_point(|f| f.parent < at) };
        self.forks[first..].iter().copied().take_while(move |fork| fork.parent == at).chain(next)
    }
}

impl<S: State, Q: Query> Memo<S, Q> {
    /// Whether enough time has passed to pay for tidying. The interval grows for a while, as the layout settles. From
    /// then on it is cut short at the earlier peak, so that a long run does not set new peaks by chance.
    #[inline]
    pub fn is_untidy(&self) -> bool {
        let passed = self.clock - self.tidied;
        let interval = self.tidied.min(LONGEST_WAIT) + 256 * self.nodes.len() as u64 + (1 << 20);
        passed > interval / 2 && (passed > interval || self.tidied > SETTLED && self.bytes() > self.peak)
    }

    /// Drops the records that were used once at most since the last time, and the less used half of a full memo.
    /// This moves no count.
    #[cold]
    pub fn tidy(&mut self) {
        if self.tidied <= SETTLED || self.bytes() > self.peak + self.peak / 4 {
            self.peak = self.peak.max(self.bytes());
        }
        let bytes = if self.has_room() { usize::MAX } else { self.room / 2 };
        (self.settled, self.tidied) = (self.ledger(), self.clock);
        let starts = || self.by_hash.iter().map(|&(_, start)| start);
        let mut old = replace(&mut self.old, Old::new(Vec::new()));
        old.take(&mut self.nodes, &mut self.charges, starts());
        let mut waiting = take(&mut old.waiting);
        waiting.extend(starts().map(|first| Branch { uses: old.uses[first as usize], first, parent: NONE, answer: 0 }));
        let mut kept = vec![false; self.states.len()];
        let mut dropped = self.states.len();
        let mut keep = |start: u32| usize::from(!replace(&mut kept[old.nodes[start as usize].link as usize], true));
        if self.is_replaying() {
            dropped -= keep(self.current);
        }
        self.far_forks.clear();

        while self.bytes() - dropped * Self::STATE_BYTES < bytes
            && let Some(branch) = waiting.pop().filter(|branch| branch.uses > 1)
        {
            if branch.parent == NONE {
                old.places[branch.first as usize] = self.nodes.len() as u32;
                dropped -= keep(branch.first);
            } else {
                self.nodes.push(Self::start(branch.answer, branch.parent));
                self.link_fork(branch.parent, self.nodes.len() as u32 - 1);
            }
            if let Some(end) = self.copy_path(&old, branch.first, &mut waiting) {
                let node = &old.nodes[end];
                self.charges.extend(&old.charges[old.places[end] as usize..node.link as usize]);
                let link = self.charges.len() as u32;
                self.nodes.push(Node { query: node.query, answer: 0.into(), fork: node.fork, link });
                dropped -= node.ending().map_or(0, |ending| keep(ending.next));
            }
        }

        // A state that some record leads to stays, even without records of its own.
        let mut place = |nodes: &mut Vec<Node<Q>>, start: u32| {
            if old.places[start as usize] == NONE {
                old.places[start as usize] = nodes.len() as u32;
                nodes.push(Self::start(NO_KEY, old.nodes[start as usize].link));
            }
            old.places[start as usize]
        };
        for at in 0..self.nodes.len() {
            if let Some(ending) = self.nodes[at].ending() {
                self.nodes[at].query = Q::end(Ending { next: place(&mut self.nodes, ending.next), ..ending });
            }
        }
        if self.is_replaying() {
            self.current = place(&mut self.nodes, self.current);
        }
        self.by_hash.retain(|(_, start)| {
            *start = old.places[*start as usize];
            *start != NONE
        });
        self.retain_states(&kept);
        waiting.clear();
        self.old = Old { waiting, ..old };
    }

    /// Copies the most used path from a node up to its ending, which it gives. The other branches join `waiting`.
    fn copy_path(&mut self, old: &Old<Q>, mut at: u32, waiting: &mut BinaryHeap<Branch>) -> Option<usize> {
        while old.nodes[at as usize].ending().is_none() {
            let (node, parent) = (&old.nodes[at as usize], self.nodes.len() as u32);
            let best = old.branches(at).max();
            let answer = best.map_or(NO_KEY, |best| best.answer).into();
            self.nodes.push(Node { query: node.query, answer, fork: NONE, link: node.link });
            waiting
                .extend(old.branches(at).filter(|&other| Some(other) != best).map(|other| Branch { parent, ..other }));
            at = best?.first;
        }
        Some(at as usize)
    }

    fn retain_states(&mut self, kept: &[bool]) {
        let numbers: Vec<u32> =
            kept.iter().scan(0, |next, &kept| Some(replace(next, *next + u32::from(kept)))).collect();
        for &(_, start) in &self.by_hash {
            let link = &mut self.nodes[start as usize].link;
            *link = numbers[*link as usize];
        }
        let mut kept = kept.iter();
        self.states.retain(|_| kept.next() == Some(&true));
    }
}
