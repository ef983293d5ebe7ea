//! `cargo xtask linux`: the kernels and file systems that the checks of Linux need, and those checks.

mod kernels;
mod target;

use anyhow::Result;

use crate::tools::JobsOption;
pub use target::{TARGETS, Target};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    jobs: JobsOption,
}

pub fn run(options: &Options) -> Result<()> {
    for target in TARGETS {
        println!("{}", kernels::stock(target)?.display());
    }
    for target in TARGETS {
        println!("{}", kernels::small(target, options.jobs.count())?.display());
    }
    Ok(())
}
