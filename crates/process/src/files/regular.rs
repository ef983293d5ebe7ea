//! Files with offsets: the host's, and those in memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FileId, Files, Name, O_ACCMODE, O_RDWR, O_WRONLY, Object};
use crate::errno::*;

/// For all files in memory together.
const MOST_IN_MEMORY: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HostFile {
    /// As the program would write it.
    pub path: Name,
    /// Whether the sandbox lets it be changed, however it was opened.
    pub may_write: bool,
    /// The host's device and inode.
    #[serde(skip)]
    pub identity: (u64, u64),
    /// It is opened again after a checkpoint is loaded.
    #[serde(skip)]
    pub file: Option<Arc<File>>,
}

impl HostFile {
    pub fn file(&self) -> Result<&File> {
        self.file.as_deref().ok_or(EBADF)
    }
}

impl Files {
    fn object(&self, id: FileId) -> Result<&Object> {
        self.open.get(&id).map(|file| &file.object).ok_or(EBADF)
    }

    pub fn length(&self, id: FileId) -> Result {
        match self.object(id)? {
            Object::Host(host) => Ok(host.file()?.metadata()?.len()),
            Object::Memory(bytes) => Ok(bytes.0.len() as u64),
            _ => Err(EINVAL),
        }
    }

    pub fn set_length(&mut self, id: FileId, length: u64) -> Result<()> {
        let size = |(&other, file): (&FileId, &super::OpenFile)| match &file.object {
            Object::Memory(bytes) if other != id => bytes.0.len() as u64,
            _ => 0,
        };
        let room = MOST_IN_MEMORY.saturating_sub(self.open.iter().map(size).sum());
        match &mut self.open.get_mut(&id).ok_or(EBADF)?.object {
            Object::Host(host) => {
                self.host_changes += 1;
                Ok(host.file()?.set_len(length)?)
            }
            Object::Memory(bytes) => {
                ensure(length <= room, ENOSPC).map(|()| Arc::make_mut(bytes).0.resize(length as usize, 0))
            }
            _ => Err(EINVAL),
        }
    }

    /// Gives fewer bytes only at the end of the file.
    pub fn read_at(&self, id: FileId, offset: u64, most: usize) -> Result<Vec<u8>> {
        let length = self.length(id)?.saturating_sub(offset).min(most as u64) as usize;
        let mut found = vec![0; length];
        match self.object(id)? {
            Object::Host(host) => host.file()?.read_exact_at(&mut found, offset)?,
            Object::Memory(bytes) if length > 0 => found.copy_from_slice(&bytes.0[offset as usize..][..length]),
            _ => {}
        }
        Ok(found)
    }

    pub fn write_at(&mut self, id: FileId, offset: u64, bytes: &[u8]) -> Result<()> {
        let end = offset.checked_add(bytes.len() as u64).filter(|&end| end < 1 << 63).ok_or(EFBIG)?;
        if bytes.is_empty() {
            return Ok(());
        } else if let Object::Host(host) = self.object(id)? {
            host.file()?.write_all_at(bytes, offset)?;
            self.host_changes += 1;
        } else if end > self.length(id)? {
            self.set_length(id, end)?;
        }
        if let Object::Memory(old) = &mut self.file(id)?.object {
            Arc::make_mut(old).0[offset as usize..end as usize].copy_from_slice(bytes);
        }
        Ok(())
    }

    pub fn is_same(&self, one: FileId, other: FileId) -> bool {
        one == other
            || matches!((self.object(one), self.object(other)), (Ok(Object::Host(a)), Ok(Object::Host(b))) if a.identity == b.identity)
    }

    pub fn is_writable(&self, id: FileId) -> bool {
        self.open.get(&id).is_some_and(|file| file.flags & O_ACCMODE == O_RDWR)
    }

    /// The file that `mmap` may use for a descriptor; none for `/dev/zero`.
    pub fn mappable(&mut self, fd: u32, writes: bool) -> Result<Option<FileId>> {
        let id = self.id(fd)?;
        ensure(self.file(id)?.flags & O_ACCMODE != O_WRONLY && (!writes || self.is_writable(id)), EACCES)?;
        match self.object(id)? {
            Object::Host(_) | Object::Memory(_) => Ok(Some(id)),
            Object::Zero => Ok(None),
            _ => Err(ENODEV),
        }
    }
}
