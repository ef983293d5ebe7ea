//! While the core waits for memory or a divider, nothing in it changes but timers. So the memory system runs on alone.

use super::{Parts, Pipeline};
use crate::ledger::Charge;
use crate::rocket::memory::{Inputs, Outputs};
use crate::rocket::op::Status;
use crate::rocket::run::{Port, Run};
use crate::{Cause, Owner};

impl Pipeline {
    /// Call while execute and memory are empty and fetch is stuck. True if cycles have passed.
    #[inline(never)]
    pub(super) fn skip_wait(&mut self, run: &mut Run<impl Port>) -> bool {
        let start = run.now();
        if self.active.contains(Parts::CONTROL) {
            return false;
        }
        if self.fetch.is_held() {
            self.wait_in_decode(run);
        } else if self.port.outputs().only_refills()
            && !self.active.contains(Parts::UNITS)
            && self.fetch.awaits_line(run)
        {
            self.wait_for_line(run);
        }
        run.now() > start
    }

    /// Fetch fails, and tries again in the next cycle, until a try follows a cycle without a beat or a refill.
    #[inline(always)]
    fn wait_for_line(&mut self, run: &mut Run<impl Port>) {
        let owner = self.range_owner(run, self.fetch.missed_pc());
        let (start, starved) = (run.now(), Cause::Icache.of(owner.unwrap_or(Owner::NONE)));
        while self.port.outputs().contains(Outputs::REFILLING) {
            self.port.idle(run, u64::MAX);
        }
        for _ in 0..1 + (run.now() - start) % 2 {
            self.port.step(run, Inputs::empty(), 0);
            run.pass(1);
        }
        // The first cycle still has the cause that decode had before.
        let (memory, execute) = (self.memory, self.execute);
        (self.memory, self.execute) = (execute, Status::bubble(self.fetch.starved));
        run.charge(memory.charge(), 1);
        self.drain(run, run.now() - start - 1, starved);
        self.fetch.resume(starved);
        self.mul_div.catch_up(run);
        self.plan();
    }

    #[inline(always)]
    fn wait_in_decode(&mut self, run: &mut Run<impl Port>) {
        let (start, outputs) = (run.now(), self.port.outputs());
        let mut end = self.mul_div.due();
        if self.active.contains(Parts::UNITS) {
            let counts = self.pause > 0 || self.clearing > 0 || self.fence && !self.memory_is_busy();
            let quiet = if counts || self.write_back.status.has(Status::VALID) { 0 } else { self.units.quiet_cycles() };
            end = end.min(start + u64::from(quiet.saturating_sub(1)));
        }
        let Some(charge) = self.lasting_stall(run).filter(|_| end > start && !outputs.intersects(Outputs::BRIEF))
        else {
            return;
        };
        while run.now() < end && !self.port.outputs().differs_for_decode(outputs) {
            self.port.idle(run, end);
        }
        self.units.fpu.wait((run.now() - start) as u16);
        self.drain(run, run.now() - start, charge);
    }

    /// Charges cycles that have passed, in each of which decode issued this bubble.
    #[inline(always)]
    fn drain(&mut self, run: &mut Run<impl Port>, cycles: u64, charge: Charge) {
        for _ in 0..cycles.min(2) {
            run.charge(self.memory.charge(), 1);
            (self.memory, self.execute) = (self.execute, Status::bubble(charge));
        }
        run.charge(charge, cycles.saturating_sub(2));
        self.write_back.status = Status::empty();
        self.plan();
    }
}
