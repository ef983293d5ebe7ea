//! What must not move a count. `counts` also checks that the causes sum to the cycles.

use tollgate::{Exit, Host, Limits, Machine, Reason, Report};

use crate::common::asm::*;
use crate::common::{at, counts, elf, exits_with, machine, read, set_registers};
use crate::{A64_EXAMPLE, EXAMPLE, FUNCTIONAL, TIMED};

/// Enough for a whole random program, or for the example to take many timer interrupts.
const LIMIT: u64 = 200_000;

fn programs() -> impl Iterator<Item = (String, Vec<u8>)> {
    let random = (1..=6).map(|seed| format!("validation/random/elf/seed-{seed}.elf"));
    [A64_EXAMPLE, EXAMPLE].map(String::from).into_iter().chain(random).map(|name| (name.clone(), read(&name)))
}

fn outcome(mut machine: Machine, instructions: u64) -> (Report, String) {
    machine.run_until(&Limits::default().instructions(instructions));
    (counts(&machine), String::from_utf8(machine.take_output()).unwrap())
}

fn moves_no_count(base: &str, setting: &str, instructions: u64) {
    // Only Rocket has a RoCC.
    for (name, program) in programs().skip(base.contains("rocc").into()) {
        let changed = outcome(machine(&program, &format!("{base} {setting}")), instructions);
        assert_eq!(changed, outcome(machine(&program, base), instructions), "{name}, {base}");
    }
}

#[test]
fn the_memo_moves_no_count() {
    for visits in [0, 3, 128] {
        let memo = format!("engine.memo=true engine.memo_visits={visits}");
        moves_no_count("engine.memo=false", &memo, LIMIT);
        moves_no_count("engine.memo=false regvault.attach=rocc", &memo, LIMIT / 4);
    }
}

#[test]
fn a_memo_that_keeps_filling_moves_no_count() {
    moves_no_count(TIMED, "engine.memo_size=64KiB engine.memo_visits=2", u64::MAX);
}

#[test]
fn shortcuts_move_no_count() {
    for latency in [1, 20, 301] {
        moves_no_count(&format!("engine.memo=false memory.latency={latency}"), "engine.shortcuts=false", LIMIT);
    }
    moves_no_count("regvault.attach=rocc", "engine.shortcuts=false engine.memo_visits=0", LIMIT / 4);
}

#[test]
fn the_filters_move_no_count() {
    moves_no_count(TIMED, "engine.filters=false", u64::MAX);
    moves_no_count(FUNCTIONAL, "engine.filters=false", u64::MAX);
}

#[test]
fn blocks_move_no_count() {
    moves_no_count(TIMED, "engine.blocks=false", u64::MAX);
    moves_no_count(FUNCTIONAL, "engine.blocks=false", u64::MAX);
}

/// The second line of code is refilled before the store that changes it, although one block holds both.
#[test]
fn a_refill_does_not_see_a_later_store() {
    let code = [&[NOP; 20][..], &[store(2, A1, S0, 0), NOP, NOP, NOP, csrr(A0, MEPC), NOP], &exits_with(0)].concat();
    let run = |settings| {
        let mut machine = machine(&elf(&code), settings);
        set_registers(&mut machine, &[("s0", at(25)), ("a1", add(A2, A0, A0).into())]);
        outcome(machine, LIMIT)
    };
    assert_eq!(run(TIMED), run("engine.blocks=false"));
}

/// Lets `pause` take a machine part of the way, and then runs it on.
fn pausing_moves_no_count(pause: impl Fn(&mut Machine)) {
    for (name, program) in programs() {
        for settings in [TIMED, FUNCTIONAL] {
            let mut paused = machine(&program, settings);
            pause(&mut paused);
            assert!(paused.instructions() > 10_000, "{name}, {settings}");
            assert_eq!(outcome(paused, LIMIT), outcome(machine(&program, settings), LIMIT), "{name}, {settings}");
        }
    }
}

/// Rising counts with uneven gaps, so that the stops fall everywhere in a block.
fn stops() -> impl Iterator<Item = u64> {
    (0..1500).map(|stop| stop * 97 + stop * stop % 89)
}

#[test]
fn stepping_moves_no_count() {
    pausing_moves_no_count(|machine| {
        let (mut last, gap) = (0, u64::from(machine.report().core == "rocket"));
        while machine.instructions() < LIMIT / 2 && machine.step().reason == Reason::Running {
            let cycle = machine.retired().unwrap().cycle;
            assert!(last + gap <= cycle && cycle <= machine.cycles());
            last = cycle;
        }
    });
}

#[test]
fn instruction_limits_are_exact_and_move_no_count() {
    pausing_moves_no_count(|machine| {
        for stop in stops() {
            if machine.run_until(&Limits::default().instructions(stop)).reason != Reason::Exited {
                assert_eq!(machine.instructions(), stop);
            }
        }
    });
}

#[test]
fn cycle_limits_move_no_count() {
    pausing_moves_no_count(|machine| {
        for stop in stops() {
            if machine.run_until(&Limits::default().cycles(stop)).reason != Reason::Exited {
                assert!(machine.cycles() >= stop);
            }
        }
    });
}

#[test]
fn a_cycle_limit_stops_where_stepping_would() {
    for (name, program) in programs() {
        let (mut limited, mut stepped) = (machine(&program, TIMED), machine(&program, TIMED));
        for stop in [1, 5_003, 30_011] {
            assert_eq!(limited.run_until(&Limits::default().cycles(stop)).reason, Reason::CycleLimit);
            while stepped.cycles() < stop {
                stepped.step();
            }
            // A step also retires the first instruction of a handler, which the limit may stop before.
            assert!(stepped.instructions() - limited.instructions() <= 1, "{name}, {stop}");
        }
    }
}

#[test]
fn two_runs_give_the_same_json() {
    for (name, program) in programs() {
        let json = || {
            let mut machine = machine(&program, TIMED);
            assert_eq!(machine.run(), Exit::exited(0), "{name}");
            let mut report = machine.report();
            report.host = Host::default();
            report.to_json()
        };
        assert_eq!(json(), json(), "{name}");
    }
}

#[test]
fn idle_mechanisms_move_no_count_and_are_not_reported() {
    let paged = read("validation/workloads/elf/user_syscalls.elf");
    for program in programs().skip(2).map(|(_, program)| program).chain([paged]) {
        let idle = outcome(machine(&program, TIMED), LIMIT);
        assert!(idle.0.mechanisms.is_empty());
        assert_eq!(idle, outcome(machine(&program, "regvault.enabled=false sealpk.enabled=false"), LIMIT));
    }
}

#[test]
fn the_examples_are_slower_without_a_clb() {
    let [rocket, a55] = [EXAMPLE, A64_EXAMPLE].map(|example| {
        let [with, without] = ["", "regvault.clb.entries=0"].map(|settings| {
            let (report, _) = outcome(machine(&read(example), settings), u64::MAX);
            assert_eq!(report.exit, Exit::exited(0));
            report
        });
        assert!(without.cycles > with.cycles);
        assert!(without.mechanisms["regvault"].cycles > with.mechanisms["regvault"].cycles);
        assert_eq!(without.mechanisms["regvault"].counter("clb.hits"), Some(0));
        with
    });
    assert_eq!((rocket.assumed_cycles, rocket.fitted_cycles), (rocket.mechanisms["sealpk"].cycles, 0));
    assert!(a55.assumed_cycles > a55.mechanisms["regvault"].cycles + a55.causes["mispredict"]);
    assert!(a55.fitted_cycles >= a55.causes["dcache"] / 2);
}

#[test]
fn the_profile_moves_no_count_and_agrees_with_a_region() {
    for program in [EXAMPLE, A64_EXAMPLE].map(read) {
        let [(mut sampled, _), (plain, _)] = ["engine.profile=true", TIMED].map(|settings| {
            let mut machine = machine(&program, settings);
            machine.add_region("arch_putchar").unwrap();
            outcome(machine, 600_000)
        });
        let functions = std::mem::take(&mut sampled.functions);
        assert_eq!(sampled, plain);
        let near = |estimate: u64, exact: u64| estimate.abs_diff(exact) < exact / 10;
        assert!(near(functions.values().sum(), plain.cycles));
        assert!(near(functions["arch_putchar"], plain.regions[0].cycles), "{functions:?}, {:?}", plain.regions);
    }
}
