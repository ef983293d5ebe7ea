//! How a security mechanism attaches to the hart. The rest of the simulator never tests for one by name.
//!
//! A mechanism is consulted only where the baseline is slow already: in decode, on its own instructions and
//! registers, and when an access misses the filter. One that the guest does not use costs nothing.

use config::{Key, Settings};
use mmu::{Access, Privilege};
use timing::{Class, Flags, Owner};

use super::extensions::i::jalr_target;
use super::op::next_unless;
use super::thread::Rest;
use super::{Exception, Format, Hart, Stop, Trap};
use crate::Pattern;

/// What there is to know about a mechanism before one is built.
#[derive(Clone, Copy)]
pub struct MechanismKind {
    /// Its name in reports.
    pub name: &'static str,
    /// Its configuration keys.
    pub keys: &'static [Key],
    /// Builds it, unless the settings turn it off.
    pub build: fn(&Settings) -> Option<Box<dyn Mechanism>>,
    /// Whether its timing is assumed, not taken from hardware.
    pub assumed: bool,
}

/// One of a mechanism's instructions.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// Its mnemonic.
    pub name: &'static str,
    /// Its encoding.
    pub pattern: Pattern,
    /// Its operands.
    pub format: Format,
    /// Its unit: `Alu`, `Lookaside` or `Coprocessor`.
    pub class: Class,
    /// The least distance to a user of its result; 0 leaves that to the unit.
    pub latency: u8,
    /// Data accesses wait for it as a user of its result does.
    pub gates_memory: bool,
}

impl Instruction {
    /// An instruction that is timed like `add`.
    pub const fn new(name: &'static str, pattern: &str, format: Format) -> Self {
        Instruction { name, pattern: Pattern::new(pattern), format, class: Class::Alu, latency: 0, gates_memory: false }
    }
}

/// An instruction that is being executed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Executing {
    /// Its index in [`Mechanism::instructions`].
    pub row: usize,
    /// Its encoding.
    pub word: u32,
    /// Its address.
    pub pc: u64,
    /// The mode.
    pub privilege: Privilege,
    /// Its first operand.
    pub rs1: u64,
    /// Its second.
    pub rs2: u64,
}

impl Executing {
    /// The trap for refusing it.
    pub fn illegal(&self) -> Trap {
        Trap::new(Exception::ILLEGAL_INSTRUCTION, self.word.into())
    }
}

/// Which earlier [`Verdict::Allow`]s may have become wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Revoke {
    /// None.
    #[default]
    Nothing,
    /// Those for pages whose tag is not zero.
    TaggedPages,
    /// Any.
    AllPages,
}

/// What an instruction did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// For rd, if its format has one.
    pub value: u64,
    /// What its [`Class`] wants to know: a miss, or a latency.
    pub outcome: u64,
    /// Which accesses must be checked again.
    pub revoke: Revoke,
}

/// A mechanism's answer about a data access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// So is every access of this kind to this page, until an [`Effect`] revokes that.
    Allow,
    /// This one is allowed. Ask again about the next.
    AllowOnce,
    /// It is a page fault.
    Refuse,
}

/// One of a mechanism's own figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// Dots nest it in JSON: `clb.hits`.
    pub name: &'static str,
    /// A few words for the report.
    pub description: &'static str,
    /// The count.
    pub value: u64,
}

/// Hardware that is added to the hart. Each method's default leaves the hart as it is.
pub trait Mechanism: Send {
    /// Its instructions.
    fn instructions(&self) -> Vec<Instruction> {
        Vec::new()
    }

    /// Executes one of them.
    fn execute(&mut self, instruction: Executing) -> Result<Effect, Trap> {
        Err(instruction.illegal())
    }

    /// The exceptions that it adds. All can be delegated.
    fn exceptions(&self) -> Vec<Exception> {
        Vec::new()
    }

    /// The numbers of its control registers. The privilege that a number encodes is checked for it.
    fn csrs(&self) -> Vec<u16> {
        Vec::new()
    }

    /// Reads one, or refuses.
    fn read_csr(&self, _number: u16, _privilege: Privilege) -> Option<u64> {
        None
    }

    /// Writes one, or refuses.
    fn write_csr(&mut self, _number: u16, _privilege: Privilege, _value: u64) -> bool {
        false
    }

    /// Whether it wants [`Mechanism::check_access`]. If none does, a leaf with a tag in bits 63:54 faults.
    fn checks_accesses(&self) -> bool {
        false
    }

    /// Judges a translated data access that the page tables allow. `tag` is bits 63:54 of the leaf.
    fn check_access(&mut self, _address: u64, _tag: u16, _access: Access) -> Verdict {
        Verdict::Allow
    }

    /// Which of `Flags::CALL` and `Flags::RETURN` it wants [`Mechanism::before_jump`] for. Decode asks once.
    fn hooks(&self) -> Flags {
        Flags::empty()
    }

    /// Sees a call or a return, with the address behind it and its target, and may trap in its place.
    fn before_jump(&mut self, _kind: Flags, _link: u64, _target: u64) -> Result<(), Trap> {
        Ok(())
    }

    /// Its figures, given the number of translated data accesses; `None` if the guest has not used it.
    fn counters(&self, translated_accesses: u64) -> Option<Vec<Counter>>;

    /// Its architectural state: what software can observe, without counters or buffers of results.
    fn save(&self) -> Vec<u64>;

    /// Takes up what [`Mechanism::save`] gave. False if `state` is not that.
    fn restore(&mut self, state: &[u64]) -> bool;
}

/// A mechanism in a hart, with the answers that never change.
pub(crate) struct Attached {
    pub mechanism: Box<dyn Mechanism>,
    pub owner: Owner,
    pub checks_accesses: bool,
    csrs: Vec<u16>,
}

impl Attached {
    pub fn new((mechanism, owner): (Box<dyn Mechanism>, Owner)) -> Self {
        Attached { checks_accesses: mechanism.checks_accesses(), csrs: mechanism.csrs(), mechanism, owner }
    }
}

impl Hart {
    pub(crate) fn mechanism_with_csr(&self, number: u16) -> Option<usize> {
        self.mechanisms.iter().position(|attached| attached.csrs.contains(&number))
    }
}

/// The handler of every mechanism's instructions.
pub(crate) fn execute(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let (index, row) = (op.imm as usize >> 16, op.imm as usize & 0xffff);
    let executing = Executing {
        row,
        word: op.word,
        pc: hart.pc_of(op),
        privilege: hart.privilege(),
        rs1: hart.rs1(op),
        rs2: hart.rs2(op),
    };
    let result = hart.mechanisms[index].mechanism.execute(executing).map(|effect| {
        hart.set_rd(op, effect.value);
        hart.outcomes.set(op.index, effect.outcome);
        match effect.revoke {
            Revoke::Nothing => {}
            Revoke::TaggedPages => [&mut hart.loads, &mut hart.stores, &mut hart.guarded_stores]
                .into_iter()
                .for_each(|filter| filter.clear_tagged()),
            Revoke::AllPages => hart.clear_data_filters(),
        }
    });
    next_unless(result, hart, op, rest)
}

/// The handler of a call or return that a mechanism wants to see.
pub(crate) fn hook(hart: &mut Hart, rest: Rest) -> Stop {
    let op = rest.op();
    let shape = hart.decoder.decode(op.word).shape;
    let kind = shape.flags & (Flags::CALL | Flags::RETURN);
    let direct = hart.pc_of(op).wrapping_add_signed(op.imm.into());
    let (link, target) =
        (hart.pc_after(op), if shape.transfer == timing::Transfer::Jump { direct } else { jalr_target(hart, op) });
    let mut watchers = hart.mechanisms.iter_mut().filter(|attached| attached.mechanism.hooks().intersects(kind));
    match watchers.try_for_each(|attached| attached.mechanism.before_jump(kind, link, target)) {
        Ok(()) => (hart.decoder.row(op.word).run[0])(hart, rest),
        Err(trap) => hart.raise(op, trap),
    }
}
