//! What instructions mean.
//!
//! A [`Cpu`] runs pre-decoded [`Blocks`] over RAM, and records what timing needs to know about them. It knows nothing
//! of devices, files or time: when it needs one of those it stops, and says why. Each [`Isa`] has a folder.

pub mod aarch64;
mod blocks;
mod cpu;
mod effects;
mod filter;
mod host_view;
pub mod m5op;
mod mechanism;
mod op;
mod pattern;
mod ram;
mod regvault;
pub mod riscv;
mod snapshot;
mod thread;
pub mod what_if;

pub use blocks::{Block, Blocks, MAX_OPS};
pub use cpu::{Cpu, DeviceRequest, Isa, Shortcuts};
pub use effects::Effects;
pub use mechanism::{
    Accessing, Counter, Effect, Executing, Instruction, Jump, Mechanism, MechanismKind, Program, Revoke, SEED, Stall,
    StandIn, Verdict,
};
pub use op::{Stop, Why};
pub use pattern::Pattern;
pub use ram::{Pages, Ram};
pub use snapshot::CpuState;
