//! Results that are not numbers.

use crate::format::Fields;
use crate::{Env, Flags, Format, NanResult};

impl Env {
    /// The result of an operation that has no meaningful one.
    #[cold]
    pub(crate) fn invalid<F: Format>(&mut self) -> u64 {
        self.flags |= Flags::INVALID;
        F::DEFAULT_NAN
    }

    /// Raises invalid if any operand is a signalling NaN.
    pub(crate) fn check_signalling<F: Format>(&mut self, operands: &[u64]) {
        if operands.iter().any(|&x| F::is_signalling(x)) {
            self.flags |= Flags::INVALID;
        }
    }

    /// The result of an operation with a NaN among its operands, which come in order of priority.
    #[cold]
    pub fn propagate_nan<F: Format>(&mut self, operands: &[u64]) -> u64 {
        self.check_signalling::<F>(operands);
        let first = |test: fn(u64) -> bool| operands.iter().copied().find(|&x| test(x));
        match (self.rules.nan_result, first(F::is_signalling).or(first(F::is_nan))) {
            (NanResult::Propagate, Some(nan)) => F::trim(nan) | F::QUIET,
            _ => F::DEFAULT_NAN,
        }
    }
}
