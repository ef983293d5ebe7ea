//! The developer commands behind `cargo xtask`. They drive the `simulate` binary and know nothing of its crates.

mod files;
mod guest;
mod random;
mod rng;
mod tools;

use clap::Parser;

/// Developer commands for Tollgate
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write one random program
    Random(random::Options),
}

/// Runs the command named on the command line.
pub fn run() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Random(options) => random::run(&options),
    }
}
