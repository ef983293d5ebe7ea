//! Semihosting, by the numbers of Arm's specification.

mod common;

use common::*;
use devices::{Exit, GuestMemory, Reply, Virt};

const BLOCK: u64 = BASE;
const BUFFER: u64 = BASE + 0x100;
const FAILED: Reply = Reply::Value(u64::MAX);
/// 12.3456789 seconds.
const NOW: u64 = 123_456_789;

struct Guest {
    board: Virt,
    ram: Ram,
}

impl Guest {
    fn new() -> Self {
        Self { board: Virt::new(), ram: Ram::new() }
    }

    fn call(&mut self, operation: u64, block: &[u64]) -> Reply {
        self.ram.set(BLOCK, block);
        self.board.semihosting.call(operation, BLOCK, NOW, &mut self.ram, &mut self.board.console).unwrap()
    }

    fn value(&mut self, operation: u64, block: &[u64]) -> u64 {
        let Reply::Value(value) = self.call(operation, block) else { panic!("call {operation:#x} gave no value") };
        value
    }

    fn open(&mut self, name: &str, mode: u64) -> u64 {
        self.ram.write(BUFFER, name.as_bytes()).unwrap();
        self.value(0x01, &[BUFFER, mode, name.len() as u64])
    }

    fn errno(&mut self) -> u64 {
        self.value(0x13, &[])
    }

    fn buffer(&mut self, length: usize) -> &[u8] {
        self.ram.at(BUFFER, length).unwrap()
    }
}

#[test]
fn the_three_writes_reach_the_console() {
    let mut guest = Guest::new();
    let (output, errors) = (guest.open(":tt", 4), guest.open(":tt", 8));
    guest.call(0x03, &[b'a'.into()]);
    guest.call(0x04, &[u64::from_le_bytes(*b"bc\0never")]);
    assert_eq!((guest.value(0x05, &[output, BUFFER, 3]), guest.value(0x05, &[errors, BUFFER, 1])), (0, 0));
    assert_eq!((guest.value(0x05, &[output, BUFFER, 1 << 60]), guest.errno()), (1 << 60, 14));
    assert_eq!((guest.value(0x05, &[0, BUFFER, 3]), guest.errno()), (3, 9));
    assert_eq!(guest.board.console.take_output(), b"abc:tt:");
    assert_eq!(guest.value(0x09, &[output]), 1);
    assert_eq!((guest.call(0x0a, &[output, 0]), guest.errno()), (FAILED, 29));
}

#[test]
fn reads_wait_for_input_and_give_a_line_at_a_time() {
    let mut guest = Guest::new();
    let keyboard = Keyboard::attach(&mut guest.board);
    let input = guest.open(":tt", 0);
    assert_eq!((guest.call(0x07, &[]), guest.call(0x06, &[input, BUFFER, 10])), (Reply::Wait, Reply::Wait));
    keyboard.type_in(b"abc\nde");
    keyboard.type_in(b"");
    assert_eq!(guest.value(0x07, &[]), b'a'.into());
    assert_eq!((guest.value(0x06, &[input, 0, 10]), guest.errno()), (10, 14));
    assert_eq!((guest.value(0x06, &[input, BUFFER, 10]), guest.buffer(3)), (7, &b"bc\n"[..]));
    assert_eq!((guest.value(0x06, &[input, BUFFER, u64::MAX]), guest.buffer(2)), (u64::MAX - 2, &b"de"[..]));
    assert_eq!((guest.value(0x06, &[input, BUFFER, 10]), guest.call(0x07, &[])), (10, FAILED));
}

#[test]
fn the_features_file_can_be_read_sought_and_closed() {
    let mut guest = Guest::new();
    let file = guest.open(":semihosting-features", 0);
    assert_eq!((guest.value(0x0c, &[file]), guest.value(0x09, &[file])), (5, 0));
    assert_eq!((guest.value(0x06, &[file, BUFFER, 8]), guest.buffer(5)), (3, &b"SHFB\x03"[..]));
    assert_eq!((guest.value(0x0a, &[file, 3]), guest.call(0x0a, &[file, 6])), (0, FAILED));
    assert_eq!((guest.value(0x06, &[file, BUFFER, 1]), guest.buffer(1)), (0, &b"B"[..]));
    assert_eq!((guest.value(0x02, &[file]), guest.call(0x02, &[file]), guest.errno()), (0, FAILED, 9));
}

#[test]
fn host_files_and_commands_are_out_of_reach() {
    let mut guest = Guest::new();
    assert!(std::path::Path::new("Cargo.toml").exists());
    assert_eq!((guest.open("Cargo.toml", 0), guest.errno()), (u64::MAX, 13));
    for operation in [0x0d, 0x0e, 0x0f, 0x12] {
        assert_eq!(guest.call(operation, &[0; 4]), FAILED);
    }
}

#[test]
fn handles_run_out_and_are_reused() {
    let mut guest = Guest::new();
    assert!((1..=64).all(|handle| guest.open(":tt", 4) == handle));
    assert_eq!((guest.open(":tt", 4), guest.errno()), (u64::MAX, 24));
    guest.call(0x02, &[7]);
    assert_eq!(guest.open(":tt", 4), 7);
}

#[test]
fn clocks_show_guest_time() {
    let mut guest = Guest::new();
    assert_eq!([0x10, 0x11, 0x31, 0x30].map(|operation| guest.value(operation, &[])), [1234, 12, 10_000_000, 0]);
    assert_eq!(guest.ram.get(BLOCK), NOW);
}

#[test]
fn the_command_line_and_the_heap_are_the_callers() {
    let mut guest = Guest::new();
    guest.board.semihosting.set_command_line(b"a bc");
    assert_eq!(guest.call(0x15, &[BUFFER, 4]), FAILED);
    assert_eq!((guest.value(0x15, &[BUFFER, 5]), guest.ram.get(BLOCK + 8)), (0, 4));
    assert_eq!(guest.buffer(5), b"a bc\0");

    guest.board.semihosting.set_free_memory(100..200);
    guest.call(0x16, &[BUFFER]);
    assert_eq!([0, 8, 16, 24].map(|offset| guest.ram.get(BUFFER + offset)), [100, 200, 200, 100]);
}

#[test]
fn exits_carry_their_code() {
    let mut guest = Guest::new();
    for operation in [0x18, 0x20] {
        for (block, code) in [([0x20026, 0], 0), ([0x20026, 3], 3), ([0x20026, 256], 255), ([0x20023, 0], 1)] {
            assert_eq!(guest.call(operation, &block), Reply::Exit(Exit::Code(code)));
        }
    }
}

#[test]
fn a_wild_pointer_is_an_errno_or_an_error() {
    let Guest { mut board, mut ram } = Guest::new();
    assert_eq!(board.semihosting.call(0x05, 8, 0, &mut ram, &mut board.console), Ok(FAILED));
    for operation in [0x03, 0x04, 0x18] {
        assert_eq!(board.semihosting.call(operation, 8, 0, &mut ram, &mut board.console).unwrap_err().address, 8);
    }
}
