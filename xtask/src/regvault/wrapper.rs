//! `simulate cc` as a build system and its user meet it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Build, RegVault};
use crate::linux::target::Target;
use crate::tools::{self, CMAKE, MAKE};
use crate::{files, runner::Run};

const FILES: [(&str, &str); 7] = [
    ("part.h", "int first(int), second(int), leaf(int);\n"),
    (
        "lib/part.c",
        "#include \"../part.h\"\nint first(int x) { return leaf(x) + 1; }\nint second(int x) { return leaf(x) * 2; }\n",
    ),
    ("main.c", "#include \"part.h\"\nint leaf(int x) { return x; }\nint main(void) { return first(1) + second(2); }\n"),
    ("throws.cc", "void may();\n\nint guard() { try { may(); } catch (int x) { return x; } return 0; }\n"),
    ("arch/any/kernel/vdso/user.c", "int leaf(int);\nint user(int x) { return leaf(x) + 1; }\n"),
    (
        "Makefile",
        "CFLAGS = -MMD\nmade: main.o libpart.a\n\t$(CC) main.o -L. -lpart -o $@\nlibpart.a: lib/part.o\n\tar rcs $@ $^\n",
    ),
    (
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(part lib/part.c)\nadd_executable(made main.c)\ntarget_link_libraries(made part)\n",
    ),
];

impl RegVault<'_> {
    pub(super) fn wrapper(&self, target: &'static Target) -> Result<String> {
        tools::all(self.jobs, &Build::all(target)[..2], |&build| {
            let folder = tempfile::tempdir()?;
            for (name, text) in FILES {
                std::fs::create_dir_all(folder.path().join(name).with_file_name(""))?;
                files::write(&folder.path().join(name), text)?;
            }
            self.choices(build, folder.path())
                .and_then(|()| self.build_systems(build, folder.path()))
                .with_context(|| build.name())
        })?;
        Ok("it serves make and CMake, follows its lists, and refuses with file and line".into())
    }

    fn choices(&self, build: Build, folder: &Path) -> Result<()> {
        let cases = [
            ("", "lib/part.c", 0, "lib/part.c: regvault-ra protects 4 sites in 2 functions\n"),
            ("--quiet", "lib/part.c", 0, ""),
            ("--skip-functions sec*", "lib/part.c", 0, "2 sites in 1 functions"),
            ("--only-functions first,other", "lib/part.c", 0, "2 sites in 1 functions"),
            ("--skip-files lib/*", "lib/part.c", 0, ""),
            ("--only-files main.c", "lib/part.c", 0, ""),
            ("--only-files part.c", "lib/part.c -g -S -o part.s", 0, "4 sites"),
            ("", "arch/any/kernel/vdso/user.c", 0, "2 sites"),
            ("", "arch/any/kernel/vdso/user.c -D__KERNEL__", 0, ""),
            ("", "throws.cc", 125, "throws.cc:3: cannot protect this soundly: `_Z5guardv` uses exceptions"),
            ("--skip-functions *guard*", "throws.cc", 0, "0 sites"),
            ("", "main.c -mabi=ilp32", 125, "32-bit"),
            ("", "main.c -flto", 125, "-flto"),
            ("", "absent.c", 1, "absent.c"),
        ];
        for (options, arguments, code, words) in cases {
            let mut cc = self.cc(&format!("--protect regvault-ra {options}"), build);
            let done = tools::feed(cc.current_dir(folder).arg("-c").args(arguments.split(' ')), "")?;
            let said = String::from_utf8_lossy(&done.stderr);
            let is_right =
                done.status.code() == Some(code) && said.contains(words) && said.is_empty() == words.is_empty();
            ensure!(is_right, "`{options}` on `{arguments}` gives {}: {said}", done.status);
        }
        Ok(())
    }

    fn build_systems(&self, build: Build, folder: &Path) -> Result<()> {
        let variable = |seed: u32| {
            let cc = self.cc(&format!("--protect regvault-ra --layout {seed}"), build);
            [cc.get_program()].into_iter().chain(cc.get_args()).collect::<Vec<_>>().join(" ".as_ref())
        };
        let link = |seed| {
            _ = std::fs::remove_file(folder.join("made"));
            let mut make = MAKE.command()?;
            // Otherwise make's own `cc` would outrank the variable.
            let said =
                tools::output(make.current_dir(folder).env("CC", variable(seed)).arg("--environment-overrides"))?;
            anyhow::Ok((files::read(&folder.join("made"))?, said.contains(" -c ")))
        };
        let (first, other, again) = (link(1)?, link(2)?, link(1)?);
        ensure!(
            first.1 && !other.1 && first.0 != other.0 && first.0 == again.0,
            "a layout is not a relink that repeats"
        );
        let rule = files::read_text(&folder.join("lib/part.d"))?;
        ensure!(rule.starts_with("lib/part.o: lib/part.c") && rule.contains("part.h"), "-MMD wrote {rule}");

        let mut cmake = CMAKE.command()?;
        tools::output(cmake.current_dir(folder).env("CC", variable(3)).args([
            "-B",
            "out",
            "-DCMAKE_SYSTEM_NAME=Linux",
        ]))?;
        tools::output(CMAKE.command()?.current_dir(folder).args(["--build", "out"]))?;
        for made in ["made", "out/made"] {
            let run = Run::of(self.model.command(), &folder.join(made))?;
            run.exited(&[6])?;
            ensure!(run.number("/mechanisms/regvault/decrypts")? == 3, "{made} has {}", run.json["mechanisms"]);
        }
        Ok(())
    }
}
