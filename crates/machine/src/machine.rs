//! Building a machine, and connecting it to the world.

use std::io::{Read, Write};
use std::ops::Range;
use std::time::Duration;

use core_isa::Ram;
use core_isa::riscv::{Blocks, Hart, MechanismKind, mechanisms};
use loader::{Image, Mode, Symbols};
use report::Exit;
use timing::Owners;

use crate::board::{Board, RAM_BASE};
use crate::clock::Clock;
use crate::configuration::{FREQUENCY, FUNCTIONAL, MAX_MEMORY, MEMORY_SIZE, MODE};
use crate::watchdog::Watchdog;
use crate::{Config, Error};

/// A simulated computer with a program in it.
///
/// By default the guest's output goes to a buffer and it has no input.
pub struct Machine {
    pub(crate) hart: Box<Hart>,
    pub(crate) blocks: Blocks,
    pub(crate) clock: Clock,
    pub(crate) board: Board,
    pub(crate) watchdog: Watchdog,
    pub(crate) config: Config,
    pub(crate) symbols: Symbols,
    pub(crate) owners: Owners,
    /// Those of the hart's mechanisms, in its order.
    pub(crate) kinds: Vec<&'static MechanismKind>,
    /// Cycles that the hart has slept, which `mcycle` does not count.
    pub(crate) slept: u64,
    /// How the last run ended.
    pub(crate) exit: Exit,
    pub(crate) retired: Option<Retired>,
    pub(crate) host_time: Duration,
}

/// An instruction that has retired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retired {
    /// The cycle in which it did.
    pub cycle: u64,
    /// Its virtual address.
    pub pc: u64,
    /// Its encoding.
    pub bits: u32,
}

impl Machine {
    /// Loads an ELF file. Nothing large is allocated until both it and the configuration have been checked.
    pub fn new(program: &[u8], config: &Config) -> Result<Machine, Error> {
        let settings = &config.settings;
        let parameters = config.timing()?;
        let mode = match settings.word(&MODE) {
            "system" => Some(Mode::System),
            "process" => Some(Mode::Process),
            _ => None,
        };
        let image = Image::parse(program, mode)?;
        image.check_supported()?;
        let size = settings.integer(&MEMORY_SIZE);
        image.check_fits(RAM_BASE..RAM_BASE + size, MAX_MEMORY)?;

        let mut owners = Owners::default();
        let (mut kinds, mut attached) = (Vec::new(), Vec::new());
        for kind in mechanisms::ALL {
            if let Some(mechanism) = (kind.build)(settings) {
                attached.push((mechanism, owners.register(kind.name).expect("there are few mechanisms")));
                kinds.push(kind);
            }
        }
        let ram = Ram::new(RAM_BASE, size).ok_or(Error::HostMemory(size))?;
        let mut hart = Hart::new(ram, image.entry(), config.hart(), attached).map_err(|[one, other]| {
            Error::Config(format!("the instructions {one} and {other} share an encoding; turn one's mechanism off"))
        })?;
        for segment in image.segments() {
            hart.write_physical(segment.address, segment.data).expect("the image was checked against RAM");
        }
        Ok(Machine {
            board: Board::new(&image, &mut hart, settings.integer(&FREQUENCY)),
            clock: Clock::new(parameters, settings.bool(&FUNCTIONAL), hart.pc),
            hart,
            blocks: Blocks::default(),
            watchdog: Watchdog::default(),
            config: config.clone(),
            symbols: image.into_symbols(),
            owners,
            kinds,
            slept: 0,
            exit: Exit::default(),
            retired: None,
            host_time: Duration::ZERO,
        })
    }

    /// Sends the guest's output to a writer, which is flushed whenever a run returns.
    pub fn set_output(&mut self, writer: impl Write + Send + 'static) {
        self.board.virt.console.set_output(Box::new(writer));
    }

    /// The output since the last call, if there is no writer. The buffer holds 64 MiB; later bytes are dropped.
    pub fn take_output(&mut self) -> Vec<u8> {
        self.board.virt.console.take_output()
    }

    /// Takes the guest's input from a reader. `WouldBlock` means that there is none yet.
    pub fn set_input(&mut self, reader: impl Read + Send + 'static) {
        self.board.virt.console.set_input(Box::new(reader));
        self.board.look_again();
    }

    /// Adds bytes to the guest's input.
    pub fn push_input(&mut self, bytes: &[u8]) {
        self.board.virt.console.push_input(bytes);
        self.board.look_again();
    }

    /// Charges the instructions at some virtual addresses, and the waits that they cause, to an owner.
    ///
    /// The name is a mechanism's (`guard`) or that of a part of one (`guard/entry`), and the report lists it beside the
    /// built-in ones. A range outranks an instruction's own mechanism, whose counters still count. Ranges must not
    /// overlap, there can be 255 names in all, and ranges are declared before the first run.
    pub fn own_range(&mut self, owner: &str, range: Range<u64>) -> Result<(), Error> {
        let refuse =
            |why: &str| Err(Error::Owner(format!("cannot give {range:#x?} to `{}`: {why}", owner.escape_debug())));
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !owner.splitn(2, '/').all(is_word) {
            return refuse("write NAME or NAME/PART, in letters, digits, `-` and `_`");
        }
        if self.cycles() > 0 {
            return refuse("declare ranges before the first run");
        }
        match self.owners.register(owner) {
            None => refuse("there can be only 255 owners"),
            Some(owner) if self.hart.declare_range(range.clone(), owner) => Ok(()),
            Some(_) => refuse("it overlaps an earlier range"),
        }
    }
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Machine");
        fields.field("pc", &self.hart.pc).field("instructions", &self.instructions()).field("cycles", &self.cycles());
        fields.finish_non_exhaustive()
    }
}
