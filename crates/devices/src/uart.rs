//! A 16550 UART of infinite speed: a byte is sent as it is written, and input waits in the console until it is read.
//!
//! So the transmitter is always empty, input is never overrun or lost to a FIFO reset, and one byte is enough for a
//! receive interrupt, whatever the trigger level.

use std::collections::VecDeque;

use saved::Exchange;

use crate::Console;

/// RBR when read, THR when written, and the divisor's low byte under `LCR_DLAB`.
const DATA: u64 = 0;
/// The divisor's high byte under `LCR_DLAB`.
const IER: u64 = 1;
/// FCR when written.
const IIR: u64 = 2;
const LCR: u64 = 3;
const MCR: u64 = 4;
const LSR: u64 = 5;
const MSR: u64 = 6;
const SCR: u64 = 7;

const IER_RECEIVED: u8 = 0x01;
const IER_THR_EMPTY: u8 = 0x02;
const IER_LINE_STATUS: u8 = 0x04;
const IIR_NONE: u8 = 0x01;
const IIR_THR_EMPTY: u8 = 0x02;
const IIR_RECEIVED: u8 = 0x04;
const IIR_LINE_STATUS: u8 = 0x06;
const IIR_FIFOS_ON: u8 = 0xc0;
const FCR_ENABLE: u8 = 0x01;
const FCR_CLEAR_RECEIVER: u8 = 0x02;
const FCR_CLEAR_TRANSMITTER: u8 = 0x04;
const LCR_DLAB: u8 = 0x80;
const MCR_OUT2: u8 = 0x08;
const MCR_LOOPBACK: u8 = 0x10;
const LSR_DATA_READY: u8 = 0x01;
const LSR_OVERRUN: u8 = 0x02;
const LSR_TRANSMITTER_EMPTY: u8 = 0x60;
/// Carrier detect, data set ready and clear to send.
const MSR_CONNECTED: u8 = 0xb0;

const FIFO_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Uart {
    divisor: [u8; 2],
    ier: u8,
    lcr: u8,
    mcr: u8,
    scratch: u8,
    fifos_on: bool,
    /// The THR-empty interrupt is an event: reading IIR acknowledges it, although THR stays empty.
    thr_emptied: bool,
    /// Bytes sent in loopback mode and not yet read.
    looped: VecDeque<u8>,
    overrun: bool,
    /// LSR or RBR has been read since the last byte was sent.
    polled: bool,
}

impl Default for Uart {
    /// QEMU's reset values.
    fn default() -> Self {
        Self {
            divisor: [12, 0],
            ier: 0,
            lcr: 0,
            mcr: MCR_OUT2,
            scratch: 0,
            fifos_on: false,
            thr_emptied: false,
            looped: VecDeque::new(),
            overrun: false,
            polled: false,
        }
    }
}

impl Uart {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("uart.divisor", &mut self.divisor);
        x.field("uart.IER", &mut self.ier);
        x.field("uart.LCR", &mut self.lcr);
        x.field("uart.MCR", &mut self.mcr);
        x.field("uart.SCR", &mut self.scratch);
        x.field("uart.fifos_on", &mut self.fifos_on);
        x.field("uart.thr_emptied", &mut self.thr_emptied);
        x.field("uart.loopback", &mut self.looped);
        x.field("uart.overrun", &mut self.overrun);
        x.field("uart.polled", &mut self.polled);
    }

    /// Whether input from the console would raise the interrupt.
    pub fn listens(&self) -> bool {
        self.ier & IER_RECEIVED != 0 && !self.loops_back()
    }

    pub fn interrupt(&self, console: &Console) -> bool {
        self.cause(console) != IIR_NONE
    }

    pub fn read(&mut self, offset: u64, console: &mut Console) -> u8 {
        match offset {
            DATA | IER if self.lcr & LCR_DLAB != 0 => self.divisor[offset as usize],
            DATA => {
                self.poll(console);
                let connected = !self.loops_back();
                self.looped.pop_front().or_else(|| console.input().pop_front_if(|_| connected)).unwrap_or(0)
            }
            IER => self.ier,
            IIR => {
                let cause = self.cause(console);
                self.thr_emptied &= cause != IIR_THR_EMPTY;
                cause | flag(self.fifos_on, IIR_FIFOS_ON)
            }
            LCR => self.lcr,
            MCR => self.mcr,
            LSR => {
                self.poll(console);
                let overrun = flag(std::mem::take(&mut self.overrun), LSR_OVERRUN);
                LSR_TRANSMITTER_EMPTY | overrun | flag(self.data_ready(console), LSR_DATA_READY)
            }
            // Loopback wires OUT2 and OUT1 to DCD and RI, RTS to CTS, and DTR to DSR.
            MSR if self.loops_back() => (self.mcr & 0x0c) << 4 | (self.mcr & 0x02) << 3 | (self.mcr & 0x01) << 5,
            MSR => MSR_CONNECTED,
            _ => self.scratch,
        }
    }

    pub fn write(&mut self, offset: u64, value: u8, console: &mut Console) {
        match offset {
            DATA | IER if self.lcr & LCR_DLAB != 0 => self.divisor[offset as usize] = value,
            DATA => self.send(value, console),
            IER => {
                self.thr_emptied |= value & !self.ier & IER_THR_EMPTY != 0;
                self.ier = value & 0x0f;
            }
            IIR => {
                let switched = self.fifos_on != (value & FCR_ENABLE != 0);
                if switched || value & FCR_CLEAR_RECEIVER != 0 {
                    self.looped.clear();
                }
                self.thr_emptied |= switched || value & FCR_CLEAR_TRANSMITTER != 0;
                self.fifos_on ^= switched;
            }
            LCR => self.lcr = value,
            MCR => self.mcr = value & 0x1f,
            SCR => self.scratch = value,
            _ => {}
        }
    }

    fn send(&mut self, byte: u8, console: &mut Console) {
        (self.thr_emptied, self.polled) = (true, false);
        if !self.loops_back() {
            console.transmit(byte);
        } else if self.looped.len() < if self.fifos_on { FIFO_DEPTH } else { 1 } {
            self.looped.push_back(byte);
        } else {
            // A full FIFO loses the new byte; a single register loses the old one.
            self.overrun = true;
            if !self.fifos_on {
                self.looped[0] = byte;
            }
        }
    }

    /// A driver reads LSR once before each byte that it sends, so only a second read shows that it wants input.
    /// A guest that only prints thus leaves the host's standard input alone.
    fn poll(&mut self, console: &mut Console) {
        if std::mem::replace(&mut self.polled, true) && !self.loops_back() {
            console.look_for_input();
        }
    }

    fn loops_back(&self) -> bool {
        self.mcr & MCR_LOOPBACK != 0
    }

    fn data_ready(&self, console: &Console) -> bool {
        !self.looped.is_empty() || (!self.loops_back() && console.has_input())
    }

    /// The enabled interrupt of the highest priority.
    fn cause(&self, console: &Console) -> u8 {
        if self.ier & IER_LINE_STATUS != 0 && self.overrun {
            IIR_LINE_STATUS
        } else if self.ier & IER_RECEIVED != 0 && self.data_ready(console) {
            IIR_RECEIVED
        } else if self.ier & IER_THR_EMPTY != 0 && self.thr_emptied {
            IIR_THR_EMPTY
        } else {
            IIR_NONE
        }
    }
}

fn flag(set: bool, bits: u8) -> u8 {
    if set { bits } else { 0 }
}
