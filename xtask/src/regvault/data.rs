//! `regvault-fp` and `regvault-data` on programs: what is hidden, what is noticed and what is refused.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::programs::{FULL, Program, own};
use super::{Build, RegVault};
use crate::linux::target::Target;
use crate::runner::Run;
use crate::{files, tools};

/// That of `secret.c`.
const SECRET: u64 = 0x0123_4567_89ab_cdef ^ 0x5266_0635_09ff_9ccc;

const PRELUDE: &str = "#include <stdlib.h>\n#include <string.h>\n#include <signal.h>\ntypedef void (*fn)(void); void f(void);\n\
    struct s { int id __rand__; fn call; }; extern struct s a, b; void use(const void *);\n";
/// A sixth line, and a part of the message about it.
const REFUSED: [(&str, &str); 19] = [
    ("void g(void) { use(&a.id); }", "the address of `a.id` is taken"),
    ("void g(struct sigaction *it) { use(&it->sa_restorer); }", "would decrypt plaintext"),
    ("void g(void) { use((void **)&a.call); }", "as another pointer"),
    ("void g(void *p) { memcpy(&a.call, &p, 8); }", "not protected alike"),
    ("int g(void) { return memcmp(&a, &b, sizeof a); }", "would work on ciphertext"),
    ("fn g(void) { return __atomic_load_n(&a.call, 0); }", "would work on ciphertext"),
    ("void g(int n) { memcpy(&a, &b, n); }", "how many objects"),
    ("void c(void *p, void *q, int n) { memcpy(p, q, n); } void g(void) { c(&a, &b, 16); }", "`c` copies this object"),
    (
        "void c(void *p, void *q) { char *x = p, *y = q; *x++ = *y++; } void g(void) { c(&a, &b); }",
        "`c` copies this object",
    ),
    ("union u { struct s it; long other; } x, y; void g(void) { x = y; }", "copies a union"),
    ("union u { int id __rand__; long other; };", "union"),
    ("struct t { char key[16] __rand__; };", "is an array"),
    ("struct t { __int128 key __rand__; };", "mark its parts"),
    ("struct t { int key __rand__, other; };", "declared with another field"),
    ("struct t { int key : 3 __rand__; };", "bit-field"),
    ("int key __rand__;", "only the fields of structures"),
    ("_Thread_local fn own = f;", "each thread"),
    ("struct s *literal = &(struct s){1, f};", "static literal"),
    ("_Static_assert(sizeof(struct { long x __rand__; }) == 8, \"\");", "with room for the marked fields"),
];

impl RegVault<'_> {
    /// How often the halves of the secret are in all of the guest's memory at the end.
    fn copies_of_the_secret(&self, options: &str, build: Build) -> Result<usize> {
        let (folder, include) = (tempfile::tempdir()?, files::root().join("guest/include"));
        tools::output(self.cc(options, build).current_dir(&folder).args(own("secret")).arg("-I").arg(include))?;
        let mut command = self.model.command();
        command.current_dir(&folder).args(["--functional", "--checkpoint", "saved"]);
        let run = Run::of(command, Path::new("a.out"))?;
        ensure!(run.output == "6\n", "it prints {}", run.output);
        let (saved, mut memory) = (files::read(&folder.path().join("saved"))?, Vec::new());
        let stream = saved.splitn(2, |&byte| byte == b'\n').nth(1).context("the checkpoint has no first line")?;
        flate2::read::GzDecoder::new(stream).read_to_end(&mut memory)?;
        Ok(memory.windows(4).filter(|bytes| SECRET.to_le_bytes().chunks(4).any(|half| half == *bytes)).count())
    }

    pub(super) fn structures(&self, target: &'static Target) -> Result<String> {
        let structures = Program { name: "structures", words: own("structures"), arguments: &[], input: "" };
        let same = self.same_output(target, &structures, FULL)?;
        tools::all(self.jobs, &Build::clang(target), |&build| {
            let copies = [self.copies_of_the_secret("--protect none", build)?, self.copies_of_the_secret(FULL, build)?];
            ensure!(copies[0] > 0 && copies[1] == 0, "{}: the secret is found {copies:?} times", build.name());
            Ok(())
        })?;
        let build = Build::clang(target)[0];
        // SIGILL from a failed check; SIGBUS or SIGSEGV from a call to garbage.
        let attacks: [(_, _, &[i32]); 4] = [
            ("pointer", "fp", &[135, 139]),
            ("swap", "fp", &[135, 139]),
            ("narrow", "data", &[132]),
            ("wide", "data", &[132]),
        ];
        tools::all(self.jobs, &attacks, |&(attack, protection, codes)| {
            let program = Program { name: "tamper", words: own("tamper"), arguments: &[attack], input: "" };
            self.run_protected(&program, "--protect none", build)?.0.exited(&[42])?;
            self.run_protected(&program, &format!("--protect regvault-{protection}"), build)?
                .0
                .ended("signal", codes)
                .context(attack)
        })?;
        tools::all(self.jobs, &REFUSED, |(line, words)| {
            let mut cc = self.cc(FULL, build);
            let done = tools::feed(cc.args(["-xc", "-c", "-", "-o", "/dev/null"]), &[PRELUDE, line].concat())?;
            let said = String::from_utf8_lossy(&done.stderr);
            ensure!(
                done.status.code() == Some(125) && said.contains("<stdin>:6: ") && said.contains(words),
                "{line} gives: {said}"
            );
            Ok(())
        })?;
        Ok(format!(
            "{same}; a secret is nowhere in memory; {} attacks fail; {} kinds of code are refused",
            attacks.len(),
            REFUSED.len()
        ))
    }
}
