//! The core's side of the memory system: it steps the automaton, answers its questions and keeps its timers.

use serde::{Deserialize, Serialize};

use crate::MemoryOp;
use crate::automaton::{Automaton, Edge, Rule};
use crate::rocket::memory::{Inputs, MemorySystem, Outputs, Question, Timer};
use crate::rocket::query::{Query, Requester};
use crate::rocket::run::{Port, Run};

const NEVER: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct MemoryPort {
    /// Its state, and what it says about the next cycle.
    edge: Edge,
    /// The cycle in which each timer runs out, and the first of them.
    deadlines: [u64; Timer::ALL.len()],
    alarm: u64,
}

impl MemoryPort {
    pub fn new() -> Self {
        MemoryPort { edge: Edge { row: 0, outputs: 0 }, deadlines: [NEVER; _], alarm: NEVER }
    }

    #[inline(always)]
    pub fn outputs(&self) -> Outputs {
        Outputs::of(self.edge)
    }

    #[inline(always)]
    pub fn alarm(&self) -> u64 {
        self.alarm
    }

    pub fn system<'a>(&self, table: &'a Automaton<MemorySystem>) -> &'a MemorySystem {
        table.state(self.edge.row)
    }

    pub fn set_system(&mut self, table: &mut Automaton<MemorySystem>, system: MemorySystem) {
        self.edge.row = table.row_of(system);
    }

    pub fn renew(&mut self, table: &mut Automaton<MemorySystem>) {
        *table = Automaton::new(self.system(table).clone());
        self.edge.row = 0;
    }

    /// Counts from zero `now`.
    pub fn rebase(&mut self, now: u64) {
        for deadline in self.deadlines.iter_mut().chain([&mut self.alarm]).filter(|deadline| **deadline != NEVER) {
            *deadline -= now;
        }
    }

    /// Does a cycle before the alarm, unless that asks something or has something to tell.
    #[inline(always)]
    pub fn step_quietly(&mut self, run: &mut Run<impl Port>, inputs: Inputs) -> bool {
        let edge = run.arrays().memory.begin(self.edge.row, inputs.bits());
        let is_quiet = Outputs::of(edge).is_quiet();
        if is_quiet {
            self.edge = edge;
        }
        is_quiet
    }

    /// Lets a cycle pass without inputs. If that changes nothing, so do the others up to the alarm or the `end`.
    #[inline(always)]
    pub fn idle(&mut self, run: &mut Run<impl Port>, end: u64) {
        let edge = run.arrays().memory.begin(self.edge.row, 0);
        if run.now() == self.alarm || !Outputs::of(edge).is_quiet() {
            self.step(run, Inputs::empty(), 0);
        } else if std::mem::replace(&mut self.edge, edge) == edge {
            run.pass(self.alarm.min(end) - run.now() - 1);
        }
        run.pass(1);
    }

    /// Does any cycle. `missed_pc` is the address that fetch may want the line of.
    #[inline(always)]
    pub fn step(&mut self, run: &mut Run<impl Port>, mut inputs: Inputs, missed_pc: u64) -> Outputs {
        if run.now() == self.alarm {
            inputs |= self.expire();
        }
        let mut edge = run.arrays().memory.begin(self.edge.row, inputs.bits());
        if edge.outputs & Edge::UNFINISHED != 0 {
            edge = self.finish(run, inputs, edge, missed_pc);
        }
        self.edge = Edge { outputs: Outputs::of(edge).lasting().bits(), ..edge };
        Outputs::of(edge)
    }

    #[inline(never)]
    fn expire(&mut self) -> Inputs {
        let mut inputs = Inputs::empty();
        for (timer, deadline) in Timer::ALL.into_iter().zip(&mut self.deadlines) {
            if *deadline == self.alarm {
                (inputs, *deadline) = (inputs | Inputs::expired(timer), NEVER);
            }
        }
        self.alarm = self.deadlines.into_iter().fold(NEVER, u64::min);
        inputs
    }

    #[inline(never)]
    fn finish<P: Port>(&mut self, run: &mut Run<P>, inputs: Inputs, edge: Edge, missed_pc: u64) -> Edge {
        let row = self.edge.row;
        let mut ask = |run: &mut Run<P>, question| self.answer(run, question, missed_pc) as u8;
        if run.arrays().parameters.shortcuts {
            return Automaton::finish((row, inputs.bits(), edge), run, |run| &mut run.arrays().memory, ask);
        }
        // Nothing is learnt, so every cycle comes here.
        let mut system = run.arrays().memory.state(row).clone();
        let outputs = system.cycle(inputs.bits(), &mut |question| ask(run, question));
        Edge { row: run.arrays().memory.row_of(system), outputs }
    }

    #[inline(always)]
    fn answer(&mut self, run: &mut Run<impl Port>, question: Question, missed_pc: u64) -> u64 {
        let (op, who) = (run.op(), |step: Option<u8>| step.map_or(Requester::Op(run.op()), Requester::Walker));
        // Each arm has an `ask` of its own, which compiles to the answer when nothing is recorded.
        match question {
            Question::Start(timer) => {
                let deadline = run.now() + u64::from(run.arrays().parameters.memory_latency);
                (self.deadlines[timer as usize], self.alarm) = (deadline, self.alarm.min(deadline));
                run.turning_point |= matches!(timer, Timer::Instructions | Timer::Data);
                0
            }
            Question::StartRefill => run.ask(Query::StartRefill { pc: missed_pc }),
            Question::FinishRefill { keep } => {
                run.turning_point = true;
                run.ask(Query::FinishRefill { keep, unstarted: run.unstarted() })
            }
            Question::RefillItlb { keep } => run.ask(Query::RefillItlb { keep }),
            Question::StartWalk { data } => {
                run.ask(Query::StartWalk { op: data.then_some(op), unstarted: run.unstarted() })
            }
            Question::CachedPte { step } => run.ask(Query::CachedPte { step }),
            Question::CachePte { step } => run.ask(Query::CachePte { step }),
            Question::LoadPte { step, stores } => {
                let who = Requester::Walker(step);
                run.ask(Query::Access { who, kind: MemoryOp::Load, bytes: 8, stores, walked: false })
            }
            Question::MarkDirty => run.ask(Query::MarkDirty { op }),
            Question::Evict { step } => run.ask(Query::Evict { who: who(step) }),
            Question::Acquire { step, write } => run.ask(Query::Acquire { who: who(step), write }),
            Question::Grant => run.ask(Query::Grant),
            Question::Probe => run.ask(Query::Probe),
            Question::SameLine => run.ask(Query::SameLine),
            Question::Arbitrate => run.ask(Query::Arbitrate),
            Question::UseBusForDevice => run.ask(Query::UseBusForDevice),
        }
    }
}
