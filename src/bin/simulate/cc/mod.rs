//! `simulate cc`: stands in for a compiler. Each source becomes assembly, is protected, and is assembled.

mod compile;
mod link;
mod rewrite;
mod selection;
mod tool;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use instrument::{Argument, Goal};

use crate::args::CcOptions;
use compile::Compiler;
use selection::Selection;
use tool::{Failed, Tool};

const RESERVED: [&str; 6] =
    ["shadow-inline", "shadow-func", "shadow-sealpk-wr", "shadow-sealpk", "shadow-mprotect", "ummu"];
const CHOICES: &str = "regvault-ra, regvault-fp, regvault-data, regvault-full or none";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Protections {
    return_addresses: bool,
    function_pointers: bool,
    fields: bool,
}

impl Protections {
    fn parse(names: &[String]) -> Result<Protections> {
        let mut it = Protections::default();
        for name in names {
            match name.as_str() {
                "regvault-ra" => it.return_addresses = true,
                "regvault-fp" => it.function_pointers = true,
                "regvault-data" => it.fields = true,
                "regvault-full" => (it.return_addresses, it.function_pointers, it.fields) = (true, true, true),
                "none" => ensure!(names.len() == 1, "--protect none cannot go with a protection; leave one out"),
                _ if RESERVED.contains(&name.as_str()) => {
                    return Err(crate::setup::not_yet(&format!("--protect {name}"), &format!("choose {CHOICES}")));
                }
                _ => bail!("there is no protection `{name}`; choose {CHOICES}"),
            }
        }
        Ok(it)
    }

    fn rewrites_source(self) -> bool {
        self.function_pointers || self.fields
    }

    /// `__rand__` is always defined, so that one source gives every build.
    fn macros(self, is_protected: bool) -> Vec<OsString> {
        match self.fields && is_protected {
            true => vec![format!("-D__rand__={}", instrument::MARK).into(), "-D__REGVAULT_DATA__".into()],
            false => vec!["-D__rand__=".into()],
        }
    }
}

/// Gives the tool's exit code.
pub fn cc(options: &CcOptions) -> Result<i32> {
    match build(options) {
        Ok(()) => Ok(0),
        Err(error) => error.downcast::<Failed>().map(|failed| failed.0),
    }
}

fn build(options: &CcOptions) -> Result<()> {
    let (protections, selection) = (Protections::parse(&options.protect)?, Selection::new(options)?);
    ensure!(
        protections.function_pointers || options.only_structs.len() + options.skip_structs.len() == 0,
        "the lists of structures are for regvault-fp; add that, or leave them out"
    );
    if protections.rewrites_source() {
        rewrite::choose_libclang(&Tool::without_launcher(&options.command)[0]);
    }
    let (tool, mut command) = Tool::parse(&options.command)?;
    let inputs = command.arguments.iter().filter(|argument| matches!(argument, Argument::Input(..))).count();
    let has_work =
        command.arguments.iter().any(Argument::is_source) || command.goal == Goal::Link && options.layout.is_some();
    // The compiler itself refuses one output for several objects.
    let is_wrong = command.goal != Goal::Link && command.output.is_some() && inputs > 1;
    if command.goal == Goal::Nothing || inputs == 0 || !has_work || is_wrong {
        let macros =
            if command.arguments.iter().any(Argument::is_source) { protections.macros(true) } else { Vec::new() };
        return tool.run_unchanged(&[&options.command[..], &macros].concat());
    }
    ensure!(
        command.options(|text| text.starts_with("-flto")).is_empty() || command.has("-fno-lto"),
        "with -flto the code is made by the linker, where it cannot be protected or moved; leave that out"
    );

    let scratch = tempfile::tempdir()?;
    let mut arguments = command.arguments.clone();
    if arguments.iter().any(Argument::is_source) {
        Compiler::check_width(&command)?;
        let (isa, is_quiet) = (tool.isa()?, options.quiet);
        let compiler = Compiler { tool: &tool, command: &command, isa, protections, selection: &selection, is_quiet };
        for (index, argument) in arguments.iter_mut().enumerate().filter(|(_, argument)| argument.is_source()) {
            let object = compiler.compile(argument, &scratch.path().join(index.to_string()))?;
            *argument = Argument::Input(object, None);
        }
    }
    if command.goal != Goal::Link {
        // What is left is assembly.
        command.arguments.retain(|argument| !argument.is_source());
        let is_done = command.arguments.iter().all(|argument| matches!(argument, Argument::Option(_)));
        let words = command.arguments.iter().flat_map(Argument::words);
        return if is_done {
            Ok(())
        } else {
            tool.run(words.chain([if command.goal == Goal::Object { "-c" } else { "-S" }.into()]))
        };
    }
    command.arguments = arguments;
    if let Some(seed) = options.layout {
        link::lay_out(&tool, &mut command, seed, scratch.path())?;
    }
    let output = command.output.iter().flat_map(|path: &PathBuf| [OsString::from("-o"), path.into()]);
    tool.run(command.arguments.iter().flat_map(Argument::words).chain(output))
}
