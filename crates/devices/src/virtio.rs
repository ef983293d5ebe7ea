//! A virtio block device on the MMIO transport (version 2), with one split ring. It serves a request at once.

use saved::Exchange;

use crate::disk::SECTOR;
use crate::host::read_words;
use crate::{BadAddress, Disk, GuestMemory};

pub(crate) const SIZE: u64 = 0x200;
const QUEUE_SIZE: u32 = 256;
/// `VIRTIO_F_VERSION_1`, `VIRTIO_BLK_F_FLUSH` and `VIRTIO_BLK_F_SEG_MAX`.
const FEATURES: u64 = 1 << 32 | 1 << 9 | 1 << 2;
/// The most that one request may move.
const MOST_BYTES: u64 = 64 << 20;

const DEVICE_FEATURES: u64 = 0x10;
const DEVICE_FEATURES_SEL: u64 = 0x14;
const QUEUE_SEL: u64 = 0x30;
const QUEUE_NUM_MAX: u64 = 0x34;
const QUEUE_NUM: u64 = 0x38;
const QUEUE_READY: u64 = 0x44;
const QUEUE_NOTIFY: u64 = 0x50;
const INTERRUPT_STATUS: u64 = 0x60;
const INTERRUPT_ACK: u64 = 0x64;
const STATUS: u64 = 0x70;
/// The low and the high half of the descriptor table, the driver's ring and the device's.
const QUEUE_ADDRESSES: u64 = 0x80;
const CONFIG: u64 = 0x100;

const NEEDS_RESET: u32 = 0x40;
const USED_BUFFER: u32 = 1;
const CONFIGURATION_CHANGE: u32 = 2;
const DESC_F_NEXT: u64 = 1 << 32;
const DESC_F_WRITE: u64 = 2 << 32;
const AVAIL_F_NO_INTERRUPT: u16 = 1;
const T_IN: u32 = 0;
const T_OUT: u32 = 1;
const T_FLUSH: u32 = 4;
const T_GET_ID: u32 = 8;
const S_IOERR: u8 = 1;
const S_UNSUPP: u8 = 2;

#[derive(Clone, Copy, Debug, Default)]
struct Registers {
    features_sel: u32,
    queue_sel: u32,
    queue_num: u32,
    queue_ready: u32,
    addresses: [u64; 3],
    interrupt_status: u32,
    status: u32,
    /// How many requests it has served.
    served: u16,
    is_notified: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub disk: Disk,
    registers: Registers,
}

/// The ring makes no sense. The device stops until it is reset.
struct Broken;

impl From<BadAddress> for Broken {
    fn from(_: BadAddress) -> Self {
        Broken
    }
}

fn halfword(memory: &mut dyn GuestMemory, base: u64, offset: u64) -> Result<u16, BadAddress> {
    let mut bytes = [0; 2];
    memory.read(base.wrapping_add(offset), &mut bytes).map(|()| u16::from_le_bytes(bytes))
}

impl Block {
    pub fn new(disk: Disk) -> Self {
        Block { disk, registers: Registers::default() }
    }

    pub fn interrupt(&self) -> bool {
        self.registers.interrupt_status != 0
    }

    pub fn read(&self, offset: u64) -> u64 {
        let it = &self.registers;
        if offset >= CONFIG {
            let config = u128::from(self.disk.sectors()) | u128::from(QUEUE_SIZE - 2) << 96;
            return config.checked_shr(8 * (offset - CONFIG) as u32).unwrap_or(0) as u64;
        }
        u64::from(match offset {
            0 => u32::from_le_bytes(*b"virt"),
            // The transport's version, and the kind of device.
            4 | 8 => 2,
            // Some small kernels know a disk by QEMU's vendor number.
            12 => u32::from_le_bytes(*b"QEMU"),
            DEVICE_FEATURES => FEATURES.checked_shr(it.features_sel.saturating_mul(32)).unwrap_or(0) as u32,
            QUEUE_NUM_MAX if it.queue_sel == 0 => QUEUE_SIZE,
            QUEUE_READY if it.queue_sel == 0 => it.queue_ready,
            INTERRUPT_STATUS => it.interrupt_status,
            STATUS => it.status,
            _ => 0,
        })
    }

    pub fn write(&mut self, offset: u64, value: u32) {
        let it = &mut self.registers;
        match offset {
            DEVICE_FEATURES_SEL => it.features_sel = value,
            QUEUE_SEL => it.queue_sel = value,
            QUEUE_NOTIFY => it.is_notified |= value == 0,
            INTERRUPT_ACK => it.interrupt_status &= !value,
            STATUS if value == 0 => *it = Registers::default(),
            STATUS => it.status = value | it.status & NEEDS_RESET,
            _ if it.queue_sel != 0 => {}
            QUEUE_NUM => it.queue_num = value,
            QUEUE_READY => it.queue_ready = value & 1,
            QUEUE_ADDRESSES..0xb0 if matches!(offset % 16, 0 | 4) => {
                let (address, shift) = (&mut it.addresses[(offset - QUEUE_ADDRESSES) as usize / 16], 8 * (offset % 16));
                *address = *address & !(0xffff_ffff << shift) | u64::from(value) << shift;
            }
            _ => {}
        }
    }

    /// Serves the ring, if the driver has asked for that. `memory` takes physical addresses.
    pub fn serve(&mut self, memory: &mut dyn GuestMemory) {
        let it = &mut self.registers;
        if std::mem::take(&mut it.is_notified)
            && it.queue_ready == 1
            && it.status & NEEDS_RESET == 0
            && self.serve_ring(memory).is_err()
        {
            self.registers.status |= NEEDS_RESET;
            self.registers.interrupt_status |= CONFIGURATION_CHANGE;
        }
    }

    fn serve_ring(&mut self, memory: &mut dyn GuestMemory) -> Result<(), Broken> {
        let Registers { addresses: [_, offered, used], queue_num: size, served, .. } = self.registers;
        let waiting = halfword(memory, offered, 2)?.wrapping_sub(served);
        if !(1..=QUEUE_SIZE).contains(&size) || u32::from(waiting) > size {
            return Err(Broken);
        }
        for count in (0..waiting).map(|done| served.wrapping_add(done)) {
            let slot = u64::from(count) % u64::from(size);
            let head = halfword(memory, offered, 4 + 2 * slot)?;
            let written = self.serve_chain(head, memory)?;
            memory.write(used.wrapping_add(4 + 8 * slot), &(written << 32 | u64::from(head)).to_le_bytes())?;
            self.registers.served = count.wrapping_add(1);
            memory.write(used.wrapping_add(2), &self.registers.served.to_le_bytes())?;
            if halfword(memory, offered, 0)? & AVAIL_F_NO_INTERRUPT == 0 {
                self.registers.interrupt_status |= USED_BUFFER;
            }
        }
        Ok(())
    }

    /// Gives how many bytes it has written to memory.
    fn serve_chain(&mut self, head: u16, memory: &mut dyn GuestMemory) -> Result<u64, Broken> {
        let Registers { addresses: [table, ..], queue_num: size, .. } = self.registers;
        let (mut request, mut replies, mut next, mut total) = (Vec::new(), Vec::new(), Some(head), 0);
        for count in 0.. {
            let Some(index) = next else { break };
            let [address, rest] = read_words(memory, table.wrapping_add(16 * u64::from(index)))?;
            let length = rest as u32 as usize;
            total += length as u64;
            if count == size || u32::from(index) >= size || total > MOST_BYTES {
                return Err(Broken);
            } else if rest & DESC_F_WRITE != 0 {
                replies.push((address, length));
            } else {
                let start = request.len();
                request.resize(start + length, 0);
                memory.read(address, &mut request[start..])?;
            }
            next = (rest & DESC_F_NEXT != 0).then_some((rest >> 48) as u16);
        }
        let mut reply = vec![0; replies.iter().map(|(_, length)| length).sum()];
        let ((header, data), (status, room)) =
            (request.split_first_chunk::<16>().ok_or(Broken)?, reply.split_last_mut().ok_or(Broken)?);
        let header = u128::from_le_bytes(*header);
        *status = self.transfer(header as u32, (header >> 64) as u64, data, room).err().unwrap_or(0);
        let mut rest = &reply[..];
        for (address, length) in replies {
            memory.write(address, rest.split_off(..length).ok_or(Broken)?)?;
        }
        Ok(reply.len() as u64)
    }

    fn transfer(&mut self, kind: u32, sector: u64, data: &[u8], room: &mut [u8]) -> Result<(), u8> {
        let left = self.disk.sectors().checked_sub(sector);
        let fits =
            |bytes: &[u8]| (bytes.len() as u64).is_multiple_of(SECTOR) && left >= Some(bytes.len() as u64 / SECTOR);
        match kind {
            T_IN if fits(room) => self.disk.read(sector, room).or(Err(S_IOERR)),
            T_OUT if fits(data) => self.disk.write(sector, data).or(Err(S_IOERR)),
            T_IN | T_OUT => Err(S_IOERR),
            T_FLUSH => self.disk.flush().or(Err(S_IOERR)),
            // It has no name.
            T_GET_ID => Ok(()),
            _ => Err(S_UNSUPP),
        }
    }

    pub fn exchange(&mut self, x: &mut Exchange) {
        let it = &mut self.registers;
        x.field("virtio.DeviceFeaturesSel", &mut it.features_sel);
        x.field("virtio.QueueSel", &mut it.queue_sel);
        x.field("virtio.QueueNum", &mut it.queue_num);
        x.field("virtio.QueueReady", &mut it.queue_ready);
        x.field("virtio.QueueAddresses", &mut it.addresses);
        x.field("virtio.InterruptStatus", &mut it.interrupt_status);
        x.field("virtio.Status", &mut it.status);
        x.field("virtio.used_index", &mut it.served);
        x.field("virtio.notified", &mut it.is_notified);
    }
}
