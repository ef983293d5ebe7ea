//! The connection to the debugger. Waiting on it never hides Ctrl-C.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use gdbstub::conn::{Connection, ConnectionExt};

use crate::command::interrupt;

/// The time between two looks at Ctrl-C.
pub const PATIENCE: Duration = Duration::from_millis(20);

pub struct Link(BufWriter<TcpStream>);

impl Link {
    pub fn new(stream: TcpStream) -> io::Result<Link> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Link(BufWriter::new(stream)))
    }
}

fn is_idle(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        && !interrupt::requested()
}

impl Connection for Link {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl ConnectionExt for Link {
    fn read(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.0.flush()?;
        loop {
            match self.0.get_mut().read_exact(&mut byte) {
                Err(error) if is_idle(&error) => {}
                result => return result.map(|()| byte[0]),
            }
        }
    }

    /// At the end of the stream it gives a byte, so that reading that finds the end.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        self.0.flush()?;
        let (stream, mut byte) = (self.0.get_ref(), [0]);
        stream.set_nonblocking(true)?;
        let found = stream.peek(&mut byte);
        stream.set_nonblocking(false)?;
        match found {
            Err(error) if is_idle(&error) => Ok(None),
            found => found.map(|_| Some(byte[0])),
        }
    }
}
