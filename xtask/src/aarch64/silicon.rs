//! The Cortex-A55's model beside published measurements of silicon.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::runner::{Model, Run};

/// Runs the microbenchmarks, and gives their table. Fails if a row is beyond its bound.
pub fn compare(model: &Model) -> Result<String> {
    let elf = files::scratch("aarch64")?.join("silicon.elf");
    super::link(&[files::validation("aarch64/silicon.c")], &[], &elf)?;
    let run = Run::of(model.command(), &elf)?;
    run.exited(&[0])?;
    let hertz = run.number("/config/core/frequency")? as f64;
    let mut table = String::from(
        "| Benchmark | Unit | Silicon | Board | Model | Error | Status |\n|---|---|--:|---|--:|--:|---|\n",
    );
    let mut beyond = Vec::new();
    let published = files::read_text(&files::validation("aarch64/silicon.tsv"))?;
    for line in published.lines().skip(1) {
        let [name, what, unit, silicon, board, status, bound] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("silicon.tsv has a bad line: {line}");
        };
        let printed = run.output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.split_once(' '));
        let (cycles, count) = printed.with_context(|| format!("the program has not printed {name}"))?;
        let each = cycles.parse::<f64>()? / count.parse::<f64>()?;
        let ours = match unit {
            "ns" => each / hertz * 1e9,
            "MB/s" => hertz / each / 1e6,
            "flops/cycle" => 1.0 / each,
            _ => each,
        };
        let (error, decimals) =
            (100.0 * (ours / silicon.parse::<f64>()? - 1.0), 3_usize.saturating_sub(ours.log10() as usize + 1));
        writeln!(table, "| {what} | {unit} | {silicon} | {board} | {ours:.decimals$} | {error:+.1}% | {status} |")?;
        if bound.parse().is_ok_and(|bound: f64| error.abs() > bound) {
            beyond.push(what);
        }
    }
    ensure!(beyond.is_empty(), "beyond their bounds: {}\n{table}", beyond.join("; "));
    Ok(table)
}
