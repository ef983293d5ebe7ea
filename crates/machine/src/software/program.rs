//! Runs a Linux program on `process`, and puts a price on that kernel's work.

use std::ops::Range;

use config::Key;
use core_isa::StandIn;
use loader::Image;
use pkeys::SealPk;
use process::{Event, Guest, Input, Outcome, Process, Registers, Stale, Start, Stream, Time, Work};
use report::{Exit, Reason};
use timing::{Cause, Owner};

use super::{KERNEL, Software};
use crate::board::HostView;
use crate::keys::SEED;
use crate::platform::Platform;
use crate::system::System;
use crate::{Error, Launch, Limits};

const fn cost(name: &'static str, doc: &'static str) -> Key {
    Key::integer(name, "0", 0, 1 << 24, doc)
}

/// In the order of [`amounts`]. Each core has its own defaults, which `cargo xtask linux costs` measures.
pub(crate) const KERNEL_COSTS: [Key; 7] = [
    cost("kernel.syscall", "Measured on Linux: what a Linux program pays for any system call, beside the trap"),
    cost("kernel.transfer", "Measured on Linux: what a read or a write adds to that, whatever its size"),
    cost("kernel.mapping", "Measured on Linux: what a change to the memory map adds"),
    cost("kernel.page_fault", "Measured on Linux: the first touch of a page"),
    cost("kernel.switch", "Measured on Linux: a change of thread"),
    cost("kernel.signal", "Measured on Linux: entering a signal handler"),
    cost("kernel.split", "Measured on Linux: what `mprotect` adds for each area that it splits off or joins"),
];

pub(crate) const WORK_EVENTS: [&str; 3] = ["system_calls", "page_faults", "thread_switches"];

/// A tick is never sooner than this many cycles, so that no timer can keep the program from running.
const SHORTEST_TURN: u64 = 200;

pub(crate) fn kernel_keys(defaults: [&'static str; 7]) -> Vec<Key> {
    KERNEL_COSTS.iter().zip(defaults).map(|(key, default)| key.with_default(default)).collect()
}

/// A refill of the PK-CAM is priced as a system call.
fn amounts(Work { calls, transfers, mappings, faults, switches, signals, splits, refills }: Work) -> [u64; 7] {
    [calls + refills, transfers, mappings, faults, switches, signals, splits]
}

pub(crate) fn work_events(work: Work) -> [u64; 3] {
    [work.calls, work.faults, work.switches]
}

impl<P: Platform> Guest for System<P> {
    fn read_ram(&self, address: u64, bytes: &mut [u8]) {
        self.cpu.ram.get(address, bytes.len()).into_iter().for_each(|found| bytes.copy_from_slice(found));
    }

    fn write_ram(&mut self, address: u64, bytes: &[u8]) {
        HostView { cpu: &mut self.cpu, blocks: &mut self.blocks, translated: false }.write_physical(address, bytes);
    }

    fn registers(&self) -> Registers {
        P::thread(&self.cpu)
    }

    fn set_registers(&mut self, registers: &Registers) {
        P::set_thread(&mut self.cpu, registers);
    }

    fn keys(&self) -> Option<SealPk> {
        SealPk::from_words(&self.cpu.mechanisms().nth(self.key_unit()?)?.save())
    }

    fn set_keys(&mut self, unit: &SealPk) {
        self.key_unit().into_iter().for_each(|index| _ = self.cpu.mechanism_mut(index).restore(&unit.to_words()));
    }

    fn notice_code(&mut self, addresses: Range<u64>, file: &[u8], offset: u64) {
        self.cpu.forget_ranges(addresses.clone());
        if let Some((copies, code)) = self.cpu.copies.as_mut().zip(file.get(offset as usize..)) {
            copies.notice_file(addresses.start, &code[..code.len().min((addresses.end - addresses.start) as usize)]);
        }
        if let Some(distance) = loader::mapped_distance(file, offset, addresses.start) {
            let mut ranges = loader::code_ranges(file).unwrap_or_default();
            ranges.retain(|it| addresses.contains(&it.addresses.start.wrapping_add(distance)));
            self.own_loaded(&ranges, distance);
            if (self.profile.is_some() || self.probe.is_some())
                && let Some(mut symbols) = loader::library_symbols(file)
            {
                symbols.shift(distance);
                self.libraries.retain(|(known, _)| known.end <= addresses.start || addresses.end <= known.start);
                self.libraries.push((addresses, symbols));
            }
        }
    }

    fn invalidate(&mut self, stale: Stale) {
        System::invalidate(self, stale);
    }

    fn write_output(&mut self, stream: Stream, bytes: &[u8]) {
        self.board.console().print(bytes, stream == Stream::Error);
    }

    fn input(&mut self) -> Input {
        let console = self.board.console();
        console.look_for_input();
        match console.has_input() {
            true => Input::Ready,
            false if console.input_may_come() => Input::Later,
            false => Input::Ended,
        }
    }

    fn read_input(&mut self, most: usize) -> Vec<u8> {
        self.board.console().read(most)
    }
}

impl<P: Platform> System<P> {
    /// The one mechanism that this kernel has system calls for.
    fn key_unit(&self) -> Option<usize> {
        self.kinds.iter().position(|kind| kind.name == "sealpk")
    }

    /// Gives how far above its linked address the program lies.
    pub(crate) fn start_program(&mut self, image: &Image, launch: &Launch) -> Result<u64, Error> {
        let (ram, path, seed) = (self.cpu.ram.range(), launch.path.clone(), self.settings.integer(&SEED));
        let (arguments, environment, sandbox) =
            (launch.argv(path.as_deref()), launch.environment()?, launch.sandbox(image.isa())?);
        self.board.platform.start_program(&mut self.cpu, ram.start);
        self.stand_in(StandIn::Kernel);
        let start = Start { arguments, environment, path, sandbox, seed };
        let (process, distance) = Process::start(image, start, ram, self).map_err(|error| Error::Load(error.0))?;
        self.software = Software::Program(process.into());
        Ok(distance)
    }

    fn programs_time(&self) -> Time {
        let now = self.cycles();
        Time { now: self.board.nanoseconds(now), busy: self.board.nanoseconds(now - self.cpu.slept) }
    }

    /// Lets the cycles pass for what the kernel has done between two counts of its work.
    pub(crate) fn charge_work(&mut self, before: Work, after: Work, owner: Owner) {
        let work =
            KERNEL_COSTS.iter().zip(amounts(after)).zip(amounts(before)).filter(|((_, after), before)| after > before);
        let cycles = work.map(|((key, after), before)| (after - before) * self.settings.integer(key)).sum();
        self.spend(Cause::Kernel, owner, KERNEL, cycles);
    }

    pub(super) fn enter_kernel(&mut self, event: Event, owner: Owner) -> Result<(), Exit> {
        let Software::Program(mut process) = std::mem::replace(&mut self.software, Software::Bare) else {
            return Ok(());
        };
        let (before, was_asleep) = (process.work(), self.cpu.asleep);
        let outcome = self.handle(&mut process, event, self.programs_time());
        self.charge_work(before, process.work(), owner);
        (self.cpu.asleep, self.cpu.reservation, self.cpu.volatile) = (outcome == Outcome::Wait, None, true);
        self.watchdog.notice_host();
        if outcome == Outcome::Run || outcome == Outcome::Wait && !was_asleep {
            self.divert_core();
        }
        let now = self.cycles();
        let deadline = process.deadline(self.programs_time()).map(|time| self.board.cycle_at(time));
        let poll = process.awaits_input().then(|| self.board.next_poll(now));
        self.alarm = deadline.into_iter().chain(poll).min().unwrap_or(u64::MAX).max(now + SHORTEST_TURN);
        self.software = Software::Program(process);
        match outcome {
            Outcome::Run | Outcome::Wait => Ok(()),
            Outcome::Exited(code) => Err(Exit::exited(code.into())),
            Outcome::Killed(signal, why) => {
                Err(Exit::killed(signal).with_message(format!("{why}; its pc was {}", self.place(self.cpu.pc))))
            }
        }
    }

    /// Passes the time while every thread is blocked.
    pub(crate) fn await_thread(&mut self, limits: &Limits) -> Result<(), Exit> {
        let Software::Program(process) = &self.software else { return Ok(()) };
        let (has_deadline, awaits_input) = (process.deadline(self.programs_time()).is_some(), process.awaits_input());
        if awaits_input {
            self.commit();
            self.board.wait_for_input();
        } else if !has_deadline || self.alarm == u64::MAX {
            let why = format!(
                "every thread is blocked for good, the last at {}; look for a deadlock",
                self.place(self.cpu.pc)
            );
            return Err(Exit::new(Reason::Stuck).with_message(why));
        }
        if has_deadline {
            self.idle(self.alarm.min(limits.cycles).saturating_sub(self.cycles()));
        } else {
            // Only input can end the wait, and how long that takes is no part of the program's run.
            self.alarm = 0;
        }
        Ok(())
    }
}
