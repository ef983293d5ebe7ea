//! What a guest is given beside its own file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devices::Disk;
use loader::Isa;
use process::Sandbox;

use crate::Error;

/// The same on every host. The temporary directory is the one place that a program can write.
const ENVIRONMENT: [&str; 3] = ["HOME=/", "PATH=/usr/bin:/bin", "TMPDIR=."];

/// What a Linux program or a kernel is started with. Each field is the command's option of the same name.
///
/// By default a program can read its sysroot and no other file of the host.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Launch {
    /// Where a Linux program's own file is. Its last name becomes `argv[0]`.
    pub path: Option<PathBuf>,
    /// Another `argv[0]`.
    pub name: Option<OsString>,
    /// The other arguments. The program may read the regular files that they name.
    pub arguments: Vec<OsString>,
    /// Variables beside the simulator's own, as `NAME=VALUE`.
    pub env: Vec<OsString>,
    /// The root of its libraries; by default the installed cross toolchain's.
    pub sysroot: Option<PathBuf>,
    /// Its working directory, which it may read and write.
    pub directory: Option<PathBuf>,
    /// More files and folders that it may read.
    pub allow_read: Vec<PathBuf>,
    /// More that it may write.
    pub allow_write: Vec<PathBuf>,

    /// A kernel's initramfs.
    pub initrd: Option<Vec<u8>>,
    /// Its command line.
    pub append: Option<String>,
    /// RV64 firmware, to run in place of the simulator's stand-in.
    pub bios: Option<Vec<u8>>,
    /// An ELF file or a `System.map`, whose symbols replace the guest's own.
    pub symbols: Option<Vec<u8>>,
    /// A raw image for the virtio disk.
    pub disk: Option<PathBuf>,
    /// Whether the guest's writes reach that file.
    pub disk_write: bool,
    /// A Linux program for the kernel to run. The arguments, the variables and the sysroot are then its.
    pub run: Option<PathBuf>,
}

/// What is being started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guest {
    Bare,
    Kernel,
    Program,
}

fn unusable(option: &str, path: &Path, error: impl std::fmt::Display) -> Error {
    Error::Launch(format!("{option} {} cannot be used: {error}", path.display()))
}

impl Launch {
    /// Refuses what would have no effect.
    pub(crate) fn check(&self, guest: Guest, resumes: bool) -> Result<(), Error> {
        let (is_program, is_system) = (guest == Guest::Program, guest != Guest::Program);
        let has_program = is_program || self.run.is_some();
        let options = [
            ("arguments after `--`", !self.arguments.is_empty(), !resumes && (has_program || guest == Guest::Bare)),
            ("--env", !self.env.is_empty(), !resumes && has_program),
            ("--sysroot", self.sysroot.is_some(), has_program),
            ("--allow-read", !self.allow_read.is_empty(), has_program),
            ("--allow-write", !self.allow_write.is_empty(), is_program),
            ("--initrd", self.initrd.is_some(), !resumes && is_system),
            ("--append", self.append.is_some(), !resumes && is_system),
            ("--bios", self.bios.is_some(), !resumes && is_system),
            ("--disk", self.disk.is_some(), is_system),
            ("--disk-write", self.disk_write, is_system),
            ("--run", self.run.is_some(), !resumes && guest == Guest::Kernel),
        ];
        let (what, cure) = match guest {
            _ if resumes => ("this checkpoint, whose guest has started already", "leave that out"),
            Guest::Program => ("a Linux program", "leave that out, or use `simulate KERNEL --run PROGRAM`"),
            Guest::Kernel => {
                ("a kernel", "leave that out; a program on it is given with --run, and cannot write the host's files")
            }
            Guest::Bare => ("a bare-metal program", "leave that out, or pass --mode process if it is a Linux program"),
        };
        match options.into_iter().find(|&(_, is_given, applies)| is_given && !applies) {
            Some((option, ..)) => Err(Error::Launch(format!("{option} cannot be given to {what}; {cure}"))),
            None if self.disk_write && self.disk.is_none() => {
                Err(Error::Launch("--disk-write needs a disk; name one with --disk".into()))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn open_disk(&self) -> Result<Option<Disk>, Error> {
        self.disk
            .as_deref()
            .map(|path| Disk::open(path, self.disk_write).map_err(|error| unusable("--disk", path, error)))
            .transpose()
    }

    pub(crate) fn find_sysroot(&self, isa: Isa) -> Result<Option<PathBuf>, Error> {
        let checked = |path: PathBuf| {
            std::fs::read_dir(&path)
                .and_then(|_| path.canonicalize())
                .map_err(|error| unusable("--sysroot", &path, error))
        };
        self.sysroot.clone().or_else(|| isa.installed_sysroot()).map(checked).transpose()
    }

    /// The regular files that the arguments name, whole or behind an `=`: each as it is written, and on the host.
    pub(crate) fn named_files(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let texts = self.arguments.iter().map(|argument| argument.as_bytes());
        let paths = texts.flat_map(|text| [text].into_iter().chain(text.splitn(2, |&byte| byte == b'=').skip(1)));
        paths.map(|text| Path::new(OsStr::from_bytes(text))).filter_map(|path| {
            let host = self.directory.as_deref().unwrap_or(Path::new("/")).join(path);
            host.is_file().then_some((path, host))
        })
    }

    pub(crate) fn sandbox(&self, isa: Isa) -> Result<Sandbox, Error> {
        let mut sandbox = Sandbox::default();
        if let Some(path) = self.find_sysroot(isa)? {
            sandbox.set_sysroot(&path).map_err(|error| unusable("--sysroot", &path, error))?;
        }
        if let Some(path) = &self.directory {
            sandbox.set_directory(path).map_err(|error| unusable("the working directory", path, error))?;
        }
        for (option, paths, writable) in
            [("--allow-read", &self.allow_read, false), ("--allow-write", &self.allow_write, true)]
        {
            paths
                .iter()
                .try_for_each(|path| sandbox.grant(path, writable).map_err(|error| unusable(option, path, error)))?;
        }
        for path in self.named_files().map(|(_, host)| host).chain(self.path.clone().filter(|path| path.is_file())) {
            // It was there a moment ago. If it has gone, the program will find that out.
            _ = sandbox.grant(&path, false);
        }
        Ok(sandbox)
    }

    /// The name is without its folders, so that where a program is kept moves no count.
    pub(crate) fn argv(&self, path: Option<&Path>) -> Vec<Vec<u8>> {
        let name = self.name.as_deref().or(path.and_then(Path::file_name)).unwrap_or("a.out".as_ref());
        [name]
            .into_iter()
            .chain(self.arguments.iter().map(OsString::as_os_str))
            .map(|text| text.as_bytes().into())
            .collect()
    }

    pub(crate) fn environment(&self) -> Result<Vec<Vec<u8>>, Error> {
        let mut variables: Vec<Vec<u8>> = ENVIRONMENT.map(Vec::from).into();
        for variable in &self.env {
            let end = variable.as_bytes().iter().position(|&byte| byte == b'=').filter(|&at| at > 0);
            let end = end
                .ok_or_else(|| Error::Launch(format!("--env {} has no value; write NAME=VALUE", variable.display())))?;
            variables.retain(|known| !known.starts_with(&variable.as_bytes()[..=end]));
            variables.push(variable.as_bytes().into());
        }
        Ok(variables)
    }
}
