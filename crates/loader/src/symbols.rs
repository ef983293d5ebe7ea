//! The symbol table: from a name to an address, and from an address to a name.

use std::fmt;
use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

use crate::text::harmless;
use crate::{LoadError, Segment};

/// A symbol's name is cut to this many bytes.
pub const MAX_NAME: usize = 1024;
const REACH: u64 = 1 << 16;

/// A program's functions, variables and labels, without mapping symbols (`$x`) or the assembler's own labels (`.L1`).
///
/// Names are safe to print: control characters and bytes that are not UTF-8 have become `?`.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// The file's string table. Names share it, so a file cannot ask for more memory than its own size warrants.
    names: String,
    /// By rising address; at one address, the most telling name comes last.
    entries: Vec<Entry>,
    mappings: Vec<Mapping>,
    distance: u64,
}

#[derive(Clone, Debug)]
struct Entry {
    name: Range<usize>,
    address: u64,
    size: u64,
    is_global: bool,
    /// A function or variable, as opposed to a bare label.
    is_typed: bool,
    /// A constant of the linker script, which need not be an address.
    is_absolute: bool,
}

/// Where a segment is linked and where it is loaded.
#[derive(Clone, Copy, Debug)]
struct Mapping {
    linked: u64,
    loaded: u64,
    size: u64,
}

impl Mapping {
    fn offset(&self, start: u64, address: u64) -> Option<u64> {
        address.checked_sub(start).filter(|&offset| offset < self.size)
    }
}

/// One symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// Its name.
    pub name: &'a str,
    /// The address that it was linked at.
    pub virtual_address: u64,
    /// The address that it is loaded at. For a symbol in no segment, this is the virtual address.
    pub physical_address: u64,
    /// Its size in bytes; 0 for most symbols of assembly code.
    pub size: u64,
}

/// An address as a symbol and an offset. It prints as `main+0x1c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location<'a> {
    /// The last symbol at or before the address.
    pub symbol: Symbol<'a>,
    /// The distance from it in bytes.
    pub offset: u64,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => f.write_str(self.symbol.name),
            offset => write!(f, "{}+{offset:#x}", self.symbol.name),
        }
    }
}

impl Symbols {
    pub(crate) fn new(table: &[Sym64<Le>], names: &[u8], segments: &[Segment]) -> Self {
        let names = harmless(names);
        let mut entries: Vec<_> = table.iter().filter_map(|symbol| Entry::new(symbol, &names)).collect();
        entries.sort_by_key(|entry| (entry.address, entry.is_typed, entry.is_global));
        let mappings =
            segments.iter().map(|s| Mapping { linked: s.virtual_address, loaded: s.address, size: s.size }).collect();
        Self { names, entries, mappings, distance: 0 }
    }

    /// Reads an ELF file, or a list as `System.map`, `nm` and `/proc/kallsyms` have it.
    pub fn parse(bytes: &[u8]) -> Result<Self, LoadError> {
        let symbols = if bytes.starts_with(&elf::ELFMAG) {
            crate::elf::symbols(bytes)?.iter().map(|symbol| (symbol.name, symbol.virtual_address)).collect()
        } else {
            String::from_utf8_lossy(bytes).lines().filter_map(listed).collect::<Self>()
        };
        if symbols.is_empty() { Err(LoadError::NoSymbols) } else { Ok(symbols) }
    }

    /// Follows a program that is loaded this far above where it was linked.
    pub fn shift(&mut self, distance: u64) {
        self.distance = self.distance.wrapping_add(distance);
        for entry in self.entries.iter_mut().filter(|entry| !entry.is_absolute) {
            entry.address = entry.address.wrapping_add(distance);
        }
        self.entries.sort_by_key(|entry| entry.address);
        for Mapping { linked, loaded, .. } in &mut self.mappings {
            (*linked, *loaded) = (linked.wrapping_add(distance), loaded.wrapping_add(distance));
        }
    }

    /// How far they have been shifted.
    pub fn distance(&self) -> u64 {
        self.distance
    }

    /// Whether there are no symbols, as in a stripped file.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every symbol, by rising virtual address.
    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.entries.iter().map(|entry| self.symbol(entry))
    }

    /// The symbol of this name; a global one if there are several. This searches the whole table.
    pub fn get(&self, name: &str) -> Option<Symbol<'_>> {
        let matches = self.entries.iter().filter(|entry| self.names[entry.name.clone()] == *name);
        matches.min_by_key(|entry| !entry.is_global).map(|entry| self.symbol(entry))
    }

    /// The last symbol at or before `address` in the same segment.
    ///
    /// The address is taken as virtual, or failing that as physical: a kernel runs at both.
    pub fn nearest(&self, address: u64) -> Option<Location<'_>> {
        let find = |start: fn(&Mapping) -> u64| {
            self.mappings.iter().find_map(|m| Some((m.linked, m.linked.checked_add(m.offset(start(m), address)?)?)))
        };
        let (segment_start, address) = find(|m| m.linked).or_else(|| find(|m| m.loaded))?;
        let before = &self.entries[..self.entries.partition_point(|entry| entry.address <= address)];
        let entry = before.iter().rfind(|entry| !entry.is_absolute).filter(|entry| entry.address >= segment_start)?;
        Some(Location { symbol: self.symbol(entry), offset: address - entry.address })
    }

    fn symbol(&self, entry: &Entry) -> Symbol<'_> {
        let loaded = self.mappings.iter().find_map(|m| m.loaded.checked_add(m.offset(m.linked, entry.address)?));
        Symbol {
            name: &self.names[entry.name.clone()],
            virtual_address: entry.address,
            physical_address: loaded.unwrap_or(entry.address),
            size: entry.size,
        }
    }
}

/// The name and the address in a line such as `ffffffff80000000 T _start`.
fn listed(line: &str) -> Option<(&str, u64)> {
    let mut words = line.split_whitespace();
    let (address, kind, name) = (u64::from_str_radix(words.next()?, 16).ok()?, words.next()?, words.next()?);
    // Debian's stub has one line, with a sentence at the last address.
    (kind.len() == 1 && address != u64::MAX).then_some((name, address))
}

/// From names and virtual addresses alone.
impl<'a> FromIterator<(&'a str, u64)> for Symbols {
    fn from_iter<T: IntoIterator<Item = (&'a str, u64)>>(list: T) -> Self {
        let mut symbols = Symbols::default();
        for (name, address) in list {
            let start = symbols.names.len();
            symbols.names += &harmless(&name.as_bytes()[..name.len().min(MAX_NAME)]);
            let name = start..symbols.names.len();
            symbols.entries.push(Entry { name, address, size: 0, is_global: true, is_typed: true, is_absolute: false });
        }
        symbols.entries.sort_by_key(|entry| entry.address);
        // With no segments to go by, a symbol reaches as far as a function might.
        for run in symbols.entries.chunk_by(|one, next| next.address - one.address < REACH) {
            let (first, last) = (run[0].address, run[run.len() - 1].address);
            symbols.mappings.push(Mapping { linked: first, loaded: first, size: (last - first).saturating_add(REACH) });
        }
        symbols
    }
}

impl Entry {
    fn new(symbol: &Sym64<Le>, names: &str) -> Option<Self> {
        let is_typed = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT | elf::STT_GNU_IFUNC);
        if symbol.is_undefined(Le) || !(is_typed || symbol.st_type() == elf::STT_NOTYPE) {
            return None;
        }
        let start = symbol.st_name(Le) as usize;
        let rest = names.get(start..)?;
        let name = rest[..rest.floor_char_boundary(MAX_NAME)].split('\0').next()?;
        if name.is_empty() || ["$x", "$d", ".L"].iter().any(|prefix| name.starts_with(prefix)) {
            return None;
        }
        Some(Self {
            name: start..start + name.len(),
            address: symbol.st_value(Le),
            size: symbol.st_size(Le),
            is_global: !symbol.is_local(),
            is_typed,
            is_absolute: symbol.is_absolute(Le),
        })
    }
}
