//! The memory-mapped devices. `tests/cases/programs/uart-interrupt.elf` checks more of them against QEMU.

mod common;

use common::*;
use devices::{BusError, Exit, Virt};

const MTIMECMP: u64 = CLINT + 0x4000;
const MTIME: u64 = CLINT + 0xbff8;
const CLAIM: u64 = PLIC + 0x20_0004;

fn get(board: &mut Virt, register: u64) -> u64 {
    board.read(UART + register, 1, 0).unwrap()
}

fn set(board: &mut Virt, register: u64, value: u8) {
    board.write(UART + register, 1, value.into(), 0).unwrap();
}

/// A board whose UART interrupts M mode.
fn wired() -> Virt {
    let mut board = Virt::new();
    board.write(PLIC + 4 * 10, 4, 1, 0).unwrap();
    board.write(PLIC + 0x2000, 4, 1 << 10, 0).unwrap();
    board
}

#[test]
fn only_devices_answer_and_only_in_their_sizes() {
    let mut board = Virt::new();
    for address in [0, UART - 1, UART + 8, PLIC + 0x60_0000, BASE, u64::MAX] {
        assert!(!Virt::is_device(address));
        assert_eq!(board.read(address, 1, 0), Err(BusError::Unmapped));
        assert_eq!(board.write(address, 1, 0, 0), Err(BusError::Unmapped));
    }
    for (address, size) in [(PLIC, 8), (PLIC + 2, 4), (MTIME, 1), (FINISHER, 8), (UART, 0), (UART, 3)] {
        assert!(Virt::is_device(address));
        assert_eq!(board.read(address, size, 0), Err(BusError::BadSize));
    }
}

#[test]
fn the_finisher_passes_fails_and_resets() {
    let exit = |size, value| {
        let mut board = Virt::new();
        board.write(FINISHER, size, value, 0).unwrap();
        board.take_exit()
    };
    assert_eq!(exit(4, 0x5555), Some(Exit::Code(0)));
    assert_eq!(exit(2, 0x7_5555), Some(Exit::Code(0)));
    assert_eq!(exit(4, 0xffff_ffff_0007_3333), Some(Exit::Code(7)));
    assert_eq!(exit(4, 0x100_3333), Some(Exit::Code(255)));
    assert_eq!(exit(4, 0x7777), Some(Exit::Reset));
    assert_eq!(exit(4, 0x1234), None);
}

#[test]
fn the_timer_fires_at_its_deadline() {
    let mut board = Virt::new();
    assert!(board.interrupts(0).mtip, "mtimecmp resets to 0");
    board.write(MTIMECMP, 8, 100, 0).unwrap();
    assert_eq!((board.timer_deadline(40), board.timer_deadline(140)), (Some(100), Some(140)));
    assert_eq!((board.interrupts(99).mtip, board.interrupts(100).mtip), (false, true));

    board.write(MTIME, 8, 90, 500).unwrap();
    assert_eq!((board.read(MTIME, 8, 503), board.mtime(503)), (Ok(93), 93));
    assert_eq!(board.timer_deadline(503), Some(510));

    board.write(MTIMECMP, 8, u64::MAX, 503).unwrap();
    assert_eq!(board.timer_deadline(503), None);
}

#[test]
fn clint_registers_take_halves() {
    let mut board = Virt::new();
    board.write(MTIMECMP, 8, 0x1111_1111_2222_2222, 0).unwrap();
    board.write(MTIMECMP + 4, 4, 0x3333_3333, 0).unwrap();
    assert_eq!(board.read(MTIMECMP, 8, 0), Ok(0x3333_3333_2222_2222));
    board.write(MTIMECMP, 4, u64::MAX, 0).unwrap();
    assert_eq!(board.read(MTIMECMP, 8, 0), Ok(0x3333_3333_ffff_ffff));
    board.write(MTIME + 4, 4, 7, 5).unwrap();
    assert_eq!((board.read(MTIME, 4, 6), board.read(MTIME + 4, 4, 6)), (Ok(6), Ok(7)));

    board.write(CLINT, 4, 3, 0).unwrap();
    board.write(CLINT + 4, 4, 0, 0).unwrap();
    assert!(board.interrupts(0).msip, "the word of a second hart is not ours");
    assert_eq!(board.read(CLINT, 4, 0), Ok(1));
}

#[test]
fn the_divisor_latch_hides_the_data_register() {
    let mut board = Virt::new();
    for (register, value) in [(3, 0x83), (0, 2), (1, 1), (3, 3), (0, b'A')] {
        set(&mut board, register, value);
    }
    assert_eq!((board.console.take_output(), get(&mut board, 1)), (b"A".to_vec(), 0));
}

#[test]
fn a_level_that_stays_high_interrupts_again_after_completion() {
    let mut board = wired();
    board.console.push_input(b"ab");
    set(&mut board, 2, 7);
    assert!(!board.interrupts(0).meip);
    set(&mut board, 1, 1);
    for byte in *b"ab" {
        assert!(board.interrupts(0).meip && !board.interrupts(0).seip);
        assert_eq!(board.read(CLAIM, 4, 0), Ok(10));
        assert_eq!((get(&mut board, 2), get(&mut board, 0)), (0xc4, byte.into()));
        assert!(!board.interrupts(0).meip);
        board.write(CLAIM, 4, 10, 0).unwrap();
    }
    assert!(!board.interrupts(0).meip);
}

#[test]
fn received_data_comes_before_thr_empty() {
    let mut board = wired();
    board.console.push_input(b"a");
    set(&mut board, 1, 3);
    assert_eq!([2, 2, 0, 2, 2].map(|register| get(&mut board, register)), [4, 4, 0x61, 2, 1]);
    set(&mut board, 0, b'b');
    assert_eq!(get(&mut board, 2), 2, "sending a byte empties THR again");
}

#[test]
fn loopback_is_cut_off_from_the_console_and_can_overrun() {
    let mut board = Virt::new();
    board.console.push_input(b"z");
    set(&mut board, 2, 1);
    set(&mut board, 4, 0x10);
    (1..=17).for_each(|byte| set(&mut board, 0, byte));
    assert_eq!((get(&mut board, 5), get(&mut board, 5)), (0x63, 0x61));
    assert!((1..=16).all(|byte| get(&mut board, 0) == byte));
    assert_eq!((get(&mut board, 5), get(&mut board, 0)), (0x60, 0));
    set(&mut board, 4, 0);
    assert_eq!((get(&mut board, 0), board.console.take_output()), (b'z'.into(), vec![]));
}

#[test]
fn printing_leaves_the_reader_alone_and_polling_does_not() {
    let mut board = Virt::new();
    let keyboard = Keyboard::attach(&mut board);
    keyboard.type_in(b"k");
    for byte in *b"hello" {
        assert_eq!(get(&mut board, 5), 0x60);
        set(&mut board, 0, byte);
        board.interrupts(0);
    }
    assert_eq!(keyboard.unread(), 1);
    assert_eq!([5, 5, 0, 5].map(|register| get(&mut board, register)), [0x60, 0x61, b'k'.into(), 0x60]);
}

#[test]
fn a_hart_can_tell_whether_input_could_wake_it() {
    let mut board = wired();
    let keyboard = Keyboard::attach(&mut board);
    assert!(!board.interrupts_from_input().meip);
    set(&mut board, 1, 1);
    assert!(!board.interrupts(0).meip && board.interrupts_from_input().meip && !board.interrupts_from_input().seip);
    keyboard.type_in(b"k");
    keyboard.type_in(b"");
    assert!(board.interrupts(0).meip);
    get(&mut board, 0);
    assert!(!board.interrupts(0).meip && !board.interrupts_from_input().meip && !board.console.input_may_come());
}
