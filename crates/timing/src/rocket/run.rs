//! The rule's progress through one batch, and its way to the arrays. Nothing here outlives the batch.

use super::lines::Line;
use super::predictor::Prediction;
use super::query::{Query, Reading};
use super::uop::Decoded;
use super::world::Arrays;
use crate::ledger::Charge;
use crate::memo::{Position, Stretch};
use crate::{Batch, Code, End, Owner};

/// What becomes of a lookup in fetch's stage 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Fate {
    /// It goes on to stage 2 with a word that holds a branch.
    Branch,
    /// Or with any other.
    Word,
    /// It picks the next address.
    Steers,
    /// It is dropped, and will come again.
    Replayed,
    /// The same, but not before the queue has room.
    Held,
    Redirected,
}

/// How the rule reaches the arrays: directly, or through a recorder that leaves out what it knows already.
pub(super) trait Port {
    /// Whether the memo is recording, so that it pays to ask little and to rest often.
    const RECORDS: bool;

    /// For facts that never change. Anything else needs a query.
    fn constants(&mut self) -> (&mut Arrays, &dyn Code);

    fn ask(&mut self, query: Query) -> u64;

    fn charge(&mut self, charge: Charge, cycles: u64);

    /// Looks up a plain load or store that has not missed the TLB before, as [`Query::Access`] does.
    fn access(&mut self, op: u8, writes: bool, bytes: u8, stores: u8) -> u64;

    /// Enters a branch's outcome into the history, if there `is` one.
    fn speculate(&mut self, is: bool, taken: bool);

    /// Looks up the instruction TLB and cache, and gives the line's number too. The TLB counts it as a use only with `touch`.
    fn fetch(&mut self, pc: u64, touch: bool) -> (Reading, u32);

    /// Uses the instruction TLB alone.
    fn misses_itlb(&mut self, pc: u64) -> bool;

    /// False if no entry of the BTB can match an address that has just been fetched.
    fn may_predict(&mut self, pc: u64) -> bool;

    /// Looks up the predictors, and gives the target too. It may leave out what its `fate` has no use for.
    fn predict(&mut self, pc: u64, fate: Fate, touch: bool) -> (Prediction, u64);
}

pub(super) struct Run<'w, P> {
    pub port: P,
    /// The encodings of the batch's operations, and of those that retire.
    bits: &'w [u32],
    retiring: &'w [u32],
    /// What happens in place of the first that does not.
    end: End,
    /// The index of the oldest operation that has not retired.
    op: usize,
    /// The one at which this run began.
    first: usize,
    /// Bits for an operation's progress, and its index.
    progress: (u8, usize),
    /// A long wait begins or ends in this cycle.
    pub turning_point: bool,
    /// When it began and the cycle that it is in, by the state's own count.
    start: u64,
    now: u64,
    /// When an operation last retired; 0 if none has.
    retirement: u64,
}

/// The steps that an operation takes only once, however often it is replayed.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// It has had its TLB miss.
    Walked = 1,
    /// It has had its lookaside miss.
    Missed = 2,
    /// It has reached the memory stage, which is when it takes effect.
    Started = 4,
}

/// Progress also counts how often the memory system has refused an operation, or the instruction behind it.
const REFUSAL: u8 = 16;
const REFUSALS: u8 = 7 * REFUSAL;

impl<'w, P: Port> Run<'w, P> {
    #[inline(always)]
    pub fn new(port: P, batch: &Batch<'w>, position: Position, now: u64) -> Self {
        // A record learns from its queries which branch is taken.
        let plan = if P::RECORDS || batch.end != End::Taken { batch.plan() } else { (batch.retired, End::Next) };
        let ([op, progress], (limit, end)) =
            if position == Position::BEYOND { ([0; 2], (0, End::Next)) } else { (position.0.to_le_bytes(), plan) };
        let (op, retiring) = (op.into(), &batch.bits[..limit.into()]);
        let (progress, turning_point) = ((progress, op), false);
        Run {
            port,
            bits: batch.bits,
            retiring,
            end,
            op,
            first: op,
            progress,
            turning_point,
            start: now,
            now,
            retirement: 0,
        }
    }

    /// What [`Run::new`] needs to go on from here.
    pub fn position(&self) -> Position {
        // Bit 3 keeps it apart from the start.
        if self.is_exhausted() {
            Position::BEYOND
        } else {
            Position(u16::from_le_bytes([self.op(), self.progress() | 8]))
        }
    }

    #[inline(always)]
    pub fn finish(&self, position: Position) -> Stretch {
        let retirement = (self.retirement > 0).then(|| (self.retirement - self.start) as u32);
        Stretch { position, cycles: self.cycles(), retirement }
    }

    #[inline(always)]
    pub fn ask(&mut self, query: Query) -> u64 {
        self.port.ask(query)
    }

    /// Lets cycles pass, each of which must be charged once.
    #[inline(always)]
    pub fn pass(&mut self, cycles: u64) {
        self.now += cycles;
    }

    #[inline(always)]
    pub fn charge(&mut self, charge: Charge, cycles: u64) {
        self.port.charge(charge, cycles);
    }

    /// Both, for one cycle.
    #[inline(always)]
    pub fn spend(&mut self, charge: Charge) {
        self.pass(1);
        self.charge(charge, 1);
    }

    #[inline(always)]
    pub fn op(&self) -> u8 {
        self.op as u8
    }

    #[inline(always)]
    pub fn now(&self) -> u64 {
        self.now
    }

    #[inline(always)]
    pub fn cycles(&self) -> u32 {
        (self.now - self.start) as u32
    }

    /// For facts that never change. Anything else needs a query.
    #[inline(always)]
    pub fn arrays(&mut self) -> &mut Arrays {
        self.port.constants().0
    }

    #[inline(always)]
    pub fn decode(&mut self, bits: u32) -> &Decoded {
        let (arrays, code) = self.port.constants();
        arrays.uops.find(bits, code)
    }

    #[inline(always)]
    pub fn line(&mut self, number: u32) -> &Line {
        self.arrays().fetch.lines.get(number)
    }

    pub fn range_owner(&mut self, pc: u64) -> Option<Owner> {
        self.port.constants().1.range_owner(pc)
    }

    /// The bits of the current operation, unless it could not be fetched or an interrupt takes its place.
    #[inline(always)]
    pub fn bits(&self) -> Option<u32> {
        self.bits.get(self.op).copied()
    }

    /// Whether the current operation retires, and has these bits.
    #[inline(always)]
    pub fn retires(&self, bits: u32) -> bool {
        self.retiring.get(self.op) == Some(&bits)
    }

    /// Whether the current operation is one that retires.
    #[inline(always)]
    pub fn is_within(&self) -> bool {
        self.op < self.retiring.len()
    }

    /// How it traps, if it does.
    #[inline(always)]
    pub fn trap(&self) -> Option<End> {
        Some(self.end).filter(|&end| !self.is_within() && end != End::Next)
    }

    /// Whether the batch has no operation left.
    #[inline(always)]
    pub fn is_exhausted(&self) -> bool {
        !self.is_within() && self.end == End::Next
    }

    #[inline(always)]
    fn progress(&self) -> u8 {
        if self.progress.1 == self.op { self.progress.0 } else { 0 }
    }

    #[inline(always)]
    pub fn has(&self, step: Step) -> bool {
        self.progress.0 & step as u8 != 0 && self.progress.1 == self.op
    }

    #[inline(always)]
    pub fn mark(&mut self, step: Step) {
        self.progress = (self.progress() | step as u8, self.op);
    }

    /// The first operation that has not taken effect.
    pub fn unstarted(&self) -> u8 {
        if self.is_exhausted() { u8::MAX } else { self.op() + u8::from(self.has(Step::Started)) }
    }

    /// Whether the current operation, a branch, was taken. It is then the last.
    #[inline(always)]
    pub fn is_taken(&mut self) -> bool {
        let taken = self.ask(Query::Taken { op: self.op() }) != 0;
        if P::RECORDS && taken {
            self.retiring = &self.retiring[..=self.op];
        }
        taken
    }

    /// Call before the cycle is spent.
    #[inline(always)]
    pub fn retire(&mut self) {
        (self.op, self.retirement) = (self.op + 1, self.now + 1);
    }

    /// The same, if an operation `does`. The host cannot predict that, so there is no branch.
    #[inline(always)]
    pub fn retire_if(&mut self, does: bool) {
        self.op += usize::from(does);
        self.retirement = std::hint::select_unpredictable(does, self.now + 1, self.retirement);
    }

    /// Counts a refusal by the memory system. True if that is a livelock. The first few need no query.
    #[inline(always)]
    pub fn refuse(&mut self) -> bool {
        if self.progress() & REFUSALS == REFUSALS || self.is_exhausted() {
            return self.ask(Query::Refuse) != 0;
        }
        self.progress = (self.progress() + REFUSAL, self.op);
        false
    }

    pub fn take_trap(&mut self) {
        self.end = End::Next;
    }

    /// Whether the run has had a stall, which means that some answer could have been otherwise.
    pub fn has_stalled(&self) -> bool {
        self.cycles() >= (self.op - self.first) as u32 + 3
    }
}
