//! Linux programs, without a kernel and under QEMU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{Linux, Target};
use crate::runner::Run;
use crate::{debian, files, third_party, tools};

/// `validation/linux/calls.c`, in a folder with its input.
pub struct Calls {
    folder: TempDir,
    pub elf: PathBuf,
}

impl Calls {
    pub fn prepare(target: &Target, flags: &[&str]) -> Result<Calls> {
        let folder = tempfile::tempdir()?;
        let elf = folder.path().join("calls");
        target.build(&files::validation("linux/calls.c"), &elf, &[flags, &["-lm"]].concat())?;
        fs::create_dir(folder.path().join("work"))?;
        files::write(&folder.path().join("named"), "a file\n")?;
        Ok(Calls { folder, elf })
    }

    /// A kernel's log may come before its errors.
    fn expect(&self, status: Option<i32>, output: &str, errors: &str) -> Result<()> {
        ensure!(
            status == Some(3) && output == "a file\nits input\n" && errors.lines().any(|line| line == "0 failures"),
            "{status:?}\n{output}{errors}"
        );
        Ok(())
    }

    /// Runs it, or a kernel that runs it.
    pub fn judge(&self, mut command: Command, file: &Path) -> Result<Run> {
        command.current_dir(self.folder.path().join("work"));
        let run = Run::with(command, file, &["../named"], "its input\n")?;
        self.expect(run.status, &run.output, &run.errors).and(Ok(run))
    }
}

/// The lines of a program's output that do not tell the time.
fn timeless(output: &str) -> Vec<&str> {
    let tells_time = |line: &str| {
        ["ticks", "time", "/Sec", "10 secs", "Errors detected", "CoreMark 1.0", "Correct operation"]
            .iter()
            .any(|word| line.contains(word))
    };
    output.lines().filter(|line| !tells_time(line)).collect()
}

impl Linux<'_> {
    /// Fails unless it prints here what it does under QEMU, `wanted` among that, and exits with 0.
    fn as_under_qemu(
        &self,
        target: &Target,
        (elf, arguments, input): (&Path, &[&str], &str),
        sysroot: Option<&Path>,
        wanted: &str,
    ) -> Result<u64> {
        let (theirs, ours) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let (mut qemu, mut command) = (target.qemu()?, self.model.command());
        if let Some(sysroot) = sysroot {
            qemu.arg("-L").arg(sysroot);
            command.arg("--sysroot").arg(sysroot);
        }
        let expected = tools::feed(qemu.current_dir(&theirs).arg(elf).args(arguments), input)?;
        command.current_dir(&ours);
        let run = Run::with(command, elf, arguments, input)?;
        run.exited(&[0])?;
        let expected = String::from_utf8_lossy(&expected.stdout);
        ensure!(
            timeless(&run.output) == timeless(&expected) && expected.contains(wanted),
            "QEMU prints\n{expected}\nand we print\n{}",
            run.output
        );
        run.number("/instructions")
    }

    pub(super) fn system_calls(&self, target: &Target) -> Result<String> {
        // Debian has no start-up file for a static PIE on RV64.
        let kinds = ["-static", "-pie", "-no-pie", "-static-pie"];
        let kinds = &kinds[..if Path::new("/usr").join(target.triple).join("lib/rcrt1.o").exists() { 4 } else { 3 }];
        tools::all(self.jobs, kinds, |kind| {
            let calls = Calls::prepare(target, &[kind])?;
            let qemu = tools::feed(
                target.qemu()?.current_dir(calls.folder.path().join("work")).arg(&calls.elf).arg("../named"),
                "its input\n",
            )?;
            let [output, errors] = [&qemu.stdout, &qemu.stderr].map(|bytes| String::from_utf8_lossy(bytes));
            calls.expect(qemu.status.code(), &output, &errors).context("under QEMU")?;
            let counts = |options: &[&str]| {
                let mut command = self.model.command();
                command.args(options);
                let json = calls.judge(command, &calls.elf).with_context(|| format!("{kind} {options:?}"))?.json;
                anyhow::Ok(["cycles", "causes", "events", "warnings"].map(|field| json[field].clone()))
            };
            counts(&["--functional"])?;
            let slow = [
                "--set=engine.memo=false",
                "--set=engine.shortcuts=false",
                "--set=engine.filters=false",
                "--set=engine.blocks=false",
            ];
            ensure!(counts(&[])? == counts(&slow)?, "{kind}: the speed-ups move a count");
            Ok(())
        })?;
        Ok(format!("files, memory, threads, waits and signals behave as under QEMU, linked {}", kinds.join(", ")))
    }

    pub(super) fn coremark(&self, target: &Target) -> Result<String> {
        let (source, folder) = (third_party::sources()?.join("eembc_coremark"), tempfile::tempdir()?);
        let (elf, mut gcc) = (folder.path().join("coremark"), target.compiler()?);
        gcc.current_dir(&source).args(["-I.", "-Ilinux64", "-DFLAGS_STR=\"-O2\"", "linux64/core_portme.c"]);
        tools::output(gcc.args(files::list(&source, &["c"])?).arg("-o").arg(&elf))?;
        let count =
            self.as_under_qemu(target, (&elf, &["0", "0", "0x66", "200"], ""), None, "crcfinal      : 0x382f")?;
        Ok(format!("its checksums are QEMU's, after {count} instructions"))
    }

    pub(super) fn mbed_tls(&self, target: &Target) -> Result<String> {
        let source = debian::source("bookworm", "mbedtls")?;
        let built = files::cached("linux", &format!("mbedtls-{}", target.name), |work, kept| {
            let sources =
                [files::list(&source.join("library"), &["c"])?, vec![source.join("programs/test/selftest.c")]].concat();
            let compile = |file: &PathBuf| {
                tools::output(
                    target.compiler()?.current_dir(work).args(["-w", "-c", "-I"]).arg(source.join("include")).arg(file),
                )
            };
            tools::parallel(self.jobs, &sources, compile)?;
            tools::output(target.compiler()?.args(files::list(work, &["o"])?).arg("-o").arg(kept.join("selftest")))
                .map(drop)
        })?;
        // That one spins for seconds of real time.
        let count = self.as_under_qemu(
            target,
            (&built.join("selftest"), &["--exclude", "timing"], ""),
            None,
            "All tests PASS",
        )?;
        Ok(format!("its self-tests pass, in {count} instructions"))
    }

    pub(super) fn sqlite(&self, target: &Target) -> Result<String> {
        let readline = if target.suite == "bookworm" { "libreadline8" } else { "libreadline8t64" };
        let root = debian::binaries(
            target.suite,
            target.name,
            &["sqlite3", "libsqlite3-0", "libc6", readline, "libtinfo6", "zlib1g"],
        )?;
        if !root.join("lib").exists() {
            std::os::unix::fs::symlink("usr/lib", root.join("lib"))?;
        }
        let script = files::read_text(&files::validation("linux/workload.sql"))?;
        let count =
            self.as_under_qemu(target, (&root.join("usr/bin/sqlite3"), &["test.db"], &script), Some(&root), "\nok\n")?;
        Ok(format!("Debian's shell gives QEMU's answers, after {count} instructions"))
    }
}
