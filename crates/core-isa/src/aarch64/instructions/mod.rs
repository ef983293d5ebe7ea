//! The instruction tables, one file for each group of the manual. Each file ends with its rows.

mod atomic;
mod branch;
mod crypto;
mod float;
mod integer;
mod lanes;
mod load_store;
mod simd_float;
mod simd_integer;
mod simd_move;
mod structures;
mod system;

pub(super) use load_store::syndrome;
pub(super) use system::{m5op, register_number};

use super::row::Row;

pub(super) fn rows() -> impl Iterator<Item = &'static Row> {
    let general = [integer::ROWS, branch::ROWS, system::ROWS, load_store::ROWS, atomic::ROWS, structures::ROWS];
    general
        .into_iter()
        .chain([float::ROWS, simd_integer::ROWS, simd_float::ROWS, simd_move::ROWS, crypto::ROWS])
        .flatten()
}
