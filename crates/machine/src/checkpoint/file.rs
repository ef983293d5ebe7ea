//! A checkpoint's container: a line that names it, and then one gzip stream, whose checksum covers all.
//!
//! The stream has a CBOR map from each section's name to its version and its named values. The pages of RAM follow,
//! each as its address in 8 little-endian bytes and its contents.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use core_isa::Pages;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use saved::{Exchange, Record};

use crate::Error;
use crate::keys::MAX_MEMORY;

const MAGIC: &[u8] = b"Tollgate checkpoint ";
const CONTAINER: &[u8] = b"1\n";
/// No section has had a second yet. One that gets one must go on reading the first.
const VERSION: u32 = 1;

#[derive(Default)]
pub(crate) struct Checkpoint {
    sections: BTreeMap<String, (u32, Record)>,
    pub pages: Pages,
}

pub(super) fn refuse(why: impl std::fmt::Display) -> Error {
    Error::Checkpoint(format!("this checkpoint cannot be resumed: {why}"))
}

fn damaged(why: impl std::fmt::Display) -> Error {
    refuse(format!("it is truncated or corrupt ({why}); copy or save it again"))
}

impl Checkpoint {
    /// Whether a file starts as a checkpoint does, as far as it goes.
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC) || bytes.len() > 3 && MAGIC.starts_with(bytes)
    }

    pub fn add(&mut self, name: &str, list: impl FnOnce(&mut Exchange)) {
        self.sections.insert(name.into(), (VERSION, Record::save(list)));
    }

    pub fn has(&self, name: &str) -> bool {
        self.sections.contains_key(name)
    }

    pub fn section(&self, name: &str) -> Result<&Record, Error> {
        match self.sections.get(name) {
            Some((VERSION, record)) => Ok(record),
            Some((version, _)) => Err(refuse(format!(
                "its section `{name}` has version {version}, and this release reads {VERSION}; upgrade Tollgate"
            ))),
            None => Err(damaged(format!("it has no section `{name}`"))),
        }
    }

    pub fn load(&self, name: &str, list: impl FnOnce(&mut Exchange)) -> Result<(), Error> {
        self.section(name)?.load(list).map_err(refuse)
    }

    pub fn write(&self, writer: &mut dyn Write) -> io::Result<()> {
        writer.write_all(&[MAGIC, CONTAINER].concat())?;
        let mut stream = BufWriter::new(GzEncoder::new(writer, Compression::new(2)));
        ciborium::into_writer(&self.sections, &mut stream).map_err(|error| match error {
            ciborium::ser::Error::Io(error) => error,
            other => io::Error::other(other),
        })?;
        for (address, page) in self.pages.iter() {
            stream.write_all(&address.to_le_bytes()).and_then(|()| stream.write_all(&page[..]))?;
        }
        stream.into_inner()?.finish()?.flush()
    }

    pub fn read(bytes: &[u8]) -> Result<Checkpoint, Error> {
        let rest = bytes
            .strip_prefix(MAGIC)
            .filter(|rest| rest.len() > CONTAINER.len())
            .ok_or_else(|| damaged("it has no contents"))?;
        let rest = rest
            .strip_prefix(CONTAINER)
            .ok_or_else(|| refuse("it is corrupt, or of a later release; save it again, or upgrade Tollgate"))?;
        let mut stream = BufReader::new(GzDecoder::new(rest).take(2 * MAX_MEMORY));
        let sections = ciborium::from_reader(&mut stream).map_err(|_| damaged("its sections cannot be read"))?;
        let mut pages = BTreeMap::new();
        while !stream.fill_buf().map_err(damaged)?.is_empty() {
            let (mut address, mut page) = ([0; 8], [0; _]);
            stream.read_exact(&mut address).and_then(|()| stream.read_exact(&mut page)).map_err(damaged)?;
            pages.insert(u64::from_le_bytes(address), Arc::new(page));
        }
        Ok(Checkpoint { sections, pages: pages.into() })
    }
}
