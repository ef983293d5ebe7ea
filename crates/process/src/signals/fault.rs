//! Exceptions as signals, and what the user is told when one kills the program.

use super::{Info, SEGV_PKUERR, SIGSEGV};

const SIGILL: u8 = 4;
const SIGTRAP: u8 = 5;
const SIGBUS: u8 = 7;

#[rustfmt::skip]
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM", "STKFLT",
    "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// Such as `SIGSEGV`.
pub fn signal_name(signal: u8) -> String {
    NAMES.get(usize::from(signal).wrapping_sub(1)).map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}

/// An exception that becomes a signal.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    signal: u8,
    code: i32,
    address: u64,
    what: &'static str,
    key: Option<u16>,
}

impl Fault {
    /// The instruction at this address is illegal.
    pub fn illegal(address: u64) -> Self {
        Fault { signal: SIGILL, code: 1, address, what: "an illegal instruction at", key: None }
    }

    /// It is a breakpoint.
    pub fn breakpoint(address: u64) -> Self {
        Fault { signal: SIGTRAP, code: 1, address, what: "a breakpoint at", key: None }
    }

    /// The address had to be aligned.
    pub fn misaligned(address: u64) -> Self {
        Fault { signal: SIGBUS, code: 1, address, what: "a misaligned access to", key: None }
    }

    /// Nothing is mapped there.
    pub fn unmapped(address: u64) -> Self {
        Fault { signal: SIGSEGV, code: 1, address, what: "an access to the unmapped address", key: None }
    }

    pub(crate) fn forbidden(address: u64) -> Self {
        Fault { signal: SIGSEGV, code: 2, address, what: "a forbidden access to", key: None }
    }

    pub(crate) fn key(address: u64, key: u16) -> Self {
        Fault { signal: SIGSEGV, code: SEGV_PKUERR, address, what: "refused an access to", key: Some(key) }
    }

    /// The `WRPKR` at this address may not change this key.
    pub fn sealed(address: u64, key: pkeys::Pkey) -> Self {
        Fault { signal: SIGILL, code: 1, address, what: "is sealed against the WRPKR at", key: Some(key.get()) }
    }

    pub(crate) fn bus_error(address: u64) -> Self {
        Fault { signal: SIGBUS, code: 2, address, what: "an access beyond the end of a mapped file, to", key: None }
    }

    pub(super) fn info(self) -> Info {
        Info {
            signal: self.signal,
            code: self.code,
            fields: [self.address, self.key.filter(|_| self.signal == SIGSEGV).map_or(0, u64::from)],
        }
    }

    /// `stack` is where the main thread's ends.
    pub(super) fn explain(self, stack: u64) -> String {
        let overflows = self.signal == SIGSEGV && (1..1 << 26).contains(&stack.wrapping_sub(self.address));
        let key = self.key.map_or(String::new(), |key| format!("protection key {key} "));
        format!(": {key}{} {:#x}{}", self.what, self.address, if overflows { ", below the stack's 8 MiB" } else { "" })
    }
}
