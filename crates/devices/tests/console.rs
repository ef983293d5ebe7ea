//! The console's buffers and streams.

mod common;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::mpsc::{Sender, channel};

use common::*;
use devices::{OUTPUT_CAP, Virt};

struct Pipe(Sender<Vec<u8>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).or(Err(ErrorKind::BrokenPipe.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn print(board: &mut Virt, text: &[u8]) {
    text.iter().for_each(|&byte| board.write(UART, 1, byte.into(), 0).unwrap());
}

#[test]
fn a_writer_gets_output_untouched_on_flush_and_on_drop() {
    let (sender, receiver) = channel();
    let mut board = Virt::new();
    board.console.set_output(Box::new(Pipe(sender)));
    print(&mut board, b"a\r\n\xff\0");
    assert!(receiver.try_recv().is_err() && board.console.take_output().is_empty());
    board.console.flush();
    print(&mut board, b"b");
    std::thread::spawn(move || drop(board)).join().unwrap();
    assert_eq!(receiver.iter().collect::<Vec<_>>(), [&b"a\r\n\xff\0"[..], b"b"]);
}

#[test]
fn a_closed_pipe_is_remembered() {
    let mut board = Virt::new();
    board.console.set_output(Box::new(Pipe(channel().0)));
    print(&mut board, &[b'x'; 10_000]);
    assert_eq!(board.console.output_error().map(io::Error::kind), Some(ErrorKind::BrokenPipe));
}

#[test]
fn a_read_error_ends_the_input_and_is_remembered() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(ErrorKind::IsADirectory.into())
        }
    }
    let mut board = Virt::new();
    board.console.set_input(Box::new(Broken));
    board.write(UART + 1, 1, 1, 0).unwrap();
    board.interrupts(0);
    assert!(!board.console.input_may_come());
    assert_eq!(board.console.input_error().map(io::Error::kind), Some(ErrorKind::IsADirectory));
}

#[test]
fn buffered_output_stops_at_its_cap() {
    let (mut board, mut ram) = (Virt::new(), Ram::new());
    board.attach_htif(BASE, None);
    for _ in 0..=OUTPUT_CAP as u64 / RAM_SIZE {
        ram.set(BASE, &[BASE + 8, 64, 1, BASE, RAM_SIZE]);
        board.serve_htif(&mut ram).unwrap();
    }
    assert_eq!((board.console.take_output().len(), board.console.dropped_output()), (OUTPUT_CAP, RAM_SIZE));
    print(&mut board, b"more");
    assert_eq!(board.console.take_output(), b"more");
}
