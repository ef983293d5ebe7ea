//! Decode, execute, memory and write-back (`RocketCore.scala`), and the cycle that ties the tile together.
//!
//! Only decode stalls. Trouble found later replays the instruction: it is fetched again.

use super::bus::{Bus, Requests, Response};
use super::data_cache::{self, DataCache};
use super::fetch::{self, Fetch, Maintenance, Redirect, Resolution};
use super::fetch_queue::{Decoding, Guess};
use super::predecode;
use super::predictor::Update;
use super::query::{Fetched, Query};
use super::run::{PERIOD, Run};
use super::units::{Coprocessor, Fpu, LateResults, MulDiv};
use super::uop::Uop;
use super::walker::{Side, TlbState, Walker};
use crate::ledger::Charge;
use crate::memo::Position;
use crate::{Cause, Class, End, Flags, Owner, Resources, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Instruction {
    pc: u64,
    bits: u32,
    uop: Uop,
    guess: Guess,
    /// It bypasses from a load, and must replay if that went to a device (`ex_reg_load_use`).
    load_use: bool,
}

/// What the execute or memory stage holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// Nothing, and why. The cycle is charged when the bubble reaches write-back.
    Bubble(Charge),
    Valid(Instruction),
    /// An instruction that write-back will fetch again.
    Replay(Redirect),
}

impl Stage {
    fn uop(&self) -> Option<&Uop> {
        if let Stage::Valid(instruction) = self { Some(&instruction.uop) } else { None }
    }

    fn pc(&self) -> Option<u64> {
        match self {
            Stage::Bubble(_) => None,
            Stage::Valid(Instruction { pc, .. }) | Stage::Replay(Redirect { pc, .. }) => Some(*pc),
        }
    }

    fn guess(&mut self) -> Option<&mut Guess> {
        if let Stage::Valid(instruction) = self { Some(&mut instruction.guess) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct WriteBack {
    /// `wb_reg_valid`: the instruction, even if it is about to be refused.
    uop: Option<Uop>,
    retires: bool,
    /// `take_pc_wb`.
    redirect: Option<Redirect>,
    maintenance: Option<Maintenance>,
}

/// What the memory stage does in one cycle.
struct MemoryCycle {
    /// What goes on to write-back.
    next: Stage,
    /// It traps there.
    traps: bool,
    /// `take_pc_mem`.
    redirect: Option<Redirect>,
    resolution: Option<Resolution>,
}

/// The whole state of the rule. Whatever cannot affect the future is kept at a default, so that states recur.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pipeline {
    fetch: Fetch,
    execute: Stage,
    memory: Stage,
    write_back: WriteBack,
    /// `id_reg_fence`: the next access waits for all earlier ones.
    fence: bool,
    /// Cycles of `id_reg_pause` left.
    pause: u8,
    mul_div: MulDiv,
    fpu: Fpu,
    coprocessor: Coprocessor,
    late: LateResults,
    dcache: DataCache,
    walker: Walker,
    bus: Bus,
}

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
    pub fn new(entry: u64) -> Self {
        let empty = Stage::Bubble(Cause::Fetch.of(Owner::NONE));
        Pipeline {
            fetch: Fetch::new(entry),
            execute: empty,
            memory: empty,
            write_back: WriteBack::default(),
            fence: false,
            pause: 0,
            mul_div: MulDiv::default(),
            fpu: Fpu::default(),
            coprocessor: Coprocessor::default(),
            late: LateResults::default(),
            dcache: DataCache::default(),
            walker: Walker::default(),
            bus: Bus::default(),
        }
    }

    pub fn known_lines(&mut self) -> impl Iterator<Item = &mut Fetched> {
        self.fetch.lines.answers()
    }

    pub fn holds_reservation(&self) -> bool {
        self.dcache.holds_reservation()
    }

    /// Runs until an instruction beyond the batch is about to pass the memory stage, or to a good place to rest.
    pub fn run(&mut self, run: &mut Run) -> Position {
        let mut earlier = None;
        loop {
            let arriving = self.memory.uop().is_some() && self.write_back.redirect.is_none();
            if arriving && run.is_exhausted() {
                return Position::START;
            }
            if run.turning_point || arriving && run.has_stalled() {
                return run.position();
            }
            run.started |= arriving;
            if arriving || self.bus.quiet_cycles() < 3 * PERIOD {
                earlier = None;
            } else {
                self.skip_wait(run, &mut earlier);
            }
            self.cycle(run);
        }
    }

    /// While the core waits for memory, only the bus's timers change. This notices that, and lets the time pass at once.
    fn skip_wait(&mut self, run: &mut Run, earlier: &mut Option<(Pipeline, u32, u32)>) {
        if let Some((state, cycles, queries)) = earlier {
            if run.cycles() < *cycles + u32::from(PERIOD) {
                return;
            }
            state.bus.wait(PERIOD);
            if run.queries() == *queries && state == self {
                let periods = (self.bus.quiet_cycles() - 1) / PERIOD;
                self.bus.wait(periods * PERIOD);
                run.repeat(periods);
                *earlier = None;
                return;
            }
        }
        *earlier = Some((self.clone(), run.cycles(), run.queries()));
    }

    fn cycle(&mut self, run: &mut Run) {
        let write_back = self.write_back;
        self.follow_batch(run);
        let offer = self.fetch.offer(run);
        let decoding = self.fetch.decoding(&offer);

        // A trap that is not the access's own, or a refusal by the FPU, kills the request in stage 1.
        let alive = self.memory.uop().filter(|_| write_back.redirect.is_none() && run.trap() != Some(End::Trap));
        let refusal = alive.filter(|uop| uop.has(Flags::FLOAT)).and_then(|uop| self.fpu.refuses(uop));
        let mut dcache =
            self.dcache.begin(run, alive.filter(|_| refusal.is_none()), self.execute.uop(), &self.walker, &self.bus);
        let memory = self.memory_stage(run, decoding.as_ref(), refusal, &mut dcache);
        let redirect = write_back.redirect.or(memory.redirect);
        let executed = self.execute_stage(&dcache);
        let port_free = !write_back.uop.is_some_and(|uop| uop.has(Flags::WRITES_INTEGER));
        let (decoded, taken) = self.decode_stage(run, decoding, &dcache, port_free);
        let [executed, decoded] =
            [executed, decoded].map(|stage| redirect.map_or(stage, |redirect| Stage::Bubble(redirect.charge)));

        self.advance_decode(run, decoded.uop(), redirect.is_some());
        self.advance_units(run, memory.next.uop().filter(|_| !memory.traps), port_free);
        (self.memory, self.execute) = (executed, decoded);
        let refill_sent = self.fetch.wants_bus() && !self.dcache.uses_bus();
        let inputs = fetch::Inputs {
            redirect,
            resolution: memory.resolution,
            taken,
            refill_sent,
            beat: if let Some(Response::Instructions(beat)) = self.bus.response { Some(beat) } else { None },
            tlb_refill: self.walker.responding == Some(Side::Instruction),
        };
        self.advance_tile(run, offer, inputs, &dcache);
        if let Some(maintenance) = write_back.maintenance {
            self.fetch.maintain(run, maintenance, refill_sent);
            if maintenance == Maintenance::Translations {
                self.walker.fence();
            }
        }
        if let Some(request) = dcache.s1 {
            self.dcache.decide(run, request, memory.next.uop(), self.fetch.wants_bus());
        }
        self.enter_write_back(run, &memory);
    }

    /// If code was rewritten without `fence.i`, fetch has the old instruction and the batch the new. The batch wins.
    fn follow_batch(&mut self, run: &Run) {
        if let (Stage::Valid(instruction), None) = (&mut self.memory, self.write_back.redirect)
            && let Some(bits) = run.bits().filter(|&bits| bits != instruction.bits)
        {
            (instruction.bits, instruction.uop) = (bits, run.uop_at(instruction.pc, bits).0);
        }
    }

    fn memory_stage(
        &self,
        run: &mut Run,
        decoding: Option<&Decoding>,
        refusal: Option<Owner>,
        dcache: &mut data_cache::Cycle,
    ) -> MemoryCycle {
        let mut cycle = MemoryCycle { next: self.memory, traps: false, redirect: None, resolution: None };
        if let Some(redirect) = self.write_back.redirect {
            return MemoryCycle { next: Stage::Bubble(redirect.charge), ..cycle };
        }
        let Stage::Valid(Instruction { pc, uop, guess, .. }) = self.memory else { return cycle };
        cycle.traps = run.trap().is_some();
        if cycle.traps && run.bits().is_none() {
            return cycle;
        }

        let executes = run.trap() != Some(End::Trap);
        let transfer = if uop.class == Class::Alu && executes { uop.transfer } else { Transfer::None };
        run.taken = transfer == Transfer::Branch && run.ask(Query::Taken { op: run.op }) != 0;
        let taken = run.taken || matches!(transfer, Transfer::Jump | Transfer::Indirect);
        let fences = uop.class == Class::FenceTranslations && executes;
        let next_pc = match transfer {
            // The TLB is given the fence's address by sending fetch there.
            _ if fences => run.ask(Query::FencedAddress),
            Transfer::Indirect => run.ask(Query::NextPc),
            _ if taken => pc.wrapping_add_signed(uop.offset.into()),
            _ => pc.wrapping_add(uop.size.into()),
        };
        // `mem_wrong_npc` also holds when fetch has delivered nothing to compare with.
        let following = self.execute.pc().or(decoding.map(|decoding| decoding.pc));
        let mispredicted = following != Some(next_pc);
        let charge = match following {
            _ if fences => Cause::Flush.of(uop.owner),
            None if self.fetch.starved().cause != Cause::Fetch => self.fetch.starved(),
            _ => Cause::Mispredict.of(uop.owner),
        };
        cycle.redirect = (mispredicted && executes || fences).then_some(Redirect { pc: next_pc, charge });
        let update = Update { kind: taken.then(|| predecode::kind(&uop)), slot: guess.slot };
        cycle.resolution = Some(Resolution {
            pc: pc.wrapping_add(uop.size.into()).wrapping_sub(2),
            guess,
            taken: (transfer == Transfer::Branch).then_some(taken),
            mispredicted,
            update: (mispredicted && (taken || transfer == Transfer::None)).then_some(update),
        });

        let replay = if !executes {
            None
        } else if dcache.replay_next && uop.has(Flags::WRITES_INTEGER) {
            // `dcache_kill_mem`: a device's data has the write port.
            dcache.s1 = None;
            Some(Cause::Device.of(uop.owner))
        } else if uop.class == Class::Lookaside && !run.missed && run.ask(Query::Outcome { op: run.op }) != 0 {
            run.missed = true;
            Some(Cause::Replay.of(uop.owner))
        } else {
            refusal.map(|owner| Cause::Fpu.of(owner))
        };
        if let Some(charge) = replay {
            (cycle.next, cycle.traps) = (Stage::Replay(Redirect { pc, charge }), false);
        }
        cycle
    }

    /// `replay_ex`.
    fn execute_stage(&self, dcache: &data_cache::Cycle) -> Stage {
        let Stage::Valid(instruction @ Instruction { pc, uop, load_use, .. }) = self.execute else {
            return self.execute;
        };
        let cause = match uop.class {
            _ if load_use && self.dcache.is_starting_device_load() => Some(Cause::Device),
            _ if uop.uses_data_cache() => dcache.busy.or(self.walker.is_requesting().then_some(Cause::Itlb)),
            Class::MulDiv(..) if !self.mul_div.is_ready() => Some(Cause::MulDiv),
            _ => None,
        };
        match cause {
            Some(cause) => Stage::Replay(Redirect { pc, charge: cause.of(uop.owner) }),
            None => Stage::Valid(Instruction { load_use: false, ..instruction }),
        }
    }

    /// What enters execute, and what leaves the fetch queue.
    fn decode_stage(
        &self,
        run: &Run,
        decoding: Option<Decoding>,
        dcache: &data_cache::Cycle,
        port_free: bool,
    ) -> (Stage, Option<Decoding>) {
        let starved = Stage::Bubble(self.fetch.starved());
        let Some(Decoding { pc, bits, complete, replay, guess }) = decoding else { return (starved, None) };
        let (uop, hazards) = run.uop_at(pc, bits);
        let stall = self.stall(&uop, hazards, dcache, port_free);
        let stage = match stall {
            _ if !complete => starved,
            _ if replay => Stage::Replay(Redirect { pc, charge: Cause::Mispredict.of(Owner::NONE) }),
            Some(charge) => Stage::Bubble(charge),
            None => {
                let load_use =
                    self.memory.uop().is_some_and(|load| load.uses_data_cache() && load.writes.overlaps(hazards));
                Stage::Valid(Instruction { pc, bits, uop, guess, load_use })
            }
        };
        (stage, decoding.filter(|_| stall.is_none()))
    }

    /// `ctrl_stalld`, and who pays for it.
    fn stall(&self, uop: &Uop, hazards: Resources, dcache: &data_cache::Cycle, port_free: bool) -> Option<Charge> {
        let stages = [self.execute.uop(), self.memory.uop(), self.write_back.uop.as_ref()];
        let ahead = || (1..).zip(stages).filter_map(|(apart, stage)| Some((apart, stage?)));
        let long_port_free = port_free && !self.dcache.uses_write_port();
        let interlock =
            ahead().find(|&(apart, producer)| producer.distance > apart && producer.writes.overlaps(hazards));
        let data_hazard = interlock
            .map(|(_, producer)| waiting_for(producer))
            .or_else(|| self.mul_div.hazard(hazards, long_port_free && !self.coprocessor.has_response()))
            .or_else(|| self.fpu.hazard(hazards))
            .or_else(|| self.coprocessor.hazard(hazards, long_port_free))
            .or_else(|| self.late.hazard(hazards))
            .or_else(|| self.dcache.device_hazard(hazards).map(|owner| Cause::Device.of(owner)));
        if data_hazard.is_some() {
            return data_hazard;
        }

        let flags_in_flight = |(apart, ahead): (u8, &Uop)| match apart {
            3 => ahead.has(Flags::FLOAT) && !ahead.writes.has_float(),
            _ => ahead.has(Flags::SETS_FLOAT_FLAGS),
        };
        let fenced = self.fence && (uop.uses_data_cache() || uop.class == Class::Coprocessor);
        let cause = match uop.class {
            Class::MulDiv(..) => {
                let requesting = stages[0].filter(|ahead| matches!(ahead.class, Class::MulDiv(..)));
                let occupant = requesting.map(|ahead| ahead.owner).or(self.mul_div.occupant(port_free));
                if let Some(owner) = occupant {
                    return Some(Cause::MulDiv.of(owner));
                }
                None
            }
            _ if uop.has(Flags::NEEDS_FLOAT_FLAGS) && (self.fpu.is_busy() || ahead().any(flags_in_flight)) => {
                Some(Cause::Fpu)
            }
            _ if uop.uses_data_cache() && dcache.blocked.is_some() => dcache.blocked,
            Class::Coprocessor if self.coprocessor.is_blocked() => Some(Cause::Coprocessor),
            _ if (fenced || uop.has(Flags::RELEASE)) && self.memory_is_busy() => Some(Cause::Fence),
            Class::Fence | Class::FenceInstructions
                if self.coprocessor.is_busy() || ahead().any(|(_, ahead)| ahead.class == Class::Coprocessor) =>
            {
                Some(Cause::Fence)
            }
            _ => None,
        };
        cause.or((self.pause > 0).then_some(Cause::Fence)).map(|cause| cause.of(uop.owner))
    }

    /// `id_mem_busy`.
    fn memory_is_busy(&self) -> bool {
        !self.dcache.is_ordered() || self.execute.uop().is_some_and(Uop::uses_data_cache)
    }

    fn advance_decode(&mut self, run: &mut Run, issued: Option<&Uop>, redirected: bool) {
        self.fence = self.fence && self.memory_is_busy() || issued.is_some_and(|uop| uop.has(Flags::ACQUIRE));
        self.pause = if redirected { 0 } else { self.pause.saturating_sub(1) };
        if issued.is_some_and(|uop| uop.has(Flags::PAUSE)) {
            // It lasts until the low five bits of the clock are zero.
            self.pause = (32 - run.ask(Query::ClockPhase { elapsed: run.cycles() }) as u8) % 32;
        }
    }

    fn advance_units(&mut self, run: &mut Run, surviving: Option<&Uop>, port_free: bool) {
        let port_free = port_free && !self.dcache.uses_write_port();
        let requested = self.execute.uop().is_some_and(|uop| matches!(uop.class, Class::MulDiv(..)));
        self.mul_div.advance(run, requested, surviving, port_free && !self.coprocessor.has_response());
        self.fpu.advance(run, self.execute.uop(), self.memory.uop(), surviving);
        self.coprocessor.advance(port_free);
        self.late.advance(self.write_back.uop.as_ref().filter(|_| self.write_back.retires));
    }

    /// Ends the cycle of fetch, the data cache, the walker and the bus.
    fn advance_tile(&mut self, run: &mut Run, offer: fetch::Offer, inputs: fetch::Inputs, dcache: &data_cache::Cycle) {
        let request = match self.dcache.tlb {
            TlbState::Requesting => Some(Side::Data),
            _ => self.fetch.wants_walk().then_some(Side::Instruction),
        };
        let (refill_sent, acquired, nacked) =
            (inputs.refill_sent, self.dcache.acquires(), self.dcache.nack().is_some());
        let in_flight = self.execute.guess().into_iter().chain(self.memory.guess());
        let fetch_gives_up = self.fetch.tlb == TlbState::Requesting && !self.fetch.wants_walk();
        self.fetch.advance(run, offer, inputs, in_flight);
        let release = self.dcache.advance(run, dcache, &self.walker, &self.bus, self.execute.uop());
        self.bus.advance(
            run,
            Requests { instructions: refill_sent, data: acquired, probe_taken: dcache.takes_probe, release },
        );

        match self.walker.responding {
            Some(Side::Instruction) => self.fetch.refill_tlb(run),
            Some(Side::Data) => self.dcache.tlb = TlbState::Ready,
            None => {}
        }
        let accepted = self.walker.advance(run, request, dcache.busy.is_none(), nacked);
        for (side, tlb) in [(Side::Instruction, &mut self.fetch.tlb), (Side::Data, &mut self.dcache.tlb)] {
            *tlb = match *tlb {
                TlbState::Missed => TlbState::Requesting,
                TlbState::Requesting if accepted == Some(side) => TlbState::Waiting,
                TlbState::Requesting if side == Side::Instruction && fetch_gives_up => TlbState::Ready,
                other => other,
            };
        }
    }

    /// Settles what write-back does in the next cycle, and charges that cycle.
    fn enter_write_back(&mut self, run: &mut Run, memory: &MemoryCycle) {
        self.write_back = WriteBack::default();
        let Instruction { pc, uop, .. } = match memory.next {
            Stage::Bubble(charge) => return run.spend(charge),
            Stage::Replay(redirect) => {
                self.write_back.redirect = Some(redirect);
                return run.spend(redirect.charge);
            }
            Stage::Valid(instruction) => instruction,
        };
        let mut redirect = |pc, cause: Cause, maintenance| {
            self.write_back.redirect = Some(Redirect { pc, charge: cause.of(uop.owner) });
            self.write_back.maintenance = maintenance;
            cause
        };
        let cause = if let Some(cause) = self.dcache.core_nack() {
            redirect(pc, cause, None)
        } else if memory.traps {
            run.take_trap();
            redirect(run.ask(Query::NextPc), Cause::Trap, Some(Maintenance::Context))
        } else if uop.class == Class::Coprocessor && !self.coprocessor.accept(run, &uop) {
            redirect(pc, Cause::Coprocessor, None)
        } else {
            let next = pc.wrapping_add(uop.size.into());
            match uop.class {
                Class::System => redirect(run.ask(Query::NextPc), Cause::Trap, Some(Maintenance::Context)),
                Class::FenceInstructions => redirect(next, Cause::Flush, Some(Maintenance::Instructions)),
                Class::FenceTranslations => redirect(next, Cause::Flush, Some(Maintenance::Translations)),
                _ if uop.has(Flags::FLUSH) => redirect(next, Cause::Flush, Some(Maintenance::Context)),
                _ => Cause::Issue,
            };
            run.retire();
            Cause::Issue
        };
        self.write_back.retires = cause == Cause::Issue;
        if run.trap() != Some(End::Trap) || !memory.traps {
            self.write_back.uop = Some(uop.for_write_back());
        }
        run.spend(cause.of(uop.owner));
    }
}
