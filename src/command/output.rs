//! Writing the files that the user names. A regular file appears whole or not at all.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::{NamedTempFile, TempPath};

/// A place that was found to be writable, so that a long run does not end in an error.
pub struct Destination {
    /// As the user wrote it.
    name: PathBuf,
    place: Place,
}

enum Place {
    /// A regular file, old or new, at a path without links. It is replaced.
    File(PathBuf),
    /// A pipe, a device or an inherited descriptor. It is written in place.
    Stream(File),
}

/// The files that one command writes. None may replace another, or an input.
pub struct Outputs<'a> {
    inputs: &'a [&'a Path],
    claimed: Vec<PathBuf>,
}

impl<'a> Outputs<'a> {
    pub fn new(inputs: &'a [&'a Path]) -> Self {
        Outputs { inputs, claimed: Vec::new() }
    }

    pub fn claim(&mut self, name: &Option<PathBuf>) -> Result<Option<Destination>> {
        let destination = name.as_deref().map(|name| Destination::check(name, self.inputs)).transpose()?;
        if let Some(Destination { name, place: Place::File(path) }) = &destination {
            ensure!(
                !self.claimed.contains(path),
                "two outputs name the same file, {}; give each its own",
                name.display()
            );
            self.claimed.push(path.clone());
        }
        Ok(destination)
    }
}

impl Destination {
    /// Checks that `name` can be written and is none of the `inputs`.
    pub fn check(name: &Path, inputs: &[&Path]) -> Result<Destination> {
        let place = Place::find(name, inputs).with_context(|| cannot_write(name))?;
        Ok(Destination { name: name.to_owned(), place })
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Writes all of it at once.
    pub fn write(self, contents: impl AsRef<[u8]>) -> Result<()> {
        let mut writer = self.open()?;
        writer.file.write_all(contents.as_ref()).with_context(|| cannot_write(&writer.name))?;
        writer.finish()
    }

    pub fn open(self) -> Result<Writer> {
        let (file, rename) = match self.place {
            Place::Stream(file) => (file, None),
            Place::File(path) => {
                let (file, temporary) = temporary_beside(&path).with_context(|| cannot_write(&self.name))?.into_parts();
                (file, Some((temporary, path)))
            }
        };
        Ok(Writer { name: self.name, file: BufWriter::with_capacity(1 << 16, file), rename })
    }
}

impl Place {
    fn find(name: &Path, inputs: &[&Path]) -> Result<Place> {
        if name == Path::new("-") {
            return Ok(Place::Stream(duplicate(io::stdout())?));
        }
        ensure!(!name.as_os_str().as_encoded_bytes().ends_with(b"/"), "it names a directory; name a file in it");
        if let Ok(existing) = fs::metadata(name) {
            ensure!(!existing.is_dir(), "it is a directory; name a file in it");
            let is_this = |other: io::Result<Metadata>| {
                other.is_ok_and(|other| (other.dev(), other.ino()) == (existing.dev(), existing.ino()))
            };
            if existing.is_file() && inputs.iter().any(|input| is_this(fs::metadata(input))) {
                bail!("it is an input of this run; choose another name");
            }
            // With `--json /dev/stdout > log`, replacing the log would lose the guest's output.
            for stream in [duplicate(io::stdout())?, duplicate(io::stderr())?] {
                if is_this(stream.metadata()) {
                    return Ok(Place::Stream(stream));
                }
            }
            // Opening also shows that a regular file is not write-protected.
            let file = File::options().append(true).open(name).map_err(explain)?;
            if !existing.is_file() || name.starts_with("/dev/fd") || name.starts_with("/proc") {
                return Ok(Place::Stream(file));
            }
        }
        let path = follow_links(name).map_err(explain)?;
        temporary_beside(&path).map_err(explain)?;
        Ok(Place::File(path))
    }
}

/// An output in progress. Dropping it leaves a regular file as it was.
pub struct Writer {
    name: PathBuf,
    file: BufWriter<File>,
    rename: Option<(TempPath, PathBuf)>,
}

impl Writer {
    /// Serves `write!` and `writeln!`.
    pub fn write_fmt(&mut self, text: std::fmt::Arguments<'_>) -> Result<()> {
        self.file.write_fmt(text).with_context(|| cannot_write(&self.name))
    }

    pub fn stream(&mut self) -> &mut impl Write {
        &mut self.file
    }

    pub fn finish(mut self) -> Result<()> {
        let context = || cannot_write(&self.name);
        self.file.flush().with_context(context)?;
        if let Some((temporary, path)) = self.rename {
            self.file.get_ref().sync_all().with_context(context)?;
            temporary.persist(path).map_err(|failure| failure.error).with_context(context)?;
        }
        Ok(())
    }
}

/// An unbuffered handle on a standard stream.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Where a write to `name` lands, even through a link to a file that does not exist yet.
fn follow_links(name: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(name)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(file)) = (path.parent(), path.file_name()) else {
            return Err(ErrorKind::NotFound.into());
        };
        let folder = folder.canonicalize()?;
        let resolved = folder.join(file);
        match fs::symlink_metadata(&resolved) {
            Ok(metadata) if metadata.is_symlink() => path = folder.join(fs::read_link(resolved)?),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Ok(resolved),
        }
    }
    Err(io::Error::other("its symbolic links form a loop; choose another name"))
}

/// A hidden file that a rename can turn into `path`, with the permissions that `path` has or would get.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let file =
        tempfile::Builder::new().prefix(".simulate-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(existing) = fs::metadata(path) {
        // Some file systems have no permissions to set.
        let _ = file.as_file().set_permissions(existing.permissions());
    }
    Ok(file)
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("its directory does not exist; create it, or choose another"),
        ErrorKind::PermissionDenied => {
            anyhow!("permission denied; make it and its directory writable, or choose another")
        }
        _ => error.into(),
    }
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}
