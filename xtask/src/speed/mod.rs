//! How fast the simulator is. A wrong checksum or count fails, and so does memory that grows; a time never does.

pub mod measure;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::value_parser;

use crate::runner::{self, Model, ModelOption, Run};
use crate::tools::{QEMU, TIME, VALGRIND};
use crate::validate::accuracy::percent_above;
use crate::{aarch64, files};
pub use workloads::MAIN;
use workloads::{HARD, HASH_TABLE, LARGE_CODE, PAGED, QUICKSORT, REWRITE, Workload};

/// What two runs of one program can differ by in peak memory.
const NOISE_MIB: f64 = 2.0;
/// The bound that `docs/speed.md` states.
const MOST_MIB: f64 = 400.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Isa {
    Rv64,
    Aarch64,
}

#[derive(clap::Args)]
pub struct Options {
    /// Time only this instruction set beside QEMU
    #[arg(long, conflicts_with_all = ["idle", "long", "rewrite", "against"])]
    isa: Option<Isa>,
    /// Instead, count the host instructions that the idle mechanisms add (needs Valgrind)
    #[arg(long)]
    idle: bool,
    /// Instead, give the time and peak memory of runs, and of runs ten times as long
    #[arg(long)]
    long: bool,
    /// Instead, give the same for a guest that keeps rewriting its code
    #[arg(long)]
    rewrite: bool,
    /// Instead, compare the time with that of another build of simulate, and check that the counts are the same
    #[arg(long, value_name = "PATH", conflicts_with_all = ["idle", "long", "rewrite", "runs"])]
    against: Option<PathBuf>,
    /// How many runs of each program to take the fastest of
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    model: ModelOption,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(other) = &options.against {
        let other = Model::at(other, "--against")?;
        return against(&options.model.model()?, &other);
    }
    let growth = options.long || options.rewrite;
    for (needed, tool) in [(options.idle, VALGRIND), (growth, TIME), (!options.idle && !growth, QEMU)] {
        if needed {
            tool.require()?;
        }
    }
    let model = options.model.model()?;
    if options.idle {
        idle_mechanisms(&model)?;
    }
    if options.long {
        ten_times_as_long(&model, &[HASH_TABLE, QUICKSORT, LARGE_CODE], |short| short + NOISE_MIB)?;
    }
    if options.rewrite {
        ten_times_as_long(&model, &[REWRITE], |_| MOST_MIB)?;
    }
    if !options.idle && !growth {
        if options.isa != Some(Isa::Aarch64) {
            println!("RV64, on rocket");
            rv64_beside_qemu(&model, options.runs)?;
        }
        if options.isa != Some(Isa::Rv64) {
            println!("\nAArch64, on cortex-a55");
            main_table(&model, MAIN.map(Workload::on_aarch64), options.runs)?;
        }
    }
    println!("The programs are in {}", files::scratch("speed")?.display());
    Ok(())
}

/// One workload's CPU seconds, and what it simulates in them.
struct Row {
    /// Less its start-up. `None` where QEMU lacks the mechanism.
    qemu: Option<f64>,
    timed: f64,
    functional: f64,
    instructions: f64,
    cycles: f64,
    note: String,
}

impl Row {
    fn measure(model: &Model, workload: Workload, runs: u32, qemu_startup: f64) -> Result<Self> {
        let (name, elf) = (workload.name, workload.build()?);
        let for_qemu = if workload.uses_mechanism() { workload.build_plain()? } else { elf.clone() };
        let qemu = measure::cpu_time(&mut qemu(workload, &for_qemu)?, runs)?;
        let seconds = |options: &[&str]| {
            let run = measure::cpu_time(model.command().args(options).arg(&elf), runs)?;
            let (ours, theirs) = (run.checksum, qemu.checksum);
            ensure!(ours == theirs, "{name} {options:?}: the checksum is {ours:#x}, and QEMU's {theirs:#x}");
            Ok(run.seconds)
        };
        let (timed, functional) = (seconds(&[])?, seconds(&["--functional"])?);
        let run = Run::of(model.command(), &elf)?;
        run.exited(&[0])?;
        let comparable = !workload.uses_mechanism();
        ensure!(!comparable || qemu.seconds > 1.5 * qemu_startup, "{name} is too short to time: raise its rounds");
        Ok(Self {
            qemu: comparable.then_some(qemu.seconds - qemu_startup),
            timed,
            functional,
            instructions: run.number("/instructions")? as f64,
            cycles: run.number("/cycles")? as f64,
            note: mechanism_note(&run)?,
        })
    }

    /// The ratio to QEMU, MIPS and simulated MHz when timed; then the ratio and MIPS when functional.
    fn figures(&self) -> [f64; 5] {
        let (qemu, millions) = (self.qemu.unwrap_or(f64::NAN), self.instructions / 1e6);
        [self.timed / qemu, millions / self.timed, self.mhz(), self.functional / qemu, millions / self.functional]
    }

    fn mhz(&self) -> f64 {
        self.cycles / 1e6 / self.timed
    }

    fn line(&self, name: &str) -> String {
        let seconds = [self.qemu.unwrap_or(f64::NAN), self.timed, self.functional].map(|seconds| cell(seconds, 2));
        line(name, &cell(self.instructions / 1e6, 0), &seconds, self.figures())
    }
}

/// Says how hard a run used a mechanism.
fn mechanism_note(run: &Run) -> Result<String> {
    let total = run.number("/instructions")?;
    let mut note = String::new();
    for name in ["sealpk", "regvault"] {
        if let Ok(used @ 1..) = run.number(&format!("/mechanisms/{name}/instructions")) {
            note += &format!("; 1 instruction in {} is {name}'s", total / used);
            if let Ok(misses) = run.number(&format!("/mechanisms/{name}/clb/misses")) {
                note += &format!(", and {}% miss the CLB", 100 * misses / used);
            }
        }
    }
    Ok(note)
}

fn cell(value: f64, decimals: usize) -> String {
    if value.is_nan() { "-".into() } else { format!("{value:.decimals$}") }
}

fn line(name: &str, length: &str, [qemu, timed, functional]: &[String; 3], figures: [f64; 5]) -> String {
    let [ratio, mips, mhz, functional_ratio, functional_mips] = figures;
    let timed = format!("{timed:>6} {:>6} {mips:5.0} {mhz:5.0}", cell(ratio, 1));
    let functional = format!("{functional:>6} {:>6} {functional_mips:5.0}", cell(functional_ratio, 1));
    format!("{name:15} {length:>7} {qemu:>6} | {timed} | {functional}")
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

fn qemu(workload: Workload, elf: &Path) -> Result<Command> {
    if workload.is_aarch64() { aarch64::qemu(elf, false) } else { runner::qemu("spike", elf) }
}

/// Prints the table of the main workloads. Gives QEMU's start-up time, and their mean simulated MHz.
fn main_table(model: &Model, workloads: [Workload; 7], runs: u32) -> Result<(f64, f64)> {
    let tiny = workloads[0].with_rounds(0);
    let startup = measure::cpu_time(&mut qemu(tiny, &tiny.build()?)?, 3)?.seconds;
    println!(
        "CPU time, the fastest of {runs}. QEMU's start-up ({startup:.3} s) is subtracted; the simulator's is not."
    );
    println!("                          QEMU | timed                     | functional");
    println!("workload        M instr      s |      s  ratio  MIPS   MHz |      s  ratio  MIPS");
    let rows = measure_all(model, &workloads, runs, startup)?;
    let means = std::array::from_fn(|column| geometric_mean(rows.iter().map(|row| row.figures()[column])));
    println!("{}\n", line("geometric mean", "", &Default::default(), means));
    Ok((startup, geometric_mean(rows.iter().map(Row::mhz))))
}

fn measure_all(model: &Model, workloads: &[Workload], runs: u32, startup: f64) -> Result<Vec<Row>> {
    let measure = |&workload: &Workload| {
        Row::measure(model, workload, runs, startup).inspect(|row| println!("{}", row.line(workload.name)))
    };
    workloads.iter().map(measure).collect()
}

fn rv64_beside_qemu(model: &Model, runs: u32) -> Result<()> {
    let (startup, mhz) = main_table(model, MAIN, runs)?;
    let hard = measure_all(model, &HARD, runs, startup)?;
    println!("\nSimulated MHz, as a fraction of that mean:");
    for (workload, row) in HARD.iter().zip(hard) {
        println!("{:15} {:.2}{}", workload.name, row.mhz() / mhz, row.note);
    }
    Ok(())
}

fn against(model: &Model, other: &Model) -> Result<()> {
    println!("CPU seconds, with both builds at once on one core");
    println!("{:17} {:>6} {:>6} {:>6}", "workload", "other", "this", "ratio");
    let compare = |workload: Workload| -> Result<f64> {
        let (name, elf) =
            (workload.name.to_owned() + if workload.is_aarch64() { " a64" } else { "" }, workload.build()?);
        let [(before, theirs), (after, ours)] =
            measure::side_by_side([other.command().arg(&elf), model.command().arg(&elf)])?;
        ensure!(ours == theirs, "{name}: this build gives {ours:?}, and the other {theirs:?}");
        println!("{name:17} {before:6.2} {after:6.2} {:6.2}", after / before);
        Ok(after / before)
    };
    let main = MAIN.into_iter().map(compare).collect::<Result<Vec<_>>>()?;
    println!("{:31} {:6.2}\n", "geometric mean", geometric_mean(main.into_iter()));
    HARD.into_iter().chain(MAIN.map(Workload::on_aarch64)).try_for_each(|workload| compare(workload).map(drop))
}

fn idle_mechanisms(model: &Model) -> Result<()> {
    let count = |elf: &Path, options: &[&str]| measure::host_instructions(model.command().args(options).arg(elf));
    println!("Host instructions, with RegVault and SealPK");
    println!("{:15} {:>14} {:>14} {:>8}", "workload", "disabled", "idle", "added");
    // Keys are checked only under paging.
    for workload in MAIN.map(|workload| workload.with_rounds(20)).into_iter().chain([PAGED.with_rounds(2)]) {
        let elf = workload.build()?;
        let disabled = count(&elf, &["--set", "regvault.enabled=false", "--set", "sealpk.enabled=false"])?;
        let idle = count(&elf, &[])?;
        println!("{:15} {disabled:14} {idle:14} {:+7.2}%", workload.name, percent_above(disabled, idle));
    }
    Ok(())
}

/// `allowed` gives the most memory that the long run may take, from the short one's.
fn ten_times_as_long(model: &Model, workloads: &[Workload], allowed: fn(f64) -> f64) -> Result<()> {
    println!("{:15} {:>8} {:>8} {:>9}", "workload", "rounds", "CPU s", "peak MiB");
    for workload in workloads {
        let measure = |rounds: u64| -> Result<_> {
            let elf = workload.with_rounds(rounds).build()?;
            let (seconds, memory) = measure::time_and_memory(model.command().arg(elf))?;
            println!("{:15} {rounds:8} {seconds:8.2} {memory:9.1}", workload.name);
            Ok((seconds, memory))
        };
        let (short, long) = (measure(workload.rounds)?, measure(10 * workload.rounds)?);
        println!("{:15} {:>8} {:7.1}x {:8.2}x", "", "10x", long.0 / short.0, long.1 / short.1);
        let (name, most) = (workload.name, allowed(short.1));
        ensure!(long.1 <= most, "{name} takes over {most:.1} MiB: look for a table that grows, or is allocated anew");
    }
    Ok(())
}
