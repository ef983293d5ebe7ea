//! Checks that need no C library: values against the host's FPU, and the fast path against the software.

mod operands;

use std::num::FpCategory;

use operands::{Operands, triples};
use softfloat::{Class, Env, F16, F32, F64, Flags, Format, Rounding, Rules, classify};

const CASES: usize = 100_000;

/// With no flag set, every operation runs in software.
fn software() -> Env {
    Env::new(Rules::RISCV)
}

macro_rules! host_tests {
    ($module:ident, $F:ty, $float:ty) => {
        mod $module {
            use super::*;

            fn float(bits: u64) -> $float {
                <$float>::from_bits(bits as _)
            }

            /// Hosts differ in the NaNs that they produce.
            fn bits(x: $float) -> u64 {
                if x.is_nan() { <$F>::DEFAULT_NAN } else { x.to_bits().into() }
            }

            #[test]
            fn arithmetic() {
                for all @ [a, b, c] in triples::<$F>(CASES) {
                    let [x, y, z] = all.map(float);
                    assert_eq!(software().add::<$F>(a, b), bits(x + y), "{all:x?}");
                    assert_eq!(software().sub::<$F>(a, b), bits(x - y), "{all:x?}");
                    assert_eq!(software().mul::<$F>(a, b), bits(x * y), "{all:x?}");
                    assert_eq!(software().div::<$F>(a, b), bits(x / y), "{all:x?}");
                    assert_eq!(software().mul_add::<$F>(a, b, c), bits(x.mul_add(y, z)), "{all:x?}");
                    assert_eq!(software().sqrt::<$F>(a), bits(x.sqrt()), "{all:x?}");
                }
            }

            #[test]
            fn order() {
                for all @ [a, b, _] in triples::<$F>(CASES) {
                    let [x, y, _] = all.map(float);
                    assert_eq!(software().compare_quiet::<$F>(a, b), x.partial_cmp(&y), "{all:x?}");
                    let numbers = || [x, y].into_iter().filter(|x| !x.is_nan());
                    let least = numbers().min_by(<$float>::total_cmp).unwrap_or(<$float>::NAN);
                    let greatest = numbers().max_by(<$float>::total_cmp).unwrap_or(<$float>::NAN);
                    assert_eq!(software().minimum_number::<$F>(a, b), bits(least), "{all:x?}");
                    assert_eq!(software().maximum_number::<$F>(a, b), bits(greatest), "{all:x?}");
                }
            }

            #[test]
            fn classes() {
                for [a, ..] in triples::<$F>(CASES) {
                    let (negative, positive) = match float(a).classify() {
                        FpCategory::Infinite => (Class::NegativeInfinity, Class::PositiveInfinity),
                        FpCategory::Normal => (Class::NegativeNormal, Class::PositiveNormal),
                        FpCategory::Subnormal => (Class::NegativeSubnormal, Class::PositiveSubnormal),
                        FpCategory::Zero => (Class::NegativeZero, Class::PositiveZero),
                        FpCategory::Nan => continue,
                    };
                    assert_eq!(classify::<$F>(a), if float(a).is_sign_negative() { negative } else { positive });
                }
            }

            #[test]
            fn conversions() {
                let mut operands = Operands::default();
                for _ in 0..CASES {
                    let (a, wide, n) = (operands.float::<$F>(), operands.float::<F64>(), operands.integer());
                    assert_eq!(software().convert::<F64, $F>(wide), bits(f64::from_bits(wide) as $float));
                    assert_eq!(software().int_to_float::<u64, $F>(n), bits(n as $float));
                    assert_eq!(software().int_to_float::<i32, $F>(n as i32), bits(n as i32 as $float));
                    // Rust's casts truncate, saturate and turn a NaN into zero, as Arm's do.
                    let mut env = Env::new(Rules::ARM);
                    env.rounding = Rounding::TowardZero;
                    assert_eq!(env.float_to_int::<$F, i32>(a), float(a) as i32);
                    assert_eq!(env.float_to_int::<$F, u32>(a), float(a) as u32);
                    assert_eq!(env.float_to_int::<$F, i64>(a), float(a) as i64);
                    assert_eq!(env.float_to_int::<$F, u64>(a), float(a) as u64);
                }
            }
        }
    };
}

host_tests!(binary32, F32, f32);
host_tests!(binary64, F64, f64);

fn every_operation<F: Format>() -> [fn(&mut Env, [u64; 3]) -> u64; 12] {
    [
        |env, [a, b, _]| env.add::<F>(a, b),
        |env, [a, b, _]| env.sub::<F>(a, b),
        |env, [a, b, _]| env.mul::<F>(a, b),
        |env, [a, b, _]| env.div::<F>(a, b),
        |env, [a, b, c]| env.mul_add::<F>(a, b, c),
        |env, [a, ..]| env.sqrt::<F>(a),
        |env, [a, b, _]| env.minimum_number::<F>(a, b),
        |env, [a, b, _]| env.maximum_number::<F>(a, b),
        |env, [a, b, _]| env.compare_quiet::<F>(a, b).map_or(2, |ordering| ordering as u64),
        |env, [a, ..]| env.convert::<F, F64>(a),
        |env, [a, ..]| env.float_to_int::<F, u64>(a),
        |_, [a, ..]| classify::<F>(a) as u64,
    ]
}

/// Checks that no result or flag depends on `accrued` flags, or on `garbage` bits in the operands.
fn check_no_effect<F: Format>(accrued: Flags, garbage: [u64; 3]) {
    for operands in triples::<F>(CASES / 4) {
        for rules in [Rules::RISCV, Rules::ARM] {
            for (index, operation) in every_operation::<F>().into_iter().enumerate() {
                let (mut plain, mut varied) = (Env::new(rules), Env::new(rules));
                varied.flags = accrued;
                let expected = operation(&mut plain, operands);
                let actual = operation(&mut varied, [0, 1, 2].map(|i| operands[i] | garbage[i]));
                assert_eq!((actual, varied.flags), (expected, plain.flags | accrued), "{index} on {operands:x?}");
            }
        }
    }
}

#[test]
fn the_fast_path_changes_nothing() {
    check_no_effect::<F16>(Flags::INEXACT, [0; 3]);
    check_no_effect::<F32>(Flags::INEXACT, [0; 3]);
    check_no_effect::<F64>(Flags::INEXACT, [0; 3]);
}

#[test]
fn flags_are_never_cleared() {
    check_no_effect::<F64>(Flags::from_bits(0x1e), [0; 3]);
}

#[test]
fn bits_above_the_format_are_ignored() {
    for accrued in [Flags::NONE, Flags::INEXACT] {
        check_no_effect::<F16>(accrued, [!0xffff, 0x1_0000, 1 << 63]);
        check_no_effect::<F32>(accrued, [!0xffff_ffff, 0x1_0000_0000, 1 << 63]);
    }
}
