//! The model through its public interface, on a made-up instruction set with no functional machine behind it.
//! The distances are those measured on the RTL, in validation/rocket-rtl/ROCKET.md.

use std::collections::BTreeMap;

use mmu::{Privilege, Walk};

use crate::rocket::{Parameters, Rocket};
use crate::{
    Batch, Cause, Class, Code, End, FetchContext, Flags, Geometry, LINE_SIZE, MemoryOp, MulDivOp, Outcomes, Owner,
    Owners, Precision, Resources, Shape, Transfer,
};

const CODE: u64 = 0x8000_0000;
const DATA: u64 = 0x8010_0000;

/// An operation, and its data address or first operand.
type Op = (Shape, u64);

/// An encoding is an index into `ops`, above the two bits that tell fetch that it is four bytes long.
#[derive(Default)]
struct Program {
    ops: Vec<Op>,
    lines: BTreeMap<u64, [u8; LINE_SIZE as usize]>,
}

impl Program {
    fn place(&mut self, address: u64, ops: &[Op]) {
        for (address, &op) in (address..).step_by(4).zip(ops) {
            let line = self.lines.entry(address / LINE_SIZE).or_insert([0; _]);
            let bits = (self.ops.len() as u32) << 2 | 3;
            line[(address % LINE_SIZE) as usize..][..4].copy_from_slice(&bits.to_le_bytes());
            self.ops.push(op);
        }
    }

    /// Follows the jumps from `CODE`, one operation to a batch. Gives the cycle in which each retires.
    fn run(&self, parameters: Parameters, operations: usize) -> (Rocket, Vec<u64>) {
        self.run_with(parameters, operations, |_| {})
    }

    fn run_with(&self, parameters: Parameters, operations: usize, between: fn(&mut Rocket)) -> (Rocket, Vec<u64>) {
        let (mut core, mut pc, mut cycles) = (Rocket::new(parameters, CODE), CODE, Vec::new());
        core.start(self);
        for _ in 0..operations {
            let bytes = &self.lines[&(pc / LINE_SIZE)][(pc % LINE_SIZE) as usize..][..4];
            let bits = u32::from_le_bytes(bytes.try_into().unwrap());
            let (shape, outcome) = self.ops[bits as usize >> 2];
            let (end, offset) =
                if shape.transfer == Transfer::Jump { (End::Taken, shape.offset) } else { (End::Next, 4) };
            pc = pc.wrapping_add_signed(offset.into());
            let mut outcomes = Outcomes::default();
            outcomes.set_operands(0, outcome, 7);
            core.advance(
                &Batch { serial: bits, bits: &[bits], retired: 1, end, next_pc: pc, outcomes: &outcomes },
                self,
            );
            cycles.push(core.last_retirement());
            between(&mut core);
        }
        assert_eq!(Cause::ALL.iter().map(|&cause| core.ledger().total(cause)).sum::<u64>(), core.clock());
        (core, cycles)
    }
}

impl crate::Ranges for Program {
    fn range_owner(&self, _: u64) -> Option<Owner> {
        None
    }

    fn has_ranges(&self) -> bool {
        false
    }
}

impl Code for Program {
    fn shape(&self, bits: u32) -> Shape {
        let blank = Shape { size: if bits & 3 == 3 { 4 } else { 2 }, ..Shape::default() };
        self.ops.get(bits as usize >> 2).filter(|_| bits & 3 == 3).map_or(blank, |op| op.0)
    }

    fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]> {
        Some(self.lines.get(&(address / LINE_SIZE)).unwrap_or(&[0; _]))
    }

    fn walk(&self, _: u64, _: u64, _: &dyn Fn(u64, u64) -> u64) -> Walk {
        unreachable!("nothing is translated")
    }

    fn context(&self) -> FetchContext {
        FetchContext { privilege: Privilege::Machine, root: None }
    }
}

fn plain() -> Shape {
    Shape { size: 4, ..Shape::default() }
}

fn nop() -> Op {
    (plain(), 0)
}

/// Writes integer register 1.
fn producer(class: Class, outcome: u64) -> Op {
    (Shape { class, writes: Resources::integer(1), flags: Flags::WRITES_INTEGER, ..plain() }, outcome)
}

fn user() -> Op {
    (Shape { reads: Resources::integer(1), ..plain() }, 0)
}

fn load(bytes: u8, address: u64) -> Op {
    producer(Class::Memory(MemoryOp::Load, bytes), address)
}

fn store(address: u64) -> Op {
    (Shape { class: Class::Memory(MemoryOp::Store, 8), ..plain() }, address)
}

fn jump(from: u64, to: u64) -> Op {
    (Shape { transfer: Transfer::Jump, offset: to.wrapping_sub(from) as i32, ..plain() }, 0)
}

/// The distance from one operation to the next, in a warm loop, with the speed-ups and without them.
fn distance(first: Op, second: Op) -> u64 {
    let mut ops = [&[nop(); 8][..], &[first, second], &[nop(); 8]].concat();
    ops.push(jump(CODE + 4 * ops.len() as u64, CODE));
    let mut program = Program::default();
    program.place(CODE, &ops);
    let (_, cycles) = program.run(Parameters::default(), 6 * ops.len());
    let usual = Parameters::default();
    for other in [Parameters { memo_visits: 0, ..usual }, Parameters { memo_bytes: 0, shortcuts: false, ..usual }] {
        assert_eq!(cycles, program.run(other, cycles.len()).1);
    }
    let last = &cycles[5 * ops.len()..];
    last[9] - last[8]
}

#[test]
fn results_come_at_the_rtls_distances() {
    for (first, expected) in [
        (producer(Class::Alu, 0), 1),
        (load(8, DATA), 2),
        (load(1, DATA), 3),
        (producer(Class::Csr, 0), 3),
        (producer(Class::MulDiv(MulDivOp::Mul, 8), 1), 4),
        (producer(Class::MulDiv(MulDivOp::MulHigh, 8), 1), 10),
        (producer(Class::MulDiv(MulDivOp::Div, 8), 100), 9),
    ] {
        assert_eq!((distance(first, user()), distance(first, nop())), (expected, 1), "{first:?}");
    }
    for (precision, expected) in [(Precision::Single, 4), (Precision::Double, 6)] {
        let (class, register) = (Class::Fma(precision), Resources::float(1));
        let fma = (Shape { class, reads: register, writes: register, flags: Flags::FLOAT, ..plain() }, 0);
        assert_eq!(distance(fma, fma), expected);
    }
}

#[test]
fn a_load_replays_behind_a_store_to_the_same_low_twelve_bits() {
    let behind_store = |address| distance(store(DATA), load(8, address));
    assert_eq!([DATA, DATA + 0x1000, DATA + 8].map(behind_store), [6, 6, 1]);
}

#[test]
fn a_flush_costs_four_cycles() {
    assert_eq!(distance((Shape { class: Class::Csr, flags: Flags::FLUSH, ..plain() }, 0), nop()), 5);
}

/// Each line of code and of data evicts another, so the tables are dropped with misses of both kinds in flight.
#[test]
fn shrinking_the_tables_moves_no_count() {
    let step = |n: u64| [store(DATA + 64 * n), load(8, DATA + 0x4000 + 64 * n), user(), nop(), nop()];
    let mut ops: Vec<_> = (0..20).flat_map(step).collect();
    ops.push(jump(CODE + 4 * ops.len() as u64, CODE));
    let mut program = Program::default();
    program.place(CODE, &ops);
    let small = Geometry { sets: 2, ways: 2 };
    let parameters = Parameters { icache: small, dcache: small, memo_visits: 0, ..Parameters::default() };
    let (core, cycles) = program.run(parameters, 3 * ops.len());
    assert!(core.events().icache_misses > 10 && core.events().dcache_writebacks > 10);
    let (shrunk, shrunk_cycles) = program.run_with(parameters, cycles.len(), Rocket::shrink);
    assert_eq!((shrunk_cycles, shrunk.ledger(), shrunk.events()), (cycles, core.ledger(), core.events()));
}

/// How a protection is priced on a program that lacks it: a detour through code and data that no guest has.
#[test]
fn added_operations_pay_for_their_own_fetches_and_data() {
    const STUB: u64 = CODE + 0x2_0400;
    const PASSES: u64 = 50;
    let guard = Owners::default().register("guard").unwrap();
    let owned = |(shape, outcome): Op| (Shape { owner: guard, ..shape }, outcome);
    for memory_latency in [10, 20, 40] {
        let parameters = Parameters { memory_latency, ..Parameters::default() };
        let mut bare = Program::default();
        bare.place(CODE, &[nop(), nop(), jump(CODE + 8, CODE)]);
        let (bare, _) = bare.run(parameters, 3 * PASSES as usize);

        let mut guarded = Program::default();
        guarded.place(CODE, &[nop(), owned(jump(CODE + 4, STUB)), nop(), jump(CODE + 12, CODE)]);
        // The wait lets the stub's own refill finish, so that the load has the bus to itself.
        let wait = producer(Class::MulDiv(MulDivOp::Div, 8), 3);
        guarded.place(STUB, &[wait, user(), load(8, DATA), jump(STUB + 12, CODE + 8)].map(owned));
        let (guarded, _) = guarded.run(parameters, 8 * PASSES as usize);

        let (before, after, ledger) = (bare.events(), guarded.events(), guarded.ledger());
        assert_eq!((after.icache_misses, after.dcache_misses), (before.icache_misses + 1, before.dcache_misses + 1));
        assert_eq!([guard, Owner::NONE].map(|owner| ledger.cycles(Cause::Issue, owner)), [5 * PASSES, 3 * PASSES]);
        assert_eq!(ledger.cycles(Cause::Dcache, guard), u64::from(memory_latency) + 13);
        assert!(ledger.total(Cause::Icache) > bare.ledger().total(Cause::Icache) + u64::from(memory_latency));
    }
}
