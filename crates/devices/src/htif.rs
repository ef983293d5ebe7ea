//! Berkeley's host-target interface: the guest stores a request in `tohost`, a word of ordinary RAM.
//!
//! A request is a device (8 bits), a command (8 bits) and a payload (48 bits). Any store that leaves `tohost` other
//! than zero is a whole request, so a 32-bit store can exit or make a system call, but printing takes a 64-bit one.

use saved::Exchange;

use crate::host::{print, read_words, write_words};
use crate::{BadAddress, Console, Exit, GuestMemory, HostCallError};

const SYSTEM: u64 = 0x0000;
const GETCHAR: u64 = 0x0100;
const PUTCHAR: u64 = 0x0101;

const SYS_WRITE: u64 = 64;
const SYS_EXIT: u64 = 93;

const EBADF: u64 = 9;
const EFAULT: u64 = 14;
const ENOSYS: u64 = 38;

#[derive(Clone, Debug)]
pub(crate) struct Htif {
    pub tohost: u64,
    fromhost: Option<u64>,
    /// A `GETCHAR` is waiting for its answer.
    pub wants_input: bool,
}

impl Htif {
    pub fn new(tohost: u64, fromhost: Option<u64>) -> Self {
        Self { tohost, fromhost, wants_input: false }
    }

    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("htif.tohost", &mut self.tohost);
        x.field("htif.fromhost", &mut self.fromhost);
        x.field("htif.wants_input", &mut self.wants_input);
    }

    /// Carries out the request in `tohost`, if there is one, and clears it.
    pub fn serve(
        &mut self,
        memory: &mut dyn GuestMemory,
        console: &mut Console,
    ) -> Result<Option<Exit>, HostCallError> {
        let bad_tohost = bad_symbol("HTIF's tohost", self.tohost);
        let [request] = read_words(memory, self.tohost).or(Err(bad_tohost))?;
        let payload = request << 16 >> 16;
        match request >> 48 {
            SYSTEM if payload == 0 => return Ok(None),
            SYSTEM if payload & 1 == 1 => return Ok(Some(Exit::with_code(payload >> 1))),
            SYSTEM => {
                let exit = system_call(payload, memory, console).or(Err(HostCallError {
                    what: "the block of an HTIF system call",
                    address: payload,
                    cure: "write its physical address to tohost, or (code << 1) | 1 to exit",
                }))?;
                if exit.is_some() {
                    return Ok(exit);
                }
                self.answer(1, memory)?;
            }
            PUTCHAR => console.write(&[payload as u8]),
            GETCHAR => self.wants_input = self.fromhost.is_some(),
            _ => {}
        }
        write_words(memory, self.tohost, [0]).or(Err(bad_tohost))?;
        self.deliver_input(memory, console)?;
        Ok(None)
    }

    /// Answers a waiting `GETCHAR`, once there is a byte and the guest has cleared the previous answer.
    pub fn deliver_input(&mut self, memory: &mut dyn GuestMemory, console: &mut Console) -> Result<(), HostCallError> {
        let Some(fromhost) = self.fromhost.filter(|_| self.wants_input) else { return Ok(()) };
        if read_words(memory, fromhost).or(Err(bad_symbol("HTIF's fromhost", fromhost)))? == [0] {
            console.look_for_input();
            if let Some(byte) = console.input().pop_front() {
                self.wants_input = false;
                // Spike sets bit 8, so that a NUL differs from no answer.
                self.answer(GETCHAR << 48 | 0x100 | u64::from(byte), memory)?;
            }
        }
        Ok(())
    }

    fn answer(&self, value: u64, memory: &mut dyn GuestMemory) -> Result<(), HostCallError> {
        let Some(fromhost) = self.fromhost else { return Ok(()) };
        write_words(memory, fromhost, [value]).or(Err(bad_symbol("HTIF's fromhost", fromhost)))
    }
}

fn bad_symbol(what: &'static str, address: u64) -> HostCallError {
    HostCallError { what, address, cure: "define it as a 64-bit variable in RAM" }
}

/// `block` points at the call's number and arguments. The result replaces the number.
fn system_call(block: u64, memory: &mut dyn GuestMemory, console: &mut Console) -> Result<Option<Exit>, BadAddress> {
    let result = match read_words(memory, block)? {
        [SYS_EXIT, code] => return Ok(Some(Exit::with_code(code))),
        [SYS_WRITE, 1 | 2] => {
            let [address, length] = read_words(memory, block + 16)?;
            print(memory, console, address, length).map_or(EFAULT.wrapping_neg(), |()| length)
        }
        [SYS_WRITE, _] => EBADF.wrapping_neg(),
        _ => ENOSYS.wrapping_neg(),
    };
    write_words(memory, block, [result])?;
    Ok(None)
}
