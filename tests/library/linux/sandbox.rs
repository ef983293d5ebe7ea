//! A program reads and writes only what it was given.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;

/// A working directory, a sysroot and a named file, beside a folder that the program is not given.
pub struct World {
    root: TempDir,
    pub launch: Launch,
}

impl World {
    pub fn new() -> World {
        let mut world = World { root: TempDir::new().unwrap(), launch: Launch::default() };
        for folder in ["work/sub", "work2", "sysroot/etc", "sysroot/usr/lib", "outside"] {
            fs::create_dir_all(world.path(folder)).unwrap();
        }
        for file in ["work/own", "sysroot/etc/motd", "sysroot/usr/lib/so", "named"] {
            fs::write(world.path(file), file).unwrap();
        }
        for file in ["outside/secret", "work2/secret", "secret"] {
            fs::write(world.path(file), "SECRET").unwrap();
        }
        for (link, target) in [("work/up", "../outside".into()), ("work/link", world.path("secret"))] {
            symlink::<PathBuf, _>(target, world.path(link)).unwrap();
        }
        for (link, target) in [("sysroot/etc/up", "../../outside".into()), ("sysroot/etc/link", world.path("secret"))] {
            symlink::<PathBuf, _>(target, world.path(link)).unwrap();
        }
        (world.launch.directory, world.launch.sysroot) = (Some(world.path("work")), Some(world.path("sysroot")));
        world.launch.arguments = vec!["--input=../named".into()];
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    /// Ways to a secret.
    pub fn escapes(&self) -> Vec<String> {
        let absolute = ["secret", "work/../secret", "work/up/secret"].map(|name| self.path(name).display().to_string());
        let others = "../secret sub/../../secret ../work2/secret up/secret link ../named/../secret up/../secret \
                      /etc/up/secret /etc/link /etc/../../secret /proc/self/cwd/../secret /dev/fd/3/../../secret";
        others.split(' ').map(String::from).chain(absolute).collect()
    }

    /// All but the working directory: each name with its mode, its count of links and its contents.
    pub fn rest(&self) -> Vec<(PathBuf, u32, u64, Vec<u8>)> {
        let (mut found, mut left) = (Vec::new(), vec![self.path("")]);
        while let Some(path) = left.pop() {
            let kind = fs::symlink_metadata(&path).unwrap();
            if kind.is_dir() {
                let names = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path());
                left.extend(names.filter(|name| *name != self.path("work")));
            }
            found.push((path.clone(), kind.mode(), kind.nlink(), fs::read(path).unwrap_or_default()));
        }
        found.sort();
        assert!(self.path("work").is_dir());
        found
    }
}

/// Each call that would change what a path names, or give it a second name.
fn changes(path: &str) -> Vec<(u64, Vec<Argument<'_>>)> {
    let (here, path) = (Number(AT_FDCWD), Text(path.as_bytes()));
    let (linkat, truncate, fchmodat, renameat2) = (37, 45, 53, 276);
    let opens = [1, O_RDWR, O_CREAT, 0o1000].map(|flags| (OPENAT, vec![here, path, Number(flags)]));
    let others = [
        (truncate, vec![path]),
        (fchmodat, vec![here, path, Number(0o777)]),
        (linkat, vec![here, path, here, Text(b"new"), Number(0x400)]),
        (renameat2, vec![here, path, here, Text(b"new")]),
        (renameat2, vec![here, Text(b"own"), here, path]),
        (UNLINKAT, vec![here, path]),
        (UNLINKAT, vec![here, path, Number(0x200)]),
        (MKDIRAT, vec![here, path]),
        (SYMLINKAT, vec![Text(b"own"), here, path]),
    ];
    opens.into_iter().chain(others).collect()
}

#[test]
fn it_reads_its_sysroot_its_directory_and_its_arguments() {
    for start in STARTS {
        let world = World::new();
        let mut caller = Caller::new(start, "", &world.launch);
        let in_sysroot = [("/etc/motd", "sysroot/etc/motd"), ("/lib/so", "sysroot/usr/lib/so")];
        for (path, text) in [("sub/../own", "work/own"), ("../named", "named")].into_iter().chain(in_sysroot) {
            let fd = caller.open(path, 0);
            assert_eq!(caller.read(fd), text.as_bytes());
        }
        let fd = caller.open("sub/new", O_RDWR | O_CREAT);
        assert_eq!(caller.write(fd, b"made"), 4);
        assert_eq!(fs::read(world.path("work/sub/new")).unwrap(), b"made");
        assert_eq!(caller.warnings(), [""; 0]);
    }
}

#[test]
fn no_path_leads_out() {
    for start in STARTS {
        let world = World::new();
        let (mut caller, before) = (Caller::new(start, "", &world.launch), world.rest());
        assert_eq!(caller.open("sub", 0), 3);
        assert_eq!(caller.call(SYMLINKAT, &[Text(b".."), Number(AT_FDCWD), Text(b"made")]), 0);
        for path in world.escapes().iter().map(String::as_str).chain(["made/secret"]) {
            let newfstatat = [Number(AT_FDCWD), Text(path.as_bytes()), Buffer];
            assert!(caller.open(path, 0) < 0 && caller.call(79, &newfstatat) < 0, "{path}");
        }
        assert_eq!(caller.call(OPENAT, &[Number(3), Text(b"../../secret")]), EACCES);
        // It cannot list a folder that it may pass through, nor tell which names outside exist.
        assert_eq!(["..", "../secret", "../absent"].map(|path| caller.open(path, 0)), [EACCES; 3]);

        let read_only = ["../named", "/etc/motd", "../new", "up/new", ".."].map(String::from);
        for path in world.escapes().iter().chain(&read_only).filter(|path| *path != "link") {
            for (number, arguments) in changes(path) {
                assert!(caller.call(number, &arguments) < 0, "call {number} on {path}");
            }
        }
        let renameat2 = [Number(AT_FDCWD), Text(b"../work"), Number(AT_FDCWD), Text(b"sub/moved")];
        assert_eq!(caller.call(276, &renameat2), EACCES);
        assert_eq!(world.rest(), before);
    }
}

#[test]
fn a_descriptor_for_reading_stays_one() {
    let world = World::new();
    let (mut caller, before) = (Caller::new(RAM, "", &world.launch), world.rest());
    assert_eq!(caller.open("../named", 0), 3);
    let again = caller.open("/proc/self/fd/3", O_RDWR);
    let (fcntl, ftruncate, fchmod, mprotect) = (25, 46, 52, 226);
    caller.call(fcntl, &[Number(3), Number(4), Number(O_RDWR)]);
    assert_eq!([caller.write(3, b"x"), caller.write(again, b"x")], [EBADF; 2]);
    assert!(caller.call(ftruncate, &[Number(3)]) < 0 && caller.call(fchmod, &[Number(3), Number(0o777)]) < 0);
    let shared = |protection| [0, 4096, protection, 1, 3].map(Number);
    assert_eq!(caller.call(MMAP, &shared(3)), EACCES);
    let address = caller.call(MMAP, &shared(1)) as u64;
    assert_eq!(caller.call(mprotect, &[address, 4096, 3].map(Number)), EACCES);
    assert_eq!(world.rest(), before);
}

#[test]
fn a_refusal_names_the_flag_that_lifts_it() {
    let mut world = World::new();
    let mut caller = Caller::new(RAM, "", &world.launch);
    assert_eq!([caller.open("up/secret", 0), caller.open("../named", O_RDWR)], [EACCES; 2]);
    let expected = [("outside/secret", "--allow-read"), ("named", "--allow-write")];
    assert_eq!(caller.warnings().len(), 2);
    for (warning, (name, flag)) in caller.warnings().iter().zip(expected) {
        assert!(warning.contains(world.path(name).to_str().unwrap()) && warning.contains(flag), "{warning}");
    }

    (world.launch.allow_read, world.launch.allow_write) = (vec![world.path("outside")], vec![world.path("named")]);
    let mut caller = Caller::new(RAM, "", &world.launch);
    assert_eq!([caller.open("up/secret", 0), caller.open("../named", O_RDWR)], [3, 4]);
    assert_eq!([caller.open("up/secret", O_RDWR), caller.open("../secret", 0)], [EACCES; 2]);
}

#[test]
fn by_default_the_library_gives_nothing() {
    let (world, mut caller) = (World::new(), Caller::new(RAM, "", &Launch::default()));
    for path in [&world.path("named"), Path::new("Cargo.toml"), &crate::common::path("Cargo.toml")] {
        assert_eq!(caller.open(path.to_str().unwrap(), 0), EACCES);
    }
}
