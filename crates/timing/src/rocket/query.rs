//! The questions that the rule puts to the core's arrays, and their answers.

use super::lines::Lines;
use super::predictor::{Probe, Shift, Write};
use crate::cache::Holding;
use crate::memo::{self, Ending};
use crate::{MemoryOp, MulDivOp, Precision};

/// Whose address the data cache is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Requester {
    /// This operation of the batch.
    Op(u8),
    /// This step of the walk in progress.
    Walker(u8),
}

/// A question to the arrays, or a change to them.
///
/// The common ones are numbered far apart, so that a `match` compiles to comparisons and not to a jump table. Hosts
/// predict one indirect jump with many targets badly.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
#[rustfmt::skip]
pub(super) enum Query {
    End(Ending) = 0,
    /// Gives a `Prediction`.
    Predict { probe: Probe } = 14,
    /// Whether a branch was taken.
    Taken { op: u8 } = 28,
    /// A load that has not missed the TLB before, as [`Query::Access`] but faster.
    Load { op: u8, bytes: u8 } = 42,
    Store { op: u8, bytes: u8 } = 56,
    /// Looks up the instruction TLB and cache, giving a [`Fetched`]. The TLB counts it as a use only with `touch`.
    Fetch { touch: bool, pc: u64 } = 70,
    /// Gives 1 if that changed the entry.
    Train { shift: Shift, age: u8, taken: bool, index: u16 } = 84,
    /// The same with stores pending.
    LoadAfterStores { op: u8, bytes: u8, stores: u8 } = 98,
    UpdateBtb { write: Write } = 112,
    /// A [`Query::Predict`] that does not count as a use, unless [`Query::TouchBtb`] follows.
    Peek { probe: Probe } = 115,
    ShiftHistory { shift: Shift } = 119,
    /// Where execution goes after the batch.
    NextPc = 126,
    PushReturn { address: u64 } = 140,
    PopReturn = 154,
    /// The top of the return address stack, with bit 0 set; 0 if it is empty.
    PeekReturn = 161,
    /// The cycles that the unit will work, or `most` + 1 if that is more; see [`Query::MoreMulDivCycles`].
    MulDivCycles { op: u8, kind: MulDivOp, bytes: u8, most: u8 } = 168,
    /// The same for the cycles that earlier answers have left over.
    MoreMulDivCycles { most: u8 } = 182,
    /// Empties the way that a miss will use. Gives 1 if it was dirty, else 2 if the missing line was evicted last.
    Evict { who: Requester } = 196,
    Acquire { who: Requester, write: bool } = 210,
    /// The memory system refuses an instruction again. Gives 1 once that has gone on for so long that it never ends.
    Refuse = 217,
    Grant = 224,

    // The rare ones.
    FloatDivCycles { op: u8, precision: Precision } = 225,
    FloatSqrtCycles { op: u8, precision: Precision },
    /// An operation's outcome as it is.
    Outcome { op: u8 },
    /// The low five bits of the clock, this many cycles into the record.
    ClockPhase { elapsed: u32 },
    /// Looks up the instruction TLB alone; 1 if it misses.
    Translate { pc: u64 },
    /// 1 if no entry of the BTB matches this word or the next.
    Unpredicted { pc: u64 },
    TouchBtb,
    FlushBtb,
    StartRefill { pc: u64 },
    /// Operations from `unstarted` on have not written memory yet.
    FinishRefill { keep: bool, unstarted: u8 },
    FlushIcache,
    /// Fetch starts to use the machine's current mode and page table.
    SwitchContext,
    /// The address that the batch's fence names.
    FencedAddress,
    FenceTranslations,
    MissItlb { pc: u64 },
    RefillItlb { keep: bool },
    /// Begins a walk for an operation, or else for fetch. Gives its last step, plus 4 if that cannot be read, or 8 if
    /// it finds a valid base page.
    StartWalk { op: Option<u8>, unstarted: u8 },
    /// Whether the PTE cache has this step.
    CachedPte { step: u8 },
    CachePte { step: u8 },
    /// Looks up the data cache, giving a [`Lookup`], plus [`RAW_HAZARD`] if it reads bytes of one of the `stores`.
    /// Bit 0 of `stores` is the latest store, bit 1 the one before.
    Access { who: Requester, kind: MemoryOp, bytes: u8, stores: u8, walked: bool },
    /// [`RAW_HAZARD`] or 0, for a load that is killed and so looks nothing up.
    Overlaps { op: u8, bytes: u8, stores: u8 },
    MarkDirty { op: u8 },
    /// Takes the right to write from the line that fetch is missing. Gives what the data cache held.
    Probe,
    /// 1 if both caches have asked for the same line.
    SameLine,
    /// Both caches want the bus; 1 if the data cache wins.
    Arbitrate,
    UseBusForDevice,
}

// Two nodes of the memo fill a cache line of the host.
const _: () = assert!(size_of::<Query>() == 16);

impl memo::Query for Query {
    fn end(ending: Ending) -> Self {
        Query::End(ending)
    }

    fn ending(&self) -> Option<Ending> {
        if let Query::End(ending) = self { Some(*ending) } else { None }
    }
}

/// The answer to [`Query::Fetch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fetched {
    /// `lookups` has a bit for each word that the predictors must be asked about. A fetch that `faults` may hit too.
    Hit {
        contents: u32,
        lookups: u16,
        faults: bool,
    },
    Miss,
    TlbMiss,
    Fault,
}

/// What fetch makes of that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Hit,
    Miss,
    TlbMiss,
    Fault,
}

impl Fetched {
    /// Gives the number of the line that is read too.
    #[inline]
    pub fn reading(self) -> (Reading, u32) {
        match self {
            Fetched::Hit { contents, faults, .. } => (if faults { Reading::Fault } else { Reading::Hit }, contents),
            Fetched::Miss => (Reading::Miss, Lines::BLANK),
            Fetched::TlbMiss => (Reading::TlbMiss, Lines::BLANK),
            Fetched::Fault => (Reading::Fault, Lines::BLANK),
        }
    }

    #[inline]
    pub fn encode(self) -> u64 {
        match self {
            Fetched::Hit { contents, lookups, faults } => {
                u64::from(contents) << 32 | u64::from(lookups) << 16 | u64::from(faults) << 2
            }
            Fetched::Miss => 1,
            Fetched::TlbMiss => 2,
            Fetched::Fault => 3,
        }
    }

    /// Those of an encoded hit.
    #[inline(always)]
    pub fn contents(hit: u64) -> u32 {
        (hit >> 32) as u32
    }

    /// Adds to the `lookups` of an encoded hit.
    #[inline(always)]
    pub fn with_lookups(hit: u64, lookups: u16) -> u64 {
        hit | u64::from(lookups) << 16
    }

    #[inline]
    pub fn decode(answer: u64) -> Self {
        match answer % 4 {
            0 => Fetched::Hit {
                contents: (answer >> 32) as u32,
                lookups: (answer >> 16) as u16,
                faults: answer & 4 != 0,
            },
            1 => Fetched::Miss,
            2 => Fetched::TlbMiss,
            _ => Fetched::Fault,
        }
    }
}

/// The answer to [`Query::Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lookup {
    Hit,
    /// A write to a line that is not dirty yet.
    CleanHit,
    Miss,
    TlbMiss,
    CoreDevice,
    ExternalDevice,
    Fault,
}

pub(super) const RAW_HAZARD: u64 = 8;

impl Lookup {
    pub fn decode(answer: u64) -> Self {
        use Lookup::*;
        [Hit, CleanHit, Miss, TlbMiss, CoreDevice, ExternalDevice, Fault][(answer % RAW_HAZARD) as usize]
    }

    pub fn of(holding: Holding, kind: MemoryOp) -> Self {
        match holding {
            Holding::Nothing => Lookup::Miss,
            Holding::Branch if kind != MemoryOp::Load => Lookup::Miss,
            Holding::Trunk if kind.writes() => Lookup::CleanHit,
            _ => Lookup::Hit,
        }
    }
}
