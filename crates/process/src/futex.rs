//! Futexes. Waiters wake in the order in which they came.

use crate::Kernel;
use crate::errno::*;

const WAIT: u32 = 0;
const WAKE: u32 = 1;
const REQUEUE: u32 = 3;
const CMP_REQUEUE: u32 = 4;
const WAKE_OP: u32 = 5;
const WAIT_BITSET: u32 = 9;
const WAKE_BITSET: u32 = 10;
const PRIVATE: u32 = 128;
const REALTIME: u32 = 256;

impl Kernel<'_> {
    /// `limit` is a time-out or a count, and `last` a bit set, a value or an operation.
    pub(crate) fn futex(
        &mut self,
        address: u64,
        operation: u32,
        value: u32,
        limit: u64,
        other: u64,
        last: u32,
    ) -> Result {
        ensure(address.is_multiple_of(4), EINVAL)?;
        match operation & !(PRIVATE | REALTIME) {
            WAIT | WAIT_BITSET if self.call.is_retry => self.block_or(Err(ETIMEDOUT)),
            WAIT => self.set_timeout(limit, None).and_then(|()| self.wait(address, value, u32::MAX)),
            WAIT_BITSET => {
                self.set_timeout(limit, Some(u32::from(operation & REALTIME == 0)))?;
                self.wait(address, value, last)
            }
            WAKE => Ok(self.wake(address, u32::MAX, value.max(1))),
            WAKE_BITSET => Ok(self.wake(address, last, value.max(1))),
            kind @ (REQUEUE | CMP_REQUEUE) => {
                ensure(kind == REQUEUE || self.int(address)? == last, EAGAIN)?;
                let (woken, moved) =
                    (self.wake(address, u32::MAX, value), self.waiters(address, u32::MAX, limit as u32));
                for &thread in &moved {
                    let futex = self.threads[thread].blocked.as_mut().and_then(|call| call.futex.as_mut());
                    futex.into_iter().for_each(|futex| futex.0 = other);
                }
                Ok(woken + moved.len() as u64)
            }
            WAKE_OP => {
                let second = if self.operate(other, last)? { self.wake(other, u32::MAX, limit as u32) } else { 0 };
                Ok(self.wake(address, u32::MAX, value) + second)
            }
            kind => self.unknown(format_args!("futex operation {}", kind.min(128))),
        }
    }

    fn wait(&mut self, address: u64, expected: u32, bits: u32) -> Result {
        ensure(bits != 0, EINVAL)?;
        ensure(self.int(address)? == expected, EAGAIN)?;
        self.tickets += 1;
        self.call.futex = Some((address, bits, self.tickets));
        self.block_or(Err(ETIMEDOUT))
    }

    fn waiters(&self, address: u64, bits: u32, most: u32) -> Vec<usize> {
        let ticket = |thread: usize| {
            let (waited, wanted, ticket) = self.threads[thread].blocked?.futex?;
            (waited == address && wanted & bits != 0).then_some((ticket, thread))
        };
        let mut queue: Vec<_> = (0..self.threads.len()).filter_map(ticket).collect();
        queue.sort_unstable();
        queue.into_iter().take(most as usize).map(|(_, thread)| thread).collect()
    }

    pub(crate) fn wake(&mut self, address: u64, bits: u32, most: u32) -> u64 {
        let woken = self.waiters(address, bits, most);
        woken.iter().for_each(|&thread| self.complete(thread, Ok(0)));
        woken.len() as u64
    }

    /// Changes a word as `FUTEX_OP` says, and compares what it held.
    fn operate(&mut self, address: u64, encoded: u32) -> Result<bool> {
        let (old, operand, bound) =
            (self.int(address)? as i32, (encoded << 8) as i32 >> 20, (encoded << 20) as i32 >> 20);
        let operand = if encoded >> 31 == 1 { 1_i32.wrapping_shl(operand as u32) } else { operand };
        let results = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
        let tests = [old == bound, old != bound, old < bound, old <= bound, old > bound, old >= bound];
        self.put(address, &results.get(encoded as usize >> 28 & 7).ok_or(ENOSYS)?.to_le_bytes())?;
        tests.get(encoded as usize >> 24 & 15).copied().ok_or(ENOSYS)
    }
}
