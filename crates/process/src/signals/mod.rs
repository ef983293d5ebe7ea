//! Signals: who is sent one, when it is taken, and what it does to a blocked call.

mod calls;
mod fault;
mod frame;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::abi::pair;
use crate::errno::*;
use crate::system::{PID, UID};
use crate::time::split;
use crate::{Kernel, Outcome};
pub use fault::{Fault, signal_name};

pub(crate) const SIGKILL: u8 = 9;
pub(crate) const SIGSEGV: u8 = 11;
pub(crate) const SIGPIPE: u8 = 13;
pub(crate) const SIGALRM: u8 = 14;
pub(crate) const SIGVTALRM: u8 = 26;
pub(crate) const SIGPROF: u8 = 27;
const SIGRTMIN: u8 = 32;
/// SIGKILL and SIGSTOP.
const UNBLOCKABLE: u64 = 1 << 8 | 1 << 18;

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
const SA_ONSTACK: u64 = 0x0800_0000;
const SA_RESTART: u64 = 0x1000_0000;
const SA_NODEFER: u64 = 0x4000_0000;
const SA_RESETHAND: u64 = 0x8000_0000;
const SEGV_PKUERR: i32 = 4;
const SI_TIMER: i32 = -2;
const MOST_QUEUED: usize = 4096;

/// The members of `siginfo_t` that any signal uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Info {
    pub signal: u8,
    pub code: i32,
    pub fields: [u64; 2],
}

impl Info {
    pub fn from_kernel(signal: u8) -> Self {
        Info { signal, code: 0x80, fields: [0; 2] }
    }

    pub fn from_timer(signal: u8, id: u32, value: u64) -> Self {
        Info { signal, code: SI_TIMER, fields: [id.into(), value] }
    }

    pub fn from_user(signal: u8, code: i32) -> Self {
        Info { signal, code, fields: [pair(PID, UID), 0] }
    }

    fn words(self) -> [u64; 16] {
        let mut words = [0; 16];
        words[..4].copy_from_slice(&[self.signal.into(), (self.code as u32).into(), self.fields[0], self.fields[1]]);
        // `si_pkey` is a word further on.
        if (self.signal, self.code) == (SIGSEGV, SEGV_PKUERR) {
            words.swap(3, 4);
        }
        words
    }
}

/// As the kernel's `struct sigaction`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Action {
    handler: u64,
    flags: u64,
    restorer: u64,
    mask: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    pub actions: BTreeMap<u8, Action>,
    /// Those that any thread may take.
    pub pending: Vec<Info>,
    /// Where a handler returns to.
    pub trampoline: u64,
}

#[derive(Clone, Default)]
pub(crate) struct ThreadSignals {
    pub mask: u64,
    /// The mask to go back to after a call such as `ppoll`.
    pub saved_mask: Option<u64>,
    pub pending: Vec<Info>,
    /// The start and the size of its alternate stack.
    pub stack: (u64, u64),
}

fn bit(signal: u8) -> u64 {
    1 << (signal.wrapping_sub(1) % 64)
}

pub(crate) fn number(signal: u32) -> Result<u8> {
    ensure((1..=64).contains(&signal), EINVAL).and(Ok(signal as u8))
}

impl Signals {
    fn action(&self, signal: u8) -> Action {
        self.actions.get(&signal).copied().unwrap_or_default()
    }

    fn ignores(&self, signal: u8) -> bool {
        // SIGCHLD, SIGCONT, those that stop a process, which nobody could continue, SIGURG and SIGWINCH.
        let handler = self.action(signal).handler;
        handler == SIG_IGN || handler == SIG_DFL && matches!(signal, 17..=23 | 28)
    }
}

impl Kernel<'_> {
    /// Makes a signal pending for a thread, or for any.
    pub(crate) fn send(&mut self, info: Info, id: Option<u32>) -> Result {
        self.stirred = true;
        let process = &mut *self.process;
        let queue = match id {
            Some(id) => &mut process.threads.iter_mut().find(|thread| thread.id == id).ok_or(ESRCH)?.signals.pending,
            None => &mut process.signals.pending,
        };
        let is_repeat = |old: &Info| {
            if info.signal < SIGRTMIN { old.signal == info.signal } else { info.code == SI_TIMER && *old == info }
        };
        if !queue.iter().any(is_repeat) {
            ensure(queue.len() < MOST_QUEUED, EAGAIN)?;
            queue.push(info);
        }
        Ok(0)
    }

    /// Takes the lowest pending signal of a set.
    fn take(&mut self, set: u64) -> Option<Info> {
        let process = &mut *self.process;
        [&mut process.threads[self.thread].signals.pending, &mut process.signals.pending].into_iter().find_map(
            |queue| {
                let wanted = (0..queue.len()).filter(|&at| set & bit(queue[at].signal) != 0);
                wanted.min_by_key(|&at| queue[at].signal).map(|at| queue.remove(at))
            },
        )
    }

    /// Takes the next one that the thread in hand must act on.
    fn take_due(&mut self) -> Option<Info> {
        loop {
            let open = !self.me().signals.mask;
            let info = self.take(open)?;
            if !self.signals.ignores(info.signal) {
                return Some(info);
            }
        }
    }

    /// Ends the blocked call of the thread in hand, if a signal is due.
    pub(crate) fn interrupt_if_signalled(&mut self) {
        let Some(call) = self.me().blocked else { return self.restore_mask() };
        let Some(info) = self.take_due() else { return };
        let left = split(call.deadline.map_or(u64::MAX >> 2, |deadline| deadline - self.time.now), 1);
        let result = if call.done > 0 {
            Ok(call.done)
        } else if call.can_restart() && self.signals.action(info.signal).flags & SA_RESTART != 0 {
            self.me().registers.pc = self.me().registers.pc.wrapping_sub(4);
            Err(NO_RESULT)
        } else {
            self.put_words_if_asked(call.remainder(), &left).and(Err(EINTR))
        };
        self.complete(self.thread, result);
        self.act(info, None);
    }

    fn restore_mask(&mut self) {
        let signals = &mut self.me().signals;
        signals.mask = signals.saved_mask.take().unwrap_or(signals.mask);
    }

    pub(crate) fn deliver_signals(&mut self) {
        self.restore_mask();
        while self.end.is_none()
            && let Some(info) = self.take_due()
        {
            self.act(info, None);
        }
    }

    /// The signal for a fault cannot be blocked or ignored.
    pub(crate) fn force(&mut self, fault: Fault) {
        let info = fault.info();
        if self.me().signals.mask & bit(info.signal) != 0 || self.signals.ignores(info.signal) {
            self.signals.actions.remove(&info.signal);
        }
        self.act(info, Some(fault));
    }

    fn die(&mut self, signal: u8, why: &str) {
        self.end.get_or_insert(Outcome::Killed(signal, format!("{}{why}", signal_name(signal))));
    }

    fn act(&mut self, info: Info, fault: Option<Fault>) {
        let action = self.signals.action(info.signal);
        if action.handler == SIG_DFL {
            let stack = self.abi().top - crate::memory::STACK_SIZE;
            return self.die(info.signal, &fault.map_or(String::new(), |fault| fault.explain(stack)));
        }
        self.work.signals += 1;
        let signals = &mut self.me().signals;
        let old_mask = signals.saved_mask.take().unwrap_or(signals.mask);
        signals.mask |=
            (action.mask | if action.flags & SA_NODEFER == 0 { bit(info.signal) } else { 0 }) & !UNBLOCKABLE;
        if action.flags & SA_RESETHAND != 0 {
            self.signals.actions.remove(&info.signal);
        }
        if self.push_frame(info, action, old_mask).is_err() {
            self.die(SIGSEGV, ": the stack has no room for a signal handler");
        }
    }
}
