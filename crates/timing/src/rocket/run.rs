//! The rule's progress through one batch. Nothing here outlives the batch.

use super::predictor::{Interest, Prediction};
use super::query::Query;
use super::uop::Uop;
use super::world::World;
use crate::Resources;
use crate::ledger::Charge;
use crate::memo::{Position, Tape};
use crate::{End, Owner};

/// A fetch that has missed tries again after this many cycles, so a waiting core's state repeats as often.
pub(super) const PERIOD: u16 = 2;

pub(super) struct Run<'r, 't, 'w> {
    tape: &'r mut Tape<'t, World<'w>>,
    /// The index of the oldest operation that has not retired.
    pub op: u8,
    /// The one at which this record began.
    first: u8,
    /// That operation has reached the memory stage, which is when it takes effect.
    pub started: bool,
    /// It has had its TLB miss.
    pub walked: bool,
    /// It has had its lookaside miss.
    pub missed: bool,
    /// It is a branch that was taken, so it is the last.
    pub taken: bool,
    /// The batch has ended early.
    ended: bool,
    /// The latest lookups of the BTB that still hold, so that a stalled fetch does not ask again every cycle.
    pub predictions: [Option<(u64, Interest, Prediction, u64)>; 2],
    /// The address whose BTB entry was used last.
    pub touched: Option<u64>,
    /// A long wait begins or ends in this cycle.
    pub turning_point: bool,
    queries: u32,
    /// The charges of the last cycles.
    latest: [Option<Charge>; PERIOD as usize],
}

impl<'r, 't, 'w> Run<'r, 't, 'w> {
    pub fn new(tape: &'r mut Tape<'t, World<'w>>, position: Position) -> Self {
        let ended = position == Position::BEYOND;
        let [op, flags] = if ended { [0; 2] } else { position.0.to_le_bytes() };
        let [walked, missed, started] = [1, 2, 4].map(|flag| flags & flag != 0);
        Run {
            tape,
            op,
            first: op,
            started,
            walked,
            missed,
            taken: false,
            ended,
            predictions: [None; 2],
            touched: None,
            turning_point: false,
            queries: 0,
            latest: [None; _],
        }
    }

    /// What [`Run::new`] needs to go on from here.
    pub fn position(&self) -> Position {
        let flags = u8::from(self.walked) | u8::from(self.missed) << 1 | u8::from(self.started) << 2 | 8;
        if self.is_exhausted() { Position::BEYOND } else { Position(u16::from_le_bytes([self.op, flags])) }
    }

    pub fn ask(&mut self, query: Query) -> u64 {
        self.queries += 1;
        self.tape.ask(query)
    }

    pub fn queries(&self) -> u32 {
        self.queries
    }

    /// Makes a query that changes what the predictors would answer.
    pub fn change_predictor(&mut self, query: Query) -> u64 {
        self.predictions = [None; 2];
        self.ask(query)
    }

    pub fn spend(&mut self, charge: Charge) {
        self.latest = [self.latest[1], Some(charge)];
        self.tape.spend(charge, 1);
    }

    /// Spends the last period again, several times.
    pub fn repeat(&mut self, periods: u16) {
        for charge in self.latest.into_iter().flatten() {
            self.tape.spend(charge, periods);
        }
    }

    pub fn cycles(&self) -> u32 {
        self.tape.cycles()
    }

    pub fn memory_latency(&self) -> u16 {
        self.tape.constants().arrays.parameters.memory_latency
    }

    /// A word of the line whose contents have this number.
    pub fn word(&self, contents: u32, pc: u64) -> u32 {
        self.tape.constants().arrays.fetch.lines.word(contents, pc)
    }

    pub fn uop(&self, bits: u32) -> Uop {
        let world = self.tape.constants();
        world.arrays.uops.get(bits, world.code).0
    }

    /// The instruction at `pc`, with the owner that it has there, and its hazards.
    pub fn uop_at(&self, pc: u64, bits: u32) -> (Uop, Resources) {
        let world = self.tape.constants();
        let (uop, hazards) = world.arrays.uops.get(bits, world.code);
        (Uop { owner: self.range_owner(pc).unwrap_or(uop.owner), ..uop }, hazards)
    }

    pub fn range_owner(&self, pc: u64) -> Option<Owner> {
        self.tape.constants().code.range_owner(pc)
    }

    /// The bits of the current operation, unless it could not be fetched or an interrupt takes its place.
    pub fn bits(&self) -> Option<u32> {
        let batch = self.tape.constants().batch;
        batch.bits.get(usize::from(self.op)).copied()
    }

    /// How the current operation traps, if it does.
    pub fn trap(&self) -> Option<End> {
        let (operations, end) = self.tape.constants().batch.plan();
        Some(end).filter(|&end| end != End::Next && self.op == operations)
    }

    /// The first operation that has not taken effect.
    pub fn unstarted(&self) -> u8 {
        if self.is_exhausted() { u8::MAX } else { self.op + u8::from(self.started) }
    }

    pub fn retire(&mut self) {
        self.op += 1;
        (self.started, self.walked, self.missed, self.ended) = (false, false, false, self.taken);
    }

    pub fn take_trap(&mut self) {
        self.ended = true;
    }

    /// Whether the batch has no operation left.
    pub fn is_exhausted(&self) -> bool {
        self.ended || self.tape.constants().batch.plan() == (self.op, End::Next)
    }

    /// Whether the record has had a stall, which means that some answer could have been otherwise.
    pub fn has_stalled(&self) -> bool {
        self.tape.cycles() >= u32::from(self.op - self.first) + 3
    }
}
