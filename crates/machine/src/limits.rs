//! Where a run should stop.

use std::time::Duration;

/// Where [`Machine::run_until`](crate::Machine::run_until) stops if the guest has not. The default is nowhere.
///
/// Counts are from the start of the guest, not of the call. Stopping and going on moves no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) instructions: u64,
    pub(crate) cycles: u64,
    pub(crate) address: Option<u64>,
    pub(crate) host_time: Option<Duration>,
    pub(crate) checkpoint: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { instructions: u64::MAX, cycles: u64::MAX, address: None, host_time: None, checkpoint: false }
    }
}

impl Limits {
    /// Stop when exactly this many instructions have retired.
    #[must_use]
    pub fn instructions(self, instructions: u64) -> Self {
        Limits { instructions, ..self }
    }

    /// Stop before the first instruction that finds the clock at this count or past it.
    #[must_use]
    pub fn cycles(self, cycles: u64) -> Self {
        Limits { cycles, ..self }
    }

    /// Stop on next arriving at the instruction with this virtual address, before it runs.
    #[must_use]
    pub fn address(self, address: u64) -> Self {
        Limits { address: Some(address), ..self }
    }

    /// Stop where the guest asks for a checkpoint: behind its `m5_checkpoint`, or before the program of
    /// [`Launch::run`](crate::Launch::run).
    #[must_use]
    pub fn checkpoint(self) -> Self {
        Limits { checkpoint: true, ..self }
    }

    /// Return, with the reason `Running`, soon after the call has taken this long. For progress displays.
    #[must_use]
    pub fn host_time(self, duration: Duration) -> Self {
        Limits { host_time: Some(duration), ..self }
    }
}
