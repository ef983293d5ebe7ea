//! Random guests under random page tables of both stages: no panic, and the same counts with the speed-ups off.

use core_isa::aarch64::encodings;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tollgate::{Limits, Machine, Reason};

use super::branch;
use crate::FUNCTIONAL;
use crate::checkpoints::after_a_detour;
use crate::common::{A64_RAM as RAM, a64_elf, counts, machine, set_registers};
use crate::random::{SLOW, check};

// Pages of RAM: the vectors of EL1 and of EL2, the random code, three tables for each stage, and then data.
const BODY: u64 = RAM + 0x1000;
const BODY_WORDS: usize = 512;
const TABLES: u64 = RAM + 0x2000;
const PAGES: u64 = 64;

/// Skips the word that trapped, or after a wild jump goes on somewhere else in the body.
const HANDLER: &[u32] = &[
    0xd538521c, // mrs x28, esr_el1
    0xd538403b, // mrs x27, elr_el1
    0x9100137b, // add x27, x27, 4
    0xd35bff9c, // lsr x28, x28, 27
    0xf100439f, // cmp x28, 0x10
    0x54000061, // b.ne 1f
    0x9100d35a, // add x26, x26, 52
    0xaa1a03fb, // mov x27, x26
    0x927e237b, // 1: and x27, x27, 0x7fc
    0xb262037b, // orr x27, x27, 0x40000000
    0xb274037b, // orr x27, x27, 0x1000
    0xd518403b, // msr elr_el1, x27
    0xd280051b, // mov x27, 40
    0xd51be21b, // msr cntp_tval_el0, x27
    0xd69f03e0, // eret
];

/// The same for EL2: every `op1` of 0 becomes 4.
fn hypervisor() -> Vec<u32> {
    HANDLER.iter().map(|&word| if word & 0xffdf_0000 == 0xd518_0000 { word | 4 << 16 } else { word }).collect()
}

/// Instructions with state, which random words seldom are.
const SYSTEM: &[u32] = &[
    0xd4000001, // svc 0
    0xd4000022, // hvc 1
    0xd5033fdf, // isb
    0xd5033f9f, // dsb sy
    0xd50b7420, // dc zva, x0
    0xd50b7e20, // dc civac, x0
    0xd508751f, // ic iallu
    0xd508871f, // tlbi vmalle1
    0xd5088761, // tlbi vaae1, x1
    0xd5087800, // at s1e1r, x0
    0xd500419f, // msr pan, 1
    0xd500409f, // msr pan, 0
    0xd53be041, // mrs x1, cntvct_el0
    0xc85f7c01, // ldxr x1, [x0]
    0xc8027c01, // stxr w2, x1, [x0]
    0xf9800000, // prfm pldl1keep, [x0]
    0xdac78841, // cre with key a, x1, x2
    0xdad78841, // crd
];

fn snippet() -> impl Strategy<Value = Vec<u32>> {
    // With registers 0 to 7 in most fields, so that instructions depend on each other.
    let row = (select(encodings().map(|encoding| encoding.pattern()).collect::<Vec<_>>()), any::<u32>());
    // adrp x0, and then loads and stores of x1 to x7, of any size and alignment.
    let point = |page: u32| 0x9000_0000 | (page & 3) << 29 | (page >> 2) << 5;
    let access = (0..4u32, 0..2u32, 0..512u32, 1..8u32)
        .prop_map(|(size, load, offset, data)| 0x3800_0000 | size << 30 | load << 22 | offset << 12 | data);
    prop_oneof![
        1 => any::<u32>().prop_map(|word| vec![word]),
        8 => row.prop_map(|(pattern, bits)| vec![pattern.fill(bits & !0x18_0318)]),
        5 => (0..PAGES as u32, vec(access, 1..5)).prop_map(move |(page, rest)| [vec![point(page)], rest].concat()),
        // b.cond
        2 => (-6..12i32, 0..14u32).prop_map(|(words, test)| vec![0x5400_0000 | (words as u32 & 0x7_ffff) << 5 | test]),
        2 => select(SYSTEM).prop_map(|word| vec![word]),
    ]
}

/// A descriptor that is usually a working page, and may map the code or the tables themselves.
fn entry(working: u64) -> impl Strategy<Value = u64> {
    let flags = prop_oneof![6 => Just(working), 1 => (2..12).prop_map(move |bit| working ^ 1u64 << bit)];
    prop_oneof![30 => (1..PAGES, flags).prop_map(|(page, flags)| RAM + (page << 12) + flags), 1 => any::<u64>()]
}

#[derive(Clone, Debug)]
struct Guest {
    body: Vec<Vec<u32>>,
    registers: [u64; 8],
    has_stage2: bool,
    pages: [Vec<u64>; 2],
}

fn guest() -> impl Strategy<Value = Guest> {
    let value = prop_oneof![any::<u64>(), 0..40u64, RAM..RAM + (PAGES << 12)];
    let pages = [0x707, 0x7ff].map(|working| vec(entry(working), PAGES as usize));
    (vec(snippet(), 100..BODY_WORDS), prop::array::uniform8(value), any::<bool>(), pages)
        .prop_map(|(body, registers, has_stage2, pages)| Guest { body, registers, has_stage2, pages })
}

impl Guest {
    fn machine(&self, settings: &str) -> Machine {
        let slots = |mut handler: Vec<u32>| {
            handler.resize(32, 0);
            handler.repeat(16)
        };
        let mut code = [slots(HANDLER.to_vec()), slots(hypervisor())].concat();
        code[0] = 0xd69f03e0; // eret, from EL2 into the body
        code.extend(self.body.concat().into_iter().cycle().take(BODY_WORDS));
        code.push(branch(-(BODY_WORDS as i32)));
        let mut machine = machine(&a64_elf(&code), &format!("el=2 {settings}"));

        // The first pages stay where they are: the code for stage 1, and its tables too for stage 2.
        let table = |number: u64| TABLES + (number << 12);
        for (pages, (first, fixed, flags)) in self.pages.iter().zip([(0, 2, 0x707), (3, 5, 0x7ff)]) {
            let fixed = (0..fixed).map(|page| RAM + (page << 12) + flags);
            let leaves = (table(first + 2)..).step_by(8).zip(fixed.chain(pages.iter().copied()));
            let upper = [(table(first) + 8, table(first + 1) | 3), (table(first + 1), table(first + 2) | 3)];
            for (address, entry) in upper.into_iter().chain(leaves) {
                machine.write_memory(address, &entry.to_le_bytes()).unwrap();
            }
        }
        for (number, value) in self.registers.into_iter().enumerate() {
            set_registers(&mut machine, &[(&format!("x{number}"), value), (&format!("d{number}"), value)]);
        }
        let hcr = 1 << 31 | u64::from(self.has_stage2);
        set_registers(&mut machine, &[("hcr_el2", hcr), ("vtcr_el2", 0x8002_3559), ("vttbr_el2", table(3))]);
        set_registers(&mut machine, &[("vbar_el1", RAM), ("vbar_el2", RAM + 0x800), ("cptr_el2", 0)]);
        set_registers(&mut machine, &[("mair_el1", 0xff00), ("tcr_el1", 0x2_8080_3519), ("ttbr0_el1", table(0))]);
        set_registers(&mut machine, &[("sctlr_el1", 0x30d0_1805), ("cpacr_el1", 3 << 20)]);
        set_registers(&mut machine, &[("spsr_el2", 5), ("elr_el2", BODY)]);
        machine
    }
}

#[test]
fn the_speed_ups_and_checkpoints_move_no_count() {
    let cores = [
        "",
        "engine.memo_visits=0",
        "engine.memo_visits=0 engine.memo_size=64KiB l2.size=64KiB regvault.clb.entries=0",
        "engine.memo_visits=1 dcache.size=256 dcache.ways=1 icache.size=256 icache.ways=4 l3.size=0 dtlb.entries=1",
        "engine.memo_visits=0 itlb.entries=1 tlb.entries=1 tlb.walk_entries=1 tlb.ipa_entries=1 dcache.store_buffer=1",
        "dcache.miss_window=0 prefetch.lines=32 memory.latency=10000 cost.exception=0 branch.mispredict=0",
    ];
    let (retired, walks) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    check(300, (guest(), select(cores.to_vec())), |(guest, core)| {
        let finish = |mut machine: Machine| {
            machine.run_until(&Limits::default().instructions(6000));
            (counts(&machine), (0..8).map(|number| machine.register(&format!("x{number}"))).collect::<Vec<_>>())
        };
        let run = |settings: &str| finish(guest.machine(&format!("{core} {settings}")));
        let fast = run("");
        // When a stuck guest is noticed depends on where the run began.
        if fast.0.exit.reason != Reason::Stuck {
            assert_eq!(fast, finish(after_a_detour(guest.machine(core), core, guest.body.len() as u64)));
        }
        assert_eq!(fast, run(SLOW));
        assert_eq!(run(FUNCTIONAL), run(&format!("{FUNCTIONAL} {SLOW}")));
        retired.set(retired.get() + fast.0.instructions);
        walks.set(walks.get() + fast.0.events["stage2_reads"]);
    });
    assert!(retired.get() > 300 * 2000 && walks.get() > 3000, "{retired:?}, {walks:?}");
}
