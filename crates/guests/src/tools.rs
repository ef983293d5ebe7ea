//! The outside programs that the commands need, and how to run them.

use std::env;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};

/// A program on the `PATH`, and the Debian package that has it.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    package: &'static str,
}

pub const GCC: Tool = Tool { name: "riscv64-unknown-elf-gcc", package: "gcc-riscv64-unknown-elf" };
pub const OBJCOPY: Tool = Tool { name: "riscv64-unknown-elf-objcopy", package: "binutils-riscv64-unknown-elf" };
pub const OBJDUMP: Tool = Tool { name: "riscv64-unknown-elf-objdump", package: "binutils-riscv64-unknown-elf" };
pub const QEMU: Tool = Tool { name: "qemu-system-riscv64", package: "qemu-system-misc" };
pub const A64_GCC: Tool = Tool { name: "aarch64-linux-gnu-gcc", package: "gcc-aarch64-linux-gnu" };
pub const A64_OBJDUMP: Tool = Tool { name: "aarch64-linux-gnu-objdump", package: "binutils-aarch64-linux-gnu" };
pub const A64_QEMU: Tool = Tool { name: "qemu-system-aarch64", package: "qemu-system-arm" };
pub const LINUX_GCC: Tool = Tool { name: "riscv64-linux-gnu-gcc", package: "gcc-riscv64-linux-gnu" };
pub const USER_QEMU: Tool = Tool { name: "qemu-riscv64", package: "qemu-user" };
pub const A64_USER_QEMU: Tool = Tool { name: "qemu-aarch64", package: "qemu-user" };
pub const BC: Tool = Tool { name: "bc", package: "bc" };
pub const BISON: Tool = Tool { name: "bison", package: "bison" };
pub const FLEX: Tool = Tool { name: "flex", package: "flex" };
pub const CLANG: Tool = Tool { name: "clang-19", package: "clang-19" };
pub const LLD: Tool = Tool { name: "ld.lld-19", package: "lld-19" };
pub const HOST_GCC: Tool = Tool { name: "gcc", package: "gcc" };
pub const CHECKPOLICY: Tool = Tool { name: "checkpolicy", package: "checkpolicy" };
pub const CP: Tool = Tool { name: "cp", package: "coreutils" };
pub const CMAKE: Tool = Tool { name: "cmake", package: "cmake" };
pub const CPIO: Tool = Tool { name: "cpio", package: "cpio" };
pub const MKE2FS: Tool = Tool { name: "mke2fs", package: "e2fsprogs" };
pub const DPKG_DEB: Tool = Tool { name: "dpkg-deb", package: "dpkg" };
pub const LLVM_MC: Tool = Tool { name: "llvm-mc-19", package: "llvm-19" };
pub const APT_GET: Tool = Tool { name: "apt-get", package: "apt" };
pub const TAR: Tool = Tool { name: "tar", package: "tar" };
pub const MAKE: Tool = Tool { name: "make", package: "make" };
pub const PATCH: Tool = Tool { name: "patch", package: "patch" };
pub const PYTHON: Tool = Tool { name: "python3", package: "python3-pip" };
pub const TASKSET: Tool = Tool { name: "taskset", package: "util-linux" };
pub const GDB: Tool = Tool { name: "gdb-multiarch", package: "gdb-multiarch" };
pub const CHROMIUM: Tool = Tool { name: "chromium", package: "chromium" };
pub const SLURMCTLD: Tool = Tool { name: "slurmctld", package: "slurmctld slurmd slurm-client munge iproute2" };
pub const UNSHARE: Tool = Tool { name: "unshare", package: "util-linux" };
pub const TIME: Tool = Tool { name: "time", package: "time" };
pub const TIMEOUT: Tool = Tool { name: "timeout", package: "coreutils" };
pub const VALGRIND: Tool = Tool { name: "valgrind", package: "valgrind" };

impl Tool {
    /// Fails, naming the package, if the tool is not installed.
    pub fn require(self) -> Result<()> {
        self.find().map(drop)
    }

    /// Debian keeps `mke2fs` off a user's `PATH`.
    fn find(self) -> Result<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&path)
            .chain(["/sbin".into()])
            .map(|folder| folder.join(self.name))
            .find(|path| path.is_file());
        found.with_context(|| format!("{} is missing: install Debian's {}", self.name, self.package))
    }

    pub fn command(self) -> Result<Command> {
        self.find().map(Command::new)
    }
}

/// Fails, naming every package that is missing.
pub fn require(tools: &[Tool]) -> Result<()> {
    let missing: Vec<_> = tools.iter().filter(|tool| tool.find().is_err()).map(|tool| tool.package).collect();
    ensure!(missing.is_empty(), "some tools are missing: install Debian's {}", missing.join(" "));
    Ok(())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({})\n{}", output.status, last_lines(&(text + &errors)));
    Ok(text)
}

/// Runs a command with this input, which is a file, so that all of it is there at once.
pub fn feed(command: &mut Command, input: &str) -> Result<Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes()).and_then(|()| file.rewind())?;
    command.stdin(file).output().with_context(|| format!("cannot start {command:?}"))
}

pub fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

/// Maps `items` on `jobs` threads, keeping their order. The first error stops the work.
pub fn parallel<T: Sync, R: Send>(jobs: usize, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().expect("no thread panics with the lock").next();
    let failed = AtomicBool::new(false);
    let worker = || {
        let mut done = Vec::new();
        while !failed.load(Ordering::Relaxed)
            && let Some((index, item)) = next()
        {
            done.push((index, work(item).inspect_err(|_| failed.store(true, Ordering::Relaxed))));
        }
        done
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs.clamp(1, items.len().max(1))).map(|_| scope.spawn(worker)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Checks every item, and fails with the list of those that fail.
pub fn all<T: Sync>(jobs: usize, items: &[T], check: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let errors = parallel(jobs, items, |item| Ok(check(item).err()))?;
    let errors: Vec<_> = errors.into_iter().flatten().map(|error| format!("{error:#}")).collect();
    ensure!(errors.is_empty(), "{} of {}\n{}", errors.len(), items.len(), errors.join("\n"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_tool_names_its_package() {
        let error = Tool { name: "no-such-tool", package: "its-package" }.command().unwrap_err();
        assert_eq!(error.to_string(), "no-such-tool is missing: install Debian's its-package");
    }

    #[test]
    fn parallel_work_keeps_order_and_errors() {
        let items: Vec<u32> = (0..100).collect();
        assert_eq!(parallel(4, &items, |&n| Ok(n)).unwrap(), items);
        let error = parallel(4, &items, |&n| if n == 50 { anyhow::bail!("fifty") } else { Ok(n) }).unwrap_err();
        assert_eq!(error.to_string(), "fifty");
    }
}
