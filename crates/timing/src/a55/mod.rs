//! The Cortex-A55: in order, two wide, with loads that may miss in the shadow of one another.
//!
//! There is no public RTL, so this model is calibrated and not exact. [`CONSTANTS`] says where each number comes from.
//! Unlike Rocket's rule it steps by instruction, and fetches no wrong path.

mod arrays;
mod constants;
mod memory;
mod outcome;
mod outer;
mod pipeline;
mod predictor;
mod prefetcher;
mod query;
mod scoreboard;
mod shape;
mod snapshot;

pub use constants::{CONSTANTS, Constant, Constants, Scale, basis};
pub use outcome::{Marks, TableRead, Translations};
pub use shape::{Arithmetic, FLAGS, Kind, Path, Read, Register, Service, Shape, Slots, Unit, VECTORS, Write};
pub use snapshot::{PARTS, Snapshot};

use crate::feed::Single;
use crate::ledger::Charge;
use crate::memo::{Ending, Memo, Position, Tables, Tape};
use crate::{Batch, Cause, End, Feed, Ledger, Outcomes, Owner, Ranges, Source};
use arrays::Arrays;
use pipeline::{Pipeline, Port};
use query::Query;

/// The program as this core sees it.
pub trait Code: Ranges + 'static {
    /// The shape of an encoding. It must never change.
    fn shape(&self, bits: u32) -> Shape;
}

/// What can be varied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The hardware.
    pub constants: Constants,
    /// Host memory for the memo. With 0 the rule runs for every batch.
    pub memo_bytes: usize,
    /// How often a place in the program must be visited in a short while before the memo takes over there.
    pub memo_visits: u16,
}

/// Counts of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// Refills of the instruction cache, those ahead of need included.
    pub icache_misses: u64,
    /// Lines that an access did not find in the data cache.
    pub dcache_misses: u64,
    /// Dirty lines that it evicted.
    pub dcache_writebacks: u64,
    /// Lines that were prefetched into it.
    pub prefetches: u64,
    /// Reads of RAM.
    pub memory_reads: u64,
    /// Writes to RAM.
    pub memory_writes: u64,
    /// Misses of the instruction TLB.
    pub itlb_refills: u64,
    /// Those that needed a walk.
    pub itlb_misses: u64,
    /// Misses of the data TLB.
    pub dtlb_refills: u64,
    /// Those that needed a walk.
    pub dtlb_misses: u64,
    /// Descriptors of stage 2 that walks read.
    pub stage2_reads: u64,
}

/// Recently decoded encodings.
struct Shapes(Box<[(u64, Shape)]>);

impl Shapes {
    const INDEX_BITS: u32 = 13;

    #[inline(always)]
    fn find(&mut self, bits: u32, pc: u64, has_ranges: bool, code: &dyn Code) -> Shape {
        let (known, shape) = &mut self.0[(bits.wrapping_mul(0x9e37_79b1) >> (32 - Self::INDEX_BITS)) as usize];
        if *known != bits.into() {
            std::hint::cold_path();
            (*known, *shape) = (bits.into(), code.shape(bits));
        }
        let owner = if has_ranges { code.range_owner(pc) } else { None };
        Shape { owner: owner.unwrap_or(shape.owner), ..*shape }
    }
}

/// All that the rule keeps outside its state.
struct Backing {
    arrays: Arrays,
    shapes: Shapes,
    has_ranges: bool,
}

/// That, with one batch after another.
struct World<'a, F> {
    backing: &'a mut Backing,
    feed: &'a mut F,
}

impl<F: Feed> Tables for World<'_, F> {
    type Query = Query;

    #[inline(always)]
    fn answer<'q>(&mut self, query: &'q Query, clock: &u64) -> Result<u64, &'q Ending> {
        self.backing.arrays.answer(query, self.feed, clock)
    }

    #[inline(always)]
    fn key(&self) -> u64 {
        self.feed.outline().to_bits()
    }

    #[inline(always)]
    fn next_batch(&mut self, clock: u64) -> bool {
        self.feed.next(clock + self.backing.arrays.frozen)
    }
}

type OneBatch<'a, 'b> = World<'a, Single<'b, dyn Code>>;

impl OneBatch<'_, '_> {
    #[inline(always)]
    fn shape(&mut self, bits: u32, pc: u64) -> Shape {
        self.backing.shapes.find(bits, pc, self.backing.has_ranges, self.feed.code)
    }
}

/// The rule's way to the arrays when nothing is recorded, with the clock when it began.
struct Direct<'a, 'b>(OneBatch<'a, 'b>, u64);

impl Port for Direct<'_, '_> {
    const RECORDS: bool = false;

    #[inline(always)]
    fn ask(&mut self, query: Query) -> u64 {
        self.0.answer(&query, &self.1).expect("a rule asks no endings")
    }

    #[inline(always)]
    fn charge(&mut self, charge: Charge, cycles: u64) {
        self.0.backing.arrays.tally.add(charge, cycles);
    }

    #[inline(always)]
    fn constants(&mut self) -> &Constants {
        &self.0.backing.arrays.constants
    }

    #[inline(always)]
    fn shape(&mut self, bits: u32, pc: u64) -> Shape {
        self.0.shape(bits, pc)
    }
}

impl Port for &mut Tape<'_, OneBatch<'_, '_>> {
    const RECORDS: bool = true;

    fn ask(&mut self, query: Query) -> u64 {
        Tape::ask(self, query)
    }

    fn charge(&mut self, charge: Charge, cycles: u64) {
        Tape::charge(self, charge, cycles);
    }

    fn constants(&mut self) -> &Constants {
        &Tape::constants(self).backing.arrays.constants
    }

    fn shape(&mut self, bits: u32, pc: u64) -> Shape {
        Tape::constants(self).shape(bits, pc)
    }
}

/// The timing of one Cortex-A55.
pub struct CortexA55 {
    memo: Memo<Pipeline, Query>,
    /// The state, unless the memo is replaying.
    state: Pipeline,
    backing: Backing,
    memo_bytes: usize,
    has_memo: bool,
}

impl CortexA55 {
    /// A core with empty caches, about to fetch from `entry`.
    pub fn new(Parameters { constants, memo_bytes, memo_visits }: Parameters, entry: u64) -> Self {
        let shapes = Shapes(vec![(u64::MAX, Shape::default()); 1 << Shapes::INDEX_BITS].into());
        let backing = Backing { arrays: Arrays::new(constants), shapes, has_ranges: false };
        CortexA55 {
            memo: Memo::new(memo_bytes, memo_visits),
            state: Pipeline::new(entry),
            backing,
            memo_bytes,
            has_memo: memo_bytes > 0,
        }
    }

    /// Goes on at `next_pc` in place of the next instruction, as an interrupt or a debugger does.
    pub fn divert(&mut self, next_pc: u64, outcomes: &Outcomes, code: &dyn Code) {
        self.advance(&Batch { serial: u32::MAX, bits: &[], retired: 0, end: End::Trap, next_pc, outcomes }, code);
    }

    /// Runs until the batch has issued.
    pub fn advance(&mut self, batch: &Batch, code: &dyn Code) {
        if self.memo.is_untidy() {
            self.memo.tidy();
        }
        if !self.backing.has_ranges && code.has_ranges() {
            self.forget();
            self.backing.has_ranges = true;
        }
        if !self.memo.is_replaying() {
            self.run_directly(batch, code);
        } else if let Err(fork) = self.replay(batch, code) {
            self.record(fork, batch, code);
        }
    }

    /// The same for every batch of a feed. This is the inner loop, which leaves [`CortexA55::last_retirement`] behind.
    #[inline(always)]
    pub fn follow(&mut self, feed: &mut impl Source<dyn Code>) {
        while feed.next(self.clock()) {
            if !self.memo.is_replaying() {
                self.run_directly(&feed.batch(), feed.code());
                continue;
            }
            match self.memo.replay::<false>(&mut World { backing: &mut self.backing, feed }) {
                Ok(()) => return,
                Err(fork) => self.record(fork, &feed.batch(), feed.code()),
            }
        }
    }

    #[inline(never)]
    fn replay(&mut self, batch: &Batch, code: &dyn Code) -> Result<(), (u32, u64)> {
        self.memo.replay::<true>(&mut World { backing: &mut self.backing, feed: &mut Single { batch, code } })
    }

    /// Runs the rule to the end of the batch, without the memo.
    #[inline(never)]
    fn run_directly(&mut self, batch: &Batch, code: &dyn Code) {
        let port = Direct(World { backing: &mut self.backing, feed: &mut Single { batch, code } }, self.memo.clock());
        let stretch = self.state.run(port, batch, self.memo.position());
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
            let world = &mut World { backing: &mut self.backing, feed: &mut Single { batch, code } };
            self.memo.record(fork, &mut self.state, world, |state, position, tape| state.run(tape, batch, position));
            if self.memo.position() == Position::START {
                return;
            } else if !self.memo.is_replaying() {
                return self.run_directly(batch, code);
            }
            match self.replay(batch, code) {
                Ok(()) => return,
                Err(next) => fork = next,
            }
        }
    }

    /// Has the effect of `ic iallu`, in no time. Follow it with [`CortexA55::divert`].
    pub fn invalidate_instructions(&mut self) {
        self.backing.arrays.memory.invalidate_instructions(None);
    }

    /// Empties the memo. This moves no count.
    pub fn forget(&mut self) {
        self.memo.forget(&mut self.state);
    }

    /// Call before [`Self::ledger`] if that is needed again and again, with the instructions since the last time.
    pub fn lighten(&mut self, instructions: u64) {
        if self.memo.outweighs(instructions) {
            self.forget();
        }
    }

    /// Lets time pass while the core sleeps, or does work that is not modelled.
    pub fn spend(&mut self, cause: Cause, owner: Owner, cycles: u64) {
        self.memo.spend(cause, owner, cycles);
    }

    /// Cycles so far. The next instruction may still issue in the last of them.
    #[inline]
    pub fn clock(&self) -> u64 {
        self.memo.clock() + self.backing.arrays.frozen
    }

    /// The cycle in which the last batch's last operation issued, and had all that it waits for there.
    pub fn last_retirement(&self) -> u64 {
        self.memo.last_retirement() + self.backing.arrays.frozen
    }

    /// No run of n operations in one page takes more cycles than the first figure plus n times the second, if none
    /// needs a walk or ends its batch.
    pub fn worst_case(&self) -> (u64, u64) {
        let it = &self.backing.arrays.constants;
        let miss = it.memory_latency.max(it.l3_latency).max(it.l2_latency).max(it.device_latency);
        // An operation may have two lines fetched and two accessed, prefetch for each, and evict as many.
        let traffic = 2 * (4 + 2 * it.prefetch_lines) * it.line_cycles;
        let own = 32 + it.mispredict + it.btb_bubble + it.replay + it.barrier + it.isb + 2 * it.tlb_latency;
        (miss + traffic + 2 * (it.store_buffer + it.miss_window) * it.line_cycles, 3 * miss + traffic + own)
    }

    /// Every cycle so far, by cause and owner.
    pub fn ledger(&self) -> Ledger {
        self.ledger_of(u8::MAX.into())
    }

    /// The same, and quicker, if there are only so many owners.
    pub fn ledger_of(&self, owners: usize) -> Ledger {
        let mut ledger = self.memo.ledger();
        self.backing.arrays.tally.add_to(&mut ledger, owners);
        ledger
    }

    /// Without the memo, the ledger is quick to read. This moves no count.
    pub fn use_memo(&mut self, uses: bool) {
        self.forget();
        self.has_memo = uses && self.memo_bytes > 0;
    }

    /// Counts of events.
    pub fn events(&self) -> Events {
        self.backing.arrays.memory.outer.events
    }
}
