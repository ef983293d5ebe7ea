//! Armv8.2-A as the Cortex-A55 has it, in AArch64 state alone: EL0, EL1 and EL2.
//!
//! Where the architecture leaves a choice, it is made as QEMU makes it.

#[macro_use]
mod row;

mod application;
mod checkpoint;
mod decode;
mod effects;
mod estimate;
mod exception;
mod float;
mod instructions;
mod mechanisms;
mod memory;
mod pe;
mod system;
mod translate;
mod what_if;

pub use application::UserTrap;
pub use decode::{Encoding, encodings};
pub use exception::{Lines, Trap};
pub use mechanisms::Format;
pub use pe::{Aarch64, Level, Options, Pe};
pub use system::{HostCall, PrivateLines};

type Op = crate::op::Op<Aarch64>;
type Rest<'a> = crate::thread::Rest<'a, Aarch64>;
type Handler = crate::thread::Handler<Aarch64>;
