//! The state that every operation reads and updates.

use std::ops::{BitOr, BitOrAssign};

/// A floating-point environment. The operations are its methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Env {
    /// How inexact results are rounded.
    pub rounding: Rounding,
    /// The exceptions raised so far. Operations set flags and never clear them.
    pub flags: Flags,
    /// The architecture's choices.
    pub rules: Rules,
    /// Whether a tiny result becomes zero, and raises underflow alone: in binary16, and in the wider formats.
    pub flushes: [bool; 2],
}

impl Env {
    /// Rounds to nearest even, with no flag set.
    pub const fn new(rules: Rules) -> Self {
        Self { rounding: Rounding::NearestEven, flags: Flags::NONE, rules, flushes: [false; 2] }
    }

    /// Whether it flushes tiny results of this format.
    #[inline]
    pub fn flushes<F: crate::Format>(&self) -> bool {
        self.flushes[usize::from(F::BITS > 16)]
    }
}

/// A rounding mode. `mode as u8` is its RISC-V encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    /// To nearest, with ties to the even neighbour (RNE).
    #[default]
    NearestEven,
    /// Toward zero (RTZ).
    TowardZero,
    /// Toward negative infinity (RDN).
    Down,
    /// Toward positive infinity (RUP).
    Up,
    /// To nearest, with ties away from zero (RMM).
    NearestAway,
}

impl Rounding {
    /// Every mode, in the order of RISC-V's encoding: `ALL.get(rm)` decodes a static rounding mode.
    pub const ALL: [Self; 5] = [Self::NearestEven, Self::TowardZero, Self::Down, Self::Up, Self::NearestAway];
}

/// A set of exception flags, laid out as in RISC-V's `fflags`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    /// No exception.
    pub const NONE: Self = Self(0);
    /// NX: the result was rounded.
    pub const INEXACT: Self = Self(1);
    /// UF: the result was both tiny and inexact.
    pub const UNDERFLOW: Self = Self(2);
    /// OF: the rounded result was too large for the format.
    pub const OVERFLOW: Self = Self(4);
    /// DZ: a finite number other than zero was divided by zero.
    pub const DIVIDE_BY_ZERO: Self = Self(8);
    /// NV: the operation has no meaningful result, or an operand was a signalling NaN.
    pub const INVALID: Self = Self(16);

    /// The flags in the low five bits of `bits`.
    #[inline]
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & 0x1f)
    }

    /// The flags as five bits.
    #[inline]
    pub const fn bits(self) -> u8 {
        self.0
    }

    /// Whether every flag of `other` is set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What IEEE 754 leaves to the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rules {
    /// Which NaN an operation on NaNs returns.
    pub nan_result: NanResult,
    /// When a result is judged tiny.
    pub tininess: Tininess,
    /// Which integer a NaN converts to.
    pub nan_to_int: NanToInt,
}

impl Rules {
    /// RISC-V's F, D and Zfh extensions.
    pub const RISCV: Self =
        Self { nan_result: NanResult::Default, tininess: Tininess::AfterRounding, nan_to_int: NanToInt::Maximum };
    /// AArch64 with `FPCR` zero. For `FPCR.DN`, set `nan_result` to [`NanResult::Default`].
    pub const ARM: Self =
        Self { nan_result: NanResult::Propagate, tininess: Tininess::BeforeRounding, nan_to_int: NanToInt::Zero };
}

/// Which NaN an operation on NaNs returns. An invalid operation on numbers always returns the default NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NanResult {
    /// Always [`Format::DEFAULT_NAN`](crate::Format::DEFAULT_NAN).
    Default,
    /// As on Arm: the first signalling operand, made quiet, or else the first quiet one. A fused multiply-add puts its
    /// addend first. A conversion keeps the sign and the top of the payload.
    Propagate,
}

/// When a result is compared with the smallest normal number, to decide on [`Flags::UNDERFLOW`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tininess {
    /// While it is still exact.
    BeforeRounding,
    /// Once it is rounded to the format's precision, as if the exponent had no lower limit.
    AfterRounding,
}

/// Which integer a NaN converts to. The conversion is invalid either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NanToInt {
    /// The largest value of the integer type, whatever the NaN's sign.
    Maximum,
    /// Zero.
    Zero,
}
