//! The Rocket core (rocket-chip 850e1d5d5, `LitexFullConfig`): five stages, in order, blocking caches, no L2.
//!
//! The rule is a cycle-by-cycle model of the control logic, and names the RTL's signals where it follows them. Like
//! the hardware it fetches and decodes down the predicted path on its own. It needs a batch only at the memory stage,
//! which no wrong-path instruction passes. Between batches it rests with the next instruction in that stage, so
//! every earlier one has retired and the clock is exact.

mod data_arrays;
mod direct;
mod fetch;
mod fetch_arrays;
mod known_lines;
mod latency;
mod lines;
mod memory;
mod op;
mod pipeline;
mod predictor;
mod query;
mod recorder;
mod run;
mod snapshot;
mod units;
mod uop;
mod world;

#[cfg(test)]
mod tests;

use mmu::Fence;

use crate::memo::{self, Memo, Position};
use crate::{Batch, Cause, Code, End, Geometry, Ledger, Outcomes, Source};
use direct::Direct;
use pipeline::{Parts, Pipeline};
use query::Query;
use recorder::{Knowledge, Recorder};
pub use snapshot::{PARTS, Snapshot};
pub use world::Events;
use world::{Arrays, Stream, World};

/// What can be varied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameters {
    /// Cycles from a memory request to its first beat; at least 1.
    pub memory_latency: u16,
    /// The instruction cache.
    pub icache: Geometry,
    /// The data cache.
    pub dcache: Geometry,
    /// Base pages in the instruction TLB, as [`mmu::Tlb::new`] takes them.
    pub itlb_entries: usize,
    /// Entries of the branch target buffer, from 1 to 64.
    pub btb_entries: usize,
    /// Entries of the return address stack; at least 1.
    pub ras_entries: usize,
    /// Host memory for the memo. With 0 the rule runs for every batch.
    pub memo_bytes: usize,
    /// How often a place in the program must be visited in a short while before the memo takes over there.
    pub memo_visits: u16,
    /// Whether a cycle may leave out the parts of the core that are idle, and a wait pass at once. This moves no count.
    pub shortcuts: bool,
}

impl Default for Parameters {
    fn default() -> Self {
        let cache = Geometry { sets: 64, ways: 4 };
        Parameters {
            memory_latency: 20,
            icache: cache,
            dcache: cache,
            itlb_entries: 32,
            btb_entries: 28,
            ras_entries: 6,
            memo_bytes: 32 << 20,
            memo_visits: 128,
            shortcuts: true,
        }
    }
}

/// Cycles from reset until the reference board's boot code jumps to the program, where this clock starts.
const BOOT_CYCLES: u16 = 93;
/// Host memory for the contents of lines of code, and for the memory system's table.
const LINE_BYTES: usize = 64 << 20;
const TABLE_BYTES: usize = 32 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    pipeline: Pipeline,
    known: Knowledge,
}

impl memo::State for State {
    #[inline(always)]
    fn place(&self) -> u64 {
        self.pipeline.place()
    }

    fn normalize(&mut self) {
        self.pipeline.normalize();
    }
}

/// The timing of one Rocket core.
pub struct Rocket {
    memo: Memo<State, Query>,
    /// The state, unless the memo is replaying.
    state: State,
    arrays: Arrays,
    has_memo: bool,
}

impl Rocket {
    /// A core that has just left its boot ROM for `entry`. Call [`Rocket::start`] before the first batch.
    pub fn new(parameters: Parameters, entry: u64) -> Self {
        let arrays = Arrays::new(parameters, entry);
        let state = State { pipeline: Pipeline::new(entry, arrays.forced), known: Knowledge::default() };
        Rocket {
            memo: Memo::new(parameters.memo_bytes, parameters.memo_visits),
            state,
            arrays,
            has_memo: parameters.memo_bytes > 0,
        }
    }

    /// Runs until the first instruction is about to execute.
    pub fn start(&mut self, code: &dyn Code) {
        self.arrays.fetch.switch_context(code.context());
        self.advance_without_operations(End::Next, 0, code);
    }

    /// Goes on at `pc` in place of the next instruction, as an interrupt or a debugger does.
    pub fn divert(&mut self, pc: u64, code: &dyn Code) {
        self.advance_without_operations(End::Trap, pc, code);
    }

    fn advance_without_operations(&mut self, end: End, next_pc: u64, code: &dyn Code) {
        let outcomes = &Outcomes::default();
        self.advance(&Batch { serial: u32::MAX, bits: &[], retired: 0, end, next_pc, outcomes }, code);
    }

    /// Runs until the batch has retired and the instruction behind it is about to execute.
    pub fn advance(&mut self, batch: &Batch, code: &dyn Code) {
        if self.arrays.fetch.lines.bytes() > LINE_BYTES || self.arrays.memory.bytes() > TABLE_BYTES {
            self.shrink();
        } else if self.memo.is_untidy() {
            self.memo.tidy();
        }
        if !self.arrays.forced.contains(Parts::RANGES) && code.has_ranges() {
            self.forget();
            self.arrays.forced |= Parts::RANGES;
            self.state.pipeline.activate(Parts::RANGES);
        }
        self.arrays.refusals = 0;
        if !self.memo.is_replaying() {
            return self.run_directly(batch, code);
        }
        if let Err(fork) = self.memo.replay::<true>(&mut World { arrays: &mut self.arrays, batch, code }) {
            self.record(fork, batch, code);
        }
    }

    /// The same for every batch of a feed. This is the inner loop, which leaves [`Rocket::last_retirement`] behind.
    #[inline(always)]
    pub fn follow(&mut self, feed: &mut impl Source<dyn Code>) {
        while feed.next(self.clock()) {
            self.arrays.refusals = 0;
            if !self.memo.is_replaying() {
                self.run_directly(&feed.batch(), feed.code());
                continue;
            }
            match self.memo.replay::<false>(&mut Stream { arrays: &mut self.arrays, feed }) {
                Ok(()) => return,
                Err(fork) => self.record(fork, &feed.batch(), feed.code()),
            }
        }
    }

    /// Runs the rule to the end of the batch, without the memo.
    #[inline(never)]
    fn run_directly(&mut self, batch: &Batch, code: &dyn Code) {
        let port = Direct { world: World { arrays: &mut self.arrays, batch, code }, clock: self.memo.clock() };
        let stretch = self.state.pipeline.run(port, batch, self.memo.position());
        self.memo.pass(stretch);
        if self.has_memo {
            self.memo.offer(&mut self.state);
        }
    }

    /// Finishes a batch that has left the memo's records.
    #[cold]
    #[inline(never)]
    fn record(&mut self, mut fork: (u32, u64), batch: &Batch, code: &dyn Code) {
        loop {
            let mut world = World { arrays: &mut self.arrays, batch, code };
            self.memo.record(fork, &mut self.state, &mut world, |State { pipeline, known }, position, tape| {
                pipeline.run(Recorder::new(tape, known), batch, position)
            });
            let done = self.memo.position() == Position::START;
            if !self.memo.is_replaying() {
                self.drop_knowledge();
                if !done {
                    self.run_directly(batch, code);
                }
                return;
            }
            let mut world = World { arrays: &mut self.arrays, batch, code };
            match if done { Ok(()) } else { self.memo.replay::<true>(&mut world) } {
                Ok(()) => return,
                Err(next) => fork = next,
            }
        }
    }

    /// Brings the arrays up to date once the memo has handed back the state.
    fn drop_knowledge(&mut self) {
        self.arrays.predictor.shift(std::mem::take(&mut self.state.known).shift);
    }

    /// Takes the state back from the memo, so that it and the arrays can be read or changed.
    fn settle(&mut self) {
        self.memo.leave(&mut self.state);
        self.drop_knowledge();
    }

    /// Has the effect of `sfence.vma`, in no time. Follow it with [`Rocket::divert`].
    pub fn fence_translations(&mut self, fence: Fence) {
        self.settle();
        self.arrays.fence_translations(fence);
    }

    /// The same for `fence.i`.
    pub fn fence_instructions(&mut self) {
        self.settle();
        self.arrays.fetch.flush();
    }

    /// Starts afresh every table that grows with the run. This moves no count.
    #[cold]
    fn shrink(&mut self) {
        self.forget();
        let old = self.arrays.fetch.forget_lines();
        self.state.pipeline.renumber(&mut self.arrays.fetch.lines, &old);
        self.state.pipeline.renew(&mut self.arrays.memory);
    }

    /// Empties the memo. This moves no count.
    pub fn forget(&mut self) {
        self.memo.forget(&mut self.state);
        self.drop_knowledge();
    }

    /// Call before [`Self::ledger`] if that is needed again and again, with the instructions since the last time.
    pub fn lighten(&mut self, instructions: u64) {
        if self.memo.outweighs(instructions) {
            self.forget();
        }
    }

    /// Lets time pass while the core sleeps, or does work that is not modelled.
    pub fn spend(&mut self, cause: Cause, owner: crate::Owner, cycles: u64) {
        self.memo.spend(cause, owner, cycles);
    }

    /// Cycles so far. The next instruction retires in the next one, unless it is replayed.
    #[inline]
    pub fn clock(&self) -> u64 {
        self.memo.clock()
    }

    /// The cycle in which the last batch's last operation retired.
    pub fn last_retirement(&self) -> u64 {
        self.memo.last_retirement()
    }

    /// No run of n operations in one page takes more cycles than the first figure plus n times the second.
    pub fn worst_case(&self) -> (u64, u64) {
        // A miss may wait for one write-back's acknowledgement before it sends its own.
        let miss = 2 * u64::from(self.arrays.parameters.memory_latency) + 40;
        // Fetch may walk and miss for a few lines, wrong-path ones included. Each operation may walk, miss and divide.
        (12 * miss, 4 * miss + 80)
    }

    /// Whether a store-conditional would find the reservation still held, if it were the next instruction.
    pub fn holds_reservation(&self) -> bool {
        self.memo.state().unwrap_or(&self.state).pipeline.memory_system(&self.arrays.memory).holds_reservation()
    }

    /// Whether the hardware would have tried one instruction for ever. The counts mean nothing from there on.
    pub fn is_livelocked(&self) -> bool {
        self.arrays.is_livelocked
    }

    /// Every cycle so far, by cause and owner.
    pub fn ledger(&self) -> Ledger {
        self.ledger_of(u8::MAX.into())
    }

    /// The same, and quicker, if there are only so many owners.
    pub fn ledger_of(&self, owners: usize) -> Ledger {
        let mut ledger = self.memo.ledger();
        self.arrays.tally.add_to(&mut ledger, owners);
        ledger
    }

    /// Without the memo, the ledger is quick to read. This moves no count.
    pub fn use_memo(&mut self, uses: bool) {
        self.forget();
        self.has_memo = uses && self.arrays.parameters.memo_bytes > 0;
    }

    /// Counts of misses.
    pub fn events(&self) -> Events {
        self.arrays.events
    }
}
