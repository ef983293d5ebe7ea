//! The wires between the core and the memory system, packed into words for its automaton.

use serde::{Deserialize, Serialize};

use crate::automaton::Edge;
use crate::ledger::Charge;
use crate::rocket::query::{Lookup, RAW_HAZARD};
use crate::rocket::uop::Written;
use crate::{Cause, MemoryOp};

/// What an instruction puts on the data cache's port as it leaves decode. One that is no request leaves a command too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Command {
    #[default]
    None,
    Idle,
    IdleRead,
    Read,
    Write,
    /// `sfence.vma`, which passes through the cache.
    Fence,
}

impl Command {
    pub fn is_request(self) -> bool {
        matches!(self, Command::Read | Command::Write | Command::Fence)
    }
}

bitflags::bitflags! {
    /// What the core tells the memory system in one cycle. The low five bits are a [`Command`] and an access that hits.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Inputs: u64 {
        const LOADS = 1 << 3;
        const STORES = 1 << 4;
        /// Fetch will ask for a line in the next cycle.
        const WANTS_LINE = 1 << 5;
        const MISSED_ITLB = 1 << 6;
        /// The fetch that missed has not been dropped.
        const WANTS_WALK = 1 << 7;
        const FENCE_INSTRUCTIONS = 1 << 8;
        const FENCE_TRANSLATIONS = 1 << 9;
        /// The core kills the load in stage 1, which overlaps a pending store.
        const KILLS_OVERLAP = 1 << 18;
        const _ = !0;
    }
}

impl Inputs {
    const TIMER_SHIFT: u32 = 10;
    const KIND_SHIFT: u32 = 16;
    const ANSWER_SHIFT: u32 = 20;
    const WRITES_SHIFT: u32 = 24;
    const CHARGE_SHIFT: u32 = 32;
    const ATOMICS: [MemoryOp; 3] = [MemoryOp::Amo, MemoryOp::LoadReserved, MemoryOp::StoreConditional];

    /// The access in the memory stage, and the answer to its lookup.
    #[inline(always)]
    pub fn looked_up(kind: MemoryOp, answer: u8) -> Self {
        let kind = match Self::ATOMICS.iter().position(|&atomic| atomic == kind) {
            Some(index) => (index as u64 + 1) << Self::KIND_SHIFT,
            None if kind == MemoryOp::Load => Self::LOADS.bits(),
            None => Self::STORES.bits(),
        };
        Self::from_bits_retain(kind | u64::from(answer) << Self::ANSWER_SHIFT)
    }

    /// What that access writes if it goes to a device, and who pays for the wait.
    pub fn to_device(writes: Written, charge: Charge) -> Self {
        Self::from_bits_retain(
            u64::from(writes.bits()) << Self::WRITES_SHIFT | u64::from(charge.index()) << Self::CHARGE_SHIFT,
        )
    }

    #[inline(always)]
    pub fn expired(timer: Timer) -> Self {
        Self::from_bits_retain(1 << Self::TIMER_SHIFT << timer as u32)
    }

    pub(super) fn command(self) -> Command {
        use Command::*;
        [None, Idle, IdleRead, Read, Write, Fence][self.bits() as usize % 8]
    }

    /// The access, what its lookup found, and whether it overlaps a pending store.
    pub(super) fn access(self) -> Option<(MemoryOp, Lookup, bool)> {
        let kind = match (self.bits() >> Self::KIND_SHIFT) as usize % 4 {
            _ if self.contains(Self::LOADS) => MemoryOp::Load,
            _ if self.contains(Self::STORES) => MemoryOp::Store,
            atomic => Self::ATOMICS[atomic.checked_sub(1)?],
        };
        let answer = self.bits() >> Self::ANSWER_SHIFT;
        Some((kind, Lookup::decode(answer), answer & RAW_HAZARD != 0))
    }

    pub(super) fn device_result(self) -> (Written, Charge) {
        let field = |shift: u32| self.bits() >> shift;
        (Written::from_bits(field(Self::WRITES_SHIFT) as u8), Charge::from_index(field(Self::CHARGE_SHIFT) as u16))
    }
}

bitflags::bitflags! {
    /// What the memory system tells the core at the end of a cycle. The flags are about the next one.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Outputs: u32 {
        /// The pending stores, which a read must not overlap: bit 0 for the latest, bit 1 for the one before.
        const STORES = 3;
        /// It took the request of the instruction that enters the memory stage.
        const ACCEPTED = 1 << 2;
        /// The opposite of `io.cpu.ordered`.
        const UNORDERED = 1 << 3;
        /// A line is on its way to the instruction cache.
        const REFILLING = 1 << 4;
        /// The instruction TLB is handling a miss.
        const ITLB_BUSY = 1 << 5;
        /// A beat of a refill is written to the instruction cache.
        const BEAT = 1 << 6;
        const LAST_BEAT = 1 << 7;
        /// A cause, or zero.
        const BLOCKED = 31 << Self::BLOCKED_SHIFT;

        // A plain cycle cannot deal with the rest.
        /// The instruction TLB is asking for the walker.
        const ITLB_REQUESTING = 1 << 13;
        /// The walker writes it, so every lookup misses.
        const ITLB_REFILL = 1 << 14;
        /// A device load has yet to write its register.
        const DEVICE_LOAD = 1 << 15;
        /// It is in write-back.
        const STARTS_DEVICE_LOAD = 1 << 16;
        /// Its data takes the write port a cycle later (`replay_next`).
        const REPLAY_NEXT = 1 << 17;
        const USES_WRITE_PORT = 1 << 18;

        const QUIET = Self::ITLB_REQUESTING.bits() - 1;
        /// Those that never last.
        const BRIEF = Self::ITLB_REQUESTING.bits() | Self::ITLB_REFILL.bits() | Self::STARTS_DEVICE_LOAD.bits()
            | Self::REPLAY_NEXT.bits() | Self::USES_WRITE_PORT.bits();
        const _ = !0;
    }
}

impl Outputs {
    /// Each of these fields is a cause, or zero.
    const BLOCKED_SHIFT: u32 = 8;
    const BUSY_SHIFT: u32 = 21;
    const NACK_SHIFT: u32 = 26;

    pub(super) fn causes(blocked: Option<Cause>, busy: Option<Cause>, nack: Option<Cause>) -> Self {
        let field = |cause: Option<Cause>, shift: u32| cause.map_or(0, |cause| cause as u32) << shift;
        Self::from_bits_retain(
            field(blocked, Self::BLOCKED_SHIFT) | field(busy, Self::BUSY_SHIFT) | field(nack, Self::NACK_SHIFT),
        )
    }

    #[inline(always)]
    pub fn of(edge: Edge) -> Self {
        Self::from_bits_retain(edge.outputs)
    }

    #[inline(always)]
    fn cause(self, shift: u32) -> Option<Cause> {
        Some((self.bits() >> shift) as usize % 32).filter(|&index| index != 0).map(|index| Cause::ALL[index])
    }

    /// Why an access may not leave decode in the next cycle (`dcache_blocked`).
    #[inline(always)]
    pub fn blocked(self) -> Option<Cause> {
        self.cause(Self::BLOCKED_SHIFT)
    }

    /// Why it did not take the request of the instruction in execute.
    #[inline(always)]
    pub fn busy(self) -> Option<Cause> {
        self.cause(Self::BUSY_SHIFT)
    }

    /// Why it refuses the access that enters write-back.
    #[inline(always)]
    pub fn nack(self) -> Option<Cause> {
        self.cause(Self::NACK_SHIFT)
    }

    /// Without those two.
    #[inline(always)]
    pub fn lasting(self) -> Self {
        Self::from_bits_retain(self.bits() % (1 << Self::BUSY_SHIFT))
    }

    #[inline(always)]
    pub fn is_quiet(self) -> bool {
        self.bits() <= Self::QUIET.bits()
    }

    /// Whether a line is on its way to fetch, and it will stay quiet if it is left alone.
    #[inline(always)]
    pub fn only_refills(self) -> bool {
        self.is_quiet() && self & (Self::REFILLING | Self::ITLB_BUSY) == Self::REFILLING
    }

    /// Whether a stalled decode can tell these from the `earlier` ones.
    #[inline(always)]
    pub fn differs_for_decode(self, earlier: Self) -> bool {
        (self ^ earlier).intersects(Self::UNORDERED | Self::BLOCKED | !Self::QUIET)
    }

    #[inline(always)]
    pub fn stores(self) -> u8 {
        (self & Self::STORES).bits() as u8
    }
}

/// A wait for memory. The core counts these down, so that the memory system has the same few states at any latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    Instructions,
    Data,
    Victim,
    ProbedLine,
}

impl Timer {
    pub const ALL: [Timer; 4] = [Timer::Instructions, Timer::Data, Timer::Victim, Timer::ProbedLine];
}

/// The memory system's form of a `Query`, without what only the core knows. `step` is the walker's, or none for the core.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Question {
    Start(Timer),
    StartRefill,
    FinishRefill { keep: bool },
    RefillItlb { keep: bool },
    StartWalk { data: bool },
    CachedPte { step: u8 },
    CachePte { step: u8 },
    LoadPte { step: u8, stores: u8 },
    MarkDirty,
    Evict { step: Option<u8> },
    Acquire { step: Option<u8>, write: bool },
    Grant,
    Probe,
    SameLine,
    Arbitrate,
    UseBusForDevice,
}

pub(super) type Ask<'a> = &'a mut dyn FnMut(Question) -> u8;
