//! Threads, and their turns on the one core: in order, each until it blocks, yields or has had a slice.

use crate::calls::Call;
use crate::errno::*;
use crate::keys::ThreadKeys;
use crate::signals::ThreadSignals;
use crate::system::PID;
use crate::{Kernel, Outcome, Process, Registers, Time};

const CLONE_VM: u64 = 0x100;
pub(crate) const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_SETTLS: u64 = 0x8_0000;
const CLONE_PARENT_SETTID: u64 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u64 = 0x20_0000;
const CLONE_CHILD_SETTID: u64 = 0x100_0000;

/// A tick of Linux at 250 Hz, in nanoseconds.
const SLICE: u64 = 4_000_000;
const MOST_THREADS: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Thread {
    pub id: u32,
    pub registers: Registers,
    pub blocked: Option<Call>,
    pub signals: ThreadSignals,
    /// The futex that its exit clears and wakes.
    pub exit_futex: u64,
    /// Nanoseconds on the core, before its current turn.
    pub busy: u64,
    pub name: [u8; 16],
    /// While another thread has the core.
    pub keys: ThreadKeys,
    /// It has exited, or wants the others to go first. Neither outlasts an entry to the kernel.
    pub has_exited: bool,
    pub yields: bool,
}

impl Thread {
    pub fn first() -> Self {
        Thread { id: PID, ..Thread::default() }
    }

    fn can_run(&self) -> bool {
        self.blocked.is_none() && !self.has_exited
    }
}

impl Process {
    /// When it next needs a tick, in nanoseconds, if the core stays as busy as it is now.
    pub fn deadline(&self, time: Time) -> Option<u64> {
        let runnable = self.threads.iter().filter(|thread| thread.can_run()).count();
        let turn = (runnable > 1).then_some(self.turn_began.now + SLICE);
        let waits = self.threads.iter().filter_map(|thread| thread.blocked?.deadline);
        let timers = self.timers.values().filter_map(|timer| timer.deadline(time, runnable > 0));
        waits.chain(timers).chain(self.files.deadline(time)).chain(turn).min()
    }
}

impl Kernel<'_> {
    pub(crate) fn me(&mut self) -> &mut Thread {
        &mut self.process.threads[self.thread]
    }

    /// Nanoseconds that the thread in hand has had the core.
    pub(crate) fn own_time(&self) -> u64 {
        let turn = if self.thread == self.current { self.time.busy.saturating_sub(self.turn_began.busy) } else { 0 };
        self.threads[self.thread].busy + turn
    }

    /// Does all that is due before a thread runs, and picks that thread.
    pub(crate) fn schedule(&mut self) -> Outcome {
        self.fire_timers();
        loop {
            (self.stirred, self.awaits_input) = (false, false);
            for thread in 0..self.threads.len() {
                self.thread = thread;
                if let Some(call) = self.me().blocked {
                    self.attempt(call);
                    self.interrupt_if_signalled();
                }
            }
            if !self.stirred || self.end.is_some() {
                break;
            }
        }
        let is_running = self.end.is_none() && self.take_turns();
        if is_running {
            self.thread = self.current;
            self.deliver_signals();
        }
        self.end.take().unwrap_or(if is_running { Outcome::Run } else { Outcome::Wait })
    }

    /// False if no thread can run.
    fn take_turns(&mut self) -> bool {
        let (old, count) = (self.current, self.threads.len());
        let is_over = std::mem::take(&mut self.threads[old].yields) || self.time.now >= self.turn_began.now + SLICE;
        let next =
            (0..count).map(|step| (old + step + usize::from(is_over)) % count).find(|&at| self.threads[at].can_run());
        let has_exited = self.threads[old].has_exited;
        // A thread that was alone keeps no old turn, or a new one would take the core from it at once.
        if next != Some(old) || is_over || count == 1 {
            self.thread = old;
            self.me().busy = self.own_time();
            self.turn_began = self.time;
        }
        self.current = next.unwrap_or(if has_exited { (old + 1) % count } else { old });
        self.work.switches += u64::from(self.current != old);
        if self.current != old {
            self.switch_keys(old, self.current);
        }
        if has_exited {
            self.threads.remove(old);
            self.current -= usize::from(self.current > old);
        }
        next.is_some()
    }

    pub(crate) fn clone_thread(&mut self, flags: u64, stack: u64, parents: u64, tls: u64, childs: u64) -> Result {
        ensure(flags & CLONE_VM != 0, EINVAL)?;
        ensure(self.threads.len() < MOST_THREADS, EAGAIN)?;
        let (id, abi, parent) = (self.last_thread + 1, self.abi(), self.me().clone());
        for (flag, address) in [(CLONE_PARENT_SETTID, parents), (CLONE_CHILD_SETTID, childs)] {
            if flags & flag != 0 {
                self.put(address, &id.to_le_bytes())?;
            }
        }
        let mut registers = parent.registers;
        registers.x[abi.argument] = 0;
        if stack != 0 {
            registers.x[abi.stack] = stack;
        }
        match self.isa {
            _ if flags & CLONE_SETTLS == 0 => {}
            loader::Isa::Rv64 => registers.x[4] = tls,
            _ => registers.thread_pointer = tls,
        }
        let signals = ThreadSignals { mask: parent.signals.mask, ..ThreadSignals::default() };
        let exit_futex = if flags & CLONE_CHILD_CLEARTID != 0 { childs } else { 0 };
        let keys = self.running_keys();
        self.threads.push(Thread { id, registers, signals, exit_futex, keys, name: parent.name, ..Thread::default() });
        self.last_thread = id;
        Ok(id.into())
    }

    pub(crate) fn set_tid_address(&mut self, address: u64) -> Result {
        self.me().exit_futex = address;
        Ok(self.me().id.into())
    }

    pub(crate) fn exit(&mut self, code: u32) -> Result {
        if self.threads.len() == 1 {
            return self.exit_group(code);
        }
        self.me().has_exited = true;
        let futex = self.me().exit_futex;
        if futex != 0 && self.put(futex, &[0; 4]).is_ok() {
            self.wake(futex, u32::MAX, 1);
        }
        Err(NO_RESULT)
    }

    pub(crate) fn exit_group(&mut self, code: u32) -> Result {
        self.end = Some(Outcome::Exited(code as u8));
        Err(NO_RESULT)
    }

    pub(crate) fn sched_yield(&mut self) -> Result {
        self.me().yields = true;
        Ok(0)
    }
}
