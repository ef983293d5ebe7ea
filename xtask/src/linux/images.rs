//! File systems for the kernels to run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use guests::images::{LIBRARIES, archive, install};

use super::Target;
use crate::files;
use crate::tools::{self, CPIO, MKE2FS};

const LMBENCH: [&str; 5] = ["lat_syscall", "lat_pipe", "lat_proc", "lat_ctx", "lat_sig"];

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

            install(target, &[&["busybox", "hackbench"][..], &LMBENCH].concat(), root)?;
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
