//! Known answers, and a plain cell-by-cell QARMA-64 that shares nothing with the table-driven one.

use std::array::from_fn;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use qarma::{Key, Qarma64, Rounds, Sbox};

const SBOXES: [Sbox; 3] = [Sbox::Sigma0, Sbox::Sigma1, Sbox::Sigma2];
const KEY: Key = Key { w0: 0x84be85ce9804e94b, k0: 0xec2802d4e0a488e9 };

#[track_caller]
fn check(key: Key, sbox: Sbox, r: u8, plaintext: u64, tweak: u64, ciphertext: u64) {
    let cipher = Qarma64::new(key, sbox, Rounds::new(r).unwrap());
    assert_eq!(cipher.encrypt(plaintext, tweak), ciphertext, "{sbox:?}, r = {r}");
    assert_eq!(cipher.decrypt(ciphertext, tweak), plaintext, "{sbox:?}, r = {r}");
    assert_eq!(plain_encrypt(key, sbox, r.into(), plaintext, tweak), ciphertext, "{sbox:?}, r = {r}");
}

#[test]
fn the_nine_published_vectors() {
    let ciphertexts = [
        [0x3ee99a6c82af0c38, 0x9f5c41ec525603c9, 0xbcaf6c89de930765],
        [0x544b0ab95bda7c3a, 0xa512dd1e4e3ec582, 0xedf67ff370a483f2],
        [0xc003b93999b33765, 0x270a787275c48d10, 0x5c06a7501b63b2fd],
    ];
    for (sbox, row) in SBOXES.into_iter().zip(ciphertexts) {
        for (r, ciphertext) in (5..).zip(row) {
            check(KEY, sbox, r, 0xfb623599da6e8127, 0x477d469dec0b8762, ciphertext);
        }
    }
}

/// These come from a separate implementation. The last two have the inputs of the RegVault authors' own tests.
#[test]
fn eight_vectors_with_regvaults_parameters() {
    for [plaintext, tweak, w0, k0, ciphertext] in [
        [0, 0, 0, 0, 0x4c86a828c5f2a3dc],
        [u64::MAX, u64::MAX, u64::MAX, u64::MAX, 0x0a929698209849ea],
        [1, 0, 0, 0, 0x3d9411bfd5748c8f],
        [0, 1, 0, 0, 0x924df630ea411c79],
        [0, 0, 1 << 63, 0, 0x1132a6e8c6d3d198],
        [0xffffffff80001234, 0xffffffc800403f00, KEY.w0, KEY.k0, 0xa742f4597180bbf3],
        [0x00003599da6e0000, 0x477d469dec0b8762, KEY.w0, KEY.k0, 0xbc62874b77584003],
        [0x1234123412341234, 0x5678567856785678, 0x4567890abcdef123, 0x34567890abcdef12, 0xfadf323463d44208],
    ] {
        check(Key { w0, k0 }, Sbox::Sigma2, 7, plaintext, tweak, ciphertext);
    }
}

#[test]
fn only_one_to_seven_rounds_exist() {
    let accepted: Vec<u8> = (0..=u8::MAX).filter_map(Rounds::new).map(Rounds::get).collect();
    assert_eq!(accepted, [1, 2, 3, 4, 5, 6, 7]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_variant_agrees_with_the_plain_cipher(w0: u64, k0: u64, plaintext: u64, tweak: u64) {
        let key = Key { w0, k0 };
        for sbox in SBOXES {
            for r in 1..=7 {
                check(key, sbox, r, plaintext, tweak, plain_encrypt(key, sbox, r.into(), plaintext, tweak));
            }
        }
    }
}

type Cells = [usize; 16];

fn split(x: u64) -> Cells {
    from_fn(|i| (x >> (60 - 4 * i)) as usize & 15)
}

fn join(cells: Cells) -> u64 {
    cells.iter().fold(0, |x, &cell| (x << 4) | cell as u64)
}

fn inverse(table: Cells) -> Cells {
    from_fn(|i| table.iter().position(|&entry| entry == i).unwrap())
}

fn permute(x: u64, table: Cells) -> u64 {
    join(table.map(|source| split(x)[source]))
}

fn substitute(x: u64, table: Cells) -> u64 {
    join(split(x).map(|cell| table[cell]))
}

fn mix(x: u64) -> u64 {
    let cells = split(x);
    let rotated = |i: usize, by: usize| ((cells[i % 16] << by) | (cells[i % 16] >> (4 - by))) & 15;
    join(from_fn(|i| rotated(i + 4, 1) ^ rotated(i + 8, 2) ^ rotated(i + 12, 1)))
}

fn update_tweak(tweak: u64) -> u64 {
    let mut cells = split(permute(tweak, [6, 5, 14, 15, 0, 1, 2, 3, 7, 12, 13, 4, 8, 9, 10, 11]));
    for i in [0, 1, 3, 4, 8, 11, 13] {
        cells[i] = (cells[i] >> 1) | (((cells[i] ^ (cells[i] >> 1)) & 1) << 3);
    }
    join(cells)
}

fn plain_encrypt(Key { w0, k0 }: Key, sbox: Sbox, r: usize, plaintext: u64, tweak: u64) -> u64 {
    const TAU: Cells = [0, 11, 6, 13, 10, 1, 12, 7, 5, 14, 3, 8, 15, 4, 9, 2];
    const ALPHA: u64 = 0xc0ac29b7c97c50dd;
    const C: [u64; 7] = [
        0,
        0x13198a2e03707344,
        0xa4093822299f31d0,
        0x082efa98ec4e6c89,
        0x452821e638d01377,
        0xbe5466cf34e90c6c,
        0x3f84d5b5b5470917,
    ];
    let s = match sbox {
        Sbox::Sigma0 => [0, 14, 2, 10, 9, 15, 8, 11, 6, 4, 3, 7, 13, 12, 1, 5],
        Sbox::Sigma1 => [10, 13, 14, 6, 15, 7, 3, 5, 9, 8, 0, 12, 11, 1, 2, 4],
        Sbox::Sigma2 => [11, 6, 8, 15, 12, 0, 9, 14, 3, 7, 4, 5, 13, 2, 1, 10],
    };
    let (inverse_s, inverse_tau) = (inverse(s), inverse(TAU));
    let forward = |x: u64, z: u64| substitute(mix(permute(x ^ z, TAU)), s);
    let backward = |x: u64, z: u64| permute(mix(substitute(x, inverse_s)), inverse_tau) ^ z;
    let t: Vec<u64> = std::iter::successors(Some(tweak), |&t| Some(update_tweak(t))).take(r + 1).collect();
    let w1 = w0.rotate_right(1) ^ (w0 >> 63);

    let mut x = substitute(plaintext ^ w0 ^ k0 ^ t[0] ^ C[0], s);
    for i in 1..r {
        x = forward(x, k0 ^ t[i] ^ C[i]);
    }
    x = forward(x, w1 ^ t[r]);
    x = permute(mix(permute(x, TAU)) ^ k0, inverse_tau);
    x = backward(x, w0 ^ t[r]);
    for i in (1..r).rev() {
        x = backward(x, k0 ^ t[i] ^ C[i] ^ ALPHA);
    }
    substitute(x, inverse_s) ^ k0 ^ t[0] ^ C[0] ^ ALPHA ^ w1
}
