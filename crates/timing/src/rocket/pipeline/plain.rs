//! The common cycle: fetch, the integer units, and accesses that hit. It does what [`Pipeline::cycle`] would, without the
//! tests that a quiet core settles, and hands over as soon as anything else happens.

use super::Pipeline;
use super::commit::{self, MemoryCycle};
use crate::rocket::memory::{Inputs, Outputs};
use crate::rocket::op::Status;
use crate::rocket::query::Lookup;
use crate::rocket::run::{Port, Run};
use crate::rocket::units::MulDiv;

impl Pipeline {
    /// True if the cycle can be plain after all, as it was only the multiplier and divider that was due.
    #[inline(always)]
    pub(super) fn attend(&mut self, run: &mut Run<impl Port>) -> bool {
        if !self.active.is_empty() || run.now() < self.mul_div.due() || !self.port.outputs().is_quiet() {
            return false;
        }
        self.mul_div.catch_up(run);
        if !self.mul_div.is_busy(run.now(), self.write_back.port_is_free()) && !self.execute.has(Status::MUL_DIV) {
            self.mul_div = MulDiv::IDLE;
        }
        self.plan();
        run.now() < self.plain_until
    }

    #[inline(always)]
    pub(super) fn plain_cycle(&mut self, run: &mut Run<impl Port>) {
        let (memory, starved) = (self.memory, self.fetch.starved);
        if memory.has(Status::VALID) {
            let op = self.fetch.queue.op(self.fetch.queue.oldest);
            if memory.has(Status::ACCESS) {
                let answer = self.look_up(run, commit::access_kind(memory), op.bytes());
                if answer != Lookup::Hit as u8 {
                    return self.cycle(run, Some(answer));
                }
            } else if memory.has(Status::MUL_DIV) {
                self.mul_div.start(run, op, memory.owner());
                self.plain_until = self.plain_until.min(self.mul_div.due());
            }
            if !self.is_foreseen(run) {
                return self.unforeseen_cycle(run);
            }
        }
        let missed = self.fetch.advance(run, self.port.outputs() & Outputs::QUIET);
        let Some(issued) = (if missed.is_empty() { self.decode_plainly(starved) } else { None }) else {
            let issued = self.decode_apart(run, starved);
            return self.end_plain_cycle(run, missed, issued);
        };
        if self.port.step_quietly(run, memory.hit() | issued.command()) {
            self.move_on(run, memory, issued);
        } else {
            self.end_plain_cycle(run, missed, issued);
        }
    }

    /// Ends a cycle in which nothing was refused.
    #[inline(always)]
    fn move_on(&mut self, run: &mut Run<impl Port>, memory: Status, issued: Status) {
        let (retires, queue) = (memory.has(Status::VALID), &mut self.fetch.queue);
        queue.oldest = queue.oldest.wrapping_add(u32::from(retires) + u32::from(memory.has(Status::LONG)));
        run.retire_if(retires);
        (self.write_back.status, self.memory, self.execute) = (memory, self.execute, issued);
        run.spend(memory.charge());
    }

    #[inline(never)]
    fn end_plain_cycle(&mut self, run: &mut Run<impl Port>, missed: Inputs, issued: Status) {
        let outputs = self.step_memory(run, self.memory.hit() | missed | issued.command());
        if outputs.is_quiet() && !issued.has(Status::UNUSUAL) {
            self.move_on(run, self.memory, issued);
            self.plain_until = self.port.alarm().min(self.mul_div.due());
        } else {
            self.end_cycle(run, &MemoryCycle::default(), outputs, None, None, issued);
        }
    }

    /// The rest of a plain cycle that has something to teach the predictors. Any access has hit.
    #[inline(never)]
    fn unforeseen_cycle(&mut self, run: &mut Run<impl Port>) {
        let (memory, at) = (self.memory, self.fetch.queue.oldest);
        let (op, pc) = (*self.fetch.queue.op(at), self.fetch.queue.pc(at));
        let (Some(redirect), resolution) = self.resolve(run, &op, op.transfer(), false) else {
            return self.cycle(run, Some(Lookup::Hit as u8));
        };
        let missed = self.fetch.redirect(run, redirect, self.port.outputs() & Outputs::QUIET);
        self.fetch.learn(run, resolution, false);
        let (outputs, bubble) = (self.step_memory(run, memory.hit() | missed), Status::bubble(redirect.charge));
        if outputs.is_quiet() {
            run.retire();
            (self.write_back.status, self.memory, self.execute) = (memory, bubble, bubble);
            run.spend(memory.charge());
            self.plain_until = self.port.alarm().min(self.mul_div.due());
        } else {
            self.end_cycle(run, &MemoryCycle { pc, ..MemoryCycle::default() }, outputs, None, Some(bubble), bubble);
        }
    }
}
