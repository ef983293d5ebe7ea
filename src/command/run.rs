//! `simulate PROGRAM` and `simulate demo`: one run, from the options to the report.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crate::{Exit, Limits, Machine, Reason, Report};

use crate::command::args::RunOptions;
use crate::command::checkpoint::Saver;
use crate::command::console::Console;
use crate::command::output::{Destination, Writer};
use crate::command::stdin::GuestInput;
use crate::command::terminal::{self, Terminal};
use crate::command::{complain, input, interrupt, setup, tell};

const DEMO: &[u8] = include_bytes!("../../examples/kernel.elf");

/// The time between two looks at the progress and at Ctrl-C. Splitting a run moves no count.
const SLICE: Duration = Duration::from_millis(100);
/// The same while somebody may be typing.
const KEY_SLICE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub enum Program<'a> {
    File(&'a Path),
    Demo,
}

/// Runs the program, prints the report, writes the JSON, and returns the exit code.
pub fn run(program: Program<'_>, options: &RunOptions) -> Result<i32> {
    let path = if let Program::File(path) = program { Some(path) } else { None };
    let inputs: Vec<&Path> = options.inputs().chain(path).collect();
    let json = options.json.as_deref().map(|path| Destination::check(path, &inputs)).transpose()?;

    let report = match Run::prepare(path, options, &inputs, json.as_ref()) {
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
    terminal: Option<Terminal>,
    trace: Option<Writer>,
    saver: Saver,
    max_instructions: u64,
    max_cycles: u64,
}

impl Run {
    /// Everything that can refuse the input.
    fn prepare(path: Option<&Path>, options: &RunOptions, inputs: &[&Path], json: Option<&Destination>) -> Result<Run> {
        if options.what_if.is_some() {
            return Err(setup::not_yet("--what-if", "leave it out"));
        }
        let config = setup::config(&options.config)?;
        let goes_back = config.keys().any(|(key, value, _)| key == "engine.fast_forward" && value == "true");
        ensure!(
            !goes_back || options.trace.is_none(),
            "--fast-forward runs its warm-up twice, so it has no trace; leave one out"
        );
        let program = path.map(|path| input::read(path, &input::PROGRAM)).transpose()?;
        let mut machine = Machine::launch(program.as_deref().unwrap_or(DEMO), &config, &setup::launch(path, options)?)
            .with_context(|| path.map_or("demo".into(), |path| path.display().to_string()))?;
        options.measure.roi.iter().try_for_each(|symbol| machine.add_region(symbol)).context("--roi")?;
        let at = options.measure.checkpoint_at;
        ensure!(
            at.is_none_or(|at| at >= machine.instructions()),
            "the guest is past --checkpoint-at; it counts from the guest's start"
        );

        let check = |path: &Option<_>| {
            path.as_ref().map(|path: &std::path::PathBuf| Destination::check(path, inputs)).transpose()
        };
        let (trace, checkpoint) = (check(&options.trace)?, check(&options.measure.checkpoint)?);
        let outputs: Vec<_> = [json, trace.as_ref(), checkpoint.as_ref()].into_iter().flatten().collect();
        let clashes = (1..outputs.len()).any(|at| outputs[..at].iter().any(|other| other.clashes_with(outputs[at])));
        ensure!(!clashes, "two of --json, --trace and --checkpoint name the same file; give each its own");
        // Until here, a pipe may block, and Ctrl-C simply ends the process.
        interrupt::watch().context("cannot watch for Ctrl-C")?;

        let console = Console::new()?;
        machine.set_output(console.clone());
        machine.set_error_output(console.errors());
        let terminal = if machine.has_terminal() { Terminal::take()? } else { None };
        match &terminal {
            Some(terminal) => {
                tell(terminal::HOW_TO_LEAVE);
                machine.set_input(terminal.keys());
            }
            // Its input must all be there when it starts.
            None if options.kernel.run.is_some() && io::stdin().is_terminal() => {}
            None => machine.set_input(GuestInput::new()?),
        }
        Ok(Run {
            machine,
            console,
            terminal,
            trace: trace.map(Destination::open).transpose()?,
            saver: Saver::new(checkpoint, at),
            max_instructions: options.max_instructions.unwrap_or(u64::MAX),
            max_cycles: options.max_cycles.unwrap_or(u64::MAX),
        })
    }

    /// Runs to the end and prints the report.
    fn finish(mut self) -> Report {
        let exit =
            self.run_in_slices().and_then(|exit| self.trace.take().map_or(Ok(()), Writer::finish).map(|()| exit));
        let mut report = self.machine.report();
        // It may still hold output back.
        drop((self.machine, self.terminal));

        report.exit = exit.unwrap_or_else(|error| Exit::new(Reason::Failed).with_message(format!("{error:#}")));
        let line_end = if self.console.finish() { "\n" } else { "" };
        tell(format_args!("{line_end}\n{report}"));
        self.saver.finish().into_iter().for_each(|note| tell(format_args!("{note}\n")));
        report
    }

    fn run_in_slices(&mut self) -> Result<Exit> {
        loop {
            let mut exit = self.run_slice()?;
            self.console.check()?;
            let (instructions, cycles) = (self.machine.instructions(), self.machine.cycles());
            let stays = self.terminal.as_mut().is_none_or(|terminal| terminal.look((instructions, cycles)));
            if exit.reason == Reason::Running && (interrupt::requested() || !stays) {
                exit = Exit::new(Reason::Interrupted);
            }
            self.saver.consider(&mut self.machine, exit.reason)?;
            match exit.reason {
                Reason::Running if self.terminal.is_none() => self.console.show_progress(instructions, cycles),
                Reason::Running | Reason::Checkpoint => {}
                Reason::InstructionLimit if instructions < self.max_instructions => {}
                _ => return Ok(exit),
            }
        }
    }

    fn run_slice(&mut self) -> Result<Exit> {
        let (last, slice) =
            (self.saver.limit(self.max_instructions), if self.terminal.is_some() { KEY_SLICE } else { SLICE });
        let limits = self.saver.ask(Limits::default().instructions(last).cycles(self.max_cycles).host_time(slice));
        let Some(trace) = &mut self.trace else { return Ok(self.machine.run_until(&limits)) };
        let began = Instant::now();
        while began.elapsed() < slice {
            let next = last.min(self.machine.instructions() + 1);
            let exit = self.machine.run_until(&limits.instructions(next));
            if let Some(retired) = self.machine.retired() {
                writeln!(trace, "{} {:016x} {:08x}", retired.cycle, retired.pc, retired.bits)?;
            }
            if exit.reason != Reason::InstructionLimit || next == last {
                return Ok(exit);
            }
        }
        Ok(Exit::new(Reason::Running))
    }
}
