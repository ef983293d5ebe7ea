//! Estimates where the cycles go, by looking at the pc from time to time. Stopping to look moves no count.

use process::Random;
use report::Map;
use rustc_hash::FxHashMap;

use crate::counts::Measure;
use crate::platform::Platform;
use crate::system::System;

/// Looks are a few cycles apart at first, and then this share of the cycles so far: a long run takes few more.
const SPARSENESS: u64 = 50_000;
const SHORTEST_STRIDE: u64 = 16;
pub(crate) const NO_SYMBOL: &str = "(no symbol)";

#[derive(Clone)]
pub(crate) struct Profile {
    /// The cycles at which the report starts, of the last look and of the next.
    origin: u64,
    last: u64,
    next: u64,
    /// Keeps the looks from falling in step with a loop.
    random: Random,
    cycles: FxHashMap<u64, u64>,
}

impl Profile {
    pub fn starting_at(now: u64) -> Self {
        Profile { origin: now, last: now, next: now, random: Random::new(0), cycles: FxHashMap::default() }
    }
}

impl<P: Platform> System<P> {
    /// Looks if it is time to. Gives the cycle of the next look.
    pub(crate) fn sample(&mut self) -> u64 {
        let (now, origin) = (self.cycles(), self.regions.origin.as_ref().map_or(0, |it| it.get(Measure::Cycles)));
        let is_reported = self.forward.is_none() && self.regions.end.is_none();
        let Some(profile) = self.profile.as_mut().filter(|_| is_reported) else { return u64::MAX };
        if origin > profile.origin || now < profile.last {
            *profile = Profile::starting_at(now);
        }
        if now >= profile.next {
            *profile.cycles.entry(self.cpu.pc).or_default() += now - profile.last;
            let stride = SHORTEST_STRIDE + (now - profile.origin) / SPARSENESS;
            (profile.last, profile.next) = (now, now + stride / 2 + profile.random.word() % stride);
        }
        profile.next
    }

    /// The most costly first.
    pub(crate) fn functions(&self) -> Map<u64> {
        let mut functions = Map::<u64>::default();
        for (&pc, cycles) in self.profile.iter().flat_map(|profile| &profile.cycles).filter(|(_, cycles)| **cycles > 0)
        {
            *functions.entry(self.locate(pc).map_or(NO_SYMBOL, |found| found.symbol.name).into()).or_default() +=
                cycles;
        }
        functions.sort_by(|name, cycles, other, others| others.cmp(cycles).then(name.cmp(other)));
        functions
    }
}
