//! The calls that make, copy and close descriptors, other than by a path.

use super::io::PIPE_CAPACITY;
use super::{MOST_DESCRIPTORS, O_APPEND, O_CLOEXEC, O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY, Object};
use crate::Kernel;
use crate::abi::pair;
use crate::errno::*;
use crate::time::{Clock, Timer};

const F_DUPFD: u32 = 0;
const F_GETFD: u32 = 1;
const F_SETFD: u32 = 2;
const F_GETFL: u32 = 3;
const F_SETFL: u32 = 4;
const F_GETLK: u32 = 5;
const F_SETLK: u32 = 6;
const F_SETLKW: u32 = 7;
const F_DUPFD_CLOEXEC: u32 = 1030;
const F_SETPIPE_SZ: u32 = 1031;
const F_GETPIPE_SZ: u32 = 1032;
const F_UNLCK: u16 = 2;
const FIONREAD: u32 = 0x541b;
const FIONBIO: u32 = 0x5421;
const FIOCLEX: u32 = 0x5451;

/// The flags that any new descriptor may be given.
fn creation(flags: u32) -> Result<u32> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, EINVAL).and(Ok(flags))
}

impl Kernel<'_> {
    pub(crate) fn close(&mut self, fd: u32) -> Result {
        self.files.descriptors.remove(&fd).ok_or(EBADF)?;
        self.close_unused();
        Ok(0)
    }

    pub(crate) fn dup(&mut self, old: u32, least: u32, closes_on_exec: bool) -> Result {
        let (id, fd) = (self.files.id(old)?, self.files.free_descriptor(least)?);
        self.files.descriptors.insert(fd, (id, closes_on_exec));
        Ok(fd.into())
    }

    pub(crate) fn dup3(&mut self, old: u32, fd: u32, flags: u32) -> Result {
        self.files
            .id(old)
            .and(ensure(fd < MOST_DESCRIPTORS, EBADF))
            .and(ensure(old != fd && flags & !O_CLOEXEC == 0, EINVAL))?;
        _ = self.close(fd);
        self.dup(old, fd, flags != 0)
    }

    pub(crate) fn fcntl(&mut self, fd: u32, command: u32, argument: u64) -> Result {
        let (id, value) = (self.files.id(fd)?, argument as u32);
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC if value < MOST_DESCRIPTORS => self.dup(fd, value, command != F_DUPFD),
            F_GETFD => Ok(self.files.descriptors[&fd].1.into()),
            F_SETFD => {
                self.files.descriptors.insert(fd, (id, value & 1 != 0));
                Ok(0)
            }
            F_GETFL => Ok(self.files.file(id)?.flags.into()),
            F_SETFL => self.set_flags(fd, O_APPEND | O_NONBLOCK, value),
            // No other process can hold a lock.
            F_GETLK => self.put(argument, &F_UNLCK.to_le_bytes()).and(Ok(0)),
            F_SETLK | F_SETLKW => Ok(0),
            F_SETPIPE_SZ | F_GETPIPE_SZ => Ok(PIPE_CAPACITY as u64),
            _ => Err(EINVAL),
        }
    }

    fn set_flags(&mut self, fd: u32, mask: u32, flags: u32) -> Result {
        let file = self.files.get(fd)?;
        file.flags = file.flags & !mask | flags & mask;
        Ok(0)
    }

    /// Nothing is a terminal, so that a run's counts do not depend on where its output goes.
    pub(crate) fn ioctl(&mut self, fd: u32, request: u32, address: u64) -> Result {
        match (request, &self.files.get(fd)?.object) {
            (FIOCLEX, _) => self.fcntl(fd, F_SETFD, 1),
            (FIONBIO, _) => {
                self.int(address).and_then(|on| self.set_flags(fd, O_NONBLOCK, if on == 0 { 0 } else { u32::MAX }))
            }
            (FIONREAD, &Object::Pipe { reads: Some(id), .. }) => {
                let count = self.files.pipe(id).bytes.len() as u32;
                self.put(address, &count.to_le_bytes()).and(Ok(0))
            }
            _ => Err(ENOTTY),
        }
    }

    pub(crate) fn pipe2(&mut self, address: u64, flags: u32) -> Result {
        self.connect_pair(address, flags, false)
    }

    pub(crate) fn connect_pair(&mut self, address: u64, flags: u32, is_socket: bool) -> Result {
        let (flags, first) = (creation(flags)?, self.files.free_descriptor(0)?);
        let second = self.files.free_descriptor(first + 1)?;
        self.put_words(address, &[pair(first, second)])?;
        let (forth, back) = (Some(self.files.new_id()), is_socket.then(|| self.files.new_id()));
        for (reads, writes, mode) in [(forth, back, O_RDONLY), (back, forth, O_WRONLY)] {
            self.files.add(Object::Pipe { reads, writes, is_socket }, flags | if is_socket { O_RDWR } else { mode })?;
        }
        Ok(0)
    }

    pub(crate) fn shutdown(&mut self, fd: u32, how: u32) -> Result {
        let Object::Pipe { reads, writes, is_socket: true } = &mut self.files.get(fd)?.object else {
            return Err(ENOTSOCK);
        };
        ensure(how < 3, EINVAL)?;
        let (reads, writes) = (reads.take_if(|_| how != 1), writes.take_if(|_| how != 0));
        self.files.close_ends(reads, writes);
        Ok(0)
    }

    pub(crate) fn eventfd2(&mut self, count: u32, flags: u32) -> Result {
        self.files
            .add(Object::Event { count: count.into(), is_semaphore: flags & 1 != 0 }, creation(flags & !1)? | O_RDWR)
    }

    pub(crate) fn memfd_create(&mut self, flags: u32) -> Result {
        self.files.add(Object::Memory(Default::default()), O_RDWR | ((flags & 1) * O_CLOEXEC))
    }

    pub(crate) fn epoll_create1(&mut self, flags: u32) -> Result {
        self.files.add(Object::Epoll(Vec::new()), creation(flags)? | O_RDWR)
    }

    pub(crate) fn timerfd_create(&mut self, clock: u32, flags: u32) -> Result {
        let clock =
            Clock::new(clock).ok().filter(|clock| matches!(clock, Clock::Realtime | Clock::Monotonic)).ok_or(EINVAL)?;
        self.files
            .add(Object::Timer { timer: Timer { clock, ..Timer::default() }, count: 0 }, creation(flags)? | O_RDWR)
    }

    pub(crate) fn timerfd_gettime(&mut self, fd: u32, address: u64) -> Result {
        let Object::Timer { timer, .. } = self.files.get(fd)?.object else { return Err(EINVAL) };
        self.put_words_if_asked(address, &timer.setting(self.time, 1))
    }

    pub(crate) fn timerfd_settime(&mut self, fd: u32, flags: u32, new: u64, old: u64) -> Result {
        let (setting, time) = (self.words(new)?, self.time);
        self.timerfd_gettime(fd, old)?;
        let Object::Timer { timer, count } = &mut self.files.get(fd)?.object else { return Err(EINVAL) };
        timer.set(setting, 1, flags, time).map(|()| *count = 0).and(Ok(0))
    }
}
