//! One plan, run in three ways.

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};

use super::Answers;
use crate::files;
use crate::tools::{self, SLURMCTLD, TIME, UNSHARE};

const RUNS: usize = 1000;
/// A shell would run the start of it, and Slurm would expand the rest.
const FOLDER: &str = "a $(touch gone) 'b' \"c\" `d` %j";

impl Answers<'_> {
    pub(super) fn sweeps(&self) -> Result<String> {
        tools::require(&[SLURMCTLD, UNSHARE, TIME])?;
        let top = tempfile::tempdir()?;
        let folder = files::create_folder(top.path().join(FOLDER))?;
        for name in ["kernel.elf", "kernel-a64.elf"] {
            fs::copy(files::root().join("examples").join(name), folder.join(name))?;
        }
        let (entries, seeds) = (Vec::from_iter(0..50), Vec::from_iter(0..10));
        let plan = format!(
            "programs = ['kernel.elf', 'kernel-a64.elf']\n[sweep]\nregvault.clb.entries = {entries:?}\nseed = {seeds:?}\n"
        );
        files::write(&folder.join("plan.toml"), plan)?;
        let simulate = self.model.command().get_program().to_owned();
        let sweep = |mut command: std::process::Command, out: &str| {
            command.current_dir(&folder).args(["sweep", "plan.toml", "--out", out]);
            command
        };

        let (mut timed, began) = (TIME.command()?, Instant::now());
        timed.args(["--format=%P", "--output=load"]).arg(&simulate);
        tools::output(&mut sweep(timed, "alone"))?;
        let (seconds, load) = (began.elapsed().as_secs_f64(), files::read_text(&folder.join("load"))?);
        ensure!(
            load.trim().trim_end_matches('%').parse::<u32>()? > 150,
            "it has used only {load} of a processor; is the host busy?"
        );

        let finished = || files::list(&folder.join("killed/runs"), &["json"]).unwrap_or_default();
        let mut child = sweep(self.model.command(), "killed").stderr(Stdio::null()).spawn()?;
        while finished().len() < RUNS / 2 && child.try_wait()?.is_none() {
            thread::sleep(Duration::from_millis(10));
        }
        child.kill().and_then(|()| child.wait())?;
        let kept = finished().into_iter().map(|path| Ok((files::read(&path)?, path))).collect::<Result<Vec<_>>>()?;
        ensure!(kept.len() < RUNS, "it had ended before it was killed");
        tools::output(&mut sweep(self.model.command(), "killed"))?;
        // Each has the host's time, so one that was repeated would differ.
        ensure!(
            kept.iter().all(|(bytes, path)| files::read(path).is_ok_and(|now| now == *bytes)),
            "a finished run was repeated"
        );

        let mut slurm = UNSHARE.command()?;
        slurm
            .args(["--net", "--uts", "--pid", "--fork", "--mount-proc"])
            .arg(files::validation("answers/with-slurm"))
            .arg(&simulate);
        tools::output(sweep(slurm, "slurm").args(["--slurm", "--jobs", "6"]))?;

        let tables = ["alone", "killed", "slurm"]
            .map(|out| files::read_text(&folder.join(out).join("results.csv")).unwrap_or_default());
        ensure!(
            tables[0].lines().count() == 1 + RUNS && tables.iter().all(|table| *table == tables[0]),
            "the tables differ"
        );
        Ok(format!(
            "{RUNS} runs take {seconds:.1} s at {} of a processor; killed after {} and under Slurm, the table is the same",
            load.trim(),
            kept.len()
        ))
    }
}
