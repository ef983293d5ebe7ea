//! A program against itself, over disjoint sets of layouts: a 95% interval must hold zero about 19 times in 20.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Build, RegVault, programs};
use crate::linux::target::Target;
use crate::{files, tools};

const TRIALS: u64 = 100;
const LAYOUTS: u64 = 5;
const PROGRAMS: [&str; 4] = ["bytecode_vm", "hash_table", "lz_compress", "quicksort"];
/// With a true rate of 95%, fewer happens once in 230 times.
const LEAST: usize = 89;

impl RegVault<'_> {
    fn trial(&self, build: Build, objects: &Path, trial: u64) -> Result<[f64; 2]> {
        let folder = tempfile::tempdir()?;
        for index in 0..2 * LAYOUTS {
            let (side, seed) = (folder.path().join((index / LAYOUTS).to_string()), 2 * LAYOUTS * trial + index);
            std::fs::create_dir_all(&side)?;
            let mut cc = self.cc(&format!("--layout {seed}"), build);
            tools::output(cc.args(files::list(objects, &["o"])?).arg("-o").arg(side.join(seed.to_string())))?;
        }
        tools::output(self.model.command().current_dir(&folder).args([
            "compare",
            "0",
            "1",
            "--jobs=1",
            "--json=result",
        ]))?;
        let result: Value = serde_json::from_slice(&files::read(&folder.path().join("result"))?)?;
        let end = |index: usize| result["overhead"]["interval"][index].as_f64().context("there is no interval");
        Ok([end(0)?, end(1)?])
    }

    pub(super) fn coverage(&self, target: &'static Target) -> Result<String> {
        let build = Build::all(target)[0];
        let objects = tools::parallel(self.jobs, &PROGRAMS, |name| {
            let folder = tempfile::tempdir()?;
            tools::output(
                self.cc("--protect none", build).current_dir(&folder).arg("-c").args(programs::workload(name)),
            )?;
            Ok(folder)
        })?;
        let intervals = tools::parallel(self.jobs, &Vec::from_iter(0..TRIALS), |&trial| {
            self.trial(build, objects[trial as usize % objects.len()].path(), trial)
        })?;
        let held = intervals.iter().filter(|[low, high]| *low <= 0.0 && 0.0 <= *high).count();
        let mut widths: Vec<_> = intervals.iter().map(|[low, high]| (high - low) / 2.0).collect();
        widths.sort_by(f64::total_cmp);
        let line = format!(
            "{held} of {TRIALS} intervals hold zero; they are from ±{:.3} to ±{:.2} points",
            widths[0],
            widths[widths.len() - 1]
        );
        ensure!(held >= LEAST && widths[0] > 0.0, "{line}");
        Ok(line)
    }
}
