//! Cycle counts for a stream of operations, each cycle with a cause and an owner.
//!
//! Timing never learns what an instruction means. It is given [`Batch`]es of operations that have already run, their
//! [`Outcomes`] (data addresses, operands of variable-latency units), and [`Code`], from which it fetches and which
//! turns instruction bits into [`Shape`]s. Nothing ties these to what the guest really executed, so a caller may add
//! timing-only operations, with fetch and data addresses of their own.
//!
//! A core is a plain rule over a small state. What it needs from large tables (caches, predictors) it
//! asks through queries, so that in hot code the memo can replay the rule exactly without running it.

pub mod a55;
mod automaton;
mod batch;
mod cache;
mod feed;
mod ledger;
mod memo;
pub mod rocket;
mod shape;

pub use batch::{AccessKind, Batch, Code, End, FetchContext, MAX_BATCH, Outcomes, Ranges};
pub use cache::{Geometry, LINE_SIZE};
pub use feed::{Feed, Outline, Source};
pub use ledger::{Basis, Cause, Ledger, Owner, Owners};
pub use shape::{Class, Flags, MemoryOp, MulDivOp, Precision, Resources, Shape, Transfer};
