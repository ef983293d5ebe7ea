//! The rule's progress through one batch. Nothing here outlives the batch.

use super::predictor::Prediction;
use super::tables::{Query, World};
use crate::ledger::Charge;
use crate::memo::Tape;
use crate::{End, Owner, Shape};

pub(super) struct Run<'r, 't, 'w> {
    tape: &'r mut Tape<'t, World<'w>>,
    /// The index of the oldest operation that has not retired.
    pub op: u8,
    /// That operation has had its TLB miss.
    pub walked: bool,
    /// It has had its lookaside miss.
    pub missed: bool,
    trapped: bool,
    /// The latest lookups of the BTB that still hold, so that a stalled fetch does not ask again every cycle.
    pub predictions: [Option<(u64, bool, Prediction)>; 2],
    /// The address whose BTB entry was used last.
    pub touched: Option<u64>,
}

impl<'r, 't, 'w> Run<'r, 't, 'w> {
    pub fn new(tape: &'r mut Tape<'t, World<'w>>) -> Self {
        Run { tape, op: 0, walked: false, missed: false, trapped: false, predictions: [None; 2], touched: None }
    }

    pub fn ask(&mut self, query: Query) -> u64 {
        self.tape.ask(query)
    }

    /// Makes a query that changes what the predictors would answer.
    pub fn change_predictor(&mut self, query: Query) {
        self.predictions = [None; 2];
        self.ask(query);
    }

    pub fn spend(&mut self, charge: Charge) {
        self.tape.spend(charge);
    }

    pub fn cycles(&self) -> u32 {
        self.tape.cycles()
    }

    pub fn memory_latency(&self) -> u16 {
        self.tape.constants().arrays.parameters.memory_latency
    }

    /// A word of the line whose contents have this number.
    pub fn word(&self, contents: u32, pc: u64) -> u32 {
        self.tape.constants().arrays.lines.word(contents, pc)
    }

    pub fn shape(&self, bits: u32) -> Shape {
        let world = self.tape.constants();
        world.arrays.shapes.get(bits, world.code)
    }

    /// The shape of the instruction at `pc`, with the owner that it has there.
    pub fn shape_at(&self, pc: u64, bits: u32) -> Shape {
        let shape = self.shape(bits);
        Shape { owner: self.range_owner(pc).unwrap_or(shape.owner), ..shape }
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
        let batch = self.tape.constants().batch;
        Some(batch.end).filter(|end| matches!(end, End::Trap | End::AccessTrap) && self.op == batch.retired)
    }

    /// Whether the current operation is a branch that was taken.
    pub fn taken(&self) -> bool {
        let batch = self.tape.constants().batch;
        batch.end == End::Taken && self.op + 1 == batch.retired
    }

    pub fn retire(&mut self) {
        self.op += 1;
        (self.walked, self.missed) = (false, false);
    }

    pub fn take_trap(&mut self) {
        self.trapped = true;
    }

    /// Whether the batch has no operation left.
    pub fn is_exhausted(&self) -> bool {
        self.op == self.tape.constants().batch.retired && (self.trapped || self.trap().is_none())
    }
}
