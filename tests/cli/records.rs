//! `--what-if`, pages, profiles and logs. `cargo xtask answers` tries them with a browser, gdb and QEMU.

use std::collections::BTreeMap;

use crate::common::asm::*;
use crate::common::{elf, exits_with, read};
use crate::{Folder, stderr};

const EXAMPLES: [&str; 2] = ["kernel.elf", "kernel-a64.elf"];
const MARKUP: &str = "=<b>&\"x';,";

fn folder() -> Folder {
    let folder = Folder::new();
    EXAMPLES.iter().for_each(|name| folder.write(name, read(&format!("examples/{name}"))));
    folder
}

fn sum(text: &str, gap: char) -> u64 {
    text.lines().filter_map(|line| line.rsplit(gap).next()?.parse::<u64>().ok()).sum()
}

#[test]
fn what_if_gives_one_table_and_leaves_the_plain_run_alone() {
    let folder = folder();
    let plain = folder.run("kernel.elf --json plain.json").success();
    let priced = folder.run("kernel.elf --json priced.json --what-if shadow-func,regvault-ra").success();
    assert_eq!(plain.get_output().stdout, priced.get_output().stdout);
    assert!(
        ["What if", "\nshadow-func ", "\nregvault-ra ", "estimates. They leave out"]
            .iter()
            .all(|it| stderr(&priced).contains(it))
    );
    let (plain, mut priced) = (folder.result("plain.json"), folder.result("priced.json"));
    for (name, estimate) in priced.as_object_mut().unwrap().remove("what_if").unwrap().as_object().unwrap() {
        let [cycles, percent, direct, indirect] =
            ["cycles", "percent", "direct_cycles", "indirect_cycles"].map(|it| estimate[it].as_f64().unwrap());
        assert!(direct > 0.0 && cycles - direct - indirect == plain["cycles"].as_f64().unwrap(), "{name}");
        assert!((percent / 100.0 * (cycles - direct - indirect) - direct - indirect).abs() < 0.01, "{name}");
    }
    assert_eq!((&plain["causes"], &plain["mechanisms"]), (&priced["causes"], &priced["mechanisms"]));
}

#[test]
fn what_if_repeats_the_input_and_the_limit() {
    let folder = folder();
    folder.write("input", b"abc\0");
    folder.shell("$0 echo.elf --what-if regvault-ra --json echo.json < input").success().stdout("abc\0");
    folder.run("endless.elf --what-if regvault-ra --max-cycles 50000 --json endless.json").code(124);
    for name in ["echo.json", "endless.json"] {
        let result = folder.result(name);
        assert!(
            result["what_if"]["regvault-ra"]["cycles"].as_u64().unwrap().abs_diff(result["cycles"].as_u64().unwrap())
                < 100,
            "{result}"
        );
    }
}

#[test]
fn what_cannot_go_together_is_refused_before_the_run() {
    let folder = folder();
    folder.fails("kernel.elf --what-if regvault-fp", 125, &["--what-if", "`regvault-ra`"]);
    folder.fails("kernel-a64.elf --what-if regvault-ra,shadow-func", 125, &["shadow-func", "RV64"]);
    folder.fails("kernel.elf --kanata k --functional", 125, &["no pipeline"]);
    folder.fails("kernel.elf --commit-log c --fast-forward", 125, &["twice"]);
    folder.fails("kernel.elf --kanata k --window 9..3", 2, &["1 to 1M cycles"]);
    folder.fails("kernel.elf --html page --stats page", 125, &["same file"]);
    folder.fails("kernel.elf --folded kernel.elf", 125, &["an input"]);
    folder.fails("compare kernel.elf kernel.elf --profile p", 125, &["--profile", "single run"]);
}

#[test]
fn records_move_no_count_and_hold_every_cycle() {
    let folder = folder();
    for name in EXAMPLES {
        let run = format!("{name} --max-instructions 60000");
        folder.run(&format!("{run} --json plain.json")).code(124);
        folder.run(&format!("{run} --json window.json --kanata kanata --window 30000..31000")).code(124);
        folder
            .run(&format!(
                "{run} --json all.json --profile profile --folded folded --commit-log log --stats stats --trace trace"
            ))
            .code(124);
        let plain = folder.result("plain.json");
        assert!(plain == folder.result("all.json") && plain == folder.result("window.json"), "{name}");

        let (profile, mut causes) = (folder.read("profile"), BTreeMap::new());
        for fields in profile.lines().skip(1).map(|line| line.rsplit(',').collect::<Vec<_>>()) {
            *causes.entry(fields[2]).or_insert(0) += fields[0].parse::<u64>().unwrap();
        }
        assert!(causes.iter().all(|(cause, cycles)| plain["causes"][cause] == *cycles), "{name}: {causes:?}");
        assert!(
            [sum(&profile, ','), sum(&folder.read("folded"), ' ')].iter().all(|&sum| plain["cycles"] == sum),
            "{name}"
        );
        assert_eq!(folder.read("log").lines().count(), 60000);
        let cycles = folder
            .read("stats")
            .lines()
            .find_map(|line| line.strip_prefix("system.cpu.numCycles")?.split_whitespace().next()?.parse::<u64>().ok());
        assert_eq!(cycles, plain["cycles"].as_u64());

        // Konata shows an instruction's end behind the cycle in which it retires.
        let (kanata, mut now, mut ends) = (folder.read("kanata"), 0, Vec::new());
        assert!(kanata.starts_with("Kanata\t0004\nC=\t"));
        for fields in kanata.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
            match fields[0] {
                "C" | "C=" => now += fields[1].parse::<u64>().unwrap(),
                "R" => ends.push((now - 1).to_string()),
                _ => {}
            }
        }
        let trace = folder.read("trace");
        let retirements: Vec<_> = trace.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(ends.len() > 50 && retirements.windows(ends.len()).any(|some| some == ends), "{name}");
    }
}

#[test]
fn the_commit_log_has_spikes_columns() {
    let folder = Folder::new();
    // The last word is c.li a1, 3 and c.nop.
    let code = [auipc(A0, 1), store(1, A0, A0, 2), load(2, T0, A0, 0), csrw(MEPC, A0), 0x0001_458d];
    folder.write("a.elf", elf(&[&code[..], &exits_with(0)].concat()));
    folder.run("a.elf --commit-log log --max-instructions 5").code(124);
    let expected = "\
core   0: 3 0x0000000080000000 (0x00001517) x10 0x0000000080001000
core   0: 3 0x0000000080000004 (0x00a51123) mem 0x0000000080001002 0x1000
core   0: 3 0x0000000080000008 (0x00052283) x5  0x0000000010000000 mem 0x0000000080001000
core   0: 3 0x000000008000000c (0x34151073) c833_mepc 0x0000000080001000
core   0: 3 0x0000000080000010 (0x458d) x11 0x0000000000000003
";
    assert_eq!(folder.read("log"), expected);
}

#[test]
fn a_guests_text_stays_text() {
    let folder = folder();
    folder.write(MARKUP, read("examples/kernel.elf"));
    folder.write("map", format!("80000000 T {MARKUP}\n"));
    folder.run(&format!("./{MARKUP} --symbols map --max-instructions 9000 --html page --svg charts --profile profile --folded folded")).code(124);
    folder.run(&format!("compare ./{MARKUP} ./{MARKUP} --html compared")).success();
    for name in ["page", "compared", "charts/01-cycles-by-cause.svg", "charts/03-the-hottest-functions.svg"] {
        let text = folder.read(name);
        assert!(
            text.contains("=&#60;b&#62;&#38;&#34;x&#39;;,") && !text.contains("<b>") && !text.contains("<script"),
            "{name}"
        );
        assert_eq!(text.matches("http:").count(), text.matches("\"http://www.w3.org/2000/svg\"").count(), "{name}");
    }
    assert!(folder.read("profile").contains("\n\"'=<b>&\"\"x';,\",,,issue,,"));
    assert!(folder.read("folded").contains("=<b>&\"x':, "));
}
