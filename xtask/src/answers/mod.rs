//! `cargo xtask answers`: sweeps, pages, the debugger and the example mechanisms, each with the real tool that users have.

mod debugger;
mod mechanisms;
mod pages;
mod sweeps;

use anyhow::Result;

use crate::runner::{Model, ModelOption};
use crate::tools;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// A thousand runs: left alone, killed halfway, and under Slurm, which needs root
    Sweeps,
    /// Each kind of page in Chromium, which leaves pictures of them under target/
    Pages,
    /// gdb on both instruction sets, and the commit log against QEMU
    Debugger,
    /// The two example mechanisms, built outside the workspace
    Mechanisms,
}

#[derive(clap::Args)]
pub struct Options {
    /// The checks to run; by default all
    groups: Vec<Group>,
    #[command(flatten)]
    model: ModelOption,
}

pub struct Answers<'a> {
    pub model: &'a Model,
}

/// Returns a line about what passed.
type Check = fn(&Answers) -> Result<String>;

const CHECKS: [(Group, &str, Check); 5] = [
    (Group::Sweeps, "sweeps", |it| it.sweeps()),
    (Group::Pages, "pages", |it| it.pages()),
    (Group::Debugger, "gdb", |it| it.gdb()),
    (Group::Debugger, "records", |it| it.records()),
    (Group::Mechanisms, "mechanisms", |_| mechanisms::outside()),
];

pub fn run(options: &Options) -> Result<()> {
    let it = Answers { model: &options.model.model()? };
    let checks = CHECKS.iter().filter(|(group, ..)| options.groups.is_empty() || options.groups.contains(group));
    tools::report(checks.map(|(_, name, check)| ((*name).into(), check(&it))))
}

impl Answers<'_> {
    /// The share of `cargo xtask check`.
    pub fn sample(&self) -> Result<String> {
        Ok([self.gdb()?, self.records()?].join("; "))
    }
}
