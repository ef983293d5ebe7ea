//! Packages from Debian's archive, fetched without root and without a change to the system's apt. Nothing from them is
//! committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::files;
use crate::tools::{self, APT_GET, DPKG_DEB, TAR};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The upstream part of a source package, unpacked. The first call downloads it.
pub fn source(suite: &str, package: &str) -> Result<PathBuf> {
    cached(&format!("{suite}-source-{package}"), |work, kept| {
        tools::output(apt(suite, "deb-src", "amd64", work)?.args(["source", "--download-only", package]))?;
        let mut archives = files::list(work, &["xz", "gz", "bz2"])?.into_iter();
        let upstream = archives.find(|path| files::stem(path).ends_with(".orig.tar")).context("apt left no archive")?;
        tools::output(TAR.command()?.arg("--strip-components=1").arg("-xf").arg(upstream).arg("-C").arg(kept)).map(drop)
    })
}

/// Binary packages, unpacked into one folder.
pub fn binaries(suite: &str, architecture: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(&format!("{suite}-{architecture}-{}", packages.join("+")), |work, kept| {
        tools::output(apt(suite, "deb", architecture, work)?.arg("download").args(packages))?;
        let unpack = |package| tools::output(DPKG_DEB.command()?.arg("--extract").arg(package).arg(kept)).map(drop);
        files::list(work, &["deb"])?.into_iter().try_for_each(unpack)
    })
}

/// The same for the package that a metapackage stands for, whose name changes with each point release.
pub fn dependency(suite: &str, architecture: &str, metapackage: &str) -> Result<PathBuf> {
    let folder = cached(&format!("{suite}-{architecture}-{metapackage}"), |work, kept| {
        tools::output(apt(suite, "deb", architecture, work)?.args(["download", metapackage]))?;
        let package = files::list(work, &["deb"])?.pop().context("apt left no package")?;
        files::write(&kept.join("depends"), tools::output(DPKG_DEB.command()?.arg("-f").arg(package).arg("Depends"))?)
    })?;
    let depends = files::read_text(&folder.join("depends"))?;
    binaries(suite, architecture, &[depends.split([' ', ',', '\n']).next().unwrap_or_default()])
}

fn cached(name: &str, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    static ONE_DOWNLOAD: Mutex<()> = Mutex::new(());
    let _turn = ONE_DOWNLOAD.lock();
    files::cached("debian", name, fill).with_context(|| format!("cannot get {name} from Debian's archive"))
}

/// An `apt-get` that works in `work`, with fresh lists from the mirror that the system uses.
fn apt(suite: &str, kind: &str, architecture: &str, work: &Path) -> Result<Command> {
    let targets = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let mirrors = tools::output(APT_GET.command()?.args(targets))?;
    let mirror = mirrors.lines().find(|uri| uri.trim_end_matches('/').ends_with("/debian"));
    let mirror = mirror.context("apt's sources name no Debian mirror")?;
    for folder in ["lists/partial", "cache/archives/partial", "none"] {
        fs::create_dir_all(work.join(folder))?;
    }
    files::write(&work.join("status"), "")?;
    files::write(&work.join("list"), format!("{kind} [signed-by={KEYRING}] {mirror} {suite} main non-free\n"))?;
    let command = || -> Result<Command> {
        let mut apt = APT_GET.command()?;
        let places = [
            ("Etc::SourceList", "list"),
            ("Etc::SourceParts", "none"),
            ("State::Lists", "lists"),
            ("State::Status", "status"),
            ("Cache", "cache"),
        ];
        for (option, name) in places {
            apt.arg("-o").arg(format!("Dir::{option}={}", work.join(name).display()));
        }
        for option in ["Architecture", "Architectures"] {
            apt.arg("-o").arg(format!("APT::{option}={architecture}"));
        }
        apt.current_dir(work);
        Ok(apt)
    };
    tools::output(command()?.args(["update", "--error-on=any"]))?;
    command()
}
