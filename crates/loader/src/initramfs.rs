//! An archive that Linux unpacks as its first file system.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cpio::NewcBuilder;

const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const CHARACTER_DEVICE: u32 = 0o020_000;

/// A `newc` archive in the making. The same calls give the same bytes.
#[derive(Default)]
pub struct Initramfs {
    bytes: Vec<u8>,
    paths: BTreeSet<PathBuf>,
}

impl Initramfs {
    /// Adds a folder and those above it.
    pub fn folder(&mut self, path: &Path) {
        if path.parent().is_some() {
            self.add(path, FOLDER | 0o777, (0, 0), &[]);
        }
    }

    /// Adds a file of under 4 GiB that anyone may run, unless the path is taken.
    pub fn file(&mut self, path: &Path, contents: &[u8]) {
        self.add(path, FILE | 0o755, (0, 0), contents);
    }

    /// Adds a character device with this major and minor number.
    pub fn device(&mut self, path: &Path, number: (u32, u32)) {
        self.add(path, CHARACTER_DEVICE | 0o666, number, &[]);
    }

    fn add(&mut self, path: &Path, mode: u32, (major, minor): (u32, u32), contents: &[u8]) {
        if !self.paths.insert(path.into()) {
            return;
        }
        self.folder(path.parent().unwrap_or(path));
        let name = String::from_utf8_lossy(path.strip_prefix("/").unwrap_or(path).as_os_str().as_bytes());
        let header =
            NewcBuilder::new(&name).ino(self.paths.len() as u32).mode(mode).rdev_major(major).rdev_minor(minor);
        let mut entry = header.write(&mut self.bytes, contents.len() as u32);
        entry.write_all(contents).and_then(|()| entry.finish()).expect("a vector takes every byte");
    }

    /// The archive.
    pub fn finish(self) -> Vec<u8> {
        cpio::newc::trailer(self.bytes).expect("a vector takes every byte")
    }
}
