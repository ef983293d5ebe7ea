//! Rights and seals, case by case and against a model that keeps one record for each key.

use std::collections::VecDeque;

use pkeys::SealFault::{CamMiss, Violation};
use pkeys::{CAM_ENTRIES, Pkey, Pkr, Rights, SEAL_WORDS, SealFault, SealPk};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const INSIDE: u64 = 0x1004;
const OUTSIDE: u64 = 0x2000;

fn key(number: u64) -> Pkey {
    Pkey::new(number as u16).unwrap()
}

fn latch(hardware: &mut SealPk, start: u64, end: u64) {
    hardware.set_seal_start(start);
    hardware.set_seal_end(end);
}

/// Hardware with `keys` sealed to the code from 0x1000 to 0x1008.
fn sealed(keys: impl IntoIterator<Item = u64>) -> SealPk {
    let mut hardware = SealPk::new();
    latch(&mut hardware, 0x1000, 0x1008);
    keys.into_iter().for_each(|number| hardware.seal(key(number)));
    hardware
}

#[test]
fn a_key_has_ten_bits() {
    assert_eq!((Pkey::new(1023).map(Pkey::get), Pkey::new(1024)), (Some(1023), None));
    assert_eq!(Pkey::from_bits(u64::MAX << 10 | 37), key(37));
    assert_eq!((key(1000).row(), key(1000).column()), (31, 8));
}

#[test]
fn each_key_has_its_own_two_bits() {
    let table = [
        (Rights::ReadWrite, 0, true, true),
        (Rights::ReadOnly, 1, true, false),
        (Rights::WriteOnly, 2, false, true),
        (Rights::NoAccess, 3, false, false),
    ];
    for number in 0..1024 {
        for (rights, bits, read, write) in table {
            let (mut pkr, shift) = (Pkr::default(), 2 * (number % 32));
            pkr.set_row(key(number), bits << shift);
            assert_eq!((pkr.can_read(key(number)), pkr.can_write(key(number))), (read, write));
            assert_eq!(pkr.rights(key(number)), rights);
            assert_eq!(pkr.row(key(number ^ 31)), bits << shift);
            assert_eq!(rights.in_row(u64::MAX, key(number)), !((3 - bits) << shift));
            assert!((0..1024).all(|other| other == number || pkr.rights(key(other)) == Rights::ReadWrite));
        }
    }
}

#[test]
fn the_range_includes_both_ends() {
    let allowed = [0xfff, 0x1000, 0x1008, 0x1009].map(|pc| sealed([37]).write_row_checked(key(37), 1, pc).is_ok());
    assert_eq!(allowed, [false, true, true, false]);
}

#[test]
fn the_named_key_is_checked_even_if_nothing_changes() {
    assert_eq!(sealed([37]).write_row_checked(key(37), 0, OUTSIDE), Err(Violation(key(37))));
}

#[test]
fn a_neighbour_may_change_its_own_bits_but_not_a_sealed_keys() {
    let mut hardware = sealed([37]);
    let read_only = Rights::ReadOnly.in_row(0, key(37));
    hardware.write_row(key(37), read_only);

    assert_eq!(hardware.write_row_checked(key(38), 0, OUTSIDE), Err(Violation(key(37))));
    assert_eq!((hardware.pkr().row(key(37)), hardware.last_checked()), (read_only, key(37)));

    assert_eq!(hardware.write_row_checked(key(38), Rights::NoAccess.in_row(read_only, key(38)), OUTSIDE), Ok(()));
    assert_eq!(hardware.pkr().rights(key(38)), Rights::NoAccess);
}

#[test]
fn a_second_seal_moves_nothing() {
    let mut hardware = sealed([37]);
    latch(&mut hardware, OUTSIDE, OUTSIDE);
    hardware.seal(key(37));
    assert_eq!(hardware.write_row_checked(key(37), 0, OUTSIDE), Err(Violation(key(37))));
    assert_eq!(hardware.write_row_checked(key(37), 0, INSIDE), Ok(()));
}

#[test]
fn the_seventeenth_seal_pushes_out_the_first_until_it_is_refilled() {
    let mut hardware = sealed(1..=16);
    assert_eq!(hardware.write_row_checked(key(1), 0, INSIDE), Ok(()));
    hardware.seal(key(17));
    assert_eq!(hardware.write_row_checked(key(1), 0, INSIDE), Err(CamMiss(key(1))));
    hardware.refill_cam(key(1));
    assert_eq!(hardware.write_row_checked(key(1), 0, INSIDE), Ok(()));
    assert_eq!(hardware.write_row_checked(key(2), 0, INSIDE), Err(CamMiss(key(2))));
}

#[test]
fn refills_settle_a_write_unless_it_needs_more_ranges_than_the_cam_holds() {
    let settles = |count: u64| {
        let mut hardware = sealed(0..count);
        hardware.flush_cam();
        (0..100).any(|_| {
            let result = hardware.write_row_checked(key(0), u64::MAX, INSIDE);
            result.map_err(|fault| hardware.refill_cam(fault.key())).is_ok()
        })
    };
    assert!(settles(16));
    assert!(!settles(17));
}

#[test]
fn sealreg_words_hold_64_keys_each() {
    let mut hardware = sealed([0, 63, 97, 1023]);
    assert_eq!([0, 1, 2, 15].map(|word| hardware.seal_word(word)), [1 | 1 << 63, 1 << 33, 0, 1 << 63]);
    assert_eq!(hardware.seal_word(usize::MAX), hardware.seal_word(SEAL_WORDS - 1));
    hardware.set_seal_word(SEAL_WORDS + 1, 1 << 40);
    assert_eq!((hardware.is_sealed(key(97)), hardware.is_sealed(key(104))), (false, true));
}

#[test]
fn a_copy_carries_its_state_to_another_thread() {
    let hardware = sealed([37]);
    let copy = hardware.clone();
    assert_eq!(std::thread::spawn(move || copy).join().unwrap(), hardware);
}

struct Model {
    rights: [u64; 1024],
    sealed: [bool; 1024],
    latches: (u64, u64),
    /// Oldest first.
    cam: VecDeque<(u64, (u64, u64))>,
    last_checked: u64,
}

impl Model {
    fn refill(&mut self, number: u64) {
        match self.cam.iter().position(|entry| entry.0 == number) {
            Some(index) => self.cam[index].1 = self.latches,
            None => self.cam.push_back((number, self.latches)),
        }
        if self.cam.len() > CAM_ENTRIES {
            self.cam.pop_front();
        }
    }

    fn row(&self, number: u64) -> u64 {
        (0..32).map(|column| self.rights[(number / 32 * 32 + column) as usize] << (2 * column)).sum()
    }

    fn write(&mut self, named: u64, row: u64, pc: u64) -> Result<(), SealFault> {
        let keys = named / 32 * 32..=named | 31;
        let new = |number: u64| (row >> (2 * (number % 32))) & 3;
        let changed = keys.clone().filter(|&number| number != named && new(number) != self.rights[number as usize]);
        for number in [named].into_iter().chain(changed).filter(|&number| self.sealed[number as usize]) {
            self.last_checked = number;
            match self.cam.iter().find(|entry| entry.0 == number) {
                None => return Err(CamMiss(key(number))),
                Some(&(_, (start, end))) if pc < start || pc > end => return Err(Violation(key(number))),
                Some(_) => {}
            }
        }
        keys.for_each(|number| self.rights[number as usize] = new(number));
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn agrees_with_the_model(steps in prop::collection::vec((0..60, 980..1024u64, any::<[u64; 3]>()), 0..400)) {
        let mut hardware = SealPk::new();
        let mut model =
            Model { rights: [0; 1024], sealed: [false; 1024], latches: (0, 0), cam: VecDeque::new(), last_checked: 0 };
        for (kind, number, [a, b, c]) in steps {
            match kind {
                0 => {
                    hardware.flush_cam();
                    model.cam.clear();
                }
                1 => {
                    hardware.set_seal_word(15, a & b);
                    (0..64).for_each(|bit| model.sealed[960 + bit] = ((a & b) >> bit) & 1 != 0);
                }
                2..8 => {
                    model.latches = (a % 4, 2 + b % 6);
                    latch(&mut hardware, model.latches.0, model.latches.1);
                }
                8..20 => {
                    hardware.seal(key(number));
                    if !std::mem::replace(&mut model.sealed[number as usize], true) {
                        model.refill(number);
                    }
                }
                20..35 => {
                    hardware.refill_cam(key(number));
                    model.refill(number);
                }
                _ => {
                    let (row, pc) = (model.row(number) ^ (1 << (a % 64)) ^ (1 << (b % 64)), c % 8);
                    prop_assert_eq!(hardware.write_row_checked(key(number), row, pc), model.write(number, row, pc));
                }
            }
            prop_assert_eq!(hardware.pkr().row(key(number)), model.row(number));
            prop_assert_eq!(hardware.is_sealed(key(number)), model.sealed[number as usize]);
            prop_assert_eq!((hardware.seal_start(), hardware.seal_end()), model.latches);
            prop_assert_eq!(hardware.last_checked(), key(model.last_checked));
        }
    }
}
