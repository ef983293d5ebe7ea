//! From a path to a file: the simulator's own `/dev` and `/proc`, or what the sandbox allows.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;

use super::sandbox::{Miss, Place};
use super::{AT_FDCWD, HostFile, Name, O_ACCMODE, O_CLOEXEC, O_RDONLY, O_WRONLY, Object};
use crate::errno::*;
use crate::{Kernel, Process};

const O_CREAT: u32 = 0o100;
const O_EXCL: u32 = 0o200;
const O_TRUNC: u32 = 0o1000;
const O_PATH: u32 = 0o10_000_000;
const O_TMPFILE: u32 = 0o20_000_000;
pub(super) const OWN_PROGRAM: &str = "/proc/self/exe";

/// Where run-time libraries look for what may well be absent. Out of bounds, they find nothing, and nobody is warned.
const PROBED: &[&str] = &[
    "/etc/ld.so.",
    "/etc/ld-musl",
    "/etc/localtime",
    "/etc/suid-debug",
    "/lib",
    "/usr/lib",
    "/usr/local/lib",
    "/usr/share/locale",
    "/usr/share/zoneinfo",
    "/proc/",
    "/sys/",
    "/dev/tty",
];

/// What a call wants with a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// To know what it is. The folders above those that are granted allow this.
    Look,
    Read,
    Write,
}

pub(super) enum Special {
    Object(Object),
    Descriptor(u32),
}

impl HostFile {
    /// Opens a regular file. Nothing else is let through: a device or a FIFO could make the run wait.
    pub(crate) fn open(place: &Place, flags: u32, mode: u32) -> Result<Self> {
        let mut host_flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        for (guest, host) in [(O_CREAT, OFlags::CREATE), (O_EXCL, OFlags::EXCL), (O_TRUNC, OFlags::TRUNC)] {
            host_flags.set(host, flags & guest != 0);
        }
        let mut options = File::options();
        options.read(flags & O_ACCMODE != O_WRONLY).write(flags & O_ACCMODE != O_RDONLY);
        let file = options.custom_flags(host_flags.bits() as i32).mode(mode).open(&place.host)?;
        let found = file.metadata()?;
        ensure(found.is_file(), EACCES)?;
        let (path, identity) = (Name::new(&place.guest), (found.dev(), found.ino()));
        Ok(HostFile { path, may_write: place.may_write, identity, file: Some(file.into()) })
    }
}

impl Process {
    pub(super) fn special(&self, path: &Path) -> Option<Special> {
        let text = |text: String| Object::Memory(Arc::new(saved::Bytes(text.into())));
        let ram = &self.space.tables.ram;
        Some(Special::Object(match path.to_str()? {
            "/dev/null" => Object::Null,
            "/dev/zero" => Object::Zero,
            "/dev/random" | "/dev/urandom" => Object::Random,
            "/proc/self/maps" => text(self.maps()),
            "/proc/cpuinfo" => text("processor\t: 0\n\n".into()),
            "/proc/meminfo" => text(format!(
                "MemTotal: {} kB\nMemFree: {} kB\n",
                (ram.end - ram.start) >> 10,
                (ram.end - self.space.tables.unused) >> 10
            )),
            "/sys/devices/system/cpu/online" | "/sys/devices/system/cpu/possible" => text("0\n".into()),
            other => {
                let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|name| *name == other);
                let numbered = || other.strip_prefix("/dev/fd/").or(other.strip_prefix("/proc/self/fd/"))?.parse().ok();
                return standard.map(|fd| fd as u32).or_else(numbered).map(Special::Descriptor);
            }
        }))
    }

    /// Resolves an absolute path for a use, or says which flag would allow that.
    pub(crate) fn place(&mut self, path: &Path, follows: bool, wanted: Use) -> Result<Place> {
        let path = match &self.files.program {
            (shown, Some(real)) if path == shown.path() || path == Path::new(OWN_PROGRAM) => real.path(),
            _ => path,
        };
        let refused = match self.files.sandbox.resolve(path, follows, wanted == Use::Write) {
            Ok(place) if wanted == Use::Look || place.may_read && (wanted == Use::Read || place.may_write) => {
                ensure(!path.as_os_str().as_bytes().ends_with(b"/") || !place.host.is_file(), ENOTDIR)?;
                return Ok(place);
            }
            Ok(place) => place.host,
            Err(Miss::Outside(path)) => path,
            Err(Miss::Error(errno)) => return Err(errno),
        };
        let bytes = refused.as_os_str().as_bytes();
        if wanted != Use::Write && PROBED.iter().any(|prefix| bytes.starts_with(prefix.as_bytes())) {
            return Err(ENOENT);
        }
        let (path, verb) = (loader::harmless(bytes), if wanted == Use::Write { "write" } else { "read" });
        self.warn(format!("the program was not allowed to {verb} {path}; --allow-{verb} with that path, or a folder above it, allows it"));
        Err(EACCES)
    }
}

impl Kernel<'_> {
    /// The absolute form of a path that may be relative to a directory.
    pub(super) fn path(&mut self, directory: u32, address: u64) -> Result<PathBuf> {
        let bytes = self.string(address)?;
        ensure(!bytes.is_empty(), ENOENT)?;
        let path = Path::new(OsStr::from_bytes(&bytes));
        if path.is_absolute() || directory == AT_FDCWD {
            return Ok(self.files.directory.join(path));
        }
        let Object::Directory { path: start, .. } = &self.files.get(directory)?.object else { return Err(ENOTDIR) };
        Ok(start.path().join(path))
    }

    pub(super) fn place_at(&mut self, (directory, address): (u32, u64), follows: bool, wanted: Use) -> Result<Place> {
        self.path(directory, address).and_then(|path| self.place(&path, follows, wanted))
    }

    pub(crate) fn openat(&mut self, directory: u32, address: u64, flags: u32, mode: u32) -> Result {
        let (path, abi) = (self.path(directory, address)?, self.abi());
        let flags = if flags & O_PATH != 0 { flags & (abi.o_directory | abi.o_nofollow | O_CLOEXEC) } else { flags };
        ensure(flags & O_ACCMODE != O_ACCMODE, EINVAL).and(self.files.free_descriptor(0))?;
        match self.special(&path) {
            // A file with no name is nothing to the host, wherever it is said to be.
            _ if flags & O_TMPFILE != 0 => return self.files.add(Object::Memory(Default::default()), flags),
            Some(Special::Object(object)) => return self.files.add(object, flags),
            Some(Special::Descriptor(fd)) => return self.dup(fd, 0, flags & O_CLOEXEC != 0),
            None => {}
        }
        let (writes, is_new) =
            (flags & (O_ACCMODE | O_CREAT | O_TRUNC) != 0, flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL);
        let place =
            self.place(&path, flags & abi.o_nofollow == 0 && !is_new, if writes { Use::Write } else { Use::Read })?;
        let object = match place.host.symlink_metadata() {
            Ok(_) if is_new => return Err(EEXIST),
            Ok(found) if found.is_symlink() => return Err(ELOOP),
            Ok(found) if found.is_dir() => {
                ensure(!writes, EISDIR)?;
                Object::Directory { path: Name::new(&place.guest), entries: Default::default() }
            }
            Ok(_) if flags & abi.o_directory != 0 => return Err(ENOTDIR),
            Ok(found) if !found.is_file() => {
                let path = loader::harmless(place.guest.as_os_str().as_bytes());
                self.warn(format!(
                    "the program may open only regular files, and {path} is none; give it on standard input"
                ));
                return Err(EACCES);
            }
            _ => Object::Host(HostFile::open(&place, flags, mode & 0o777 & !self.files.umask)?),
        };
        self.files.host_changes += u64::from(flags & (O_CREAT | O_TRUNC) != 0);
        self.files.add(object, flags)
    }
}
