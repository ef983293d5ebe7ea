//! The core's state between two batches, without the tables that only speed it up.

use saved::{Bytes, Exchange};

use super::Rocket;
use super::data_arrays::DataArrays;
use super::fetch_arrays::FetchArrays;
use super::lines::Lines;
use super::memory::MemorySystem;
use super::pipeline::Pipeline;
use super::predictor::Predictor;
use crate::Code;

/// The parts that a checkpoint keeps apart, each with the beginnings of the keys that it must have been built with.
/// The last is what is in flight, which fits only the very same core.
pub const PARTS: &[(&str, &[&str])] = &[
    ("icache", &["icache."]),
    ("dcache", &["dcache."]),
    ("itlb", &["itlb."]),
    ("predictors", &["btb.", "ras."]),
    ("pipeline", &[""]),
];

/// A copy in memory.
pub struct Snapshot {
    clock: u64,
    pipeline: Pipeline,
    memory: MemorySystem,
    /// The lines that the pipeline and the instruction cache have the numbers of.
    lines: Lines,
    fetch: FetchArrays,
    predictor: Predictor,
    data: DataArrays,
    mul_div_left: u64,
    data_used_bus_last: bool,
}

impl Rocket {
    /// Copies its state.
    pub fn snapshot(&mut self) -> Snapshot {
        self.settle();
        let (arrays, mut pipeline, mut lines) = (&mut self.arrays, self.state.pipeline.clone(), Lines::new());
        let own = std::mem::take(&mut arrays.fetch.lines);
        let mut fetch = arrays.fetch.clone();
        fetch.renumber(&mut lines, &own);
        pipeline.renumber(&mut lines, &own);
        arrays.fetch.lines = own;
        Snapshot {
            clock: self.memo.clock(),
            memory: pipeline.memory_system(&arrays.memory).clone(),
            pipeline,
            lines,
            fetch,
            predictor: arrays.predictor.clone(),
            data: arrays.data.clone(),
            mul_div_left: arrays.mul_div_left,
            data_used_bus_last: arrays.data_used_bus_last,
        }
    }

    /// Goes back to that. The ledger and the events are left as they are.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.settle();
        self.set_clock(snapshot.clock);
        let (arrays, pipeline) = (&mut self.arrays, &mut self.state.pipeline);
        let mut lines = std::mem::take(&mut arrays.fetch.lines);
        arrays.fetch.clone_from(&snapshot.fetch);
        pipeline.clone_from(&snapshot.pipeline);
        arrays.fetch.renumber(&mut lines, &snapshot.lines);
        pipeline.renumber(&mut lines, &snapshot.lines);
        arrays.fetch.lines = lines;
        pipeline.set_memory_system(&mut arrays.memory, snapshot.memory.clone());
        pipeline.activate(arrays.forced);
        arrays.predictor.clone_from(&snapshot.predictor);
        arrays.data.clone_from(&snapshot.data);
        (arrays.mul_div_left, arrays.data_used_bus_last) = (snapshot.mul_div_left, snapshot.data_used_bus_last);
        arrays.is_livelocked = false;
    }

    /// Moves the clock, and charges nothing.
    pub fn set_clock(&mut self, clock: u64) {
        self.memo.set_clock(clock);
    }

    /// Lists one of the [`PARTS`].
    pub fn exchange(&mut self, part: &str, x: &mut Exchange, code: &dyn Code) {
        self.settle();
        let (arrays, pipeline) = (&mut self.arrays, &mut self.state.pipeline);
        match part {
            "icache" => arrays.fetch.exchange_cache(x, &mut arrays.uops, code),
            "dcache" => arrays.data.exchange_caches(x),
            "itlb" => arrays.fetch.exchange_tlb(x),
            "predictors" => arrays.predictor.exchange(x),
            _ => {
                let line =
                    x.swap("fetched_line", || Bytes(arrays.fetch.lines.get(*pipeline.fetched_line()).bytes.into()));
                let system = x.swap("memory_system", || pipeline.memory_system(&arrays.memory).clone());
                x.field("latches", pipeline);
                if let Some((bytes, system)) = line.and_then(|line| line.0.try_into().ok()).zip(system) {
                    *pipeline.fetched_line() = arrays.fetch.lines.number(0, &bytes, &mut arrays.uops, code).0;
                    pipeline.set_memory_system(&mut arrays.memory, system);
                    pipeline.activate(arrays.forced);
                }
                arrays.fetch.exchange_misses(x);
                arrays.data.exchange_requests(x);
                x.field("mul_div_cycles_left", &mut arrays.mul_div_left);
                x.field("data_used_bus_last", &mut arrays.data_used_bus_last);
            }
        }
    }
}
