//! A protected program prints what the plain one does under QEMU.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Build, RegVault};
use crate::linux::target::Target;
use crate::runner::Run;
use crate::speed::MAIN;
use crate::{debian, files, tools};

const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];
pub(super) const FULL: &str = "--protect regvault-full";
const RA: &str = "--protect regvault-ra";

/// A program's sources and options, its arguments and its input.
pub(super) struct Program<'a> {
    pub name: &'a str,
    pub words: Vec<String>,
    pub arguments: &'a [&'a str],
    pub input: &'a str,
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

/// The sources and options of one of the portable workloads, as a Linux program.
pub(super) fn workload(name: &str) -> Vec<String> {
    let paths =
        ["regvault/workload.c", &format!("workloads/programs/{name}.c")].map(|path| text(files::validation(path)));
    let options =
        ["-I", &text(files::validation("workloads/runtime")), "-fno-strict-aliasing", "-ffp-contract=off", "-lm"]
            .map(String::from);
    [&paths[..], &options].concat()
}

pub(super) fn own(name: &str) -> Vec<String> {
    let source = text(files::validation(format!("regvault/{name}.c")));
    STRICT.map(String::from).into_iter().chain([source]).collect()
}

impl RegVault<'_> {
    /// Builds and runs it in a folder of its own. Also gives the sites that were protected.
    pub(super) fn run_protected(&self, program: &Program, options: &str, build: Build) -> Result<(Run, u64)> {
        let (folder, mut cc) = (tempfile::tempdir()?, self.cc(options, build));
        let built = tools::feed(cc.current_dir(&folder).args(&program.words).args(["-o", program.name]), "")?;
        let said = String::from_utf8_lossy(&built.stderr);
        ensure!(built.status.success(), "it does not build\n{}", tools::last_lines(&said));
        let sites =
            said.lines().filter_map(|line| line.split_once(" protects ")?.1.split(' ').next()?.parse::<u64>().ok());
        let mut command = self.model.command();
        command.current_dir(&folder).args(["--functional", "--max-instructions", "20G"]);
        Ok((Run::with(command, Path::new(program.name), program.arguments, program.input)?, sites.sum()))
    }

    /// Under each compiler and at each level. Gives the range of the counts of sites.
    pub(super) fn same_output(&self, target: &'static Target, program: &Program, options: &str) -> Result<String> {
        let (folder, mut gcc) = (tempfile::tempdir()?, target.compiler()?);
        tools::output(gcc.current_dir(&folder).arg("-O0").args(&program.words).args(["-o", program.name]))?;
        let mut qemu = target.qemu()?;
        qemu.current_dir(&folder).arg(folder.path().join(program.name)).args(program.arguments);
        let expected = tools::feed(&mut qemu, program.input)?;
        ensure!(expected.status.success() && !expected.stdout.is_empty(), "{} fails under QEMU", program.name);
        let (builds, compilers) =
            if options == FULL { (Build::clang(target), "clang") } else { (Build::all(target), "gcc and clang") };
        let sites = tools::parallel(self.jobs, &builds, |&build| {
            let check = || {
                let (run, sites) = self.run_protected(program, options, build)?;
                run.exited(&[0])?;
                ensure!(run.output.as_bytes() == expected.stdout, "it prints\n{}", tools::last_lines(&run.output));
                ensure!(run.number("/mechanisms/regvault/decrypts")? > 0, "nothing was decrypted");
                Ok(sites)
            };
            check().with_context(|| format!("{}, {}", program.name, build.name()))
        })?;
        let (least, most) = (sites.iter().min().unwrap_or(&0), sites.iter().max().unwrap_or(&0));
        Ok(format!("the same output from {compilers} at -O0, -O2 and -Os, with {least} to {most} sites"))
    }

    pub(super) fn flow(&self, target: &'static Target) -> Result<String> {
        let hijack = Program { name: "hijack", words: own("hijack"), arguments: &[], input: "" };
        tools::all(self.jobs, &Build::all(target), |&build| {
            let ending = |options| anyhow::Ok(self.run_protected(&hijack, options, build)?.0.status);
            let endings = [ending("--protect none")?, ending(RA)?];
            // SIGBUS or SIGSEGV, by the garbage's low bits.
            ensure!(
                matches!(endings, [Some(42), Some(135 | 139)]),
                "{}: the attack ends with {endings:?}",
                build.name()
            );
            Ok(())
        })?;
        let flow = Program { name: "flow", words: own("flow"), ..hijack };
        Ok(format!("an overwritten return address is useless; {}", self.same_output(target, &flow, RA)?))
    }

    pub(super) fn fields(&self, target: &'static Target) -> Result<String> {
        let words = [own("fields"), vec![format!("-I{}", text(files::root().join("guest/include")))]].concat();
        let program = Program { name: "fields", words, arguments: &[], input: "" };
        tools::all(self.jobs, &Build::all(target), |&build| {
            self.run_protected(&program, RA, build)?.0.exited(&[0]).with_context(|| build.name())
        })?;
        Ok("the header's three forms hide a value, and notice a change".into())
    }

    pub(super) fn workloads(&self, target: &'static Target) -> Result<String> {
        for name in MAIN.map(|workload| workload.name) {
            let program = Program { name, words: workload(name), arguments: &[], input: "" };
            self.same_output(target, &program, RA).and(self.same_output(target, &program, FULL))?;
        }
        Ok(format!(
            "{} give the same output from gcc and clang at -O0, -O2 and -Os, and with regvault-full",
            MAIN.len()
        ))
    }

    pub(super) fn mbed_tls(&self, target: &'static Target) -> Result<String> {
        let source = debian::source("bookworm", "mbedtls")?;
        let sources =
            files::list(&source.join("library"), &["c"])?.into_iter().chain([source.join("programs/test/selftest.c")]);
        let words = sources.map(text).chain(["-w".into(), format!("-I{}", text(source.join("include")))]).collect();
        let program = Program { name: "selftest", words, arguments: &["--exclude", "timing"], input: "" };
        self.same_output(target, &program, RA)
    }

    pub(super) fn sqlite(&self, target: &'static Target) -> Result<String> {
        let (source, input) =
            (guests::third_party::sqlite()?, &files::read_text(&files::validation("linux/workload.sql"))?);
        let words = [files::validation("regvault/sql.c"), source.join("sqlite3.c")].map(text);
        let words = words.into_iter().chain([format!("-I{}", text(&source)), "-w".into(), "-lm".into()]).collect();
        self.same_output(target, &Program { name: "sql", words, arguments: &[], input }, RA)
    }
}
