//! Reading and writing, for every kind of file.

use mmu::Access;

use super::{FileId, O_ACCMODE, O_APPEND, O_NONBLOCK, O_RDONLY, O_WRONLY, Object};
use crate::errno::*;
use crate::signals::{Info, SIGPIPE};
use crate::{Input, Kernel, Stream};

pub(super) const PIPE_CAPACITY: usize = 1 << 16;
/// A write of up to this many bytes to a pipe is never split.
pub(super) const PIPE_BUF: usize = 4096;
/// Linux's `MAX_RW_COUNT`, and how much of that is held at a time.
const MOST_BYTES: u64 = 0x7fff_f000;
const PIECE: u64 = 1 << 20;

/// Addresses and lengths, as in `iovec`.
pub(crate) struct Buffers(Vec<[u64; 2]>);

impl Buffers {
    pub fn one(address: u64, length: u64) -> Self {
        Buffers(vec![[address, length]])
    }

    /// Where `length` of the bytes are, after the first `skip`.
    fn part(&self, mut skip: u64, mut length: u64) -> impl Iterator<Item = (u64, usize)> {
        self.0.iter().map(move |&[address, size]| {
            let (first, count) = (skip.min(size), (size - skip.min(size)).min(length));
            (skip, length) = (skip - first, length - count);
            (address + first, count as usize)
        })
    }
}

impl Kernel<'_> {
    pub(crate) fn vectors(&mut self, address: u64, count: u32) -> Result<Buffers> {
        ensure(count <= 1024, EINVAL)?;
        (0..u64::from(count))
            .map(|index| self.words(address.wrapping_add(16 * index)))
            .collect::<Result<_>>()
            .map(Buffers)
    }

    /// The file, the length of the buffers, and the offset if the file has one.
    fn prepare(
        &mut self,
        fd: u32,
        buffers: &Buffers,
        offset: Option<u64>,
        access: Access,
    ) -> Result<(FileId, u64, Option<u64>)> {
        let file = self.files.get(fd)?;
        ensure(file.flags & O_ACCMODE != if access.writes() { O_WRONLY } else { O_RDONLY }, EBADF)?;
        let position =
            matches!(file.object, Object::Host(_) | Object::Memory(_)).then(|| offset.unwrap_or(file.offset));
        ensure(
            offset.is_none()
                || position.is_some()
                || matches!(file.object, Object::Null | Object::Zero | Object::Random),
            ESPIPE,
        )?;
        ensure(position.is_none_or(|position| position < 1 << 63), EINVAL)?;
        // Linux would fault only on the bytes that it moves, so a read may be given more room than there is.
        let mut total = 0_u64;
        for &[address, length] in &buffers.0 {
            address.checked_add(length).ok_or(EFAULT)?;
            self.check(address, if access.writes() { length.min(1) } else { length }, access)?;
            total = total.saturating_add(length);
        }
        Ok((self.files.id(fd)?, total.min(MOST_BYTES), position))
    }

    /// Gives a blocked call up, if its file does not block.
    fn blocks(&mut self, id: FileId) -> Errno {
        if self.files.file(id).is_ok_and(|file| file.flags & O_NONBLOCK == 0) { BLOCKS } else { EAGAIN }
    }

    pub(crate) fn read(&mut self, fd: u32, buffers: Buffers, offset: Option<u64>) -> Result {
        let (id, length, position) = self.prepare(fd, &buffers, offset, Access::Store)?;
        let mut done = 0;
        while done < length {
            let most = (length - done).min(PIECE) as usize;
            let bytes = match position {
                Some(start) => {
                    self.reconcile(id, start + done..start + done + most as u64, false);
                    self.files.read_at(id, start + done, most)?
                }
                None => self.read_stream(id, most)?,
            };
            let mut rest = &bytes[..];
            for (address, count) in buffers.part(done, bytes.len() as u64) {
                self.put(address, rest.split_off(..count).unwrap_or_default())?;
            }
            done += bytes.len() as u64;
            if (bytes.len() as u64) < PIECE {
                break;
            }
        }
        if let (Some(start), None) = (position, offset) {
            self.files.file(id)?.offset = start + done;
        }
        Ok(done)
    }

    fn read_stream(&mut self, id: FileId, most: usize) -> Result<Vec<u8>> {
        let blocks = self.blocks(id);
        let file = self.process.files.file(id)?;
        let (count, is_semaphore) = match &mut file.object {
            Object::Input => {
                file.changes += 1;
                return match self.look_at_input() {
                    Input::Later => Err(blocks),
                    _ => Ok(self.guest.read_input(most.min(PIPE_CAPACITY))),
                };
            }
            Object::Null | Object::Pipe { reads: None, .. } => return Ok(Vec::new()),
            Object::Zero => return Ok(vec![0; most]),
            Object::Random => return Ok(self.random.bytes(most)),
            &mut Object::Pipe { reads: Some(id), .. } => {
                let pipe = self.files.pipe(id);
                ensure(!pipe.bytes.is_empty() || pipe.has_no_writer, blocks)?;
                let bytes = pipe.bytes.drain(..most.min(pipe.bytes.len())).collect();
                self.files.stir_pipe(id);
                self.stirred = true;
                return Ok(bytes);
            }
            Object::Event { count, is_semaphore } => (count, *is_semaphore),
            Object::Timer { count, .. } => (count, false),
            Object::Directory { .. } => return Err(EISDIR),
            _ => return Err(EINVAL),
        };
        ensure(most >= 8, EINVAL).and(ensure(*count > 0, blocks))?;
        let taken = if is_semaphore { 1 } else { *count };
        (*count, file.changes, self.stirred) = (*count - taken, file.changes + 1, true);
        Ok(taken.to_le_bytes().into())
    }

    pub(super) fn look_at_input(&mut self) -> Input {
        let input = self.guest.input();
        self.awaits_input |= input == Input::Later;
        input
    }

    pub(crate) fn write(&mut self, fd: u32, buffers: Buffers, offset: Option<u64>) -> Result {
        let (id, length, mut position) = self.prepare(fd, &buffers, offset, Access::Load)?;
        if position.is_some() && self.files.file(id)?.flags & O_APPEND != 0 {
            position = Some(self.files.length(id)?);
        }
        while self.call.done < length {
            let done = self.call.done;
            let mut bytes = Vec::new();
            for (address, count) in buffers.part(done, (length - done).min(PIPE_CAPACITY as u64)) {
                bytes.resize(bytes.len() + count, 0);
                let start = bytes.len() - count;
                self.get(address, &mut bytes[start..])?;
            }
            let written = match position {
                Some(start) => {
                    self.reconcile(id, start + done..start + done + bytes.len() as u64, true);
                    self.files.write_at(id, start + done, &bytes).and(Ok(bytes.len()))
                }
                None => self.write_stream(id, &bytes, length),
            };
            match written {
                Ok(count) => self.call.done += count as u64,
                Err(error) if error == BLOCKS || done == 0 => return Err(error),
                Err(_) => break,
            }
        }
        if let (Some(start), None) = (position, offset) {
            self.files.file(id)?.offset = start + self.call.done;
        }
        Ok(self.call.done)
    }

    /// Takes at least one of the bytes, which are part of a write of `total`.
    fn write_stream(&mut self, id: FileId, bytes: &[u8], total: u64) -> Result<usize> {
        let blocks = self.blocks(id);
        let file = self.process.files.file(id)?;
        match &mut file.object {
            Object::Output => self.guest.write_output(Stream::Output, bytes),
            Object::Errors => self.guest.write_output(Stream::Error, bytes),
            Object::Null | Object::Zero | Object::Random => {}
            Object::Event { count, .. } => {
                let added = u64::from_le_bytes(bytes.try_into().or(Err(EINVAL))?);
                ensure(added < u64::MAX, EINVAL).and(ensure(added < u64::MAX - *count, blocks))?;
                (*count, file.changes, self.stirred) = (*count + added, file.changes + 1, true);
            }
            &mut Object::Pipe { writes, .. } => {
                let Some(id) = writes.filter(|&id| !self.files.pipe(id).has_no_reader) else {
                    let thread = self.me().id;
                    return self.send(Info::from_user(SIGPIPE, 0), Some(thread)).and(Err(EPIPE));
                };
                let count = bytes.len().min(PIPE_CAPACITY.saturating_sub(self.files.pipe(id).bytes.len()));
                ensure(count == bytes.len() || count > 0 && total > PIPE_BUF as u64, blocks)?;
                self.files.pipe(id).bytes.extend(&bytes[..count]);
                self.files.stir_pipe(id);
                self.stirred = true;
                return Ok(count);
            }
            _ => return Err(EINVAL),
        }
        Ok(bytes.len())
    }

    pub(crate) fn lseek(&mut self, fd: u32, distance: i64, whence: u32) -> Result {
        let id = self.files.id(fd)?;
        let (length, file) = (self.files.length(id).unwrap_or(0), self.files.file(id)?);
        let offset = match (&file.object, whence) {
            (Object::Null | Object::Zero | Object::Random, _) => Some(0),
            (Object::Host(_) | Object::Memory(_) | Object::Directory { .. }, _) => {
                [0, file.offset, length].get(whence as usize).and_then(|base| base.checked_add_signed(distance))
            }
            _ => return Err(ESPIPE),
        };
        file.offset = offset.filter(|&offset| offset < 1 << 63).ok_or(EINVAL)?;
        Ok(file.offset)
    }

    /// It `shrinks` for `ftruncate`, and not for `fallocate`.
    pub(crate) fn ftruncate(&mut self, fd: u32, length: u64, shrinks: bool) -> Result {
        let id = self.files.id(fd)?;
        ensure(self.files.file(id)?.flags & O_ACCMODE != O_RDONLY && length < 1 << 63, EINVAL)?;
        let old = self.files.length(id)?;
        if shrinks || length > old {
            self.reconcile(id, length.min(old)..u64::MAX, true);
            self.files.set_length(id, length)?;
        }
        Ok(0)
    }

    pub(crate) fn is_socket(&mut self, fd: u32) -> Result<()> {
        ensure(matches!(self.files.get(fd)?.object, Object::Pipe { is_socket: true, .. }), ENOTSOCK)
    }

    /// Neither end of a pair has a name, so the address is only `AF_UNIX`.
    pub(crate) fn getsockname(&mut self, fd: u32, address: u64, length: u64) -> Result {
        let room = self.is_socket(fd).and_then(|()| self.int(length))?;
        self.put(address, &1u16.to_le_bytes()[..room.min(2) as usize])?;
        self.put(length, &2u32.to_le_bytes()).and(Ok(0))
    }

    pub(crate) fn recvfrom(&mut self, fd: u32, buffers: Buffers, flags: u32) -> Result {
        const MSG_DONTWAIT: u32 = 0x40;
        self.is_socket(fd).and(ensure(flags & !MSG_DONTWAIT == 0, EOPNOTSUPP))?;
        self.read(fd, buffers, None).map_err(|error| if error == BLOCKS && flags != 0 { EAGAIN } else { error })
    }
}
