//! What commonly lies behind an exception.

use core_isa::aarch64::{Level, Pe, Trap};
use mmu::arm::Reason;

pub(super) fn hint(pe: &Pe, trap: Trap) -> Option<&'static str> {
    let tcr = || pe.system_register(if pe.level() == Level::El2 { "tcr_el2" } else { "tcr_el1" }).unwrap_or(0);
    Some(match (trap.undefined_word(), trap.reason()) {
        _ if trap.is_float_access() => "the FPU is off: set CPACR_EL1.FPEN first, or build with -mgeneral-regs-only",
        (Some(word), _) if word & 0xffe0_e000 == 0xdac0_8000 => {
            "RegVault refuses EL0 and a failed integrity check, and needs regvault.enabled"
        }
        // An `mrs`, `msr` or `sys` for EL2.
        (Some(word), _) if word & 0xffc6_0000 == 0xd504_0000 && pe.level() == Level::El1 => {
            "that is for EL2: pass --el 2 to start there"
        }
        (Some(word), _) if word & 0xffc7_0000 == 0xd506_0000 => "that is for EL3, which this core lacks",
        (Some(_), _) => "the core is a Cortex-A55: build with -mcpu=cortex-a55",
        (_, Some(Reason::Alignment)) => {
            "with the MMU off all memory is Device memory, which must be aligned: turn it on, or build with -mstrict-align"
        }
        (_, Some(Reason::External)) => "no RAM or device takes that access; RAM is memory.size bytes from 0x40000000",
        (_, Some(_)) if tcr() >> 14 & 3 != 0 => "only the 4 KiB granule is implemented",
        _ => return None,
    })
}
