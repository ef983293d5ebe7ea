//! RV64GC with M, S and U modes. Where the architecture leaves a choice, it is made as Rocket makes it.

#[macro_use]
mod row;

mod csr;
mod decode;
mod effects;
mod extensions;
mod firmware;
mod hart;
mod mechanisms;
mod memory;
mod translate;
mod trap;
mod trigger;
mod what_if;

pub use csr::Interrupts;
pub use hart::{Hart, Options, Rv64};
pub use row::Format;
pub use trap::{Exception, Trap};

type Op = crate::op::Op<Rv64>;
type Rest<'a> = crate::thread::Rest<'a, Rv64>;
type Handler = crate::thread::Handler<Rv64>;
