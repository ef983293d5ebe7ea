//! The outside programs that the commands need, and what the commands share in running them.

use std::num::NonZeroUsize;
use std::thread;

use anyhow::{Result, ensure};
pub use guests::tools::*;

/// Prints a line for each check as it ends, and fails if any has.
pub fn report(checks: impl Iterator<Item = (String, Result<String>)>) -> Result<()> {
    let mut failed = Vec::new();
    for (name, outcome) in checks {
        match outcome {
            Ok(line) => println!("ok      {name}: {line}"),
            Err(error) => {
                println!("FAILED  {name}: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join("; "));
    Ok(())
}

/// The option that says how much to run at once.
#[derive(clap::Args)]
pub struct JobsOption {
    /// How many programs to build or run at once [default: the number of processors]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl JobsOption {
    pub fn count(&self) -> usize {
        self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}
