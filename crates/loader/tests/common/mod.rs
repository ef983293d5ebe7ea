//! The committed cases, and a writer of small ELF files that shares no code with the loader.
#![allow(dead_code, reason = "each test file uses a part")]

use std::ops::Range;
use std::path::Path;

use loader::{Image, LoadError};

pub const BASE: u64 = 0x8000_0000;
pub const RAM: Range<u64> = BASE..BASE + (128 << 20);
pub const MAX_RAM: u64 = 4 << 30;

pub const PT_LOAD: u32 = 1;
pub const PT_DYNAMIC: u32 = 2;
pub const PT_INTERP: u32 = 3;
pub const PT_NOTE: u32 = 4;

pub const LOCAL_LABEL: u8 = 0x00;
pub const GLOBAL_LABEL: u8 = 0x10;
pub const LOCAL_FUNCTION: u8 = 0x02;

pub fn case(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases").join(path)).expect(path)
}

/// Both steps of loading, for an RV64 board.
pub fn load(bytes: &[u8]) -> Result<Image<'_>, LoadError> {
    let image = Image::parse(bytes, None)?;
    image.check_fits(RAM, MAX_RAM)?;
    Ok(image)
}

pub fn refusal(bytes: &[u8]) -> String {
    load(bytes).expect_err("the file is refused").to_string()
}

#[derive(Clone)]
pub struct Part {
    pub kind: u32,
    pub linked: u64,
    pub loaded: u64,
    pub size: u64,
    pub data: Vec<u8>,
}

#[derive(Clone)]
pub struct Elf {
    pub kind: u16,
    pub entry: u64,
    pub parts: Vec<Part>,
    /// Offset of the name, `st_info`, section and value.
    pub symbols: Vec<(u32, u8, u16, u64)>,
    pub names: Vec<u8>,
}

impl Elf {
    /// An RV64 executable with no segments yet.
    pub fn new(entry: u64) -> Self {
        Self { kind: 2, entry, parts: Vec::new(), symbols: Vec::new(), names: vec![0] }
    }

    /// One with 256 bytes of code at the start of RAM.
    pub fn kernel() -> Self {
        Self::new(BASE).segment(BASE, BASE, &[0x13; 256], 256)
    }

    pub fn segment(mut self, linked: u64, loaded: u64, data: &[u8], size: u64) -> Self {
        self.parts.push(Part { kind: PT_LOAD, linked, loaded, size, data: data.to_vec() });
        self
    }

    pub fn other(mut self, kind: u32, data: &[u8]) -> Self {
        self.parts.push(Part { kind, linked: 0, loaded: 0, size: data.len() as u64, data: data.to_vec() });
        self
    }

    pub fn symbol(mut self, name: &[u8], info: u8, value: u64) -> Self {
        self.symbols.push((self.names.len() as u32, info, 1, value));
        self.names.extend([name, b"\0"].concat());
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = vec![0; 64 + 56 * self.parts.len()];
        for (i, part) in self.parts.iter().enumerate() {
            let header =
                [part.kind.into(), file.len() as u64, part.linked, part.loaded, part.data.len() as u64, part.size];
            poke(&mut file, 64 + 56 * i, &words(&header));
            file.extend(&part.data);
        }
        poke(&mut file, 0, b"\x7fELF\x02\x01\x01");
        poke(&mut file, 16, &words(&[u64::from(self.kind) | 243 << 16 | 1 << 32, self.entry, 64]));
        poke(&mut file, 52, &[64, 0, 56, 0]);
        poke(&mut file, 56, &(self.parts.len() as u16).to_le_bytes());
        if !self.symbols.is_empty() {
            let (names, table) = (file.len() as u64, (file.len() + self.names.len()) as u64);
            file.extend(&self.names);
            for &(name, info, section, value) in &self.symbols {
                file.extend(words(&[u64::from(name) | u64::from(info) << 32 | u64::from(section) << 48, value, 0]));
            }
            let sections = file.len() as u64;
            file.extend([0; 64]);
            file.extend(words(&[2 << 32, 0, 0, table, sections - table, 2, 8, 24]));
            file.extend(words(&[3 << 32, 0, 0, names, table - names, 0, 1, 0]));
            poke(&mut file, 40, &sections.to_le_bytes());
            poke(&mut file, 58, &[64, 0, 3, 0]);
        }
        file
    }
}

pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn poke(file: &mut [u8], offset: usize, bytes: &[u8]) {
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}
