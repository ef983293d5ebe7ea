//! An RV64 hart with Rocket's timing, on QEMU's RISC-V `virt` board.

mod core;
mod hints;
mod hosting;
mod registers;

use config::{Key, Settings};
use core_isa::riscv::{Hart, Interrupts, Options, Rv64, Trap};
use core_isa::{DeviceRequest, Ram};
use devices::{Console, Semihosting, Virt};
use loader::Image;
use mmu::Privilege;
use report::Exit;
use saved::Exchange;

use crate::board::{HostView, Time, ended, failed, semihost};
use crate::platform::{Attachments, Origin, Platform};
use crate::software::kernel_keys;
use crate::{Error, keys, what_if};

/// The UART is behind the external bus; the CLINT, the PLIC and the finisher are beside the core.
const EXTERNAL_BUS: u64 = 0x1000_0000;
const A0: u8 = 10;
const A1: u8 = 11;

#[derive(Clone)]
pub(crate) struct RocketBoard {
    virt: Virt,
    /// Whether the timer is still to fire.
    timer_runs: bool,
    /// The simulator is the firmware, and gives the timer to S mode.
    stands_in: bool,
}

impl RocketBoard {
    fn timer_line(&self) -> Interrupts {
        if self.stands_in { Interrupts::STIP } else { Interrupts::MTIP }
    }

    fn lines(&self, interrupts: devices::Interrupts) -> Interrupts {
        let mut lines = Interrupts::empty();
        lines.set(Interrupts::MSIP, interrupts.msip);
        lines.set(self.timer_line(), interrupts.mtip);
        lines.set(Interrupts::MEIP, interrupts.meip);
        lines.set(Interrupts::SEIP, interrupts.seip);
        lines
    }

    /// The lines that may yet be raised from there.
    fn lines_from(&self, origin: Origin) -> Interrupts {
        match origin {
            Origin::Input => self.lines(self.virt.interrupts_from_input()),
            Origin::Timer if self.timer_runs => self.timer_line(),
            _ => Interrupts::empty(),
        }
    }

    fn awaits_htif_input(&self) -> bool {
        self.virt.htif_wants_input() && self.virt.console.input_may_come()
    }
}

impl Platform for RocketBoard {
    type Isa = Rv64;
    type Core = core::Model;

    const NAME: &str = "rocket";
    const ISA: loader::Isa = loader::Isa::Rv64;
    const RAM_BASE: u64 = 0x8000_0000;
    const TLB_KEYS: &[&str] = &["dtlb."];
    const HOW_TO_EXIT: &str =
        "To end a run, write 0x5555 to the test finisher at 0x100000, or use `tohost` or semihosting";

    fn keys() -> Vec<Key> {
        let kernel = kernel_keys(["210", "1148", "2540", "6833", "1399", "5332", "8167"]);
        [keys::RUN, &[keys::FREQUENCY], core::KEYS, hosting::KEYS, &kernel, what_if::KEYS, keys::ENGINE].concat()
    }

    fn build(settings: &Settings, ram: Ram, mechanisms: Attachments<Rv64>) -> Result<(Self, Box<Hart>), Error> {
        let dtlb_entries = settings.integer(&core::DTLB) as usize;
        let options = Options { dtlb_entries, external_bus: EXTERNAL_BUS, shortcuts: keys::shortcuts(settings) };
        let hart = Hart::new(ram, Self::RAM_BASE, options, mechanisms).map_err(Error::shared_encoding)?;
        Ok((RocketBoard { virt: Virt::new(), timer_runs: false, stands_in: false }, hart))
    }

    fn notice_image(&mut self, hart: &mut Hart, image: &Image) {
        let mailbox = |name| {
            image.symbols().get(name).map(|symbol| symbol.physical_address).filter(|&at| hart.ram.get(at, 8).is_some())
        };
        if let (Some(tohost), fromhost) = (mailbox("tohost"), mailbox("fromhost")) {
            self.virt.attach_htif(tohost, fromhost);
            hart.watch_mailbox(tohost);
        }
    }

    fn exchange(&mut self, hart: &mut Hart, x: &mut Exchange) {
        self.virt.exchange(x);
        x.field("stands_in_for_firmware", &mut self.stands_in);
        self.virt.tohost().into_iter().for_each(|tohost| hart.watch_mailbox(tohost));
    }

    fn host(&mut self) -> (&mut Console, &mut Semihosting) {
        (&mut self.virt.console, &mut self.virt.semihosting)
    }

    fn update(&mut self, view: &mut HostView<Rv64>, time: Time) -> Result<Option<u64>, Exit> {
        self.virt.poll_htif(view).map_err(failed)?;
        self.virt.serve_disk(view);
        let interrupts = self.virt.interrupts(time.ticks());
        view.cpu.set_interrupt_lines(self.lines(interrupts));
        let timer = self.virt.timer_deadline(time.ticks()).and_then(|tick| time.cycle_of(tick));
        self.timer_runs = timer.is_some();
        Ok(timer)
    }

    fn is_listening(&self) -> bool {
        !self.lines_from(Origin::Input).is_empty() || self.awaits_htif_input()
    }

    fn would_wake(&self, hart: &Hart, origin: Origin) -> bool {
        hart.would_wake_on(self.lines_from(origin))
    }

    fn may_break_in(&self, hart: &Hart) -> bool {
        hart.would_trap_on(self.lines_from(Origin::Timer) | self.lines_from(Origin::Input)) || self.awaits_htif_input()
    }

    fn access(&mut self, DeviceRequest { address, size, value }: DeviceRequest, time: Time) -> Option<u64> {
        match value {
            Some(value) => self.virt.write(address, size, value, time.ticks()).map(|()| 0).ok(),
            None => self.virt.read(address, size, time.ticks()).ok(),
        }
    }

    fn notice_store(&mut self, view: &mut HostView<Rv64>, address: u64, size: usize) -> Result<bool, Exit> {
        let is_call = self.virt.is_tohost(address, size);
        if is_call {
            self.virt.serve_htif(view).map_err(failed)?;
        }
        Ok(is_call)
    }

    fn call_host(&mut self, view: &mut HostView<Rv64>, time: Time) -> Result<bool, Exit> {
        let result = semihost(self.host(), (view.cpu.register(A0), view.cpu.register(A1)), view, time)?;
        Ok(result.map(|value| view.cpu.set_register(A0, value)).is_some())
    }

    fn check_exit(&mut self) -> Result<(), Exit> {
        self.virt.take_exit().map_or(Ok(()), |exit| Err(ended(exit)))
    }

    #[inline]
    fn due_interrupt(hart: &mut Hart) -> Option<Trap> {
        hart.due_interrupt()
    }

    fn enter_trap(hart: &mut Hart, trap: Trap) {
        hart.enter_trap(trap);
    }

    fn hint(hart: &Hart, trap: Trap) -> Option<&'static str> {
        hints::hint(hart, trap)
    }

    fn vector_register(hart: &Hart) -> &'static str {
        if hart.privilege() == Privilege::Machine { "mtvec" } else { "stvec" }
    }

    fn visible_state(hart: &Hart) -> Vec<u64> {
        hart.visible_state()
    }

    fn translated_accesses(hart: &Hart) -> u64 {
        hart.translated_accesses()
    }

    fn register(hart: &Hart, name: &str) -> Option<u64> {
        registers::read(hart, name)
    }

    fn set_register(hart: &mut Hart, name: &str, value: u64) -> Option<bool> {
        registers::write(hart, name, value)
    }
}
