//! The calls that change the tree of names.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::Path;

use super::open::{OWN_PROGRAM, Use};
use super::sandbox::Place;
use super::{AT_FDCWD, Name, Object};
use crate::Kernel;
use crate::errno::*;

const AT_REMOVEDIR: u32 = 0x200;
const AT_SYMLINK_FOLLOW: u32 = 0x400;
const RENAME_NOREPLACE: u32 = 1;

impl Kernel<'_> {
    fn change(&mut self, result: io::Result<()>) -> Result {
        self.files.host_changes += 1;
        result?;
        Ok(0)
    }

    /// A name that is to be made or taken away. That changes its folder, so a folder that is granted cannot go itself.
    fn entry(&mut self, at: (u32, u64)) -> Result<Place> {
        let place = self.place_at(at, false, Use::Write)?;
        if place.host.is_dir() {
            self.place(place.host.parent().ok_or(EBUSY)?, true, Use::Write)?;
        }
        Ok(place)
    }

    pub(crate) fn mkdirat(&mut self, directory: u32, address: u64, mode: u32) -> Result {
        // `mkdir -p` starts at the root.
        let path = self.path(directory, address)?;
        let known = self.files.sandbox.resolve(&path, false, false);
        ensure(!known.is_ok_and(|place| place.host.symlink_metadata().is_ok()), EEXIST)?;
        let place = self.place(&path, false, Use::Write)?;
        self.change(DirBuilder::new().mode(mode & 0o777 & !self.files.umask).create(place.host))
    }

    pub(crate) fn unlinkat(&mut self, directory: u32, address: u64, flags: u32) -> Result {
        let path = self.entry((directory, address))?.host;
        self.change(if flags & AT_REMOVEDIR != 0 { fs::remove_dir(path) } else { fs::remove_file(path) })
    }

    pub(crate) fn symlinkat(&mut self, target: u64, directory: u32, address: u64) -> Result {
        let (target, place) = (self.string(target)?, self.entry((directory, address))?);
        self.change(symlink(OsStr::from_bytes(&target), place.host))
    }

    /// The old name must be writable too, or the new one would lift the sandbox from its file.
    pub(crate) fn linkat(&mut self, old: (u32, u64), new: (u32, u64), flags: u32) -> Result {
        let (old, new) = (self.place_at(old, flags & AT_SYMLINK_FOLLOW != 0, Use::Write)?, self.entry(new)?);
        self.change(fs::hard_link(old.host, new.host))
    }

    pub(crate) fn renameat2(&mut self, old: (u32, u64), new: (u32, u64), flags: u32) -> Result {
        ensure(flags <= RENAME_NOREPLACE, EINVAL)?;
        let (old, new) = (self.entry(old)?, self.entry(new)?);
        ensure(flags == 0 || new.host.symlink_metadata().is_err(), EEXIST)?;
        self.change(fs::rename(&old.host, &new.host))?;
        let moved = |path: &Path| path.strip_prefix(&old.guest).ok().map(|rest| new.guest.iter().chain(rest).collect());
        self.files.directory = moved(&self.files.directory).unwrap_or(self.files.directory.clone());
        for file in self.files.open.values_mut() {
            if let Object::Host(super::HostFile { path, .. }) | Object::Directory { path, .. } = &mut file.object {
                moved(path.path()).inspect(|moved| *path = Name::new(moved));
            }
        }
        Ok(0)
    }

    pub(crate) fn truncate(&mut self, address: u64, length: u64) -> Result {
        let path = self.place_at((AT_FDCWD, address), true, Use::Write)?.host;
        ensure(path.metadata()?.is_file(), EINVAL)?;
        self.change(File::options().write(true).open(path).and_then(|file| file.set_len(length)))
    }

    pub(crate) fn fchmodat(&mut self, directory: u32, address: u64, mode: u32) -> Result {
        let path = self.place_at((directory, address), true, Use::Write)?.host;
        self.change(fs::set_permissions(path, Permissions::from_mode(mode & 0o777)))
    }

    pub(crate) fn fchmod(&mut self, fd: u32, mode: u32) -> Result {
        let Object::Host(host) = self.files.get(fd)?.object.clone() else { return Ok(0) };
        ensure(host.may_write, EPERM)?;
        self.change(host.file()?.set_permissions(Permissions::from_mode(mode & 0o777)))
    }

    pub(crate) fn readlinkat(&mut self, directory: u32, address: u64, buffer: u64, size: u32) -> Result {
        ensure(size as i32 > 0, EINVAL)?;
        let target = match self.path(directory, address)? {
            path if path == Path::new(OWN_PROGRAM) => self.files.program.0.path().to_owned(),
            path if self.special(&path).is_some() => return Err(EINVAL),
            path => fs::read_link(self.place(&path, false, Use::Look)?.host)?,
        };
        let bytes = target.as_os_str().as_bytes();
        let length = bytes.len().min(size as usize);
        self.put(buffer, &bytes[..length]).and(Ok(length as u64))
    }

    pub(crate) fn getcwd(&mut self, buffer: u64, size: u64) -> Result {
        let bytes = [self.files.directory.as_os_str().as_bytes(), b"\0"].concat();
        ensure(bytes.len() as u64 <= size, ERANGE)?;
        self.put(buffer, &bytes).and(Ok(bytes.len() as u64))
    }

    pub(crate) fn chdir(&mut self, address: u64) -> Result {
        let place = self.place_at((AT_FDCWD, address), true, Use::Look)?;
        ensure(place.host.metadata()?.is_dir(), ENOTDIR)?;
        self.files.directory = place.guest;
        Ok(0)
    }

    pub(crate) fn fchdir(&mut self, fd: u32) -> Result {
        let Object::Directory { path, .. } = &self.files.get(fd)?.object else { return Err(ENOTDIR) };
        self.files.directory = path.path().to_owned();
        Ok(0)
    }

    pub(crate) fn umask(&mut self, mask: u32) -> Result {
        Ok(std::mem::replace(&mut self.files.umask, mask & 0o777).into())
    }
}
