//! Root file systems, from Debian's binaries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::debian;
use crate::target::Target;
use crate::tools::{self, CPIO};

pub const LIBRARIES: [&str; 4] = ["libc.so.6", "libm.so.6", "libpthread.so.0", "librt.so.1"];

/// The first regular file of this name in a tree.
fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).ok()?.filter_map(|entry| Some(entry.ok()?.path())).collect();
    entries.sort();
    entries.into_iter().filter(|path| !path.is_symlink()).find_map(|path| match path.is_dir() {
        true => find(&path, name),
        false => path.ends_with(name).then_some(path),
    })
}

pub fn archive(root: &Path, to: &Path) -> Result<()> {
    CPIO.require()?;
    let script =
        r#"find . -exec touch -h -d @0 {} + && find . | LC_ALL=C sort | cpio -o -H newc -R 0:0 --reproducible >"$0""#;
    tools::output(Command::new("sh").current_dir(root).args(["-c", script]).arg(to)).map(drop)
}

/// Makes the usual folders, with the C library and some programs: `busybox`, `hackbench`, or any of lmbench's.
pub fn install(target: &Target, programs: &[&str], root: &Path) -> Result<()> {
    let packages = debian::binaries(target.suite, target.name, &["busybox-static", "lmbench", "rt-tests", "libc6"])?;
    ["bin", "lib", "sbin", "proc", "sys", "dev", "tmp"]
        .into_iter()
        .try_for_each(|name| fs::create_dir_all(root.join(name)))?;
    let libraries = LIBRARIES.into_iter().chain([target.linker]).map(|name| ("lib", name));
    for (folder, name) in programs.iter().map(|&name| ("bin", name)).chain(libraries) {
        // lmbench has a script of each name in /usr/bin too.
        let found = find(&packages.join("usr/lib/lmbench"), name).or_else(|| find(&packages, name));
        fs::copy(found.with_context(|| format!("the packages have no {name}"))?, root.join(folder).join(name))?;
    }
    Ok(())
}
