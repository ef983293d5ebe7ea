//! Files brought by mistake: each message names its cause and a cure.

mod common;

use common::*;
use loader::{Image, Isa, LoadError, Mode, Symbols};
use regex_lite::Regex;

#[track_caller]
fn assert_names(bytes: &[u8], cause: &str) {
    let message = refusal(bytes);
    assert!(message.contains(cause), "{cause:?} is not in: {message}");
    assert!(message.contains("; "), "no cure in: {message}");
}

#[test]
fn each_bad_case_matches_its_regex_or_is_a_valid_guest() {
    let table = String::from_utf8(case("bad/bad.tsv")).unwrap();
    let mut refused = 0;
    for row in table.lines().skip(1) {
        let [file, _, regex] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row: {row}") };
        let bytes = case(&format!("bad/{file}"));
        let is_hard_guest = ["forever", "counting", "dozing", "unprepared", "bad-opcode", "wild", "other-libc"];
        if is_hard_guest.iter().any(|name| file.starts_with(name)) {
            let is_for_linux = file.ends_with("-linux.elf") || file == "other-libc.elf";
            assert_eq!(Image::parse(&bytes, None).unwrap().mode() == Mode::Process, is_for_linux, "{file}");
            continue;
        }
        let error = match Image::parse(&bytes, None) {
            Ok(image) if image.isa() == Isa::Aarch64 => {
                image.check_fits(0x4000_0000..0x4800_0000, MAX_RAM).unwrap_err()
            }
            _ => load(&bytes).unwrap_err(),
        };
        let message = error.to_string().to_lowercase();
        assert!(Regex::new(regex).unwrap().is_match(&message) && message.contains("; "), "{file}: {message}");
        refused += 1;
    }
    assert_eq!(refused, 14);
}

#[test]
fn foreign_formats_are_named() {
    let cases: [(&[u8], &str); 12] = [
        (b"MZ\x90", "Windows"),
        (b"\xcf\xfa\xed\xfe\x0c\0\0\x01", "Mach-O"),
        (b"\xca\xfe\xba\xbe\0\0\0\x02", "Mach-O"),
        (b"!<arch>\n", "static library"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"PK\x03\x04", "zip"),
        (b"\xfd7zXZ\0", "xz"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (b"#!/bin/sh\n", "script"),
        (b"\xd0\x0d\xfe\xed", "device tree"),
        (b"BC\xc0\xde", "bitcode"),
        (b"\x97\x02\0\0", "raw image"),
    ];
    for (start, cause) in cases {
        assert_names(&[start, &[0; 64]].concat(), cause);
    }
    assert_names(b"MZ is how this note happens to start\n", "it is text");
    assert_names(b"\x7fE", "truncated");
}

#[test]
fn other_kinds_of_elf_are_named() {
    assert_names(&Elf { kind: 4, ..Elf::kernel() }.bytes(), "core dump");
    assert_names(&Elf::new(BASE).segment(BASE, BASE, &[], 64).bytes(), "no code");

    let mut embedded = case("bad/narrow-riscv.elf");
    embedded[36] |= 8;
    assert_names(&embedded, "RV32E");

    let dynamic = |entries: &[u64]| {
        Elf { kind: 3, ..Elf::new(0x100) }.segment(0x100, 0x100, &[1; 4], 4).other(PT_DYNAMIC, &words(entries))
    };
    let (soname, is_pie) = ([14, 1], [0x6fff_fffb, 0x0800_0000]);
    assert_names(&dynamic(&[0, 0]).bytes(), "shared library");
    assert_names(&dynamic(&soname).other(PT_INTERP, b"/ld\0").bytes(), "shared library");
    let program = dynamic(&is_pie).other(PT_INTERP, b"/l\x1bd\0").bytes();
    assert_eq!(Image::parse(&program, None).unwrap().linking().interpreter.as_deref(), Some("/l?d"));
}

#[test]
fn linux_kernels_are_placed_behind_the_firmware() {
    let placed = |bytes: &[u8]| Image::parse(bytes, None).map(|image| (image.is_linux(), image.entry())).unwrap();
    for (magic, entry) in [(b"RSC\x05", 0x8020_0000), (b"ARM\x64", 0x4020_0000)] {
        // A kernel that UEFI can boot starts as a PE file does.
        assert_eq!(placed(&[&b"MZ"[..], &[0; 54], magic, &[0; 100]].concat()), (true, entry));
    }
    let high = 0xffff_ffff_8000_0000;
    assert_eq!(placed(&Elf::new(high + 8).segment(high, 0, &[1; 64], 64).bytes()), (true, 0x8020_0008));
    assert_names(&Elf::new(high).segment(high, high, &[1; 64], 64).bytes(), "AT()");
    assert_names(&[&b"MZ\0\0zimg"[..], &[0; 100]].concat(), "Image.gz");
    assert!(loader::unpack(b"\x1f\x8b\x08\0\0").unwrap_err().to_string().contains("truncated"));
}

#[test]
fn a_map_of_symbols_must_have_some() {
    let symbols =
        Symbols::parse(b"ffffffff80000000 T _start\r\n         U missing\nffffffff80000040 t next\t[module]\n")
            .unwrap();
    assert_eq!(symbols.nearest(0xffff_ffff_8000_0044).unwrap().to_string(), "next+0x4");
    let stub = b"ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n";
    assert_eq!(Symbols::parse(stub).err(), Some(LoadError::NoSymbols));
}

#[test]
fn a_file_cut_anywhere_is_refused_as_truncated() {
    let bytes = case("programs/htif-syscall.elf");
    for length in 1..bytes.len() {
        assert!(matches!(load(&bytes[..length]), Err(LoadError::Truncated { .. })), "cut at {length}");
    }
}

#[test]
fn impossible_segments_are_damage() {
    assert_names(&Elf::new(BASE).segment(BASE, BASE, &[1; 8], 4).bytes(), "larger in the file");
    assert_names(&Elf::new(BASE).segment(BASE, BASE, &[1; 8], u64::MAX).bytes(), "past the last address");
}
