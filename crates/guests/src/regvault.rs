//! The kernels of RegVault II's Figure 12, and what runs on them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::kernels::{self, Kbuild};
use crate::target::Target;
use crate::tools::{self, CHECKPOLICY, CLANG, CP, CPIO, HOST_GCC, LLD, LLVM_MC, PATCH};
use crate::{files, guest, images};

pub const LAYOUTS: u64 = 8;
const PATCHES: [&str; 4] = [
    guest!("linux/regvault/1-keys.patch"),
    guest!("linux/regvault/2-interrupts.patch"),
    guest!("linux/regvault/3-data.patch"),
    guest!("linux/regvault/4-attacks.patch"),
];
const PROGRAMS: [&str; 8] =
    ["lat_syscall", "lat_select", "lat_sig", "lat_pipe", "lat_unix", "lat_proc", "lat_pagefault", "hello"];

pub fn require_tools(target: &Target) -> Result<()> {
    tools::require(&[CLANG, LLD, LLVM_MC, HOST_GCC, CHECKPOLICY, CP, CPIO, PATCH])?;
    kernels::require_tools(target).and(target.compiler().map(drop))
}

/// A folder with `layouts/` and `attacks.ko`, built by `simulate cc --protect` with this argument.
pub fn kernel(target: &Target, protection: &str, simulate: &Path, jobs: usize) -> Result<PathBuf> {
    let mut options = kernels::options(target) + guest!("linux/regvault/config");
    let mut cc = format!("cc --quiet --protect {protection}");
    if protection != "none" {
        options += "CONFIG_REGVAULT=y\n";
    }
    if ["regvault-fp", "regvault-full"].contains(&protection) {
        let names = guest!("linux/regvault/structures").lines().filter(|line| !line.starts_with('#'));
        cc += &format!(" --only-structs {}", names.collect::<Vec<_>>().join(","));
    }
    let key = files::hash([&options, &cc, &PATCHES.concat(), env!("CARGO_PKG_VERSION")].concat());
    files::cached("linux", &format!("{}-{protection}-{}", target.name, &key[..8]), |work, kept| {
        require_tools(target)?;
        // Kbuild cannot quote a path, and runs its commands here.
        std::os::unix::fs::symlink(simulate, work.join("simulate"))?;
        // Warnings would cost each file another parse.
        let variables =
            ["LLVM=-19", "HOSTCC=gcc", "KCFLAGS=-w", &format!("CC={}/simulate {cc} -- {}", work.display(), CLANG.name)];
        let source = &kernels::patched(&PATCHES)?;
        let kbuild = Kbuild { target, source, out: work, jobs, variables: variables.map(Into::into).into() };
        kbuild.build(&options, &["vmlinux", "modules"])?;
        kbuild.lay_out(simulate, LAYOUTS, kept)?;
        Ok(fs::rename(work.join("security/regvault/attacks.ko"), kept.join("attacks.ko"))?)
    })
}

/// A folder with the program `system`, and `root.cpio`, which has lmbench and a policy for SELinux.
pub fn benchmarks(target: &Target) -> Result<PathBuf> {
    let sources = [
        ("system.c", guest!("benchmarks/system.c")),
        ("selinux.h", guest!("benchmarks/selinux.h")),
        ("policy.conf", guest!("benchmarks/policy.conf")),
        ("rpc.c", guest!("benchmarks/rpc.c")),
        ("rpc.map", "TIRPC_0.3.0 { pmap_*; };"),
        ("m5ops.h", guest!("include/m5ops.h")),
    ];
    let key = files::hash(sources.map(|source| source.1).concat() + &PROGRAMS.concat());
    files::cached("linux", &format!("benchmarks-{}-{}", target.name, &key[..8]), |work, kept| {
        sources.iter().try_for_each(|(name, text)| files::write(&work.join(name), text))?;
        target.build(&work.join("system.c"), &kept.join("system"), &["-static"])?;
        let root = work.join("root");
        images::install(target, &PROGRAMS, &root)?;
        let versions = format!("-Wl,--version-script={}", work.join("rpc.map").display());
        target.build(&work.join("rpc.c"), &root.join("lib/libtirpc.so.3"), &["-shared", &versions])?;
        // Where `lat_proc` looks for it, and a file for `lat_pagefault`.
        fs::create_dir_all(root.join("var/tmp/lmbench"))?;
        fs::rename(root.join("bin/hello"), root.join("var/tmp/lmbench/hello"))?;
        files::write(&root.join("pages"), vec![1; 1 << 20])?;
        tools::output(CHECKPOLICY.command()?.current_dir(work).args([
            "-U",
            "allow",
            "-o",
            "root/policy",
            "policy.conf",
        ]))?;
        images::archive(&root, &kept.join("root.cpio"))
    })
}
