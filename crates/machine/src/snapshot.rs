//! A machine's state in memory, to go back to.

use core_isa::CpuState;
use report::Exit;

use crate::clock::Clock;
use crate::counts::Counts;
use crate::platform::{Core, Platform};
use crate::regions::Regions;
use crate::software::Software;
use crate::system::System;
use crate::watchdog::Watchdog;
use crate::what_if;

enum Timing<P: Platform> {
    Timed(<P::Core as Core<P::Isa>>::Snapshot),
    /// With the cycles.
    Functional(u64),
}

pub(crate) struct State<P: Platform> {
    cpu: CpuState<P::Isa>,
    platform: P,
    timing: Timing<P>,
    software: Software,
    alarm: u64,
    counts: Counts,
    regions: Regions,
    exit: Exit,
    is_forwarding: bool,
    what_if: Option<what_if::State<P>>,
}

impl<P: Platform> System<P> {
    pub fn snapshot(&mut self) -> State<P> {
        State {
            counts: self.take_counts(),
            timing: match &mut self.clock {
                Clock::Timed(core) => Timing::Timed(core.snapshot()),
                Clock::Functional(_) => Timing::Functional(self.cycles()),
            },
            cpu: self.cpu.snapshot(),
            platform: self.board.platform.clone(),
            software: self.software.clone(),
            alarm: self.alarm,
            regions: self.regions.clone(),
            exit: self.exit.clone(),
            is_forwarding: self.forward.is_some(),
            what_if: self.what_if.as_ref().map(|it| it.state.clone()),
        }
    }

    pub fn restore(&mut self, state: &State<P>) {
        self.commit();
        self.watchdog.reset(&mut self.cpu);
        let instructions = self.cpu.retired.abs_diff(self.counted_at);
        self.cpu.restore(&state.cpu, &mut self.blocks);
        if let (Timing::Timed(_), Clock::Functional(_)) = (&state.timing, &self.clock) {
            self.clock = Clock::Timed(self.new_core(0));
        }
        match &state.timing {
            Timing::Timed(snapshot) => self.clock.tell(|core| core.restore(snapshot)),
            &Timing::Functional(cycles) => self.clock = Clock::functional(&self.cpu, cycles),
        }
        let console = std::mem::take(self.board.console());
        self.board.platform.clone_from(&state.platform);
        self.board.console().take_streams(console);
        self.board.look_again();
        self.software.clone_from(&state.software);
        (self.alarm, self.regions, self.exit) = (state.alarm, state.regions.clone(), state.exit.clone());
        (self.watchdog, self.retired, self.wants_checkpoint) = (Watchdog::starting_at(self.cpu.retired), None, false);
        self.forward = state.is_forwarding.then(Default::default);
        self.what_if.iter_mut().zip(&state.what_if).for_each(|(it, state)| it.state.clone_from(state));
        // How long it ran since the last time tells whether the memo is worth its upkeep.
        self.counted_at = self.cpu.retired + instructions;
        self.carry_on_from(&state.counts);
    }
}
