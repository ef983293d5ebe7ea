//! The program, for those who add system calls of their own, and for debuggers.

use std::ops::Range;

use loader::Isa;
use mmu::PAGE_SIZE;

use crate::errno::*;
use crate::{Guest, Kernel, Process};

/// Sees a call's number and arguments first, and may give its result.
pub type MoreCalls<'a> = dyn FnMut(u64, [u64; 6], Caller<'_, '_>) -> Option<i64> + 'a;

/// The program that is making a call. An error is Linux's number for it, negated.
pub struct Caller<'a, 'b>(pub(crate) &'a mut Kernel<'b>);

fn negated(Errno(number): Errno) -> i64 {
    -i64::from(number)
}

impl Caller<'_, '_> {
    /// Reads its memory.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> std::result::Result<(), i64> {
        self.0.get(address, bytes).map_err(negated)
    }

    /// Writes it.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> std::result::Result<(), i64> {
        self.0.put(address, bytes).map_err(negated)
    }

    /// Sets the spare bits in the entries of some mapped pages.
    pub fn tag(&mut self, addresses: Range<u64>, tag: u16) -> std::result::Result<(), i64> {
        let fits = tag < if self.0.isa == Isa::Rv64 { 1 << 10 } else { 1 << 8 };
        let length = addresses.end.checked_sub(addresses.start).filter(|_| fits).ok_or(negated(EINVAL))?;
        self.0.tag_pages(addresses.start, length, tag).map_err(negated)
    }
}

impl Process {
    /// Reads within a page of zeros that has no frame yet, and gives it none.
    pub fn read_untouched(&self, address: u64, bytes: &mut [u8], guest: &dyn Guest) -> bool {
        let is_blank = self.space.areas.at(address).is_some_and(|area| area.file.is_none())
            && address % PAGE_SIZE + bytes.len() as u64 <= PAGE_SIZE
            && self.space.tables.get(guest, address).is_none();
        if is_blank {
            bytes.fill(0);
        }
        is_blank
    }
}
