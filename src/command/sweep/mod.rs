//! `simulate sweep`: many runs, and one table.

mod folder;
mod page;
mod plan;
mod program;
mod reader;
mod slurm;
mod table;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;

use super::args::SweepOptions;
use super::output::Outputs;
use super::pictures::Pictures;
use super::{interrupt, runner, tell};
use crate::{Exit, Reason, Report};
use folder::{Folder, TABLE};
use plan::{Plan, Run};

const MOST_FAILURES: usize = 10;

struct Sweep {
    plan: Plan,
    folder: Folder,
    runs: Vec<Run>,
    /// That of each run's JSON.
    names: Vec<String>,
}

/// Loads each layout once, and each program under each of its settings.
fn check(plan: &Plan, runs: &[Run]) -> Result<()> {
    let is_first = |run: &Run| run.configuration == 0 && run.values.iter().all(|&value| value == 0);
    let refusal = runs.par_iter().filter(|run| run.layout == 0 || is_first(run)).find_map_first(|run| {
        let program = &plan.programs[run.program];
        let load = || program.machine(run.layout, &plan.config(run)?, tempfile::tempdir()?.path());
        load().err().map(|error| program.name.complain(format!("{}: {error:#}", plan.describe(run))))
    });
    refusal.map_or(Ok(()), Err)
}

impl Sweep {
    /// Fails only if the result cannot be stored.
    fn run(&self, index: usize) -> Result<()> {
        let (run, directory) = (&self.runs[index], self.folder.scratch()?);
        let attempt = || {
            let mut machine =
                self.plan.programs[run.program].machine(run.layout, &self.plan.config(run)?, directory.path())?;
            Ok((runner::finish(&mut machine, self.plan.limits), machine.take_output()))
        };
        let outcome =
            panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(anyhow!("it has panicked")));
        let (report, output) = outcome.unwrap_or_else(|error| {
            let mut report = Report::default();
            report.exit = Exit::new(Reason::Failed).with_message(format!("{error:#}"));
            (report, Vec::new())
        });
        if report.exit.reason == Reason::Interrupted {
            return Ok(());
        }
        self.folder.store(&self.names[index], &self.plan.describe(run), &report, &output)
    }

    fn run_here(&self, pending: &[usize]) -> Result<()> {
        let progress = runner::progress(self.runs.len())?.with_position((self.runs.len() - pending.len()) as u64);
        let wanted = pending.iter().take_while(|_| !interrupt::requested()).par_bridge();
        let done = wanted.try_for_each(|&index| self.run(index).map(|()| progress.inc(1)));
        progress.finish_and_clear();
        done
    }

    fn pending(&self, share: impl Fn(&usize) -> bool + Sync) -> Vec<usize> {
        (0..self.runs.len())
            .into_par_iter()
            .filter(|index| share(index) && !self.folder.is_finished(&self.names[*index]))
            .collect()
    }

    /// Writes the table and the pictures, and gives the exit code.
    fn conclude(&self, options: &SweepOptions, pictures: Pictures) -> Result<i32> {
        let stored: Vec<_> = self.names.par_iter().filter_map(|name| self.folder.load(name)).collect();
        if stored.len() < self.runs.len() {
            let progress = format!("{} of {} runs are finished", stored.len(), self.runs.len());
            ensure!(
                interrupt::requested(),
                "only {progress}; the logs are in slurm/, and the same command submits the rest"
            );
            tell(format_args!("The sweep was interrupted. {progress}, and the same command goes on from there.\n"));
            return Ok(Exit::new(Reason::Interrupted).code);
        }
        let foreign = stored.iter().filter(|it| it.is_foreign).count();
        let foreign = (foreign > 0)
            .then(|| format!("{foreign} results are from another build of the simulator; remove runs/ to repeat them"));
        let reports: Vec<_> = stored.into_iter().map(|it| it.report).collect();
        self.folder.write(TABLE, table::to_csv(self, &reports))?;
        let failures: Vec<_> = self.runs.iter().zip(&reports).filter(|(_, report)| report.exit.code != 0).collect();
        let told = failures
            .iter()
            .take(MOST_FAILURES)
            .map(|(run, report)| format!("{}: {}", self.plan.describe(run), report.exit));
        let count = (!failures.is_empty()).then(|| format!("{} of the runs did not exit with 0", failures.len()));
        let warnings: Vec<_> = count.into_iter().chain(told).chain(foreign).collect();
        warnings.iter().for_each(|warning| tell(format_args!("Warning: {warning}.\n")));
        pictures.draw(|| page::draw(self, &options.plan.to_string_lossy(), &reports, &warnings))?;
        tell(format_args!("The table of {} runs is in {}.\n", reports.len(), options.out.join(TABLE).display()));
        Ok(failures.first().map_or(0, |(_, report)| report.exit.code))
    }
}

pub fn sweep(options: &SweepOptions) -> Result<i32> {
    runner::pool(options.jobs.filter(|_| !options.slurm))?.install(|| {
        let plan = Plan::read(&options.plan)?;
        let runs = plan.runs();
        if options.task.is_empty() {
            check(&plan, &runs).with_context(|| options.plan.display().to_string())?;
        }
        let folder = Folder::open(&options.out)?;
        let names = runs.iter().map(|run| folder.name(&plan, run)).collect();
        let mut sweep = Sweep { plan, folder, runs, names };
        interrupt::watch().context("cannot watch for Ctrl-C")?;
        if let [task, tasks] = options.task[..] {
            return sweep.run_here(&sweep.pending(|index| index.checked_rem(tasks) == Some(task))).and(Ok(0));
        }
        sweep.folder.lock()?;
        let (plan, table) = (&sweep.plan, sweep.folder.path.join(TABLE));
        let own = plan.files.iter().chain([&options.plan]).map(|path| &**path);
        let inputs: Vec<&Path> = plan.programs.iter().flat_map(|program| program.inputs()).chain(own).collect();
        let mut outputs = Outputs::new(&inputs);
        let pictures = outputs.claim(&Some(table)).and_then(|_| Pictures::check(&options.pictures, &mut outputs))?;

        slurm::await_earlier(&sweep)?;
        let pending = sweep.pending(|_| true);
        sweep.folder.adopt(plan, &sweep.names, pending.is_empty())?;
        if pending.len() < sweep.runs.len() {
            tell(format_args!(
                "{} of {} runs are finished already.\n",
                sweep.runs.len() - pending.len(),
                sweep.runs.len()
            ));
        }
        if !interrupt::requested() {
            sweep.folder.tidy();
            if options.slurm && !pending.is_empty() {
                slurm::submit(&sweep, options)
            } else {
                sweep.run_here(&pending)
            }?;
        }
        sweep.conclude(options, pictures)
    })
}
