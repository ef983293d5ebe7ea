//! The core's state between two batches, without the tables that only speed it up.

use saved::Exchange;

use super::CortexA55;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::predictor::Predictor;
use crate::Outcomes;
use crate::ledger::Charge;

/// The parts that a checkpoint keeps apart, each with the beginnings of the keys that it must have been built with.
/// The last is what is in flight, which fits only the very same core.
pub const PARTS: &[(&str, &[&str])] = &[
    ("icache", &["icache."]),
    ("dcache", &["dcache.size", "dcache.ways"]),
    ("l2_and_l3", &["l2.size", "l2.ways", "l3.size", "l3.ways"]),
    ("predictors", &["branch.counters", "branch.history", "branch.indirect_entries", "btb.entries", "ras."]),
    ("pipeline", &[""]),
];

/// A copy in memory.
pub struct Snapshot {
    clock: u64,
    pipeline: Pipeline,
    memory: Memory,
    predictor: Predictor,
    loads: (u64, Charge),
    fetch_misses: u64,
}

impl CortexA55 {
    /// Copies its state.
    pub fn snapshot(&mut self) -> Snapshot {
        self.memo.leave(&mut self.state);
        let arrays = &self.backing.arrays;
        Snapshot {
            clock: self.clock(),
            pipeline: self.state.clone(),
            memory: arrays.memory.clone(),
            predictor: arrays.predictor.clone(),
            loads: arrays.loads,
            fetch_misses: arrays.fetch_misses,
        }
    }

    /// Goes back to that. The ledger is left as it is.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.memo.leave(&mut self.state);
        self.set_clock(snapshot.clock);
        let arrays = &mut self.backing.arrays;
        self.state.clone_from(&snapshot.pipeline);
        arrays.memory.clone_from(&snapshot.memory);
        arrays.predictor.clone_from(&snapshot.predictor);
        (arrays.loads, arrays.fetch_misses) = (snapshot.loads, snapshot.fetch_misses);
    }

    /// Moves the clock, and charges nothing.
    pub fn set_clock(&mut self, clock: u64) {
        self.memo.set_clock(clock);
        self.backing.arrays.frozen = 0;
    }

    /// Takes over from a functional run, whose misses it must not pay for.
    pub fn catch_up(&mut self, outcomes: &Outcomes) {
        self.backing.arrays.fetch_misses = outcomes.translations.fetch_misses;
    }

    /// Lists one of the [`PARTS`].
    pub fn exchange(&mut self, part: &str, x: &mut Exchange, outcomes: &mut Outcomes) {
        self.memo.leave(&mut self.state);
        let arrays = &mut self.backing.arrays;
        match part {
            "icache" | "dcache" => arrays.memory.exchange_cache(part == "dcache", x),
            "l2_and_l3" => arrays.memory.outer.exchange_caches(x),
            "predictors" => arrays.predictor.exchange(x),
            _ => {
                self.state.exchange(x);
                arrays.memory.exchange_queues(x);
                outcomes.translations.exchange(x);
                x.field("last_missed_load", &mut arrays.loads);
                x.field("paid_itlb_misses", &mut arrays.fetch_misses);
            }
        }
    }
}
