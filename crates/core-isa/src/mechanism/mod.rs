//! How a security mechanism attaches to the processor. The rest of the simulator never tests for one by name.
//!
//! A mechanism is consulted only where the baseline is slow already: in decode, on its own instructions and
//! registers, and when an access misses the filter. One that the guest does not use costs nothing.

mod answers;
mod attached;
mod declarations;
mod questions;

use config::Key;
use dyn_clone::DynClone;

use crate::Isa;
pub use answers::{Counter, Effect, Revoke, Verdict};
pub(crate) use attached::Attached;
pub use attached::Stall;
pub use declarations::{Instruction, MechanismKind};
pub use questions::{Accessing, Executing, Jump, Program, StandIn};

/// The key that a mechanism takes its secrets from, where the simulator stands in for firmware.
pub const SEED: Key = Key::integer("seed", "0", 0, u64::MAX, "The source of any randomness, such as a master key");

/// Hardware that is added to the processor. Each method's default leaves the processor as it is. Snapshots clone it.
pub trait Mechanism<I: Isa>: DynClone + Send {
    /// Its instructions. This and the other lists are asked for once.
    fn instructions(&self) -> Vec<Instruction<I::Format>> {
        Vec::new()
    }

    /// Executes one of them.
    fn execute(&mut self, instruction: Executing<I>) -> Result<Effect, I::Trap> {
        Err(instruction.illegal())
    }

    /// The exceptions that it adds on RV64, with codes below 64. All can be delegated.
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

    /// Writes one, or refuses. Every access is then checked again.
    fn write_csr(&mut self, _number: u16, _privilege: I::Privilege, _value: u64) -> bool {
        false
    }

    /// Whether it wants [`Mechanism::check_access`] for loads and stores. If none does, an RV64 page with a tag faults.
    fn checks_accesses(&self) -> bool {
        false
    }

    /// Whether it wants that for the fetch of each instruction that runs.
    fn checks_fetches(&self) -> bool {
        false
    }

    /// Judges a translated access that the page tables allow.
    fn check_access(&mut self, _access: Accessing<I>) -> Verdict {
        Verdict::Allow
    }

    /// Whether it wants [`Mechanism::before_jump`].
    fn watches_jumps(&self) -> bool {
        false
    }

    /// Sees a call or a return, and may trap in its place. Gives the cycles for which it holds that up.
    fn before_jump(&mut self, _jump: Jump<I>) -> Result<u64, I::Trap> {
        Ok(0)
    }

    /// Sees each system call of a Linux program that runs without a kernel, before the simulator's own calls do. To answer one,
    /// it gives the result, or an error's number negated. Every access is then checked again.
    fn system_call(&mut self, _number: u64, _arguments: [u64; 6], _program: &mut dyn Program) -> Option<i64> {
        None
    }

    /// Does what that software would before the guest starts, with secrets from `seed`.
    fn stand_in(&mut self, _software: StandIn, _seed: u64) {}

    /// What the report must say if the guest has used it.
    fn remark(&self) -> Option<&'static str> {
        None
    }

    /// Its figures. They only grow, and the list is always the same. On RV64 it is told how many data accesses have been
    /// translated.
    fn counters(&self, translated_accesses: u64) -> Vec<Counter>;

    /// Whether the guest has used it, so that the report shows its counters.
    fn is_used(&self) -> bool {
        self.counters(0).iter().any(|counter| counter.value > 0)
    }

    /// What a debugger shows of it, by name. The list is always the same.
    fn registers(&self) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// Its state for a checkpoint, without its counters. A guest that loops while this stays the same may be found stuck.
    fn save(&self) -> Vec<u64>;

    /// Takes up what [`Mechanism::save`] gave. False if `state` is not that.
    fn restore(&mut self, state: &[u64]) -> bool;

    /// Lists the state that decides only its timing, such as a buffer of results. It is loaded after the other state,
    /// and only under the same settings.
    #[doc(hidden)]
    fn exchange_buffers(&mut self, _: &mut saved::Exchange) {}
}

dyn_clone::clone_trait_object!(<I> Mechanism<I> where I: Isa);
