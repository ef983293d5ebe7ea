//! QEMU's `virt` board around the hart: devices, interrupt lines, guest time, and calls to the host.

use std::time::Duration;

use core_isa::riscv::{Blocks, DeviceRequest, Hart, Interrupts};
use devices::{BadAddress, GuestMemory, HostCallError, Reply, TIMEBASE_HZ, Virt};
use loader::Image;
use mmu::PAGE_SIZE;
use report::{Exit, Reason};

pub(crate) const RAM_BASE: u64 = 0x8000_0000;
/// The UART is behind the external bus; the CLINT, the PLIC and the finisher are beside the core.
pub(crate) const EXTERNAL_BUS: u64 = 0x1000_0000;
/// A time that no run reaches, and to which a clock can safely add.
const NEVER: u64 = 1 << 62;
/// How often input is looked for, in guest time and, when the guest has nothing else to do, in the host's.
const INPUT_INTERVAL: Duration = Duration::from_millis(1);
const A0: u8 = 10;
const A1: u8 = 11;

pub(crate) struct Board {
    pub virt: Virt,
    frequency: u64,
    /// The cycle at which an interrupt line may next change by itself.
    pub next_event: u64,
    /// The cycle at which the timer fires, if that is still to come.
    timer: Option<u64>,
}

/// Guest memory as a device or a debugger reaches it.
pub(crate) struct HostView<'a> {
    pub hart: &'a mut Hart,
    pub blocks: &'a mut Blocks,
    /// Whether addresses are virtual.
    pub translated: bool,
}

impl GuestMemory for HostView<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        let done = if self.translated {
            self.hart.read_virtual(address, bytes)
        } else {
            self.hart.ram.get(address, bytes.len()).map(|found| bytes.copy_from_slice(found))
        };
        done.ok_or(BadAddress)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        let pieces: Option<Vec<_>> = if self.translated {
            self.hart.pieces(address, bytes.len()).collect()
        } else {
            Some(vec![(address, 0..bytes.len())])
        };
        let pieces =
            pieces.filter(|pieces| pieces.iter().all(|(at, span)| self.hart.ram.get(*at, span.len()).is_some()));
        for (at, span) in pieces.ok_or(BadAddress)? {
            if self.hart.write_physical(at, &bytes[span.clone()]) == Some(true) {
                for page in (at & !(PAGE_SIZE - 1)..at + span.len() as u64).step_by(PAGE_SIZE as usize) {
                    self.blocks.discard_page(self.hart, page);
                }
            }
        }
        Ok(())
    }
}

fn lines(interrupts: devices::Interrupts) -> Interrupts {
    let mut lines = Interrupts::empty();
    lines.set(Interrupts::MSIP, interrupts.msip);
    lines.set(Interrupts::MTIP, interrupts.mtip);
    lines.set(Interrupts::MEIP, interrupts.meip);
    lines.set(Interrupts::SEIP, interrupts.seip);
    lines
}

fn ended(exit: devices::Exit) -> Exit {
    match exit {
        devices::Exit::Code(code) => Exit::exited(code.into()),
        _ => Exit::exited(0).with_message("it asked for a reset, which ends the run"),
    }
}

fn failed(error: HostCallError) -> Exit {
    Exit::new(Reason::Failed).with_message(error.to_string())
}

impl Board {
    pub fn new(image: &Image, hart: &mut Hart, frequency: u64) -> Self {
        let mut virt = Virt::new();
        let mailbox = |name| {
            image.symbols().get(name).map(|symbol| symbol.physical_address).filter(|&at| hart.ram.get(at, 8).is_some())
        };
        if let (Some(tohost), fromhost) = (mailbox("tohost"), mailbox("fromhost")) {
            virt.attach_htif(tohost, fromhost);
            hart.watch_mailbox(tohost);
        }
        let used = image.segments().iter().map(|segment| segment.address + segment.size).max().unwrap_or(RAM_BASE);
        virt.semihosting.set_free_memory(used.next_multiple_of(PAGE_SIZE)..hart.ram.range().end);
        Board { virt, frequency, next_event: 0, timer: None }
    }

    fn ticks(&self, cycle: u64) -> u64 {
        (u128::from(cycle) * u128::from(TIMEBASE_HZ) / u128::from(self.frequency)) as u64
    }

    pub fn seconds(&self, cycles: u64) -> f64 {
        cycles as f64 / self.frequency as f64
    }

    fn input_interval(&self) -> u64 {
        self.frequency * INPUT_INTERVAL.as_millis() as u64 / 1000
    }

    /// Makes the run loop call [`Board::update`] before the next instruction.
    pub fn look_again(&mut self) {
        self.next_event = 0;
    }

    /// Brings the interrupt lines up to date.
    pub fn update(&mut self, hart: &mut Hart, blocks: &mut Blocks, now: u64) -> Result<(), Exit> {
        self.virt.poll_htif(&mut HostView { hart, blocks, translated: false }).map_err(failed)?;
        let ticks = self.ticks(now);
        hart.set_interrupt_lines(lines(self.virt.interrupts(ticks)));
        let cycle =
            |tick| u64::try_from((u128::from(tick) * u128::from(self.frequency)).div_ceil(TIMEBASE_HZ.into())).ok();
        self.timer = self.virt.timer_deadline(ticks).and_then(cycle).filter(|&cycle| now < cycle && cycle < NEVER);
        let poll = self.is_listening().then(|| (now + 1).next_multiple_of(self.input_interval()));
        self.next_event = self.timer.into_iter().chain(poll).min().unwrap_or(u64::MAX);
        Ok(())
    }

    /// Whether input may yet change something by itself.
    pub fn is_listening(&self) -> bool {
        !self.input_lines().is_empty() || self.awaits_htif_input()
    }

    /// The lines that input may yet raise.
    pub fn input_lines(&self) -> Interrupts {
        lines(self.virt.interrupts_from_input())
    }

    /// The lines that time will raise.
    pub fn timer_lines(&self) -> Interrupts {
        if self.timer.is_some() { Interrupts::MTIP } else { Interrupts::empty() }
    }

    pub fn awaits_htif_input(&self) -> bool {
        self.virt.htif_wants_input() && self.virt.console.input_may_come()
    }

    /// Waits a moment for the user, and says how many cycles that stands for.
    pub fn wait_for_input(&mut self) -> u64 {
        self.virt.console.flush();
        std::thread::sleep(INPUT_INTERVAL);
        self.input_interval()
    }

    /// Answers the hart's access to a device.
    pub fn access(&mut self, hart: &mut Hart, now: u64) {
        let (DeviceRequest { address, size, value }, ticks) = (hart.device_request, self.ticks(now));
        let reply = match value {
            Some(value) => self.virt.write(address, size, value, ticks).map(|()| 0),
            None => self.virt.read(address, size, ticks),
        };
        hart.device_reply = Some(reply.ok());
        hart.volatile |= reply.is_ok();
        self.look_again();
    }

    /// Deals with a store to code or to `tohost`.
    pub fn notice_store(&mut self, hart: &mut Hart, blocks: &mut Blocks) -> Result<(), Exit> {
        let (address, size) = hart.watched_store;
        blocks.discard_page(hart, address);
        if self.virt.is_tohost(address, size) {
            self.look_again();
            self.virt.serve_htif(&mut HostView { hart, blocks, translated: false }).map_err(failed)?;
        }
        self.check_exit()
    }

    /// Makes a semihosting call. False if it must be made again, because input has not come.
    pub fn semihost(&mut self, hart: &mut Hart, blocks: &mut Blocks, now: u64) -> Result<bool, Exit> {
        let (operation, parameter, ticks) = (hart.register(A0), hart.register(A1), self.ticks(now));
        hart.volatile = true;
        match self
            .virt
            .semihost(operation, parameter, ticks, &mut HostView { hart, blocks, translated: true })
            .map_err(failed)?
        {
            Reply::Value(value) => hart.set_register(A0, value),
            Reply::Exit(exit) => return Err(ended(exit)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn check_exit(&mut self) -> Result<(), Exit> {
        self.virt.take_exit().map_or(Ok(()), |exit| Err(ended(exit)))
    }
}
