//! Finds where the model's trace first parts from the RTL's.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::runner::{self, Model};
use crate::tools::{self, OBJDUMP};

/// How many instructions to show before and after a difference.
const BEFORE: usize = 16;
const AFTER: usize = 6;

#[derive(Clone, Copy)]
struct Retired {
    cycle: u64,
    pc: u64,
    word: u32,
}

impl Retired {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_whitespace();
        let mut field = |radix| u64::from_str_radix(fields.next()?, radix).ok();
        Some(Self { cycle: field(10)?, pc: field(16)?, word: field(16)?.try_into().ok()? })
    }

    /// Whether it is `csrr rd, mcycle`. The first and the last of those bound the measured region.
    fn reads_mcycle(&self) -> bool {
        self.word & 0xffff_f07f == 0xb000_2073
    }
}

fn parse(trace: &str) -> Result<Vec<Retired>> {
    trace.lines().map(|line| Retired::parse(line).with_context(|| format!("bad line in a trace: {line:?}"))).collect()
}

/// Both traces, from the program's first instruction.
struct Traces {
    rtl: Vec<Retired>,
    model: Vec<Retired>,
}

/// Indices into [`Traces`].
#[derive(Debug, PartialEq)]
struct Differences {
    region_start: usize,
    /// Instructions whose distance from their predecessor differs, up to the end of the region.
    distances: Vec<usize>,
    /// Where the model runs another instruction, or has stopped.
    parting: Option<usize>,
}

impl Traces {
    fn new(mut rtl: Vec<Retired>, model: Vec<Retired>) -> Result<Self> {
        let entry = model.first().context("the model retired nothing")?.pc;
        let boot = rtl.iter().position(|each| each.pc == entry).context("the RTL never reached the entry point")?;
        rtl.drain(..boot);
        Ok(Self { rtl, model })
    }

    fn differences(&self) -> Differences {
        let Self { rtl, model } = self;
        let first = rtl.iter().position(Retired::reads_mcycle);
        let last = rtl.iter().rposition(Retired::reads_mcycle).filter(|&last| Some(last) != first);
        let end = last.map_or(rtl.len(), |last| last + 1);
        let parting = (0..end).find(|&index| model.get(index).is_none_or(|each| each.pc != rtl[index].pc));
        let distances = (1..parting.unwrap_or(end)).filter(|&index| distance(rtl, index) != distance(model, index));
        Differences { region_start: first.unwrap_or(0), distances: distances.collect(), parting }
    }

    fn show(&self, at: usize) -> Result<()> {
        println!("  {:>8} {:>4} {:>5}  {:16}", "index", "RTL", "model", "pc");
        for index in at.saturating_sub(BEFORE).max(1)..self.rtl.len().min(at + AFTER + 1) {
            let (retired, rtl) = (self.rtl[index], distance(&self.rtl, index));
            let same_path = self.model.get(index).is_some_and(|each| each.pc == retired.pc);
            let model = if same_path { distance(&self.model, index).to_string() } else { "-".into() };
            let mark = match index == at {
                true => '>',
                false if model != rtl.to_string() => '*',
                false => ' ',
            };
            println!("{mark} {index:8} {rtl:4} {model:>5}  {:016x}  {}", retired.pc, disassemble(retired)?);
        }
        Ok(())
    }
}

fn distance(trace: &[Retired], index: usize) -> i128 {
    i128::from(trace[index].cycle) - i128::from(trace[index - 1].cycle)
}

/// Works from the trace's own word, which is right for paged and for rewritten code too.
fn disassemble(Retired { pc, word, .. }: Retired) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(file.path(), &word.to_le_bytes()[..if word & 3 == 3 { 4 } else { 2 }])?;
    let mut objdump = OBJDUMP.command()?;
    objdump.args(["-D", "-b", "binary", "-m", "riscv:rv64", &format!("--adjust-vma={pc:#x}")]);
    let listing = tools::output(objdump.arg(file.path()))?;
    let fields: Vec<_> = listing.lines().last().unwrap_or_default().split('\t').skip(1).map(str::trim).collect();
    Ok(fields.iter().map(|field| format!("{field:9} ")).collect::<String>().trim_end().to_owned())
}

/// Runs a program, which may well fail, and returns its trace.
fn trace(mut command: Command, elf: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("trace");
    command.arg("--trace").arg(&file).arg(elf).stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let (errors, trace) = (String::from_utf8_lossy(&output.stderr), files::read_text(&file).unwrap_or_default());
    ensure!(!trace.is_empty() && output.status.code().is_some(), "{command:?} gave no whole trace\n{errors}");
    if !output.status.success() {
        eprintln!("{command:?} failed ({})\n{errors}", output.status);
    }
    Ok(trace)
}

/// Shows the first `count` differences of the measured region, and fails if there is any.
pub fn run(model: &Model, elf: &Path, latency: u32, count: usize) -> Result<()> {
    OBJDUMP.require()?;
    let cached = files::scratch("traces")?.join(runner::rtl_key(elf, latency)?);
    if !cached.is_file() {
        files::write(&cached, trace(runner::rtl(latency), elf)?)?;
    }
    let traces = Traces::new(parse(&files::read_text(&cached)?)?, parse(&trace(model.limited(latency), elf)?)?)?;
    let Differences { region_start, distances, parting } = traces.differences();
    let (earlier, measured) = distances.split_at(distances.partition_point(|&index| index <= region_start));

    println!("{}: the measured region starts at instruction {region_start}", elf.display());
    if let Some(&first) = earlier.first() {
        println!("{} distances differ before it, the first at pc {:#x}", earlier.len(), traces.rtl[first].pc);
    }
    for &index in measured.iter().take(count) {
        println!("\nCycles since the previous instruction:");
        traces.show(index)?;
    }
    if let Some(index) = parting {
        println!("\nThe RTL's path:");
        traces.show(index)?;
        match traces.model.get(index) {
            Some(other) => bail!("at instruction {index} the model goes to {:#x} instead", other.pc),
            None => bail!("the model stops before instruction {index}"),
        }
    }
    ensure!(measured.is_empty(), "{} distances differ in the measured region", measured.len());
    println!("every distance in the measured region is the RTL's");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RTL: &str = "5 10000 13\n20 100 13\n22 104 b0002473\n23 108 13\n26 10c 13\n27 110 b00022f3\n90 114 13\n";

    fn differences(model: &str) -> Differences {
        Traces::new(parse(RTL).unwrap(), parse(model).unwrap()).unwrap().differences()
    }

    #[test]
    fn boot_code_absolute_cycles_and_the_tail_are_ignored() {
        let found = differences("0 100 13\n2 104 b0002473\n3 108 13\n6 10c 13\n7 110 b00022f3\n8 200 13\n");
        assert_eq!(found, Differences { region_start: 1, distances: vec![], parting: None });
    }

    #[test]
    fn one_late_instruction_is_one_difference() {
        assert_eq!(differences("0 100 13\n2 104 b0002473\n4 108 13\n7 10c 13\n8 110 b00022f3\n").distances, [2]);
    }

    #[test]
    fn another_path_or_an_early_end_is_found() {
        assert_eq!(differences("0 100 13\n2 104 b0002473\n3 208 13\n").parting, Some(2));
        assert_eq!(differences("0 100 13\n2 104 b0002473\n3 108 13\n").parting, Some(3));
    }
}
