//! Debian's stock kernels, and small ones built from its sources of Linux 6.1.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Target;
use crate::tools::{self, BC, BISON, FLEX, MAKE, TAR};
use crate::{debian, files};

/// A flat `Image`.
pub fn stock(target: &Target) -> Result<PathBuf> {
    let boot = debian::dependency(target.suite, target.name, target.stock)?.join("boot");
    let mut paths = fs::read_dir(&boot)?.filter_map(|entry| Some(entry.ok()?.path()));
    paths.find(|path| files::stem(path).starts_with("vmlinu")).context("the package has no kernel")
}

pub fn require_tools(target: &Target) -> Result<()> {
    [MAKE, FLEX, BISON, BC, TAR, target.gcc].into_iter().try_for_each(tools::Tool::require)
}

fn source() -> Result<PathBuf> {
    let package = debian::binaries("bookworm", "amd64", &["linux-source-6.1"])?;
    files::cached("linux", "source", |_, kept| {
        let archive = package.join("usr/src/linux-source-6.1.tar.xz");
        tools::output(TAR.command()?.arg("--strip-components=1").arg("-xf").arg(archive).arg("-C").arg(kept)).map(drop)
    })
}

/// A folder with `Image`, `vmlinux` and `System.map`. A change to the configuration builds another.
pub fn small(target: &Target, jobs: usize) -> Result<PathBuf> {
    let fragments = ["common", target.name].map(|name| files::root().join(format!("guest/linux/{name}.config")));
    let options = fragments.iter().map(|path| files::read_text(path)).collect::<Result<String>>()?;
    files::cached("linux", &format!("small-{}-{}", target.name, &files::hash(&options)[..8]), |work, kept| {
        require_tools(target)?;
        let source = source()?;
        let make = |goal: &str| {
            let mut make = MAKE.command()?;
            make.current_dir(&source).arg(format!("-j{jobs}")).arg(format!("O={}", work.display()));
            make.args([format!("ARCH={}", target.arch), format!("CROSS_COMPILE={}-", target.triple)]);
            // The same sources then give the same kernel, and so the same counts.
            make.args(["KBUILD_BUILD_USER=tollgate", "KBUILD_BUILD_HOST=tollgate", "KBUILD_BUILD_VERSION=1"]);
            tools::output(make.args(["KBUILD_BUILD_TIMESTAMP=2024-01-01 00:00 UTC", goal]))
        };
        make("tinyconfig")?;
        // Kconfig keeps the last line for each option.
        files::write(&work.join(".config"), files::read_text(&work.join(".config"))? + &options)?;
        make("olddefconfig")?;
        make("Image")?;
        for (from, to) in [(format!("arch/{}/boot/Image", target.arch), "Image"), (".config".into(), "config")] {
            fs::rename(work.join(from), kept.join(to))?;
        }
        ["vmlinux", "System.map"].into_iter().try_for_each(|name| Ok(fs::rename(work.join(name), kept.join(name))?))
    })
}
