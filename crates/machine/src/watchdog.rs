//! Notices a guest that can make no more progress.
//!
//! Now and then, and when the guest jumps to itself, the watchdog follows it one instruction at a time. If it comes
//! back to the same state without changing memory or reading anything that changes by itself, and no interrupt can
//! break in, it will do so for ever.

use report::Exit;

use crate::diagnosis::Taken;
use crate::platform::{CpuOf, Platform, Trap};
use crate::software::Software;
use crate::system::System;

/// The longest loop that is noticed, in instructions.
const LONGEST_LOOP: u64 = 256;
/// Instructions before the first look. The distance doubles up to the second figure.
const FIRST_LOOK: u64 = 1 << 10;
const FARTHEST_LOOK: u64 = 1 << 23;
/// Traps in a row with no instruction retired. One for each mode can happen, and an interrupt.
const STORM: u32 = 5;

struct Look {
    pc: u64,
    state: Vec<u64>,
    began: u64,
}

pub(crate) struct Watchdog<P: Platform> {
    look: Option<Look>,
    next_look: u64,
    /// A jump to itself has been looked at since the last trap, and was waiting for something.
    spin_is_waiting: bool,
    /// The first trap that has not returned, and how many returns there had been.
    unreturned: Option<(Taken<Trap<P>>, u64)>,
    /// The first of the latest traps in a row, the instructions retired by then, and how many there are.
    pub streak: Option<(Taken<Trap<P>>, u64, u32)>,
}

impl<P: Platform> Watchdog<P> {
    /// One for a guest that has retired so many instructions.
    pub fn starting_at(retired: u64) -> Self {
        let next_look = retired + retired.clamp(FIRST_LOOK, FARTHEST_LOOK);
        Watchdog { look: None, next_look, spin_is_waiting: false, unreturned: None, streak: None }
    }

    /// The count of instructions at which the watchdog must next be consulted.
    pub fn next_look(&self, cpu: &CpuOf<P>) -> u64 {
        if self.look.is_some() { cpu.retired + 1 } else { self.next_look }
    }

    pub fn wants_spins(&self) -> bool {
        !self.spin_is_waiting
    }

    /// Call after a trap that the simulator has handled, which may have changed what a spin waits for.
    pub fn notice_host(&mut self) {
        self.spin_is_waiting = false;
    }

    pub fn notice_spin(&mut self, cpu: &CpuOf<P>) {
        if !std::mem::replace(&mut self.spin_is_waiting, true) {
            self.next_look = cpu.retired;
        }
    }

    /// Call before the processor takes a trap. True if it can only take more.
    pub fn notice_trap(&mut self, cpu: &CpuOf<P>, trap: Trap<P>) -> bool {
        let taken = Taken { trap, pc: cpu.pc, hint: P::hint(cpu, trap) };
        self.spin_is_waiting = false;
        if self.unreturned(cpu).is_none() {
            self.unreturned = Some((taken, cpu.trap_returns));
        }
        let (first, _, count) = self.streak.filter(|&(_, retired, _)| retired == cpu.retired).unwrap_or((taken, 0, 0));
        self.streak = Some((first, cpu.retired, count.saturating_add(1)));
        count + 1 >= STORM
    }

    pub fn unreturned(&self, cpu: &CpuOf<P>) -> Option<Taken<Trap<P>>> {
        self.unreturned.filter(|&(_, returns)| returns == cpu.trap_returns).map(|(taken, _)| taken)
    }

    /// Forgets what it has seen, since the state was changed from outside.
    pub fn reset(&mut self, cpu: &mut CpuOf<P>) {
        (self.streak, self.spin_is_waiting) = (None, false);
        self.stop_looking(cpu);
    }

    fn stop_looking(&mut self, cpu: &mut CpuOf<P>) {
        if self.look.take().is_some() {
            cpu.observe_stores(false);
        }
    }
}

fn state<P: Platform>(cpu: &CpuOf<P>) -> Vec<u64> {
    P::visible_state(cpu).into_iter().chain(cpu.mechanisms().flat_map(|mechanism| mechanism.save())).collect()
}

impl<P: Platform> System<P> {
    pub(crate) fn watch_progress(&mut self) -> Result<(), Exit> {
        let (watchdog, cpu) = (&mut self.watchdog, &mut *self.cpu);
        if cpu.retired >= watchdog.next_look {
            watchdog.next_look = cpu.retired + cpu.retired.clamp(FIRST_LOOK, FARTHEST_LOOK);
            watchdog.look = Some(Look { pc: cpu.pc, state: state::<P>(cpu), began: cpu.retired });
            cpu.volatile = false;
            cpu.observe_stores(true);
        }
        let Some(look) = &watchdog.look else { return Ok(()) };
        let length = cpu.retired - look.began;
        let may_be_signalled = matches!(self.software, Software::Program(_)) && self.alarm != u64::MAX;
        if cpu.volatile || may_be_signalled || self.board.platform.may_break_in(cpu) || length > LONGEST_LOOP {
            watchdog.stop_looking(cpu);
        } else if length > 0 && cpu.pc == look.pc && state::<P>(cpu) == look.state {
            let trapped = watchdog.streak.filter(|&(_, retired, _)| retired >= look.began).map(|(taken, ..)| taken);
            return Err(self.stuck_in_loop(length, trapped));
        }
        Ok(())
    }
}
