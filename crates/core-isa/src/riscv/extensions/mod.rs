//! One module for each extension, named as in the manual.

mod a;
pub(super) mod c;
mod fd;
pub(super) mod i;
mod m;
pub(super) mod system;

use super::row::Row;

pub(super) fn rows() -> impl Iterator<Item = &'static Row> {
    [i::ROWS, m::ROWS, a::ROWS, fd::ROWS, system::ROWS].into_iter().flatten()
}

/// Sign-extends a 32-bit result, as every `*w` instruction does.
fn word(value: u64) -> u64 {
    value as i32 as u64
}
