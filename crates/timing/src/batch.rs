//! What a timing model is given: operations that have run, their outcomes, and the code to fetch from.

use mmu::{Fence, Privilege, Walk};

use crate::{Class, LINE_SIZE, Owner, Shape};

/// The most operations in a batch, a trapping one included.
pub const MAX_BATCH: usize = 64;

/// How a batch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The last operation is not a taken branch.
    Next,
    /// It is a taken branch or a jump.
    Taken,
    /// The operation after the last traps, or an interrupt takes its place.
    Trap,
    /// The operation after the last is a data access that traps. It has an outcome.
    AccessTrap,
}

/// A run of consecutive operations, of which only the last may be a taken branch, a jump or a flush.
///
/// It starts at the address where the batch before it left off.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Equal numbers promise equal `bits`, as far as both go.
    pub serial: u32,
    /// The operations' encodings, as [`Code::shape`] takes them. There may be more than retired, unless it ends with
    /// [`End::Next`].
    pub bits: &'a [u32],
    /// How many of them retired.
    pub retired: u8,
    /// What happened then.
    pub end: End,
    /// Where execution goes on.
    pub next_pc: u64,
    /// The operations' outcomes.
    pub outcomes: &'a Outcomes,
}

impl Batch<'_> {
    /// How many operations retire if no branch is taken, and what happens then. A rule may read this and `bits`
    /// without a query. It asks about each branch, so that batches that differ only late share their early records.
    #[inline]
    pub(crate) fn plan(&self) -> (u8, End) {
        match self.end {
            End::Next | End::Taken => (self.bits.len() as u8, End::Next),
            _ => (self.retired, self.end),
        }
    }

    /// The operation that was a taken transfer; `u8::MAX` if none.
    #[inline]
    pub(crate) fn taken(&self) -> u8 {
        if self.end == End::Taken { self.retired.wrapping_sub(1) } else { u8::MAX }
    }

    /// Takes the writes of the operations from `first` on out of a copy of the memory at `address`, which is aligned.
    /// They have run, but fetch must not see them before their time.
    pub(crate) fn undo_writes(&self, first: u8, address: u64, copy: &mut [u8], code: &dyn Code) {
        for op in (first..self.retired).rev() {
            let (written, kind, _) = self.outcomes.access(op);
            let offset = written.wrapping_sub(address);
            if offset < copy.len() as u64
                && kind == AccessKind::Memory
                && let Class::Memory(access, size) = code.shape(self.bits[usize::from(op)]).class
                && access.writes()
            {
                let old = self.outcomes.operands(op).1.to_le_bytes();
                copy[offset as usize..][..size.into()].copy_from_slice(&old[..size.into()]);
            }
        }
    }

    #[inline]
    pub(crate) fn key(&self) -> u64 {
        let (operations, end) = self.plan();
        key(self.serial, operations, end)
    }
}

/// What the memo knows a batch by. The low 16 bits are left for the memo.
#[inline(always)]
pub(crate) fn key(serial: u32, operations: u8, end: End) -> u64 {
    u64::from(serial) << 32 | u64::from(operations) << 24 | (end as u64) << 16
}

/// Where a data access went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// To cacheable memory.
    Memory,
    /// To a device beside the core, such as the timer.
    CoreDevice,
    /// To a device behind the external bus.
    ExternalDevice,
    /// Nowhere: it faults.
    Fault,
}

/// What the bits of each operation in a batch do not tell. Operations are named by their index.
#[derive(Clone, Debug)]
pub struct Outcomes {
    /// An address with the marks below, a first operand, or a latency. Any byte is a valid index.
    first: [u64; 256],
    second: [u64; 256],
    walks: [Walk; MAX_BATCH],
    /// What the batch's `FenceTranslations` removes.
    pub fence: Fence,
    /// What translating took on an Arm core.
    pub translations: crate::a55::Translations,
}

const KIND_SHIFT: u32 = 61;
const WALKED: u64 = 1 << 63;

impl Default for Outcomes {
    fn default() -> Self {
        let (walks, translations) = ([Walk::default(); MAX_BATCH], Default::default());
        Outcomes { first: [0; _], second: [0; _], walks, fence: Fence::All, translations }
    }
}

impl Outcomes {
    /// Records the outcome of a `Lookaside` or `Coprocessor` operation, or the physical address of an access that
    /// hit the TLB and went to memory.
    #[inline]
    pub fn set(&mut self, op: u8, value: u64) {
        self.first[usize::from(op)] = value;
    }

    /// Records the operands of a unit whose latency depends on them.
    #[inline]
    pub fn set_operands(&mut self, op: u8, first: u64, second: u64) {
        self.set(op, first);
        self.second[usize::from(op)] = second;
    }

    /// Records what a write to memory replaces.
    #[inline]
    pub fn set_overwritten(&mut self, op: u8, old: u64) {
        self.second[usize::from(op)] = old;
    }

    /// Records any data access, with its walk if it missed the TLB.
    pub fn set_access(&mut self, op: u8, address: u64, kind: AccessKind, walk: Option<Walk>) {
        let walked = walk.map_or(0, |walk| {
            self.walks[usize::from(op) % MAX_BATCH] = walk;
            WALKED
        });
        self.set(op, address & !(u64::MAX << KIND_SHIFT) | (kind as u64) << KIND_SHIFT | walked);
    }

    /// What [`Outcomes::set`] would take to restore one.
    #[inline]
    pub fn get(&self, op: u8) -> u64 {
        self.first[usize::from(op)]
    }

    #[inline]
    pub(crate) fn operands(&self, op: u8) -> (u64, u64) {
        (self.get(op), self.second[usize::from(op)])
    }

    #[inline]
    pub(crate) fn access(&self, op: u8) -> (u64, AccessKind, Option<&Walk>) {
        use AccessKind::*;
        let outcome = self.get(op);
        let kind = match outcome >> KIND_SHIFT & 3 {
            0 => Memory,
            1 => CoreDevice,
            2 => ExternalDevice,
            _ => Fault,
        };
        let walk = (outcome & WALKED != 0).then(|| &self.walks[usize::from(op) % MAX_BATCH]);
        (outcome & !(u64::MAX << KIND_SHIFT), kind, walk)
    }
}

/// How fetch addresses are translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchContext {
    /// The mode that fetches.
    pub privilege: Privilege,
    /// The root page table, if fetches are translated.
    pub root: Option<u64>,
}

/// The code ranges that have owners.
pub trait Ranges {
    /// The owner of the declared code range that holds `pc`, which outranks a shape's own.
    /// If the answers change, the model must be told to forget.
    fn range_owner(&self, pc: u64) -> Option<Owner>;

    /// Whether any range is declared.
    fn has_ranges(&self) -> bool;
}

/// The program as Rocket's fetch unit sees it, wrong paths included.
pub trait Code: Ranges + 'static {
    /// The shape of an encoding. It must never change, and its [`Shape::transfer`] must follow from the low 16 bits.
    fn shape(&self, bits: u32) -> Shape;

    /// The cache line at an aligned physical address, if that is memory.
    fn line(&self, address: u64) -> Option<&[u8; LINE_SIZE as usize]>;

    /// Walks the page tables, changing nothing. `earlier` takes the address of each entry and what memory holds, and gives what to use.
    fn walk(&self, root: u64, address: u64, earlier: &dyn Fn(u64, u64) -> u64) -> Walk;

    /// The context once the batch has run.
    fn context(&self) -> FetchContext;
}
