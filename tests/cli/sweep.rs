//! `simulate sweep`. `cargo xtask answers` kills a long one, and runs it under Slurm.

use std::fs;

use crate::common::{elf, exits_with, path, read};
use crate::{Folder, stderr};

const SWEEP: &str = "sweep plan.toml --out out";
const PLAN: &str = "programs = ['echo.elf']\nmax_instructions = '1k'\n[sweep]\nmemory.latency = [20, 40]\n";

fn with_plan(plan: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("zero.elf", elf(&exits_with(0)));
    folder.write("plan.toml", plan);
    folder
}

/// Of a table with no commas in its cells.
fn column(folder: &Folder, name: &str) -> Vec<String> {
    let table = folder.read("out/results.csv");
    let index = table.split([',', '\n']).position(|other| other == name).unwrap();
    table.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().into()).collect()
}

#[test]
fn each_row_is_what_a_run_by_itself_gives() {
    let folder = with_plan(
        "[[program]]\nname = 'k'\npath = 'layouts'\n[[configuration]]\nname = 'slow'\nconfig = 'slow.toml'\n\
         [[configuration]]\nname = 'plain'\n[set]\nseed = 3\n[sweep]\nregvault.clb.entries = [0, 8]\n",
    );
    fs::create_dir(folder.path("layouts")).unwrap();
    folder.write("layouts/1", read("examples/kernel.elf"));
    folder.write("layouts/2", read("examples/kernel-a64.elf"));
    folder.write("slow.toml", "memory.latency = 300");
    folder.run(&format!("{SWEEP} --html page")).success().stdout("");
    assert_eq!(column(&folder, "configuration").concat(), "slow".repeat(4) + &"plain".repeat(4));
    assert_eq!(column(&folder, "regvault.clb.entries").concat(), "00880088");
    assert!(folder.read("page").contains("Cycles against regvault.clb.entries"));
    for (row, options) in [(1, "layouts/2 --config slow.toml --set regvault.clb.entries=0"), (6, "layouts/1")] {
        let output = folder.run(&format!("{options} --seed 3 --json alone.json")).success().get_output().stdout.clone();
        let (alone, name) = (folder.result("alone.json"), format!("out/{}", column(&folder, "json")[row]));
        assert_eq!(column(&folder, "cycles")[row], alone["cycles"].to_string());
        assert_eq!(
            column(&folder, "mechanisms.regvault.clb.hits")[row],
            alone["mechanisms"]["regvault"]["clb"]["hits"].to_string()
        );
        assert_eq!(tollgate::Report::from_json(&folder.read(&name)).unwrap().cycles, alone["cycles"]);
        assert_eq!(folder.read(&name.replace(".json", ".out")).as_bytes(), output);
    }
}

#[test]
fn a_failed_run_does_not_stop_the_others() {
    let folder = with_plan("programs = ['seven.elf', 'endless.elf', 'zero.elf']\nmax_cycles = 1e4\n");
    folder.fails(SWEEP, 7, &["2 of the runs", "seven.elf: The guest exited with code 7", "cycle limit"]);
    assert_eq!(column(&folder, "exit"), ["exited", "cycle_limit", "exited"]);
    assert_eq!(column(&folder, "code"), ["7", "124", "0"]);
}

#[test]
fn it_repeats_only_what_is_missing_damaged_or_changed() {
    let folder = with_plan(
        "[[program]]\npath = 'echo.elf'\ninput = 'input'\n[[program]]\npath = 'zero.elf'\n[sweep]\nseed = [1, 2]\n",
    );
    folder.write("input", "a\0");
    folder.run(SWEEP).success();
    let (table, names) = (folder.read("out/results.csv"), column(&folder, "json"));
    let kept = folder.read(&format!("out/{}", names[3]));
    fs::remove_file(folder.path("out").join(&names[0])).unwrap();
    folder.write(&format!("out/{}", names[1]), "{ \"sch");
    folder.write("out/runs/.simulate-left", "");
    folder.fails(SWEEP, 0, &["2 of 4 runs are finished"]);
    assert!(folder.read("out/results.csv") == table && !folder.path("out/runs/.simulate-left").exists());

    folder.write("input", "ab\0");
    folder.fails(SWEEP, 0, &["has changed, so 2 finished runs", "2 of 4"]);
    assert_eq!(folder.read("out/previous.csv"), table);
    folder.write("plan.toml", folder.read("plan.toml").replace("[1, 2]", "[3, 2, 1] # more"));
    folder.fails(SWEEP, 0, &["4 of 6"]);
    assert_eq!(folder.read(&format!("out/{}", names[3])), kept);
    folder.write("zero.elf", elf(&exits_with(1)));
    folder.fails(SWEEP, 1, &["3 finished runs no longer apply"]);
    assert!(names.iter().all(|name| folder.path("out").join(name).exists()));
}

#[test]
fn plans_as_people_save_them_work() {
    let plan = "\u{feff}# caf\u{e9}\r\n[[program]]\r\nname = '=1+1'\r\npath = 'my build/zero 1.elf'\r\n\
                [sweep.dcache]\r\nsize = ['16k', \"32 KiB\", 65536,]\r\n";
    let folder = with_plan(plan);
    fs::create_dir(folder.path("my build")).unwrap();
    fs::rename(folder.path("zero.elf"), folder.path("my build/zero 1.elf")).unwrap();
    folder.shell("cd 'my build' && $0 sweep ../plan.toml --out ../out").success();
    assert_eq!(column(&folder, "dcache.size"), ["16384", "32768", "65536"]);
    assert_eq!((&*column(&folder, "program")[0], &*column(&folder, "layout")[0]), ("'=1+1", "my build/zero 1.elf"));
}

#[test]
fn a_wrong_plan_gets_its_line_and_starts_nothing() {
    let cases = [
        ("dcache.size = [16k]", "line 5", "not valid TOML"),
        ("dcache.sise = ['16k']", "line 5", "dcache.size"),
        ("dcache.size = [\n'16k',\n'17k']", "line 7", "power of two"),
        ("dcache.size = ['16k', 64]", "line 1", "dcache.size=64"),
        ("seed = []", "line 5", "no values"),
        ("seed = [1, 1]", "line 5", "twice"),
        ("[set]\nmemory.latency = 3", "line 6", "twice"),
        ("[set]\nseed = [1, 2]", "line 6", "[sweep]"),
        ("[[program]]\npath = 'missing'", "line 6", "no such file"),
        ("[[program]]\npath = 'plan.toml'", "line 6", "ELF"),
        ("[[program]]\nname = 'a'", "line 5", "needs a `path`"),
        ("[[program]]\npath = 'zero.elf'\nargs = []", "line 7", "arguments"),
        ("[[program]]\npath = 'zero.elf'\nbaseline = 'x'", "line 7", "no program has the name"),
        ("[[program]]\npath = 'zero.elf'\nroi = 'x'", "line 6", "`x`"),
        ("[[program]]\npath = ['zero.elf', 'zero.elf']", "line 6", "the same"),
        ("[[configuration]]\nconfig = 'a'", "line 5", "`name`"),
    ];
    for (more, line, words) in cases {
        let folder = with_plan(format!("{PLAN}{more}\n"));
        folder.fails(SWEEP, 125, &["plan.toml", line, words]);
        assert!(!folder.path("out").exists(), "{more}");
    }
    with_plan(format!("version = 2\nnew = 1\n{PLAN}")).fails(SWEEP, 125, &["upgrade"]);
    with_plan("").fails(SWEEP, 125, &["no program"]);
}

#[test]
fn it_keeps_out_of_what_is_not_its_own() {
    let folder = with_plan(PLAN);
    fs::create_dir(folder.path("out")).unwrap();
    folder.write("out/results.csv", "mine");
    folder.fails(SWEEP, 125, &["not a sweep's"]);
    folder.write("out/sweep.json", r#"{"version": 2}"#);
    folder.fails(SWEEP, 125, &["upgrade"]);
    folder.write("out/sweep.json", r#"{"version": 1}"#);
    let lock = fs::File::create(folder.path("out/.lock")).unwrap();
    lock.lock().unwrap();
    folder.fails(SWEEP, 125, &["another sweep"]);
    assert_eq!(folder.read("out/results.csv"), "mine");
}

/// The sample is never edited: see tests/formats.
#[test]
fn a_version_1_plan_and_folder_open_whole() {
    let folder = with_plan("");
    let copy = format!("cp -r '{}'/. . && $0 {SWEEP}", path("tests/formats/sweep-1").display());
    assert!(stderr(&folder.shell(&copy).success()).contains("4 of 4 runs are finished"));
    assert_eq!(folder.read("out/results.csv").as_bytes(), read("tests/formats/sweep-1/out/results.csv"));
}
