//! Answers the rule's queries from the core's arrays, which are too large for its state.
//!
//! This is the timed simulator's inner loop: when the memo replays a batch, nothing else runs.

use std::hint::{cold_path, select_unpredictable};

use mmu::{Fence, Pte};

use super::data_arrays::DataArrays;
use super::fetch_arrays::FetchArrays;
use super::memory::MemorySystem;
use super::pipeline::Parts;
use super::predictor::{Kind, Predictor, Slot, Update, Write};
use super::query::{Lookup, Query, Requester};
use super::uop::Uops;
use super::{BOOT_CYCLES, Parameters, latency};
use crate::automaton::Automaton;
use crate::cache::Holding;
use crate::feed::Single;
use crate::ledger::Tally;
use crate::memo::{Ending, Tables};
use crate::{AccessKind, Batch, Code, LINE_SIZE, MemoryOp, Outcomes, Source};

/// An instruction is refused a few times at most, unless each try undoes what the one before fetched for it.
const MOST_REFUSALS: u32 = 20_000;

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

pub(super) struct Arrays {
    pub parameters: Parameters,
    pub events: Events,
    pub uops: Uops,
    pub fetch: FetchArrays,
    pub predictor: Predictor,
    pub memory: Automaton<MemorySystem>,
    /// The parts that every cycle looks at.
    pub forced: Parts,
    /// The cycles that the memo has no record of.
    pub tally: Tally,
    pub data: DataArrays,
    /// Cycles of the multiplier and divider that the rule has not been told about.
    pub mul_div_left: u64,
    pub data_used_bus_last: bool,
    /// How often the memory system has refused an instruction of this batch, and whether that was ever too often.
    pub refusals: u32,
    pub is_livelocked: bool,
}

impl Arrays {
    /// The arrays as the reference board's boot code leaves them: it fetches three lines, and takes three jumps to
    /// reach `entry`. That sets the phase of the replacement policies, and so what the program later loses.
    pub fn new(parameters: Parameters, entry: u64) -> Self {
        let mut fetch = FetchArrays::new(&parameters);
        let mut predictor = Predictor::new(parameters.btb_entries, parameters.ras_entries);
        for (pc, target, kind) in
            [(0x1_0042, 0x1_0000, Kind::Jump), (0x1_0014, 0x1000_0000, Kind::Jump), (0x1000_000a, entry, Kind::Return)]
        {
            fetch.start_refill(pc);
            predictor.btb.update(&Write::new(pc, target, Update { kind: Some(kind), slot: Slot::Fresh }, false));
        }
        let (events, uops, data) = (Events::default(), Uops::new(), DataArrays::new(&parameters));
        Arrays {
            parameters,
            events,
            uops,
            fetch,
            predictor,
            memory: Automaton::new(MemorySystem::default()),
            forced: if parameters.shortcuts { Parts::empty() } else { Parts::all() },
            tally: Tally::default(),
            data,
            mul_div_left: 0,
            data_used_bus_last: true,
            refusals: 0,
            is_livelocked: false,
        }
    }

    pub fn fence_translations(&mut self, fence: Fence) {
        self.fetch.fence(fence);
        if !matches!(fence, Fence::Address(_)) {
            self.data.flush_ptes();
        }
    }

    #[inline(always)]
    fn mul_div_cycles(&mut self, left: u64, most: u8) -> u64 {
        self.mul_div_left = left.saturating_sub(most.into());
        left.min(u64::from(most) + 1)
    }
}

/// The arrays, with the batch in hand.
pub(super) struct World<'a> {
    pub arrays: &'a mut Arrays,
    pub batch: &'a Batch<'a>,
    pub code: &'a dyn Code,
}

impl World<'_> {
    /// [`Query::Load`], [`Query::LoadAfterStores`] and [`Query::Store`] in one, without a branch between them.
    #[inline(always)]
    pub fn access_plainly(&mut self, op: u8, writes: bool, bytes: u8, stores: u8) -> u64 {
        let (data, address) = (&mut self.arrays.data, self.batch.outcomes.get(op));
        let stores = select_unpredictable(writes, 0, stores);
        if data.hinted(address).is_some_and(|holding| (holding == Holding::Dirty) | !writes) {
            data.note_store_if(writes, address, bytes);
            return Lookup::Hit as u64 | data.hazard(address, bytes, stores);
        }
        let kind = if writes { MemoryOp::Store } else { MemoryOp::Load };
        self.arrays.access(self.batch.outcomes, Requester::Op(op), kind, bytes, stores, false)
    }
}

impl Tables for World<'_> {
    type Query = Query;

    #[inline(always)]
    fn answer<'q>(&mut self, query: &'q Query, clock: &u64) -> Result<u64, &'q Ending> {
        self.arrays.answer(query, &Single { batch: self.batch, code: self.code }, clock)
    }

    #[inline(always)]
    fn key(&self) -> u64 {
        self.batch.key()
    }
}

/// The arrays, with one batch after another.
pub(super) struct Stream<'a, F> {
    pub arrays: &'a mut Arrays,
    pub feed: &'a mut F,
}

impl<F: Source<dyn Code>> Tables for Stream<'_, F> {
    type Query = Query;

    #[inline(always)]
    fn answer<'q>(&mut self, query: &'q Query, clock: &u64) -> Result<u64, &'q Ending> {
        self.arrays.answer(query, self.feed, clock)
    }

    #[inline(always)]
    fn key(&self) -> u64 {
        self.feed.outline().to_bits()
    }

    #[inline(always)]
    fn next_batch(&mut self, clock: u64) -> bool {
        self.arrays.refusals = 0;
        self.feed.next(clock)
    }
}

impl Arrays {
    #[inline(always)]
    fn answer<'q>(&mut self, query: &'q Query, feed: &impl Source<dyn Code>, clock: &u64) -> Result<u64, &'q Ending> {
        let outcomes = feed.outcomes();
        Ok(match *query {
            Query::End(ref ending) => return Err(ending),
            Query::Predict { ref probe } => self.predictor.predict(probe, true),
            Query::Taken { op } => (feed.taken() == op).into(),
            Query::Fetch { pc, touch } => self.fetch.fetch(pc, touch, self.predictor.btb.occupied(pc), feed.code()),
            Query::Load { op, bytes } => match self.data.hinted(outcomes.get(op)) {
                Some(_) => Lookup::Hit as u64,
                None => self.load(outcomes, op, bytes),
            },
            Query::Store { op, bytes } => match self.data.hinted(outcomes.get(op)) {
                Some(Holding::Dirty) => {
                    self.data.note_store_if(true, outcomes.get(op), bytes);
                    Lookup::Hit as u64
                }
                _ => self.store(outcomes, op, bytes),
            },
            _ => {
                cold_path();
                self.answer_common(query, feed, clock)
            }
        })
    }

    /// The address of a request, where it goes, and whether it missed the TLB.
    #[inline(always)]
    fn locate(&self, outcomes: &Outcomes, who: Requester) -> (u64, AccessKind, bool) {
        match who {
            Requester::Op(op) => {
                let (address, kind, walk) = outcomes.access(op);
                (address, kind, walk.is_some())
            }
            Requester::Walker(step) => (self.data.pte_address(step), AccessKind::Memory, false),
        }
    }

    #[inline(always)]
    fn line_of(&self, outcomes: &Outcomes, who: Requester) -> u64 {
        self.locate(outcomes, who).0 / LINE_SIZE
    }

    /// A [`Query::Load`] that no hint answers. This is how most misses begin, so it has a copy of its own, as a store has.
    #[cold]
    #[inline(never)]
    fn load(&mut self, outcomes: &Outcomes, op: u8, bytes: u8) -> u64 {
        self.look_up(outcomes, Requester::Op(op), MemoryOp::Load, bytes, 0, false)
    }

    #[cold]
    #[inline(never)]
    fn store(&mut self, outcomes: &Outcomes, op: u8, bytes: u8) -> u64 {
        self.look_up(outcomes, Requester::Op(op), MemoryOp::Store, bytes, 0, false)
    }

    #[cold]
    #[inline(never)]
    fn access(
        &mut self,
        outcomes: &Outcomes,
        who: Requester,
        kind: MemoryOp,
        bytes: u8,
        stores: u8,
        walked: bool,
    ) -> u64 {
        self.look_up(outcomes, who, kind, bytes, stores, walked)
    }

    #[inline(always)]
    fn look_up(
        &mut self,
        outcomes: &Outcomes,
        who: Requester,
        kind: MemoryOp,
        bytes: u8,
        stores: u8,
        walked: bool,
    ) -> u64 {
        let (address, destination, missed_tlb) = self.locate(outcomes, who);
        let lookup = if missed_tlb && !walked {
            Lookup::TlbMiss
        } else if destination == AccessKind::Memory {
            self.data.look_up(address, kind)
        } else {
            cold_path();
            match destination {
                AccessKind::CoreDevice => Lookup::CoreDevice,
                AccessKind::ExternalDevice => Lookup::ExternalDevice,
                _ => Lookup::Fault,
            }
        };
        let hazard = if stores == 0 { 0 } else { self.data.any_hazard(address, bytes, stores) };
        self.data.note_store_if(kind.writes(), address, bytes);
        lookup as u64 | hazard
    }

    #[inline(always)]
    fn answer_common(&mut self, query: &Query, feed: &impl Source<dyn Code>, clock: &u64) -> u64 {
        let outcomes = feed.outcomes();
        match *query {
            Query::Peek { ref probe } => self.predictor.predict(probe, false),
            Query::NextPc => feed.next_pc(),
            Query::Train { shift, age, taken, index } => self.predictor.train(shift, index, age, taken).into(),
            Query::UpdateBtb { ref write } => {
                self.predictor.btb.update(write);
                0
            }
            Query::ShiftHistory { shift } => {
                self.predictor.shift(shift);
                0
            }
            Query::PeekReturn => self.predictor.stack.top().map_or(0, |address| address | 1),
            Query::PushReturn { address } => {
                self.predictor.stack.push(address);
                0
            }
            Query::PopReturn => {
                self.predictor.stack.pop();
                0
            }
            Query::LoadAfterStores { op, bytes, stores } => match self.data.hinted(outcomes.get(op)) {
                Some(_) => Lookup::Hit as u64 | self.data.hazard(outcomes.get(op), bytes, stores),
                None => self.access(outcomes, Requester::Op(op), MemoryOp::Load, bytes, stores, false),
            },
            Query::MulDivCycles { op, kind, bytes, most } => {
                let (a, b) = outcomes.operands(op);
                self.mul_div_cycles(latency::mul_div(kind, bytes, a, b), most)
            }
            Query::MoreMulDivCycles { most } => self.mul_div_cycles(self.mul_div_left, most),
            Query::Evict { who } => {
                let evicted = self.data.evict(self.line_of(outcomes, who));
                self.events.dcache_writebacks += u64::from(evicted == 1);
                evicted
            }
            Query::Acquire { who, write } => {
                self.data.acquire(self.line_of(outcomes, who), write);
                self.events.dcache_misses += 1;
                self.data_used_bus_last = true;
                0
            }
            Query::Refuse => {
                self.refusals = self.refusals.saturating_add(1);
                self.is_livelocked |= self.refusals > MOST_REFUSALS;
                self.is_livelocked.into()
            }
            Query::Grant => {
                self.data.grant();
                0
            }
            Query::TouchBtb => {
                self.predictor.btb.touch();
                0
            }
            Query::StartRefill { pc } => {
                self.fetch.start_refill(pc);
                self.events.icache_misses += 1;
                self.data_used_bus_last = false;
                0
            }
            Query::Unpredicted { pc } => {
                (!self.predictor.btb.matches(pc) && !self.predictor.btb.matches((pc | 3).wrapping_add(1))).into()
            }
            Query::Probe => self.data.hold(self.fetch.refill, Holding::Branch) as u64,
            _ => self.answer_rare(query, &feed.batch(), feed.code(), *clock),
        }
    }

    #[inline(never)]
    fn answer_rare(&mut self, query: &Query, batch: &Batch, code: &dyn Code, clock: u64) -> u64 {
        let outcomes = batch.outcomes;
        match *query {
            Query::FloatDivCycles { op, precision } => {
                let (a, b) = outcomes.operands(op);
                return latency::float_div(precision, a, b);
            }
            Query::FloatSqrtCycles { op, precision } => return latency::float_sqrt(precision, outcomes.get(op)),
            Query::Outcome { op } => return outcomes.get(op),
            Query::ClockPhase { elapsed } => return (clock + u64::from(elapsed) + u64::from(BOOT_CYCLES)) % 32,

            Query::Translate { pc } => return self.fetch.misses_tlb(pc).into(),
            Query::FlushBtb => self.predictor.btb.flush(),

            Query::FinishRefill { keep, unstarted } => {
                let address = self.fetch.refill * LINE_SIZE;
                let mut line = code.line(address).filter(|_| keep).copied();
                if let Some(bytes) = &mut line {
                    batch.undo_writes(unstarted, address, bytes, code);
                }
                self.fetch.finish_refill(line.as_ref(), &mut self.uops, code);
            }
            Query::FlushIcache => self.fetch.flush(),
            Query::SwitchContext => self.fetch.switch_context(code.context()),
            Query::FencedAddress => return if let Fence::Address(address) = outcomes.fence { address & !1 } else { 0 },
            Query::FenceTranslations => self.fence_translations(outcomes.fence),
            Query::MissItlb { pc } => self.fetch.miss_tlb(pc),
            Query::RefillItlb { keep } => self.fetch.refill_tlb(self.data.walk.page, keep),

            Query::StartWalk { op, unstarted } => {
                self.data.walk = if let Some(op) = op {
                    self.events.dtlb_misses += 1;
                    outcomes.access(op).2.copied().unwrap_or_default()
                } else {
                    self.events.itlb_misses += 1;
                    let earlier = |address, entry: u64| {
                        let mut bytes = entry.to_le_bytes();
                        batch.undo_writes(unstarted, address, &mut bytes, code);
                        u64::from_le_bytes(bytes)
                    };
                    code.walk(self.fetch.context.root.unwrap_or(0), self.fetch.miss.0, &earlier)
                };
                let (steps, page) = (self.data.walk.reads().len(), self.data.walk.page);
                let is_base_page = page.level == 0 && page.pte.0 & Pte::V != 0 && page.pte.address() >> 32 == 0;
                return steps.saturating_sub(1) as u64 + 4 * u64::from(page.unreadable) + 8 * u64::from(is_base_page);
            }
            Query::CachedPte { step } => return self.data.find_pte(step, false).into(),
            Query::CachePte { step } => _ = self.data.find_pte(step, true),

            Query::Access { who, kind, bytes, stores, walked } => {
                return self.access(outcomes, who, kind, bytes, stores, walked);
            }
            Query::Overlaps { op, bytes, stores } => return self.data.any_hazard(outcomes.access(op).0, bytes, stores),
            Query::MarkDirty { op } => _ = self.data.hold(self.line_of(outcomes, Requester::Op(op)), Holding::Dirty),
            Query::SameLine => return (self.fetch.refill == self.data.acquired()).into(),
            Query::Arbitrate => return (!self.data_used_bus_last).into(),
            Query::UseBusForDevice => self.data_used_bus_last = true,
            _ => unreachable!("{query:?} is answered inline"),
        }
        0
    }
}
