//! QEMU's Arm `virt` board: which device answers at which address, and how the interrupts are wired.

use saved::Exchange;

use crate::gic::{Gic, Signal};
use crate::pl011::Pl011;
use crate::virt::{Map, decode, low_bytes};
use crate::virtio::{self, Block};
use crate::{BusError, Console, Disk, GuestMemory, Semihosting};

pub(crate) const DISTRIBUTOR: u64 = 0x0800_0000;
pub(crate) const INTERFACE: u64 = 0x0801_0000;
pub(crate) const UART: u64 = 0x0900_0000;
pub(crate) const DISK: u64 = 0x0a00_0000;
pub(crate) const UART_INTERRUPT: usize = 33;
pub(crate) const DISK_INTERRUPT: usize = 48;
/// Those of the core's own lines: EL1's physical and virtual timers, the same two of EL2, and the PMU.
pub(crate) const PRIVATE_INTERRUPTS: [usize; 5] = [30, 27, 26, 28, 23];
const GICD_SGIR: u64 = 0xf00;

#[derive(Clone, Copy)]
enum Device {
    Uart,
    Distributor,
    Interface,
    Disk,
}

const MAP: Map<Device> = &[
    (Device::Uart, UART, 0x1000, &[1, 2, 4, 8]),
    (Device::Distributor, DISTRIBUTOR, 0x1000, &[1, 2, 4, 8]),
    (Device::Interface, INTERFACE, 0x2000, &[4]),
    (Device::Disk, DISK, virtio::SIZE, &[1, 2, 4, 8]),
];

/// All the devices of one board.
#[derive(Clone, Debug, Default)]
pub struct ArmVirt {
    /// The guest's terminal.
    pub console: Console,
    /// The state of semihosting.
    pub semihosting: Semihosting,
    gic: Gic,
    uart: Pl011,
    block: Option<Block>,
}

impl ArmVirt {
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
            self.gic.set_level(DISK_INTERRUPT, block.interrupt());
        }
    }

    /// Lists the state of the devices, but for the disk's contents. Attach that first.
    pub fn exchange(&mut self, x: &mut Exchange) {
        self.console.exchange(x);
        self.semihosting.exchange(x);
        self.uart.exchange(x);
        self.block.iter_mut().for_each(|block| block.exchange(x));
        self.gic.exchange(x);
    }

    /// Loads `size` bytes from a device, zero-extended.
    pub fn read(&mut self, address: u64, size: usize) -> Result<u64, BusError> {
        let (device, offset) = decode(MAP, address, size)?;
        let value = match device {
            Device::Uart => (self.uart.read(offset & !3, &mut self.console) >> (8 * (offset % 4))).into(),
            Device::Disk => self.block.as_ref().ok_or(BusError::Unmapped)?.read(offset),
            Device::Interface => self.gic.read_interface(offset).into(),
            Device::Distributor => {
                u64::from_le_bytes(std::array::from_fn(|at| self.gic.read_distributor(offset as usize + at)))
            }
        };
        Ok(low_bytes(value, size))
    }

    /// Stores the low `size` bytes of `value` to a device.
    pub fn write(&mut self, address: u64, size: usize, value: u64) -> Result<(), BusError> {
        let ((device, offset), value) = (decode(MAP, address, size)?, low_bytes(value, size));
        match device {
            Device::Uart if offset.is_multiple_of(4) => self.uart.write(offset, value as u32, &mut self.console),
            Device::Uart => {}
            Device::Disk => self.block.as_mut().ok_or(BusError::Unmapped)?.write(offset, value as u32),
            Device::Interface => self.gic.write_interface(offset, value as u32),
            Device::Distributor if offset == GICD_SGIR => self.gic.generate(value as u32),
            Device::Distributor => {
                (0..size).for_each(|at| self.gic.write_distributor(offset as usize + at, (value >> (8 * at)) as u8))
            }
        }
        Ok(())
    }

    /// Takes the levels of the core's own lines, and gives what the core is told. This looks for input if the guest has
    /// enabled the UART's receive interrupt.
    pub fn signal(&mut self, private: [bool; 5]) -> Option<Signal> {
        if self.uart.listens() {
            self.console.look_for_input();
        }
        self.gic.set_level(UART_INTERRUPT, self.uart.interrupt(&self.console));
        PRIVATE_INTERRUPTS.into_iter().zip(private).for_each(|(id, level)| self.gic.set_level(id, level));
        self.gic.signal()
    }

    /// What one of the core's own lines could raise.
    pub fn signal_from_core(&self, line: usize) -> Option<Signal> {
        self.gic.signal_of(PRIVATE_INTERRUPTS[line])
    }

    /// What input still to come could raise.
    pub fn signal_from_input(&self) -> Option<Signal> {
        self.gic.signal_of(UART_INTERRUPT).filter(|_| self.uart.listens() && self.console.input_may_come())
    }
}
