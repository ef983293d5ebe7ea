//! The step before compilation for `regvault-fp` and `regvault-data`, which change the source.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::{env, fs, process};

use anyhow::{Result, ensure};
use instrument::{Argument, Policy, Rewritten};

use super::compile::{Compiler, from_bytes, refused, to_bytes};
use super::tool::words;

const VARIABLE: &str = "LIBCLANG_PATH";

/// Starts this program again with the libclang that belongs to a compiler. A search could find another, and is slow.
pub fn choose_libclang(compiler: &OsStr) {
    let path = env::var_os("PATH").unwrap_or_default();
    let program =
        env::split_paths(&path).map(|folder| folder.join(compiler)).chain([compiler.into()]).find(|it| it.is_file());
    let folder = program.and_then(|program| Some(program.canonicalize().ok()?.parent()?.with_file_name("lib")));
    let is_library = |name: &str| name.starts_with("libclang") && name.contains(".so") && !name.contains("-cpp");
    let mut files = folder.iter().flat_map(fs::read_dir).flatten().flatten();
    if env::var_os(VARIABLE).is_none()
        && let Some(library) = files.find(|file| file.file_name().to_str().is_some_and(is_library))
        && let Ok(own) = env::current_exe()
    {
        // It returns only if it fails, and then the search must do.
        _ = process::Command::new(own).args(env::args_os().skip(1)).env(VARIABLE, library.path()).exec();
    }
}

impl Compiler<'_> {
    /// `arguments` end with the source, and come back with the rewritten file in its place.
    pub fn rewrite(&self, source: &Argument, arguments: &mut Vec<OsString>, scratch: &Path) -> Result<Rewritten> {
        let (Argument::Input(path, _), file) = (source, scratch.with_extension("i")) else {
            unreachable!("a source is an input")
        };
        ensure!(
            self.tool.is_clang,
            "regvault-fp and regvault-data need clang 17 or later; with gcc, use regvault-ra and regvault_fields.h"
        );
        ensure!(
            source.is_c(),
            "{}: regvault-fp and regvault-data are for C; protect C++ with regvault-ra",
            path.display()
        );
        // The user's warnings and errors are about the user's text, and none are about ours.
        let (is_stream, original) = (path == Path::new("-"), arguments.clone());
        let check =
            || if is_stream { Ok(()) } else { self.tool.run([&original[..], &words([&"-fsyntax-only"])].concat()) };
        if !self.command.has("-w") {
            check()?;
        }
        if source.is_preprocessed() && !is_stream {
            fs::copy(path, &file)?;
        } else {
            let quiet = if is_stream { Vec::new() } else { words([&"-w"]) };
            self.tool.run([&original[..], &quiet, &words([&"-E", &"-o", &file])].concat())?;
        }
        let (text, is_utf8) = String::from_utf8(fs::read(&file)?)
            .map_or_else(|error| (from_bytes(error.as_bytes()), false), |text| (text, true));

        let is_about_language = |text: &str| {
            ["-std", "-ansi", "-f", "-m"].iter().any(|start| text.starts_with(start)) && !text.starts_with("-mllvm")
        };
        let options =
            self.command.options(is_about_language).into_iter().filter_map(|option| option.into_string().ok());
        let (has_pointers, is_kernel) = (self.protections.function_pointers, self.command.has("-D__KERNEL__"));
        let has_other_pointers = has_pointers && !self.selection.names_structures();
        ensure!(
            !(is_kernel && has_other_pointers),
            "a kernel's assembly uses function pointers too; choose some with --only-structs"
        );
        let policy = Policy {
            isa: self.isa,
            options: &[format!("--target={}", self.tool.triple)].into_iter().chain(options).collect::<Vec<_>>(),
            has_structure: &|name| has_pointers && self.selection.has_structure(name),
            has_other_pointers,
            is_kernel,
        };
        let mut rewritten = Rewritten::default();
        if has_pointers || text.contains("\"regvault\"") {
            rewritten = instrument::protect_source(&text, &policy)
                .or_else(|refusal| check().and(Err(refused(&refusal, path))))?;
            fs::write(&file, if is_utf8 { rewritten.text.as_bytes().into() } else { to_bytes(&rewritten.text) })?;
        }
        arguments.truncate(arguments.len() - source.words().len());
        arguments.extend(words([&"-w", &file]));
        Ok(rewritten)
    }
}
