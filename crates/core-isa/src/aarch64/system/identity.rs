//! What the registers hold at reset. The ID registers claim only what is implemented.

use timing::LINE_SIZE;

use super::{Reg, hcr, pmu, timer};
use crate::aarch64::Options;

/// Arm's Cortex-A55, r1p0.
const MIDR: u64 = 0x411f_d050;
/// The first core of the first cluster.
const MPIDR: u64 = 0x8100_0000;

pub(super) fn at_reset(options: &Options) -> Vec<(Reg, u64)> {
    // Separate L1 caches, then unified ones. Coherency is behind them all.
    let outer = options.caches[2..].iter().filter(|(size, _)| *size > 0).count() as u64;
    let levels = (1..=outer).map(|level| 4 << (3 * level)).sum::<u64>() | 3;
    vec![
        (Reg::VPIDR_EL2, MIDR),
        (Reg::MIDR_EL1, MIDR),
        (Reg::VMPIDR_EL2, MPIDR),
        (Reg::MPIDR_EL1, MPIDR),
        // RAS; SIMD and floating point with half precision; AArch64 alone at each level.
        (Reg::ID_AA64PFR0_EL1, 0x1011_0011 | u64::from(options.has_el2) << 8),
        // The least that the architecture allows: two breakpoints and two watchpoints. The PMU of Armv8.1.
        (Reg::ID_AA64DFR0_EL1, 0x0010_1408),
        // Dot products, RDM, atomics, CRC32, SHA-256, SHA-1, AES with PMULL.
        (Reg::ID_AA64ISAR0_EL1, 0x1000_1021_1120),
        // LDAPR and `dc cvap`.
        (Reg::ID_AA64ISAR1_EL1, 0x0010_0001),
        // The 4 KiB granule alone, 16-bit ASIDs, 40-bit physical addresses.
        (Reg::ID_AA64MMFR0_EL1, 0x0f00_0022),
        // XNX, PAN with its `at`, LOR, HPD, VHE, 16-bit VMIDs, hardware access and dirty flags.
        (Reg::ID_AA64MMFR1_EL1, 0x1021_1122),
        // UAO and CnP.
        (Reg::ID_AA64MMFR2_EL1, 0x11),
        (Reg::CLIDR_EL1, (outer + 1) << 24 | levels),
        // Lines and granules of 64 bytes. Data needs no cleaning before it is fetched.
        (Reg::CTR_EL0, 0x9444_8004),
        (Reg::DCZID_EL0, 4),
        (Reg::SCTLR_EL1, 0x30d5_0838),
        (Reg::SCTLR_EL2, 0x30c5_0838),
        (Reg::HCR_EL2, hcr::RW),
        (Reg::CPTR_EL2, 0x33ff),
        (Reg::MDCR_EL2, pmu::COUNTERS as u64),
        (Reg::CNTFRQ_EL0, timer::FREQUENCY),
        (Reg::CNTHCTL_EL2, 3),
        (Reg::PMCEID0_EL0, pmu::EVENTS),
        (Reg::OSLSR_EL1, 0b1010),
    ]
}

/// `CCSIDR_EL1`, for the cache that `CSSELR_EL1` selects.
pub(super) fn cache_size(options: &Options, selection: u64) -> u64 {
    let mut caches = options.caches.into_iter().filter(|(size, _)| *size > 0);
    let index = if selection < 2 { selection } else { selection / 2 + 1 };
    caches
        .nth(index as usize)
        .map_or(0, |(size, ways)| ((size / LINE_SIZE / ways - 1) % (1 << 15)) << 13 | (ways - 1) << 3 | 2)
}
