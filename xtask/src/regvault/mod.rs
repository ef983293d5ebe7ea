//! `cargo xtask regvault`: what `simulate cc` protects still works, and `simulate compare` says how sure it is.

mod data;
mod kernels;
mod layouts;
mod programs;
mod wrapper;

use std::process::Command;

use anyhow::Result;

use crate::linux::target::{TARGETS, Target};
use crate::runner::{Model, ModelOption};
use crate::tools::{self, CLANG, JobsOption};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// Our own programs and the workloads; attacks, refusals, lists, and build systems
    Own,
    /// Mbed TLS's self-tests
    MbedTls,
    /// A workload of SQLite's
    Sqlite,
    /// How often the interval of a program against itself holds zero
    Layouts,
    /// The paper's attacks on a plain and a protected kernel, which are built once
    Attacks,
}

#[derive(clap::Args)]
pub struct Options {
    /// The checks to run; by default all
    groups: Vec<Group>,
    #[command(flatten)]
    jobs: JobsOption,
    #[command(flatten)]
    model: ModelOption,
}

pub struct RegVault<'a> {
    pub model: &'a Model,
    pub jobs: usize,
}

/// Returns a line about what passed.
type Check = fn(&RegVault, &'static Target) -> Result<String>;

const CHECKS: &[(Group, &str, Check)] = &[
    (Group::Own, "control flow", |it, target| it.flow(target)),
    (Group::Own, "fields", |it, target| it.fields(target)),
    (Group::Own, "structures", |it, target| it.structures(target)),
    (Group::Own, "the wrapper", |it, target| it.wrapper(target)),
    (Group::Own, "workloads", |it, target| it.workloads(target)),
    (Group::MbedTls, "Mbed TLS", |it, target| it.mbed_tls(target)),
    (Group::Sqlite, "SQLite", |it, target| it.sqlite(target)),
    (Group::Layouts, "layouts", |it, target| it.coverage(target)),
    (Group::Attacks, "attacks on Linux", |it, target| it.attacks(target)),
];

pub fn run(options: &Options) -> Result<()> {
    CLANG.require()?;
    let it = RegVault { model: &options.model.model()?, jobs: options.jobs.count() };
    let checks = CHECKS.iter().filter(|(group, ..)| options.groups.is_empty() || options.groups.contains(group));
    let checks = checks.flat_map(|(_, name, check)| TARGETS.map(|target| (name, check, target)));
    tools::report(checks.map(|(name, check, target)| (format!("{}, {name}", target.name), check(&it, target))))
}

/// A compiler, and its level of optimisation.
#[derive(Clone, Copy)]
struct Build {
    target: &'static Target,
    is_clang: bool,
    level: &'static str,
}

impl Build {
    fn all(target: &'static Target) -> Vec<Build> {
        ["-O2", "-Os", "-O0"]
            .into_iter()
            .flat_map(|level| [false, true].map(|is_clang| Build { target, is_clang, level }))
            .collect()
    }

    fn clang(target: &'static Target) -> Vec<Build> {
        Build::all(target).into_iter().filter(|build| build.is_clang).collect()
    }

    fn words(self) -> Vec<String> {
        let compiler = match self.is_clang {
            true => vec![CLANG.name.into(), format!("--target={}", self.target.triple)],
            false => vec![self.target.gcc.name.into()],
        };
        [compiler, vec![self.level.into()]].concat()
    }

    fn name(self) -> String {
        self.words().join(" ")
    }
}

impl RegVault<'_> {
    /// `simulate cc` with these options, to which the caller adds the compiler's arguments.
    fn cc(&self, options: &str, build: Build) -> Command {
        let mut command = self.model.command();
        command.arg("cc").args(options.split_whitespace()).arg("--").args(build.words());
        command
    }

    /// The share of `cargo xtask check`.
    pub fn sample(&self) -> Result<String> {
        CLANG.require()?;
        TARGETS.into_iter().try_for_each(|target| {
            self.flow(target).and(self.fields(target)).and(self.structures(target)).and(self.wrapper(target)).map(drop)
        })?;
        Ok("protected programs work under gcc and clang, attacks fail, and what is unsound is refused".into())
    }
}
