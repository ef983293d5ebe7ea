//! Compares the model's cycles with the RTL's.

pub mod accuracy;
pub mod cases;
mod diff;
pub mod record;

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use crate::random::MIN_INSTRUCTIONS;
use crate::runner::{self, LATENCY, Model, ModelOption};
use crate::tools::{self, JobsOption};
use accuracy::Comparison;
use cases::{Case, Group, Origin};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("one").conflicts_with_all(["groups", "count", "first_seed", "record"]))]
pub struct Options {
    /// The groups to run [default: all]
    #[arg(value_name = "GROUP")]
    groups: Vec<Group>,
    /// How many random programs to run
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u64).range(1..=1_000_000))]
    count: u64,
    /// The first random program's seed [default: a fresh one]
    #[arg(long, value_name = "N")]
    first_seed: Option<u64>,
    /// Show where the model first differs from the RTL on this program
    #[arg(long, value_name = "FILE.elf", group = "one")]
    diff: Option<PathBuf>,
    /// As --diff, on a random program
    #[arg(long, value_name = "N", group = "one")]
    seed: Option<u64>,
    /// The memory latency for --diff or --seed [default: 20]
    #[arg(long, value_name = "N", requires = "one", value_parser = value_parser!(u32).range(1..))]
    latency: Option<u32>,
    /// How many differences --diff or --seed shows [default: 1]
    #[arg(long, value_name = "N", requires = "one")]
    show: Option<usize>,
    /// Build the committed programs again, and rewrite the committed counts from the RTL
    #[arg(long, conflicts_with_all = ["groups", "count", "first_seed"])]
    record: bool,
    #[command(flatten)]
    jobs: JobsOption,
    #[command(flatten)]
    model: ModelOption,
}

pub fn run(options: &Options) -> Result<()> {
    if options.record {
        return record::rewrite(options.jobs.count());
    }
    let model = options.model.model()?;
    let mut single = options.diff.clone();
    if let Some(seed) = options.seed {
        let case = Case::random(seed, Origin::Fresh)?;
        case.prepare()?;
        single = Some(case.elf);
    }
    match single {
        Some(elf) => diff::run(&model, &elf, options.latency.unwrap_or(LATENCY), options.show.unwrap_or(1)),
        None => run_groups(options, &model),
    }
}

fn run_groups(options: &Options, model: &Model) -> Result<()> {
    let first = options.first_seed.unwrap_or_else(|| RandomState::new().hash_one(0) % 1_000_000_000);
    let last = first.checked_add(options.count - 1).context("the seeds would pass 2^64: lower --first-seed")?;
    let (mut summaries, mut failures) = (Vec::new(), Vec::new());
    for group in Group::ALL.into_iter().filter(|group| options.groups.is_empty() || options.groups.contains(group)) {
        let cases = cases::list(group, first..=last, Origin::Fresh)?;
        for cases in cases.chunk_by(|a, b| a.latency == b.latency) {
            let title = match group {
                Group::Latency => format!("latency {}", cases[0].latency),
                Group::Random => format!("random, --first-seed {first}"),
                _ => group.name().to_owned(),
            };
            println!("{}", Comparison::heading(&title));
            let mut compared = Vec::new();
            for outcome in tools::parallel(options.jobs.count(), cases, |case| compare(case, model))? {
                match outcome {
                    Ok(comparison) => compared.push(comparison),
                    Err(failure) => failures.push(format!("{title}, {failure}")),
                }
            }
            if group == Group::Pairs {
                println!("\n{}", accuracy::overheads(&compared, &mut failures));
            }
            println!();
            summaries.push(accuracy::summarise(&title, &compared, &mut failures));
        }
    }
    if options.groups.is_empty() || options.groups.contains(&Group::Silicon) {
        match crate::aarch64::silicon::compare(model) {
            Ok(table) => println!("The Cortex-A55 beside silicon\n\n{table}"),
            Err(error) => failures.push(format!("silicon, {error:#}")),
        }
    }
    println!("{}", summaries.join("\n"));
    ensure!(failures.is_empty(), "validation failed\n{}", failures.join("\n"));
    Ok(())
}

/// Runs a case on both sides. The inner error is the model's, and does not stop the other cases.
fn compare(case: &Case, model: &Model) -> Result<Result<Comparison, String>> {
    let name = case.name.clone();
    case.prepare()?;
    let rtl = runner::rtl_counts(&case.elf, case.latency)?;
    if case.origin == Origin::Fresh {
        ensure!(rtl.instret >= MIN_INSTRUCTIONS, "{name} retires only {} instructions", rtl.instret);
    } else {
        let recorded = record::find(case)?;
        let current = !recorded.same_elf || recorded.counts == rtl;
        ensure!(current, "the RTL gives {rtl} for {name}, which is not what is recorded: run with --record");
    }
    Ok(match model.counts(&case.elf, case.latency) {
        Ok(model) => {
            let comparison = Comparison { name, rtl, model };
            println!("{}", comparison.row());
            Ok(comparison)
        }
        Err(error) => {
            println!("  {name:30} FAILED");
            Err(format!("{name}: {error:#}"))
        }
    })
}
