//! When each register and unit is ready, and who is to blame until then.

use saved::Exchange;

use super::shape::{FLAGS, Path, Read, Shape, Unit};
use crate::ledger::Charge;

const REGISTERS: usize = FLAGS as usize + 1;

/// A cycle, above the [`Path`] and the [`Charge`] of what is ready then. So the later of two is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Ready(i64);

impl Ready {
    const SHIFT: u32 = Charge::BITS + 3;

    #[inline(always)]
    fn new(cycle: i64, path: Path, charge: Charge) -> Self {
        Ready(cycle << Self::SHIFT | (path as i64) << Charge::BITS | i64::from(charge.index()))
    }

    #[inline(always)]
    pub fn cycle(self) -> i64 {
        self.0 >> Self::SHIFT
    }

    #[inline(always)]
    pub fn charge(self) -> Charge {
        Charge::from_index(self.0 as u16 % (1 << Charge::BITS))
    }

    #[inline(always)]
    fn sooner(self, cycles: i64) -> Self {
        Ready(self.0 - (cycles << Self::SHIFT))
    }

    #[inline(always)]
    fn as_seen_by(self, read: &Read) -> Self {
        let has_path = self.0 >> Charge::BITS & 7 == read.path as i64;
        self.sooner((read.slack + if has_path { read.path.gain() } else { 0 }).into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scoreboard {
    registers: [Ready; REGISTERS],
    units: [Ready; Unit::COUNT],
}

impl Scoreboard {
    pub fn new() -> Self {
        Scoreboard { registers: [Ready::default(); _], units: [Ready::default(); _] }
    }

    /// The last thing that an operation waits for; and the first cycle in which it would find all its operands early.
    #[inline(always)]
    pub fn waits(&self, shape: &Shape) -> (Ready, i64) {
        let (mut last, mut early) = (self.units[shape.unit as usize], Ready::default());
        for read in shape.reads() {
            let ready = self.registers[usize::from(read.register)];
            (last, early) = (last.max(ready.as_seen_by(read)), early.max(ready));
        }
        (last, early.cycle())
    }

    /// Enters an operation that issues `now`, and takes `extra` cycles more than its shape says.
    #[inline(always)]
    pub fn issue(&mut self, shape: &Shape, charge: Charge, now: i64, extra: i64) {
        self.units[shape.unit as usize] =
            Ready::new(now + i64::from(shape.occupancy) + extra.max(0), Path::Common, charge);
        for write in shape.writes() {
            self.registers[usize::from(write.register)] =
                Ready::new(now + i64::from(write.latency) + extra, write.path, charge);
        }
    }

    /// Counts from zero `now`, and forgets what is ready.
    pub fn rebase(&mut self, now: i64) {
        for ready in self.registers.iter_mut().chain(&mut self.units) {
            *ready = if ready.cycle() > now { ready.sooner(now) } else { Ready::default() };
        }
    }
}

/// For checkpoints.
impl Scoreboard {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.column("ready_registers", &mut self.registers, |ready| &mut ready.0);
        x.column("ready_units", &mut self.units, |ready| &mut ready.0);
    }
}
