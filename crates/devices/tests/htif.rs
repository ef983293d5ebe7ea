//! HTIF. `tests/cases/programs/htif-syscall.elf` checks the same rules against the host of Rocket's RTL.

mod common;

use common::*;
use devices::{Exit, GuestMemory, HostCallError, Virt};

const TOHOST: u64 = BASE;
const FROMHOST: u64 = BASE + 0x40;
const BLOCK: u64 = BASE + 0x80;
const TEXT: u64 = BASE + 0x100;

fn attached() -> (Virt, Ram) {
    let mut board = Virt::new();
    board.attach_htif(TOHOST, Some(FROMHOST));
    (board, Ram::new())
}

fn request(board: &mut Virt, ram: &mut Ram, value: u64) -> Result<Option<Exit>, HostCallError> {
    ram.set(TOHOST, &[value]);
    board.serve_htif(ram).map(|()| board.take_exit())
}

#[test]
fn any_store_that_touches_tohost_counts() {
    let (board, _) = attached();
    let stores = [(TOHOST, 4), (TOHOST + 4, 4), (TOHOST - 4, 8), (TOHOST - 4, 4), (TOHOST + 8, 1)];
    assert_eq!(stores.map(|(address, size)| board.is_tohost(address, size)), [true, true, true, false, false]);
    assert!(!Virt::new().is_tohost(0, 8));
}

#[test]
fn an_odd_value_exits_and_a_large_code_never_becomes_zero() {
    let (mut board, mut ram) = attached();
    for (code, expected) in [(0, 0), (3, 3), (255, 255), (256, 255), (1 << 40, 255)] {
        assert_eq!(request(&mut board, &mut ram, code << 1 | 1), Ok(Some(Exit::Code(expected))));
        ram.set(BLOCK, &[93, code]);
        assert_eq!(request(&mut board, &mut ram, BLOCK), Ok(Some(Exit::Code(expected))));
    }
    assert_eq!(request(&mut board, &mut ram, 0), Ok(None));
}

#[test]
fn putchar_clears_tohost_and_leaves_fromhost_alone() {
    let (mut board, mut ram) = attached();
    assert_eq!(request(&mut board, &mut ram, 0x0101 << 48 | u64::from(b'a')), Ok(None));
    assert_eq!((board.console.take_output(), ram.get(TOHOST), ram.get(FROMHOST)), (b"a".to_vec(), 0, 0));
}

#[test]
fn getchar_is_answered_when_a_byte_comes_and_fromhost_is_free() {
    let (mut board, mut ram) = attached();
    let keyboard = Keyboard::attach(&mut board);
    request(&mut board, &mut ram, 0x0100 << 48).unwrap();
    assert_eq!((ram.get(TOHOST), ram.get(FROMHOST), board.htif_wants_input()), (0, 0, true));
    keyboard.type_in(b"ab");
    board.poll_htif(&mut ram).unwrap();
    request(&mut board, &mut ram, 0x0100 << 48).unwrap();
    assert_eq!(ram.get(FROMHOST), 0x0100_0000_0000_0161);
    ram.set(FROMHOST, &[0]);
    board.poll_htif(&mut ram).unwrap();
    assert_eq!((ram.get(FROMHOST), board.htif_wants_input()), (0x0100_0000_0000_0162, false));
}

#[test]
fn a_system_call_puts_its_result_in_the_block() {
    let (mut board, mut ram) = attached();
    ram.write(TEXT, &[b'x'; 1000]).unwrap();
    let calls = [
        ([64, 1, TEXT, 600], 600),
        ([64, 2, TEXT, 1], 1),
        ([64, 3, TEXT, 1], -9),
        ([64, 1, 0, 1], -14),
        ([64, 1, TEXT, RAM_SIZE], -14),
        ([64, 1, TEXT, u64::MAX], -14),
        ([57, 0, 0, 0], -38),
    ];
    for (block, result) in calls {
        ram.set(BLOCK, &block);
        ram.set(FROMHOST, &[0]);
        assert_eq!(request(&mut board, &mut ram, BLOCK), Ok(None));
        assert_eq!((ram.get(BLOCK) as i64, ram.get(TOHOST), ram.get(FROMHOST)), (result, 0, 1));
    }
    assert_eq!(board.console.take_output(), [b'x'; 601]);
}

#[test]
fn a_wild_block_is_an_error_that_names_it() {
    let (mut board, mut ram) = attached();
    let message = request(&mut board, &mut ram, 2).unwrap_err().to_string();
    assert!(message.contains("is at 0x2,") && message.contains("(code << 1) | 1"), "{message}");
}
