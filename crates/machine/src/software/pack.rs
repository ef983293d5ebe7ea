//! Packs a Linux program, its libraries and its input files into an initramfs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use loader::{CodeRange, Image, Initramfs, Isa, Linking, Mode};
use process::find_in_sysroot;

use super::kernel::Awaited;
use crate::platform::Platform;
use crate::system::System;
use crate::{Error, Launch};

/// The kernel's log would be mixed with the program's errors.
pub(super) const COMMAND_LINE: &str = "quiet rdinit=/.tollgate/init";
const WORK: &str = "/work";
/// Those of `init.c`.
const MOST_COMMAND_BYTES: usize = 1 << 18;
const MOST_WORDS: usize = 4090;
const MOST_BYTES: u64 = 2 << 30;

struct Packer {
    archive: Initramfs,
    bytes: u64,
}

fn refuse(why: impl std::fmt::Display) -> Error {
    Error::Launch(format!("--run: {why}"))
}

/// Where a path of the working directory's is in the guest.
fn in_guest(path: &Path) -> PathBuf {
    Path::new(WORK).join(path).components().fold(PathBuf::new(), |mut all, step| {
        if step == Component::ParentDir {
            _ = all.pop()
        } else {
            all.push(step)
        }
        all
    })
}

impl Packer {
    fn file(&mut self, host: &Path, guest: &Path) -> Result<Vec<u8>, Error> {
        let unreadable = |error| refuse(format!("cannot read {}: {error}; check the path", host.display()));
        let found = host.metadata().map_err(unreadable)?;
        self.bytes += found.len();
        if !found.is_file() || guest.to_str().is_none() {
            return Err(refuse(format!("{} is not a regular file with a UTF-8 name; name another", host.display())));
        } else if self.bytes > MOST_BYTES {
            return Err(refuse("the files to pack are over 2 GiB; put them on a --disk"));
        }
        let contents = fs::read(host).map_err(unreadable)?;
        self.archive.file(guest, &contents);
        Ok(contents)
    }

    /// Links to folders are left out, since they may lead anywhere.
    fn tree(&mut self, host: &Path, guest: &Path) -> Result<(), Error> {
        let Ok(entries) = fs::read_dir(host) else { return self.file(host, guest).map(drop) };
        self.archive.folder(guest);
        let names: BTreeSet<_> = entries.filter_map(|entry| Some(entry.ok()?.file_name())).collect();
        let mut wanted =
            names.iter().filter(|name| host.join(name).symlink_metadata().is_ok_and(|it| it.is_dir() || it.is_file()));
        wanted.try_for_each(|name| self.tree(&host.join(name), &guest.join(name)))
    }

    /// Every library goes to `/lib`, where any dynamic linker looks.
    fn libraries(&mut self, program: &Path, linking: &Linking, isa: Isa, sysroot: Option<&Path>) -> Result<(), Error> {
        let Some(interpreter) = &linking.interpreter else { return Ok(()) };
        let find = |path: &str| find_in_sysroot(sysroot?, Path::new(path)).filter(|path| path.is_file());
        let missing = |name: &str| {
            refuse(format!(
                "the dynamic program needs {name}, which is not in the sysroot; name another with --sysroot, or link with -static"
            ))
        };
        self.file(
            &find(interpreter).ok_or_else(|| missing(&format!("the interpreter {interpreter}")))?,
            Path::new(interpreter),
        )?;
        let origin =
            program.canonicalize().ok().and_then(|path| Some(path.parent()?.to_str()?.to_owned())).unwrap_or_default();
        let own = linking
            .run_paths
            .iter()
            .map(|path| PathBuf::from(path.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin)));
        let folders = ["lib", "usr/lib", "lib64", "usr/lib64"]
            .into_iter()
            .flat_map(|it| [format!("/{it}/{}", isa.triple()), format!("/{it}")]);
        // The C library loads this one by itself, to cancel a thread.
        let optional = "libgcc_s.so.1";
        let (mut wanted, mut seen) = ([&[optional.into()], &linking.libraries[..]].concat(), BTreeSet::new());
        while let Some(name) = wanted.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let beside = own.clone().map(|folder| folder.join(&name)).find(|path| path.is_file());
            match beside.or_else(|| folders.clone().find_map(|folder| find(&format!("{folder}/{name}")))) {
                Some(host) => {
                    let bytes = self.file(&host, &Path::new("/lib").join(&name))?;
                    wanted.extend(
                        Image::parse_library(&bytes).iter().flat_map(|library| library.linking().libraries.clone()),
                    );
                }
                None if name == optional && !linking.libraries.contains(&name) => {}
                None => return Err(missing(&name)),
            }
        }
        Ok(())
    }
}

impl<P: Platform> System<P> {
    pub(super) fn pack(
        &mut self,
        path: &Path,
        isa: Isa,
        launch: &Launch,
        awaited: &mut Awaited,
    ) -> Result<Vec<u8>, Error> {
        let mut packer = Packer { archive: Initramfs::default(), bytes: 0 };
        ["/proc", "/sys", "/tmp", WORK].into_iter().for_each(|folder| packer.archive.folder(Path::new(folder)));
        for (name, number) in
            [("console", (5, 1)), ("null", (1, 3)), ("zero", (1, 5)), ("random", (1, 8)), ("urandom", (1, 9))]
        {
            packer.archive.device(&Path::new("/dev").join(name), number);
        }
        packer.archive.file(Path::new("/.tollgate/init"), P::INIT);

        let guest = Path::new("/.tollgate/bin").join(path.file_name().unwrap_or_default());
        let bytes = packer.file(path, &guest)?;
        let program = Image::parse(&bytes, None).map_err(|error| refuse(format!("{}: {error}", path.display())))?;
        if program.isa() != isa || program.mode() != Mode::Process {
            return Err(refuse(format!(
                "{} is not an {isa} Linux program, which this kernel needs; build it with {}-gcc",
                path.display(),
                isa.triple()
            )));
        }
        packer.libraries(path, program.linking(), isa, launch.find_sysroot(isa)?.as_deref())?;
        launch.named_files().try_for_each(|(written, host)| packer.file(&host, &in_guest(written)).map(drop))?;
        launch.allow_read.iter().try_for_each(|host| packer.tree(host, &in_guest(host)))?;

        let arguments = [guest.into_os_string().into_encoded_bytes()].into_iter().chain(launch.argv(Some(path)));
        let words: Vec<_> = arguments
            .map(|text| (b"a", text))
            .chain(launch.environment()?.into_iter().map(|text| (b"e", text)))
            .collect();
        let command: Vec<u8> = words.iter().flat_map(|(kind, text)| [&kind[..], text, b"\0"].concat()).collect();
        if command.len() > MOST_COMMAND_BYTES || words.len() > MOST_WORDS {
            return Err(refuse("the arguments are too long; the limits are 256 KiB and 4,000 words"));
        }
        packer.archive.file(Path::new("/.tollgate/command"), &command);
        // Its ranges are tried now, so that a bad one is refused. The kernel will choose where a movable one goes.
        self.own_declared(program.code_ranges(), 0)?;
        if program.linking().is_movable {
            for CodeRange { owner, addresses } in program.code_ranges() {
                self.cpu.forget_ranges(addresses.clone());
                awaited.push((
                    owner.clone(),
                    addresses.start.wrapping_sub(program.entry()),
                    addresses.end - addresses.start,
                ));
            }
        } else {
            self.program_symbols = program.into_symbols();
        }
        Ok(packer.archive.finish())
    }
}
