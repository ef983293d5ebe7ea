//! The long programs that are timed.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{aarch64, files, guest, programs, tools};

/// Enough message types for over 500 KB of code.
const SERVER_TYPES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One of `workloads/programs`, run again and again from the same state.
    Repeated,
    /// One of `validation/speed`.
    Own,
    /// As `Own`, but it uses a mechanism, and has a `PLAIN` build for QEMU.
    Mechanism,
    /// As `Repeated`, as an AArch64 kernel.
    Aarch64,
    /// The server of `validation/real`, with a larger schema.
    Server,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub rounds: u64,
    kind: Kind,
}

const fn repeated(name: &'static str) -> Workload {
    Workload { name, rounds: 300, kind: Kind::Repeated }
}

pub const HASH_TABLE: Workload = repeated("hash_table");
pub const QUICKSORT: Workload = repeated("quicksort");
pub const MAIN: [Workload; 7] = [
    repeated("bytecode_vm"),
    HASH_TABLE,
    repeated("lz_compress"),
    repeated("matrix_solve"),
    repeated("pointer_chase"),
    QUICKSORT,
    repeated("sha256_like"),
];

pub const PAGED: Workload = Workload { name: "paged", rounds: 15, kind: Kind::Own };
pub const LARGE_CODE: Workload = Workload { name: "large_code", rounds: 80, kind: Kind::Server };
/// Programs that strain one part of the simulator each, for about 100 million instructions.
pub const HARD: [Workload; 4] = [
    PAGED,
    Workload { name: "domains", rounds: 1_100_000, kind: Kind::Mechanism },
    Workload { name: "clb_miss", rounds: 2_250_000, kind: Kind::Mechanism },
    LARGE_CODE,
];
pub const REWRITE: Workload = Workload { name: "rewrite", rounds: 50_000, kind: Kind::Own };

impl Workload {
    pub fn with_rounds(self, rounds: u64) -> Self {
        Self { rounds, ..self }
    }

    /// For one of [`MAIN`]. It is longer, as this QEMU takes longer to start.
    pub fn on_aarch64(self) -> Self {
        Self { kind: Kind::Aarch64, rounds: 3 * self.rounds, ..self }
    }

    pub fn is_aarch64(self) -> bool {
        self.kind == Kind::Aarch64
    }

    pub fn uses_mechanism(self) -> bool {
        self.kind == Kind::Mechanism
    }

    pub fn build(self) -> Result<PathBuf> {
        self.build_as(if self.is_aarch64() { "-a64" } else { "" }, &[])
    }

    /// The build that QEMU can run.
    pub fn build_plain(self) -> Result<PathBuf> {
        self.build_as("-plain", &["-DPLAIN"])
    }

    /// Compiles one of [`MAIN`] for `repeat.c`.
    pub fn compile_repeatable(self, gcc: &mut Command, object: &Path) -> Result<()> {
        // One section each for code and data, which `state.ld` expects.
        gcc.args(["-fno-function-sections", "-fno-data-sections", "-Dsetup=workload_setup", "-Drun=workload_run"]);
        gcc.arg("-I").arg(files::validation("workloads/runtime"));
        gcc.args(["-r", "-nostdlib", "-T"]).arg(files::validation("speed/state.ld"));
        tools::output(gcc.arg(files::validation(format!("workloads/programs/{}.c", self.name))).arg("-o").arg(object))
            .map(drop)
    }

    fn build_as(self, suffix: &str, defines: &[&str]) -> Result<PathBuf> {
        let Self { name, rounds, kind } = self;
        let (folder, elf) =
            (tempfile::tempdir()?, files::scratch("speed")?.join(format!("{name}-{rounds}{suffix}.elf")));
        let inputs = match kind {
            Kind::Own | Kind::Mechanism => vec![files::validation(format!("speed/{name}.c"))],
            Kind::Server => vec![server_messages()?, files::validation("real/server/server.c")],
            Kind::Repeated | Kind::Aarch64 => {
                let object = folder.path().join("workload.o");
                let mut gcc = if self.is_aarch64() { aarch64::compiler()? } else { guest::compiler()? };
                self.compile_repeatable(&mut gcc, &object)?;
                vec![files::validation("speed/repeat.c"), object]
            }
        };
        let flags: Vec<_> = defines.iter().map(|&flag| flag.to_owned()).chain([format!("-DROUNDS={rounds}")]).collect();
        if self.is_aarch64() {
            aarch64::link(&inputs, &flags, &elf)?
        } else {
            guest::link(&inputs, &flags, &elf)?
        }
        Ok(elf)
    }
}

/// Compiles the large server's messages. That takes about a minute, so the object is kept while its text is the same.
fn server_messages() -> Result<PathBuf> {
    let (source, schema) = (files::validation("real/server/messages.c"), programs::server_schema(SERVER_TYPES)?);
    let compile = |step: &str| -> Result<_> {
        let mut gcc = guest::compiler()?;
        gcc.args([step, &schema]).arg(&source);
        Ok(gcc)
    };
    // -dD adds the predefined macros, and with them the compiler's version.
    let text = tools::output(compile("-E")?.arg("-dD"))?;
    let object = files::scratch("objects")?.join(format!("messages-{}.o", &files::hash(text)[..16]));
    if !object.is_file() {
        eprintln!("compiling the large program, once");
        let built = tempfile::NamedTempFile::new()?;
        tools::output(compile("-c")?.arg("-o").arg(built.path()))?;
        files::write(&object, files::read(built.path())?)?;
    }
    Ok(object)
}
