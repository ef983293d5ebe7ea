//! `simulate compare`, and what `simulate cc` does before it needs a compiler.

use super::*;
use crate::common::asm::*;
use crate::common::read;

/// A loop of 4,096 rounds, after some padding, that encrypts or does not.
fn program(padding: usize, encrypts: bool, code: u32) -> Vec<u8> {
    let body = [&[cre(A0, T0, ZERO, WHOLE)][..usize::from(encrypts)], &[addi(T0, T0, -1)]].concat();
    let back = [bne(T0, ZERO, -4 * body.len() as i32)];
    elf(&[&vec![NOP; padding][..], &[lui(T0, 1)], &body, &back, &exits_with(code)].concat())
}

fn result(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("r.json")).unwrap()
}

#[test]
fn one_pair_gives_the_split_and_says_that_layout_was_not_controlled() {
    let folder = Folder::new();
    folder.write("plain", program(0, false, 0));
    folder.write("safe", program(0, true, 0));
    let said = stderr(&folder.run("compare plain safe --json r.json").success());
    assert!(said.contains("layout was not controlled") && !said.contains("differ"), "{said}");
    folder.run("safe --json alone.json").success();
    let (json, alone) = (result(&folder), folder.result("alone.json"));
    let number = |pointer| json.pointer(pointer).unwrap().as_i64().unwrap();
    assert_eq!([&json["protected"]["cycles"], &json["protected"]["causes"]], [&alone["cycles"], &alone["causes"]]);
    assert_eq!(number("/overhead/direct_cycles"), alone["mechanisms"]["regvault"]["cycles"]);
    let difference = number("/protected/cycles") - number("/baseline/cycles");
    assert_eq!(number("/overhead/direct_cycles") + number("/overhead/indirect_cycles"), difference);
    assert_eq!(json["overhead"]["percent"], 100.0 * difference as f64 / number("/baseline/cycles") as f64);
}

#[test]
fn folders_of_layouts_give_an_interval() {
    let folder = Folder::new();
    for (side, encrypts) in [("plain", false), ("safe", true)] {
        fs::create_dir(folder.path(side)).unwrap();
        (0..3).for_each(|layout| folder.write(&format!("{side}/{layout}"), program(7 * layout, encrypts, 0)));
    }
    let said = stderr(&folder.run("compare plain safe --json r.json").success());
    assert!(said.contains("95% interval") && !said.contains("Warning"), "{said}");
    let json = result(&folder);
    let [low, mean, high] =
        ["interval/0", "percent", "interval/1"].map(|at| json.pointer(&format!("/overhead/{at}")).unwrap().as_f64());
    assert!(low < mean && mean < high && json["layouts"]["protected"][2]["file"] == "safe/2");
    folder.run("compare plain safe --jobs 1 --json r.json").success();
    assert_eq!(result(&folder)["overhead"], json["overhead"]);

    folder.write("safe/3", program(0, true, 0));
    folder.fails("compare plain safe", 125, &["safe/0 and safe/3 are the same"]);
}

#[test]
fn each_run_has_the_input_and_a_difference_in_output_is_told() {
    let folder = Folder::new();
    folder.write("input", b"text\0");
    folder.write("slower", elf(&[&[NOP], ECHO].concat()));
    let same = folder.shell("$0 compare echo.elf slower <input").success().stdout("text\0");
    assert!(!stderr(&same).contains("differ"));
    let said = stderr(&folder.shell("$0 compare echo.elf seven.elf <input").code(7)).replace('\n', " ");
    assert!(said.contains("outputs of echo.elf and seven.elf differ") && said.contains("exit codes"), "{said}");
}

#[test]
fn regions_and_functions_are_compared_too() {
    let folder = Folder::new();
    folder.write("kernel", read("examples/kernel.elf"));
    folder.run("compare kernel kernel --roi print --max-instructions 1G --json r.json").success();
    let json = result(&folder);
    assert_eq!([&json["overhead"]["cycles"], &json["regions"]["print"]["cycles"]], [0, 0]);
    assert!(json["baseline"]["functions"]["clerk"].as_u64() > Some(0));
}

#[test]
fn a_run_that_does_not_end_gives_no_overhead() {
    let folder = Folder::new();
    folder.fails(
        "compare seven.elf endless.elf --max-cycles 9k --json r.json",
        124,
        &["endless.elf did not reach its end"],
    );
    assert_eq!(result(&folder)["overhead"], Value::Null);
    fs::create_dir(folder.path("empty")).unwrap();
    for (arguments, words) in [("absent", "absent"), ("empty", "no programs"), ("echo.elf --trace t", "--trace")] {
        folder.fails(&format!("compare --json r.json seven.elf {arguments}"), 125, &[words]);
        assert_eq!(result(&folder)["exit"]["reason"], "refused");
    }
    folder.fails("compare seven.elf echo.elf --json echo.elf", 125, &["is an input"]);
}

#[test]
fn cc_names_what_it_cannot_do() {
    let folder = Folder::new();
    let cases = [
        ("--protect regvault -- true a.c", "no protection `regvault`"),
        ("--protect none,regvault-ra -- true a.c", "none cannot go with"),
        ("--protect regvault-ra -- absent-gcc a.c", "cannot run absent-gcc"),
        ("--protect regvault-ra -- true -c a.c", "name a cross compiler"),
        ("--protect regvault-ra --skip-files [ -- true a.c", "not a pattern"),
        ("--protect regvault-ra --only-functions @absent -- true a.c", "cannot read the list absent"),
    ];
    cases.into_iter().for_each(|(arguments, words)| folder.fails(&format!("cc {arguments}"), 125, &[words]));
    folder.fails("cc -- true a.c", 2, &["--protect"]);
    folder.run("cc --protect regvault-ra -- echo -E a.c").success().stdout("a.c -D__rand__=\n");
    folder.run("cc --protect regvault-ra -- false --version").code(1);
}
