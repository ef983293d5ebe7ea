//! The rules of docs/mechanisms.md that the guests of tests/cases/mechanisms leave out.

use mmu::Privilege::{self, Machine as M, Supervisor as S, User as U};
use mmu::Pte;
use qarma::{Key, Qarma64, Rounds, Sbox};
use tollgate::{Limits, Machine, Reason};

use crate::common::asm::*;
use crate::common::{RAM, at, counts, elf, machine, set_registers};
use crate::{FUNCTIONAL, TIMED};

const ROCC: &str = "regvault.attach=rocc";
const DATA: u64 = RAM + 0x8000;

/// The distance of each instruction from its predecessor, in a warm loop. s0 counts the passes: as a tweak, it misses.
fn distances(settings: &str, body: &[u32]) -> Vec<u64> {
    const MARGIN: usize = 16;
    let mut code = [&[NOP; MARGIN], body, &[NOP; MARGIN], &[addi(S0, S0, 1)]].concat();
    code.push(jal(ZERO, -4 * code.len() as i32));
    let mut machine = machine(&elf(&code), settings);
    set_registers(&mut machine, &[("s0", 1), ("s1", DATA)]);
    machine.run_until(&Limits::default().instructions((4 * code.len() + MARGIN - 1) as u64));
    let mut retire = || {
        machine.step();
        machine.retired().unwrap().cycle
    };
    let cycles: Vec<_> = (0..=body.len()).map(|_| retire()).collect();
    cycles.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn hit(rd: u32) -> u32 {
    cre(rd, ZERO, ZERO, WHOLE)
}

fn miss(rd: u32, data: u32) -> u32 {
    cre(rd, data, S0, WHOLE)
}

fn user(source: u32) -> u32 {
    add(A3, source, ZERO)
}

#[test]
fn in_the_pipeline_a_miss_overlaps_nothing() {
    assert_eq!(distances(TIMED, &[hit(A0), user(A0)]), [1, 1]);
    assert_eq!(distances(TIMED, &[miss(A0, ZERO), NOP, user(A0)]), [6, 1, 1]);
}

#[test]
fn a_coprocessor_result_is_usable_at_distance_5_or_13() {
    assert_eq!(distances(ROCC, &[hit(A0), user(A0)]), [1, 5]);
    assert_eq!(distances(ROCC, &[miss(A0, ZERO), user(A0)]), [1, 13]);
}

#[test]
fn independent_instructions_go_on_beside_the_coprocessor() {
    assert_eq!(distances(ROCC, &[miss(A0, ZERO), NOP, NOP, NOP, user(A0)]), [1, 1, 1, 1, 10]);
}

#[test]
fn the_coprocessor_does_one_operation_at_a_time() {
    let both = distances(ROCC, &[miss(A0, ZERO), miss(A1, S1), user(A1)]);
    // The second is accepted once the first's 8 cycles are over.
    assert!((13 + 8..=13 + 9).contains(&(both[1] + both[2])), "{both:?}");
}

#[test]
fn a_key_write_flushes_the_pipeline() {
    assert_eq!(distances(TIMED, &[csrw(KEY_A, S0), NOP]), [1, 5]);
}

#[test]
fn a_pkr_write_delays_only_data_accesses() {
    let write = sealpk(WRPKR, ZERO, ZERO, ZERO);
    assert_eq!(distances(TIMED, &[write, sd(ZERO, S1)]), [1, 4]);
    assert_eq!(distances(TIMED, &[write, NOP, NOP, ld(A0, S1)]), [1, 1, 1, 2]);
    assert_eq!(distances(TIMED, &[write, write, NOP]), [1, 1, 1]);
    assert_eq!(distances(TIMED, &[sealpk(RDPKR, A0, ZERO, ZERO), NOP, user(A0)]), [1, 1, 4]);
}

const HANDLER: u64 = RAM + 0x800;
const ILLEGAL: u64 = 2;
const LOAD_PAGE_FAULT: u64 = 13;
const STORE_PAGE_FAULT: u64 = 15;

/// A machine that is about to run `body` in a mode, and then `ecall`. The body starts at `at(1)`.
fn guest(settings: &str, mode: Privilege, body: &[u32], registers: &[(&str, u64)]) -> Machine {
    let mut machine = machine(&elf(&[&[MRET], body, &[ECALL]].concat()), settings);
    set_registers(&mut machine, &[("pmpaddr0", u64::MAX), ("pmpcfg0", 0x1f), ("mtvec", HANDLER)]);
    set_registers(&mut machine, &[("mepc", at(1)), ("mstatus", (mode as u64) << 11)]);
    set_registers(&mut machine, registers);
    machine
}

/// Runs to the next trap, and gives its cause unless that is an `ecall`.
fn fault(machine: &mut Machine) -> Option<u64> {
    assert_eq!(machine.run_until(&Limits::default().address(HANDLER).instructions(1000)).reason, Reason::Address);
    Some(machine.register("mcause").unwrap()).filter(|cause| !(8..=11).contains(cause))
}

/// Goes on from a trap, at a word of the code and in a mode.
fn resume(machine: &mut Machine, mode: Privilege, index: usize) -> Option<u64> {
    set_registers(machine, &[("pc", RAM), ("mepc", at(index)), ("mstatus", (mode as u64) << 11)]);
    fault(machine)
}

/// What the cipher gives under the keys' reset value.
fn ciphertext(plaintext: u64) -> u64 {
    Qarma64::new(Key::default(), Sbox::Sigma2, Rounds::R7).encrypt(plaintext, 0)
}

#[test]
fn the_fill_is_what_encryption_puts_outside_the_range() {
    for (fill, filled) in [(0, 0x0000_3344_5566_0000), (255, 0xffff_3344_5566_ffff)] {
        let body = [cre(A1, A0, ZERO, [2, 5]), crd(A2, A1, ZERO, [2, 5])];
        let mut machine = guest(&format!("regvault.fill={fill}"), S, &body, &[("a0", 0x1122_3344_5566_7788)]);
        assert_eq!(fault(&mut machine), None);
        assert_eq!((machine.register("a1"), machine.register("a2")), (Ok(ciphertext(filled)), Ok(filled)));
    }
}

#[test]
fn compat_accepts_either_fill_on_each_side() {
    for (plaintext, passes) in [
        (0x0000_3344_5566_0000, [true, false, true]),
        (0xffff_3344_5566_ffff, [false, true, true]),
        (0xffff_3344_5566_0000, [false, false, true]),
        (0xff00_3344_5566_0000, [false, false, false]),
    ] {
        for (settings, passes) in ["", "regvault.fill=255", "regvault.compat=true"].into_iter().zip(passes) {
            let mut machine = guest(settings, S, &[crd(A1, A0, ZERO, [2, 5])], &[("a0", ciphertext(plaintext))]);
            assert_eq!(fault(&mut machine), (!passes).then_some(ILLEGAL), "{plaintext:#x}, {settings}");
            assert_eq!(machine.register("a1"), Ok(if passes { plaintext } else { 0 }));
            assert_eq!(machine.report().mechanisms["regvault"].counter("integrity_failures"), Some(u64::from(!passes)));
        }
    }
}

#[test]
fn compat_lets_the_kernel_read_general_keys_only() {
    let read = |settings, mode, key| {
        let mut machine = guest(settings, mode, &[csrr(A0, key)], &[("0x5f2", 7), ("0x7f0", 9)]);
        fault(&mut machine).map_or_else(|| Ok(machine.register("a0").unwrap()), Err)
    };
    assert_eq!(read("", S, KEY_A), Err(ILLEGAL));
    assert_eq!(read("", M, MASTER_KEY), Ok(9));
    assert_eq!(read("regvault.compat=true", S, KEY_A), Ok(7));
    assert_eq!(read("regvault.compat=true", S, MASTER_KEY), Err(ILLEGAL));
    assert_eq!(read("regvault.compat=true", U, KEY_A), Err(ILLEGAL));
}

#[test]
fn a_disabled_mechanisms_instructions_are_illegal() {
    let regvault = [hit(A0), crd(A0, ZERO, ZERO, WHOLE), csrw(KEY_A, ZERO)].map(|word| ("regvault", word));
    let sealpk = (WRPKR..=CAM_FLUSH).map(|funct7| ("sealpk", sealpk(funct7, ZERO, ZERO, ZERO)));
    for (name, word) in regvault.into_iter().chain(sealpk) {
        assert_eq!(fault(&mut guest("", M, &[word], &[])), None, "{word:#x}");
        let mut machine = guest(&format!("{name}.enabled=false"), M, &[word], &[]);
        assert_eq!(fault(&mut machine), Some(ILLEGAL), "{word:#x}");
        assert!(machine.report().mechanisms.is_empty());
    }
}

/// An S-mode guest in which s1 points into a page with key 37, which a0 names.
fn paged(settings: &str, body: &[u32], row: u64) -> Machine {
    const ROOT: u64 = RAM + 0x1000;
    let registers = [("satp", 8 << 60 | ROOT >> 12), ("s1", DATA - RAM), ("a0", 37), ("a1", row)];
    let mut machine = guest(settings, S, body, &registers);
    let leaf = Pte::new(RAM, Pte::V | Pte::R | Pte::W | Pte::X | Pte::A | Pte::D);
    machine.write_memory(ROOT, &leaf.with_tag(37).0.to_le_bytes()).unwrap();
    machine.write_memory(ROOT + 16, &leaf.0.to_le_bytes()).unwrap();
    machine
}

#[test]
fn without_sealpk_a_page_with_a_key_faults() {
    assert_eq!(fault(&mut paged("", &[ld(A2, S1)], 0)), None);
    assert_eq!(fault(&mut paged("sealpk.enabled=false", &[ld(A2, S1)], 0)), Some(LOAD_PAGE_FAULT));
    assert_eq!(fault(&mut paged("sealpk.enabled=false", &[sd(A2, S1)], 0)), Some(STORE_PAGE_FAULT));
}

#[test]
fn every_translated_access_is_a_key_check() {
    let (load, store, no_write) = (ld(A2, S1), sd(A2, S1), 1 << (2 * (37 % 32)));
    let body = [load, store, load, store, sealpk(WRPKR, ZERO, A0, A1), load, load, store];
    for settings in [TIMED, FUNCTIONAL, "engine.filters=false"] {
        let mut machine = paged(settings, &body, no_write);
        assert_eq!(fault(&mut machine), Some(STORE_PAGE_FAULT));
        assert_eq!((machine.register("mepc"), machine.register("mtval")), (Ok(at(8)), Ok(DATA - RAM)));
        let sealpk = &counts(&machine).mechanisms["sealpk"];
        assert_eq!(["key_checks", "key_faults", "pkr.writes"].map(|name| sealpk.counter(name).unwrap()), [7, 1, 1]);
    }
}

#[test]
fn sealpks_supervisor_instructions_are_illegal_in_user_mode() {
    for funct7 in WRPKR..=CAM_FLUSH {
        let word = sealpk(funct7, ZERO, ZERO, ZERO);
        assert_eq!(fault(&mut guest("", S, &[word], &[])), None, "{funct7}");
        let privileged = funct7 == SEAL || funct7 >= WRLATCH;
        assert_eq!(fault(&mut guest("", U, &[word], &[])), privileged.then_some(ILLEGAL), "{funct7}");
    }
}

#[test]
fn a_kernel_can_save_and_restore_the_latches_and_the_seals() {
    let body = [
        sealpk(WRLATCH, ZERO, A1, A2),
        sealpk(SEAL, ZERO, A0, ZERO),
        sealpk(RDSEAL, S0, A0, ZERO),
        sealpk(WRSEAL, ZERO, A0, A1),
        sealpk(RDSEAL, S1, A0, ZERO),
        sealpk(RDLATCH, T0, T0, ZERO),
        sealpk(RDLATCH, T1, T1, ZERO),
    ];
    let mut machine = guest("", S, &body, &[("a0", 70), ("a1", 0x1000), ("a2", 0x2000), ("t0", 1), ("t1", 2)]);
    assert_eq!(fault(&mut machine), None);
    assert_eq!(["s0", "s1", "t0", "t1"].map(|name| machine.register(name).unwrap()), [1 << 6, 0x1000, 0x1000, 0x2000]);
}

#[test]
fn a_flushed_range_misses_until_the_kernel_refills_it() {
    let write = sealpk(WRPKR, ZERO, A0, ZERO);
    let body = [
        [sealpk(WRLATCH, ZERO, A1, A1), sealpk(SEAL, ZERO, A0, ZERO), sealpk(CAM_FLUSH, ZERO, ZERO, ZERO), ECALL],
        [sealpk(CAM_REFILL, ZERO, A0, ZERO), ECALL, write, write],
    ];
    let mut machine = guest("", S, body.as_flattened(), &[("a0", 70), ("a1", at(7))]);
    assert_eq!(fault(&mut machine), None);
    assert_eq!((resume(&mut machine, U, 7), machine.register("mtval")), (Some(25), Ok(70)));
    assert_eq!(resume(&mut machine, S, 5), None);
    // The range holds the first write and not the second.
    assert_eq!((resume(&mut machine, U, 7), machine.register("mepc")), (Some(24), Ok(at(8))));
    let sealpk = &counts(&machine).mechanisms["sealpk"];
    assert_eq!(["pk_cam.misses", "seal_violations", "pkr.writes"].map(|name| sealpk.counter(name).unwrap()), [1; 3]);
}
