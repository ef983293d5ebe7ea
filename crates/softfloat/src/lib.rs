//! IEEE 754 binary16, binary32 and binary64 arithmetic, with exception flags and all five rounding modes.
//!
//! Values are raw bits in a `u64`, and a type parameter names their format. Bits above the format's width are ignored
//! in operands and zero in results. An [`Env`] holds the rounding mode, the accrued flags, and the [`Rules`] for what
//! the standard leaves to each architecture.
//!
//! ```
//! use softfloat::{Env, F32, F64, Flags, Rounding, Rules};
//!
//! let mut env = Env::new(Rules::RISCV);
//! let (one, three) = (1f64.to_bits(), 3f64.to_bits());
//! let third = env.div::<F64>(one, three);
//! assert_eq!(f64::from_bits(third), 1.0 / 3.0);
//! assert_eq!(env.flags, Flags::INEXACT);
//!
//! env.rounding = Rounding::TowardZero;
//! assert_eq!(env.convert::<F64, F32>(third), 0x3eaa_aaaa);
//! assert_eq!(env.float_to_int::<F64, u32>((-1f64).to_bits()), 0);
//! assert_eq!(env.flags, Flags::INEXACT | Flags::INVALID);
//! ```
//!
//! When rounding to nearest with [`Flags::INEXACT`] already set, binary32 and binary64 arithmetic runs on the host's
//! FPU wherever that cannot change a result or a flag.
//!
//! Exceptions only set flags. Tiny results can be flushed to zero; flushing operands is for the caller.

mod arithmetic;
mod compare;
mod convert;
mod env;
mod format;
mod host;
mod nan;
mod round;

pub use compare::{Class, classify};
pub use convert::Integer;
pub use env::{Env, Flags, NanResult, NanToInt, Rounding, Rules, Tininess};
pub use format::{F16, F32, F64, Format};
