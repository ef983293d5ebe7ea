//! The `Mechanism` trait, as the author of a new mechanism meets it, and the saved state of the built-in ones.

use config::Settings;
use core_isa::riscv::{Exception, Hart, Options, Rv64, Trap};
use core_isa::{Accessing, Blocks, Counter, Isa, Jump, Mechanism, Ram, Shortcuts, Verdict, Why};
use mmu::Pte;
use timing::Owners;

const RAM: u64 = 0x8000_0000;
const ECALL: u32 = 0x73;

fn hart(mechanism: Box<dyn Mechanism<Rv64>>, code: &[u32]) -> Box<Hart> {
    let options =
        Options { dtlb_entries: 32, external_bus: 0x1000_0000, shortcuts: Shortcuts { filters: true, blocks: true } };
    let attached = vec![(mechanism, Owners::default().register("tested").unwrap())];
    let mut hart = Hart::new(Ram::new(RAM, 1 << 20).unwrap(), RAM, options, attached).unwrap();
    hart.write_physical(RAM, &code.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    hart
}

/// Runs to an `ecall`, or to a trap before it.
fn run(hart: &mut Hart) -> Result<(), Trap> {
    let mut blocks = Blocks::default();
    for _ in 0..1000 {
        let block = blocks.find(hart)?;
        match blocks.run(block, hart).why {
            Why::Call => return Ok(()),
            Why::Trap | Why::AccessTrap => return Err(hart.raised),
            _ => {}
        }
    }
    panic!("the guest does not end");
}

fn set_csr(hart: &mut Hart, name: &str, value: u64) {
    assert!(hart.set_csr(Hart::csr_number(name).unwrap(), value));
}

fn saved(hart: &Hart) -> Vec<u64> {
    hart.mechanisms().next().unwrap().save()
}

const WRONG_RETURN: Exception = Exception { code: 26, name: "wrong return address" };

#[derive(Clone, Default)]
struct ShadowStack(Vec<u64>);

impl Mechanism<Rv64> for ShadowStack {
    fn exceptions(&self) -> Vec<Exception> {
        vec![WRONG_RETURN]
    }

    fn watches_jumps(&self) -> bool {
        true
    }

    fn before_jump(&mut self, Jump { is_call, link, target, .. }: Jump<Rv64>) -> Result<u64, Trap> {
        if is_call {
            self.0.push(link);
        } else if self.0.pop_if(|expected| *expected == target).is_none() {
            return Err(Trap::new(WRONG_RETURN, target));
        }
        Ok(0)
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        Vec::new()
    }

    fn save(&self) -> Vec<u64> {
        self.0.clone()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        self.0 = state.into();
        true
    }
}

/// Calls a function that adds a0 to its return address.
const CALL: &[u32] = &[
    0x00c000ef, //    jal  1f
    ECALL,      //    ecall
    ECALL,      //    ecall
    0x00a080b3, // 1: add  ra, ra, a0
    0x00018082, //    c.ret; c.nop
];

#[test]
fn a_shadow_stack_lets_a_right_return_pass() {
    let mut hart = hart(Box::<ShadowStack>::default(), CALL);
    assert_eq!(run(&mut hart), Ok(()));
    assert_eq!((hart.pc, saved(&hart)), (RAM + 4, vec![]));
}

#[test]
fn a_shadow_stack_traps_in_place_of_a_wrong_return() {
    let mut hart = hart(Box::<ShadowStack>::default(), CALL);
    hart.set_register(10, 4);
    assert_eq!(run(&mut hart), Err(Trap::new(WRONG_RETURN, RAM + 8)));
    assert_eq!(saved(&hart), [RAM + 4]);

    hart.enter_trap(hart.raised);
    let csrs = ["mcause", "mepc", "mtval"].map(|name| hart.csr(Hart::csr_number(name).unwrap()).unwrap());
    assert_eq!(csrs, [26, RAM + 16, RAM + 8]);
}

#[test]
fn a_reserved_encoding_of_jalr_is_no_call() {
    const JALR_RA_WITH_FUNCT3: u32 = 0x000590e7;
    let mut hart = hart(Box::<ShadowStack>::default(), &[JALR_RA_WITH_FUNCT3]);
    assert_eq!(run(&mut hart), Err(Trap::new(Exception::ILLEGAL_INSTRUCTION, JALR_RA_WITH_FUNCT3.into())));
    assert!(saved(&hart).is_empty());
}

/// Gives one verdict, and keeps the addresses that it was asked about.
#[derive(Clone)]
struct Watcher(Verdict, Vec<u64>);

impl Mechanism<Rv64> for Watcher {
    fn checks_accesses(&self) -> bool {
        true
    }

    fn check_access(&mut self, Accessing { address, tag, .. }: Accessing<Rv64>) -> Verdict {
        assert_eq!(tag, 5);
        self.1.push(address);
        self.0
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        Vec::new()
    }

    fn save(&self) -> Vec<u64> {
        self.1.clone()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        self.1 = state.into();
        true
    }
}

/// Makes five translated accesses to one page.
fn watch(verdict: Verdict) -> (Result<(), Trap>, Vec<u64>) {
    let code = [
        0x00053583, // ld a1, 0(a0)
        0x00853583, // ld a1, 8(a0)
        0x00b53823, // sd a1, 16(a0)
        0x00b53c23, // sd a1, 24(a0)
        0x00b5302f, // amoadd.d zero, a1, (a0)
        ECALL,
    ];
    let (mut hart, root) = (hart(Box::new(Watcher(verdict, Vec::new())), &code), RAM + 0x1000);
    let leaf = Pte::new(RAM, Pte::V | Pte::R | Pte::W | Pte::A | Pte::D).with_tag(5);
    hart.write_physical(root, &leaf.0.to_le_bytes()).unwrap();
    set_csr(&mut hart, "pmpaddr0", u64::MAX);
    set_csr(&mut hart, "pmpcfg0", 0x1f);
    set_csr(&mut hart, "satp", 8 << 60 | root >> 12);
    // MPRV, with MPP at S mode.
    set_csr(&mut hart, "mstatus", 1 << 17 | 1 << 11);
    hart.set_register(10, 0x8000);
    (run(&mut hart), saved(&hart))
}

#[test]
fn the_verdict_decides_how_often_a_mechanism_is_asked() {
    assert_eq!(watch(Verdict::AllowOnce), (Ok(()), vec![0x8000, 0x8008, 0x8010, 0x8018, 0x8000]));
    assert_eq!(watch(Verdict::Allow), (Ok(()), vec![0x8000, 0x8010]));
    assert_eq!(watch(Verdict::Refuse), (Err(Trap::new(Exception::LOAD_PAGE_FAULT, 0x8000)), vec![0x8000]));
}

/// Checks that the state which `change` leaves gives `probe` the same result in a new hart, and that it matters.
fn round_trip(name: &str, change: &[u32], probe: &[u32]) {
    let kind = Rv64::MECHANISMS.iter().find(|kind| kind.name == name).unwrap();
    let fresh = || (kind.build)(&Settings::new(kind.keys)).unwrap();
    let after = |mechanism, code: &[&[u32]]| {
        let mut hart = hart(mechanism, &[&code.concat()[..], &[ECALL]].concat());
        hart.set_register(10, 37);
        hart.set_register(11, 0x1234_5678);
        run(&mut hart).unwrap();
        (saved(&hart), [12, 13].map(|number| hart.register(number)))
    };
    let (state, _) = after(fresh(), &[change]);
    let mut restored = fresh();
    assert!(restored.restore(&state));
    assert!(!restored.restore(&state[1..]) && !restored.restore(&[]));
    assert_eq!(restored.save(), state);

    let original = after(fresh(), &[change, probe]);
    assert_eq!(after(restored, &[probe]), original);
    let (_, unchanged) = after(fresh(), &[probe]);
    assert!(unchanged[0] != original.1[0] && unchanged[1] != original.1[1]);
}

#[test]
fn regvault_restores_its_keys() {
    let change = [
        0x5f259073, // csrw key a's low half, a1
        0x7f151073, // csrw the master key's high half, a0
    ];
    let probe = [
        0xe0b5266b, // cre a2, a0, a1 under key a
        0xe0b516eb, // cre a3, a0, a1 under the master key
    ];
    round_trip("regvault", &change, &probe);
}

#[test]
fn sealpk_restores_its_rights_and_seals() {
    let change = [
        0x20b5302b, // wrpkr a0, a1
        0x2400002b, // seal_start
        0x2600002b, // seal_end
        0x2805202b, // seal a0
    ];
    let probe = [
        0x2205762b, // rdpkr  a2, a0
        0x2e0566ab, // rdseal a3, a0
    ];
    round_trip("sealpk", &change, &probe);
}
