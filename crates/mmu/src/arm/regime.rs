//! The registers that control a translation, and what their fields mean.

use super::PHYSICAL_BITS;

const SCTLR_M: u64 = 1;
const SCTLR_C: u64 = 1 << 2;
const SCTLR_WXN: u64 = 1 << 19;
const HCR_VM: u64 = 1;
const HCR_PTW: u64 = 1 << 2;
const HCR_DC: u64 = 1 << 12;
const HCR_TGE: u64 = 1 << 27;
const HCR_CD: u64 = 1 << 32;

/// The exception levels that a regime serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Levels {
    /// EL1 and EL0. Only this one has a stage 2.
    #[default]
    El10,
    /// EL2 alone.
    El2,
    /// EL2 and EL0, under VHE.
    El20,
}

/// A translation regime, as the values of its registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Regime {
    /// Whom it serves, which also says whose registers the next four are.
    pub levels: Levels,
    /// `SCTLR_ELx`.
    pub sctlr: u64,
    /// `TCR_ELx`.
    pub tcr: u64,
    /// `TTBR0_ELx` and `TTBR1_ELx`.
    pub ttbr: [u64; 2],
    /// `MAIR_ELx`.
    pub mair: u64,
    /// `HCR_EL2`; zero unless the regime is EL1's.
    pub hcr: u64,
    /// `VTCR_EL2`.
    pub vtcr: u64,
    /// `VTTBR_EL2`; zero unless the regime is EL1's.
    pub vttbr: u64,
}

/// A tree of tables.
#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub root: u64,
    pub first_level: u8,
    pub input_bits: u32,
    pub output_bits: u32,
    pub cacheable: bool,
    pub hierarchical: bool,
    /// Whether the hardware sets access flags, and marks pages as dirty.
    pub updates: (bool, bool),
}

fn bit(register: u64, number: u32) -> bool {
    register >> number & 1 != 0
}

impl Tree {
    /// From the fields that `TCR_ELx` and `VTCR_EL2` have for each root, and from where they keep `PS` and `HA`.
    fn new(ttbr: u64, fields: u64, control: u64, (size_at, updates_at): (u32, u32)) -> Self {
        let input_bits = 64 - (fields as u32 & 63).clamp(16, 39);
        let sets_flags = bit(control, updates_at);
        Tree {
            root: ttbr & 0xffff_ffff_fffe,
            first_level: 4 - (input_bits - 12).div_ceil(9) as u8,
            input_bits,
            output_bits: [32, 36].get((control >> size_at & 7) as usize).copied().unwrap_or(PHYSICAL_BITS),
            // Write-back inside and outside.
            cacheable: bit(fields, 8) && bit(fields, 10),
            hierarchical: false,
            updates: (sets_flags, sets_flags && bit(control, updates_at + 1)),
        }
    }
}

impl Regime {
    /// Whether stage 1 is on.
    #[inline]
    pub fn has_stage_1(&self) -> bool {
        self.sctlr & SCTLR_M != 0 && self.hcr & (HCR_DC | HCR_TGE) == 0
    }

    /// Whether stage 2 is.
    #[inline]
    pub fn has_stage_2(&self) -> bool {
        self.hcr & (HCR_VM | HCR_DC) != 0
    }

    /// Which of the two roots an address belongs to.
    #[inline]
    fn half(&self, address: u64) -> usize {
        usize::from(self.levels != Levels::El2 && bit(address, 55))
    }

    /// An address without its tag, if top-byte ignore applies.
    #[inline]
    pub fn untagged(&self, address: u64) -> u64 {
        match self.levels {
            Levels::El2 if bit(self.tcr, 20) => address << 8 >> 8,
            Levels::El10 | Levels::El20 if bit(self.tcr, 37 + self.half(address) as u32) => {
                ((address << 8) as i64 >> 8) as u64
            }
            _ => address,
        }
    }

    /// The ASID in use.
    #[inline]
    pub fn asid(&self) -> u16 {
        self.narrow_asid((self.ttbr[usize::from(bit(self.tcr, 22))] >> 48) as u16)
    }

    /// An ASID, cut to the width in use.
    #[inline]
    pub fn narrow_asid(&self, asid: u16) -> u16 {
        match self.levels {
            Levels::El2 => 0,
            _ if bit(self.tcr, 36) => asid,
            _ => asid & 0xff,
        }
    }

    /// The VMID in use.
    #[inline]
    pub fn vmid(&self) -> u16 {
        (self.vttbr >> 48) as u16 & if bit(self.vtcr, 19) { 0xffff } else { 0xff }
    }

    /// The stage-1 tree for an address without a tag, unless it is out of range or walks are disabled.
    pub(super) fn first_tree(&self, address: u64) -> Option<Tree> {
        let (half, tcr) = (self.half(address), self.tcr);
        let (fields, is_alone) = (tcr >> (16 * half), self.levels == Levels::El2);
        let tree = Tree::new(self.ttbr[half], fields, tcr, if is_alone { (16, 21) } else { (32, 39) });
        let in_range = (if half == 0 { address } else { !address }) >> tree.input_bits == 0;
        let hierarchical = !bit(tcr, if is_alone { 24 } else { 41 + half as u32 });
        let cacheable = tree.cacheable && self.caches_data();
        (in_range && (is_alone || !bit(fields, 7))).then_some(Tree { hierarchical, cacheable, ..tree })
    }

    /// The stage-2 tree, unless its first level does not suit its size.
    pub(super) fn second_tree(&self) -> Option<Tree> {
        let tree = Tree::new(self.vttbr, self.vtcr, self.vtcr, (16, 21));
        // Level 0 is for wider physical addresses. Up to 16 tables may stand side by side at the first level.
        let first_level = *[2, 1].get((self.vtcr >> 6 & 3) as usize)?;
        let index_bits = tree.input_bits.checked_sub(super::mapping::bits_of(first_level))?;
        ((1..=13).contains(&index_bits) && tree.input_bits <= PHYSICAL_BITS).then_some(Tree { first_level, ..tree })
    }

    #[inline]
    pub(super) fn caches_data(&self) -> bool {
        (self.sctlr & SCTLR_C != 0 || self.is_cacheable_by_default()) && !(self.has_stage_2() && self.hcr & HCR_CD != 0)
    }

    /// Whether memory is Normal with stage 1 off.
    #[inline]
    pub(super) fn is_cacheable_by_default(&self) -> bool {
        self.hcr & HCR_DC != 0
    }

    pub(super) fn forbids_writable_code(&self) -> bool {
        self.sctlr & SCTLR_WXN != 0
    }

    /// Whether a stage-1 table in Device memory is a fault.
    pub(super) fn protects_walks(&self) -> bool {
        self.hcr & HCR_PTW != 0
    }
}
