//! The inner loop: whole blocks run back to back, until one needs attention or a deadline is near.

use std::hint::cold_path;

use core_isa::riscv::{Block, Blocks, Hart, Stop, Why};
use mmu::PAGE_SIZE;
use timing::rocket::Rocket;
use timing::{Batch, Code, Feed, Ledger, Outcomes, Outline};

use crate::clock;

pub(crate) const MAX_BLOCK_BYTES: u64 = 4 * Block::MAX_OPS as u64;

/// Blocks may start freely while the hart's clock is below `cycles`, and the pc is not just before `address`.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    pub cycles: u64,
    pub address: u64,
    /// A jump to itself needs no attention.
    pub spins: bool,
}

/// A block that has run from `pc`, and has not been accounted for.
#[derive(Clone, Copy)]
pub(crate) struct Ran {
    pub block: Block,
    pub pc: u64,
    pub stop: Stop,
}

struct FreeRun<'a> {
    hart: &'a mut Hart,
    blocks: &'a Blocks,
    horizon: Horizon,
    /// The cycles that the hart's clock leaves out.
    slept: u64,
    /// The page of the pc, and the distance to its frame. Whatever changes a translation ends the run.
    page: u64,
    offset: u64,
    /// The last block, and the index of its taken transfer or `u8::MAX`.
    block: Block,
    taken: u8,
    /// The last block, if it needs attention.
    unfinished: Option<Ran>,
}

/// Runs with timing. Gives the block that ended the run, if one did.
#[inline(never)]
pub(crate) fn timed(hart: &mut Hart, blocks: &Blocks, horizon: Horizon, core: &mut Rocket, slept: u64) -> Option<Ran> {
    let mut run = FreeRun::new(hart, blocks, horizon, slept);
    core.follow(&mut run);
    run.unfinished
}

/// The same at one cycle for each instruction.
#[inline(never)]
pub(crate) fn functional(hart: &mut Hart, blocks: &Blocks, horizon: Horizon, owned: &mut Ledger) -> Option<Ran> {
    let ranges = hart.has_ranges();
    let mut run = FreeRun::new(hart, blocks, horizon, 0);
    while let Some(Ran { block, pc, stop }) = run.run_block(run.hart.retired) {
        if block.is_owned() || ranges {
            clock::count_owned(owned, run.hart, blocks, block, pc, stop);
        }
    }
    run.unfinished
}

impl<'a> FreeRun<'a> {
    #[inline(always)]
    fn new(hart: &'a mut Hart, blocks: &'a Blocks, horizon: Horizon, slept: u64) -> Self {
        let block = Block::default();
        FreeRun { hart, blocks, horizon, slept, page: u64::MAX, offset: 0, block, taken: u8::MAX, unfinished: None }
    }

    #[inline(always)]
    fn run_block(&mut self, clock: u64) -> Option<Ran> {
        let (hart, horizon) = (&mut *self.hart, self.horizon);
        hart.clock = clock - self.slept;
        if hart.clock >= horizon.cycles {
            return None;
        }
        let pc = hart.pc;
        if pc / PAGE_SIZE != self.page {
            cold_path();
            if horizon.address.wrapping_sub(pc) < MAX_BLOCK_BYTES {
                return None;
            }
            self.offset = hart.recent_fetch(pc)?.wrapping_sub(pc);
            self.page = if horizon.address / PAGE_SIZE == pc / PAGE_SIZE { u64::MAX } else { pc / PAGE_SIZE };
        }
        let block = self.blocks.recent_at(pc.wrapping_add(self.offset))?;
        let stop = self.blocks.run_whole(block, hart);
        hart.retired += u64::from(stop.retired);
        (self.block, self.taken) = (block, stop.retired.wrapping_sub(1));
        if stop.why != Why::Taken {
            cold_path();
            if stop.why == Why::Next {
                self.taken = u8::MAX;
            } else if stop.why != Why::Spin || !horizon.spins {
                self.unfinished = Some(Ran { block, pc, stop });
                return None;
            }
        }
        Some(Ran { block, pc, stop })
    }
}

impl Feed for FreeRun<'_> {
    #[inline(always)]
    fn next(&mut self, clock: u64) -> bool {
        self.run_block(clock).is_some()
    }

    #[inline(always)]
    fn outline(&self) -> Outline {
        self.block.outline()
    }

    #[inline(always)]
    fn batch(&self) -> Batch<'_> {
        clock::plain_batch(self.hart, self.blocks, self.block, self.taken)
    }

    #[inline(always)]
    fn outcomes(&self) -> &Outcomes {
        &self.hart.outcomes
    }

    #[inline(always)]
    fn taken(&self) -> u8 {
        self.taken
    }

    #[inline(always)]
    fn next_pc(&self) -> u64 {
        self.hart.pc
    }

    #[inline(always)]
    fn code(&self) -> &dyn Code {
        self.hart
    }
}
