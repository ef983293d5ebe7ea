//! Random guests and damaged files: no panic, no hang, and the same counts with the speed-ups off or after a checkpoint.

use std::cell::Cell;

use mmu::Pte;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tollgate::{Limits, Machine, Reason, Report};

use crate::checkpoints::after_a_detour;
use crate::common::asm::*;
use crate::common::{RAM, config, counts, elf, machine, read, set_registers};
use crate::{A64_EXAMPLE, EXAMPLE, FUNCTIONAL};

const INSTRUCTIONS: u64 = 4000;
pub const SLOW: &str = "engine.memo=false engine.shortcuts=false engine.filters=false engine.blocks=false";

// Pages of RAM: the handler, the random code, three page tables, and then data.
const BODY: u64 = RAM + 0x1000;
const BODY_WORDS: usize = 512;
const TABLES: u64 = RAM + 0x2000;
const PAGES: u64 = 64;

pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    let mut runner =
        TestRunner::new(Config { cases, rng_seed, failure_persistence, max_shrink_iters: 0, ..Config::default() });
    let result = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    // The assertion has said what differs, and a guest is too long to print.
    assert!(result.is_ok(), "a case failed; the seed is fixed, so it will again");
}

/// Skips the word that trapped. After an interrupt or a wild jump it goes on somewhere else in the body.
fn handler() -> Vec<u32> {
    let [x, y] = [30, 31];
    [
        // Clear MPRV, and set the timer 40 ticks ahead.
        &[lui(x, 0x20), csr(3, ZERO, MSTATUS, x)][..],
        &[lui(x, 0x200c), load(3, y, x, -8), addi(y, y, 40), lui(x, 0x2004), sd(y, x)],
        // Clear the interrupts that software raises.
        &[csrw(0x344, ZERO)],
        &[csrr(x, MEPC), addi(x, x, 4), csrr(y, MCAUSE), branch(4, y, ZERO, 20)],
        &[addi(y, y, -1), beq(y, ZERO, 12), addi(y, y, -11), bne(y, ZERO, 12)],
        &[csrr(x, MINSTRET), i(0x13, 1, x, x, 3)],
        &[andi(x, x, 4 * BODY_WORDS as i32 - 2), auipc(y, 1), andi(y, y, -2048), add(x, x, y), csrw(MEPC, x), MRET],
    ]
    .concat()
}

/// Every CSR that does something, but `mtvec`, without which a guest would not get far.
const CSRS: &[u32] = &[
    0x001, 0x002, 0x003, 0x100, 0x104, 0x106, 0x140, 0x141, 0x142, 0x143, 0x144, 0x180, 0x300, 0x301, 0x302, 0x303,
    0x304, 0x306, 0x320, 0x340, 0x341, 0x342, 0x343, 0x344, 0x3a0, 0x3b0, 0x3b1, 0x5f0, 0x5f3, 0x7a1, 0x7a2, 0x7c1,
    0x7f0, 0xb00, 0xb02, 0xc00, 0xc01, 0xc02,
];
const OPCODES: &[u32] =
    &[0x03, 0x07, 0x0f, 0x13, 0x1b, 0x23, 0x27, 0x2f, 0x37, 0x43, 0x4f, 0x53, 0x63, 0x67, 0x6b, 0x6f, 0x73];

/// A few words. Most wholly random ones are illegal, so the rest aim at the paths that have state.
fn snippet() -> impl Strategy<Value = Vec<u32>> {
    let register = || 8..16u32;
    let point = |page| [auipc(T0, page), andi(T0, T0, -8)];
    let access = (0..4u32, register(), -32..32i32, 0..6u32).prop_map(|(width, register, offset, kind)| match kind {
        0 | 1 => load(width, register, T0, 8 * offset),
        2 | 3 => store(width, register, T0, 8 * offset),
        4 => i(0x07, 3, register, T0, 8 * offset),
        // amoadd, amoswap, lr and sc.
        _ => r(0x2f, 3, width << 2 | offset as u32 & 3, register, T0, if width == 2 { ZERO } else { register }),
    });
    let operation = |opcode, funct7: &'static [u32]| {
        (0..8u32, select(funct7), register(), register(), register())
            .prop_map(move |(funct3, funct7, rd, rs1, rs2)| vec![r(opcode, funct3, funct7, rd, rs1, rs2)])
    };
    // wfi, fence, fence.i, pause, and sfence.vma of everything, of t0's page and of an address space.
    let system = &[ECALL, WFI, 0x0ff0_000f, 0x100f, 0x0100_000f, 0x1200_0073, 0x1202_8073, 0x1250_0073];
    prop_oneof![
        2 => any::<u32>().prop_map(|word| vec![word]),
        2 => (any::<u32>(), select(OPCODES)).prop_map(|(word, opcode)| vec![word & !0x7f | opcode]),
        4 => operation(0x33, &[0, 0, 1]),
        2 => operation(0x53, &[0, 1, 5, 9, 0xc, 0xd, 0x11, 0x51]),
        2 => operation(0x6b, &[0x70, 0x71, 0x30, 0x31]),
        1 => operation(0x2b, &[16, 16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26]),
        5 => (1..PAGES as u32, vec(access, 1..5)).prop_map(move |(page, rest)| [&point(page)[..], &rest].concat()),
        2 => (select(&[0, 1, 4, 7][..]), register(), register(), -12..24i32)
            .prop_map(|(funct3, rs1, rs2, halves)| vec![branch(funct3, rs1, rs2, 2 * halves)]),
        1 => (1..4u32, register(), select(CSRS), register()).prop_map(|(kind, rd, number, rs1)| vec![csr(kind, rd, number, rs1)]),
        1 => select(&system[..]).prop_map(|word| vec![word]),
    ]
}

/// Copies one nearby instruction over another.
fn rewrite() -> impl Strategy<Value = Vec<u32>> {
    (-8..16, -8..16).prop_map(|(from, to)| vec![auipc(T0, 0), load(2, T1, T0, 4 * from), store(2, T1, T0, 4 * to)])
}

/// An entry that is usually a working leaf, and may map the code or the tables themselves.
fn entry() -> impl Strategy<Value = u64> {
    let flags = prop_oneof![3 => Just(0xc7), 2 => Just(0xdf), 1 => 0..256u64];
    let leaf = (1..PAGES, flags, select(&[0, 0, 1, 37, 1023][..]));
    prop_oneof![
        15 => leaf.prop_map(|(page, flags, key)| Pte::new(RAM + (page << 12), flags).with_tag(key).0),
        1 => any::<u64>(),
    ]
}

#[derive(Clone, Debug)]
struct Guest {
    body: Vec<Vec<u32>>,
    registers: [u64; 8],
    /// As in `mstatus.MPP`.
    mode: u64,
    pages: Vec<u64>,
}

fn guest(body: impl Strategy<Value = Vec<u32>>, modes: &'static [u64]) -> impl Strategy<Value = Guest> {
    let value = prop_oneof![any::<u64>(), 0..40u64];
    (vec(body, 100..BODY_WORDS), prop::array::uniform8(value), select(modes), vec(entry(), PAGES as usize))
        .prop_map(|(body, registers, mode, pages)| Guest { body, registers, mode, pages })
}

impl Guest {
    fn machine(&self, settings: &str) -> Machine {
        let mut code = handler();
        code.resize(1024, 0);
        code.extend(self.body.concat().into_iter().cycle().take(BODY_WORDS));
        code.push(ECALL);
        let mut machine = machine(&elf(&code), settings);

        let table = |level: u64| TABLES + (level << 12);
        let code_page = Pte::new(BODY, if self.mode == 0 { 0xdf } else { 0xcf }).0;
        let upper = [(table(0) + 16, Pte::new(table(1), Pte::V).0), (table(1), Pte::new(table(2), Pte::V).0)];
        let leaves = (table(2) + 8..).step_by(8).zip([code_page].into_iter().chain(self.pages.iter().copied()));
        for (address, entry) in upper.into_iter().chain(leaves) {
            machine.write_memory(address, &entry.to_le_bytes()).unwrap();
        }
        for (number, value) in (8..).zip(self.registers) {
            set_registers(&mut machine, &[(&format!("x{number}"), value), (&format!("f{number}"), value)]);
        }
        // The FPU is on, SUM is set, and the handler's first return turns interrupts on.
        let status = self.mode << 11 | 1 << 13 | 1 << 18 | 1 << 7;
        let last = BODY + 4 * BODY_WORDS as u64;
        set_registers(&mut machine, &[("mstatus", status), ("mie", 1 << 7), ("mtvec", RAM), ("stvec", last)]);
        set_registers(&mut machine, &[("pmpaddr7", u64::MAX), ("pmpcfg0", 0x1f << 56)]);
        set_registers(&mut machine, &[("satp", 8 << 60 | TABLES >> 12)]);
        machine
    }
}

/// The counts, the integer registers and the output at the end of a short run.
fn outcome(mut machine: Machine) -> (Report, Vec<u64>, Vec<u8>) {
    machine.run_until(&Limits::default().instructions(INSTRUCTIONS).cycles(50 * INSTRUCTIONS));
    let registers = (1..32).filter_map(|number| machine.register(&format!("x{number}")).ok()).collect();
    (counts(&machine), registers, machine.take_output())
}

/// Runs each guest with and without the speed-ups, and checks that guests get far enough for that to mean something.
/// Gives how many livelocked their core.
fn speed_ups_move_no_count(cases: u32, guests: impl Strategy<Value = (Guest, String)>) -> u32 {
    let (instructions, livelocks) = (Cell::new(0), Cell::new(0));
    // The guests are short, so the memo must not wait for long.
    check(cases, (guests, select(&[0, 0, 2, 16][..])), |((guest, settings), visits)| {
        let settings = format!("{settings} engine.memo_visits={visits}");
        for settings in [settings.clone(), format!("{settings} {FUNCTIONAL}")] {
            let (fast, slow) =
                (outcome(guest.machine(&settings)), outcome(guest.machine(&format!("{settings} {SLOW}"))));
            if fast.0.exit.message.as_ref().is_some_and(|message| message.contains("one access for ever")) {
                // The run ends with the block in which that is seen.
                assert_eq!(fast.0.exit, slow.0.exit, "{settings}");
                livelocks.set(livelocks.get() + 1);
                continue;
            }
            assert_eq!(fast, slow, "{settings}");
            let resumed = outcome(after_a_detour(guest.machine(&settings), &settings, guest.body.len() as u64));
            // When a stuck guest is noticed depends on where the run began.
            if fast.0.exit.reason != Reason::Stuck {
                assert_eq!((&fast.0, &fast.1), (&resumed.0, &resumed.1), "resumed, {settings}");
            }
            instructions.set(instructions.get() + fast.0.instructions);
        }
    });
    assert!(instructions.get() > u64::from(cases) * INSTRUCTIONS, "only {} instructions ran", instructions.get());
    livelocks.get()
}

/// Blocks are cut short near the timer's deadline, so only a fast clock leaves room for whole ones.
fn default_core() -> impl Strategy<Value = String> {
    select(&["100MHz", "5GHz", "100GHz"][..]).prop_map(|frequency| format!("core.frequency={frequency}"))
}

#[test]
fn random_words() {
    assert_eq!(speed_ups_move_no_count(60, (guest(vec(any::<u32>(), 1), &[0, 1, 3]), default_core())), 0);
}

#[test]
fn random_code_in_machine_mode() {
    assert_eq!(speed_ups_move_no_count(100, (guest(snippet(), &[3]), default_core())), 0);
}

#[test]
fn random_code_under_random_page_tables() {
    assert_eq!(speed_ups_move_no_count(150, (guest(snippet(), &[0, 1, 1]), default_core())), 0);
}

#[test]
fn random_code_that_rewrites_itself() {
    let body = prop_oneof![4 => snippet(), 1 => rewrite()];
    assert_eq!(speed_ups_move_no_count(100, (guest(body, &[1, 3]), default_core())), 0);
}

#[test]
fn random_code_on_extreme_cores() {
    let cache = |name| {
        let shapes = [("64", 1), ("128", 2), ("4KiB", 64), ("16KiB", 4), ("4MiB", 1), ("4MiB", 64)];
        shapes.map(|(size, ways)| format!("{name}.size={size} {name}.ways={ways}")).to_vec()
    };
    let key = |name, values: &str| values.split(' ').map(|value| format!("{name}={value}")).collect::<Vec<_>>();
    let choices = [
        cache("icache"),
        cache("dcache"),
        key("memory.latency", "1 2 3 20 300 10000"),
        key("memory.size", "64KiB 1MiB 4GiB"),
        key("core.frequency", "1kHz 10MHz 100MHz 100GHz"),
        key("itlb.entries", "4 128"),
        key("dtlb.entries", "4 128"),
        key("btb.entries", "1 3 64"),
        key("ras.entries", "1 1024"),
        key("engine.memo_size", "64KiB 16GiB"),
        key("regvault.attach", "pipeline rocc"),
        key("regvault.clb.entries", "0 1 65536"),
        key("regvault.clb.policy", "lru stack"),
        key("sealpk.enabled", "true true false"),
    ];
    let settings = choices.map(select).prop_map(|settings| settings.join(" "));
    // With one line of data cache and one sector of instruction TLB, fetch's walks can evict a load's line every time.
    let livelocks = speed_ups_move_no_count(100, (guest(snippet(), &[0, 1, 3]), settings));
    assert!((1..5).contains(&livelocks), "{livelocks}");
}

#[test]
fn damaged_files_are_refused_or_run() {
    let files = [EXAMPLE, A64_EXAMPLE, "tests/cases/programs/htif-syscall.elf", "tests/cases/programs/semihosting.elf"]
        .map(read);
    let (refused, ran) = (Cell::new(0), Cell::new(0));
    let change = (0..3, any::<Index>(), prop_oneof![any::<u8>(), Just(0), Just(0xff)]);
    check(300, (0..files.len(), vec(change, 1..12), prop::option::weighted(0.1, any::<Index>())), |case| {
        let (file, changes, cut) = case;
        let mut bytes = files[file].clone();
        let len = bytes.len();
        for (region, index, value) in changes {
            // The headers are at the start, and the symbols and sections at the end.
            let at = [index.index(256), index.index(len), len - 1 - index.index(2048)][region as usize];
            bytes[at] = value;
        }
        bytes.truncate(cut.map_or(len, |cut| cut.index(len)));
        match Machine::new(&bytes, &config("")) {
            Err(error) => {
                assert!(!error.to_string().is_empty());
                refused.set(refused.get() + 1);
            }
            Ok(machine) => {
                assert_eq!(outcome(machine), outcome(Machine::new(&bytes, &config(SLOW)).unwrap()));
                ran.set(ran.get() + 1);
            }
        }
    });
    assert!(refused.get() > 30 && ran.get() > 30, "{refused:?} refused, {ran:?} ran");
}
