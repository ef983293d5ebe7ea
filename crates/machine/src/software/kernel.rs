//! Boots a kernel, lets its input in, and notices when it panics.

use core_isa::StandIn;
use devices::Boot;
use loader::{CodeRange, Image, Isa};
use process::Random;
use report::{Exit, Reason};
use saved::Exchange;

use super::init::Run;
use super::{Software, pack};
use crate::keys::{MAX_MEMORY, MIB, SEED};
use crate::platform::Platform;
use crate::system::System;
use crate::{Error, Launch};

/// Bytes of input in a millisecond: about 115,200 baud. A kernel's buffers would overflow at a pipe's speed.
const INPUT_RATE: usize = 12;
/// Linux's `COMMAND_LINE_SIZE`, on RV64.
const LONGEST_COMMAND_LINE: usize = 1023;
/// OpenSBI's `fw_jump` copies the device tree to here.
const FIRMWARES_TREE: u64 = 0x8220_0000;
/// A movable program and its dynamic linker lie beyond this, and our first process below it.
const ABOVE_INIT: u64 = 1 << 32;
const PANIC: &str = "Kernel panic - not syncing";
/// Cycles from the first line of a panic until the run ends, and from its last.
const PATIENCE: [u64; 2] = [200_000_000, 1_000_000];

#[derive(Clone, Default)]
pub(crate) struct Kernel {
    /// Input is lost while a driver starts, so none is let in before.
    has_reached_user: bool,
    /// What a panic has said, and when the run ends for it. A return to user mode shows that it was only text.
    panic: Option<(String, u64)>,
    /// How far the program of `--run` has got.
    pub run: Option<Run>,
    awaited: Awaited,
}

/// The code ranges of a movable program that has not started: each owner, distance from the entry point, and length.
pub(super) type Awaited = Vec<(String, u64, u64)>;

impl Kernel {
    pub fn is_booting_for_program(&self) -> bool {
        matches!(self.run, Some(Run::Booting | Run::Reading))
    }

    pub fn exchange(&mut self, x: &mut Exchange) {
        x.field("has_reached_user", &mut self.has_reached_user);
        x.field("panic", &mut self.panic);
        x.optional("awaited_ranges", &mut self.awaited);
        if let Some(stage) = x.swap("run", || self.run.map(|run| run as usize)) {
            self.run = stage.and_then(|stage| Run::ALL.get(stage).copied());
        }
    }
}

fn command_line(launch: &Launch, is_linux: bool) -> Result<String, Error> {
    let given = launch.append.as_deref().unwrap_or_default();
    let has = |name: &str| given.split_whitespace().any(|word| word.split('=').next() == Some(name));
    let additions = [
        // Without it, an early panic would be silent.
        (is_linux && !has("earlycon"), "earlycon"),
        (
            is_linux && !has("root") && launch.disk.is_some() && launch.initrd.is_none() && launch.run.is_none(),
            "root=/dev/vda rw",
        ),
        (launch.run.is_some(), pack::COMMAND_LINE),
        (!given.is_empty(), given),
    ];
    let line =
        additions.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, words)| words).collect::<Vec<_>>().join(" ");
    if line.len() > LONGEST_COMMAND_LINE || line.contains('\0') {
        return Err(Error::Launch(format!(
            "--append is too long or has a NUL; a kernel reads {LONGEST_COMMAND_LINE} bytes"
        )));
    }
    Ok(line)
}

impl<P: Platform> System<P> {
    /// Does a boot loader's work for a kernel that is in place.
    pub(crate) fn start_kernel(&mut self, image: &Image, launch: &Launch) -> Result<(), Error> {
        let ram = self.cpu.ram.range();
        let (mut initrd, mut awaited) = (launch.initrd.clone().unwrap_or_default(), Awaited::new());
        if let Some(path) = &launch.run {
            initrd.resize(initrd.len().next_multiple_of(4), 0);
            initrd.extend(self.pack(path, image.isa(), launch, &mut awaited)?);
        }
        // The tree has the last 2 MiB, and the initramfs lies below it. The kernel needs room of its own to unpack that.
        let (tree, size) = ((ram.end & !(2 * MIB - 1)) - 2 * MIB, initrd.len() as u64);
        let floor = image.end().max(if launch.bios.is_some() { FIRMWARES_TREE + 2 * MIB } else { 0 });
        let start = tree.saturating_sub(size) & !0xffff;
        if start < floor + size {
            let needed = (floor - ram.start + 3 * size + 16 * MIB).next_power_of_two() / MIB;
            return Err(Error::Launch(format!(
                "the kernel and what it is given do not fit in RAM; pass --memory {needed}MiB or more"
            )));
        }
        let boot = Boot {
            ram,
            command_line: command_line(launch, image.is_linux())?,
            initrd: (size > 0).then_some(start..start + size),
            seed: Random::new(self.settings.integer(&SEED)).bytes(32),
            has_disk: launch.disk.is_some(),
        };
        self.cpu.write_physical(start, &initrd);
        self.cpu.write_physical(tree, &self.board.platform.device_tree(&boot));
        // A kernel at the very start of RAM is its own firmware.
        let stands_in = launch.bios.is_none() && image.segments()[0].address > P::RAM_BASE;
        self.board.platform.start_kernel(&mut self.cpu, tree, stands_in);
        if stands_in {
            self.stand_in(StandIn::Firmware);
        }
        if let Some(bytes) = &launch.bios {
            self.load_firmware(bytes, image, tree + MIB)?;
        }
        if image.is_linux() {
            self.board.console().attach_kernel(launch.run.is_some());
            self.software = Software::Kernel(Kernel {
                run: launch.run.as_ref().and(Some(Run::Booting)),
                awaited,
                ..Kernel::default()
            });
        }
        Ok(())
    }

    /// OpenSBI's `fw_dynamic` is told of the kernel in a block at `spare`.
    fn load_firmware(&mut self, bytes: &[u8], kernel: &Image, spare: u64) -> Result<(), Error> {
        let refuse = |why: &dyn std::fmt::Display| Error::Launch(format!("--bios cannot be used: {why}"));
        let firmware = Image::parse_firmware(bytes).map_err(|error| refuse(&error))?;
        if (kernel.isa(), firmware.isa()) != (Isa::Rv64, Isa::Rv64) {
            return Err(refuse(&"only RV64 runs firmware, and AArch64 has PSCI built in; leave it out"));
        }
        firmware.check_fits(self.cpu.ram.range(), MAX_MEMORY).map_err(|error| refuse(&error))?;
        if firmware.end() > kernel.segments()[0].address && kernel.end() > firmware.segments()[0].address {
            return Err(refuse(&"it overlaps the kernel; link the kernel at 0x80200000"));
        }
        self.load(&firmware);
        let (magic, version, supervisor) = (0x4942_534f, 2, 1);
        self.cpu.write_physical(
            spare,
            [magic, version, kernel.entry(), supervisor, 0, 0].map(u64::to_le_bytes).as_flattened(),
        );
        P::set_integer(&mut self.cpu, P::ARGUMENT + 2, spare);
        Ok(())
    }

    pub(crate) fn notice_user_level(&mut self) {
        if let Software::Kernel(kernel) = &mut self.software {
            kernel.panic = None;
            if !std::mem::replace(&mut kernel.has_reached_user, true) {
                self.alarm = self.kernels_alarm();
            } else if !kernel.awaited.is_empty() && kernel.run == Some(Run::Running) && self.cpu.pc > ABOVE_INIT {
                let (awaited, entry) = (std::mem::take(&mut kernel.awaited), self.entry_on_the_stack());
                let range = |(owner, from_entry, length): (String, u64, u64)| {
                    let start = entry?.wrapping_add(from_entry);
                    Some(CodeRange { owner, addresses: start..start.checked_add(length)? })
                };
                self.own_loaded(&awaited.into_iter().filter_map(range).collect::<Vec<_>>(), 0);
            }
        }
    }

    /// Looks at the line that the console may have finished.
    pub(crate) fn watch_console(&mut self) {
        let (now, Some(line), Software::Kernel(kernel)) =
            (self.cycles(), self.board.console().take_line(), &mut self.software)
        else {
            return;
        };
        let line = loader::harmless(line.trim_ascii_end());
        if let Some((before, why)) = line.split_once(PANIC) {
            let said = kernel.panic.take().map_or(why.trim_start_matches([':', ' ']).into(), |(said, _)| said);
            kernel.panic = Some((said, now + PATIENCE[usize::from(before.contains("---[ end"))]));
            self.alarm = self.alarm.min(self.kernels_alarm());
        }
    }

    pub(super) fn kernels_alarm(&mut self) -> u64 {
        let Software::Kernel(kernel) = &self.software else { return u64::MAX };
        let takes_input = kernel.has_reached_user && kernel.run.is_none() && self.board.console().input_may_come();
        let poll = takes_input.then(|| self.board.next_poll(self.cycles()));
        poll.into_iter().chain(kernel.panic.as_ref().map(|(_, end)| *end)).min().unwrap_or(u64::MAX)
    }

    pub(super) fn attend_kernel(&mut self) -> Result<(), Exit> {
        let Software::Kernel(kernel) = &self.software else { return Ok(()) };
        if kernel.panic.as_ref().is_some_and(|(_, end)| *end <= self.cycles()) {
            return Err(Exit::new(Reason::Panic));
        } else if kernel.has_reached_user && kernel.run.is_none() {
            self.board.console().let_in(INPUT_RATE);
            self.board.look_again();
        }
        self.alarm = self.kernels_alarm();
        Ok(())
    }

    /// A kernel that has panicked may go on to reset the board, or to hang.
    pub(crate) fn blame_panic(&self, exit: Exit) -> Exit {
        match (&self.software, exit.reason) {
            (
                Software::Kernel(Kernel { panic: Some((said, _)), .. }),
                Reason::Exited | Reason::Stuck | Reason::Panic,
            ) => {
                let cure = if said.contains("root fs") || said.contains("init found") {
                    "; give it --initrd, --disk or --run"
                } else {
                    ""
                };
                Exit::new(Reason::Panic).with_message(format!("{said}{cure}"))
            }
            _ => exit,
        }
    }
}
