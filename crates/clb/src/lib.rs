//! RegVault's cryptographic lookaside buffer (CLB): a fully associative cache of recent cipher results.
//!
//! An entry holds a key index, a tweak, a plaintext and its ciphertext, so it answers in both directions. The buffer
//! knows nothing of the cipher: the caller passes it in, and it runs only on a miss.
//!
//! ```
//! use clb::{Clb, Direction, Policy};
//!
//! let mut clb = Clb::new(8, Policy::Lru)?;
//! let (key, tweak) = (0, 0x8000_1000);
//!
//! // A prologue encrypts the return address, and its epilogue finds the entry.
//! let saved = clb.access(Direction::Encrypt, key, tweak, 0x1234, || 0xc0ffee);
//! let restored = clb.access(Direction::Decrypt, key, tweak, saved.output, || unreachable!());
//! assert_eq!((saved.hit, restored.hit, restored.output), (false, true, 0x1234));
//!
//! clb.invalidate(key);
//! assert!(clb.is_empty());
//! assert_eq!((clb.stats().hits, clb.stats().misses), (1, 1));
//! # Ok::<(), clb::TooManyEntries>(())
//! ```
//!
//! Entries are found by hashing, so an access takes the host a constant expected time at any size, and an
//! invalidation takes time only for the entries that it drops.

mod lists;

use lists::Lists;

/// The largest buffer that can be built.
pub const MAX_ENTRIES: usize = 65_536;

/// The size asked for is above [`MAX_ENTRIES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a CLB cannot have {entries} entries: choose from 0 to {MAX_ENTRIES}")]
#[non_exhaustive]
pub struct TooManyEntries {
    /// The size asked for.
    pub entries: usize,
}

/// Which entry a miss replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// An empty entry if there is one, or else the least recently used, as in the paper.
    #[default]
    Lru,
    /// The entry under a stack-like pointer, as in the authors' hardware. A miss writes there and adds one to the
    /// pointer. A hit subtracts one and leaves its entry valid. The pointer wraps, and ignores invalidations.
    Stack,
}

/// Which way the cipher is asked to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From plaintext to ciphertext.
    Encrypt,
    /// From ciphertext to plaintext.
    Decrypt,
}

/// The answer to an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The ciphertext of an encryption, or the plaintext of a decryption.
    pub output: u64,
    /// Whether the buffer answered without running the cipher.
    pub hit: bool,
}

/// What a buffer has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Accesses answered without running the cipher.
    pub hits: u64,
    /// Accesses that ran the cipher.
    pub misses: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    valid: bool,
    key: u8,
    tweak: u64,
    /// The input of each [`Direction`]: the plaintext, then the ciphertext.
    texts: [u64; 2],
}

/// The only list in `Clb::by_age`.
const AGE: usize = 0;

/// A cryptographic lookaside buffer.
#[derive(Clone, Debug)]
pub struct Clb {
    entries: Vec<Entry>,
    len: usize,
    policy: Policy,
    /// For each direction, the valid slots in hash buckets.
    by_input: [Lists; 2],
    bucket_mask: usize,
    /// The valid slots of each key.
    by_key: Lists,
    /// For [`Policy::Lru`]: every slot, the most recently used first and the empty ones last.
    by_age: Lists,
    /// For [`Policy::Stack`]: the slot that the next miss writes.
    pointer: usize,
    stats: Stats,
}

impl Clb {
    /// An empty buffer with room for `entries` results. With no room, every access misses.
    pub fn new(entries: usize, policy: Policy) -> Result<Self, TooManyEntries> {
        if entries > MAX_ENTRIES {
            return Err(TooManyEntries { entries });
        }
        // Spare buckets cost a small buffer little, and make a collision rare enough for the host to predict.
        let buckets = (2 * entries).next_power_of_two().max(128);
        let mut by_age = Lists::new(entries, 1);
        (0..entries).for_each(|slot| by_age.push_front(AGE, slot));
        Ok(Self {
            entries: vec![Entry::default(); entries],
            len: 0,
            policy,
            by_input: [Lists::new(entries, buckets), Lists::new(entries, buckets)],
            bucket_mask: buckets - 1,
            by_key: Lists::new(entries, 1 << u8::BITS),
            by_age,
            pointer: 0,
            stats: Stats::default(),
        })
    }

    /// Looks for `input` under the key index `key` and `tweak`. A miss calls `cipher` and keeps its result.
    ///
    /// For one key and tweak, the two directions of `cipher` must be each other's inverse. If they are not, several
    /// entries may match an input, and the newest answers.
    #[inline]
    pub fn access(
        &mut self,
        direction: Direction,
        key: u8,
        tweak: u64,
        input: u64,
        cipher: impl FnOnce() -> u64,
    ) -> Access {
        let side = direction as usize;
        if let Some(slot) = self.find(side, key, tweak, input) {
            self.stats.hits += 1;
            self.note_hit(slot);
            return Access { output: self.entries[slot].texts[1 - side], hit: true };
        }
        self.stats.misses += 1;
        let output = cipher();
        let mut texts = [output; 2];
        texts[side] = input;
        self.insert(Entry { valid: true, key, tweak, texts });
        Access { output, hit: false }
    }

    /// Drops every entry of the key index `key`. Call it whenever that key changes.
    pub fn invalidate(&mut self, key: u8) {
        while let Some(slot) = self.by_key.front(key.into()) {
            self.evict(slot);
            self.by_age.remove(slot);
            self.by_age.push_back(AGE, slot);
        }
    }

    /// How many entries the buffer has room for.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// How many entries are valid.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no entry is valid.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The counts since the buffer was built.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    #[inline]
    /// Its contents, for [`Clb::load_words`]: the stack's pointer, and then each slot from the oldest on, as its number,
    /// its key or `u64::MAX` if it is empty, its tweak, and its two texts.
    pub fn to_words(&self) -> Vec<u64> {
        let mut slots: Vec<_> = self.by_age.iter(AGE).collect();
        slots.reverse();
        let words = |slot: usize| {
            let Entry { valid, key, tweak, texts } = self.entries[slot];
            [slot as u64, if valid { key.into() } else { u64::MAX }, tweak, texts[0], texts[1]]
        };
        [self.pointer as u64].into_iter().chain(slots.into_iter().flat_map(words)).collect()
    }

    /// Takes up the contents of a buffer of the same size. False, with nothing changed, if `words` are not those.
    pub fn load_words(&mut self, words: &[u64]) -> bool {
        let (capacity, Some((&pointer, rest))) = (self.capacity(), words.split_first()) else { return false };
        let slots = rest.as_chunks::<5>().0;
        if rest.len() != 5 * capacity
            || pointer >= capacity.max(1) as u64
            || slots.iter().any(|it| it[0] >= capacity as u64)
        {
            return false;
        }
        for &[slot, key, tweak, plain, cipher] in slots {
            self.make_newest(slot as usize);
            self.write(slot as usize, Entry { valid: key != u64::MAX, key: key as u8, tweak, texts: [plain, cipher] });
        }
        self.pointer = pointer as usize;
        true
    }

    fn bucket(&self, key: u8, tweak: u64, text: u64) -> usize {
        // Folding a wide product lets every input bit reach the low bits. The constants are arbitrary.
        let product = u128::from(text ^ 0x9e37_79b9_7f4a_7c15) * u128::from(tweak ^ 0xd1b5_4a32_d192_ed03);
        ((product >> 64) as usize ^ product as usize ^ usize::from(key)) & self.bucket_mask
    }

    #[inline]
    fn find(&self, side: usize, key: u8, tweak: u64, input: u64) -> Option<usize> {
        self.by_input[side].iter(self.bucket(key, tweak, input)).find(|&slot| {
            let entry = &self.entries[slot];
            entry.texts[side] == input && entry.tweak == tweak && entry.key == key
        })
    }

    #[inline]
    fn note_hit(&mut self, slot: usize) {
        match self.policy {
            Policy::Lru => self.make_newest(slot),
            Policy::Stack => self.pointer = self.pointer.checked_sub(1).unwrap_or(self.entries.len() - 1),
        }
    }

    #[inline]
    fn make_newest(&mut self, slot: usize) {
        self.by_age.remove(slot);
        self.by_age.push_front(AGE, slot);
    }

    /// Chooses the slot that a miss writes, and notes its use. A buffer of size 0 has none.
    fn claim_slot(&mut self) -> Option<usize> {
        match self.policy {
            Policy::Lru => self.by_age.back(AGE).inspect(|&slot| self.make_newest(slot)),
            Policy::Stack => {
                let slot = self.pointer;
                self.pointer = (slot + 1).checked_rem(self.entries.len())?;
                Some(slot)
            }
        }
    }

    fn insert(&mut self, entry: Entry) {
        if let Some(slot) = self.claim_slot() {
            self.write(slot, entry);
        }
    }

    #[inline]
    fn write(&mut self, slot: usize, entry: Entry) {
        if self.entries[slot].valid {
            self.evict(slot);
        }
        if !entry.valid {
            return;
        }
        for (side, text) in entry.texts.into_iter().enumerate() {
            let bucket = self.bucket(entry.key, entry.tweak, text);
            self.by_input[side].push_front(bucket, slot);
        }
        self.by_key.push_front(entry.key.into(), slot);
        self.entries[slot] = entry;
        self.len += 1;
    }

    fn evict(&mut self, slot: usize) {
        self.by_input.iter_mut().for_each(|buckets| buckets.remove(slot));
        self.by_key.remove(slot);
        self.entries[slot].valid = false;
        self.len -= 1;
    }
}
