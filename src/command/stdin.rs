//! Standard input for the guest. It never makes the run wait for a person or an idle pipe.
//!
//! A file, or a pipe whose writer has finished, is always ready, so the guest sees each byte at the same cycle in
//! every run. Anything else gives `WouldBlock` while it has nothing to read.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::command::console::in_background;
use crate::command::output::duplicate;

/// How long a pipe's writer, started together with this process, gets for its first data.
const FIRST_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
/// A guest may ask at every turn of a tight loop, and asking the host is slow.
const REST: Duration = Duration::from_millis(2);

pub struct GuestInput {
    file: File,
    terminal: bool,
    wait: Timespec,
    found_idle: Option<Instant>,
}

impl GuestInput {
    pub fn new() -> io::Result<GuestInput> {
        let file = duplicate(io::stdin())?;
        let terminal = file.is_terminal();
        Ok(GuestInput {
            file,
            terminal,
            wait: if terminal { Timespec::default() } else { FIRST_WAIT },
            found_idle: None,
        })
    }

    fn ready(&mut self) -> bool {
        // Reading its terminal would stop a background job.
        if self.terminal && in_background(&self.file) {
            return false;
        }
        let wait = std::mem::take(&mut self.wait);
        poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0)
    }
}

impl Read for GuestInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.found_idle.is_none_or(|then| then.elapsed() >= REST) {
            if self.ready() {
                return self.file.read(buffer);
            }
            self.found_idle = Some(Instant::now());
        }
        Err(ErrorKind::WouldBlock.into())
    }
}
