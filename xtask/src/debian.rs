//! Packages from Debian's archive, fetched without root and without a change to the system's apt. Nothing from them is
//! committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::files;
use crate::tools::{self, APT_GET, TAR};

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

/// A folder of the cache. `fill` is given a folder to work in, and the one that will be kept.
fn cached(name: &str, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    static ONE_DOWNLOAD: Mutex<()> = Mutex::new(());
    let _turn = ONE_DOWNLOAD.lock();
    let cache = files::cache("debian")?;
    let folder = cache.join(name);
    if !folder.is_dir() {
        eprintln!("downloading {name}");
        let work = tempfile::tempdir_in(&cache)?;
        let kept = work.path().join("kept");
        fs::create_dir(&kept)?;
        fill(work.path(), &kept).with_context(|| format!("cannot get {name} from Debian's archive"))?;
        files::move_folder(&kept, &folder)?;
    }
    Ok(folder)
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
    files::write(&work.join("list"), format!("{kind} [signed-by={KEYRING}] {mirror} {suite} main\n"))?;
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
