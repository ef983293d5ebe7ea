//! Moves code without compiling it again: each section of code in an object gets some padding, which is never run.

use object::elf::{FileHeader64, SHF_EXECINSTR, SHT_PROGBITS, SectionHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, U64};

/// Every section moves within a cache line, and one in `RARITY` within a page. Larger gaps would cost TLB misses.
const LINE: u64 = 32;
const PAGE: u64 = 4096;
const RARITY: u64 = 16;

fn draw(seed: u64, name: &[u8]) -> u64 {
    // SplitMix64's finalizer, since a CRC alone is linear in the seed.
    let mixed = (seed ^ u64::from(crc32fast::hash(name)) << 32).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// The assembly of an object that goes first, so that the first function moves too. Linkers put its section before the others.
pub fn lead(seed: u64) -> String {
    let length = (draw(seed, b"") % PAGE) & !1;
    format!(".section .text.unlikely,\"axR\",%progbits\n.skip {length}\n.section .note.GNU-stack,\"\",%progbits\n")
}

/// A copy of a relocatable object with its padding, which follows from the seed and the code. None for any other file.
pub fn pad_object(bytes: &[u8], seed: u64) -> Option<Vec<u8>> {
    let header = FileHeader64::<Le>::parse(bytes).ok().filter(|header| header.e_type(Le) == object::elf::ET_REL)?;
    let (sections, mut copy) = (header.sections(Le, bytes).ok()?, bytes.to_vec());
    for (index, section) in sections.iter().enumerate() {
        let (name, code) = (sections.section_name(Le, section).ok()?, section.data(Le, bytes).ok()?);
        let is_code = section.sh_type(Le) == SHT_PROGBITS && section.sh_flags(Le).contains(SHF_EXECINSTR);
        // Others, such as `.init`, may run on into the next object's.
        if !is_code || code.is_empty() || name != b".text" && !name.starts_with(b".text.") {
            continue;
        }
        let random = draw(seed, &[name, code].concat());
        let gap = (random >> 32) % if random.is_multiple_of(RARITY) { PAGE } else { LINE };
        let (offset, size) = (copy.len().next_multiple_of(16), code.len() + (gap & !1) as usize);
        copy.resize(offset, 0);
        copy.extend(code);
        copy.resize(offset + size, 0);
        let moved =
            SectionHeader64 { sh_offset: U64::new(Le, offset as u64), sh_size: U64::new(Le, size as u64), ..*section };
        let at = header.e_shoff(Le) as usize + index * size_of_val(section);
        copy[at..][..size_of_val(section)].copy_from_slice(object::bytes_of(&moved));
    }
    Some(copy)
}

/// A file in an archive.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// Its name. In a thin archive, that is its path from the archive's folder.
    pub name: &'a [u8],
    /// Its contents, unless the archive is thin.
    pub bytes: Option<&'a [u8]>,
}

/// None if it is not an archive.
pub fn archive_members(bytes: &[u8]) -> Option<Vec<Member<'_>>> {
    let members = ArchiveFile::parse(bytes).ok()?.members().map(|member| {
        let member = member.ok()?;
        Some(Member {
            name: member.name(),
            bytes: if member.is_thin() { None } else { Some(member.data(bytes).ok()?) },
        })
    });
    members.collect()
}
