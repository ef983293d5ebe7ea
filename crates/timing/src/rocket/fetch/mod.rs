//! The fetch unit (`Frontend.scala`, `ICache.scala`): stage 0 picks an address, stage 1 looks it up, and stage 2
//! pre-decodes the word and queues it.

mod lookup;
mod offer;
mod predecode;
mod queue;

pub(super) use predecode::Marks;
pub(super) use queue::Place;

use serde::{Deserialize, Serialize};

use super::memory::{Inputs, Outputs};
use super::op::{Op, Status};
use super::predictor::{self, Guess, Kind, Shift, Slot, Stamp, Update};
use super::query::Query;
use super::run::{Fate, Port, Run};
use crate::ledger::Charge;
use crate::{Cause, Owner, Transfer};
use offer::Offer;
use predecode::Begun;
use queue::FetchQueue;

/// Pre-decode takes a return address without extending its sign, so in the upper half of memory it is always wrong.
const RAS_BITS: u64 = (1 << 39) - 2;

/// A new fetch address from the core, and who pays for the bubbles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Redirect {
    pub pc: u64,
    pub charge: Charge,
}

/// What the memory stage tells the BHT about an instruction.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    /// The address of its last half.
    pub pc: u64,
    pub guess: Guess,
    /// The outcome, if it is a conditional branch.
    pub taken: Option<bool>,
    pub mispredicted: bool,
}

/// What stage 1 does with its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Request {
    /// Nothing: the stage is not valid.
    None,
    /// It uses the TLB, but a refill had the cache.
    Translates,
    Reads,
}

/// A word of one of the [`Lines`](super::lines::Lines).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Word {
    #[serde(skip)]
    line: u32,
    low_address: u8,
}

impl Word {
    #[inline(always)]
    fn new(line: u32, pc: u64) -> Self {
        Word { line, low_address: pc as u8 }
    }

    /// That of the half which a fetch at `pc` takes first.
    fn offset(self, pc: u64) -> u64 {
        u64::from(self.low_address & !3) | pc & 2
    }
}

/// The taken transfer that pre-decode has found.
#[derive(Clone, Copy)]
struct Jump {
    kind: Kind,
    after: u64,
    /// Where it goes, if the BTB had missed it and pre-decode can tell.
    target: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fetch {
    s1_pc: u64,
    s1: Request,
    s2_pc: u64,
    s2: Offer,
    /// The cache's output register. It keeps its last word through a bubble, and pre-decode acts on that.
    word: Word,
    /// What the last word that stage 1 found leaves to the next.
    begun: Begun,
    /// Fetch knows that it is lost, and keeps out of the predictors.
    wrong_path: bool,
    /// `r_btb_update`, and what enters it in this cycle. Its target is whatever address stage 1 holds.
    update: Option<(u64, Update)>,
    next_update: Option<(u64, Update)>,
    now: Stamp,
    /// Why decode would find nothing.
    pub starved: Charge,
    pub queue: FetchQueue,
}

#[inline(always)]
fn next_word(pc: u64) -> u64 {
    (pc | 3).wrapping_add(1)
}

impl Fetch {
    pub fn new(entry: u64) -> Self {
        Fetch {
            s1_pc: entry,
            s1: Request::Reads,
            s2_pc: 0,
            s2: Offer::empty(),
            word: Word::default(),
            begun: Begun::NONE,
            wrong_path: false,
            update: None,
            next_update: None,
            now: Stamp::default(),
            starved: Cause::Fetch.of(Owner::NONE),
            queue: FetchQueue::new(),
        }
    }

    /// The address in stage 2, which is the one that a refill is for.
    #[inline(always)]
    pub fn missed_pc(&self) -> u64 {
        self.s2_pc
    }

    /// Whether stage 2 is valid.
    #[inline(always)]
    pub fn is_fetching(&self) -> bool {
        self.s2.has(Offer::HALVES | Offer::FAILS)
    }

    /// Whether decode will see anything in this cycle.
    #[inline(always)]
    pub fn delivers(&self) -> bool {
        self.s2.has(Offer::HALVES) || self.queue.shows()
    }

    /// The instruction at a place in the queue, once all of it is there.
    #[inline(always)]
    pub fn whole_op(&mut self, run: &mut Run<impl Port>, place: Place) -> Op {
        let op = *self.queue.op(place);
        if op.status.has(Status::VALID) {
            return op;
        }
        let bits = if op.status.has(Status::LONG) { self.queue.joined(place) } else { op.bits };
        self.queue.amend(place, run.decode(bits).op)
    }

    /// Orders a write to the BTB, before fetch has had its cycle.
    #[inline(always)]
    pub fn update_btb(&mut self, pc: u64, update: Update) {
        (self.next_update, self.s2) = (Some((pc, update)), self.s2 | Offer::WRITES);
    }

    /// Does a cycle without a redirect, and says what it has missed.
    #[inline(always)]
    pub fn advance(&mut self, run: &mut Run<impl Port>, memory: Outputs) -> Inputs {
        let offer = self.s2;
        if !offer.is_simple() {
            let retries = offer.has(Offer::FAILS | Offer::REPLAYING) && !offer.has(Offer::WRITES | Offer::MISLED);
            return if retries { self.retry::<false>(run, memory) } else { self.advance_fully(run, memory) };
        }
        self.push(offer);
        let missed = self.pass_on::<false>(run, memory);
        self.speculate(run, offer);
        missed
    }

    #[inline(never)]
    fn advance_fully(&mut self, run: &mut Run<impl Port>, memory: Outputs) -> Inputs {
        let offer = self.s2;
        let jump = self.pre_decode(run, offer);
        if offer.has(Offer::OVERRULES | Offer::ALIASED | Offer::MISLED) && offer.has(Offer::HALVES) {
            self.mark_word(offer);
        }
        self.push(offer);
        let missed = if offer.has(Offer::FAILS | Offer::REPLAYING) {
            self.retry::<true>(run, memory)
        } else if offer.has(Offer::OVERRULES) {
            let missed = self.drop_lookup(run, true, self.request(u32::from(self.s1 != Request::None), memory), memory);
            let target = jump.and_then(|jump| jump.target);
            let next = self.predict::<true>(run, if target.is_some() { Fate::Redirected } else { Fate::Steers }).1;
            (self.s1_pc, self.s2) = (target.unwrap_or(next), Offer::empty());
            missed
        } else {
            self.pass_on::<true>(run, memory)
        };
        self.conclude(run, offer, jump);
        missed
    }

    /// Does a cycle in which the core sends fetch elsewhere.
    #[inline(always)]
    pub fn redirect(&mut self, run: &mut Run<impl Port>, redirect: Redirect, memory: Outputs) -> Inputs {
        let offer = self.s2;
        let jump = self.pre_decode(run, offer);
        let missed = self.drop_lookup(run, !offer.has(Offer::FAILS | Offer::REPLAYING), Self::read(memory), memory);
        self.predict::<true>(run, Fate::Redirected);
        (self.s1_pc, self.s2, self.starved) = (redirect.pc, Offer::empty(), redirect.charge);
        self.conclude(run, offer, jump);
        (self.begun, self.wrong_path) = (Begun::NONE, false);
        self.queue.clear();
        missed
    }

    /// Stage 0, with this many words in the other two.
    #[inline(always)]
    fn request(&self, in_flight: u32, memory: Outputs) -> Request {
        if self.queue.has_room(in_flight) { Self::read(memory) } else { Request::None }
    }

    #[inline(always)]
    fn read(memory: Outputs) -> Request {
        if memory.contains(Outputs::BEAT) { Request::Translates } else { Request::Reads }
    }

    #[inline(always)]
    fn push(&mut self, offer: Offer) {
        if offer.has(Offer::HALVES) {
            self.queue.push(offer.halves());
            self.starved = Cause::Fetch.of(Owner::NONE);
        }
    }

    /// The cycle of a stage 2 that has failed (`s2_replay`).
    #[inline(always)]
    fn retry<const WRITES: bool>(&mut self, run: &mut Run<impl Port>, memory: Outputs) -> Inputs {
        if self.s2.has(Offer::ICACHE | Offer::ITLB) {
            self.starved = if self.s2.has(Offer::ICACHE) { Cause::Icache } else { Cause::Itlb }.of(Owner::NONE);
        }
        let next = self.request(u32::from(self.s1 != Request::None) + u32::from(self.s2.has(Offer::FAILS)), memory);
        self.drop_lookup(run, false, next, memory);
        self.predict::<WRITES>(run, if next == Request::None { Fate::Held } else { Fate::Replayed });
        (self.s1_pc, self.s2) = (self.s2_pc, if next == Request::None { Offer::REPLAYING } else { Offer::empty() });
        Inputs::empty()
    }

    /// The address that the starvation of the coming cycle belongs to, if that cycle gives it a new cause.
    pub fn blames(&self) -> Option<u64> {
        self.s2.has(Offer::HALVES | Offer::ICACHE | Offer::ITLB).then_some(self.s2_pc)
    }

    /// Stage 2's look at a taken transfer.
    #[inline(always)]
    fn pre_decode(&mut self, run: &mut Run<impl Port>, offer: Offer) -> Option<Jump> {
        if !offer.has(Offer::JUMPS) {
            return None;
        }
        let place = self.queue.tail.wrapping_add(offer.start());
        let (op, pc) = (self.whole_op(run, place), self.queue.pc(place));
        let (kind, after) = (op.kind(), op.after(pc));
        let target = match op.transfer() {
            _ if !offer.has(Offer::OVERRULES) => None,
            _ if kind == Kind::Return => {
                Some(run.ask(Query::PeekReturn)).filter(|&top| top != 0).map(|top| top & RAS_BITS)
            }
            Transfer::Indirect => None,
            _ => Some(op.target(pc)),
        };
        // `fetch_bubble_likely`: an entry is worth having only if the queue does not hide the bubble.
        if target.is_some() && offer.has(Offer::UNKNOWN) && self.queue.words() < 2 && !self.wrong_path {
            self.next_update.get_or_insert((after.wrapping_sub(2), Update { kind: Some(kind), slot: Slot::Fresh }));
        }
        Some(Jump { kind, after, target })
    }

    /// Tells the word's instructions what pre-decode has found.
    #[inline(always)]
    fn mark_word(&mut self, offer: Offer) {
        let (tail, next) = (self.queue.tail, self.queue.tail.wrapping_add(1));
        if offer.has(Offer::OVERRULES) {
            self.queue.stage_guess(self.queue.guess(tail).overruled());
        }
        if offer.has(Offer::MISLED) {
            let first = tail.wrapping_sub(offer.has(Offer::CONTINUES).into());
            [first, tail, next].into_iter().for_each(|place| self.queue.mark(place, Status::REPLAY));
        } else if offer.has(Offer::ALIASED) {
            // The instruction begins in the last half or the one before. To mark one too many does no harm.
            let last = tail.wrapping_add(offer.halves() - 1);
            [last.wrapping_sub(1), last].into_iter().for_each(|place| self.queue.mark(place, Status::BENDS));
        }
    }

    /// Stage 2's changes to the predictors, which stage 1 sees a cycle later.
    #[inline(always)]
    fn conclude(&mut self, run: &mut Run<impl Port>, offer: Offer, jump: Option<Jump>) {
        match jump.filter(|_| !self.wrong_path) {
            Some(Jump { kind: Kind::Call, after, .. }) => _ = run.ask(Query::PushReturn { address: after }),
            Some(Jump { kind: Kind::Return, .. }) => _ = run.ask(Query::PopReturn),
            _ => {}
        }
        self.speculate(run, offer);
        if offer.has(Offer::MISLED) {
            run.ask(Query::FlushBtb);
            self.wrong_path = true;
        }
        if offer.has(Offer::OVERRULES) && jump.is_some_and(|jump| jump.target.is_none()) {
            self.wrong_path = true;
        }
        if self.update.is_some() {
            self.s2 |= Offer::WRITES;
        }
    }

    #[inline(always)]
    fn speculate(&mut self, run: &mut Run<impl Port>, offer: Offer) {
        let is = offer.has(Offer::BRANCH) & !self.wrong_path;
        run.port.speculate(is, offer.has(Offer::TAKEN));
        self.now.count_outcome(is);
    }

    /// Whether the BHT is known to hold this outcome for a branch with this guess.
    #[inline(always)]
    pub fn knows(&self, guess: Guess, taken: bool) -> bool {
        guess.is_current(self.now, taken)
    }

    /// Follows fetch's cycle. While the BHT is `clearing` itself after reset, it learns nothing.
    #[inline(always)]
    pub fn learn(&mut self, run: &mut Run<impl Port>, resolution: Resolution, clearing: bool) {
        let Resolution { pc, guess, taken, mispredicted } = resolution;
        let age = guess.age(self.now);
        if let Some(taken) = taken.filter(|&taken| !clearing && !self.knows(guess, taken))
            && run.ask(Query::Train { index: predictor::bht_index(pc), shift: Shift::default(), age, taken }) != 0
        {
            self.now.count_write();
        }
        if mispredicted {
            run.ask(Query::ShiftHistory { shift: Shift::new(age, taken) });
        }
    }

    /// Whether stage 2 is without a word for a reason that may last.
    #[inline(always)]
    pub fn is_stuck(&self) -> bool {
        self.s2.has(Offer::ICACHE | Offer::REPLAYING)
    }

    /// Whether it does nothing until decode takes something. It does look up one address again and again, but only
    /// the first time counts.
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.s2 == Offer::REPLAYING && !self.queue.has_room(0)
    }

    /// Whether it only tries one address every other cycle, for as long as that misses or the cache is being written.
    #[inline(always)]
    pub fn awaits_line(&self, run: &mut Run<impl Port>) -> bool {
        self.s2 == Offer::FAILS | Offer::ICACHE
            && !self.queue.shows()
            && self.s1_pc == next_word(self.s2_pc)
            && run.ask(Query::Unpredicted { pc: self.s2_pc }) != 0
    }

    /// Ends that with a try that reads the cache.
    #[inline(always)]
    pub fn resume(&mut self, starved: Charge) {
        (self.s1_pc, self.s1, self.s2, self.starved) = (self.s2_pc, Request::Reads, Offer::empty(), starved);
    }

    /// Gives the word that it keeps the number that its line has in a new table.
    pub fn fetched_line(&mut self) -> &mut u32 {
        &mut self.word.line
    }

    #[inline(always)]
    pub fn place(&self) -> u64 {
        (self.s1_pc / 64).rotate_left(32)
            ^ if self.queue.oldest == self.queue.tail { 0 } else { self.queue.pc(self.queue.oldest) }
    }

    /// Clears what cannot matter, and starts the counts again from zero.
    pub fn normalize(&mut self) {
        // Pre-decode may look at a half that does not enter the queue.
        let staged = if self.s2.has(Offer::HALVES) { Offer::plain(self.s2_pc).halves() } else { 0 };
        self.queue.normalize(staged, std::mem::take(&mut self.now));
        if !self.is_fetching() && !self.s2.has(Offer::REPLAYING) {
            self.s2_pc = 0;
        }
        if self.s1 == Request::Reads {
            self.word = Word::default();
        }
    }
}
