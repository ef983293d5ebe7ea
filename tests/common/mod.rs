//! Small guests that need no cross compiler, and machines to run them on. The benchmarks use these too.

#![allow(dead_code, reason = "each binary uses its own share")]

pub mod asm;

use std::path::{Path, PathBuf};

use tollgate::{Config, Host, Machine, Report};

/// Where RAM starts.
pub const RAM: u64 = 0x8000_0000;
pub const A64_RAM: u64 = 0x4000_0000;

/// Copies the UART's input to its output up to a NUL, then exits with 0.
pub const ECHO: &[u32] = &[
    0x100002b7, //    lui  t0, 0x10000
    0x0052c303, // 1: lbu  t1, 5(t0)
    0x00137313, //    andi t1, t1, 1
    0xfe030ce3, //    beqz t1, 1b
    0x0002c303, //    lbu  t1, 0(t0)
    0x00628023, //    sb   t1, 0(t0)
    0xfe0316e3, //    bnez t1, 1b
    0x001002b7, //    lui  t0, 0x100
    0x00005337, //    lui  t1, 0x5
    0x55530313, //    addi t1, t1, 0x555
    0x0062a023, //    sw   t1, 0(t0)
];

/// Exits through the test finisher.
pub fn exits_with(code: u32) -> [u32; 4] {
    [
        0x001002b7,              // lui  t0, 0x100
        0x00003337 | code << 16, // lui  t1, code << 4 | 3
        0x33330313,              // addi t1, t1, 0x333
        0x0062a023,              // sw   t1, 0(t0)
    ]
}

/// An RV64 executable with this code at the start of RAM.
pub fn elf(code: &[u32]) -> Vec<u8> {
    executable(243, RAM, code)
}

/// The same for AArch64.
pub fn a64_elf(code: &[u32]) -> Vec<u8> {
    executable(183, A64_RAM, code)
}

fn executable(isa: u64, ram: u64, code: &[u32]) -> Vec<u8> {
    let size = 4 * code.len() as u64;
    // Each field of the two headers, as its value and its width in bytes.
    let file = [(2, 2), (isa, 2), (1, 4), (ram, 8), (64, 8), (0, 8), (0, 4), (64, 2), (56, 2), (1, 2), (64, 2), (0, 4)];
    let segment = [(1, 4), (7, 4), (120, 8), (ram, 8), (ram, 8), (size, 8), (size, 8), (4, 8)];
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    for (value, width) in file.into_iter().chain(segment) {
        bytes.extend(&value.to_le_bytes()[..width]);
    }
    bytes.extend(code.iter().flat_map(|word| word.to_le_bytes()));
    bytes
}

/// The address of a word of that code.
pub fn at(index: usize) -> u64 {
    RAM + 4 * index as u64
}

/// A path in the repository.
pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn read(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// A machine with settings such as `"memory.latency=40 engine.memo=false"`.
pub fn machine(program: &[u8], settings: &str) -> Machine {
    Machine::new(program, &config(settings)).unwrap()
}

pub fn config(settings: &str) -> Config {
    let mut config = Config::default();
    for (key, value) in settings.split_whitespace().map(|setting| setting.split_once('=').unwrap()) {
        config.set(key, value).unwrap();
    }
    config
}

pub fn set_registers(machine: &mut Machine, registers: &[(&str, u64)]) {
    for &(name, value) in registers {
        machine.set_register(name, value).unwrap();
    }
}

/// The report without the settings and the host's speed, after checking that its sums hold.
#[track_caller]
pub fn counts(machine: &Machine) -> Report {
    let mut report = machine.report();
    assert_eq!(report.causes.values().sum::<u64>(), report.cycles);
    let width = if report.core == "rocket" { 1 } else { 2 };
    assert!((report.causes["issue"]..=width * report.causes["issue"]).contains(&report.instructions));
    for (name, mechanism) in &report.mechanisms {
        assert_eq!(mechanism.causes.values().sum::<u64>(), mechanism.cycles, "{name}");
    }
    for (cause, &total) in &report.causes {
        let owned: u64 = report.mechanisms.values().filter_map(|mechanism| mechanism.causes.get(cause)).sum();
        assert!(owned <= total, "{cause}: {owned} of {total} cycles have owners");
    }
    (report.config, report.host) = (serde_json::Value::Null, Host::default());
    report
}
