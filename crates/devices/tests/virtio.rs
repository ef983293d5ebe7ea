//! The disk, driven as the virtio specification's section 4.2 says, and with rings that make no sense.

mod common;

use std::fs;

use common::*;
use devices::{Disk, GuestMemory, Virt};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

const VIRTIO: u64 = 0x1000_1000;
const TABLE: u64 = BASE;
const OFFERED: u64 = BASE + 0x100;
const USED: u64 = BASE + 0x200;
const HEADER: u64 = BASE + 0x300;
const STATUS: u64 = BASE + 0x310;
const DATA: u64 = BASE + 0x400;
const NEXT: u64 = 1 << 32;
const WRITE: u64 = 2 << 32;
const T_IN: u64 = 0;
const T_OUT: u64 = 1;

struct Driver {
    board: Virt,
    ram: Ram,
    file: NamedTempFile,
    offered: u64,
}

/// Four sectors, each full of its number.
fn image() -> Vec<u8> {
    [0, 1, 2, 3].map(|sector| [sector; 512]).concat()
}

impl Driver {
    fn new(writes_file: bool) -> Driver {
        let mut it = Driver { board: Virt::new(), ram: Ram::new(), file: NamedTempFile::new().unwrap(), offered: 0 };
        fs::write(&it.file, image()).unwrap();
        it.board.attach_disk(Disk::open(it.file.path(), writes_file).unwrap());
        it.reset();
        it
    }

    fn reset(&mut self) {
        self.offered = 0;
        for (offset, value) in
            [(0x70, 0), (0x38, 8), (0x80, TABLE), (0x90, OFFERED), (0xa0, USED), (0x44, 1), (0x70, 15)]
        {
            self.board.write(VIRTIO + offset, 4, value, 0).unwrap();
        }
    }

    fn notify(&mut self) {
        self.board.write(VIRTIO + 0x50, 4, 0, 0).unwrap();
        self.board.serve_disk(&mut self.ram);
    }

    /// Offers the chain at descriptor 0. Gives its status, or none if the device needs a reset.
    fn offer(&mut self, chain: &[u64]) -> Option<u8> {
        self.offered += 1;
        self.ram.set(TABLE, chain);
        self.ram.set(OFFERED, &[self.offered << 16]);
        self.notify();
        let works = self.board.read(VIRTIO + 0x70, 4, 0).unwrap() & 0x40 == 0;
        assert!(!works || self.ram.get(USED) >> 16 & 0xffff == self.offered);
        works.then(|| self.ram.get(STATUS) as u8)
    }

    fn request(&mut self, kind: u64, sector: u64, (address, length): (u64, u64)) -> Option<u8> {
        self.ram.set(HEADER, &[kind, sector, 0xff]);
        let data = length | NEXT | 2 << 48 | if kind == T_IN { WRITE } else { 0 };
        self.offer(&[HEADER, 16 | NEXT | 1 << 48, address, data, STATUS, 1 | WRITE])
    }
}

#[test]
fn writes_reach_the_file_only_if_asked() {
    for writes_file in [false, true] {
        let (mut driver, mut expected) = (Driver::new(writes_file), image());
        assert_eq!(driver.board.read(VIRTIO + 0x100, 4, 0), Ok(4));
        driver.ram.write(DATA, &[9; 512]).unwrap();
        expected[1024..1536].fill(9);
        assert_eq!([driver.request(T_OUT, 2, (DATA, 512)), driver.request(T_IN, 0, (DATA, 2048))], [Some(0); 2]);
        assert_eq!(driver.ram.at(DATA, 2048).unwrap(), expected);
        assert_eq!(fs::read(&driver.file).unwrap(), if writes_file { expected } else { image() });
    }
}

#[test]
fn a_request_beyond_the_disk_is_an_error() {
    let mut driver = Driver::new(true);
    for kind in [T_IN, T_OUT] {
        for (sector, length) in [(4, 512), (3, 1024), (0, 100), (1 << 55, 512), (u64::MAX, 512)] {
            assert_eq!(driver.request(kind, sector, (DATA, length)), Some(1), "{sector}, {length}");
        }
    }
    assert_eq!(driver.request(77, 0, (DATA, 512)), Some(2));
    assert_eq!(fs::read(&driver.file).unwrap(), image());
}

#[test]
fn a_wild_chain_stops_the_device_until_it_is_reset() {
    let chains: [&[u64]; 6] = [
        &[HEADER, 16 | NEXT],
        &[HEADER, 16 | NEXT | 8 << 48],
        &[HEADER, 16],
        &[UART, 16 | NEXT | 1 << 48, STATUS, 1 | WRITE],
        &[HEADER, 16 | NEXT | 1 << 48, u64::MAX, 513 | WRITE],
        &[HEADER, 16 | NEXT | 1 << 48, DATA, 0xffff_ffff | WRITE],
    ];
    let mut driver = Driver::new(true);
    for chain in chains {
        assert_eq!([driver.offer(chain), driver.request(T_IN, 0, (DATA, 512))], [None; 2], "{chain:x?}");
        driver.reset();
        assert_eq!(driver.request(T_IN, 0, (DATA, 512)), Some(0));
    }
}

fn descriptor() -> impl Strategy<Value = [u64; 2]> {
    let address = prop_oneof![4 => select(&[HEADER, DATA, TABLE, USED][..]), 1 => any::<u64>()];
    let length = select(&[0, 1, 16, 16, 512, 513, 528, RAM_SIZE, 0xffff_ffff][..]);
    (address, length, 0..8u64, 0..10u64).prop_map(|(at, length, flags, next)| [at, length | flags << 32 | next << 48])
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_rings_and_registers(
        rounds in vec((vec(descriptor(), 8), [0..2u64, 0..6u64], 0..0x80u64, prop_oneof![0..9u64, any::<u64>()]), 30),
    ) {
        let mut driver = Driver::new(true);
        for (index, (table, header, register, value)) in (1..).zip(rounds) {
            if index % 3 != 0 {
                driver.reset();
            }
            driver.ram.set(TABLE, &table.concat());
            driver.ram.set(HEADER, &header);
            driver.ram.set(OFFERED, &[value << 16, 0x0007_0006_0005_0004]);
            driver.board.write(VIRTIO + 4 * register, 4, value & 0xffff_ffff, 0).unwrap();
            driver.board.read(VIRTIO + 4 * register, 4, 0).unwrap();
            driver.notify();
        }
        prop_assert_eq!(fs::read(&driver.file).unwrap().len(), 2048);
    }
}
