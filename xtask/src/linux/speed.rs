//! CPU time beside QEMU's, for Linux programs and for a boot. A time never fails.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::{Linux, Target, images, kernels};
use crate::files;
use crate::speed::{MAIN, measure};

impl Linux<'_> {
    pub(super) fn programs_speed(&self, target: &Target) -> Result<String> {
        let (mut text, mut product) = (String::new(), 1.0);
        for workload in MAIN {
            let (folder, name) = (tempfile::tempdir()?, workload.name);
            let (object, elf) = (folder.path().join("workload.o"), folder.path().join(name));
            let flags = [&["-fno-math-errno", "-fno-strict-aliasing", "-fno-pie"], target.tuning].concat();
            workload.compile_repeatable(target.compiler()?.args(&flags), &object)?;
            let [repeat, object] = [files::validation("speed/repeat.c"), object].map(|path| path.display().to_string());
            let rounds = format!("-DROUNDS={}", workload.rounds);
            target.build(
                &files::validation("linux/speed.c"),
                &elf,
                &[&flags[..], &[&repeat, &object, &rounds, "-static", "-lm"]].concat(),
            )?;
            let (qemu, ours) = (
                measure::cpu_time(target.qemu()?.arg(&elf), 2)?,
                measure::cpu_time(self.model.command().arg(&elf), 2)?,
            );
            ensure!(qemu.checksum == ours.checksum, "{name} has another checksum under QEMU");
            product *= ours.seconds / qemu.seconds;
            write!(
                text,
                "\n          {name:<14} {:5.2} s, QEMU {:4.2} s: {:4.1}",
                ours.seconds,
                qemu.seconds,
                ours.seconds / qemu.seconds
            )?;
        }
        Ok(format!(
            "{:.1} times QEMU's CPU time, as a geometric mean{text}",
            f64::powf(product, 1.0 / MAIN.len() as f64)
        ))
    }

    pub(super) fn boot_speed(&self, target: &Target) -> Result<String> {
        let (kernel, initrd) = (kernels::stock(target)?, images::build(target)?.init);
        let mut qemu = target.system_qemu.0.command()?;
        qemu.args(["-M", "virt", "-m", "1024", "-nographic", "-nic", "none", "-no-reboot", "-append", "earlycon"])
            .args(target.system_qemu.1);
        let (theirs, _) = measure::once(qemu.arg("-kernel").arg(&kernel).arg("-initrd").arg(&initrd))?;
        let boot = |options: &[&str]| {
            anyhow::Ok(measure::once(self.model.command().args(options).arg("--initrd").arg(&initrd).arg(&kernel))?.0)
        };
        let (timed, functional) = (boot(&[])?, boot(&["--functional"])?);
        Ok(format!(
            "{timed:.1} s timed, {:.1} times QEMU's {theirs:.1} s; {functional:.1} s functional",
            timed / theirs
        ))
    }
}
