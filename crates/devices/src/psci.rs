//! Arm's Power State Coordination Interface, version 1.1, for a board with one core.

use crate::Exit;

const VERSION: u32 = 0;
const CPU_SUSPEND: u32 = 1;
const CPU_OFF: u32 = 2;
const CPU_ON: u32 = 3;
const AFFINITY_INFO: u32 = 4;
const MIGRATE_INFO_TYPE: u32 = 6;
const SYSTEM_OFF: u32 = 8;
const SYSTEM_RESET: u32 = 9;
const FEATURES: u32 = 10;

const NOT_SUPPORTED: i64 = -1;
const INVALID_PARAMETERS: i64 = -2;
const ALREADY_ON: i64 = -4;

/// What the core does after a call to firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    /// It puts this in x0, and goes on.
    Value(i64),
    /// It puts 0 there, and waits for an interrupt.
    Suspend,
    /// It stops for good.
    Off,
    /// The run ends.
    Exit(Exit),
}

/// The number of a function that is offered, in either of its calling conventions.
fn offered(function: u32) -> Option<u32> {
    match (function >> 8, function & 0xff) {
        (0x84_0000, number @ (VERSION..=AFFINITY_INFO | MIGRATE_INFO_TYPE | SYSTEM_OFF..=FEATURES)) => Some(number),
        (0xc4_0000, number @ (CPU_SUSPEND | CPU_ON | AFFINITY_INFO)) => Some(number),
        _ => None,
    }
}

/// Answers the call in x0, with its first argument from x1.
pub fn psci(function: u64, argument: u64) -> Power {
    let is_this_core = argument & 0xff_00ff_ffff == 0;
    Power::Value(match offered(function as u32) {
        Some(VERSION) => 0x1_0001,
        Some(CPU_SUSPEND) => return Power::Suspend,
        Some(CPU_OFF) => return Power::Off,
        Some(CPU_ON | AFFINITY_INFO) if !is_this_core => INVALID_PARAMETERS,
        Some(CPU_ON) => ALREADY_ON,
        Some(AFFINITY_INFO) => 0,
        // There is no trusted OS to migrate.
        Some(MIGRATE_INFO_TYPE) => 2,
        Some(SYSTEM_OFF) => return Power::Exit(Exit::Code(0)),
        Some(SYSTEM_RESET) => return Power::Exit(Exit::Reset),
        Some(FEATURES) if offered(argument as u32).is_some() => 0,
        _ => NOT_SUPPORTED,
    })
}
