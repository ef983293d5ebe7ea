//! `simulate compare`: runs each layout of two builds, and reports the difference.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use report::{Comparison, Layout};
use crate::{Config, Exit, Launch, Limits, Machine, Reason};

use crate::command::args::{CompareOptions, RunOptions};
use crate::command::output::Destination;
use crate::command::stdin::GuestInput;
use crate::command::{complain, input, interrupt, setup, tell};

/// The time between two looks at Ctrl-C.
const SLICE: Duration = Duration::from_millis(100);

pub fn compare(options: &CompareOptions) -> Result<i32> {
    let sides = [&options.baseline, &options.protected].map(|path| layouts(path));
    let inputs: Vec<&Path> =
        sides.iter().flatten().flatten().map(PathBuf::as_path).chain(options.run.inputs()).collect();
    let json = options.run.json.as_deref().map(|path| Destination::check(path, &inputs)).transpose()?;
    let [baseline, protected] = sides;
    let comparison = match baseline.and_then(|baseline| measure([&baseline, &protected?], options)) {
        Ok(comparison) => {
            tell(&comparison);
            comparison
        }
        Err(error) => {
            complain(format_args!("{error:#}"));
            Comparison::refused(Exit::new(Reason::Refused).with_message(format!("{error:#}")))
        }
    };
    if let Some(json) = json {
        let mut file = json.open()?;
        write!(file, "{}", comparison.to_json())?;
        file.finish()?;
    }
    Ok(comparison.exit.code)
}

/// A file, or those in a folder.
fn layouts(path: &Path) -> Result<Vec<PathBuf>> {
    let Ok(entries) = fs::read_dir(path) else { return Ok(vec![path.into()]) };
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        !file.is_dir() && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    ensure!(!files.is_empty(), "the folder {} has no programs; put one in it for each layout", path.display());
    Ok(files)
}

fn refuse_unsuitable(RunOptions { trace, what_if, kernel, measure, .. }: &RunOptions) -> Result<()> {
    let options = [
        ("--trace", trace.is_some(), "run each program by itself"),
        ("--what-if", what_if.is_some(), "leave it out"),
        ("--checkpoint", measure.checkpoint.is_some(), "save each by itself, and compare the two checkpoints"),
        ("--symbols", kernel.symbols.is_some(), "compare files that have their own, such as vmlinux"),
        ("--disk-write", kernel.disk_write, "leave it out, so that each run starts from the same disk"),
    ];
    options.into_iter().try_for_each(|(name, is_given, cure)| {
        ensure!(!is_given, "{name} is for a single run; {cure}");
        Ok(())
    })
}

fn measure(sides: [&[PathBuf]; 2], options: &CompareOptions) -> Result<Comparison> {
    refuse_unsuitable(&options.run)?;
    let mut runner = Runner {
        config: setup::config(&options.run.config)?,
        launch: setup::launch(None, &options.run)?,
        options: &options.run,
        input: Replay { source: Arc::new(Mutex::new((GuestInput::new()?, Vec::new()))), position: 0 },
    };
    runner.config.set("engine.profile", "true")?;
    // The length of `argv[0]` moves the stack.
    runner.launch.name = options.run.kernel.run.as_ref().unwrap_or(&sides[0][0]).file_name().map(Into::into);

    // Every file is checked before the first long run.
    let mut files: Vec<(&Path, Vec<u8>)> = Vec::new();
    for side in sides {
        let start = files.len();
        for path in side {
            let bytes = input::read(path, &input::PROGRAM)?;
            runner.machine(path, &bytes)?;
            if let Some((twin, _)) = files[start..].iter().find(|(_, other)| *other == bytes) {
                let (twin, path) = (twin.display(), path.display());
                anyhow::bail!("{twin} and {path} are the same; link each with another --layout");
            }
            files.push((path.as_path(), bytes));
        }
    }
    interrupt::watch().context("cannot watch for Ctrl-C")?;
    let progress =
        ProgressBar::new(files.len() as u64).with_style(ProgressStyle::with_template("{pos} of {len} runs {elapsed}")?);
    progress.enable_steady_tick(10 * SLICE);
    let run = |(path, bytes): &(&Path, Vec<u8>), shows| runner.run(path, bytes, shows).inspect(|_| progress.inc(1));

    // Runs that write files would disturb each other. Only a Linux program can, and its first run tells.
    let alone = usize::from(runner.machine(files[0].0, &files[0].1)?.is_program());
    let mut runs = files[..alone].iter().map(|file| run(file, true)).collect::<Result<Vec<_>>>()?;
    let writes = runs.iter().any(|(_, writes)| *writes);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(if writes { 1 } else { options.jobs.map_or(0, NonZero::get) });
    let rest = files.par_iter().enumerate().skip(alone).with_max_len(1).map(|(index, file)| run(file, index == 0));
    runs.extend(pool.build()?.install(|| rest.collect::<Result<Vec<_>>>())?);
    progress.finish_and_clear();

    let runs: Vec<_> = runs.into_iter().map(|(layout, _)| layout).collect();
    let mut comparison = Comparison::new(runs.split_at(sides[0].len()).into());
    if writes {
        comparison
            .warn("the program writes files, so its runs took turns, and each found what the last one left".into());
    }
    Ok(comparison)
}

/// What all runs share.
struct Runner<'a> {
    config: Config,
    launch: Launch,
    options: &'a RunOptions,
    input: Replay,
}

impl Runner<'_> {
    fn machine(&self, path: &Path, bytes: &[u8]) -> Result<Machine> {
        let mut launch = self.launch.clone();
        launch.path = Some(path.into());
        let mut machine = Machine::launch(bytes, &self.config, &launch).with_context(|| path.display().to_string())?;
        let regions = self.options.measure.roi.iter().try_for_each(|symbol| machine.add_region(symbol));
        regions.with_context(|| format!("{}: --roi", path.display())).and(Ok(machine))
    }

    /// Also gives whether it has changed a file.
    fn run(&self, path: &Path, bytes: &[u8], shows_output: bool) -> Result<(Layout, bool)> {
        let (mut machine, digest) = (self.machine(path, bytes)?, Digest { sum: Arc::default(), shows_output });
        machine.set_output(digest.clone());
        machine.set_error_output(io::sink());
        if !self.input.is_typed() {
            machine.set_input(self.input.clone());
        }
        let [instructions, cycles] =
            [self.options.max_instructions, self.options.max_cycles].map(|n| n.unwrap_or(u64::MAX));
        let limits = Limits::default().instructions(instructions).cycles(cycles).host_time(SLICE);
        while !interrupt::requested() && machine.run_until(&limits).reason == Reason::Running {}
        let mut report = machine.report();
        if report.exit.reason == Reason::Running {
            report.exit = Exit::new(Reason::Interrupted);
        }
        let output = lock(&digest.sum).finish();
        Ok((Layout { file: path.display().to_string(), report, output }, machine.has_changed_files()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
struct Digest {
    sum: Arc<Mutex<DefaultHasher>>,
    shows_output: bool,
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A byte at a time, since runs may cut the same output into other pieces.
        let mut sum = lock(&self.sum);
        bytes.iter().for_each(|&byte| sum.write_u8(byte));
        if self.shows_output {
            // The comparison goes on if nobody is reading.
            _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Standard input, from its start for each run.
#[derive(Clone)]
struct Replay {
    source: Arc<Mutex<(GuestInput, Vec<u8>)>>,
    position: usize,
}

impl Replay {
    fn is_typed(&self) -> bool {
        io::IsTerminal::is_terminal(&io::stdin())
    }
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stdin, seen) = &mut *lock(&self.source);
        if self.position == seen.len() {
            let length = stdin.read(buffer)?;
            seen.extend(&buffer[..length]);
        }
        let length = (&seen[self.position..]).read(buffer)?;
        self.position += length;
        Ok(length)
    }
}
