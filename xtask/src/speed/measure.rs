//! What one run costs the host.

use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::files;
use crate::runner::Counts;
use crate::tools::{self, TASKSET, TIME, Tool, VALGRIND};

pub struct Timed {
    /// User and system time.
    pub seconds: f64,
    pub checksum: u64,
}

fn start(command: &mut Command) -> Result<Child> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    child.with_context(|| format!("cannot start {command:?}"))
}

/// A guest's CPU seconds, and its output.
fn finish(command: &Command, mut child: Child) -> Result<(f64, String)> {
    let mut output = String::new();
    child.stdout.take().context("the output is not piped")?.read_to_string(&mut output)?;
    let used = child.wait4()?;
    ensure!(used.status.success(), "{command:?} failed ({}): run it to see why", used.status);
    Ok(((used.rusage.utime + used.rusage.stime).as_secs_f64(), output))
}

pub fn once(command: &mut Command) -> Result<(f64, String)> {
    let child = start(command)?;
    finish(command, child)
}

/// Runs a guest `runs` times and keeps the fastest, since other load only ever adds time.
pub fn cpu_time(command: &mut Command, runs: u32) -> Result<Timed> {
    let mut best = Timed { seconds: f64::INFINITY, checksum: 0 };
    for _ in 0..runs {
        let (seconds, output) = once(command)?;
        best = Timed { seconds: seconds.min(best.seconds), checksum: Counts::parse(&output)?.checksum };
    }
    Ok(best)
}

/// Runs two commands at once on one core. They take turns every few milliseconds, so a busy host slows both alike.
pub fn side_by_side(commands: [&Command; 2]) -> Result<[(f64, String); 2]> {
    let status = files::read_text(Path::new("/proc/self/status"))?;
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let core = allowed.and_then(|list| list.trim().split([',', '-']).next()).context("Linux names no core to use")?;
    let [first, second] = commands.map(|command| {
        let mut pinned = TASKSET.command()?;
        start(pinned.args(["--cpu-list", core]).arg(command.get_program()).args(command.get_args()))
    });
    // Wait for both before any error is passed on.
    let first = first.and_then(|child| finish(commands[0], child));
    let second = second.and_then(|child| finish(commands[1], child));
    Ok([first?, second?])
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
