//! One source file, from C to an object or to assembly.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use instrument::{Argument, Command, DUMP_OPTIONS, Goal, Isa, Protected, Refusal, Rewritten};

use super::tool::{Tool, assembler_options, words};
use super::{Protections, Selection};
use crate::output::Destination;
use crate::tell;

pub struct Compiler<'a> {
    pub tool: &'a Tool,
    pub command: &'a Command,
    pub isa: Isa,
    pub protections: Protections,
    pub selection: &'a Selection,
    pub is_quiet: bool,
}

/// A file's assembly, and what each pass has made of it.
struct Assembly {
    text: String,
    spills: Option<Protected>,
    return_addresses: Option<Protected>,
}

/// Strings in the source need not be UTF-8, and must not change. So each byte is one character here.
pub fn from_bytes(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

fn located(Refusal { place, why }: &Refusal, source: &Path, what: &str) -> String {
    let place = place.as_ref().map_or(source.display().to_string(), |(file, line)| format!("{file}:{line}"));
    format!("{place}: {what}{why}")
}

pub fn refused(refusal: &Refusal, source: &Path) -> anyhow::Error {
    anyhow!(located(refusal, source, "cannot protect this soundly: "))
}

impl Compiler<'_> {
    pub fn check_width(command: &Command) -> Result<()> {
        let is_narrow = |text: &str| text.starts_with("-march=rv32") || text.starts_with("-mabi=ilp32");
        ensure!(command.options(is_narrow).is_empty(), "32-bit code is not supported; build for RV64 or AArch64");
        Ok(())
    }

    /// Gives what it has made. `scratch` is the start of the names of its temporary files.
    pub fn compile(&self, source: &Argument, scratch: &Path) -> Result<PathBuf> {
        let Argument::Input(path, _) = source else { unreachable!("a source is an input") };
        let (goal, file) = (self.command.goal, scratch.with_extension("s"));
        let output = if goal == Goal::Link { scratch.with_extension("o") } else { self.command.output_of(path) };
        let (is_inside, is_chosen) = (!Selection::is_outside_kernel(path, self.command), self.selection.has_file(path));
        let mut arguments = [self.options(path), self.protections.macros(is_inside), source.words()].concat();
        // Every file must agree on what memory holds, so the lists of files cannot leave this out.
        let rewritten = (is_inside && self.protections.rewrites_source())
            .then(|| self.rewrite(source, &mut arguments, scratch))
            .transpose()?;
        if rewritten.is_none() && (self.protections == Protections::default() || !is_inside || !is_chosen) {
            let step = if goal == Goal::Assembly { "-S" } else { "-c" };
            return self.tool.run([arguments, words([&step, &"-o", &output])].concat()).and(Ok(output));
        }
        let has_sites = rewritten.as_ref().is_some_and(|it| it.field_sites + it.pointer_sites > 0);
        let passes = Protections {
            fields: self.protections.fields && is_chosen,
            return_addresses: self.protections.return_addresses && is_chosen,
            ..self.protections
        };
        let make = |more: &[&str]| {
            let more = more.iter().map(Into::into).chain(words([&"-S", &"-o", &file]));
            self.assembly(arguments.iter().cloned().chain(more).collect(), &file, passes, has_sites)
        };
        // Without debug information there is no line, so it compiles again with some.
        let locate = |refusal: Refusal| {
            let again = || if path == Path::new("-") { None } else { make(&["-g1", "-w"]).ok()?.err()?.place };
            refused(&Refusal { place: refusal.place.or_else(again), why: refusal.why }, path)
        };
        let mut assembly = make(&[])?.map_err(locate)?;
        if goal == Goal::Assembly {
            let mut file = Destination::check(&output, &[path])?.open()?;
            std::io::Write::write_all(file.stream(), &to_bytes(&assembly.text))?;
            file.finish()?;
        } else {
            fs::write(&file, to_bytes(&assembly.text))?;
            // clang has already warned about inline assembly, and would now warn about its own debug information.
            let quiet = if self.tool.is_clang { words([&"-Wa,--no-warn"]) } else { Vec::new() };
            let assemble = [assembler_options(self.command), quiet, words([&"-c", &file, &"-o", &output])].concat();
            // clang packs an AArch64 jump table as tightly as the unprotected code allows.
            let may_overflow = self.tool.is_clang && self.isa == Isa::Aarch64 && path != Path::new("-");
            let first = if may_overflow { Some(self.tool.capture(assemble.clone())?) } else { None };
            if first.as_ref().is_some_and(|first| !first.status.success()) {
                assembly = make(&["-w", "-mllvm", "-aarch64-enable-compress-jump-tables=false"])?.map_err(locate)?;
                fs::write(&file, to_bytes(&assembly.text))?;
            }
            if first.is_none_or(|first| !first.status.success()) {
                self.tool.run(assemble)?;
            }
        }
        self.report(path, &rewritten.unwrap_or_default(), &assembly);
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

    /// Runs the compiler so that it also tells what the pass over spills needs, and gives that.
    fn dump(&self, arguments: &[OsString]) -> Result<String> {
        // A slot that is shared would hold plaintext at one time and something else at another.
        let options =
            DUMP_OPTIONS.into_iter().chain(["-fverbose-asm", "-mllvm", "-no-stack-slot-sharing"]).map(Into::into);
        let (status, printed) = self.tool.run_with_errors(arguments.iter().cloned().chain(options))?;
        let (dump, rest) = instrument::split_dump(&from_bytes(&printed));
        tell(String::from_utf8_lossy(&to_bytes(&rest)));
        Tool::check(status).and(Ok(dump))
    }

    fn assembly(
        &self,
        arguments: Vec<OsString>,
        file: &Path,
        passes: Protections,
        has_sites: bool,
    ) -> Result<Result<Assembly, Refusal>> {
        let mut dump = if passes.fields && has_sites {
            Some(self.dump(&arguments)?)
        } else {
            self.tool.run(arguments.clone()).map(|()| None)?
        };
        // The program may encrypt by hand.
        if passes.fields && dump.is_none() && instrument::has_ciphers(from_bytes(&fs::read(file)?).lines(), self.isa) {
            dump = Some(self.dump(&arguments)?);
        }
        let (mut text, is_wanted) = (from_bytes(&fs::read(file)?), |symbol: &str| self.selection.has_function(symbol));
        let is_optimised =
            self.command.options(|text| text.starts_with("-O")).last().is_some_and(|level| level != "-O0");
        let mut pass =
            |pass: &dyn Fn(&str) -> Result<Protected, Refusal>| pass(&text).inspect(|done| text.clone_from(&done.text));
        let mut all = || {
            let spills = dump
                .as_ref()
                .map(|dump| pass(&|text| instrument::protect_spills(text, dump, self.isa, is_optimised, &is_wanted)))
                .transpose()?;
            let addresses = passes
                .return_addresses
                .then(|| pass(&|text| instrument::protect_return_addresses(text, self.isa, &is_wanted)));
            Ok((spills, addresses.transpose()?))
        };
        Ok(all().map(|(spills, return_addresses)| Assembly {
            text: if self.tool.is_clang { instrument::for_clang(&text, self.isa) } else { text },
            spills,
            return_addresses,
        }))
    }

    fn report(&self, path: &Path, source: &Rewritten, Assembly { spills, return_addresses, .. }: &Assembly) {
        let warnings = source.warnings.iter().chain(spills.iter().flat_map(|it| &it.warnings));
        for warning in warnings.filter(|_| !self.command.has("-w")) {
            tell(format_args!("{}\n", located(warning, path, "warning: ")));
        }
        let plain = match source.plain_sites {
            0 => String::new(),
            sites => format!(", and leaves out {sites} in unions and in the system's structures"),
        };
        let spills = spills.as_ref().map_or(0, |it| it.sites);
        let lines = [
            return_addresses
                .as_ref()
                .map(|it| format!("regvault-ra protects {} sites in {} functions", it.sites, it.functions)),
            self.protections
                .function_pointers
                .then(|| format!("regvault-fp protects {} sites{plain}", source.pointer_sites)),
            self.protections
                .fields
                .then(|| format!("regvault-data protects {} sites, and {spills} spills and calls", source.field_sites)),
        ];
        for line in lines.into_iter().flatten().filter(|_| !self.is_quiet) {
            tell(format_args!("{}: {line}\n", path.display()));
        }
    }
}
