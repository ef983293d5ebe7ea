//! Waiting for files: `ppoll`, `pselect6` and `epoll`.

use serde::{Deserialize, Serialize};

use super::io::{PIPE_BUF, PIPE_CAPACITY};
use super::{FileId, MOST_DESCRIPTORS, Object};
use crate::errno::*;
use crate::{Input, Kernel};

/// With `POLLRDNORM` and `POLLWRNORM`.
const IN: u32 = 0x41;
const OUT: u32 = 0x104;
const PRI: u32 = 2;
const ERR: u32 = 8;
const HUP: u32 = 0x10;
const NVAL: u32 = 0x20;
const RDHUP: u32 = 0x2000;
const EPOLLONESHOT: u32 = 1 << 30;
const EPOLLET: u32 = 1 << 31;
const EPOLL_CTL_ADD: u32 = 1;
const EPOLL_CTL_DEL: u32 = 2;
const EPOLL_CTL_MOD: u32 = 3;

/// A file that an `epoll` watches.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Interest {
    fd: u32,
    file: FileId,
    /// Zero once a one-shot has fired.
    events: u32,
    data: u64,
    /// The file's count of changes when it was last reported.
    reported: Option<u64>,
}

impl Kernel<'_> {
    /// What a file is ready for.
    fn readiness(&mut self, id: FileId) -> u32 {
        let when = |holds: bool, events: u32| if holds { events } else { 0 };
        match self.files.open.get(&id).map(|file| &file.object) {
            Some(Object::Input) => match self.look_at_input() {
                Input::Ready => IN,
                Input::Later => 0,
                Input::Ended => HUP,
            },
            Some(Object::Output | Object::Errors) => OUT,
            Some(&Object::Pipe { reads, writes, is_socket }) => {
                let [source, sink] = [reads, writes].map(|end| {
                    let pipe = self.files.pipe(end?);
                    Some((pipe.bytes.len(), pipe.has_no_reader || pipe.has_no_writer))
                });
                let (has_ended, is_broken) = (source.is_some_and(|end| end.1), sink.is_some_and(|end| end.1));
                when(source.is_some_and(|end| end.0 > 0), IN)
                    | when(sink.is_some_and(|end| end.0 + PIPE_BUF <= PIPE_CAPACITY), OUT)
                    | when(has_ended, if is_socket { IN | RDHUP } else { HUP })
                    | when(is_broken, if is_socket { when(has_ended, HUP) } else { ERR })
            }
            Some(&Object::Event { count, .. }) => when(count > 0, IN) | when(count < u64::MAX - 1, OUT),
            Some(&Object::Timer { count, .. }) => when(count > 0, IN),
            Some(Object::Epoll(interests)) => {
                when(interests.clone().iter().any(|interest| self.due(interest) != 0), IN)
            }
            Some(_) => IN | OUT,
            None => 0,
        }
    }

    fn due(&mut self, interest: &Interest) -> u32 {
        let changes = self.files.open.get(&interest.file).map(|file| file.changes);
        let is_armed = interest.events != 0 && (interest.events & EPOLLET == 0 || interest.reported != changes);
        if is_armed { self.readiness(interest.file) & interest.events } else { 0 }
    }

    pub(crate) fn ppoll(&mut self, address: u64, count: u32, timeout: u64, mask: u64) -> Result {
        ensure(count <= MOST_DESCRIPTORS, EINVAL)?;
        self.set_timeout(timeout, None).and_then(|()| self.mask_during_call(mask))?;
        let mut ready = 0;
        for at in (0..u64::from(count)).map(|index| address.wrapping_add(8 * index)) {
            let [entry] = self.words(at)?;
            let events = match self.files.id(entry as u32) {
                _ if (entry as i32) < 0 => 0,
                Ok(id) => self.readiness(id) & (u32::from((entry >> 32) as u16) | ERR | HUP),
                Err(_) => NVAL,
            };
            self.put(at + 6, &(events as u16).to_le_bytes())?;
            ready += u64::from(events != 0);
        }
        if ready > 0 { Ok(ready) } else { self.block_or(Ok(0)) }
    }

    pub(crate) fn pselect6(&mut self, count: u32, sets: [u64; 3], timeout: u64, mask: u64) -> Result {
        ensure(count as i32 >= 0, EINVAL)?;
        let [mask] = self.words_if_given(mask)?.unwrap_or_default();
        self.set_timeout(timeout, None).and_then(|()| self.mask_during_call(mask))?;
        let (count, mut ready, mut answers) = (count.min(MOST_DESCRIPTORS), 0, Vec::new());
        for (address, events) in
            sets.into_iter().zip([IN | HUP | ERR, OUT | ERR, PRI]).filter(|(address, _)| *address != 0)
        {
            let mut set = vec![0; count.div_ceil(64) as usize * 8];
            self.get(address, &mut set)?;
            for fd in 0..8 * set.len() as u32 {
                let (byte, bit) = (&mut set[fd as usize / 8], 1 << (fd % 8));
                let is_ready = *byte & bit != 0 && fd < count && self.readiness(self.files.id(fd)?) & events != 0;
                *byte &= if is_ready { !0 } else { !bit };
                ready += u64::from(is_ready);
            }
            answers.push((address, set));
        }
        let result = if ready > 0 { ready } else { self.block_or(Ok(0))? };
        answers.into_iter().try_for_each(|(address, set)| self.put(address, &set)).and(Ok(result))
    }

    fn interests(&mut self, fd: u32) -> Result<&mut Vec<Interest>> {
        if let Object::Epoll(interests) = &mut self.files.get(fd)?.object { Ok(interests) } else { Err(EINVAL) }
    }

    /// Those whose files are still open.
    fn live_interests(&mut self, fd: u32) -> Result<Vec<Interest>> {
        let mut interests = self.interests(fd)?.clone();
        interests.retain(|interest| self.files.open.contains_key(&interest.file));
        Ok(interests)
    }

    /// Whether an `epoll` is a file, or watches it through any others. Linux allows no deep nest of them either.
    fn reaches(&self, from: FileId, to: FileId, depth: u32) -> bool {
        let Some(Object::Epoll(interests)) = self.files.open.get(&from).map(|file| &file.object) else { return false };
        from == to || depth == 4 || interests.iter().any(|interest| self.reaches(interest.file, to, depth + 1))
    }

    pub(crate) fn epoll_ctl(&mut self, epoll: u32, operation: u32, fd: u32, address: u64) -> Result {
        let (file, mut interests) = (self.files.id(fd)?, self.live_interests(epoll)?);
        let never_waits = |object: &Object| {
            matches!(
                object,
                Object::Host(_) | Object::Memory(_) | Object::Directory { .. } | Object::Null | Object::Zero
            )
        };
        ensure(!never_waits(&self.files.file(file)?.object), EPERM)?;
        ensure(!self.reaches(file, self.files.id(epoll)?, 0), ELOOP)?;
        let known = interests.iter().position(|interest| (interest.fd, interest.file) == (fd, file));
        match (operation, known) {
            (EPOLL_CTL_ADD, Some(_)) => return Err(EEXIST),
            (EPOLL_CTL_DEL | EPOLL_CTL_MOD, None) => return Err(ENOENT),
            (EPOLL_CTL_DEL | EPOLL_CTL_MOD, Some(at)) => _ = interests.remove(at),
            (EPOLL_CTL_ADD, None) => {}
            _ => return Err(EINVAL),
        }
        if operation != EPOLL_CTL_DEL {
            let [events, data] = self.words(address)?;
            interests.push(Interest { fd, file, events: events as u32 | ERR | HUP, data, reported: None });
        }
        *self.interests(epoll)? = interests;
        Ok(0)
    }

    pub(crate) fn epoll_pwait(&mut self, epoll: u32, address: u64, most: u32, milliseconds: i32, mask: u64) -> Result {
        ensure(most as i32 > 0, EINVAL)?;
        if !self.call.is_retry {
            self.call.deadline = u64::try_from(milliseconds).ok().map(|wait| self.time.now + wait * 1_000_000);
        }
        self.mask_during_call(mask)?;
        // Those that are reported go to the back, so that none is starved.
        let (mut quiet, mut reported) = (Vec::new(), Vec::new());
        for mut interest in self.live_interests(epoll)? {
            match if reported.len() < most as usize { self.due(&interest) } else { 0 } {
                0 => quiet.push(interest),
                events => {
                    self.put_words(address.wrapping_add(16 * reported.len() as u64), &[events.into(), interest.data])?;
                    interest.reported = Some(self.files.file(interest.file)?.changes);
                    interest.events *= u32::from(interest.events & EPOLLONESHOT == 0);
                    reported.push(interest);
                }
            }
        }
        let count = reported.len() as u64;
        *self.interests(epoll)? = [quiet, reported].concat();
        if count > 0 { Ok(count) } else { self.block_or(Ok(0)) }
    }
}
