//! The options for Linux programs, kernels, regions and checkpoints.

use super::*;
use crate::common::asm::*;
use crate::common::{path, read};

const A7: u32 = 17;

#[test]
fn a_program_has_its_arguments_its_streams_and_its_exit_code() {
    let folder = Folder::new();
    // Writes the first three bytes of its first argument to the descriptor that `argc` names, and exits with 9.
    let write = [ld(A0, 2), load(3, A1, 2, 16), addi(A2, ZERO, 3), addi(A7, ZERO, 64), ECALL];
    folder.write("a.out", elf(&[&write[..], &[addi(A0, ZERO, 9), addi(A7, ZERO, 94), ECALL]].concat()));
    assert!(stderr(&folder.run("--mode process a.out -- --help").code(9).stdout("")).starts_with("--h"));
    folder.write("b.out", elf(&[ld(A0, ZERO)]));
    folder.fails("--mode process b.out --json r.json", 139, &["SIGSEGV", "0x0"]);
    assert_eq!(folder.result("r.json")["exit"]["reason"], "signal");
}

#[test]
fn an_option_that_would_do_nothing_is_refused() {
    let folder = Folder::new();
    let cases = [
        ("seven.elf --sysroot .", "--mode process"),
        ("seven.elf --run echo.elf", "--run"),
        ("seven.elf --disk absent", "absent"),
        ("seven.elf --disk-write", "needs a disk"),
        ("seven.elf --initrd absent", "absent"),
        ("seven.elf --roi main", "no symbol `main`"),
        ("--mode process seven.elf --append quiet", "simulate KERNEL --run PROGRAM"),
        ("--mode process seven.elf --env NAME", "NAME=VALUE"),
        ("--mode process seven.elf --allow-read absent", "--allow-read absent"),
        ("--mode process seven.elf --sysroot echo.elf", "--sysroot echo.elf"),
        ("seven.elf --checkpoint seven.elf", "seven.elf"),
        ("seven.elf --checkpoint absent/saved", "absent"),
    ];
    cases.into_iter().for_each(|(arguments, words)| folder.fails(arguments, 125, &[words]));
    folder.fails("seven.elf --checkpoint-at 5", 2, &["--checkpoint"]);
}

#[test]
fn a_resumed_run_gives_the_same_json() {
    let folder = Folder::new();
    for kernel in ["examples/kernel.elf", "examples/kernel-a64.elf"] {
        folder.write("kernel", read(kernel));
        let whole = stdout(&folder.run("kernel --json whole.json").success());
        folder.run("kernel --checkpoint at --checkpoint-at 30k --json saving.json").success();
        let first = stdout(&folder.run("kernel --checkpoint stopped --max-instructions 70k").code(124));
        let rest = stdout(&folder.run("stopped --json stopped.json").success());
        folder.run("at --json at.json").success();
        assert_eq!(first + &rest, whole);
        for name in ["saving.json", "stopped.json", "at.json"] {
            assert_eq!(folder.result(name), folder.result("whole.json"), "{name}");
        }
    }
    assert!(stderr(&folder.run("at --set dcache.size=16KiB").success()).contains("start cold"));
    assert!(stderr(&folder.run("seven.elf --checkpoint never").code(7)).contains("no checkpoint was saved"));
    assert!(!folder.path("never").exists());
}

#[test]
fn a_checkpoint_that_cannot_resume_is_refused_by_name() {
    let (folder, file) = (Folder::new(), read("tests/formats/checkpoint-1-kernel.bin"));
    folder.write("cut", &file[..file.len() / 2]);
    folder.write("whole", file);
    folder.write("other", [0; 512]);
    fs::copy(path("tests/formats/checkpoint-1-kernel.disk"), folder.path("disk")).unwrap();
    folder.fails("cut --disk disk", 125, &["cut: ", "truncated"]);
    folder.fails("whole", 125, &["whole: ", "--disk"]);
    folder.fails("whole --disk other", 125, &["whole: ", "disk"]);
    folder.run("whole --disk disk").success().stdout("written\n");
}

#[test]
fn each_region_has_its_report() {
    let folder = Folder::new();
    folder.write("kernel", read("examples/kernel.elf"));
    let run = folder.run("kernel --roi print --roi stage --fast-forward --warmup 100 --json r.json").success();
    let result = folder.result("r.json");
    assert!(result["skipped"]["instructions"].as_u64() > Some(0));
    assert_eq!(result["regions"].as_array().unwrap().len(), 2);
    assert!(["print", "stage"].iter().all(|name| stderr(&run).contains(name)));
}
