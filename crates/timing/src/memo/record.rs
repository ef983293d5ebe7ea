//! Runs the rule where a replay has left the records, and adds what it did.

use super::{Ending, Memo, NONE, Node, Position, Query, State, Stretch, Tables};
use crate::ledger::Charge;

/// Taking a state over and handing it back costs as much as replaying this many cycles saves.
const WORTHWHILE_CYCLES: u64 = 300;
/// A cold place is recorded too for every so many cycles of unbroken replay, since a program that the memo nearly
/// covers loses more by leaving it. Savings for only a few records are kept, in case the program moves on.
const SAVED_CYCLES: u64 = 2000;
const SAVED_RECORDS: u64 = 32;

/// A rule's view of the world during one record.
pub(crate) struct Tape<'a, T: Tables> {
    tables: &'a mut T,
    clock: u64,
    /// Answers that the replay already obtained, the last first.
    known: &'a mut Vec<u64>,
    nodes: &'a mut Vec<Node<T::Query>>,
    charges: &'a mut Vec<(Charge, u32)>,
    first_charge: usize,
}

impl<T: Tables> Tape<'_, T> {
    #[inline(never)]
    pub fn ask(&mut self, query: T::Query) -> u64 {
        self.known.pop().unwrap_or_else(|| {
            let answer = self.tables.answer(&query, &self.clock).expect("a rule asks no endings");
            self.nodes.push(Node { query, answer: answer.into(), fork: NONE, link: NONE });
            answer
        })
    }

    /// The tables, for facts that never change. Anything else needs [`Tape::ask`].
    pub fn constants(&mut self) -> &mut T {
        self.tables
    }

    pub fn charge(&mut self, charge: Charge, cycles: u64) {
        let cycles = cycles as u32;
        match self.charges[self.first_charge..].iter_mut().find(|(known, _)| *known == charge) {
            Some((_, sum)) => *sum += cycles,
            None => self.charges.push((charge, cycles)),
        }
    }
}

impl<S: State, Q: Query> Memo<S, Q> {
    /// Runs the rule on `state` over a record whose replay got the new `answer` at the node `at`. If that leads to a
    /// cold place and no savings pay for it, the record is not kept, and the memo is no longer replaying.
    pub fn record<T: Tables<Query = Q>>(
        &mut self,
        (at, answer): (u32, u64),
        state: &mut S,
        tables: &mut T,
        rule: impl FnOnce(&mut S, Position, &mut Tape<T>) -> Stretch,
    ) {
        self.retrace(at, answer);
        self.leave(state);
        let (first_node, first_charge) = (self.nodes.len(), self.charges.len());
        // Only the start of a state with no record can be last.
        let is_fork = at as usize != first_node - 1;
        if is_fork {
            self.nodes.push(Self::start(answer, at));
        }
        let (known, nodes, charges) = (&mut self.trail, &mut self.nodes, &mut self.charges);
        let mut tape = Tape { tables, clock: self.clock, known, nodes, charges, first_charge };
        let stretch @ Stretch { position, cycles, retirement } = rule(state, self.position, &mut tape);
        debug_assert!(self.trail.is_empty(), "the rule is not a function of its state and its answers");
        self.pass(stretch);
        let kept =
            self.has_room() && (self.heat.is_warm(state.place(), position != Position::START) || self.spend_savings());
        if !kept {
            self.nodes.truncate(first_node);
            for (charge, cycles) in self.charges.drain(first_charge..) {
                self.settled.charge(charge.cause(), charge.owner(), cycles.into());
            }
            if self.clock - self.entry.1 < WORTHWHILE_CYCLES {
                self.heat.cool(self.entry.0);
            }
            return;
        }
        if is_fork {
            self.link_fork(at, first_node as u32)
        } else {
            self.nodes[at as usize].answer.set(answer)
        }
        // A new state's start comes right behind the ending, so a path that repeats is replayed in order of address.
        let (end, since) = (self.nodes.len(), retirement.map_or(NONE, |cycle| cycles - cycle));
        self.nodes.push(Node { fork: since, ..Self::start(1, self.charges.len() as u32) });
        self.enter(state, true);
        self.nodes[end].query = Q::end(Ending { next: self.current, cycles, position });
    }

    /// Pays for a record of a cold place out of what replaying has saved since the memo took over, if that is enough.
    fn spend_savings(&mut self) -> bool {
        let saved = (self.clock - self.spent.max(self.entry.1)).min(SAVED_RECORDS * SAVED_CYCLES);
        saved.checked_sub(SAVED_CYCLES).inspect(|left| self.spent = self.clock - left).is_some()
    }

    /// Collects the answers that led to the node `at`, and its own, without the key.
    fn retrace(&mut self, mut at: u32, mut answer: u64) {
        self.trail.clear();
        while at != self.current {
            self.trail.push(answer);
            let before = &self.nodes[at as usize - 1];
            answer = before.answer.get();
            at = if at - 1 == self.current || before.link == NONE { at - 1 } else { before.link };
        }
    }
}
