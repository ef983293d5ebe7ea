//! Everything that a report counts, in a form that can be added and subtracted.

use rustc_hash::FxHashMap;
use timing::{Cause, Owner};

use crate::platform::{Core, Platform};
use crate::software::{Software, USER, WORK_EVENTS, work_events};
use crate::system::System;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    Instructions,
    /// Those of them that ran without timing.
    Untimed,
    Cycles,
    Charge(Cause, Owner),
    Event(&'static str),
    /// Of a mechanism.
    Counter(&'static str, &'static str),
    /// One if the guest has used it.
    Used(&'static str),
    LevelInstructions(usize),
    LevelCycles(usize),
}

/// Sums wrap, so that one set can be the offset of another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts(pub FxHashMap<Measure, u64>);

impl Counts {
    pub fn get(&self, measure: Measure) -> u64 {
        self.0.get(&measure).copied().unwrap_or(0)
    }

    fn combine(mut self, other: &Counts, operation: fn(u64, u64) -> u64) -> Counts {
        for (&measure, &count) in &other.0 {
            let own = self.0.entry(measure).or_default();
            *own = operation(*own, count);
        }
        self
    }

    pub fn plus(self, other: &Counts) -> Counts {
        self.combine(other, u64::wrapping_add)
    }

    pub fn minus(self, other: &Counts) -> Counts {
        self.combine(other, u64::wrapping_sub)
    }
}

/// Instructions and waking cycles at each privilege level.
#[derive(Clone, Copy, Default)]
pub(crate) struct Levels {
    pub current: usize,
    /// Both counts when that level was entered.
    since: [u64; 2],
    totals: [[u64; 2]; 3],
}

impl Levels {
    pub fn new(current: usize, since: [u64; 2]) -> Self {
        Levels { current, since, totals: Default::default() }
    }

    pub fn switch(&mut self, level: usize, now: [u64; 2]) {
        let total = &mut self.totals[self.current];
        *total = [0, 1].map(|at| total[at] + now[at] - self.since[at]);
        (self.current, self.since) = (level, now);
    }

    /// Gives cycles that are about to pass to another level.
    pub fn add(&mut self, level: usize, cycles: u64) {
        self.totals[level][1] += cycles;
        self.since[1] += cycles;
    }
}

impl<P: Platform> System<P> {
    fn level_counts(&self) -> [u64; 2] {
        [self.cpu.retired, self.cycles() - self.cpu.slept]
    }

    /// Call before any instruction whose level may not be the last one's.
    #[inline]
    pub(crate) fn follow_level(&mut self) {
        let level = P::level(&self.cpu);
        if level != self.levels.current {
            self.levels.switch(level, self.level_counts());
            if level == USER {
                self.notice_user_level();
            }
        }
    }

    /// What the parts of this machine have counted, each since it was built.
    fn live_counts(&self) -> Counts {
        let (retired, core, ledger) = (self.cpu.retired, self.clock.core(), self.clock.ledger(&self.cpu, &self.owners));
        let mut counts = vec![(Measure::Instructions, retired), (Measure::Cycles, self.cycles())];
        counts.push((Measure::Untimed, if core.is_some() { 0 } else { retired }));
        counts.extend(ledger.entries().map(|(cause, owner, cycles)| (Measure::Charge(cause, owner), cycles)));
        counts.extend(
            P::Core::EVENTS.iter().map(|&name| Measure::Event(name)).zip(core.map(Core::events).unwrap_or_default()),
        );
        if let Software::Program(process) = &self.software {
            counts.extend(WORK_EVENTS.map(Measure::Event).into_iter().zip(work_events(process.work())));
        }
        for (kind, mechanism) in self.kinds.iter().zip(self.cpu.mechanisms()) {
            let counters = mechanism.counters(P::translated_accesses(&self.cpu));
            counts.extend(counters.iter().map(|counter| (Measure::Counter(kind.name, counter.name), counter.value)));
            counts.push((Measure::Used(kind.name), mechanism.is_used().into()));
        }
        let mut levels = self.levels;
        levels.switch(0, self.level_counts());
        for (level, [instructions, cycles]) in levels.totals.into_iter().enumerate() {
            counts.extend([(Measure::LevelInstructions(level), instructions), (Measure::LevelCycles(level), cycles)]);
        }
        let counts = Counts(counts.into_iter().collect());
        self.what_if.iter().fold(counts, |counts, what_if| counts.plus(&what_if.counts()))
    }

    /// The counts since the guest started.
    pub(crate) fn counts(&self) -> Counts {
        self.live_counts().plus(&self.offset)
    }

    /// The same where they may be wanted again soon.
    pub(crate) fn take_counts(&mut self) -> Counts {
        let instructions = self.cpu.retired.abs_diff(std::mem::replace(&mut self.counted_at, self.cpu.retired));
        self.clock.tell(|core| core.lighten(instructions));
        self.counts()
    }

    /// Makes the counts go on from these, after parts of the machine have been replaced.
    pub(crate) fn carry_on_from(&mut self, counts: &Counts) {
        (self.offset, self.levels) = (Counts::default(), Levels::new(P::level(&self.cpu), self.level_counts()));
        self.offset = counts.clone().minus(&self.take_counts());
    }
}
