//! Simulated cycles for each operation of the mechanisms. Where Criterion prints "time", read cycles.

// Criterion's macros declare public functions.
#![allow(missing_docs)]

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::Duration;

use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use tollgate::{Limits, Reason};

use common::asm::*;
use common::{RAM, elf, machine, set_registers};

/// Cycles of the modelled core. Only `iter_custom` can supply them.
struct Cycles;

impl Measurement for Cycles {
    type Intermediate = ();
    type Value = u64;

    fn start(&self) {}

    fn end(&self, (): ()) -> u64 {
        unreachable!("the host has no clock for simulated cycles; use iter_custom")
    }

    fn add(&self, one: &u64, other: &u64) -> u64 {
        one + other
    }

    fn zero(&self) -> u64 {
        0
    }

    fn to_f64(&self, cycles: &u64) -> f64 {
        *cycles as f64
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Cycles {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "cycles"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        "cycles"
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "cycles"
    }
}

/// Runs `body` in a loop whose passes s0 counts. Gives the cycles, less one for each instruction but the first.
///
/// The core starts cold, which adds about a hundred cycles to a sample of any length. That is the samples' only
/// spread, and Criterion cannot plot samples that have none.
fn cost(settings: &str, body: &[u32], passes: u64) -> u64 {
    let mut code = [body, &[addi(S0, S0, 1)]].concat();
    code.push(jal(ZERO, -4 * code.len() as i32));
    let mut machine = machine(&elf(&code), settings);
    set_registers(&mut machine, &[("s1", RAM + 0x1000)]);
    let instructions = passes * code.len() as u64;
    assert_eq!(machine.run_until(&Limits::default().instructions(instructions)).reason, Reason::InstructionLimit);
    machine.cycles() - (instructions - passes)
}

fn operations(criterion: &mut Criterion<Cycles>) {
    let (hit, miss) = (cre(A0, ZERO, ZERO, WHOLE), cre(A0, ZERO, S0, WHOLE));
    let (wrpkr, rdpkr) = (sealpk(WRPKR, ZERO, ZERO, ZERO), sealpk(RDPKR, A0, ZERO, ZERO));
    let (user, rocc) = (add(A1, A0, ZERO), "regvault.attach=rocc");
    let cases: [(&str, &str, &[u32]); 8] = [
        ("pipeline, CLB hit then use", "", &[hit, user]),
        ("pipeline, CLB miss then use", "", &[miss, user]),
        ("rocc, CLB hit then use", rocc, &[hit, user]),
        ("rocc, CLB miss then use", rocc, &[miss, user]),
        ("key write", "", &[csrw(KEY_A, ZERO)]),
        ("WRPKR", "", &[wrpkr]),
        ("WRPKR then load", "", &[wrpkr, ld(A0, S1)]),
        ("RDPKR then use", "", &[rdpkr, user]),
    ];
    let mut group = criterion.benchmark_group("simulated cycles");
    group.sampling_mode(SamplingMode::Linear);
    for (name, settings, body) in cases {
        group.bench_function(name, |bench| bench.iter_custom(|passes| cost(settings, body, passes)));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .with_measurement(Cycles)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = operations
}
criterion_main!(benches);
