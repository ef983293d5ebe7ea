//! Kernels are often shipped compressed.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::GzDecoder;

use crate::LoadError;

const MOST_BYTES: u64 = 1 << 30;

/// What a gzip file holds, up to 1 GiB. Any other file is given back.
pub fn unpack(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if !bytes.starts_with(b"\x1f\x8b") {
        return Ok(bytes.into());
    }
    let mut contents = Vec::new();
    match GzDecoder::new(bytes).take(MOST_BYTES + 1).read_to_end(&mut contents) {
        Err(error) => Err(LoadError::Damaged(format!("its gzip stream is truncated or corrupt: {error}"))),
        Ok(length) if length as u64 > MOST_BYTES => Err(LoadError::Damaged("it unpacks to over 1 GiB".into())),
        Ok(_) => Ok(contents.into()),
    }
}
