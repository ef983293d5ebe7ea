//! The guest's terminal, which the UART, HTIF and semihosting share.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};

/// The most output that a console keeps in memory between calls of [`Console::take_output`]: 64 MiB.
pub const OUTPUT_CAP: usize = 64 << 20;

/// How much is read from a reader, or gathered for a writer, at a time.
const BLOCK: usize = 4096;

/// Where the guest's output goes and its input comes from. Both are buffers until streams are attached.
#[derive(Default)]
pub struct Console {
    output: Vec<u8>,
    writer: Option<Box<dyn Write + Send>>,
    output_error: Option<io::Error>,
    dropped: u64,
    input: VecDeque<u8>,
    /// `None` once it has ended.
    reader: Option<Box<dyn Read + Send>>,
    input_error: Option<io::Error>,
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

    /// Adds bytes for the guest to read.
    pub fn push_input(&mut self, bytes: &[u8]) {
        self.input.extend(bytes);
    }

    /// Takes input from `reader` whenever the guest looks for some and no pushed bytes are left; never before.
    ///
    /// [`ErrorKind::WouldBlock`] means that there is nothing yet. `Ok(0)` or any other error ends the input.
    pub fn set_input(&mut self, reader: Box<dyn Read + Send>) {
        self.reader = Some(reader);
        self.input_error = None;
    }

    /// Whether waiting could bring more input: a reader is attached and has not ended.
    pub fn input_may_come(&self) -> bool {
        self.reader.is_some()
    }

    /// The error that ended the input, if one did.
    pub fn input_error(&self) -> Option<&io::Error> {
        self.input_error.as_ref()
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let kept = bytes.len().min(if self.writer.is_some() { usize::MAX } else { OUTPUT_CAP - self.output.len() });
        self.output.extend_from_slice(&bytes[..kept]);
        self.dropped += (bytes.len() - kept) as u64;
        if self.output.len() >= BLOCK {
            self.flush();
        }
    }

    /// Asks the reader for more, if no input is waiting.
    pub(crate) fn look_for_input(&mut self) {
        if self.has_input() || !self.input_may_come() {
            return;
        }
        // A prompt has to show before the reader waits for its answer.
        self.flush();
        let mut buffer = [0; BLOCK];
        match self.reader.as_mut().map_or(Ok(0), |reader| reader.read(&mut buffer)) {
            Ok(0) => self.reader = None,
            Ok(length) => self.input.extend(&buffer[..length]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => (self.reader, self.input_error) = (None, Some(error)),
        }
    }

    pub(crate) fn has_input(&self) -> bool {
        !self.input.is_empty()
    }

    /// The input that is waiting.
    pub(crate) fn input(&mut self) -> &mut VecDeque<u8> {
        &mut self.input
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.flush();
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console")
            .field("output_bytes", &self.output.len())
            .field("input_bytes", &self.input.len())
            .finish_non_exhaustive()
    }
}
