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
//! It records hot places, and a few cold ones between them. Elsewhere the memo hands the state back, and the rule runs
//! by itself.
//!
//! Queries may change the tables that they ask: each is asked exactly once, whether replayed or not.

mod heat;
mod record;
mod replay;
mod tidy;

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ledger::Charge;
use crate::{Cause, Ledger, Owner};
use heat::Heat;
pub(crate) use record::Tape;

/// Everything that a rule keeps outside its state.
pub(crate) trait Tables {
    type Query: Query;

    /// Answers a query, or hands back an ending. `clock` is the time at which the query's record begins.
    fn answer<'q>(&mut self, query: &'q Self::Query, clock: &u64) -> Result<u64, &'q Ending>;

    /// That of the batch in hand. Its low 16 bits are zero.
    fn key(&self) -> u64;

    /// Moves on to another batch, which starts at `clock`, if there is one.
    fn next_batch(&mut self, _clock: u64) -> bool {
        false
    }
}

/// What a rule keeps from one cycle to the next.
pub(crate) trait State: Clone + Eq + Hash {
    /// Where in the program it is. The memo takes over only at places that are visited often.
    fn place(&self) -> u64;

    /// Clears whatever cannot affect the future, so that states recur.
    fn normalize(&mut self);
}

/// The type of a rule's queries also holds endings, so that replaying a node takes one dispatch.
pub(crate) trait Query: Copy {
    fn end(ending: Ending) -> Self;
    fn ending(&self) -> Option<Ending>;
}

/// How far the rule is through a batch, in its own terms. The top bit is for [`Position::BEYOND`] alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position(pub u16);

impl Position {
    /// At the start of one, which is also at the end of the last.
    pub const START: Position = Position(0);
    /// The rule needs to know nothing more about the batch, so it shares its records with all others.
    pub const BEYOND: Position = Position(u16::MAX);

    #[inline(always)]
    fn key(self, batch: u64) -> u64 {
        // No other is negative.
        batch | self.0 as i16 as u64
    }
}

/// What one call of a rule did.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub position: Position,
    pub cycles: u32,
    /// The cycle in which an operation last retired, counting from 1.
    pub retirement: Option<u32>,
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
const NO_KEY: u64 = u64::MAX - 1;
/// Forks beyond this many of one node are found by hashing.
const CHAINED_FORKS: usize = 3;
/// About what the records of one place take, which tells how many places may be hot at a time.
const BYTES_PER_PLACE: usize = 16 << 10;
const MOST_RESERVED: usize = 32 << 20;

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

/// A vector that need not move as it grows, which would leave a hole in the heap. The host pays only for what is used.
fn reserved<T>(bytes: usize) -> Vec<T> {
    let mut vector = Vec::new();
    // Without the address space, it grows as usual.
    _ = vector.try_reserve_exact(bytes.min(MOST_RESERVED) / size_of::<T>());
    vector
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// The current state of a rule, its clock, and the records of what it has done.
pub(crate) struct Memo<S, Q> {
    nodes: Vec<Node<Q>>,
    /// The first node of the current state; `NONE` while the rule runs by itself.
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
    charges: Vec<(Charge, u32)>,
    /// Cycles that no node accounts for.
    settled: Ledger,
    trail: Vec<u64>,
    /// When the nodes were last laid out.
    tidied: u64,
    /// The most bytes in use before a layout, while that settled or when the program moved on to need far more.
    peak: usize,
    old: tidy::Old<Q>,
    room: usize,
    heat: Heat,
    /// The place at which it last took over, and when.
    entry: (u64, u64),
    /// What replay saved before this time has paid for records.
    spent: u64,
}

impl<S: State, Q: Query> Memo<S, Q> {
    const STATE_BYTES: usize = size_of::<S>() + 20;

    /// It may use `room` bytes, and takes over at places that have had this many `visits`.
    pub fn new(room: usize, visits: u16) -> Self {
        Memo {
            nodes: reserved(room),
            current: NONE,
            position: Position::START,
            clock: 0,
            last_retirement: 0,
            states: reserved(room),
            by_hash: HashTable::new(),
            far_forks: FxHashMap::default(),
            charges: Vec::new(),
            settled: Ledger::default(),
            trail: Vec::new(),
            tidied: 0,
            peak: 0,
            old: tidy::Old::new(reserved(room)),
            heat: Heat::new(room / BYTES_PER_PLACE, visits),
            room,
            entry: (0, 0),
            spent: 0,
        }
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.clock
    }

    pub fn last_retirement(&self) -> u64 {
        self.last_retirement
    }

    /// Lets time pass with the state frozen.
    pub fn spend(&mut self, cause: Cause, owner: Owner, cycles: u64) {
        self.clock += cycles;
        self.settled.charge(cause, owner, cycles);
    }

    /// Moves the clock between two batches, and charges nothing.
    pub fn set_clock(&mut self, clock: u64) {
        // Only its distances from these matter, and only to how much is recorded.
        (self.clock, self.last_retirement, self.tidied, self.entry.1, self.spent) = (clock, clock, clock, clock, clock);
    }

    /// Whether [`Memo::ledger`] takes longer than the rule would for so many instructions.
    pub fn outweighs(&self, instructions: u64) -> bool {
        self.nodes.len() as u64 / 16 > instructions.max(256)
    }

    #[inline(always)]
    pub fn is_replaying(&self) -> bool {
        self.current != NONE
    }

    /// The current state, if the memo has it.
    pub fn state(&self) -> Option<&S> {
        Some(&self.states[self.nodes.get(self.current as usize)?.link as usize])
    }

    #[inline]
    pub fn position(&self) -> Position {
        self.position
    }

    /// Keeps time for what the rule did. Its charges are the caller's to keep.
    #[inline(always)]
    pub fn pass(&mut self, stretch: Stretch) {
        self.last_retirement = stretch.retirement.map_or(self.last_retirement, |cycle| self.clock + u64::from(cycle));
        (self.clock, self.position) = (self.clock + u64::from(stretch.cycles), stretch.position);
    }

    /// Counts a visit to the place of `state`. If that is hot, the memo takes the state over and is replaying.
    #[inline(always)]
    pub fn offer(&mut self, state: &mut S) {
        if self.heat.is_hot(state.place()) {
            self.entry = (state.place(), self.clock);
            if !self.enter(state, self.has_room()) {
                self.heat.cool(self.entry.0);
            }
        }
    }

    #[inline(never)]
    fn enter(&mut self, state: &mut S, may_add: bool) -> bool {
        state.normalize();
        let hash = FxBuildHasher.hash_one(&*state) as u32;
        self.current = self.find(hash, state).unwrap_or_else(|| if may_add { self.add(hash, state) } else { NONE });
        self.is_replaying()
    }

    /// Hands the current state to the caller, and stops replaying.
    pub fn leave(&mut self, state: &mut S) {
        if let Some(current) = self.state() {
            state.clone_from(current);
        }
        self.current = NONE;
    }

    fn start(answer: u64, link: u32) -> Node<Q> {
        Node { query: Q::end(Ending { next: NONE, ..Ending::default() }), answer: answer.into(), fork: NONE, link }
    }

    /// Makes the fork that starts at `new` one of its parent's.
    fn link_fork(&mut self, parent: u32, new: u32) {
        let mut link = parent as usize;
        for _ in 0..CHAINED_FORKS {
            match self.nodes[link].fork {
                NONE => return self.nodes[link].fork = new,
                fork => link = fork as usize,
            }
        }
        self.far_forks.insert((parent, self.nodes[new as usize].answer.get()), new);
    }

    /// The first node of a state.
    fn find(&self, hash: u32, state: &S) -> Option<u32> {
        let is_it = |&(known, start): &(u32, u32)| {
            known == hash && self.states[self.nodes[start as usize].link as usize] == *state
        };
        self.by_hash.find(spread(hash), is_it).map(|&(_, start)| start)
    }

    fn add(&mut self, hash: u32, state: &S) -> u32 {
        let start = self.nodes.len() as u32;
        self.nodes.push(Self::start(NO_KEY, self.states.len() as u32));
        self.states.push(state.clone());
        self.by_hash.insert_unique(spread(hash), (hash, start), |&(hash, _)| spread(hash));
        start
    }

    fn has_room(&self) -> bool {
        self.bytes() < self.room
    }

    /// Roughly the host memory in use.
    fn bytes(&self) -> usize {
        self.nodes.len() * size_of::<Node<Q>>()
            + self.states.len() * Self::STATE_BYTES
            + self.far_forks.len() * 48
            + self.charges.len() * size_of::<(Charge, u32)>()
    }

    /// Drops every record, after [`Memo::leave`].
    pub fn forget(&mut self, state: &mut S) {
        self.leave(state);
        self.heat.clear();
        self.settled = self.ledger();
        self.nodes.clear();
        self.states.clear();
        self.by_hash.clear();
        self.far_forks.clear();
        self.charges.clear();
    }

    /// Every cycle so far, by cause and owner.
    pub fn ledger(&self) -> Ledger {
        let (mut ledger, mut start) = (self.settled.clone(), 0);
        for node in self.nodes.iter().filter(|node| node.ending().is_some()) {
            for &(charge, cycles) in &self.charges[start..node.link as usize] {
                ledger.charge(charge.cause(), charge.owner(), u64::from(cycles) * node.answer.get());
            }
            start = node.link as usize;
        }
        ledger
    }
}
