//! The guest's terminal, which the UART, HTIF and semihosting share.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};

use saved::Exchange;

/// The most output that a console keeps in memory between calls of [`Console::take_output`]: 64 MiB.
pub const OUTPUT_CAP: usize = 64 << 20;

/// How much is read from a reader, or gathered for a writer, at a time.
const BLOCK: usize = 4096;
const LONGEST_LINE: usize = 256;

/// What a console holds of the guest's state.
#[derive(Clone, Debug, Default)]
struct Queues {
    input: VecDeque<u8>,
    /// If input is paced, that which the guest may not see yet.
    paced: Option<VecDeque<u8>>,
    /// If lines are watched, the UART's current one.
    line: Option<Vec<u8>>,
    /// The UART's output counts as errors.
    is_log: bool,
}

/// Where the guest's output goes and its input comes from. Both are buffers until streams are attached.
#[derive(Default)]
pub struct Console {
    output: Vec<u8>,
    writer: Option<Box<dyn Write + Send>>,
    error_writer: Option<Box<dyn Write + Send>>,
    output_error: Option<io::Error>,
    dropped: u64,
    /// Output that may yet be taken back, each byte with whether it is an error.
    withheld: Option<Vec<(u8, bool)>>,
    /// `None` once it has ended.
    reader: Option<Box<dyn Read + Send>>,
    input_error: Option<io::Error>,
    arrivals: u64,
    finished_line: Option<Vec<u8>>,
    queues: Queues,
}

/// A clone has the guest's state, and none of the host's.
impl Clone for Console {
    fn clone(&self) -> Self {
        let mut clone = Console::default();
        clone.queues.clone_from(&self.queues);
        clone
    }
}

impl Console {
    /// Sends output to `writer` from now on, along with any that has not been taken.
    ///
    /// Output is buffered: call [`flush`](Self::flush) now and then, and at the end.
    pub fn set_output(&mut self, writer: Box<dyn Write + Send>) {
        self.flush();
        self.writer = Some(writer);
        self.output_error = None;
    }

    /// Sends errors to a writer of their own, at once. Without one they are part of the output.
    pub fn set_error_output(&mut self, writer: Box<dyn Write + Send>) {
        self.error_writer = Some(writer);
    }

    /// The output since the last call, up to [`OUTPUT_CAP`] bytes. Empty if a writer is attached.
    pub fn take_output(&mut self) -> Vec<u8> {
        if self.writer.is_some() { Vec::new() } else { std::mem::take(&mut self.output) }
    }

    /// How many bytes of output were lost because the buffer held [`OUTPUT_CAP`] already.
    pub fn dropped_output(&self) -> u64 {
        self.dropped
    }

    /// Hands buffered output to the writer, if there is one.
    pub fn flush(&mut self) {
        let Some(writer) = &mut self.writer else { return };
        if !self.output.is_empty() && self.output_error.is_none() {
            self.output_error = writer.write_all(&self.output).and_then(|()| writer.flush()).err();
        }
        self.output.clear();
    }

    /// The writer's first error, such as a closed pipe. Output after it is thrown away.
    pub fn output_error(&self) -> Option<&io::Error> {
        self.output_error.as_ref()
    }

    /// Prints.
    pub fn write(&mut self, bytes: &[u8]) {
        self.print(bytes, false);
    }

    /// Prints output or errors.
    pub fn print(&mut self, bytes: &[u8], is_error: bool) {
        if let Some(withheld) = &mut self.withheld {
            return withheld.extend(bytes.iter().map(|&byte| (byte, is_error)));
        } else if is_error && self.error_writer.is_some() {
            self.flush();
            // If it is closed, there is nobody to tell.
            return self.error_writer.iter_mut().for_each(|writer| _ = writer.write_all(bytes));
        }
        let kept = bytes.len().min(if self.writer.is_some() { usize::MAX } else { OUTPUT_CAP - self.output.len() });
        self.output.extend_from_slice(&bytes[..kept]);
        self.dropped += (bytes.len() - kept) as u64;
        if self.output.len() >= BLOCK {
            self.flush();
        }
    }

    /// Holds output back from now on, and says how many bytes of it are held.
    pub fn withhold(&mut self) -> usize {
        self.withheld.get_or_insert_default().len()
    }

    /// Prints up to `count` of those. The rest are dropped unless it `goes_on` holding back.
    pub fn release(&mut self, count: usize, goes_on: bool) {
        let Some(mut withheld) = self.withheld.take() else { return };
        let rest = withheld.split_off(count.min(withheld.len()));
        for run in withheld.chunk_by(|one, next| one.1 == next.1) {
            self.print(&run.iter().map(|&(byte, _)| byte).collect::<Vec<_>>(), run[0].1);
        }
        self.withheld = goes_on.then_some(rest);
    }

    /// Makes it a Linux kernel's: the UART's lines are watched, and input comes only as it is [let in](Self::let_in).
    /// If it `is_log`, the UART's output counts as errors.
    pub fn attach_kernel(&mut self, is_log: bool) {
        self.queues = Queues { input: VecDeque::new(), paced: Some(VecDeque::new()), line: Some(Vec::new()), is_log };
    }

    /// A byte from the UART.
    pub(crate) fn transmit(&mut self, byte: u8) {
        if !(self.queues.is_log && byte == b'\r') {
            self.print(&[byte], self.queues.is_log);
        }
        match &mut self.queues.line {
            Some(line) if byte == b'\n' => self.finished_line = Some(std::mem::take(line)),
            Some(line) if line.len() < LONGEST_LINE => line.push(byte),
            _ => {}
        }
    }

    /// The start of the line that a kernel has just finished.
    pub fn take_line(&mut self) -> Option<Vec<u8>> {
        self.finished_line.take()
    }

    /// Adds bytes for the guest to read.
    pub fn push_input(&mut self, bytes: &[u8]) {
        self.queues.paced.as_mut().unwrap_or(&mut self.queues.input).extend(bytes);
        self.arrivals += 1;
    }

    /// Takes input from `reader` whenever the guest looks for some and no pushed bytes are left; never before.
    ///
    /// [`ErrorKind::WouldBlock`] means that there is nothing yet. `Ok(0)` or any other error ends the input.
    pub fn set_input(&mut self, reader: Box<dyn Read + Send>) {
        self.reader = Some(reader);
        self.input_error = None;
    }

    /// Whether waiting could bring more input.
    pub fn input_may_come(&self) -> bool {
        self.reader.is_some() || self.queues.paced.as_ref().is_some_and(|paced| !paced.is_empty())
    }

    /// The error that ended the input, if one did.
    pub fn input_error(&self) -> Option<&io::Error> {
        self.input_error.as_ref()
    }

    /// How often input has come from the host, which no snapshot undoes.
    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// Asks the reader for more, if no input is waiting and it is not paced.
    pub fn look_for_input(&mut self) {
        if !self.has_input() && self.queues.paced.is_none() {
            self.ask_reader();
        }
    }

    /// Lets paced input through, until the guest has `count` bytes to read.
    pub fn let_in(&mut self, count: usize) {
        if self.queues.paced.as_ref().is_some_and(VecDeque::is_empty) {
            self.ask_reader();
        }
        let Queues { input, paced: Some(paced), .. } = &mut self.queues else { return };
        input.extend(paced.drain(..count.saturating_sub(input.len()).min(paced.len())));
    }

    /// Takes up to `most` bytes, paced or not, without asking the reader twice.
    pub fn read(&mut self, most: usize) -> Vec<u8> {
        self.let_in(most);
        self.look_for_input();
        self.queues.input.drain(..most.min(self.queues.input.len())).collect()
    }

    fn ask_reader(&mut self) {
        if self.reader.is_none() {
            return;
        }
        // A prompt has to show before the reader waits for its answer.
        self.flush();
        let mut buffer = [0; BLOCK];
        match self.reader.as_mut().map_or(Ok(0), |reader| reader.read(&mut buffer)) {
            Ok(0) => self.reader = None,
            Ok(length) => self.push_input(&buffer[..length]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => (self.reader, self.input_error) = (None, Some(error)),
        }
    }

    /// Whether the guest has input to read.
    pub fn has_input(&self) -> bool {
        !self.queues.input.is_empty()
    }

    /// The input that is waiting.
    pub(crate) fn input(&mut self) -> &mut VecDeque<u8> {
        &mut self.queues.input
    }

    /// Takes over the host's side from the console of an earlier board.
    pub fn take_streams(&mut self, mut old: Console) {
        std::mem::swap(&mut self.queues, &mut old.queues);
        *self = old;
    }

    pub(crate) fn exchange(&mut self, x: &mut Exchange) {
        x.field("console.input", &mut self.queues.input);
        x.field("console.paced_input", &mut self.queues.paced);
        x.field("console.line", &mut self.queues.line);
        x.field("console.is_log", &mut self.queues.is_log);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.release(usize::MAX, false);
        self.flush();
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console")
            .field("output_bytes", &self.output.len())
            .field("input_bytes", &self.queues.input.len())
            .finish_non_exhaustive()
    }
}
