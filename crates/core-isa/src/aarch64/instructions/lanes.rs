//! What the SIMD tables share: lanes, arrangements and costs.
//!
//! `amount` is the bits of an element, the narrower one if there are two sizes, and `extra` the number of lanes. `mask`
//! is 1 for the forms that end in `2`. `ra` is one more than the index of an element of Vm that stands for all.

use timing::a55::{Path, Slots, Unit, VECTORS};

use crate::aarch64::row::{Cost, Draft, EARLY, RM, RN, require};
use crate::aarch64::{Op, Pe};

/// Sets of element sizes.
pub(super) const NONE: u32 = 0;
pub(super) const B: u32 = 1;
pub(super) const H: u32 = 2;
pub(super) const S: u32 = 4;
pub(super) const D: u32 = 8;
pub(super) const HS: u32 = H | S;
pub(super) const BHS: u32 = B | H | S;
pub(super) const HSD: u32 = H | S | D;
pub(super) const ALL: u32 = B | H | S | D;

/// Two may issue together, unless they have 128 bits.
pub(super) const fn neon(latency: u8) -> Cost {
    Cost { widens: true, ..either(latency) }
}

/// Two may issue together in any case.
pub(super) const fn either(latency: u8) -> Cost {
    Cost::new(Unit::Neon, latency, 0, Slots::Both)
}

/// It takes the whole unit, for a cycle.
pub(super) const fn whole(latency: u8) -> Cost {
    Cost::new(Unit::Neon, latency, 1, Slots::First)
}

/// Or for two.
pub(super) const fn twice(latency: u8) -> Cost {
    Cost::new(Unit::Neon, latency, 2, Slots::First)
}

#[inline(always)]
pub(super) fn ones(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

#[inline(always)]
pub(super) fn lane(vector: u128, index: u32, bits: u32) -> u64 {
    (vector.wrapping_shr(index * bits) & ones(bits)) as u64
}

#[inline(always)]
pub(super) fn with_lane(vector: u128, index: u32, bits: u32, value: u64) -> u128 {
    vector & !ones(bits).wrapping_shl(index * bits) | (u128::from(value) & ones(bits)).wrapping_shl(index * bits)
}

/// A vector from the value of each of its first lanes.
#[inline(always)]
pub(super) fn collect(lanes: u32, bits: u32, mut value: impl FnMut(u32) -> u64) -> u128 {
    (0..lanes).fold(0, |vector, index| vector | (u128::from(value(index)) & ones(bits)).wrapping_shl(index * bits))
}

#[inline(always)]
pub(super) fn broadcast(value: u64, bits: u32) -> u128 {
    let ones = [u64::MAX / 0xff, u64::MAX / 0xffff, u64::MAX / 0xffff_ffff, 1]
        [bits.trailing_zeros().wrapping_sub(3) as usize % 4];
    let half = u128::from(lane(value.into(), 0, bits) * ones);
    half << 64 | half
}

impl Op {
    #[inline(always)]
    pub(super) fn bits(&self) -> u32 {
        self.amount.into()
    }

    #[inline(always)]
    pub(super) fn lanes(&self) -> u32 {
        self.extra.into()
    }

    /// The bits of the lanes in use.
    #[inline(always)]
    pub(super) fn used(&self) -> u128 {
        ones(self.bits() * self.lanes())
    }

    #[inline(always)]
    pub(super) fn bit(&self, number: u32) -> bool {
        self.word >> number & 1 != 0
    }

    /// Whether the U bit is clear.
    #[inline(always)]
    pub(super) fn is_signed(&self) -> bool {
        !self.bit(29)
    }
}

impl Pe {
    /// Vn, and Vm or copies of its element.
    #[inline(always)]
    pub(super) fn operands(&self, op: &Op, bits: u32) -> (u128, u128) {
        let second = self.vector(op.rm);
        (
            self.vector(op.rn),
            if op.ra == 0 { second } else { broadcast(lane(second, u32::from(op.ra) - 1, bits), bits) },
        )
    }

    /// The even lanes of Vn and then Vm, and their odd ones.
    #[inline(always)]
    pub(super) fn pairs(&self, op: &Op, bits: u32) -> (u128, u128) {
        let (vectors, lanes) = ([self.vector(op.rn), self.vector(op.rm)], op.lanes());
        let part = |odd: u32| {
            collect(lanes, bits, |at| lane(vectors[usize::from(2 * at >= lanes)], (2 * at + odd) & (lanes - 1), bits))
        };
        (part(0), part(1))
    }

    /// Writes a narrowed result, to the upper half for a form that ends in `2`.
    #[inline(always)]
    pub(super) fn set_narrow(&mut self, op: &Op, result: u128) {
        self.set_vector(op.rd, if op.mask == 0 { result } else { result << 64 | self.vector(op.rd) & ones(64) });
    }
}

/// How the sizes of an instruction's operands and result relate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    Same,
    /// The result has twice the size of both operands, or of the second.
    Long,
    Wide,
    /// It has half theirs.
    Narrow,
}

impl Draft {
    pub(super) fn is_scalar(&self) -> bool {
        self.bit(28)
    }

    /// Takes an element size of 2^`size` bytes, if it is among those of the `vector` form, or of the `scalar` one. Also
    /// takes Vn and Vd.
    pub(super) fn arrange(&mut self, width: Width, size: u32, vector: u32, scalar: u32) -> Option<()> {
        let is_full = self.bit(30);
        require(match self.is_scalar() {
            true => is_full && scalar >> size & 1 != 0,
            false => vector >> size & 1 != 0 && (size < 3 || is_full || width != Width::Same),
        })?;
        let is_full = is_full && !self.is_scalar();
        let lanes = if self.is_scalar() { 1 } else { 8 << u32::from(is_full && width == Width::Same) >> size };
        (self.op.amount, self.op.extra, self.op.mask) = (8 << size, lanes, (is_full && width != Width::Same).into());
        if self.cost.widens && (is_full || width != Width::Same && !self.is_scalar()) {
            (self.cost.occupancy, self.cost.slots) = (1, Slots::First);
        }
        if is_full && width == Width::Narrow {
            self.cost = self.cost.merging();
        }
        self.op.rn = self.vector_source(RN);
        self.vector_result();
        Some(())
    }

    /// Takes Vm, or its element if bit 24 says so.
    pub(super) fn second(&mut self, size: u32) -> Option<()> {
        if !self.bit(24) {
            self.op.rm = self.vector_source(RM);
            return Some(());
        }
        require(size < 3 || !self.bit(21))?;
        let index = (self.field(11, 11) << 2 | self.field(21, 20)) >> size.checked_sub(1)?;
        (self.op.rm, self.op.ra) = (self.number(RM) % if size == 1 { 16 } else { 32 }, index as u8 + 1);
        self.read(VECTORS + self.op.rm, EARLY, Path::Common);
        Some(())
    }

    /// The size in the immediate of a shift, and that shift to the left.
    pub(super) fn shift(&self) -> Option<(u32, i64)> {
        let size = self.field(22, 19).checked_ilog2()?;
        Some((size, i64::from(self.field(22, 16)) - (8 << size)))
    }
}
