//! The calls that send signals and set what they do.

use loader::Isa;

use super::{Action, Info, UNBLOCKABLE, bit, number};
use crate::Kernel;
use crate::errno::*;
use crate::system::PID;

const SI_USER: i32 = 0;
const SI_TKILL: i32 = -6;

impl Kernel<'_> {
    pub(crate) fn rt_sigaction(&mut self, signal: u32, new: u64, old: u64) -> Result {
        let (signal, has_restorer) = (number(signal)?, self.isa == Isa::Aarch64);
        let given = match has_restorer {
            true => self.words_if_given(new)?,
            false => self.words_if_given(new)?.map(|[handler, flags, mask]| [handler, flags, 0, mask]),
        };
        ensure(given.is_none() || bit(signal) & UNBLOCKABLE == 0, EINVAL)?;
        let Action { handler, flags, restorer, mask } = self.signals.action(signal);
        self.put_words_if_asked(
            old,
            &if has_restorer { vec![handler, flags, restorer, mask] } else { vec![handler, flags, mask] },
        )?;
        if let Some([handler, flags, restorer, mask]) = given {
            self.signals.actions.insert(signal, Action { handler, flags, restorer, mask });
            if self.signals.ignores(signal) {
                let process = &mut *self.process;
                let queues = process.threads.iter_mut().map(|thread| &mut thread.signals.pending);
                queues
                    .chain([&mut process.signals.pending])
                    .for_each(|queue| queue.retain(|info| info.signal != signal));
            }
        }
        Ok(0)
    }

    pub(crate) fn rt_sigprocmask(&mut self, how: u32, new: u64, old: u64) -> Result {
        let mask = self.me().signals.mask;
        if let Some([set]) = self.words_if_given(new)? {
            self.me().signals.mask = [mask | set, mask & !set, set].get(how as usize).ok_or(EINVAL)? & !UNBLOCKABLE;
        }
        self.put_words_if_asked(old, &[mask])
    }

    /// Has another mask, if one is given, for as long as the call in hand lasts.
    pub(crate) fn mask_during_call(&mut self, address: u64) -> Result<()> {
        if !self.call.is_retry
            && let Some([set]) = self.words_if_given(address)?
        {
            let signals = &mut self.me().signals;
            signals.saved_mask = Some(std::mem::replace(&mut signals.mask, set & !UNBLOCKABLE));
        }
        Ok(())
    }

    pub(crate) fn rt_sigsuspend(&mut self, mask: u64) -> Result {
        ensure(mask != 0, EFAULT).and_then(|()| self.mask_during_call(mask)).and(Err(BLOCKS))
    }

    pub(crate) fn rt_sigpending(&mut self, address: u64) -> Result {
        let own = &self.threads[self.thread].signals;
        let set = own.pending.iter().chain(&self.signals.pending).fold(0, |set, info| set | bit(info.signal));
        self.put_words(address, &[set & own.mask])
    }

    pub(crate) fn rt_sigtimedwait(&mut self, set: u64, address: u64, timeout: u64) -> Result {
        let [set] = self.words(set)?;
        self.set_timeout(timeout, None)?;
        match self.take(set & !UNBLOCKABLE) {
            Some(info) => self.put_words_if_asked(address, &info.words()).and(Ok(info.signal.into())),
            None => self.block_or(Err(EAGAIN)),
        }
    }

    pub(crate) fn sigaltstack(&mut self, new: u64, old: u64) -> Result {
        let (given, was) = (self.words_if_given(new)?, self.alternate_stack());
        if let Some([start, flags, size]) = given {
            let (disables, least) = (flags & 2 != 0, if self.isa == Isa::Rv64 { 2048 } else { 5120 });
            ensure(!self.is_on_alternate_stack(), EPERM)?;
            ensure(disables || size >= least, ENOMEM)?;
            self.me().signals.stack = if disables { (0, 0) } else { (start, size) };
        }
        self.put_words_if_asked(old, &was)
    }

    pub(crate) fn kill(&mut self, pid: u32, signal: u32) -> Result {
        ensure([PID, 0, PID.wrapping_neg()].contains(&pid), ESRCH)?;
        if signal == 0 { Ok(0) } else { self.send(Info::from_user(number(signal)?, SI_USER), None) }
    }

    fn given_info(&mut self, signal: u32, address: u64) -> Result<Info> {
        let [_, code, sender, value] = self.words(address)?;
        Ok(Info { signal: number(signal)?, code: code as i32, fields: [sender, value] })
    }

    pub(crate) fn rt_sigqueueinfo(&mut self, pid: u32, signal: u32, address: u64) -> Result {
        ensure(pid == PID, ESRCH)?;
        self.given_info(signal, address).and_then(|info| self.send(info, None))
    }

    pub(crate) fn tgkill(&mut self, pid: u32, id: u32, signal: u32, address: Option<u64>) -> Result {
        ensure(pid == PID && self.threads.iter().any(|thread| thread.id == id), ESRCH)?;
        let info = match address {
            _ if signal == 0 => return Ok(0),
            Some(address) => self.given_info(signal, address)?,
            None => Info::from_user(number(signal)?, SI_TKILL),
        };
        self.send(info, Some(id))
    }
}
