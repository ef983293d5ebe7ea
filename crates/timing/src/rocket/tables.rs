//! The core's arrays, which are too large for the rule's state, and the queries that reach them.
//!
//! This is the timed simulator's inner loop: when the memo replays a batch, only [`World::answer`] runs.

use mmu::{Access, Fence, Permit, Privilege, PseudoLru, Tlb, Touch, Victims, Walk, sv39};

use super::predecode::{Lines, Shapes};
use super::predictor::{Kind, Predictor, Shift, Slot, Update};
use super::{Parameters, latency};
use crate::cache::{Cache, Holding, Way};
use crate::memo::Tables;
use crate::{AccessKind, Batch, Code, FetchContext, LINE_SIZE, MemoryOp, MulDivOp, Precision};

const PTE_CACHE_ENTRIES: usize = 8;
const FETCH_PAGES: usize = 16;

/// Counts of misses, wrong-path ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// Refills of the instruction cache.
    pub icache_misses: u64,
    /// Refills of the data cache.
    pub dcache_misses: u64,
    /// Dirty lines that it evicted.
    pub dcache_writebacks: u64,
    /// Walks for the instruction TLB.
    pub itlb_misses: u64,
    /// Walks for the data TLB.
    pub dtlb_misses: u64,
}

/// Whose address the data cache is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Requester {
    /// This operation of the batch.
    Op(u8),
    /// This step of the walk in progress.
    Walker(u8),
}

/// A question to the arrays, or a change to them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Query {
    /// Where execution goes after the batch.
    NextPc,
    /// An operation's outcome as it is.
    Outcome {
        op: u8,
    },
    MulDivCycles {
        op: u8,
        kind: MulDivOp,
        bytes: u8,
    },
    FloatDivCycles {
        op: u8,
        precision: Precision,
    },
    FloatSqrtCycles {
        op: u8,
        precision: Precision,
    },
    /// The low five bits of the clock, this many cycles into the batch.
    ClockPhase {
        elapsed: u32,
    },

    /// Looks up the instruction TLB and cache, giving a [`Fetched`].
    Fetch {
        pc: u64,
        touch: bool,
    },
    /// Looks up the instruction TLB alone; 1 if it misses.
    Translate {
        pc: u64,
    },
    /// Gives a `Prediction`.
    Predict {
        pc: u64,
        shift: Shift,
        holds_branch: bool,
        touch: bool,
    },
    TouchBtb,
    /// The target for the next `UpdateBtb`; two addresses would make every query larger.
    AimBtb {
        target: u64,
    },
    UpdateBtb {
        pc: u64,
        update: Update,
    },
    FlushBtb,
    ShiftHistory {
        shift: Shift,
    },
    Train {
        pc: u64,
        shift: Shift,
        age: u8,
        taken: bool,
    },
    /// The top of the return address stack, with bit 0 set; 0 if it is empty.
    PeekReturn,
    PushReturn {
        address: u64,
    },
    PopReturn,
    StartRefill {
        pc: u64,
    },
    FinishRefill {
        keep: bool,
    },
    FlushIcache,
    /// Fetch starts to use the machine's current mode and page table.
    SwitchContext,
    /// The address that the batch's fence names.
    FencedAddress,
    FenceTranslations,
    MissItlb {
        pc: u64,
    },
    RefillItlb {
        keep: bool,
    },

    /// Begins a walk for an operation, or else for fetch. Gives its steps, plus 4 if the last cannot be read.
    StartWalk {
        op: Option<u8>,
    },
    /// Whether the PTE cache has this step.
    CachedPte {
        step: u8,
    },
    CachePte {
        step: u8,
    },

    /// A load or store that has not missed the TLB before, as [`Query::Access`] but faster.
    Load {
        op: u8,
        bytes: u8,
        stores: u8,
    },
    Store {
        op: u8,
        bytes: u8,
    },
    /// Looks up the data cache, giving a [`Lookup`], plus [`RAW_HAZARD`] if it reads bytes of one of the `stores`.
    /// Bit 0 of `stores` is the latest store, bit 1 the one before.
    Access {
        who: Requester,
        kind: MemoryOp,
        bytes: u8,
        stores: u8,
        walked: bool,
    },
    MarkDirty {
        op: u8,
    },
    /// Empties the way that a miss will use. Gives 1 if it was dirty, else 2 if the missing line was evicted last.
    Evict {
        who: Requester,
    },
    Acquire {
        who: Requester,
        write: bool,
    },
    Grant,
    /// Takes the right to write from the line that fetch is missing. Gives what the data cache held.
    Probe,
    /// Both caches want the bus; 1 if the data cache wins.
    Arbitrate,
    UseBusForDevice,
}

/// The answer to [`Query::Fetch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fetched {
    /// `lookups` has a bit for each word that the predictors must be asked about.
    Hit {
        contents: u32,
        lookups: u16,
    },
    Miss,
    TlbMiss,
    Fault,
}

impl Fetched {
    #[inline]
    fn encode(self) -> u64 {
        match self {
            Fetched::Hit { contents, lookups } => u64::from(contents) << 32 | u64::from(lookups) << 16,
            Fetched::Miss => 1,
            Fetched::TlbMiss => 2,
            Fetched::Fault => 3,
        }
    }

    pub fn decode(answer: u64) -> Self {
        let hit = Fetched::Hit { contents: (answer >> 32) as u32, lookups: (answer >> 16) as u16 };
        [hit, Fetched::Miss, Fetched::TlbMiss, Fetched::Fault][answer as usize % 4]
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

    #[inline]
    fn of(holding: Holding, kind: MemoryOp) -> Self {
        match holding {
            Holding::Nothing => Lookup::Miss,
            Holding::Branch if kind != MemoryOp::Load => Lookup::Miss,
            Holding::Trunk if kind.writes() => Lookup::CleanHit,
            _ => Lookup::Hit,
        }
    }
}

/// A recent answer of the instruction TLB.
#[derive(Clone, Copy)]
struct FetchPage {
    page: u64,
    offset: u64,
    touch: Touch,
}

const NO_FETCH_PAGES: [FetchPage; FETCH_PAGES] =
    [FetchPage { page: u64::MAX, offset: 0, touch: Touch::NONE }; FETCH_PAGES];

pub(super) struct Arrays {
    pub parameters: Parameters,
    pub events: Events,
    pub shapes: Shapes,
    pub lines: Lines,
    predictor: Predictor,
    btb_target: u64,
    icache: Cache,
    /// The physical line that the instruction cache is waiting for.
    refill: u64,
    context: FetchContext,
    itlb: Tlb,
    fetch_pages: [FetchPage; FETCH_PAGES],
    itlb_miss: (u64, Victims),
    walk: Walk,
    pte_cache: [Option<u64>; PTE_CACHE_ENTRIES],
    pte_recency: PseudoLru,
    dcache: Cache,
    /// The last two stores, the latest first, as `footprint`s.
    stores: [u64; 2],
    /// The address bits that the data cache compares between a load and a pending store.
    hazard_mask: u64,
    /// The way that the data cache is waiting to fill, and with what.
    grant: (usize, Way),
    evicted: u64,
    data_used_bus_last: bool,
}

impl Arrays {
    pub fn new(parameters: Parameters, entry: u64) -> Self {
        let mut arrays = Arrays {
            parameters,
            events: Events::default(),
            shapes: Shapes::new(),
            lines: Lines::default(),
            predictor: Predictor::new(parameters.btb_entries, parameters.ras_entries),
            btb_target: 0,
            icache: Cache::new(parameters.icache),
            refill: 0,
            context: FetchContext { privilege: Privilege::Machine, root: None },
            itlb: Tlb::new(parameters.itlb_entries),
            fetch_pages: NO_FETCH_PAGES,
            itlb_miss: (0, Victims::default()),
            walk: Walk::default(),
            pte_cache: [None; PTE_CACHE_ENTRIES],
            pte_recency: PseudoLru::new(PTE_CACHE_ENTRIES),
            dcache: Cache::new(parameters.dcache),
            stores: [0; 2],
            hazard_mask: (parameters.dcache.sets as u64 * LINE_SIZE - 1) & !7,
            grant: (0, Way::EMPTY),
            evicted: 0,
            data_used_bus_last: true,
        };
        arrays.boot(entry);
        arrays
    }

    /// Leaves the traces of the reference board's boot code: three lines fetched, and three jumps to reach `entry`.
    /// They set the phase of the replacement policies, and so which lines and entries the program later loses.
    fn boot(&mut self, entry: u64) {
        for (pc, target, kind) in
            [(0x1_0042, 0x1_0000, Kind::Jump), (0x1_0014, 0x1000_0000, Kind::Jump), (0x1000_000a, entry, Kind::Return)]
        {
            self.icache.step();
            self.predictor.update(pc, target, Update::new(Some(kind), Slot::Fresh));
        }
    }

    /// Drops the contents of lines that are not in the cache. The memo must forget too.
    pub fn forget_lines(&mut self) {
        let held = self.icache.ways.iter_mut().filter(|way| way.holding != Holding::Nothing);
        self.lines.retain(held.map(|way| &mut way.payload));
    }

    /// A fetch that faults still reads the cache, and pre-decode acts on what it finds. So the error has an address too.
    #[inline(always)]
    fn translate_fetch(&mut self, pc: u64, touch: bool) -> Result<u64, (Fetched, Option<u64>)> {
        if self.context.root.is_none() {
            return Ok(pc);
        }
        let recent = &self.fetch_pages[(pc >> mmu::PAGE_BITS) as usize % FETCH_PAGES];
        if recent.page != pc >> mmu::PAGE_BITS {
            return self.search_itlb(pc, touch);
        }
        if touch {
            self.itlb.touch(recent.touch);
        }
        Ok(pc.wrapping_add(recent.offset))
    }

    #[inline(never)]
    fn search_itlb(&mut self, pc: u64, touch: bool) -> Result<u64, (Fetched, Option<u64>)> {
        let (page, used) = self.itlb.peek(sv39::canonical(pc));
        if touch {
            self.itlb.touch(used);
        }
        let page = page.ok_or((if sv39::is_canonical(pc) { Fetched::TlbMiss } else { Fetched::Fault }, None))?;
        let address = page.pte.address() | pc & (page.size() - 1);
        if !sv39::is_canonical(pc) || page.translate(pc, Access::Fetch, Permit::new(self.context.privilege)).is_err() {
            return Err((Fetched::Fault, Some(address)));
        }
        let page = pc >> mmu::PAGE_BITS;
        self.fetch_pages[page as usize % FETCH_PAGES] =
            FetchPage { page, offset: address.wrapping_sub(pc), touch: used };
        Ok(address)
    }

    /// An access's word within a way, above a mask of its bytes.
    #[inline]
    fn footprint(&self, address: u64, bytes: u8) -> u64 {
        (address & self.hazard_mask) << 8 | ((1 << bytes) - 1) << (address % 8) & 0xff
    }

    #[inline(always)]
    fn access(&mut self, address: u64, kind: MemoryOp, bytes: u8, stores: u8) -> u64 {
        let lookup = Lookup::of(self.dcache.holding(address / LINE_SIZE), kind);
        lookup as u64 | self.pass_store_buffer(address, kind, bytes, stores)
    }

    #[inline(always)]
    fn pass_store_buffer(&mut self, address: u64, kind: MemoryOp, bytes: u8, stores: u8) -> u64 {
        let mut hazard = false;
        if stores != 0 {
            let own = self.footprint(address, bytes);
            let overlaps = |age: usize| {
                (stores >> age & 1 != 0) & (self.stores[age] ^ own < 0x100) & (self.stores[age] & own & 0xff != 0)
            };
            hazard = overlaps(0) | overlaps(1);
        }
        if kind.writes() {
            self.stores = [self.footprint(address, bytes), self.stores[0]];
        }
        u64::from(hazard) * RAW_HAZARD
    }
}

/// The arrays, with the batch in hand.
pub(super) struct World<'a> {
    pub arrays: &'a mut Arrays,
    pub batch: &'a Batch<'a>,
    pub code: &'a dyn Code,
    /// The clock when the batch began.
    pub clock: u64,
}

impl Tables for World<'_> {
    type Query = Query;

    #[inline(always)]
    fn answer(&mut self, query: &Query) -> u64 {
        let (arrays, outcomes) = (&mut *self.arrays, self.batch.outcomes);
        match *query {
            Query::Load { op, bytes, stores } => match outcomes.plain_access(op) {
                Some(address) => arrays.access(address, MemoryOp::Load, bytes, stores),
                None => self.access(Requester::Op(op), MemoryOp::Load, bytes, stores, false),
            },
            Query::Store { op, bytes } => match outcomes.plain_access(op) {
                Some(address) => arrays.access(address, MemoryOp::Store, bytes, 0),
                None => self.access(Requester::Op(op), MemoryOp::Store, bytes, 0, false),
            },
            Query::Fetch { pc, touch } => self.fetch(pc, touch).encode(),
            Query::Predict { pc, shift, holds_branch, touch } => {
                arrays.predictor.shift(shift);
                arrays.predictor.predict(pc, holds_branch, touch).0
            }
            Query::Train { pc, shift, age, taken } => {
                arrays.predictor.shift(shift);
                arrays.predictor.train(pc, age, taken);
                0
            }
            Query::PushReturn { address } => {
                arrays.predictor.push(address);
                0
            }
            Query::PopReturn => {
                arrays.predictor.pop();
                0
            }
            Query::NextPc => self.batch.next_pc,
            Query::MulDivCycles { op, kind, bytes } => {
                let (a, b) = outcomes.operands(op);
                latency::mul_div(kind, bytes, a, b)
            }
            _ => self.answer_rare(query),
        }
    }
}

impl World<'_> {
    #[inline(always)]
    fn fetch(&mut self, pc: u64, touch: bool) -> Fetched {
        let arrays = &mut *self.arrays;
        let (address, faults) = match arrays.translate_fetch(pc, touch) {
            Ok(address) => (address, false),
            Err((_, Some(address))) => (address, true),
            Err((refusal, None)) => return refusal,
        };
        let index = match arrays.icache.find(address / LINE_SIZE) {
            Some(index) => index,
            None if !faults && self.code.line(address & !(LINE_SIZE - 1)).is_some() => return Fetched::Miss,
            // The cache is given only the low 32 bits of an address that is too large.
            None => match arrays.icache.find(u64::from(address as u32) / LINE_SIZE) {
                Some(index) => index,
                None => return Fetched::Fault,
            },
        };
        let contents = arrays.icache.ways[index].payload;
        let transfers = arrays.lines.transfers(contents);
        Fetched::Hit { contents, lookups: transfers | arrays.predictor.strays(pc, transfers) }
    }

    /// The address of a request, where it goes, and whether it missed the TLB.
    fn locate(&self, who: Requester) -> (u64, AccessKind, bool) {
        match who {
            Requester::Op(op) => {
                let (address, kind, walk) = self.batch.outcomes.access(op);
                (address, kind, walk.is_some())
            }
            Requester::Walker(step) => (self.arrays.walk.reads()[usize::from(step)], AccessKind::Memory, false),
        }
    }

    #[inline(never)]
    fn access(&mut self, who: Requester, kind: MemoryOp, bytes: u8, stores: u8, walked: bool) -> u64 {
        let (address, destination, missed_tlb) = self.locate(who);
        let lookup = match destination {
            _ if missed_tlb && !walked => Lookup::TlbMiss,
            AccessKind::Memory => return self.arrays.access(address, kind, bytes, stores),
            AccessKind::CoreDevice => Lookup::CoreDevice,
            AccessKind::ExternalDevice => Lookup::ExternalDevice,
            AccessKind::Fault => Lookup::Fault,
        };
        lookup as u64 | self.arrays.pass_store_buffer(address, kind, bytes, stores)
    }

    #[inline(never)]
    fn answer_rare(&mut self, query: &Query) -> u64 {
        let outcomes = self.batch.outcomes;
        let line_of = |world: &Self, who| world.locate(who).0 / LINE_SIZE;
        match *query {
            Query::Outcome { op } => return outcomes.get(op),
            Query::FloatDivCycles { op, precision } => {
                let (a, b) = outcomes.operands(op);
                return latency::float_div(precision, a, b);
            }
            Query::FloatSqrtCycles { op, precision } => return latency::float_sqrt(precision, outcomes.get(op)),
            Query::ClockPhase { elapsed } => {
                return (self.clock + u64::from(elapsed) + u64::from(super::BOOT_CYCLES)) % 32;
            }

            Query::Translate { pc } => {
                return (self.arrays.translate_fetch(pc, true) == Err((Fetched::TlbMiss, None))).into();
            }
            Query::TouchBtb => self.arrays.predictor.touch(),
            Query::AimBtb { target } => self.arrays.btb_target = target,
            Query::UpdateBtb { pc, update } => self.arrays.predictor.update(pc, self.arrays.btb_target, update),
            Query::FlushBtb => self.arrays.predictor.flush(),
            Query::ShiftHistory { shift } => self.arrays.predictor.shift(shift),
            Query::PeekReturn => return self.arrays.predictor.return_address().map_or(0, |address| address | 1),
            Query::StartRefill { pc } => self.arrays.start_refill(pc),
            Query::FinishRefill { keep } => self.arrays.finish_refill(keep, self.code),
            Query::FlushIcache => self.arrays.icache.ways.fill(Way::EMPTY),
            Query::SwitchContext => self.arrays.switch_context(self.code.context()),
            Query::FencedAddress => {
                return if let Fence::Address(address) = outcomes.fence { address & !1 } else { 0 };
            }
            Query::FenceTranslations => self.arrays.fence(outcomes.fence),
            Query::MissItlb { pc } => self.arrays.itlb_miss = (pc, self.arrays.itlb.victims(pc)),
            Query::RefillItlb { keep } => self.arrays.refill_itlb(keep),

            Query::StartWalk { op } => return self.arrays.start_walk(op.map(|op| outcomes.access(op).2), self.code),
            Query::CachedPte { step } => return self.arrays.find_pte(step, false).into(),
            Query::CachePte { step } => _ = self.arrays.find_pte(step, true),

            Query::Access { who, kind, bytes, stores, walked } => return self.access(who, kind, bytes, stores, walked),
            Query::MarkDirty { op } => {
                let line = line_of(self, Requester::Op(op));
                self.arrays.hold(line, Holding::Dirty);
            }
            Query::Evict { who } => return self.arrays.evict(line_of(self, who)),
            Query::Acquire { who, write } => self.arrays.acquire(line_of(self, who), write),
            Query::Grant => self.arrays.grant(),
            Query::Probe => return self.arrays.hold(self.arrays.refill, Holding::Branch) as u64,
            Query::Arbitrate => return (!self.arrays.data_used_bus_last).into(),
            Query::UseBusForDevice => self.arrays.data_used_bus_last = true,

            Query::Load { .. }
            | Query::Store { .. }
            | Query::Fetch { .. }
            | Query::Predict { .. }
            | Query::Train { .. }
            | Query::PushReturn { .. }
            | Query::PopReturn
            | Query::NextPc
            | Query::MulDivCycles { .. } => unreachable!("answered inline"),
        }
        0
    }
}

/// What happens on misses.
impl Arrays {
    fn start_refill(&mut self, pc: u64) {
        self.refill = self.translate_fetch(pc, false).unwrap_or(0) / LINE_SIZE;
        self.icache.step();
        self.events.icache_misses += 1;
        self.data_used_bus_last = false;
    }

    fn finish_refill(&mut self, keep: bool, code: &dyn Code) {
        let way = code.line(self.refill * LINE_SIZE).filter(|_| keep).map_or(Way::EMPTY, |bytes| Way {
            line: self.refill,
            holding: Holding::Branch,
            payload: self.lines.number(bytes, &self.shapes, code),
        });
        self.icache.fill(self.icache.victim(self.refill), way);
    }

    fn switch_context(&mut self, context: FetchContext) {
        if context.privilege != self.context.privilege {
            self.fetch_pages = NO_FETCH_PAGES;
        }
        self.context = context;
    }

    fn fence(&mut self, fence: Fence) {
        self.itlb.fence(fence);
        self.fetch_pages = NO_FETCH_PAGES;
        if !matches!(fence, Fence::Address(_)) {
            self.pte_cache = [None; PTE_CACHE_ENTRIES];
        }
    }

    fn refill_itlb(&mut self, keep: bool) {
        let (pc, victims) = self.itlb_miss;
        self.itlb.refill(victims, pc, self.walk.page);
        if !keep {
            self.itlb.fence(Fence::Address(pc));
        }
        self.fetch_pages = NO_FETCH_PAGES;
    }

    fn start_walk(&mut self, data: Option<Option<&Walk>>, code: &dyn Code) -> u64 {
        self.walk = if let Some(walk) = data {
            self.events.dtlb_misses += 1;
            walk.copied().unwrap_or_default()
        } else {
            self.events.itlb_misses += 1;
            code.walk(self.context.root.unwrap_or(0), self.itlb_miss.0)
        };
        self.walk.reads().len() as u64 + 4 * u64::from(self.walk.page.unreadable)
    }

    /// Whether the PTE cache has a step of the walk, which `fill` then enters.
    fn find_pte(&mut self, step: u8, fill: bool) -> bool {
        let address = Some(self.walk.reads()[usize::from(step)]);
        let find = |wanted| self.pte_cache.iter().position(|&entry| entry == wanted);
        let hit = find(address);
        if let Some(index) = hit.or_else(|| fill.then(|| find(None).unwrap_or_else(|| self.pte_recency.victim()))) {
            self.pte_cache[index] = address;
            self.pte_recency.touch(index);
        }
        hit.is_some()
    }

    /// Changes how the data cache holds a line, if it does. Gives how it did.
    fn hold(&mut self, line: u64, holding: Holding) -> Holding {
        self.dcache
            .find(line)
            .map_or(Holding::Nothing, |index| std::mem::replace(&mut self.dcache.ways[index].holding, holding))
    }

    fn evict(&mut self, line: u64) -> u64 {
        self.grant.0 = self.dcache.find(line).unwrap_or_else(|| self.dcache.victim(line));
        let victim = std::mem::replace(&mut self.dcache.ways[self.grant.0], Way::EMPTY);
        if victim.holding != Holding::Dirty {
            // The RTL compares only the address bits within 2 MiB.
            return 2 * u64::from((line ^ self.evicted) * LINE_SIZE % (2 << 20) == 0);
        }
        self.evicted = victim.line;
        self.events.dcache_writebacks += 1;
        1
    }

    fn acquire(&mut self, line: u64, write: bool) {
        self.grant.1 = Way { line, holding: if write { Holding::Dirty } else { Holding::Trunk }, payload: 0 };
        self.events.dcache_misses += 1;
        self.data_used_bus_last = true;
    }

    fn grant(&mut self) {
        self.dcache.fill(self.grant.0, self.grant.1);
        self.dcache.step();
    }
}
