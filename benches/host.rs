//! The host's time: for the parts of the mechanisms, for translation, for whole programs and for snapshots.

// Criterion's macros declare public functions.
#![allow(missing_docs)]

#[path = "../tests/common/mod.rs"]
mod common;

use std::hint::black_box;
use std::time::Duration;

use clb::{Clb, Direction, Policy};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use mmu::{PAGE_SIZE, Pte, Tlb, Walk, sv39};
use qarma::{Key, Qarma64, Rounds, Sbox};
use tollgate::{Exit, Limits};

use common::{RAM, counts, machine, read};

fn qarma(criterion: &mut Criterion) {
    let key = Key { w0: 0x84be_85ce_9804_e94b, k0: 0xec28_02d4_e0a4_88e9 };
    let cipher = Qarma64::new(key, Sbox::Sigma2, Rounds::R7);
    let mut group = criterion.benchmark_group("qarma");
    group.bench_function("encrypt", |bench| bench.iter(|| cipher.encrypt(black_box(1), black_box(2))));
    group.bench_function("decrypt", |bench| bench.iter(|| cipher.decrypt(black_box(1), black_box(2))));
    group.bench_function("key schedule", |bench| bench.iter(|| Qarma64::new(black_box(key), Sbox::Sigma2, Rounds::R7)));
}

/// The buffer alone: the cipher is left out of a miss.
fn clb(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("clb");
    for entries in [8, 1024] {
        // Under LRU, a cycle of tweaks that is one too long always misses.
        for (name, tweaks) in [("hit", entries), ("miss", entries + 1)] {
            let mut clb = Clb::new(entries, Policy::Lru).unwrap();
            let mut tweaks = (0..tweaks as u64).cycle();
            group.bench_function(format!("{name}, {entries} entries"), |bench| {
                bench.iter(|| clb.access(Direction::Encrypt, 0, tweaks.next().unwrap(), 1, || 2))
            });
        }
    }
}

fn translation(criterion: &mut Criterion) {
    // Three tables at physical 0, which map the first 512 pages.
    let mut memory = vec![0; 1024];
    (memory[0], memory[512]) = (Pte::new(PAGE_SIZE, Pte::V).0, Pte::new(2 * PAGE_SIZE, Pte::V).0);
    memory.extend((0..512).map(|page| Pte::new(RAM + page * PAGE_SIZE, Pte::V | Pte::R | Pte::A).0));
    let walk = |address| -> Walk { sv39::walk(0, address, |at| memory.get(at as usize / 8).copied()) };

    let mut group = criterion.benchmark_group("sv39");
    group.bench_function("walk", |bench| bench.iter(|| walk(black_box(0x5000))));
    for (name, pages) in [("TLB hit", 32), ("TLB miss, walk and refill", 512)] {
        let (mut tlb, mut addresses) = (Tlb::new(32), (0..pages).map(|page| page * PAGE_SIZE).cycle());
        group.bench_function(name, |bench| {
            bench.iter(|| {
                let address = addresses.next().unwrap();
                tlb.lookup(address).ok_or_else(|| tlb.refill(tlb.victims(address), address, walk(address).page))
            })
        });
    }
}

/// Each run starts with an empty memo. The throughput is in guest instructions.
fn programs(criterion: &mut Criterion) {
    let workloads = ["bytecode_vm", "matrix_solve", "pointer_chase", "quicksort", "user_syscalls"]
        .map(|name| (name, format!("validation/workloads/elf/{name}.elf")));
    let others = [("server", "validation/real/elf/server.elf".into()), ("example", "examples/kernel.elf".into())];
    for (kind, settings) in [("timed", ""), ("functional", "engine.functional=true")] {
        let mut group = criterion.benchmark_group(kind);
        group.sampling_mode(SamplingMode::Flat).sample_size(10).measurement_time(Duration::from_secs(4));
        for (name, file) in workloads.iter().chain(&others) {
            let program = read(file);
            let run = || {
                let mut machine = machine(&program, settings);
                assert_eq!(machine.run(), Exit::exited(0));
                machine.instructions()
            };
            group.throughput(Throughput::Elements(run()));
            group.bench_function(*name, |bench| bench.iter(run));
        }
    }
}

fn start_up(criterion: &mut Criterion) {
    let program = read("examples/kernel.elf");
    criterion.bench_function("load and step once", |bench| bench.iter(|| machine(&program, "").step()));
}

/// A fuzzer's loop. Each round is checked against a run that was never put back.
fn snapshots(criterion: &mut Criterion) {
    let (start, end) = (Limits::default().instructions(50_000), Limits::default().instructions(51_000));
    let mut group = criterion.benchmark_group("restore and run 1,000 instructions");
    group.throughput(Throughput::Elements(1));
    for (name, file) in [("rocket", "examples/kernel.elf"), ("cortex-a55", "examples/kernel-a64.elf")] {
        let [mut fresh, mut machine] = [(); 2].map(|()| machine(&read(file), ""));
        fresh.run_until(&end);
        machine.run_until(&start);
        let (expected, snapshot) = (counts(&fresh), machine.snapshot());
        group.bench_function(name, |bench| {
            bench.iter(|| {
                machine.restore(&snapshot).unwrap();
                machine.run_until(&end);
                assert_eq!(counts(&machine), expected);
            })
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = qarma, clb, translation, programs, start_up, snapshots
}
criterion_main!(benches);
