//! The compiler's step to assembly, and the passes over that.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Result;
use instrument::{DUMP_OPTIONS, Protected, RESERVING_OPTIONS, Refusal, ShadowStack};

use super::Protections;
use super::compile::{Compiler, from_bytes, to_bytes};
use super::tool::Tool;
use crate::command::tell;

/// A file's assembly, and what each pass has made of it.
#[derive(Default)]
pub struct Assembly {
    pub text: String,
    pub spills: Option<Protected>,
    /// From `regvault-ra`, or from a shadow stack.
    pub return_addresses: Option<Protected>,
}

impl Compiler<'_> {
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

    /// `arguments` make the compiler write `file`.
    pub fn assembly(
        &self,
        mut arguments: Vec<OsString>,
        file: &Path,
        passes: Protections,
        has_sites: bool,
    ) -> Result<Result<Assembly, Refusal>> {
        if passes.shadow_stack.is_some() && !self.tool.is_clang {
            // Otherwise gcc counts on the registers that it has seen a callee leave alone.
            arguments.push("-fno-ipa-ra".into());
        }
        // Standard input can be read only once.
        let is_stream = arguments.iter().any(|argument| argument == "-");
        for has_registers in [is_stream && passes.shadow_stack.is_some(), true] {
            arguments.extend(
                RESERVING_OPTIONS
                    .into_iter()
                    .chain((!is_stream).then_some("-w"))
                    .filter(|_| has_registers)
                    .map(Into::into),
            );
            let mut dump = match passes.fields && has_sites {
                true => Some(self.dump(&arguments)?),
                false => self.tool.run(arguments.clone()).map(|()| None)?,
            };
            // The program may encrypt by hand.
            if passes.fields
                && dump.is_none()
                && instrument::has_ciphers(from_bytes(&fs::read(file)?).lines(), self.isa)
            {
                dump = Some(self.dump(&arguments)?);
            }
            if let Some(done) = self.protect(from_bytes(&fs::read(file)?), dump, passes, has_registers).transpose() {
                return Ok(done);
            }
        }
        unreachable!("a shadow stack that has its registers does not ask for them")
    }

    /// None if a shadow stack needs registers of its own.
    fn protect(
        &self,
        text: String,
        dump: Option<String>,
        passes: Protections,
        has_registers: bool,
    ) -> Result<Option<Assembly>, Refusal> {
        let (mut it, is_wanted) =
            (Assembly { text, ..Assembly::default() }, |symbol: &str| self.selection.has_function(symbol));
        let last = |start: fn(&str) -> bool| self.command.options(start).pop().unwrap_or_default();
        if let Some(dump) = dump {
            let is_optimised = !["", "-O0"].map(OsString::from).contains(&last(|text| text.starts_with("-O")));
            let done =
                it.spills.insert(instrument::protect_spills(&it.text, &dump, self.isa, is_optimised, &is_wanted)?);
            it.text = std::mem::take(&mut done.text);
        }
        if passes.return_addresses {
            it.return_addresses = Some(instrument::protect_return_addresses(&it.text, self.isa, &is_wanted)?);
        } else if let Some((_, kind)) = passes.shadow_stack {
            let is_shared = self.command.has("-shared") || self.command.has("-fPIC") || self.command.has("-fpic");
            let shadow = ShadowStack { kind, seals_permissions: passes.seals_permissions, is_shared, has_registers };
            let Some(done) = instrument::add_shadow_stack(&it.text, shadow, &is_wanted)? else { return Ok(None) };
            it.return_addresses = Some(done);
        }
        if let Some(done) = &mut it.return_addresses {
            it.text = std::mem::take(&mut done.text);
        }
        if self.tool.is_clang {
            it.text = instrument::for_clang(&it.text, self.isa);
        }
        Ok(Some(it))
    }
}
