//! Boots the kernels in every way that users can.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::target::{ARM64, OPENSBI, RISCV64};
use super::{Linux, Target, images, kernels, programs};
use crate::runner::Run;
use crate::{files, tools};

/// Ends a boot that has gone astray.
const LIMIT: [&str; 2] = ["--max-instructions", "5G"];

fn text(path: &Path) -> &str {
    path.to_str().expect("the cache has a UTF-8 path")
}

fn has(run: &Run, lines: &[&str]) -> Result<()> {
    run.exited(&[0])?;
    let missing: Vec<_> = lines.iter().filter(|line| !run.output.contains(**line)).collect();
    ensure!(missing.is_empty(), "it did not print {missing:?}\n{}", tools::last_lines(&run.output));
    Ok(())
}

/// All that two runs of one input must share.
fn counts(run: &Run) -> Value {
    let mut json = run.json.clone();
    json["host"].take();
    json
}

impl Linux<'_> {
    fn boot(&self, kernel: &Path, options: &[&str], input: &str) -> Result<Run> {
        let mut command = self.model.command();
        command.args(LIMIT).args(options);
        Run::with(command, kernel, &[], input)
    }

    fn passes_init(&self, kernel: &Path, options: &[&str]) -> Result<Run> {
        let run = self.boot(kernel, options, "")?;
        has(&run, &["init: PASS"]).with_context(|| format!("{} {options:?}", kernel.display())).and(Ok(run))
    }

    /// From each level and over each firmware.
    pub(super) fn boots(&self, target: &Target) -> Result<String> {
        let (small, stock, initrd) =
            (kernels::small(target, self.jobs)?, kernels::stock(target)?, images::build(target)?.init);
        let other_way = if target.name == RISCV64.name { ["--bios", OPENSBI] } else { ["--el", "2"] };
        let kernels = [stock, small.join("Image"), small.join("vmlinux")];
        let cases: Vec<(&PathBuf, &[&str])> =
            kernels.iter().flat_map(|kernel| [(kernel, &[][..]), (kernel, &other_way)]).collect();
        let runs = tools::parallel(self.jobs, &cases, |(kernel, way)| {
            self.passes_init(kernel, &[&["--initrd", text(&initrd)], *way].concat())
        })?;
        for run in runs.iter().skip(1).step_by(2) {
            // Under VHE the kernel never goes to EL1, but for a moment as it starts. OpenSBI does its own work.
            let (more, less) = if target.name == ARM64.name {
                ("/levels/el2/cycles", "/levels/el1/cycles")
            } else {
                ("/levels/machine/cycles", "/causes/firmware")
            };
            ensure!(run.number(more)? > 5 * run.number(less)?, "{other_way:?} gives {}", run.json["levels"]);
        }
        let again = self.passes_init(&kernels[1], &["--initrd", text(&initrd)])?;
        ensure!(counts(&again) == counts(&runs[2]) && again.output == runs[2].output, "two boots differ");
        let panic = self.boot(&kernels[1], &[], "")?;
        ensure!(
            panic.json["exit"]["reason"] == "panic" && panic.status == Some(124),
            "a panic gives {}",
            panic.json["exit"]
        );
        Ok(format!(
            "the stock kernel, Image and vmlinux reach `init: PASS`, also with {}; two boots are the same",
            other_way[0]
        ))
    }

    pub(super) fn shell(&self, target: &Target) -> Result<String> {
        let (kernel, images) = (kernels::small(target, self.jobs)?.join("Image"), images::build(target)?);
        let typed = "echo $((6 * 7))th\nlat_syscall -N 1 null\nlat_pipe -N 1\nlat_proc -N 1 fork\nlat_sig -N 1 catch\n\
                     hackbench -g 1 -f 4 -l 20\nsleep 1000\nexit\n";
        let run = self.boot(&kernel, &["--initrd", text(&images.shell)], typed)?;
        has(
            &run,
            &["42th", "Simple syscall:", "Pipe latency:", "Process fork+exit:", "Signal handler overhead:", "Time: "],
        )?;
        ensure!(run.number("/causes/idle")? > 990 * 100_000_000, "the sleep was not idle");

        let folder = tempfile::tempdir()?;
        let (disk, original) = (folder.path().join("disk"), files::read(&images.disk)?);
        fs::write(&disk, &original)?;
        let session = |options: &[&str], typed: &str, printed: &str| {
            has(&self.boot(&kernel, &[&["--disk", text(&disk)], options].concat(), typed)?, &[printed])
        };
        let write = "echo $((6 * 7))th >/note; sync; echo 3 >/proc/sys/vm/drop_caches; cat /note; exit\n";
        session(&[], write, "42th")?;
        ensure!(files::read(&disk)? == original, "the disk was changed without --disk-write");
        session(&["--disk-write"], write, "42th")?;
        session(&[], "cat /note; exit\n", "42th")?;
        Ok("typed commands run lmbench and hackbench; a root file system mounts from --disk".into())
    }

    /// A boot that is saved and resumed, at several points.
    pub(super) fn resumes(&self, target: &Target) -> Result<String> {
        let (kernel, images) = (kernels::small(target, self.jobs)?.join("Image"), images::build(target)?);
        let (disk, typed) = (
            ["--disk", text(&images.disk)],
            "ls -R /bin /sys >/list; sync; head -c 200000 /bin/busybox | gzip -1 | md5sum; sleep 1; exit\n",
        );
        let whole = self.boot(&kernel, &disk, typed)?;
        let total = whole.number("/instructions")?;
        let points = [total / 50, total / 3, total * 2 / 3, total * 19 / 20];
        tools::all(self.jobs, &points, |point| {
            let file = tempfile::NamedTempFile::new()?;
            let options = ["--checkpoint", text(file.path()), "--checkpoint-at", &point.to_string()];
            let saving = self.boot(&kernel, &[&disk[..], &options].concat(), typed)?;
            // At the first point no input has been read yet. At the others, the checkpoint holds it.
            let resumed = self.boot(file.path(), &disk, if *point == points[0] { typed } else { "" })?;
            ensure!(counts(&saving) == counts(&whole), "saving at {point} moves a count");
            ensure!(
                counts(&resumed) == counts(&whole) && whole.output.ends_with(&resumed.output),
                "resuming at {point} moves a count"
            );
            Ok(())
        })?;
        Ok(format!("{} checkpoints of a boot from a disk give its counts exactly", points.len()))
    }

    pub(super) fn runs_on(&self, target: &Target, kernel: &Path, options: &[&str]) -> Result<String> {
        let folder = programs::Calls::prepare(target, &[])?;
        let mut command = self.model.command();
        command.args(LIMIT).args(options).arg("--run").arg(&folder.elf);
        let run = folder.judge(command, kernel)?;
        let (own, boot) = (run.number("/instructions")?, run.number("/skipped/instructions")?);
        ensure!(boot > 10_000_000, "the report has the boot in it");
        Ok(format!("--run passes on a dynamic program's input, output and exit code; {own} instructions after {boot}"))
    }
}
