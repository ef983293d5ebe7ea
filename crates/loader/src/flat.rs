//! Linux's flat `Image`, whose 64-byte header has the same shape on both ISAs.

use crate::image::Format;
use crate::{Image, Isa, LoadError, Mode, Segment, Symbols};

/// The ISA that the header names, if the bytes start with one.
pub(crate) fn isa(bytes: &[u8]) -> Option<Isa> {
    match (bytes.get(48..56)?, bytes.get(56..60)?) {
        (_, b"ARM\x64") => Some(Isa::Aarch64),
        (_, b"RSC\x05") | (b"RISCV\0\0\0", _) => Some(Isa::Rv64),
        _ => None,
    }
}

/// `bytes` must be ones that [`isa`] recognised.
pub(crate) fn parse(bytes: &[u8], isa: Isa) -> Result<Image<'_>, LoadError> {
    let words = bytes.as_chunks().0;
    let (text_offset, image_size) = (u64::from_le_bytes(words[1]), u64::from_le_bytes(words[2]));
    let size = image_size.max(bytes.len() as u64);
    let address = isa.ram_base().saturating_add(text_offset);
    if address.checked_add(size).is_none() {
        return Err(LoadError::Damaged("its Image header puts the kernel beyond the last address".into()));
    }
    Ok(Image {
        isa,
        mode: Mode::System,
        format: Format::Flat,
        entry: address,
        segments: vec![Segment { address, virtual_address: address, size, data: bytes }],
        interpreter: None,
        symbols: Symbols::default(),
    })
}
