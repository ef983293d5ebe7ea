//! Loadable segments, and the rules between them.

use std::fmt;
use std::ops::Range;

use crate::LoadError;

/// The most loadable segments that a file may have. Linkers make a handful.
pub const MAX_SEGMENTS: usize = 256;

/// Bytes to place in memory. Neither its address nor its size need be aligned, and it is never empty.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment<'a> {
    /// Where it is loaded: the physical address, or the virtual one for a Linux program.
    pub address: u64,
    /// Where the linker expects it to be when it is used.
    pub virtual_address: u64,
    /// Its size in memory. What `data` does not cover is zero. `address + size` does not overflow.
    pub size: u64,
    /// Its bytes in the file.
    pub data: &'a [u8],
    /// Whether a Linux program may write it.
    pub is_writable: bool,
    /// Or run it.
    pub is_executable: bool,
}

impl<'a> Segment<'a> {
    /// One that is used where it is loaded.
    pub(crate) fn flat(address: u64, size: u64, data: &'a [u8]) -> Self {
        Segment { address, virtual_address: address, size, data, is_writable: true, is_executable: true }
    }

    /// The address behind its last byte.
    pub fn end(&self) -> u64 {
        self.address + self.size
    }

    fn data_end(&self) -> u64 {
        self.address + self.data.len() as u64
    }

    /// The part of `data` that is loaded within `range`.
    fn data_in(&self, range: Range<u64>) -> &[u8] {
        let offset = |address: u64| (address.clamp(self.address, self.data_end()) - self.address) as usize;
        &self.data[offset(range.start)..offset(range.end)]
    }

    /// Whether this segment's zero-filled tail covers bytes of `other` that are not zero.
    fn erases(&self, other: &Self) -> bool {
        // In a ROM image the next segment is stored right behind .data, where .bss would be; the start-up code
        // clears .bss at its virtual address. So tails count only between segments that move together.
        let displacement = |segment: &Self| segment.virtual_address.wrapping_sub(segment.address);
        displacement(self) == displacement(other) && other.data_in(self.data_end()..self.end()).iter().any(|&b| b != 0)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.data_in(other.address..other.data_end()) != other.data_in(self.address..self.data_end())
            || self.erases(other)
            || other.erases(self)
    }
}

impl fmt::Debug for Segment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, virtual_address, size, data, .. } = self;
        write!(f, "Segment({size} bytes at {address:#x}, virtual {virtual_address:#x}, {} from the file)", data.len())
    }
}

/// Refuses segments that disagree about a byte, since the result would depend on the order of loading.
pub(crate) fn check_overlaps(sorted: &[Segment]) -> Result<(), LoadError> {
    for (i, first) in sorted.iter().enumerate() {
        let mut overlapping = sorted[i + 1..].iter().take_while(|second| second.address < first.end());
        if let Some(second) = overlapping.find(|second| first.conflicts_with(second)) {
            return Err(LoadError::Overlap { first: first.address, second: second.address });
        }
    }
    Ok(())
}

/// Where the entry point is loaded. Some kernels give a virtual address, and some the physical one.
pub(crate) fn locate_entry(segments: &[Segment], entry: u64) -> Option<u64> {
    let within = |segment: &Segment, start: u64| {
        let offset = entry.checked_sub(start).filter(|&offset| offset < segment.data.len() as u64)?;
        Some(segment.address + offset)
    };
    let as_virtual = segments.iter().find_map(|segment| within(segment, segment.virtual_address));
    as_virtual.or_else(|| segments.iter().find_map(|segment| within(segment, segment.address)))
}
