//! How a processor consults its mechanisms.

use mmu::Access;
use timing::Owner;

use super::{Accessing, Executing, Jump, Mechanism, Revoke, Verdict};
use crate::filter::Filter;
use crate::op::Op;
use crate::thread::{Rest, next};
use crate::{Cpu, Isa, Stop, Why};

/// A mechanism in a processor, with the answers that never change.
#[derive(Clone)]
pub(crate) struct Attached<I: Isa> {
    pub mechanism: Box<dyn Mechanism<I>>,
    pub owner: Owner,
    pub checks_accesses: bool,
    pub checks_fetches: bool,
    pub watches_jumps: bool,
    csrs: Vec<u16>,
}

impl<I: Isa> Attached<I> {
    pub fn new((mechanism, owner): (Box<dyn Mechanism<I>>, Owner)) -> Self {
        Attached {
            checks_accesses: mechanism.checks_accesses(),
            checks_fetches: mechanism.checks_fetches(),
            watches_jumps: mechanism.watches_jumps(),
            csrs: mechanism.csrs(),
            mechanism,
            owner,
        }
    }
}

/// The waits that mechanisms have asked for.
#[derive(Clone, Debug, Default)]
pub struct Stall {
    /// Whose cycles must pass before the processor goes on.
    pub waits: Vec<(Owner, u64)>,
    /// What the instruction that has stopped for them has been allowed, and must not ask about again. Clear it once that has run.
    pub granted: Vec<(u64, Access)>,
}

impl<I: Isa> Cpu<I> {
    pub(crate) fn mechanism_with_csr(&self, number: u16) -> Option<usize> {
        self.mechanisms.iter().position(|attached| attached.csrs.contains(&number))
    }

    pub(crate) fn write_mechanism_csr(
        &mut self,
        index: usize,
        number: u16,
        privilege: I::Privilege,
        value: u64,
    ) -> bool {
        if self.mechanisms[index].checks_accesses || self.mechanisms[index].checks_fetches {
            self.revoke(index, Revoke::AllPages);
        }
        self.mechanisms[index].mechanism.write_csr(number, privilege, value)
    }

    /// Puts another in a mechanism's place, for a while in which no instruction runs.
    pub fn swap_mechanism(&mut self, index: usize, other: &mut Box<dyn Mechanism<I>>) {
        std::mem::swap(&mut self.mechanisms[index].mechanism, other);
    }

    fn revoke(&mut self, index: usize, revoke: Revoke) {
        match revoke {
            Revoke::Nothing => return,
            Revoke::TaggedPages => self.data_filters().into_iter().for_each(Filter::clear_tagged),
            Revoke::AllPages => self.clear_data_filters(),
        }
        if self.mechanisms[index].checks_fetches {
            self.fetches.clear();
        }
    }

    /// Runs an instruction of the mechanism with this index, and then the rest of its block. `write` takes its result.
    #[inline(always)]
    pub(crate) fn run_mechanism(
        &mut self,
        index: usize,
        executing: Executing<I>,
        rest: Rest<I>,
        write: impl FnOnce(&mut Self, u64),
    ) -> Stop {
        let op = rest.op();
        let effect = match self.mechanisms[index].mechanism.execute(executing) {
            Ok(effect) => effect,
            Err(trap) => return self.raise(op, trap),
        };
        self.outcomes.set(op.index, effect.outcome);
        write(self, effect.value);
        self.revoke(index, effect.revoke);
        if effect.stall > 0 || effect.revoke != Revoke::Nothing && self.mechanisms[index].checks_fetches {
            self.stall.waits.push((self.mechanisms[index].owner, effect.stall));
            return self.stop_after(op, Why::System);
        }
        next(self, rest)
    }

    /// Shows a call or a return to the mechanisms that want to see it. Fails if it cannot run now.
    pub(crate) fn show_jump(&mut self, op: &Op<I>, jump: &Jump<I>) -> Result<(), Stop> {
        let question = (jump.link, Access::Fetch);
        if self.stall.granted.contains(&question) {
            return Ok(());
        }
        for index in 0..self.mechanisms.len() {
            let Attached { mechanism, owner, watches_jumps: true, .. } = &mut self.mechanisms[index] else { continue };
            match mechanism.before_jump(jump.clone()) {
                Ok(0) => {}
                Ok(cycles) => self.stall.waits.push((*owner, cycles)),
                Err(trap) => return Err(self.raise(op, trap)),
            }
        }
        self.await_mechanisms(op, question)
    }

    /// Stops before an operation if it must wait.
    #[inline]
    pub(crate) fn await_mechanisms(&mut self, op: &Op<I>, question: (u64, Access)) -> Result<(), Stop> {
        if self.stall.waits.is_empty() {
            return Ok(());
        }
        self.stall.granted.push(question);
        Err(self.stop_before(op, Why::Stall))
    }

    /// The strictest of their verdicts. Any waits are noted.
    pub(crate) fn ask_mechanisms(&mut self, address: u64, kind: Access, entry: u64, tag: u16) -> Verdict {
        if !self.stall.granted.is_empty() && self.stall.granted.contains(&(address, kind)) && kind != Access::Fetch {
            return Verdict::AllowOnce;
        }
        let (access, mut strictest) =
            (Accessing { address, kind, privilege: I::privilege(self), entry, tag }, Verdict::Allow);
        let checks = |it: &&mut Attached<I>| if kind == Access::Fetch { it.checks_fetches } else { it.checks_accesses };
        for attached in self.mechanisms.iter_mut().filter(checks) {
            let verdict = attached.mechanism.check_access(access.clone());
            if let Verdict::AllowAfter(cycles @ 1..) = verdict {
                self.stall.waits.push((attached.owner, cycles));
            }
            strictest = strictest.max(verdict);
        }
        strictest
    }

    /// Whether any mechanism wants to see fetches.
    pub(crate) fn checks_fetches(&self) -> bool {
        self.mechanisms.iter().any(|attached| attached.checks_fetches)
    }
}
