//! Clocks, sleeps and timers, all in nanoseconds of guest time.

use serde::{Deserialize, Serialize};

use crate::Kernel;
use crate::errno::*;
use crate::signals::{self, Info};

const SECOND: u64 = 1_000_000_000;
/// The real-time clock starts at the first second of 2024.
pub(crate) const EPOCH: u64 = 1_704_067_200;
/// No time is later, so sums cannot overflow. A wait this long is for ever.
const NEVER: u64 = 1 << 62;
pub(crate) const FIRST_POSIX_TIMER: u32 = 3;
const MOST_TIMERS: usize = 1024;
const TIMER_ABSTIME: u32 = 1;
const SIGEV_NONE: u32 = 1;
const SIGEV_THREAD_ID: u32 = 4;

/// A moment, in nanoseconds since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    /// All of them.
    pub now: u64,
    /// Those in which the core was not idle.
    pub busy: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Clock {
    Realtime,
    #[default]
    Monotonic,
    Process,
    Thread,
}

impl Clock {
    pub fn new(id: u32) -> Result<Self> {
        match id as i32 {
            0 | 5 | 8 | 11 => Ok(Clock::Realtime),
            1 | 4 | 6 | 7 | 9 => Ok(Clock::Monotonic),
            2 => Ok(Clock::Process),
            3 => Ok(Clock::Thread),
            ..0 => Ok(if id & 4 == 0 { Clock::Process } else { Clock::Thread }),
            _ => Err(EINVAL),
        }
    }

    fn origin(self) -> u64 {
        if self == Clock::Realtime { EPOCH * SECOND } else { 0 }
    }

    /// A timer on a thread's clock follows the process's.
    fn elapsed(self, time: Time) -> u64 {
        if matches!(self, Clock::Process | Clock::Thread) { time.busy } else { time.now }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timer {
    pub clock: Clock,
    pub due: Option<u64>,
    pub interval: u64,
    /// What it sends, if anything, and to which thread.
    pub signal: Option<(Info, Option<u32>)>,
    pub overruns: u64,
}

impl Timer {
    pub fn deadline(&self, time: Time, is_busy: bool) -> Option<u64> {
        let left = self.due?.saturating_sub(self.clock.elapsed(time));
        (is_busy || matches!(self.clock, Clock::Realtime | Clock::Monotonic)).then_some(time.now + left)
    }

    /// How often it has expired since the last call.
    pub fn expire(&mut self, time: Time) -> u64 {
        let Some(late) = self.due.and_then(|due| self.clock.elapsed(time).checked_sub(due)) else { return 0 };
        let count = late.checked_div(self.interval).unwrap_or(0) + 1;
        self.due =
            self.due.filter(|_| self.interval > 0).map(|due| due + count * self.interval).filter(|&due| due < NEVER);
        count
    }

    /// As `itimerspec` or `itimerval`, whose second members count this `unit`.
    pub fn setting(&self, time: Time, unit: u64) -> Vec<u64> {
        let left = self.due.map_or(0, |due| due.saturating_sub(self.clock.elapsed(time)).max(unit));
        [split(self.interval, unit), split(left, unit)].concat()
    }

    pub fn set(&mut self, [a, b, c, d]: [u64; 4], unit: u64, flags: u32, time: Time) -> Result<()> {
        let (interval, first) = (join([a, b], unit)?, join([c, d], unit)?);
        let due = match flags & TIMER_ABSTIME {
            0 => self.clock.elapsed(time) + first,
            _ => first.saturating_sub(self.clock.origin()),
        };
        (self.interval, self.due) = (interval, Some(due).filter(|_| first > 0 && first < NEVER));
        Ok(())
    }
}

/// From a `timespec` or a `timeval`.
fn join([seconds, parts]: [u64; 2], unit: u64) -> Result {
    ensure(seconds as i64 >= 0 && parts < SECOND / unit, EINVAL)?;
    Ok(seconds.saturating_mul(SECOND).saturating_add(parts * unit).min(NEVER))
}

pub(crate) fn split(nanoseconds: u64, unit: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND / unit]
}

impl Kernel<'_> {
    fn read_clock(&self, clock: Clock) -> u64 {
        if clock == Clock::Thread { self.own_time() } else { clock.origin() + clock.elapsed(self.time) }
    }

    /// Gives the call in hand its deadline, from a `timespec` that may be null. That is a duration, or a time on a clock.
    pub(crate) fn set_timeout(&mut self, address: u64, clock: Option<u32>) -> Result<()> {
        if !self.call.is_retry
            && let Some(spec) = self.words_if_given(address)?
        {
            let (time, start) =
                (join(spec, 1)?, clock.map(Clock::new).transpose()?.map_or(0, |it| self.read_clock(it)));
            self.call.deadline = (time < NEVER).then(|| self.time.now + time.saturating_sub(start));
        }
        Ok(())
    }

    /// Blocks the call in hand, unless its time is up.
    pub(crate) fn block_or(&self, timed_out: Result) -> Result {
        if self.call.deadline.is_some_and(|deadline| deadline <= self.time.now) { timed_out } else { Err(BLOCKS) }
    }

    pub(crate) fn fire_timers(&mut self) {
        let (time, mut due) = (self.time, Vec::new());
        for timer in self.timers.values_mut() {
            if let count @ 1.. = timer.expire(time) {
                timer.overruns = count - 1;
                due.extend(timer.signal);
            }
        }
        for (info, thread) in due {
            _ = self.send(info, thread);
        }
        self.files.fire_timers(time);
    }

    pub(crate) fn clock_gettime(&mut self, id: u32, address: u64) -> Result {
        self.put_words(address, &split(self.read_clock(Clock::new(id)?), 1))
    }

    pub(crate) fn clock_getres(&mut self, id: u32, address: u64) -> Result {
        Clock::new(id).and_then(|_| self.put_words_if_asked(address, &[0, 1]))
    }

    pub(crate) fn gettimeofday(&mut self, address: u64) -> Result {
        self.put_words_if_asked(address, &split(self.read_clock(Clock::Realtime), 1000))
    }

    pub(crate) fn clock_nanosleep(&mut self, id: u32, flags: u32, address: u64) -> Result {
        Clock::new(id).and(ensure(address != 0, EFAULT))?;
        self.set_timeout(address, (flags & TIMER_ABSTIME != 0).then_some(id))?;
        self.block_or(Ok(0))
    }

    pub(crate) fn times(&mut self, address: u64) -> Result {
        const TICK: u64 = SECOND / 100;
        self.put_words_if_asked(address, &[self.time.busy / TICK, 0, 0, 0]).and(Ok(self.time.now / TICK))
    }

    pub(crate) fn getrusage(&mut self, who: u32, address: u64) -> Result {
        let time = [0, self.time.busy, self.own_time()].get(who.wrapping_add(1) as usize).copied().ok_or(EINVAL)?;
        let mut usage = [0; 18];
        usage[..2].copy_from_slice(&split(time, 1000));
        (usage[4], usage[8]) = ((self.space.tables.unused - self.space.tables.ram.start) >> 10, self.work.faults);
        self.put_words(address, &usage)
    }

    fn interval_timer(&self, which: u32) -> Result<Timer> {
        let kinds = [
            (Clock::Monotonic, signals::SIGALRM),
            (Clock::Process, signals::SIGVTALRM),
            (Clock::Process, signals::SIGPROF),
        ];
        let &(clock, signal) = kinds.get(which as usize).ok_or(EINVAL)?;
        let unset = Timer { clock, signal: Some((Info::from_kernel(signal), None)), ..Timer::default() };
        Ok(self.timers.get(&which).copied().unwrap_or(unset))
    }

    pub(crate) fn getitimer(&mut self, which: u32, address: u64) -> Result {
        self.put_words(address, &self.interval_timer(which)?.setting(self.time, 1000))
    }

    pub(crate) fn setitimer(&mut self, which: u32, new: u64, old: u64) -> Result {
        let (mut timer, setting) = (self.interval_timer(which)?, self.words_if_given(new)?);
        self.put_words_if_asked(old, &timer.setting(self.time, 1000))?;
        timer.set(setting.unwrap_or_default(), 1000, 0, self.time)?;
        self.timers.insert(which, timer);
        Ok(0)
    }

    pub(crate) fn timer_create(&mut self, clock: u32, event: u64, address: u64) -> Result {
        ensure(self.timers.len() < MOST_TIMERS, EAGAIN)?;
        let id = (0..).find(|id| !self.timers.contains_key(&(FIRST_POSIX_TIMER + id))).unwrap_or_default();
        let [value, kind, thread] = self.words_if_given(event)?.unwrap_or([id.into(), signals::SIGALRM.into(), 0]);
        let signal = match (kind >> 32) as u32 {
            SIGEV_NONE => None,
            how => Some((
                Info::from_timer(signals::number(kind as u32)?, id, value),
                (how == SIGEV_THREAD_ID).then_some(thread as u32),
            )),
        };
        let timer = Timer { clock: Clock::new(clock)?, signal, ..Timer::default() };
        self.put(address, &id.to_le_bytes())?;
        self.timers.insert(FIRST_POSIX_TIMER + id, timer);
        Ok(0)
    }

    fn posix_timer(&mut self, id: u32) -> Result<&mut Timer> {
        self.timers.get_mut(&id.saturating_add(FIRST_POSIX_TIMER)).ok_or(EINVAL)
    }

    pub(crate) fn timer_gettime(&mut self, id: u32, address: u64) -> Result {
        let timer = *self.posix_timer(id)?;
        self.put_words(address, &timer.setting(self.time, 1))
    }

    pub(crate) fn timer_getoverrun(&mut self, id: u32) -> Result {
        Ok(self.posix_timer(id)?.overruns.min(i32::MAX as u64))
    }

    pub(crate) fn timer_settime(&mut self, id: u32, flags: u32, new: u64, old: u64) -> Result {
        let (setting, timer, time) = (self.words(new)?, *self.posix_timer(id)?, self.time);
        self.put_words_if_asked(old, &timer.setting(time, 1))?;
        self.posix_timer(id)?.set(setting, 1, flags, time).and(Ok(0))
    }

    pub(crate) fn timer_delete(&mut self, id: u32) -> Result {
        self.timers.remove(&id.saturating_add(FIRST_POSIX_TIMER)).ok_or(EINVAL).and(Ok(0))
    }
}
