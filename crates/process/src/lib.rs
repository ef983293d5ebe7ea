//! Linux's system calls for a single program, on both instruction sets.
//!
//! A [`Process`] stands in for the kernel. It keeps real page tables in the guest's RAM, and is told of each trap as an
//! [`Event`]. It knows no timing rules: it counts its [`Work`], and the caller puts a price on that.
//!
//! Nothing here depends on the host but the files that the [`Sandbox`] lets through. Threads take turns on the one core,
//! and time and randomness come from the caller.

mod abi;
mod caller;
mod calls;
mod checkpoint;
mod errno;
mod exec;
mod files;
mod futex;
mod guest;
mod keys;
mod memory;
mod signals;
mod system;
mod threads;
mod time;

use std::collections::BTreeMap;

use loader::Isa;

pub use caller::{Caller, MoreCalls};
pub use exec::{Start, StartError};
pub use files::{Sandbox, find_in_sysroot};
pub use guest::{Guest, Input, Registers, Stale, Stream};
pub use signals::{Fault, signal_name};
pub use system::Random;
pub use time::Time;

use calls::Call;
use files::Files;
use memory::Space;
use signals::Signals;
use threads::Thread;
use time::Timer;

/// Later warnings are dropped, since a guest can cause any number.
const MOST_WARNINGS: usize = 32;

/// Why the kernel is entered.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A system call. The pc is behind it.
    Call,
    /// An access that the page tables did not allow.
    PageFault(u64, mmu::Access),
    /// A `WRPKR` needs the range of this key in the PK-CAM.
    CamMiss(pkeys::Pkey),
    /// Any other exception.
    Fault(Fault),
    /// The [deadline](Process::deadline) has come, or input may have.
    Tick,
}

/// What the core does next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It runs the thread whose registers it now has.
    Run,
    /// It idles until a tick.
    Wait,
    /// The program has exited with this code.
    Exited(u8),
    /// This signal has killed it; the text says why.
    Killed(u8, String),
}

/// How often the kernel has done each thing that has a price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// System calls of any kind.
    pub calls: u64,
    /// Those among them that read or write.
    pub transfers: u64,
    /// Those that change the memory map.
    pub mappings: u64,
    /// Pages that were first touched.
    pub faults: u64,
    /// Changes of thread.
    pub switches: u64,
    /// Signal handlers that were entered.
    pub signals: u64,
    /// Areas of the memory map that a change of rights has split off or joined.
    pub splits: u64,
    /// Misses in the PK-CAM.
    pub refills: u64,
}

/// A Linux program, and all that its kernel would keep for it. A clone shares its open host files.
#[derive(Clone)]
pub struct Process {
    isa: Isa,
    space: Space,
    policy: pkeys::Policy,
    files: Files,
    signals: Signals,
    /// In the order of their turns. There is at least one until the program ends.
    threads: Vec<Thread>,
    /// The one that has the core or had it last, and since when.
    current: usize,
    turn_began: Time,
    last_thread: u32,
    /// `setitimer`'s three, and from [`time::FIRST_POSIX_TIMER`] on those of `timer_create`.
    timers: BTreeMap<u32, Timer>,
    random: Random,
    /// Orders those who wait for a futex.
    tickets: u64,
    awaits_input: bool,
    work: Work,
    warnings: Vec<String>,
}

/// One entry to the kernel. The system calls are its methods.
struct Kernel<'a> {
    process: &'a mut Process,
    guest: &'a mut dyn Guest,
    time: Time,
    /// The thread that it acts for, and that thread's call.
    thread: usize,
    call: Call,
    /// Something has happened that a blocked call may be waiting for.
    stirred: bool,
    end: Option<Outcome>,
}

impl std::ops::Deref for Kernel<'_> {
    type Target = Process;

    fn deref(&self) -> &Process {
        self.process
    }
}

impl std::ops::DerefMut for Kernel<'_> {
    fn deref_mut(&mut self) -> &mut Process {
        self.process
    }
}

impl Process {
    fn enter<'a>(&'a mut self, guest: &'a mut dyn Guest, time: Time) -> Kernel<'a> {
        Kernel { thread: self.current, process: self, guest, time, call: Call::default(), stirred: false, end: None }
    }

    /// Does what the kernel would. Nothing may follow an outcome that ends the program.
    pub fn handle(&mut self, event: Event, time: Time, guest: &mut dyn Guest, more: &mut MoreCalls) -> Outcome {
        let mut kernel = self.enter(guest, time);
        kernel.me().registers = kernel.guest.registers();
        match event {
            Event::Call => kernel.make_call(more),
            Event::PageFault(address, access) => kernel.page_fault(address, access),
            Event::CamMiss(key) => kernel.cam_miss(key),
            Event::Fault(fault) => kernel.force(fault),
            Event::Tick => {}
        }
        let outcome = kernel.schedule();
        if matches!(outcome, Outcome::Run | Outcome::Wait) {
            kernel.guest.set_registers(&kernel.process.threads[kernel.process.current].registers);
        } else {
            kernel.write_back(0..u64::MAX);
        }
        outcome
    }

    /// Whether a thread is waiting for input that may still come.
    pub fn awaits_input(&self) -> bool {
        self.awaits_input
    }

    /// All that it has done so far.
    pub fn work(&self) -> Work {
        self.work
    }

    /// What the user should know, each said once: refusals, and calls that are not offered.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
