//! A handler's stack frame: `siginfo_t`, and then `ucontext_t` as each instruction set lays it out.

use loader::Isa;

use super::{Action, Info, SA_ONSTACK, SIGSEGV, UNBLOCKABLE};
use crate::abi::pair;
use crate::errno::*;
use crate::{Kernel, Registers};

/// Places in the frame, in words.
const CONTEXT: usize = 16;
const MASK: usize = CONTEXT + 5;
const MACHINE: usize = CONTEXT + 22;
/// The words of `mcontext_t`, and those among them that are used.
const RV64_WORDS: usize = 98;
const AARCH64_WORDS: usize = 548;
const USED_WORDS: usize = 102;
const FPSIMD_HEADER: u64 = 528 << 32 | 0x4650_8001;
const SA_RESTORER: u64 = 0x0400_0000;

fn machine_context(isa: Isa, registers: &Registers, fault_address: u64) -> Vec<u64> {
    let Registers { pc, x, v, float_status, flags, .. } = registers;
    let (mut words, length) = if isa == Isa::Rv64 {
        ([&[*pc], &x[1..], &v.map(|value| value as u64), &[*float_status]].concat(), RV64_WORDS)
    } else {
        let vectors = v.map(|value| [value as u64, (value >> 64) as u64]);
        let between = [*pc, *flags, 0, FPSIMD_HEADER, *float_status];
        ([&[fault_address], &x[..], &between, vectors.as_flattened()].concat(), AARCH64_WORDS)
    };
    words.resize(length, 0);
    words
}

fn restore(isa: Isa, registers: &mut Registers, words: &[u64; USED_WORDS]) {
    if isa == Isa::Rv64 {
        registers.x[1..].copy_from_slice(&words[1..32]);
        registers.v = std::array::from_fn(|number| words[32 + number].into());
        (registers.pc, registers.float_status) = (words[0] & !1, words[64]);
    } else {
        registers.x.copy_from_slice(&words[1..33]);
        registers.v =
            std::array::from_fn(|number| u128::from(words[39 + 2 * number]) << 64 | u128::from(words[38 + 2 * number]));
        (registers.pc, registers.flags, registers.float_status) = (words[33], words[34], words[37]);
    }
}

impl Kernel<'_> {
    pub(super) fn is_on_alternate_stack(&self) -> bool {
        let (thread, (start, size)) = (&self.threads[self.thread], self.threads[self.thread].signals.stack);
        thread.registers.x[self.abi().stack].wrapping_sub(start).wrapping_sub(1) < size
    }

    /// As `stack_t`.
    pub(super) fn alternate_stack(&self) -> [u64; 3] {
        const SS_DISABLE: u32 = 2;
        let (start, size) = self.threads[self.thread].signals.stack;
        [start, pair(if size == 0 { SS_DISABLE } else { self.is_on_alternate_stack().into() }, 0), size]
    }

    pub(super) fn push_frame(&mut self, info: Info, action: Action, mask: u64) -> Result<()> {
        let (abi, isa, stack, mut registers) =
            (self.abi(), self.isa, self.alternate_stack(), self.me().registers.clone());
        let switches = action.flags & SA_ONSTACK != 0 && stack[1] == 0;
        let top = if switches { stack[0].wrapping_add(stack[2]) } else { registers.x[abi.stack] };
        let mut words = [&info.words()[..], &[0, 0], &stack, &[mask]].concat();
        words.resize(MACHINE, 0);
        words.extend(machine_context(isa, &registers, info.fields[0]));
        // On AArch64 a frame record follows, which keeps the chain of frame pointers whole.
        words.extend([registers.x[29], registers.x[30]]);
        let sp = top.wrapping_sub(8 * words.len() as u64) & !15;
        self.put_words(sp, &words)?;

        registers.x[abi.argument..][..3].copy_from_slice(&[info.signal.into(), sp, sp + 8 * CONTEXT as u64]);
        (registers.pc, registers.x[abi.stack], registers.x[abi.link]) = (action.handler, sp, self.signals.trampoline);
        if isa == Isa::Rv64 {
            registers.pc &= !1;
        } else {
            registers.x[29] = sp + 8 * (words.len() as u64 - 2);
            registers.x[30] = if action.flags & SA_RESTORER != 0 { action.restorer } else { registers.x[30] };
        }
        self.me().registers = registers;
        Ok(())
    }

    pub(crate) fn rt_sigreturn(&mut self) -> Result {
        let (isa, sp) = (self.isa, self.threads[self.thread].registers.x[self.abi().stack]);
        match (self.words(sp.wrapping_add(8 * MASK as u64)), self.words(sp.wrapping_add(8 * MACHINE as u64))) {
            (Ok([mask]), Ok(words)) => {
                self.me().signals.mask = mask & !UNBLOCKABLE;
                restore(isa, &mut self.me().registers, &words);
            }
            _ => self.die(SIGSEGV, ": a signal handler returned to a frame that is not mapped"),
        }
        Err(NO_RESULT)
    }
}
