//! The engine against known answers, and against a byte-by-byte statement of its rules.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use qarma::{Qarma64, Rounds, Sbox};
use regvault::{ByteRange, Config, Engine, Fill, Half, IntegrityError, Key, Policy};

const W0: u64 = 0x84be85ce9804e94b;
const K0: u64 = 0xec2802d4e0a488e9;
const DATA: u64 = 0xfb623599da6e8127;
const TWEAK: u64 = 0x477d469dec0b8762;
const CIPHERTEXT: u64 = 0x5c06a7501b63b2fd;
const WHOLE: ByteRange = ByteRange::WHOLE;

/// An engine with the published test key in key a.
fn engine(configure: impl FnOnce(&mut Config)) -> Engine {
    let mut config = Config::default();
    configure(&mut config);
    let mut engine = Engine::new(config).unwrap();
    engine.install_key(Key::A, K0, W0);
    engine
}

fn range(start: u8, end: u8) -> ByteRange {
    ByteRange::new(start, end).unwrap()
}

#[test]
fn each_key_starts_at_zero_and_is_written_by_halves() {
    let mut engine = Engine::new(Config::default()).unwrap();
    for key in Key::ALL {
        assert_eq!(engine.encrypt(key, WHOLE, 0, 0).value, 0x4c86a828c5f2a3dc);
        engine.write_key(key, Half::Low, K0);
        engine.write_key(key, Half::High, W0);
        assert_eq!((engine.read_key(key, Half::Low), engine.read_key(key, Half::High)), (K0, W0));
        assert_eq!(engine.decrypt(key, WHOLE, CIPHERTEXT, TWEAK).value, Ok(DATA));
    }
}

#[test]
fn keys_are_numbered_as_in_the_encodings() {
    assert_eq!((0..9).map(|bits| Key::from_bits(bits).letter()).collect::<String>(), "tmabcdeft");
}

#[test]
fn the_authors_byte_range_example() {
    assert_eq!(engine(|_| {}).encrypt(Key::A, range(2, 5), DATA, TWEAK).value, 0xbc62874b77584003);
    assert_eq!(engine(|_| {}).decrypt(Key::A, range(2, 5), 0xbc62874b77584003, TWEAK).value, Ok(0x00003599da6e0000));
}

#[test]
fn a_range_must_run_upward_within_the_register() {
    assert_eq!(ByteRange::new(5, 4), None);
    assert_eq!(ByteRange::new(0, 8), None);
    assert_eq!(ByteRange::new(0, 7), Some(WHOLE));
    assert_eq!((range(2, 5).start(), range(2, 5).end()), (2, 5));
}

#[test]
fn the_clb_holds_the_filled_plaintext() {
    let mut engine = engine(|_| {});
    assert!(!engine.encrypt(Key::A, range(0, 3), DATA, TWEAK).clb_hit);
    assert!(engine.encrypt(Key::A, WHOLE, DATA & 0xffff_ffff, TWEAK).clb_hit);
    assert!(!engine.encrypt(Key::A, WHOLE, DATA, TWEAK).clb_hit);
}

#[test]
fn a_failed_check_makes_an_entry_and_fails_again_on_the_hit() {
    let mut engine = engine(|_| {});
    for clb_hit in [false, true] {
        let outcome = engine.decrypt(Key::A, range(0, 3), CIPHERTEXT, TWEAK);
        assert_eq!((outcome.value, outcome.clb_hit), (Err(IntegrityError), clb_hit));
    }
}

#[test]
fn writing_either_half_drops_the_entries_of_that_key_alone() {
    for half in [Half::Low, Half::High] {
        let mut engine = engine(|_| {});
        let hits = |engine: &mut Engine| [Key::A, Key::B].map(|key| engine.encrypt(key, WHOLE, DATA, TWEAK).clb_hit);
        assert_eq!(hits(&mut engine), [false, false]);
        assert_eq!(hits(&mut engine), [true, true]);
        engine.write_key(Key::A, half, engine.read_key(Key::A, half));
        assert_eq!(hits(&mut engine), [false, true]);
    }
}

#[test]
fn the_authors_return_addresses_need_compat() {
    // Their compiler encrypts all eight bytes of a kernel address, and decrypts bytes 0 to 5.
    let (address, tweak, ciphertext) = (0xffffffff80001234, 0xffffffc800403f00, 0xa742f4597180bbf3);
    assert_eq!(engine(|c| c.compat = true).decrypt(Key::A, range(0, 5), ciphertext, tweak).value, Ok(address));
    assert_eq!(engine(|_| {}).decrypt(Key::A, range(0, 5), ciphertext, tweak).value, Err(IntegrityError));
}

#[test]
fn the_clb_is_built_as_configured() {
    let hits = |clb_entries, clb_policy| {
        let mut engine = engine(|c| (c.clb_entries, c.clb_policy) = (clb_entries, clb_policy));
        [1, 2, 2, 3, 3, 1].into_iter().filter(|&value| engine.encrypt(Key::A, WHOLE, value, 0).clb_hit).count()
    };
    assert_eq!(
        [hits(0, Policy::Lru), hits(2, Policy::Lru), hits(3, Policy::Lru), hits(2, Policy::Stack)],
        [0, 2, 3, 3]
    );

    let mut config = Config::default();
    config.clb_entries = usize::MAX;
    assert_eq!(Engine::new(config).unwrap_err().entries, usize::MAX);
}

#[test]
fn counters() {
    let mut engine = engine(|_| {});
    engine.write_key(Key::B, Half::Low, 1);
    for value in 0..5 {
        let ciphertext = engine.encrypt(Key::A, range(0, 0), value, TWEAK).value;
        assert_eq!(engine.decrypt(Key::A, range(0, 0), ciphertext, TWEAK).value, Ok(value));
    }
    for forged in 0..2 {
        assert_eq!(engine.decrypt(Key::A, range(0, 0), forged, TWEAK).value, Err(IntegrityError));
    }
    let stats = engine.stats();
    assert_eq!((stats.encrypts, stats.decrypts, stats.integrity_failures, stats.key_writes), (5, 7, 2, 1));
    assert_eq!((stats.clb_hits, stats.clb_misses), (5, 7));
}

#[test]
fn a_copy_carries_its_state_to_another_thread() {
    let mut engine = engine(|_| {});
    let ciphertext = engine.encrypt(Key::A, WHOLE, DATA, TWEAK).value;
    let mut copy = engine.clone();
    engine.write_key(Key::A, Half::Low, 0);
    let outcome = std::thread::spawn(move || copy.decrypt(Key::A, WHOLE, ciphertext, TWEAK)).join().unwrap();
    assert_eq!((outcome.value, outcome.clb_hit), (Ok(DATA), true));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_range_is_filled_and_checked_byte_by_byte(
        bytes in prop::array::uniform8(prop_oneof![3 => Just(0u8), 3 => Just(0xff), 1 => any::<u8>()]),
        tweak: u64,
        ones: bool,
        compat: bool,
        clb_entries in 0..3usize,
    ) {
        let (fill, fill_byte) = if ones { (Fill::Ones, 0xff) } else { (Fill::Zeros, 0) };
        let mut engine = engine(|c| (c.fill, c.compat, c.clb_entries) = (fill, compat, clb_entries));
        let cipher = Qarma64::new(qarma::Key { w0: W0, k0: K0 }, Sbox::Sigma2, Rounds::R7);
        let value = u64::from_le_bytes(bytes);
        let all = |side: &[u8], byte| side.iter().all(|&b| b == byte);
        let passes = |side| if compat { all(side, 0) || all(side, 0xff) } else { all(side, fill_byte) };

        for (start, end) in (0..8).flat_map(|start| (start..8).map(move |end| (start, end))) {
            let range = range(start as u8, end as u8);
            let mut filled = [fill_byte; 8];
            filled[start..=end].copy_from_slice(&bytes[start..=end]);
            let filled = u64::from_le_bytes(filled);
            let ciphertext = engine.encrypt(Key::A, range, value, tweak).value;
            prop_assert_eq!(ciphertext, cipher.encrypt(filled, tweak));
            prop_assert_eq!(engine.decrypt(Key::A, range, ciphertext, tweak).value, Ok(filled));

            let intact = passes(&bytes[..start]) && passes(&bytes[end + 1..]);
            let unfilled = engine.decrypt(Key::A, range, cipher.encrypt(value, tweak), tweak);
            prop_assert_eq!(unfilled.value.ok(), intact.then_some(value));
        }
    }
}
