//! The user's terminal as a kernel's console: each key goes to the guest as it is typed, but for the one that leaves.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions, Termios};

use crate::command::console::in_background;

pub const HOW_TO_LEAVE: &str = "This is the guest's console. To leave, type Ctrl-A and then x.\n";
const CTRL_A: u8 = 1;
/// A guest that has been idle for this long is waiting for the user, and need not have a processor for that.
const PATIENCE: Duration = Duration::from_secs(2);
const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// Instructions in a cycle, below which a guest counts as idle.
const IDLE: f64 = 0.02;

/// What to put back, wherever the process ends.
static ORIGINAL: OnceLock<Termios> = OnceLock::new();

/// The keys that the guest has not read.
#[derive(Clone, Default)]
pub struct Keys(Arc<Mutex<VecDeque<u8>>>);

pub struct Terminal {
    keys: Keys,
    is_escaped: bool,
    last_busy: Instant,
    /// The guest's instructions and cycles at the last look.
    counts: (u64, u64),
}

pub fn restore() {
    if let Some(original) = ORIGINAL.get() {
        // A terminal that has gone needs nothing.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, original);
    }
}

impl Terminal {
    /// Takes standard input over, if that is a terminal and this job has it.
    pub fn take() -> io::Result<Option<Terminal>> {
        let stdin = io::stdin();
        if !stdin.is_terminal() || in_background(&stdin) {
            return Ok(None);
        }
        let original = termios::tcgetattr(&stdin)?;
        let mut raw = ORIGINAL.get_or_init(|| original.clone()).clone();
        raw.make_raw();
        raw.output_modes = original.output_modes;
        termios::tcsetattr(&stdin, OptionalActions::Now, &raw)?;
        Ok(Some(Terminal { keys: Keys::default(), is_escaped: false, last_busy: Instant::now(), counts: (0, 0) }))
    }

    pub fn keys(&self) -> Keys {
        self.keys.clone()
    }

    /// Reads what has been typed, given the guest's counts. False if the user wants to leave.
    pub fn look(&mut self, counts: (u64, u64)) -> bool {
        let before = std::mem::replace(&mut self.counts, counts);
        if counts.0.abs_diff(before.0) as f64 > IDLE * counts.1.abs_diff(before.1) as f64 {
            self.last_busy = Instant::now();
        }
        let (stdin, wait, mut typed) =
            (io::stdin(), if self.last_busy.elapsed() > PATIENCE { NAP } else { Timespec::default() }, [0; 4096]);
        if !poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0) {
            return true;
        }
        // Nothing to read means that the terminal has hung up.
        let Ok(length @ 1..) = rustix::io::read(&stdin, &mut typed) else { return false };
        self.last_busy = Instant::now();
        for &key in &typed[..length] {
            match (std::mem::take(&mut self.is_escaped), key) {
                (false, CTRL_A) => self.is_escaped = true,
                (true, b'x' | b'X') => return false,
                _ => self.keys.lock().push_back(key),
            }
        }
        true
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

impl Keys {
    fn lock(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Keys {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Some(self.lock().read(buffer)?).filter(|&length| length > 0).ok_or(ErrorKind::WouldBlock.into())
    }
}
