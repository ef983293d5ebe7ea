//! SiFive's test finisher: one register, through which a guest ends the run.

use crate::Exit;

const FAIL: u64 = 0x3333;
const PASS: u64 = 0x5555;
const RESET: u64 = 0x7777;

/// The low half of the value is the command, and the high half is the exit code of `FAIL`.
pub(crate) fn write(offset: u64, value: u64) -> Option<Exit> {
    match (offset, value & 0xffff) {
        (0, PASS) => Some(Exit::Code(0)),
        (0, FAIL) => Some(Exit::with_code(value >> 16)),
        (0, RESET) => Some(Exit::Reset),
        _ => None,
    }
}
