//! The three formats, and how to take their bits apart.

/// An IEEE 754 binary format: [`F16`], [`F32`] or [`F64`]. It cannot be implemented outside this crate.
pub trait Format: sealed::Sealed {
    /// The width of a value.
    const BITS: u32;
    /// The width of the fraction field, which leaves out the hidden bit.
    const FRACTION_BITS: u32;
    /// The sign bit.
    const SIGN: u64 = 1 << (Self::BITS - 1);
    /// Positive infinity, which is also the mask of the exponent field.
    const INFINITY: u64 = Self::SIGN - (1 << Self::FRACTION_BITS);
    /// The positive quiet NaN with no payload: RISC-V's canonical NaN and Arm's default NaN.
    const DEFAULT_NAN: u64 = Self::INFINITY | (1 << (Self::FRACTION_BITS - 1));
}

/// Half precision: binary16.
#[derive(Clone, Copy, Debug)]
pub enum F16 {}

/// Single precision: binary32.
#[derive(Clone, Copy, Debug)]
pub enum F32 {}

/// Double precision: binary64.
#[derive(Clone, Copy, Debug)]
pub enum F64 {}

impl Format for F16 {
    const BITS: u32 = 16;
    const FRACTION_BITS: u32 = 10;
}

impl Format for F32 {
    const BITS: u32 = 32;
    const FRACTION_BITS: u32 = 23;
}

impl Format for F64 {
    const BITS: u32 = 64;
    const FRACTION_BITS: u32 = 52;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::F16 {}
    impl Sealed for super::F32 {}
    impl Sealed for super::F64 {}
}

/// A finite number, `significand` × 2^`exponent`, with more range and precision than any format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) negative: bool,
    pub(crate) exponent: i32,
    pub(crate) significand: u128,
}

impl Number {
    /// The same number with its leading one moved up to `bit`. It must not be zero.
    #[inline]
    pub(crate) fn with_top_bit(self, bit: u32) -> Self {
        let shift = bit - self.significand.ilog2();
        Self { exponent: self.exponent - shift as i32, significand: self.significand << shift, ..self }
    }
}

/// The fields of a format's values. Every function ignores the bits above the format's width.
pub(crate) trait Fields: Format {
    const MIN_NORMAL: u64 = 1 << Self::FRACTION_BITS;
    const QUIET: u64 = Self::MIN_NORMAL >> 1;
    /// The exponent of the smallest normal number.
    const MIN_EXPONENT: i32 = 1 - (Self::INFINITY >> (Self::FRACTION_BITS + 1)) as i32;

    fn magnitude(x: u64) -> u64 {
        x & (Self::SIGN - 1)
    }

    fn with_sign(negative: bool, magnitude: u64) -> u64 {
        (u64::from(negative) << (Self::BITS - 1)) | magnitude
    }

    /// `x` without the bits above the format's width.
    fn trim(x: u64) -> u64 {
        x & (Self::SIGN | (Self::SIGN - 1))
    }

    fn is_negative(x: u64) -> bool {
        x & Self::SIGN != 0
    }

    fn is_zero(x: u64) -> bool {
        Self::magnitude(x) == 0
    }

    fn is_finite(x: u64) -> bool {
        Self::magnitude(x) < Self::INFINITY
    }

    fn is_infinite(x: u64) -> bool {
        Self::magnitude(x) == Self::INFINITY
    }

    fn is_nan(x: u64) -> bool {
        Self::magnitude(x) > Self::INFINITY
    }

    fn is_signalling(x: u64) -> bool {
        Self::is_nan(x) && x & Self::QUIET == 0
    }

    /// The value of `x`, which must be finite.
    fn unpack(x: u64) -> Number {
        // Subnormal numbers share the scale of the lowest normal ones, and just lack the hidden bit.
        let scale = (Self::magnitude(x) >> Self::FRACTION_BITS).saturating_sub(1);
        Number {
            negative: Self::is_negative(x),
            exponent: Self::MIN_EXPONENT + scale as i32 - Self::FRACTION_BITS as i32,
            significand: (Self::magnitude(x) - (scale << Self::FRACTION_BITS)).into(),
        }
    }
}

impl<F: Format> Fields for F {}
