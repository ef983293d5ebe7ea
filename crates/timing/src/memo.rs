//! An exact memo of a timing rule (after FastSim: Schnarr and Larus, ASPLOS 1998).
//!
//! A rule takes a small state through one batch. It must be a pure function of that state, the batch's key and the
//! answers to its queries. The memo keeps, for each state and key, the queries that the rule made and the answers
//! that it got. Asking the same queries and getting the same answers proves that the rule would do the same again,
//! so the memo adds the recorded cycles and moves to the recorded state. A new answer forks the record, and the
//! rule runs to extend it.
//!
//! Queries may change the tables that they ask: each is asked exactly once, whether replayed or not.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ledger::Charge;
use crate::{Cause, Ledger, Owner};

/// Everything that a rule keeps outside its state.
pub(crate) trait Tables {
    type Query: Copy;

    fn answer(&mut self, query: &Self::Query) -> u64;
}

const NONE: u32 = u32::MAX;
/// No batch has this key.
const NO_KEY: u64 = u64::MAX;
/// Forks beyond this many of one node are found by hashing.
const CHAINED_FORKS: usize = 3;

#[derive(Clone, Copy)]
enum Step<Q> {
    Ask(Q),
    /// The beginning of a state's record. Its answer is a batch's key.
    Start {
        state: u32,
    },
    /// The beginning of what follows another answer to the node `parent`.
    Fork {
        parent: u32,
    },
    /// The end of a batch. Its answer counts how often it was reached.
    End {
        next: u32,
        cycles: u32,
        bill: u32,
    },
}

/// A node is followed by the next in the vector if the answer is the expected one.
#[derive(Clone, Copy)]
struct Node<Q> {
    step: Step<Q>,
    answer: u64,
    /// The first fork; in a fork, its next sibling.
    fork: u32,
}

/// The cycles of one recorded batch.
#[derive(Clone, Copy)]
struct Bill {
    /// Where its charges end; they begin where those of the bill before end.
    end: u32,
    since_retirement: u32,
}

/// A rule's view of the world during one batch.
pub(crate) struct Tape<'a, T: Tables> {
    tables: &'a mut T,
    /// Answers that the replay already obtained, the last first.
    known: &'a mut Vec<u64>,
    nodes: &'a mut Vec<Node<T::Query>>,
    charges: &'a mut Vec<(Charge, u32)>,
    first_charge: usize,
    cycles: u32,
    last_retirement: u32,
}

impl<T: Tables> Tape<'_, T> {
    pub fn ask(&mut self, query: T::Query) -> u64 {
        self.known.pop().unwrap_or_else(|| {
            let answer = self.tables.answer(&query);
            self.nodes.push(Node { step: Step::Ask(query), answer, fork: NONE });
            answer
        })
    }

    /// The tables, for facts that never change. Anything else needs [`Tape::ask`].
    pub fn constants(&self) -> &T {
        self.tables
    }

    /// Lets one cycle pass. There is no other way to, so the causes always sum to the clock.
    pub fn spend(&mut self, charge: Charge) {
        self.cycles += 1;
        if charge.cause == Cause::Issue {
            self.last_retirement = self.cycles;
        }
        match self.charges[self.first_charge..].iter_mut().find(|(known, _)| *known == charge) {
            Some((_, cycles)) => *cycles += 1,
            None => self.charges.push((charge, 1)),
        }
    }

    /// Cycles spent on this batch so far.
    pub fn cycles(&self) -> u32 {
        self.cycles
    }
}

/// The current state of a rule, its clock, and the record of what it has done.
pub(crate) struct Memo<S, Q> {
    nodes: Vec<Node<Q>>,
    /// The `Start` node of the current state.
    current: u32,
    clock: u64,
    last_bill: u32,
    /// Each state's `Start` node.
    states: IndexMap<S, u32, FxBuildHasher>,
    far_forks: FxHashMap<(u32, u64), u32>,
    bills: Vec<Bill>,
    charges: Vec<(Charge, u32)>,
    /// Cycles that no node accounts for.
    settled: Ledger,
    trail: Vec<u64>,
}

impl<S: Clone + Eq + Hash, Q: Copy> Memo<S, Q> {
    pub fn new(state: S) -> Self {
        let mut memo = Memo {
            nodes: Vec::new(),
            current: 0,
            clock: 0,
            last_bill: 0,
            states: IndexMap::default(),
            far_forks: FxHashMap::default(),
            bills: vec![Bill { end: 0, since_retirement: 0 }],
            charges: Vec::new(),
            settled: Ledger::default(),
            trail: Vec::new(),
        };
        memo.current = memo.intern(state);
        memo
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The cycle in which the last batch's last operation retired.
    pub fn last_retirement(&self) -> u64 {
        self.clock.saturating_sub(self.bills[self.last_bill as usize].since_retirement.into())
    }

    /// Lets time pass with the state frozen.
    pub fn idle(&mut self, cycles: u64) {
        self.clock += cycles;
        self.settled.charge(Cause::Idle, Owner::NONE, cycles);
    }

    pub fn state(&self) -> &S {
        let Step::Start { state } = self.nodes[self.current as usize].step else { unreachable!("not at a start") };
        self.states.get_index(state as usize).expect("a start names a state").0
    }

    /// Replays a batch. If it leaves the record, the result is what [`Memo::record`] needs to go on from there.
    #[inline(always)]
    pub fn replay(&mut self, key: u64, tables: &mut impl Tables<Query = Q>) -> Result<(), (u32, u64)> {
        let (mut at, mut answer) = (self.current as usize, key);
        let nodes = &mut self.nodes[..];
        let mut expected = nodes[at].answer;
        loop {
            if answer != expected {
                at = Self::fork(nodes, &self.far_forks, at, answer).ok_or((at as u32, answer))?;
            }
            at += 1;
            let node = &mut nodes[at];
            match &node.step {
                Step::Ask(query) => (answer, expected) = (tables.answer(query), node.answer),
                &Step::End { next, cycles, bill } => {
                    node.answer += 1;
                    self.clock += u64::from(cycles);
                    (self.current, self.last_bill) = (next, bill);
                    return Ok(());
                }
                Step::Start { .. } | Step::Fork { .. } => unreachable!("every record has an end"),
            }
        }
    }

    #[inline(always)]
    fn fork(nodes: &[Node<Q>], far_forks: &FxHashMap<(u32, u64), u32>, parent: usize, answer: u64) -> Option<usize> {
        let mut fork = nodes[parent].fork as usize;
        for _ in 0..CHAINED_FORKS {
            let node = nodes.get(fork)?;
            if node.answer == answer {
                return Some(fork);
            }
            fork = node.fork as usize;
        }
        far_forks.get(&(parent as u32, answer)).map(|&fork| fork as usize)
    }

    /// Runs the rule over a batch whose replay got the new `answer` at the node `at`.
    pub fn record<T: Tables<Query = Q>>(
        &mut self,
        (at, answer): (u32, u64),
        tables: &mut T,
        rule: impl FnOnce(&mut S, &mut Tape<T>),
    ) {
        self.retrace(at, answer);
        self.add_fork(at, answer);
        let mut state = self.state().clone();
        let mut tape = Tape {
            tables,
            known: &mut self.trail,
            nodes: &mut self.nodes,
            first_charge: self.charges.len(),
            charges: &mut self.charges,
            cycles: 0,
            last_retirement: 0,
        };
        rule(&mut state, &mut tape);
        let (cycles, since_retirement) = (tape.cycles, tape.cycles - tape.last_retirement);
        debug_assert!(self.trail.is_empty(), "the rule is not a function of its state and its answers");

        self.last_bill = self.bills.len() as u32;
        self.bills.push(Bill { end: self.charges.len() as u32, since_retirement });
        self.clock += u64::from(cycles);
        // A new state's start comes right behind the end, so a path that repeats is replayed in order of address.
        let end = self.nodes.len();
        self.nodes.push(Node { step: Step::Fork { parent: NONE }, answer: 1, fork: NONE });
        self.current = self.intern(state);
        self.nodes[end].step = Step::End { next: self.current, cycles, bill: self.last_bill };
    }

    /// Collects the answers that led to the node `at`, and its own, without the batch's key.
    fn retrace(&mut self, mut at: u32, mut answer: u64) {
        self.trail.clear();
        while at != self.current {
            self.trail.push(answer);
            let before = self.nodes[at as usize - 1];
            answer = before.answer;
            at = if let Step::Fork { parent } = before.step { parent } else { at - 1 };
        }
    }

    fn add_fork(&mut self, parent: u32, answer: u64) {
        let new = self.nodes.len() as u32;
        if parent == new - 1 {
            // Only a start with no record can be last.
            self.nodes[parent as usize].answer = answer;
            return;
        }
        self.nodes.push(Node { step: Step::Fork { parent }, answer, fork: NONE });
        let mut link = parent as usize;
        for _ in 0..CHAINED_FORKS {
            match self.nodes[link].fork {
                NONE => return self.nodes[link].fork = new,
                fork => link = fork as usize,
            }
        }
        self.far_forks.insert((parent, answer), new);
    }

    fn intern(&mut self, state: S) -> u32 {
        let index = self.states.len() as u32;
        *self.states.entry(state).or_insert_with(|| {
            self.nodes.push(Node { step: Step::Start { state: index }, answer: NO_KEY, fork: NONE });
            self.nodes.len() as u32 - 1
        })
    }

    /// Roughly the host memory in use.
    pub fn bytes(&self) -> usize {
        self.nodes.len() * size_of::<Node<Q>>()
            + self.states.len() * (size_of::<S>() + 32)
            + self.far_forks.len() * 48
            + self.bills.len() * size_of::<Bill>()
            + self.charges.len() * size_of::<(Charge, u32)>()
    }

    /// Drops the whole record, and goes on from `state`.
    pub fn forget(&mut self, state: S) {
        let mut settled = std::mem::take(&mut self.settled);
        self.add_records(&mut settled);
        self.settled = settled;
        let last = Bill { end: 0, ..self.bills[self.last_bill as usize] };
        self.nodes.clear();
        self.states.clear();
        self.far_forks.clear();
        self.charges.clear();
        self.bills.clear();
        self.bills.push(last);
        self.last_bill = 0;
        self.current = self.intern(state);
    }

    /// Every cycle so far, by cause and owner.
    pub fn ledger(&self) -> Ledger {
        let mut ledger = self.settled.clone();
        self.add_records(&mut ledger);
        ledger
    }

    fn add_records(&self, ledger: &mut Ledger) {
        for node in &self.nodes {
            if let Step::End { bill, .. } = node.step {
                let (start, end) = (self.bills[bill as usize - 1].end, self.bills[bill as usize].end);
                for &(charge, cycles) in &self.charges[start as usize..end as usize] {
                    ledger.charge(charge.cause, charge.owner, u64::from(cycles) * node.answer);
                }
            }
        }
    }
}
