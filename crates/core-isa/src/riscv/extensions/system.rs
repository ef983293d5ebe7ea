//! Zicsr, Zifencei and the privileged instructions. Each but `fence.i` is alone in its block, so it sees an exact clock.

use mmu::{Fence, Privilege};
use timing::Class::{Csr, FenceInstructions, FenceTranslations, System};

use crate::pattern::field;
use crate::riscv::csr::{TSR, TVM, TW};
use crate::riscv::{Exception, Hart, Op, Rest, Rv64, Trap};
use crate::thread::next;
use crate::{Isa, Stop, Why};

#[rustfmt::skip]
instructions! {
    "csrrw"      "....... ..... ..... 001 ..... 1110011" I,  Csr => |hart, op, _| csr(hart, op, |_, new| new);
    "csrrs"      "....... ..... ..... 010 ..... 1110011" I,  Csr => |hart, op, _| csr(hart, op, |old, bits| old | bits);
    "csrrc"      "....... ..... ..... 011 ..... 1110011" I,  Csr => |hart, op, _| csr(hart, op, |old, bits| old & !bits);
    "csrrwi"     "....... ..... ..... 101 ..... 1110011" RD, Csr => |hart, op, _| csr(hart, op, |_, new| new);
    "csrrsi"     "....... ..... ..... 110 ..... 1110011" RD, Csr => |hart, op, _| csr(hart, op, |old, bits| old | bits);
    "csrrci"     "....... ..... ..... 111 ..... 1110011" RD, Csr => |hart, op, _| csr(hart, op, |old, bits| old & !bits);

    // Stores already discard the blocks that they change, so this is only a matter of timing.
    "fence.i"    "....... ..... ..... 001 ..... 0001111" NONE, FenceInstructions, ACQUIRE, RELEASE, FLUSH => |hart, _, rest| next(hart, rest);

    "ecall"      "0000000 00000 00000 000 00000 1110011" NONE, System => ecall;
    "ebreak"     "0000000 00001 00000 000 00000 1110011" NONE, System => ebreak;
    "sret"       "0001000 00010 00000 000 00000 1110011" NONE, System => sret;
    "mret"       "0011000 00010 00000 000 00000 1110011" NONE, System => mret;
    "wfi"        "0001000 00101 00000 000 00000 1110011" NONE, Csr, FLUSH => wfi;
    "sfence.vma" "0001001 ..... ..... 000 00000 1110011" S,    FenceTranslations, FLUSH => sfence_vma;

    // gem5's, in custom-3.
    "m5op"       "....... 00000 00000 000 00000 1111011" NONE, System => m5op;
}

/// The register that a CSR instruction names, and whether it writes it.
pub(crate) fn csr_access(word: u32) -> Option<(u16, bool)> {
    let kind = field(word, 13, 12);
    (field(word, 6, 0) == 0x73 && kind != 0).then(|| ((word >> 20) as u16, kind == 1 || field(word, 19, 15) != 0))
}

fn csr(hart: &mut Hart, op: &Op, combine: fn(u64, u64) -> u64) -> Stop {
    let Some((number, writes)) = csr_access(op.word) else { return hart.raise_illegal(op) };
    let operand = if field(op.word, 14, 14) == 1 { field(op.word, 19, 15).into() } else { hart.rs1(op) };
    // `csrrw` to x0 does not read, which matters for a register that may only be written.
    let reads = field(op.word, 13, 12) != 1 || field(op.word, 11, 7) != 0;
    let update = |old| combine(old, operand);
    match hart.access_csr(number, reads, writes.then_some(&update)) {
        Some(old) => {
            hart.set_rd(op, old);
            hart.stop_after(op, if writes { Why::System } else { Why::Next })
        }
        None => hart.raise_illegal(op),
    }
}

/// On Rocket, `ecall` and `ebreak` count as retired.
fn call(hart: &mut Hart, op: &Op, exception: Exception) -> Stop {
    hart.raised = Trap::new(exception, 0);
    hart.leave(op, hart.pc_of(op), Why::Call)
}

fn ecall(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    let exception = match hart.privilege() {
        Privilege::User => Exception::USER_ECALL,
        Privilege::Supervisor => Exception::SUPERVISOR_ECALL,
        Privilege::Machine => Exception::MACHINE_ECALL,
    };
    call(hart, op, exception)
}

fn ebreak(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    /// `slli x0, x0, 0x1f; ebreak; srai x0, x0, 7`
    const SEMIHOSTING: [u32; 3] = [0x01f0_1013, super::c::EBREAK, 0x4070_5013];
    let mut around = [[0; 4]; 3];
    let readable = hart.read_virtual(hart.pc_of(op).wrapping_sub(4), around.as_flattened_mut()).is_some();
    if readable && around.map(u32::from_le_bytes) == SEMIHOSTING && hart.privilege() != Privilege::User {
        return hart.stop_before(op, Why::HostCall);
    }
    call(hart, op, Exception::BREAKPOINT)
}

fn m5op(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    if Rv64::m5op(op.word).is_some() { hart.stop_before(op, Why::HostCall) } else { hart.raise_illegal(op) }
}

fn sret(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    if !hart.isa.csrs.supervisor_may(TSR) {
        return hart.raise_illegal(op);
    }
    let pc = hart.return_from(Privilege::Supervisor);
    hart.leave(op, pc, Why::System)
}

fn mret(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    if hart.privilege() != Privilege::Machine {
        return hart.raise_illegal(op);
    }
    let pc = hart.return_from(Privilege::Machine);
    hart.leave(op, pc, Why::System)
}

fn wfi(hart: &mut Hart, op: &Op, _: Rest) -> Stop {
    if !hart.isa.csrs.supervisor_may(TW) {
        return hart.raise_illegal(op);
    }
    hart.asleep = true;
    hart.stop_after(op, Why::System)
}

fn sfence_vma(hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    if !hart.isa.csrs.supervisor_may(TVM) {
        return hart.raise_illegal(op);
    }
    hart.fence_translations(match (op.rs1, op.rs2) {
        (0, 0) => Fence::All,
        (0, _) => Fence::Local,
        _ => Fence::Address(hart.rs1(op)),
    });
    next(hart, rest)
}
