//! How a security mechanism attaches to the processor. The rest of the simulator never tests for one by name.
//!
//! A mechanism is consulted only where the baseline is slow already: in decode, on its own instructions and
//! registers, and when an access misses the filter. One that the guest does not use costs nothing.

use config::{Key, Settings};
use dyn_clone::DynClone;
use mmu::Access;
use timing::{Class, Flags, Owner};

use crate::filter::Filter;
use crate::{Cpu, Isa, Pattern};

/// The key that a mechanism takes its secrets from, where the simulator stands in for firmware.
pub const SEED: Key = Key::integer("seed", "0", 0, u64::MAX, "The source of any randomness, such as a master key");

/// What there is to know about a mechanism before one is built.
pub struct MechanismKind<I: Isa> {
    /// Its name in reports.
    pub name: &'static str,
    /// Its configuration keys.
    pub keys: &'static [Key],
    /// Builds it, unless the settings turn it off.
    pub build: fn(&Settings) -> Option<Box<dyn Mechanism<I>>>,
    /// Whether its timing is assumed, not taken from hardware.
    pub assumed: bool,
}

/// One of a mechanism's instructions.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<F> {
    /// Its mnemonic.
    pub name: &'static str,
    /// Its encoding.
    pub pattern: Pattern,
    /// Its operands.
    pub format: F,
    /// Its unit: `Alu`, `Lookaside` or `Coprocessor`.
    pub class: Class,
    /// The least distance to a user of its result; 0 leaves that to the unit.
    pub latency: u8,
    /// Data accesses wait for it as a user of its result does.
    pub gates_memory: bool,
}

impl<F> Instruction<F> {
    /// An instruction that is timed like `add`.
    pub const fn new(name: &'static str, pattern: &str, format: F) -> Self {
        Instruction { name, pattern: Pattern::new(pattern), format, class: Class::Alu, latency: 0, gates_memory: false }
    }
}

/// An instruction that is being executed.
#[non_exhaustive]
pub struct Executing<I: Isa> {
    /// Its index in [`Mechanism::instructions`].
    pub row: usize,
    /// Its encoding.
    pub word: u32,
    /// Its address.
    pub pc: u64,
    /// The mode.
    pub privilege: I::Privilege,
    /// Its first operand.
    pub rs1: u64,
    /// Its second.
    pub rs2: u64,
}

impl<I: Isa> Executing<I> {
    /// One at address zero, with these operands.
    pub fn new(row: usize, word: u32, privilege: I::Privilege, [rs1, rs2]: [u64; 2]) -> Self {
        Executing { row, word, pc: 0, privilege, rs1, rs2 }
    }

    /// The trap for refusing it.
    pub fn illegal(&self) -> I::Trap {
        I::illegal(self.word)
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

impl Counter {
    /// Each figure is a name, a description and a count.
    pub fn list<const N: usize>(figures: [(&'static str, &'static str, u64); N]) -> Vec<Counter> {
        figures.map(|(name, description, value)| Counter { name, description, value }).into()
    }
}

/// Software that is not run, and whose work the simulator does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    /// That below a kernel.
    Firmware,
    /// That below a Linux program, firmware included.
    Kernel,
}

/// Hardware that is added to the processor. Each method's default leaves the processor as it is. Snapshots clone it.
pub trait Mechanism<I: Isa>: DynClone + Send {
    /// Its instructions.
    fn instructions(&self) -> Vec<Instruction<I::Format>> {
        Vec::new()
    }

    /// Executes one of them.
    fn execute(&mut self, instruction: Executing<I>) -> Result<Effect, I::Trap> {
        Err(instruction.illegal())
    }

    /// The exceptions that it adds. All can be delegated.
    fn exceptions(&self) -> Vec<I::Exception> {
        Vec::new()
    }

    /// The numbers of its control registers. The privilege that a number encodes is checked for it.
    fn csrs(&self) -> Vec<u16> {
        Vec::new()
    }

    /// Reads one, or refuses.
    fn read_csr(&self, _number: u16, _privilege: I::Privilege) -> Option<u64> {
        None
    }

    /// Writes one, or refuses.
    fn write_csr(&mut self, _number: u16, _privilege: I::Privilege, _value: u64) -> bool {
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
    fn before_jump(&mut self, _kind: Flags, _link: u64, _target: u64) -> Result<(), I::Trap> {
        Ok(())
    }

    /// Does what that software would before the guest starts, with secrets from `seed`.
    fn stand_in(&mut self, _software: StandIn, _seed: u64) {}

    /// What the report must say if the guest has used it.
    fn remark(&self) -> Option<&'static str> {
        None
    }

    /// Its figures, given the number of translated data accesses. They only grow, and the list is always the same.
    fn counters(&self, translated_accesses: u64) -> Vec<Counter>;

    /// Whether the guest has used it, so that the report shows it.
    fn is_used(&self) -> bool {
        self.counters(0).iter().any(|counter| counter.value > 0)
    }

    /// Its architectural state: what software can observe, without counters or buffers of results.
    fn save(&self) -> Vec<u64>;

    /// Takes up what [`Mechanism::save`] gave. False if `state` is not that.
    fn restore(&mut self, state: &[u64]) -> bool;

    /// Lists the state that decides only its timing, such as a buffer of results. It is loaded after the other state,
    /// and only under the same settings.
    fn exchange_buffers(&mut self, _: &mut saved::Exchange) {}
}

dyn_clone::clone_trait_object!(<I> Mechanism<I> where I: Isa);

/// A mechanism in a hart, with the answers that never change.
#[derive(Clone)]
pub(crate) struct Attached<I: Isa> {
    pub mechanism: Box<dyn Mechanism<I>>,
    pub owner: Owner,
    pub checks_accesses: bool,
    csrs: Vec<u16>,
}

impl<I: Isa> Attached<I> {
    pub fn new((mechanism, owner): (Box<dyn Mechanism<I>>, Owner)) -> Self {
        Attached { checks_accesses: mechanism.checks_accesses(), csrs: mechanism.csrs(), mechanism, owner }
    }
}

impl<I: Isa> Cpu<I> {
    pub(crate) fn mechanism_with_csr(&self, number: u16) -> Option<usize> {
        self.mechanisms.iter().position(|attached| attached.csrs.contains(&number))
    }

    /// Runs an instruction of the mechanism with this index, as operation `op`. Gives its result.
    #[inline(always)]
    pub(crate) fn run_mechanism(&mut self, index: usize, op: u8, executing: Executing<I>) -> Result<u64, I::Trap> {
        let effect = self.mechanisms[index].mechanism.execute(executing)?;
        self.outcomes.set(op, effect.outcome);
        match effect.revoke {
            Revoke::Nothing => {}
            Revoke::TaggedPages => self.data_filters().into_iter().for_each(Filter::clear_tagged),
            Revoke::AllPages => self.clear_data_filters(),
        }
        Ok(effect.value)
    }

    /// Shows a call or a return to the mechanisms that want to see it.
    pub(crate) fn show_jump(&mut self, kind: Flags, link: u64, target: u64) -> Result<(), I::Trap> {
        let mut watchers = self.mechanisms.iter_mut().filter(|attached| attached.mechanism.hooks().intersects(kind));
        watchers.try_for_each(|attached| attached.mechanism.before_jump(kind, link, target))
    }

    pub(crate) fn ask_mechanisms(&mut self, address: u64, tag: u16, access: Access) -> Verdict {
        let checkers = self.mechanisms.iter_mut().filter(|attached| attached.checks_accesses);
        checkers.map(|attached| attached.mechanism.check_access(address, tag, access)).max().unwrap_or(Verdict::Allow)
    }
}
