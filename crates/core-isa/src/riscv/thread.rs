//! Threaded code: each handler calls the next in tail position, until one stops the block.
//!
//! A block is short, so the stack stays bounded even where the compiler does not turn those calls into jumps.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use super::op::Op;
use super::{Hart, Stop, Why};

/// Runs an operation and then the rest of its block.
pub(crate) type Handler = fn(&mut Hart, Rest) -> Stop;

/// The operations of all blocks. Behind each block's is one that stops it, so no handler need test for the end.
#[derive(Default)]
pub(crate) struct Ops(Vec<Op>);

/// A place in [`Ops`], from which a block runs on. Only [`stop`] is given the last.
#[derive(Clone, Copy)]
pub(crate) struct Rest<'a>(*const Op, PhantomData<&'a [Op]>);

impl<'a> Rest<'a> {
    #[inline(always)]
    pub fn op(self) -> &'a Op {
        // SAFETY: `Ops::run` checks the first place. Only a handler moves on, by one, and the last operation's does not.
        // Testing for the end instead costs 10% of a functional run.
        #[allow(unsafe_code)]
        unsafe {
            &*self.0
        }
    }

    #[inline(always)]
    fn run(self, hart: &mut Hart) -> Stop {
        (self.op().run)(hart, self)
    }
}

#[inline(always)]
pub(crate) fn next(hart: &mut Hart, rest: Rest) -> Stop {
    Rest(rest.0.wrapping_add(1), rest.1).run(hart)
}

/// The handler of a copy of a block's last operation.
fn stop(hart: &mut Hart, rest: Rest) -> Stop {
    hart.stop_after(rest.op(), Why::Next)
}

impl Ops {
    /// Adds a block, which takes one place more than it has operations.
    pub fn push(&mut self, block: &[Op]) {
        let end = Op { run: stop, ..block[block.len() - 1] };
        self.0.extend(block.iter().chain([&end]));
    }

    /// Runs to the end of a block.
    #[inline(always)]
    pub fn run(&self, first: usize, hart: &mut Hart) -> Stop {
        assert!(first < self.0.len());
        Rest(self.0.as_ptr().wrapping_add(first), PhantomData).run(hart)
    }

    /// Runs the start of one.
    pub fn run_part(&mut self, span: Range<usize>, hart: &mut Hart) -> Stop {
        let end = Op { run: stop, ..self.0[span.end - 1] };
        let behind = std::mem::replace(&mut self.0[span.end], end);
        let stop = self.run(span.start, hart);
        self.0[span.end] = behind;
        stop
    }
}

impl Deref for Ops {
    type Target = [Op];

    fn deref(&self) -> &[Op] {
        &self.0
    }
}

/// Becomes a copy of `handler` with a jump of its own.
///
/// Hosts predict an indirect jump well if it has few targets, so a frequent instruction's uses take turns among copies.
#[inline(always)]
pub(crate) fn run_copy<const COPY: u8>(handler: fn(&mut Hart, &Op, Rest) -> Stop, hart: &mut Hart, rest: Rest) -> Stop {
    // SAFETY: this is a comment, and no instruction. It keeps the compiler from merging the copies, which save
    // 5% of a timed run.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::asm!("/* {} */", const COPY, options(nomem, nostack, preserves_flags));
    }
    handler(hart, rest.op(), rest)
}
