//! The inner loop: whole blocks run back to back, until one needs attention or a deadline is near.

use std::hint::cold_path;

use core_isa::{Block, Blocks, Cpu, Isa, MAX_OPS, Stop, Why};
use mmu::PAGE_SIZE;
use timing::{Batch, Feed, Outcomes, Outline, Ranges};

use crate::clock::{self, Functional};
use crate::platform::Core;

const MAX_BLOCK_BYTES: u64 = 4 * MAX_OPS as u64;

/// Blocks may start freely while the processor's clock is below `cycles`, and the pc is not just before one of the `stops`.
#[derive(Clone, Copy)]
pub(crate) struct Horizon<'a> {
    pub cycles: u64,
    pub stops: &'a [u64],
    /// A jump to itself needs no attention.
    pub spins: bool,
}

/// Whether a block at `pc` could run past one of these addresses.
#[inline]
pub(crate) fn is_near(stops: &[u64], pc: u64) -> bool {
    stops.iter().any(|stop| stop.wrapping_sub(pc) < MAX_BLOCK_BYTES)
}

/// A block that has run from `pc`, and has not been accounted for.
#[derive(Clone, Copy)]
pub(crate) struct Ran {
    pub block: Block,
    pub pc: u64,
    pub stop: Stop,
}

pub(crate) struct FreeRun<'a, I: Isa> {
    pub cpu: &'a mut Cpu<I>,
    blocks: &'a Blocks<I>,
    horizon: Horizon<'a>,
    /// A copy of the processor's, which can stay in a register.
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

/// The page of `pc`, or none that a pc has if one of the `stops` lies there. `None` if one is near.
#[inline(never)]
fn page_among(stops: &[u64], pc: u64) -> Option<u64> {
    let has_one = stops.iter().any(|stop| stop / PAGE_SIZE == pc / PAGE_SIZE);
    (!is_near(stops, pc)).then_some(if has_one { u64::MAX } else { pc / PAGE_SIZE })
}

/// Runs with timing. Gives the block that ended the run, if one did.
#[inline(never)]
pub(crate) fn timed<I: Isa>(
    cpu: &mut Cpu<I>,
    blocks: &Blocks<I>,
    horizon: Horizon,
    core: &mut impl Core<I>,
) -> Option<Ran> {
    let mut run = FreeRun::new(cpu, blocks, horizon);
    core.follow(&mut run);
    run.unfinished
}

/// The same at one cycle for each instruction.
#[inline(never)]
pub(crate) fn functional<I: Isa>(
    cpu: &mut Cpu<I>,
    blocks: &Blocks<I>,
    horizon: Horizon,
    Functional { owned, lead }: &mut Functional,
) -> Option<Ran> {
    let (ranges, lead) = (cpu.has_ranges(), *lead);
    let mut run = FreeRun::new(cpu, blocks, horizon);
    while let Some(Ran { block, pc, stop }) = run.run_block(run.cpu.retired.wrapping_add(lead)) {
        if block.is_owned() || ranges {
            clock::count_owned(owned, run.cpu, blocks, block, pc, stop);
        }
    }
    run.unfinished
}

impl<'a, I: Isa> FreeRun<'a, I> {
    #[inline(always)]
    fn new(cpu: &'a mut Cpu<I>, blocks: &'a Blocks<I>, horizon: Horizon<'a>) -> Self {
        let (block, slept) = (Block::default(), cpu.slept);
        FreeRun { cpu, blocks, horizon, slept, page: u64::MAX, offset: 0, block, taken: u8::MAX, unfinished: None }
    }

    #[inline(always)]
    fn run_block(&mut self, clock: u64) -> Option<Ran> {
        let (cpu, horizon) = (&mut *self.cpu, self.horizon);
        cpu.clock = clock;
        if cpu.clock >= horizon.cycles {
            return None;
        }
        let pc = cpu.pc;
        if pc / PAGE_SIZE != self.page {
            cold_path();
            self.page = if horizon.stops.is_empty() { pc / PAGE_SIZE } else { page_among(horizon.stops, pc)? };
            self.offset = I::recent_fetch(cpu)?.wrapping_sub(pc);
        }
        let block = self.blocks.recent_at(pc.wrapping_add(self.offset))?;
        let stop = self.blocks.run_whole(block, cpu);
        cpu.retired += u64::from(stop.retired);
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

impl<I: Isa> Feed for FreeRun<'_, I> {
    #[inline(always)]
    fn next(&mut self, clock: u64) -> bool {
        self.run_block(clock - self.slept).is_some()
    }

    #[inline(always)]
    fn outline(&self) -> Outline {
        self.block.outline()
    }

    #[inline(always)]
    fn batch(&self) -> Batch<'_> {
        clock::plain_batch(self.cpu, self.blocks, self.block, self.taken)
    }

    #[inline(always)]
    fn outcomes(&self) -> &Outcomes {
        &self.cpu.outcomes
    }

    #[inline(always)]
    fn taken(&self) -> u8 {
        self.taken
    }

    #[inline(always)]
    fn next_pc(&self) -> u64 {
        self.cpu.pc
    }
}
