//! What both boards do for their processor: guest time, input, and the host's view of memory.

use std::time::Duration;

use core_isa::{Blocks, Cpu, Isa};
use devices::{BadAddress, Console, GuestMemory, HostCallError, Reply, Semihosting, TIMEBASE_HZ};
use mmu::PAGE_SIZE;
use report::{Exit, Reason};

use crate::platform::{CpuOf, Platform};

/// A time that no run reaches, and to which a clock can safely add.
const NEVER: u64 = 1 << 62;
/// How often input is looked for, in guest time and, when the guest has nothing else to do, in the host's.
const INPUT_INTERVAL: Duration = Duration::from_millis(1);

pub(crate) struct Board<P> {
    pub platform: P,
    frequency: u64,
    /// The cycle at which an interrupt line may next change by itself.
    pub next_event: u64,
}

/// A moment of guest time.
#[derive(Clone, Copy)]
pub(crate) struct Time {
    pub cycle: u64,
    frequency: u64,
}

impl Time {
    /// In ticks of [`TIMEBASE_HZ`].
    pub fn ticks(self) -> u64 {
        (u128::from(self.cycle) * u128::from(TIMEBASE_HZ) / u128::from(self.frequency)) as u64
    }

    /// The first cycle of a tick, if that is [still to come](Time::ahead).
    pub fn cycle_of(self, tick: u64) -> Option<u64> {
        self.ahead(u64::try_from((u128::from(tick) * u128::from(self.frequency)).div_ceil(TIMEBASE_HZ.into())).ok()?)
    }

    /// A cycle, if it is later than this and a run can reach it.
    pub fn ahead(self, cycle: u64) -> Option<u64> {
        (self.cycle < cycle && cycle < NEVER).then_some(cycle)
    }
}

/// Guest memory as a device or a debugger reaches it.
pub(crate) struct HostView<'a, I: Isa> {
    pub cpu: &'a mut Cpu<I>,
    pub blocks: &'a mut Blocks<I>,
    /// Whether addresses are virtual.
    pub translated: bool,
}

impl<I: Isa> HostView<'_, I> {
    /// Writes RAM, and discards the code that this changes.
    pub fn write_physical(&mut self, address: u64, bytes: &[u8]) {
        if self.cpu.write_physical(address, bytes) == Some(true) {
            for page in (address & !(PAGE_SIZE - 1)..address + bytes.len() as u64).step_by(PAGE_SIZE as usize) {
                self.blocks.discard_page(self.cpu, page);
            }
        }
    }
}

impl<I: Isa> GuestMemory for HostView<'_, I> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        let done = if self.translated {
            self.cpu.read_virtual(address, bytes)
        } else {
            self.cpu.ram.get(address, bytes.len()).map(|found| bytes.copy_from_slice(found))
        };
        done.ok_or(BadAddress)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        let pieces: Option<Vec<_>> = if self.translated {
            self.cpu.pieces(address, bytes.len()).collect()
        } else {
            Some(vec![(address, 0..bytes.len())])
        };
        let pieces =
            pieces.filter(|pieces| pieces.iter().all(|(at, span)| self.cpu.ram.get(*at, span.len()).is_some()));
        for (at, span) in pieces.ok_or(BadAddress)? {
            self.write_physical(at, &bytes[span]);
        }
        Ok(())
    }
}

pub(crate) fn ended(exit: devices::Exit) -> Exit {
    match exit {
        devices::Exit::Code(code) => Exit::exited(code.into()),
        _ => Exit::exited(0).with_message("it asked for a reset, which ends the run"),
    }
}

pub(crate) fn failed(error: HostCallError) -> Exit {
    Exit::new(Reason::Failed).with_message(error.to_string())
}

/// Makes a semihosting call, and gives its result unless it must wait for input.
pub(crate) fn semihost<I: Isa>(
    (console, semihosting): (&mut Console, &mut Semihosting),
    (operation, parameter): (u64, u64),
    view: &mut HostView<I>,
    time: Time,
) -> Result<Option<u64>, Exit> {
    match semihosting.call(operation, parameter, time.ticks(), view, console).map_err(failed)? {
        Reply::Value(value) => Ok(Some(value)),
        Reply::Exit(exit) => Err(ended(exit)),
        _ => Ok(None),
    }
}

impl<P: Platform> Board<P> {
    pub fn new(platform: P, frequency: u64) -> Self {
        Board { platform, frequency, next_event: 0 }
    }

    pub fn time(&self, cycle: u64) -> Time {
        Time { cycle, frequency: self.frequency }
    }

    pub fn seconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.frequency as f64
    }

    pub fn nanoseconds(&self, cycles: u64) -> u64 {
        (u128::from(cycles) * 1_000_000_000 / u128::from(self.frequency)).min(NEVER.into()) as u64
    }

    /// The first cycle of a nanosecond; `u64::MAX` if no run reaches it.
    pub fn cycle_at(&self, nanoseconds: u64) -> u64 {
        let cycle = (u128::from(nanoseconds) * u128::from(self.frequency)).div_ceil(1_000_000_000);
        if cycle < NEVER.into() && nanoseconds < NEVER { cycle as u64 } else { u64::MAX }
    }

    /// When input is next looked for.
    pub fn next_poll(&self, now: u64) -> u64 {
        (now + 1).next_multiple_of(self.input_interval())
    }

    pub fn console(&mut self) -> &mut Console {
        self.platform.host().0
    }

    fn input_interval(&self) -> u64 {
        self.frequency * INPUT_INTERVAL.as_millis() as u64 / 1000
    }

    /// Makes the run loop call [`Board::update`] before the next instruction.
    pub fn look_again(&mut self) {
        self.next_event = 0;
    }

    /// Brings the interrupt lines up to date.
    pub fn update(&mut self, cpu: &mut CpuOf<P>, blocks: &mut Blocks<P::Isa>, now: u64) -> Result<(), Exit> {
        let timer = self.platform.update(&mut HostView { cpu, blocks, translated: false }, self.time(now))?;
        let poll = self.platform.is_listening().then(|| self.next_poll(now));
        self.next_event = timer.into_iter().chain(poll).min().unwrap_or(u64::MAX);
        Ok(())
    }

    /// Waits a moment for the user, and says how many cycles that stands for.
    pub fn wait_for_input(&mut self) -> u64 {
        self.console().flush();
        std::thread::sleep(INPUT_INTERVAL);
        self.input_interval()
    }

    /// Answers the processor's access to a device.
    pub fn access(&mut self, cpu: &mut CpuOf<P>, now: u64) {
        let reply = self.platform.access(cpu.device_request, self.time(now));
        cpu.device_reply = Some(reply);
        cpu.volatile |= reply.is_some();
        self.look_again();
    }

    /// Deals with a store to code or to a mailbox.
    pub fn notice_store(&mut self, cpu: &mut CpuOf<P>, blocks: &mut Blocks<P::Isa>) -> Result<(), Exit> {
        while let Some((address, size)) = cpu.watched_stores.pop() {
            blocks.discard_page(cpu, address);
            if self.platform.notice_store(&mut HostView { cpu, blocks, translated: false }, address, size)? {
                self.look_again();
            }
        }
        self.platform.check_exit()
    }

    /// Makes a call to the host. False if it must be made again, because input has not come.
    pub fn call_host(&mut self, cpu: &mut CpuOf<P>, blocks: &mut Blocks<P::Isa>, now: u64) -> Result<bool, Exit> {
        self.platform.call_host(&mut HostView { cpu, blocks, translated: true }, self.time(now))
    }
}
