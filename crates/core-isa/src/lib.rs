//! What instructions mean.
//!
//! A hart runs pre-decoded blocks over RAM, and records what timing needs to know about them. It knows nothing of
//! devices, files or time: when it needs one of those it stops, and says why.

mod filter;
mod pattern;
mod ram;
pub mod riscv;

pub use pattern::Pattern;
pub use ram::Ram;
