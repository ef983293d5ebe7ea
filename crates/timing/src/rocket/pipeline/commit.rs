//! Execute, memory and write-back: where an instruction resolves, replays, traps or retires.

use serde::{Deserialize, Serialize};

use super::Pipeline;
use crate::ledger::Charge;
use crate::rocket::fetch::{Redirect, Resolution};
use crate::rocket::memory::{Inputs, Outputs};
use crate::rocket::op::{Op, Status};
use crate::rocket::predictor::Update;
use crate::rocket::query::{Lookup, Query, Requester};
use crate::rocket::run::{Port, Run, Step};
use crate::rocket::uop::Uop;
use crate::{Cause, Class, End, Flags, MemoryOp, Transfer};

/// What a retiring instruction does to fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Maintenance {
    /// The mode or the page table may have changed.
    Context,
    Instructions,
    Translations,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct WriteBack {
    /// `wb_reg_valid`: what the units need to know of the instruction, even if it is about to be refused.
    pub status: Status,
    pub uop: Option<Uop>,
    pub retires: bool,
    /// `take_pc_wb`.
    pub redirect: Option<Redirect>,
    maintenance: Option<Maintenance>,
}

impl WriteBack {
    /// All of its status that is ever looked at.
    pub const FLAGS: Status = Status::VALID.union(Status::UNITS).union(Status::WRITES_INTEGER);

    /// Whether it leaves the integer write port to the units.
    #[inline(always)]
    pub fn port_is_free(&self) -> bool {
        !self.status.has(Status::WRITES_INTEGER)
    }

    /// What the instruction tells the memory system.
    #[inline(always)]
    pub fn fence(&self) -> Inputs {
        match self.maintenance {
            Some(Maintenance::Instructions) => Inputs::FENCE_INSTRUCTIONS,
            Some(Maintenance::Translations) => Inputs::FENCE_TRANSLATIONS,
            _ => Inputs::empty(),
        }
    }

    /// Applies its effect on fetch, at the end of its cycle.
    #[inline(always)]
    pub fn maintain(&self, run: &mut Run<impl Port>) {
        match self.maintenance {
            Some(Maintenance::Context) => _ = run.ask(Query::SwitchContext),
            Some(Maintenance::Instructions) => _ = run.ask(Query::FlushIcache),
            Some(Maintenance::Translations) => _ = run.ask(Query::FenceTranslations),
            None => {}
        }
    }
}

/// What the memory stage does with an instruction in one cycle.
#[derive(Default)]
pub(super) struct MemoryCycle {
    /// All of it, if it is for the units.
    pub uop: Option<Uop>,
    /// Its address, and the one behind it.
    pub pc: u64,
    pub after: u64,
    /// Write-back will fetch it again.
    pub replay: Option<Charge>,
    /// It traps there.
    pub traps: bool,
    pub inputs: Inputs,
    pub loads_device: bool,
}

#[inline(always)]
pub(super) fn access_kind(status: Status) -> MemoryOp {
    if status.has(Status::LOAD) { MemoryOp::Load } else { MemoryOp::Store }
}

/// Whether the current operation, at `pc`, is a branch that is taken or not, and where it leads.
#[inline(always)]
fn follow(run: &mut Run<impl Port>, op: &Op, transfer: Transfer, pc: u64) -> (Option<bool>, u64) {
    match transfer {
        Transfer::Branch => {
            let taken = run.is_taken();
            (Some(taken), if taken { op.target(pc) } else { op.after(pc) })
        }
        Transfer::Jump => (None, op.target(pc)),
        Transfer::Indirect => (None, run.ask(Query::NextPc)),
        Transfer::None => (None, op.after(pc)),
    }
}

impl Pipeline {
    /// Why the instruction in execute must replay (`replay_ex`), unless the data cache is the reason.
    #[inline(always)]
    pub(super) fn execute_refusal(&self) -> Option<Cause> {
        if self.execute.has(Status::LOAD_USE) && self.port.outputs().contains(Outputs::STARTS_DEVICE_LOAD) {
            Some(Cause::Device)
        } else {
            (self.execute.has(Status::MUL_DIV) && !self.mul_div.is_idle()).then_some(Cause::MulDiv)
        }
    }

    /// Looks up the access in the memory stage. A read must not overlap the pending stores.
    #[inline(always)]
    pub(super) fn look_up(&self, run: &mut Run<impl Port>, kind: MemoryOp, bytes: u8) -> u8 {
        let (op, walked, stores) = (run.op(), run.has(Step::Walked), self.port.outputs().stores());
        if matches!(kind, MemoryOp::Load | MemoryOp::Store) && !walked {
            return run.port.access(op, kind == MemoryOp::Store, bytes, stores) as u8;
        }
        let stores = if kind.reads() { stores } else { 0 };
        run.ask(Query::Access { who: Requester::Op(op), kind, bytes, stores, walked }) as u8
    }

    /// Whether anything follows the instruction in the memory stage, in execute or in decode.
    #[inline(always)]
    fn is_followed(&self) -> bool {
        !self.execute.is_bubble() || self.fetch.delivers()
    }

    /// Whether that is the right thing, and the predictors have nothing to learn.
    #[inline(always)]
    pub(super) fn is_foreseen(&self, run: &mut Run<impl Port>) -> bool {
        let (queue, at) = (&self.fetch.queue, self.fetch.queue.oldest);
        self.is_followed()
            && (!self.memory.has(Status::BENDS) || {
                let (op, behind) = (queue.op(at), at.wrapping_add(self.memory.halves()));
                let (taken, next_pc) = follow(run, op, op.transfer(), queue.pc(at));
                let guess = queue.guess(behind.wrapping_sub(1));
                next_pc == queue.pc(behind) && taken.is_none_or(|taken| self.fetch.knows(guess, taken))
            })
    }

    /// The instruction in the memory stage is not the batch's: its code was rewritten without `fence.i`, so fetch has
    /// the old instruction and the batch the new. The batch wins, though it keeps the old one's place in the queue.
    #[cold]
    fn follow_batch(&mut self, run: &mut Run<impl Port>, bits: u32) {
        let (at, op) = (self.fetch.queue.oldest, run.decode(bits).op);
        self.fetch.queue.amend(at, op);
        let status = self.owned(run, op.status, at) | Status::BENDS;
        self.memory = (status - Status::LONG) | self.memory & Status::LONG;
        self.activate(super::Parts::of(status));
    }

    /// Gives what it tells fetch, if anything.
    #[inline(always)]
    pub(super) fn memory_stage(
        &mut self,
        run: &mut Run<impl Port>,
        lookup: Option<u8>,
        cycle: &mut MemoryCycle,
    ) -> Option<(Option<Redirect>, Resolution)> {
        let at = self.fetch.queue.oldest;
        if let Some(bits) = run.bits().filter(|&bits| bits != self.fetch.queue.op(at).bits) {
            self.follow_batch(run, bits);
        }
        let (status, op, pc) = (self.memory, *self.fetch.queue.op(at), self.fetch.queue.pc(at));
        (cycle.pc, cycle.after, cycle.traps) = (pc, op.after(pc), run.trap().is_some());
        cycle.uop = self.unit_uop(run, status, 0);
        if cycle.traps && run.bits().is_none() {
            return None;
        }
        // A trap that is not the access's own, or a refusal by the FPU, kills the request in stage 1.
        let (executes, class) = (run.trap() != Some(End::Trap), cycle.uop.map(|uop| uop.class));
        let refusal = cycle.uop.filter(|uop| uop.has(Flags::FLOAT)).and_then(|uop| self.units.fpu.refuses(&uop));
        let access = match class {
            Some(Class::Memory(kind, _)) => Some(kind),
            _ => status.has(Status::ACCESS).then_some(access_kind(status)),
        };
        let (outputs, bytes) = (self.port.outputs(), op.bytes());
        if let Some(kind) = access.filter(|_| executes && outputs.contains(Outputs::ACCEPTED)) {
            let stores = outputs.stores();
            if refusal.is_none() {
                self.access(run, (kind, bytes), lookup, cycle);
            } else if kind.reads() && stores != 0 && run.ask(Query::Overlaps { op: run.op(), bytes, stores }) != 0 {
                cycle.inputs = Inputs::KILLS_OVERLAP;
            }
        }

        cycle.replay = if !executes {
            None
        } else if outputs.contains(Outputs::REPLAY_NEXT) && status.has(Status::WRITES_INTEGER) {
            // `dcache_kill_mem`: a device's data has the write port.
            Some(Cause::Device.of(status.owner()))
        } else if class == Some(Class::Lookaside)
            && !run.has(Step::Missed)
            && run.ask(Query::Outcome { op: run.op() }) != 0
        {
            run.mark(Step::Missed);
            Some(Cause::Replay.of(status.owner()))
        } else {
            refusal.map(|owner| Cause::Fpu.of(owner))
        };
        cycle.traps &= cycle.replay.is_none();
        if status.has(Status::MUL_DIV) && cycle.replay.is_none() && !cycle.traps {
            self.mul_div.start(run, &op, status.owner());
        }

        // Even one that traps seems mispredicted to the predictors.
        let fences = class == Some(Class::FenceTranslations);
        if !status.has(Status::BENDS) && !fences && self.is_followed() {
            return None;
        }
        let transfer =
            if executes && class.is_none_or(|class| class == Class::Alu) { op.transfer() } else { Transfer::None };
        let (redirect, resolution) = self.resolve(run, &op, transfer, fences);
        Some((redirect.filter(|_| executes), resolution))
    }

    #[inline(always)]
    fn access(
        &self,
        run: &mut Run<impl Port>,
        (kind, bytes): (MemoryOp, u8),
        lookup: Option<u8>,
        cycle: &mut MemoryCycle,
    ) {
        let answer = lookup.unwrap_or_else(|| self.look_up(run, kind, bytes));
        cycle.inputs = Inputs::looked_up(kind, answer);
        match Lookup::decode(answer.into()) {
            Lookup::TlbMiss => run.mark(Step::Walked),
            Lookup::CoreDevice | Lookup::ExternalDevice => {
                let uop = self.uop(run, self.memory, 0).unwrap_or_default();
                cycle.inputs |= Inputs::to_device(uop.writes, Cause::Device.of(uop.owner));
                cycle.loads_device = true;
            }
            _ => {}
        }
    }

    /// Checks what follows the instruction in the memory stage against where it leads, and corrects the BTB.
    #[inline(always)]
    pub(super) fn resolve(
        &mut self,
        run: &mut Run<impl Port>,
        op: &Op,
        transfer: Transfer,
        fences: bool,
    ) -> (Option<Redirect>, Resolution) {
        let (queue, at) = (&self.fetch.queue, self.fetch.queue.oldest);
        let (pc, behind) = (queue.pc(at), at.wrapping_add(self.memory.halves()));
        // The TLB is given the fence's address by sending fetch there.
        let (outcome, next_pc) = match fences {
            // An illegal instruction's operand is its own encoding.
            true if run.trap().is_some() => (None, u64::from(op.bits & !1)),
            true => (None, run.ask(Query::FencedAddress)),
            false => follow(run, op, transfer, pc),
        };
        // `mem_wrong_npc` also holds when fetch has delivered nothing to compare with.
        let (followed, guess) = (self.is_followed(), queue.guess(behind.wrapping_sub(1)));
        let (mispredicted, taken) =
            (!followed || queue.pc(behind) != next_pc, outcome.unwrap_or(transfer != Transfer::None));
        let last_half = op.after(pc).wrapping_sub(2);
        if mispredicted && (taken || transfer == Transfer::None) {
            self.fetch.update_btb(last_half, Update { kind: taken.then(|| op.kind()), slot: guess.slot() });
        }
        let charge = match self.fetch.starved {
            _ if fences => Cause::Flush.of(self.memory.owner()),
            starved if !followed && starved != Cause::Fetch.of(starved.owner()) => starved,
            _ => Cause::Mispredict.of(self.memory.owner()),
        };
        let resolution = Resolution { pc: last_half, guess, taken: outcome, mispredicted };
        ((mispredicted || fences).then_some(Redirect { pc: next_pc, charge }), resolution)
    }

    /// Settles what write-back does in the next cycle, and gives that cycle's charge.
    #[inline(always)]
    pub(super) fn enter_write_back(
        &mut self,
        run: &mut Run<impl Port>,
        memory: &MemoryCycle,
        nack: Option<Cause>,
        redirected: bool,
    ) -> Charge {
        self.write_back = WriteBack::default();
        let status = self.memory;
        if status.is_bubble() {
            return status.charge();
        }
        // A redirect has emptied the queue.
        let pc = if redirected { memory.pc } else { self.fetch.queue.pc(self.fetch.queue.oldest) };
        if let Some(charge) = memory.replay.or(status.has(Status::REPLAY).then_some(status.charge())) {
            self.write_back.redirect = Some(Redirect { pc, charge });
            return charge;
        }
        if run.trap() != Some(End::Trap) {
            self.write_back.status = status;
            self.write_back.uop = memory.uop.map(Uop::for_write_back);
        }
        let mut redirect = |pc, cause: Cause, maintenance| {
            self.write_back.redirect = Some(Redirect { pc, charge: cause.of(status.owner()) });
            self.write_back.maintenance = maintenance;
            cause.of(status.owner())
        };
        if let Some(cause) = nack {
            return redirect(pc, cause, None);
        } else if memory.traps {
            run.take_trap();
            return redirect(run.ask(Query::NextPc), Cause::Trap, Some(Maintenance::Context));
        } else if let Some(uop) = memory.uop {
            match uop.class {
                Class::Coprocessor if !self.units.coprocessor.accept(run, &uop) => {
                    return redirect(pc, Cause::Coprocessor, None);
                }
                Class::System => _ = redirect(run.ask(Query::NextPc), Cause::Trap, Some(Maintenance::Context)),
                Class::FenceInstructions => _ = redirect(memory.after, Cause::Flush, Some(Maintenance::Instructions)),
                Class::FenceTranslations => _ = redirect(memory.after, Cause::Flush, Some(Maintenance::Translations)),
                _ if uop.has(Flags::FLUSH) => _ = redirect(memory.after, Cause::Flush, Some(Maintenance::Context)),
                _ => {}
            }
            self.write_back.retires = true;
        }
        if redirected {
            run.retire()
        } else {
            self.retire(run)
        }
        status.charge()
    }
}
