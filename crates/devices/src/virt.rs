//! QEMU's RISC-V `virt` board: which device answers at which address, and how the interrupts are wired.

use saved::Exchange;
use thiserror::Error;

use crate::clint::Clint;
use crate::htif::Htif;
use crate::plic::{MACHINE, Plic, SUPERVISOR};
use crate::uart::Uart;
use crate::virtio::{self, Block};
use crate::{Console, Disk, Exit, GuestMemory, HostCallError, Semihosting, finisher};

pub(crate) const FINISHER: u64 = 0x0010_0000;
pub(crate) const CLINT: u64 = 0x0200_0000;
pub(crate) const PLIC: u64 = 0x0c00_0000;
pub(crate) const UART: u64 = 0x1000_0000;
pub(crate) const DISK: u64 = 0x1000_1000;
pub(crate) const UART_SOURCE: usize = 10;
pub(crate) const DISK_SOURCE: usize = 1;
const MTIMECMP: u64 = 0x4000;

#[derive(Clone, Copy)]
enum Device {
    Finisher,
    Clint,
    Plic,
    Uart,
    Disk,
}

/// Each device's base, its length, and the access sizes that it takes.
pub(crate) type Map<D> = &'static [(D, u64, u64, &'static [usize])];

const MAP: Map<Device> = &[
    (Device::Uart, UART, 8, &[1, 2, 4, 8]),
    (Device::Clint, CLINT, 0xc000, &[4, 8]),
    (Device::Plic, PLIC, 0x60_0000, &[4]),
    (Device::Finisher, FINISHER, 0x1000, &[2, 4]),
    (Device::Disk, DISK, virtio::SIZE, &[1, 2, 4, 8]),
];

/// An access that no device takes. The processor raises an access fault.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusError {
    /// No device is at the address.
    #[error("no device is at this address")]
    Unmapped,
    /// The access is misaligned, or of a size that the device does not take.
    #[error("the device takes no access of this size or alignment")]
    BadSize,
}

/// The levels of the hart's interrupt lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interrupts {
    /// Machine software interrupt.
    pub msip: bool,
    /// Machine timer interrupt.
    pub mtip: bool,
    /// Machine external interrupt.
    pub meip: bool,
    /// Supervisor external interrupt.
    pub seip: bool,
}

/// All the devices of one board. Times (`now`) are ticks of [`TIMEBASE_HZ`](crate::TIMEBASE_HZ) since reset.
///
/// The interrupt lines change only with an access, with new input, or at the [timer's deadline](Self::timer_deadline).
#[derive(Clone, Debug, Default)]
pub struct Virt {
    /// The guest's terminal.
    pub console: Console,
    /// The state of semihosting, for setting its command line and heap.
    pub semihosting: Semihosting,
    clint: Clint,
    plic: Plic,
    uart: Uart,
    block: Option<Block>,
    htif: Option<Htif>,
    exit: Option<Exit>,
}

impl Virt {
    /// A board just out of reset, without HTIF.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a device is at this physical address.
    pub fn is_device(address: u64) -> bool {
        decode(MAP, address, 1).err() != Some(BusError::Unmapped)
    }

    /// Plugs in a disk.
    pub fn attach_disk(&mut self, disk: Disk) {
        self.block = Some(Block::new(disk));
    }

    /// That disk.
    pub fn disk(&mut self) -> Option<&mut Disk> {
        self.block.as_mut().map(|block| &mut block.disk)
    }

    /// Serves the disk's requests, after an access to a device. `memory` takes physical addresses.
    pub fn serve_disk(&mut self, memory: &mut dyn GuestMemory) {
        if let Some(block) = &mut self.block {
            block.serve(memory);
            self.plic.set_level(DISK_SOURCE, block.interrupt());
        }
    }

    /// Lists the state of the devices, but for the disk's contents. Attach that first.
    pub fn exchange(&mut self, x: &mut Exchange) {
        self.console.exchange(x);
        self.semihosting.exchange(x);
        self.uart.exchange(x);
        self.block.iter_mut().for_each(|block| block.exchange(x));
        self.clint.exchange(x);
        self.plic.exchange(x);
        if x.swap("has_htif", || self.htif.is_some()) == Some(true) {
            self.attach_htif(0, None);
        }
        self.htif.iter_mut().for_each(|htif| htif.exchange(x));
    }

    /// Loads `size` bytes from a device, zero-extended.
    pub fn read(&mut self, address: u64, size: usize, now: u64) -> Result<u64, BusError> {
        let (device, offset) = decode(MAP, address, size)?;
        let value = match device {
            Device::Finisher => 0,
            Device::Disk => self.block.as_ref().ok_or(BusError::Unmapped)?.read(offset),
            Device::Clint => self.clint.read(offset, now),
            Device::Uart => self.uart.read(offset, &mut self.console).into(),
            Device::Plic => {
                self.sample_uart();
                self.plic.read(offset).into()
            }
        };
        Ok(low_bytes(value, size))
    }

    /// Stores the low `size` bytes of `value` to a device. Check [`take_exit`](Self::take_exit) afterwards.
    pub fn write(&mut self, address: u64, size: usize, value: u64, now: u64) -> Result<(), BusError> {
        let (device, offset) = decode(MAP, address, size)?;
        let value = low_bytes(value, size);
        match device {
            Device::Finisher => self.exit = self.exit.or(finisher::write(offset, value)),
            Device::Clint => self.clint.write(offset, size, value, now),
            Device::Uart => self.uart.write(offset, value as u8, &mut self.console),
            Device::Plic => self.plic.write(offset, value as u32),
            Device::Disk => self.block.as_mut().ok_or(BusError::Unmapped)?.write(offset, value as u32),
        }
        Ok(())
    }

    /// The interrupt lines. This looks for input if the guest has enabled the UART's receive interrupt.
    pub fn interrupts(&mut self, now: u64) -> Interrupts {
        self.sample_uart();
        Interrupts {
            msip: self.clint.msip,
            mtip: self.clint.mtip(now),
            meip: self.plic.best(MACHINE).is_some(),
            seip: self.plic.best(SUPERVISOR).is_some(),
        }
    }

    /// The lines that input still to come could raise. A hart that waits for one of them is not stuck.
    pub fn interrupts_from_input(&self) -> Interrupts {
        let possible =
            |context| self.console.input_may_come() && self.uart.listens() && self.plic.passes(UART_SOURCE, context);
        Interrupts { meip: possible(MACHINE), seip: possible(SUPERVISOR), ..Interrupts::default() }
    }

    /// The value of `mtime`, which differs from `now` once the guest has written it.
    pub fn mtime(&self, now: u64) -> u64 {
        self.clint.mtime(now)
    }

    /// The first tick, from `now` on, at which `mtip` is high. `None` if it never will be, or `mtimecmp` is all ones.
    pub fn timer_deadline(&self, now: u64) -> Option<u64> {
        self.clint.deadline(now)
    }

    /// Writes `mtimecmp`, as firmware does.
    pub fn set_timer(&mut self, time: u64, now: u64) {
        self.clint.write(MTIMECMP, 8, time, now);
    }

    pub(crate) fn request_exit(&mut self, exit: Exit) {
        self.exit.get_or_insert(exit);
    }

    /// The guest's request to stop, made through the test finisher, HTIF or SBI. It is given once.
    pub fn take_exit(&mut self) -> Option<Exit> {
        self.exit.take()
    }

    /// Turns on HTIF, given the physical addresses of the program's `tohost` and `fromhost` symbols.
    pub fn attach_htif(&mut self, tohost: u64, fromhost: Option<u64>) {
        self.htif = Some(Htif::new(tohost, fromhost));
    }

    /// Where `tohost` is, if HTIF is on.
    pub fn tohost(&self) -> Option<u64> {
        self.htif.as_ref().map(|htif| htif.tohost)
    }

    /// Whether a store of `size` bytes at this physical address touches `tohost`.
    pub fn is_tohost(&self, address: u64, size: usize) -> bool {
        self.htif.as_ref().is_some_and(|htif| {
            address.wrapping_sub(htif.tohost) < 8 || htif.tohost.wrapping_sub(address) < size as u64
        })
    }

    /// Serves HTIF after a store to `tohost` has reached `memory`, which takes physical addresses.
    /// Check [`take_exit`](Self::take_exit) afterwards.
    pub fn serve_htif(&mut self, memory: &mut dyn GuestMemory) -> Result<(), HostCallError> {
        if let Some(htif) = &mut self.htif {
            self.exit = self.exit.or(htif.serve(memory, &mut self.console)?);
        }
        Ok(())
    }

    /// Whether the guest has asked HTIF for a character and has had none yet.
    pub fn htif_wants_input(&self) -> bool {
        self.htif.as_ref().is_some_and(|htif| htif.wants_input)
    }

    /// Hands HTIF a character that it was asked for before there was one. Call this now and then; it is cheap.
    pub fn poll_htif(&mut self, memory: &mut dyn GuestMemory) -> Result<(), HostCallError> {
        self.htif.as_mut().map_or(Ok(()), |htif| htif.deliver_input(memory, &mut self.console))
    }

    fn sample_uart(&mut self) {
        if self.uart.listens() {
            self.console.look_for_input();
        }
        self.plic.set_level(UART_SOURCE, self.uart.interrupt(&self.console));
    }
}

/// The device at an address, and the offset within it.
pub(crate) fn decode<D: Copy>(map: Map<D>, address: u64, size: usize) -> Result<(D, u64), BusError> {
    let found = map.iter().find(|&&(_, base, length, _)| address.wrapping_sub(base) < length);
    let &(device, base, _, sizes) = found.ok_or(BusError::Unmapped)?;
    if sizes.contains(&size) && address.is_multiple_of(size as u64) {
        Ok((device, address - base))
    } else {
        Err(BusError::BadSize)
    }
}

pub(crate) fn low_bytes(value: u64, size: usize) -> u64 {
    value & u64::MAX >> (64 - 8 * size)
}
