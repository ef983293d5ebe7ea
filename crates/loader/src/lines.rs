//! Source lines, from a file's DWARF.

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::LittleEndian as Le;
use object::elf::{FileHeader64, SHF_COMPRESSED};
use object::read::elf::{FileHeader, SectionHeader};

use crate::text::harmless;

/// The line table of an ELF file.
pub struct Lines<'a>(Context<EndianSlice<'a, LittleEndian>>);

impl<'a> Lines<'a> {
    /// `None` if the file has none, or if that is damaged or compressed.
    pub fn new(file: &'a [u8]) -> Option<Self> {
        let sections = FileHeader64::<Le>::parse(file).ok()?.sections(Le, file).ok()?;
        let load = |id: SectionId| {
            let found = sections.section_by_name(Le, id.name().as_bytes()).map(|(_, section)| section);
            let bytes =
                found.filter(|it| it.sh_flags(Le).0 & SHF_COMPRESSED.0 == 0).and_then(|it| it.data(Le, file).ok());
            Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        };
        load(SectionId::DebugLine).ok().filter(|section| !section.is_empty())?;
        Context::from_dwarf(Dwarf::load(load).ok()?).ok().map(Lines)
    }

    /// The file and the line of a linked address. Inlined code has those of its own source.
    pub fn find(&self, address: u64) -> Option<(String, u32)> {
        let location = self.0.find_location(address).ok()??;
        Some((harmless(location.file?.as_bytes()), location.line?))
    }
}
