//! AArch64 guests: building them, running them on QEMU, and the comparisons with independent implementations.

pub mod decoder;
pub mod differential;
mod operands;
pub mod silicon;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::guest::{self, runtime};
use crate::runner::ModelOption;
use crate::tools::{self, A64_GCC, A64_QEMU, JobsOption, TIMEOUT};

#[derive(clap::Args)]
pub struct Options {
    /// How many instructions to run, and to decode
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    count: usize,
    /// The generator's seed [default: a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    jobs: JobsOption,
    #[command(flatten)]
    model: ModelOption,
}

pub fn run(options: &Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| RandomState::new().hash_one(0) % 100_000_000);
    println!("Seed {seed}");
    println!("{}", decoder::compare(seed, options.count)?);
    println!("{}", differential::compare(&options.model.model()?, seed, options.count, options.jobs.count())?);
    Ok(())
}

/// The compiler, set up for our own code.
pub fn compiler() -> Result<Command> {
    let mut gcc = A64_GCC.command()?;
    gcc.args(["-mcpu=cortex-a55+crypto", "-fno-pie", "-fno-asynchronous-unwind-tables"]).args(guest::OPTIONS);
    gcc.arg("-I").arg(runtime(""));
    Ok(gcc)
}

/// Builds `elf` from the runtime and `inputs`, which may be sources or objects.
pub fn link(inputs: &[PathBuf], flags: &[String], elf: &Path) -> Result<()> {
    let mut gcc = compiler()?;
    gcc.args(["-nostdlib", "-static", "-no-pie", "-Wl,--gc-sections,--build-id=none,--no-warn-rwx-segments,-n", "-T"]);
    gcc.arg(runtime("aarch64.ld")).arg(runtime("aarch64.S")).args(inputs).arg(runtime("runtime.c"));
    tools::output(gcc.args(flags).arg("-o").arg(elf)).map(drop)
}

/// A command that runs a kernel on QEMU, for five minutes at most. QEMU 7.2 has no Cortex-A55, and its Cortex-A76 has
/// the same instructions.
pub fn qemu(elf: &Path, at_el2: bool) -> Result<Command> {
    A64_QEMU.require()?;
    let mut command = TIMEOUT.command()?;
    command.args(["--foreground", "300", A64_QEMU.name, "-cpu", "cortex-a76", "-m", "1G", "-M"]);
    command.arg(format!("virt,gic-version=2,virtualization={}", if at_el2 { "on" } else { "off" }));
    let console = "-nic none -display none -monitor none -chardev stdio,id=c,mux=on -serial chardev:c";
    command.args(console.split(' ')).args(["-semihosting-config", "enable=on,chardev=c", "-kernel"]).arg(elf);
    Ok(command)
}
