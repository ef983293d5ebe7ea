//! `simulate PROGRAM` and `simulate demo`: one run, from the options to the report.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tollgate::{Exit, Limits, Machine, Reason, Report};

use crate::args::RunOptions;
use crate::console::Console;
use crate::output::{Destination, Writer};
use crate::stdin::GuestInput;
use crate::{complain, input, interrupt, setup, tell};

const DEMO: &[u8] = include_bytes!("../../../examples/kernel.elf");

/// The time between two looks at the progress and at Ctrl-C. Splitting a run moves no count.
const SLICE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Program<'a> {
    File(&'a Path),
    Demo,
}

/// Runs the program, prints the report, writes the JSON, and returns the exit code.
pub fn run(program: Program<'_>, options: &RunOptions) -> Result<i32> {
    let mut inputs: Vec<&Path> = options.config.files.iter().map(PathBuf::as_path).collect();
    if let Program::File(path) = program {
        inputs.push(path);
    }
    let json = options.json.as_deref().map(|path| Destination::check(path, &inputs)).transpose()?;

    let report = match Run::prepare(program, options, &inputs, json.as_ref()) {
        Ok(run) => run.finish(),
        Err(error) => {
            let message = format!("{error:#}");
            complain(&message);
            let mut report = Report::default();
            report.exit = Exit::new(Reason::Refused).with_message(message);
            report
        }
    };
    if let Some(json) = json {
        let mut file = json.open()?;
        write!(file, "{}", report.to_json())?;
        file.finish()?;
    }
    Ok(report.exit.code)
}

struct Run {
    machine: Machine,
    console: Console,
    trace: Option<Writer>,
    max_instructions: u64,
    max_cycles: u64,
}

impl Run {
    /// Everything that can refuse the input.
    fn prepare(
        program: Program<'_>,
        options: &RunOptions,
        inputs: &[&Path],
        json: Option<&Destination>,
    ) -> Result<Run> {
        if let Some(feature) = options.reserved.given() {
            return Err(setup::not_yet(feature, "leave it out"));
        }
        let config = setup::config(&options.config)?;
        let mut machine = match program {
            Program::Demo => Machine::new(DEMO, &config)?,
            Program::File(path) => Machine::new(&input::read(path, &input::PROGRAM)?, &config)
                .with_context(|| path.display().to_string())?,
        };
        let console = Console::new()?;
        machine.set_output(console.clone());
        machine.set_input(GuestInput::new()?);

        let trace = options.trace.as_deref().map(|path| Destination::check(path, inputs)).transpose()?;
        if trace.as_ref().zip(json).is_some_and(|(trace, json)| trace.clashes_with(json)) {
            bail!("--json and --trace name the same file; give each its own");
        }
        // Until here, a pipe may block, and Ctrl-C simply ends the process.
        interrupt::watch().context("cannot watch for Ctrl-C")?;
        Ok(Run {
            machine,
            console,
            trace: trace.map(Destination::open).transpose()?,
            max_instructions: options.max_instructions.unwrap_or(u64::MAX),
            max_cycles: options.max_cycles.unwrap_or(u64::MAX),
        })
    }

    /// Runs to the end and prints the report.
    fn finish(mut self) -> Report {
        let exit =
            self.run_in_slices().and_then(|exit| self.trace.take().map_or(Ok(()), Writer::finish).map(|()| exit));
        let mut report = self.machine.report();

        report.exit = exit.unwrap_or_else(|error| Exit::new(Reason::Failed).with_message(format!("{error:#}")));
        let line_end = if self.console.finish() { "\n" } else { "" };
        tell(format_args!("{line_end}\n{report}"));
        report
    }

    fn run_in_slices(&mut self) -> Result<Exit> {
        loop {
            let exit = self.run_slice()?;
            self.console.check()?;
            if exit.reason != Reason::Running {
                return Ok(exit);
            }
            if interrupt::requested() {
                return Ok(Exit::new(Reason::Interrupted));
            }
            self.console.show_progress(self.machine.instructions(), self.machine.cycles());
        }
    }

    fn run_slice(&mut self) -> Result<Exit> {
        let limits = Limits::default().instructions(self.max_instructions).cycles(self.max_cycles).host_time(SLICE);
        let Some(trace) = &mut self.trace else { return Ok(self.machine.run_until(&limits)) };
        let began = Instant::now();
        while began.elapsed() < SLICE {
            let next = self.max_instructions.min(self.machine.instructions() + 1);
            let exit = self.machine.run_until(&limits.instructions(next));
            if let Some(retired) = self.machine.retired() {
                writeln!(trace, "{} {:016x} {:08x}", retired.cycle, retired.pc, retired.bits)?;
            }
            if exit.reason != Reason::InstructionLimit || next == self.max_instructions {
                return Ok(exit);
            }
        }
        Ok(Exit::new(Reason::Running))
    }
}
