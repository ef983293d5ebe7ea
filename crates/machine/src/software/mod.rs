//! The software that the simulator stands in for: a kernel's boot loader and firmware, or a program's kernel.
//!
//! A trap that is the simulator's is timed as two flushes, one into the handler and one out of it, with a constant for
//! the handler in between.

mod hosting;
mod init;
mod kernel;
mod pack;
mod program;

use config::Key;
use process::{Event, Process, Stale};
use report::Exit;
use timing::{Cause, Owner, Ranges};

use crate::board::HostView;
use crate::platform::{Core, Platform, Trap};
use crate::system::System;
pub(crate) use hosting::{Emulation, Hosting};
pub(crate) use init::Answer;
pub(crate) use kernel::Kernel;
pub(crate) use program::{KERNEL_COSTS, WORK_EVENTS, kernel_keys, work_events};

/// Indices into [`Hosting::LEVELS`].
pub(crate) const USER: usize = 0;
const KERNEL: usize = 1;
const FIRMWARE: usize = 2;

#[derive(Clone)]
pub(crate) enum Software {
    /// The guest is all that there is.
    Bare,
    Kernel(Kernel),
    Program(Box<Process>),
}

impl<P: Platform> System<P> {
    #[inline]
    pub(crate) fn hosts(&self, trap: Trap<P>) -> bool {
        matches!(self.software, Software::Program(_)) || self.board.platform.is_firmwares(trap)
    }

    /// Stands in for the handler of a trap whose flush has been timed.
    pub(crate) fn host_trap(&mut self, trap: Trap<P>) -> Result<(), Exit> {
        (self.cpu.volatile, self.cpu.reservation) = (true, None);
        // The handler's constant belongs to the code that has caused it.
        let (time, owner) = (self.board.time(self.cycles()), self.cpu.range_owner(self.cpu.pc).unwrap_or(Owner::NONE));
        let view = &mut HostView { cpu: &mut self.cpu, blocks: &mut self.blocks, translated: false };
        let Emulation { cost, stale, rest, has_used_devices } = self.board.platform.emulate(view, trap, time);
        self.board.notice_store(&mut self.cpu, &mut self.blocks)?;
        if has_used_devices {
            self.board.look_again();
        }
        stale.into_iter().for_each(|stale| self.invalidate(stale));
        cost.into_iter().for_each(|key| self.spend_in_handler(key, owner));
        match (rest, &self.software) {
            (Some(trap), Software::Program(_)) => {
                let event = P::event(&mut self.cpu, trap);
                self.enter_kernel(event, owner)
            }
            (Some(trap), _) => self.divert_to_guests_handler(trap),
            (None, _) => {
                self.divert_core();
                Ok(())
            }
        }
    }

    fn spend_in_handler(&mut self, key: &Key, owner: Owner) {
        let (cause, level) =
            if key.name.starts_with("kernel.") { (Cause::Kernel, KERNEL) } else { (Cause::Firmware, FIRMWARE) };
        self.spend(cause, owner, level, self.settings.integer(key));
    }

    /// A functional run has no constants: it counts instructions.
    fn spend(&mut self, cause: Cause, owner: Owner, level: usize, cycles: u64) {
        if self.clock.core().is_some() {
            self.levels.add(level, cycles);
            self.clock.tell(|core| core.spend(cause, owner, cycles));
        }
    }

    pub(crate) fn invalidate(&mut self, stale: Stale) {
        P::invalidate(&mut self.cpu, stale);
        self.clock.tell(|core| core.invalidate(stale));
    }

    /// Does what is due at [`System::alarm`].
    pub(crate) fn ring(&mut self) -> Result<(), Exit> {
        self.alarm = u64::MAX;
        match self.software {
            Software::Program(_) => self.enter_kernel(Event::Tick, Owner::NONE),
            _ => self.attend_kernel(),
        }
    }

    /// Call when input may have come, or its source has changed.
    pub(crate) fn notice_input(&mut self) {
        self.board.look_again();
        match &self.software {
            Software::Program(process) if process.awaits_input() => self.alarm = 0,
            Software::Kernel(_) => self.alarm = self.alarm.min(self.kernels_alarm()),
            _ => {}
        }
    }

    /// How often the guest has changed the host or heard from it, which no snapshot undoes.
    pub(crate) fn host_effects(&mut self) -> u64 {
        let files = if let Software::Program(process) = &self.software { process.host_changes() } else { 0 };
        files + self.board.console().arrivals() + self.board.platform.disk().map_or(0, |disk| disk.file_writes())
    }

    /// Does for the mechanisms what that software would.
    pub(crate) fn stand_in(&mut self, software: core_isa::StandIn) {
        let seed = self.settings.integer(&core_isa::SEED);
        (0..self.kinds.len()).for_each(|index| self.cpu.mechanism_mut(index).stand_in(software, seed));
    }
}
