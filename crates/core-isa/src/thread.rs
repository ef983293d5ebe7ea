//! Threaded code: each handler calls the next in tail position, until one stops the block.
//!
//! A block is short, so the stack stays bounded even where the compiler does not turn those calls into jumps.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use crate::op::Op;
use crate::{Cpu, Isa, Stop, Why};

/// Runs an operation and then the rest of its block.
pub(crate) type Handler<I> = fn(&mut Cpu<I>, Rest<I>) -> Stop;

/// The operations of all blocks. Behind each block's is one that stops it, so no handler need test for the end.
pub(crate) struct Ops<I: Isa>(Vec<Op<I>>);

/// A place in [`Ops`], from which a block runs on. Only [`stop`] is given the last.
pub struct Rest<'a, I: Isa>(*const Op<I>, PhantomData<&'a [Op<I>]>);

impl<I: Isa> Copy for Rest<'_, I> {}

impl<I: Isa> Clone for Rest<'_, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, I: Isa> Rest<'a, I> {
    #[inline(always)]
    pub fn op(self) -> &'a Op<I> {
        // SAFETY: `Ops::run` checks the first place. Only a handler moves on, by one, and the last operation's does not.
        // Testing for the end instead costs 10% of a functional run.
        #[allow(unsafe_code)]
        unsafe {
            &*self.0
        }
    }

    #[inline(always)]
    fn run(self, cpu: &mut Cpu<I>) -> Stop {
        (self.op().run)(cpu, self)
    }
}

#[inline(always)]
pub(crate) fn next<I: Isa>(cpu: &mut Cpu<I>, rest: Rest<I>) -> Stop {
    Rest(rest.0.wrapping_add(1), rest.1).run(cpu)
}

/// The handler of a copy of a block's last operation.
fn stop<I: Isa>(cpu: &mut Cpu<I>, rest: Rest<I>) -> Stop {
    cpu.stop_after(rest.op(), Why::Next)
}

impl<I: Isa> Ops<I> {
    pub fn new() -> Self {
        Ops(Vec::new())
    }

    /// Adds a block, which takes one place more than it has operations.
    pub fn push(&mut self, block: &[Op<I>]) {
        let end = Op { run: stop, ..block[block.len() - 1] };
        self.0.extend(block.iter().chain([&end]));
    }

    /// Runs to the end of a block.
    #[inline(always)]
    pub fn run(&self, first: usize, cpu: &mut Cpu<I>) -> Stop {
        assert!(first < self.0.len());
        Rest(self.0.as_ptr().wrapping_add(first), PhantomData).run(cpu)
    }

    /// Runs the start of one.
    pub fn run_part(&mut self, span: Range<usize>, cpu: &mut Cpu<I>) -> Stop {
        let end = Op { run: stop, ..self.0[span.end - 1] };
        let behind = std::mem::replace(&mut self.0[span.end], end);
        let stop = self.run(span.start, cpu);
        self.0[span.end] = behind;
        stop
    }
}

impl<I: Isa> Deref for Ops<I> {
    type Target = [Op<I>];

    fn deref(&self) -> &[Op<I>] {
        &self.0
    }
}

/// Becomes a copy of `handler` with a jump of its own.
///
/// Hosts predict an indirect jump well if it has few targets, so a frequent instruction's uses take turns among copies.
#[inline(always)]
pub(crate) fn run_copy<I: Isa, const COPY: u8>(
    handler: fn(&mut Cpu<I>, &Op<I>, Rest<I>) -> Stop,
    cpu: &mut Cpu<I>,
    rest: Rest<I>,
) -> Stop {
    // SAFETY: this is a comment, and no instruction. It keeps the compiler from merging the copies, which save
    // 5% of a timed run.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::asm!("/* {} */", const COPY, options(nomem, nostack, preserves_flags));
    }
    handler(cpu, rest.op(), rest)
}
