//! Threaded code: each handler calls the next in tail position, until one stops the block.
//!
//! A block is short, so the stack stays bounded even where the compiler does not turn those calls into jumps.

use super::op::Op;
use super::{Hart, Stop, Why};

/// The operations of a block that are still to run. Stepping this takes fewer instructions than splitting a slice.
pub(crate) type Rest<'a> = std::slice::Iter<'a, Op>;

/// Runs an operation and then the rest of its block.
pub(crate) type Handler = fn(&mut Hart, &Op, Rest) -> Stop;

#[inline(always)]
pub(crate) fn next(hart: &mut Hart, op: &Op, mut rest: Rest) -> Stop {
    match rest.next() {
        Some(op) => (op.run)(hart, op, rest),
        None => {
            std::hint::cold_path();
            hart.stop_after(op, Why::Next)
        }
    }
}

/// Becomes a copy of `handler` with a jump of its own.
///
/// Hosts predict an indirect jump well if it has few targets, so a frequent instruction's uses take turns among copies.
#[inline(always)]
pub(crate) fn run_copy<const COPY: u8>(handler: Handler, hart: &mut Hart, op: &Op, rest: Rest) -> Stop {
    // SAFETY: this is a comment, and no instruction. It keeps the compiler from merging the copies, which save
    // 5% of a timed run.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::asm!("/* {} */", const COPY, options(nomem, nostack, preserves_flags));
    }
    handler(hart, op, rest)
}
