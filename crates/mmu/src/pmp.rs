//! Physical memory protection: eight regions with 4-byte granularity.

use std::ops::Range;

use crate::{Access, Privilege};

const REGIONS: usize = 8;
const R: u8 = 1;
const W: u8 = 2;
const X: u8 = 4;
const LOCKED: u8 = 0x80;
const TOR: u8 = 1;
const NA4: u8 = 2;
const NAPOT: u8 = 3;

/// The `pmpcfg` and `pmpaddr` registers, and the check that they configure.
///
/// With no region on, S and U mode can reach nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pmp {
    config: [u8; REGIONS],
    address: [u64; REGIONS],
    address_mask: u64,
    /// The regions that are on, in order of priority, each with its configuration.
    active: Vec<(Range<u64>, u8)>,
}

impl Pmp {
    /// All regions off, for physical addresses of `address_bits` bits (from 3 to 56).
    pub fn new(address_bits: u32) -> Self {
        let address_mask = (1 << (address_bits.clamp(3, 56) - 2)) - 1;
        Pmp { config: [0; REGIONS], address: [0; REGIONS], address_mask, active: Vec::new() }
    }

    /// Reads `pmpcfg0`.
    pub fn config(&self) -> u64 {
        u64::from_le_bytes(self.config)
    }

    /// Writes `pmpcfg0`. Locked regions stay as they are.
    pub fn set_config(&mut self, value: u64) {
        for (config, new) in self.config.iter_mut().zip(value.to_le_bytes()) {
            if *config & LOCKED == 0 {
                let write_only = if new & R == 0 { W } else { 0 };
                *config = new & 0x9f & !write_only;
            }
        }
        self.decode();
    }

    /// Reads `pmpaddr<index>`; those beyond the eighth are zero.
    pub fn address(&self, index: usize) -> u64 {
        self.address.get(index).copied().unwrap_or(0)
    }

    /// Writes `pmpaddr<index>`, unless a lock forbids it.
    pub fn set_address(&mut self, index: usize, value: u64) {
        let Some(config) = self.config.get(index) else { return };
        let bounds_a_locked_range =
            self.config.get(index + 1).is_some_and(|&next| next & LOCKED != 0 && mode(next) == TOR);
        if config & LOCKED == 0 && !bounds_a_locked_range {
            self.address[index] = value & self.address_mask;
            self.decode();
        }
    }

    /// Whether any region is on.
    pub fn is_configured(&self) -> bool {
        !self.active.is_empty()
    }

    /// Whether the access may touch all `size` bytes at `address`.
    pub fn allows(&self, address: u64, size: u64, access: Access, privilege: Privilege) -> bool {
        let end = address.saturating_add(size);
        let machine = privilege == Privilege::Machine;
        let Some((range, config)) = self.active.iter().find(|(range, _)| address < range.end && range.start < end)
        else {
            return machine;
        };
        let needed = match access {
            Access::Fetch => X,
            Access::Load => R,
            Access::Store | Access::Modify => W,
        };
        range.start <= address && end <= range.end && (config & needed != 0 || machine && config & LOCKED == 0)
    }

    /// Whether no region starts or ends inside the `size` bytes at `address`.
    pub fn is_uniform(&self, address: u64, size: u64) -> bool {
        let inside = |bound: u64| address < bound && bound < address.saturating_add(size);
        !self.active.iter().any(|(range, _)| inside(range.start) || inside(range.end))
    }

    fn decode(&mut self) {
        self.active.clear();
        let mut previous = 0;
        for (&config, &address) in self.config.iter().zip(&self.address) {
            let range = match mode(config) {
                TOR => previous << 2..address << 2,
                NA4 => address << 2..(address << 2) + 4,
                NAPOT => {
                    let size = 8 << address.trailing_ones();
                    let start = address << 2 & !(size - 1);
                    start..start + size
                }
                _ => 0..0,
            };
            if !range.is_empty() {
                self.active.push((range, config));
            }
            previous = address;
        }
    }
}

fn mode(config: u8) -> u8 {
    config >> 3 & 3
}

#[cfg(test)]
mod tests {
    use super::*;
    use Privilege::{Machine, User};

    #[test]
    fn the_first_matching_region_decides_and_must_hold_the_whole_access() {
        let mut pmp = Pmp::new(32);
        assert!(!pmp.allows(0, 4, Access::Load, User) && pmp.allows(0, 4, Access::Load, Machine));
        pmp.set_address(0, 0x1000 >> 2);
        pmp.set_address(1, u64::MAX);
        pmp.set_config(0x1f << 8 | u64::from(NA4 << 3 | R));
        assert_eq!(pmp.address(1), 0x3fff_ffff);
        assert!(pmp.allows(0x1000, 4, Access::Load, User));
        assert!(!pmp.allows(0x1000, 4, Access::Store, User));
        assert!(!pmp.allows(0x1000, 8, Access::Load, Machine));
        assert!(pmp.allows(0x1004, 4, Access::Store, User));
        assert!(!pmp.is_uniform(0x1000, 0x1000) && pmp.is_uniform(0x2000, 0x1000));
    }

    #[test]
    fn a_lock_binds_machine_mode_and_the_address_below() {
        let mut pmp = Pmp::new(32);
        pmp.set_address(0, 0x400);
        pmp.set_address(1, 0x800);
        pmp.set_config(u64::from(LOCKED | TOR << 3 | R) << 8);
        pmp.set_config(0);
        pmp.set_address(0, 0x700);
        assert!(!pmp.allows(0x1000, 8, Access::Store, Machine));
        assert!(pmp.allows(0x1000, 8, Access::Load, Machine) && pmp.allows(0x2000, 8, Access::Store, Machine));
    }
}
