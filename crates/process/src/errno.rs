//! How a system call fails.

use std::io::{self, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub u16);

pub(crate) type Result<T = u64> = std::result::Result<T, Errno>;

macro_rules! errnos {
    ($($name:ident $number:literal)*) => { $(pub(crate) const $name: Errno = Errno($number);)* };
}

errnos! {
    EPERM 1  ENOENT 2  ESRCH 3  EINTR 4  EIO 5  EBADF 9  ECHILD 10  EAGAIN 11  ENOMEM 12  EACCES 13  EFAULT 14  EBUSY 16
    EEXIST 17  EXDEV 18  ENODEV 19  ENOTDIR 20  EISDIR 21  EINVAL 22  EMFILE 24  ENOTTY 25  EFBIG 27  ENOSPC 28  ESPIPE 29
    EROFS 30  EPIPE 32  ERANGE 34  ENAMETOOLONG 36  ENOSYS 38  ENOTEMPTY 39  ELOOP 40  ENOTSOCK 88  EOPNOTSUPP 95
    EAFNOSUPPORT 97  ETIMEDOUT 110
}

/// The guest never sees these. The call must be tried again later; or it has set the registers itself.
pub(crate) const BLOCKS: Errno = Errno(512);
pub(crate) const NO_RESULT: Errno = Errno(513);

/// By kind, since the host's numbers need not be Linux's.
impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => ENOENT,
            ErrorKind::PermissionDenied => EACCES,
            ErrorKind::AlreadyExists => EEXIST,
            ErrorKind::NotADirectory => ENOTDIR,
            ErrorKind::IsADirectory => EISDIR,
            ErrorKind::DirectoryNotEmpty => ENOTEMPTY,
            ErrorKind::ReadOnlyFilesystem => EROFS,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => ENOSPC,
            ErrorKind::FileTooLarge => EFBIG,
            ErrorKind::CrossesDevices => EXDEV,
            ErrorKind::ResourceBusy => EBUSY,
            ErrorKind::InvalidFilename => ENAMETOOLONG,
            ErrorKind::InvalidInput => EINVAL,
            _ if error.raw_os_error() == Some(rustix::io::Errno::MFILE.raw_os_error()) => EMFILE,
            _ => EIO,
        }
    }
}

pub(crate) fn ensure(holds: bool, otherwise: Errno) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}
