//! Guests that can make no more progress, and guests that only look so.

use tollgate::{Exit, Limits, Reason, Report};

use crate::common::asm::*;
use crate::common::{RAM, at, counts, elf, exits_with, machine, set_registers};
use crate::{FUNCTIONAL, TIMED};

/// In ticks of `mtime`, each of which is 10 cycles.
const DEADLINE: u64 = 20_000;
const MTIE: (&str, u64) = ("mie", 1 << 7);
const MIE: (&str, u64) = ("mstatus", 1 << 3);

/// Runs some code, timed and functional. An exit with 0 follows it, and is also the trap handler.
fn run(code: &[u32], registers: &[(&str, u64)]) -> [Report; 2] {
    [TIMED, FUNCTIONAL].map(|settings| {
        let mut machine = machine(&elf(&[code, &exits_with(0)].concat()), settings);
        set_registers(&mut machine, &[("mtvec", at(code.len())), ("a1", DEADLINE), ("s1", MTIMECMP)]);
        set_registers(&mut machine, registers);
        machine.run_until(&Limits::default().instructions(2_000_000));
        counts(&machine)
    })
}

#[track_caller]
fn is_stuck(code: &[u32], registers: &[(&str, u64)], parts: &[&str]) {
    for Report { exit, .. } in run(code, registers) {
        assert_eq!((exit.reason, exit.code), (Reason::Stuck, 124));
        assert!(parts.iter().all(|part| exit.to_string().contains(part)), "{exit}");
    }
}

/// The guest exits soon after the deadline.
#[track_caller]
fn waits(code: &[u32], registers: &[(&str, u64)]) -> [Report; 2] {
    let reports = run(code, registers);
    for report in &reports {
        assert_eq!(report.exit, Exit::exited(0));
        assert!((10 * DEADLINE..10 * DEADLINE + 200).contains(&report.cycles), "{}", report.cycles);
    }
    reports
}

/// Sets the timer, and then lets it wake or interrupt the hart.
fn after_arming(code: &[u32]) -> Vec<u32> {
    [&[sd(A1, S1), ld(A0, S1), addi(A0, ZERO, 1 << 7), csrw(0x304, A0)], code].concat()
}

#[test]
fn a_handler_that_only_returns_is_stuck() {
    is_stuck(&[NOP, 0, MRET], &[("mtvec", at(2))], &["illegal instruction", "0x80000004"]);
}

#[test]
fn a_handler_that_traps_is_stuck() {
    is_stuck(&[load(3, A0, S0, 1)], &[("s0", RAM), ("mtvec", 0)], &["misaligned", "0x80000000", "mtvec"]);
}

#[test]
fn spinning_on_memory_is_stuck() {
    let flag = [("s0", RAM + 0x1000)];
    is_stuck(&[ld(A0, S0), beq(A0, ZERO, -4)], &flag, &["same 2 instructions"]);
    is_stuck(&[sd(A1, S0), jal(ZERO, -4)], &flag, &["same 2 instructions"]);
}

#[test]
fn a_timer_that_cannot_interrupt_is_no_rescue() {
    is_stuck(&after_arming(&[jal(ZERO, 0)]), &[], &["jumps to itself"]);
    is_stuck(&[sd(A1, S1), WFI], &[], &["wfi"]);
    is_stuck(&[sd(A1, S1), WFI], &[MTIE, ("a1", u64::MAX)], &["wfi"]);
}

#[test]
fn waiting_for_the_timer_is_not_stuck() {
    waits(&after_arming(&[jal(ZERO, 0)]), &[MIE]);
    waits(&after_arming(&[ld(A0, S0), beq(A0, ZERO, -4)]), &[MIE, ("s0", RAM + 0x1000)]);
}

#[test]
fn polling_a_clock_is_not_stuck() {
    // Each loop discards what it read, so its registers are the same on every pass.
    let poll = |read| [read, r(0x33, 3, 0, A0, A0, A1), bne(A0, ZERO, -8)];
    waits(&poll(csrr(A0, MCYCLE)), &[("a1", 10 * DEADLINE)]);
    waits(&poll(ld(A0, S0)), &[("s0", MTIME)]);
    waits(&[sd(A1, S1), ld(A0, S1), csrr(A0, 0x344), beq(A0, ZERO, -4)], &[]);
}

#[test]
fn counting_in_memory_is_not_stuck() {
    let code = [ld(A0, S0), addi(A0, A0, 1), sd(A0, S0), r(0x33, 3, 0, A0, A0, A1), bne(A0, ZERO, -16)];
    for report in run(&code, &[("s0", RAM + 0x1000)]) {
        assert_eq!((report.exit, report.instructions), (Exit::exited(0), 5 * DEADLINE + 4));
    }
}

#[test]
fn sleep_is_a_cause_of_its_own_which_mcycle_leaves_out() {
    let code = after_arming(&[WFI]);
    for report in waits(&code, &[]) {
        assert!(report.causes["idle"] > 10 * DEADLINE - 200);
        assert_eq!(report.instructions, 9);
    }
    let mut machine = machine(&elf(&[&code[..], &exits_with(0)].concat()), TIMED);
    set_registers(&mut machine, &[("a1", DEADLINE), ("s1", MTIMECMP)]);
    assert_eq!(machine.run_until(&Limits::default().cycles(5000)).reason, Reason::CycleLimit);
    assert_eq!(machine.cycles(), 5000);
    machine.run();
    let report = counts(&machine);
    assert_eq!(machine.register("mcycle"), Ok(report.cycles - report.causes["idle"]));
    assert_eq!(report, waits(&code, &[])[0]);
}
