//! RegVault's crypto engine: eight key registers and QARMA-64 (σ2, r = 7) behind a cryptographic lookaside buffer.
//!
//! An encryption keeps a range of a register's bytes and fills the others with a known value. A decryption checks that
//! the fill came back, which catches a forged or misplaced ciphertext. The engine is the same for every ISA: encodings,
//! privilege checks and timing belong to its caller.
//!
//! ```
//! use regvault::{ByteRange, Config, Engine, Half, IntegrityError, Key};
//!
//! let mut engine = Engine::new(Config::default())?;
//! engine.write_key(Key::A, Half::Low, 0xec2802d4e0a488e9);
//! engine.write_key(Key::A, Half::High, 0x84be85ce9804e94b);
//!
//! // Protect a 32-bit user ID, with its address as the tweak.
//! let (range, address) = (ByteRange::new(0, 3).expect("a valid range"), 0x8000_1000);
//! let stored = engine.encrypt(Key::A, range, 1000, address).value;
//!
//! let loaded = engine.decrypt(Key::A, range, stored, address);
//! assert_eq!((loaded.value, loaded.clb_hit), (Ok(1000), true));
//!
//! let forged = engine.decrypt(Key::A, range, 0, address);
//! assert_eq!((forged.value, forged.clb_hit), (Err(IntegrityError), false));
//! assert_eq!(engine.stats().integrity_failures, 1);
//! # Ok::<(), regvault::TooManyEntries>(())
//! ```

mod key;
mod range;

use clb::{Clb, Direction};
pub use clb::{Policy, TooManyEntries};
pub use key::{Half, Key};
use qarma::{Qarma64, Rounds, Sbox};
pub use range::{ByteRange, Fill};

/// How an engine is built. The default is 8 LRU entries, a fill of zeros and the strict check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The size of the CLB, from 0 to [`clb::MAX_ENTRIES`].
    pub clb_entries: usize,
    /// Which CLB entry a miss replaces.
    pub clb_policy: Policy,
    /// What an encryption puts in the bytes outside its range.
    pub fill: Fill,
    /// Check integrity as the authors' hardware does: whatever the fill, the bytes below the range may be all zeros or
    /// all ones, and so may those above it.
    pub compat: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { clb_entries: 8, clb_policy: Policy::Lru, fill: Fill::Zeros, compat: false }
    }
}

/// The result of an operation, with what its caller needs to time it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Outcome<T> {
    /// What the operation produced.
    pub value: T,
    /// Whether the CLB answered without running the cipher.
    pub clb_hit: bool,
}

/// A decryption found something other than the fill outside its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("integrity check failed: the value was changed, or was encrypted with another key, tweak or byte range")]
pub struct IntegrityError;

/// What an engine has counted. Every encryption and decryption is either a CLB hit or a CLB miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Encryptions.
    pub encrypts: u64,
    /// Decryptions, including those that failed their check.
    pub decrypts: u64,
    /// Decryptions that failed their check.
    pub integrity_failures: u64,
    /// Writes to one half of a key.
    pub key_writes: u64,
    /// Operations that the CLB answered.
    pub clb_hits: u64,
    /// Operations that ran the cipher.
    pub clb_misses: u64,
}

/// The key registers, the cipher and the CLB of one hart.
#[derive(Clone, Debug)]
pub struct Engine {
    config: Config,
    /// The key registers, each with its round keys.
    ciphers: [Qarma64; Key::ALL.len()],
    clb: Clb,
    /// The CLB keeps its own two counts.
    stats: Stats,
}

impl Engine {
    /// An engine at reset: every key is zero and the CLB is empty.
    pub fn new(config: Config) -> Result<Self, TooManyEntries> {
        Ok(Self {
            config,
            ciphers: Key::ALL.map(|_| cipher(qarma::Key::default())),
            clb: Clb::new(config.clb_entries, config.clb_policy)?,
            stats: Stats::default(),
        })
    }

    /// The configuration that the engine was built with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Reads one half of a key.
    pub fn read_key(&self, key: Key, half: Half) -> u64 {
        let value = self.ciphers[key as usize].key();
        match half {
            Half::Low => value.k0,
            Half::High => value.w0,
        }
    }

    /// Writes one half of a key, and drops that key's CLB entries even if the value is the same.
    pub fn write_key(&mut self, key: Key, half: Half, value: u64) {
        self.stats.key_writes += 1;
        match half {
            Half::Low => self.install_key(key, value, self.read_key(key, Half::High)),
            Half::High => self.install_key(key, self.read_key(key, Half::Low), value),
        }
    }

    /// Sets a whole key and drops its CLB entries, but counts no write: for a simulator that stands in for firmware.
    pub fn install_key(&mut self, key: Key, low: u64, high: u64) {
        self.ciphers[key as usize] = cipher(qarma::Key { w0: high, k0: low });
        self.clb.invalidate(key as u8);
    }

    /// Replaces the bytes of `value` outside `range` with the fill, and encrypts the result.
    pub fn encrypt(&mut self, key: Key, range: ByteRange, value: u64, tweak: u64) -> Outcome<u64> {
        self.stats.encrypts += 1;
        let plaintext = range.fill(value, self.config.fill);
        let cipher = &self.ciphers[key as usize];
        let run = || cipher.encrypt(plaintext, tweak);
        let access = self.clb.access(Direction::Encrypt, key as u8, tweak, plaintext, run);
        Outcome { value: access.output, clb_hit: access.hit }
    }

    /// Decrypts `ciphertext` and checks the bytes outside `range`. The result is all 64 bits, with the fill left in.
    ///
    /// The check comes after the CLB, so it applies to hits too, and a miss that fails it still makes an entry.
    pub fn decrypt(
        &mut self,
        key: Key,
        range: ByteRange,
        ciphertext: u64,
        tweak: u64,
    ) -> Outcome<Result<u64, IntegrityError>> {
        self.stats.decrypts += 1;
        let cipher = &self.ciphers[key as usize];
        let run = || cipher.decrypt(ciphertext, tweak);
        let access = self.clb.access(Direction::Decrypt, key as u8, tweak, ciphertext, run);
        let plaintext = access.output;
        let intact = if self.config.compat {
            range.has_uniform_sides(plaintext)
        } else {
            range.fill(plaintext, self.config.fill) == plaintext
        };
        self.stats.integrity_failures += u64::from(!intact);
        Outcome { value: if intact { Ok(plaintext) } else { Err(IntegrityError) }, clb_hit: access.hit }
    }

    /// Its buffer, to save or to load.
    pub fn clb(&mut self) -> &mut Clb {
        &mut self.clb
    }

    /// The counts since the engine was built.
    pub fn stats(&self) -> Stats {
        let clb = self.clb.stats();
        Stats { clb_hits: clb.hits, clb_misses: clb.misses, ..self.stats }
    }
}

fn cipher(key: qarma::Key) -> Qarma64 {
    Qarma64::new(key, Sbox::Sigma2, Rounds::R7)
}
