//! RV64GC with M, S and U modes. Where the architecture leaves a choice, it is made as Rocket makes it.

#[macro_use]
mod row;

mod blocks;
mod csr;
mod decode;
mod extensions;
mod hart;
mod mechanism;
pub mod mechanisms;
mod memory;
mod op;
mod thread;
mod translate;
mod trap;
mod trigger;

pub use blocks::{Block, Blocks};
pub use csr::Interrupts;
pub use hart::{Hart, Options};
pub use mechanism::{Counter, Effect, Executing, Instruction, Mechanism, MechanismKind, Revoke, Verdict};
pub use memory::DeviceRequest;
pub use op::{Stop, Why};
pub use row::Format;
pub use trap::{Exception, Trap};
