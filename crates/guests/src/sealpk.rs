//! The kernel with SealPK's system calls, and the programs that stand in for those of its Figure 5.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::kernels::{self, Kbuild};
use crate::target::{RISCV64, Target};
use crate::tools::{self, CP, HOST_GCC, PATCH, PYTHON};
use crate::{debian, files, guest, third_party};

pub const LAYOUTS: u64 = 8;
/// Runs on Linux are slow, and there are fewer.
pub const KERNEL_LAYOUTS: u64 = 3;
const PATCHES: [&str; 1] = [guest!("linux/sealpk/1-keys.patch")];

/// Our own sources, which every program's build finds in its folder.
const SOURCES: [(&str, &str); 8] = [
    ("library.c", guest!("benchmarks/library.c")),
    ("util.h", guest!("benchmarks/util.h")),
    ("switch.c", guest!("benchmarks/switch.c")),
    ("workload.c", guest!("../validation/regvault/workload.c")),
    ("runtime.h", guest!("../validation/workloads/runtime/runtime.h")),
    ("quicksort.c", guest!("../validation/workloads/programs/quicksort.c")),
    ("hash_table.c", guest!("../validation/workloads/programs/hash_table.c")),
    ("matrix_solve.c", guest!("../validation/workloads/programs/matrix_solve.c")),
];

enum Origin {
    Own,
    /// A source package, or a folder of [`third_party::sources`].
    Debian(&'static str),
    Wheel(&'static str),
    Sqlite,
}

pub struct Program {
    pub name: &'static str,
    origin: Origin,
    /// The compiler's arguments. `@` stands for the origin's folder, and `@FOLDER/` for each C file there.
    words: &'static str,
    pub arguments: &'static [&'static str],
}

const fn program(name: &'static str, origin: Origin, words: &'static str) -> Program {
    Program { name, origin, words, arguments: &[] }
}

const LUA: &str = "local t = {} for i = 1, 150 do t[i] = tostring(i * 7919 % 1009) end table.sort(t) \
    print(#table.concat(t):gsub('1', function() return 'one' end), pcall(error, 'thrown'))";

#[rustfmt::skip]
pub const PROGRAMS: [Program; 12] = [
    program("matrix_solve", Origin::Own, "workload.c matrix_solve.c -ffp-contract=off"),
    program("hash_table", Origin::Own, "workload.c hash_table.c"),
    program("quicksort", Origin::Own, "workload.c quicksort.c"),
    program("LZ4", Origin::Debian("lz4"), "-DLZ4 -I@/lib library.c @/lib/lz4.c"),
    program("zlib", Origin::Debian("zlib"), "-DZLIB -DZ_HAVE_UNISTD_H -I@ library.c @/"),
    program("bzip2", Origin::Debian("bzip2"), "-DBZIP2 -I@ library.c @/blocksort.c @/bzlib.c @/compress.c @/crctable.c @/decompress.c @/huffman.c @/randtable.c"),
    program("Mbed TLS AES and SHA-256", Origin::Debian("mbedtls"), "-I@/include library.c @/library/aes.c @/library/sha256.c @/library/platform_util.c"),
    program("Mbed TLS bignum", Origin::Debian("mbedtls"), "-DBIGNUM -I@/include library.c @/library/bignum.c @/library/constant_time.c @/library/platform_util.c"),
    Program { arguments: &["0", "0", "0x66", "4"], ..program("CoreMark", Origin::Wheel("eembc_coremark"), "-I@ -I@/linux64 -DFLAGS_STR=\"-O2\" @/ @/linux64/core_portme.c") },
    program("Dhrystone", Origin::Wheel("riscv-tests/benchmarks/dhrystone"), "-fcommon @/"),
    Program { arguments: &["-e", LUA], ..program("Lua", Origin::Debian("lua5.4"), "-Dluai_makeseed(L)=1 @/src/") },
    program("SQLite", Origin::Sqlite, "-DSQLITE -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -I@ library.c @/sqlite3.c"),
];

pub fn require_tools() -> Result<()> {
    tools::require(&[HOST_GCC, CP, PATCH, PYTHON])?;
    kernels::require_tools(&RISCV64).and(RISCV64.compiler().map(drop))
}

/// A folder with `layouts/`, and the program `switch`.
pub fn kernel(simulate: &Path, jobs: usize) -> Result<PathBuf> {
    let options = kernels::options(&RISCV64) + guest!("linux/sealpk/config");
    let key = files::hash([&options, &PATCHES.concat(), SOURCES[2].1].concat());
    files::cached("linux", &format!("riscv64-sealpk-{}", &key[..8]), |work, kept| {
        require_tools()?;
        let kbuild =
            Kbuild { target: &RISCV64, source: &kernels::patched(&PATCHES)?, out: work, jobs, variables: Vec::new() };
        kbuild.build(&options, &["vmlinux"])?;
        kbuild.lay_out(simulate, KERNEL_LAYOUTS, kept)?;
        files::write(&work.join("switch.c"), SOURCES[2].1)?;
        RISCV64.build(&work.join("switch.c"), &kept.join("switch"), &["-static"])
    })
}

impl Program {
    fn words(&self) -> Result<Vec<String>> {
        let folder = match self.origin {
            Origin::Own => PathBuf::new(),
            Origin::Debian(package) => debian::source("bookworm", package)?,
            Origin::Wheel(part) => third_party::sources()?.join(part),
            Origin::Sqlite => third_party::sqlite()?,
        };
        let mut all = Vec::new();
        for word in self.words.split(' ').map(|word| word.replace('@', &folder.to_string_lossy())) {
            let files = if word.ends_with('/') { files::list(word.as_ref(), &["c"])? } else { vec![word.into()] };
            // Lua's compiler is a program of its own.
            all.extend(
                files.iter().filter(|file| !file.ends_with("luac.c")).map(|file| file.to_string_lossy().into_owned()),
            );
        }
        Ok(all)
    }

    /// A folder with `objects/` and a static program for each layout, built by `simulate cc --protect` with this argument.
    pub fn build(&self, target: &Target, protection: &str, simulate: &Path) -> Result<PathBuf> {
        let key =
            files::hash([self.words, &SOURCES.map(|source| source.1).concat(), env!("CARGO_PKG_VERSION")].concat());
        let name = format!("{}-{}-{protection}-{}", target.name, self.name.replace(' ', "-"), &key[..8]);
        files::cached("programs", &name, |work, kept| {
            SOURCES.iter().try_for_each(|(name, text)| files::write(&work.join(name), text))?;
            let mut cc = Command::new(simulate);
            cc.current_dir(work).args(["cc", "--quiet", "--protect", protection, "--", target.gcc.name]);
            cc.args(["-O2", "-w", "-I.", "-fno-strict-aliasing", "-fdata-sections", "-c"]);
            tools::output(cc.args(target.tuning).args(self.words()?))?;
            let objects = kept.join("objects");
            fs::create_dir(&objects)?;
            for object in files::list(work, &["o"])? {
                fs::rename(&object, objects.join(files::stem(&object) + ".o"))?;
            }
            (1..=LAYOUTS)
                .try_for_each(|seed| link(target, simulate, kept, seed, "-static", &kept.join(seed.to_string())))
        })
    }
}

/// Links what [`Program::build`] has left in a folder, in one layout. `kind` is an option such as `-static`.
pub fn link(target: &Target, simulate: &Path, folder: &Path, seed: u64, kind: &str, elf: &Path) -> Result<()> {
    let (mut cc, objects) = (Command::new(simulate), folder.join("objects"));
    cc.current_dir(&objects).args(["cc", "--layout", &seed.to_string(), "--", target.gcc.name]);
    // By their bare names, so that the folder's does not move anything.
    cc.args(files::list(&objects, &["o"])?.iter().map(|path| files::stem(path) + ".o"));
    tools::output(cc.args([kind, "-Wl,--gc-sections", "-lm", "-o"]).arg(elf)).map(drop)
}
