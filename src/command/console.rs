//! The guest's output and the line of progress, which often share a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::command::output::duplicate;

/// A shorter run shows no progress.
const DELAY: Duration = Duration::from_secs(1);
/// Progress returns this long after the guest's last output, which may still be on its way through `tee`.
const QUIET: Duration = Duration::from_millis(300);

/// The machine writes to one clone, and the run loop shows progress through another.
#[derive(Clone)]
pub struct Console(Arc<Mutex<State>>);

pub struct Errors(Console);

struct State {
    started: Instant,
    /// Whether the guest's output may reach the terminal that shows the progress.
    shared: bool,
    /// Whether the guest's last line lacks its end, so that drawing would erase it.
    mid_line: bool,
    /// No progress is drawn before this.
    hidden_until: Instant,
    progress: Option<ProgressBar>,
    /// Set by the first write that fails; later output is dropped.
    closed: bool,
    error: Option<io::Error>,
}

impl Console {
    pub fn new() -> io::Result<Console> {
        let kind = duplicate(io::stdout())?.metadata()?.file_type();
        let started = Instant::now();
        Ok(Console(Arc::new(Mutex::new(State {
            started,
            shared: io::stdout().is_terminal() || kind.is_fifo() || kind.is_socket(),
            mid_line: false,
            hidden_until: started + DELAY,
            progress: None,
            closed: false,
            error: None,
        }))))
    }

    /// For a Linux program's standard error.
    pub fn errors(&self) -> Errors {
        Errors(self.clone())
    }

    pub fn show_progress(&self, instructions: u64, cycles: u64) {
        let mut state = self.state();
        let stderr = io::stderr();
        if state.mid_line || Instant::now() < state.hidden_until || !stderr.is_terminal() || in_background(&stderr) {
            return;
        }
        let seconds = state.started.elapsed().as_secs_f64();
        let mips = instructions as f64 / 1e6 / seconds;
        let (instructions, cycles) = (HumanCount(instructions), HumanCount(cycles));
        let style = || ProgressStyle::with_template("{msg} ").expect("the template is valid");
        let progress = state.progress.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
        progress.set_message(format!("{seconds:.0} s: {instructions} instructions, {cycles} cycles, {mips:.0} MIPS"));
    }

    /// Fails if the guest's output was lost, as on a full disk. A reader that left, as `head` does, is no failure.
    pub fn check(&self) -> Result<()> {
        self.state().error.take().map_or(Ok(()), Err).context("cannot write the guest's output")
    }

    /// Clears the progress, and says whether the report must first end the guest's line.
    pub fn finish(&self) -> bool {
        let mut state = self.state();
        state.hide_progress();
        state.mid_line
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn hide_progress(&mut self) {
        if let Some(progress) = self.progress.take() {
            progress.finish_and_clear();
        }
    }

    /// Makes way for bytes on the terminal.
    fn notice(&mut self, bytes: &[u8]) {
        if let Some(&last) = bytes.last() {
            self.hide_progress();
            self.mid_line = last != b'\n';
            self.hidden_until = self.hidden_until.max(Instant::now() + QUIET);
        }
    }

    fn attempt(&mut self, operation: impl FnOnce(&mut io::Stdout) -> io::Result<()>) {
        if !self.closed
            && let Err(error) = operation(&mut io::stdout())
        {
            self.closed = true;
            self.error = (error.kind() != ErrorKind::BrokenPipe).then_some(error);
        }
    }
}

/// Writes never fail, so that what happens to the output cannot change what the guest does.
impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.state();
        if state.shared {
            state.notice(bytes);
        }
        state.attempt(|stdout| stdout.write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.state().attempt(io::Stdout::flush);
        Ok(())
    }
}

impl Write for Errors {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.state().notice(bytes);
        io::stderr().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether another job has the use of this terminal.
pub fn in_background(terminal: impl AsFd) -> bool {
    rustix::termios::tcgetpgrp(terminal).is_ok_and(|owner| owner != rustix::process::getpgrp())
}
