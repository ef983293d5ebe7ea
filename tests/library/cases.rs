//! The self-checking guests of tests/cases.

use std::fs;

use tollgate::{Exit, Limits, Report};

use crate::common::{counts, machine, path, read};
use crate::{FUNCTIONAL, TIMED};

#[test]
fn each_program_prints_and_exits_as_recorded() {
    let files = fs::read_dir(path("tests/cases/programs")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "elf")).collect();
    assert!(programs.len() >= 6);
    for program in programs {
        let recorded = |end| fs::read_to_string(program.with_extension(end)).unwrap();
        for settings in [TIMED, FUNCTIONAL] {
            let mut machine = machine(&fs::read(&program).unwrap(), settings);
            let exit = machine.run_until(&Limits::default().instructions(100_000_000));
            assert_eq!(String::from_utf8_lossy(&machine.take_output()), recorded("out"), "{program:?}, {settings}");
            assert_eq!(exit, Exit::exited(recorded("code").trim().parse().unwrap()), "{program:?}, {settings}");
            counts(&machine);
        }
    }
}

fn passes(name: &str, settings: &str) -> Report {
    let mut machine = machine(&read(&format!("tests/cases/mechanisms/{name}.elf")), settings);
    let exit = machine.run_until(&Limits::default().instructions(10_000_000));
    let output = String::from_utf8(machine.take_output()).unwrap();
    assert!(exit == Exit::exited(0) && output.trim_end().ends_with("passed"), "{name}, {settings}: {exit}\n{output}");
    counts(&machine)
}

#[test]
fn the_mechanisms_behave_the_same_however_they_are_timed() {
    for (name, mechanism) in [("regvault-rv", "regvault"), ("sealpk-rv", "sealpk")] {
        let timed = &passes(name, TIMED).mechanisms[mechanism];
        for settings in [FUNCTIONAL, "regvault.attach=rocc", "engine.filters=false"] {
            let other = &passes(name, settings).mechanisms[mechanism];
            assert_eq!((other.instructions, &other.counters), (timed.instructions, &timed.counters), "{settings}");
        }
    }
}

#[test]
fn the_mechanisms_cost_what_their_definitions_say() {
    let regvault = &passes("cycles-rv", TIMED).mechanisms["regvault"];
    assert_eq!((regvault.counter("clb.hits"), regvault.counter("clb.misses")), (Some(16), Some(44)));
}
