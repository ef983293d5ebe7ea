//! How large should RegVault's CLB be? Runs one program at each size, and prints a table.
//!
//! `cargo run --example clb_sizes [PROGRAM]`; the default is the example kernel.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tollgate::{Config, Exit, Machine};

fn main() -> Result<()> {
    let program = match env::args_os().nth(1) {
        Some(path) => fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        None => include_bytes!("kernel.elf").to_vec(),
    };
    println!("entries  hit rate  RegVault cycles  of all others  total cycles");
    for entries in [0, 1, 2, 4, 8, 16, 32, 64, 128] {
        let mut config = Config::default();
        config.set("regvault.clb.entries", &entries.to_string())?;
        let mut machine = Machine::new(&program, &config)?;
        let exit = machine.run();
        ensure!(exit == Exit::exited(0), "{exit}");

        let report = machine.report();
        let regvault = report.mechanisms.get("regvault").context("the program does not use RegVault")?;
        let [hits, misses] = ["clb.hits", "clb.misses"].map(|name| regvault.counter(name).unwrap_or(0));
        let rate = 100.0 * hits as f64 / (hits + misses).max(1) as f64;
        println!(
            "{entries:>7}  {rate:>7.1}%  {:>15}  {:>12.2}%  {:>12}",
            regvault.cycles, regvault.percent, report.cycles
        );
    }
    Ok(())
}
