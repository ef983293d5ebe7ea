//! Damaged and oversized files: no panic, and work and memory in proportion to the file.

mod common;

use common::*;
use loader::{Image, LoadError, MAX_NAME, Mode};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

fn originals() -> Vec<Vec<u8>> {
    let names = ["programs/htif-syscall.elf", "programs/elf-load-address.elf", "bad/other-libc.elf"];
    let mut files = names.map(case).to_vec();
    files.push(Elf::kernel().segment(BASE + 8, BASE + 8, &[0x13; 8], 8).symbol(b"a", GLOBAL_LABEL, BASE).bytes());
    files.push([&[0; 56][..], b"RSC\x05", &[0; 68]].concat());
    files
}

/// Uses everything that an image offers, and checks what it promises.
fn exercise(bytes: &[u8], mode: Option<Mode>) {
    let image = match Image::parse(bytes, mode) {
        Ok(image) => image,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    let segments = image.segments();
    assert!(segments.is_sorted_by_key(|segment| segment.address));
    assert!(segments.iter().all(|s| s.size > 0 && s.data.len() as u64 <= s.size));
    assert!(segments.iter().map(|s| s.data.len()).sum::<usize>() <= 2 * bytes.len());
    assert!(segments.iter().any(|s| (s.address..s.address + s.size).contains(&image.entry())));
    match image.check_fits(RAM, MAX_RAM) {
        Ok(()) => assert!(segments.iter().all(|s| RAM.start <= s.address && s.address + s.size <= RAM.end)),
        Err(error) => assert!(error.to_string().contains("; ")),
    }
    assert!(!image.linking().interpreter.iter().any(|path| path.contains(char::is_control)));
    for symbol in image.symbols().iter() {
        assert!(!symbol.name.contains(char::is_control) && image.symbols().get(symbol.name).is_some());
        let location = image.symbols().nearest(symbol.physical_address);
        assert!(location.is_none_or(|at| at.symbol.virtual_address.checked_add(at.offset).is_some()));
    }
}

/// Where to write (anywhere, or among the headers at either end), and a field to put there.
fn mutation() -> impl Strategy<Value = (u8, Index, u64, usize)> {
    let edges = select(vec![0, 1, 0xffff, BASE, BASE - 1, 1 << 50, 1 << 63, u64::MAX - 8, u64::MAX]);
    (0..3u8, any::<Index>(), prop_oneof![edges, any::<u64>(), 0..0x4000u64], select(vec![1, 2, 4, 8]))
}

#[test]
fn mutated_files_are_loaded_or_refused() {
    let originals = originals();
    let config = Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(which: Index, mutations in prop::collection::vec(mutation(), 1..6))| {
        let mut bytes = which.get(&originals).clone();
        for (region, index, value, width) in mutations {
            let last = bytes.len() - 8;
            let near = index.index(last.min(640));
            let offset = [index.index(last), near, last - near][usize::from(region)];
            poke(&mut bytes, offset / width * width, &value.to_le_bytes()[..width]);
        }
        for mode in [None, Some(Mode::System), Some(Mode::Process)] {
            exercise(&bytes, mode);
        }
    });
}

#[test]
fn many_segments_are_refused_before_they_are_compared() {
    let many = |count| (0..count).fold(Elf::kernel(), |elf, _| elf.segment(BASE, BASE, &[0x13], 1)).bytes();
    assert!(load(&many(255)).is_ok());
    assert_eq!(load(&many(60_000)).err(), Some(LoadError::TooManySegments(60_001)));
}

#[test]
fn segments_cannot_multiply_the_file() {
    let mut bytes = (0..200).fold(Elf::kernel(), |elf, _| elf.segment(BASE, BASE, &[], 0)).bytes();
    let length = bytes.len() as u64;
    for i in 1..=200 {
        let address = BASE + i * length;
        poke(&mut bytes, 64 + 56 * i as usize + 8, &words(&[0, address, address, length, length]));
    }
    assert!(refusal(&bytes).contains("repeat the same bytes"));
}

/// Copying or scanning each of these names would take 200 GB.
#[test]
fn many_symbols_share_one_endless_name() {
    let mut elf = Elf::kernel();
    elf.names = vec![b'x'; 4 << 20];
    elf.symbols = (0..50_000).map(|i| (i, GLOBAL_LABEL, 1, BASE)).collect();
    let symbols = load(&elf.bytes()).unwrap().into_symbols();
    assert_eq!(symbols.iter().filter(|symbol| symbol.name.len() == MAX_NAME).count(), 50_000);
}
