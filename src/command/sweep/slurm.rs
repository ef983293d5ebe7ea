//! A sweep as a Slurm job array. Each task runs this same binary on its share of the plan, so the nodes must see the same files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use super::Sweep;
use crate::command::args::SweepOptions;
use crate::command::{interrupt, runner, tell};

const TASKS: usize = 32;
/// Slurm's default `MaxArraySize` allows no more.
const MOST_TASKS: usize = 1000;
/// It has the job's number, while that may be in the queue.
const JOB: &str = "slurm/job";
const NAP: Duration = Duration::from_millis(100);
/// The naps between two questions to the controller grow to this many.
const MOST_NAPS: u32 = 300;

fn ask(command: &mut Command) -> Result<Output> {
    let missing = format!("cannot run {}; use a machine that can submit to Slurm", command.get_program().display());
    command.stdin(Stdio::null()).output().context(missing)
}

/// A task starts in the folder `slurm`.
fn script(words: &[&OsStr], tasks: usize) -> Result<Vec<u8>> {
    let command = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?;
    let log = r#""${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID.log""#;
    let rest = format!(" --jobs 1 --task \"$SLURM_ARRAY_TASK_ID\" {tasks} >> {log} 2>&1\n");
    Ok([b"#!/bin/sh\nexec ", &command[..], rest.as_bytes()].concat())
}

pub fn submit(sweep: &Sweep, options: &SweepOptions) -> Result<()> {
    let tasks = options.jobs.map_or(TASKS, |jobs| jobs.get()).min(MOST_TASKS).min(sweep.runs.len());
    let (own, plan, out) = (env::current_exe()?, std::path::absolute(&options.plan)?, &sweep.folder.path);
    fs::create_dir_all(out.join("slurm"))?;
    let words = [own.as_ref(), "sweep".as_ref(), plan.as_ref(), "--out".as_ref(), out.as_ref()];
    sweep.folder.write("slurm/job.sh", script(&words, tasks)?)?;
    // Slurm reads these two letters anywhere in the path of its own log, and would then fail to open that.
    let is_plain = !out.canonicalize()?.as_os_str().as_bytes().iter().any(|byte| b"%\\".contains(byte));
    let log = if is_plain { "--output=%A_%a.log" } else { "--output=/dev/null" };
    let mut sbatch = Command::new("sbatch");
    sbatch.current_dir(out.join("slurm")).args(["--parsable", "--job-name=tollgate", "--open-mode=append", log]);
    let said = ask(sbatch.args(&options.sbatch).arg(format!("--array=0-{}", tasks - 1)).arg("job.sh"))?;
    ensure!(said.status.success(), "sbatch has refused the job: {}", String::from_utf8_lossy(&said.stderr).trim());
    let job: String = String::from_utf8_lossy(&said.stdout).trim().chars().take_while(char::is_ascii_digit).collect();
    ensure!(!job.is_empty(), "sbatch has given no job number; look for the job with squeue");
    sweep.folder.write(JOB, &job)?;
    tell(format_args!("Submitted job {job}, an array of {tasks} tasks.\n"));
    wait(sweep, &job)
}

/// Waits for the job that an earlier command has left in the queue, if there is one.
pub fn await_earlier(sweep: &Sweep) -> Result<()> {
    let Ok(job) = fs::read_to_string(sweep.folder.path.join(JOB)) else { return Ok(()) };
    tell(format_args!("Waiting for job {}, which was submitted before.\n", job.trim().escape_debug()));
    wait(sweep, job.trim()).with_context(|| format!("if that job has ended, remove {JOB} from the sweep's folder"))
}

fn is_queued(job: &str) -> Result<bool> {
    let said = ask(Command::new("squeue").args(["--noheader", "--format=%i"]).arg(format!("--jobs={job}")))?;
    // It forgets a job some minutes after its end. Any other failure is the controller's, which may come back.
    let is_forgotten = String::from_utf8_lossy(&said.stderr).contains("Invalid job id");
    if !said.status.success() && !is_forgotten && !interrupt::requested() {
        tell(format_args!("Still waiting, though squeue fails: {}\n", String::from_utf8_lossy(&said.stderr).trim()));
    }
    Ok(if said.status.success() { !said.stdout.trim_ascii().is_empty() } else { !is_forgotten })
}

fn wait(sweep: &Sweep, job: &str) -> Result<()> {
    let (progress, mut naps) = (runner::progress(sweep.runs.len())?, 5);
    while is_queued(job)? {
        progress.set_position(sweep.names.iter().filter(|name| sweep.folder.has(name)).count() as u64);
        (0..naps).take_while(|_| !interrupt::requested()).for_each(|_| thread::sleep(NAP));
        naps = MOST_NAPS.min(naps + 1);
        if interrupt::requested() {
            progress.finish_and_clear();
            tell(format_args!("Job {job} goes on; `scancel {job}` stops it.\n"));
            return Ok(());
        }
    }
    progress.finish_and_clear();
    Ok(fs::remove_file(sweep.folder.path.join(JOB))?)
}
