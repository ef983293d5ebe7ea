//! QARMA-64, the tweakable block cipher behind RegVault and Arm's pointer authentication.
//!
//! All three S-boxes are offered, with 1 to 7 rounds. A [`Qarma64`] holds the round keys, so build one per key.
//!
//! ```
//! use qarma::{Key, Qarma64, Rounds, Sbox};
//!
//! let key = Key { w0: 0x84be85ce9804e94b, k0: 0xec2802d4e0a488e9 };
//! let cipher = Qarma64::new(key, Sbox::Sigma2, Rounds::R7);
//! let (plaintext, tweak) = (0xfb623599da6e8127, 0x477d469dec0b8762);
//!
//! let ciphertext = cipher.encrypt(plaintext, tweak);
//! assert_eq!(ciphertext, 0x5c06a7501b63b2fd);
//! assert_eq!(cipher.decrypt(ciphertext, tweak), plaintext);
//! ```
//!
//! This crate is for simulation. It indexes tables with secret data, so it does not run in constant time and must not
//! guard real secrets.

#![no_std]

mod layers;
mod tables;

use layers::{diffuse, mix_columns, next_tweak, unshuffle};
use tables::Tables;

const MAX_ROUNDS: usize = 7;
const ALPHA: u64 = 0xc0ac_29b7_c97c_50dd;
/// c1 to c6. c0 is zero.
const ROUND_CONSTANTS: [u64; MAX_ROUNDS - 1] = [
    0x1319_8a2e_0370_7344,
    0xa409_3822_299f_31d0,
    0x082e_fa98_ec4e_6c89,
    0x4528_21e6_38d0_1377,
    0xbe54_66cf_34e9_0c6c,
    0x3f84_d5b5_b547_0917,
];

/// A 128-bit key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key {
    /// The whitening key: the high half.
    pub w0: u64,
    /// The core key: the low half.
    pub k0: u64,
}

/// The cipher's three S-boxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sbox {
    /// σ0, the lightest.
    Sigma0,
    /// σ1.
    Sigma1,
    /// σ2, which RegVault and Arm's QARMA5 use.
    Sigma2,
}

/// The parameter r, from 1 to 7: the number of rounds on each side of the cipher's centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounds(u8);

impl Rounds {
    /// Five rounds, as in Arm's QARMA5.
    pub const R5: Self = Self(5);
    /// Seven rounds, as in RegVault.
    pub const R7: Self = Self(7);

    /// Returns `None` unless `r` is from 1 to 7.
    pub const fn new(r: u8) -> Option<Self> {
        if r >= 1 && r as usize <= MAX_ROUNDS { Some(Self(r)) } else { None }
    }

    /// The number of rounds.
    pub const fn get(self) -> u8 {
        self.0
    }
}

/// The cipher under one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Qarma64 {
    key: Key,
    sbox: Sbox,
    rounds: Rounds,
    encryption: Schedule,
    decryption: Schedule,
}

impl Qarma64 {
    /// Computes the round keys of both directions.
    pub fn new(key: Key, sbox: Sbox, rounds: Rounds) -> Self {
        let Key { w0, k0 } = key;
        let w1 = w0.rotate_right(1) ^ (w0 >> 63);
        Self {
            key,
            sbox,
            rounds,
            encryption: Schedule::new(w0, w1, k0, k0, rounds),
            decryption: Schedule::new(w1, w0, k0 ^ ALPHA, mix_columns(k0), rounds),
        }
    }

    /// The key that the cipher was built with.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Encrypts one block.
    pub fn encrypt(&self, plaintext: u64, tweak: u64) -> u64 {
        self.transform(&self.encryption, plaintext, tweak)
    }

    /// Decrypts one block.
    pub fn decrypt(&self, ciphertext: u64, tweak: u64) -> u64 {
        self.transform(&self.decryption, ciphertext, tweak)
    }

    /// Runs the rounds, which are the same in both directions.
    ///
    /// A forward round is S(M(τ(x ^ tweakey))), but a table can only hold an S-box *followed* by linear layers. So on
    /// the way in `x` is the state just before each S-box, and the tweakey goes through τ and M by itself.
    fn transform(&self, keys: &Schedule, block: u64, tweak: u64) -> u64 {
        let tables = Tables::of(self.sbox);
        let mut tweaks = [0; MAX_ROUNDS];
        let tweaks = &mut tweaks[..usize::from(self.rounds.0)];

        let mut x = block ^ keys.first ^ tweak;
        let mut round_tweak = tweak;
        for (key, saved) in keys.forward.iter().zip(tweaks.iter_mut()) {
            round_tweak = next_tweak(round_tweak);
            *saved = round_tweak;
            x = tables.forward(x, key ^ diffuse(round_tweak));
        }
        x = unshuffle(tables.forward(x, keys.reflector));
        for (key, round_tweak) in keys.backward.iter().zip(tweaks.iter()).rev() {
            x = tables.backward(x, key ^ round_tweak);
        }
        tables.unsubstitute(x) ^ keys.last ^ tweak
    }
}

/// The round keys of one direction. Index i of an array is for round i + 1, as round 0 is short and stands apart.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Schedule {
    first: u64,
    /// These have been through τ and M.
    forward: [u64; MAX_ROUNDS],
    reflector: u64,
    backward: [u64; MAX_ROUNDS],
    last: u64,
}

impl Schedule {
    #[inline]
    fn new(whiten_in: u64, whiten_out: u64, core: u64, reflector: u64, rounds: Rounds) -> Self {
        let mut forward = [diffuse(core); MAX_ROUNDS];
        let mut backward = [core ^ ALPHA; MAX_ROUNDS];
        for (i, constant) in ROUND_CONSTANTS.into_iter().enumerate() {
            forward[i] ^= diffuse(constant);
            backward[i] ^= constant;
        }
        // The round on each side of the reflector takes a whitening key instead.
        let innermost = usize::from(rounds.0) - 1;
        forward[innermost] = diffuse(whiten_out);
        backward[innermost] = whiten_in;
        Self { first: core ^ whiten_in, forward, reflector, backward, last: core ^ ALPHA ^ whiten_out }
    }
}
