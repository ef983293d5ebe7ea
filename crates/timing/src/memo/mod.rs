//! An exact memo of a timing rule (after FastSim: Schnarr and Larus, ASPLOS 1998).
//!
//! A rule takes a small state through a batch. It must be a pure function of that state, the batch's key and the
//! answers to its queries. The memo keeps, for each state and key, a record of the queries that the rule made and the
//! answers that it got. Asking the same queries and getting the same answers proves that the rule would do the same
//! again, so the memo adds the recorded cycles and moves to the recorded state. A new answer forks the record, and the
//! rule runs to extend it.
//!
//! Forks multiply, and only meet again in a state. So the rule may rest in the middle of a batch, which ends a record.
//!
//! Queries may change the tables that they ask: each is asked exactly once, whether replayed or not.

mod tidy;

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ledger::Charge;
use crate::{Cause, Ledger, Owner};

/// Everything that a rule keeps outside its state.
pub(crate) trait Tables {
    type Query: Query;

    /// Answers a query, or hands back an ending. `clock` is the time at which the query's record begins.
    fn answer(&mut self, query: &Self::Query, clock: &u64) -> Result<u64, Ending>;
}

/// The type of a rule's queries also holds endings, so that replaying a node takes one dispatch.
pub(crate) trait Query: Copy {
    fn end(ending: Ending) -> Self;
    fn ending(&self) -> Option<Ending>;
}

/// How far the rule is through a batch, in its own terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position(pub u16);

impl Position {
    /// At the start of one, which is also at the end of the last.
    pub const START: Position = Position(0);
    /// The rule needs to know nothing more about the batch, so it shares its records with all others.
    pub const BEYOND: Position = Position(u16::MAX);

    #[inline(always)]
    fn key(self, batch: u64) -> u64 {
        if self == Position::BEYOND { self.0.into() } else { batch | u64::from(self.0) }
    }
}

/// The end of a record.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    /// The first node of the state that it leads to.
    next: u32,
    cycles: u32,
    position: Position,
}

const NONE: u32 = u32::MAX;
/// No batch has this key.
const NO_KEY: u64 = u64::MAX;
/// Forks beyond this many of one node are found by hashing.
const CHAINED_FORKS: usize = 3;

/// A node is followed by the next in the vector if the answer is the expected one. There are four kinds:
///
/// | Kind | `answer` | `fork` | `link` |
/// |---|---|---|---|
/// | A query | the expected one | the first fork | `NONE` |
/// | The start of a state's records | a key | the first fork | the state |
/// | The start of a fork | another answer | its next sibling | the node that it forks from |
/// | An ending | how often it was reached | cycles since an operation retired | where its charges end |
#[repr(C, align(32))]
struct Node<Q> {
    query: Q,
    answer: Cell<u64>,
    fork: u32,
    link: u32,
}

impl<Q: Query> Node<Q> {
    /// Starts hold an ending that leads nowhere, for want of a query.
    fn ending(&self) -> Option<Ending> {
        self.query.ending().filter(|ending| ending.next != NONE)
    }
}

/// A rule's view of the world during one record.
pub(crate) struct Tape<'a, T: Tables> {
    tables: &'a mut T,
    clock: u64,
    /// Answers that the replay already obtained, the last first.
    known: &'a mut Vec<u64>,
    nodes: &'a mut Vec<Node<T::Query>>,
    charges: &'a mut Vec<(Charge, u16)>,
    first_charge: usize,
    cycles: u32,
    last_retirement: Option<u32>,
}

impl<T: Tables> Tape<'_, T> {
    #[inline(never)]
    pub fn ask(&mut self, query: T::Query) -> u64 {
        self.known.pop().unwrap_or_else(|| {
            let answer = self.tables.answer(&query, &self.clock).expect("a rule asks no endings");
            self.nodes.push(Node { query, answer: answer.into(), fork: NONE, link: NONE });
            answer
        })
    }

    /// The tables, for facts that never change. Anything else needs [`Tape::ask`].
    pub fn constants(&self) -> &T {
        self.tables
    }

    /// Lets cycles pass. There is no other way to, so the causes always sum to the clock.
    pub fn spend(&mut self, charge: Charge, cycles: u16) {
        self.cycles += u32::from(cycles);
        if charge.cause == Cause::Issue {
            self.last_retirement = Some(self.cycles);
        }
        match self.charges[self.first_charge..]
            .iter_mut()
            .find(|&&mut (known, sum)| known == charge && sum <= u16::MAX - cycles)
        {
            Some((_, sum)) => *sum += cycles,
            None => self.charges.push((charge, cycles)),
        }
    }

    /// Cycles in this record so far.
    pub fn cycles(&self) -> u32 {
        self.cycles
    }
}

/// The current state of a rule, its clock, and the records of what it has done.
pub(crate) struct Memo<S, Q> {
    nodes: Vec<Node<Q>>,
    /// The first node of the current state.
    current: u32,
    position: Position,
    clock: u64,
    /// The cycle in which an operation last retired.
    last_retirement: u64,
    states: Vec<S>,
    /// Part of each state's hash, and its first node.
    by_hash: HashTable<(u32, u32)>,
    far_forks: FxHashMap<(u32, u64), u32>,
    /// Those of each record, in the order of the endings.
    charges: Vec<(Charge, u16)>,
    /// Cycles that no node accounts for.
    settled: Ledger,
    trail: Vec<u64>,
    /// When the nodes were last laid out.
    tidied: u64,
}

impl<S: Clone + Eq + Hash, Q: Query> Memo<S, Q> {
    const STATE_BYTES: usize = size_of::<S>() + 20;

    pub fn new(state: S) -> Self {
        let mut memo = Memo {
            nodes: Vec::new(),
            current: 0,
            position: Position::START,
            clock: 0,
            last_retirement: 0,
            states: Vec::new(),
            by_hash: HashTable::new(),
            far_forks: FxHashMap::default(),
            charges: Vec::new(),
            settled: Ledger::default(),
            trail: Vec::new(),
            tidied: 0,
        };
        memo.current = memo.intern(&state);
        memo
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.clock
    }

    pub fn last_retirement(&self) -> u64 {
        self.last_retirement
    }

    /// Lets time pass with the state frozen.
    pub fn idle(&mut self, cycles: u64) {
        self.clock += cycles;
        self.settled.charge(Cause::Idle, Owner::NONE, cycles);
    }

    pub fn state(&self) -> &S {
        &self.states[self.nodes[self.current as usize].link as usize]
    }

    /// Replays the rest of the batch with this key, whose low 16 bits must be zero. If that leaves the records, the
    /// error is what [`Memo::record`] needs to go on from there. Without `TRACED` it must begin at the start
    /// of the batch, and does not follow retirements.
    #[inline(always)]
    pub fn replay<const TRACED: bool>(
        &mut self,
        key: u64,
        tables: &mut impl Tables<Query = Q>,
    ) -> Result<(), (u32, u64)> {
        let nodes = &self.nodes[..];
        let (mut rest, mut answer) =
            (nodes[self.current as usize..].iter(), if TRACED { self.position.key(key) } else { key });
        let mut node = rest.next().expect("the state has a node");
        loop {
            if answer != node.answer.get() {
                let fork = match Self::fork(nodes, node, answer) {
                    Some(fork) => fork,
                    None => Self::far_fork(&self.far_forks, (nodes.len() - rest.len() - 1) as u32, answer)?,
                };
                rest = nodes[fork + 1..].iter();
            }
            node = rest.next().expect("a record has an ending");
            answer = match tables.answer(&node.query, &self.clock) {
                Ok(answer) => answer,
                Err(Ending { next, cycles, position }) => {
                    node.answer.set(node.answer.get() + 1);
                    self.clock += u64::from(cycles);
                    if TRACED && node.fork != NONE {
                        self.last_retirement = self.clock - u64::from(node.fork);
                    }
                    (self.current, self.position) = (next, position);
                    if position == Position::START {
                        return Ok(());
                    }
                    rest = nodes[next as usize..].iter();
                    node = rest.next().expect("the state has a node");
                    position.key(key)
                }
            };
        }
    }

    #[inline(always)]
    fn fork(nodes: &[Node<Q>], parent: &Node<Q>, answer: u64) -> Option<usize> {
        let mut fork = parent.fork as usize;
        for _ in 0..CHAINED_FORKS {
            let node = nodes.get(fork)?;
            if node.answer.get() == answer {
                return Some(fork);
            }
            fork = node.fork as usize;
        }
        None
    }

    #[cold]
    #[inline(never)]
    fn far_fork(far_forks: &FxHashMap<(u32, u64), u32>, parent: u32, answer: u64) -> Result<usize, (u32, u64)> {
        far_forks.get(&(parent, answer)).map(|&fork| fork as usize).ok_or((parent, answer))
    }

    /// Runs the rule over a record whose replay got the new `answer` at the node `at`. True if the batch is done.
    pub fn record<T: Tables<Query = Q>>(
        &mut self,
        (at, answer): (u32, u64),
        tables: &mut T,
        rule: impl FnOnce(&mut S, Position, &mut Tape<T>) -> Position,
    ) -> bool {
        self.retrace(at, answer);
        self.add_fork(at, answer);
        let mut state = self.state().clone();
        let mut tape = Tape {
            tables,
            clock: self.clock,
            known: &mut self.trail,
            nodes: &mut self.nodes,
            first_charge: self.charges.len(),
            charges: &mut self.charges,
            cycles: 0,
            last_retirement: None,
        };
        self.position = rule(&mut state, self.position, &mut tape);
        let (cycles, retirement) = (tape.cycles, tape.last_retirement);
        debug_assert!(self.trail.is_empty(), "the rule is not a function of its state and its answers");

        self.last_retirement = retirement.map_or(self.last_retirement, |cycle| self.clock + u64::from(cycle));
        self.clock += u64::from(cycles);
        // A new state's start comes right behind the ending, so a path that repeats is replayed in order of address.
        let (end, since) = (self.nodes.len(), retirement.map_or(NONE, |cycle| cycles - cycle));
        self.nodes.push(Node { fork: since, ..Self::start(1, self.charges.len() as u32) });
        self.current = self.intern(&state);
        self.nodes[end].query = Q::end(Ending { next: self.current, cycles, position: self.position });
        self.position == Position::START
    }

    fn start(answer: u64, link: u32) -> Node<Q> {
        Node { query: Q::end(Ending { next: NONE, ..Ending::default() }), answer: answer.into(), fork: NONE, link }
    }

    /// Collects the answers that led to the node `at`, and its own, without the key.
    fn retrace(&mut self, mut at: u32, mut answer: u64) {
        self.trail.clear();
        while at != self.current {
            self.trail.push(answer);
            let before = &self.nodes[at as usize - 1];
            answer = before.answer.get();
            at = if at - 1 == self.current || before.link == NONE { at - 1 } else { before.link };
        }
    }

    fn add_fork(&mut self, parent: u32, answer: u64) {
        if parent as usize == self.nodes.len() - 1 {
            // Only the start of a state with no record can be last.
            self.nodes[parent as usize].answer.set(answer);
        } else {
            self.push_fork(parent, answer);
        }
    }

    fn push_fork(&mut self, parent: u32, answer: u64) {
        let new = self.nodes.len() as u32;
        self.nodes.push(Self::start(answer, parent));
        let mut link = parent as usize;
        for _ in 0..CHAINED_FORKS {
            match self.nodes[link].fork {
                NONE => return self.nodes[link].fork = new,
                fork => link = fork as usize,
            }
        }
        self.far_forks.insert((parent, answer), new);
    }

    /// The first node of a state.
    fn intern(&mut self, state: &S) -> u32 {
        let hash = FxBuildHasher.hash_one(state) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_it = |&(known, start): &(u32, u32)| {
            known == hash && self.states[self.nodes[start as usize].link as usize] == *state
        };
        if let Some(&(_, start)) = self.by_hash.find(spread(hash), is_it) {
            return start;
        }
        let start = self.nodes.len() as u32;
        self.nodes.push(Self::start(NO_KEY, self.states.len() as u32));
        self.states.push(state.clone());
        self.by_hash.insert_unique(spread(hash), (hash, start), |&(hash, _)| spread(hash));
        start
    }

    /// Roughly the host memory in use.
    pub fn bytes(&self) -> usize {
        self.nodes.len() * size_of::<Node<Q>>()
            + self.states.len() * Self::STATE_BYTES
            + self.far_forks.len() * 48
            + self.charges.len() * size_of::<(Charge, u16)>()
    }

    /// Drops every record, and goes on from `state`.
    pub fn forget(&mut self, state: &S) {
        self.settled = self.ledger();
        self.nodes.clear();
        self.states.clear();
        self.by_hash.clear();
        self.far_forks.clear();
        self.charges.clear();
        self.current = self.intern(state);
    }

    /// Every cycle so far, by cause and owner.
    pub fn ledger(&self) -> Ledger {
        let (mut ledger, mut start) = (self.settled.clone(), 0);
        for node in self.nodes.iter().filter(|node| node.ending().is_some()) {
            for &(charge, cycles) in &self.charges[start..node.link as usize] {
                ledger.charge(charge.cause, charge.owner, u64::from(cycles) * node.answer.get());
            }
            start = node.link as usize;
        }
        ledger
    }
}
