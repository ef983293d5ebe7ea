//! Branch prediction. Arm names the structures and not their sizes or rules, so these are the textbook ones.

use saved::Exchange;

use super::Constants;

/// A table whose length is a power of two.
#[derive(Clone)]
struct Slots<T>(Box<[T]>);

impl<T: Clone> Slots<T> {
    fn new(value: T, length: u64) -> Self {
        Slots(vec![value; length as usize].into())
    }

    #[inline(always)]
    fn at(&mut self, index: u64) -> &mut T {
        &mut self.0[index as usize & (self.0.len() - 1)]
    }
}

#[derive(Clone)]
pub(super) struct Predictor {
    /// Two bits each, by address and history.
    counters: Slots<u8>,
    history: u64,
    history_mask: u64,
    /// The branches whose targets fetch has at hand.
    recent: Slots<u64>,
    /// Those of indirect branches, by address and by the last such target.
    targets: Slots<u64>,
    last_target: u64,
    /// A ring, so that a deep call overwrites the oldest.
    returns: Box<[u64]>,
    top: usize,
}

impl Predictor {
    pub fn new(constants: &Constants) -> Self {
        Predictor {
            counters: Slots::new(1, constants.counters),
            history: 0,
            history_mask: (1 << constants.history) - 1,
            recent: Slots::new(0, constants.btb_entries),
            targets: Slots::new(0, constants.indirect_entries),
            last_target: 0,
            returns: vec![0; constants.ras_entries as usize].into(),
            top: 0,
        }
    }

    /// Learns the outcome of a conditional branch, and says whether it was mispredicted.
    #[inline(always)]
    pub fn branch(&mut self, pc: u64, taken: bool) -> bool {
        let counter = self.counters.at(pc >> 2 ^ self.history);
        let old = *counter;
        *counter = [[0, 0, 1, 2], [1, 2, 3, 3]][usize::from(taken)][usize::from(old) % 4];
        self.history = (self.history << 1 | u64::from(taken)) & self.history_mask;
        (old >= 2) != taken
    }

    /// Whether fetch has the target of a taken branch at hand. From now on it has.
    #[inline(always)]
    pub fn knows(&mut self, pc: u64) -> bool {
        std::mem::replace(self.recent.at(pc >> 2), pc) == pc
    }

    /// As [`Predictor::branch`], for an indirect one.
    #[inline(always)]
    pub fn indirect(&mut self, pc: u64, target: u64) -> bool {
        let last = std::mem::replace(&mut self.last_target, target);
        std::mem::replace(self.targets.at((pc ^ last << 1) >> 2), target) != target
    }

    #[inline(always)]
    pub fn call(&mut self, pc: u64) {
        self.top = if self.top + 1 < self.returns.len() { self.top + 1 } else { 0 };
        self.returns[self.top] = pc.wrapping_add(4);
    }

    /// The same for a return.
    #[inline(always)]
    pub fn return_to(&mut self, target: u64) -> bool {
        let expected = self.returns[self.top];
        self.top = self.top.checked_sub(1).unwrap_or(self.returns.len() - 1);
        expected != target
    }
}

/// For checkpoints.
impl Predictor {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.list("counters", &mut self.counters.0);
        x.field("history", &mut self.history);
        x.list("taken_branches", &mut self.recent.0);
        x.list("indirect_targets", &mut self.targets.0);
        x.field("last_indirect_target", &mut self.last_target);
        x.list("return_stack", &mut self.returns);
        x.field("return_stack_top", &mut self.top);
        x.require("return_stack_top", self.top < self.returns.len());
    }
}
