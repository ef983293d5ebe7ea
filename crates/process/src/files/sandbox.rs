//! Which of the host's files a program may use.
//!
//! The program has the host's paths, with its sysroot laid over them. Each path is resolved here, a name at a time, and
//! the host is only ever given one without `..` or links. It is not even asked about a name that leads out of bounds.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::errno::*;

/// Linux's `MAXSYMLINKS`.
const MOST_LINKS: usize = 40;

/// The files that a program may use. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    pub(crate) sysroot: Option<PathBuf>,
    /// Where the program starts.
    pub(crate) directory: Option<PathBuf>,
    /// Files and trees, each with whether it may be written.
    grants: Vec<(PathBuf, bool)>,
    /// The folders and links on the way to those.
    passages: BTreeSet<PathBuf>,
}

/// Where a path leads. Its last name need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub host: PathBuf,
    /// The same as the program would write it.
    pub guest: PathBuf,
    pub may_read: bool,
    pub may_write: bool,
}

pub(crate) enum Miss {
    /// It leads out of bounds, to about here.
    Outside(PathBuf),
    Error(Errno),
}

fn names(path: &Path) -> impl DoubleEndedIterator<Item = OsString> {
    let is_step = |component: &Component| matches!(component, Component::Normal(_) | Component::ParentDir);
    path.components().filter(is_step).map(|component| component.as_os_str().to_owned())
}

/// Resolves an absolute path below `root`, asking before each step.
fn walk(
    root: &Path,
    path: &Path,
    follows: bool,
    mut may_enter: impl FnMut(&Path) -> bool,
) -> std::result::Result<PathBuf, Miss> {
    let (mut place, mut left, mut links) = (root.to_owned(), names(path).rev().collect::<Vec<_>>(), 0);
    while let Some(name) = left.pop() {
        if name == ".." {
            if place != root {
                place.pop();
            }
            continue;
        }
        place.push(name);
        if !may_enter(&place) {
            place.extend(left.iter().rev());
            return Err(Miss::Outside(place));
        }
        match fs::symlink_metadata(&place) {
            Ok(found) if found.is_symlink() && (follows || !left.is_empty()) => {
                links += 1;
                let target = fs::read_link(&place).ok().filter(|_| links <= MOST_LINKS).ok_or(Miss::Error(ELOOP))?;
                place.pop();
                if target.is_absolute() {
                    place = root.to_owned();
                }
                left.extend(names(&target).rev());
            }
            Ok(found) if !found.is_dir() && !left.is_empty() => return Err(Miss::Error(ENOTDIR)),
            Err(error) if error.kind() != io::ErrorKind::NotFound || !left.is_empty() => {
                return Err(Miss::Error(error.into()));
            }
            _ => {}
        }
    }
    Ok(place)
}

fn walk_sysroot(sysroot: &Path, path: &Path, follows: bool) -> Option<PathBuf> {
    let find =
        |path: &Path| walk(sysroot, path, follows, |_| true).ok().filter(|found| found.symlink_metadata().is_ok());
    // Packages that are unpacked by hand lack the link from `/lib` to `/usr/lib`.
    find(path).or_else(|| find(&Path::new("/usr/lib").join(path.strip_prefix("/lib").ok()?)))
}

/// The host's path for an absolute one in a sysroot, if that exists. Links stay inside the sysroot.
pub fn find_in_sysroot(sysroot: &Path, path: &Path) -> Option<PathBuf> {
    walk_sysroot(sysroot, path, true)
}

impl Sandbox {
    /// Lays a folder over `/`, to be read.
    pub fn set_sysroot(&mut self, folder: &Path) -> io::Result<()> {
        fs::read_dir(folder)?;
        self.sysroot = Some(folder.canonicalize()?);
        Ok(())
    }

    /// Starts the program in a folder, which it may read and write.
    pub fn set_directory(&mut self, folder: &Path) -> io::Result<()> {
        fs::read_dir(folder)?;
        self.directory = Some(folder.canonicalize()?);
        self.grant(folder, true)
    }

    /// Lets it read a file or a tree, and perhaps write or create that.
    pub fn grant(&mut self, path: &Path, writable: bool) -> io::Result<()> {
        if !writable {
            fs::metadata(path)?;
        }
        let found = walk(Path::new("/"), &std::path::absolute(path)?, true, |step| {
            self.passages.insert(step.into());
            true
        });
        self.grants.push((found.or(Err(io::ErrorKind::NotFound))?, writable));
        Ok(())
    }

    fn allows(&self, path: &Path, writes: bool) -> bool {
        self.grants.iter().any(|(granted, writable)| path.starts_with(granted) && (*writable || !writes))
    }

    /// Resolves an absolute path. `follows` is for a link at its end. The sysroot hides no file from one who `writes`.
    pub(crate) fn resolve(&self, path: &Path, follows: bool, writes: bool) -> std::result::Result<Place, Miss> {
        if let Some(sysroot) = self.sysroot.as_ref().filter(|_| !writes && !self.is_own(path))
            // A sysroot in a folder that the program may write could have been swapped for a link.
            && sysroot.canonicalize().is_ok_and(|real| real == *sysroot)
            && let Some(host) = walk_sysroot(sysroot, path, follows)
        {
            let guest = Path::new("/").join(host.strip_prefix(sysroot).unwrap_or(&host));
            return Ok(Place { host, guest, may_read: true, may_write: false });
        }
        let host =
            walk(Path::new("/"), path, follows, |step| self.passages.contains(step) || self.allows(step, false))?;
        Ok(Place {
            guest: host.clone(),
            may_read: self.allows(&host, false),
            may_write: self.allows(&host, true),
            host,
        })
    }

    /// Whether a path is in something that the user named, which the sysroot must not hide. A grant of `/` names nothing.
    fn is_own(&self, path: &Path) -> bool {
        self.grants.iter().any(|(granted, _)| granted.parent().is_some() && path.starts_with(granted))
    }

    pub(crate) fn find_readable(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(&Path::new("/").join(path), true, false)
            .ok()
            .filter(|place| place.may_read)
            .map(|place| place.host)
    }
}
