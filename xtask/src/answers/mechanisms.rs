//! The example mechanisms as a user would have them: in crates of their own.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use guests::target::{RISCV64, TARGETS};

use crate::runner::Run;
use crate::{files, tools};

const SIGILL: i32 = 132;

fn run(binary: &Path, folder: &Path, program: &str, arguments: &[&str]) -> Result<Run> {
    let mut command = Command::new(binary);
    command.current_dir(folder).args(["--max-instructions", "10M"]);
    Run::with(command, program.as_ref(), arguments, "")
}

/// The column of a sweep over one key.
fn sweep(binary: &Path, folder: &Path, program: &str, axis: &str, column: &str) -> Result<Vec<u64>> {
    files::write(&folder.join("plan.toml"), format!("[[program]]\n{program}\n[sweep]\n{axis}\n"))?;
    tools::output(Command::new(binary).current_dir(folder).args(["sweep", "plan.toml", "--out", "out"]))?;
    let table = files::read_text(&folder.join("out/results.csv"))?;
    let index =
        table.split([',', '\n']).position(|name| name == column).with_context(|| format!("there is no {column}"))?;
    Ok(table.lines().filter_map(|line| line.split(',').nth(index)?.parse().ok()).collect())
}

fn shadow_stack(binary: &Path, folder: &Path) -> Result<()> {
    for target in TARGETS {
        target.build(&files::validation("answers/calls.c"), &folder.join("calls"), &["-O0"])?;
        let done = run(binary, folder, "calls", &[])?;
        let count = |name: &str| done.number(&format!("/mechanisms/hw_shadow_stack/{name}"));
        ensure!(done.output == "610\n" && done.errors.contains("hw_shadow_stack: "), "{}", done.errors);
        ensure!(
            count("calls")? > 1973 && count("cycles")? == 4 * (count("spills")? + count("fills")?),
            "{}",
            done.errors
        );
        target.build(&files::validation("regvault/hijack.c"), &folder.join("hijack"), &[])?;
        run(binary, folder, "hijack", &["smash"])?.ended("signal", &[SIGILL])?;
        let spills = sweep(
            binary,
            folder,
            "path = 'calls'",
            "hw_shadow_stack.entries = [2, 8, 64]",
            "mechanisms.hw_shadow_stack.spills",
        )?;
        ensure!(matches!(spills[..], [most, some, 0] if most > some && some > 0), "the spills are {spills:?}");
    }
    Ok(())
}

fn key_cache(binary: &Path, folder: &Path) -> Result<()> {
    RISCV64.build(&files::root().join("examples/key-cache/demo.c"), &folder.join("pages"), &[])?;
    let done = run(binary, folder, "pages", &["4"])?;
    ensure!(
        done.output == "signal 11: key 1 has stopped a write\n" && done.errors.contains("key_cache: 2 instructions"),
        "{}",
        done.errors
    );
    ensure!(done.number("/mechanisms/key_cache/causes/stall")? == 4 * 30, "{}", done.errors);
    // Going round five keys is the worst case for four entries: then the instruction misses too.
    let misses = sweep(
        binary,
        folder,
        "path = 'pages'\narguments = [5]",
        "key_cache.entries = [4, 5]",
        "mechanisms.key_cache.misses",
    )?;
    ensure!(misses == [5001, 5], "the misses are {misses:?}");
    Ok(())
}

/// `folder` has the two binaries.
fn check(folder: &Path) -> Result<String> {
    shadow_stack(&folder.join("shadow-stack"), tempfile::tempdir()?.path()).context("the shadow stack")?;
    key_cache(&folder.join("key-cache"), tempfile::tempdir()?.path()).context("the key cache")?;
    Ok("both work, and appear in the report, the JSON and a sweep".into())
}

pub(super) fn outside() -> Result<String> {
    let target = files::scratch("mechanisms")?;
    for name in ["shadow-stack", "key-cache"] {
        let (source, copy) = (files::root().join("examples").join(name), tempfile::tempdir()?);
        let manifest = files::read_text(&source.join("Cargo.toml"))?;
        files::write(&copy.path().join("Cargo.toml"), manifest.replace("\"../..\"", &format!("{:?}", files::root())))?;
        fs::copy(source.join("src/main.rs"), files::create_folder(copy.path().join("src"))?.join("main.rs"))?;
        fs::copy(files::root().join("rust-toolchain.toml"), copy.path().join("rust-toolchain.toml"))?;
        tools::output(Command::new("cargo").current_dir(&copy).args(["build", "--target-dir"]).arg(&target))?;
    }
    check(&target.join("debug"))
}
