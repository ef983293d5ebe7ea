//! Arm's semihosting calls, which RISC-V shares, for 64-bit guests.

use std::ops::Range;

use saved::Exchange;

use crate::host::{print, read_words, write_words};
use crate::{BadAddress, Console, Exit, GuestMemory, HostCallError, TIMEBASE_HZ};

const SYS_OPEN: u32 = 0x01;
const SYS_CLOSE: u32 = 0x02;
const SYS_WRITEC: u32 = 0x03;
const SYS_WRITE0: u32 = 0x04;
const SYS_WRITE: u32 = 0x05;
const SYS_READ: u32 = 0x06;
const SYS_READC: u32 = 0x07;
const SYS_ISERROR: u32 = 0x08;
const SYS_ISTTY: u32 = 0x09;
const SYS_SEEK: u32 = 0x0a;
const SYS_FLEN: u32 = 0x0c;
const SYS_CLOCK: u32 = 0x10;
const SYS_TIME: u32 = 0x11;
const SYS_ERRNO: u32 = 0x13;
const SYS_GET_CMDLINE: u32 = 0x15;
const SYS_HEAPINFO: u32 = 0x16;
const SYS_EXIT: u32 = 0x18;
const SYS_EXIT_EXTENDED: u32 = 0x20;
const SYS_ELAPSED: u32 = 0x30;
const SYS_TICKFREQ: u32 = 0x31;

const ADP_STOPPED_APPLICATION_EXIT: u64 = 0x20026;

/// The magic number, then the bits for `SYS_EXIT_EXTENDED` and for opening standard error.
const FEATURES: &[u8] = b"SHFB\x03";
const FEATURES_NAME: &[u8] = b":semihosting-features";
const MAX_OPEN_FILES: usize = 64;

/// What most calls return when they fail.
const FAILED: u64 = u64::MAX;

/// Newlib, picolibc and Linux agree on these numbers.
#[derive(Clone, Copy, Debug)]
enum Errno {
    TooLong = 7,
    BadFile = 9,
    Access = 13,
    Fault = 14,
    Invalid = 22,
    TooManyFiles = 24,
    IllegalSeek = 29,
}

impl From<BadAddress> for Errno {
    fn from(_: BadAddress) -> Self {
        Self::Fault
    }
}

#[derive(Clone, Copy, Debug)]
enum File {
    Input,
    Output,
    Features { position: usize },
}

/// What the processor does after a semihosting call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// Put this in the result register and go on.
    Value(u64),
    /// The call needs input that has not come yet. Nothing has changed; make the same call again later.
    Wait,
    /// End the run.
    Exit(Exit),
}

/// The host's side of semihosting.
///
/// A guest can open the console (`:tt`) and `:semihosting-features`, 64 times at once. It can reach no host file:
/// opening one fails with `EACCES`, as do the calls that remove or rename files or run commands. Clocks show guest
/// time, which starts at the Unix epoch.
#[derive(Clone, Debug, Default)]
pub struct Semihosting {
    /// A handle is an index plus 1.
    files: Vec<Option<File>>,
    errno: u64,
    command_line: Vec<u8>,
    free_memory: Range<u64>,
}

impl Semihosting {
    pub(crate) fn exchange(&mut self, x: &mut Exchange) {
        // Input is -2, output -1, and the features file its position.
        let number = |file| match file {
            File::Input => -2,
            File::Output => -1,
            File::Features { position } => position as i64,
        };
        let file = |number: i64| match number {
            ..-1 => File::Input,
            -1 => File::Output,
            position => File::Features { position: position as usize },
        };
        if let Some(files) =
            x.swap("semihosting.files", || self.files.iter().map(|it| it.map(number)).collect::<Vec<_>>())
        {
            self.files = files.into_iter().map(|it| it.map(file)).collect();
        }
        x.field("semihosting.errno", &mut self.errno);
        x.field("semihosting.command_line", &mut self.command_line);
        x.field("semihosting.free_memory", &mut self.free_memory);
    }

    /// Sets what `SYS_GET_CMDLINE` returns: the arguments, with spaces between them.
    pub fn set_command_line(&mut self, line: &[u8]) {
        self.command_line = line.to_vec();
    }

    /// Sets the memory that `SYS_HEAPINFO` offers for the heap and the stack. Until then it says "unknown".
    pub fn set_free_memory(&mut self, range: Range<u64>) {
        self.free_memory = range;
    }

    /// Carries out one call at tick `now`. `memory` takes the addresses that the calling code uses.
    pub fn call(
        &mut self,
        operation: u64,
        parameter: u64,
        now: u64,
        memory: &mut dyn GuestMemory,
        console: &mut Console,
    ) -> Result<Reply, HostCallError> {
        let wild = |what| HostCallError { what, address: parameter, cure: "pass a pointer as the call's parameter" };
        let result = match operation as u32 {
            SYS_EXIT | SYS_EXIT_EXTENDED => {
                let [reason, code] = read_words(memory, parameter).or(Err(wild("the block of a semihosting exit")))?;
                return Ok(Reply::Exit(Exit::with_code(if reason == ADP_STOPPED_APPLICATION_EXIT { code } else { 1 })));
            }
            SYS_WRITEC => {
                print(memory, console, parameter, 1).or(Err(wild("the character of a semihosting write")))?;
                Ok(0)
            }
            SYS_WRITE0 => {
                print_string(parameter, memory, console).or(Err(wild("the string of a semihosting write")))?;
                Ok(0)
            }
            SYS_READC if must_wait(console) => return Ok(Reply::Wait),
            SYS_READC => Ok(console.input().pop_front().map_or(FAILED, u64::from)),
            SYS_READ => match self.read(parameter, memory, console).transpose() {
                Some(result) => result,
                None => return Ok(Reply::Wait),
            },
            SYS_WRITE => self.write(parameter, memory, console),
            other => self.call_without_console(other, parameter, now, memory),
        };
        Ok(Reply::Value(result.unwrap_or_else(|errno| self.fail(errno, FAILED))))
    }

    fn call_without_console(
        &mut self,
        operation: u32,
        block: u64,
        now: u64,
        memory: &mut dyn GuestMemory,
    ) -> Result<u64, Errno> {
        Ok(match operation {
            SYS_OPEN => self.open(block, memory)?,
            SYS_CLOSE => {
                let [handle] = read_words(memory, block)?;
                self.file(handle)?;
                self.files[handle as usize - 1] = None;
                0
            }
            SYS_ISTTY | SYS_FLEN => {
                let [handle] = read_words(memory, block)?;
                match (operation, self.file(handle)?) {
                    (SYS_ISTTY, File::Input | File::Output) => 1,
                    (SYS_FLEN, File::Features { .. }) => FEATURES.len() as u64,
                    _ => 0,
                }
            }
            SYS_SEEK => {
                let [handle, target] = read_words(memory, block)?;
                let File::Features { position } = self.file(handle)? else { return Err(Errno::IllegalSeek) };
                *position = usize::try_from(target).ok().filter(|&at| at <= FEATURES.len()).ok_or(Errno::Invalid)?;
                0
            }
            SYS_ISERROR => read_words::<1>(memory, block)?[0] >> 63,
            SYS_ERRNO => self.errno,
            SYS_CLOCK => now / (TIMEBASE_HZ / 100),
            SYS_TIME => now / TIMEBASE_HZ,
            SYS_TICKFREQ => TIMEBASE_HZ,
            SYS_ELAPSED => write_words(memory, block, [now]).map(|()| 0)?,
            SYS_GET_CMDLINE => {
                let [buffer, size] = read_words(memory, block)?;
                let length = self.command_line.len() as u64;
                if length >= size {
                    return Err(Errno::TooLong);
                }
                memory.write(buffer, &[&self.command_line[..], b"\0"].concat())?;
                write_words(memory, block, [buffer, length]).map(|()| 0)?
            }
            SYS_HEAPINFO => {
                // The heap's base and limit, then the stack's, which grows down to meet it.
                let ([answer], Range { start, end }) = (read_words(memory, block)?, self.free_memory.clone());
                write_words(memory, answer, [start, end, end, start]).map(|()| 0)?
            }
            _ => return Err(Errno::Access),
        })
    }

    fn open(&mut self, block: u64, memory: &mut dyn GuestMemory) -> Result<u64, Errno> {
        let [address, mode, length] = read_words(memory, block)?;
        let mut buffer = [0; FEATURES_NAME.len()];
        let name = usize::try_from(length).ok().and_then(|length| buffer.get_mut(..length)).ok_or(Errno::Access)?;
        memory.read(address, name)?;
        // Modes 0 to 3 are fopen's "r" and its variants, 4 to 7 are "w", and 8 to 11 are "a".
        let file = match (&*name, mode) {
            (_, 12..) => return Err(Errno::Invalid),
            (b":tt", 0..4) => File::Input,
            (b":tt", _) => File::Output,
            (FEATURES_NAME, 0 | 1) => File::Features { position: 0 },
            _ => return Err(Errno::Access),
        };
        self.files.resize(MAX_OPEN_FILES, None);
        let index = self.files.iter().position(Option::is_none).ok_or(Errno::TooManyFiles)?;
        self.files[index] = Some(file);
        Ok(index as u64 + 1)
    }

    /// Returns how many bytes were not written.
    fn write(&mut self, block: u64, memory: &mut dyn GuestMemory, console: &mut Console) -> Result<u64, Errno> {
        let [handle, address, length] = read_words(memory, block)?;
        let result = match self.file(handle) {
            Ok(File::Output) => print(memory, console, address, length).map_err(Errno::from),
            _ => Err(Errno::BadFile),
        };
        Ok(result.map_or_else(|errno| self.fail(errno, length), |()| 0))
    }

    /// Returns how many bytes were not read, or `None` if the guest must wait. The console gives a line at a time.
    fn read(&mut self, block: u64, memory: &mut dyn GuestMemory, console: &mut Console) -> Result<Option<u64>, Errno> {
        let [handle, address, length] = read_words(memory, block)?;
        let mut store = |bytes: &[u8]| -> Result<usize, Errno> {
            let count = length.min(bytes.len() as u64) as usize;
            memory.write(address, &bytes[..count])?;
            Ok(count)
        };
        let result = match self.file(handle) {
            Ok(File::Features { position }) => store(&FEATURES[*position..]).inspect(|count| *position += count),
            Ok(File::Input) if length > 0 && must_wait(console) => return Ok(None),
            Ok(File::Input) => {
                let input = console.input();
                let line = input.make_contiguous().split_inclusive(|&byte| byte == b'\n').next();
                store(line.unwrap_or_default()).inspect(|&count| drop(input.drain(..count)))
            }
            _ => Err(Errno::BadFile),
        };
        Ok(Some(result.map_or_else(|errno| self.fail(errno, length), |count| length - count as u64)))
    }

    fn file(&mut self, handle: u64) -> Result<&mut File, Errno> {
        let index = usize::try_from(handle.wrapping_sub(1)).or(Err(Errno::BadFile))?;
        self.files.get_mut(index).and_then(Option::as_mut).ok_or(Errno::BadFile)
    }

    fn fail(&mut self, errno: Errno, result: u64) -> u64 {
        self.errno = errno as u64;
        result
    }
}

fn must_wait(console: &mut Console) -> bool {
    console.look_for_input();
    !console.has_input() && console.input_may_come()
}

fn print_string(address: u64, memory: &mut dyn GuestMemory, console: &mut Console) -> Result<(), BadAddress> {
    for at in address..=u64::MAX {
        let mut byte = [0];
        memory.read(at, &mut byte)?;
        if byte == [0] {
            return Ok(());
        }
        console.write(&byte);
    }
    Err(BadAddress)
}
