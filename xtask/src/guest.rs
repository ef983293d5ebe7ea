//! Compiling programs for the workloads' runtime.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::files;
use crate::tools::{self, GCC, OBJCOPY};

pub const TARGET: [&str; 3] = ["-march=rv64gc", "-mabi=lp64d", "-mcmodel=medany"];
/// For our own code, on either instruction set.
pub const OPTIONS: [&str; 9] = [
    "-O2",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffreestanding",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-ffunction-sections",
    "-fdata-sections",
];

/// A file of the workloads' runtime.
pub fn runtime(name: &str) -> PathBuf {
    files::validation("workloads/runtime").join(name)
}

/// The compiler, set up for our own code.
pub fn compiler() -> Result<Command> {
    let mut gcc = GCC.command()?;
    gcc.args(TARGET).args(OPTIONS).arg("-I").arg(runtime(""));
    Ok(gcc)
}

/// Builds `elf` from the runtime and `inputs`, which may be sources or objects.
pub fn link(inputs: &[PathBuf], flags: &[String], elf: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let linked = folder.path().join("linked");
    let mut gcc = compiler()?;
    gcc.args(["-nostdlib", "-Wl,--gc-sections,--strip-debug,--no-warn-rwx-segments", "-T"]).arg(runtime("link.ld"));
    gcc.arg(runtime("crt0.S")).args(inputs).args(["runtime.c", "vm.c", "modes.S"].map(runtime));
    tools::output(gcc.args(flags).arg("-o").arg(&linked))?;
    // The names of temporary objects would make every build differ.
    tools::output(OBJCOPY.command()?.args(["--wildcard", "--strip-symbol=*.o"]).arg(&linked))?;
    files::write(elf, files::read(&linked)?)
}

/// The flag that gives the compiler a C library.
pub fn picolibc() -> Result<String> {
    let found = tools::output(GCC.command()?.arg("-print-file-name=picolibc.specs"))?;
    // GCC echoes the bare name of a file that it cannot find.
    ensure!(
        Path::new(found.trim()).is_absolute(),
        "picolibc is missing: install Debian's picolibc-riscv64-unknown-elf"
    );
    Ok("--specs=picolibc.specs".into())
}
