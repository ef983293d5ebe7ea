//! Pricing a protection that the guest lacks. `cargo xtask what-if` does this with compiled programs and kernels.

use tollgate::{Limits, Machine, Report};

use crate::common::asm::*;
use crate::common::{A64_RAM, RAM, a64_elf, at, config, counts, elf, exits_with, machine, read, set_registers};
use crate::{A64_EXAMPLE, EXAMPLE};

const RA: u32 = 1;
const SP: u32 = 2;
const RET: u32 = 0x8067;
const PRICED: &str = "what_if.protection=regvault-ra";
const PROTECTIONS: [&str; 6] =
    ["regvault-ra", "shadow-inline", "shadow-func", "shadow-sealpk-wr", "shadow-sealpk", "shadow-mprotect"];

/// A function that calls itself twice until a0 is zero, with `body` in it, and each of `ciphers` around its saved address.
fn recursion(ciphers: [&[u32]; 2], body: &[u32]) -> Vec<u8> {
    let prologue = [&[addi(SP, SP, -32)], ciphers[0], &[store(3, RA, SP, 24), addi(A0, A0, -1)], body].concat();
    let back = -4 * prologue.len() as i32;
    let calls = [beq(A0, ZERO, 12), jal(RA, back - 4), jal(RA, back - 8), addi(A0, A0, 1), load(3, RA, SP, 24)];
    elf(&[&[jal(RA, 20)], &exits_with(0)[..], &prologue, &calls, ciphers[1], &[addi(SP, SP, 32), RET]].concat())
}

fn a64_recursion(ciphers: [&[u32]; 2]) -> Vec<u8> {
    let prologue = [ciphers[0], &[0xa9bf_7bfd, 0xd100_0400]].concat(); // stp x29, x30, [sp, -16]!; sub x0, x0, 1
    let call = |words: usize| 0x9400_0000 | (words as u32).wrapping_neg() & 0x3ff_ffff;
    // cbz x0, 1f; bl; bl; 1: add x0, x0, 1; ldp x29, x30, [sp], 16
    let calls = [0xb400_0060, call(prologue.len() + 1), call(prologue.len() + 2), 0x9100_0400, 0xa8c1_7bfd];
    a64_elf(&[&[0x9400_0002, 0x1400_0000], &prologue[..], &calls, ciphers[1], &[0xd65f_03c0]].concat())
}

fn run(program: &[u8], settings: &str) -> Report {
    let mut machine = machine(program, settings);
    let (start, argument) = if machine.register("pc") == Ok(RAM) { (RAM, "a0") } else { (A64_RAM, "x0") };
    set_registers(&mut machine, &[("sp", start + 0x10000), (argument, 12)]);
    machine.run_until(&Limits::default().address(start + 4).instructions(1_000_000));
    assert_eq!(machine.register("pc"), Ok(start + 4));
    let report = machine.report();
    assert_eq!(report.causes.values().sum::<u64>(), report.cycles);
    report
}

#[test]
fn an_estimate_has_the_cycles_and_the_clb_of_the_real_build() {
    let ciphers = [cre(RA, RA, SP, WHOLE), crd(RA, RA, SP, WHOLE)];
    let pairs = [
        [recursion([&[], &[]], &[]), recursion([&ciphers[..1], &ciphers[1..]], &[])],
        [a64_recursion([&[], &[]]), a64_recursion([&[0xdac7_83fe], &[0xdad7_83fe]])],
    ];
    for ([plain, protected], entries) in pairs.iter().flat_map(|pair| [0, 4, 32].map(|entries| (pair, entries))) {
        let clb = format!("regvault.clb.entries={entries}");
        let (estimate, real) = (run(plain, &format!("{clb} {PRICED}")), run(protected, &clb));
        assert_eq!(estimate.mechanisms["regvault"].counters, real.mechanisms["regvault"].counters);
        assert_eq!(estimate.mechanisms["regvault"].instructions, 2 * 4095);
        assert_eq!(estimate.instructions, run(plain, "").instructions);
        assert!(estimate.cycles.abs_diff(real.cycles) < real.cycles / 100, "{estimate}\n{real}");
    }
}

#[test]
fn a_spill_of_the_link_register_is_no_site() {
    let spill = [addi(RA, A0, 5), store(3, RA, SP, 8), load(3, RA, SP, 8), add(T0, RA, RA)];
    assert_eq!(run(&recursion([&[], &[]], &spill), PRICED).mechanisms["regvault"].instructions, 2 * 4095);
}

#[test]
fn each_shadow_stack_adds_its_own_instructions_and_costs_more_than_the_last() {
    let program = recursion([&[], &[]], &[]);
    let mut last = run(&program, "").cycles;
    for (name, added) in PROTECTIONS[1..].iter().zip([11, 18, 24, 29, 43]) {
        let report = run(&program, &format!("what_if.protection={name}"));
        assert_eq!(report.mechanisms["shadow-stack"].instructions, 4095 * added, "{name}");
        assert!(std::mem::replace(&mut last, report.cycles) < report.cycles, "{name}");
    }
}

#[test]
fn code_that_changes_is_priced_as_it_then_is() {
    let mut machine = machine(&recursion([&[], &[]], &[NOP]), PRICED);
    let mut saves = |change: &[(usize, u32)]| {
        change.iter().for_each(|&(index, word)| machine.write_memory(at(index), &word.to_le_bytes()).unwrap());
        set_registers(&mut machine, &[("sp", RAM + 0x10000), ("a0", 3), ("pc", RAM)]);
        machine.run_until(&Limits::default().address(RAM + 4).instructions(1000));
        machine.report().mechanisms["regvault"].counter("encrypts")
    };
    assert_eq!(saves(&[]), Some(7));
    assert_eq!(saves(&[(8, addi(T0, T0, 1))]), Some(14));
    // The save moves behind the body.
    assert_eq!(saves(&[(6, NOP), (8, store(3, RA, SP, 24))]), Some(21));
}

#[test]
fn the_guest_does_what_it_did_and_speed_ups_move_no_count() {
    let random = (1..=3).map(|seed| format!("validation/random/elf/seed-{seed}.elf"));
    for name in [A64_EXAMPLE, EXAMPLE].map(String::from).into_iter().chain(random) {
        let outcome = |settings: &str| {
            let mut machine = machine(&read(&name), settings);
            (machine.run().code, machine.report().causes, String::from_utf8(machine.take_output()).unwrap())
        };
        let plain = outcome("");
        for protection in &PROTECTIONS[..if name == A64_EXAMPLE { 1 } else { 5 }] {
            let priced = outcome(&format!("what_if.protection={protection} engine.memo_visits=0"));
            assert_eq!(
                (priced.0, priced.2.lines().count()),
                (plain.0, plain.2.lines().count()),
                "{name}, {protection}"
            );
            assert_eq!(
                priced,
                outcome(&format!("what_if.protection={protection} engine.memo=false")),
                "{name}, {protection}"
            );
        }
    }
}

#[test]
fn a_snapshot_keeps_what_is_priced() {
    let mut machine = machine(&read(EXAMPLE), "what_if.protection=shadow-func");
    machine.run_until(&Limits::default().instructions(5000));
    let (snapshot, end) = (machine.snapshot(), Limits::default().instructions(50_000));
    machine.run_until(&end);
    let first = machine.report().causes;
    machine.restore(&snapshot).unwrap();
    machine.run_until(&end);
    assert_eq!(machine.report().causes, first);
    assert!(machine.save(Vec::new()).unwrap_err().to_string().contains("being priced"));
}

#[test]
fn what_cannot_be_priced_is_refused() {
    let cases = [
        (A64_EXAMPLE, "what_if.protection=shadow-func", "for RV64"),
        (EXAMPLE, "what_if.protection=shadow-sealpk sealpk.enabled=false", "sealpk.enabled"),
        (EXAMPLE, "what_if.protection=regvault-ra engine.functional=true", "without timing"),
        (EXAMPLE, "what_if.protection=regvault-ra what_if.code=program", "own file"),
    ];
    for (name, settings, words) in cases {
        let error = Machine::new(&read(name), &config(settings)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn code_that_is_not_chosen_keeps_its_counts() {
    let program = recursion([&[], &[]], &[]);
    let [plain, unchosen] = ["", "what_if.protection=regvault-ra what_if.code=user"].map(|settings| {
        let mut machine = machine(&program, settings);
        set_registers(&mut machine, &[("sp", RAM + 0x10000), ("a0", 8)]);
        machine.run();
        counts(&machine).causes
    });
    assert_eq!(plain, unchosen);
}
