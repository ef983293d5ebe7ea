//! The run loop.
//!
//! Far from any deadline, blocks run freely. Near one (a limit, the timer), blocks are cut so that none can
//! pass it. So the instruction at which anything happens follows from the counts alone, never from where blocks end.

use std::time::{Duration, Instant};

use core_isa::{Block, Isa, Stop, Why};
use report::{Exit, Reason};
use timing::Cause;

use crate::clock::Clock;
use crate::free_run::{self, Horizon, Ran};
use crate::platform::{Core, Origin, Platform, Trap};
use crate::software::{Answer, Software};
use crate::system::System;
use crate::{Limits, Retired};

/// Instructions between looks at the host's clock.
const STRIDE: u64 = 1 << 16;
const LONGEST_STALL: u64 = 1 << 24;
const MAX_OPS: u64 = core_isa::MAX_OPS as u64;

impl<P: Platform> System<P> {
    pub fn run_until(&mut self, limits: &Limits) -> Exit {
        let (began, before) = (Instant::now(), self.cpu.retired);
        if !self.has_ended() {
            self.proceed(limits, began);
        }
        if self.exit.reason != Reason::Running {
            self.commit();
        }
        self.retired = self.retired.filter(|_| self.cpu.retired == before + 1);
        self.board.console().flush();
        self.host_time += began.elapsed();
        self.exit.clone()
    }

    pub fn step(&mut self) -> Exit {
        let limits = Limits::default().instructions(self.cpu.retired + 1).host_time(Duration::ZERO);
        if self.run_until(&limits).reason == Reason::InstructionLimit {
            self.exit = Exit::new(Reason::Running);
        }
        self.exit.clone()
    }

    fn proceed(&mut self, limits: &Limits, began: Instant) {
        let overdue = || limits.host_time.is_some_and(|allowed| began.elapsed() >= allowed);
        let (start, mut next_look) = ((self.cpu.retired, self.cpu.pc), self.cpu.retired + STRIDE);
        self.retired = None;
        let exit = loop {
            if self.forward.as_ref().is_some_and(|forward| self.cpu.retired >= forward.next) {
                self.move_forward();
            }
            if !self.regions.functions.is_empty() && self.pass_functions() {
                continue;
            }
            self.stops.clear();
            self.stops.extend(self.regions.stops().chain(limits.address).chain(self.breakpoints.iter().copied()));
            let (retired, pc) = (self.cpu.retired, self.cpu.pc);
            next_look = next_look.min(retired + STRIDE);
            if std::mem::take(&mut self.wants_checkpoint) && limits.checkpoint {
                break Exit::new(Reason::Checkpoint);
            } else if (limits.address == Some(pc) || self.breakpoints.contains(&pc)) && (retired, pc) != start {
                break Exit::new(Reason::Address);
            } else if retired >= limits.instructions {
                break Exit::new(Reason::InstructionLimit);
            } else if self.cycles() >= limits.cycles {
                break Exit::new(Reason::CycleLimit);
            }
            let cycles = if self.profile.is_some() { self.sample().min(limits.cycles) } else { limits.cycles };
            let limits = &Limits { cycles, ..*limits };
            match if self.probe.is_some() {
                self.advance_watched(limits, next_look)
            } else {
                self.advance(limits, next_look)
            } {
                _ if self.clock.core().is_some_and(Core::is_livelocked) => break self.stuck_in_livelock(),
                Err(exit) => break exit,
                Ok(waited) if waited || self.cpu.retired >= next_look => {
                    if overdue() {
                        break Exit::new(Reason::Running);
                    }
                    next_look = self.cpu.retired + STRIDE;
                }
                Ok(_) => {}
            }
        };
        self.exit = self.blame_panic(exit);
        self.cpu.clock = self.cycles() - self.cpu.slept;
    }

    /// Does the next thing that needs doing. True if that was waiting for input.
    pub(crate) fn advance(&mut self, limits: &Limits, next_look: u64) -> Result<bool, Exit> {
        self.clock.tell(|core| core.start(&self.cpu));
        self.follow_level();
        let now = self.cycles();
        self.cpu.clock = now - self.cpu.slept;
        if now >= self.board.next_event || P::needs_update(&self.cpu) {
            self.board.update(&mut self.cpu, &mut self.blocks, now)?;
            self.watch_console();
        }
        if now >= self.alarm {
            return self.ring().map(|()| false);
        } else if self.cpu.asleep {
            return self.sleep(now, limits);
        }
        if let Some(interrupt) = P::due_interrupt(&mut self.cpu) {
            return self.divert_to_trap(interrupt).map(|()| false);
        }
        self.watch_progress()?;

        // The last instruction that may start before a deadline is the last that can finish before it, plus one.
        let (slack, slowest) = self.clock.core().map_or((0, 1), Core::worst_case);
        let deadline = limits.cycles.min(self.board.next_event).min(self.alarm).saturating_sub(slack);
        let last = limits.instructions.min(self.watchdog.next_look(&self.cpu));
        let last = self.forward.as_ref().map_or(last, |forward| last.min(forward.next));
        let by_time = Some(deadline.saturating_sub(now))
            .filter(|&left| left < MAX_OPS * slowest)
            .map_or(MAX_OPS, |left| left / slowest);
        let block = match self.find_block() {
            Ok(block) => block,
            Err(trap) => return self.divert_to_trap(trap).map(|()| false),
        };
        let ops = by_time.min(last - self.cpu.retired).min(self.ops_before_stop(block)).max(1);
        let ran = self.run_block(block.truncated(ops as u8));
        if ops < MAX_OPS || !matches!(ran.stop.why, Why::Next | Why::Taken) {
            return self.finish(ran);
        }
        self.account(ran);
        // Only so many instructions fit a cycle, so the inner loop need watch only the clock.
        let cycles = (last - MAX_OPS).min(next_look).saturating_sub(self.cpu.retired) / P::Core::WIDTH;
        let cycles = (deadline - MAX_OPS * slowest).min(self.cycles() + cycles).saturating_sub(self.cpu.slept);
        self.run_to(cycles).map_or(Ok(false), |ran| self.finish(ran))
    }

    /// How many operations of the block at the pc may run before one that is at a stop.
    #[inline]
    fn ops_before_stop(&self, block: Block) -> u64 {
        if !free_run::is_near(&self.stops, self.cpu.pc) {
            return MAX_OPS;
        }
        let mut offsets = self.blocks.owners(block).skip(1);
        offsets
            .position(|(offset, _)| self.stops.contains(&self.cpu.pc.wrapping_add(offset)))
            .map_or(MAX_OPS, |at| at as u64 + 1)
    }

    fn run_to(&mut self, cycles: u64) -> Option<Ran> {
        let horizon = Horizon { cycles, stops: &self.stops, spins: !self.watchdog.wants_spins() };
        let (cpu, blocks) = (&mut *self.cpu, &self.blocks);
        match &mut self.clock {
            Clock::Timed(_) if self.what_if.is_some() => None,
            Clock::Timed(core) => free_run::timed(cpu, blocks, horizon, &mut **core),
            Clock::Functional(clock) => free_run::functional(cpu, blocks, horizon, clock),
        }
    }

    fn find_block(&mut self) -> Result<Block, Trap<P>> {
        if let Some(block) = P::Isa::recent_fetch(&mut self.cpu).and_then(|address| self.blocks.recent_at(address)) {
            return Ok(block);
        }
        if self.blocks.is_full() {
            self.blocks.clear(&mut self.cpu);
            self.clock.tell(Core::forget);
        }
        let block = self.blocks.find(&mut self.cpu);
        self.let_mechanisms_wait();
        block
    }

    fn run_block(&mut self, block: Block) -> Ran {
        if block.is_conditional_store() && self.clock.core().is_some_and(|core| !core.holds_reservation()) {
            self.cpu.reservation = None;
        }
        let pc = self.cpu.pc;
        let stop = self.blocks.run(block, &mut self.cpu);
        self.cpu.retired += u64::from(stop.retired);
        Ran { block, pc, stop }
    }

    /// Accounts for a block, and does what it stopped for. True if that was waiting for input.
    fn finish(&mut self, mut ran: Ran) -> Result<bool, Exit> {
        let (mut result, mut hosted, mut mark) = (Ok(false), None, None);
        match ran.stop.why {
            // Once the instructions before it are timed, it will start a block and see the exact clock.
            Why::Device if ran.stop.retired > 0 => {}
            Why::Device => {
                let now = self.cycles();
                self.board.access(&mut self.cpu, now);
                let ran = self.run_block(ran.block.truncated(1));
                self.cpu.device_reply = None;
                return self.finish(ran).and(self.board.platform.check_exit()).map(|()| false);
            }
            Why::Stall => return self.finish_stalled(ran),
            Why::HostCall => {
                match self.call_host(ran) {
                    Ok(Answer::Wait) => return Ok(true),
                    Ok(Answer::Mark(found)) => mark = Some(found),
                    answer => result = answer.map(|_| false),
                }
                (self.cpu.pc, self.cpu.retired) = (ran.pc.wrapping_add(4), self.cpu.retired + 1);
                ran.stop = Stop { retired: 1, why: Why::System };
            }
            Why::Watched => result = self.board.notice_store(&mut self.cpu, &mut self.blocks).map(|()| false),
            Why::Call | Why::Trap | Why::AccessTrap if self.hosts(self.cpu.raised) => hosted = Some(self.cpu.raised),
            Why::Call | Why::Trap | Why::AccessTrap => result = self.enter_trap(self.cpu.raised).map(|()| false),
            Why::Spin => self.watchdog.notice_spin(&self.cpu),
            Why::Next | Why::Taken | Why::System => {}
        }
        self.account(ran);
        self.let_mechanisms_wait();
        if ran.stop.retired == 1 {
            let cycle = self.clock.core().map_or(self.cycles(), Core::last_retirement);
            self.retired = Some(Retired { cycle, pc: ran.pc, bits: self.blocks.bits(ran.block)[0] });
        }
        mark.into_iter().for_each(|mark| self.mark(mark));
        hosted.map_or(result, |trap| self.host_trap(trap).map(|()| false))
    }

    /// The mechanism has seen the instruction that it holds up, so nothing may come before that.
    #[cold]
    fn finish_stalled(&mut self, ran: Ran) -> Result<bool, Exit> {
        let mut block = Ok(ran.block);
        if ran.stop.retired > 0 {
            self.account(ran);
            block = self.find_block();
        }
        self.let_mechanisms_wait();
        let result = match block {
            Ok(block) => {
                let ran = self.run_block(block.truncated(1));
                self.finish(ran)
            }
            Err(trap) => self.divert_to_trap(trap).map(|()| false),
        };
        self.cpu.stall.granted.clear();
        result
    }

    #[inline]
    fn let_mechanisms_wait(&mut self) {
        while let Some((owner, cycles)) = self.cpu.stall.waits.pop() {
            self.clock.tell(|core| core.spend(Cause::Stall, owner, cycles.min(LONGEST_STALL)));
        }
    }

    fn call_host(&mut self, ran: Ran) -> Result<Answer, Exit> {
        let (now, m5op) = (self.cycles(), P::Isa::m5op(self.blocks.bits(ran.block)[0]));
        self.cpu.volatile = true;
        let answer = match m5op {
            Some(number) => self.answer_m5op(number)?,
            None if self.board.call_host(&mut self.cpu, &mut self.blocks, now)? => Answer::Nothing,
            None => Answer::Wait,
        };
        if let Answer::Wait = answer {
            self.commit();
            let cycles = self.board.wait_for_input();
            // The simulator's own `init` waits outside the guest's time.
            self.idle(if m5op.is_some() { 0 } else { cycles });
        }
        Ok(answer)
    }

    fn enter_trap(&mut self, trap: Trap<P>) -> Result<(), Exit> {
        let storm = self.watchdog.notice_trap(&self.cpu, trap);
        P::enter_trap(&mut self.cpu, trap);
        if self.clock.core().is_none() {
            // With timing, the handler's first access or the passing cycles end it.
            self.cpu.reservation = None;
        }
        if storm { Err(self.stuck_in_traps()) } else { Ok(()) }
    }

    /// Takes a trap in place of an instruction that has not run.
    fn divert_to_trap(&mut self, trap: Trap<P>) -> Result<(), Exit> {
        if !self.hosts(trap) {
            return self.divert_to_guests_handler(trap);
        }
        self.divert_core();
        self.host_trap(trap)
    }

    pub(crate) fn divert_to_guests_handler(&mut self, trap: Trap<P>) -> Result<(), Exit> {
        let result = self.enter_trap(trap);
        self.divert_core();
        result
    }

    pub(crate) fn idle(&mut self, cycles: u64) {
        self.clock.tell(|core| core.spend(Cause::Idle, timing::Owner::NONE, cycles));
        self.cpu.slept += cycles;
    }

    /// Wakes the processor from `wfi`, or skips to when that may happen. True if it waited for input.
    fn sleep(&mut self, now: u64, limits: &Limits) -> Result<bool, Exit> {
        if let Software::Program(_) = self.software {
            return self.await_thread(limits).map(|()| true);
        }
        let would_wake = |origin| self.board.platform.would_wake(&self.cpu, origin);
        if would_wake(Origin::Present) {
            self.cpu.asleep = false;
            return Ok(false);
        }
        if !would_wake(Origin::Timer) {
            if !would_wake(Origin::Input) {
                return Err(self.stuck_asleep());
            }
            self.board.wait_for_input();
        }
        self.cpu.volatile = true;
        self.idle(self.board.next_event.min(self.alarm).min(limits.cycles).saturating_sub(now));
        Ok(self.board.platform.is_listening())
    }
}
