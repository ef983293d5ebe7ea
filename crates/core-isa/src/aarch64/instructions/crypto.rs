//! AES, SHA-1 and SHA-256.

use aes::hazmat;
use timing::a55::{Path, Slots, Unit, VECTORS};

use super::lanes::whole;
use crate::aarch64::row::{Cost, Draft, EARLY, RD, RM, RN};

const MIX: Cost = Cost::new(Unit::ColumnMix, 2, 1, Slots::Both);

fn two(draft: &mut Draft) -> Option<()> {
    draft.op.rn = draft.vector_source(RN);
    draft.vector_result();
    Some(())
}

fn three(draft: &mut Draft) -> Option<()> {
    draft.op.rm = draft.vector_source(RM);
    two(draft)
}

fn round(draft: &mut Draft) -> Option<()> {
    (draft.op.rn, draft.op.rd) = (draft.vector_source(RN), draft.vector_source(RD));
    draft.write(VECTORS + draft.op.rd, Path::Round);
    Some(())
}

/// It issues with the round before it, if it mixes that result in place.
fn mix(draft: &mut Draft) -> Option<()> {
    draft.op.rn = draft.number(RN);
    draft.read(VECTORS + draft.op.rn, EARLY, if draft.op.rn == draft.number(RD) { Path::Round } else { Path::Common });
    draft.vector_result();
    Some(())
}

/// Vd from an AES state, which the statements change.
macro_rules! aes {
    (|$d:pat_param, $n:ident| $state:expr, |$block:ident| $($step:expr),*) => {
        &[with_float!(|pe, op| {
            let ($d, $n) = (pe.vector(op.rd), pe.vector(op.rn));
            let $block = &mut aes::Block::from($state.to_le_bytes());
            $($step;)*
            pe.set_vector(op.rd, u128::from_le_bytes((*$block).into()))
        })]
    };
}

type Words = [u32; 4];

/// Vd from the words of itself, Vn and Vm.
macro_rules! sha {
    (|$d:pat_param, $n:ident, $m:pat_param| $value:expr) => {
        &[with_float!(|pe, op| {
            let [$d, $n, $m]: [Words; 3] = [op.rd, op.rn, op.rm].map(|register| bytemuck::cast(pe.vector(register)));
            pe.set_vector(op.rd, bytemuck::cast::<Words, _>($value))
        })]
    };
}

fn choose(x: u32, y: u32, z: u32) -> u32 {
    x & y | !x & z
}

fn majority(x: u32, y: u32, z: u32) -> u32 {
    x & y | (x | y) & z
}

fn sum<const N: usize>(terms: [u32; N]) -> u32 {
    terms.into_iter().fold(0, u32::wrapping_add)
}

/// Four rounds of SHA-1.
fn sha1([mut a, mut b, mut c, mut d]: Words, mut e: u32, inputs: Words, function: fn(u32, u32, u32) -> u32) -> Words {
    for input in inputs {
        (a, b, c, d, e) = (sum([a.rotate_left(5), function(b, c, d), e, input]), a, b.rotate_left(30), c, d);
    }
    [a, b, c, d]
}

fn sha1_schedule(d: Words, n: Words) -> Words {
    let mixed = [d[0] ^ n[1], d[1] ^ n[2], d[2] ^ n[3], d[3]].map(|word| word.rotate_left(1));
    [mixed[0], mixed[1], mixed[2], mixed[3] ^ mixed[0].rotate_left(1)]
}

/// Four rounds of SHA-256, on both halves of its state.
fn sha256([mut a, mut b, mut c, mut d]: Words, [mut e, mut f, mut g, mut h]: Words, inputs: Words) -> [Words; 2] {
    let sigma = |x: u32, [first, second, third]: [u32; 3]| {
        x.rotate_right(first) ^ x.rotate_right(second) ^ x.rotate_right(third)
    };
    for input in inputs {
        let t = sum([h, sigma(e, [6, 11, 25]), choose(e, f, g), input]);
        (a, b, c, d, e, f, g, h) = (sum([t, sigma(a, [2, 13, 22]), majority(a, b, c)]), a, b, c, sum([d, t]), e, f, g);
    }
    [[a, b, c, d], [e, f, g, h]]
}

fn sha256_schedule_first(d: Words, n: Words) -> Words {
    let later = [d[1], d[2], d[3], n[0]];
    std::array::from_fn(|at| sum([d[at], later[at].rotate_right(7) ^ later[at].rotate_right(18) ^ later[at] >> 3]))
}

fn sha256_schedule_second(d: Words, n: Words, m: Words) -> Words {
    let next = |at: usize, x: u32| {
        sum([d[at], [n[1], n[2], n[3], m[0]][at], x.rotate_right(17) ^ x.rotate_right(19) ^ x >> 10])
    };
    let (first, second) = (next(0, m[2]), next(1, m[3]));
    [first, second, next(2, first), next(3, second)]
}

// The library has whole rounds, so the first two undo the mixing.
#[rustfmt::skip]
rows! {
    "aese"      "01001110 00 10100 00100 10 ..... ....." round(), whole(2) => aes!(|d, n| d ^ n, |block| hazmat::cipher_round(block, &[0; 16].into()), hazmat::inv_mix_columns(block));
    "aesd"      "01001110 00 10100 00101 10 ..... ....." round(), whole(2) => aes!(|d, n| d ^ n, |block| hazmat::equiv_inv_cipher_round(block, &[0; 16].into()), hazmat::mix_columns(block));
    "aesmc"     "01001110 00 10100 00110 10 ..... ....." mix(), MIX => aes!(|_, n| n, |block| hazmat::mix_columns(block));
    "aesimc"    "01001110 00 10100 00111 10 ..... ....." mix(), MIX => aes!(|_, n| n, |block| hazmat::inv_mix_columns(block));

    "sha1c"     "01011110 000 ..... 0 000 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha1(d, n[0], m, choose));
    "sha1p"     "01011110 000 ..... 0 001 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha1(d, n[0], m, |x, y, z| x ^ y ^ z));
    "sha1m"     "01011110 000 ..... 0 010 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha1(d, n[0], m, majority));
    "sha1su0"   "01011110 000 ..... 0 011 00 ..... ....." three(), whole(2).merging() => sha!(|d, n, m| std::array::from_fn(|at| [d[2], d[3], n[0], n[1]][at] ^ d[at] ^ m[at]));
    "sha1h"     "01011110 00 10100 00000 10 ..... ....." two(), whole(2) => sha!(|_, n, _| [n[0].rotate_left(30), 0, 0, 0]);
    "sha1su1"   "01011110 00 10100 00001 10 ..... ....." two(), whole(2).merging() => sha!(|d, n, _| sha1_schedule(d, n));
    "sha256h"   "01011110 000 ..... 0 100 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha256(d, n, m)[0]);
    "sha256h2"  "01011110 000 ..... 0 101 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha256(n, d, m)[1]);
    "sha256su0" "01011110 00 10100 00010 10 ..... ....." two(), whole(3).merging() => sha!(|d, n, _| sha256_schedule_first(d, n));
    "sha256su1" "01011110 000 ..... 0 110 00 ..... ....." three(), whole(4).merging() => sha!(|d, n, m| sha256_schedule_second(d, n, m));
}
