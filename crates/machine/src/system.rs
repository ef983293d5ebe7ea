//! A machine of one platform: building it, and reaching into it.

use std::ops::Range;
use std::time::Duration;

use config::Settings;
use core_isa::{Blocks, Isa, MechanismKind, Ram};
use devices::GuestMemory;
use loader::{Image, Symbols};
use mmu::PAGE_SIZE;
use report::Exit;
use timing::Owners;

use crate::board::{Board, HostView};
use crate::clock::Clock;
use crate::keys::{FREQUENCY, FUNCTIONAL, MAX_MEMORY, MEMORY_SIZE};
use crate::platform::{Core, CpuOf, Platform};
use crate::watchdog::Watchdog;
use crate::{Config, Error, Retired};

pub(crate) struct System<P: Platform> {
    pub cpu: Box<CpuOf<P>>,
    pub blocks: Blocks<P::Isa>,
    pub clock: Clock<P>,
    pub board: Board<P>,
    pub watchdog: Watchdog<P>,
    pub settings: Settings,
    pub symbols: Symbols,
    pub owners: Owners,
    /// Those of the processor's mechanisms, in its order.
    pub kinds: Vec<&'static MechanismKind<P::Isa>>,
    /// How the last run ended.
    pub exit: Exit,
    pub retired: Option<Retired>,
    pub host_time: Duration,
}

impl<P: Platform> System<P> {
    pub fn new(image: Image, config: &Config) -> Result<Box<Self>, Error> {
        let settings = config.settings::<P>(image.isa())?;
        let parameters = P::Core::parameters(settings)?;
        let size = settings.integer(&MEMORY_SIZE);
        image.check_fits(P::RAM_BASE..P::RAM_BASE + size, MAX_MEMORY)?;

        let mut owners = Owners::default();
        let (mut kinds, mut attached) = (Vec::new(), Vec::new());
        for kind in P::Isa::MECHANISMS {
            if let Some(mechanism) = (kind.build)(settings) {
                attached.push((mechanism, owners.register(kind.name).expect("there are few mechanisms")));
                kinds.push(kind);
            }
        }
        let ram = Ram::new(P::RAM_BASE, size).ok_or(Error::HostMemory(size))?;
        let (mut platform, mut cpu) = P::build(&image, settings, ram, attached)?;
        for segment in image.segments() {
            cpu.write_physical(segment.address, segment.data).expect("the image was checked against RAM");
        }
        let used = image.segments().iter().map(|segment| segment.address + segment.size).max().unwrap_or(P::RAM_BASE);
        platform.host().1.set_free_memory(used.next_multiple_of(PAGE_SIZE)..cpu.ram.range().end);
        let clock = match settings.bool(&FUNCTIONAL) {
            true => Clock::Functional(Default::default()),
            false => Clock::Timed(Box::new(P::Core::new(parameters, cpu.pc))),
        };
        Ok(Box::new(System {
            board: Board::new(platform, settings.integer(&FREQUENCY)),
            clock,
            cpu,
            blocks: Blocks::default(),
            watchdog: Watchdog::default(),
            settings: settings.clone(),
            symbols: image.into_symbols(),
            owners,
            kinds,
            exit: Exit::default(),
            retired: None,
            host_time: Duration::ZERO,
        }))
    }

    #[inline]
    pub fn cycles(&self) -> u64 {
        self.clock.now(&self.cpu)
    }

    pub fn register(&self, name: &str) -> Result<u64, Error> {
        P::register(&self.cpu, name).ok_or_else(|| Error::Register(name.into()))
    }

    pub fn set_register(&mut self, name: &str, value: u64) -> Result<(), Error> {
        if P::set_register(&mut self.cpu, name, value).ok_or_else(|| Error::Register(name.into()))? {
            self.clock.tell(|core| core.divert(&self.cpu));
        }
        self.watchdog.reset(&mut self.cpu);
        Ok(())
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.watchdog.reset(&mut self.cpu);
        let mut memory = HostView { cpu: &mut self.cpu, blocks: &mut self.blocks, translated: true };
        memory.write(address, bytes).or(Err(Error::Address(address)))
    }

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
            Some(owner) if self.cpu.declare_range(range.clone(), owner) => Ok(()),
            Some(_) => refuse("it overlaps an earlier range"),
        }
    }
}
