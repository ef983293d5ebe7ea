//! The C programs beyond the workloads: our own, and the third-party benchmarks.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::protect::Protection;
use crate::rng::Rng;
use crate::{files, guest, third_party, tools};

/// The riscv-tests benchmarks for one hart.
pub const BENCHMARKS: [&str; 9] =
    ["dhrystone", "median", "mm", "multiply", "qsort", "rsort", "spmv", "towers", "vvadd"];

/// A program's C files, each with the flags that it needs.
pub struct Sources(Vec<(PathBuf, Vec<String>)>);

/// Which build of a program to make.
#[derive(Clone, Copy)]
pub enum Variant {
    Plain,
    /// Without tail calls, as a protected build is.
    Baseline,
    Protected(Protection),
}

fn include(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

impl Sources {
    /// Finds a program of `validation/real` or `validation/pairs`, or a third-party one.
    pub fn named(name: &str) -> Result<Self> {
        if name == "server" {
            let messages = (files::validation("real/server/messages.c"), vec![server_schema(32)?]);
            Ok(Self(vec![messages, (files::validation("real/server/server.c"), vec!["-DROUNDS=4".into()])]))
        } else if name == "coremark" {
            Self::third_party(&third_party::sources()?.join("eembc_coremark"), "coremark.c", Vec::new())
        } else if BENCHMARKS.contains(&name) {
            let top = third_party::sources()?;
            // The suite's own flags. There is one hart, and no place for a failed assertion to print.
            let flags = "-DPREALLOCATE=1 -std=gnu99 -ffast-math -fno-builtin-printf -D__thread= -DNDEBUG";
            let mut flags: Vec<_> = flags.split(' ').map(String::from).collect();
            flags.extend(["riscv-test-env", "riscv-tests/benchmarks/common"].map(|folder| include(&top.join(folder))));
            Self::third_party(&top.join("riscv-tests/benchmarks").join(name), "riscv_tests.c", flags)
        } else {
            Ok(Self(vec![(files::validation(format!("pairs/{name}.c")), Vec::new())]))
        }
    }

    fn third_party(folder: &Path, port: &str, mut flags: Vec<String>) -> Result<Self> {
        let ports = files::validation("real/ports");
        flags.extend(["-w", "-fhosted", "-fbuiltin", "-fno-tree-loop-distribute-patterns"].map(String::from));
        flags.extend([include(&ports), guest::picolibc()?]);
        let theirs = files::list(folder, &["c"])?.into_iter().map(|file| (file, flags.clone()));
        Ok(Self(theirs.chain([port, "port.c"].map(|file| (ports.join(file), Vec::new()))).collect()))
    }

    pub fn build(&self, variant: Variant, elf: &Path) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let mut parts = Vec::new();
        for (source, flags) in &self.0 {
            let mut gcc = guest::compiler()?;
            if !matches!(variant, Variant::Plain) {
                gcc.arg("-fno-optimize-sibling-calls");
            }
            let mut assembly = tools::output(gcc.args(flags).args(["-S", "-o", "-"]).arg(source))?;
            if let Variant::Protected(protection) = variant {
                assembly = protection.apply(&assembly);
            }
            let part = folder.path().join(format!("{}.s", parts.len()));
            files::write(&part, assembly)?;
            parts.push(part);
        }
        guest::link(&parts, &["-lgcc".into()], elf)
    }
}

/// Writes the server's `schema.h`, and returns the flag that finds it. Each type adds about 2.5 KB of code.
pub fn server_schema(types: usize) -> Result<String> {
    let kinds = ["count", "count", "amount", "amount", "reading", "name", "command", "series"];
    let mut rng = Rng::new(1);
    let (mut schema, mut list) = (String::new(), String::new());
    for number in 0..types {
        write!(list, " X(message{number})")?;
        write!(schema, "#define FIELDS_message{number}(X)")?;
        let mut tag = 0;
        for field in (b'a'..).take(rng.range(4..=12) as usize).map(char::from) {
            tag += rng.pick(&[1, 1, 1, 2, 5]);
            write!(schema, " X({}, {field}, {tag}, {})", rng.pick(&kinds), rng.range(20..=900))?;
        }
        schema.push('\n');
    }
    let folder = files::scratch(&format!("schema-{types}"))?;
    files::write(&folder.join("schema.h"), format!("{schema}#define MESSAGES(X){list}\n"))?;
    Ok(include(&folder))
}
