//! What one run costs the host.

use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::files;
use crate::runner::Counts;
use crate::tools::{self, TIME, Tool, VALGRIND};

pub struct Timed {
    /// User and system time.
    pub seconds: f64,
    pub checksum: u64,
}

/// Runs a guest `runs` times and keeps the fastest, since other load only ever adds time.
pub fn cpu_time(command: &mut Command, runs: u32) -> Result<Timed> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut best = Timed { seconds: f64::INFINITY, checksum: 0 };
    for _ in 0..runs {
        let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let mut output = String::new();
        child.stdout.take().context("the output is not piped")?.read_to_string(&mut output)?;
        let used = child.wait4()?;
        ensure!(used.status.success(), "{command:?} failed ({}): run it to see why", used.status);
        let seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
        best = Timed { seconds: seconds.min(best.seconds), checksum: Counts::parse(&output)?.checksum };
    }
    Ok(best)
}

/// Runs `command` under a tool, and returns what the tool wrote to the file that `file_option` names.
fn observe(tool: Tool, options: &[&str], file_option: &str, command: &Command) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    let mut outer = tool.command()?;
    outer.args(options).arg(format!("{file_option}={}", file.path().display()));
    tools::output(outer.arg(command.get_program()).args(command.get_args()))?;
    files::read_text(file.path())
}

/// CPU seconds, and peak resident memory in MiB. `wait4` would count this process's memory as the child's.
pub fn time_and_memory(command: &Command) -> Result<(f64, f64)> {
    let text = observe(TIME, &["--format=%U %S %M"], "--output", command)?;
    let numbers: Vec<f64> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [user, system, kibibytes] = numbers.try_into().ok().with_context(|| format!("time wrote {text:?}"))?;
    Ok((user + system, kibibytes / 1024.0))
}

/// The instructions that the host executes.
pub fn host_instructions(command: &Command) -> Result<u64> {
    let text = observe(VALGRIND, &["--tool=cachegrind", "--cache-sim=no"], "--cachegrind-out-file", command)?;
    let summary = text.lines().find_map(|line| line.strip_prefix("summary:")?.trim().parse().ok());
    summary.context("Valgrind wrote no summary")
}
