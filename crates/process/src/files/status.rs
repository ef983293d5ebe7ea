//! What a program is told about files. Their times, owners, numbers and order are the simulator's, so that a copy of
//! the same files gives the same run.

use std::fs::{self, FileType, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use super::open::{Special, Use};
use super::{AT_EMPTY_PATH, AT_FDCWD, Name, Object};
use crate::Kernel;
use crate::abi::{pair, to_bytes};
use crate::errno::*;
use crate::system::UID;
use crate::time::EPOCH;

const AT_SYMLINK_NOFOLLOW: u32 = 0x100;
/// As `d_type`, and the top of `st_mode`.
const FIFO: u8 = 1;
const CHARACTER: u8 = 2;
const DIRECTORY: u8 = 4;
const REGULAR: u8 = 8;
const LINK: u8 = 10;
const SOCKET: u8 = 12;
const BLOCK_SIZE: u64 = 4096;
/// Inode numbers from here on are for what the host does not hold.
const OWN_INODES: u64 = 1 << 30;

struct Status {
    inode: u64,
    mode: u32,
    links: u32,
    size: u64,
}

impl Status {
    fn own(number: u64, kind: u8, size: u64) -> Self {
        Status { inode: OWN_INODES + number, mode: u32::from(kind) << 12 | 0o666, links: 1, size }
    }
}

fn kind_of(kind: FileType) -> u8 {
    let kinds = [(kind.is_dir(), DIRECTORY), (kind.is_file(), REGULAR), (kind.is_symlink(), LINK)];
    kinds.into_iter().find(|(holds, _)| *holds).map_or(FIFO, |(_, kind)| kind)
}

impl Kernel<'_> {
    fn host_status(&mut self, found: &Metadata) -> Status {
        let (identity, next) = ((found.dev(), found.ino()), self.files.inodes.len() as u64 + 2);
        let known = self.files.inodes.get(&identity).copied();
        let inode = known.unwrap_or_else(|| *Arc::make_mut(&mut self.files.inodes).entry(identity).or_insert(next));
        let (links, size) = if found.is_dir() { (2, BLOCK_SIZE) } else { (found.nlink() as u32, found.len()) };
        Status { inode, mode: u32::from(kind_of(found.file_type())) << 12 | found.mode() & 0o777, links, size }
    }

    fn object_status(&mut self, number: u64, object: Object) -> Result<Status> {
        Ok(match object {
            Object::Host(host) => self.host_status(&host.file()?.metadata()?),
            Object::Directory { path, .. } => self.path_status(path.path(), true)?,
            Object::Memory(bytes) => Status::own(number, REGULAR, bytes.0.len() as u64),
            Object::Null | Object::Zero | Object::Random => Status::own(number, CHARACTER, 0),
            Object::Pipe { is_socket: true, .. } => Status::own(number, SOCKET, 0),
            _ => Status::own(number, FIFO, 0),
        })
    }

    fn descriptor_status(&mut self, fd: u32) -> Result<Status> {
        let object = self.files.get(fd)?.object.clone();
        self.object_status(self.files.id(fd)?, object)
    }

    fn path_status(&mut self, path: &Path, follows: bool) -> Result<Status> {
        match self.special(path) {
            Some(Special::Object(object)) => self.object_status(0, object),
            Some(Special::Descriptor(fd)) => self.descriptor_status(fd),
            None => {
                let found = self.place(path, follows, Use::Look)?.host.symlink_metadata()?;
                Ok(self.host_status(&found))
            }
        }
    }

    fn status(&mut self, directory: u32, address: u64, flags: u32) -> Result<Status> {
        match flags & AT_EMPTY_PATH != 0 && (address == 0 || self.string(address)?.is_empty()) {
            true if directory == AT_FDCWD => self.path_status(&self.files.directory.clone(), true),
            true => self.descriptor_status(directory),
            false => {
                self.path(directory, address).and_then(|path| self.path_status(&path, flags & AT_SYMLINK_NOFOLLOW == 0))
            }
        }
    }

    pub(crate) fn newfstatat(&mut self, directory: u32, path: u64, address: u64, flags: u32) -> Result {
        let Status { inode, mode, links, size } = self.status(directory, path, flags)?;
        let first = [1, inode, pair(mode, links), pair(UID, UID), 0, 0, size, BLOCK_SIZE, size.div_ceil(512)];
        self.put_words(address, &[&first[..], &[EPOCH, 0].repeat(3), &[0]].concat())
    }

    pub(crate) fn statx(&mut self, directory: u32, path: u64, flags: u32, address: u64) -> Result {
        let Status { inode, mode, links, size } = self.status(directory, path, flags)?;
        let first =
            [pair(0xfff, BLOCK_SIZE as u32), 0, pair(links, UID), pair(UID, mode), inode, size, size.div_ceil(512), 0];
        self.put_words(address, &[&first[..], &[EPOCH, 0].repeat(4), &[0, pair(0, 1)], &[0; 14]].concat())
    }

    pub(crate) fn statfs(&mut self, address: u64) -> Result {
        const EXT4: u64 = 0xef53;
        self.put_words(address, &[&[EXT4, BLOCK_SIZE][..], &[1 << 24; 5], &[0, 255, BLOCK_SIZE], &[0; 5]].concat())
    }

    pub(crate) fn faccessat(&mut self, directory: u32, address: u64, wanted: u32) -> Result {
        ensure(wanted < 8, EINVAL)?;
        let path = self.path(directory, address)?;
        let status = self.path_status(&path, true)?;
        if wanted & 2 != 0 && self.special(&path).is_none() {
            self.place(&path, true, Use::Write)?;
        }
        ensure(status.mode >> 6 & wanted == wanted, EACCES).and(Ok(0))
    }

    pub(crate) fn getdents64(&mut self, fd: u32, address: u64, size: u32) -> Result {
        let file = self.files.get(fd)?;
        let (Object::Directory { path, mut entries }, mut index) = (file.object.clone(), file.offset) else {
            return Err(ENOTDIR);
        };
        if index == 0 {
            let mut list = vec![(Name::new(Path::new(".")), DIRECTORY), (Name::new(Path::new("..")), DIRECTORY)];
            for entry in fs::read_dir(self.place(path.path(), true, Use::Read)?.host)? {
                let entry = entry?;
                list.push((Name::new(entry.file_name().as_ref()), kind_of(entry.file_type()?)));
            }
            list[2..].sort_by(|one, other| one.0.path().cmp(other.0.path()));
            entries = list.into();
        }
        let mut bytes = Vec::new();
        for (name, kind) in entries.iter().skip(index as usize) {
            let text = name.path().as_os_str().as_bytes();
            let length = (20 + text.len()).next_multiple_of(8);
            if bytes.len() + length > size as usize {
                ensure(!bytes.is_empty(), EINVAL)?;
                break;
            }
            let known = self.files.sandbox.resolve(&path.path().join(name.path()), false, false);
            let inode = known
                .ok()
                .and_then(|place| place.host.symlink_metadata().ok())
                .map_or(1, |it| self.host_status(&it).inode);
            index += 1;
            let end = bytes.len() + length;
            bytes.extend([&to_bytes(&[inode, index])[..], &(length as u16).to_le_bytes(), &[*kind], text].concat());
            bytes.resize(end, 0);
        }
        self.put(address, &bytes)?;
        let file = self.files.get(fd)?;
        (file.object, file.offset) = (Object::Directory { path, entries }, index);
        Ok(bytes.len() as u64)
    }
}
