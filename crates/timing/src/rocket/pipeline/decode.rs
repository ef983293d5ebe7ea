//! The decode stage and its interlocks.

use super::{Parts, Pipeline};
use crate::ledger::Charge;
use crate::rocket::fetch::Place;
use crate::rocket::memory::Outputs;
use crate::rocket::op::{Op, Status};
use crate::rocket::query::Query;
use crate::rocket::run::{Port, Run};
use crate::rocket::uop::{Decoded, Uop};
use crate::{Cause, Class, Flags, Owner};

fn waiting_for(producer: &Uop) -> Charge {
    let cause = match producer.class {
        Class::MulDiv(..) => Cause::MulDiv,
        Class::Coprocessor => Cause::Coprocessor,
        Class::Memory(..) => Cause::Operand,
        _ if producer.has(Flags::FLOAT) => Cause::Fpu,
        _ => Cause::Operand,
    };
    cause.of(producer.owner)
}

impl Pipeline {
    /// [`Pipeline::decode`] in a plain cycle, if it is a common case.
    #[inline(always)]
    pub(super) fn decode_plainly(&mut self, starved: Charge) -> Option<Status> {
        let queue = &self.fetch.queue;
        let &Op { status, hazards, .. } = queue.op(queue.head);
        let bite = queue.bite(status);
        if bite.halves == 0 {
            // Half of a usual instruction goes to the buffer, unless what the hazard logic makes of it can stall.
            let is_blocked = self.port.outputs().intersects(Outputs::BLOCKED) || !self.mul_div.is_idle();
            if queue.shows() {
                if is_blocked || (self.execute | self.memory).can_stall() || status.has(Status::UNUSUAL) {
                    return None;
                }
                self.fetch.queue.take(bite);
            }
            return Some(Status::bubble(starved));
        }
        if status.has(Status::UNUSUAL | Status::MUL_DIV) {
            std::hint::cold_path();
            if status.has(Status::UNUSUAL) || self.execute.has(Status::MUL_DIV) || !self.mul_div.is_idle() {
                return None;
            }
        }
        if let Some(charge) = self.interlock(hazards) {
            return Some(Status::bubble(charge));
        }
        if self.mul_div.writes(hazards) {
            return Some(Status::bubble(self.mul_div.charge()));
        }
        if self.port.outputs().intersects(Outputs::BLOCKED) {
            std::hint::cold_path();
            if let Some(charge) = self.blockage(status) {
                return Some(Status::bubble(charge));
            }
        }
        self.fetch.queue.take(bite);
        Some(status)
    }

    #[inline(never)]
    pub(super) fn decode_apart(&mut self, run: &mut Run<impl Port>, starved: Charge) -> Status {
        self.decode(run, starved, false)
    }

    /// The stall of a whole instruction in decode. With execute and memory empty, only a unit or the cache can end it.
    #[inline(always)]
    pub(super) fn lasting_stall(&self, run: &mut Run<impl Port>) -> Option<Charge> {
        let (queue, head) = (&self.fetch.queue, self.fetch.queue.head);
        let op = queue.op(head);
        if queue.bite(op.status).halves == 0 || op.status & (Status::VALID | Status::REPLAY) != Status::VALID {
            return None;
        }
        let status = self.owned(run, op.status, head);
        self.stall(run, status, op)
    }

    /// Takes an instruction from the fetch queue, unless it stalls. Fetch has had its cycle.
    #[inline(always)]
    pub(super) fn decode(&mut self, run: &mut Run<impl Port>, starved: Charge, loads_device: bool) -> Status {
        let (queue, head) = (&self.fetch.queue, self.fetch.queue.head);
        if !queue.shows() {
            return Status::bubble(starved);
        }
        let op = *queue.op(head);
        let bite = queue.bite(op.status);
        if bite.halves == 0 || op.status.has(Status::REPLAY) {
            return self.decode_broken(run, starved);
        }
        let op = self.fetch.whole_op(run, head);
        let status = self.owned(run, op.status, head);
        if let Some(charge) = self.stall(run, status, &op) {
            return Status::bubble(charge);
        }
        self.fetch.queue.take(bite);
        if loads_device && self.bypasses_from_memory(run, op.bits) { status | Status::LOAD_USE } else { status }
    }

    /// The same for an instruction that lacks its second half, or must be fetched again. The hazard logic looks at
    /// whatever bits are there.
    #[inline(never)]
    fn decode_broken(&mut self, run: &mut Run<impl Port>, starved: Charge) -> Status {
        let (queue, head) = (&self.fetch.queue, self.fetch.queue.head);
        let (first, low) = (queue.op(head), queue.op(head).bits & 0xffff);
        let bite = queue.last_bite().unwrap_or(queue.bite(first.status));
        let bits = match bite.halves {
            0 if queue.pc(head) & 2 != 0 => low | low << 16,
            0 => first.bits,
            1 => low,
            _ => queue.joined(head),
        };
        let op = run.decode(bits).op;
        if self.stall(run, op.status, &op).is_none() {
            self.fetch.queue.take(bite);
        }
        match bite.halves {
            0 => Status::bubble(starved),
            1 => Status::empty().replayed(Cause::Mispredict.of(Owner::NONE)),
            _ => Status::LONG.replayed(Cause::Mispredict.of(Owner::NONE)),
        }
    }

    /// The status of an instruction, with the owner that it has at its address.
    #[inline(always)]
    pub(super) fn owned(&self, run: &mut Run<impl Port>, status: Status, place: Place) -> Status {
        self.range_owner(run, self.fetch.queue.pc(place)).map_or(status, |owner| status.owned_by(owner))
    }

    #[cold]
    fn bypasses_from_memory(&self, run: &mut Run<impl Port>, bits: u32) -> bool {
        self.uop(run, self.memory, 0).is_some_and(|load| load.writes.overlaps(run.decode(bits).hazards))
    }

    /// An instruction for the units has entered execute.
    #[inline(never)]
    pub(super) fn notice_issue(&mut self, run: &mut Run<impl Port>) {
        let queue = &self.fetch.queue;
        let uop = run.decode(queue.op(queue.head.wrapping_sub(self.execute.halves())).bits).uop;
        self.active |= Parts::UNITS;
        self.fence |= uop.has(Flags::ACQUIRE);
        if uop.has(Flags::PAUSE) {
            // It lasts until the low five bits of the clock are zero.
            self.pause = (32 - run.ask(Query::ClockPhase { elapsed: run.cycles() }) as u8) % 32;
        }
    }

    /// A wait for the integer result of the instruction in execute or memory.
    #[inline(always)]
    fn interlock(&self, hazards: u32) -> Option<Charge> {
        let first = self.execute.holds_next(hazards);
        let producer =
            (first | self.memory.holds_second(hazards)).then_some(if first { self.execute } else { self.memory })?;
        Some(if producer.has(Status::MUL_DIV) { Cause::MulDiv } else { Cause::Operand }.of(producer.owner()))
    }

    /// `ctrl_stalld`, and who pays for it.
    #[inline(always)]
    fn stall(&self, run: &mut Run<impl Port>, status: Status, op: &Op) -> Option<Charge> {
        let outputs = self.port.outputs();
        if self.active.contains(Parts::UNITS) || status.has(Status::UNITS) || outputs.contains(Outputs::DEVICE_LOAD) {
            return self.stall_with_units(run, status, op.bits);
        }
        let now = run.now();
        self.interlock(op.hazards)
            .or_else(|| self.mul_div_hazard(now, op.hazards, self.long_port_is_free()))
            .or_else(|| self.structural(now, status))
    }

    #[inline(always)]
    fn mul_div_hazard(&self, now: u64, hazards: u32, port_free: bool) -> Option<Charge> {
        (self.mul_div.writes(hazards) && self.mul_div.is_busy(now, port_free)).then_some(self.mul_div.charge())
    }

    /// A wait for the multiplier and divider, or for the data cache.
    #[inline(always)]
    fn structural(&self, now: u64, status: Status) -> Option<Charge> {
        if status.has(Status::MUL_DIV) {
            let requesting = self.execute.has(Status::MUL_DIV).then_some(Cause::MulDiv.of(self.execute.owner()));
            requesting.or(self.mul_div.is_busy(now, self.write_back.port_is_free()).then_some(self.mul_div.charge()))
        } else {
            self.blockage(status)
        }
    }

    #[inline(always)]
    fn blockage(&self, status: Status) -> Option<Charge> {
        Some(self.port.outputs().blocked().filter(|_| status.uses_data_cache())?.of(status.owner()))
    }

    #[inline(never)]
    fn stall_with_units(&self, run: &mut Run<impl Port>, status: Status, bits: u32) -> Option<Charge> {
        let &Decoded { op, uop, hazards } = run.decode(bits);
        // Of a usual instruction, only the integer result matters.
        let stages = [self.execute_uop(run), self.unit_uop(run, self.memory, 0), self.write_back.uop];
        let ahead = || (1..).zip(&stages).filter_map(|(apart, stage)| Some((apart, stage.as_ref()?)));
        let producer = ahead().find(|&(apart, uop)| uop.distance > apart && uop.writes.overlaps(hazards));
        let interlock = self.interlock(op.hazards);
        if let Some((apart, producer)) = producer
            && (apart == 1 || interlock.is_none() || apart == 2 && !self.execute.holds_next(op.hazards))
        {
            return Some(waiting_for(producer));
        } else if interlock.is_some() {
            return interlock;
        }
        let (units, port_free) = (&self.units, self.long_port_is_free());
        let mut hazard = self.mul_div_hazard(run.now(), op.hazards, port_free && !units.coprocessor.has_response());
        hazard = hazard.or_else(|| units.hazard(hazards, port_free));
        if self.port.outputs().contains(Outputs::DEVICE_LOAD) {
            hazard = hazard.or_else(|| self.memory_system(&run.arrays().memory).device_hazard(hazards));
        }
        if let Some(charge) = hazard.or_else(|| self.structural(run.now(), status)) {
            return Some(charge);
        }

        let flags_in_flight = |(apart, ahead): (u8, &Uop)| match apart {
            3 => ahead.has(Flags::FLOAT) && !ahead.writes.has_float(),
            _ => ahead.has(Flags::SETS_FLOAT_FLAGS),
        };
        let fenced = self.fence && (status.uses_data_cache() || uop.class == Class::Coprocessor);
        let cause = match uop.class {
            _ if uop.has(Flags::NEEDS_FLOAT_FLAGS) && (units.fpu.is_busy() || ahead().any(flags_in_flight)) => {
                Some(Cause::Fpu)
            }
            Class::Coprocessor if units.coprocessor.is_blocked() => Some(Cause::Coprocessor),
            _ if (fenced || uop.has(Flags::RELEASE)) && self.memory_is_busy() => Some(Cause::Fence),
            Class::Fence | Class::FenceInstructions
                if units.coprocessor.is_busy() || ahead().any(|(_, ahead)| ahead.class == Class::Coprocessor) =>
            {
                Some(Cause::Fence)
            }
            _ => None,
        };
        cause.or((self.pause > 0).then_some(Cause::Fence)).map(|cause| cause.of(status.owner()))
    }

    /// `id_mem_busy`.
    pub(super) fn memory_is_busy(&self) -> bool {
        self.port.outputs().contains(Outputs::UNORDERED) || self.execute.uses_data_cache()
    }
}
