//! What the rule asks of the arrays.

use super::shape::{Arithmetic, Service};
use crate::Owner;
use crate::memo::{self, Ending};

/// `op` is an index into the batch, `at` the cycles since the record began, and `owner` pays for any wait. Most have
/// no answer, so that the memo seldom forks.
#[derive(Clone, Copy, Debug)]
pub(super) enum Query {
    End(Ending),
    /// Looks up the line of an instruction.
    Fetch {
        pc: u64,
        at: u32,
        owner: Owner,
    },
    /// Waits for the translation alone.
    TranslateFetch {
        at: u32,
        owner: Owner,
    },
    /// 1 if the data comes later than a hit's.
    Load {
        op: u8,
        bytes: u8,
        at: u32,
        owner: Owner,
    },
    /// The same for an access that also writes.
    Modify {
        op: u8,
        bytes: u8,
        at: u32,
        owner: Owner,
    },
    /// Waits for all such data.
    AwaitLoads {
        at: u32,
    },
    Store {
        op: u8,
        bytes: u8,
        at: u32,
        owner: Owner,
    },
    Prefetch {
        op: u8,
        at: u32,
        owner: Owner,
    },
    /// This and the next three give a [`Steer`].
    Branch {
        pc: u64,
        op: u8,
        owner: Owner,
    },
    Jump {
        pc: u64,
        calls: bool,
        owner: Owner,
    },
    Indirect {
        pc: u64,
        calls: bool,
        owner: Owner,
    },
    Return,
    /// Where execution goes on behind the batch.
    NextPc,
    /// How much longer than its shortest an operation takes.
    ExtraCycles {
        op: u8,
        arithmetic: Arithmetic,
    },
    Lookaside {
        op: u8,
        owner: Owner,
    },
    Serve {
        service: Service,
        op: u8,
        at: u32,
        owner: Owner,
    },
}

impl memo::Query for Query {
    fn end(ending: Ending) -> Self {
        Query::End(ending)
    }

    #[inline(always)]
    fn ending(&self) -> Option<Ending> {
        if let Query::End(ending) = self { Some(*ending) } else { None }
    }
}

bitflags::bitflags! {
    /// What became of a branch.
    #[derive(Clone, Copy)]
    pub(super) struct Steer: u64 {
        const TAKEN = 1;
        const MISPREDICTED = 2;
    }
}

impl Steer {
    #[inline(always)]
    pub fn answer(taken: bool, mispredicted: bool) -> u64 {
        u64::from(taken) * Steer::TAKEN.bits() + u64::from(mispredicted) * Steer::MISPREDICTED.bits()
    }
}
