//! The two instruction sets, as Debian, Kbuild and the cross compilers name them.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::tools::{self, Tool};

pub struct Target {
    /// Debian's name.
    pub name: &'static str,
    /// The first release that has it.
    pub suite: &'static str,
    /// The package that depends on the current stock kernel.
    pub stock: &'static str,
    /// Kbuild's `ARCH`.
    pub arch: &'static str,
    pub triple: &'static str,
    /// The name of its dynamic linker.
    pub linker: &'static str,
    pub gcc: Tool,
    /// The flags for the modelled core.
    pub tuning: &'static [&'static str],
    pub user_qemu: (Tool, &'static [&'static str]),
    pub system_qemu: (Tool, &'static [&'static str]),
}

pub const RISCV64: Target = Target {
    name: "riscv64",
    suite: "trixie",
    stock: "linux-image-riscv64",
    arch: "riscv",
    triple: "riscv64-linux-gnu",
    linker: "ld-linux-riscv64-lp64d.so.1",
    gcc: tools::LINUX_GCC,
    tuning: &[],
    user_qemu: (tools::USER_QEMU, &[]),
    system_qemu: (tools::QEMU, &["-bios", OPENSBI]),
};

pub const ARM64: Target = Target {
    name: "arm64",
    suite: "bookworm",
    stock: "linux-image-cloud-arm64",
    arch: "arm64",
    triple: "aarch64-linux-gnu",
    linker: "ld-linux-aarch64.so.1",
    gcc: tools::A64_GCC,
    tuning: &["-mcpu=cortex-a55"],
    user_qemu: (tools::A64_USER_QEMU, &["-cpu", "cortex-a76"]),
    system_qemu: (tools::A64_QEMU, &["-cpu", "cortex-a76"]),
};

pub const TARGETS: [&Target; 2] = [&RISCV64, &ARM64];
pub const OPENSBI: &str = "/usr/lib/riscv64-linux-gnu/opensbi/generic/fw_jump.elf";

impl Target {
    /// The compiler of Linux programs.
    pub fn compiler(&self) -> Result<Command> {
        let mut gcc = self.gcc.command()?;
        let has_libc = Path::new("/usr").join(self.triple).join("lib/libc.a").exists();
        ensure!(has_libc, "the C library is missing: install Debian's libc6-dev-{}-cross", self.name);
        gcc.arg("-O2");
        Ok(gcc)
    }

    /// Builds one of our own programs.
    pub fn build(&self, source: &Path, elf: &Path, flags: &[&str]) -> Result<()> {
        let mut gcc = self.compiler()?;
        gcc.args(["-Wall", "-Wextra", "-Werror", "-I", concat!(env!("CARGO_MANIFEST_DIR"), "/../../guest/include")]);
        tools::output(gcc.arg(source).args(flags).arg("-o").arg(elf)).map(drop)
    }

    /// A command that runs a Linux program, for a minute at most.
    pub fn qemu(&self) -> Result<Command> {
        let (qemu, options) = self.user_qemu;
        qemu.require()?;
        let mut command = tools::TIMEOUT.command()?;
        command.args(["--foreground", "60", qemu.name, "-L", &format!("/usr/{}", self.triple)]).args(options);
        Ok(command)
    }
}
