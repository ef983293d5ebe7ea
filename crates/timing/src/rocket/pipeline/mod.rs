//! The core's stages (`RocketCore.scala`), and the cycle that ties the tile together.
//!
//! Only decode stalls. Trouble found later replays the instruction: it is fetched again.

mod commit;
mod decode;
mod memory_port;
mod plain;
mod waiting;

use serde::{Deserialize, Serialize};

use commit::{MemoryCycle, WriteBack};
use memory_port::MemoryPort;

use super::fetch::Fetch;
use super::lines::Lines;
use super::memory::{Inputs, MemorySystem, Outputs};
use super::op::Status;
use super::run::{Port, Run, Step};
use super::units::{MulDiv, Units};
use super::uop::Uop;
use crate::automaton::Automaton;
use crate::memo::{Position, Stretch};
use crate::{Batch, Cause, Owner};

/// The BHT clears one of its 512 entries a cycle, and the boot code has taken the first of those cycles.
const BHT_CLEARING_CYCLES: u16 = 512 - super::BOOT_CYCLES;

bitflags::bitflags! {
    /// The parts of the core that a cycle must look at. Most need none: only fetch, the integer units and the memory system.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub(super) struct Parts: u8 {
        /// The units, and fences.
        const UNITS = 1;
        /// Replays, traps and flushes.
        const CONTROL = 1 << 1;
        /// The owners of code ranges.
        const RANGES = 1 << 2;
    }
}

impl Parts {
    /// Those that instructions call for.
    #[inline(always)]
    fn of(status: Status) -> Self {
        Parts::from_bits_retain(((status & Status::UNUSUAL).bits() / Status::UNITS.bits()) as u8)
    }
}

/// The whole state of the rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Pipeline {
    /// A count of cycles, for the timers.
    now: u64,
    /// Cycles before this one may be plain.
    #[serde(skip)]
    plain_until: u64,
    /// The parts that the next cycle must look at. Each of the others is at its default.
    active: Parts,
    execute: Status,
    memory: Status,
    fetch: Fetch,
    port: MemoryPort,
    write_back: WriteBack,
    /// `id_reg_fence`: the next access waits for all earlier ones.
    fence: bool,
    /// Cycles of `id_reg_pause` left.
    pause: u8,
    /// Cycles until the BHT has cleared itself.
    clearing: u16,
    mul_div: MulDiv,
    units: Units,
}

impl Pipeline {
    pub fn new(entry: u64, forced: Parts) -> Self {
        let empty = Status::bubble(Cause::Fetch.of(Owner::NONE));
        Pipeline {
            now: 0,
            plain_until: 0,
            active: forced | Parts::UNITS,
            execute: empty,
            memory: empty,
            fetch: Fetch::new(entry),
            port: MemoryPort::new(),
            write_back: WriteBack::default(),
            fence: false,
            pause: 0,
            clearing: BHT_CLEARING_CYCLES,
            mul_div: MulDiv::IDLE,
            units: Units::default(),
        }
    }

    pub fn memory_system<'a>(&self, table: &'a Automaton<MemorySystem>) -> &'a MemorySystem {
        self.port.system(table)
    }

    pub fn set_memory_system(&mut self, table: &mut Automaton<MemorySystem>, system: MemorySystem) {
        self.port.set_system(table, system);
    }

    /// The number of the line that fetch has read last.
    pub fn fetched_line(&mut self) -> &mut u32 {
        self.fetch.fetched_line()
    }

    /// Starts the memory system's table afresh.
    pub fn renew(&mut self, table: &mut Automaton<MemorySystem>) {
        self.port.renew(table);
    }

    pub fn renumber(&mut self, lines: &mut Lines, old: &Lines) {
        *self.fetched_line() = lines.adopt(old, *self.fetched_line());
    }

    pub fn activate(&mut self, parts: Parts) {
        (self.active, self.plain_until) = (self.active | parts, 0);
    }

    /// A digest of the addresses that fetch and the memory stage have reached.
    #[inline(always)]
    pub fn place(&self) -> u64 {
        self.fetch.place()
    }

    /// Clears whatever cannot affect the future, so that states recur.
    pub fn normalize(&mut self) {
        self.fetch.normalize();
        let now = std::mem::take(&mut self.now);
        self.port.rebase(now);
        self.mul_div.rebase(now);
        let is_watched = self.active.contains(Parts::UNITS) || self.mul_div.due() == 0;
        self.write_back.status &= if is_watched { WriteBack::FLAGS } else { Status::empty() };
        self.plan();
    }

    /// Runs from `position` until an instruction beyond the batch is about to pass the memory stage. A record may end
    /// sooner, at a good place to rest.
    #[inline(always)]
    pub fn run<P: Port>(&mut self, port: P, batch: &Batch, position: Position) -> Stretch {
        let run = &mut Run::new(port, batch, position, self.now);
        let position = loop {
            let arriving = self.memory.has(Status::VALID);
            if P::RECORDS && !(arriving && run.is_exhausted()) && self.rests(run, arriving) {
                break run.position();
            }
            if arriving {
                if !run.retires(self.fetch.queue.op(self.fetch.queue.oldest).bits) {
                    if run.is_exhausted() {
                        break Position::START;
                    }
                    self.cycle(run, None);
                    continue;
                }
            } else if self.fetch.is_stuck() && self.execute.is_bubble() && self.skip_wait(run) {
                continue;
            }
            if run.now() < self.plain_until || self.attend(run) { self.plain_cycle(run) } else { self.cycle(run, None) }
        };
        self.now = run.now();
        run.finish(position)
    }

    /// Whether a record should end before this cycle: forks that have just been made can meet again here.
    #[inline(always)]
    fn rests(&self, run: &Run<impl Port>, arriving: bool) -> bool {
        let asks_again = self.mul_div.has_news(run.now()) && run.cycles() > 0;
        run.turning_point || asks_again || arriving && run.has_stalled()
    }

    /// One cycle of the tile. `lookup` is the data cache's answer, if it has been asked.
    #[inline(never)]
    fn cycle(&mut self, run: &mut Run<impl Port>, lookup: Option<u8>) {
        let (starved, outputs, mut memory) = (self.fetch.starved, self.port.outputs(), MemoryCycle::default());
        self.mul_div.catch_up(run);
        let refusal = self.execute_refusal();
        let resolved = if self.memory.has(Status::VALID) { self.memory_stage(run, lookup, &mut memory) } else { None };
        let redirect = self.write_back.redirect.or(resolved.and_then(|resolved| resolved.0));
        let mut inputs = memory.inputs | self.write_back.fence();
        inputs |= match redirect {
            Some(redirect) => self.fetch.redirect(run, redirect, outputs),
            None => self.advance_fetch(run, outputs),
        };
        if let Some((_, resolution)) = resolved {
            self.fetch.learn(run, resolution, self.clearing > 0);
        }
        let killed = redirect.map(|redirect| Status::bubble(redirect.charge));
        let issued = killed.unwrap_or_else(|| self.decode(run, starved, memory.loads_device));
        self.advance_units(run, &memory, killed.is_some());
        let outputs = self.step_memory(run, inputs | issued.command());
        self.write_back.maintain(run);
        self.end_cycle(run, &memory, outputs, refusal, killed, issued);
    }

    #[inline(always)]
    fn advance_fetch(&mut self, run: &mut Run<impl Port>, outputs: Outputs) -> Inputs {
        let owner = self.fetch.blames().and_then(|pc| self.range_owner(run, pc));
        let missed = self.fetch.advance(run, outputs);
        if let Some(owner) = owner {
            self.fetch.starved = self.fetch.starved.cause().of(owner);
        }
        let wants_walk = outputs.contains(Outputs::ITLB_REQUESTING) && self.fetch.is_fetching();
        if wants_walk { missed | Inputs::WANTS_WALK } else { missed }
    }

    #[inline(always)]
    fn range_owner(&self, run: &mut Run<impl Port>, pc: u64) -> Option<Owner> {
        if self.active.contains(Parts::RANGES) { run.range_owner(pc) } else { None }
    }

    #[inline(always)]
    fn step_memory(&mut self, run: &mut Run<impl Port>, inputs: Inputs) -> Outputs {
        if self.memory.has(Status::VALID) {
            run.mark(Step::Started);
        }
        self.port.step(run, inputs, self.fetch.missed_pc())
    }

    /// Moves the stages on. The instruction in execute replays if it has met a `refusal`, and `killed` takes its place
    /// if fetch was redirected.
    #[inline(always)]
    fn end_cycle(
        &mut self,
        run: &mut Run<impl Port>,
        memory: &MemoryCycle,
        outputs: Outputs,
        refusal: Option<Cause>,
        killed: Option<Status>,
        issued: Status,
    ) {
        // A livelock ends the run. Until the caller sees that, instructions pass regardless.
        let outputs = if outputs != outputs.lasting() && run.refuse() { outputs.lasting() } else { outputs };
        let executed = match refusal.or(outputs.busy()) {
            Some(cause) => self.execute.replayed(cause.of(self.execute.owner())),
            None => self.execute - Status::LOAD_USE,
        };
        let charge = self.enter_write_back(run, memory, outputs.nack(), killed.is_some());
        let flushed = self.write_back.redirect.map(|flush| Status::bubble(flush.charge));
        (self.memory, self.execute) = (flushed.or(killed).unwrap_or(executed), issued);
        if issued.has(Status::UNITS) {
            self.notice_issue(run);
        }
        run.spend(charge);
        self.review(run.arrays().forced);
    }

    #[inline(always)]
    fn retire(&mut self, run: &mut Run<impl Port>) {
        self.fetch.queue.oldest = self.fetch.queue.oldest.wrapping_add(self.memory.halves());
        run.retire();
    }

    /// Finds the parts that the next cycle needs: those that are still busy, or that an instruction calls for.
    #[inline(always)]
    fn review(&mut self, forced: Parts) {
        let mut parts = forced | Parts::of(self.execute | self.memory | self.write_back.status);
        if self.write_back.redirect.is_some() {
            parts |= Parts::CONTROL;
        }
        if self.active.contains(Parts::UNITS)
            && (self.fence || self.pause > 0 || self.clearing > 0 || !self.units.is_idle())
        {
            parts |= Parts::UNITS;
        }
        self.active = parts;
        self.plan();
    }

    #[inline(always)]
    fn plan(&mut self) {
        let is_plain = self.active.is_empty() && self.port.outputs().is_quiet();
        self.plain_until = if is_plain { self.port.alarm().min(self.mul_div.due()) } else { 0 };
    }

    #[inline(always)]
    fn advance_units(&mut self, run: &mut Run<impl Port>, memory: &MemoryCycle, redirected: bool) {
        let port_free = self.long_port_is_free();
        if !self.mul_div.is_busy(run.now(), port_free && !self.units.coprocessor.has_response()) {
            self.mul_div = MulDiv::IDLE;
        }
        if self.active.contains(Parts::UNITS) {
            let surviving = memory.uop.as_ref().filter(|_| memory.replay.is_none() && !memory.traps);
            self.fence = self.fence && self.memory_is_busy();
            self.pause = if redirected { 0 } else { self.pause.saturating_sub(1) };
            self.clearing = self.clearing.saturating_sub(1);
            let execute = if redirected { None } else { self.execute_uop(run) };
            self.units.fpu.advance(run, execute.as_ref(), memory.uop.as_ref(), surviving);
            self.units.coprocessor.advance(port_free);
            self.units.late.advance(self.write_back.uop.as_ref().filter(|_| self.write_back.retires));
        }
    }

    /// Whether write-back and the data cache leave the integer write port to the units.
    #[inline(always)]
    fn long_port_is_free(&self) -> bool {
        self.write_back.port_is_free() && !self.port.outputs().contains(Outputs::USES_WRITE_PORT)
    }

    /// All of the instruction that has this status, and lies this many halves behind the oldest.
    #[inline(always)]
    fn uop(&self, run: &mut Run<impl Port>, status: Status, behind: u32) -> Option<Uop> {
        let bits = self.fetch.queue.op(self.fetch.queue.oldest.wrapping_add(behind)).bits;
        status.has(Status::VALID).then(|| Uop { owner: status.owner(), ..run.decode(bits).uop })
    }

    /// The same if it is for the units.
    #[inline(always)]
    fn unit_uop(&self, run: &mut Run<impl Port>, status: Status, behind: u32) -> Option<Uop> {
        if status.has(Status::UNITS) { self.uop(run, status, behind) } else { None }
    }

    #[inline(always)]
    fn execute_uop(&self, run: &mut Run<impl Port>) -> Option<Uop> {
        self.unit_uop(run, self.execute, if self.memory.is_bubble() { 0 } else { self.memory.halves() })
    }
}
