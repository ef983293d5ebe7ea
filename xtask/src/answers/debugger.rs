//! A real gdb on the stub, and the profile and the commit log beside what a program's source and QEMU tell.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use guests::target::{RISCV64, TARGETS, Target};

use super::Answers;
use crate::files;
use crate::runner::Run;
use crate::tools::{self, GDB, TIMEOUT};

/// Each command, and what gdb must then print.
const SESSION: [(&str, &str); 12] = [
    ("break fibonacci if number == 12", "Breakpoint 1 at"),
    ("continue", "fibonacci (number=12)"),
    ("print calls", "= 3\n"),
    ("print untouched[2000]", "= 0\n"),
    ("backtrace", "in main ("),
    ("next", "return number < 2"),
    ("print calls * 1000", "= 4000\n"),
    ("stepi", ""),
    ("print $key_t_lo != 0", "= 1\n"),
    ("delete", ""),
    ("set var calls = 7", ""),
    ("continue", "exited normally"),
];

fn build(target: &Target, folder: &Path, kind: &str) -> Result<()> {
    target.build(&files::validation("answers/calls.c"), &folder.join("calls"), &["-O0", "-g", kind])
}

impl Answers<'_> {
    fn debug(&self, target: &Target, kind: &str) -> Result<()> {
        let folder = tempfile::tempdir()?;
        build(target, folder.path(), kind)?;
        let mut command = self.model.command();
        command.current_dir(&folder).args(["calls", "--gdb", "0", "--json", "debugged.json"]);
        let mut stub = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let (mut errors, mut line) = (BufReader::new(stub.stderr.take().context("it has no errors")?), String::new());
        errors.read_line(&mut line)?;
        let connect = line.trim().strip_prefix("Waiting for gdb: ").with_context(|| line.clone())?;
        let mut gdb = TIMEOUT.command()?;
        gdb.current_dir(&folder).args([
            "60",
            GDB.name,
            "-batch",
            "-nx",
            "calls",
            "-ex",
            &format!("set sysroot /usr/{}", target.triple),
        ]);
        let said =
            tools::output(gdb.args(["-ex", connect]).args(SESSION.iter().flat_map(|(command, _)| ["-ex", command])));
        if said.is_err() {
            stub.kill()?;
        }
        let (status, said) = (stub.wait()?, said?);
        SESSION.iter().try_fold(&*said, |rest, (command, sign)| {
            rest.split_once(sign).map(|it| it.1).with_context(|| format!("`{command}`:\n{said}"))
        })?;

        let mut plain = self.model.command();
        plain.current_dir(&folder);
        let debugged: serde_json::Value = serde_json::from_slice(&files::read(&folder.path().join("debugged.json"))?)?;
        ensure!(
            status.success() && debugged["causes"] == Run::of(plain, "calls".as_ref())?.json["causes"],
            "gdb has moved a count"
        );
        Ok(())
    }

    pub(super) fn gdb(&self) -> Result<String> {
        GDB.require()?;
        for (target, kind) in TARGETS.into_iter().flat_map(|target| ["-static", "-pie"].map(|kind| (target, kind))) {
            self.debug(target, kind).with_context(|| format!("{}, {kind}", target.name))?;
        }
        Ok("gdb stops, steps, reads and writes on both instruction sets, and moves no count".into())
    }

    fn profile(&self, target: &Target, folder: &Path) -> Result<()> {
        let mut command = self.model.command();
        command.current_dir(folder).args(["--profile", "profile.csv", "--folded", "folded", "--commit-log", "log"]);
        let cycles = Run::with(command, "calls".as_ref(), &["jump"], "")?.number("/cycles")?;
        let [profile, folded] =
            ["profile.csv", "folded"].map(|name| files::read_text(&folder.join(name)).unwrap_or_default());
        let sum = |text: &str, gap: char| {
            text.lines().filter_map(|line| line.rsplit(gap).next()?.parse::<u64>().ok()).sum::<u64>()
        };
        ensure!(
            [sum(&profile, ','), sum(&folded, ' ')] == [cycles; 2],
            "{}: the profiles do not sum to {cycles}",
            target.name
        );
        ensure!(
            profile.lines().any(|line| line.starts_with("fibonacci,") && line.contains("calls.c,9,issue,,")),
            "line 9 has no cycles"
        );
        let has = |stack: &str| folded.lines().any(|line| line.contains(stack));
        let (deepest, too_deep) = (format!(";main{} ", ";fibonacci".repeat(15)), ";fibonacci".repeat(16));
        ensure!(
            has(&deepest) && !has(&too_deep) && has(";main;descend;descend;descend;descend ") && !has("descend;fib"),
            "{folded}"
        );
        Ok(())
    }

    /// Within `fibonacci`, each instruction's pc and the first argument's register before it.
    fn beside_qemu(&self, target: &Target, folder: &Path) -> Result<()> {
        let symbols = tools::output(
            std::process::Command::new(format!("{}-nm", target.triple)).current_dir(folder).args(["-S", "calls"]),
        )?;
        let fields: Vec<_> =
            symbols.lines().find(|line| line.ends_with(" fibonacci")).context("no symbol")?.split(' ').collect();
        let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
        let (start, size) = hex(fields[0]).zip(hex(fields[1])).context("no address")?;
        let filter = format!("{start:#x}+{size:#x}");
        tools::output(target.qemu()?.current_dir(folder).args([
            "-singlestep",
            "-d",
            "cpu,nochain",
            "-dfilter",
            &filter,
            "-D",
            "qemu",
            "calls",
        ]))?;
        let (pc, result, own) =
            if target.name == RISCV64.name { (" pc ", "x10/a0", "x10") } else { ("PC=", "X00=", "x0") };
        let first = |text: &str| hex(text.split_whitespace().next()?);
        let theirs = files::read_text(&folder.join("qemu"))?;
        let theirs: Vec<_> =
            theirs.split(pc).filter_map(|state| Some((first(state)?, first(state.split_once(result)?.1)?))).collect();
        let (log, mut value, mut ours) = (files::read_text(&folder.join("log"))?, 0, Vec::new());
        for words in log.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            ours.extend(hex(words[3]).filter(|pc| (start..start + size).contains(pc)).map(|pc| (pc, value)));
            value = words.iter().position(|word| *word == own).and_then(|at| hex(words[at + 1])).unwrap_or(value);
        }
        ensure!(
            ours.len() > 10_000 && ours == theirs,
            "{}: our {} instructions are not QEMU's {}",
            target.name,
            ours.len(),
            theirs.len()
        );
        Ok(())
    }

    pub(super) fn records(&self) -> Result<String> {
        for target in TARGETS {
            let folder = tempfile::tempdir()?;
            build(target, folder.path(), "-pie").and_then(|()| self.profile(target, folder.path()))?;
            build(target, folder.path(), "-static").and_then(|()| self.profile(target, folder.path()))?;
            self.beside_qemu(target, folder.path())?;
        }
        Ok("profiles have the source's lines and calls, and the commit log has QEMU's values".into())
    }
}
