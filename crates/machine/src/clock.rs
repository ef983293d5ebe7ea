//! Who keeps time: the model of a core, or a count of instructions.

use core_isa::{Block, Blocks, Cpu, Isa, Stop, Why};
use timing::{Batch, Cause, End, Ledger, Owner, Owners, Ranges};

use crate::platform::{Core, CpuOf, Platform};

pub(crate) enum Clock<P: Platform> {
    Timed(Box<P::Core>),
    Functional(Functional),
}

/// One cycle for each instruction.
pub(crate) struct Functional {
    /// Only the instructions that have an owner.
    pub owned: Ledger,
    /// What the clock had gained on the instructions, or lost, before it was stopped.
    pub lead: u64,
}

/// What a block has just done. Any trap has been taken.
pub(crate) fn batch<'a, I: Isa>(cpu: &'a Cpu<I>, blocks: &'a Blocks<I>, block: Block, stop: Stop) -> Batch<'a> {
    let end = match stop.why {
        Why::Taken | Why::Spin => End::Taken,
        Why::Trap => End::Trap,
        Why::AccessTrap => End::AccessTrap,
        _ => End::Next,
    };
    let block = if end == End::Next { block.truncated(stop.retired) } else { block };
    Batch { retired: stop.retired, end, ..plain_batch(cpu, blocks, block, u8::MAX) }
}

/// The same for a block that ran to its end or to the `taken` transfer. Inlined, it would be worked out for
/// every batch of the inner loop.
#[inline(never)]
pub(crate) fn plain_batch<'a, I: Isa>(cpu: &'a Cpu<I>, blocks: &'a Blocks<I>, block: Block, taken: u8) -> Batch<'a> {
    let (serial, bits) = (block.outline().serial(), blocks.bits(block));
    let (retired, end) = if taken == u8::MAX { (bits.len() as u8, End::Next) } else { (taken + 1, End::Taken) };
    Batch { serial, bits, retired, end, next_pc: cpu.pc, outcomes: &cpu.outcomes }
}

/// Counts the instructions with an owner among those that a block at `pc` has just retired.
#[inline(never)]
pub(crate) fn count_owned<I: Isa>(
    owned: &mut Ledger,
    cpu: &Cpu<I>,
    blocks: &Blocks<I>,
    block: Block,
    pc: u64,
    stop: Stop,
) {
    for (offset, owner) in blocks.owners(block.truncated(stop.retired)) {
        let owner = cpu.range_owner(pc.wrapping_add(offset)).unwrap_or(owner);
        if owner != Owner::NONE {
            owned.charge(Cause::Issue, owner, 1);
        }
    }
}

impl<P: Platform> Clock<P> {
    /// One without timing, which stands at this cycle.
    pub fn functional(cpu: &CpuOf<P>, now: u64) -> Self {
        Clock::Functional(Functional { owned: Ledger::default(), lead: now.wrapping_sub(cpu.retired + cpu.slept) })
    }

    #[inline]
    pub fn core(&self) -> Option<&P::Core> {
        if let Clock::Timed(core) = self { Some(core) } else { None }
    }

    /// Tells the core something, if there is one.
    #[inline]
    pub fn tell(&mut self, news: impl FnOnce(&mut P::Core)) {
        if let Clock::Timed(core) = self {
            news(core);
        }
    }

    #[inline]
    pub fn now(&self, cpu: &CpuOf<P>) -> u64 {
        match self {
            Clock::Timed(core) => core.clock(),
            Clock::Functional(clock) => (cpu.retired + cpu.slept).wrapping_add(clock.lead),
        }
    }

    /// Accounts for a block that began at `pc`.
    pub fn account(&mut self, cpu: &CpuOf<P>, blocks: &Blocks<P::Isa>, block: Block, pc: u64, stop: Stop) {
        match self {
            Clock::Timed(core) => core.advance(&batch(cpu, blocks, block, stop), cpu),
            Clock::Functional(clock) => count_owned(&mut clock.owned, cpu, blocks, block, pc, stop),
        }
    }

    pub fn ledger(&self, cpu: &CpuOf<P>, owners: &Owners) -> Ledger {
        match self {
            Clock::Timed(core) => core.ledger(owners.names().count()),
            Clock::Functional(Functional { owned, .. }) => {
                let mut ledger = owned.clone();
                ledger.charge(Cause::Issue, Owner::NONE, cpu.retired - owned.total(Cause::Issue));
                ledger.charge(Cause::Idle, Owner::NONE, cpu.slept);
                ledger
            }
        }
    }
}
