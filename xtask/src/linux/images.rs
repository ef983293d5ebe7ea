//! File systems for the kernels to run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Target;
use crate::tools::{self, CPIO, MKE2FS};
use crate::{debian, files};

const LMBENCH: [&str; 5] = ["lat_syscall", "lat_pipe", "lat_proc", "lat_ctx", "lat_sig"];
const LIBRARIES: [&str; 4] = ["libc.so.6", "libm.so.6", "libpthread.so.0", "librt.so.1"];

/// Those of one instruction set.
pub struct Images {
    /// An initramfs whose only file is `validation/linux/init.c`.
    pub init: PathBuf,
    /// One with a BusyBox shell, lmbench and hackbench.
    pub shell: PathBuf,
    /// The same as an ext2 image.
    pub disk: PathBuf,
}

pub fn require_tools(target: &Target) -> Result<()> {
    [CPIO, MKE2FS].into_iter().try_for_each(tools::Tool::require).and(target.compiler().map(drop))
}

/// The first regular file of this name in a tree.
fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).ok()?.filter_map(|entry| Some(entry.ok()?.path())).collect();
    entries.sort();
    entries.into_iter().filter(|path| !path.is_symlink()).find_map(|path| match path.is_dir() {
        true => find(&path, name),
        false => path.ends_with(name).then_some(path),
    })
}

fn archive(root: &Path, to: &Path) -> Result<()> {
    CPIO.require()?;
    let script =
        r#"find . -exec touch -h -d @0 {} + && find . | LC_ALL=C sort | cpio -o -H newc -R 0:0 --reproducible >"$0""#;
    tools::output(Command::new("sh").current_dir(root).args(["-c", script]).arg(to)).map(drop)
}

pub fn build(target: &Target) -> Result<Images> {
    let sources = ["init.c", "shell.sh"].map(|name| files::validation("linux").join(name));
    let text = sources.iter().map(|path| files::read_text(path)).collect::<Result<String>>()?;
    let folder = files::cached(
        "linux",
        &format!("images-{}-{}", target.name, &files::hash(text + &LMBENCH.concat() + &LIBRARIES.concat())[..8]),
        |root, kept| {
            fs::create_dir(root.join("proc"))?;
            target.build(&sources[0], &root.join("init"), &["-static"])?;
            archive(root, &kept.join("init.cpio"))?;

            let packages =
                debian::binaries(target.suite, target.name, &["busybox-static", "lmbench", "rt-tests", "libc6"])?;
            ["bin", "lib", "sbin", "sys", "dev", "tmp"]
                .into_iter()
                .try_for_each(|name| fs::create_dir(root.join(name)))?;
            let programs = ["busybox", "hackbench"].into_iter().chain(LMBENCH).map(|name| ("bin", name));
            for (folder, name) in programs.chain(LIBRARIES.into_iter().chain([target.linker]).map(|name| ("lib", name)))
            {
                // lmbench has a script of each name in /usr/bin too.
                let start = if LMBENCH.contains(&name) { packages.join("usr/lib/lmbench") } else { packages.clone() };
                fs::copy(
                    find(&start, name).with_context(|| format!("the packages have no {name}"))?,
                    root.join(folder).join(name),
                )?;
            }
            for name in ["init", "sbin/init"] {
                fs::copy(&sources[1], root.join(name))?;
                fs::set_permissions(root.join(name), Permissions::from_mode(0o755))?;
            }
            archive(root, &kept.join("shell.cpio"))?;
            tools::output(
                MKE2FS.command()?.args(["-q", "-t", "ext2", "-d"]).arg(root).arg(kept.join("shell.ext2")).arg("32M"),
            )
            .map(drop)
        },
    )?;
    Ok(Images { init: folder.join("init.cpio"), shell: folder.join("shell.cpio"), disk: folder.join("shell.ext2") })
}
