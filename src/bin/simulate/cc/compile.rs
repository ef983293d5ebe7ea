//! One source file, from C to an object or to assembly.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use instrument::{Argument, Command, Goal, Isa, Protected, Refusal};

use super::tool::{Tool, assembler_options};
use super::{Protections, Selection};
use crate::output::Destination;
use crate::tell;

pub struct Compiler<'a> {
    tool: &'a Tool,
    command: &'a Command,
    isa: Isa,
    protections: Protections,
    selection: &'a Selection,
    is_quiet: bool,
}

fn words<const N: usize>(words: [&dyn AsRef<std::ffi::OsStr>; N]) -> Vec<OsString> {
    words.map(|word| word.as_ref().into()).into()
}

/// Strings in the source need not be UTF-8, and must not change. So each byte is one character here.
fn read_text(path: &Path) -> Result<String> {
    Ok(fs::read(path)?.into_iter().map(char::from).collect())
}

fn to_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

impl<'a> Compiler<'a> {
    pub fn new(
        tool: &'a Tool,
        command: &'a Command,
        protections: Protections,
        selection: &'a Selection,
        is_quiet: bool,
    ) -> Result<Self> {
        let is_narrow = |text: &str| text.starts_with("-march=rv32") || text.starts_with("-mabi=ilp32");
        ensure!(command.options(is_narrow).is_empty(), "32-bit code is not supported; build for RV64 or AArch64");
        Ok(Compiler { tool, command, isa: tool.isa()?, protections, selection, is_quiet })
    }

    /// Gives what it has made. `scratch` is the start of the names of its temporary files.
    pub fn compile(&self, source: &Argument, scratch: &Path) -> Result<PathBuf> {
        let Argument::Input(path, _) = source else { unreachable!("a source is an input") };
        let (goal, assembly) = (self.command.goal, scratch.with_extension("s"));
        let output = if goal == Goal::Link { scratch.with_extension("o") } else { self.command.output_of(path) };
        let arguments = [self.options(path), source.words()].concat();
        if self.protections == Protections::default() || !self.selection.has_file(path, self.command) {
            let step = if goal == Goal::Assembly { "-S" } else { "-c" };
            return self.tool.run([arguments, words([&step, &"-o", &output])].concat()).and(Ok(output));
        }
        let arguments = [arguments, words([&"-S", &"-o", &assembly])].concat();
        self.tool.run(arguments.clone())?;
        let mut protected =
            self.protect(&assembly)?.map_err(|refusal| self.locate(refusal, path, &arguments, &assembly))?;
        if goal == Goal::Assembly {
            let mut file = Destination::check(&output, &[path])?.open()?;
            std::io::Write::write_all(file.stream(), &to_bytes(&protected.text))?;
            file.finish()?;
        } else {
            fs::write(&assembly, to_bytes(&protected.text))?;
            // clang has already warned about inline assembly, and would now warn about its own debug information.
            let quiet = if self.tool.is_clang { words([&"-Wa,--no-warn"]) } else { Vec::new() };
            let assemble = [assembler_options(self.command), quiet, words([&"-c", &assembly, &"-o", &output])].concat();
            // clang packs an AArch64 jump table as tightly as the unprotected code allows.
            let may_overflow = self.tool.is_clang && self.isa == Isa::Aarch64 && path != Path::new("-");
            let first = if may_overflow { Some(self.tool.capture(assemble.clone())?) } else { None };
            if first.as_ref().is_some_and(|first| !first.status.success()) {
                self.tool.run(
                    [arguments, words([&"-w", &"-mllvm", &"-aarch64-enable-compress-jump-tables=false"])].concat(),
                )?;
                protected = self.protect(&assembly)?.map_err(|refusal| anyhow!(refusal.why))?;
                fs::write(&assembly, to_bytes(&protected.text))?;
            }
            if first.is_none_or(|first| !first.status.success()) {
                self.tool.run(assemble)?;
            }
        }
        if !self.is_quiet {
            let Protected { sites, functions, .. } = protected;
            tell(format_args!("{}: regvault-ra protects {sites} sites in {functions} functions\n", path.display()));
        }
        Ok(output)
    }

    fn options(&self, source: &Path) -> Vec<OsString> {
        let (command, output) = (self.command, self.command.output_of(source));
        let lacks =
            |starts: &[&str]| command.options(|text| starts.iter().any(|start| text.starts_with(start))).is_empty();
        // A layout moves sections. A kernel has enough of those, and its linker script expects no more.
        let sections = (!command.has("-D__KERNEL__")).then(|| words([&"-ffunction-sections"]));
        // The compiler would take these names from the temporary file's.
        let lists = command.has("-MD") || command.has("-MMD");
        let file = (lists && lacks(&["-MF"])).then(|| words([&"-MF", &output.with_extension("d")]));
        let is_named_by_output = lists || self.tool.is_clang && !lacks(&["-Wp,-MD", "-Wp,-MMD"]);
        let target = (is_named_by_output && lacks(&["-MT", "-MQ"])).then(|| words([&"-MQ", &output]));
        [sections, Some(command.options(|_| true)), file, target].into_iter().flatten().flatten().collect()
    }

    fn protect(&self, assembly: &Path) -> Result<Result<Protected, Refusal>> {
        let is_wanted = |symbol: &str| self.selection.has_function(symbol);
        Ok(instrument::protect_return_addresses(&read_text(assembly)?, self.isa, &is_wanted))
    }

    /// Without debug information there is no line, so it compiles again with some.
    fn locate(
        &self,
        Refusal { place, why }: Refusal,
        source: &Path,
        arguments: &[OsString],
        assembly: &Path,
    ) -> anyhow::Error {
        let again = || {
            self.tool.capture([arguments, &words([&"-g1"])].concat()).ok()?;
            self.protect(assembly).ok()?.err()?.place
        };
        let place = place.or_else(again).map_or(source.display().to_string(), |(file, line)| format!("{file}:{line}"));
        anyhow!("{place}: cannot protect this soundly: {why}")
    }
}
