//! The numbers of gem5's pseudo-instructions, as far as they are offered. A block stops before one, for the host.

/// `m5_exit`.
pub const EXIT: u8 = 0x21;
/// `m5_fail`, whose second argument is an exit code.
pub const FAIL: u8 = 0x22;
/// `m5_reset_stats`.
pub const RESET_STATS: u8 = 0x40;
/// `m5_dump_stats`.
pub const DUMP_STATS: u8 = 0x41;
/// `m5_dump_reset_stats`.
pub const DUMP_RESET_STATS: u8 = 0x42;
/// `m5_checkpoint`.
pub const CHECKPOINT: u8 = 0x43;
/// `m5_switch_cpu`.
pub const SWITCH_CPU: u8 = 0x52;
/// The first that gem5 leaves to its users. The simulator's own `init` calls the host with it.
pub const INIT: u8 = 0x55;
/// `m5_work_begin`.
pub const WORK_BEGIN: u8 = 0x5a;
/// `m5_work_end`.
pub const WORK_END: u8 = 0x5b;

pub(crate) fn offered(number: u32) -> Option<u8> {
    Some(number as u8).filter(|number| {
        matches!(*number, EXIT | FAIL | RESET_STATS..=CHECKPOINT | SWITCH_CPU | INIT | WORK_BEGIN | WORK_END)
    })
}
