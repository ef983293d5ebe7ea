//! The core-local interruptor of one hart: its software interrupt and its timer.

use saved::Exchange;

/// How many ticks `mtime` counts in a second of guest time.
pub const TIMEBASE_HZ: u64 = 10_000_000;

const MSIP: u64 = 0;
const MTIMECMP: u64 = 0x4000;
const MTIME: u64 = 0xbff8;

/// `mtimecmp` resets to 0, as in QEMU, so the timer interrupt is pending from the start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clint {
    pub msip: bool,
    mtimecmp: u64,
    /// `mtime` less the caller's time. A write to `mtime` moves it.
    skew: u64,
}

impl Clint {
    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("clint.msip", &mut self.msip);
        x.field("clint.mtimecmp", &mut self.mtimecmp);
        x.field("clint.mtime_offset", &mut self.skew);
    }

    pub fn mtime(&self, now: u64) -> u64 {
        now.wrapping_add(self.skew)
    }

    pub fn mtip(&self, now: u64) -> bool {
        self.mtime(now) >= self.mtimecmp
    }

    pub fn deadline(&self, now: u64) -> Option<u64> {
        // All ones is how software switches the timer off.
        if self.mtimecmp == u64::MAX { None } else { now.checked_add(self.mtimecmp.saturating_sub(self.mtime(now))) }
    }

    /// Reads a register, or half of one, into the low bits.
    pub fn read(&self, offset: u64, now: u64) -> u64 {
        let register = match offset & !7 {
            MSIP => self.msip.into(),
            MTIMECMP => self.mtimecmp,
            MTIME => self.mtime(now),
            _ => 0,
        };
        register >> (offset % 8 * 8)
    }

    pub fn write(&mut self, offset: u64, size: usize, value: u64, now: u64) {
        let shift = offset % 8 * 8;
        let mask = u64::MAX >> (64 - 8 * size) << shift;
        let register = (self.read(offset & !7, now) & !mask) | (value << shift & mask);
        match offset & !7 {
            MSIP => self.msip = register & 1 == 1,
            MTIMECMP => self.mtimecmp = register,
            MTIME => self.skew = register.wrapping_sub(now),
            _ => {}
        }
    }
}
