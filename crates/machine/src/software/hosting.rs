//! What standing in for software needs of an instruction set and its board.

use config::Key;
use core_isa::{Cpu, Isa};
use devices::{Boot, Disk};
use process::{Event, Registers, Stale};

use crate::board::{HostView, Time};

/// What a stand-in has made of a trap.
pub(crate) struct Emulation<T> {
    /// The key with its price.
    pub cost: Option<&'static Key>,
    pub stale: Option<Stale>,
    /// What the kernel must still be given.
    pub rest: Option<T>,
    pub has_used_devices: bool,
}

impl<T> Emulation<T> {
    pub fn new(cost: Option<&'static Key>, rest: Option<T>) -> Self {
        Emulation { cost, stale: None, rest, has_used_devices: false }
    }
}

pub(crate) trait Hosting<I: Isa> {
    /// The names of the privilege levels, from the lowest up.
    const LEVELS: [&str; 3];
    /// The numbers of the registers with a function's first argument, its return address and the stack pointer.
    const ARGUMENT: u8;
    const LINK: u8;
    const STACK: u8;
    /// The simulator's own first process.
    const INIT: &[u8];

    fn level(cpu: &Cpu<I>) -> usize;

    fn integer(cpu: &Cpu<I>, number: u8) -> u64;

    fn set_integer(cpu: &mut Cpu<I>, number: u8, value: u64);

    fn attach_disk(&mut self, disk: Disk);

    fn disk(&mut self) -> Option<&mut Disk>;

    fn device_tree(&self, boot: &Boot) -> Vec<u8>;

    /// Sets the registers as a boot loader would. With `stands_in`, the simulator is the firmware.
    fn start_kernel(&mut self, cpu: &mut Cpu<I>, tree: u64, stands_in: bool);

    /// Goes to user mode, with these page tables.
    fn start_program(&mut self, cpu: &mut Cpu<I>, root: u64);

    fn thread(cpu: &Cpu<I>) -> Registers;

    fn set_thread(cpu: &mut Cpu<I>, registers: &Registers);

    fn invalidate(cpu: &mut Cpu<I>, stale: Stale);

    /// Whether a kernel's trap goes to the stand-in for firmware first.
    fn is_firmwares(&self, _: I::Trap) -> bool {
        false
    }

    /// Does what firmware would about a trap, or what a kernel does without telling its program.
    fn emulate(&mut self, view: &mut HostView<I>, trap: I::Trap, time: Time) -> Emulation<I::Trap>;

    /// What a program's trap is to its kernel. After a system call, the pc is behind it.
    fn event(cpu: &mut Cpu<I>, trap: I::Trap) -> Event;
}
