//! Which programs each group runs, and how each is built.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::programs::{BENCHMARKS, Sources, Variant};
use crate::protect::Protection;
use crate::runner::LATENCY;
use crate::{files, guest, random};

const OTHER_LATENCIES: [u32; 3] = [10, 40, 100];
const THIRD_PARTY_PAIRS: [&str; 3] = ["coremark", "dhrystone", "towers"];
/// The random programs that are committed.
pub const RECORDED_SEEDS: RangeInclusive<u64> = 1..=16;
/// So are these, which reach rare rules.
const CORNER_SEEDS: [u64; 16] = [
    5261,     // an update of a duplicate BTB entry
    52115,    // a faulting fetch that hits during a refill
    52155,    // `fence.i` in the cycle of a refill request
    52158,    // half of an AMO in decode
    730033,   // a jump behind a predicted half
    12254063, // a killed load of the walker that overlaps a pending store
    12290017, // an `sfence.vma` that traps
    12290024, // a store that misses a line which fetch is waiting for
    12290034, // a refused load behind an AMO
    12290059, // a load's command that stays on the port while a store drains
    12290086, // one walk right behind another
    12290109, // a probe that comes with a grant's first beat
    12290172, // a refused AMO behind a store
    12291051, // a load that the FPU refuses, and that overlaps a pending store
    12291146, // the middle of an instruction that has the opcode of `jalr`
    12292134, // a misaligned load beside a pending store
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Group {
    /// The micro and C workloads
    Workloads,
    /// The C workloads at memory latencies 10, 40 and 100
    Latency,
    /// The riscv-tests benchmarks, CoreMark, and a program much larger than the instruction cache
    Real,
    /// Random programs
    Random,
    /// Programs with and without a protection
    Pairs,
    /// The Cortex-A55 beside published measurements; this one needs no RTL
    Silicon,
}

impl Group {
    /// Those that the RTL runs.
    pub const ALL: [Group; 5] = [Group::Workloads, Group::Latency, Group::Real, Group::Random, Group::Pairs];

    pub fn name(self) -> &'static str {
        match self {
            Group::Workloads => "workloads",
            Group::Latency => "latency",
            Group::Real => "real",
            Group::Random => "random",
            Group::Pairs => "pairs",
            Group::Silicon => "silicon",
        }
    }
}

enum Recipe {
    Workload(PathBuf),
    Program(String, Variant),
    Random(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Its ELF is in the repository, and its counts in `counts.tsv`.
    Committed,
    /// It is built for each run. Its counts are in `third-party.tsv`.
    ThirdParty,
    /// It is built for each run, and nothing is recorded.
    Fresh,
}

/// One program at one latency.
pub struct Case {
    pub group: Group,
    pub name: String,
    pub latency: u32,
    pub elf: PathBuf,
    pub origin: Origin,
    recipe: Recipe,
}

impl Case {
    fn new(group: Group, name: String, origin: Origin, recipe: Recipe) -> Result<Self> {
        let folder = match (origin, &recipe) {
            (Origin::Committed, Recipe::Workload(_)) => files::validation("workloads/elf"),
            (Origin::Committed, _) => files::validation(group.name()).join("elf"),
            _ => files::scratch(group.name())?,
        };
        Ok(Self { group, elf: folder.join(format!("{name}.elf")), name, latency: LATENCY, origin, recipe })
    }

    pub fn random(seed: u64, origin: Origin) -> Result<Self> {
        Self::new(Group::Random, format!("seed-{seed}"), origin, Recipe::Random(seed))
    }

    fn program(group: Group, program: &str, origin: Origin, variant: Variant) -> Result<Self> {
        let name = match variant {
            Variant::Protected(protection) => format!("{program}+{}", protection.name()),
            _ => program.to_owned(),
        };
        Self::new(group, name, origin, Recipe::Program(program.to_owned(), variant))
    }

    /// Makes sure that the ELF is there, without touching a committed one.
    pub fn prepare(&self) -> Result<()> {
        if self.origin != Origin::Committed {
            return self.build();
        }
        ensure!(self.elf.is_file(), "{} is not built yet: run `cargo xtask validate --record`", self.elf.display());
        Ok(())
    }

    pub fn build(&self) -> Result<()> {
        match &self.recipe {
            Recipe::Workload(source) => guest::link(std::slice::from_ref(source), &[], &self.elf),
            Recipe::Program(name, variant) => Sources::named(name)?.build(*variant, &self.elf),
            Recipe::Random(seed) => random::build(&random::generate(*seed), &self.elf),
        }
    }
}

/// The cases of a group. Random programs come from `seeds`.
pub fn list(group: Group, seeds: impl Iterator<Item = u64>, random_origin: Origin) -> Result<Vec<Case>> {
    let sources = |folder: &str| files::list(&files::validation(folder), &["c", "S"]);
    let workload =
        |source: PathBuf| Case::new(group, files::stem(&source), Origin::Committed, Recipe::Workload(source));
    let mut cases = Vec::new();
    match group {
        Group::Workloads => {
            for source in [sources("workloads/micro")?, sources("workloads/programs")?].concat() {
                cases.push(workload(source)?);
            }
        }
        Group::Latency => {
            for latency in OTHER_LATENCIES {
                for source in sources("workloads/programs")? {
                    cases.push(Case { latency, ..workload(source)? });
                }
            }
        }
        Group::Silicon => {}
        Group::Real => {
            cases.push(Case::program(group, "server", Origin::Committed, Variant::Plain)?);
            for name in BENCHMARKS.iter().chain(&["coremark"]) {
                cases.push(Case::program(group, name, Origin::ThirdParty, Variant::Plain)?);
            }
        }
        Group::Random => {
            for seed in seeds {
                cases.push(Case::random(seed, random_origin)?);
            }
        }
        Group::Pairs => {
            let ours = sources("pairs")?.into_iter().map(|source| files::stem(&source)).chain(["server".into()]);
            let theirs = THIRD_PARTY_PAIRS.map(|name| (name.into(), Origin::ThirdParty));
            for (name, origin) in ours.map(|name| (name, Origin::Committed)).chain(theirs) {
                for variant in [Variant::Baseline].into_iter().chain(Protection::ALL.map(Variant::Protected)) {
                    cases.push(Case::program(group, &name, origin, variant)?);
                }
            }
        }
    }
    Ok(cases)
}

/// Every case whose counts are recorded.
pub fn recorded() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for group in Group::ALL {
        cases.extend(list(group, RECORDED_SEEDS.chain(CORNER_SEEDS), Origin::Committed)?);
    }
    Ok(cases)
}
