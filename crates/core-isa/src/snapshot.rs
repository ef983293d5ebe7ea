//! Going back to an earlier state: in memory, or from a checkpoint.

use saved::Exchange;
use timing::a55::Translations;

use crate::filter::Context;
use crate::mechanism::Attached;
use crate::{Blocks, Cpu, Isa, Pages};

/// A processor and its memory, between two instructions.
pub struct CpuState<I: Isa> {
    registers: [u64; 256],
    counts: [u64; 5],
    contexts: [Context; 2],
    isa: I,
    translations: Translations,
    asleep: bool,
    reservation: Option<u64>,
    mechanisms: Vec<Attached<I>>,
    pages: Pages,
}

impl<I: Isa> Cpu<I> {
    /// The contents of RAM. This copies only the pages that have been written since the last time.
    pub fn capture_memory(&mut self) -> Pages {
        self.stores.clear();
        self.guarded_stores.clear();
        self.ram.capture()
    }

    /// Puts those back, at the same cost.
    pub fn restore_memory(&mut self, pages: &Pages, blocks: &mut Blocks<I>) {
        self.clear_filters();
        for page in self.ram.restore(pages) {
            blocks.discard_page(self, page);
        }
    }

    /// All of its state.
    pub fn snapshot(&mut self) -> CpuState<I> {
        CpuState {
            registers: self.registers,
            counts: [self.pc, self.retired, self.clock, self.slept, self.trap_returns],
            contexts: [self.data_context, self.fetch_context],
            isa: self.isa.clone(),
            translations: self.outcomes.translations.clone(),
            asleep: self.asleep,
            reservation: self.reservation,
            mechanisms: self.mechanisms.clone(),
            pages: self.capture_memory(),
        }
    }

    /// Goes back to that.
    pub fn restore(&mut self, state: &CpuState<I>, blocks: &mut Blocks<I>) {
        (self.registers, self.asleep, self.reservation) = (state.registers, state.asleep, state.reservation);
        [self.pc, self.retired, self.clock, self.slept, self.trap_returns] = state.counts;
        [self.data_context, self.fetch_context] = state.contexts;
        self.isa.clone_from(&state.isa);
        self.outcomes.translations.clone_from(&state.translations);
        self.mechanisms.clone_from(&state.mechanisms);
        self.restore_memory(&state.pages, blocks);
    }

    /// Lists its architectural state, but for memory and the mechanisms.
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("pc", &mut self.pc);
        x.field("instructions", &mut self.retired);
        x.field("cycles_awake", &mut self.clock);
        x.field("cycles_asleep", &mut self.slept);
        x.field("is_asleep", &mut self.asleep);
        x.field("reservation", &mut self.reservation);
        I::exchange(self, x);
        if x.is_loading() {
            self.clear_filters();
        }
    }
}
