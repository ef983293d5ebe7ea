//! What Linux and its dynamic linker read in a program's headers.

use std::path::{Path, PathBuf};

use crate::Isa;

/// How a Linux program is started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Linking {
    /// Whether it may be loaded at any address.
    pub is_movable: bool,
    /// Where its table of segments is linked, and how many entries that has.
    pub headers: (u64, u16),
    /// The path of its dynamic linker, made safe to print.
    pub interpreter: Option<String>,
    /// Whether it asks for a stack that can hold code.
    pub has_executable_stack: bool,
    /// The names of the libraries that it needs.
    pub libraries: Vec<String>,
    /// The folders that it names for them, perhaps with `$ORIGIN`.
    pub run_paths: Vec<String>,
}

impl Linking {
    /// Whether it finds libraries by its own path.
    pub fn uses_origin(&self) -> bool {
        self.run_paths.iter().any(|path| path.contains("ORIGIN"))
    }
}

impl Isa {
    /// What its Linux toolchain's commands and folders are named by.
    pub fn triple(self) -> &'static str {
        match self {
            Isa::Rv64 => "riscv64-linux-gnu",
            Isa::Aarch64 => "aarch64-linux-gnu",
        }
    }

    /// Where the installed cross toolchain keeps its libraries, if there is one.
    pub fn installed_sysroot(self) -> Option<PathBuf> {
        let folder = Path::new("/usr").join(self.triple());
        let candidates = [folder.join("sys-root"), folder.join("libc"), folder];
        candidates.into_iter().find(|path| path.join("lib").is_dir())
    }
}
