//! Starts a program as `execve` would: its segments, its dynamic linker and its first stack.

use std::ops::Range;
use std::path::{Path, PathBuf};

use loader::{Image, Isa};
use mmu::PAGE_SIZE;

use crate::abi::to_bytes;
use crate::errno::*;
use crate::files::{Files, Sandbox};
use crate::memory::{Area, EXECUTE, READ, STACK_SIZE, Space, Tables, WRITE, page_of};
use crate::system::UID;
use crate::threads::Thread;
use crate::{Guest, Kernel, Process, Random, Time, Work};

/// What a program is started with.
#[derive(Clone, Debug)]
pub struct Start {
    /// `argv`.
    pub arguments: Vec<Vec<u8>>,
    /// Each as `NAME=VALUE`.
    pub environment: Vec<Vec<u8>>,
    /// Its own file, if it has one.
    pub path: Option<PathBuf>,
    /// The files that it may use.
    pub sandbox: Sandbox,
    /// The source of its randomness.
    pub seed: u64,
}

/// Why a program cannot start. The text names the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartError(pub String);

const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_BASE: u64 = 7;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_PLATFORM: u64 = 15;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;
const AT_EXECFN: u64 = 31;

impl Process {
    /// One with nothing in it, to load a checkpoint into. Its root page table is at the start of `ram`.
    pub fn empty(isa: Isa, ram: Range<u64>, sandbox: Sandbox) -> Self {
        Process {
            isa,
            space: Space { tables: Tables::new(isa, ram), areas: Default::default(), heap: 0..0 },
            policy: Default::default(),
            files: Files::new(sandbox),
            signals: Default::default(),
            threads: vec![Thread::first()],
            current: 0,
            turn_began: Time::default(),
            last_thread: Thread::first().id,
            timers: Default::default(),
            random: Random::new(0),
            tickets: 0,
            awaits_input: false,
            work: Work::default(),
            warnings: Vec::new(),
        }
    }

    /// Loads a program into zeroed RAM and sets the registers. Also gives how far above its linked address it lies.
    pub fn start(
        image: &Image,
        start: Start,
        ram: Range<u64>,
        guest: &mut dyn Guest,
    ) -> std::result::Result<(Self, u64), StartError> {
        let mut process = Process::empty(image.isa(), ram, start.sandbox.clone());
        process.random = Random::new(start.seed);
        process.files.set_program(start.path.as_deref(), &start.arguments[0], image.linking().uses_origin());
        let linker = image
            .linking()
            .interpreter
            .as_ref()
            .map(|path| read_linker(path, image.isa(), &start.sandbox))
            .transpose()?;
        let linker = linker.as_ref().map(|(path, bytes)| match Image::parse_library(bytes) {
            Ok(linker) if linker.isa() == image.isa() => Ok(linker),
            Ok(_) => {
                Err(StartError(format!("its interpreter {path} is not for {}; choose another --sysroot", image.isa())))
            }
            Err(error) => Err(StartError(format!("its interpreter {path} cannot be loaded: {error}"))),
        });
        let loaded = process.enter(guest, Time::default()).load(image, linker.transpose()?.as_ref(), &start);
        let distance = loaded.map_err(|errno| {
            StartError(match errno {
                EINVAL => "a segment lies outside a Linux program's addresses; use the default linker script, or --mode system",
                ENAMETOOLONG => "its arguments and environment are too long; the limit is 2 MiB",
                _ => "the program does not fit in memory; raise --memory",
            }.into())
        })?;
        guest.set_registers(&process.threads[0].registers);
        process.work = Work::default();
        Ok((process, distance))
    }
}

fn read_linker(path: &str, isa: Isa, sandbox: &Sandbox) -> std::result::Result<(String, Vec<u8>), StartError> {
    let found = sandbox.find_readable(Path::new(path)).filter(|found| found.is_file());
    let bytes = found.and_then(|found| Some((found.display().to_string(), std::fs::read(found).ok()?)));
    bytes.ok_or_else(|| {
        let place = match &sandbox.sysroot {
            Some(sysroot) => format!("is not in the sysroot {}", sysroot.display()),
            None => format!("needs a sysroot, and no {} toolchain is installed", isa.triple()),
        };
        StartError(format!("this dynamic program's interpreter {path} {place}; name its libraries' root with --sysroot, or link with -static"))
    })
}

fn span(image: &Image) -> Range<u64> {
    page_of(image.segments()[0].address)..image.end().checked_next_multiple_of(PAGE_SIZE).unwrap_or(u64::MAX)
}

impl Kernel<'_> {
    fn load(&mut self, image: &Image, linker: Option<&Image>, start: &Start) -> Result {
        let (abi, linking) = (self.abi(), image.linking());
        let distance = if linking.is_movable { abi.program_base.wrapping_sub(span(image).start) } else { 0 };
        self.map_segments(image, distance)?;
        let heap = span(image).end.wrapping_add(distance);
        self.space.heap = heap..heap;
        let rights = READ | WRITE | if linking.has_executable_stack { EXECUTE } else { 0 };
        self.space.areas.insert(abi.top - STACK_SIZE, Area::anonymous(abi.top, rights));

        let entry = image.entry().wrapping_add(distance);
        let (mut base, mut pc) = (0, entry);
        if let Some(linker) = linker {
            base = self.find_room(span(linker).end - span(linker).start)?.wrapping_sub(span(linker).start);
            self.map_segments(linker, base)?;
            pc = linker.entry().wrapping_add(base);
        }
        let trampoline = self.find_room(PAGE_SIZE)?;
        self.space.areas.insert(trampoline, Area::anonymous(trampoline + PAGE_SIZE, WRITE));
        self.put(trampoline, abi.trampoline.map(u32::to_le_bytes).as_flattened())?;
        self.mprotect(trampoline, PAGE_SIZE, READ | EXECUTE, None)?;
        self.signals.trampoline = trampoline;

        let (headers, count) = linking.headers;
        let mut vector = vec![(AT_HWCAP, abi.hwcap), (AT_PAGESZ, PAGE_SIZE), (AT_CLKTCK, 100), (AT_SECURE, 0)];
        vector.extend([(AT_PHDR, headers.wrapping_add(distance)), (AT_PHENT, 56), (AT_PHNUM, count.into())]);
        vector.extend([(AT_BASE, base), (AT_ENTRY, entry)]);
        // The real and effective user and group.
        vector.extend((AT_UID..AT_UID + 4).map(|tag| (tag, UID.into())));
        self.me().registers.x[abi.stack] = self.build_stack(start, vector)?;
        self.me().registers.pc = pc;
        Ok(distance)
    }

    fn map_segments(&mut self, image: &Image, distance: u64) -> Result<()> {
        let limit = self.abi().top - STACK_SIZE;
        let mut placed = Vec::new();
        for segment in image.segments() {
            let address = segment.address.wrapping_add(distance);
            let end = address.checked_add(segment.size).filter(|&end| end <= limit).ok_or(EINVAL)?;
            let pages = page_of(address)..end.next_multiple_of(PAGE_SIZE);
            self.space.areas.insert(pages.start, Area::anonymous(pages.end, WRITE));
            self.put(address, segment.data)?;
            placed.push((
                pages,
                READ | (u32::from(segment.is_writable) * WRITE) | (u32::from(segment.is_executable) * EXECUTE),
            ));
        }
        placed
            .into_iter()
            .try_for_each(|(pages, rights)| self.mprotect(pages.start, pages.end - pages.start, rights, None).map(drop))
    }

    fn build_stack(&mut self, start: &Start, mut vector: Vec<(u64, u64)>) -> Result {
        let size: usize = start.arguments.iter().chain(&start.environment).map(|text| text.len() + 9).sum();
        ensure(size as u64 <= STACK_SIZE / 4, ENAMETOOLONG)?;
        let (random, abi) = (self.random.bytes(16), self.abi());
        let mut sp = abi.top - 8;
        let mut push = |text: &[u8]| {
            sp -= text.len() as u64 + 1;
            self.put(sp, text).and(Ok(sp))
        };
        vector.push((AT_EXECFN, push(&start.arguments[0])?));
        let mut pointers = Vec::new();
        for list in [&start.environment, &start.arguments] {
            pointers.push(0);
            for text in list.iter().rev() {
                pointers.push(push(text)?);
            }
        }
        pointers.push(start.arguments.len() as u64);
        pointers.reverse();
        vector.extend([(AT_PLATFORM, push(abi.machine.as_bytes())?), (AT_RANDOM, push(&random)?), (0, 0)]);
        pointers.extend(vector.into_iter().flat_map(<[u64; 2]>::from));
        let sp = (sp - 8 * pointers.len() as u64) & !15;
        self.put(sp, &to_bytes(&pointers)).and(Ok(sp))
    }
}
