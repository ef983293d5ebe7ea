//! Files brought by mistake: each message names its cause and a cure.

mod common;

use common::*;
use loader::{Image, Isa, LoadError, Unsupported};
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
        let is_hard_guest = ["forever", "counting", "dozing", "unprepared", "bad-opcode", "wild"];
        if is_hard_guest.iter().any(|name| file.starts_with(name)) {
            if file.ends_with("-rv.elf") {
                assert!(load(&bytes).is_ok(), "{file}");
            } else if file.ends_with("-a64.elf") {
                assert_eq!(Image::parse(&bytes, None).unwrap().check_supported(), Ok(()), "{file}");
            } else {
                assert_names(&bytes, "not supported yet");
            }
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
    assert_eq!(refused, 15);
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
    assert_names(&dynamic(&is_pie).other(PT_INTERP, b"/l\x1bd\0").bytes(), "its interpreter is /l?d");
}

#[test]
fn linux_kernels_are_valid_but_not_supported_yet() {
    let unsupported = |kind| Some(LoadError::Unsupported(kind));
    for (magic, isa) in [(b"RSC\x05", Isa::Rv64), (b"ARM\x64", Isa::Aarch64)] {
        // A kernel that UEFI can boot starts as a PE file does.
        let image = [&b"MZ"[..], &[0; 54], magic, &[0; 100]].concat();
        assert_eq!(load(&image).err(), unsupported(Unsupported::LinuxImage { isa }));
        assert_names(&image, "not supported yet");
    }
    let high = 0xffff_ffff_8000_0000;
    let vmlinux = Elf::new(high).segment(high, 0, &[1; 64], 64).bytes();
    assert_eq!(load(&vmlinux).err(), unsupported(Unsupported::Vmlinux { isa: Isa::Rv64 }));
    assert_names(&vmlinux, "not supported yet");
    assert_names(&Elf::new(high).segment(high, high, &[1; 64], 64).bytes(), "AT()");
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
