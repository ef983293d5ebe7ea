//! The checks of AArch64: against QEMU, LLVM and published measurements.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::Checker;
use crate::aarch64::{self, decoder, differential, silicon};
use crate::runner::Run;
use crate::tools::{self, A64_GCC};
use crate::{debian, files};

/// `cargo xtask differential` runs a million, from a fresh seed.
const INSTRUCTIONS: usize = 100_000;

impl Checker {
    pub(super) fn a64_instructions(&self) -> Result<String> {
        let decoded = decoder::compare(1, INSTRUCTIONS)?;
        Ok(format!("{}\n{decoded}", differential::compare(&self.model, 1, INSTRUCTIONS, self.jobs)?))
    }

    /// `cargo test` holds the simulator to the same records.
    pub(super) fn a64_guests(&self) -> Result<String> {
        let mut guests = files::list(&files::root().join("tests/cases/programs"), &["elf"])?;
        guests.retain(|elf| files::stem(elf).starts_with("a64-") && !files::stem(elf).contains("beyond-qemu"));
        tools::all(self.jobs, &guests, |elf| {
            let run = aarch64::qemu(elf, files::stem(elf).ends_with("-el2"))?.stdin(Stdio::null()).output()?;
            let code = files::read_text(&elf.with_extension("code"))?.trim().parse().ok();
            let is_same = run.stdout == files::read(&elf.with_extension("out"))? && run.status.code() == code;
            ensure!(is_same, "{}: {}\n{}", files::stem(elf), run.status, String::from_utf8_lossy(&run.stdout));
            Ok(())
        })?;
        Ok(format!("QEMU prints and exits as recorded for {}", guests.len()))
    }

    pub(super) fn qemus_tests(&self) -> Result<String> {
        let tests = debian::source("bookworm", "qemu")?.join("tests/tcg");
        for (name, last_line) in [("hello", "Hello World"), ("memory", "Test complete: PASSED")] {
            let elf = files::scratch("check")?.join(format!("qemu-{name}.elf"));
            let mut gcc = A64_GCC.command()?;
            gcc.current_dir(&tests)
                .args("-w -nostdlib -static -ffreestanding -DCHECK_UNALIGNED=1 -Iminilib".split(' '));
            gcc.args(["-Wl,-Taarch64/system/kernel.ld", "aarch64/system/boot.S", "minilib/printf.c"]);
            tools::output(gcc.arg(format!("multiarch/system/{name}.c")).args(["-lgcc", "-o"]).arg(&elf))?;
            let expected = tools::output(&mut aarch64::qemu(&elf, false)?)?;
            for mode in [None, Some("--functional")] {
                let mut command = self.model.command();
                command.args(mode);
                let run = Run::of(command, &elf)?;
                run.exited(&[0]).context(name)?;
                ensure!(run.output == expected && expected.trim_end().ends_with(last_line), "{name}: {}", run.output);
            }
        }
        Ok("`hello` and `memory` print what they do on QEMU, timed and functional".into())
    }

    pub(super) fn silicon(&self) -> Result<String> {
        Ok(format!("within its bounds\n{}", silicon::compare(&self.model)?))
    }
}
