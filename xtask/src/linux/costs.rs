//! Measures the constants of the stand-ins: the same loops run on the real software, and on a stand-in that is free.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::target::{OPENSBI, RISCV64};
use super::{Linux, Target, kernels};
use crate::runner::Run;
use crate::{files, tools};

const ROUNDS: u64 = 2000;
/// Another point release of the kernel has another layout.
const TOLERANCE: f64 = 0.1;

/// The key of each numbered region, how often a round pays it, and which other region it holds how often.
type Table = &'static [(&'static str, f64, (usize, f64))];

const KERNEL: Table = &[
    ("kernel.syscall", 1.0, (0, 0.0)),
    ("kernel.transfer", 2.0, (0, 2.0)),
    ("kernel.mapping", 2.0, (0, 2.0)),
    ("kernel.page_fault", 1.0, (0, 0.0)),
    ("kernel.switch", 2.0, (0, 2.0)),
    ("kernel.signal", 1.0, (0, 2.0)),
    ("kernel.split", 4.0, (2, 1.0)),
];
const FIRMWARE: Table = &[
    ("firmware.call", 1.0, (0, 0.0)),
    ("firmware.rdtime", 1.0, (0, 0.0)),
    ("firmware.misaligned", 2.0, (0, 0.0)),
    ("firmware.timer", 1.0, (0, 2.0)),
];

fn round(run: &Run, number: usize) -> Result<f64> {
    let name = format!("work {number}");
    let region =
        run.json["regions"].as_array().and_then(|regions| regions.iter().find(|region| region["name"] == name));
    Ok(region.and_then(|region| region["cycles"].as_f64()).with_context(|| format!("there is no {name}"))?
        / ROUNDS as f64)
}

impl Linux<'_> {
    fn run(&self, file: &Path, options: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Result<Run> {
        let mut command = self.model.command();
        command.args(options);
        Run::of(command, file).and_then(|run| run.exited(&[0]).and(Ok(run)))
    }

    /// `options` make the stand-in run `elf`.
    fn compare(&self, table: Table, real: &Run, elf: &Path, options: &[&str]) -> Result<String> {
        let zeros = table.iter().map(|(key, ..)| format!("--set={key}=0"));
        let free = self.run(elf, zeros.chain(options.iter().map(|option| option.to_string())))?;
        let extra = |number| anyhow::Ok(round(real, number)? - round(&free, number)?);
        let (mut text, mut fits) = (String::new(), true);
        for (number, &(key, times, (other, others))) in table.iter().enumerate() {
            let (measured, preset) = (
                (extra(number)? - others * extra(other)?) / times,
                real.number(&format!("/config/{}", key.replace('.', "/")))?,
            );
            fits &= (measured - preset as f64).abs() <= TOLERANCE * measured;
            write!(text, "\n          {key:<20} {measured:>6.0} cycles; the preset has {preset}")?;
        }
        ensure!(fits, "the preset is over 10% off{text}");
        Ok(text)
    }

    pub(super) fn costs(&self, target: &Target) -> Result<String> {
        let (folder, rounds) = (tempfile::tempdir()?, format!("-DROUNDS={ROUNDS}"));
        let elf = folder.path().join("costs");
        target.build(&files::validation("linux/kernel-costs.c"), &elf, &["-static", &rounds])?;
        let real = self.run(&kernels::small(target, self.jobs)?.join("Image"), [Path::new("--run"), &elf])?;
        let mut texts = vec![self.compare(KERNEL, &real, &elf, &[])];
        if target.name == RISCV64.name {
            let mut gcc = target.compiler()?;
            gcc.args([
                "-nostdlib",
                "-static",
                "-Wl,-N,-Ttext=0x80200000,--build-id=none,--no-warn-rwx-segments",
                &rounds,
            ]);
            tools::output(gcc.arg(files::validation("linux/firmware-costs.S")).arg("-o").arg(&elf))?;
            texts.push(self.compare(FIRMWARE, &self.run(&elf, ["--bios", OPENSBI])?, &elf, &["--append="]));
        }
        let fits = texts.iter().all(Result::is_ok);
        let text: String = texts.into_iter().map(|text| text.unwrap_or_else(|error| format!("\n{error:#}"))).collect();
        ensure!(fits, "{text}");
        Ok(format!("the presets are within 10%{text}"))
    }
}
