//! Descriptors, and the open files behind them.

mod descriptors;
mod io;
mod open;
mod paths;
mod poll;
mod regular;
mod sandbox;
mod status;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::errno::*;
use crate::time::Timer;
use crate::{Kernel, Time};
pub(crate) use io::Buffers;
pub(crate) use open::Use;
pub(crate) use regular::HostFile;
pub use sandbox::{Sandbox, find_in_sysroot};

pub(crate) const MOST_DESCRIPTORS: u32 = 1024;
pub(crate) const AT_FDCWD: u32 = -100_i32 as u32;
pub(crate) const AT_EMPTY_PATH: u32 = 0x1000;
const O_ACCMODE: u32 = 3;
const O_RDONLY: u32 = 0;
const O_WRONLY: u32 = 1;
const O_RDWR: u32 = 2;
const O_APPEND: u32 = 0o2000;
const O_NONBLOCK: u32 = 0o4000;
const O_CLOEXEC: u32 = 0o2_000_000;

/// Names an open file or a pipe's buffer. None is used twice.
pub(crate) type FileId = u64;

/// A path as bytes, which is how it is saved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Name(saved::Bytes);

impl Name {
    pub fn new(path: &Path) -> Self {
        Name(saved::Bytes(path.as_os_str().as_bytes().into()))
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.0.0).as_ref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Object {
    Input,
    Output,
    Errors,
    Null,
    Zero,
    Random,
    Host(HostFile),
    /// A file with no name, or one of `/proc`.
    Memory(Arc<saved::Bytes>),
    /// With the names and the types in it, once it has been read.
    Directory {
        path: Name,
        entries: Arc<Vec<(Name, u8)>>,
    },
    /// An end of a pipe. One of a socket pair both reads and writes.
    Pipe {
        reads: Option<FileId>,
        writes: Option<FileId>,
        is_socket: bool,
    },
    Event {
        count: u64,
        is_semaphore: bool,
    },
    Timer {
        timer: Timer,
        count: u64,
    },
    Epoll(Vec<poll::Interest>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenFile {
    pub object: Object,
    pub flags: u32,
    pub offset: u64,
    /// Grows whenever it may have become ready, for edge-triggered `epoll`.
    pub changes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pipe {
    bytes: VecDeque<u8>,
    has_no_reader: bool,
    has_no_writer: bool,
}

#[derive(Clone)]
pub(crate) struct Files {
    /// Each with its file, and whether it closes on `exec`.
    pub descriptors: BTreeMap<u32, (FileId, bool)>,
    pub open: BTreeMap<FileId, OpenFile>,
    pub pipes: BTreeMap<FileId, Pipe>,
    pub last_id: FileId,
    pub sandbox: Arc<Sandbox>,
    pub directory: PathBuf,
    pub umask: u32,
    /// What `/proc/self/exe` shows, and the host's file for it.
    pub program: (Name, Option<Name>),
    /// The guest's inode number for each of the host's, in order of first sight.
    pub inodes: Arc<BTreeMap<(u64, u64), u64>>,
    /// How often the host's files have been changed, which no snapshot undoes.
    pub host_changes: u64,
}

impl Files {
    pub fn new(sandbox: Sandbox) -> Self {
        let mut files = Files {
            descriptors: BTreeMap::new(),
            open: BTreeMap::new(),
            pipes: BTreeMap::new(),
            last_id: 0,
            directory: sandbox.directory.clone().unwrap_or("/".into()),
            sandbox: sandbox.into(),
            umask: 0o022,
            program: Default::default(),
            inodes: Default::default(),
            host_changes: 0,
        };
        for (object, flags) in [(Object::Input, O_RDONLY), (Object::Output, O_WRONLY), (Object::Errors, O_WRONLY)] {
            files.add(object, flags).expect("there is room for three");
        }
        files
    }

    /// The C library reads this path as it starts. It has the real one only if it needs that, so that where a program is
    /// kept moves no count.
    pub fn set_program(&mut self, path: Option<&Path>, name: &[u8], needs_real_path: bool) {
        let real = path.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file());
        let shown = real.clone().filter(|_| needs_real_path).unwrap_or(Path::new("/bin").join(OsStr::from_bytes(name)));
        self.program = (Name::new(&shown), real.as_deref().map(Name::new));
    }

    fn new_id(&mut self) -> FileId {
        self.last_id += 1;
        self.last_id
    }

    fn free_descriptor(&self, least: u32) -> Result<u32> {
        (least..MOST_DESCRIPTORS).find(|fd| !self.descriptors.contains_key(fd)).ok_or(EMFILE)
    }

    /// Gives an object the lowest free descriptor.
    fn add(&mut self, object: Object, flags: u32) -> Result {
        let (fd, id) = (self.free_descriptor(0)?, self.new_id());
        self.open
            .insert(id, OpenFile { object, flags: flags & (O_ACCMODE | O_APPEND | O_NONBLOCK), offset: 0, changes: 0 });
        self.descriptors.insert(fd, (id, flags & O_CLOEXEC != 0));
        Ok(fd.into())
    }

    fn id(&self, fd: u32) -> Result<FileId> {
        self.descriptors.get(&fd).map(|&(id, _)| id).ok_or(EBADF)
    }

    fn file(&mut self, id: FileId) -> Result<&mut OpenFile> {
        self.open.get_mut(&id).ok_or(EBADF)
    }

    pub fn get(&mut self, fd: u32) -> Result<&mut OpenFile> {
        self.file(self.id(fd)?)
    }

    fn pipe(&mut self, id: FileId) -> &mut Pipe {
        self.pipes.entry(id).or_default()
    }

    /// Tells both ends of a pipe that it has changed.
    fn stir_pipe(&mut self, id: FileId) {
        for file in self.open.values_mut() {
            file.changes += u64::from(
                matches!(file.object, Object::Pipe { reads, writes, .. } if reads == Some(id) || writes == Some(id)),
            );
        }
    }

    fn close_ends(&mut self, reads: Option<FileId>, writes: Option<FileId>) {
        for id in reads.into_iter().chain(writes) {
            let pipe = self.pipe(id);
            *if reads == Some(id) { &mut pipe.has_no_reader } else { &mut pipe.has_no_writer } = true;
            if pipe.has_no_reader && pipe.has_no_writer {
                self.pipes.remove(&id);
            }
            self.stir_pipe(id);
        }
    }

    /// When a `timerfd` next becomes ready.
    pub fn deadline(&self, time: Time) -> Option<u64> {
        let deadline = |file: &OpenFile| match file.object {
            Object::Timer { timer, count: 0 } => timer.deadline(time, false),
            _ => None,
        };
        self.open.values().filter_map(deadline).min()
    }

    pub fn fire_timers(&mut self, time: Time) {
        for file in self.open.values_mut() {
            if let Object::Timer { timer, count } = &mut file.object {
                let expired = timer.expire(time);
                (*count, file.changes) = (*count + expired, file.changes + expired);
            }
        }
    }
}

impl Kernel<'_> {
    /// Closes the files that no descriptor and no mapping names.
    pub(crate) fn close_unused(&mut self) {
        let mapped = self.space.areas.0.values().filter_map(|area| Some(area.file?.0));
        let used: BTreeSet<_> = self.files.descriptors.values().map(|&(id, _)| id).chain(mapped).collect();
        for (_, file) in self.files.open.extract_if(.., |id, _| !used.contains(id)).collect::<Vec<_>>() {
            if let Object::Pipe { reads, writes, .. } = file.object {
                self.files.close_ends(reads, writes);
            }
        }
    }
}

impl crate::Process {
    /// How often it has changed the host's files.
    pub fn host_changes(&self) -> u64 {
        self.files.host_changes
    }
}
