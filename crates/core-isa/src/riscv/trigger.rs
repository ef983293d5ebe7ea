//! Rocket's one hardware breakpoint (`tdata1` and `tdata2`).

use mmu::{Access, Privilege};

const LOAD: u64 = 1;
const STORE: u64 = 2;
const EXECUTE: u64 = 4;
/// The accesses, the modes and the kind of match.
const WRITABLE: u64 = 0x1df;
/// An address-match trigger, on ranges of up to 16 bytes.
const FIXED: u64 = 2 << 60 | 4 << 53;
const ADDRESS_BITS: u32 = 39;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trigger {
    control: u64,
    address: u64,
}

impl Trigger {
    pub fn control(self) -> u64 {
        FIXED | self.control
    }

    pub fn set_control(&mut self, value: u64) {
        self.control = value & WRITABLE;
    }

    pub fn address(self) -> u64 {
        super::csr::sign_extend(self.address, ADDRESS_BITS)
    }

    pub fn set_address(&mut self, value: u64) {
        self.address = value % (1 << ADDRESS_BITS);
    }

    pub fn is_armed(self) -> bool {
        self.control & (LOAD | STORE | EXECUTE) != 0
    }

    pub fn fires(self, address: u64, access: Access, privilege: Privilege) -> bool {
        let kinds = match access {
            Access::Fetch => EXECUTE,
            Access::Load => LOAD,
            Access::Store => STORE,
            Access::Modify => LOAD | STORE,
        };
        if self.control & kinds == 0 || self.control & 8 << privilege as u8 == 0 {
            return false;
        }
        let address = address % (1 << ADDRESS_BITS);
        match self.control >> 7 & 3 {
            0 => address == self.address,
            1 => (address ^ self.address) >> (self.address.trailing_ones().min(3) + 1) == 0,
            2 => address >= self.address,
            _ => address < self.address,
        }
    }
}
