//! The run loop.
//!
//! Far from any deadline, blocks run freely. Near one (a limit, the timer), blocks are cut so that none can
//! pass it. So the instruction at which anything happens follows from the counts alone, never from where blocks end.

use std::time::{Duration, Instant};

use core_isa::riscv::{Block, Stop, Trap, Why};
use report::{Exit, Reason};

use crate::clock::Clock;
use crate::free_run::{self, Horizon, MAX_BLOCK_BYTES, Ran};
use crate::{Limits, Machine, Retired};

/// Instructions between looks at the host's clock.
const STRIDE: u64 = 1 << 16;
const MAX_OPS: u64 = Block::MAX_OPS as u64;

impl Machine {
    /// Runs until the guest exits or can make no more progress.
    pub fn run(&mut self) -> Exit {
        self.run_until(&Limits::default())
    }

    /// Runs until the guest exits, can make no more progress, or reaches a limit. After a limit it can run on.
    pub fn run_until(&mut self, limits: &Limits) -> Exit {
        let (began, before) = (Instant::now(), self.instructions());
        if !matches!(self.exit.reason, Reason::Exited | Reason::Failed) {
            self.proceed(limits, began);
        }
        self.retired = self.retired.filter(|_| self.instructions() == before + 1);
        self.board.virt.console.flush();
        self.host_time += began.elapsed();
        self.exit.clone()
    }

    /// Retires one instruction, taking any traps before it. The reason is `Running` if the guest can go on.
    ///
    /// A guest that is waiting for input returns without having retired one.
    pub fn step(&mut self) -> Exit {
        let limits = Limits::default().instructions(self.instructions() + 1).host_time(Duration::ZERO);
        if self.run_until(&limits).reason == Reason::InstructionLimit {
            self.exit = Exit::new(Reason::Running);
        }
        self.exit.clone()
    }

    fn proceed(&mut self, limits: &Limits, began: Instant) {
        let overdue = || limits.host_time.is_some_and(|allowed| began.elapsed() >= allowed);
        let (start, mut next_look) = ((self.hart.retired, self.hart.pc), self.hart.retired + STRIDE);
        self.retired = None;
        self.exit = loop {
            let (retired, pc) = (self.hart.retired, self.hart.pc);
            if limits.address == Some(pc) && (retired, pc) != start {
                break Exit::new(Reason::Address);
            } else if retired >= limits.instructions {
                break Exit::new(Reason::InstructionLimit);
            } else if self.cycles() >= limits.cycles {
                break Exit::new(Reason::CycleLimit);
            }
            match self.advance(limits, next_look) {
                _ if self.clock.is_livelocked() => break self.stuck_in_livelock(),
                Err(exit) => break exit,
                Ok(waited) if waited || self.hart.retired >= next_look => {
                    if overdue() {
                        break Exit::new(Reason::Running);
                    }
                    next_look = self.hart.retired + STRIDE;
                }
                Ok(_) => {}
            }
        };
        self.hart.clock = self.cycles() - self.slept;
    }

    /// Does the next thing that needs doing. True if that was waiting for input.
    fn advance(&mut self, limits: &Limits, next_look: u64) -> Result<bool, Exit> {
        self.clock.start(&self.hart);
        let now = self.cycles();
        self.hart.clock = now - self.slept;
        if now >= self.board.next_event {
            self.board.update(&mut self.hart, &mut self.blocks, now)?;
        }
        if self.hart.asleep {
            return self.sleep(now, limits);
        }
        if let Some(interrupt) = self.hart.due_interrupt() {
            return self.divert_to_trap(interrupt).map(|()| false);
        }
        self.watch_progress()?;

        // The last instruction that may start before a deadline is the last that can finish before it, plus one.
        let (slack, slowest) = self.clock.worst_case();
        let deadline = limits.cycles.min(self.board.next_event).saturating_sub(slack);
        let last = limits.instructions.min(self.watchdog.next_look(&self.hart));
        let near = limits.address.is_some_and(|address| address.wrapping_sub(self.hart.pc) < MAX_BLOCK_BYTES);
        let by_time = Some(deadline.saturating_sub(now))
            .filter(|&left| left < MAX_OPS * slowest)
            .map_or(MAX_OPS, |left| left / slowest);
        let ops = if near { 1 } else { by_time.min(last - self.hart.retired).max(1) };

        let block = match self.find_block() {
            Ok(block) => block.truncated(ops as u8),
            Err(trap) => return self.divert_to_trap(trap).map(|()| false),
        };
        let ran = self.run_block(block);
        if ops < MAX_OPS || !matches!(ran.stop.why, Why::Next | Why::Taken) {
            return self.finish(ran);
        }
        self.clock.account(&self.hart, &self.blocks, ran.block, ran.pc, ran.stop);
        // An instruction takes a cycle at least, so the inner loop need watch only the clock.
        let instructions = (last - MAX_OPS).min(next_look).saturating_sub(self.hart.retired);
        let horizon = Horizon {
            cycles: (deadline - MAX_OPS * slowest).min(self.cycles() + instructions).saturating_sub(self.slept),
            // No instruction is at the highest address, and a pc near it merely takes the slow way.
            address: limits.address.unwrap_or(u64::MAX),
            spins: !self.watchdog.wants_spins(),
        };
        self.run_to(horizon).map_or(Ok(false), |ran| self.finish(ran))
    }

    fn run_to(&mut self, horizon: Horizon) -> Option<Ran> {
        let (hart, blocks, slept) = (&mut *self.hart, &self.blocks, self.slept);
        match &mut self.clock {
            Clock::Rocket { core, .. } => free_run::timed(hart, blocks, horizon, core, slept),
            Clock::Functional { owned, .. } => free_run::functional(hart, blocks, horizon, owned),
        }
    }

    fn find_block(&mut self) -> Result<Block, Trap> {
        if let Some(block) = self.hart.recent_fetch(self.hart.pc).and_then(|address| self.blocks.recent_at(address)) {
            return Ok(block);
        }
        if self.blocks.is_full() {
            self.blocks.clear(&mut self.hart);
            self.clock.forget();
        }
        self.blocks.find(&mut self.hart)
    }

    fn run_block(&mut self, block: Block) -> Ran {
        if block.is_conditional_store()
            && matches!(&self.clock, Clock::Rocket { core, .. } if !core.holds_reservation())
        {
            self.hart.reservation = None;
        }
        let pc = self.hart.pc;
        let stop = self.blocks.run(block, &mut self.hart);
        self.hart.retired += u64::from(stop.retired);
        Ran { block, pc, stop }
    }

    /// Accounts for a block, and does what it stopped for. True if that was waiting for input.
    fn finish(&mut self, mut ran: Ran) -> Result<bool, Exit> {
        let mut result = Ok(false);
        match ran.stop.why {
            // Once the instructions before it are timed, it will start a block and see the exact clock.
            Why::Device if ran.stop.retired > 0 => {}
            Why::Device => {
                let now = self.cycles();
                self.board.access(&mut self.hart, now);
                let ran = self.run_block(ran.block.truncated(1));
                self.hart.device_reply = None;
                return self.finish(ran).and(self.board.check_exit()).map(|()| false);
            }
            Why::HostCall => {
                let now = self.cycles();
                let done = self.board.semihost(&mut self.hart, &mut self.blocks, now);
                if done == Ok(false) {
                    let cycles = self.board.wait_for_input();
                    self.idle(cycles);
                    return Ok(true);
                }
                (self.hart.pc, self.hart.retired) = (ran.pc.wrapping_add(4), self.hart.retired + 1);
                ran.stop = Stop { retired: 1, why: Why::System };
                result = done.map(|_| false);
            }
            Why::Watched => result = self.board.notice_store(&mut self.hart, &mut self.blocks).map(|()| false),
            Why::Call | Why::Trap | Why::AccessTrap => result = self.enter_trap(self.hart.raised).map(|()| false),
            Why::Spin => self.watchdog.notice_spin(&self.hart),
            Why::Next | Why::Taken | Why::System => {}
        }
        self.clock.account(&self.hart, &self.blocks, ran.block, ran.pc, ran.stop);
        if ran.stop.retired == 1 {
            let cycle =
                if let Clock::Rocket { core, .. } = &self.clock { core.last_retirement() } else { self.cycles() };
            self.retired = Some(Retired { cycle, pc: ran.pc, bits: self.blocks.bits(ran.block)[0] });
        }
        result
    }

    fn enter_trap(&mut self, trap: Trap) -> Result<(), Exit> {
        let storm = self.watchdog.notice_trap(&self.hart, trap);
        self.hart.enter_trap(trap);
        if matches!(self.clock, Clock::Functional { .. }) {
            // With timing, the handler's first access or the passing cycles end it.
            self.hart.reservation = None;
        }
        if storm { Err(self.stuck_in_traps()) } else { Ok(()) }
    }

    /// Takes a trap in place of an instruction that has not run.
    fn divert_to_trap(&mut self, trap: Trap) -> Result<(), Exit> {
        let result = self.enter_trap(trap);
        self.clock.divert(&self.hart);
        result
    }

    fn idle(&mut self, cycles: u64) {
        self.clock.idle(cycles);
        self.slept += cycles;
    }

    /// Wakes the hart from `wfi`, or skips to when that may happen. True if it waited for input.
    fn sleep(&mut self, now: u64, limits: &Limits) -> Result<bool, Exit> {
        if self.hart.would_wake_on(Default::default()) {
            self.hart.asleep = false;
            return Ok(false);
        }
        let by_input = self.hart.would_wake_on(self.board.input_lines());
        if !by_input && !self.hart.would_wake_on(self.board.timer_lines()) {
            return Err(self.stuck_asleep());
        }
        if !self.hart.would_wake_on(self.board.timer_lines()) {
            self.board.wait_for_input();
        }
        self.hart.volatile = true;
        self.idle(self.board.next_event.min(limits.cycles).saturating_sub(now));
        Ok(self.board.is_listening())
    }
}
