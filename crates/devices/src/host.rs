//! What a guest's requests to the host have in common: they reach into its memory, and may end the run.

use thiserror::Error;

use crate::Console;

/// A guest's request to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this code.
    Code(u8),
    /// It asked for the board to be reset.
    Reset,
}

impl Exit {
    /// A code that is too large becomes 255. Keeping its low byte would turn 256, a failure, into success.
    pub(crate) fn with_code(code: u64) -> Self {
        Self::Code(u8::try_from(code).unwrap_or(u8::MAX))
    }
}

/// Some of the bytes asked for are not in the guest's memory.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the address is not in the guest's memory")]
pub struct BadAddress;

/// The guest's memory, as the host sees it. Addresses come from the guest, so they may be anything at all.
pub trait GuestMemory {
    /// Fills `bytes` from `address` on.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress>;

    /// Stores `bytes` from `address` on.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress>;
}

/// A request with a wild pointer, of a kind that has no way to return an error to the guest.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{what} is at {address:#x}, which is not in the guest's memory; {cure}")]
#[non_exhaustive]
pub struct HostCallError {
    /// What the pointer was for.
    pub what: &'static str,
    /// The pointer.
    pub address: u64,
    pub(crate) cure: &'static str,
}

/// Reads `N` little-endian 64-bit words.
pub(crate) fn read_words<const N: usize>(memory: &mut dyn GuestMemory, address: u64) -> Result<[u64; N], BadAddress> {
    let mut words = [[0; 8]; N];
    memory.read(address, words.as_flattened_mut())?;
    Ok(words.map(u64::from_le_bytes))
}

/// Writes `N` little-endian 64-bit words.
pub(crate) fn write_words<const N: usize>(
    memory: &mut dyn GuestMemory,
    address: u64,
    words: [u64; N],
) -> Result<(), BadAddress> {
    memory.write(address, words.map(u64::to_le_bytes).as_flattened())
}

/// Copies guest bytes to the console, a piece at a time.
pub(crate) fn print(
    memory: &mut dyn GuestMemory,
    console: &mut Console,
    address: u64,
    length: u64,
) -> Result<(), BadAddress> {
    let Some(last) = length.checked_sub(1) else { return Ok(()) };
    // A wild length must not print the whole of RAM before it fails.
    memory.read(address.checked_add(last).ok_or(BadAddress)?, &mut [0])?;
    let mut buffer = [0; 256];
    for done in (0..length).step_by(buffer.len()) {
        let piece = &mut buffer[..(length - done).min(256) as usize];
        memory.read(address + done, piece)?;
        console.write(piece);
    }
    Ok(())
}
