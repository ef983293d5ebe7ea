//! Values and flags against Berkeley SoftFloat 3, in every rounding mode and with both tininess rules.
//!
//! The oracle is built with its RISC-V rules, so NaNs and invalid conversions are compared bit for bit.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
// The oracle is C. Its functions take and return plain numbers, and its state is thread-local.
#![allow(unsafe_code)]

mod operands;

use std::cmp::Ordering;

use operands::{Operands, triples};
use softfloat::{Env, F16, F32, F64, Flags, Format, Rounding, Rules, Tininess};
use softfloat_sys::*;

const CASES: usize = 100_000;

/// Runs an operation here and in the oracle, in every environment. The oracle's closure gets the rounding mode.
#[track_caller]
fn check(operands: &[u64], ours: impl Fn(&mut Env) -> u64, oracle: impl Fn(u8) -> u64) {
    let rules = [
        (Tininess::BeforeRounding, softfloat_tininess_beforeRounding),
        (Tininess::AfterRounding, softfloat_tininess_afterRounding),
    ];
    for rounding in Rounding::ALL {
        for (tininess, their_tininess) in rules {
            // SoftFloat numbers its modes and flags as RISC-V does.
            let (expected, raised) = unsafe {
                softfloat_roundingMode_write_helper(rounding as u8);
                softfloat_detectTininess_write_helper(their_tininess);
                softfloat_exceptionFlags_write_helper(0);
                (oracle(rounding as u8), Flags::from_bits(softfloat_exceptionFlags_read_helper()))
            };
            // Starting with inexact set opens the host's fast path.
            for accrued in [Flags::NONE, Flags::INEXACT] {
                let mut env = Env::new(Rules::RISCV);
                (env.rounding, env.rules.tininess, env.flags) = (rounding, tininess, accrued);
                assert_eq!(
                    (ours(&mut env), env.flags),
                    (expected, accrued | raised),
                    "operands {operands:x?}, {rounding:?}, {tininess:?}, from {accrued:?}"
                );
            }
        }
    }
}

fn half(bits: u64) -> float16_t {
    float16_t { v: bits as u16 }
}

fn single(bits: u64) -> float32_t {
    float32_t { v: bits as u32 }
}

fn double(bits: u64) -> float64_t {
    float64_t { v: bits }
}

fn holds(ordering: Option<Ordering>, test: fn(Ordering) -> bool) -> u64 {
    ordering.is_some_and(test).into()
}

/// Every binary16 value, or an edge-heavy sample of a wider format.
fn values<F: Format>() -> Vec<u64> {
    if F::BITS == 16 { (0..1 << 16).collect() } else { triples::<F>(CASES).map(|[a, ..]| a).collect() }
}

macro_rules! format_tests {
    (
        $module:ident, $F:ty, $wrap:ident,
        [$add:ident, $sub:ident, $mul:ident, $div:ident, $mul_add:ident, $sqrt:ident],
        quiet [$($quiet:ident: $quiet_test:ident),+],
        signalling [$($signalling:ident: $signalling_test:ident),+],
        formats [$($convert:ident: $To:ty),+],
        integers [$($to_int:ident, $from_int:ident: $I:ty),+]
    ) => {
        mod $module {
            use super::*;

            #[test]
            fn arithmetic() {
                for all @ [a, b, c] in triples::<$F>(CASES) {
                    let [x, y, z] = all.map($wrap);
                    check(&[a, b], |env| env.add::<$F>(a, b), |_| unsafe { $add(x, y) }.v.into());
                    check(&[a, b], |env| env.sub::<$F>(a, b), |_| unsafe { $sub(x, y) }.v.into());
                    check(&[a, b], |env| env.mul::<$F>(a, b), |_| unsafe { $mul(x, y) }.v.into());
                    check(&[a, b], |env| env.div::<$F>(a, b), |_| unsafe { $div(x, y) }.v.into());
                    check(&all, |env| env.mul_add::<$F>(a, b, c), |_| unsafe { $mul_add(x, y, z) }.v.into());
                }
            }

            #[test]
            fn square_root() {
                for a in values::<$F>() {
                    check(&[a], |env| env.sqrt::<$F>(a), |_| unsafe { $sqrt($wrap(a)) }.v.into());
                }
            }

            #[test]
            fn comparisons() {
                for [a, b, _] in triples::<$F>(CASES / 10) {
                    let (x, y) = ($wrap(a), $wrap(b));
                    $(
                        let ours = |env: &mut Env| holds(env.compare_quiet::<$F>(a, b), Ordering::$quiet_test);
                        check(&[a, b], ours, |_| unsafe { $quiet(x, y) }.into());
                    )+
                    $(
                        let ours = |env: &mut Env| holds(env.compare_signalling::<$F>(a, b), Ordering::$signalling_test);
                        check(&[a, b], ours, |_| unsafe { $signalling(x, y) }.into());
                    )+
                }
            }

            #[test]
            fn to_other_formats() {
                for a in values::<$F>() {
                    $(check(&[a], |env| env.convert::<$F, $To>(a), |_| unsafe { $convert($wrap(a)) }.v.into());)+
                }
            }

            #[test]
            fn to_integers() {
                for a in values::<$F>() {
                    $(
                        let oracle = |mode| unsafe { $to_int($wrap(a), mode, true) } as $I as u64;
                        check(&[a], |env| env.float_to_int::<$F, $I>(a) as u64, oracle);
                    )+
                }
            }

            #[test]
            fn from_integers() {
                let mut operands = Operands::default();
                for _ in 0..CASES / 2 {
                    let n = operands.integer();
                    $(
                        let oracle = |_| unsafe { $from_int(n as $I) }.v.into();
                        check(&[n], |env| env.int_to_float::<$I, $F>(n as $I), oracle);
                    )+
                }
            }
        }
    };
}

format_tests! {
    binary16, F16, half,
    [f16_add, f16_sub, f16_mul, f16_div, f16_mulAdd, f16_sqrt],
    quiet [f16_eq: is_eq, f16_lt_quiet: is_lt, f16_le_quiet: is_le],
    signalling [f16_eq_signaling: is_eq, f16_lt: is_lt, f16_le: is_le],
    formats [f16_to_f32: F32, f16_to_f64: F64],
    integers [
        f16_to_i32, i32_to_f16: i32, f16_to_ui32, ui32_to_f16: u32,
        f16_to_i64, i64_to_f16: i64, f16_to_ui64, ui64_to_f16: u64
    ]
}

format_tests! {
    binary32, F32, single,
    [f32_add, f32_sub, f32_mul, f32_div, f32_mulAdd, f32_sqrt],
    quiet [f32_eq: is_eq, f32_lt_quiet: is_lt, f32_le_quiet: is_le],
    signalling [f32_eq_signaling: is_eq, f32_lt: is_lt, f32_le: is_le],
    formats [f32_to_f16: F16, f32_to_f64: F64],
    integers [
        f32_to_i32, i32_to_f32: i32, f32_to_ui32, ui32_to_f32: u32,
        f32_to_i64, i64_to_f32: i64, f32_to_ui64, ui64_to_f32: u64
    ]
}

format_tests! {
    binary64, F64, double,
    [f64_add, f64_sub, f64_mul, f64_div, f64_mulAdd, f64_sqrt],
    quiet [f64_eq: is_eq, f64_lt_quiet: is_lt, f64_le_quiet: is_le],
    signalling [f64_eq_signaling: is_eq, f64_lt: is_lt, f64_le: is_le],
    formats [f64_to_f16: F16, f64_to_f32: F32],
    integers [
        f64_to_i32, i32_to_f64: i32, f64_to_ui32, ui32_to_f64: u32,
        f64_to_i64, i64_to_f64: i64, f64_to_ui64, ui64_to_f64: u64
    ]
}
