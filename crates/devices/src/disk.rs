//! A raw disk image. Unless it is asked to write, it keeps the guest's changes in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::sync::Arc;

use saved::{Bytes, Exchange};

pub(crate) const SECTOR: u64 = 512;

/// A clone shares the file, and has its own changes from then on.
#[derive(Clone, Debug)]
pub struct Disk {
    file: Arc<File>,
    length: u64,
    writes_file: bool,
    /// The sectors that differ from the file.
    changed: Arc<BTreeMap<u64, Arc<[u8; SECTOR as usize]>>>,
    file_writes: u64,
}

impl Disk {
    /// Opens an image. An error's text names the cause and the cure.
    pub fn open(path: &Path, writes_file: bool) -> io::Result<Disk> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let kind = path.metadata()?.file_type();
        if !kind.is_file() && !kind.is_block_device() {
            return refuse("it is not a regular file; name a raw disk image");
        }
        let mut file = File::options().read(true).write(writes_file).open(path)?;
        let locked = if writes_file { file.try_lock() } else { file.try_lock_shared() };
        if matches!(locked, Err(std::fs::TryLockError::WouldBlock)) {
            return refuse("another run is using it, and one of the two would write it; wait, or use a copy");
        }
        let length = file.seek(SeekFrom::End(0))?;
        let disk = Disk { file: file.into(), length, writes_file, changed: Default::default(), file_writes: 0 };
        let mut first = [0; SECTOR as usize];
        disk.read(0, &mut first)?;
        match first {
            _ if length == 0 => refuse("it is empty; make a file system with `mke2fs -d FOLDER FILE SIZE`"),
            [b'Q', b'F', b'I', 0xfb, ..] => refuse("it is a qcow2 image; convert it with `qemu-img convert -O raw`"),
            [0x1f, 0x8b, 8, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => refuse("it is compressed; unpack it first"),
            _ => Ok(disk),
        }
    }

    /// A last sector that is cut short counts, and ends in zeros.
    pub(crate) fn sectors(&self) -> u64 {
        self.length.div_ceil(SECTOR)
    }

    /// How often it has written the host's file, which no snapshot undoes.
    pub fn file_writes(&self) -> u64 {
        self.file_writes
    }

    /// Whether it writes that file.
    pub fn writes_file(&self) -> bool {
        self.writes_file
    }

    /// Reads whole sectors.
    pub(crate) fn read(&self, first: u64, bytes: &mut [u8]) -> io::Result<()> {
        let held = self.length.saturating_sub(first * SECTOR).min(bytes.len() as u64) as usize;
        self.file.read_exact_at(&mut bytes[..held], first * SECTOR)?;
        bytes[held..].fill(0);
        for (sector, contents) in self.changed.range(first..first + bytes.len() as u64 / SECTOR) {
            bytes.as_chunks_mut().0[(sector - first) as usize] = **contents;
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, first: u64, bytes: &[u8]) -> io::Result<()> {
        if self.writes_file {
            (self.file_writes, self.length) =
                (self.file_writes + 1, self.length.max(first * SECTOR + bytes.len() as u64));
            return self.file.write_all_at(bytes, first * SECTOR);
        }
        Arc::make_mut(&mut self.changed)
            .extend((first..).zip(bytes.as_chunks().0.iter().map(|&sector| Arc::new(sector))));
        Ok(())
    }

    pub(crate) fn flush(&self) -> io::Result<()> {
        if self.writes_file { self.file.sync_data() } else { Ok(()) }
    }

    fn checksum(&self) -> Option<(u64, u32)> {
        let (mut sum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 20]);
        for offset in (0..self.length).step_by(buffer.len()) {
            let piece = &mut buffer[..(self.length - offset).min(1 << 20) as usize];
            self.file.read_exact_at(piece, offset).ok()?;
            sum.update(piece);
        }
        Some((self.length, sum.finalize()))
    }

    /// Lists its state: the changes, and a checksum of the file that they apply to.
    pub fn exchange(&mut self, x: &mut Exchange) {
        if x.swap("checksum", || self.checksum()).is_some_and(|old| old != self.checksum()) {
            return x.fail(
                "its disk image has changed since it was saved; give --disk a copy of the image as it was".into(),
            );
        }
        let list = || self.changed.iter().map(|(&sector, bytes)| (sector, Bytes(bytes.to_vec()))).collect::<Vec<_>>();
        for (sector, Bytes(bytes)) in x.swap("changed_sectors", list).unwrap_or_default() {
            if x.require("changed_sectors", sector < self.sectors() && bytes.len() as u64 == SECTOR)
                && let Err(error) = self.write(sector, &bytes)
            {
                return x.fail(format!("its disk image cannot be written: {error}"));
            }
        }
    }
}
