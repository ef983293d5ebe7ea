//! Where RISC-V and Arm differ, and what their manuals fix that the other tests' oracles do not cover.

use softfloat::{Env, F16, F32, F64, Flags, Rules, classify};

const ONE: u64 = 0x3f80_0000;
const INFINITY: u64 = 0x7f80_0000;
const DEFAULT_NAN: u64 = 0x7fc0_0000;
const QUIET_1: u64 = 0xffc0_0001;
const QUIET_2: u64 = 0x7fc0_0002;
const SIGNALLING_3: u64 = 0xff80_0003;
const QUIET_3: u64 = 0xffc0_0003;
const SIGNALLING_4: u64 = 0x7f80_0004;
const QUIET_4: u64 = 0x7fc0_0004;

fn run<T>(rules: Rules, operation: impl Fn(&mut Env) -> T) -> (T, Flags) {
    let mut env = Env::new(rules);
    (operation(&mut env), env.flags)
}

/// Arm gives `nan` and RISC-V the default NaN, both with `flags`.
#[track_caller]
fn check_nan(operation: impl Fn(&mut Env) -> u64, nan: u64, flags: Flags) {
    assert_eq!(run(Rules::ARM, &operation), (nan, flags));
    assert_eq!(run(Rules::RISCV, &operation), (DEFAULT_NAN, flags));
}

#[test]
fn arm_propagates_the_first_signalling_nan_or_else_the_first_quiet_one() {
    for operation in [Env::add::<F32>, Env::sub::<F32>, Env::mul::<F32>, Env::div::<F32>] {
        check_nan(|env| operation(env, ONE, QUIET_1), QUIET_1, Flags::NONE);
        check_nan(|env| operation(env, QUIET_2, QUIET_1), QUIET_2, Flags::NONE);
        check_nan(|env| operation(env, QUIET_2, SIGNALLING_3), QUIET_3, Flags::INVALID);
        check_nan(|env| operation(env, SIGNALLING_4, SIGNALLING_3), QUIET_4, Flags::INVALID);
    }
    check_nan(|env| env.sqrt::<F32>(SIGNALLING_3), QUIET_3, Flags::INVALID);
    check_nan(|env| env.sub::<F32>(INFINITY, INFINITY), DEFAULT_NAN, Flags::INVALID);
}

#[test]
fn arm_looks_at_the_addend_first() {
    check_nan(|env| env.mul_add::<F32>(QUIET_1, ONE, QUIET_2), QUIET_2, Flags::NONE);
    check_nan(|env| env.mul_add::<F32>(QUIET_1, QUIET_2, ONE), QUIET_1, Flags::NONE);
    check_nan(|env| env.mul_add::<F32>(ONE, SIGNALLING_3, QUIET_2), QUIET_3, Flags::INVALID);
    check_nan(|env| env.mul_add::<F32>(SIGNALLING_3, ONE, SIGNALLING_4), QUIET_4, Flags::INVALID);
}

#[test]
fn infinity_times_zero_is_invalid_whatever_is_added() {
    check_nan(|env| env.mul_add::<F32>(INFINITY, 0, QUIET_1), DEFAULT_NAN, Flags::INVALID);
    check_nan(|env| env.mul_add::<F32>(0, INFINITY, SIGNALLING_3), QUIET_3, Flags::INVALID);
}

#[test]
fn arm_conversions_keep_the_sign_and_the_top_of_the_payload() {
    check_nan(|env| env.convert::<F64, F32>(0xfff0_0000_6000_0001), QUIET_3, Flags::INVALID);
    check_nan(|env| env.convert::<F16, F32>(0xfe01), 0xffc0_2000, Flags::NONE);
    assert_eq!(run(Rules::ARM, |env| env.convert::<F32, F16>(SIGNALLING_4)), (0x7e00, Flags::INVALID));
}

#[test]
fn a_nan_converts_to_the_maximum_or_to_zero() {
    assert_eq!(run(Rules::RISCV, |env| env.float_to_int::<F32, i32>(QUIET_1)), (i32::MAX, Flags::INVALID));
    assert_eq!(run(Rules::RISCV, |env| env.float_to_int::<F32, u64>(QUIET_1)), (u64::MAX, Flags::INVALID));
    assert_eq!(run(Rules::ARM, |env| env.float_to_int::<F32, i32>(QUIET_1)), (0, Flags::INVALID));
}

#[test]
fn a_product_that_rounds_up_to_the_smallest_normal_underflows_only_on_arm() {
    // (1 + 2^-23) × (1 - 2^-23) × 2^-126 is short of 2^-126 by one part in 2^46.
    let multiply = |env: &mut Env| env.mul::<F32>(ONE + 1, 0x007f_ffff);
    assert_eq!(run(Rules::RISCV, multiply), (0x0080_0000, Flags::INEXACT));
    assert_eq!(run(Rules::ARM, multiply), (0x0080_0000, Flags::INEXACT | Flags::UNDERFLOW));
}

#[test]
fn minimum_and_maximum_prefer_a_number_but_report_a_signalling_nan() {
    for operation in [Env::minimum_number::<F32>, Env::maximum_number::<F32>] {
        assert_eq!(run(Rules::RISCV, |env| operation(env, QUIET_1, ONE)), (ONE, Flags::NONE));
        assert_eq!(run(Rules::RISCV, |env| operation(env, ONE, SIGNALLING_3)), (ONE, Flags::INVALID));
        check_nan(|env| operation(env, QUIET_1, QUIET_2), QUIET_1, Flags::NONE);
        check_nan(|env| operation(env, QUIET_1, SIGNALLING_4), QUIET_4, Flags::INVALID);
    }
}

#[test]
fn classes_are_numbered_as_in_fclass() {
    let values = [0xfc00, 0x8400, 0x83ff, 0x8000, 0x0000, 0x0001, 0x7bff, 0x7c00, 0xfdff, 0x7e00];
    assert_eq!(values.map(|x| classify::<F16>(x) as u32), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
}
