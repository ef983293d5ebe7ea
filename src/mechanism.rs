//! Hardware of your own, through the trait that RegVault and SealPK use.
//!
//! Implement [`Mechanism`] for one instruction set or both, describe it with a [`MechanismKind`], and give that to
//! [`Config::add_mechanism`](crate::Config::add_mechanism). [`main_with`](crate::main_with) then makes a whole `simulate` of it.
//! `impl<I: Isa> Mechanism<I>` serves both; of that trait, only its name and the types that these methods use are stable.
//!
//! ```
//! use tollgate::mechanism::{Counter, Jump, Mechanism, MechanismKind, riscv};
//!
//! /// Makes each call take one more cycle.
//! #[derive(Clone, Default)]
//! struct Toll(u64);
//!
//! impl Mechanism<riscv::Rv64> for Toll {
//!     fn watches_jumps(&self) -> bool {
//!         true
//!     }
//!
//!     fn before_jump(&mut self, jump: Jump<riscv::Rv64>) -> Result<u64, riscv::Trap> {
//!         self.0 += u64::from(jump.is_call);
//!         Ok(jump.is_call.into())
//!     }
//!
//!     fn counters(&self, _: u64) -> Vec<Counter> {
//!         Counter::list([("calls", "calls", self.0)])
//!     }
//!
//!     fn save(&self) -> Vec<u64> {
//!         Vec::new()
//!     }
//!
//!     fn restore(&mut self, state: &[u64]) -> bool {
//!         state.is_empty()
//!     }
//! }
//!
//! let mut config = tollgate::Config::default();
//! config.add_mechanism(MechanismKind::new("toll", &[], |_| Some(Box::new(Toll::default()))))?;
//! let mut machine = tollgate::Machine::new(&std::fs::read("examples/kernel.elf")?, &config)?;
//! machine.run();
//! let toll = &machine.report().mechanisms["toll"];
//! assert_eq!(toll.counter("calls"), Some(toll.cycles));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use config::{Key, Settings};
pub use core_isa::{
    Accessing, Counter, Effect, Executing, Instruction, Isa, Jump, Mechanism, MechanismKind, Program, Revoke, StandIn,
    Verdict,
};
pub use mmu::Access;

/// What a mechanism for RV64 needs.
pub mod riscv {
    pub use core_isa::riscv::{Exception, Format, Rv64, Trap};
    pub use mmu::Privilege;
}

/// What one for AArch64 needs.
pub mod aarch64 {
    pub use core_isa::aarch64::{Aarch64, Format, Level, Trap};
}
