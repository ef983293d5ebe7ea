//! What commonly lies behind a trap, where Rocket is stricter than QEMU.

use core_isa::riscv::{Exception, Hart, Trap};
use mmu::Privilege;

pub(super) fn hint(hart: &Hart, trap: Trap) -> Option<&'static str> {
    let (opcode, csr) = (trap.value & 0x7f, trap.value >> 20);
    let float = matches!(opcode, 0x07 | 0x27 | 0x43 | 0x47 | 0x4b | 0x4f | 0x53);
    Some(match trap.kind {
        Exception::ILLEGAL_INSTRUCTION if float && !hart.float_is_enabled() => "the FPU is off: set mstatus.FS first",
        Exception::ILLEGAL_INSTRUCTION if (opcode, csr) == (0x73, 0xc01) => {
            "Rocket has no `time` register: read mtime at 0x200bff8"
        }
        Exception::ILLEGAL_INSTRUCTION if opcode == 0x6b => {
            "RegVault refuses user mode, a reversed byte range and a failed integrity check, and needs regvault.enabled"
        }
        Exception::ILLEGAL_INSTRUCTION => "the core is RV64GC: build with -march=rv64gc",
        Exception::MISALIGNED_LOAD | Exception::MISALIGNED_STORE => {
            "Rocket always traps on these: build with -mstrict-align"
        }
        Exception::FETCH_ACCESS if hart.privilege() != Privilege::Machine && !hart.pmp_is_configured() => {
            "S and U mode can reach nothing until a PMP region is set"
        }
        Exception::FETCH_ACCESS | Exception::LOAD_ACCESS | Exception::STORE_ACCESS => {
            "no RAM or device takes that access, or PMP forbids it; RAM is memory.size bytes from 0x80000000"
        }
        Exception::FETCH_PAGE_FAULT | Exception::LOAD_PAGE_FAULT | Exception::STORE_PAGE_FAULT => {
            "Rocket never sets a page's A and D bits, and keeps even an invalid entry until sfence.vma"
        }
        _ => return None,
    })
}
