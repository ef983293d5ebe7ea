//! Notices a guest that can make no more progress.
//!
//! Now and then, and when the guest jumps to itself, the watchdog follows it one instruction at a time. If it comes
//! back to the same state without changing memory or reading anything that changes by itself, and no interrupt can
//! break in, it will do so for ever.

use core_isa::riscv::{Hart, Trap};
use report::Exit;

use crate::Machine;
use crate::diagnosis::Taken;

/// The longest loop that is noticed, in instructions.
const LONGEST_LOOP: u64 = 256;
/// Instructions before the first look. The distance doubles up to the second figure.
const FIRST_LOOK: u64 = 1 << 10;
const FARTHEST_LOOK: u64 = 1 << 23;
/// Traps in a row with no instruction retired. Three can happen: in U mode, in S mode's handler, in M mode's.
const STORM: u32 = 5;

struct Look {
    pc: u64,
    state: Vec<u64>,
    began: u64,
}

pub(crate) struct Watchdog {
    look: Option<Look>,
    next_look: u64,
    /// A jump to itself has been looked at since the last trap, and was waiting for something.
    spin_is_waiting: bool,
    /// The first trap that has not returned, and how many returns there had been.
    unreturned: Option<(Taken, u64)>,
    /// The first of the latest traps in a row, the instructions retired by then, and how many there are.
    pub streak: Option<(Taken, u64, u32)>,
}

impl Default for Watchdog {
    fn default() -> Self {
        Watchdog { look: None, next_look: FIRST_LOOK, spin_is_waiting: false, unreturned: None, streak: None }
    }
}

impl Watchdog {
    /// The count of instructions at which the watchdog must next be consulted.
    pub fn next_look(&self, hart: &Hart) -> u64 {
        if self.look.is_some() { hart.retired + 1 } else { self.next_look }
    }

    pub fn wants_spins(&self) -> bool {
        !self.spin_is_waiting
    }

    pub fn notice_spin(&mut self, hart: &Hart) {
        if !std::mem::replace(&mut self.spin_is_waiting, true) {
            self.next_look = hart.retired;
        }
    }

    /// Call before the hart takes a trap. True if it can only take more.
    pub fn notice_trap(&mut self, hart: &Hart, trap: Trap) -> bool {
        let taken = Taken::new(hart, trap);
        self.spin_is_waiting = false;
        if self.unreturned(hart).is_none() {
            self.unreturned = Some((taken, hart.trap_returns));
        }
        let (first, _, count) = self.streak.filter(|&(_, retired, _)| retired == hart.retired).unwrap_or((taken, 0, 0));
        self.streak = Some((first, hart.retired, count.saturating_add(1)));
        count + 1 >= STORM
    }

    pub fn unreturned(&self, hart: &Hart) -> Option<Taken> {
        self.unreturned.filter(|&(_, returns)| returns == hart.trap_returns).map(|(taken, _)| taken)
    }

    /// Forgets what it has seen, since the state was changed from outside.
    pub fn reset(&mut self, hart: &mut Hart) {
        (self.streak, self.spin_is_waiting) = (None, false);
        self.stop_looking(hart);
    }

    fn stop_looking(&mut self, hart: &mut Hart) {
        if self.look.take().is_some() {
            hart.observe_stores(false);
        }
    }
}

impl Machine {
    pub(crate) fn watch_progress(&mut self) -> Result<(), Exit> {
        let (watchdog, hart) = (&mut self.watchdog, &mut *self.hart);
        if hart.retired >= watchdog.next_look {
            watchdog.next_look = hart.retired + hart.retired.clamp(FIRST_LOOK, FARTHEST_LOOK);
            watchdog.look = Some(Look { pc: hart.pc, state: hart.visible_state(), began: hart.retired });
            hart.volatile = false;
            hart.observe_stores(true);
        }
        let Some(look) = &watchdog.look else { return Ok(()) };
        let length = hart.retired - look.began;
        let rescued =
            hart.would_trap_on(self.board.timer_lines() | self.board.input_lines()) || self.board.awaits_htif_input();
        if hart.volatile || rescued || length > LONGEST_LOOP {
            watchdog.stop_looking(hart);
        } else if length > 0 && hart.pc == look.pc && hart.visible_state() == look.state {
            let trapped = watchdog.streak.filter(|&(_, retired, _)| retired >= look.began).map(|(taken, ..)| taken);
            return Err(self.stuck_in_loop(length, trapped));
        }
        Ok(())
    }
}
