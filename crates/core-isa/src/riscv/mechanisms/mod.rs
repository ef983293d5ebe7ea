//! The built-in mechanisms, each a thin adapter over a crate that knows nothing of processors.

mod regvault;
mod sealpk;

use super::{Counter, MechanismKind};

/// Every mechanism that a hart can have. A new one needs its module and its place here, and nothing else.
pub const ALL: &[MechanismKind] = &[regvault::KIND, sealpk::KIND];

fn counters<const N: usize>(figures: [(&'static str, &'static str, u64); N]) -> Vec<Counter> {
    figures.map(|(name, description, value)| Counter { name, description, value }).into()
}
