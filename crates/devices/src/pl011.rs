//! Arm's PL011 UART. It sends at once, whatever its settings, as QEMU's does.

use saved::Exchange;

use crate::Console;

const DATA: u64 = 0x00;
const FLAGS: u64 = 0x18;
/// From here to the mask they hold what is written: `ILPR`, the baud rate, `LCR_H`, `CR`, `IFLS` and `IMSC`.
const SETTINGS: u64 = 0x20;
const MASK: u64 = 0x38;
const RAW_STATUS: u64 = 0x3c;
const STATUS: u64 = 0x40;
const CLEAR: u64 = 0x44;
const IDENTITY: u64 = 0xfe0;

const RECEIVE_EMPTY: u32 = 1 << 4;
const TRANSMIT_EMPTY: u32 = 1 << 7;
const RECEIVED: u32 = 1 << 4;
const SENT: u32 = 1 << 5;

#[derive(Clone, Debug)]
pub(crate) struct Pl011 {
    settings: [u32; 7],
    has_sent: bool,
}

impl Default for Pl011 {
    fn default() -> Self {
        Pl011 { settings: [0, 0, 0, 0, 0x300, 0x12, 0], has_sent: false }
    }
}

impl Pl011 {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("pl011.ILPR_to_IMSC", &mut self.settings);
        x.field("pl011.TXRIS", &mut self.has_sent);
    }

    fn mask(&self) -> u32 {
        self.settings[((MASK - SETTINGS) / 4) as usize]
    }

    fn raw_status(&self, console: &Console) -> u32 {
        (u32::from(console.has_input()) * RECEIVED) | (u32::from(self.has_sent) * SENT)
    }

    /// Whether input would interrupt.
    pub fn listens(&self) -> bool {
        self.mask() & RECEIVED != 0
    }

    pub fn interrupt(&self, console: &Console) -> bool {
        self.raw_status(console) & self.mask() != 0
    }

    pub fn read(&mut self, offset: u64, console: &mut Console) -> u32 {
        if matches!(offset, DATA | FLAGS | RAW_STATUS) {
            console.look_for_input();
        }
        match offset {
            DATA => console.input().pop_front().unwrap_or(0).into(),
            FLAGS => TRANSMIT_EMPTY | if console.has_input() { 0 } else { RECEIVE_EMPTY },
            SETTINGS..=MASK => self.settings[((offset - SETTINGS) / 4) as usize],
            RAW_STATUS => self.raw_status(console),
            STATUS => self.raw_status(console) & self.mask(),
            IDENTITY.. => [0x11, 0x10, 0x14, 0x00, 0x0d, 0xf0, 0x05, 0xb1][((offset - IDENTITY) / 4) as usize],
            _ => 0,
        }
    }

    pub fn write(&mut self, offset: u64, value: u32, console: &mut Console) {
        match offset {
            DATA => {
                console.transmit(value as u8);
                self.has_sent = true;
            }
            SETTINGS..=MASK => self.settings[((offset - SETTINGS) / 4) as usize] = value & 0xffff,
            CLEAR => self.has_sent &= value & SENT == 0,
            _ => {}
        }
    }
}
