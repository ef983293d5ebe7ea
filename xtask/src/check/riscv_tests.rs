//! The ISA tests of riscv-tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::runner::Run;
use crate::tools::{self, GCC};
use crate::{files, guest, third_party};

/// Each suite, and its environments: `p` is physical memory, and `v` is U mode under demand paging.
const SUITES: [(&str, &str); 8] =
    [("ui", "pv"), ("um", "pv"), ("ua", "pv"), ("uf", "pv"), ("ud", "pv"), ("uc", "pv"), ("si", "p"), ("mi", "p")];

pub struct Test {
    pub name: String,
    pub elf: PathBuf,
    source: PathBuf,
    environment: char,
}

pub fn list() -> Result<Vec<Test>> {
    let (isa, folder) = (third_party::sources()?.join("riscv-tests/isa"), files::scratch("riscv-tests")?);
    let mut tests = Vec::new();
    for (suite, environments) in SUITES {
        let sources = files::list(&isa.join(format!("rv64{suite}")), &["S"])?;
        ensure!(!sources.is_empty(), "{} has no rv64{suite} tests: delete it to download it again", isa.display());
        for environment in environments.chars() {
            for source in &sources {
                let name = format!("rv64{suite}-{environment}-{}", files::stem(source));
                tests.push(Test { elf: folder.join(format!("{name}.elf")), name, source: source.clone(), environment });
            }
        }
    }
    Ok(tests)
}

impl Test {
    pub fn build(&self) -> Result<()> {
        let (top, folder) = (third_party::sources()?, tempfile::tempdir()?);
        let (environment, built) =
            (top.join(format!("riscv-test-env/{}", self.environment)), folder.path().join("test"));
        let mut gcc = GCC.command()?;
        gcc.args("-march=rv64g -mabi=lp64d -mcmodel=medany -static -fvisibility=hidden -nostdlib -w".split(' '));
        gcc.arg("-I").arg(&environment).arg("-I").arg(top.join("riscv-tests/isa/macros/scalar"));
        gcc.arg(&self.source);
        if self.environment == 'v' {
            self.add_kernel(&mut gcc, &environment)?;
        }
        tools::output(gcc.arg("-T").arg(environment.join("link.ld")).arg("-o").arg(&built))?;
        files::write(&self.elf, files::read(&built)?)
    }

    fn add_kernel(&self, gcc: &mut Command, environment: &Path) -> Result<()> {
        // ENTROPY decides which frames back the test's pages.
        gcc.args(["-std=gnu99", "-O2", &format!("-DENTROPY=0x{}", &files::hash(&self.name)[..7])]);
        gcc.args([&guest::picolibc()?, "-Wl,--no-gc-sections,--wrap=wtf"]);
        gcc.args(["entry.S", "string.c", "vm.c"].map(|file| environment.join(file)));
        gcc.arg(files::validation("check/paged_tests.S"));
        Ok(())
    }

    /// Fails unless the run ended as it does on Rocket.
    pub fn judge(&self, run: &Run) -> Result<()> {
        // Rocket traps on a misaligned access, and neither environment expects that.
        match self.name.as_str() {
            // The code for an unexpected trap is 668, which does not fit an exit status.
            "rv64ui-p-ma_data" => run.exited(&[255, 668 % 256]),
            // 64 + mcause, from `paged_tests.S`.
            "rv64ui-v-ma_data" => run.exited(&[68]),
            _ => run.exited(&[0]),
        }
    }
}
