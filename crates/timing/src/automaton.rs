//! A part of a core with few states, as a table that is filled in when a cycle is first met.
//!
//! The part is written as a plain rule. Unlike the memo's records, its cycles hold no addresses, so they recur in any
//! code. A cycle that asks questions is a chain of edges, one for each answer.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use serde::{Deserialize, Serialize};

/// Inputs below this are found by indexing, the others by hashing.
const COMMON_INPUTS: usize = 32;
const ANSWERS: usize = 16;

pub(crate) trait Rule: Clone + Eq + Hash {
    type Question: Copy;

    /// Does one cycle and gives its outputs, which must leave [`Edge::UNFINISHED`] clear. Answers are below 16.
    fn cycle(&mut self, inputs: u64, ask: &mut dyn FnMut(Self::Question) -> u8) -> u32;
}

/// A state, and the outputs of the cycle that led there. Or else the row for the answers to a question, and its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(align(8))]
pub(crate) struct Edge {
    #[serde(skip)]
    pub row: u32,
    pub outputs: u32,
}

impl Edge {
    pub const UNFINISHED: u32 = 1 << 31;
    const UNKNOWN: Edge = Edge { row: 0, outputs: u32::MAX };
}

pub(crate) struct Automaton<R: Rule> {
    /// The rows of states, by input.
    common: Vec<Edge>,
    rare: FxHashMap<(u32, u64), Edge>,
    /// The rows of questions, by answer.
    answers: Vec<Edge>,
    questions: Vec<R::Question>,
    states: IndexSet<R, FxBuildHasher>,
}

impl<R: Rule> Automaton<R> {
    /// `first` is in row 0.
    pub fn new(first: R) -> Self {
        let (common, answers, questions) = Default::default();
        let mut new = Automaton { common, rare: FxHashMap::default(), answers, questions, states: IndexSet::default() };
        new.row_of(first);
        new
    }

    pub fn state(&self, row: u32) -> &R {
        &self.states[row as usize / COMMON_INPUTS]
    }

    pub fn row_of(&mut self, state: R) -> u32 {
        let index = self.states.insert_full(state).0;
        self.common.resize(self.states.len() * COMMON_INPUTS, Edge::UNKNOWN);
        (index * COMMON_INPUTS) as u32
    }

    /// The first edge of a cycle. If that is unfinished, [`Automaton::finish`] does the rest.
    #[inline(always)]
    pub fn begin(&self, row: u32, inputs: u64) -> Edge {
        if inputs < COMMON_INPUTS as u64 { self.common[row as usize + inputs as usize] } else { self.rare(row, inputs) }
    }

    #[inline(never)]
    fn rare(&self, row: u32, inputs: u64) -> Edge {
        self.rare.get(&(row, inputs)).copied().unwrap_or(Edge::UNKNOWN)
    }

    /// Follows a cycle from its first `edge` to its last. The table and the answers both come from the `context`.
    #[inline(always)]
    pub fn finish<C>(
        (row, inputs, mut edge): (u32, u64, Edge),
        context: &mut C,
        table: impl Fn(&mut C) -> &mut Self,
        mut ask: impl FnMut(&mut C, R::Question) -> u8,
    ) -> Edge {
        // The answers so far, four bits each behind a leading one, and the place that the last one led to.
        let (mut trail, mut place) = (1_u128, None);
        while edge.outputs & Edge::UNFINISHED != 0 {
            if edge == Edge::UNKNOWN {
                edge = table(context).learn(row, inputs, trail, place);
                continue;
            }
            let question = table(context).questions[(edge.outputs - Edge::UNFINISHED) as usize];
            let answer = ask(context, question);
            let at = edge.row as usize + usize::from(answer);
            (trail, place, edge) = (trail << 4 | u128::from(answer), Some(at), table(context).answers[at]);
        }
        edge
    }

    /// Runs the rule to find what follows the answers in `trail`. What it does behind a new question is thrown away.
    #[cold]
    #[inline(never)]
    fn learn(&mut self, row: u32, inputs: u64, trail: u128, place: Option<usize>) -> Edge {
        let (mut state, mut left, mut next) = (self.state(row).clone(), trail.ilog2() / 4, None);
        let outputs = state.cycle(inputs, &mut |question| {
            if left == 0 {
                next = next.or(Some(question));
                return 0;
            }
            left -= 1;
            (trail >> (4 * left)) as u8 % ANSWERS as u8
        });
        let edge = if let Some(question) = next {
            let edge = Edge { row: self.answers.len() as u32, outputs: Edge::UNFINISHED + self.questions.len() as u32 };
            self.answers.extend([Edge::UNKNOWN; ANSWERS]);
            self.questions.push(question);
            edge
        } else {
            Edge { row: self.row_of(state), outputs }
        };
        match place {
            Some(at) => self.answers[at] = edge,
            None if inputs < COMMON_INPUTS as u64 => self.common[row as usize + inputs as usize] = edge,
            None => _ = self.rare.insert((row, inputs), edge),
        }
        edge
    }

    /// Roughly the host memory in use.
    pub fn bytes(&self) -> usize {
        (self.common.len() + self.answers.len() + 4 * self.rare.len()) * size_of::<Edge>()
            + self.states.len() * (size_of::<R>() + 16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks up to three questions, each of which depends on the answers before it.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    struct Mixer(u8);

    impl Rule for Mixer {
        type Question = u8;

        fn cycle(&mut self, inputs: u64, ask: &mut dyn FnMut(u8) -> u8) -> u32 {
            for _ in 0..inputs % 4 {
                self.0 = (3 * self.0 + ask(self.0)) % 7;
            }
            u32::from(self.0) + inputs as u32
        }
    }

    #[test]
    fn it_asks_and_answers_as_its_rule_does() {
        let (mut rule, mut table, mut row) = (Mixer(0), Automaton::new(Mixer(0)), 0);
        let (mut expected, mut asked) = (Vec::new(), Vec::new());
        let answer = |log: &mut Vec<u8>, question| {
            log.push(question);
            (log.len() * log.len() / 5 % ANSWERS) as u8
        };
        for cycle in 0..5000 {
            let inputs = cycle * cycle / 3 % (2 * COMMON_INPUTS as u64);
            let outputs = rule.cycle(inputs, &mut |question| answer(&mut expected, question));
            let first = (row, inputs, table.begin(row, inputs));
            let edge = Automaton::finish(first, &mut table, |table| table, |_, question| answer(&mut asked, question));
            assert_eq!((edge.outputs, table.state(edge.row)), (outputs, &rule));
            row = edge.row;
        }
        assert_eq!(asked, expected);
        assert!(table.questions.len() < asked.len() / 2, "most answers come from the table");
    }
}
