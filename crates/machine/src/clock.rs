//! Who keeps time: the model of a core, or a count of instructions.

use core_isa::riscv::{Block, Blocks, Hart, Stop, Why};
use timing::rocket::{Parameters, Rocket};
use timing::{Batch, Cause, Code, End, Ledger, Owner};

pub(crate) enum Clock {
    /// `started` is false until the first instruction has been fetched.
    Rocket { core: Box<Rocket>, parameters: Parameters, started: bool },
    /// One cycle for each instruction. The ledger has only the instructions that have an owner.
    Functional { owned: Ledger, idle: u64 },
}

/// What a block has just done. Any trap has been taken.
fn batch<'a>(hart: &'a Hart, blocks: &'a Blocks, block: Block, stop: Stop) -> Batch<'a> {
    let end = match stop.why {
        Why::Taken | Why::Spin => End::Taken,
        Why::Trap => End::Trap,
        Why::AccessTrap => End::AccessTrap,
        _ => End::Next,
    };
    let block = if end == End::Next { block.truncated(stop.retired) } else { block };
    Batch { retired: stop.retired, end, ..plain_batch(hart, blocks, block, u8::MAX) }
}

/// The same for a block that ran to its end or to the `taken` transfer. Inlined, it would be worked out for
/// every batch of the inner loop.
#[inline(never)]
pub(crate) fn plain_batch<'a>(hart: &'a Hart, blocks: &'a Blocks, block: Block, taken: u8) -> Batch<'a> {
    let (serial, bits) = (block.outline().serial(), blocks.bits(block));
    let (retired, end) = if taken == u8::MAX { (bits.len() as u8, End::Next) } else { (taken + 1, End::Taken) };
    Batch { serial, bits, retired, end, next_pc: hart.pc, outcomes: &hart.outcomes }
}

/// Counts the instructions with an owner among those that a block at `pc` has just retired.
#[inline(never)]
pub(crate) fn count_owned(owned: &mut Ledger, hart: &Hart, blocks: &Blocks, block: Block, pc: u64, stop: Stop) {
    for (offset, owner) in blocks.owners(block.truncated(stop.retired)) {
        let owner = hart.range_owner(pc.wrapping_add(offset)).unwrap_or(owner);
        if owner != Owner::NONE {
            owned.charge(Cause::Issue, owner, 1);
        }
    }
}

impl Clock {
    pub fn new(parameters: Parameters, functional: bool, entry: u64) -> Self {
        if functional {
            Clock::Functional { owned: Ledger::default(), idle: 0 }
        } else {
            Clock::Rocket { core: Box::new(Rocket::new(parameters, entry)), parameters, started: false }
        }
    }

    #[inline]
    pub fn now(&self, hart: &Hart) -> u64 {
        match self {
            Clock::Rocket { core, .. } => core.clock(),
            Clock::Functional { idle, .. } => hart.retired + idle,
        }
    }

    pub fn start(&mut self, hart: &Hart) {
        if let Clock::Rocket { core, started: started @ false, .. } = self {
            *started = true;
            core.start(hart);
        }
    }

    /// Accounts for a block that began at `pc`.
    pub fn account(&mut self, hart: &Hart, blocks: &Blocks, block: Block, pc: u64, stop: Stop) {
        match self {
            Clock::Rocket { core, .. } => core.advance(&batch(hart, blocks, block, stop), hart),
            Clock::Functional { owned, .. } => count_owned(owned, hart, blocks, block, pc, stop),
        }
    }

    /// Follows the hart to a pc that no instruction led to.
    pub fn divert(&mut self, hart: &Hart) {
        match self {
            Clock::Rocket { core, started: true, .. } => core.divert(hart.pc, hart),
            Clock::Rocket { parameters, .. } => *self = Clock::new(*parameters, false, hart.pc),
            Clock::Functional { .. } => {}
        }
    }

    pub fn idle(&mut self, cycles: u64) {
        match self {
            Clock::Rocket { core, .. } => core.idle(cycles),
            Clock::Functional { idle, .. } => *idle += cycles,
        }
    }

    /// Call when what the memo took for constant has changed.
    pub fn forget(&mut self) {
        if let Clock::Rocket { core, .. } = self {
            core.forget();
        }
    }

    /// No run of n instructions takes more cycles than the first figure plus n times the second.
    pub fn worst_case(&self) -> (u64, u64) {
        match self {
            Clock::Rocket { core, .. } => core.worst_case(),
            Clock::Functional { .. } => (0, 1),
        }
    }

    pub fn is_livelocked(&self) -> bool {
        matches!(self, Clock::Rocket { core, .. } if core.is_livelocked())
    }

    pub fn ledger(&self, hart: &Hart) -> Ledger {
        match self {
            Clock::Rocket { core, .. } => core.ledger(),
            Clock::Functional { owned, idle } => {
                let mut ledger = owned.clone();
                ledger.charge(Cause::Issue, Owner::NONE, hart.retired - owned.total(Cause::Issue));
                ledger.charge(Cause::Idle, Owner::NONE, *idle);
                ledger
            }
        }
    }
}
