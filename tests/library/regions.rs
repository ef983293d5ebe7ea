//! gem5's m5ops, functions as regions, and running without timing up to the first region.

use tollgate::{Error, Limits, Reason, Report};

use crate::common::asm::*;
use crate::common::{a64_elf, counts, elf, machine, read};
use crate::{A64_EXAMPLE, EXAMPLE};

const EXIT: u32 = 0x21;
const FAIL: u32 = 0x22;
const RESET: u32 = 0x40;
const DUMP: u32 = 0x41;
const DUMP_RESET: u32 = 0x42;
const CHECKPOINT: u32 = 0x43;
const BEGIN: u32 = 0x5a;
const END: u32 = 0x5b;
/// The example calls it for each message.
const FUNCTION: &str = "print";

#[derive(Clone, Copy)]
enum Step {
    /// Three instructions: an m5op and its two arguments.
    Op(u32, [u32; 2]),
    /// One instruction, and then two for each of this many times 4,096 rounds.
    Spin(u32),
    Nops(usize),
}
use Step::{Nops, Op, Spin};

/// The program for each ISA, in gem5's encodings.
fn programs(steps: &[Step]) -> [Vec<u8>; 2] {
    let riscv = |step: &Step| match *step {
        Op(number, [a, b]) => vec![addi(A0, ZERO, a as i32), addi(A1, ZERO, b as i32), number << 25 | 0x7b],
        Spin(rounds) => vec![lui(T0, rounds), addi(T0, T0, -1), bne(T0, ZERO, -4)],
        Nops(count) => vec![NOP; count],
    };
    let arm = |step: &Step| match *step {
        Op(number, [a, b]) => vec![0xd280_0000 | a << 5, 0xd280_0001 | b << 5, 0xff00_0110 | number << 16],
        // add x5, x9, rounds, lsl 12; subs x5, x5, 1; b.ne
        Spin(rounds) => vec![0x9140_0125 | rounds << 10, 0xf100_04a5, 0x54ff_ffe1],
        Nops(count) => vec![0xd503_201f; count],
    };
    [elf(&steps.iter().flat_map(riscv).collect::<Vec<_>>()), a64_elf(&steps.iter().flat_map(arm).collect::<Vec<_>>())]
}

fn report(program: &[u8], settings: &str) -> Report {
    let mut machine = machine(program, settings);
    machine.run();
    counts(&machine)
}

fn sizes(report: &Report) -> Vec<(&str, u64)> {
    for region in &report.regions {
        assert_eq!(region.causes.values().sum::<u64>(), region.cycles);
    }
    report.regions.iter().map(|region| (region.name.as_str(), region.instructions)).collect()
}

#[test]
fn a_dump_reports_since_the_last_reset() {
    let [reset, dump, both] = [RESET, DUMP, DUMP_RESET].map(|number| Op(number, [0, 0]));
    for program in programs(&[Nops(50), reset, Nops(7), dump, Nops(17), both, Nops(37), dump, Op(FAIL, [0, 9])]) {
        let report = report(&program, "");
        assert_eq!((report.exit.reason, report.exit.code), (Reason::Exited, 9));
        assert_eq!(sizes(&report), [("dump 1", 10), ("dump 2", 30), ("dump 3", 40)]);
    }
}

#[test]
fn work_may_nest_overlap_and_stay_open() {
    let (one, two) = ([1, 0], [2, 5]);
    let steps = [Op(BEGIN, one), Op(BEGIN, two), Nops(7), Op(END, one), Op(END, [8, 0]), Op(END, two), Op(BEGIN, one)];
    for program in programs(&[&steps[..], &[Nops(4), Op(EXIT, [0, 0])]].concat()) {
        assert_eq!(sizes(&report(&program, "")), [("work 1", 13), ("work 2 of thread 5", 16), ("work 1", 7)]);
    }
}

#[test]
fn endless_regions_take_bounded_room_and_lose_nothing() {
    let steps = [Op(BEGIN, [1, 0]), Op(END, [1, 0])].repeat(300);
    for program in programs(&[&steps[..], &[Op(EXIT, [0, 0])]].concat()) {
        let regions = report(&program, "").regions;
        assert_eq!((regions.len(), regions.iter().map(|region| region.entries).sum()), (256, 300u64));
        assert_eq!(regions.iter().map(|region| region.instructions).sum::<u64>(), 900);
    }
}

#[test]
fn a_run_can_stop_where_the_guest_asks_for_a_checkpoint() {
    for program in programs(&[Nops(7), Op(CHECKPOINT, [0, 0]), Spin(1), Op(EXIT, [0, 0])]) {
        let (mut first, mut file) = (machine(&program, ""), Vec::new());
        assert_eq!(first.run_until(&Limits::default().checkpoint()).reason, Reason::Checkpoint);
        assert_eq!(first.instructions(), 10);
        first.save(&mut file).unwrap();
        assert_eq!(report(&file, ""), report(&program, ""));
    }
}

#[test]
fn fast_forwarding_times_only_the_warm_up_and_what_follows() {
    for program in programs(&[Spin(300), Op(BEGIN, [1, 0]), Spin(1), Op(END, [1, 0]), Op(EXIT, [0, 0])]) {
        let (whole, before) = (report(&program, ""), 1 + 300 * 2 * 4096 + 3);
        for warmup in [0, 5000, 1_500_000, 9_000_000] {
            let report = report(&program, &format!("engine.fast_forward=true engine.warmup={warmup}"));
            let skipped = report.skipped.map_or(0, |part| part.instructions);
            assert_eq!((skipped, skipped + report.instructions), (before - warmup.min(before), whole.instructions));
            assert_eq!(sizes(&report), sizes(&whole));
            assert!(warmup == 0 || report.regions[0].cycles == whole.regions[0].cycles, "{warmup}");
        }
    }
}

#[test]
fn a_function_is_a_region_and_that_moves_no_count() {
    for program in [EXAMPLE, A64_EXAMPLE].map(read) {
        let mut measured = machine(&program, "");
        assert!(matches!(measured.add_region("absent"), Err(Error::Region(_))));
        measured.add_region(FUNCTION).unwrap();
        measured.run();
        let (mut found, output) = (counts(&measured), measured.take_output());
        let region = found.regions.pop().unwrap();
        assert_eq!(found, report(&program, ""));

        // The same by hand, with breakpoints.
        let (mut stepped, mut sums) = (machine(&program, ""), [0; 3]);
        let (entry, link) = (stepped.symbol(FUNCTION).unwrap(), if found.core == "rocket" { "ra" } else { "lr" });
        while stepped.run_until(&Limits::default().address(entry)).reason == Reason::Address {
            let (instructions, cycles) = (stepped.instructions(), stepped.cycles());
            stepped.run_until(&Limits::default().address(stepped.register(link).unwrap()));
            sums = [sums[0] + 1, sums[1] + stepped.instructions() - instructions, sums[2] + stepped.cycles() - cycles];
        }
        assert!(sums[0] > 1);
        assert_eq!([region.entries, region.instructions, region.cycles], sums);

        // The warm-up is run twice, and prints once.
        let mut forwarded = machine(&program, "engine.fast_forward=true");
        forwarded.add_region(FUNCTION).unwrap();
        forwarded.run();
        assert_eq!((counts(&forwarded).regions, forwarded.take_output()), (vec![region], output));
    }
}
