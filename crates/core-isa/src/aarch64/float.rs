//! Arm's floating point: `FPCR`, `FPSR`, and what its operations add to IEEE 754. Values are raw bits.

use std::cmp::Ordering;

use softfloat::{Env, F16, F32, F64, Flags, Format, NanResult, Rounding, Rules};

/// `Len` and `Stride` are kept, and do nothing.
const FPCR_BITS: u64 = 0x07ff_0000;
const FZ16: u64 = 1 << 19;
const FZ: u64 = 1 << 24;
const DN: u64 = 1 << 25;
const AHP: u64 = 1 << 26;
const IDC: u64 = 1 << 7;
const QC: u64 = 1 << 27;

/// By their number in `FPCR.RMode`, and in the instructions that name one.
pub(super) const ROUNDINGS: [Rounding; 5] =
    [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero, Rounding::NearestAway];

#[derive(Clone)]
pub(super) struct Fpu {
    pub env: Env,
    control: u64,
    /// A subnormal operand was flushed to zero.
    flushed: bool,
    /// An integer result was saturated.
    pub saturated: bool,
}

/// What tests for the kinds of value need.
pub(super) trait Bits: Format {
    const MIN_NORMAL: u64 = 1 << Self::FRACTION_BITS;
    const QUIET: u64 = Self::MIN_NORMAL >> 1;
    const BIAS: u64 = Self::INFINITY >> (Self::FRACTION_BITS + 1);
    const TWO: u64 = (Self::BIAS + 1) << Self::FRACTION_BITS;

    fn magnitude(x: u64) -> u64 {
        x & (Self::SIGN - 1)
    }

    fn is_nan(x: u64) -> bool {
        Self::magnitude(x) > Self::INFINITY
    }

    fn is_infinity_times_zero(a: u64, b: u64) -> bool {
        let (a, b) = (Self::magnitude(a), Self::magnitude(b));
        a.min(b) == 0 && a.max(b) == Self::INFINITY
    }
}

impl<F: Format> Bits for F {}

macro_rules! arithmetic {
    ($($name:ident($($operand:ident),+);)*) => {$(
        #[inline(always)]
        pub fn $name<F: Format>(&mut self, $($operand: u64),+) -> u64 {
            $(let $operand = self.input::<F>($operand);)+
            self.env.$name::<F>($($operand),+)
        }
    )*};
}

impl Fpu {
    pub fn new() -> Self {
        Fpu { env: Env::new(Rules::ARM), control: 0, flushed: false, saturated: false }
    }

    pub fn control(&self) -> u64 {
        self.control
    }

    pub fn set_control(&mut self, value: u64) {
        self.control = value & FPCR_BITS;
        self.env.rounding = ROUNDINGS[(value >> 22) as usize % 4];
        self.env.flushes = [value & FZ16 != 0, value & FZ != 0];
        self.env.rules.nan_result = if value & DN != 0 { NanResult::Default } else { NanResult::Propagate };
    }

    /// Arm has the five flags in the other order.
    pub fn status(&self) -> u64 {
        u64::from(self.env.flags.bits().reverse_bits() >> 3)
            | (u64::from(self.flushed) * IDC)
            | (u64::from(self.saturated) * QC)
    }

    pub fn set_status(&mut self, value: u64) {
        self.env.flags = Flags::from_bits((value as u8).reverse_bits() >> 3);
        (self.flushed, self.saturated) = (value & IDC != 0, value & QC != 0);
    }

    /// An operand, flushed to zero if it must be.
    #[inline(always)]
    pub fn input<F: Format>(&mut self, x: u64) -> u64 {
        if self.env.flushes::<F>() && (1..F::MIN_NORMAL).contains(&F::magnitude(x)) {
            std::hint::cold_path();
            self.flushed |= F::BITS > 16;
            return x & F::SIGN;
        }
        x
    }

    arithmetic! {
        add(a, b);
        sub(a, b);
        mul(a, b);
        div(a, b);
        sqrt(a);
        mul_add(a, b, c);
    }

    /// Does something in another rounding mode than `FPCR`'s, if one is given.
    #[inline(always)]
    pub fn rounding<T>(&mut self, rounding: Option<Rounding>, work: impl FnOnce(&mut Self) -> T) -> T {
        let usual = self.env.rounding;
        self.env.rounding = rounding.unwrap_or(usual);
        let result = work(self);
        self.env.rounding = usual;
        result
    }

    /// `None` if either is a NaN, which is invalid if it `signals`.
    #[inline(always)]
    pub fn compare<F: Format>(&mut self, a: u64, b: u64, signals: bool) -> Option<Ordering> {
        let (a, b) = (self.input::<F>(a), self.input::<F>(b));
        if signals { self.env.compare_signalling::<F>(a, b) } else { self.env.compare_quiet::<F>(a, b) }
    }

    /// `fmax` or `fmin`. With `prefers_numbers`, one quiet NaN loses.
    pub fn extreme<F: Format>(&mut self, a: u64, b: u64, is_least: bool, prefers_numbers: bool) -> u64 {
        let (a, b) = (self.input::<F>(a), self.input::<F>(b));
        let loses = |x: u64, other: u64| !F::is_nan(x) || prefers_numbers && x & F::QUIET != 0 && !F::is_nan(other);
        match is_least {
            _ if !loses(a, b) || !loses(b, a) => self.env.propagate_nan::<F>(&[a, b]),
            true => self.env.minimum_number::<F>(a, b),
            false => self.env.maximum_number::<F>(a, b),
        }
    }

    /// `fmulx`.
    pub fn mul_extended<F: Format>(&mut self, a: u64, b: u64) -> u64 {
        let (a, b) = (self.input::<F>(a), self.input::<F>(b));
        if F::is_infinity_times_zero(a, b) { (a ^ b) & F::SIGN | F::TWO } else { self.env.mul::<F>(a, b) }
    }

    /// `frecps`, which is 2 − ab; or for a `root` `frsqrts`, which is (3 − ab) / 2.
    pub fn step<F: Format>(&mut self, a: u64, b: u64, root: bool) -> u64 {
        let (a, b) = (self.input::<F>(a ^ F::SIGN), self.input::<F>(b));
        let addend = if root { F::TWO | F::QUIET } else { F::TWO };
        if F::is_infinity_times_zero(a, b) {
            return addend - if root { F::MIN_NORMAL } else { 0 };
        }
        self.env.mul_add_scaled::<F>(a, b, addend, -i32::from(root))
    }

    pub fn round<F: Format>(&mut self, a: u64, rounding: Option<Rounding>, must_be_exact: bool) -> u64 {
        let a = self.input::<F>(a);
        self.rounding(rounding, |fpu| fpu.env.round_to_integral::<F>(a, must_be_exact))
    }

    /// To a fixed-point number of this many `bits`.
    #[inline(always)]
    pub fn fix<F: Format>(
        &mut self,
        a: u64,
        (bits, signed): (u32, bool),
        fraction_bits: u8,
        rounding: Rounding,
    ) -> u64 {
        let a = self.input::<F>(a);
        self.rounding(Some(rounding), |Fpu { env, .. }| match (bits, signed) {
            (16, true) => (env.float_to_fixed::<F, i16>(a, fraction_bits) as u16).into(),
            (16, false) => env.float_to_fixed::<F, u16>(a, fraction_bits).into(),
            (32, true) => (env.float_to_fixed::<F, i32>(a, fraction_bits) as u32).into(),
            (32, false) => env.float_to_fixed::<F, u32>(a, fraction_bits).into(),
            (_, true) => env.float_to_fixed::<F, i64>(a, fraction_bits) as u64,
            (_, false) => env.float_to_fixed::<F, u64>(a, fraction_bits),
        })
    }

    /// The way back.
    #[inline(always)]
    pub fn float<F: Format>(&mut self, a: u64, (bits, signed): (u32, bool), fraction_bits: u8) -> u64 {
        let top = a << (64 - bits);
        match signed {
            true => self.env.fixed_to_float::<i64, F>(top as i64 >> (64 - bits), fraction_bits),
            false => self.env.fixed_to_float::<u64, F>(top >> (64 - bits), fraction_bits),
        }
    }

    /// Between two formats, given by their widths. Half precision is never flushed here, and may be the alternative kind.
    pub fn convert(&mut self, a: u64, from: u32, to: u32) -> u64 {
        let flushes = std::mem::take(&mut self.env.flushes[0]);
        let result = match (from, to) {
            (16, 32) => self.widen_half::<F32>(a),
            (16, _) => self.widen_half::<F64>(a),
            (32, 16) => self.narrow_to_half::<F32>(a),
            (_, 16) => self.narrow_to_half::<F64>(a),
            (32, _) => self.change::<F32, F64>(a),
            _ => self.change::<F64, F32>(a),
        };
        self.env.flushes[0] = flushes;
        result
    }

    fn change<F: Format, To: Format>(&mut self, a: u64) -> u64 {
        let a = self.input::<F>(a);
        self.env.convert::<F, To>(a)
    }

    /// The alternative kind has numbers where the other has infinities and NaNs.
    fn widen_half<To: Format>(&mut self, a: u64) -> u64 {
        if self.control & AHP != 0 && a & F16::INFINITY == F16::INFINITY {
            return self.change::<F16, To>(a - F16::MIN_NORMAL) + To::MIN_NORMAL;
        }
        self.change::<F16, To>(a)
    }

    fn narrow_to_half<F: Format>(&mut self, a: u64) -> u64 {
        if self.control & AHP == 0 || F::magnitude(a) < F::TWO {
            return self.change::<F, F16>(a);
        }
        let (sign, before) = (if a & F::SIGN == 0 { 0 } else { F16::SIGN }, std::mem::take(&mut self.env.flags));
        let half = if F::magnitude(a) < F::INFINITY { self.change::<F, F16>(a - F::MIN_NORMAL) } else { F16::INFINITY };
        let fits = F16::magnitude(half) < F16::INFINITY && !self.env.flags.contains(Flags::OVERFLOW);
        self.env.flags = before | if fits { self.env.flags } else { Flags::INVALID };
        match fits {
            true => half + F16::MIN_NORMAL,
            false if F::is_nan(a) => sign,
            false => sign | (F16::SIGN - 1),
        }
    }

    /// `fcvtxn`: from double to single precision, rounding to odd.
    pub fn narrow_to_odd(&mut self, a: u64) -> u64 {
        let before = std::mem::take(&mut self.env.flags);
        let result = self.rounding(Some(Rounding::TowardZero), |fpu| fpu.change::<F64, F32>(a));
        let is_inexact = self.env.flags.contains(Flags::INEXACT);
        self.env.flags |= before;
        result | u64::from(is_inexact)
    }
}

/// The value of an instruction's eight bits of immediate.
pub(super) fn expand_immediate(byte: u32, bits: u32) -> u64 {
    let (fraction_bits, byte) = ([10, 23, 52][bits as usize / 32], u64::from(byte));
    let bias = (1 << (bits - fraction_bits - 2)) - 1;
    let exponent = if byte & 0x40 == 0 { bias + 1 } else { bias - 3 } + (byte >> 4 & 3);
    (byte >> 7) << (bits - 1) | exponent << fraction_bits | (byte & 15) << (fraction_bits - 4)
}
