//! `--what-if`: behind the plain run, one more for each protection.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use report::Estimate;

use super::args::RunOptions;
use super::runner::{self, Replay, Runner};
use super::setup;
use crate::{Reason, Report};

const KEY: &str = "what_if.protection";
/// A guest whose instructions change by more than one in this many has acted on the time.
const TOLERANCE: u64 = 100;

pub struct Pricing<'a> {
    runners: Vec<(&'a str, Runner<'a>)>,
    path: PathBuf,
    program: Vec<u8>,
}

impl<'a> Pricing<'a> {
    /// Refuses now what cannot be priced.
    pub fn check(options: &'a RunOptions, path: &Path, program: &[u8]) -> Result<Option<Pricing<'a>>> {
        let mut runners: Vec<(_, Runner)> = Vec::new();
        for name in options.what_if.iter().map(|name| name.trim()) {
            let mut runner = Runner::new(options)?;
            let is_priced = |(key, value, _): (&str, String, &str)| key == KEY && value != "none";
            ensure!(!runner.config.keys().any(is_priced), "--what-if needs a plain run to start from; leave out {KEY}");
            ensure!(
                !options.kernel.disk_write,
                "--what-if runs the guest again, on the same disk; leave out --disk-write"
            );
            runner.config.set(KEY, name).context("--what-if")?;
            let has_terminal = runner.machine(path, program)?.has_terminal();
            ensure!(
                !(has_terminal && runner.input.is_typed()),
                "--what-if cannot repeat what is typed; give the kernel a program with --run, or its input from a file"
            );
            runners.first().into_iter().for_each(|(_, first)| runner.input = first.input.clone());
            if runners.iter().all(|(other, _)| *other != name) {
                runners.push((name, runner));
            }
        }
        Ok((!runners.is_empty()).then(|| Pricing { runners, path: path.into(), program: program.into() }))
    }

    /// What the plain run must read, so that the others can read it again.
    pub fn input(&self) -> Replay {
        self.runners[0].1.input.clone()
    }

    /// `instructions` are those at which the plain run has stopped, from the guest's start.
    pub fn add_to(mut self, report: &mut Report, instructions: u64, has_changed_files: bool) -> Result<()> {
        let is_cut = matches!(report.exit.reason, Reason::InstructionLimit | Reason::CycleLimit | Reason::Stuck);
        if matches!(report.exit.reason, Reason::Interrupted | Reason::Failed) {
            report.warnings.push("nothing was priced, since the plain run did not end".into());
            return Ok(());
        } else if is_cut {
            self.runners.iter_mut().for_each(|(_, runner)| runner.limits = setup::limits(Some(instructions), None));
        }
        let (progress, pool) =
            (runner::progress(self.runners.len())?, runner::pool(NonZero::new(has_changed_files.into()))?);
        let run = |(_, runner): &(_, Runner)| runner.run(&self.path, &self.program, false).inspect(|_| progress.inc(1));
        let runs = pool.install(|| self.runners.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>());
        progress.finish_and_clear();
        for ((name, _), (priced, _)) in self.runners.iter().zip(runs?) {
            let priced = priced.report;
            if priced.exit.reason == Reason::Interrupted {
                report.exit = priced.exit;
            } else if priced.exit.code != report.exit.code {
                report
                    .warnings
                    .push(format!("{name} has no estimate, since its run ended in another way: {}", priced.exit));
            } else {
                if priced.instructions.abs_diff(report.instructions) > report.instructions / TOLERANCE {
                    let count = priced.instructions;
                    report.warnings.push(format!(
                        "under {name} the guest ran {count} instructions, so it may not do the same work"
                    ));
                }
                report.what_if.insert((*name).into(), Estimate::new(report, &priced));
            }
        }
        let repeated = "the program writes files, so its runs took turns, and each found what the last one left";
        report.warnings.extend(has_changed_files.then(|| repeated.into()));
        Ok(())
    }
}
