//! `cargo xtask what-if`: each estimate beside `simulate compare` on builds that really have the protection.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use guests::sealpk::{LAYOUTS, PROGRAMS, Program, link};
use guests::target::{RISCV64, TARGETS, Target};
use guests::{kernels, regvault};
use serde_json::Value;

use crate::files;
use crate::runner::{Model, ModelOption};
use crate::tools::{self, JobsOption};

const MOST_LAYOUTS: u64 = 48;
const PROTECTIONS: [&str; 6] =
    ["regvault-ra", "shadow-inline", "shadow-func", "shadow-sealpk-wr", "shadow-sealpk", "shadow-mprotect"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// The programs of `simulate reproduce sealpk`, linked dynamically
    Programs,
    /// The small kernels of `simulate reproduce regvault`, under its loops
    Kernels,
    /// Debian's kernels, which have no protected build to compare with
    Stock,
}

#[derive(clap::Args)]
pub struct Options {
    /// The checks to run; by default all
    groups: Vec<Group>,
    /// Only the programs whose names have this
    #[arg(long, default_value = "")]
    only: String,
    #[command(flatten)]
    jobs: JobsOption,
    #[command(flatten)]
    model: ModelOption,
}

struct Checker<'a> {
    model: Model,
    simulate: PathBuf,
    options: &'a Options,
}

/// An estimate, and the real overhead with half its interval, in percent.
struct Row {
    name: String,
    estimate: f64,
    real: (f64, f64),
}

impl Row {
    fn new(name: String, estimate: &Value, real: &Value) -> Result<Row> {
        let number = |value: &Value| value.as_f64().with_context(|| format!("{name} has no overhead"));
        let (estimate, percent) = (number(&estimate["percent"])?, number(&real["percent"])?);
        Ok(Row { estimate, real: (percent, number(&real["interval"][1])? - percent), name })
    }

    /// One point, or a tenth of the overhead.
    fn allowed(&self) -> f64 {
        (self.real.0 / 10.0).max(1.0)
    }

    fn share(&self) -> f64 {
        (self.estimate - self.real.0).abs() / self.allowed()
    }
}

/// Each group of rows is one guest's. At least so many of them must have every estimate right.
fn judge(guests: &[Vec<Row>], least: usize) -> Result<String> {
    for row @ Row { name, estimate, real: (real, margin) } in guests.iter().flatten() {
        let (error, share) = (estimate - real, 100.0 * row.share());
        println!(
            "{name:<44} {estimate:>10.2} {real:>10.2} ± {margin:<6.2} {error:>+8.2}  {share:3.0}% of what is allowed"
        );
    }
    let right = guests.iter().filter(|rows| rows.iter().all(|row| row.share() <= 1.0)).count();
    let text = format!("{right} of {} have every estimate within a point or a tenth", guests.len());
    ensure!(right >= least.min(guests.len()), "only {text}");
    Ok(text)
}

fn json(command: &mut Command, arguments: &[&str]) -> Result<Value> {
    let file = tempfile::NamedTempFile::new()?;
    tools::output(command.arg("--json").arg(file.path()).arg("--").args(arguments))?;
    Ok(serde_json::from_slice(&files::read(file.path())?)?)
}

impl Checker<'_> {
    fn program(&self, target: &Target, program: &Program) -> Result<Vec<Row>> {
        let (folder, protections) =
            (tempfile::tempdir()?, &PROTECTIONS[..if target.name == RISCV64.name { 6 } else { 1 }]);
        let lay_out = |protection: &str, count: u64| {
            let (built, side) = (
                program.build(target, protection, &self.simulate)?,
                files::create_folder(folder.path().join(protection))?,
            );
            let mut missing =
                (1..=count).map(|seed| (seed, side.join(seed.to_string()))).filter(|(_, elf)| !elf.exists());
            missing.try_for_each(|(seed, elf)| link(target, &self.simulate, &built, seed, "-pie", &elf))
        };
        lay_out("none", LAYOUTS)?;
        let run = |words: &[&str]| {
            json(self.model.command().current_dir(&folder).args(words).args(["--roi", "main"]), program.arguments)
        };
        let priced = run(&["none/1", "--set", "what_if.code=program", "--what-if", &protections.join(",")])?;
        let row = |&protection: &&str| {
            let compare = |count| {
                lay_out("none", count).and_then(|()| lay_out(protection, count))?;
                let real = run(&["compare", "none", protection, "--jobs", "1"])?;
                Row::new(
                    format!("{}, {protection}", program.name),
                    &priced["what_if"][protection]["regions"]["main"],
                    &real["regions"]["main"],
                )
            };
            // The figure to meet must be surer than the error that is allowed.
            compare(LAYOUTS).and_then(|row| if row.real.1 > row.allowed() { compare(MOST_LAYOUTS) } else { Ok(row) })
        };
        protections.iter().map(row).collect()
    }

    fn programs(&self, target: &Target) -> Result<String> {
        // This Dhrystone has a fixed length only on RV64.
        let suits = |program: &&Program| target.name == RISCV64.name || program.name != "Dhrystone";
        let programs: Vec<_> =
            PROGRAMS.iter().filter(suits).filter(|program| program.name.contains(&self.options.only)).collect();
        let rows = tools::parallel(self.options.jobs.count(), &programs, |program| self.program(target, program))?;
        judge(&rows, 8)
    }

    fn on_kernel(&self, target: &Target, words: &[&Path]) -> Result<Value> {
        let (folder, mut command) = (regvault::benchmarks(target)?, self.model.command());
        json(
            command.args(words).current_dir(folder).args([
                "--fast-forward",
                "--initrd",
                "root.cpio",
                "--run",
                "system",
            ]),
            &[],
        )
    }

    fn kernels(&self, target: &Target) -> Result<String> {
        let layouts = |protection| {
            regvault::kernel(target, protection, &self.simulate, self.options.jobs.count()).map(|it| it.join("layouts"))
        };
        let (plain, protected) = (layouts("none")?, layouts("regvault-ra")?);
        let real = self.on_kernel(target, &["compare".as_ref(), &plain, &protected])?;
        let priced = self.on_kernel(target, &[&plain.join("1"), "--what-if=regvault-ra".as_ref()])?;
        judge(
            &[vec![Row::new("Linux 6.1, regvault-ra".into(), &priced["what_if"]["regvault-ra"], &real["overhead"])?]],
            1,
        )
    }

    fn stock(&self, target: &Target) -> Result<String> {
        let (folder, mut command) = (tempfile::tempdir()?, self.model.command());
        target.build(
            &files::validation("linux/kernel-costs.c"),
            &folder.path().join("costs"),
            &["-static", "-DROUNDS=200"],
        )?;
        command.current_dir(&folder).arg(kernels::stock(target)?).args([
            "--fast-forward",
            "--run",
            "costs",
            "--what-if",
            "regvault-ra",
        ]);
        let estimate = &json(&mut command, &[])?["what_if"]["regvault-ra"];
        let [encrypts, decrypts] =
            ["encrypts", "decrypts"].map(|name| estimate["mechanisms"]["regvault"][name].as_f64().unwrap_or(0.0));
        // Nearly every address that is saved is restored, so a site that was missed or mistaken would show.
        ensure!(
            encrypts > 0.0 && (encrypts / decrypts - 1.0).abs() < 0.02,
            "it has priced {encrypts} saves and {decrypts} restores"
        );
        Ok(format!(
            "{:+.2}%, for {encrypts} saves and {decrypts} restores",
            estimate["percent"].as_f64().unwrap_or(f64::NAN)
        ))
    }
}

pub fn run(options: &Options) -> Result<()> {
    type Check<'a> = fn(&Checker<'a>, &Target) -> Result<String>;
    let model = options.model.model()?;
    let checker = Checker { simulate: model.command().get_program().into(), model, options };
    let checks: [(_, _, Check); 3] = [
        (Group::Programs, "programs", Checker::programs),
        (Group::Kernels, "kernels", Checker::kernels),
        (Group::Stock, "stock", Checker::stock),
    ];
    let checks = checks.iter().filter(|(group, ..)| options.groups.is_empty() || options.groups.contains(group));
    let checks = checks.flat_map(|(_, name, check)| TARGETS.map(|target| (name, check, target)));
    tools::report(checks.map(|(name, check, target)| (format!("{}, {name}", target.name), check(&checker, target))))
}
