//! `cargo xtask linux`: the kernels and file systems that the checks of Linux need, and those checks.

mod boots;
mod costs;
mod images;
mod programs;
mod speed;
mod torture;

use std::path::Path;

use anyhow::{Result, ensure};
use guests::kernels;
pub use guests::target;

use crate::runner::{Model, ModelOption};
use crate::tools::{self, JobsOption};
use target::{OPENSBI, TARGETS, Target};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// Boot each kernel in each way, with a shell, a disk, checkpoints and --run
    Boots,
    /// Run GCC's torture tests, CoreMark, Mbed TLS and SQLite without a kernel, beside QEMU
    Programs,
    /// Measure the constants for the kernel's and the firmware's work
    Costs,
    /// Time Linux programs and the stock kernels' boots beside QEMU
    Speed,
}

#[derive(clap::Args)]
pub struct Options {
    /// The checks to run. With none, it fetches and builds the kernels and file systems, and prints their paths
    groups: Vec<Group>,
    #[command(flatten)]
    jobs: JobsOption,
    #[command(flatten)]
    model: ModelOption,
}

pub struct Linux<'a> {
    pub model: &'a Model,
    pub jobs: usize,
}

/// Returns a line about what passed.
type Check = fn(&Linux, &Target) -> Result<String>;

const CHECKS: &[(Group, &str, Check)] = &[
    (Group::Boots, "boots", |linux, target| linux.boots(target)),
    (Group::Boots, "shell", |linux, target| linux.shell(target)),
    (Group::Boots, "checkpoints", |linux, target| linux.resumes(target)),
    (Group::Boots, "--run, stock", |linux, target| linux.runs_on(target, &kernels::stock(target)?, &[])),
    (Group::Boots, "--run, small", |linux, target| {
        linux.runs_on(target, &kernels::small(target, linux.jobs)?.join("Image"), &[])
    }),
    (Group::Programs, "system calls", |linux, target| linux.system_calls(target)),
    (Group::Programs, "CoreMark", |linux, target| linux.coremark(target)),
    (Group::Programs, "Mbed TLS", |linux, target| linux.mbed_tls(target)),
    (Group::Programs, "SQLite", |linux, target| linux.sqlite(target)),
    (Group::Programs, "torture", |linux, target| linux.torture(target, 1)),
    (Group::Costs, "costs", |linux, target| linux.costs(target)),
    (Group::Speed, "programs", |linux, target| linux.programs_speed(target)),
    (Group::Speed, "stock boot", |linux, target| linux.boot_speed(target)),
];

pub fn run(options: &Options) -> Result<()> {
    // Any package that is missing is named before the first long build.
    for target in TARGETS {
        kernels::require_tools(target).and(images::require_tools(target))?;
    }
    ensure!(options.groups.is_empty() || Path::new(OPENSBI).exists(), "OpenSBI is missing: install Debian's opensbi");
    let jobs = options.jobs.count();
    if options.groups.is_empty() {
        return TARGETS.into_iter().try_for_each(|target| prepare(target, jobs));
    }
    let linux = Linux { model: &options.model.model()?, jobs };
    let checks = CHECKS.iter().filter(|(group, ..)| options.groups.contains(group));
    tools::report(
        checks
            .flat_map(|(_, name, check)| TARGETS.map(|target| (name, check, target)))
            .map(|(name, check, target)| (format!("{}, {name}", target.name), check(&linux, target))),
    )
}

fn prepare(target: &Target, jobs: usize) -> Result<()> {
    let (stock, images, small) = (kernels::stock(target)?, images::build(target)?, kernels::small(target, jobs)?);
    println!("{}", target.name);
    let paths = [
        ("stock kernel", stock),
        ("small kernel", small.join("Image")),
        ("with symbols", small.join("vmlinux")),
        ("initramfs: a test", images.init),
        ("initramfs: a shell", images.shell),
        ("disk: a shell", images.disk),
    ];
    paths.into_iter().for_each(|(what, path)| println!("  {what:<20}{}", path.display()));
    Ok(())
}

/// The share of `cargo xtask check`, which builds no kernel.
impl Linux<'_> {
    pub fn sample_programs(&self) -> Result<String> {
        let check = |target: &Target| {
            anyhow::Ok([
                self.system_calls(target)?,
                self.coremark(target)?,
                self.sqlite(target)?,
                self.torture(target, 20)?,
            ])
        };
        let lines = TARGETS.into_iter().map(check).collect::<Result<Vec<_>>>()?;
        Ok(format!(
            "system calls, CoreMark, SQLite and a twentieth of GCC's torture tests\n          {}",
            lines.concat().join("\n          ")
        ))
    }

    pub fn sample_boots(&self) -> Result<String> {
        tools::all(self.jobs, &TARGETS, |target| {
            self.runs_on(target, &kernels::stock(target)?, &["--fast-forward"]).map(drop)
        })?;
        Ok("Debian's kernels boot, and run a dynamic program with --run".into())
    }
}
