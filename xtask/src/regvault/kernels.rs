//! The attacks of the paper's Table 3, on the plain kernel and on the protected one.

use anyhow::{Context, Result, ensure};
use guests::regvault::{benchmarks, kernel};

use super::RegVault;
use crate::linux::target::Target;
use crate::{files, tools};

const SUCCESS: &str = "has succeeded";
const SURVIVAL: &[&str] = &["the policy holds"];
/// What each architecture's kernel says of a jump to garbage, and of a failed check.
const WILD_JUMP: &[&str] = &["Unable to handle kernel", "Oops - instruction", "SP/PC alignment"];
const FAILED_CHECK: &[&str] = &["illegal instruction", "Undefined instruction"];
/// Each attack, and one of the things that the protected kernel must say.
const ATTACKS: [(&str, &[&str]); 8] = [
    ("return-oriented programming", WILD_JUMP),
    ("jump-oriented programming", WILD_JUMP),
    ("data corruption", SURVIVAL),
    ("data leak", SURVIVAL),
    ("privilege escalation", FAILED_CHECK),
    ("SELinux bypass", FAILED_CHECK),
    ("interrupt context corruption", &["the registers that an interrupt saved"]),
    ("code pointer substitution", WILD_JUMP),
];

impl RegVault<'_> {
    pub(super) fn attacks(&self, target: &'static Target) -> Result<String> {
        let (folder, root) = (tempfile::tempdir()?, benchmarks(target)?.join("root.cpio"));
        let program = folder.path().join("attack");
        target.build(&files::validation("regvault/attack.c"), &program, &["-static"])?;
        let simulate = std::path::absolute(self.model.command().get_program())?;
        for (protection, is_plain) in [("none", true), ("regvault-full", false)] {
            let kernel = kernel(target, protection, &simulate, self.jobs)?;
            tools::all(self.jobs, &(1..).zip(ATTACKS).collect::<Vec<_>>(), |&(number, (name, signs))| {
                let mut command = self.model.command();
                command
                    .current_dir(&kernel)
                    .args(["layouts/1", "--functional", "--max-instructions", "2G", "--initrd"])
                    .arg(&root);
                command.arg("--run").arg(&program).args(["--", "attacks.ko", &format!("attack={number}")]);
                let done = tools::feed(&mut command, "").context(name)?;
                let said = String::from_utf8_lossy(&[done.stderr, done.stdout].concat()).into_owned();
                let is_right =
                    said.contains(SUCCESS) == is_plain && (is_plain || signs.iter().any(|sign| said.contains(sign)));
                // The kernel calls through the pointer once before it is overwritten.
                let is_staged = ![2, 8].contains(&number) || said.contains("before: 0");
                ensure!(is_right && is_staged, "{name}, with {protection}:\n{}", tools::last_lines(&said));
                Ok(())
            })?;
        }
        Ok("each of the eight succeeds on the plain kernel, and fails on the protected one".into())
    }
}
