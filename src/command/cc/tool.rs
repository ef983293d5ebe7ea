//! The compiler or the linker that is wrapped.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use instrument::{Command, Isa};

/// Programs that run the compiler which follows them.
const LAUNCHERS: [&str; 2] = ["ccache", "sccache"];
const MOST_RESPONSE_FILES: usize = 100;

/// The tool has said what is wrong, and exited with this code.
#[derive(Debug)]
pub struct Failed(pub i32);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the compiler exited with {}", self.0)
    }
}

impl std::error::Error for Failed {}

pub struct Tool {
    program: OsString,
    pub is_linker: bool,
    pub is_clang: bool,
    /// What it compiles for.
    pub triple: String,
}

/// Puts each `@FILE`'s words in its place.
fn expand(words: &[OsString], files: &mut usize) -> Result<Vec<OsString>> {
    let mut all = Vec::new();
    for word in words {
        match word.to_str().and_then(|word| fs::read_to_string(word.strip_prefix('@')?).ok()) {
            Some(text) => {
                *files += 1;
                ensure!(*files <= MOST_RESPONSE_FILES, "{} includes itself; break that loop", word.display());
                let words = shlex::split(&text).with_context(|| format!("{} has an open quote", word.display()))?;
                all.extend(expand(&words.into_iter().map(Into::into).collect::<Vec<_>>(), files)?);
            }
            None => all.push(word.clone()),
        }
    }
    Ok(all)
}

pub fn words<const N: usize>(words: [&dyn AsRef<OsStr>; N]) -> Vec<OsString> {
    words.map(|word| word.as_ref().into()).into()
}

fn name(program: &OsStr) -> String {
    Path::new(program).file_name().unwrap_or_default().to_string_lossy().into()
}

impl Tool {
    pub fn without_launcher(words: &[OsString]) -> &[OsString] {
        &words[usize::from(words.len() > 1 && LAUNCHERS.contains(&name(&words[0]).as_str()))..]
    }

    pub fn parse(words: &[OsString]) -> Result<(Tool, Command)> {
        let words = Tool::without_launcher(words);
        let is_linker = name(&words[0]).split(['-', '.']).any(|part| part == "ld");
        let command = Command::parse(expand(&words[1..], &mut 0)?, is_linker);
        let mut tool = Tool { program: words[0].clone(), is_linker, is_clang: false, triple: String::new() };
        if !is_linker && command.goal != instrument::Goal::Nothing {
            let target = command.options(|text| text.starts_with("--target") || text.starts_with("-target"));
            // Asking costs a start of the compiler for each file, which is felt in a kernel's build.
            let given = target.last().and_then(|option| option.to_str()?.strip_prefix("--target="));
            if let Some(triple) = given.filter(|_| name(&words[0]).starts_with("clang")) {
                return Ok((Tool { is_clang: true, triple: triple.into(), ..tool }, command));
            }
            let said = tool.capture(target.into_iter().chain(["-v".into()]))?.stderr;
            let said = String::from_utf8_lossy(&said);
            tool.is_clang = said.contains("clang version");
            tool.triple =
                said.lines().find_map(|line| line.strip_prefix("Target: ")).unwrap_or("no known target").into();
        }
        Ok((tool, command))
    }

    pub fn isa(&self) -> Result<Isa> {
        match self.triple.split('-').next() {
            Some("riscv64") => Ok(Isa::Rv64),
            Some("aarch64" | "arm64") => Ok(Isa::Aarch64),
            _ => bail!(
                "{} compiles for {}; name a cross compiler for riscv64 or aarch64, or give clang a --target",
                self.program.display(),
                self.triple
            ),
        }
    }

    fn command(&self, arguments: impl IntoIterator<Item = OsString>) -> process::Command {
        let mut command = process::Command::new(&self.program);
        // Each step gets options that are meant for another.
        command.args(self.is_clang.then_some("-Qunused-arguments")).args(arguments);
        command
    }

    fn missing(&self) -> String {
        format!("cannot run {}; install it, or check its name", self.program.display())
    }

    pub fn run(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<()> {
        Tool::check(self.command(arguments).status().with_context(|| self.missing())?)
    }

    pub fn check(status: ExitStatus) -> Result<()> {
        if status.success() { Ok(()) } else { Err(Failed(status.code().unwrap_or(1)).into()) }
    }

    /// `words` start with the tool's name.
    pub fn run_unchanged(&self, words: &[OsString]) -> Result<()> {
        Tool { program: words[0].clone(), is_clang: false, triple: String::new(), ..*self }.run(words[1..].to_vec())
    }

    /// Gives what it has printed on standard error. That is a file, since LLVM writes each word by itself.
    pub fn run_with_errors(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<(ExitStatus, Vec<u8>)> {
        let file = tempfile::NamedTempFile::new()?;
        let status = self.command(arguments).stderr(file.reopen()?).status().with_context(|| self.missing())?;
        Ok((status, fs::read(file)?))
    }

    pub fn capture(&self, arguments: impl IntoIterator<Item = OsString>) -> Result<Output> {
        self.command(arguments).env("LC_ALL", "C").stdin(Stdio::null()).output().with_context(|| self.missing())
    }
}

/// The options that the assembler needs. The assembly already has its debug information.
pub fn assembler_options(command: &Command) -> Vec<OsString> {
    let starts = ["-m", "-Wa,", "-Xassembler", "--target", "-target", "-B", "--prefix", "--gcc-", "--sysroot", "-I"];
    command.options(|text| starts.iter().any(|start| text.starts_with(start)) || text.ends_with("integrated-as"))
}
