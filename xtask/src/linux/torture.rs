//! GCC's `gcc.c-torture/execute`: every program that passes under QEMU must pass here.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};

use super::{Linux, Target};
use crate::runner::Run;
use crate::tools::{self, TAR};
use crate::{debian, files};

fn suite() -> Result<PathBuf> {
    let package = debian::binaries("bookworm", "amd64", &["gcc-12-source"])?;
    let tests = files::cached("linux", "gcc-torture", |_, kept| {
        let archives = files::list(&package.join("usr/src/gcc-12"), &["xz"])?;
        let archive =
            archives.iter().find(|path| files::stem(path).starts_with("gcc-")).context("the package has no sources")?;
        let parts = [
            "--strip-components=3",
            "--wildcards",
            "*/gcc/testsuite/gcc.c-torture/execute",
            "*/gcc/testsuite/gcc.dg/*.h",
        ];
        tools::output(TAR.command()?.arg("-C").arg(kept).arg("-xf").arg(archive).args(parts)).map(drop)
    })?;
    Ok(tests.join("gcc.c-torture/execute"))
}

/// The flags that a test asks for on every target.
fn options(source: &Path) -> Result<Vec<String>> {
    let text = String::from_utf8_lossy(&files::read(source)?).into_owned();
    let lines =
        text.lines().filter(|line| line.contains("options") && line.contains("dg-") && !line.contains("target"));
    Ok(lines.filter_map(|line| line.split('"').nth(1)).flat_map(str::split_whitespace).map(String::from).collect())
}

impl Linux<'_> {
    /// Runs one program in `every`.
    pub(super) fn torture(&self, target: &Target, every: usize) -> Result<String> {
        let suite = suite()?;
        let folders = ["", "ieee", "builtins"].into_iter().map(|folder| files::list(&suite.join(folder), &["c"]));
        let all = folders.collect::<Result<Vec<_>>>()?.concat();
        let sources: Vec<_> =
            all.into_iter().filter(|path| !files::stem(path).ends_with("-lib")).step_by(every).collect();
        let passed = AtomicUsize::new(0);
        tools::all(self.jobs, &sources, |source| {
            let folder = tempfile::tempdir()?;
            let (elf, library, mut gcc) =
                (folder.path().join("test"), source.with_file_name(files::stem(source) + "-lib.c"), target.compiler()?);
            if library.exists() {
                gcc.arg(library)
                    .arg(suite.join("builtins/lib/main.c"))
                    .args(["-fno-tree-dse", "-fno-tree-loop-distribute-patterns"]);
            }
            gcc.arg("-w").args(options(source)?).arg(source).args(["-lm", "-o"]).arg(&elf);
            if tools::output(&mut gcc).is_err() || tools::output(target.qemu()?.current_dir(&folder).arg(&elf)).is_err()
            {
                return Ok(());
            }
            // A few write files that `tmpnam` has named.
            let mut command = self.model.command();
            command.current_dir(&folder).args(["--allow-write", "/tmp", "--max-instructions", "5G"]);
            Run::of(command, &elf)?.exited(&[0]).context(files::stem(source))?;
            passed.fetch_add(1, Ordering::Relaxed);
            Ok(())
        })?;
        let passed = passed.into_inner();
        ensure!(passed * 100 > sources.len() * 97, "only {passed} of {} build and pass under QEMU", sources.len());
        Ok(format!("{passed} of {} build and pass under QEMU, and all of those pass here", sources.len()))
    }
}
