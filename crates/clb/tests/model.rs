//! The buffer against a model that scans an array, and its policies on short traces.

use clb::Direction::{Decrypt, Encrypt};
use clb::{Access, Clb, Direction, MAX_ENTRIES, Policy};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy)]
struct Entry {
    key: u8,
    tweak: u64,
    plaintext: u64,
    ciphertext: u64,
    last_used: u64,
}

struct Model {
    slots: Vec<Option<Entry>>,
    policy: Policy,
    pointer: usize,
    now: u64,
}

impl Model {
    fn access(&mut self, direction: Direction, key: u8, tweak: u64, input: u64, output: u64) -> Access {
        let size = self.slots.len();
        self.now += 1;
        for entry in self.slots.iter_mut().flatten() {
            let (held, output) = match direction {
                Encrypt => (entry.plaintext, entry.ciphertext),
                Decrypt => (entry.ciphertext, entry.plaintext),
            };
            if (entry.key, entry.tweak, held) == (key, tweak, input) {
                entry.last_used = self.now;
                self.pointer = (self.pointer + size - 1) % size;
                return Access { output, hit: true };
            }
        }
        if let Some(oldest) = (0..size).min_by_key(|&slot| self.slots[slot].map(|entry| entry.last_used)) {
            let victim = if self.policy == Policy::Lru { oldest } else { self.pointer };
            let (plaintext, ciphertext) = if direction == Encrypt { (input, output) } else { (output, input) };
            self.slots[victim] = Some(Entry { key, tweak, plaintext, ciphertext, last_used: self.now });
            self.pointer = (self.pointer + 1) % size;
        }
        Access { output, hit: false }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Access(Direction, u8, u64, u64),
    ChangeKey(u8),
}

fn step() -> impl Strategy<Value = Step> {
    let key = || prop::sample::select(vec![0, 1, 128, 255]);
    let direction = prop::sample::select(vec![Encrypt, Decrypt]);
    prop_oneof![
        30 => (direction, key(), 0..3u64, 0..8u64).prop_map(|(d, key, tweak, input)| Step::Access(d, key, tweak, input)),
        1 => key().prop_map(Step::ChangeKey),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn agrees_with_the_model(size in prop_oneof![0..10usize, 0..100usize], steps in prop::collection::vec(step(), 0..600)) {
        for policy in [Policy::Lru, Policy::Stack] {
            let mut clb = Clb::new(size, policy).unwrap();
            let mut model = Model { slots: vec![None; size], policy, pointer: 0, now: 0 };
            let mut keys = [0u64; 256];
            let (mut hits, mut misses) = (0, 0);
            for step in &steps {
                match *step {
                    Step::Access(direction, key, tweak, input) => {
                        // A cipher on three bits, so that plaintexts and ciphertexts collide all the time.
                        let offset = keys[usize::from(key)] + u64::from(key) + tweak;
                        let output = if direction == Encrypt { input + offset } else { input.wrapping_sub(offset) } % 8;
                        let misses_before = misses;
                        let access = clb.access(direction, key, tweak, input, || { misses += 1; output });
                        prop_assert_eq!(access, model.access(direction, key, tweak, input, output));
                        prop_assert_eq!(access, Access { output, hit: misses == misses_before });
                        hits += u64::from(access.hit);
                    }
                    Step::ChangeKey(key) => {
                        keys[usize::from(key)] += 1;
                        clb.invalidate(key);
                        model.slots.iter_mut().for_each(|slot| *slot = slot.filter(|entry| entry.key != key));
                    }
                }
                prop_assert_eq!(clb.len(), model.slots.iter().flatten().count());
            }
            prop_assert_eq!((clb.stats().hits, clb.stats().misses), (hits, misses));
        }
    }
}

/// Encrypts each letter, and shows the hits in upper case.
fn trace(size: usize, policy: Policy, letters: &str) -> String {
    let mut clb = Clb::new(size, policy).unwrap();
    let mut hits = |letter: char| clb.access(Encrypt, 0, 0, letter.into(), || !u64::from(letter)).hit;
    letters.chars().map(|letter| if hits(letter) { letter.to_ascii_uppercase() } else { letter }).collect()
}

#[test]
fn lru_keeps_what_was_used_last() {
    assert_eq!(trace(2, Policy::Lru, "abacab"), "abAcAb");
}

#[test]
fn the_stack_pointer_reuses_the_slot_of_a_call_that_returned() {
    // Function a calls b, c and d in turn. Its own entry survives them under the stack policy alone.
    assert_eq!(trace(2, Policy::Stack, "abbccdda"), "abBcCdDA");
    assert_eq!(trace(2, Policy::Lru, "abbccdda"), "abBcCdDa");
}

#[test]
fn a_buffer_of_no_entries_always_misses() {
    assert_eq!(trace(0, Policy::Lru, "aaa"), "aaa");
    assert_eq!(trace(0, Policy::Stack, "aaa"), "aaa");
}

#[test]
fn the_largest_buffer_holds_all_its_entries() {
    for policy in [Policy::Lru, Policy::Stack] {
        let mut clb = Clb::new(MAX_ENTRIES, policy).unwrap();
        let count = MAX_ENTRIES as u64;
        for i in 0..=count {
            assert!(!clb.access(Encrypt, i as u8 % 2, 8 * i, i, || !i).hit);
        }
        for i in 1..=count {
            assert_eq!(clb.access(Decrypt, i as u8 % 2, 8 * i, !i, || 0), Access { output: i, hit: true });
        }
        clb.invalidate(1);
        assert_eq!((clb.len(), clb.capacity()), (MAX_ENTRIES / 2, MAX_ENTRIES));
        assert!(!clb.access(Encrypt, 0, 0, 0, || !0).hit, "one entry too many pushes out the first");
    }
}

#[test]
fn a_larger_buffer_is_refused() {
    let error = Clb::new(MAX_ENTRIES + 1, Policy::Lru).unwrap_err();
    assert_eq!(error.to_string(), "a CLB cannot have 65537 entries: choose from 0 to 65536");
    assert!(Clb::new(usize::MAX, Policy::Lru).is_err());
}
